"""The project's memory as it is on disk, whoever last edited it."""

import os
import time
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import memdir
from ctx_kernel import markup
from ctx_kernel.frontend.sidebar.channel import Json

_SHORTEST_REST, _LONGEST_REST = 1.0, 10.0
_REST_PER_WORK = 50


class Memories:
    def __init__(self, open_store: Callable[[], "memdir.MemoryDir"]) -> None:
        self.state: Json = {}
        self._open_store = open_store
        self._due = 0.0

    def expire(self) -> None:
        self._due = 0.0

    def refresh(self, path: Path, notebook_folder: Path) -> None:
        if time.monotonic() < self._due:
            return
        began, was = time.thread_time(), self.state
        self._due = time.monotonic() + _SHORTEST_REST
        folder = Path(os.path.relpath(path, notebook_folder)).as_posix()
        self.state = {"folder": folder} | _contents(self._open_store()) if path.is_dir() else {}
        if self._due and self.state == was:  # a reading that parsed files says little of the next
            self._due += min((time.thread_time() - began) * _REST_PER_WORK, _LONGEST_REST)


def _contents(memories: "memdir.MemoryDir") -> Json:
    from memdir.index import index_file

    index = memories.index()
    whole = index.text + "".join(f"{line}\n" for line in index.omitted)
    return {
        "index": {
            "file": index_file(memories.folder, private=False),
            "html": _rendered(index.text),
            "lines": whole.count("\n"),
            "maxLines": memories.max_lines,
            "bytes": len(whole.encode()),
            "maxBytes": memories.max_bytes,
            "warning": index.warning,
        },
        "topics": {memory.file: _topic(memories, memory) for memory in memories.memories()},
        "skipped": list(memories.skipped().values()),
    }


def _topic(memories: "memdir.MemoryDir", memory: "memdir.Memory") -> Json:
    stamps = tuple(_stamp(memories.path.parent / file) for file in memory.data)
    return {
        "id": memory.id,
        "name": memory.name,
        "description": memory.description,
        "type": memory.type,
        "author": memory.author,
        "date": memory.date.isoformat() if memory.date else "",
        "private": memory.private,
        "stale": _staleness(memories, memory, stamps) if stamps else "",
    }


def _stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=1024)
def _staleness(memories: "memdir.MemoryDir", memory: "memdir.Memory", stamps: object) -> str:
    """Fingerprints read the data, so they are taken again only when a file has been touched."""
    return " ".join(memories.stale(memory))


@lru_cache(maxsize=1)
def _rendered(text: str) -> str:
    return markup.prose(text)["text/html"]
