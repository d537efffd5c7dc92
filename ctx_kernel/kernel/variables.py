"""Describe a value in a line: its type, shape and columns.

Only attributes known to be cheap are read, and only of known types: on anything else even `len`
or `repr` may start a query.
"""

import inspect
from collections.abc import Callable, Collection, Iterable
from itertools import islice, repeat
from types import FunctionType, ModuleType
from typing import Any

_MOST_COLUMNS = 60
_MOST_NESTED = 12
_LONGEST_VALUE = 80
SCALARS = {
    *(
        f"builtins.{name}"
        for name in ("bool", "int", "float", "complex", "str", "NoneType", "range")
    ),
    *(f"datetime.{name}" for name in ("date", "datetime", "time", "timedelta")),
    *("decimal.Decimal", "fractions.Fraction", "pandas.Timestamp", "pandas.Timedelta"),
    *("pandas.Period", "pathlib.PosixPath", "pathlib.WindowsPath"),
}


def users_own(shell: Any) -> dict[str, Any]:
    """The namespace without IPython's own names."""
    hidden = shell.user_ns_hidden
    return {
        name: value
        for name, value in list(shell.user_ns.items())
        if type(name) is str and name.isidentifier() and not name.startswith("__")
        if not (name in hidden and hidden[name] is value)
    }


def visible(shell: Any) -> dict[str, Any]:
    return {name: value for name, value in users_own(shell).items() if name[0] != "_"}


def describe(value: Any, with_members: bool = False) -> str:
    """`with_members` also describes the tables in a container, which must not be private."""
    try:
        return _described(value) + (_nested_tables(value) if with_members else "")
    except Exception:  # a half-built object, or another version of its library
        return _kind_of(value)


def outline(value: Any) -> str:
    """Describe only the value's type and size."""
    return describe(value).partition(" with ")[0]


def small_value(value: Any) -> str:
    """Write a small value as code, or return nothing. Never call this on a private value."""
    try:
        text = _literal(value, depth=2)
    except Exception:
        return ""
    return text if len(text) <= _LONGEST_VALUE else ""


def name_of(kind: type) -> str:
    """Return a type's package and name without going through its metaclass, which may raise."""
    module, name = (vars(type)[key].__get__(kind) for key in ("__module__", "__name__"))
    return f"{str(module).partition('.')[0]}.{name}"


def _described(value: Any) -> str:
    kind = type(value)
    if kind is ModuleType:
        return f"module {value.__name__}"
    if kind is FunctionType:
        return f"function({', '.join(_parameters(value))})"
    if kind in (list, tuple, dict, set, frozenset, str, bytes):
        return f"{kind.__name__} of length {len(value):,}"
    if issubclass(kind, type):
        return "class"
    details = next(filter(None, (_DETAILS.get(name_of(base)) for base in kind.__mro__)), None)
    return f"{name_of(kind)} {details(value)}" if details else _kind_of(value)


def _kind_of(value: Any) -> str:
    return name_of(type(value)).removeprefix("builtins.").removeprefix("__main__.")


def _parameters(function: Any) -> Iterable[str]:
    try:
        return inspect.signature(function).parameters
    except (TypeError, ValueError):  # it wraps a built-in function
        return inspect.signature(function, follow_wrapped=False).parameters


def _nested_tables(container: Any) -> str:
    """Describe the tables in a container, such as the sheets of a workbook."""
    if type(container) not in (dict, list, tuple):
        return ""
    items = container.items() if type(container) is dict else enumerate(container)
    tables = [
        f"[{small_value(key) or '…'}] {describe(item)}"
        for key, item in islice(items, _MOST_NESTED)
        if name_of(type(item)) in _DETAILS
    ]
    more = "; …" if len(container) > _MOST_NESTED else ""
    return f" with {'; '.join(tables)}{more}" if tables else ""


def _literal(value: Any, depth: int) -> str:
    kind = type(value)
    if any(name_of(base) == "numpy.generic" for base in kind.__mro__):
        return _literal(value.item(), depth)
    if kind in (list, tuple, set, dict) and depth and len(value) <= _MOST_NESTED:
        parts = [*value.keys(), *value.values()] if kind is dict else value
        if all(_literal(part, depth - 1) for part in parts):
            return repr(value)
    is_long = kind is str and len(value) > _LONGEST_VALUE
    return repr(value) if name_of(kind) in SCALARS and not is_long else ""


def _columns(names: Iterable[Any], types: Iterable[Any], count: int) -> str:
    pairs = islice(zip(names, types, strict=False), _MOST_COLUMNS)
    shown = ", ".join(f"{repr(name)[:60]} {str(dtype)[:30]}".strip() for name, dtype in pairs)
    more = f" and {count - _MOST_COLUMNS:,} more" if count > _MOST_COLUMNS else ""
    return f"with columns {shown}{more}"


def _table(table: Any) -> str:
    return f"{table.shape} {_columns(table.columns, table.dtypes, table.shape[1])}"


def _array(array: Any) -> str:
    return f"{tuple(array.shape)} {str(array.dtype)[:60]}"


def _lazy(_: Any) -> str:
    return "(lazy)"


def _lazy_table(names: Collection[Any], types: Iterable[Any]) -> str:
    return f"(lazy) {_columns(names, types, len(names))}"


def _relation(relation: Any) -> str:
    # From DuckDB 2, `columns` binds the query again after any change to the catalog.
    return _lazy_table(*getattr(relation, "_schema", None) or (relation.columns, relation.types))


def _spark(table: Any) -> str:
    """Spark Connect would have to ask its server for the schema."""
    return _lazy_table(*zip(*table.dtypes, strict=True)) if "_jdf" in vars(table) else "(lazy)"


_DETAILS: dict[str, Callable[[Any], str]] = {
    "pandas.DataFrame": _table,
    "pandas.Series": _array,
    "polars.DataFrame": _table,
    "polars.Series": _array,
    "polars.LazyFrame": _lazy,  # even its schema may need a read
    "pyspark.DataFrame": _spark,
    "duckdb.DuckDBPyRelation": _relation,
    "_duckdb.DuckDBPyRelation": _relation,
    "ibis.Table": lambda t: _lazy_table(t.schema().names, t.schema().types),
    "sql.ResultSet": lambda t: _columns(t.field_names, repeat(""), len(t.field_names)),
    "dask.DataFrame": lambda t: _lazy_table(t.columns, t.dtypes),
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
