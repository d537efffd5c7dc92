"""Apply change sets all or nothing, and keep them so that they can be undone.

A change is first saved as `pending.json`, then made file by file, and counts as done when that
record is renamed into `history/`. Whoever finds a record still pending puts the old files back.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace

from memdir import past
from memdir.changes import ChangeSet
from memdir.folder import STATE, Folder

_PENDING = "pending.json"
_KEPT_CHANGES = 1000


class ChangeHistory:
    def __init__(self, folder: Folder) -> None:
        self._folder = folder

    def commit(self, change: ChangeSet) -> ChangeSet:
        """Write a change whose `before` texts match the files. The caller holds the lock."""
        ids = self._ids()
        change = replace(change, id=max(ids, default=0) + 1)
        record = self._folder.path(f"{STATE}history/{change.id}.json")
        record.parent.mkdir(exist_ok=True)
        try:
            self._folder.write_state(_PENDING, asdict(change))
            for edit in change.edits:
                self._folder.write(edit.file, edit.after)
            past.record(self._folder, change)
            self._folder.path(STATE + _PENDING).replace(record)
        finally:
            self.recover()
        for edit in change.edits:
            self._folder.drop_checkpoint(edit.file)
        for expired in ids[_KEPT_CHANGES - 1 :]:
            self._folder.write_state(f"history/{expired}.json", None)
        return change

    def recover(self) -> None:
        """Wait for a change that is under way, or take back one that was cut short."""
        if not (self._folder.real_root() / STATE / _PENDING).exists():
            return
        with self._folder.locked():
            pending = self._folder.read_state(_PENDING, ChangeSet.restored)
            for edit in reversed(pending.edits) if pending else ():
                # A file with any other text was never written, or has been edited since.
                if self._folder.read(edit.file) == edit.after:
                    self._folder.write(edit.file, edit.before)
            self._folder.write_state(_PENDING, None)

    def erase(self, file: str) -> None:
        """Drop every change that holds this file's text, so that none of them can be undone."""
        name = file.rpartition("/")[2]
        with self._folder.locked():
            for change in self:
                # An edit of the index quotes the memory too, in the line that links to it.
                if any(name in f"{x.file}{x.before}{x.after}" for x in change.edits):
                    self._folder.write_state(f"history/{change.id}.json", None)

    def __iter__(self) -> Iterator[ChangeSet]:
        """Yield the changes, newest first."""
        for change_id in self._ids():
            if change := self._folder.read_state(f"history/{change_id}.json", ChangeSet.restored):
                yield change

    def _ids(self) -> list[int]:
        records = (self._folder.root / STATE / "history").glob("*.json")
        return sorted((int(path.stem) for path in records if path.stem.isdecimal()), reverse=True)
