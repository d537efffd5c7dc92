"""Put deltas back, look at the result, and name whatever did not come back."""

from collections.abc import Iterable
from typing import Any

from ctx_kernel.kernel.snapshots import arrays, files, reach, tables
from ctx_kernel.kernel.snapshots.delta import (
    LET_GO,
    REPLACED,
    Delta,
    Mutation,
    with_items_found,
)
from ctx_kernel.kernel.snapshots.files import KeptFiles
from ctx_kernel.kernel.snapshots.loose import resolved
from ctx_kernel.kernel.snapshots.pickled import SavedPickle, surviving
from ctx_kernel.kernel.snapshots.reach import Namespace
from ctx_kernel.kernel.snapshots.saved import ABSENT

_REFUSED = "it could not be put back as it was"


class Undo:
    def __init__(
        self, deltas: list[Delta], namespace: Namespace, held: Iterable[dict[int, Any]]
    ) -> None:
        """`held` are objects, by id, that the caller has kept alive for this."""
        self._deltas, self._namespace = deltas, namespace
        self._mutations = [x for delta in deltas for x in delta.mutations]
        earlier = [(x.name, x.old) for delta in deltas for x in delta.rebindings]
        earlier += [(x, y.before.items) for y in self._mutations if y.before for x in y.names]
        self._search = reach.Search(namespace, earlier)
        for objects in held:
            self._search.known |= objects
        self._targets = {id(x): resolved(x.target, self._search) for x in self._mutations}
        self._lost: dict[str, str] = {}

    def targets(self) -> list[Any]:
        return [each for each in self._targets.values() if each is not ABSENT]

    @property
    def writes_into_tables(self) -> bool:
        saved = (each.before for each in self._mutations)
        return any(isinstance(x, tables.SavedPandas) and x.written_parts(None) for x in saved)

    def run(self, kept: KeptFiles) -> dict[str, str]:
        """Return what was not restored and why. `kept` gets the files as they are now."""
        for delta in reversed(self._deltas):
            self._lost |= delta.lost
            self._put_back(delta)
        earliest = {x.path: x for delta in reversed(self._deltas) for x in delta.files}
        return self._lost | files.put_back(earliest.values(), kept)

    def _put_back(self, delta: Delta) -> None:
        for name, held in ((x.name, x.old) for x in delta.rebindings):
            if held is ABSENT:
                self._namespace.pop(name, None)
            elif (old := resolved(held, self._search)) is ABSENT:
                self._lost[name] = LET_GO
            else:
                self._namespace[name] = old
        # An object's pickle shows its members too, so it goes back after them.
        mutations = sorted(delta.mutations, key=lambda each: type(each.before) is SavedPickle)
        written = [each for each in mutations if self._put_back_object(each)]
        inside = reach.Search(self._namespace)
        for each in written:
            if not self._is_back(each):
                self._lost |= dict.fromkeys(each.names, _REFUSED)
            # The user may have replaced the part with something that they made from it.
            for name in delta.edited.intersection(each.names):
                if inside(each.key, [name]) is ABSENT:
                    self._lost.setdefault(name, REPLACED)
        self._lost |= {x.name: _REFUSED for x in delta.settings if not x.put_back()}

    def _put_back_object(self, mutation: Mutation) -> bool:
        before, target = mutation.before, self._targets[id(mutation)]
        if target is ABSENT or before is None:
            names = mutation.names
            if isinstance(before, arrays.SavedArray):
                self._namespace.update(dict.fromkeys(mutation.own_names, before.stand_in()))
                names = [name for name in names if name not in mutation.own_names]
            self._lost |= dict.fromkeys(names, REPLACED)
            return False
        with with_items_found(before, self._search) as is_whole:
            if not is_whole:
                self._lost |= dict.fromkeys(mutation.names, LET_GO)
                return False
            with surviving():  # If it fails, the look that follows will say so.
                before.put_back(target)
        self._namespace.update(dict.fromkeys(mutation.own_names, target))
        return True

    def _is_back(self, mutation: Mutation) -> bool:
        if before := mutation.before:
            with surviving(), with_items_found(before, self._search):
                return before.is_back(self._targets[id(mutation)])
        return False
