"""The functions that execute SQL, in each driver that we know and in SQLAlchemy for the rest."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from ctx_kernel.journal.accesses import Access, Action
from ctx_kernel.kernel.effects import files, sql
from ctx_kernel.kernel.effects.drivers import (
    ALCHEMY,
    CHANGES_CATALOG,
    DUCKDB,
    ENDS_TRANSACTION,
    PSYCOPG,
    SPARK,
    SQLITE,
    Driver,
    views,
)
from ctx_kernel.kernel.effects.hooks import Hook, HookedCall, route
from ctx_kernel.kernel.effects.watch import Watch

_SQL_NAMES = ("query", "sql", "statement", "sql_query", "dml", "sqlQuery")
_OWN_TABLES = ("sqlite_", "pg_", "information_schema.", "duckdb_")


class _Sql(Hook):
    """Watches a function that executes `text`, or else the SQL that it is given."""

    kind = "table"

    def __init__(self, place: str, driver: Driver, position: int = 1, text: str = "") -> None:
        super().__init__(place, self._accesses, as_caller=driver is DUCKDB and not text)
        self._driver, self._position, self._text = driver, position, text

    def _statements(self, call: HookedCall) -> tuple[sql.Statement, ...]:
        given = self._text or call.given(self._position, *_SQL_NAMES)
        if hasattr(given, "as_string"):  # psycopg's composed query
            given = given.as_string(call.args[0])
        text = given.decode() if isinstance(given, bytes) else getattr(given, "query", given)
        return sql.statements(text)

    def _accesses(self, call: HookedCall) -> Iterator[Access]:
        connection, statements = self._driver.connection(call), self._statements(call)
        if watch := Watch.current:
            ends = any(x.verb in ENDS_TRANSACTION for x in statements)
            if not self._driver.in_transaction(connection):
                watch.end_transaction(id(connection), committed=True)
            elif ends and self._driver.has_failed(connection):
                watch.end_transaction(id(connection), committed=False)
            elif ends and watch.guard and id(connection) in watch.left_open:
                yield Access("table", "", "unknown")  # It decides the fate of earlier writes.
        # The catalog that we know is out of date for whatever follows an ATTACH in one script.
        is_sure = CHANGES_CATALOG.isdisjoint(x.verb for x in statements)
        for use in (x for statement in statements for x in statement.uses):
            if use.is_file:
                yield from files.accesses(use.name, use.action, call.through)
            elif not is_sure:
                yield Access("table", use.name, use.action)
            elif use.action != "read" or not use.name.startswith(_OWN_TABLES):
                table = self._driver.table(connection, use.name, use.action, use.is_temporary)
                if use.is_view:
                    views.add((table.database, table.name))
                elif use.action in ("created", "overwritten"):
                    views.discard((table.database, table.name))
                yield table

    def note(self, watch: Watch, call: HookedCall, accesses: list[Access], failed: bool) -> None:
        driver, statements = self._driver, self._statements(call)
        if failed and len(statements) == 1 and self._name != "executemany":
            return
        if failed:  # A script or a batch may have done any part of its work.
            accesses = [replace(x, action="unknown") if x.writes else x for x in accesses]
        connection, rows = driver.connection(call), -1
        for statement in statements:
            driver.saw(connection, statement.verb)
        if verbs := {x.verb for x in statements} & ENDS_TRANSACTION:
            is_undone = len(statements) == 1 and verbs <= {"rollback", "abort"}
            watch.end_transaction(id(connection), committed=not is_undone)
        known_writes = sum(x.action not in ("read", "unknown") for x in accesses)
        if watch.guard and len(statements) == known_writes == 1:
            with suppress(Exception):
                rows = driver.rows(call)
        within = id(connection) if driver.in_transaction(connection) else 0
        watch.note(accesses, rows if rows >= 0 else None, within)


class _Exit(_Sql):
    """A `with` block commits, or rolls back after an error. psycopg's may be only a savepoint."""

    def _statements(self, call: HookedCall) -> tuple[sql.Statement, ...]:
        block, error = call.args[:2]
        if getattr(block, "savepoint_name", None):
            return ()
        is_undone = error or getattr(block, "force_rollback", False)
        return sql.statements("rollback" if is_undone else "commit")


class _DuckdbConnect(Hook):
    def note(self, watch: Watch, call: HookedCall, accesses: list[Access], failed: bool) -> None:
        DUCKDB.opened.update([] if failed else [call.result])


def _spark_hooks() -> Iterator[Hook]:
    """A writer keeps its mode in the JVM, so what it does to a file that exists is not known."""
    writer = "pyspark.sql.readwriter:DataFrameWriter."
    yield _Sql("pyspark.sql.session:SparkSession.sql", SPARK)
    yield Hook("pyspark.sql.session:SparkSession.table", partial(SPARK.named, "read"))
    yield Hook(f"{writer}insertInto", partial(SPARK.named, "appended"))
    yield Hook(f"{writer}saveAsTable", partial(SPARK.named, "unknown"))
    yield Hook(f"{writer}jdbc", _unwatched_connection)
    for name in ("save", "parquet", "csv", "json", "orc", "text"):
        yield Hook(writer + name, partial(files.writing, 1, action="unknown"))


