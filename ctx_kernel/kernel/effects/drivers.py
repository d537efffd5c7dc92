"""What has to be known of each library's connections: their databases, transactions and counts."""

import os
import sys
from abc import ABC, abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary, WeakSet, WeakValueDictionary

from ctx_kernel.journal.accesses import IN_MEMORY, Access, Action
from ctx_kernel.kernel.effects import sql
from ctx_kernel.kernel.effects.hooks import HookedCall

CHANGES_CATALOG = {"attach", "detach", "use"}
ENDS_TRANSACTION = {"commit", "end", "rollback", "abort"}
_SCHEMA = "."  # In a catalog, this is the key of the schema in use, if that is not the usual one.
views: set[tuple[str, str]] = set()  # those that this kernel has made, by database and name


class Driver(ABC):
    def __init__(self) -> None:
        self._catalogs: WeakKeyDictionary[Any, dict[str, str]] = WeakKeyDictionary()

    def connection(self, call: HookedCall) -> Any:
        return getattr(call.args[0], "connection", call.args[0])

    @abstractmethod
    def catalog(self, connection: Any) -> dict[str, str]:
        """Map the names of the attached databases to their places. "" is the one in use."""

    def in_transaction(self, connection: Any) -> bool:
        return bool(connection.in_transaction)

    def has_failed(self, connection: Any) -> bool:
        """Whether an error has doomed its transaction, so that a commit only rolls back."""
        return False

    def rows(self, call: HookedCall) -> int:
        return int(call.args[0].rowcount)

    def saw(self, connection: Any, verb: str) -> None:
        if verb in CHANGES_CATALOG:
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
        if verb in CHANGES_CATALOG:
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
        if verb in CHANGES_CATALOG:  # Cursors share what is attached.
            self._catalogs.clear()
            self._switched.update([connection] if verb == "use" else [])
        elif verb in ("begin", "start"):
            self._in_transaction.add(connection)
        elif verb in ENDS_TRANSACTION:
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
        table = Access("table", sql.table_name(name), action, database=place)
        if action == "overwritten":  # Only the methods that make a view do that.
            views.add((place, table.name))
        return [table]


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


def duckdb_connections() -> list[Any]:
    duckdb = sys.modules.get("duckdb")
    return [*DUCKDB.opened, duckdb.default_connection()] if duckdb else []


SQLITE, DUCKDB, PSYCOPG, ALCHEMY, SPARK = _Sqlite(), _Duckdb(), _Psycopg(), _Alchemy(), _Spark()
