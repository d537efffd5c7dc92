"""Draw the shared memories as a graph, derived afresh on each call so that it is never stale."""

import posixpath
import re

from memdir.index import WIKILINK, links
from memdir.memory import Memory
from memdir.names import Names
from memdir.store import MemoryDir
from memdir.text import fold, join_lines

_DATASET = re.compile(
    r"(?<![\w./-])[\w./-]+\.(?:csv|tsv|parquet|feather|arrow|xlsx?|jsonl|sqlite|duckdb|h5|nc)"
    r"(?:\.gz)?\b",
    re.I,
)
_COLUMN = re.compile(r"`([^\W\d]\w*)`|\w\[[\"']([^\"'\n]+)[\"']\]")  # `amount`, df["amount"]


def graph(store: MemoryDir) -> str:
    """Draw a tree for each memory, with branches for its authors, columns, data, tags and links."""
    shared = [memory for memory in store.memories() if not memory.private]
    names, lines = Names(shared), []
    for memory in sorted(shared, key=lambda memory: memory.id):
        named = _neighbours(memory, names).items()
        branches = [f"{kind}: {', '.join(sorted(found))}" for kind, found in named if found]
        lines += [
            memory.id,
            *(f"├─ {x}" for x in branches[:-1]),
            *(f"└─ {x}" for x in branches[-1:]),
        ]
    return join_lines(lines)


def _neighbours(memory: Memory, names: Names) -> dict[str, set[str]]:
    recorded = {posixpath.basename(file): file for file in memory.data}
    linked = [*WIKILINK.findall(memory.body), *links(posixpath.dirname(memory.file), memory.body)]
    return {
        "authors": {memory.author, *memory.editors} - {""},
        "columns": {code or key for code, key in _COLUMN.findall(memory.body)},
        "datasets": {*memory.data, *(recorded.get(f, f) for f in _DATASET.findall(memory.body))},
        "tags": set(map(fold, memory.tags)),
        "links": {m.id for each in linked for m in names.matching(each) if m is not memory},
    }
