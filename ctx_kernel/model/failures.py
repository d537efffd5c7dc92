"""Classify a server's errors. Real error texts stand beside their patterns."""

import re
from dataclasses import dataclass
from http.client import responses

from ctx_kernel.errors import CtxError


class Unauthorized(CtxError):
    """The key is missing or wrong."""


class NeedsWorkspace(CtxError):
    """The key is good for several of Anthropic's workspaces, and the request names none."""


class Superseded(CtxError):
    """The user has changed provider since this request's job began."""


class Refused(CtxError):
    """The server turns the request down, for a reason that we have no name for."""


class ModelUnavailable(CtxError):
    """The server has no such model, or none for this key."""


class Transient(CtxError):
    """The request is worth sending again unchanged."""


class StaleThinking(CtxError):
    """The thinking in the history no longer matches what precedes it."""


class ImageRejected(CtxError):
    pass


class ToolsUnsupported(CtxError):
    """The server takes no request that offers tools."""


class ExtraUnsupported(CtxError):
    """The server turns down a part of the request that we can do without."""

    def __init__(self, message: str, *abilities: str) -> None:
        super().__init__(message)
        self.abilities = abilities  # the fields of `Profile` that may have asked for it


class Overflow(CtxError):
    def __init__(self, message: str, tokens: int | None = None, window: int | None = None) -> None:
        super().__init__(message)
        self.tokens, self.window = tokens, window


_OVERFLOWS = [
    # prompt is too long: 208310 tokens > 200000 maximum
    r"too long: (?P<tokens>\d+) tokens > (?P<window>\d+)",
    # input length and `max_tokens` exceed context limit: 178959 + 64000 > 200000
    r"exceed context limit: (?P<tokens>\d+) \+ \d+ > (?P<window>\d+)",
    # llama.cpp: request (9214 tokens) exceeds the available context size (8192 tokens)
    r"\((?P<tokens>\d+) tokens\) exceeds the available context size \((?P<window>\d+)",
    # vLLM: This model's maximum context length is 8192 tokens. However, you requested …
    r"maximum context length is (?P<window>\d+)(?:.*?at least (?P<tokens>\d+) input)?",
    # Gemini: The input token count (1196265) exceeds the maximum number of tokens allowed (1048575)
    r"token count (\((?P<tokens>\d+)\) )?exceeds the maximum .* allowed \(?(?P<window>\d+)",
    # Mistral: Prompt contains 40000 tokens …, too large for model with 32768 maximum context length
    r"contains (?P<tokens>\d+) tokens.* model with (?P<window>\d+) maximum context",
    # xAI: This model's maximum prompt length is 131072 but the request contains 537812 tokens
    r"maximum prompt length is (?P<window>\d+) but the request contains (?P<tokens>\d+)",
    # OpenAI: Your input exceeds the context window of this model.
    # Groq: Please reduce the length of the messages or completion.
    # LM Studio: … tokens to keep from the initial prompt is greater than the context length
    r"(exceeds|greater than) the (model's )?(maximum )?context|reduce the length of the messages",
    # LiteLLM, around an upstream text that none of the above matched
    r"ContextWindowExceededError|prompt is too long",
]
_NO_TOOLS = [
    # vLLM: "auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set
    r"requires --(enable-auto-tool-choice|tool-call-parser)",
    # Ollama: registry.ollama.ai/library/tiny:latest does not support tools
    # LiteLLM: … does not support parameters: ['tools']
    r"does not support (tools|parameters: \[[^]]*'tools')",
    # llama.cpp, with status 500: tools param requires --jinja flag
    r"requires --jinja",
    # OpenRouter, with status 404: No endpoints found that support tool use.
    # Groq: `tool calling` is not supported with this model
    r"that support tool use|(tool|function) calling`? is not (supported|enabled)",
]
_NO_MODEL = [
    # LiteLLM, with status 400: Invalid model name passed in model=claude-haiku-5-5
    r"Invalid model name",
    # LiteLLM, with status 401 or 403: key not allowed to access model
    r"not allowed to access model",
    # Bedrock: The provided model identifier is invalid. / You don't have access to the model …
    r"model identifier is invalid|access to (the )?model",
    # DeepSeek: Model Not Exist / Mistral: Invalid model: x / OpenRouter: x is not a valid model ID
    r"Model Not Exist|Invalid model:|not a valid model",
    # OpenAI, with status 401 or 403, to a key that may not list models
    r"Missing scopes: (api\.)?model\.read",
]
# The parts of a request that we can do without, by the field of `Profile` that asks for each.
# A gateway may drop or refuse our beta headers, and not every model has every ability.
_EXTRAS = {
    # thinking.adaptive.display: Input should be 'summarized' or 'omitted'
    # Unexpected value(s) `thinking-display-updates-2026-08-18` for the `anthropic-beta` header.
    "progress_updates": r"thinking\.(adaptive\.)?display|thinking-display-|invalid beta flag",
    # context_management: Extra inputs are not permitted
    "clears": r"context.management|clear_tool_uses|invalid beta flag",
    # system.0.cache_control.ephemeral.ttl: Extra inputs are not permitted
    "hour_cache": r"cache_control\.(ephemeral\.)?ttl: Extra inputs",
    "caches": r"(?is)^(?!.*\.ttl)(?=.*(cache_control|caching)).*(extra|unknown|support)",
    "defers_tools": r"(?is)^(?=.*defer_loading).*(extra inputs|unknown|support)",
    # adaptive thinking is not supported on this model / thinking: Extra inputs are not permitted
    "thinks": r'thinking(\.type\.\w+")? is not supported|\bthinking: (Extra inputs|Input tag)',
    # DeepSeek: unknown variant `image_url` / Groq: messages[1].content must be a string
    # OpenRouter, with status 404: No endpoints found that support image input
    "vision": r"(?i)variant `image_url`|content must be a string|support (image input|vision)"
    r"|image_url is only supported|not a multimodal model|image input is not enabled",
}
# Gemini, with status 400: API key not valid. / xAI: Incorrect API key provided
_NO_SUCH_KEY = re.compile(r"API key (not valid|expired)|(Incorrect|pass a valid) API key")
# Responses: The encrypted content gAAA… could not be verified.
# Gemini: Corrupted thought signature
_STALE = re.compile(
    r"^(?=.*`thinking`).*(signature|be modified)|encrypted content .*could not be"
    r"|Item .*(reasoning|'rs_)|(?i:(corrupted|invalid) thought.signature|signature is not valid)",
    re.DOTALL,
)
# Bedrock, with status 403: Authentication failed: Please make sure your API Key is valid.
_BAD_KEY = re.compile(r"(?=.*\b(key|token)\b)(?=.*(valid|expired|revoked))", re.I | re.DOTALL)
_PAGE = re.compile(r"<(!doctype|html|head|body|title|h1|center|div|p)\b.*", re.I | re.DOTALL)
_LONGEST_MESSAGE = 1000


