"""The functions that execute SQL, in each driver that we know and in SQLAlchemy for the rest."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from ctx_kernel.journal.accesses import IN_MEMORY, Access, Action
from ctx_kernel.kernel.effects import files, sql
from ctx_kernel.kernel.effects.hooks import Hook, HookedCall, route
from ctx_kernel.kernel.effects.watch import Watch

_SQL_NAMES = ("query", "sql", "statement", "sql_query", "dml", "sqlQuery")
_CHANGES_CATALOG = {"attach", "detach", "use"}
_ENDS_TRANSACTION = {"commit", "end", "rollback", "abort"}
_SCHEMA = "."  # In a catalog, this is the key of the schema in use, if that is not the usual one.
_OWN_TABLES = ("sqlite_", "pg_", "information_schema.", "duckdb_")
views: set[tuple[str, str]] = set()  # those that this kernel has made, by database and name


class Driver:
    """What has to be known of a library's connections. A `handle` is one, or a cursor of one."""

    def __init__(self) -> None:
        self._catalogs: WeakKeyDictionary[Any, dict[str, str]] = WeakKeyDictionary()

    def connection(self, call: HookedCall) -> Any:
        return getattr(call.args[0], "connection", call.args[0])

    def catalog(self, connection: Any) -> dict[str, str]:
        """Map the names of the attached databases to their places. "" is the one in use."""
        raise NotImplementedError

    def in_transaction(self, connection: Any) -> bool:
        return bool(connection.in_transaction)

    def has_failed(self, connection: Any) -> bool:
        """Whether an error has doomed its transaction, so that a commit only rolls back."""
        return False

    def rows(self, call: HookedCall) -> int:
        return int(call.args[0].rowcount)

    def saw(self, connection: Any, verb: str) -> None:
        if verb in _CHANGES_CATALOG:
            self._catalogs.pop(connection, None)

    def table(
        self, connection: Any, name: str, action: Action, is_temporary: bool | None = None
    ) -> Access:
        catalog = self._known(connection)
        if is_temporary:
            catalog[f"temp.{name}"] = IN_MEMORY
        prefix, _, rest = name.partition(".")
        temporary = name if prefix == "temp" else f"temp.{name}"
        if temporary in catalog and is_temporary is not False:
            name, place = temporary, IN_MEMORY
            if action == "dropped":  # The name now means the table that this one hid.
                del catalog[name]
        elif rest and prefix in catalog:
            name, place = sql.table_name(rest), catalog[prefix]
        else:
            place = catalog[""]
            if _SCHEMA in catalog and name and not rest:
                name = f"{catalog[_SCHEMA]}.{name}"
        if place == IN_MEMORY and action == "overwritten" and self._lacks(connection, name):
            action = "created"
        return Access("table", name, action, database=place, remote="://" in place)

    def _known(self, connection: Any) -> dict[str, str]:
        if connection not in self._catalogs:
            self._catalogs[connection] = self.catalog(connection)
        return self._catalogs[connection]

    def _lacks(self, connection: Any, name: str) -> bool:
        return False


class _Sql(Hook):
    """Watches a function that executes `text`, or else the SQL that it is given."""

    kind = "table"

    def __init__(self, place: str, driver: Driver, position: int = 1, text: str = "") -> None:
        super().__init__(place, self._accesses, as_caller=driver is _DUCKDB and not text)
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
            ends = any(x.verb in _ENDS_TRANSACTION for x in statements)
            if not self._driver.in_transaction(connection):
                watch.end_transaction(id(connection), committed=True)
            elif ends and self._driver.has_failed(connection):
                watch.end_transaction(id(connection), committed=False)
            elif ends and watch.guard and id(connection) in watch.left_open:
                yield Access("table", "", "unknown")  # It decides the fate of earlier writes.
        # The catalog that we know is out of date for whatever follows an ATTACH in one script.
        is_sure = _CHANGES_CATALOG.isdisjoint(x.verb for x in statements)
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
        if verbs := {x.verb for x in statements} & _ENDS_TRANSACTION:
            is_undone = len(statements) == 1 and verbs <= {"rollback", "abort"}
            watch.end_transaction(id(connection), committed=not is_undone)
        known_writes = sum(x.action not in ("read", "unknown") for x in accesses)
        if watch.guard and len(statements) == known_writes == 1:
            with suppress(Exception):
                rows = driver.rows(call)
        within = id(connection) if driver.in_transaction(connection) else 0
        watch.note(accesses, rows if rows >= 0 else None, within)


