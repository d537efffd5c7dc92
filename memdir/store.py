"""`MemoryDir` is the library's public face: it reads, searches and changes a memory folder."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, Unpack

from memdir import acl, disputes, fingerprints, git, index, past, verdicts
from memdir.catalog import Catalog
from memdir.changes import ChangeSet, Edit, Kind
from memdir.credit import Credit, credit
from memdir.disputes import Dispute
from memdir.draft import Draft
from memdir.errors import MemoryDirError
from memdir.fields import Details
from memdir.folder import PRIVATE, Folder, is_index, is_private
from memdir.history import ChangeHistory
from memdir.index import Index, LoadedIndex
from memdir.memory import Memory
from memdir.names import Names
from memdir.search import SearchIndex
from memdir.text import join_lines
from memdir.verdicts import Verdicts

_Derived = TypeVar("_Derived")


@dataclass(frozen=True)
class WriteResult:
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
        self._history = ChangeHistory(self.folder)
        self._catalog, self._search = Catalog(self.path), SearchIndex()
        self._caches = threading.Lock()
        self._held = threading.local()  # holds each thread's snapshot during `looking_once`
        self._derived: dict[object, tuple[object, Any]] = {}

    @cached_property
    def author(self) -> str:
        return self._author or git.user_name(self.path)

    @property
    def index_only(self) -> bool:
        """Tell whether git tracks only the index, so that entries may be for colleagues' files."""
        return self._index_only or git.versions_index_only(self.folder)

    def memories(self) -> list[Memory]:
        return list(self._snapshot().values())

    def skipped(self) -> dict[str, str]:
        """Map each file that cannot be read to a message with the cause and the cure."""
        self._snapshot()
        skipped = dict(self._catalog.skipped)
        for private in (False, True):
            file = index.index_file(self.folder, private=private)
            try:
                self.folder.read(file)
            except MemoryDirError as error:
                skipped[file] = str(error)
        return skipped

    def get(self, reference: str) -> Memory:
        return Names(self.memories()).find(reference)

    def search(self, query: str, limit: int = 5) -> list[Memory]:
        return [memory for memory, _ in self.scores(query, limit)]

    def scores(self, query: str, limit: int = 5) -> list[tuple[Memory, float]]:
        """Search, and return each memory with its score. Scores compare only within one search."""
        return self._rank(self._snapshot(), query, limit)

    def similar(self, text: str) -> list[Memory]:
        """Return the near-duplicates of `text`, closest first."""
        memories = self._snapshot()
        with self._caches:
            self._search.update(memories)
            return self._search.similar(text)

    def index(self) -> LoadedIndex:
        """Return the index, brought up to date with the topic files and cut to the limits."""
        shared, private = self.index_texts()
        return index.load(shared, private, self.max_lines, self.max_bytes)

    def index_texts(self) -> tuple[str, str]:
        """Return the shared index and the private one, uncut."""
        memories = self._snapshot()
        return self._index_text(memories, private=False), self._index_text(memories, private=True)

    def disputes(self) -> list[Dispute]:
        """List merge conflicts, and the memories that have been judged to disagree."""
        memories = self._snapshot()

        def derive() -> list[Dispute]:
            return disputes.among(memories.values(), self.verdicts().disagreeing())

        found = self._cached("disputes", (memories, verdicts.stamp(self.folder)), derive)
        halves = sorted(git.half_deleted(self.path) & memories.keys())
        return [*(Dispute("half forgotten", (memories[file],)) for file in halves), *found]

    def verdicts(self) -> Verdicts:
        """Return what is known of which memories disagree, and the pairs that await a verdict."""
        memories = self._snapshot()

        def search(query: str, limit: int) -> list[Memory]:
            return [memory for memory, _ in self._rank(memories, query, limit)]

        return Verdicts(self.folder, memories.values(), search)

    def credit(self, memory: Memory) -> Credit:
        """Return who wrote the memory's present text, and when."""
        return self.credits([memory])[0]

    def credits(self, memories: Iterable[Memory]) -> list[Credit]:
        """Do the same for many memories, looking at git only once."""
        revisions = git.revisions(self.path)
        user = self.author if revisions else ""
        return [credit(memory, revisions.get(memory.file, []), user) for memory in memories]

    def conflicted_indexes(self) -> list[str]:
        """List the indexes in which a merge left two versions of a heading or of prose."""
        found = []
        for private in (False, True):
            file = index.index_file(self.folder, private=private)
            with suppress(MemoryDirError):  # `skipped` reports an unreadable index
                found += [file] if Index(file, self.folder.read(file)).has_conflict else []
        return found

    def past(self) -> past.Past:
        return past.Past(self.folder, self.memories(), self.history())

    def stale(self, memory: Memory) -> list[str]:
        """Return a warning for each of the memory's data files that has changed or gone."""
        return fingerprints.changes(self.path.parent, memory.data)

    def add(self, text: str, *, private: bool = False, **details: Unpack[Details]) -> WriteResult:
        return self.write("add", lambda draft: draft.add(text, private=private, **details))

    def update(
        self, reference: str, text: str | None = None, **details: Unpack[Details]
    ) -> WriteResult:
        return self.write("update", lambda draft: draft.update(reference, text, **details))

    def correct(
        self, reference: str, text: str | None = None, **details: Unpack[Details]
    ) -> WriteResult:
        return self.write("update", lambda draft: draft.correct(reference, text, **details))

    def confirm(self, reference: str) -> WriteResult:
        return self.write("update", lambda draft: draft.confirm(reference))

    def keep(self, reference: str, side: int) -> WriteResult:
        return self.write("update", lambda draft: draft.keep(reference, side))

    def share(self, reference: str) -> WriteResult:
        return self.write("share", lambda draft: draft.share(reference))

    def forget(self, reference: str) -> WriteResult:
        return self.write("forget", lambda draft: draft.forget(reference))

    def draft(self) -> Draft:
        """Begin a change to several memories."""
        self._held.memories = None
        return Draft(self.folder, self._snapshot(), self.author, self._unread())

    def apply(self, change: ChangeSet) -> ChangeSet:
        """Make all of a change or none. It is refused if it would overwrite a later one."""
        if not change.edits:
            return change
        self._held.memories = None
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
        """Take back a change that was applied. The undo is recorded as a change of its own."""
        edits = [Edit(edit.file, edit.after, edit.before) for edit in reversed(change.edits)]
        topics = [edit for edit in edits if not is_index(edit.file)]
        possible = tuple(e for e in edits if e in topics or not topics or self._still_fits(e))
        return self.apply(
            ChangeSet(f"Undo: {change.summary}", possible, undoes=change.id, kind="undo")
        )

    def history(self) -> Iterator[ChangeSet]:
        """Yield the changes made in this copy of the folder, newest first."""
        return iter(self._history)

    def writing(self) -> AbstractContextManager[None]:
        """Wait for other writers, and keep them out for as long as this is held."""
        # Taking the lock makes the folder, which a refused first write should not leave behind.
        return self.folder.locked() if self.path.exists() else nullcontext()

    def write(self, kind: Kind, stage: Callable[[Draft], Memory]) -> WriteResult:
        """Stage a change to one memory and apply it, with no other writer in between."""
        with self.writing():
            draft = self.draft()
            memory = stage(draft)
            change = draft.change(f"{kind.capitalize()} {memory.mention}", kind)
            return WriteResult(memory, self.apply(change))

    @contextmanager
    def looking_once(self) -> Iterator[None]:
        """Speed up many reads: this thread checks the files for changes only at the start.

        That check is most of what a read costs. After a write, every read checks again.
        """
        self._held.memories = self._snapshot()
        try:
            yield
        finally:
            self._held.memories = None

    def _snapshot(self) -> dict[str, Memory]:
        held: dict[str, Memory] | None = getattr(self._held, "memories", None)
        if held is not None:
            return held
        self._history.recover()
        with self._caches:
            self._catalog.refresh()
            return self._catalog.memories

    def _rank(
        self, memories: dict[str, Memory], query: str, limit: int
    ) -> list[tuple[Memory, float]]:
        with self._caches:
            self._search.update(memories)
            return self._search.rank(query, limit)

    def _still_fits(self, edit: Edit) -> bool:
        """An undo skips an index edit that no longer applies, since entries are rebuilt anyway."""
        with suppress(MemoryDirError):
            return bool(edit.onto(self.folder.read(edit.file)))
        return False

    def _unread(self) -> set[str] | None:
        return None if self.index_only else set(self._catalog.skipped)

    def _index_text(self, memories: dict[str, Memory], *, private: bool) -> str:
        file, unread = index.index_file(self.folder, private=private), self._unread()
        try:
            saved = self.folder.read(file)
        except MemoryDirError as error:
            saved = f"({error})"

        def derive() -> str:
            lines = Index(file, saved)
            lines.drop_conflict_markers()
            lines.follow(memories.values(), unread)
            return join_lines(lines.lines)

        return self._cached(private, (memories, saved, unread), derive)

    def _cached(self, name: object, given: object, derive: Callable[[], _Derived]) -> _Derived:
        last: tuple[object, _Derived] | None = self._derived.get(name)
        if last is None or last[0] != given:
            last = self._derived[name] = given, derive()
        return last[1]

    def _prepare_git(self, change: ChangeSet) -> None:
        if any(is_private(edit.file) for edit in change.edits):
            self.folder.make_ignored(PRIVATE)
        if change.touches_shared:
            shared_index = index.index_file(self.folder, private=False)
            git.merge_by_union(self.folder, shared_index)
            if self._index_only:
                git.version_index_only(self.folder, shared_index)
