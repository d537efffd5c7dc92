"""Find the present version of a file, a folder or a glob. Only new sizes or times cost a read."""

import glob
import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from subprocess import DEVNULL, CalledProcessError, check_output
from typing import TYPE_CHECKING

from ctx_kernel.journal.accesses import Access
from ctx_kernel.journal.source import AS_WRITTEN, GONE, Source, contents

if TYPE_CHECKING:  # `%load_ext` imports this file, and must be quick.
    from ctx_kernel.journal.records import Traced

MOST_HASHED = 2**26  # bytes. Beyond that, a file's size and time stand for its contents.
_MOST_MEMBERS, _SLOW_SECONDS = 10_000, 1
_CLOCK_TICK = 10**7  # nanoseconds. A second write that soon may leave the same times.
_LOGS = ("-wal", ".wal")  # SQLite and DuckDB keep their latest writes beside the database.
_known: dict[str, str] = {}  # the last version of each path


class Look:
    """One look at some files, which hashes no more than `room` bytes."""

    def __init__(self, room: int = 4 * MOST_HASHED) -> None:
        self._room = room

    def version(self, path: str) -> str:
        if (found := status_of(path)) and not stat.S_ISDIR(found.st_mode):
            return self._of_file(path, found)
        if found or glob.has_magic(path):
            return self._of_many(path, f"{glob.escape(path)}/**" if found else path)
        return GONE

    def of_database(self, path: str) -> str:
        parts = [self.version(x).split() for x in (path, *logs_of(path))]
        return " ".join(map("+".join, zip_longest(*parts, fillvalue="")))

    def _of_file(self, path: str, found: os.stat_result) -> str:
        if not (stat.S_ISREG(found.st_mode) and found.st_size):  # A read of these may block.
            return "empty"
        stamp = _stamp(found)
        if (known := _known.get(path, "")).endswith(f" {stamp}"):
            return known
        is_settled = time.time_ns() - found.st_ctime_ns > _CLOCK_TICK
        digest = self._digest(path, found)
        version = f"{digest or _salted(stamp.rpartition(':')[0])} {stamp}"
        _known[path] = version if is_settled or not digest else ""
        return version

    def _of_many(self, path: str, pattern: str) -> str:
        names = islice(glob.iglob(pattern, recursive=True), _MOST_MEMBERS)  # noqa: PTH207
        # A notebook's file changes at each autosave.
        found = ((x, status_of(x)) for x in sorted(names) if not x.endswith(".ipynb"))
        files = {x: y for x, y in found if y and stat.S_ISREG(y.st_mode)}
        stamp = label_of(*files, *map(_stamp, files.values()))
        if not _known.get(path, "").endswith(f" {stamp}"):
            if sum(x.st_size for x in files.values()) <= MOST_HASHED:
                parts = [contents(self._of_file(*each)) for each in files.items()]
            else:
                parts = [f"{x.st_size}:{x.st_mtime_ns}" for x in files.values()]
            _known[path] = f"{_salted(*files, *parts)} {stamp}"
        return _known[path]

    def _digest(self, path: str, found: os.stat_result) -> str:
        if found.st_size <= min(self._room, MOST_HASHED):
            self._room -= found.st_size
            with suppress(OSError, CalledProcessError):
                if self.is_open(path):
                    # To close a file would release the locks that a database here holds on it.
                    return _hashed(check_output(["cat", path], stderr=DEVNULL))
                return _hashed(Path(path).read_bytes())
        return ""

    def is_open(self, path: str) -> bool:
        found = status_of(path)
        return bool(found and (found.st_dev, found.st_ino) in self._open_files)

    @cached_property
    def _open_files(self) -> set[tuple[int, int]]:
        found = set()
        for each in Path("/dev/fd").glob("*"):
            with suppress(OSError):
                found.add(((status := os.fstat(int(each.name))).st_dev, status.st_ino))
        return found


class Sources:
    """The sources that some runs have touched, as they were at the last look."""

    def __init__(self) -> None:
        self.now: dict[str, Source] = {}  # by label
        self.files: dict[str, str] = {}  # maps labels to paths, as does the next
        self.databases: dict[str, str] = {}
        self.is_slow = False  # The last look took too long to repeat after every cell.

    def follow(self, access: Access) -> str:
        """Look at this source from now on, and return its label."""
        if access.kind == "table":
            label = label_of("table", access.database, access.name)
            if is_in_a_file(access):
                self.follow_database(access.database)
        else:
            self.files[label := label_of("file", access.name)] = access.name
        if label not in self.now:
            self.now[label] = Source(_short_name(access.name))
        return label

    def follow_database(self, path: str) -> str:
        self.databases[label := label_of("database", path)] = path
        self.now.setdefault(label, Source(_short_name(path)))
        return label

    def adopt(self, traces: Iterable["Traced"]) -> None:
        """Follow what earlier kernels touched, with no need to read those files again."""
        accesses, versions = dict[tuple[str, str], Access](), dict[str, str]()
        for trace in traces:
            accesses |= {(x.name, x.database): x for x in trace.accesses}
            versions |= trace.versions_read | trace.versions_written
        for access in filter(is_source, accesses.values()):
            # If its folder is gone too, the project has moved or a drive is not mounted.
            path = access.database if is_in_a_file(access) else access.name
            if _has_folder(path.partition("*")[0]):
                _known.setdefault(access.name, versions.get(self.follow(access), ""))

    def refresh(self) -> dict[str, Source]:
        look, began = Look(), time.monotonic()
        for paths, find in (self.files, look.version), (self.databases, look.of_database):
            for label, path in paths.items():
                self.note(label, find(path))
        self.is_slow = time.monotonic() - began > _SLOW_SECONDS
        return self.now

    def note(self, label: str, version: str = AS_WRITTEN) -> str:
        if self.now[label].version != version:
            self.now[label] = Source(self.now[label].name, version)
        return version


def is_source(access: Access) -> bool:
    is_local_file = access.kind in ("file", "module") and not access.remote
    return bool(access.name) and (is_local_file or access.kind == "table")


def is_in_a_file(access: Access) -> bool:
    return bool(access.database) and Path(access.database).is_absolute()


def logs_of(database: str) -> Iterator[str]:
    return (database + x for x in _LOGS if (found := status_of(database + x)) and found.st_size)


def status_of(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116  (pathlib would double the time of a look.)
    except (OSError, ValueError):
        return None


def label_of(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def _stamp(found: os.stat_result) -> str:
    return f"{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}"


def _has_folder(path: str) -> bool:
    return bool(status_of(os.path.dirname(path) or "."))  # noqa: PTH120


def _short_name(path: str) -> str:
    folder, name = os.path.split(path)
    return f"{Path(folder).name}/{name}" if folder and glob.has_magic(name) else name


def _salted(*texts: str) -> str:
    return _hashed("\0".join(texts).encode(errors="surrogatepass"))


def _hashed(data: bytes) -> str:
    """Without the key, a small file could be guessed from its digest."""
    from ctx_kernel.journal.key import user_key

    (found := hashlib.sha256(user_key())).update(data)
    return found.hexdigest()[:12]