class _Catalog(dict[str, str]):
    """Unlike a plain dict, it can be referred to weakly."""


class _Sqlite(Driver):
    def __init__(self) -> None:
        self._by_id: WeakValueDictionary[int, _Catalog] = WeakValueDictionary()

    def catalog(self, connection: Any) -> dict[str, str]:
        cursor = sys.modules["sqlite3"].Cursor(connection)  # which has no `row_factory`
        listed = cursor.execute("pragma database_list").fetchall()
        found = {_text(name).lower(): _text(path) or IN_MEMORY for _, name, path in listed}
        return found | {"": found["main"], "temp": IN_MEMORY}

    def in_transaction(self, connection: Any) -> bool:
        with suppress(sys.modules["sqlite3"].ProgrammingError):  # It has been closed.
            return super().in_transaction(connection)
        return False

    def rows(self, call: HookedCall) -> int:
        """With RETURNING, the count stays at 0 until the last row has been fetched."""
        return -1 if call.result.description else int(call.result.rowcount)

    def saw(self, connection: Any, verb: str) -> None:
        if verb in _CHANGES_CATALOG:
            self._known(connection).clear()

    def _known(self, connection: Any) -> dict[str, str]:
        if (known := self._by_id.get(id(connection))) is None:
            # A connection takes no weak reference or attribute, but keeps a collation while open.
            known = self._by_id[id(connection)] = _Catalog()
            connection.create_collation("ctx_kernel", known.get)
        known.update({} if known else self.catalog(connection))
        return known

    def backup(self, call: HookedCall) -> list[Access]:
        return [self.table(call.given(1, "target"), "", "overwritten")]


class _Exit(_Sql):
    """A `with` block commits, or rolls back after an error. psycopg's may be only a savepoint."""

    def _statements(self, call: HookedCall) -> tuple[sql.Statement, ...]:
        block, error = call.args[:2]
        if getattr(block, "savepoint_name", None):
            return ()
        is_undone = error or getattr(block, "force_rollback", False)
        return sql.statements("rollback" if is_undone else "commit")


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value  # as `text_factory` decides


