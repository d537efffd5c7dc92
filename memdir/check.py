"""Find what hand edits and merges have left behind in the files, and draft the repair."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from memdir import fields
from memdir.changes import ChangeSet
from memdir.draft import Draft
from memdir.folder import is_private
from memdir.index import Lapse
from memdir.store import MemoryDir
from memdir.text import join_lines, sides, split_lines, styled_like, without_conflict_markers

Kind = Lapse | Literal["conflict", "unsettled", "unreadable", "stale", "too long"]
_LAPSES: dict[Lapse, str] = {
    "dead link": "It links to {}, which does not exist.",
    "misplaced": "It is shared, but lists a private memory.",
    "duplicate": "It lists {} more than once.",
    "outdated": "Its line for {} no longer says what that file does.",
    "unlisted": "It does not list {}.",
}


@dataclass(frozen=True)
class Problem:
    kind: Kind
    file: str
    message: str
    private: bool = False  # its file name or message would reveal a private memory

    @property
    def mendable(self) -> bool:
        return self.kind not in ("unsettled", "unreadable", "stale", "too long")


@dataclass(frozen=True)
class Report:
    problems: tuple[Problem, ...]
    repair: ChangeSet  # applying it mends the mendable problems


def check(store: MemoryDir) -> Report:
    """List the problems and draft their repair, without writing anything."""
    draft = store.draft()
    problems = [
        Problem("unreadable", file, cause, is_private(file))
        for file, cause in store.skipped().items()
    ]
    problems += _mend_topics(draft)
    for private, index in draft.indexes.items():
        mended = split_lines(without_conflict_markers(join_lines(index.lines)))
        if mended != index.lines:
            index.lines = mended
            message = "It has merge-conflict markers. Mending keeps both sides."
            problems.append(Problem("conflict", index.file, message))
        problems += [
            Problem(lapse, index.file, _LAPSES[lapse].format(file), private)
            for lapse, file in index.follow(draft.memories.values(), draft.unread)
        ]
    for dispute in store.disputes():
        private = any(memory.private for memory in dispute.memories)
        problems.append(Problem("unsettled", dispute.memories[0].file, str(dispute), private))
    for memory in draft.memories.values():
        problems += [Problem("stale", memory.file, x, memory.private) for x in store.stale(memory)]
    if warning := store.index().warning:
        problems.append(Problem("too long", "MEMORY.md", warning))
    return Report(tuple(problems), draft.change("Mend the folder"))


def _mend_topics(draft: Draft) -> Iterator[Problem]:
    """A conflict over the text is left as it is, since only a person can say which side holds."""
    for file, memory in list(draft.memories.items()):
        ours, *theirs = sides(memory.source)
        if theirs and not memory.versions:
            memory = draft.put(file, styled_like(memory.source, ours))
            message = "Its details have a merge conflict. Mending keeps this branch's."
            yield Problem("conflict", file, message, memory.private)
        if keys := fields.outdated_titles(memory):
            memory = draft.update(file)
            message = f"Its text has changed, and its {' and '.join(keys)} had not."
            yield Problem("outdated", file, message, memory.private)
        if memory.private and not is_private(memory.file):
            draft.move(memory, private=True)
            yield Problem("misplaced", file, "It is a user memory, and belongs in private/.", True)
