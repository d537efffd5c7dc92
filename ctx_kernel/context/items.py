"""The items of the view. A call and its result share an item, so no cut can part them.

Items compare by identity, so that they are cheap keys for a cache.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

from ctx_kernel.journal.records import Block, Extent
from ctx_kernel.journal.texts import without_thinking

SENT_BACK = "sent back"  # the topic of a notice that returns a draft answer to the model
# Claude's words between calls come as thinking. They are kept as a text block too, with this key,
# which is sent only once the thinking has been dropped.
ECHO = "echoes_thinking"
_SERVER_SKIPS_BYTES = 46  # The server leaves results that are no longer than its placeholder.


@dataclass(frozen=True, eq=False)
class UserMessage:
    """A message on the user's side: their prompt, or something that we tell the model."""

    position: int
    turn: int
    topic: str
    content: list[Block]
    pin: str = ""  # the id of the run that this message pins in view
    memories: dict[str, str] = field(default_factory=dict)  # each quoted memory's version


@dataclass(frozen=True, eq=False)
class Result:
    call: str
    tool: str
    content: list[Block]
    is_error: bool = False
    runs: list[str] = field(default_factory=list)
    extent: Extent = "whole"
    memories: dict[str, str] = field(default_factory=dict)  # each quoted memory's version
    cleared: bool = False

    @cached_property
    def images(self) -> int:
        return sum(block["type"] == "image" for block in self.content)

    @cached_property
    def has_bulk(self) -> bool:
        start = text_of(self.content)[: _SERVER_SKIPS_BYTES + 1]
        return len(start.encode()) > _SERVER_SKIPS_BYTES or self.images > 0


@dataclass(frozen=True, eq=False)
class AssistantMessage:
    """One assistant message with the results of its calls."""

    position: int
    turn: int
    blocks: list[Block]
    results: list[Result]
    thinking_tokens: int = 0
    staged: bool = False
    unchecked: bool = False

    @property
    def thinks(self) -> bool:
        return any("thinking" in block["type"] for block in self.blocks)

    def without_thinking(self) -> "AssistantMessage":
        return replace(self, blocks=without_thinking(self.blocks), thinking_tokens=0)


Item = UserMessage | AssistantMessage


def text_blocks(text: str) -> list[Block]:
    return [{"type": "text", "text": text}]


def text_of(content: list[Block]) -> str:
    return "\n".join(block["text"] for block in content if block["type"] == "text")


def calls_in(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if block["type"] == "tool_use"]


def notice(text: str) -> str:
    """Mark text as ours, so that the model does not take it for the user's words."""
    return f"<notebook>\n{text}\n</notebook>"
