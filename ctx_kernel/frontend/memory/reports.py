"""Memories, drawn in plain text, which every front end shows and none interprets."""

from collections.abc import Collection, Sequence
from unicodedata import east_asian_width

from ctx_kernel.agent.memory import consolidation
from ctx_kernel.agent.memory.wording import age, byline
from memdir import Memory, MemoryDir, proposal
from memdir.changes import ChangeSet
from memdir.check import Problem
from memdir.text import shorten
from memdir.who import Expert

_MOST_ROWS = 200


def overview(store: MemoryDir, recalled: Collection[str]) -> str:
    memories, index = store.memories(), store.index()
    parts = [listing(store, memories[:_MOST_ROWS], recalled), ""] if memories else []
    if len(memories) > _MOST_ROWS:
        parts.append(f"And {len(memories) - _MOST_ROWS:,} more: `%memory search WORDS` finds them.")
    if not memories:
        parts.append("There are no memories yet. `%memory add TEXT` makes one.")
    if index.text:
        lines, size = index.text.count("\n"), len(index.text.encode())
        parts.append(
            f"The index takes {lines} of {store.max_lines} lines and {size:,} of "
            f"{store.max_bytes:,} bytes. `%memory show MEMORY.md` shows it."
        )
    if index.warning:
        parts.append(index.warning)
    parts += [f"Skipped: {why}" for why in store.skipped().values()]
    if waiting := proposal.load(store):
        parts.append(consolidation.proposed(waiting))
    return "\n".join(parts)


def listing(store: MemoryDir, memories: list[Memory], recalled: Collection[str] = ()) -> str:
    def row(memory: Memory) -> list[str]:
        marks = {
            "private": memory.private,
            "stale": store.stale(memory),
            "recalled": memory.id in recalled,
        }
        about = "".join(f"[{mark}] " for mark, holds in marks.items() if holds)
        about += shorten(memory.description or memory.name, 70)
        return [memory.id, shorten(memory.type, 12), shorten(memory.author, 20), age(memory), about]

    return _table(["name", "type", "author", "written", "about"], list(map(row, memories)))


def detail(store: MemoryDir, memory: Memory) -> str:
    facts = {
        "file": str(memory.path),
        "tags": ", ".join(memory.tags),
        "data": ", ".join(memory.data),
        "from": " ".join([memory.notebook, memory.execution]).strip(),
    }
    lines = [f"{memory.name} ({byline(memory)})", *(f"{k}: {v}" for k, v in facts.items() if v)]
    if warnings := store.stale(memory):
        lines += [f"May be out of date: {warning}" for warning in warnings]
        lines.append(f"If it still holds, `%memory edit {memory.id} --data FILE` says so.")
    return "\n".join([*lines, "", memory.body])


def changed(change: ChangeSet) -> str:
    return "\n".join([_explained(change), *afterword(change)])


def afterword(change: ChangeSet) -> list[str]:
    return [*change.warnings, f"`%memory forget --change {change.key}` undoes it."]


def consolidations(waiting: ChangeSet | None, last: ChangeSet | None) -> str:
    parts = []
    if waiting:
        parts.append(f"Proposed; use `--accept` or `--discard`:\n\n{_explained(waiting)}")
    if last:
        parts.append(
            f"Done by the last consolidation; `--undo` takes it back:\n\n{_explained(last)}"
        )
    return "\n".join(parts) or "Nothing has been proposed or consolidated."


def checked(problems: Sequence[Problem], repair: ChangeSet) -> str:
    if not problems:
        return "All is in order."
    rows = [[p.kind, "yes" if p.mendable else "no", p.file, p.message] for p in problems]
    table = _table(["problem", "mended", "file", ""], rows)
    return f"{table}\n\n{changed(repair)}" if repair.edits else table


def experts(ranked: list[Expert]) -> str:
    rows = [
        [expert.name, str(len(expert.memories)), ", ".join(m.id for m in expert.memories[:3])]
        for expert in ranked
    ]
    nobody = "No shared memory with an author matches. Try other words."
    return _table(["who", "memories", "such as"], rows) if rows else nobody


def _explained(change: ChangeSet) -> str:
    reasons = "".join(f"* {reason}\n" for reason in change.reasons)
    return f"{reasons}\n{change.diff()}".lstrip()


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(_width, column)) for column in zip(header, *rows, strict=True)]

    def line(row: list[str]) -> str:
        padded = (cell + " " * (n - _width(cell)) for cell, n in zip(row, widths, strict=True))
        return "  ".join(padded).rstrip()

    return "\n".join(map(line, [[title.upper() for title in header], *rows]))


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
