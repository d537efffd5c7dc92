"""Follow the contents of the files that a run's code names, to see when they change.

A name is a string in the code or in a function that it calls, or a variable that holds a path. A
file is hashed only when its size or times are new. Paths stay here and never enter the journal.
"""

import ast
import hashlib
import os
import re
import secrets
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path, PurePath
from types import CodeType, FunctionType
from typing import Any

from ctx_kernel.context.named_file import NamedFile
from ctx_kernel.python.magics import magics_in
from ctx_kernel.python.source import DEFINITION, parsed

_MOST_HASHED = 2**26  # bytes for one run. Beyond that, a file's size and times stand for it.
_MOST_NAMES, _MOST_FOLDERS, _LONGEST_TEXT = 50, 8, 20_000
_SALT = secrets.token_bytes()  # A small file could be guessed from a plain digest.
_QUOTED = re.compile(r"""['"]([^'"\n]+)['"]""")  # as in `SELECT * FROM 'sales.csv'`
# A statement that calls only these may hold a path, but does not read the file.
_ONLY_NAMING = {
    *("Path", "join", "joinpath", "resolve", "expanduser", "abspath", "cwd", "home", "getenv"),
    *("print", "str", "dict", "format"),
}

Stamp = tuple[int, int, int]  # a file's size, and the times of its last write and its last change


class NamedFiles:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self.now: dict[str, NamedFile] = {}  # by a salted label
        self._stamps: dict[str, Stamp | None] = {}  # by path
        self._before: dict[str, Stamp | None] = {}
        self._began = 0

    def begin(self, source: str) -> None:
        self._began = time.time_ns()
        self._before = {path: _stamp(path) for path in self._paths(source)}

    def end(self, source: str) -> tuple[dict[str, str], dict[str, str]]:
        """Return the versions of the files that the run read, and of those that it wrote."""
        read, written, room = dict[str, str](), dict[str, str](), _MOST_HASHED
        found = {path: stamp for path in self._paths(source) if (stamp := _stamp(path))}
        # A database or a log changes through its handle, in runs that do not name it.
        held = _open_for_writing() if found else set()
        for path in sorted(x for x in found if os.path.realpath(x) not in held):
            stamp = found[path]
            version = self._look(path, stamp, room)
            room -= stamp[0] if stamp[0] <= room else 0
            is_new = self._before[path] != stamp if path in self._before else stamp[2] > self._began
            (written if is_new else read)[_label(path)] = version
        return read, written

    def refresh(self) -> None:
        for path in list(self._stamps):
            self._look(path, _stamp(path), _MOST_HASHED)

    def _look(self, path: str, stamp: Stamp | None, room: int) -> str:
        if self._stamps.get(path) != stamp:
            version = _version(path, stamp, room) if stamp else ""
            self.now[_label(path)] = NamedFile(Path(path).name, version)
            self._stamps[path] = stamp
        return self.now[_label(path)].version

    def _paths(self, source: str) -> set[str]:
        """Return the paths that the code may mean, also where it joins folders and a name."""
        literals, variables = _mentions(source)
        texts = [*literals, *self._texts_in(map(self._namespace.get, variables), set())]
        texts += [x for text in texts for x in _QUOTED.findall(text[:_LONGEST_TEXT])]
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


def _joined(folder: str, name: str) -> str:
    with suppress(OSError, RuntimeError):  # The working folder, or a user's home, may not exist.
        return str(Path(folder, name.lstrip("/")) if folder else Path(name).expanduser().absolute())
    return ""


def _stamp(path: str, kind: int = stat.S_IFREG) -> Stamp | None:
    with suppress(OSError):
        if stat.S_IFMT((found := Path(path).stat()).st_mode) == kind:
            return found.st_size, found.st_mtime_ns, found.st_ctime_ns
    return None


def _version(path: str, stamp: Stamp, room: int) -> str:
    if not stamp[0]:  # The system's own files claim to be empty, and a read of one may block.
        return "empty"
    if stamp[0] <= room:
        with suppress(OSError), Path(path).open("rb") as file:
            return hashlib.file_digest(file, lambda: hashlib.sha256(_SALT)).hexdigest()[:12]
    return _label(str(stamp[:2]))


def _open_for_writing() -> set[str]:
    """Only Linux tells how a file was opened. Elsewhere, any open file counts."""
    import psutil

    with suppress(psutil.Error, OSError):
        return {x.path for x in psutil.Process().open_files() if getattr(x, "mode", "") != "r"}
    return set()


def _label(text: str) -> str:
    return hashlib.sha256(_SALT + os.fsencode(text)).hexdigest()[:12]
