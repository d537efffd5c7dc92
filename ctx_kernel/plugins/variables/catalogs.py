"""Read a database's tables and columns from its catalog, and none of its rows.

The user's connection may be inside a transaction or hold a result that is half fetched, and its
server may be dead. So a server is asked through a second connection, on a thread that nobody has
to wait for. This file's source is also sent to sub-agents' kernels, so it imports nothing of ours.
"""

import re
import sqlite3
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any, NamedTuple

PATIENCE = 2.0  # how many seconds a prompt waits for all the catalogs

_DUCKDB = """
    SELECT CASE WHEN database_name NOT IN (current_database(), 'temp')
            THEN database_name || '.' || schema_name || '.'
        WHEN schema_name NOT IN (current_schema(), 'main') THEN schema_name || '.' ELSE '' END
        || table_name, list(column_name || ' ' || data_type ORDER BY column_index)
    FROM duckdb_columns() WHERE NOT internal GROUP BY 1
"""
_POSTGRES = """
    SELECT quote_ident(nspname) || '.' || quote_ident(relname),
        array_agg(quote_ident(attname) || ' ' || format_type(atttypid, atttypmod) ORDER BY attnum)
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        JOIN pg_attribute ON attrelid = c.oid
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
        AND attnum > 0 AND NOT attisdropped AND nspname !~ '^(pg_|information_schema$)'
        AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, attnum, 'SELECT')
    GROUP BY 1
"""
_NO_TEMPORARY = "Temporary and uncommitted tables are not seen."
_ONE_SCHEMA = "Other schemas than the current one are not listed."
_NOT_SAFE = "Its tables cannot be listed without disturbing it. Query its catalog."


class TableList(NamedTuple):
    tables: dict[str, list[str]]  # Each column is its name and then its type.
    remark: str = ""  # what was not seen


class Database(NamedTuple):
    dialect: str
    read: Callable[[], TableList]
    is_bound: bool = False  # Only the kernel's own thread may read it, and that never takes long.

    def start(self) -> "Future[TableList]":
        future: Future[TableList] = Future()

        def read() -> None:
            try:
                future.set_result(self.read())
            except Exception as error:  # Its message may hold a password.
                future.set_result(TableList({}, f"It cannot be read ({type(error).__name__})."))

        if self.is_bound:
            read()
        else:  # The kernel must be able to end while a server keeps silent.
            Thread(target=read, name="ctx-catalog", daemon=True).start()
        return future


def database_of(value: Any) -> "Database | None":
    """Say how to read the value's catalog. Return None if it is no connection, or a closed one."""
    with suppress(Exception):
        for kind in type(value).__mro__:
            name = f"{kind.__module__.partition('.')[0].lstrip('_')}.{kind.__name__}"
            if name in _KINDS:
                return _KINDS[name](value)
    return None


def _sqlite(connection: Any) -> Database:
    cursor = sqlite3.Cursor(connection)  # This one has none of the user's row factories.
    files = {_text(name): _text(file) for _, name, file in cursor.execute("PRAGMA database_list")}
    # A read would take a lock that stays for the rest of a transaction, unless that has one.
    has_lock = connection.in_transaction and connection.total_changes

    def read() -> TableList:
        tables: dict[str, list[str]] = {}
        for schema, file in files.items():
            prefix = "" if schema in ("main", "temp") else f"{schema}."
            if has_lock or not file:
                tables.update(_sqlite_tables(cursor, schema, prefix))
                continue
            address = f"{Path(file).as_uri()}?mode=ro"
            with closing(sqlite3.connect(address, timeout=PATIENCE / 10, uri=True)) as second:
                tables.update(_sqlite_tables(second.cursor(), "main", prefix))
        return TableList(tables)

    return Database("SQLite", read, is_bound=True)


def _sqlite_tables(cursor: Any, schema: str, prefix: str) -> Iterable[tuple[str, list[str]]]:
    master = '"{}".sqlite_master'.format(schema.replace('"', '""'))
    query = (
        f"SELECT name FROM {master} WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
    )
    for table in [_text(name) for (name,) in cursor.execute(query)]:
        columns = []
        with suppress(sqlite3.OperationalError):  # A view may name a table that is gone.
            query = "SELECT trim(name || ' ' || type) FROM pragma_table_xinfo(?, ?)"
            columns = [_text(column) for (column,) in cursor.execute(query, (table, schema))]
        yield prefix + table, columns


def _text(value: Any) -> str:
    """A connection's `text_factory` may be `bytes`."""
    return value.decode() if isinstance(value, bytes) else str(value)


