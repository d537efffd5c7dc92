"""What a session keeps of its notebook's cells."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class StoredCell:
    """Holds enough to recognise a cell again, and none of its text."""

    key: str
    ids: list[str] = field(default_factory=list)
    fingerprints: list[str] = field(default_factory=list)
    sketch: list[int] = field(default_factory=list)
    present: bool = True
    role: Literal["work", "prompt", "setup", "private"] = "work"
    private_lines: list[str] = field(default_factory=list)  # digests, from `PrivateText`
    marked_as: str = ""
