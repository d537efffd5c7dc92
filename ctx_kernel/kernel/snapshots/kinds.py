"""Decide how the objects of each type are saved, and list what an object holds."""

import gc
import sys
import sysconfig
import weakref
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from types import BuiltinMethodType, FunctionType, ModuleType
from typing import Any

from ctx_kernel.kernel.snapshots import arrays, saved, tables
from ctx_kernel.kernel.snapshots.saved import ATOMS, Saved, SavedAttributes
from ctx_kernel.kernel.variables import name_of

# Objects of these types never change. They would pass as unchanged anyway, but more slowly.
_VALUES = {
    *map(name_of, ATOMS),
    *("builtins.range", "builtins.code", "builtins.member_descriptor", "_abc._abc_data"),
    *("builtins.getset_descriptor", "builtins.method_descriptor", "builtins.wrapper_descriptor"),
    *("datetime.date", "datetime.time", "datetime.timedelta", "datetime.tzinfo", "re.Pattern"),
    *("decimal.Decimal", "fractions.Fraction", "pathlib.PurePath", "uuid.UUID", "enum.Enum"),
    *("numpy.generic", "numpy.dtype", "numpy.ufunc", "shapely.Geometry", "pyproj.CRS"),
    *("pandas.ExtensionDtype", "pandas.Period", "pandas.Interval", "pandas.BaseOffset"),
    *("polars.LazyFrame", "polars.Expr", "dask.Expr", "pyspark.DataFrame", "pyarrow._Weakrefable"),
    *("typing._Final", "types.GenericAlias", "types.UnionType", "re.Match"),
    *("patsy.DesignInfo", "sklearn.KDTree", "sklearn.BallTree"),
}
# These only pass on to the objects that they refer to.
_WRAPPERS = {
    *("builtins.tuple", "builtins.frozenset", "builtins.method", "builtins.method-wrapper"),
    *("builtins.property", "builtins.classmethod", "builtins.staticmethod", "builtins.slice"),
    *("builtins.mappingproxy", "builtins.dict_keys", "builtins.dict_values", "builtins.dict_items"),
    *("builtins.builtin_function_or_method", "builtins.memoryview", "weakref.ReferenceType"),
    *("functools.cached_property", "functools._lru_cache_wrapper"),
}
_CONTENTS: dict[str, type[Saved]] = {
    "builtins.list": saved.SavedList,
    "collections.deque": saved.SavedList,
    "builtins.set": saved.SavedSet,
    "builtins.dict": saved.SavedDict,
    "builtins.bytearray": saved.SavedBytes,
    "array.array": saved.SavedBytes,
    "builtins.cell": saved.SavedCell,
    "numpy.ndarray": arrays.SavedArray,
    "pandas.Series": tables.SavedPandas,
    "pandas.DataFrame": tables.SavedPandas,
    "polars.Series": tables.SavedPolars,
    "polars.DataFrame": tables.SavedPolars,
}
CONTAINERS = {list, dict, set, tuple, frozenset}
_TABLES = (arrays.SavedArray, tables.SavedPandas, tables.SavedPolars)
_PLAIN_PACKAGES = ("builtins", "collections", "types", "typing", "abc")
_PICKLE_METHODS = ("__reduce_ex__", "__reduce__", "__getstate__")


@dataclass(frozen=True)
class Kind:
    contents: type[Saved] | None = None
    attributes: type[SavedAttributes] | None = None
    is_value: bool = False
    is_wrapper: bool = False
    is_code: bool = False  # a function, a class or a module
    is_library: bool = False  # Only a library knows whether its state stands for something outside.
    is_native: bool = False  # It has state that is in none of its attributes.
    pickles_itself: bool = False

    @cached_property
    def is_table(self) -> bool:
        return self.contents in _TABLES

    @cached_property
    def savers(self) -> list[type[Saved]]:
        return [saver for saver in (self.contents, self.attributes) if saver]


def kind_of(value: Any) -> Kind:
    return _kind_of_type(type(value))


def _kind_of_type(kind: Any) -> Kind:
    try:
        return _worked_out(kind)
    except Exception:  # Its class refuses to be looked at, so it will be found to be a handle.
        return Kind(is_library=True, is_native=True)


@lru_cache(maxsize=2000)
def _worked_out(kind: type) -> Kind:
    names = list(map(name_of, kind.__mro__))
    has_attributes = kind.__dictoffset__ or any(vars(x).get("__slots__") for x in kind.__mro__)
    attributes = SavedAttributes if has_attributes else None
    if issubclass(kind, type | ModuleType | FunctionType):
        return Kind(attributes=SavedAttributes, is_code=True)
    if "IPython.InteractiveShell" in names:  # It leads to every variable, and to our own state.
        return Kind(is_library=True)
    if "numpy.void" in names:  # One record of an array writes into that array.
        return Kind(is_wrapper=True)
    if not _VALUES.isdisjoint(names) and not hasattr(kind, "close"):
        is_extended = attributes and is_the_users(kind) and "enum.Enum" not in names
        return Kind(attributes=attributes) if is_extended else Kind(is_value=True)
    if not _WRAPPERS.isdisjoint(names):
        return Kind(attributes=attributes if is_the_users(kind) else None, is_wrapper=True)
    contents = next((_CONTENTS[name] for name in names if name in _CONTENTS), None)
    if contents is tables.SavedPandas:
        return Kind(contents, tables.SavedTableAttributes)
    if "numpy.MaskedArray" in names:
        return Kind(contents, arrays.SavedMask)
    if contents in _TABLES:
        is_extended = contents is arrays.SavedArray and "numpy.memmap" not in names
        return Kind(contents, attributes if is_extended else None)
    foreign = [
        base
        for base, name in zip(kind.__mro__, names, strict=True)
        if name.partition(".")[0] not in _PLAIN_PACKAGES and not is_the_users(base)
    ]
    is_native = not contents and _has_native_state(kind)
    has_method = any(method in vars(base) for base in foreign for method in _PICKLE_METHODS)
    return Kind(
        contents,
        attributes,
        is_library=bool(foreign) or is_native,
        is_native=is_native,
        pickles_itself=is_native or (has_method and not contents),
    )


