"""A model's reply, whole or under way. Importing this does not import the SDK."""

from dataclasses import dataclass, field
from typing import Any

from ctx_kernel.journal.records import Block

ATTEMPTS = 5


@dataclass(frozen=True)
class Reply:
    blocks: list[Block]
    stop_reason: str
    usage: dict[str, Any]
    stop_details: dict[str, Any] = field(default_factory=dict)
    server_cleared: int = 0
    model: str = ""  # what answered, by the server's word

    @property
    def context_tokens(self) -> int:
        kinds = ("input", "cache_read_input", "cache_creation_input")
        return sum(self.usage.get(f"{kind}_tokens") or 0 for kind in kinds)

    @property
    def looks_like_claude(self) -> bool:
        """Imitations of the API do not split cache writes by how long they last."""
        return "ephemeral_5m_input_tokens" in (self.usage.get("cache_creation") or {})


class Listener:
    """Hears about a request while it is under way."""

    def text(self, delta: str) -> None:
        """An empty delta marks a pause, as before a long call."""

    def reading(self, done: int, tokens: int) -> None:
        """How far a slow server has read the request."""

    def has_enough(self, text: str) -> bool:
        """Whether the reply should be stopped, given its text so far. Asked from any thread."""
        return False

    def retrying(self, reason: str, seconds: float) -> None:
        """The text so far is void."""
