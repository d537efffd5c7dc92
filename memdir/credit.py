"""Find who wrote a memory's present text. An edit by hand shows only in git."""

import datetime
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from memdir.errors import MemoryDirError
from memdir.git import Revision
from memdir.memory import Memory, parse


class Credit(NamedTuple):
    writer: str
    date: datetime.date | None


def credit(memory: Memory, revisions: Sequence[Revision], user: str) -> Credit:
    """`revisions` are those of its file, oldest first. `user` made any edit that is uncommitted."""
    if not revisions or memory.versions:
        return _stated(memory)
    for revision in revisions:
        if (then := _parsed(revision.after)) and then.body == memory.body:
            by_hand = _is_edit_by_hand(_parsed(revision.before), then)
            return Credit(revision.author, revision.date) if by_hand else _stated(memory)
    if _is_edit_by_hand(_parsed(revisions[-1].after), memory):
        with suppress(OSError):
            return Credit(user, datetime.date.fromtimestamp(memory.path.stat().st_mtime))
    return _stated(memory)


def _stated(memory: Memory) -> Credit:
    return Credit((memory.author, *memory.editors)[-1], memory.date)


def _is_edit_by_hand(before: Memory | None, after: Memory) -> bool:
    return before is not None and _stated(before) == _stated(after)


@lru_cache(maxsize=20_000)
def _parsed(source: str) -> Memory | None:
    try:
        return parse(Path(), "a.md", source) if source else None
    except MemoryDirError:  # the file is in a newer format
        return None