def _has_native_state(kind: type) -> bool:
    """Say whether its objects are larger than their slots explain, which is how pickle tells."""
    slots = sum(
        type(x).__name__ == "member_descriptor"
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for x in vars(base).values()
    )
    pointers = slots + (kind.__dictoffset__ > 0) + (kind.__weakrefoffset__ > 0)
    return bool(kind.__itemsize__) or kind.__basicsize__ > object.__basicsize__ + 8 * pointers


def is_the_users(code: Any) -> bool:
    """Say whether a function, class or module is from the notebook or from the user's own files."""
    if type(code) is FunctionType:
        return is_users_scope(code.__globals__)
    if issubclass(type(code), ModuleType):
        return is_users_scope(object.__getattribute__(code, "__dict__"))
    return is_users_module(str(vars(type)["__module__"].__get__(code)))


def is_users_module(name: str) -> bool:
    module = sys.modules.get(name)
    return name == "__main__" or (issubclass(type(module), ModuleType) and is_the_users(module))


def is_users_scope(scope: dict[str, Any]) -> bool:
    name, file = str(scope.get("__name__")), scope.get("__file__")
    return name == "__main__" or (type(file) is str and not _is_installed(name, file))


@lru_cache(maxsize=2000)
def _is_installed(module: str, file: str) -> bool:
    path, package = Path(file), module.partition(".")[0]
    if package in ("ctx_kernel", "memdir") or not {"site-packages", "dist-packages"}.isdisjoint(
        path.parts
    ):
        return True
    if path.is_relative_to(sysconfig.get_path("stdlib")):
        return True
    return any(any(x.parent.glob("*.dist-info")) for x in path.parents if x.name == package)


def is_namespace(value: Any) -> bool:
    return type(value) is dict and "__builtins__" in value and value.get("__name__") == "__main__"


def held_by(value: Any, kind: Kind) -> list[Any]:
    """List the objects that it holds itself. No code of the object's own runs."""
    if kind.is_value or is_namespace(value):
        return []
    if type(value) in CONTAINERS:
        return _changeable(gc.get_referents(value))
    if kind.is_code and not is_the_users(value):  # A library's decorator may wrap the user's code.
        inner = closure_of(value) if type(value) is FunctionType else []
        return [x for x in inner if type(x) is FunctionType]
    found = [member for saver in kind.savers for member in saver.members(value)]
    if kind.is_wrapper or kind.is_native:
        found += _referents(value)
    elif type(value) is FunctionType:
        found += value.__closure__ or ()
    elif issubclass(type(value), type):
        found += value.__bases__
    elif kind.contents is saved.SavedDict and type(value) is not dict:
        found += [x for x in gc.get_referents(value) if callable(x)]  # a defaultdict's factory
    return _changeable(found)


def _changeable(objects: list[Any]) -> list[Any]:
    if not (types := set(map(type, objects)) - ATOMS):
        return []
    types = {each for each in types if not _kind_of_type(each).is_value}
    return [each for each in objects if type(each) in types]


def closure_of(function: FunctionType) -> list[Any]:
    cells = (x for cell in function.__closure__ or () for x in saved.SavedCell.members(cell))
    return [*cells, vars(function).get("__wrapped__")]


def _referents(value: Any) -> Iterable[Any]:
    kind = type(value)
    if issubclass(kind, weakref.ref):
        return [weakref.ref.__call__(value)]
    if kind is BuiltinMethodType:
        return [value.__self__]
    if kind is memoryview:
        return [value.obj]
    if kind.__module__ == "numpy":
        return [value.base]
    if kind.__module__ == "functools" and kind.__name__ != "partial":
        inner = [vars(value).get(name) for name in ("func", "__wrapped__")]
        is_users = type(inner[1]) is FunctionType and is_the_users(inner[1])
        return inner + (_cached_results(value) if is_users else [])
    own_dict = id(object.__getattribute__(value, "__dict__")) if kind.__dictoffset__ else 0
    return [each for each in gc.get_referents(value) if id(each) != own_dict]


def _cached_results(function: Any) -> list[Any]:
    """The cache itself is left out, since filling it is no change."""
    held = [each for each in gc.get_referents(function) if each is not vars(function)]
    place = max(at for at, each in enumerate(held) if type(each) is dict)
    return held[:place] if function.cache_info().maxsize else list(held[place].values())
