"""Keep a file's contents just before a step or a tool changes it, and put them back."""

import os
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ctx_kernel.journal.file import write_atomically
from ctx_kernel.journal.source import GONE, contents
from ctx_kernel.journal.versions import Look

_LINK = "link to "  # The version of a symbolic link is this and its target.
_NO_COPY = "no copy of it could be kept within snapshot_mb"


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

    @property
    def lacks_copy(self) -> bool:
        return self.old is None and self.before != GONE and not self.before.startswith(_LINK)

    def put_back(self) -> None:
        """Replace the file in one step, so that a full disk cannot leave a part."""
        if self.before != GONE:
            self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.old is not None:
            write_atomically(self.path, self.old, self.mode)
            return
        self.path.unlink(missing_ok=True)
        if self.before != GONE:
            self.path.symlink_to(self.before.removeprefix(_LINK))


class KeptFiles:
    def __init__(self, take_room: Callable[[int, bool], bool]) -> None:
        self._take_room, self._edits = take_room, dict[Path, FileEdit]()
        self._listed: set[Path] = set()  # All that these folders held is among the edits.

    def keep(self, path: Path) -> None:
        """Keep a file or all in a folder. A write may change a link, or what that points to."""
        for each in {_in_real_folder(path), path.resolve()}:
            for file in _files_in(each) if _is_folder(each) else [each]:
                self._keep(file)
            if _is_folder(each) or not os.path.lexists(each):
                self._listed.add(each)

    def edits(self) -> list[FileEdit]:
        edits = (replace(x, after=version_of(x.path)) for x in list(self._edits.values()))
        return [x for x in edits if x.before != x.after]

    def complete(self, written: list[Path]) -> dict[str, str]:
        """Add what is new in the listed folders. Name what was not seen in time, and why."""
        for path in (x for folder in filter(_is_folder, self._listed) for x in _files_in(folder)):
            self._keep(path)
        seen = {x for path in self._edits for x in (path, *path.parents)}
        missed = (x for x in written if x.resolve() not in seen and x.is_file())
        return {x.name: "no copy of it could be made in time" for x in missed}

    def _keep(self, path: Path) -> None:
        if path in self._edits:
            return
        is_new = not self._listed.isdisjoint([path, *path.parents])
        self._edits[path] = edit = FileEdit(path, GONE if is_new else version_of(path))
        with suppress(OSError):
            found = path.lstat()
            if not is_new and stat.S_ISREG(found.st_mode) and self._take_room(found.st_size, True):
                old, mode = path.read_bytes(), stat.S_IMODE(found.st_mode)
                self._edits[path] = replace(edit, old=old, mode=mode)


def put_back(edits: Iterable[FileEdit], kept: KeptFiles) -> dict[str, str]:
    """Return what was not restored and why. `kept` gets the files as they are now."""
    lost, due = dict[str, str](), list[FileEdit]()
    for edit in (x for x in edits if version_of(x.path) != x.before):
        if _is_being_written(edit.path):  # What is written later would go to a file with no name.
            lost[edit.name] = "it is still open for writing"
        else:
            kept.keep(edit.path)
            due.append(edit)
    _move_back(due)
    due = [x for x in due if version_of(x.path) != x.before]
    uncopied = {x.name: _NO_COPY for x in due if x.lacks_copy}
    # Removals come first, since a file may stand where a folder did.
    for edit in sorted((x for x in due if not x.lacks_copy), key=lambda x: x.before != GONE):
        if uncopied and edit.before == GONE:  # It may be an archive or a conversion of that file.
            lost[edit.name] = f"it is new, but may hold all that is left of {next(iter(uncopied))}"
            continue
        try:
            edit.put_back()
        except OSError as error:
            lost[edit.name] = f"it could not be written ({error.strerror})"
    return uncopied | lost


def beyond_recall(edits: list[FileEdit]) -> list[FileEdit]:
    """List those whose old contents are neither in a copy nor under another name."""
    held = {x.after for x in edits}
    return [x for x in edits if x.lacks_copy and x.before not in held]


def version_of(path: Path) -> str:
    if path.is_symlink():
        return f"{_LINK}{path.readlink()}"
    return contents(Look().version(str(path))) if path.is_file() else GONE


def _move_back(edits: list[FileEdit]) -> None:
    """A file that was only moved needs no copy. One that is in the way of another goes first."""
    wanted = {x.before: x.path for x in edits if x.lacks_copy}
    holders = {version_of(x.path): x.path for x in edits} if wanted else {}
    moves = {holders[version]: path for version, path in wanted.items() if version in holders}
    while source := next((x for x, path in moves.items() if path not in moves), None):
        with suppress(OSError):  # The caller finds it still missing, and says so.
            (path := moves.pop(source)).parent.mkdir(parents=True, exist_ok=True)
            if version_of(path) not in wanted:
                source.replace(path)


def _in_real_folder(path: Path) -> Path:
    return path.parent.resolve() / path.name


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _files_in(folder: Path) -> Iterator[Path]:
    """A link counts as a file, and is not followed."""
    for path in folder.iterdir() if os.access(folder, os.R_OK) else ():
        yield from _files_in(path) if _is_folder(path) else [path]


def _is_being_written(path: Path) -> bool:
    """Only Linux tells how a file was opened. Elsewhere, any open file counts."""
    import psutil

    files = psutil.Process().open_files() if Look().is_open(str(path)) else []
    return any(x.path == str(path) and getattr(x, "mode", "") != "r" for x in files)
