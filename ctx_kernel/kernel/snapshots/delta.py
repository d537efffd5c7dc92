"""What one step changed, with what it takes to undo that."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from ctx_kernel.kernel.snapshots import tables
from ctx_kernel.kernel.snapshots.files import FileEdit
from ctx_kernel.kernel.snapshots.loose import Loose, Search, resolved, watching_for_death
from ctx_kernel.kernel.snapshots.process import SettingChange
from ctx_kernel.kernel.snapshots.saved import ABSENT, Saved

LET_GO = "it held a connection or an open file, which was not kept open for a rewind"
REPLACED = "it has been deleted or replaced since"


@dataclass
class Rebinding:
    name: str
    old: Any  # It may be ABSENT, or `Loose`.
    new_id: int
    whole_size: int = 0
    successor: Loose | None = None  # the new value, if it and the old one are large frames

    def size(self, counted: set[object]) -> int:
        """A table that was made from the old one shares its columns, while it lasts."""
        if self.whole_size and self.successor and self.successor.weak:
            return tables.unshared_bytes(self.old, self.successor.weak(), counted)
        return self.whole_size


class Mutation:
    """One side of one object, as it was before it changed in place."""

    def __init__(self, target: Any, before: Saved, names: list[str], own_names: list[str]) -> None:
        self.target = target  # It is `Loose` where the type allows, so that `del` frees it.
        self.before: Saved | None = before
        self.names = names  # the variables that lead to it
        self.own_names = own_names  # those of them that stand for it, and not for a container
        self.dropped_size = 0  # of the members that it had and no longer has
        self._weak = None
        if type(target) is Loose and target.weak:
            self._weak = watching_for_death(target.weak(), self, 0)

    @property
    def key(self) -> int:
        return self.target.key if type(self.target) is Loose else id(self.target)

    def size(self, counted: set[object]) -> int:
        before, target = self.before, self._weak and self._weak()
        return self.dropped_size + before.bytes_apart_from(target, counted) if before else 0

    def forget(self, _: int = 0) -> None:
        self.before, self.target = None, ABSENT


@dataclass(eq=False)
class Delta:
    rebindings: list[Rebinding] = field(default_factory=list)
    mutations: list[Mutation] = field(default_factory=list)
    settings: list[SettingChange] = field(default_factory=list)
    files: list[FileEdit] = field(default_factory=list)
    lost: dict[str, str] = field(default_factory=dict)  # what cannot be restored, and why
    edited: set[str] = field(default_factory=set)  # its names that the user has changed as well
    turn: int = 0  # 0 until that is known
    cell: str = ""  # set if it is a sub-agent's, which may end during another cell's turn

    def size(self, counted: set[object]) -> int:
        """Leave out the columns in `counted`, which another delta holds too, and add its own."""
        files = sum(len(edit.old or b"") for edit in self.files)
        held: list[Rebinding | Mutation] = [*self.rebindings, *self.mutations]
        return files + sum(each.size(counted) for each in held)

    @property
    def names(self) -> list[str]:
        mutated = (name for each in self.mutations for name in each.names)
        return list(dict.fromkeys([*(each.name for each in self.rebindings), *mutated]))

    def give_up(self, names: set[str]) -> None:
        """These variables are no longer its to restore."""
        self.rebindings = [each for each in self.rebindings if each.name not in names]
        self.lost = {name: why for name, why in self.lost.items() if name not in names}
        self.mutations = [x for x in self.mutations if not (x.names and names >= set(x.names))]
        self.edited -= names
        for each in self.mutations:
            each.own_names = [name for name in each.own_names if name not in names]

    def drop_copies(self, reason: str) -> list[str]:
        """Returns what can no longer be restored. A new name can still be taken away."""
        held = Delta([x for x in self.rebindings if x.old is not ABSENT], self.mutations)
        self.lost |= dict.fromkeys(held.names, reason)
        names = held.names + [edit.path.name for edit in self.files if edit.old]
        self.rebindings = [each for each in self.rebindings if each.old is ABSENT]
        self.mutations = []
        self.files = [replace(edit, old=None) if edit.old else edit for edit in self.files]
        return names


@contextmanager
def with_items_found(saved: Saved, search: Search) -> Iterator[bool]:
    """Put the real objects in place of its loose items for a while. Yield whether all exist."""
    items = saved.items
    if Loose not in map(type, items):
        yield True
        return
    saved.items = [resolved(each, search) for each in items]
    try:
        yield not any(each is ABSENT for each in saved.items)
    finally:
        saved.items = items
