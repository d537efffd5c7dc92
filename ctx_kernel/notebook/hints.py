"""What an id and a source can tell about which cell is which."""

import re
import zlib
from functools import lru_cache

# nbstripout numbers cells from 0, and other tools write cell-0.
_NUMBERED = re.compile(r"(?:cell[-_]?)?\d{1,5}", re.IGNORECASE)
# VS Code numbers them in base 7 when it opens the notebook, after a letter for the length.
_VS_CODE = re.compile(r"vscode-notebook-cell:.*#[W-Za-z]([0-6]+)s")
ALIKE = 0.5
_SKETCH_WORDS = 32
_BUCKETS = 1 << 12  # so few that a sketch gives no word away


def is_unique(id: str) -> bool:
    """Whether an id was made for one cell, rather than from a place that another may take."""
    return bool(id) and not (_NUMBERED.fullmatch(id) or id.startswith("vscode-"))


def place_in(id: str) -> int | None:
    """Read from a VS Code id where the cell stood when the notebook was opened."""
    found = _VS_CODE.match(id)
    return int(found[1], 7) if found else None


@lru_cache(maxsize=4096)
def sketch(source: str) -> frozenset[int]:
    words = set(re.findall(r"\w+", source)) - {"ctx", "private"}
    hashes = {zlib.crc32(word.encode(errors="replace")) % _BUCKETS for word in words}
    return frozenset(sorted(hashes)[:_SKETCH_WORDS])


def similarity(first: frozenset[int], second: frozenset[int]) -> float:
    """Compare two sketches, from 0 to 1. Above `ALIKE`, one is likely an edit of the other."""
    return len(first & second) / max(1, len(first | second))
