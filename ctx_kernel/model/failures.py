"""What a server's error means for us. Real error texts stand beside their patterns."""

import re

from ctx_kernel.errors import CtxError


class Unauthorized(CtxError):
    pass


class Transient(CtxError):
    """Worth trying again unchanged."""


class StaleThinking(CtxError):
    """The thinking in the history no longer matches what precedes it."""


class ImageRejected(CtxError):
    pass


class ToolsUnsupported(CtxError):
    """The server takes no request that offers tools."""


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


def from_status(status: int, kind: str | None, message: str, code: str | None) -> CtxError:
    said = f"The model's server said: {message}"
    for pattern in _OVERFLOWS:
        if found := re.search(pattern, message, re.DOTALL):
            return Overflow(said, **{k: int(v) for k, v in found.groupdict().items() if v})
    if status == 413 or code == "request_json_values_limit_exceeded":
        return Overflow(said)
    if status == 400 and "`thinking`" in message and re.search("signature|be modified", message):
        return StaleThinking(said)
    if code in ("image_dimensions_too_large", "media_processing_failed") or (
        status in (400, 500) and re.search(r"\bimages?\b", message, re.IGNORECASE)
    ):
        return ImageRejected(said)
    if status == 404:
        return CtxError(f'{said}\nCheck ANTHROPIC_BASE_URL and %config CtxKernel.model = "…".')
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
