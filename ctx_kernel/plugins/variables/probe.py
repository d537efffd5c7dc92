"""Describe a value without computing anything that is lazy.

This file's source is sent to the kernel, which may be remote, older, and without ctx-kernel.
So it imports nothing of ours, and calls `repr` only on types where that is known to be cheap.
"""

from __future__ import annotations

import importlib.util
import inspect
import random
import reprlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

_MOST_COLUMNS = 100
_MOST_VALUES = 10_000_000  # beyond that, the slow figures are of a sample
_SAMPLE_ROWS = 100_000
_PLAIN_MODULES = ("datetime", "decimal", "fractions", "pathlib", "uuid")
_PLAIN_TYPES = (bool, float, complex, range, type(None))


def report(value: Any, columns: list[str]) -> str:
    lines = [_type_of(value)]
    try:
        is_result = lines[0] == "sql.ResultSet"
        describe = _result_set if is_result else _table if _is_tabular(value) else _other
        for line in describe(value, columns):
            lines.append(line)
    except Exception as error:
        lines.append(f"No more can be told ({type(error).__name__}: {error}). Use python.")
    return "\n".join(lines)


def _library(value: Any) -> str:
    return str(type(value).__module__).partition(".")[0]


def _type_of(value: Any) -> str:
    own = _library(value) in ("builtins", "__main__")
    return type(value).__name__ if own else f"{_library(value)}.{type(value).__name__}"


def _is_tabular(value: Any) -> bool:
    kinds = {"DataFrame", "LazyFrame", "Series", "Table", "ChunkedArray", "DuckDBPyRelation"}
    is_dask_series = _type_of(value) == "dask.Series"  # narwhals does not take one
    return not is_dask_series and any(kind.__name__ in kinds for kind in type(value).__mro__)


def _table(native: Any, wanted: list[str]) -> Iterator[str]:
    import narwhals as nw

    if _library(native) == "pandas":
        native = _as_plain_columns(native)
    table = nw.from_native(native, allow_series=True)
    table = table.to_frame() if isinstance(table, nw.Series) else table
    schema = table.collect_schema()
    if missing := set(wanted) - set(map(str, schema)):
        yield f"No such columns: {sorted(missing)}"
    names = [name for name in schema if str(name) in wanted or not wanted]
    if len(names) > _MOST_COLUMNS:
        yield f"Only the first {_MOST_COLUMNS} columns are shown. Name others in `columns`."
        del names[_MOST_COLUMNS:]
    if isinstance(table, nw.LazyFrame):
        yield f"Lazy, so nothing was computed and the rows are not counted. {len(schema)} columns:"
        yield from (f"{name!r} {schema[name]}" for name in names)
        return
    yield f"{len(table):,} rows, {len(schema):,} columns"
    if len(table) * len(names) > _MOST_VALUES:
        yield f"A figure marked ~ is of {_SAMPLE_ROWS:,} random rows only. The rest are exact."
        chance = random.Random(0)  # so that a replay gives the same figures
        drawn = sorted(chance.sample(range(len(table)), _SAMPLE_ROWS))
        sample = table[drawn, [list(schema).index(name) for name in names]]
    else:
        sample = table
    for name in names:
        figures = _statistics(table.get_column(name), sample.get_column(name))
        yield f"{name!r} {schema[name]}: {', '.join(figures)}"
    rows = zip(*(table.get_column(name).head(5).to_list() for name in names))  # noqa: B905
    yield "First rows:"
    yield from (" | ".join(map(_cell, row)) for row in rows)


def _result_set(result: Any, wanted: list[str]) -> Iterator[str]:
    """Profile the rows that jupysql has fetched, or would fetch to show the result."""
    connection = result._conn
    is_shared = connection.dialect == "duckdb" and not connection.is_dbapi_connection
    # In these cases jupysql gets more rows by running the query again.
    runs_again = is_shared and not connection._result_sets.is_last(result)
    runs_again |= result._closed or hasattr(result._sqlaproxy, "dataframe")
    if not runs_again and result._config.displaylimit:
        result.fetch_for_repr_if_needed()
    rows, names = list(map(tuple, result._results)), result.field_names
    if result._done_fetching() and names and importlib.util.find_spec("pandas"):
        table = importlib.import_module("pandas").DataFrame(rows, columns=names)
        yield from _table(table, wanted)
        return
    if not result._done_fetching():
        yield "Not all rows are fetched, so they are not counted. Its DataFrame() has them all."
    yield f"{len(names)} columns: {', '.join(map(repr, names))}"
    yield "First rows:"
    yield from (" | ".join(map(_cell, row)) for row in rows[:10])


