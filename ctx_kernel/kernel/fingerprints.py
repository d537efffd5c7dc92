"""Hash a value at a bounded cost, to see whether a run changed it.

This is on every cell's path. It looks only inside types that it knows, keeps no reference to a
value, and samples what is large. A fingerprint says whether it covers the whole value.
"""

import marshal
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from operator import length_hint
from types import BuiltinFunctionType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, Literal

from ctx_kernel.kernel.snapshots import words
from ctx_kernel.kernel.snapshots.kinds import is_users_module
from ctx_kernel.kernel.snapshots.saved import ATOMS
from ctx_kernel.kernel.variables import SCALARS, name_of

# "fixed" cannot change. A "table" changes only in ways that its library names. We can look inside
# an "object", but not inside an "iterator", a "database" handle or anything else that is "opaque".
Kind = Literal["fixed", "table", "object", "iterator", "database", "opaque"]

_MOST_VALUES, _MOST_OBJECTS, _MOST_PARTS, _MOST_BYTES, _SAMPLE = 100_000, 400, 200, 2**22, 64
_ITEM_COST = 10  # An item of a list takes as long to hash as ten values of an array.
_TABLE_LIBRARIES = ("pandas", "polars", "pyarrow", "numpy", "dask", "pyspark", "ibis.Table")
_WRAPPED = ("__func__", "fget", "fset", "func", "args", "keywords", "__wrapped__")
_WRAPPERS = ("staticmethod", "classmethod", "property", "partial", "_lru_cache_wrapper")


@dataclass(frozen=True)
class Fingerprint:
    identity: int
    cls: type
    kind: Kind = "opaque"
    parts: tuple[tuple[str, int], ...] = (("", 0),)  # "" for the rest, then each column or key
    is_whole: bool = False  # If true, equal parts mean equal values.
    objects: frozenset[int] = frozenset()  # the ids of all that can change in it, to find aliases
    looks_up: frozenset[str] = frozenset()  # the notebook's names that its functions use
    code: CodeType | None = None  # of a function that the notebook defined
    module: str = ""  # where a module, function or class was imported from


def fingerprint(value: Any, namespace: dict[str, Any]) -> Fingerprint:
    cls, walk = type(value), _Walk(namespace)
    try:
        parts = tuple(walk.parts(value))
        is_ours = cls is FunctionType and value.__globals__ is namespace
        found = frozenset(walk.objects), frozenset(walk.looks_up)
        code, module = value.__code__ if is_ours else None, _module_of(value)
        kind = _kind_of(value, walk.was_opaque)
        return Fingerprint(id(value), cls, kind, parts, walk.is_whole, *found, code, module)
    except Exception:  # a half-built object, or another version of its library
        return Fingerprint(id(value), cls, objects=frozenset([id(value)]))


def is_fixed(value: Any) -> bool:
    """Whether it is a plain value, a module or a function, which a call does not change."""
    return type(value) in ATOMS or _base_of(value) in SCALARS or bool(_module_of(value))


