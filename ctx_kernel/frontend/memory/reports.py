"""Lay out memories as plain text, which every front end shows and none interprets.

What a cell shows gets committed, so private memories are only counted unless `private` is given.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from unicodedata import east_asian_width

from ctx_kernel.plugins.memory import consolidation
from ctx_kernel.plugins.memory.troubles import troubles
from ctx_kernel.plugins.memory.wording import age, byline
from memdir import Memory, MemoryDir, proposal
from memdir.changes import ChangeSet
from memdir.check import Problem
from memdir.index import load
from memdir.text import shorten
from memdir.verdicts import CLOSEST
from memdir.who import Expert

_MOST_ROWS, _MOST_NAMED = 200, 10
_COLUMNS = 68  # JupyterLab breaks longer lines within words, once a sidebar is open.
_UNBROKEN = re.compile(r" *(?:`[^`]{1,60}`|\S)+")


def overview(store: MemoryDir, recalled: Collection[str], private: bool) -> str:
    memories, loaded = store.memories(), store.index()
    listed = [listing(store, memories, private, recalled), ""] if memories else []
    parts = [] if memories else ["There are no memories yet. `%memory add TEXT` makes one."]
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
    return "\n".join([*listed, *map(_wrapped, parts)])


def index(store: MemoryDir, private: bool) -> str:
    shared, own = store.index_texts()
    shown = load(shared, own if private else "", store.max_lines, store.max_bytes).text
    hidden = "Your private index follows. `--private` shows it." if own and not private else ""
    return "\n".join(filter(None, [shown, store.index().warning, hidden])) or "The index is empty."


def listing(
    store: MemoryDir, memories: list[Memory], private: bool, recalled: Collection[str] = ()
) -> str:
    unsettled = {memory.file for dispute in store.disputes() for memory in dispute.memories}

    def row(memory: Memory) -> str:
        marks = {
            "private": memory.private,
            "stale": store.stale(memory),
            "unsettled": memory.file in unsettled,
            "recalled": memory.id in recalled,
        }
        about = "".join(f"[{mark}] " for mark, holds in marks.items() if holds)
        about += shorten(memory.description or memory.name, 120)
        writer, date = store.credit(memory)
        facts = "  ".join(filter(None, [memory.id, memory.type, writer, age(date)]))
        return f"{_wrapped(about)}\n{_wrapped(facts, '    ')}"

    shown = [memory for memory in memories if private or not memory.private]
    notes = []
    if len(shown) > _MOST_ROWS:
        notes.append(f"And {len(shown) - _MOST_ROWS:,} more: `%memory search WORDS` finds them.")
    if hidden := [memory.key for memory in memories if memory.private and not private]:
        counted = (
            "1 private memory is" if len(hidden) == 1 else f"{len(hidden):,} private memories are"
        )
        notes.append(
            f"{counted} not shown, since outputs get saved: {_some(hidden)}. "
            "`%memory show KEY` shows one, and `--private` shows them all."
        )
    return "\n".join([*map(row, shown[:_MOST_ROWS]), *map(_wrapped, notes)])


def detail(store: MemoryDir, memory: Memory) -> str:
    facts = {
        "file": str(memory.path),
        "tags": ", ".join(memory.tags),
        "data": ", ".join(memory.data),
        "from": " ".join([memory.notebook, memory.execution]).strip(),
    }
    lines = [
        f"{memory.name} ({byline(store, memory)})",
        *(f"{k}: {v}" for k, v in facts.items() if v),
    ]
    if warnings := store.stale(memory):
        lines += [f"May be out of date: {warning}" for warning in warnings]
        lines.append(f"If it still holds, `%memory edit {memory.id} --confirm` says so.")
    lines += [f"Unsettled: {each}" for each in store.disputes() if memory in each.memories]
    if not memory.version_details:
        return "\n".join([*lines, "", memory.body])
    for side, details in enumerate(memory.version_details):
        lines += [
            "",
            f"Version {side + 1}:",
            *filter(None, [details, *memory.versions[side : side + 1]]),
        ]
    choose = f"`%memory edit {memory.mention} --keep 1` or `--keep 2` chooses where they clash."
    return "\n".join([*lines, "", *([] if memory.versions else [memory.body, ""]), choose])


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
        return f"All is in order, though each memory is compared only with its {CLOSEST} closest."
    grouped = defaultdict(list)
    for problem in problems:
        grouped[problem.kind, _told(problem, private)].append(problem)
    lines = []
    for (kind, message), alike in grouped.items():
        files = [p.file if private or not p.private else "private/" for p in alike]
        heading = f"{kind}{' (mended)' * alike[0].mendable}: {_some(files)}"
        lines += [_wrapped(heading), _wrapped(message, "    ")]
    if any(problem.kind == "not judged" for problem in problems):
        lines.append("`%memory check --judge` has the side model compare memories now.")
    return "\n".join([*lines, *(["", changed(repair, private)] if repair.edits else [])])


def experts(ranked: list[Expert]) -> str:
    lines = []
    for expert in ranked:
        count = len(expert.memories)
        lines.append(f"{expert.name} ({count} {'memory' if count == 1 else 'memories'})")
        lines.append(_wrapped(", ".join(memory.id for memory in expert.memories[:3]), "    "))
    return "\n".join(lines) or "No shared memory with an author matches. Try other words."


def _explained(change: ChangeSet, private: bool) -> str:
    shown = change if private else change.shared_part()
    reasons = "".join(f"* {reason}\n" for reason in shown.reasons)
    hidden = "" if shown == change else "Private memories changed. That is not shown here."
    return f"{reasons}\n{shown.diff()}{hidden}".lstrip()


def _told(problem: Problem, private: bool) -> str:
    return problem.message if private or not problem.private else "`--private` shows which."


def _some(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _wrapped(text: str, indent: str = "") -> str:
    """Break lines between words. A command in backticks stays whole, so that it can be copied."""
    lines: list[str] = []
    for word in _UNBROKEN.findall(text):
        if lines and _width(lines[-1] + word) <= _COLUMNS:
            lines[-1] += word
        else:
            lines.append(indent + word.lstrip())
    return "\n".join(lines)


def _width(text: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in text)
