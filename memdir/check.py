"""Find what hand edits and merges have left behind in the files, and draft the repair."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from memdir import fields, merging
from memdir.changes import ChangeSet
from memdir.draft import Draft
from memdir.folder import is_private
from memdir.index import Lapse
from memdir.store import MemoryDir
from memdir.text import join_lines, split_lines, without_conflict_markers
from memdir.verdicts import LONGEST_CHARS

Kind = Lapse | Literal["conflict", "unsettled", "not judged", "unreadable", "stale", "too long"]
_NOT_JUDGED = "Whether it disagrees with another memory was not judged."
_TOO_LONG = f"It is over {LONGEST_CHARS:,} characters, and so is compared with no other memory."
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
        return self.kind not in ("unsettled", "not judged", "unreadable", "stale", "too long")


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
        if dispute.kind == "details" and not merging.clashes(dispute.memories[0].source):
            continue  # The repair has joined its sides.
        private = any(memory.private for memory in dispute.memories)
        problems.append(Problem("unsettled", dispute.memories[0].file, str(dispute), private))
    for memory in store.verdicts().not_judged():
        message = _TOO_LONG if len(memory.body) > LONGEST_CHARS else _NOT_JUDGED
        problems.append(Problem("not judged", memory.file, message, memory.private))
    for memory in draft.memories.values():
        problems += [Problem("stale", memory.file, x, memory.private) for x in store.stale(memory)]
    if warning := store.index().warning:
        problems.append(Problem("too long", "MEMORY.md", warning))
    return Report(tuple(problems), draft.change("Mend the folder"))


def _mend_topics(draft: Draft) -> Iterator[Problem]:
    """A merge conflict is mended only if both sides can be kept. Else a person must choose."""
    for file, memory in list(draft.memories.items()):
        if memory.version_details and not (memory.versions or merging.clashes(memory.source)):
            memory = draft.keep(file, 0)
            message = "Its details had a merge conflict. Mending keeps both sides."
            yield Problem("conflict", file, message, memory.private)
        if keys := fields.outdated_titles(memory):
            memory = draft.update(file)
            message = f"Its text has changed, and its {' and '.join(keys)} had not."
            yield Problem("outdated", file, message, memory.private)
        if memory.private and not is_private(memory.file):
            draft.move(memory, private=True)
            yield Problem("misplaced", file, "It is a user memory, and belongs in private/.", True)
