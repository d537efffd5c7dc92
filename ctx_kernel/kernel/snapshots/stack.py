"""The deltas of the agent's steps, oldest first, and putting them back."""

import copy
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.kernel import interrupts
from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.snapshots import reach, undoing
from ctx_kernel.kernel.snapshots.delta import REPLACED, Delta
from ctx_kernel.kernel.snapshots.files import KeptFiles, beyond_recall, version_of
from ctx_kernel.kernel.snapshots.pickled import quietly, surviving
from ctx_kernel.kernel.snapshots.reach import Namespace
from ctx_kernel.kernel.snapshots.saved import ABSENT, listed
from ctx_kernel.kernel.snapshots.snapshot import Snapshot, TakeRoom
from ctx_kernel.kernel.snapshots.witness import Witness
from ctx_kernel.python import dataflow

_RESULT = re.compile(r"_{1,3}|_\d+|_oh|Out")  # IPython's names for the results of cells
_DROPPED = "its snapshot was dropped to stay under snapshot_mb"


class _Left:
    """A variable as the agent left it."""

    def __init__(self, value: Any) -> None:
        self.key, self.witness = id(value), Witness(value, shares_tables=True)
        self.parts = frozenset(reach.some_objects_in(value))

    def matches(self, value: Any) -> bool:
        return id(value) == self.key and self.witness.matches(value)


