"""The deltas of the agent's steps, oldest first, and putting them back."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.snapshots.delta import ABSENT, Delta, FileEdit, Snapshot
from ctx_kernel.kernel.snapshots.reach import Namespace
from ctx_kernel.kernel.snapshots.saved import Unrestorable, listed

_DELETED = "it has been deleted or replaced since"
_DROPPED = "its snapshot was dropped to stay under snapshot_mb"


class Snapshots:
    def __init__(
        self, namespace: Namespace, visible: Callable[[], Namespace], cap_mb: Callable[[], int]
    ) -> None:
        """`visible` gives the namespace without IPython's own names."""
        self._namespace, self._visible, self._cap_mb = namespace, visible, cap_mb
        self.deltas: list[Delta] = []
        self.dropped: list[str] = []  # the names that lost a snapshot, until the user is told
        self._mutated: set[str] = set()  # the names that lead to objects in the deltas

    @contextmanager
    def watching(self, code: str) -> Iterator[list[VariableChange]]:
        """The list is filled as the block ends."""
        snapshot, changes = Snapshot(self._visible(), self._cap), list[VariableChange]()
        snapshot.save_reach_of(code)
        try:
            yield changes
        finally:
            delta, changes[:] = snapshot.compare(self._visible())
            self.add(delta)

    def add(self, delta: Delta) -> None:
        self.deltas.append(delta)
        self._mutated.update(name for each in delta.mutations for name in each.names)
        # One that can never fit must not push the others out first.
        candidates = [delta] if delta.size > self._cap else self.deltas
        for each in (x for x in candidates if x.size):
            if self.size <= self._cap:
                break
            self.dropped += each.drop_copies(_DROPPED)

    def note_file(self, path: Path, old: bytes | None) -> None:
        self.add(Delta(files=[FileEdit(path, old, _content(path))]))

    @property
    def size(self) -> int:
        return sum(delta.size for delta in self.deltas)

    def rebound_since(self, deltas: list[Delta]) -> list[str]:
        """The names that no longer stand for the objects that these deltas left them."""
        left: dict[str, int] = {}
        for delta in deltas:
            left |= {name: id(x.target()) for x in delta.mutations for name in x.own_names}
            left |= {x.name: x.new_id for x in delta.rebindings}
        return [name for name, key in left.items() if id(self._namespace.get(name, ABSENT)) != key]

    def changed_since(self, deltas: list[Delta]) -> list[str]:
        """What is no longer as these deltas left it."""
        objects = {id(x.target()): x for delta in deltas for x in delta.mutations}
        files = {x.path: x for delta in deltas for x in delta.files}
        names = self.rebound_since(deltas)
        for each in objects.values():
            if each.target() is not ABSENT and not each.after.matches(each.target()):
                names += each.names[:1]
        names += [path.name for path, edit in files.items() if _content(path) != edit.new]
        return list(dict.fromkeys(names))

    def undo(self, deltas: list[Delta]) -> tuple[Delta, list[VariableChange], dict[str, str]]:
        """Returns a delta that undoes this again, what changed, and what was not restored."""
        snapshot = Snapshot(self._visible(), room=1 << 62)
        snapshot.save(each.target() for delta in deltas for each in delta.mutations)
        files = {edit.path: _content(edit.path) for delta in deltas for edit in delta.files}
        lost: dict[str, str] = {}
        for delta in reversed(deltas):
            lost |= delta.lost | self._put_back(delta)
        inverse, changes = snapshot.compare(self._visible())
        inverse.files = [FileEdit(path, old, _content(path)) for path, old in files.items()]
        made = {x.name for delta in deltas for x in delta.rebindings if x.old is ABSENT}
        gone = made - self._namespace.keys()
        return inverse, changes, {name: why for name, why in lost.items() if name not in gone}

    def earlier(self, name: str, back: int) -> Any:
        """A copy of the variable as it was before the last `back` steps that changed it."""
        changing = [at for at, x in enumerate(self.deltas) if name in (*x.names, *x.lost)]
        if len(changing) < back:
            raise CtxError(
                f"Steps in this kernel have changed {name} {len(changing)} times, and what the "
                "user's own cells change is not kept. rebuild_code gives the code that made it."
            )
        deltas = [Delta(x.rebindings, x.mutations) for x in self.deltas[changing[-back] :]]
        if why := next(
            (x.lost[name] for x in self.deltas[changing[-back] :] if name in x.lost), ""
        ):
            raise CtxError(f"That version of {name} is gone: {why}.")
        inverse, _, lost = self.undo(deltas)
        try:
            if name in lost or name not in self._namespace:
                raise CtxError(f"{name} cannot be had: {lost.get(name, 'it did not exist yet')}.")
            return copy.deepcopy(self._namespace[name])
        finally:
            self._put_back(inverse)

    def release_deleted(self) -> None:
        """A list or a dict cannot be held weakly, so we let go of one that the user has deleted."""
        if self._mutated <= self._namespace.keys():
            return  # as after nearly every cell, which must not pay for a long history
        names = self._namespace.keys() | {
            x.name for delta in self.deltas for x in delta.rebindings if x.old is not ABSENT
        }
        for delta in self.deltas:
            for each in [x for x in delta.mutations if x.names and names.isdisjoint(x.names)]:
                delta.lost |= dict.fromkeys(each.names, _DELETED)
                delta.mutations = [x for x in delta.mutations if x is not each]
        self._mutated = {name for x in self.deltas for each in x.mutations for name in each.names}

    def take_warning(self) -> str:
        names, self.dropped = list(dict.fromkeys(self.dropped)), []
        if not names:
            return ""
        return (
            f"To stay under snapshot_mb ({self._cap_mb():,}), an earlier state of {listed(names)} "
            "was let go. `%rewind` can no longer restore it."
        )

    @property
    def _cap(self) -> int:
        return self._cap_mb() << 20

    def _put_back(self, delta: Delta) -> dict[str, str]:
        lost: dict[str, str] = {}
        for mutation in delta.mutations:
            try:
                if mutation.target() is ABSENT:
                    raise Unrestorable(_DELETED)
                mutation.before.put_back(mutation.target())
                self._namespace.update(dict.fromkeys(mutation.own_names, mutation.target()))
            except Exception as error:  # the rest can still be restored
                lost |= dict.fromkeys(mutation.names, str(error))
        for each in delta.rebindings:
            if each.old is ABSENT:
                self._namespace.pop(each.name, None)
            else:
                self._namespace[each.name] = each.old
        for edit in delta.files:
            try:
                _write(edit.path, edit.old)
            except OSError as error:
                lost[edit.path.name] = str(error)
        return lost


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _write(path: Path, content: bytes | None) -> None:
    if content is None:
        path.unlink(missing_ok=True)
    else:
        path.write_bytes(content)