def _as_plain_columns(data: Any) -> Any:
    """Narwhals neither sees an index nor takes two columns of one name."""
    table = data.to_frame() if data.ndim == 1 else data
    if any(table.index.names) or table.index.dtype.kind != "i":
        table = table.reset_index(allow_duplicates=True)
    if table.columns.is_unique:
        return table
    return table.set_axis([f"{name}#{n}" for n, name in enumerate(table.columns)], axis=1)


def _statistics(column: Any, sample: Any) -> Iterator[str]:
    mark = "~" if len(sample) < len(column) else ""
    missing, sample = column.null_count(), sample.drop_nulls()
    if mark and len(column) - missing <= _SAMPLE_ROWS:  # A sample could miss every value.
        mark, sample = "", column.drop_nulls()

    def commonest() -> str:
        counts = sample.rename("value").value_counts(sort=True).head(3).rows()
        return " and ".join(f"{_cell(value)} ({count:,})" for value, count in counts)

    measures: dict[str, Callable[[], Any]] = {f"{mark}distinct": sample.n_unique}
    if column.dtype.is_numeric() or column.dtype.is_temporal():
        measures.update(min=column.min, max=column.max)
    else:
        measures[f"{mark}commonest"] = commonest
    if column.dtype.is_numeric():
        measures.update({"mean": column.mean, f"{mark}median": sample.median})
        measures[f"{mark}std"] = sample.std
    yield f"missing {missing:,}"
    for name, measure in measures.items() if len(sample) else ():
        with suppress(Exception):  # such as counting lists, which cannot be hashed
            found = measure()
            yield f"{name} {found:.8g}" if isinstance(found, float) else f"{name} {found}"


def _cell(value: Any) -> str:
    return _BriefRepr().repr(value) if _library(value) != "pandas" else str(value)[:200]


def _other(value: Any, wanted: list[str]) -> Iterator[str]:
    brief = _BriefRepr()
    if _library(value) == "dask" and hasattr(type(value), "dtype"):
        shape = f", shape {value.shape}" if _type_of(value) == "dask.Array" else ""
        yield f"Lazy, so nothing was computed. {value.dtype}{shape}, {value.npartitions} partitions"
    elif _type_of(value) == "numpy.ndarray":
        yield f"shape {value.shape}, {value.dtype}"
        if value.size and value.dtype.kind in "biuf":
            yield f"min {value.min()}, max {value.max()}, mean {value.mean():.8g}"
        yield f"First values: {brief.repr(value.flat[:20].tolist())}"
    elif inspect.isroutine(value) or inspect.isclass(value) or inspect.ismodule(value):
        if callable(value):
            with suppress(TypeError, ValueError):
                yield f"Takes ({', '.join(inspect.signature(value).parameters)})"
        yield inspect.getdoc(value) or "It has no docstring."
    elif isinstance(value, (str, bytes, list, tuple, dict, set, frozenset)):
        yield f"length {len(value):,}: {brief.repr(value)}"
    elif (shown := brief.repr(value)) != f"<{_type_of(value)}>":
        yield shown
    else:
        own = {
            name: each for name, each in getattr(value, "__dict__", {}).items() if name[0] != "_"
        }
        yield from (f".{name} = {brief.repr(each)}" for name, each in own.items())
        if offered := [name for name in dir(type(value)) if name[0] != "_"]:
            yield f"Its class offers: {', '.join(offered)}"


class _BriefRepr(reprlib.Repr):
    def __init__(self) -> None:
        super().__init__()
        self.maxlevel = 3
        self.maxlist = self.maxtuple = self.maxdict = self.maxset = self.maxfrozenset = 20

    def repr_str(self, x: str, level: int) -> str:
        # Cut between words, because half a secret would not be recognised and masked.
        room = 2000 if level == self.maxlevel else 200
        return repr(x) if len(x) <= room else f"{' '.join(x[:room].split(' ')[:-1])!r}…"

    def repr_instance(self, x: Any, level: int) -> str:
        for kind in (dict, list, tuple, set):
            if isinstance(x, kind):
                return str(getattr(self, f"repr_{kind.__name__}")(x, level))
        if type(x) in _PLAIN_TYPES or _library(x) in _PLAIN_MODULES:
            return repr(x)
        if _is_tabular(x) and _library(x) in ("pandas", "polars") and hasattr(type(x), "shape"):
            columns = list(getattr(x, "columns", []))[:_MOST_COLUMNS] if len(x.shape) == 2 else ""
            return f"<{_type_of(x)} {x.shape} {columns}>"
        is_number = any(kind.__name__ == "generic" for kind in type(x).__mro__)
        return str(x) if _library(x) == "numpy" and is_number else f"<{_type_of(x)}>"
