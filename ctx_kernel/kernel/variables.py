"""Describe a value in a line: its type, shape and columns, but never its contents.

Only attributes known to be cheap are read, and only of known types: on anything else even `len`
or `repr` may start a query.
"""

import inspect
from collections.abc import Callable, Iterable
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

_MOST_COLUMNS = 60


def describe(value: Any) -> str:
    kind = type(value)
    if kind is ModuleType:
        return f"module {value.__name__}"
    if kind is FunctionType:
        return f"function({', '.join(inspect.signature(value).parameters)})"
    if kind in (list, tuple, dict, set, frozenset, str, bytes):
        return f"{kind.__name__} of length {len(value):,}"
    if issubclass(kind, type):
        return "class"
    for base in kind.__mro__:
        if details := _DETAILS.get(_name_of(base)):
            try:
                return f"{_name_of(kind)} {details(value)}"
            except Exception:  # a half-built object, or another version of its library
                break
    return _name_of(kind).removeprefix("builtins.").removeprefix("__main__.")


def reached_by(names: Iterable[str], values: dict[str, Any]) -> set[str]:
    """The objects that code with these names may have changed, also through functions."""
    waiting, seen = list(names), set[str]()
    while waiting:
        if (name := waiting.pop()) in values and name not in seen:
            seen.add(name)
            if type(values[name]) is FunctionType:
                waiting += values[name].__code__.co_names
    fixed = (ModuleType, FunctionType, type, str, bytes, int, float, type(None))
    return {name for name in seen if not issubclass(type(values[name]), fixed)}


def _name_of(kind: type) -> str:
    return f"{str(kind.__module__).partition('.')[0]}.{kind.__name__}"


def _columns(names: Iterable[Any], types: Iterable[Any], count: int) -> str:
    pairs = islice(zip(names, types, strict=False), _MOST_COLUMNS)
    shown = ", ".join(f"{repr(name)[:60]} {str(dtype)[:30]}" for name, dtype in pairs)
    more = f" and {count - _MOST_COLUMNS:,} more" if count > _MOST_COLUMNS else ""
    return f"with columns {shown}{more}"


def _table(table: Any) -> str:
    return f"{table.shape} {_columns(table.columns, table.dtypes, table.shape[1])}"


def _array(array: Any) -> str:
    return f"{tuple(array.shape)} {str(array.dtype)[:60]}"


def _lazy(_: Any) -> str:
    return "(lazy)"


_DETAILS: dict[str, Callable[[Any], str]] = {
    "pandas.DataFrame": _table,
    "pandas.Series": _array,
    "polars.DataFrame": _table,
    "polars.Series": _array,
    "polars.LazyFrame": _lazy,  # even its schema may need a read
    "pyspark.DataFrame": _lazy,
    "dask.DataFrame": lambda t: f"(lazy) {_columns(t.columns, t.dtypes, len(t.columns))}",
    "dask.Series": _lazy,
    "dask.Array": lambda array: f"(lazy) {_array(array)}",
    "pyarrow.Table": lambda t: (
        f"{t.shape} {_columns(t.column_names, t.schema.types, t.num_columns)}"
    ),
    "numpy.ndarray": _array,
    "torch.Tensor": _array,
    "xarray.DataArray": lambda array: f"{dict(array.sizes)} {array.dtype}",
    "xarray.Dataset": lambda data: (
        f"{dict(data.sizes)} with {list(data.data_vars)[:_MOST_COLUMNS]}"
    ),
}
