"""Track every memory that the folder has held, to tell a repeated command from a new one.

Each shared write adds digests to a list that travels through git. This clone's change history and
git's log add what the list lacks: private memories, edits by hand, and writes older than the list.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from memdir import git
from memdir.changes import ChangeSet
from memdir.errors import MemoryDirError
from memdir.folder import STATE, Folder
from memdir.memory import Memory, parse
from memdir.names import loose_names, loosely
from memdir.quoting import tokens
from memdir.text import digest, fold, join_lines, split_lines

_FILE = ".past/digests"
_PRIVATE_FILE = f"{STATE}spent"
_FORGOTTEN, _HELD = "forgotten", "held"
# The stored digests are of texts with these replacements made, so they must stay as they are.
_RESPELT = {
    "n't": " not",
    "n’t": " not",
    "cannot": "can not",
    "exclud": "not includ",
    "%": " percent",
    "per cent": "percent",
}


@dataclass(frozen=True)
class Trace:
    """A trace records one version of a memory as digests, so forgotten text cannot be read."""

    id: str
    text: str
    names: frozenset[str]
    forgotten: bool = False

    @classmethod
    def of(cls, memory: Memory, forgotten: bool = False) -> "Trace":
        names = frozenset(map(_short, loose_names(memory)))
        return cls(_short(memory.id), _of_text(memory.body), names, forgotten)

    def line(self) -> str:
        state = _FORGOTTEN if self.forgotten else _HELD
        return " ".join([state, self.id, self.text, *sorted(self.names)])

    def has_text(self, text: str) -> bool:
        return self.text == _of_text(text)

    def has_name(self, reference: str) -> bool:
        return _short(loosely(reference)) in self.names


class Past:
    """The traces are read at the first question, and later changes are not seen."""

    def __init__(
        self, folder: Folder, memories: Iterable[Memory], history: Iterable[ChangeSet]
    ) -> None:
        self._folder, self._history = folder, history
        self._now = {_short(memory.id): memory for memory in memories}

    def with_text(self, text: str) -> list[Trace]:
        wanted = _of_text(text)
        return [trace for trace in self._traces if trace.text == wanted]

    def with_name(self, reference: str) -> list[Trace]:
        wanted = _short(loosely(reference))
        return [trace for trace in self._traces if wanted in trace.names]

    def now(self, trace: Trace) -> Memory | None:
        """Return the current version of the traced memory, or None if it is gone."""
        return self._now.get(trace.id)

    def is_retired(self, text: str) -> bool:
        """Tell whether some memory once had this text, and none has it now."""
        current = (_of_text(memory.body) for memory in self._now.values())
        return bool(self.with_text(text)) and _of_text(text) not in current

    @cached_property
    def _traces(self) -> list[Trace]:
        rows = (line.split() for line in split_lines(self._folder.read(_FILE)))
        listed = [
            Trace(row[1], row[2], frozenset(row[3:]), row[0] == _FORGOTTEN)
            for row in rows
            if len(row) > 2 and row[0] in (_HELD, _FORGOTTEN)
        ]
        local = [trace for change in self._history for trace in traces_of(self._folder, change)]
        revisions = git.revisions(self._folder.root)
        committed = (_trace_of_file(file, x.after) for file in revisions for x in revisions[file])
        return [*listed, *local, *filter(None, committed)]


def record(folder: Folder, change: ChangeSet) -> None:
    """Add the change's shared memories to the list. The caller holds the lock."""
    _append(folder, _FILE, [trace.line() for trace in traces_of(folder, change.shared_part())])


def spend(folder: Folder, permission: str, private: bool = False) -> bool:
    """Use up a one-time permission. Return False if this or another clone has used it already."""
    with folder.locked():
        line = f"spent {_short(permission)}"
        was_free = line not in (folder.read(_PRIVATE_FILE) or "")  # as before a memory was shared
        return _append(folder, _PRIVATE_FILE if private else _FILE, [line]) and was_free


def _append(folder: Folder, file: str, lines: list[str]) -> bool:
    text = folder.read(file) or ""
    if missing := [line for line in dict.fromkeys(lines) if line not in text]:
        if file == _FILE:
            git.merge_by_union(folder, file)
        ending = [""] if text and not text.endswith("\n") else []
        with folder.path(file).open("ab") as stream:
            stream.write(join_lines(ending + missing).encode())
    return bool(missing)


def traces_of(folder: Folder, change: ChangeSet) -> Iterator[Trace]:
    for memory in change.versions(folder.root):
        yield Trace.of(memory, forgotten=change.kind == "forget")


@lru_cache(maxsize=20_000)
def _trace_of_file(file: str, source: str) -> Trace | None:
    try:
        return Trace.of(parse(Path(), file, source))
    except MemoryDirError:  # the file is in a newer format
        return None


def _of_text(text: str) -> str:
    text = fold(text)
    for spelling, usual in _RESPELT.items():
        text = text.replace(spelling, usual)
    return _short(" ".join(tokens(text)))


def _short(text: str) -> str:
    return digest(text)[:10]
