"""Follow code to every object that it can get at, and record which object holds which."""

import io
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from types import BuiltinMethodType, CodeType, FunctionType, GeneratorType, ModuleType
from typing import Any

from ctx_kernel.kernel.snapshots import arrays, reach, words
from ctx_kernel.kernel.snapshots.kinds import (
    Kind,
    closure_of,
    held_by,
    is_namespace,
    is_the_users,
    is_users_scope,
    kind_of,
)
from ctx_kernel.kernel.snapshots.pickled import SavedPickle, data_in, surviving
from ctx_kernel.kernel.snapshots.reach import Namespace
from ctx_kernel.kernel.snapshots.saved import SavedAttributes, is_cache


class Graph:
    """Objects are known by their ids, so that the graph can outlive `let_go`."""

    def __init__(self, namespace: Namespace) -> None:
        self.objects: dict[int, Any] = {}
        self.roots: dict[str, int] = {}  # the variables that were reached, and the user's modules
        self.variables = set(map(id, namespace.values()))
        self.words: set[str] = set()
        self.handles: dict[int, str] = {}  # the type's name, for each object that shows no state
        self.pickles: dict[int, SavedPickle] = {}
        self.crowds: dict[int, list[Any]] = {}  # the members that were too many to follow
        self.caches: set[int] = set()
        self.libraries: set[int] = set()  # the objects of a library's types
        self.follows_code = True
        self._namespace = namespace
        self._holders: dict[int, list[int]] = defaultdict(list)
        self._members: dict[int, list[int]] = {}
        self._code: set[int] = set()  # classes and modules, which no step can free
        self._releasing: set[int] = set()  # the objects that release something when freed
        self._data: dict[int, Any] = {}  # the libraries' objects that are known to hold no handle
        self._modules: list[ModuleType] = []
        self._waiting: list[Any] = []

    def add_words(self, said: words.Words) -> None:
        self._hear(said)
        self._walk()

    def add(self, values: Iterable[Any], names: Iterable[str] = ()) -> None:
        self._waiting += values
        self._add_roots({name: self._namespace[name] for name in self._namespace.keys() & names})
        self._walk()

    def add_threads(self) -> None:
        """Add what the user's other threads are working on."""
        for thread in threading.enumerate():
            given = vars(thread)
            target = given.get("_target") or given.get("function")
            function = getattr(target, "__func__", target)
            is_users = type(function) is FunctionType and is_the_users(function)
            if is_users or type(target) is BuiltinMethodType:
                self._waiting += [target, given.get("_args") or given.get("args")]
        frames: dict[int, Any] = sys._current_frames()
        del frames[threading.get_ident()]  # Our own frame would keep itself and its callers alive.
        for frame in frames.values():
            while frame:
                if frame.f_code.co_name != "<module>" and is_users_scope(frame.f_globals):
                    self._follow(frame.f_code, frame.f_globals)
                    self._waiting += frame.f_locals.values()
                frame = frame.f_back
        self._walk()

    def let_go(self) -> None:
        self.objects, self.pickles, self.crowds, self._data, self._namespace = {}, {}, {}, {}, {}

    def names_holding(self, keys: Iterable[int]) -> list[str]:
        above = _closure(keys, lambda key: self._holders.get(key, ()))
        return [name for name, key in self.roots.items() if key in above]

    def held_by(self, key: int) -> set[int]:
        return _closure([key], lambda each: self._members.get(each, ()))

    def keeping_open(self) -> set[int]:
        """Return the objects that would keep a file or a connection open if we held them."""
        return _closure(self._releasing, lambda key: set(self._holders.get(key, ())) - self._code)

    def wholes_around(self, keys: Iterable[int]) -> set[int]:
        """Return all the parts of each library's object that one of these is a part of."""
        ends = self.variables | self._code
        above = _closure(keys, lambda key: () if key in ends else self._holders.get(key, ()))
        return _closure(above & self.libraries, lambda key: set(self._members.get(key, ())) - ends)

    def groups_with(self, keys: Iterable[int]) -> list[list[int]]:
        """List the members of each container or object that holds one of these directly."""
        holders = {holder for key in keys for holder in self._holders.get(key, ())}
        return [self._members[holder] for holder in holders - self._code]

    def _hear(self, said: words.Words) -> None:
        self.words |= said.all
        names = self._namespace.keys() if said.reach_everything else said.names
        self._add_roots({x: self._namespace[x] for x in self._namespace.keys() & names})
        # An import statement reaches a module that no variable stands for yet.
        modules = (sys.modules.get(name) for name in said.all - {"__main__"})
        self._waiting += [x for x in modules if type(x) is ModuleType and is_the_users(x)]

    def _add_roots(self, values: Namespace) -> None:
        for name, value in values.items():
            if name not in self.roots:
                self.roots[name] = id(value)
                self._waiting.append(value)

    def _walk(self) -> None:
        while self._waiting:
            queue, limit = [self._waiting.pop()], len(self.objects) + reach.MOST_OBJECTS
            planned = len(self.objects)
            for value in queue:
                if id(value) in self.objects or (kind := kind_of(value)).is_value:
                    continue
                self.objects[id(value)], members = value, None
                with surviving():
                    members = self._visit(value, kind)
                if members is None:
                    members = self._behind_handle(value)
                fresh = [each for each in members if id(each) not in self.objects]
                if planned + len(fresh) > limit:
                    self.crowds[id(value)] = [x for x in fresh if id(x) not in self.variables]
                    members = fresh = [each for each in members if id(each) in self.variables]
                self._link(value, members)
                queue += fresh
                planned += len(fresh)
            if not self._waiting:
                self._open_modules()

    def _link(self, holder: Any, members: list[Any]) -> None:
        if members:
            self._members.setdefault(id(holder), []).extend(map(id, members))
            for member in members:
                self._holders[id(member)].append(id(holder))

    def _visit(self, value: Any, kind: Kind) -> list[Any]:
        """Return the objects in it that have to be followed. Raise if it is a handle."""
        if kind.is_code:
            return self._visit_code(value, kind)
        if kind.is_library and issubclass(type(value), io.IOBase) and value.closed:
            return []  # A `with` statement leaves one behind, and nothing can change it.
        if kind.is_library:
            return self._visit_library(value, kind)
        if is_namespace(value):
            self._code.add(id(value))
            self._add_roots(self._namespace if self.follows_code else {})
        elif (kind.attributes and hasattr(type(value), "__del__")) or arrays.locks_buffer(value):
            self._releasing.add(id(value))
        return held_by(value, kind)

    def _visit_code(self, value: Any, kind: Kind) -> list[Any]:
        if type(value) is FunctionType:
            if self.follows_code and is_the_users(value):
                self._follow(value.__code__, value.__globals__)
            elif self.follows_code:  # A library's function may use one of the user's variables.
                used = map(value.__globals__.get, value.__code__.co_names)
                inner = closure_of(value)
                self._waiting += [x for x in (*used, *inner) if id(x) in self.variables]
            return held_by(value, kind)
        self._code.add(id(value))
        if not (self.follows_code and is_the_users(value)):
            return []
        if isinstance(value, type):
            return held_by(value, kind)
        if is_namespace(vars(value)):
            return [vars(value)]
        self._modules.append(value)
        if id(value) not in self.variables:
            self.roots.setdefault(value.__name__, id(value))
        return []

    def _visit_library(self, value: Any, kind: Kind) -> list[Any]:
        if id(value) not in self._data:
            self._data |= data_in(value)
        members, attributes = held_by(value, kind), SavedAttributes.of(value)
        aside = {name: x for name, x in attributes.items() if is_cache(type(value), name)}
        if kind.pickles_itself:
            self.pickles[id(value)] = saved = SavedPickle(value)
            kept = set(map(id, members := [*saved.items, type(value)]))
            aside |= {name: x for name, x in attributes.items() if id(x) not in kept}
        self.libraries.add(id(value))
        # What a library leaves out of a pickle may lead anywhere, so it is saved and not followed.
        for name, each in aside.items():
            if id(each) in self.variables:
                self._waiting.append(each)
            elif type(each) in (list, dict, set) and id(each) not in self.objects:
                self.objects[id(each)] = each
                self._link(value, [each])
                self.caches.update([id(each)] if name[0] == "_" else [])
        left_out = set(map(id, aside.values())) - self.variables
        return [each for each in members if id(each) not in left_out]

    def _behind_handle(self, value: Any) -> list[Any]:
        self.handles[id(value)] = type.__dict__["__name__"].__get__(type(value))
        behind = reach.some_objects_in(value).values()
        if any(map(_can_close, behind)):
            self._releasing.add(id(value))
        if type(value) is GeneratorType:
            return held_by(value, kind_of(value))
        self._waiting += [x for x in behind if id(x) in self.variables or _is_users_function(x)]
        return []

    def _follow(self, code: CodeType, scope: Namespace) -> None:
        said = words.in_code(code)
        if scope.get("__name__") == "__main__":
            self._hear(said)
            return
        opens_main = said.reach_everything and said.names.isdisjoint(words.BY_ANY_NAME)
        every = said.all.union(scope if said.reach_everything else ())
        self._hear(words.Words(frozenset(), every, opens_main))
        self._waiting.append(sys.modules.get(scope.get("__name__", "")))

    def _open_modules(self) -> None:
        """Follow those attributes of the user's modules that some code has mentioned."""
        takes_any = not self.words.isdisjoint({"getattr", "vars", "__dict__", "reload"})
        for module in self._modules:
            known = set(self._members.get(id(module), ()))
            named = SavedAttributes.of(module).items()
            fresh = [x for name, x in named if takes_any or name in self.words]
            self._link(module, fresh := [each for each in fresh if id(each) not in known])
            self._waiting += fresh


def _can_close(value: Any) -> bool:
    with surviving():
        return any(hasattr(type(value), name) for name in ("close", "__del__", "detach"))
    return False


def _is_users_function(value: Any) -> bool:
    return type(value) is FunctionType and is_the_users(value)


def _closure(keys: Iterable[int], next_to: Callable[[int], Iterable[int]]) -> set[int]:
    found, waiting = set[int](), list(keys)
    while waiting:
        if (key := waiting.pop()) not in found:
            found.add(key)
            waiting += next_to(key)
    return found
