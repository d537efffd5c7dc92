"""Tell the model which tables and columns the kernel's open connections have.

The state notice holds as many tables as fit, those that a prompt is about first. The model is told
only the lines that are new to it, and gets the whole notice again after a compaction.
"""

import re
import sys
from collections.abc import Iterator
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

from ctx_kernel.context.items import notice
from ctx_kernel.context.tokens import rough_count
from ctx_kernel.context.wording import counted
from ctx_kernel.journal.records import Notice
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.plugins.fitting import quoted
from ctx_kernel.plugins.variables.catalogs import PATIENCE, TableList, database_of
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.turn import Plugin, Turn
from memdir.search import best_matches
from memdir.text import one_line, shorten

_TOPIC = "schemas"
_HEADING = "Open databases, with their tables and columns:"
_LOOK_UP = "For more, call inspect_variable on the connection, with words in `tables`."
_MOST_RELEVANT, _MOST_COLUMNS = 10, 60
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SILENT = TableList({}, "It has not answered yet, so its tables are not known.")


@dataclass
class Schema:
    names: list[str]  # all the names by which the kernel reaches this database
    dialect: str
    catalog: TableList

    @property
    def heading(self) -> str:
        tables, remark = self.catalog
        count = f", {counted(len(tables), 'table')}" if tables or not remark else ""
        return f"{', '.join(self.names)} ({self.dialect}{count}). {remark}".strip()

    def line(self, table: str, most: int | None = _MOST_COLUMNS) -> str:
        shown = (columns := self.catalog.tables[table])[:most]
        more = f" and {len(columns) - len(shown):,} more" * (shown != columns)
        return one_line(f"{self.names[0]} › {table}: {', '.join(shown)}{more}")

    def matching(self, words: str, limit: int) -> list[str]:
        tables = self.catalog.tables
        texts = (
            (f"{name} {_HUMP.sub(' ', name)}", _HUMP.sub(" ", " ".join(columns)), "")
            for name, columns in tables.items()
        )
        names = list(tables)
        return [names[at] for at in best_matches(_HUMP.sub(" ", words), texts, limit)]


class Schemas(Plugin):
    joins_outside_agents = follows_cells = True

    def __init__(self, kernel: LiveKernel, notebook: Notebook) -> None:
        self.kernel, self._notebook = kernel, notebook
        self._readings: dict[tuple[str, int], Future[TableList]] = {}  # by name and identity
        self._latest: dict[tuple[str, int], TableList] = {}

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        session = turn.context.session
        before = session.view.state_notices.get(_TOPIC)
        old = before.text.splitlines()[2:-1] if before else []
        schemas = self.read(session)
        new = _lines(session, schemas, prompt, old) if schemas else []
        if set(new) == set(old):
            return
        session.brief(_TOPIC, "\n".join([_HEADING, *new]) if new else "", known=bool(old and new))
        if old and new:
            kept = {f"{x.names[0]} › {name}" for x in schemas for name in x.catalog.tables}
            told = [line.partition(": ")[0] for line in old if " › " in line]
            news = [line for line in new if line not in old]
            if gone := [name for name in told if name not in kept]:
                news.append(f"No longer listed: {', '.join(gone)}")
            if news:
                session.record(Notice(_TOPIC, notice("\n".join(["In the databases:", *news]))))

    def read(self, session: Session, only: str = "", patience: float = PATIENCE) -> list[Schema]:
        """Read the catalogs anew. One that keeps us waiting is given as it was last seen."""
        private = self._private_words(session)
        found = {
            (name, id(value)): database
            for name, value in self._connections(session, private)
            if only in ("", name) and (database := database_of(value))
        }
        started = []
        for key, database in found.items():
            if (reading := self._readings.get(key)) and not reading.done():
                started += [reading] * bool(only)  # A prompt does not wait for it a second time.
                continue
            if reading:
                self._latest[key] = reading.result()
            self._readings[key] = database.start()
            started.append(self._readings[key])
        wait(started, patience)
        schemas: list[Schema] = []
        for key, database in found.items():
            catalog = _without(self._catalog(key), private)
            same = (x for x in schemas if (x.dialect, x.catalog) == (database.dialect, catalog))
            if catalog.tables and (twin := next(same, None)):
                twin.names.append(key[0])
            elif catalog.tables or only or key[0] != "duckdb":
                schemas.append(Schema([key[0]], database.dialect, catalog))
        return schemas

    def _catalog(self, key: tuple[str, int]) -> TableList:
        if self._readings[key].done():
            return self._readings[key].result()
        if not (latest := self._latest.get(key, _SILENT)).tables:
            return _SILENT
        return TableList(latest.tables, f"{latest.remark} This is from an earlier reading.".strip())

    def _connections(self, session: Session, private: set[str]) -> Iterator[tuple[str, Any]]:
        yield from (x for x in self.kernel.values().items() if x[0] not in session.masks.hidden)
        manager = getattr(sys.modules.get("sql.connection"), "ConnectionManager", None)
        if manager and "%sql" not in private:
            for number, (alias, each) in enumerate(manager.connections.items(), 1):
                # An alias that the user did not choose is an address, and may hold a password.
                name = alias if alias.isidentifier() else f"#{number}"
                yield "%sql" if each is manager.current else f"%sql {name}", each
        if (duckdb := sys.modules.get("duckdb")) and "duckdb" not in private:
            default = duckdb.default_connection  # This is a function since version 1.2.
            yield "duckdb", default() if callable(default) else default

    def _private_words(self, session: Session) -> set[str]:
        """Gather the words of private cells, and of all code that names a private variable."""
        sources = [x.source for each in self._notebook.private_cells().values() for x in each]
        if hidden := session.masks.once_hidden:
            steps = (x for x in session.view.runs.values() if x.origin == "agent" and not x.erased)
            others = [x.source for x in self._notebook.as_shown() if not x.calls_agent]
            others += (session.store.excerpt(x.id, x.output_start).source for x in steps)
            sources += (x for x in others if not hidden.isdisjoint(re.findall(r"\w+", x)))
        words = set(re.findall(r"%sql|\w+", "\n".join(sources)))
        # DuckDB's own connection is reached through the module or its functions, by any name.
        duckdb, values = sys.modules.get("duckdb"), self.kernel.values()
        used = {id(values[name]) for name in words & values.keys()}
        if duckdb and used & set(map(id, [duckdb, duckdb.sql, duckdb.execute, duckdb.query])):
            words.add("duckdb")
        return set(map(str.lower, words))