@dataclass(frozen=True)
class Cures:
    """What the user should check after a failure, which depends on who serves the model."""

    credentials: str
    address: str
    model: str


def message_in(body: object, status: int) -> str:
    """Extract the message from an error's body, in any server's format. Leave out a web page."""
    while isinstance(body, dict | list) and body:
        if isinstance(body, list):
            body = body[0]
        else:
            body = next((body[k] for k in ("error", "message", "detail") if body.get(k)), str(body))
    text = _PAGE.sub("", str(body or "")).strip()[:_LONGEST_MESSAGE]
    return text or f"{status} {responses.get(status, 'Error')}"


def from_status(
    status: int, kind: str | None, message: str, code: str | None, cures: Cures
) -> CtxError:
    said = f"The model's server said: {message}"

    def matches(patterns: list[str]) -> bool:
        return any(re.search(pattern, message) for pattern in patterns)

    for pattern in _OVERFLOWS:
        if found := re.search(pattern, message, re.DOTALL):
            return Overflow(said, **{k: int(v) for k, v in found.groupdict().items() if v})
    if status == 413 or code in ("request_json_values_limit_exceeded", "context_length_exceeded"):
        return Overflow(said)
    if matches(_NO_TOOLS):
        return ToolsUnsupported(
            f"{said}\nStart the server with tool calls on, or set `calls_tools` to False in "
            "model_profiles."
        )
    if status in (400, 404, 422) and (abilities := _extras_in(message)):
        advice = " and ".join(f"`{ability}`" for ability in abilities)
        return ExtraUnsupported(f"{said}\nSet {advice} to False in model_profiles.", *abilities)
    if "anthropic-workspace-id" in message:
        return NeedsWorkspace(
            f"{said}\nSet ANTHROPIC_WORKSPACE_ID to the workspace's id, from the Claude Console, "
            "or use a key that belongs to one workspace."
        )
    if status == 404 or matches(_NO_MODEL):
        return ModelUnavailable(f"{said}\n{cures.model}")
    if status == 401 or (status == 403 and _BAD_KEY.match(message)) or _NO_SUCH_KEY.search(message):
        return Unauthorized(f"The model's server refused the key: {message}\n{cures.credentials}")
    if kind == "no_db_connection":  # LiteLLM looks up any key but its master key in a database
        return Unauthorized(f"The gateway does not know the key: {message}\n{cures.credentials}")
    if status == 403:
        return ModelUnavailable(f"{said}\n{cures.credentials}")
    if status == 400 and _STALE.search(message):
        return StaleThinking(said)
    if code in ("image_dimensions_too_large", "media_processing_failed") or (
        status in (400, 500) and re.search(r"\bimages?\b", message, re.IGNORECASE)
    ):
        return ImageRejected(said)
    if code in ("enforced_spend_limit_reached", "insufficient_quota"):
        return CtxError(f"{said}\nRaise the account's spend limit, or wait until it resets.")
    # An error event inside a stream arrives with the stream's status, 200.
    if (
        status in (408, 409, 429)
        or status >= 500
        or (status == 200 and kind != "invalid_request_error")
    ):
        return Transient(f"{said}\nTry again in a while.")
    return Refused(said)


def _extras_in(message: str) -> list[str]:
    named = [ability for ability, pattern in _EXTRAS.items() if re.search(pattern, message)]
    return named or ["progress_updates", "clears"] * ("anthropic-beta" in message)
