"""Break down what fills the context window, piece by piece."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ctx_kernel.context import clear
from ctx_kernel.context.items import UserMessage, text_of
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.figures import worked
from ctx_kernel.journal.records import Block

KINDS = ("system and tools", "memory", "conversation", "outputs", "plots")
_MEMORY_TOPICS = ("index", "memory")


@dataclass(frozen=True)
class Piece:
    kind: str
    label: str
    tokens: int


def pieces(view: View, meter: Meter) -> list[Piece]:
    """Estimate each piece, and scale the estimates so that they add up to the view's size."""
    estimated = [piece for piece in _pieces(view, meter) if piece.tokens]
    scale = meter.size(view) / max(1, sum(piece.tokens for piece in estimated))
    return [replace(piece, tokens=round(piece.tokens * scale)) for piece in estimated]


def _pieces(view: View, meter: Meter) -> Iterator[Piece]:
    def split(kind: str, label: str, content: list[Block]) -> Iterator[Piece]:
        images = [block for block in content if block["type"] == "image"]
        yield Piece(kind, label, meter.content(view, [b for b in content if b["type"] != "image"]))
        yield Piece("plots", label, meter.content(view, images))

    yield Piece("system and tools", "system prompt and tools", meter.instructions(view))
    hidden = {result.call for result in clear.cleared_by_server(view)}
    for item in view.items:
        if isinstance(item, UserMessage):
            kind = "memory" if item.topic in _MEMORY_TOPICS else "conversation"
            yield from split(
                "outputs" if item.pin else kind, f"turn-{item.turn} {item.topic}", item.content
            )
            continue
        words = " ".join(worked(text_of(item.blocks))[:60].split())
        reply = f"turn-{item.turn} reply: {words or 'a step'}"
        yield Piece("conversation", reply, meter.items(view, [replace(item, results=[])]))
        for result in item.results:
            if result.call not in hidden:
                run = view.runs.get(result.runs[0]) if len(result.runs) == 1 else None
                label = f"{run.id}: {run.gist}" if run else f"turn-{item.turn} {result.tool}"
                yield from split("outputs", label, result.content)
