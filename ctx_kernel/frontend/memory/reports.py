"""Lay out memories as plain text, which every front end shows and none interprets.

What a cell shows gets committed, so private memories are only counted unless `private` is given.
"""

from collections.abc import Collection, Sequence
from unicodedata import east_asian_width

from ctx_kernel.plugins.memory import consolidation
from ctx_kernel.plugins.memory.troubles import troubles
from ctx_kernel.plugins.memory.wording import age, byline
from memdir import Memory, MemoryDir, proposal
from memdir.changes import ChangeSet
from memdir.check import Problem
from memdir.index import load
from memdir.store import WriteResult
from memdir.text import shorten
from memdir.who import Expert

_MOST_ROWS = 200


def overview(store: MemoryDir, recalled: Collection[str], private: bool) -> str:
    memories, loaded = store.memories(), store.index()
    parts = [listing(store, memories, private, recalled), ""] if memories else []
    if not memories:
        parts.append("There are no memories yet. `%memory add TEXT` makes one.")
    if loaded.text:
        lines, size = loaded.text.count("\n"), len(loaded.text.encode())
        parts.append(
            f"The index takes {lines} of {store.max_lines} lines and {size:,} of "
            f"{store.max_bytes:,} bytes. `%memory show MEMORY.md` shows it."
        )
    if loaded.warning:
        parts.append(loaded.warning)
    parts += troubles(store)
    if waiting := proposal.load(store):
        parts.append(consolidation.proposed(waiting))
    return "\n".join(parts)


def index(store: MemoryDir, private: bool) -> str:
    shared, own = store.index_texts()
    shown = load(shared, own if private else "", store.max_lines, store.max_bytes).text
    hidden = "Your private index follows. `--private` shows it." if own and not private else ""
    return "\n".join(filter(None, [shown, store.index().warning, hidden])) or "The index is empty."


def listing(
    store: MemoryDir, memories: list[Memory], private: bool, recalled: Collection[str] = ()
) -> str:
    unsettled = {memory.file for dispute in store.disputes() for memory in dispute.memories}

    def row(memory: Memory) -> list[str]:
        marks = {
            "private": memory.private,
            "stale": store.stale(memory),
            "unsettled": memory.file in unsettled,
            "recalled": memory.id in recalled,
        }
        about = "".join(f"[{mark}] " for mark, holds in marks.items() if holds)
        about += shorten(memory.description or memory.name, 70)
        return [memory.id, shorten(memory.type, 12), shorten(memory.author, 20), age(memory), about]

    shown = [memory for memory in memories if private or not memory.private]
    rows = list(map(row, shown[:_MOST_ROWS]))
    parts = [_table(["name", "type", "author", "written", "about"], rows)] if rows else []
    if len(shown) > _MOST_ROWS:
        parts.append(f"And {len(shown) - _MOST_ROWS:,} more: `%memory search WORDS` finds them.")
    if hidden := len(memories) - len(shown):
        counted = "1 private memory is" if hidden == 1 else f"{hidden:,} private memories are"
        parts.append(f"{counted} not shown, since outputs get saved. `--private` shows them all.")
    return "\n".join(parts)


def neighbours(store: MemoryDir, written: WriteResult, similar: list[Memory]) -> list[str]:
    """Name the memories that a new one disagrees with, or else those that it resembles."""
    if disputes := [each for each in store.disputes() if written.memory in each.memories]:
        return [f"Unsettled: {dispute} Correct or forget one." for dispute in disputes]
    return [f"It resembles {', '.join(each.mention for each in similar)}."] if similar else []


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
        lines.append(f"If it still holds, `%memory edit {memory.id} --confirm` says so.")
    lines += [f"Unsettled: {each}" for each in store.disputes() if memory in each.memories]
    versions = (f"Version {n}:\n{text}" for n, text in enumerate(memory.versions, 1))
    return "\n".join([*lines, "", "\n\n".join(versions) or memory.body])


def summary(change: ChangeSet) -> str:
    return change.shared_part().summary


def changed(change: ChangeSet, private: bool = False) -> str:
    return "\n".join([_explained(change, private), *afterword(change)])


def afterword(change: ChangeSet) -> list[str]:
    return [*change.warnings, f"`%memory forget --change {change.key}` undoes it."]


def consolidations(waiting: ChangeSet | None, last: ChangeSet | None, private: bool) -> str:
    parts = []
    if waiting:
        parts.append(f"Proposed; use `--accept` or `--discard`:\n\n{_explained(waiting, private)}")
    if last:
        parts.append(
            f"Done by the last consolidation; `--undo` undoes it:\n\n{_explained(last, private)}"
        )
    return "\n".join(parts) or "Nothing has been proposed or consolidated."


def checked(problems: Sequence[Problem], repair: ChangeSet, private: bool) -> str:
    if not problems:
        return "All is in order."
    unshown = ["private/", "`--private` shows which."]
    rows = [
        [
            p.kind,
            "yes" if p.mendable else "no",
            *([p.file, p.message] if private or not p.private else unshown),
        ]
        for p in problems
    ]
    table = _table(["problem", "mended", "file", ""], rows)
    return f"{table}\n\n{changed(repair, private)}" if repair.edits else table


def experts(ranked: list[Expert]) -> str:
    rows = [
        [expert.name, str(len(expert.memories)), ", ".join(m.id for m in expert.memories[:3])]
        for expert in ranked
    ]
    nobody = "No shared memory with an author matches. Try other words."
    return _table(["who", "memories", "such as"], rows) if rows else nobody


def _explained(change: ChangeSet, private: bool) -> str:
    shown = change if private else change.shared_part()
    reasons = "".join(f"* {reason}\n" for reason in shown.reasons)
    hidden = "" if shown == change else "Private memories changed. That is not shown here."
    return f"{reasons}\n{shown.diff()}{hidden}".lstrip()


def _table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(_width, column)) for column in zip(header, *rows, strict=True)]

    def line(row: list[str]) -> str:
        padded = (cell + " " * (n - _width(cell)) for cell, n in zip(row, widths, strict=True))
        return "  ".join(padded).rstrip()

    return "\n".join(map(line, [[title.upper() for title in header], *rows]))


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