class _Duckdb(Driver):
    def __init__(self) -> None:
        super().__init__()
        self._in_transaction: WeakSet[Any] = WeakSet()
        self._switched: WeakSet[Any] = WeakSet()  # by USE, which a cursor does not follow
        self.opened: WeakSet[Any] = WeakSet()

    def connection(self, call: HookedCall) -> Any:
        duckdb = sys.modules["duckdb"]
        if call.args and isinstance(call.args[0], duckdb.DuckDBPyConnection):
            return call.args[0]
        # Unless it is held, this is a new object each time, and what we know of it would be lost.
        self._default = duckdb.default_connection()
        return call.kwargs.get("connection") or self._default

    def catalog(self, connection: Any) -> dict[str, str]:
        with connection.cursor() as cursor:  # The connection itself may hold a result.
            listed = "select database_name, path, type from duckdb_databases()"
            found = {x.lower(): _place(*rest) for x, *rest in cursor.execute(listed).fetchall()}
            asked = connection if connection in self._switched else cursor
            [in_use] = asked.sql("select current_database(), current_schema()").fetchall()
        database, schema = map(str.lower, in_use)
        return found | {"": found[database]} | ({} if schema == "main" else {_SCHEMA: schema})

    def in_transaction(self, connection: Any) -> bool:
        return connection in self._in_transaction

    def rows(self, call: HookedCall) -> int:
        """`sql` and `query` return a relation, and leave the count of an earlier `execute`."""
        return int(call.result.rowcount) if call.result is self.connection(call) else -1

    def saw(self, connection: Any, verb: str) -> None:
        if verb in _CHANGES_CATALOG:  # Cursors share what is attached.
            self._catalogs.clear()
            self._switched.update([connection] if verb == "use" else [])
        elif verb in ("begin", "start"):
            self._in_transaction.add(connection)
        elif verb in _ENDS_TRANSACTION:
            self._in_transaction.discard(connection)

    def _lacks(self, connection: Any, name: str) -> bool:
        with connection.cursor() as cursor:
            listed = "select 1 from information_schema.tables where lower(table_name) = ?"
            return not cursor.execute(listed, [name.rpartition(".")[2]]).fetchall()

    def named(self, action: Action, position: int, call: HookedCall) -> list[Access]:
        name = sql.table_name(call.given(position, "table_name", "table", "view_name"))
        return [self.table(self.connection(call), name, action)]

    def registered(self, call: HookedCall) -> list[Access]:
        """The default connection is in no variable, so nothing else shows that it has changed."""
        name = sql.table_name(call.given(0, "view_name"))
        return [self.table(self.connection(call), name, "created", is_temporary=True)]

    def by_relation(self, action: Action, call: HookedCall) -> list[Access]:
        """A relation does not tell its connection, so its database is known if all have one."""
        places = set[str]()
        for connection in [*self.opened, *self._catalogs] or [self.connection(call)]:
            with suppress(Exception):  # It may have been closed.
                places.add(self.table(connection, "", "read").database)
        name = call.given(1, "table_name", "view_name")
        name = name if isinstance(name, str) else call.args[0].alias
        place = places.pop() if len(places) == 1 and "." not in name else ""
        views.update([(place, sql.table_name(name))] if action == "overwritten" else [])
        return [Access("table", sql.table_name(name), action, database=place)]


class _DuckdbConnect(Hook):
    def note(self, watch: Watch, call: HookedCall, accesses: list[Access], failed: bool) -> None:
        _DUCKDB.opened.update([] if failed else [call.result])


def _place(path: str | None, kind: str) -> str:
    if kind in ("duckdb", "sqlite") and (path or IN_MEMORY).startswith(IN_MEMORY):
        return IN_MEMORY
    # Any other path is a connection string, which may hold a password.
    return str(Path(path).resolve()) if path and os.path.isfile(path) else f"{kind}://"  # noqa: PTH113


class _Psycopg(Driver):
    def catalog(self, connection: Any) -> dict[str, str]:
        info = connection.info
        return {"": f"postgresql://{info.host}:{info.port}/{info.dbname}"}

    def in_transaction(self, connection: Any) -> bool:
        return bool(connection.info.transaction_status)

    def has_failed(self, connection: Any) -> bool:
        return bool(connection.info.transaction_status.name == "INERROR")

    def rows(self, call: HookedCall) -> int:
        """COPY and an asynchronous cursor return before their statement has run."""
        return super().rows(call) if call.result in (None, call.args[0]) else -1


class _Alchemy(Driver):
    def connection(self, call: HookedCall) -> Any:
        return call.args[0]

    def catalog(self, connection: Any) -> dict[str, str]:
        url = connection.engine.url
        host = f"{url.host or ''}{f':{url.port}' if url.port else ''}"
        return {"": f"{url.get_backend_name()}://{host}/{url.database or ''}"}

    def in_transaction(self, connection: Any) -> bool:
        return False  # It may be set to commit each statement, so no rollback is counted on.

    def rows(self, call: HookedCall) -> int:
        return int(call.args[1].rowcount)