def _duckdb(connection: Any) -> Database:
    second = connection.duplicate()  # SQLAlchemy's `cursor` would be the same connection.
    # From version 2, a pending result makes a query fail. Before that, the query discarded it.
    is_guarded = int(sys.modules["duckdb"].__version__.partition(".")[0]) >= 2

    def read() -> TableList:
        started = time.monotonic()
        with second:
            tables = dict(second.execute(_DUCKDB).fetchall())
        # Only the user's own connection sees it all. What is attached has just proved to answer.
        if is_guarded and time.monotonic() - started < PATIENCE / 2:
            with suppress(Exception):
                return TableList(dict(connection.sql(_DUCKDB).fetchall()))
        return TableList(tables, _NO_TEMPORARY)

    return Database("DuckDB", read)


def _psycopg(driver: str, connection: Any) -> "Database | None":
    if connection.closed:
        return None
    info = connection.info
    given = info.get_parameters() if driver == "psycopg" else info.dsn_parameters
    given = {**given, "password": info.password or None, "connect_timeout": 10}

    def read() -> TableList:
        with closing(sys.modules[driver].connect(**given)) as second, second.cursor() as cursor:
            cursor.execute(_POSTGRES)
            return TableList(dict(cursor.fetchall()), _NO_TEMPORARY)

    return Database("PostgreSQL", read)


def _sqlalchemy_connection(connection: Any) -> "Database | None":
    if connection.closed or connection.invalidated:
        return None
    if connection.dialect.name in ("sqlite", "duckdb"):
        return database_of(connection.connection.dbapi_connection)
    return _engine(connection.engine)


def _engine(engine: Any) -> "Database | None":
    pool, dialect, sqlalchemy = engine.pool, engine.dialect.name, sys.modules["sqlalchemy"]
    is_embedded = dialect in ("sqlite", "duckdb")
    # Giving a connection back rolls it back, and these pools may hand out the one that is in use.
    is_shared = not isinstance(pool, (sqlalchemy.pool.QueuePool, sqlalchemy.pool.NullPool))
    is_shared |= not pool._creator.__module__.startswith("sqlalchemy.")
    if is_embedded or is_shared:
        idle = getattr(getattr(pool, "_pool", None), "queue", ())
        for held in [vars(pool).get("connection"), *getattr(pool, "_all_conns", ()), *idle]:
            if held and (found := database_of(held.dbapi_connection)):
                return found
    if is_embedded and not Path(engine.url.database or "").is_file():
        return None  # To connect would make a new database.
    if is_shared:
        return Database(dialect, lambda: TableList({}, _NOT_SAFE), is_bound=True)

    def read() -> TableList:
        with engine.connect() as second:
            if is_embedded and (found := _sqlalchemy_connection(second)):
                catalog = found.read()
                second.invalidate()  # In the pool, it would keep the file locked.
                return catalog
            if dialect == "postgresql":
                return TableList(dict(second.exec_driver_sql(_POSTGRES).all()), _NO_TEMPORARY)
            kind = sqlalchemy.engine.ObjectKind.ANY
            tables = sqlalchemy.inspect(second).get_multi_columns(kind=kind).items()
            named = {key[1]: [f"{x['name']} {x['type']}" for x in each] for key, each in tables}
            return TableList(named, _ONE_SCHEMA)

    names = {"sqlite": "SQLite", "duckdb": "DuckDB", "postgresql": "PostgreSQL"}
    return Database(names.get(dialect, dialect), read)


def _spark(session: Any) -> Database:
    def read() -> TableList:
        # The methods of `session.catalog` run jobs, and this command runs none.
        rows = session.sql("SHOW TABLE EXTENDED LIKE '*'").collect()
        columns = re.compile(r"(?m)^ \|-- (.+): (.+) \(nullable").findall
        tables = {x.tableName: list(map(" ".join, columns(x.information))) for x in rows}
        return TableList(tables, _ONE_SCHEMA)

    return Database("Spark", read)


def _ibis(backend: Any) -> "Database | None":
    inner = vars(backend).get("con") or vars(backend).get("_session")
    if backend.name in ("duckdb", "sqlite", "postgres", "pyspark"):
        return database_of(inner)
    if hasattr(inner, "rollback"):
        return Database(backend.name, lambda: TableList({}, _NOT_SAFE), is_bound=True)

    def read() -> TableList:
        schemas = {name: backend.table(name).schema().items() for name in backend.list_tables()}
        tables = {name: [f"{x} {kind}" for x, kind in each] for name, each in schemas.items()}
        return TableList(tables, _ONE_SCHEMA)

    return Database(backend.name, read)


_KINDS: "dict[str, Callable[[Any], Database | None]]" = {
    "sqlite3.Connection": _sqlite,
    "duckdb.DuckDBPyConnection": _duckdb,
    "duckdb_engine.ConnectionWrapper": _duckdb,
    "psycopg.Connection": partial(_psycopg, "psycopg"),
    "psycopg2.connection": partial(_psycopg, "psycopg2"),
    "sqlalchemy.Connection": _sqlalchemy_connection,
    "sqlalchemy.Engine": _engine,
    "sql.AbstractConnection": lambda jupysql: database_of(jupysql._connection),
    "pyspark.SparkSession": _spark,
    "ibis.BaseBackend": _ibis,
}
