"""The journal file: a version line, then one record a line, written by one process.

Records are only ever added. The exception is `replace_all`, for when the user erases. A file of an
older version is migrated in memory, and replaced whole when the first record is added to it.
"""

import json
import os
import zlib
from collections.abc import Callable
from pathlib import Path

from ctx_kernel.errors import CtxError
from ctx_kernel.journal import migration, records
from ctx_kernel.journal.records import Record

FORMAT = 3
_HEADER = json.dumps({"format": "ctx-kernel journal", "version": FORMAT}).encode() + b"\n"
_CHECKSUM_KEY = b', "crc": '
_KINDS = {
    name: kind
    for name, kind in vars(records).items()
    if isinstance(kind, type) and issubclass(kind, Record)
}


class Journal:
    def __init__(self, path: Path, on_disk_error: Callable[[OSError], None]) -> None:
        self.path = path
        self._on_disk_error = on_disk_error
        data = path.read_bytes() if path.exists() else b""
        whole_lines = data[: data.rfind(b"\n") + 1]  # A kill can leave half a line.
        version, self.records = _decode(whole_lines, path)
        # The count and size are one tuple, so that an interrupt cannot part them. A file of an
        # older version has no size, because nothing can be appended to it.
        size = len(whole_lines) if version == FORMAT else None
        self._saved: tuple[int, int | None] = (len(self.records), size)

    def append(self, record: Record) -> None:
        """Add a record. What the disk refuses waits in memory and goes out with the next."""
        self.records.append(record)
        self.save()

    def save(self, sync: bool = False) -> None:
        count, size = self._saved
        try:
            if size is not None:
                self._add_to_file(count, size, sync)
            elif len(self.records) > count:
                self.replace_all(self.records)
        except OSError as error:
            self._on_disk_error(error)

    def replace_all(self, replacements: list[Record]) -> None:
        data = _HEADER + _encode(replacements, 0)
        write_atomically(self.path, data)
        self.records, self._saved = replacements, (len(replacements), len(data))

    def _add_to_file(self, count: int, size: int, sync: bool) -> None:
        data = (b"" if size else _HEADER) + _encode(self.records[count:], count)
        with self.path.open("ab") as file:
            if file.tell() != size:
                file.truncate(size)
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        self._saved = (len(self.records), size + len(data))


def write_atomically(path: Path, data: bytes, mode: int = 0) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if mode or path.exists():
            draft.chmod(mode or path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _encode(added: list[Record], first: int) -> bytes:
    fields = ({"kind": type(x).__name__, **vars(x)} for x in added)
    bodies = (json.dumps(x, default=vars)[:-1].encode() for x in fields)
    return b"".join(_with_checksum(body, n) + b"\n" for n, body in enumerate(bodies, first))


def _with_checksum(body: bytes, position: int) -> bytes:
    """Records name each other by position, so the checksum covers the position too."""
    return b"%b%b%d}" % (body, _CHECKSUM_KEY, zlib.crc32(body, position))


def _decode(data: bytes, path: Path) -> tuple[int, list[Record]]:
    """Return the file's version, and its records migrated to the current version."""
    version, decoded = FORMAT, []
    lines = ((n, line) for n, line in enumerate(data.splitlines(), 1) if line.strip())
    for position, (number, line) in enumerate(lines, -1):
        try:
            fields = json.loads(line)
            if position < 0:
                if (version := fields["version"]) > FORMAT:
                    raise CtxError(f"A newer ctx-kernel wrote {path}. Upgrade to open it.")
            elif line == _with_checksum(line.rpartition(_CHECKSUM_KEY)[0], position):
                del fields["crc"]
                if version == 1:
                    fields = migration.renamed(fields)
                elif version == 2:
                    fields = {migration.SINCE_2.get(name, name): x for name, x in fields.items()}
                decoded.append(_KINDS[fields.pop("kind")](**fields))
            else:
                raise ValueError("it has been changed, or a line before it is missing")
        except (ValueError, KeyError, TypeError) as error:
            raise CtxError(
                f"Line {number} of {path} is damaged: {error}. To keep what came before, delete "
                "it and the lines below. `%context new` starts afresh and leaves the file as it is."
            ) from None
    return version, migration.completed(decoded, path.parent) if version == 1 else decoded
