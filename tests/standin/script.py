"""What a test can make the server answer: a reply or a fault."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Reply:
    blocks: list
    stop_reason: str | None = None  # None: inferred from the blocks
    thinking: int = 1  # signed blocks that lead the reply, if the request has thinking on
    stop_details: dict | None = None
    delay: float = 0.0  # seconds between text deltas
    cut_input: bool = False  # the last call's JSON stops short
    update: str = ""  # a progress update: thinking that is empty unless the request asks for it

    @property
    def stop(self):
        if self.stop_reason:
            return self.stop_reason
        if self.cut_input:
            return "max_tokens"
        return "tool_use" if any(b["type"] == "tool_use" for b in self.blocks) else "end_turn"


def say(text, **options):
    return Reply(_text(text), **options)


def call(name, input_dict, text=None, **options):
    return Reply([*_text(text), {"type": "tool_use", "name": name, "input": input_dict}], **options)


def python(code, text=None, **options):
    return call("python", {"code": code}, text, **options)


def _text(text):
    return [{"type": "text", "text": text}] if text else []


@dataclass(frozen=True)
class Fault:
    """An HTTP error (kind "status"), or a 200 that goes wrong after sending `text`."""

    kind: str
    text: str = ""
    code: int = 200
    body: dict | str | None = None  # a text is sent as HTML
    headers: dict = field(default_factory=dict)

    @classmethod
    def status(cls, code, type, message, headers=None, error_code=None):
        error = {"type": type, "message": message}
        if error_code:
            error["details"] = {"error_code": error_code}
        body = {"type": "error", "error": error, "request_id": "req_standin"}
        return cls("status", message, code, body, headers or {})

    @classmethod
    def web_page(cls, code):
        """What a proxy answers when the server behind it is down."""
        page = f"<html><head><title>{code}</title></head><body><h1>Sorry</h1></body></html>"
        return cls("status", page, code, page, {"content-type": "text/html", "retry-after": "0"})

    @classmethod
    def overloaded(cls):
        # The SDK reads a wait of zero as no advice and backs off; a millisecond it obeys.
        at_once = {"retry-after": "0", "retry-after-ms": "1"}
        return cls.status(529, "overloaded_error", "Overloaded", at_once)

    @classmethod
    def midstream(cls, text=""):
        """An SSE error event."""
        return cls("midstream", text)

    @classmethod
    def cut(cls, text=""):
        """The connection drops mid-body."""
        return cls("cut", text)

    @classmethod
    def unfinished(cls, text=""):
        """The body ends cleanly, without message_delta or message_stop."""
        return cls("unfinished", text)

    @classmethod
    def empty(cls):
        """A 200 with no body."""
        return cls("empty")

    @classmethod
    def stall(cls, text=""):
        """Silence, until the client leaves or the server stops."""
        return cls("stall", text)


def invalid(message, error_code=None):
    return Fault.status(400, "invalid_request_error", message, error_code=error_code)


def not_found(message):
    return Fault.status(404, "not_found_error", message)


class Rejected(Exception):
    """Ends a request with this fault."""

    def __init__(self, fault):
        super().__init__(fault.text)
        self.fault = fault


class Violation(Rejected):
    """The request breaks a rule of the API, so the client has a bug."""

    def __init__(self, message, error_code=None):
        super().__init__(invalid(message, error_code))
