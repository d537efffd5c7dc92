"""Keep the topic files on disk parsed, and parse a file again only when it changes."""

import os
import time
from pathlib import Path

from memdir.errors import MemoryDirError
from memdir.folder import is_index, read_text
from memdir.memory import LARGEST_BYTES, Memory, parse

_CLOCK_TICK_NS = 20_000_000
_SUFFIXES = (".md", ".MD", ".Md")


class Catalog:
    """A refresh replaces `memories` and `skipped`, so a caller's reference stays a snapshot."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._stamps: dict[str, int] = {}
        self.memories: dict[str, Memory] = {}
        self.skipped: dict[str, str] = {}  # file -> why it cannot be read

    def refresh(self) -> None:
        stamps: dict[str, int] = {}
        skipped: dict[str, str] = {}
        self._scan("", stamps, skipped)
        skipped |= {f: why for f, why in self.skipped.items() if self._unchanged(f, stamps)}
        if stamps == self._stamps:
            self.skipped = skipped
            return
        memories = {}
        for file in sorted(stamps):
            if self._unchanged(file, stamps) and file in self.memories:
                memories[file] = self.memories[file]
            elif not is_index(file):
                try:
                    if (source := read_text(f"{self._root}/{file}")) is not None:
                        memories[file] = parse(self._root, file, source)
                except MemoryDirError as error:
                    skipped[file] = str(error)
        if memories != self.memories:
            self.memories = memories
        self._stamps, self.skipped = stamps, skipped

    def _unchanged(self, file: str, stamps: dict[str, int]) -> bool:
        return file in stamps and stamps[file] == self._stamps.get(file)

    def _scan(self, prefix: str, stamps: dict[str, int], skipped: dict[str, str]) -> None:
        """Stamp each file by its times and size. Keep this light: it is most of a search."""
        try:
            entries = os.scandir(self._root / prefix)
        except FileNotFoundError:
            return
        except OSError as error:
            skipped[prefix or "."] = (
                f"Cannot list {self._root / prefix}: {error.strerror}. "
                "Make it a folder that you may read."
            )
            return
        now = time.time_ns()
        settled = now - _CLOCK_TICK_NS
        for entry in entries:
            name = entry.name
            if name[0] == ".":  # this skips our own state and Jupyter's checkpoints
                continue
            if name.endswith(_SUFFIXES) and entry.is_file(follow_symlinks=False):
                try:
                    stat = entry.stat()
                except OSError:  # it was deleted after the listing
                    continue
                if stat.st_size > LARGEST_BYTES and not is_index(prefix + name):
                    skipped[prefix + name] = f"{prefix}{name} is over 1 MB. Split or shorten it."
                    continue
                # File times advance in ticks, so a very fresh file could change again and keep
                # its times. It gets a stamp that no later scan will match.
                changed = stat.st_ctime_ns
                fresh = settled < changed <= now
                stamps[prefix + name] = -now if fresh else changed + stat.st_mtime_ns + stat.st_size
            elif entry.is_symlink():  # a link that came with a clone could point at anything
                skipped[prefix + name] = f"{prefix}{name} is a symbolic link. Use a copy instead."
            elif entry.is_dir():
                self._scan(f"{prefix}{name}/", stamps, skipped)
