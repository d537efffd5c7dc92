"""Find the objects that some code can get at, and how each kind is saved."""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import Enum
from functools import partial
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from ctx_kernel.kernel.snapshots.saved import CONTAINERS, Saved, SavedAttributes, SavedRandom
from ctx_kernel.kernel.snapshots.tables import TABLES, bytes_in, writable_memory
from ctx_kernel.kernel.variables import name_of

Namespace = dict[str, Any]

_MOST_OBJECTS = 100_000  # behind one name; it takes about half a second to save that many
_ATOMS = {str, int, float, bool, complex, bytes, type(None), ModuleType}
_RANDOM = ("random.Random", "numpy.Generator", "numpy.RandomState")
_FIXED_LIBRARIES = ("builtins", "pyarrow", "dask", "pandas", "polars", "numpy", "re", "typing")
_REACHES_EVERYTHING = {"globals", "locals", "vars", "eval", "exec", "user_ns", "%run", "%reset"}
_WORD = re.compile(r"%(?:run|reset)\b|[^\W\d]\w*")


class TooMany(Exception):
    pass


def saver_of(value: Any) -> type[Saved] | None:
    try:
        return _saver_of(value)
    except Exception:  # its class refuses to be looked at
        return None


def _saver_of(value: Any) -> type[Saved] | None:
    kind = type(value)
    if kind in CONTAINERS:
        return CONTAINERS[kind]
    if issubclass(kind, type):
        return SavedAttributes if _is_the_users(value) and not issubclass(value, Enum) else None
    for base in kind.__mro__:
        if saver := CONTAINERS.get(base) or TABLES.get(name_of(base)):
            return saver
        if name_of(base) in _RANDOM and kind.__name__ != "SystemRandom":
            return SavedRandom
    # Any other library's object may stand for something outside, such as a socket or a window.
    is_plain = (
        kind is SimpleNamespace or _is_the_users(kind) or hasattr(kind, "__dataclass_fields__")
    )
    is_model = any(hasattr(kind, method) for method in ("fit", "predict"))
    return SavedAttributes if is_plain or is_model else None


def is_opaque(value: Any) -> bool:
    """It can change in ways that we neither see nor undo, like a connection or an open file."""
    kind = type(value)
    if saver_of(value) or (callable(value) and not hasattr(kind, "close")):
        return False
    is_a_value = kind.__hash__ is not None and any("__eq__" in vars(x) for x in kind.__mro__[:-1])
    is_fixed = is_a_value or name_of(kind).partition(".")[0] in _FIXED_LIBRARIES
    return hasattr(kind, "__next__") or not is_fixed


def is_table(value: Any) -> bool:
    return saver_of(value) in TABLES.values()


def names_in(code: str, namespace: Namespace) -> list[str]:
    """Every word counts, since a query or a magic can name a variable inside a string."""
    words = set(_WORD.findall(code))
    return list(namespace) if words & _REACHES_EVERYTHING else [x for x in namespace if x in words]


def changeable_by(code: str, namespace: Namespace) -> set[int]:
    """The ids of the objects that it may have changed in place."""
    reached: dict[int, Any] = {}
    for name in namespace.keys() & _WORD.findall(code):
        try:
            reached |= objects_in(namespace[name], namespace)
        except TooMany:
            reached[id(namespace[name])] = namespace[name]
    return {key for key, x in reached.items() if not issubclass(type(x), FunctionType | type)}


def views_of(objects: Iterable[Any], namespace: Namespace) -> list[str]:
    """The names of arrays and tables that share their memory with one of these."""
    memory = set[int]().union(*map(writable_memory, filter(is_table, objects)))
    tables = (name for name, value in namespace.items() if memory and is_table(value))
    return [name for name in tables if memory & writable_memory(namespace[name])]


def objects_in(value: Any, namespace: Namespace | None = None) -> dict[int, Any]:
    """It and all that it holds. With the `namespace`, also what the user's functions can reach."""
    found, waiting = dict[int, Any](), [value]
    while waiting:
        if type(each := waiting.pop()) in _ATOMS or id(each) in found:
            continue
        found[id(each)] = each
        with suppress(Exception):  # a half-built object
            members = list(_members(each, namespace))
            if not set(map(type, members)) <= _ATOMS:
                waiting += members
        if len(found) > _MOST_OBJECTS:
            raise TooMany
    return found


def bytes_behind(value: Any) -> int:
    """An estimate, from the first members of a long container."""
    seen, size, waiting = set[int](), 0.0, [(value, 1.0)]
    while waiting and len(seen) < _MOST_OBJECTS:
        each, weight = waiting.pop()
        if id(each) in seen or issubclass(type(each), type | ModuleType | FunctionType):
            continue
        seen.add(id(each))
        with suppress(Exception):
            if is_table(each):
                size += weight * bytes_in(each)
            elif name_of(type(each)).startswith("pyarrow."):
                size += weight * each.nbytes
            elif members := list(_members(each, None)):
                size += weight * sys.getsizeof(each)
                sample = members[:: len(members) // 100 + 1]
                waiting += [(x, weight * len(members) / len(sample)) for x in sample]
            elif type(each) in _ATOMS:
                size += weight * sys.getsizeof(each)
    return int(size)


def _members(value: Any, namespace: Namespace | None) -> Iterator[Any]:
    kind = type(value)
    if saver := saver_of(value):
        yield from saver.members(value)
    if issubclass(kind, tuple | frozenset):
        yield from value
    elif namespace is None:
        return
    elif kind is FunctionType and value.__globals__.get("__name__") == "__main__":
        yield from (namespace[name] for name in names_in(_words(value.__code__), namespace))
        yield from [value.__defaults__, value.__kwdefaults__]
        yield from (cell.cell_contents for cell in value.__closure__ or ())
    elif kind is MethodType:
        yield from [value.__self__, value.__func__]
    elif kind is partial:
        yield from [value.func, value.args, value.keywords]
    elif issubclass(kind, type):  # its special methods are not among its saved attributes
        yield from [*vars(value).values(), *value.__bases__] if _is_the_users(value) else ()
    elif kind is property:
        yield from [value.fget, value.fset]
    elif callable(value) or kind is classmethod:
        yield inspect.getattr_static(value, "__wrapped__", None)
        yield getattr(value, "__func__", None) if kind in (classmethod, staticmethod) else None
        yield value.__self__ if kind is BuiltinMethodType else None


def _words(code: CodeType) -> str:
    inner = (_words(each) for each in code.co_consts if isinstance(each, CodeType))
    return " ".join([*code.co_names, *inner])


def _is_the_users(kind: type) -> bool:
    return vars(kind).get("__module__") == "__main__"
