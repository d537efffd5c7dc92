"""Keep a file's contents just before a step or a tool changes it, and put them back."""

import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ctx_kernel.journal.file import write_atomically
from ctx_kernel.journal.source import GONE, contents
from ctx_kernel.journal.versions import Look


@dataclass(frozen=True)
class FileEdit:
    path: Path
    before: str  # its version, as is the next
    after: str = ""
    old: bytes | None = None  # None if there was no file, or no copy was kept
    mode: int = 0
    is_private: bool = False  # Its name may have been made from private data.

    @property
    def name(self) -> str:
        return "a file" if self.is_private else self.path.name

    def put_back(self) -> str:
        """Replace the file in one step, so that a full disk cannot leave a part. Say why not."""
        if self.old is None and self.before != GONE:
            return "no copy of it could be kept within snapshot_mb"
        if _is_being_written(self.path):  # What is written later would go to a file with no name.
            return "it is still open for writing"
        try:
            if self.old is None:
                self.path.unlink(missing_ok=True)
            else:
                self.path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self.path, self.old, self.mode)
        except OSError as error:
            return f"it could not be written ({error.strerror})"
        return ""


class KeptFiles:
    def __init__(self, take_room: Callable[[int, bool], bool]) -> None:
        self._take_room, self._edits = take_room, dict[Path, FileEdit]()
        self._links: set[Path] = set()

    def keep(self, path: Path) -> None:
        self._links.update([path] * path.is_symlink())
        if (path := path.resolve()) in self._edits or (path.exists() and not path.is_file()):
            return
        self._edits[path] = edit = FileEdit(path, version_of(path))
        with suppress(OSError):
            if self._take_room((found := path.stat()).st_size, True):
                old, mode = path.read_bytes(), stat.S_IMODE(found.st_mode)
                self._edits[path] = replace(edit, old=old, mode=mode)

    def edits(self) -> list[FileEdit]:
        edits = (replace(x, after=version_of(x.path)) for x in list(self._edits.values()))
        return [x for x in edits if x.before != x.after and not x.path.is_dir()]

    def complete(self, written: list[Path]) -> dict[str, str]:
        """Add what is new in the folders among these. Name what was not seen in time, and why."""
        folders = [x.resolve() for x in written if x.is_dir()]
        for path in (x for folder in folders for x in folder.rglob("*") if x.is_file()):
            self._edits.setdefault(path, FileEdit(path, GONE))
        seen = {x for path in self._edits for x in (path, *path.parents)}
        missed = [x for x in written if x.resolve() not in seen and x.is_file()]
        missed += [x for x in self._links if not x.is_symlink()]
        return {x.name: "no copy of it could be made in time" for x in missed}


def version_of(path: Path) -> str:
    return contents(Look().version(str(path))) if path.exists() else GONE


def _is_being_written(path: Path) -> bool:
    """Only Linux tells how a file was opened. Elsewhere, any open file counts."""
    import psutil

    files = psutil.Process().open_files() if Look().is_open(str(path)) else []
    return any(x.path == str(path) and getattr(x, "mode", "") != "r" for x in files)
