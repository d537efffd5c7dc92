"""The record of one call to a model, for tests to read."""

from dataclasses import dataclass, field

from .prompt import as_blocks, inside


@dataclass(eq=False)
class Request:
    source: str
    body: dict | None = field(repr=False)
    headers: dict = field(repr=False)  # names in lower case
    status: int | None = None  # None until the answer is chosen
    usage: dict = field(default_factory=dict)
    cost: float = 0.0
    tokens: int = 0  # the context's size after edits
    seen: list | None = field(default=None, repr=False)  # merged messages, after edits
    wire: dict | None = field(default=None, repr=False)  # the body, if it came by another API

    @property
    def text(self):
        """All the text that the model would see."""
        blocks = [block for message in self.seen for block in message["content"]]
        return "\n".join(_texts([*as_blocks(self.body.get("system")), *blocks]))

    @property
    def results(self):
        """The tool results in the last user message."""
        last = next(message for message in reversed(self.seen) if message["role"] == "user")
        return [block for block in last["content"] if block["type"] == "tool_result"]


def _texts(blocks):
    for block in blocks:
        if block["type"] == "text":
            yield block["text"]
        elif block["type"] == "tool_use":
            yield from _leaves(block["input"])
        yield from _texts(inside(block))


def _leaves(value):
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield str(value)
