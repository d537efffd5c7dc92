"""The layout of the memory folder, and atomic reads and writes that cannot leave it."""

import io
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from memdir.errors import MemoryDirError

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 1
INDEX = "MEMORY.md"
PRIVATE = "private/"
STATE = ".memdir/"  # locks, history and counters
_LOCK_WAIT_SECONDS = 60
_State = TypeVar("_State")


def is_private(file: str) -> bool:
    return file.lower().startswith(PRIVATE)


def is_index(file: str) -> bool:
    return file.lower().removeprefix(PRIVATE) == INDEX.lower()


class Folder:
    """Files are named relative to the root, with forward slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def real_root(self) -> Path:
        if self.root.is_symlink():  # a link that came with a clone could point at anything
            raise MemoryDirError(f"{self.root} is a symbolic link. Put a real folder in its place.")
        return Path(os.path.realpath(self.root))

    def path(self, file: str) -> Path:
        root = self.real_root()
        path = root / file
        if not path.is_relative_to(root) or Path(os.path.realpath(path)) != path:
            raise MemoryDirError(
                f"{file} is a symbolic link or leads out of {self.root}. "
                "Put a real file or folder in its place."
            )
        return path

    def read(self, file: str) -> str | None:
        return read_text(self.path(file))

    def write(self, file: str, text: str | None) -> None:
        """Replace the file, or delete it if `text` is None. The caller holds the lock."""
        path = self.path(file)
        if text is None:
            path.unlink(missing_ok=True)
        else:
            write_text(path, text, scratch=self.path(f"{STATE}scratch"))

    def drop_checkpoint(self, file: str) -> None:
        """Delete the copy that Jupyter's editor keeps of a file, which git might pick up."""
        path = self.path(file)
        copy = path.parent / ".ipynb_checkpoints" / f"{path.stem}-checkpoint{path.suffix}"
        with suppress(OSError):
            if copy.is_file() and not copy.parent.is_symlink():
                copy.unlink()

    def read_state(self, name: str, make: Callable[..., _State]) -> _State | None:
        """Load a JSON file of `.memdir/`, if it exists, and pass its fields to `make`."""
        text, path = self.read(STATE + name), self.root / STATE / name
        if text is None:
            return None
        try:
            state = json.loads(text)
            if (version := state.pop("format")) != FORMAT:
                raise MemoryDirError(f"{path} is in format {version}. Upgrade memdir to read it.")
            return make(**state)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise MemoryDirError(
                f"{path} is damaged. Delete it; no memory is kept there."
            ) from None

    def write_state(self, name: str, state: Mapping[str, Any] | None) -> None:
        self.write(STATE + name, None if state is None else json.dumps({"format": FORMAT, **state}))

    def make_ignored(self, subfolder: str) -> None:
        """Make a subfolder that git ignores."""
        marker = self.path(f"{subfolder}.gitignore")
        marker.parent.mkdir(parents=True, exist_ok=True)
        if "*" not in (read_text(marker) or "").splitlines():
            with marker.open("a", encoding="utf-8") as stream:
                stream.write("\n*\n" if stream.tell() else "*\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the write lock, making the folder if need be. A process that dies releases it."""
        try:
            self.make_ignored(STATE)
            with self._lock.acquire(_LOCK_WAIT_SECONDS, poll_interval=0.01):
                yield
        except TimeoutError as error:
            raise MemoryDirError(
                f"Another process has been writing to {self.root} for {_LOCK_WAIT_SECONDS} "
                "seconds. Let it finish or stop it, then try again."
            ) from error
        except OSError as error:
            raise MemoryDirError(
                f"Cannot write to {self.root}: {error}. Check the path, its permissions and "
                "the free space."
            ) from error

    @cached_property
    def _lock(self) -> "BaseFileLock":
        from filelock import FileLock

        return FileLock(self.path(f"{STATE}write.lock"))


def read_text(path: Path | str) -> str | None:
    """Return a file's text with its byte-order mark and line ends, or None if it is missing."""
    try:
        with io.FileIO(path) as stream:  # twice as fast as pathlib over thousands of files
            return stream.readall().decode()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError:
        raise MemoryDirError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise MemoryDirError(
            f"Cannot read {path}: {error.strerror}. Make it a file that you may read."
        ) from error


def write_text(path: Path, text: str, scratch: Path) -> None:
    """Replace a file in one step, by way of `scratch`, which must be on the same drive."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        scratch.unlink(missing_ok=True)
        with scratch.open("xb") as stream:
            stream.write(text.encode())
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
