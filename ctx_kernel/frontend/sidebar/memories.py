"""The project's memory as it is on disk, whoever last edited it."""

import os
import time
from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from pathlib import Path

import memdir
from ctx_kernel import markup
from ctx_kernel.digest import digest
from ctx_kernel.frontend.sidebar.channel import Json

_SHORTEST_REST, _LONGEST_REST = 1.0, 10.0
_REST_PER_WORK = 50
_MOST_CHARS = 2000  # a longer memory is edited in its file
_CHANGES_READ = 200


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
        if self._due and self.state == was:  # Parsing changed files is slow only once.
            self._due += min((time.thread_time() - began) * _REST_PER_WORK, _LONGEST_REST)


def version_of(memory: "memdir.Memory") -> str:
    return digest(memory.source)[:8]


def _contents(memories: "memdir.MemoryDir") -> Json:
    every, disputes = memories.memories(), memories.disputes()
    topics = {memory.file: _topic(memories, memory) for memory in every}
    for memory, (writer, date) in zip(every, memories.credits(every), strict=True):
        topics[memory.file] |= {"author": writer, "date": date.isoformat() if date else ""}
    for dispute in disputes:
        for memory in dispute.memories:
            if topic := topics.get(memory.file):
                others = [other.file for other in dispute.others(memory)]
                topic["disputes"].append({"kind": dispute.kind, "others": others})
    return {
        "index": _index(memories),
        "topics": topics,
        "forgotten": [x for x in _forgotten(memories) if x["file"] not in topics],
        "skipped": list(memories.skipped().values()),
    }


def _index(memories: "memdir.MemoryDir") -> Json:
    from memdir.index import index_file

    index, (shared, private) = memories.index(), memories.index_texts()
    whole = index.text + "".join(f"{line}\n" for line in index.omitted)
    return {
        "file": index_file(memories.folder, private=False),
        # Apart, because each has links from its own folder, and a widget may be saved.
        "html": _rendered(shared, memories.max_lines),
        "privateHtml": _rendered(private, memories.max_lines),
        "lines": whole.count("\n"),
        "maxLines": memories.max_lines,
        "bytes": len(whole.encode()),
        "maxBytes": memories.max_bytes,
        "warning": index.warning,
    }


def _topic(memories: "memdir.MemoryDir", memory: "memdir.Memory") -> Json:
    from memdir.fingerprints import stamp

    stamps = tuple(stamp(memories.path.parent / file) for file in memory.data)
    stale = _staleness(memories, memory, stamps) if stamps else ""
    return _described(memory) | {"stale": stale, "disputes": []}


@lru_cache(maxsize=10_000)
def _described(memory: "memdir.Memory") -> Json:
    from memdir.text import slug

    texts = memory.versions or (memory.body,)
    is_named = not slug(memory.body[:200]).startswith(slug(memory.name))
    return {
        "id": memory.id,
        "key": memory.key,
        "version": version_of(memory),
        "name": memory.name,
        "title": memory.name if is_named and not memory.versions else "",
        "texts": [text[:_MOST_CHARS] for text in texts],
        "isCut": any(len(text) > _MOST_CHARS for text in texts),
        "type": memory.type,
        "tags": list(memory.tags),
        "data": list(memory.data),
        "versionDetails": [details[:_MOST_CHARS] for details in memory.version_details],
        "private": memory.private,
    }


def _forgotten(memories: "memdir.MemoryDir") -> list[Json]:
    """List the forgotten memories, latest first, each with the change that forgot it."""
    from memdir.folder import STATE

    history = memories.path / STATE / "history"
    return _deletions(memories, history.stat().st_mtime_ns) if history.is_dir() else []


@lru_cache(maxsize=1)
def _deletions(memories: "memdir.MemoryDir", stamp: int) -> list[Json]:
    found: list[Json] = []
    touched = set()
    for change in islice(memories.history(), _CHANGES_READ):
        for memory in change.versions(memories.path):
            if change.kind == "forget" and memory.id not in touched:
                text = memory.body[:_MOST_CHARS]
                found.append({"change": change.key, "file": memory.file, "text": text})
            touched.add(memory.id)
    return found


@lru_cache(maxsize=1024)
def _staleness(memories: "memdir.MemoryDir", memory: "memdir.Memory", stamps: object) -> str:
    """Fingerprints read the data, so they are taken again only when a file has been touched."""
    return " ".join(memories.stale(memory))


@lru_cache(maxsize=2)
def _rendered(text: str, lines: int) -> str:
    return (
        markup.prose("".join(text.splitlines(keepends=True)[:lines]))["text/html"] if text else ""
    )