class _AlchemyEvents(_Sql):
    """For the drivers that have no hooks of their own."""

    def install(self) -> None:
        alchemy = sys.modules["sqlalchemy"]
        self._prepared: WeakKeyDictionary[Any, tuple[Watch, list[Access]]] = WeakKeyDictionary()
        alchemy.event.listen(alchemy.engine.Engine, "before_cursor_execute", self._before)
        alchemy.event.listen(alchemy.engine.Engine, "after_cursor_execute", self._after)

    def _before(self, connection: Any, cursor: Any, *rest: Any) -> None:
        watch = None if is_watched(cursor) else Watch.current
        if watch and (through := route(sys._getframe(1), watch)) is not None:
            call = HookedCall((connection, cursor, *rest), {}, through)
            self._prepared[connection] = watch, self.prepare(watch, call)

    def _after(self, connection: Any, cursor: Any, *rest: Any) -> None:
        if self._prepared and (prepared := self._prepared.pop(connection, None)):
            with suppress(Exception):
                self.note(
                    prepared[0],
                    HookedCall((connection, cursor, *rest), {}, set()),
                    prepared[1],
                    False,
                )


def _unwatched_connection(call: HookedCall) -> list[Access]:
    return [] if "sqlalchemy" in call.through else [Access("table", "", "unknown")]


def is_watched(handle: object) -> bool:
    """Say whether the hooks see what this connection or cursor executes."""
    return any(x.__module__.partition(".")[0] in _WATCHED for x in type(handle).__mro__)


_WATCHED = {"sqlite3", "duckdb", "_duckdb", "duckdb_engine", "psycopg", "sqlalchemy", "sql"}
_EXECUTE = ("execute", "executemany", "executescript")
_ENDINGS = {"commit": "commit", "rollback": "rollback", "close": "rollback"}  # with their SQL


def _duckdb_hooks() -> Iterator[Hook]:
    for position, owner in enumerate(("duckdb:", "duckdb:DuckDBPyConnection.")):
        for name in ("execute", "executemany", "sql", "query", "from_query", "query_appender"):
            yield _Sql(owner + name, DUCKDB, position)
        for name, text in ({"begin": "begin"} | _ENDINGS).items():
            yield _Sql(owner + name, DUCKDB, text=text)
        for name in ("read_csv", "read_json", "read_parquet", "from_csv_auto", "from_parquet"):
            yield Hook(owner + name, partial(files.reading, position))
        for name in ("table", "view"):
            yield Hook(owner + name, partial(DUCKDB.named, "read", position), as_caller=True)
        for name in ("append", "appender"):
            yield Hook(owner + name, partial(DUCKDB.named, "appended", position))
    yield Hook("duckdb:register", DUCKDB.registered)
    yield _DuckdbConnect("duckdb:connect", lambda call: ())
    relation = "duckdb:DuckDBPyRelation."
    for name in ("to_csv", "write_csv", "to_parquet", "write_parquet"):
        yield Hook(relation + name, partial(files.writing, 1))
    actions: dict[Action, str] = {
        "created": "create to_table",
        "overwritten": "create_view to_view",
        "appended": "insert insert_into",
        "updated": "update",
    }
    for action, names in actions.items():
        yield from (Hook(relation + x, partial(DUCKDB.by_relation, action)) for x in names.split())


HOOKS = [
    *(_Sql(f"sqlite3:{x}.{name}", SQLITE) for x in ("Connection", "Cursor") for name in _EXECUTE),
    *(_Sql(f"sqlite3:Connection.{x}", SQLITE, text=text) for x, text in _ENDINGS.items()),
    _Exit("sqlite3:Connection.__exit__", SQLITE),
    Hook("sqlite3:Connection.backup", SQLITE.backup),
    *_duckdb_hooks(),
    *_spark_hooks(),
    *(_Sql(f"psycopg:Cursor.{name}", PSYCOPG) for name in (*_EXECUTE, "copy", "stream")),
    *(_Sql(f"psycopg:AsyncCursor.{name}", PSYCOPG) for name in (*_EXECUTE, "copy")),
    _Sql("psycopg:ServerCursor.execute", PSYCOPG),
    *(_Sql(f"psycopg:Connection.{x}", PSYCOPG, text=text) for x, text in _ENDINGS.items()),
    _Exit("psycopg:Transaction.__exit__", PSYCOPG),
    # These connect in native code, where no socket is seen.
    *(Hook(f"{x}:connect", _unwatched_connection) for x in ("psycopg2", "pyodbc", "MySQLdb")),
    _AlchemyEvents("sqlalchemy:", ALCHEMY, 2),
]
