"""Say what a definition does to the data, beside what its earlier version did.

Only what is on this machine is counted. A lazy table or a warehouse is never queried.
"""

import ast
import copy
import sqlite3
import textwrap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from importlib.util import find_spec
from numbers import Real
from typing import Any

from ctx_kernel.context.definitions import meaning, source
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Defined
from ctx_kernel.kernel.variables import name_of
from memdir.text import one_line, shorten

Measure = tuple[str, str]  # words with {} in them, and the figure that goes there

_IN_MEMORY = ("pandas.DataFrame", "polars.DataFrame")
_LOCAL_TABLES = {
    sqlite3.Connection.__name__: "SELECT name FROM sqlite_master WHERE type = 'table'",
    "DuckDBPyConnection": "SELECT table_name FROM duckdb_tables() JOIN duckdb_databases() "
    "USING (database_name) WHERE type = 'duckdb'",
}


def code_for(
    new: Defined,
    old: Defined | None,
    values: dict[str, Any],
    hidden: frozenset[str],
    columns: Sequence[str] = (),
    after: Sequence[str] = (),
    tested: Sequence[str] = (),
) -> str:
    """Write a function `_effect` that returns the effect as a line, and changes nothing.

    Given the `columns` that it needs, it takes only those, so that it rests on no others. It
    counts the rows that stay `after` the exclusions of these names, and says what becomes of those
    that have no value in a `tested` column.
    """
    old = old if old and old.version != new.version else None
    title = f"{new.name}: {meaning(new)}" + (f", was {meaning(old)}" if old else "")
    holder = _holder(new, values)
    if not holder or holder in hidden:
        why = "is private" if holder else "is not a table in memory or in a local database"
        return f"def _effect():\n    return {f'{title}; not counted, as {new.table} {why}'!r}"

    def unparsed(each: Defined) -> str:
        """Written anew, no string spans lines, so indenting it changes nothing."""
        return ast.unparse(ast.parse(source(replace(each, table="some") if columns else each)))

    is_alike = old and (old.language, old.excludes) == (new.language, new.excludes)
    data = f"{holder}[{list(columns)}]" if columns else holder
    title += f"; after {', '.join(after)}" if after else ""
    given = f"{title!r}, {data}, {new.table!r}, {new.excludes}, [{', '.join(after)}]"
    lines = [
        f"from {__name__} import compared",
        unparsed(old) if old and is_alike else f"{new.name} = None",
        f"_was = {new.name}",
        unparsed(new),
        f"return compared({given}, _was, {new.name}, {tested})",
    ]
    return "def _effect():\n" + textwrap.indent("\n".join(lines), "    ")


def compared(
    title: str, data: Any, table: str, excludes: bool, after: Any, was: Any, now: Any, tested: Any
) -> str:
    def measure(definition: Any) -> Measure:
        if isinstance(definition, str):
            return _of_sql(data, table, definition, excludes, " AND ".join(["1 = 1", *after]))
        return _of_function(staying(), definition, excludes)

    def staying() -> Any:
        return reduce(lambda rows, exclusion: exclusion(rows), after, copy.copy(data))

    try:
        words, figure = measure(now)
    except Exception as error:
        problem = f"{type(error).__name__}: {shorten(one_line(str(error)), 300)}"
        if isinstance(error, KeyError):
            problem += f". {table} has no such column"
        if not isinstance(now, str):
            problem += ". What is not a pandas formula over columns needs a whole `def`"
        raise CtxError(f"Not defined, as the code fails on {table}. {problem}.") from None
    with suppress(Exception):  # The earlier version may name a column that is gone.
        if was and (earlier := measure(was))[0] == words:
            figure = f"{earlier[1]} → {figure}"
    line = f"{title}; {words.format(figure)}"
    with suppress(Exception):  # Only pandas lets a missing value pass a test such as `!=`.
        rows = staying().reset_index(drop=True)
        gaps = rows[list(tested)].isna()
        if " of " in words and (names := " or ".join(gaps.columns[gaps.any()])):
            hit = ~rows.index.isin(now(rows).index) if excludes else now(rows)
            count, lacking = int((gaps.any(axis=1) & hit).sum()), int(gaps.any(axis=1).sum())
            line += f"; that includes {count:,} of the {lacking:,} with no {names}"
    return line


def is_in_memory(table: object) -> bool:
    return any(name_of(base) in _IN_MEMORY for base in type(table).__mro__)


def _holder(definition: Defined, values: dict[str, Any]) -> str:
    """Name the variable that has the definition's table, if counting it is free."""
    is_sql, table = definition.language == "sql", definition.table
    if is_in_memory(values.get(table)):
        return table if not is_sql or find_spec("duckdb") else ""
    for name, value in values.items() if is_sql else ():
        with suppress(Exception):  # It may be closed.
            listing = _LOCAL_TABLES[type(value).__name__]
            is_local = type(value).__module__.lstrip("_").startswith(("sqlite3", "duckdb"))
            if is_local and table.lower() in (x[0].lower() for x in _rows(value, listing)):
                return name
    return ""


def _of_function(table: Any, function: Callable[[Any], Any], excludes: bool) -> Measure:
    result, rows = function(copy.copy(table)), len(table)
    if excludes:
        if not isinstance(result, type(table)):
            raise TypeError("an exclusion must return the rows that stay")
        return f"{{}} of {rows:,} rows left out", f"{rows - len(result):,}"
    if isinstance(result, Real | str) or getattr(result, "shape", None) == ():
        return "{}", _figure(result)
    kind = str(getattr(result, "dtype", "")).lower()
    if len(result) != rows or not kind:
        return "{} rows", f"{len(result):,}"
    if kind.startswith("bool"):
        return f"{{}} of {rows:,} rows", f"{int(result.sum()):,}"
    if kind.startswith(("int", "uint", "float", "double")):
        return "mean {}", _figure(result.mean())
    return "{} distinct values", f"{len(set(result)):,}"


def _of_sql(data: Any, table: str, sql: str, excludes: bool, where: str) -> Measure:
    if type(data).__name__ not in _LOCAL_TABLES:
        import duckdb

        data = duckdb.from_arrow(data) if hasattr(data, "to_arrow") else duckdb.from_df(data)
    name = '"' + table.replace('"', '""') + '"'
    query = f"SELECT {sql} AS v FROM {name} WHERE {where}"
    query = f"SELECT v, count(*) FROM ({query}) GROUP BY v LIMIT 4"
    counts = dict(
        data.query(table, query).fetchall() if hasattr(data, "alias") else _rows(data, query)
    )
    if (rows := sum(counts.values())) == 1 and not excludes:
        return "{}", _figure(next(iter(counts)))
    if counts.keys() <= {0, 1, None}:
        return f"{{}} of {rows:,} rows{' left out' * excludes}", f"{counts.get(not excludes, 0):,}"
    return "a value for each row", ""


def _rows(connection: Any, query: str) -> list[Any]:
    """Use a cursor of our own, since the user's may have rows left to fetch."""
    return [tuple(row) for row in connection.cursor().execute(query).fetchall()]


def _figure(value: Any) -> str:
    if not isinstance(value, Real):
        return shorten(one_line(str(value)), 60)
    number = float(value)
    return f"{number:,.2f}".removesuffix(".00") if abs(number) >= 100 else f"{number:.4g}"
