"""Find the files that a run's code names, for libraries and programs whose reads are not seen.

A name is a string in the code or in a function that it calls, or a variable that holds a path.
"""

import ast
import glob
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePath
from types import CodeType, FunctionType
from typing import Any

from ctx_kernel.journal.accesses import Access
from ctx_kernel.journal.versions import Look, status_of
from ctx_kernel.python.magics import magics_in
from ctx_kernel.python.source import DEFINITION, parsed

_MOST_NAMES, _MOST_FOLDERS, _LONGEST_TEXT = 50, 8, 20_000
_QUOTED = re.compile(r"""['"]([^'"\n]+)['"]""")  # as in `SELECT * FROM 'sales.csv'`
_DATABASES = (".db", ".sqlite", ".sqlite3", ".duckdb", ".ddb")
# A statement that calls only these may hold a path, but does not read the file.
_ONLY_NAMING = {
    *("Path", "join", "joinpath", "resolve", "expanduser", "abspath", "cwd", "home", "getenv"),
    *("print", "str", "dict", "format"),
}

Stamp = tuple[int, int, int]  # a file's size, and the times of its last write and its last change


class NamedFiles:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self._before: dict[str, Stamp | None] = {}
        self._began = 0

    def begin(self, source: str) -> list[str]:
        """Return the databases among the files that it names."""
        self._began = time.time_ns()
        self._before = {path: _stamp(path) for path in self._paths(source)}
        return [x for x, stamp in self._before.items() if stamp and x.lower().endswith(_DATABASES)]

    def end(self, source: str, seen: list[Access]) -> Iterator[Access]:
        """Yield what the run did to the named files that no access in `seen` accounts for."""
        known, look = {x for access in seen for x in (access.name, access.database)}, Look()
        for path in sorted(self._paths(source) - known):
            if _is_a_new_pattern(path, known):
                yield Access("file", path, at=time.time())
            # A database or a log changes through its handle, in runs that do not name it.
            if not (stamp := _stamp(path)) or path.lower().endswith(_DATABASES):
                continue
            is_new = self._before[path] != stamp if path in self._before else stamp[2] > self._began
            if not look.is_open(path):
                yield Access("file", path, "overwritten" if is_new else "read", at=time.time())

    def _paths(self, source: str) -> set[str]:
        """Return the paths that the code may mean, also where it joins folders and a name."""
        literals, variables = _mentions(source)
        texts = [*literals, *self._texts_in(map(self._namespace.get, variables), set())]
        texts += [x for text in texts for x in _QUOTED.findall(text[:_LONGEST_TEXT])]
        texts += [x.partition(":///")[2] for x in texts]  # as in a database's URL
        texts = [x for x in dict.fromkeys(texts) if 0 < len(x) < 1000 and x.isprintable()]
        # A notebook's file changes at each autosave.
        names = [x for x in texts if Path(x).suffix not in ("", ".ipynb")]
        folders = [""]
        for folder in islice(folders, _MOST_FOLDERS if names else 0):  # It grows as we go.
            inner = (_joined(folder, x) for x in texts[:_MOST_NAMES] if x.strip("./"))
            folders += [x for x in inner if x not in folders and _stamp(x, stat.S_IFDIR)]
        return {_joined(x, name) for x in folders[:_MOST_FOLDERS] for name in names[:_MOST_NAMES]}

    def _texts_in(self, values: Iterable[Any], seen: set[int]) -> Iterator[str]:
        for value in values:
            cls = type(value)
            if cls is str or issubclass(cls, PurePath):
                yield str(value)
            elif len(seen) < _MOST_NAMES and id(value) not in seen and (x := self._parts_of(value)):
                seen.add(id(value))
                yield from self._texts_in(x, seen)

    def _parts_of(self, value: Any) -> list[Any]:
        cls = type(value)
        if cls is list or cls is tuple or cls is dict:
            return list(islice(value.values() if cls is dict else value, _MOST_NAMES))
        if cls is FunctionType and value.__globals__ is self._namespace:
            return [value.__code__, value.__defaults__]
        if cls is CodeType:
            return [*value.co_consts, *map(self._namespace.get, value.co_names)]
        return []


@lru_cache(maxsize=64)
def _mentions(source: str) -> tuple[list[str], list[str]]:
    """List the strings and the variables of each statement that may read a file."""
    literals, variables = list[str](), list[str]()
    for statement in (x for x in parsed(source).body if not isinstance(x, DEFINITION)):
        nodes = list(ast.walk(statement))
        called = (x.func for x in nodes if isinstance(x, ast.Call))
        if {getattr(x, "attr", getattr(x, "id", "")) for x in called} - _ONLY_NAMING:
            values = (x.value for x in nodes if isinstance(x, ast.Constant))
            literals += [x for x in values if isinstance(x, str)]
            variables += [x.id for x in nodes if isinstance(x, ast.Name)]
    for magic in (x for x in magics_in(source) if not x.is_ours):  # such as `%run clean.py`
        literals += [*magic.line.split(), magic.body or ""]
    return literals, list(dict.fromkeys(variables))


def _is_a_new_pattern(path: str, known: set[str]) -> bool:
    """Whether it is a glob that matches a file, and that no hook saw in use on any folder."""
    if "*" not in path or "**" in path or path.startswith("/*"):  # Those could search a whole disk.
        return False
    pattern = Path(path).name
    return not any(x.endswith(pattern) for x in known) and any(glob.iglob(path))  # noqa: PTH207


def _joined(folder: str, name: str) -> str:
    with suppress(OSError, RuntimeError):  # The working folder, or a user's home, may not exist.
        path = Path(folder, name.lstrip("/")) if folder else Path(name).expanduser().absolute()
        return os.path.normpath(path)
    return ""


def _stamp(path: str, kind: int = stat.S_IFREG) -> Stamp | None:
    if (found := status_of(path)) and stat.S_IFMT(found.st_mode) == kind:
        return found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None