def listing(schema: Schema, words: str) -> str:
    """List the tables that match the words, or all of them, for `inspect_variable`."""
    tables = schema.matching(words, 2 * _MOST_RELEVANT) if words else schema.catalog.tables
    lines = [schema.line(table, None) for table in tables]
    return "\n".join([schema.heading, *(lines or ["No table matches."] * bool(words))])


def _without(catalog: TableList, private: set[str]) -> TableList:
    def is_open(table: str) -> bool:
        return not private.issuperset(re.findall(r"\w+", table.rpartition(".")[2].lower()))

    tables = {name: x for name, x in sorted(catalog.tables.items()) if not private or is_open(name)}
    left_out = "Tables that private code names are left out." * (len(tables) < len(catalog.tables))
    return TableList(tables, f"{catalog.remark} {left_out}".strip())


def _lines(session: Session, schemas: list[Schema], prompt: str, told: list[str]) -> list[str]:
    """Fill the room with the tables that the prompt is about, then those told, then the rest."""
    room = session.sizes.schemas

    def fitting(lines: list[str]) -> Iterator[str]:
        # The meter learns from each reply, so by its count other lines would fit at each prompt.
        left = room
        for line in lines:
            shown = shorten(quoted(session, line), room)  # about a third of the room, in tokens
            if (left := left - rough_count(shown) - 1) < 0:
                return
            yield shown

    headings = [schema.heading for schema in schemas]
    tables = [x.line(name) for x in schemas for name in x.catalog.tables]
    if len(whole := list(fitting([*headings, *tables]))) == len(headings) + len(tables):
        return whole
    headings += [_LOOK_UP] * session.view.offers("tool_search")
    names = "; ".join(f"{x.names[0]}: {', '.join(x.catalog.tables)}" for x in schemas)
    headings.append(one_line(f"Table names in {names}"))
    relevant = [
        (place, x.line(name))
        for x in schemas
        for place, name in enumerate(x.matching(prompt, _MOST_RELEVANT))
    ]
    places = {line.partition(": ")[0]: place for place, line in enumerate(told)}
    rest = sorted(tables, key=lambda line: places.get(line.partition(": ")[0], len(told)))
    ordered = dict.fromkeys([*(line for _, line in sorted(relevant)), *rest])
    return list(fitting([*headings, *ordered]))
