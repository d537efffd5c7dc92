"""Save what a step can reach, and afterwards work out what it changed."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from types import ModuleType
from typing import Any

from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.snapshots import arrays, columns, process, reach, tables, words
from ctx_kernel.kernel.snapshots.delta import LET_GO, Delta, Mutation, Rebinding, with_items_found
from ctx_kernel.kernel.snapshots.graph import Graph
from ctx_kernel.kernel.snapshots.holders import holders_of
from ctx_kernel.kernel.snapshots.kinds import held_by, is_namespace, is_the_users, kind_of
from ctx_kernel.kernel.snapshots.loose import Loose, resolved
from ctx_kernel.kernel.snapshots.pickled import SavedPickle, surviving
from ctx_kernel.kernel.snapshots.reach import Namespace
from ctx_kernel.kernel.snapshots.saved import ABSENT, Saved, SavedAttributes
from ctx_kernel.kernel.snapshots.witness import Witness
from ctx_kernel.kernel.variables import name_of, outline, small_value

# It is given a number of bytes, and whether the step looks set to change the object.
TakeRoom = Callable[[int, bool], bool]

_NO_ROOM = "there was no room for it under snapshot_mb"
_CROWDED = "it holds too many objects to save"
_NOT_COPIED = "an array that is read-only or mapped from a file is not copied"
_MAPPED = "it is mapped from a file, and could not be checked"
_DRIVERS = ("sqlite3.", "duckdb.", "psycopg.", "psycopg2.", "sqlalchemy.")
_SETS_A_CONNECTION = {
    *("close", "dispose", "rollback", "register", "unregister", "create_function"),
    *(spelt for x in ("attach", "detach", "pragma", "use") for spelt in (x, x.upper())),
}
_UNCHECKED = "it could not be checked"
_MOST_COLUMNS = 200
_LARGEST_SUMMED_BYTES = 2 << 30  # about half a second's work
# Code that says one of these may write where NumPy and pandas otherwise let nobody write.
_UNLOCKING = {"array", "setflags", "writeable", "_mgr", "_values", "ctypes"}


class Snapshot:
    """It is taken before a change, and `compare` is called once, after it."""

    def __init__(self, namespace: Namespace, take_room: TakeRoom) -> None:
        self._bindings, self._take_room = dict(namespace), take_room
        self.graph = Graph(namespace)
        self._settings, self._modules = process.settings(), set(sys.modules)
        self._objects: dict[int, Any] = {}  # the watched objects, some of them `Loose`
        self._saved: dict[int, list[Saved]] = {}
        # For what is not saved: a witness, the members that it is of, and why they are not saved.
        self._witnessed: dict[int, tuple[Witness, list[Any] | None, str]] = {}
        self._loose: dict[int, Loose] = {}
        self._unchecked: dict[int, str] = {}  # why, for each object that shows no state
        self._lost: dict[str, str] = {}
        self._expected: set[int] = set()
        self._written: set[int] = set()  # what an undo will write into, even if it is read-only now
        self._threads_reach: set[int | str] = set()
        self.filled_caches: set[int] = set()  # the objects that differ only by having been read

    @property
    def watched(self) -> Iterable[int]:
        return self._saved.keys()

    def save_reach_of(self, code: str, expected: Iterable[str], results: Namespace) -> None:
        """`expected` are the variables that it looks set to change. `results` has `_` and `Out`."""
        graph, (said, dropped) = self.graph, words.in_step(code)
        dropped &= self._bindings.keys()
        graph.add_words(said)
        graph.add(results[name] for name in said.names & results.keys())
        self._expected = {graph.roots[name] for name in expected if name in graph.roots}
        for key, kind in graph.handles.items():
            if graph.words & _SETS_A_CONNECTION or not _is_connection(
                graph.objects[key], graph.words
            ):
                self._give_up_on(key, f"its {kind} could not be checked")
        self._save(graph.objects.keys() - graph.handles.keys())
        threads = Graph(self._bindings)
        threads.add_threads()
        self._threads_reach = {*threads.objects, *threads.roots}
        kept = {id(value) for name, value in self._bindings.items() if name not in dropped}
        freed = [name for name in dropped if id(self._bindings[name]) not in kept]
        self._loosen(dropped, self._too_large_to_keep(freed))
        for name in freed:  # Its next value may get the same address, and pass for it.
            if type(held := self._bindings[name]) is Loose and held.key not in self._saved:
                self._lost |= {} if held.weak or name in self._lost else {name: LET_GO}

    def save_before_undoing(self, targets: list[Any], names: list[str], unlocks: bool) -> None:
        """`unlocks` says that the undo will write into memory or an index that tables share."""
        self.graph.add(targets, names)
        self.graph.words = _UNLOCKING if unlocks else set()
        self._written = set(map(id, targets)) & self.graph.objects.keys()
        sharing = self.graph.objects.keys() - self.graph.handles.keys() if unlocks else ()
        self._save(self._written.union(sharing))
        self._loosen(names, set())

    def _save(self, keys: set[int]) -> None:
        for key in [x for x in self.graph.objects if x in keys]:
            with surviving():
                self._save_one(key, self.graph.objects[key])
                continue
            self._give_up_on(key, _UNCHECKED)

    def _save_one(self, key: int, value: Any) -> None:
        kind = kind_of(value)
        if is_namespace(value) or (kind.is_code and not self._is_users_code(value)):
            return
        self._objects[key], self._saved[key] = value, []
        for saver in kind.savers:
            saver = self._saver_for_table(value, saver) if saver is kind.contents else saver
            cost = saver.cost(value)
            if not cost or self._take_room(cost, key in self._expected):
                self._saved[key].append(saver(value))
            else:
                self._witness(value, None, _NO_ROOM)
        if pickled := self.graph.pickles.get(key):
            self._saved[key].append(pickled)
        if crowd := self.graph.crowds.get(key):
            self._witness(value, crowd, _CROWDED)

    @staticmethod
    def _is_users_code(value: Any) -> bool:
        return is_the_users(value) and not is_namespace(getattr(value, "__dict__", None))

    def _saver_for_table(self, value: Any, saver: type[Saved]) -> type[Saved]:
        if saver is tables.SavedPandas:
            unlocking = _UNLOCKING | ({"values"} if tables.has_open_values(value) else set())
            is_safe = tables.copies_on_write() and unlocking.isdisjoint(self.graph.words)
            is_small = tables.bytes_in(value) <= tables.SMALL_BYTES
            if not (mapped := list(filter(arrays.is_mapped, tables.arrays_in(value)))):
                return tables.CopiedPandas if is_small or not is_safe else saver
            if not is_safe and any(each.flags.writeable for each in mapped):
                self._give_up_on(id(value), _MAPPED)
            return saver
        if saver is not arrays.SavedArray or (
            value.flags.writeable and not arrays.is_mapped(value)
        ):
            return saver
        if id(value) in self._written and not arrays.is_mapped(value):
            return saver
        if value.flags.writeable and value.nbytes > tables.SMALL_BYTES:
            self._give_up_on(id(value), _MAPPED)
        elif value.flags.writeable or not self.graph.words.isdisjoint({"setflags", "writeable"}):
            self._witness(value, None, _NOT_COPIED)
        return arrays.SavedHeader

    def _witness(self, value: Any, members: list[Any] | None, why: str) -> None:
        if id(value) in self._witnessed:
            return  # The first one covers the members too.
        subject = value if members is None else members
        is_feasible = reach.bytes_behind([subject]) <= _LARGEST_SUMMED_BYTES
        if is_feasible and (witness := Witness(subject)).is_known:
            self._witnessed[id(value)] = witness, members, why
        else:
            self._give_up_on(id(value), f"{why}, and it could not be checked")

    def _give_up_on(self, key: int, why: str) -> None:
        self._unchecked.setdefault(key, why)

    def _too_large_to_keep(self, freed: list[str]) -> set[int]:
        """A step may drop a value to make room for the next, so keeping it counts as a copy."""
        values = (self._bindings[name] for name in freed)
        return {id(x) for x in values if not self._take_room(reach.bytes_behind([x]), True)}

    def _loosen(self, names: Iterable[str], too_large: set[int]) -> None:
        """Let go of every object that would behave differently if we held it."""
        graph = self.graph
        graph.follows_code = False
        graph.add([], names)
        keys = graph.keeping_open()
        if "resize" in graph.words:
            keys |= {key for key, each in self._objects.items() if arrays.can_resize(each)}
        loose = self._loose = {key: Loose(graph.objects[key], []) for key in keys}
        for name, value in self._bindings.items():
            if id(value) in too_large:
                loose[id(value)], self._lost[name] = Loose(value, []), _NO_ROOM
            self._bindings[name] = loose.get(id(value), value)
        for key, value in self._objects.items() if loose else ():
            self._objects[key] = loose.get(key, value)
            for saved in self._saved[key]:
                saved.items = [loose.get(id(each), each) for each in saved.items]
        graph.let_go()

    def compare(self, namespace: Namespace) -> tuple[Delta, list[VariableChange]]:
        delta, changes = Delta(lost=self._lost), dict[str, VariableChange]()
        search = reach.Search(namespace)
        self._find_loose(namespace, search)
        self._compare_objects(delta, changes, namespace, search)
        for name in self._bindings | namespace:
            held, new = self._bindings.get(name, ABSENT), namespace.get(name, ABSENT)
            old = resolved(held, search)
            if old is ABSENT and held is not ABSENT:
                delta.lost.setdefault(name, LET_GO)
                changes[name] = _rebound(name, None, new, is_known=False)
            elif old is not new:
                delta.rebindings.append(_rebinding(name, held, new, namespace))
                changes[name] = _rebound(name, old, new)
        delta.settings = list(process.changes_since(self._settings))
        delta.lost |= _modules_with_state(sys.modules.keys() - self._modules)
        delta.edited |= {x.name for x in delta.rebindings if x.name in self._threads_reach}
        return delta, list(changes.values())

    def give_up(self, namespace: Namespace) -> Delta:
        """Name all that may have changed, after a comparison that did not finish."""
        then = self._bindings
        names = [x for x in then | namespace if then.get(x, ABSENT) is not namespace.get(x, ABSENT)]
        return Delta(lost=dict.fromkeys([*self.graph.roots, *names], _UNCHECKED))

    def _find_loose(self, namespace: Namespace, search: reach.Search) -> None:
        """Note where each loose object is now. A copy stands in for an array that is gone."""
        arrays_back: dict[int, Any] = {}
        for key, loose in self._loose.items():
            if not loose.weak:
                near = [
                    x for x in self.graph.names_holding([key]) if search(key, [x]) is not ABSENT
                ]
                loose.names = near or [x for x in namespace if search(key, [x]) is not ABSENT]
            copies = [x for x in self._saved.get(key, ()) if isinstance(x, arrays.SavedArray)]
            if copies and loose.find(search) is ABSENT:
                arrays_back[id(loose)] = copies[0].stand_in()
                del self._objects[key]
        if arrays_back:
            self._bindings = {name: arrays_back.get(id(x), x) for name, x in self._bindings.items()}
            for saved in (each for sides in self._saved.values() for each in sides):
                saved.items = [arrays_back.get(id(each), each) for each in saved.items]

    def _compare_objects(
        self,
        delta: Delta,
        changes: dict[str, VariableChange],
        namespace: Namespace,
        search: reach.Search,
    ) -> None:
        found = {key: resolved(each, search) for key, each in self._objects.items()}
        found = {key: each for key, each in found.items() if each is not ABSENT}
        changed = {
            key: x for key, value in found.items() if (x := self._changed(key, value, search))
        }
        unsaved = {
            key: why
            for key, (witness, members, why) in self._witnessed.items()
            if key in found and not witness.matches(found[key] if members is None else members)
        }
        if not (changed or unsaved or self._unchecked):
            return
        # A library's object goes back whole, since its parts only make sense together.
        parts = self.graph.wholes_around(changed) | self._columns_beside(changed, found)
        kept = changed | {x: self._saved[x] for x in parts & found.keys()}
        written = {key: [found[key]] for key in unsaved if arrays.is_array(found[key])}
        for key, sides in kept.items():
            for saved in sides:
                with surviving():
                    saved.trim(found[key])
                    if key in changed and (memory := saved.written_parts(found[key])):
                        written[key] = memory
        variables = {name: resolved(each, search) for name, each in self._bindings.items()}
        holders = holders_of([*kept, *unsaved, *self._unchecked], written, self.graph, variables)
        for key, why in (unsaved | self._unchecked).items():
            delta.lost = dict.fromkeys(holders[key], why) | delta.lost
        for key in changed | unsaved:
            for name in holders[key]:
                sides, earlier = changed.get(key, []), changes.get(name)
                changes[name] = self._described(name, key, found[key], sides, earlier)
            delta.edited.update(holders[key] if key in self._threads_reach else ())
        for key, sides in kept.items():
            delta.mutations += [self._mutation(found[key], each, holders[key]) for each in sides]

    def _columns_beside(self, changed: dict[int, Any], found: dict[int, Any]) -> set[int]:
        """Lists or arrays of one length in one container may be a table, whose rows must hold."""
        beside = set[int]()
        for group in self.graph.groups_with(x for x in changed if _length_of(found[x])):
            if len(group) <= _MOST_COLUMNS:
                lengths = {key: _length_of(found.get(key)) for key in group}
                wanted = {lengths[key] for key in group if key in changed} - {0}
                beside |= {key for key in group if lengths[key] in wanted} - changed.keys()
        return beside - self.graph.variables

    def _changed(self, key: int, value: Any, search: reach.Search) -> list[Saved]:
        if key in self.graph.caches:
            return []
        sides = [each for each in self._saved[key] if not self._matches(each, value, search)]
        if sides and key in self.graph.libraries and isinstance(sides[0], SavedAttributes):
            with surviving(), with_items_found(sides[0], search):
                is_pickled_alike = type(sides[-1]) is not SavedPickle
                is_hidden = is_pickled_alike and type(self._saved[key][-1]) is SavedPickle
                if sides[0].only_filled_caches(value, is_hidden, self.graph.words):
                    self.filled_caches.add(key)
                    return [] if is_pickled_alike or not kind_of(value).is_native else sides
        return sides

    def _matches(self, saved: Saved, value: Any, search: reach.Search) -> bool:
        with surviving():
            if not self._loose:
                return saved.matches(value)
            with with_items_found(saved, search):
                return saved.matches(value)
        return False  # It is safest to put it back.

    def _described(
        self,
        name: str,
        key: int,
        value: Any,
        sides: list[Saved],
        earlier: VariableChange | None,
    ) -> VariableChange:
        """Describe the change to a variable, given the `earlier` parts of it that changed."""
        is_own = self._key_of(name) == key
        more = "; more in it changed" if earlier and earlier.what != "drawn from" else ""
        if earlier and not is_own:
            more *= not earlier.what.endswith(more)
            return replace(earlier, what=earlier.what + more)
        what = "changed in place"
        with surviving():
            told = [x.difference(value) for x in sides if not self._has_loose_items(x)]
            what = "; ".join(dict.fromkeys(x for x in told if x != what)) or what
        if is_own:
            return VariableChange(name, "changed", what + more)
        kind, whole = kind_of(value), self._bindings.get(name)
        is_innards = kind.is_native or arrays.is_array(value)
        if not (is_innards and (reach.is_table(whole) or kind_of(whole).is_library)):
            what = f"a {type(value).__name__} in it: {what}"
        return VariableChange(name, "changed", what, part=key)

    def _has_loose_items(self, saved: Saved) -> bool:
        return isinstance(saved, SavedAttributes) and Loose in map(type, saved.items)

    def _key_of(self, name: str) -> int:
        held = self._bindings.get(name, ABSENT)
        return held.key if type(held) is Loose else id(held)

    def _mutation(self, value: Any, saved: Saved, names: list[str]) -> Mutation:
        own = [name for name in names if self._key_of(name) == id(value)]
        kind, target = kind_of(value), Loose(value, names)
        is_loose = target.weak or kind.is_table or id(value) in self._loose
        if not is_loose:  # A list or a dict can only be held, unless it has gained a handle.
            is_loose = _holds_handle([x for x in held_by(value, kind) if id(x) not in self._saved])
        mutation = Mutation(target if is_loose else value, saved, names, own)
        if saved.items:
            kept = {id(each) for saver in kind.savers for each in saver.members(value)}
            mutation.dropped_size = reach.bytes_behind(x for x in saved.items if id(x) not in kept)
        return mutation


def _length_of(column: Any) -> int:
    is_column = type(column) is list or (arrays.is_array(column) and column.ndim > 0)
    return len(column) if is_column else 0


def _is_connection(value: Any, said: set[str]) -> bool:
    """What a step does through one of these is seen as its reads and writes of tables."""
    name = name_of(type(value))
    loses_rows = name.endswith(("Cursor", "Result")) and "execute" not in said
    return name.lstrip("_").startswith(_DRIVERS) and not loses_rows


def _holds_handle(values: list[Any]) -> bool:
    if not values:
        return False
    graph = Graph({})
    graph.follows_code = False
    graph.add([values])
    return bool(graph.keeping_open())


def _modules_with_state(imported: set[str]) -> dict[str, str]:
    """Name the user's modules that the step imported, if they have data that it could change."""
    modules = (sys.modules.get(name) for name in imported)
    return {
        f"the data in {module.__name__}": "the step imported it, so it was not seen before"
        for module in modules
        if type(module) is ModuleType and is_the_users(module)
        if any(not kind_of(x).is_code for x in held_by(module, kind_of(module)))
    }


def _rebinding(name: str, old: Any, new: Any, namespace: Namespace) -> Rebinding:
    if old is ABSENT or type(old) is Loose or any(old is x for x in namespace.values()):
        return Rebinding(name, old, id(new))
    size, are_tables = reach.bytes_behind([old]), tables.axes_of(old) and tables.axes_of(new)
    successor = Loose(new, [name]) if are_tables and size > tables.SMALL_BYTES else None
    return Rebinding(name, old, id(new), size, successor)


def _rebound(name: str, old: Any, new: Any, is_known: bool = True) -> VariableChange:
    if new is ABSENT:
        return VariableChange(name, "deleted", "deleted")
    if old is ABSENT:
        return VariableChange(name, "new", outline(new))
    if not is_known:
        return VariableChange(name, "rebound", "replaced")
    what = f"{outline(old)} → {outline(new)}" if outline(old) != outline(new) else "replaced"
    with surviving():
        is_table = reach.is_table(new) and not arrays.is_array(new)
        if type(old) is type(new) and (is_table or name_of(type(new)) == "pyarrow.Table"):
            what = columns.difference(old, new) or what
    values = small_value(old), small_value(new)
    return VariableChange(name, "rebound", what, " → ".join(values) if all(values) else "")