class _Walk:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._values_left, self._objects_left = _MOST_VALUES, _MOST_OBJECTS
        self._bytes_left = _MOST_BYTES
        self._seen: dict[int, tuple[int, Any]] = {}  # It holds each object, so no id is reused.
        self.objects: set[int] = set()
        self.looks_up: set[str] = set()
        self.is_whole, self.was_opaque = True, False

    def parts(self, value: Any) -> Iterator[tuple[str, int]]:
        cls = type(value)
        if cls is dict and len(value) <= _MOST_PARTS and _are_labels(value):
            self.objects.add(id(value))
            yield "", 0
            yield from ((key, self._hash(item)) for key, item in value.items())
        elif _base_of(value) == "pandas.DataFrame" and value.shape[1] <= _MOST_PARTS:
            self.objects.add(id(value))
            labels, step = value.columns.tolist(), self._step(value.size, len(value))
            columns = [self._column(value._mgr.iget_values(x), step) for x in range(len(labels))]
            rest = self._index(value.index, step), repr(value.columns.name), repr(value.attrs)
            if _are_labels(labels):
                yield from [("", hash(rest)), *zip(labels, columns, strict=True)]
            else:
                yield "", hash((rest, repr(labels), *columns))
        else:
            yield "", self._hash(value)

    def _hash(self, value: Any) -> int:
        cls = type(value)
        if cls in ATOMS:
            return self._atoms([value])
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        self._objects_left -= 1
        if self._objects_left < 0:
            return self._unseen()
        base = _base_of(value)
        if base in SCALARS or base in ("numpy.generic", "numpy.dtype", "enum.Enum"):
            return hash(repr(value))
        if base in ("builtins.tuple", "builtins.frozenset"):
            return hash((base, self._items(value)))
        if (code := self._code(value)) is not None:
            return code
        self.objects.add(id(value))
        return hash((name_of(cls), self._contents(value, base)))

    def _contents(self, value: Any, base: str) -> object:
        cls = type(value)
        # A subclass may hold more than its base does, and listing it may run its own code.
        match name_of(cls) if base in _CONTAINERS else base:
            case "builtins.list" | "builtins.set" | "collections.deque" | "builtins.bytearray":
                return self._items(value)
            case "builtins.dict" | "collections.OrderedDict" | "collections.Counter":
                return self._items(value.keys()), self._items(value.values())
            case "collections.defaultdict":
                return [*map(self._items, [value.keys(), value.values(), [value.default_factory]])]
            case "numpy.ndarray" if cls.__name__ == "ndarray":
                self.objects.add(id(value if value.base is None else value.base))
                return self._array(value, self._step(value.size, value.size))
            case "pandas.Series":
                step = self._step(len(value), len(value))
                column = self._column(value._values, step)
                return repr(value.name), self._index(value.index, step), column
            case "pandas.DataFrame":
                step = self._step(value.size, value.size)
                blocks = [self._column(x.values, step) for x in self._some(value._mgr.blocks)]
                return self._index(value.columns, 1), self._index(value.index, step), *blocks
            case "polars.DataFrame" | "polars.Series":
                return self._polars(value if len(value.shape) == 2 else value.to_frame())
            case "random.Random":
                return value.getstate()
            case "numpy.Generator" | "numpy.RandomState":
                return repr(value._bit_generator.state["state"]), _drawn_from(value)
        if base == "builtins.dict":
            return self._items(dict.keys(value)), self._items(dict.values(value)), self._unseen()
        is_plain = base == "types.SimpleNamespace" or name_of(cls).startswith("scipy.")
        if not (is_plain or is_users_module(_module_of(cls)) or _has(cls, "fit")):
            self.was_opaque |= len(self._seen) == 1
            return self._unseen()
        state = object.__getattribute__(value, "__dict__") if _has(cls, "__dict__") else {}
        if not _has(cls, "__dict__") or any(vars(x).get("__slots__") for x in cls.__mro__):
            self._unseen()
        if any(_module_of(x) in ("builtins", "collections") for x in _mro(cls)[:-1]):
            self._unseen()
        kept = {name: x for name, x in state.items() if not (name[0] == "_" and "cache" in name)}
        return self._hash(cls), *kept, self._items(kept.values())

    def _code(self, value: Any) -> int | None:
        """Hash a module, a function or a class. Return None for anything else."""
        cls = type(value)
        if cls is FunctionType and value.__globals__ is self._namespace:
            self.looks_up |= words.in_code(value.__code__).names
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            given = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values(), *closure]
            return hash((_hash_of_code(value.__code__), self._items(given)))
        if issubclass(cls, type) and _module_of(value) == "__main__":
            own = {key: x for key, x in vars(value).items() if callable(x) or key[:2] != "__"}
            return hash((name_of(value), *own, self._items([*own.values(), *value.__bases__])))
        if cls is MethodType:
            return self._items([value.__func__, value.__self__])
        if name_of(cls).partition(".")[2] in _WRAPPERS:
            return self._items([getattr(value, name, None) for name in _WRAPPED])
        if cls is FunctionType and (wrapped := vars(value).get("__wrapped__")):
            return self._hash(wrapped)
        return id(value) if _module_of(value) else None

    def _items(self, items: Collection[Any]) -> int:
        step = self._step(len(items) * _ITEM_COST, len(items))
        if step > 1 and isinstance(items, list | tuple):
            some = list(items[::step])
        else:
            some = list(islice(items, _SAMPLE if step > 1 else None))
        if set(map(type, some)) <= ATOMS:
            return hash((len(items), self._atoms(some)))
        return hash((len(items), *map(self._hash, self._some(some))))

    def _some(self, items: Any) -> Any:
        if len(items) <= max(self._objects_left, _SAMPLE):
            return items
        self._unseen()
        return items[:: len(items) // _SAMPLE]

    def _atoms(self, atoms: list[Any]) -> int:
        if (size := sum(map(length_hint, atoms))) > max(self._bytes_left, _MOST_VALUES):
            return size + self._unseen()
        self._bytes_left -= size
        return hash(marshal.dumps(atoms, 2))  # Later versions depend on reference counts.

    def _array(self, array: Any, step: int) -> int:
        if step == 1 and array.nbytes > _MOST_BYTES:
            step += array.size // _SAMPLE + self._unseen()
        some = array.flat[::step] if step > 1 else array
        if array.dtype.hasobject or array.dtype.kind == "T":
            self._values_left += some.size * _ITEM_COST  # They have been counted already.
            return hash((array.shape, self._items(some.ravel().tolist())))
        return hash((array.shape, array.dtype, some.tobytes()))

    def _column(self, array: Any, step: int) -> int:
        if name_of(type(array)) == "numpy.ndarray":
            if sys.modules["pandas"].__version__ < "3":  # Its tables can be views of each other.
                self.objects.add(id(array if array.base is None else array.base))
            return self._array(array, step)
        if (arrow := getattr(array, "_pa_array", None)) is not None:
            if step > 1 or "string" not in str(arrow.type) or arrow.nbytes > _MOST_BYTES:
                return id(arrow) + self._unseen()  # Arrow's data is replaced, and never changed.
            whole = sys.modules["pyarrow"].concat_arrays(arrow.chunks) if len(arrow) else None
            return hash(tuple(x and x.to_pybytes() for x in (whole.buffers() if whole else ())))
        inner = [getattr(array, x) for x in ("_ndarray", "_data", "_mask") if hasattr(array, x)]
        hashes: list[object] = [self._array(each, step) for each in inner] or [self._unseen()]
        if name_of(type(array)) == "pandas.Categorical":
            labels = array.categories
            hashes += [self._index(labels, self._step(len(labels), len(labels))), array.ordered]
        return hash((array.dtype.name, *hashes))

    def _index(self, index: Any, step: int) -> object:
        if name_of(type(index)) == "pandas.RangeIndex":
            return index.start, index.stop, index.step, repr(index.name)
        if index.nlevels > 1:
            levels = [self._index(level, step) for level in index.levels]
            return *levels, *(self._array(codes, step) for codes in index.codes)
        return repr(index.name), self._column(index._values, step)

    def _polars(self, frame: Any) -> object:
        types, step = str(frame.schema), self._step(frame.height * frame.width, frame.height)
        is_large = step > 1 or frame.estimated_size() > _MOST_BYTES
        if is_large or not frame.width or any(x in types for x in ("Object", "List", "Struct")):
            return frame.shape, types, self._unseen()  # Some versions panic at hashing those.
        return types, hash(tuple(frame.hash_rows().to_list()))

    def _step(self, values: int, length: int) -> int:
        """Return 1 if that many values can be hashed, or else the stride of a sample."""
        if values <= max(self._values_left, 2 * _SAMPLE * _ITEM_COST):
            self._values_left -= values
            return 1
        return self._unseen() + max(2, length // _SAMPLE)

    def _unseen(self) -> int:
        self.is_whole = False
        return 0


def _kind_of(value: Any, is_opaque: bool) -> Kind:
    cls, base = type(value), _base_of(value)
    if is_fixed(value):
        return "fixed"
    if base.startswith(_TABLE_LIBRARIES) and base not in ("numpy.Generator", "numpy.RandomState"):
        return "iterator" if _has(cls, "__next__") else "table"
    if not is_opaque:
        return "object"
    return "database" if _has(cls, "execute") else "iterator" if _has(cls, "__next__") else "opaque"


def _drawn_from(generator: Any) -> object:
    """Return what `repr` leaves out of a generator's long state."""
    key = generator._bit_generator.state["state"].get("key")
    return key if key is None else key.tobytes()


_CONTAINERS = ("builtins.list", "builtins.set", "builtins.dict", "collections.deque")
_BASES = {
    *(*_CONTAINERS, "builtins.tuple", "builtins.frozenset", "enum.Enum"),
    *("pandas.DataFrame", "pandas.Series", "numpy.ndarray", "numpy.generic", "numpy.dtype"),
}


def _base_of(value: Any) -> str:
    """Name the value's class, or the base of it that we know how to read."""
    cls: type = type(value)
    return _known_base(cls)


@lru_cache(maxsize=256)
def _known_base(cls: type) -> str:
    names = [name_of(base) for base in _mro(cls)]
    return next((name for name in names if name in _BASES), names[0])


def _module_of(value: Any) -> str:
    cls = type(value)
    if cls is ModuleType:
        return str(value.__name__)
    if issubclass(cls, type):
        return str(vars(type)["__module__"].__get__(value))
    if name_of(cls) in ("numpy.ufunc", "numpy._ArrayFunctionDispatcher"):
        return "numpy"
    return str(value.__module__ or "") if cls in (FunctionType, BuiltinFunctionType) else ""


def _has(cls: type, name: str) -> bool:
    return any(name in vars(type)["__dict__"].__get__(base) for base in _mro(cls))


def _mro(cls: type) -> tuple[type, ...]:
    """Get a class's bases without going through its metaclass, which may raise."""
    return tuple(vars(type)["__mro__"].__get__(cls))


def _are_labels(keys: Collection[Any]) -> bool:
    return all(type(key) is str and key for key in keys) and len(set(keys)) == len(keys)


@lru_cache(maxsize=512)
def _hash_of_code(code: CodeType) -> int:
    """Hash what a function does, whatever line it is on."""
    constants = (_hash_of_code(x) if isinstance(x, CodeType) else repr(x) for x in code.co_consts)
    return hash((code.co_code, code.co_names, code.co_varnames, *constants))
