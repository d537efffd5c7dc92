"""What one step changed, with what it takes to undo that."""

import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.snapshots import reach, tables
from ctx_kernel.kernel.snapshots.reach import Namespace
from ctx_kernel.kernel.snapshots.saved import Saved
from ctx_kernel.kernel.variables import name_of, outline, small_value

ABSENT: Any = object()
OVER_THE_CAP = "it is larger than snapshot_mb"


@dataclass
class Rebinding:
    name: str
    old: Any  # either may be ABSENT
    new_id: int
    successor: Callable[[], Any]  # the new value, if it is a table and still alive
    whole_size: int

    @property
    def size(self) -> int:
        """A table that was made from the old one shares its columns, while it lasts."""
        pair = self.old, self.successor()
        if self.whole_size and all(name_of(type(x)) == "pandas.DataFrame" for x in pair):
            return tables.unshared_bytes(*pair)
        return self.whole_size


@dataclass
class Mutation:
    target: Callable[[], Any]  # gives ABSENT once the object has been freed
    before: Saved
    after: Saved  # a witness
    names: list[str]  # that lead to it
    own_names: list[str]  # those of them that stand for it, and not for a container
    size: int


@dataclass
class FileEdit:
    path: Path
    old: bytes | None  # None: there was no file
    new: bytes | None


@dataclass(eq=False)
class Delta:
    rebindings: list[Rebinding] = field(default_factory=list)
    mutations: list[Mutation] = field(default_factory=list)
    files: list[FileEdit] = field(default_factory=list)
    lost: dict[str, str] = field(default_factory=dict)  # what cannot be restored, and why
    turn: int = 0  # 0 until that is known
    cell: str = ""  # set if it is a sub-agent's, which may end during another cell's turn

    @property
    def size(self) -> int:
        files = sum(len(edit.old or b"") + len(edit.new or b"") for edit in self.files)
        return (
            files + sum(each.size for each in self.rebindings) + sum(x.size for x in self.mutations)
        )

    @property
    def names(self) -> list[str]:
        mutated = (name for each in self.mutations for name in each.names)
        return list(dict.fromkeys([*(each.name for each in self.rebindings), *mutated]))

    def give_up(self, names: set[str]) -> None:
        """These variables are no longer its to restore."""
        self.rebindings = [each for each in self.rebindings if each.name not in names]
        self.lost = {name: why for name, why in self.lost.items() if name not in names}
        self.mutations = [x for x in self.mutations if not (x.names and names >= set(x.names))]
        for each in self.mutations:
            each.own_names = [name for name in each.own_names if name not in names]

    def drop_copies(self, reason: str) -> list[str]:
        """Returns what can no longer be restored. A new name can still be taken away."""
        held = Delta([x for x in self.rebindings if x.old is not ABSENT], self.mutations)
        names = held.names + [edit.path.name for edit in self.files]
        self.lost |= dict.fromkeys(names, reason)
        self.rebindings = [each for each in self.rebindings if each.old is ABSENT]
        self.mutations, self.files = [], []
        return names


