"""The folder of memories, as its users see it."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Unpack

from memdir import acl, fingerprints, git, index
from memdir.catalog import Catalog
from memdir.changes import ChangeSet, Edit, Kind
from memdir.draft import Draft
from memdir.errors import MemoryDirError
from memdir.fields import Details
from memdir.folder import PRIVATE, Folder, is_private
from memdir.history import History
from memdir.index import LoadedIndex
from memdir.memory import Memory
from memdir.names import Names
from memdir.search import SearchIndex


@dataclass(frozen=True)
class Written:
    memory: Memory
    change: ChangeSet  # has the warnings to show, and no edits if there was nothing to do


class MemoryDir:
    """Every call sees the folder as it is now. Threads and processes may share one folder.

    A `reference` is a memory's file, id or name. Data files are named from the folder's parent.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        author: str | None = None,
        max_lines: int = index.MAX_LINES,
        max_bytes: int = index.MAX_BYTES,
        index_only: bool = False,
    ) -> None:
        self.path = Path(os.path.normpath(Path(path).expanduser().absolute()))
        self.folder = Folder(self.path)
        self.max_lines, self.max_bytes = max_lines, max_bytes
        self._author, self._index_only = author, index_only
        self._history = History(self.folder)
        self._catalog, self._search = Catalog(self.path), SearchIndex()
        self._caches = threading.Lock()

    @cached_property
    def author(self) -> str:
        return self._author or git.user_name(self.path)

    @property
    def index_only(self) -> bool:
        """Whether git versions the index alone, so that some entries are for colleagues' files."""
        return self._index_only or git.versions_index_only(self.folder)

    def memories(self) -> list[Memory]:
        return list(self._snapshot().values())

    def skipped(self) -> dict[str, str]:
        """The files that cannot be read, each with the cause and the cure."""
        self._snapshot()
        return dict(self._catalog.skipped)

    def get(self, reference: str) -> Memory:
        return Names(self.memories()).find(reference)

    def search(self, query: str, limit: int = 5) -> list[Memory]:
        return [memory for memory, _ in self.scores(query, limit)]

    def scores(self, query: str, limit: int = 5) -> list[tuple[Memory, float]]:
        """As `search`, with scores. They compare only within one result."""
        memories = self._snapshot()
        with self._caches:
            self._search.update(memories)
            return self._search.rank(query, limit)

    def similar(self, text: str) -> list[Memory]:
        """Near-duplicates of `text`, closest first."""
        memories = self._snapshot()
        with self._caches:
            self._search.update(memories)
            return self._search.similar(text)

    def index(self) -> LoadedIndex:
        self._history.recover()
        shared, private = self._index_text(private=False), self._index_text(private=True)
        return index.load(shared, private, self.max_lines, self.max_bytes)

    def stale(self, memory: Memory) -> list[str]:
        """A warning for each of the memory's data files that has changed or gone."""
        return fingerprints.changes(self.path.parent, memory.data)

    def add(self, text: str, *, private: bool = False, **details: Unpack[Details]) -> Written:
        return self._write("add", lambda draft: draft.add(text, private=private, **details))

    def update(
        self, reference: str, text: str | None = None, **details: Unpack[Details]
    ) -> Written:
        return self._write("update", lambda draft: draft.update(reference, text, **details))

    def share(self, reference: str) -> Written:
        return self._write("share", lambda draft: draft.share(reference))

    def forget(self, reference: str) -> Written:
        return self._write("forget", lambda draft: draft.forget(reference))

    def draft(self) -> Draft:
        """Begin a change to several memories."""
        return Draft(self.folder, self._snapshot(), self.author, self.path.parent)

    def apply(self, change: ChangeSet) -> ChangeSet:
        """Make all of a change or none. It is refused if it would overwrite a later one."""
        if not change.edits:
            return change
        acl.enforce(self.folder, change, self.author)
        with self.folder.locked():
            omitted = len(self.index().omitted)
            edits = tuple(edit.onto(self.folder.read(edit.file)) for edit in change.edits)
            self._prepare_git(change)
            applied = self._history.commit(replace(change, edits=edits))
            loaded = self.index()
        overflow = [loaded.warning] if len(loaded.omitted) > omitted else []
        return replace(applied, warnings=(*applied.warnings, *overflow))

    def undo(self, change: ChangeSet) -> ChangeSet:
        """Take back a change that was applied. That is a change too."""
        edits = tuple(Edit(edit.file, edit.after, edit.before) for edit in reversed(change.edits))
        return self.apply(
            ChangeSet(f"Undo: {change.summary}", edits, undoes=change.id, kind="undo")
        )

    def history(self) -> Iterator[ChangeSet]:
        """The changes made in this copy of the folder, newest first."""
        return iter(self._history)

    def writing(self) -> AbstractContextManager[None]:
        """Wait for other writers, and keep them out for as long as this is held."""
        # Taking the lock makes the folder, which a refused first write should not leave behind.
        return self.folder.locked() if self.path.exists() else nullcontext()

    def _write(self, kind: Kind, stage: Callable[[Draft], Memory]) -> Written:
        with self.writing():
            draft = self.draft()
            memory = stage(draft)
            change = draft.change(f"{kind.capitalize()} {memory.id}", kind)
            return Written(memory, self.apply(change))

    def _snapshot(self) -> dict[str, Memory]:
        self._history.recover()
        with self._caches:
            self._catalog.refresh()
            return self._catalog.memories

    def _index_text(self, *, private: bool) -> str | None:
        try:
            return self.folder.read(index.index_file(self.folder, private=private))
        except MemoryDirError as error:
            return f"({error})"

    def _prepare_git(self, change: ChangeSet) -> None:
        if any(is_private(edit.file) for edit in change.edits):
            self.folder.make_ignored(PRIVATE)
        if change.touches_shared:
            shared_index = index.index_file(self.folder, private=False)
            git.merge_by_union(self.folder, shared_index)
            if self._index_only:
                git.version_index_only(self.folder, shared_index)
