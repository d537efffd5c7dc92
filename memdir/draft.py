"""Stage changes to memories, with their index entries, without touching the disk."""

import uuid
from collections.abc import Collection, Mapping
from typing import Unpack

from memdir import disputes, fields, fingerprints, frontmatter, merging, titles
from memdir.changes import ChangeSet, Edit, Kind
from memdir.errors import MemoryDirError
from memdir.fields import Details
from memdir.folder import PRIVATE, Folder, is_private
from memdir.index import Index, index_file
from memdir.memory import LARGEST_BYTES, Memory, parse
from memdir.names import Names
from memdir.secrets import MASK
from memdir.text import fold, join_lines, slug, split_lines, styled_like

# Git takes a deleted file and a new one for a rename if half their lines are the same, and merges a
# colleague's edit of the one into the other. Short memories would be mostly the same front matter.
_HEADING = (
    "# Memory {key}. Edit its text below, and the index follows.\n"
    "# {key} also keeps git from taking it for another memory.\n"
)


class Draft:
    """A draft edits a snapshot of the folder, and `change` returns the edits to apply."""

    def __init__(
        self,
        folder: Folder,
        memories: Mapping[str, Memory],
        author: str,
        unread: Collection[str] | None,
    ) -> None:
        self._folder, self._author, self._project = folder, author, folder.root.parent
        self.unread = unread  # files whose index entries must stay; see `Index.follow`
        self._original = memories
        self.memories = dict(memories)  # by file, with the staged changes made
        self.indexes: dict[bool, Index] = {}  # keyed by "is private"; omits an unreadable index
        self.warnings: list[str] = []
        self._index_sources: dict[str, str | None] = {}
        for private in (False, True):
            file = index_file(folder, private=private)
            try:
                self._index_sources[file] = folder.read(file)
                self.indexes[private] = Index(file, self._index_sources[file])
            except MemoryDirError as error:
                self.warnings.append(str(error))

    def get(self, reference: str) -> Memory:
        return Names(self.memories.values()).find(reference)

    def add(self, text: str, *, private: bool = False, **details: Unpack[Details]) -> Memory:
        """Add a memory. If its text is already stored, update that memory's details instead."""
        body = self._body(text)
        front = fields.for_new(body, details, self._author, self._project)
        private = private or front["type"] == "user"
        for memory in self.memories.values():
            if memory.body == body and memory.private == private:
                details.pop("notebook", None)  # else running a notebook again would edit the file
                details.pop("execution", None)
                return self.update(memory.file, **fields.tying_more(memory, details))
        # The suffix keeps apart two branches' memories of the same name.
        stem = slug(str(front.get("name") or titles.derive_name(body)))[:32].rstrip("-") or "memory"
        key = uuid.uuid4().hex[:6]
        file = f"{PRIVATE if private else ''}{stem}-{key}.md"
        return self.put(file, frontmatter.write(_HEADING.format(key=key), front, body))

    def update(self, reference: str, text: str | None = None, **details: Unpack[Details]) -> Memory:
        """Change what is given and keep the rest, keys unknown to this library included."""
        old = self.get(reference)
        if text in old.versions:
            old = self.keep(old.file, old.versions.index(text))
        # A new text supersedes where the old ones were learnt, and the data that they were for.
        moot = ("notebook", "execution", "data") if text is not None and old.versions else ()
        self._require_settled(old, text is not None, [*details.keys() - {"data"}, *moot])
        body = fields.clean(old.body) if text is None else self._body(text)
        front = fields.for_update(old, body, details, self._author, self._project)
        if not (front or old.version_details):
            return old
        new = self._amend(old, front, body)
        return self.move(new, private=new.private)

    def correct(self, reference: str, text: str | None, **details: Unpack[Details]) -> Memory:
        """Update a memory. New text is taken to fit today's data, so fingerprints are renewed."""
        old, new = self.get(reference), self.update(reference, text, **details)
        if new.body in (old.body, *old.versions) or not new.data:
            return new
        return self._amend(new, {"data": fingerprints.retaken(self._project, new.data)})

    def confirm(self, reference: str) -> Memory:
        """Note that the text holds for its data files as they are now."""
        self._require_settled(memory := self.get(reference), False, ["data"])
        data = fingerprints.take(self._project, memory.data, {})
        return memory if data == memory.data else self._amend(memory, {"data": data})

    def keep(self, reference: str, side: int) -> Memory:
        """Settle a merge conflict. Side 0 or 1 wins where both cannot be kept."""
        memory = self.get(reference)
        return self.put(memory.file, merging.joined(memory.source, side))

    def reconcile(self, reference: str, other: str) -> Memory:
        """Note that two memories do not conflict. If one is private, the note goes in that one."""
        first, second = sorted([self.get(reference), self.get(other)], key=lambda m: not m.private)
        self._require_settled(first)
        return self._amend(first, {"agrees": [*first.agrees, disputes.agreement(first, second)]})

    def share(self, reference: str) -> Memory:
        memory = self.get(reference)
        if memory.type == "user":
            raise MemoryDirError(
                "That is a user memory, and those stay private. "
                "Change its type if it holds for the whole team."
            )
        if memory.private and memory.agrees:  # Its notes are made from other memories' texts.
            others = [x for x in self.memories.values() if x is not memory]
            agreed = [x for x in others if disputes.agreement(memory, x) in memory.agrees]
            self._amend(memory, {"agrees": None})
        else:
            agreed = []
        shared = self.move(self.update(memory.file), private=False)  # the update masks it
        for other in agreed:
            self.reconcile(shared.file, other.file)
        return self.memories[shared.file]

    def forget(self, reference: str) -> Memory:
        memory = self.memories.pop(self.get(reference).file)
        for index in self.indexes.values():
            index.remove(memory.file)
        return memory

    def absorb(self, reference: str, other: str) -> Memory:
        """Forget `other`, whose text has been merged in, but keep its authors, tags and data."""
        kept, gone = self.get(reference), self.forget(other)
        writer = (kept.author, *kept.editors)[-1]
        people = dict.fromkeys([*kept.editors, gone.author, *gone.editors])
        others = [person for person in people if person not in ("", kept.author, writer)]
        stale = {f: x for f, x in gone.data.items() if fingerprints.changes(self._project, {f: x})}
        merged = {
            "editors": [*others, writer] if others else [],
            "tags": list(dict.fromkeys(kept.tags + gone.tags)),
            "data": {**gone.data, **kept.data, **stale},
        }
        return self._amend(kept, {key: value for key, value in merged.items() if value})

    def rewrite_index(self, text: str, *, private: bool = False) -> None:
        """Reword or regroup an index. Entries left out stay: only `forget` removes one."""
        if old := self.indexes.get(private):
            new = Index(old.file, fields.clean(text))
            known = old.linked_files() | {
                fold(memory.file) for memory in self.memories.values() if memory.private == private
            }
            for file in new.linked_files() - known:
                new.remove(file)
            dropped = old.linked_files() - new.linked_files()
            new.lines += [line for line in old.lines if old.entry_file(line) in dropped]
            self.indexes[private] = new

    def move(self, memory: Memory, *, private: bool) -> Memory:
        if is_private(memory.file) == private:
            return memory
        file = PRIVATE + memory.file if private else memory.file[len(PRIVATE) :]
        if fold(file) in map(fold, self.memories):
            file = f"{file[:-3]}-{uuid.uuid4().hex[:6]}.md"
        self.forget(memory.file)
        return self.put(file, memory.source)

    def put(self, file: str, source: str) -> Memory:
        """Stage a topic file exactly as given, without masking it."""
        old, new = self.memories.get(file), parse(self._folder.root, file, source)
        self.memories[file] = new
        if old and (index := self.indexes.get(is_private(file))):
            index.revise(old, new)
        if source.count(MASK) > (old.source.count(MASK) if old else 0):
            named = "it" if new.private else repr(new.name)
            self.warnings.append(f"Secrets or personal identifiers in {named} were masked.")
        return new

    def change(self, summary: str, kind: Kind = "other") -> ChangeSet:
        before = {file: memory.source for file, memory in self._original.items()}
        after = {file: memory.source for file, memory in self.memories.items()}
        # New files come first and deletions last, so that a moved text is always somewhere.
        edits = [
            Edit(file, before.get(file), after.get(file))
            for file in after | before
            if before.get(file) != after.get(file)
        ]
        for private, index in self.indexes.items():
            # A private write leaves the shared index alone, even if that is out of date.
            if any(is_private(edit.file) == private for edit in edits):
                index.follow(self.memories.values(), self.unread)
            source = self._index_sources[index.file]
            if index.lines != split_lines(source):
                edits.append(Edit(index.file, source, styled_like(source, join_lines(index.lines))))
        return ChangeSet(summary, tuple(edits), tuple(dict.fromkeys(self.warnings)), kind=kind)

    def _amend(self, old: Memory, front: Mapping[str, object], body: str | None = None) -> Memory:
        """Set front matter fields. A merge conflict must have passed `_require_settled`."""
        block, kept = frontmatter.split(merging.joined(old.source, 0))
        source = frontmatter.write(block, front, kept if body is None else body)
        return self.put(old.file, styled_like(old.source, source))

    @staticmethod
    def _require_settled(
        memory: Memory, has_text: bool = False, given: Collection[str] = ()
    ) -> None:
        """Refuse a write that would choose a side of a merge conflict for the user."""
        keys = ["text"] if memory.versions and not has_text else []
        if keys := keys + [key for key in merging.clashes(memory.source) if key not in given]:
            raise MemoryDirError(
                f"{memory.mention} has a merge conflict in its {' and '.join(keys)}. "
                "First choose the version to keep."
            )

    @staticmethod
    def _body(text: str) -> str:
        if len(text.encode(errors="replace")) > LARGEST_BYTES // 2:  # leave room for edits by hand
            raise MemoryDirError("A memory takes 500 KB at most. Name the file that holds this.")
        if not slug(text):
            raise MemoryDirError("A memory needs some words. Say what to remember.")
        return fields.clean(text)
