"""A source is a file, a module or a table that runs read. A trace knows it by a label.

A file's version is a digest of its contents, followed by its size and times. Tables are not read
to be compared, so a table's version is the run that last wrote it. This is a stored format.
"""

from typing import NamedTuple

AS_WRITTEN = "="  # stands for the version that the last write left
AMENDED = "+"  # The run added to that version, or changed a part of it, without reading it.
GONE = "gone"


class Source(NamedTuple):
    name: str
    version: str = AS_WRITTEN


def contents(version: str) -> str:
    return version.partition(" ")[0]


def is_same(one: str, other: str) -> bool:
    """Whether two versions of a file agree in contents, or else in size and times."""
    return any(x == y for x, y in zip(one.split(), other.split(), strict=False))
