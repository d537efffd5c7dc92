"""Note which version of each file, module and table a run read, and which it left."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from types import FunctionType, ModuleType

from ctx_kernel.journal import versions
from ctx_kernel.journal.accesses import Access
from ctx_kernel.journal.source import AMENDED, AS_WRITTEN, Source
from ctx_kernel.journal.versions import Look, Sources, is_in_a_file, is_source, label_of
from ctx_kernel.kernel.effects.drivers import duckdb_connections, views
from ctx_kernel.kernel.snapshots.kinds import is_users_module
from ctx_kernel.python.magics import magics_in

_REPLACES = ("created", "overwritten", "dropped")
_MOST_HASHED_AFTER_A_WRITE = 2**22  # bytes of a database, which every cell may write to
_SAVED_AS = re.compile(r"(?:^|\s)(?:--save|-S)[\s=]+['\"]?(\w+)")


@dataclass
class RunVersions:
    """The fields of `Traced` that hold versions."""

    versions_read: dict[str, str] = field(default_factory=dict)
    versions_written: dict[str, str] = field(default_factory=dict)
    databases: dict[str, list[str]] = field(default_factory=dict)


class KernelSources(Sources):
    def __init__(self) -> None:
        super().__init__()
        self._before: dict[str, str] = {}  # each database's version as the run began
        self._loaded: dict[str, tuple[str, object, str]] = {}  # a module's name, spec and version
        self._queries: set[str] = set()  # the names under which jupysql has saved queries
        self._views: dict[tuple[str, str], list[Access]] = {}  # by database and name

    def begin(self, databases: Iterable[str]) -> None:
        for path in databases:
            self.follow_database(path)
        look = Look(versions.MOST_HASHED)
        self._before = {x: look.of_database(path) for x, path in self.databases.items()}

    def end(self, source: str, accesses: list[Access], has_handles: bool) -> RunVersions:
        """`has_handles` says that it may have committed or closed a connection."""
        run, look = RunVersions(), Look(versions.MOST_HASHED)
        read, written = run.versions_read, run.versions_written
        for access in self._through_views(list(filter(_counts, accesses))):
            label, is_table = self.follow(access), access.kind == "table"
            version = AS_WRITTEN if is_table else self.note(label, look.version(access.name))
            if not access.writes:
                if read.get(label) == AMENDED or label not in written:
                    read[label] = self._as_loaded(access, version)
                if is_in_a_file(access) and label in read:
                    read[label_of("database", access.database)] = AS_WRITTEN
            elif access.action in _REPLACES or (access.rows != 0 and access.action != "ensured"):
                is_whole = access.action in _REPLACES or (
                    access.action == "deleted" and not is_table
                )
                if label in read and read[label] != AMENDED:
                    read[label] = AS_WRITTEN  # What it read is gone by now.
                elif not (is_whole or label in written):
                    read[label] = AMENDED
                written[label] = "" if is_table else version
        self._add_databases(run, accesses, has_handles)
        self._add_saved_queries(run, source)
        return run

    def _add_databases(self, run: RunVersions, accesses: list[Access], has_handles: bool) -> None:
        """Set down as ours what the run did to each database's file through its tables."""
        for label, path in self.databases.items():
            own = [x for x in accesses if x.database == path]
            if own or has_handles:
                has_written = any(x.writes for x in own)
                look = Look(_MOST_HASHED_AFTER_A_WRITE if has_written else versions.MOST_HASHED)
                after = self.note(label, look.of_database(path))
                before = self._before.get(label, "unseen" if has_written else after)
                unseen = any(x.action == "unknown" for x in accesses) and not has_written
                if unseen or any(x.writes and x.name == path for x in accesses):
                    before = before if before == after else "unseen"
                if own or before != after:
                    run.databases[label] = [before, after]

    def _add_saved_queries(self, run: RunVersions, source: str) -> None:
        for magic in (x for x in magics_in(source) if x.name in ("sql", "sqlplot")):
            saved, text = set(_SAVED_AS.findall(magic.line)), f"{magic.line} {magic.body}"
            used = self._queries.intersection(re.findall(r"\w+", text)) - saved
            run.versions_read |= dict.fromkeys(map(self._query, used), AS_WRITTEN)
            run.versions_written |= dict.fromkeys(map(self._query, saved), "")
            self._queries |= saved

    def _query(self, name: str) -> str:
        self.now[label := label_of("query", name)] = Source(name)
        return label

    def _through_views(self, accesses: list[Access]) -> Iterator[Access]:
        """Add to each read of a view the reads of the run that made it."""
        for at, access in enumerate(accesses):
            yield access
            if (key := (access.database, access.name)) not in views:
                continue
            if access.writes:
                self._views[key] = [x for x in self._through_views(accesses[:at]) if not x.writes]
            else:
                yield from self._views.get(key, ())

    def _as_loaded(self, access: Access, version: str) -> str:
        """An edit to a module takes effect only once that is loaded again."""
        if access.kind != "module" or "IPython.extensions.autoreload" in sys.modules:
            return version
        module, spec, loaded = self._loaded.get(access.name) or (_module_at(access.name), None, "")
        if not spec or getattr(sys.modules.get(module), "__spec__", None) is not spec:
            spec, loaded = getattr(sys.modules.get(module), "__spec__", None), version
        self._loaded[access.name] = module, spec, loaded
        return loaded

    def settle(self) -> RunVersions:
        """Move each open database's log into its file, as the kernel's exit is about to do.

        Otherwise the next kernel would take that for a change by another program.
        """
        self.begin([])
        paths = filter(Look().is_open, self.databases.values())
        for log in (x for path in paths for x in versions.logs_of(path)):
            with suppress(Exception):  # At worst, the file will count as changed.
                _checkpoint(log)
        return self.end("", [], has_handles=True)


def _checkpoint(log: str) -> None:
    if log.endswith("-wal"):
        connection = sys.modules["sqlite3"].connect(log.removesuffix("-wal"), timeout=0)
        connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return
    for each in duckdb_connections():  # DuckDB refuses a new one whose settings differ.
        with suppress(Exception), each.cursor() as cursor:
            listed = cursor.execute("SELECT database_name, path FROM duckdb_databases()").fetchall()
            for name in (
                x for x, path in listed if path and log.endswith(f"{Path(path).name}.wal")
            ):
                cursor.execute('CHECKPOINT "{}"'.format(name.replace('"', '""'))).fetchall()


def _counts(access: Access) -> bool:
    """A list of the whole working folder is a look around, which any new file would outdate."""
    is_a_look_around = access.name.endswith("*") and Path(access.name.rstrip("*/\\")) == Path.cwd()
    return is_source(access) and not is_a_look_around


def _module_at(path: str) -> str:
    modules = ((name, x) for name, x in sys.modules.copy().items() if type(x) is ModuleType)
    return next((name for name, x in modules if vars(x).get("__file__") == path), "")


def modules_behind(names: Iterable[str]) -> Iterator[Access]:
    """Yield those of these modules that are the user's own, and their own that they import."""
    found = list(dict.fromkeys(names))
    for name in found:  # It grows as we go.
        if name == "__main__" or not is_users_module(name):
            continue
        scope = vars(sys.modules[name]).copy()
        yield Access("module", scope["__file__"])
        for value in scope.values():
            if type(value) in (ModuleType, FunctionType, type):
                home = value.__name__ if type(value) is ModuleType else value.__module__
                found += [] if home in found else [home]
