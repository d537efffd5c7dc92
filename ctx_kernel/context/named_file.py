"""A file that code names. It stands apart from `layout`, which is too slow for `%load_ext`."""

from typing import NamedTuple


class NamedFile(NamedTuple):
    name: str
    version: str  # a digest of its contents, or "" if it is gone