class Snapshots:
    def __init__(
        self, namespace: Namespace, visible: Callable[[], Namespace], cap_mb: Callable[[], int]
    ) -> None:
        """`visible` gives the namespace without IPython's own names."""
        self._namespace, self._visible, self._cap_mb = namespace, visible, cap_mb
        self.deltas: list[Delta] = []
        self.turn = 0  # the one that is under way, which new deltas belong to
        self.dropped: list[str] = []  # the names that lost a snapshot, until the user is told
        self._mutated: set[str] = set()  # the names that lead to objects in the deltas
        self._left: dict[str, _Left] = {}
        self._large: set[str] = set()  # those of them whose witness shares a large table
        self._kept = KeptFiles(lambda *_: False)  # the files of the latest step

    @contextmanager
    def watching(self, code: str) -> Iterator[list[VariableChange]]:
        """The list is filled as the block ends. Interrupts wait, unless the block takes them."""
        changes = list[VariableChange]()
        with interrupts.deferred() as interrupt:
            snapshot = self._saved_for(code, room := self._room(self._cap))
            if interrupt.take():
                raise KeyboardInterrupt
            self._kept = KeptFiles(room)
            try:
                yield changes
            finally:
                delta, changes[:] = self._compared(snapshot)
                del snapshot
                self.add(delta)

    def add(self, delta: Delta) -> None:
        delta.turn = delta.turn or self.turn
        self.deltas.append(delta)
        self._mutated.update(name for each in delta.mutations for name in each.names)
        # One that can never fit must not push the others out first.
        if delta.size(set()) > self._cap:
            self.dropped += delta.drop_copies(_DROPPED)
        self._shrink_to(self._cap)

    def keep_file(self, path: Path) -> None:
        self._kept.keep(path)

    def add_files(self, written: list[Path], is_private: bool) -> None:
        """Add the files of the step that has just ended. `written` are those that it changed."""
        kept, self._kept = self._kept, KeptFiles(lambda *_: False)
        lost = {"a file" if is_private else x: why for x, why in kept.complete(written).items()}
        if (edits := [replace(x, is_private=is_private) for x in kept.edits()]) or lost:
            self.add(Delta(files=edits, lost=lost))

    @contextmanager
    def changing_file(self, path: Path) -> Iterator[None]:
        (kept := KeptFiles(self._room(self._cap))).keep(path)
        try:
            yield
        finally:
            self.add(Delta(files=kept.edits()))

    @property
    def size(self) -> int:
        return sum(self._sizes())

    def rebound_since(self, deltas: list[Delta]) -> list[str]:
        """The names that no longer stand for the objects that these deltas left them."""
        left: dict[str, int] = {}
        for delta in deltas:
            left |= {name: x.key for x in delta.mutations for name in x.own_names}
            left |= {x.name: x.new_id for x in delta.rebindings}
        return [name for name, key in left.items() if id(self._namespace.get(name, ABSENT)) != key]

    def changed_since(self, deltas: list[Delta]) -> list[str]:
        """List what undoing these deltas would overwrite, though they did not do it."""
        with quietly():
            self._note_edits({name for delta in deltas for name in delta.names})
        names = [name for delta in deltas for name in delta.names if name in delta.edited]
        settings = {x.name: x for delta in deltas for x in delta.settings}
        names += [name for name, change in settings.items() if not change.is_as_left()]
        files: dict[Path, str] = {}
        for edit in (x for delta in deltas for x in delta.files):
            names += [edit.path.name] if files.get(edit.path, edit.before) != edit.before else []
            files[edit.path] = edit.after
        names += [path.name for path, after in files.items() if version_of(path) != after]
        return list(dict.fromkeys(names))

    def undo(
        self, deltas: list[Delta], held: list[dict[int, Any]] | None = None
    ) -> tuple[Delta, list[VariableChange], dict[str, str]]:
        """Return a delta that undoes this again, what changed, and what was not restored.

        `held` has the present objects by id, if this is only a look at the past. The way back is
        then saved whatever it costs.
        """
        with interrupts.deferred(), quietly():
            names = list(dict.fromkeys(name for delta in deltas for name in delta.names))
            self._note_edits(names, deltas)
            undo = undoing.Undo(deltas, self._namespace, held or [])
            snapshot = Snapshot(self._visible(), self._room(0) if held is None else lambda *_: True)
            snapshot.save_before_undoing(undo.targets(), names, undo.writes_into_tables)
            lost = undo.run(kept := KeptFiles(self._room(0)))
            del undo  # It holds the objects that it found.
            inverse, changes = self._compared(snapshot)
            inverse.files = kept.edits()
            inverse.lost |= {x.path.name: _DROPPED for x in beyond_recall(inverse.files)}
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
        since = self.deltas[changing[-back] :]
        if why := next((x.lost[name] for x in since if name in x.lost), ""):
            raise CtxError(f"That version of {name} is gone: {why}.")
        deltas = [Delta(x.rebindings, x.mutations, edited=x.edited) for x in since]
        # The present goes out of sight for a moment, which must not close its connections.
        held = [reach.some_objects_in(self._value_of(x)) for each in deltas for x in each.names]
        with interrupts.deferred():
            inverse, _, lost = self.undo(deltas, held)
            try:
                if name in lost or name not in self._namespace:
                    why = lost.get(name, "it did not exist yet")
                    raise CtxError(f"{name} cannot be had: {why}.")
                return copy.deepcopy(self._namespace[name])
            finally:
                self.undo([inverse], held)

    def release_deleted(self) -> None:
        """Let go of what the user's cell has deleted or replaced. That must cost a cell little."""
        large = ((name, self._left.get(name)) for name in self._large)
        if moved := [x for x, left in large if not left or self._has_moved(x, left)]:
            self._note_edits(moved)
            self._large.difference_update(moved)
            self._shrink_to(self._cap)
        if self._mutated <= self._namespace.keys():
            return
        names = self._namespace.keys() | {
            x.name for delta in self.deltas for x in delta.rebindings if x.old is not ABSENT
        }
        for delta in self.deltas:
            for each in delta.mutations:
                if not any(name in names or name in sys.modules for name in each.names):
                    delta.lost |= dict.fromkeys(each.names, REPLACED)
                    each.forget()
        self._mutated &= self._namespace.keys()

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

    def _saved_for(self, code: str, room: TakeRoom) -> Snapshot:
        with quietly():
            snapshot = Snapshot(self._visible(), room)
            results = {x: y for x, y in self._namespace.items() if _RESULT.fullmatch(str(x))}
            snapshot.save_reach_of(code, dataflow.flow_of(code).writes, results)
            self._note_edits(
                name
                for name, left in self._left.items()
                if name in snapshot.graph.roots or not left.parts.isdisjoint(snapshot.watched)
            )
        return snapshot

    def _room(self, most_freed: int) -> TakeRoom:
        """Count copies against the cap, and drop old deltas for up to `most_freed` bytes."""
        held, taken = self.size, 0

        def take(cost: int, is_expected: bool) -> bool:
            nonlocal held, taken
            if held + taken + cost > self._cap:
                # Merely reading a large array must not cost the earlier steps their snapshots.
                is_worth_it = is_expected or cost <= self._cap // 16
                if taken + cost > most_freed or not is_worth_it:
                    return False
                held = self._shrink_to(self._cap - taken - cost)
            taken += cost
            return True

        return take

    def _sizes(self) -> list[int]:
        """A column that several deltas hold counts for the newest, which is the last to go."""
        counted: set[object] = set()
        return [delta.size(counted) for delta in reversed(self.deltas)][::-1]

    def _shrink_to(self, most: int) -> int:
        sizes = self._sizes()
        while sum(sizes) > most:
            oldest = next(x for x, size in zip(self.deltas, sizes, strict=True) if size)
            self.dropped += oldest.drop_copies(_DROPPED)
            sizes = self._sizes()  # What it shared with the others now counts for them.
        return sum(sizes)

    def _compared(self, snapshot: Snapshot) -> tuple[Delta, list[VariableChange]]:
        with quietly():
            try:
                delta, changes = snapshot.compare(self._visible())
            except BaseException:  # Memory ran out, say, or the user insisted on an interrupt.
                delta = snapshot.give_up(self._visible())
                changes = [VariableChange(x, "changed", "could not be checked") for x in delta.lost]
            read = self._left.keys() & snapshot.graph.names_holding(snapshot.filled_caches)
            for name in {*delta.names, *(each.name for each in changes), *read}:
                self._left[name] = left = _Left(self._value_of(name))
                self._large.update([name] if left.witness.has_tables else [])
        return delta, changes

    def _note_edits(self, names: Iterable[str], also: Iterable[Delta] = ()) -> None:
        """Mark the deltas whose variables someone else has changed since the agent last did."""
        known = [name for name in names if name in self._left]
        edited = {name for name in known if not self._left[name].matches(self._value_of(name))}
        for name in edited:
            del self._left[name]
        for delta in [*self.deltas, *also] if edited else ():
            delta.edited |= edited.intersection(delta.names)

    def _has_moved(self, name: str, left: _Left) -> bool:
        with surviving():
            return id(self._value_of(name)) != left.key or left.witness.is_left_behind
        return True

    def _value_of(self, name: str) -> Any:
        return self._namespace.get(name, sys.modules.get(name, ABSENT))
