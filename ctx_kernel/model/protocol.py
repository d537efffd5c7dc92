"""What the product needs of a model's server, whatever its API. This imports no SDK."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Protocol

from ctx_kernel.context.request import Body
from ctx_kernel.journal.records import Block, Source
from ctx_kernel.model.failures import Superseded

ATTEMPTS = 5


class Stop(StrEnum):
    """Why a reply ended. The journal stores these values with each discarded reply."""

    FINISHED = "end_turn"
    CALLED_TOOLS = "tool_use"
    PAUSED = "pause_turn"  # The server's own tools are still at work.
    OUTPUT_LIMIT = "max_tokens"
    WINDOW_FULL = "model_context_window_exceeded"
    REFUSED = "refusal"
    INVALID_CALL = "schema_enforcement_failed"

    @property
    def is_whole(self) -> bool:
        return self in (Stop.FINISHED, Stop.CALLED_TOOLS, Stop.PAUSED)


@dataclass(frozen=True)
class Usage:
    """What one request used. The three kinds of input do not overlap."""

    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    hour_write_tokens: int = 0  # the part of the write that is kept for an hour
    thinking_tokens: int = 0  # part of the output
    web_searches: int = 0
    cost_usd: float | None = None  # what was charged, if the server says

    @property
    def context_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens


@dataclass(frozen=True)
class Reply:
    blocks: list[Block]
    stop: Stop
    usage: Usage = Usage()
    refusal: str = ""  # the server's reason, if it gave one
    server_cleared: int = 0  # how many old results the server left out
    model: str = ""  # the model that answered, according to the server
    looks_like_claude: bool = False


class Listener:
    """Hears about a request while it is under way."""

    def text(self, delta: str) -> None:
        """An empty delta marks a pause, as before a long call."""

    def reading(self, done: int, tokens: int) -> None:
        """A slow server has read `done` of the request's `tokens`."""

    def has_enough(self, text: str) -> bool:
        """Whether to stop the reply, given its text so far. Any thread may call this."""
        return False

    def retrying(self, reason: str, seconds: float) -> None:
        """The request will be sent again, so the text so far is void."""


class ModelServer(Protocol):
    destination: str  # where requests go, as the user is told before they consent
    embedded: bool  # It runs on this machine, one request at a time, for nothing.
    has_credentials: bool
    requires_key: bool  # It is known to refuse every request without one.
    takes_key: bool  # A pasted key can be used, which is not so with a cloud's sign-in.
    remarks: list[str]  # what the user should hear, once, of how requests were changed to suit it
    is_in_use: Callable[[], bool] | None = None  # says whether it is still the user's choice

    def require_in_use(self, source: Source) -> None:
        """Once the user has chosen another server, only a turn that is under way may go on here."""
        if source != "agent" and self.is_in_use and not self.is_in_use():
            raise Superseded(f"Stopped, because {self.destination} is no longer your provider.")

    def describe(self, model: str) -> dict[str, Any]:
        """Return what the server can tell of a model. `discovery` lists the fields."""

    def admit(self) -> None:
        """Raise `Postponed` if the request that is about to be sent has to wait."""

    def ask(
        self,
        body: Body,
        source: Source,
        listener: Listener,
        bill: Callable[[Usage], None],
        attempts: int = ATTEMPTS,
    ) -> Reply:
        """Stream a reply. `bill` is called for each attempt, since a failed one costs too."""