class Snapshot:
    """It is taken before a change, and `compare` is called once, after it."""

    def __init__(self, namespace: Namespace, room: int) -> None:
        self._bindings, self._room = dict(namespace), room
        self._saved: dict[int, tuple[Any, Saved]] = {}
        self._too_large: set[int] = set()
        self._lost: dict[str, str] = {}

    def save_reach_of(self, code: str) -> None:
        namespace = self._bindings
        for name in reach.names_in(code, namespace):
            try:
                objects = reach.objects_in(namespace[name], namespace)
            except reach.TooMany:
                self._lost[name] = "it holds too many objects to watch"
            else:
                self.save(objects.values())
        self.save([namespace[x] for x in reach.views_of(self._objects(), namespace)])
        for name in reach.names_in(code, namespace):
            with suppress(Exception):
                if reach.is_opaque(value := namespace[name]):
                    self._lost[name] = f"the state of a {type(value).__name__} is not saved"

    def save(self, objects: Iterable[Any]) -> None:
        for value in objects:
            with suppress(Exception):  # no object may fail a step
                if id(value) in self._saved or not (saver := reach.saver_of(value)):
                    continue
                if (cost := saver.cost(value)) > self._room and reach.is_table(value):
                    self._saved[id(value)] = value, saver.witness(value)
                    self._too_large.add(id(value))
                else:
                    self._room -= cost
                    self._saved[id(value)] = value, saver(value)

    def compare(self, namespace: Namespace) -> tuple[Delta, list[VariableChange]]:
        delta, changes = Delta(lost=self._lost), dict[str, VariableChange]()
        changed = {key: each for key, each in self._saved.items() if _differs(*each)}
        holders = _holders(changed.keys(), self._bindings)
        for key, (value, saved) in changed.items():
            with suppress(Exception):
                what = "changed in place" if key in self._too_large else saved.difference(value)
                only_adds = saved.only_adds(value)
                for name in holders[key]:
                    if self._bindings[name] is value:
                        changes[name] = VariableChange(name, "changed", what, only_adds=only_adds)
                    else:
                        inner = f"a {type(value).__name__} in it: {what}"
                        changes.setdefault(name, VariableChange(name, "changed", inner, part=key))
                if key in self._too_large:
                    delta.lost |= dict.fromkeys(holders[key], OVER_THE_CAP)
                else:
                    own = [name for name in holders[key] if self._bindings[name] is value]
                    delta.mutations.append(_mutation(value, saved, holders[key], own))
        for name in self._bindings | namespace:
            old, new = self._bindings.get(name, ABSENT), namespace.get(name, ABSENT)
            if old is not new:
                is_kept = any(old is value for value in namespace.values())
                size = 0 if is_kept or old is ABSENT else reach.bytes_behind(old)
                successor = _reference(new if reach.is_table(new) else None)
                delta.rebindings.append(Rebinding(name, old, id(new), successor, size))
                changes[name] = _rebound(name, old, new)
        return delta, list(changes.values())

    def _objects(self) -> Iterator[Any]:
        return (value for value, _ in self._saved.values())


def _differs(value: Any, saved: Saved) -> bool:
    try:
        return not saved.matches(value)
    except Exception:  # then it is safest to put it back
        return True


def _holders(keys: Iterable[int], namespace: Namespace) -> dict[int, list[str]]:
    """For each object, its own names first, and then those of its containers."""
    holders = {key: [x for x, value in namespace.items() if id(value) == key] for key in keys}
    for name, value in namespace.items() if holders else ():
        with suppress(reach.TooMany):
            for key in (reach.objects_in(value).keys() & holders.keys()) - {id(value)}:
                holders[key].append(name)
    return holders


def _mutation(value: Any, saved: Saved, names: list[str], own_names: list[str]) -> Mutation:
    saved.trim(value)
    kept = set(map(id, saved.members(value)))
    dropped = reach.bytes_behind([each for each in saved.held() if id(each) not in kept])
    size = saved.size + dropped
    return Mutation(_reference(value), saved, saved.witness(value), names, own_names, size)


def _reference(value: Any) -> Callable[[], Any]:
    """Weak where the type allows, so that the user's `del` frees the object."""
    try:
        weak = weakref.ref(value)
    except TypeError:
        return lambda: value
    return lambda: ABSENT if (found := weak()) is None else found


def _rebound(name: str, old: Any, new: Any) -> VariableChange:
    if new is ABSENT:
        return VariableChange(name, "deleted", "deleted")
    if old is ABSENT:
        return VariableChange(name, "new", outline(new))
    what = f"{outline(old)} → {outline(new)}" if outline(old) != outline(new) else "replaced"
    with suppress(Exception):
        if type(old) is type(new) and (reach.is_table(new) or hasattr(type(new), "column_names")):
            what = tables.reshaped(old, new) or what
    values = small_value(old), small_value(new)
    return VariableChange(name, "rebound", what, " → ".join(values) if all(values) else "")
