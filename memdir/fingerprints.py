"""Fingerprint data files by their content, because a clone changes every modification time."""

import errno
import hashlib
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from memdir.errors import MemoryDirError

_SCHEME = "v1:"
_BLOCK_BYTES = 64 * 1024
_BLOCKS = 256  # so at most 16 MiB of a file is read
_MOST_PARTS = 10_000


def name_of(project: Path, file: str | os.PathLike[str]) -> str:
    """Name a file in the project relative to it, to suit any clone."""
    path = Path(os.path.normpath(project / file))
    return (path.relative_to(project) if path.is_relative_to(project) else path).as_posix()


def take(
    project: Path, files: Iterable[str | os.PathLike[str]], tied: Mapping[str, str]
) -> dict[str, str]:
    """Fingerprint each file. One that is `tied` already keeps its fingerprint, and any warning."""
    taken = {}
    for file in files:
        path = project / (name := name_of(project, file))
        try:
            taken[name] = tied.get(name) or fingerprint(path)
        except OSError as error:
            raise MemoryDirError(
                f"Cannot read the data file {path}: {error.strerror}. "
                f"Give its path from {project}, or leave it out."
            ) from error
    return taken


def changes(project: Path, taken: Mapping[str, str]) -> list[str]:
    """Return a warning for each file that no longer matches its fingerprint."""
    found = []
    for file, then in taken.items():
        try:
            if then.startswith(_SCHEME) and fingerprint(project / file) != then:
                found.append(f"{file} has changed since this was written.")
        except (OSError, ValueError):
            found.append(f"{file} is missing or cannot be read.")
    return found


def retaken(project: Path, taken: Mapping[str, str]) -> dict[str, str]:
    """Renew the fingerprints. An unreadable file keeps its old one, and so keeps its warning."""
    fresh = dict(taken)
    for file in taken:
        with suppress(OSError, ValueError):
            fresh[file] = fingerprint(project / file)
    return fresh


def stamp(path: Path) -> int:
    """Return a number that changes whenever the fingerprint may have, without reading content."""
    try:
        files = _parts(path).values() if path.is_dir() else [path]
        return hash(
            tuple((x, (s := x.stat()).st_ctime_ns, s.st_mtime_ns, s.st_size) for x in files)
        )
    except (OSError, ValueError):
        return 0


def fingerprint(path: Path) -> str:
    """Hash a file, or a folder of files such as a partitioned Parquet data set."""
    digest = hashlib.sha256()
    if path.is_dir():
        parts = _parts(path)
        for name, part in parts.items():
            digest.update(os.fsencode(name) + _sample(part, max(2, _BLOCKS // len(parts))))
    else:
        digest.update(_sample(path, _BLOCKS))
    return _SCHEME + digest.hexdigest()[:16]


def _parts(folder: Path) -> dict[str, Path]:
    found = islice(folder.rglob("*"), _MOST_PARTS + 1)
    parts = {part.relative_to(folder).as_posix(): part for part in found}
    if len(parts) > _MOST_PARTS:  # a memory that names a whole drive must not hold up recall
        raise OSError(errno.E2BIG, f"it holds more than {_MOST_PARTS:,} files")
    return {n: part for n, part in sorted(parts.items()) if part.is_file() and "/." not in f"/{n}"}


def _sample(path: Path, blocks: int) -> bytes:
    """Read all of a small file. For a large one, take its size and evenly spaced blocks."""
    size = path.stat().st_size
    if size == 0:  # pipes and devices also have size 0, and must not be read
        return b""
    if size <= blocks * _BLOCK_BYTES:
        return path.read_bytes().replace(b"\r\n", b"\n")  # git converts these on Windows
    sample = [str(size).encode()]
    with path.open("rb") as stream:
        for block in range(blocks):
            stream.seek((size - _BLOCK_BYTES) * block // (blocks - 1))
            sample.append(stream.read(_BLOCK_BYTES))
    return b"".join(sample)
