"""What the Memory tab may ask for. A string that is returned is a line for the user."""

from dataclasses import dataclass, field
from pathlib import Path

from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.sidebar.memories import version_of
from ctx_kernel.plugins.memory.writing import confirm
from memdir import MemoryDir
from memdir.changes import ChangeSet
from memdir.fields import Details

_MOST_FOUND = 20


@dataclass(frozen=True)
class MemoryActions:
    store: MemoryDir
    notebook_folder: Path
    changes: list[ChangeSet] = field(default_factory=list)  # those made, for the Undo button

    def search(self, query: str) -> list[str]:
        return [memory.file for memory in self.store.search(query, _MOST_FOUND)]

    def remember(self, text: str, private: bool) -> str:
        change = self.store.add(text, private=private).change
        done = f"Remembered {'for you alone' if private else 'for the team'}."
        return self._told(done if change.edits else "Already remembered.", change)

    def revise(
        self,
        file: str,
        version: str,
        text: str = "",
        data: list[str] | None = None,
        side: int | None = None,
    ) -> str:
        """`version` is the one that the page showed. Without `data`, the files stay as they are.

        `side` settles a merge conflict in favour of that version, in place of a new text.
        """
        details = Details() if data is None else Details(data=list(map(self._located, data)))
        with self.store.writing():
            if version_of(self.store.get(file)) != version:
                raise CtxError("That memory has just changed. Read it, then save again.")
            if side is not None:
                return self._told("Kept.", self.store.keep(file, side).change)
            return self._told("Saved.", self.store.correct(file, text or None, **details).change)

    def confirm(self, file: str) -> str:
        return self._told(
            "Confirmed for the data as it is now.", confirm(self.store, file, rivals=False)
        )

    def reconcile(self, file: str, other: str) -> str:
        written = self.store.write("update", lambda draft: draft.reconcile(file, other))
        return self._told("Both are kept.", written.change)

    def share(self, file: str) -> str:
        return self._told(
            "Shared. Commit agent-memory/ to pass it on.", self.store.share(file).change
        )

    def forget(self, file: str) -> str:
        return self._told("Forgotten.", self.store.forget(file).change)

    def restore(self, change: str) -> str:
        if not (found := next((x for x in self.store.history() if x.key == change), None)):
            raise CtxError("That memory is no longer in this copy's history. Git may have it.")
        return self._told(
            "Brought back." if found.kind == "forget" else "Undone.", self.store.undo(found)
        )

    def save_index(self) -> None:
        """Write the index to disk, so that an editor opens what the tab shows."""
        with self.store.writing():
            draft = self.store.draft()
            for index in draft.indexes.values():
                index.follow(draft.memories.values(), draft.unread)
            self.store.apply(draft.change("Bring the index up to date"))

    def _located(self, file: str) -> Path:
        """The tab names files from the project's root. One beside the notebook is found too."""
        from_root, beside = (
            x / Path(file).expanduser() for x in (self.store.path.parent, self.notebook_folder)
        )
        return beside if beside.exists() and not from_root.exists() else from_root

    def _told(self, line: str, change: ChangeSet) -> str:
        if change.edits:
            self.changes.append(change)
        return "\n".join([line, *change.warnings])
