"""Classify a server's errors. Real error texts stand beside their patterns."""

import re
from dataclasses import dataclass
from http.client import responses

from ctx_kernel.errors import CtxError


class Unauthorized(CtxError):
    """The key is missing or wrong."""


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

    def __init__(self, message: str, ability: str) -> None:
        super().__init__(message)
        self.ability = ability  # the field of `Profile` that asks for it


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
]
_NO_MODEL = [
    # LiteLLM, with status 400: Invalid model name passed in model=claude-haiku-5-5
    r"Invalid model name",
    # LiteLLM, with status 401 or 403: key not allowed to access model
    r"not allowed to access model",
    # Bedrock: The provided model identifier is invalid. / You don't have access to the model …
    r"model identifier is invalid|access to (the )?model",
]
# These errors come when a gateway drops our beta headers.
_EXTRAS = {
    # thinking.adaptive.display: Input should be 'summarized' or 'omitted'
    "progress_updates": r"thinking\.(adaptive\.)?display",
    # context_management: Extra inputs are not permitted
    "clears": r"context_management: Extra inputs",
    # system.0.cache_control.ephemeral.ttl: Extra inputs are not permitted
    "hour_cache": r"cache_control\.(ephemeral\.)?ttl: Extra inputs",
}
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
    if status == 413 or code == "request_json_values_limit_exceeded":
        return Overflow(said)
    if matches(_NO_TOOLS):
        return ToolsUnsupported(
            f"{said}\nStart the server with tool calls on, or set `calls_tools` to False in "
            "model_profiles."
        )
    if status == 404 or matches(_NO_MODEL):
        return ModelUnavailable(f"{said}\n{cures.model}")
    if status == 401 or (status == 403 and _BAD_KEY.match(message)):
        return Unauthorized(f"The model's server refused the key: {message}\n{cures.credentials}")
    if kind == "no_db_connection":  # LiteLLM looks up any key but its master key in a database
        return Unauthorized(f"The gateway does not know the key: {message}\n{cures.credentials}")
    if status == 403:
        return ModelUnavailable(f"{said}\n{cures.credentials}")
    for ability, pattern in _EXTRAS.items():
        if status == 400 and re.search(pattern, message):
            return ExtraUnsupported(f"{said}\nSet `{ability}` to False in model_profiles.", ability)
    if status == 400 and "`thinking`" in message and re.search("signature|be modified", message):
        return StaleThinking(said)
    if code in ("image_dimensions_too_large", "media_processing_failed") or (
        status in (400, 500) and re.search(r"\bimages?\b", message, re.IGNORECASE)
    ):
        return ImageRejected(said)
    if code == "enforced_spend_limit_reached":
        return CtxError(f"{said}\nRaise the account's spend limit, or wait until it resets.")
    # An error event inside a stream arrives with the stream's status, 200.
    if (
        status in (408, 409, 429)
        or status >= 500
        or (status == 200 and kind != "invalid_request_error")
    ):
        return Transient(f"{said}\nTry again in a while.")
    return CtxError(said)