class _Spark(_Alchemy):
    def catalog(self, connection: Any) -> dict[str, str]:
        return {"": "spark://"}

    def named(self, action: Action, call: HookedCall) -> list[Access]:
        name = sql.table_name(call.given(1, "name", "tableName", default=""))
        return [Access("table", name, action, database="spark://", remote=True)]


def _spark_hooks() -> Iterator[Hook]:
    """A writer keeps its mode in the JVM, so what it does to a file that exists is not known."""
    spark, writer = _Spark(), "pyspark.sql.readwriter:DataFrameWriter."
    yield _Sql("pyspark.sql.session:SparkSession.sql", spark)
    yield Hook("pyspark.sql.session:SparkSession.table", partial(spark.named, "read"))
    yield Hook(f"{writer}insertInto", partial(spark.named, "appended"))
    yield Hook(f"{writer}saveAsTable", partial(spark.named, "unknown"))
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


def duckdb_connections() -> list[Any]:
    duckdb = sys.modules.get("duckdb")
    return [*_DUCKDB.opened, duckdb.default_connection()] if duckdb else []


def is_watched(handle: object) -> bool:
    """Say whether the hooks see what this connection or cursor executes."""
    return any(x.__module__.partition(".")[0] in _WATCHED for x in type(handle).__mro__)


_WATCHED = {"sqlite3", "duckdb", "_duckdb", "duckdb_engine", "psycopg", "sqlalchemy", "sql"}
_SQLITE, _DUCKDB, _PSYCOPG = _Sqlite(), _Duckdb(), _Psycopg()
_EXECUTE = ("execute", "executemany", "executescript")
_ENDINGS = {"commit": "commit", "rollback": "rollback", "close": "rollback"}  # with their SQL


def _duckdb_hooks() -> Iterator[Hook]:
    for position, owner in enumerate(("duckdb:", "duckdb:DuckDBPyConnection.")):
        for name in ("execute", "executemany", "sql", "query", "from_query", "query_appender"):
            yield _Sql(owner + name, _DUCKDB, position)
        for name, text in ({"begin": "begin"} | _ENDINGS).items():
            yield _Sql(owner + name, _DUCKDB, text=text)
        for name in ("read_csv", "read_json", "read_parquet", "from_csv_auto", "from_parquet"):
            yield Hook(owner + name, partial(files.reading, position))
        for name in ("table", "view"):
            yield Hook(owner + name, partial(_DUCKDB.named, "read", position), as_caller=True)
        for name in ("append", "appender"):
            yield Hook(owner + name, partial(_DUCKDB.named, "appended", position))
    yield Hook("duckdb:register", _DUCKDB.registered)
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
        yield from (Hook(relation + x, partial(_DUCKDB.by_relation, action)) for x in names.split())


HOOKS = [
    *(_Sql(f"sqlite3:{x}.{name}", _SQLITE) for x in ("Connection", "Cursor") for name in _EXECUTE),
    *(_Sql(f"sqlite3:Connection.{x}", _SQLITE, text=text) for x, text in _ENDINGS.items()),
    _Exit("sqlite3:Connection.__exit__", _SQLITE),
    Hook("sqlite3:Connection.backup", _SQLITE.backup),
    *_duckdb_hooks(),
    *_spark_hooks(),
    *(_Sql(f"psycopg:Cursor.{name}", _PSYCOPG) for name in (*_EXECUTE, "copy", "stream")),
    *(_Sql(f"psycopg:AsyncCursor.{name}", _PSYCOPG) for name in (*_EXECUTE, "copy")),
    _Sql("psycopg:ServerCursor.execute", _PSYCOPG),
    *(_Sql(f"psycopg:Connection.{x}", _PSYCOPG, text=text) for x, text in _ENDINGS.items()),
    _Exit("psycopg:Transaction.__exit__", _PSYCOPG),
    # These connect in native code, where no socket is seen.
    *(Hook(f"{x}:connect", _unwatched_connection) for x in ("psycopg2", "pyodbc", "MySQLdb")),
    _AlchemyEvents("sqlalchemy:", _Alchemy(), 2),
]
