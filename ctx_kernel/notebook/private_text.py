"""Let privacy follow a private cell's text into other cells, after a merge, a split or a paste.

A line is private once a marked cell has had it and no open cell had it first. It stays so until
the user takes the mark off a cell and changes nothing else. Lines are kept only as short digests.
"""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import NamedTuple

from ctx_kernel.digest import digest
from ctx_kernel.journal.cells import StoredCell
from ctx_kernel.notebook.cells import Cell

_SHORTEST_LINE = 8
_DIGEST_CHARS = 8
_IN_ANY_CELL = re.compile(r"(?:import|from \S+ import) .*|[\W_]*|%%?\w+|%(?:re)?load_ext .*")
# Code without a text, a long number or a comment, such as `plt.show()`, is often typed twice.
_HAS_CONTENT = re.compile(r"""["'#]|\d{3}""")


class Change(NamedTuple):
    cell: Cell
    here: Cell | None  # as the same page, file or run last showed it
    latest: Cell | None  # as any of them last showed it


class PrivateText:
    def __init__(self, stored: Iterable[StoredCell]) -> None:
        private = [cell for cell in stored if cell.private_lines]
        self.lines = {x.key: frozenset(x.private_lines) for x in private}  # by the cell they are of
        self.marked_as = {x.key: x.marked_as for x in private}  # its text when last seen marked

    def follow(self, changes: list[Change], notebook: Callable[[], list[Cell]]) -> None:
        """Take in cells that were shown together. `notebook` gives all cells as they are now."""

        def open_cells() -> list[Cell]:
            return [x for x in notebook() if not (x.is_marked or self.is_in(x))]

        is_under_a_mark = False  # A cell that was split just under its mark was not unmarked.
        for cell, here, latest in changes:
            was_marked = here and here.is_marked and here.text.strip() == cell.text.strip()
            if cell.is_marked:
                if not was_marked:
                    self._add(cell, open_cells())
            elif is_under_a_mark:
                self.marked_as.pop(cell.key, None)
            elif was_marked if latest else self.was_marked(cell):
                self._release(cell)
            elif latest and latest.inherits and not latest.is_marked and latest.text != cell.text:
                # What is typed into a cell while it is private is private too.
                self._add(cell, [latest, *(x for x in open_cells() if x.key != cell.key)])
            is_under_a_mark = cell.is_marked and not cell.text.strip()

    def is_in(self, cell: Cell) -> bool:
        """Whether the cell has more of a private cell's text than it would by chance."""
        if not self.lines:
            return False
        own = _lines_of(cell)
        for lines in self.lines.values():
            shared = lines.intersection(own)
            if shared and (
                len(shared) >= min(2, len(lines), len(own)) or any(map(own.get, shared))
            ):
                return True
        return False

    def _add(self, cell: Cell, others: Iterable[Cell]) -> None:
        """Make a cell's lines private, except those that the `others` have."""
        open_lines = map(_lines_of, others)
        new = set(_lines_of(cell)).difference(*open_lines)
        self.lines = self.lines | {cell.key: self.lines.get(cell.key, frozenset()) | new}
        if cell.is_marked:
            self.marked_as[cell.key] = _short(cell.text)

    def _release(self, cell: Cell) -> None:
        own = _lines_of(cell)
        rest = {key: lines.difference(own) for key, lines in self.lines.items()}
        self.lines = {key: lines for key, lines in rest.items() if lines}

    def was_marked(self, cell: Cell) -> bool:
        """Whether the cell has just the text that it had when it was last seen with a mark."""
        return self.marked_as.get(cell.key) == _short(cell.text)


def _lines_of(cell: Cell) -> dict[str, bool]:
    return _digests(cell.text, cell.kind != "code" or cell.text.lstrip().startswith("%%"))


@lru_cache(maxsize=4096)
def _digests(text: str, is_prose: bool) -> dict[str, bool]:
    """Map the digest of each line to whether that line alone shows where it came from."""
    found = {}
    for line in (" ".join(each.split()) for each in text.splitlines()):
        has_content = bool(_HAS_CONTENT.search(line))
        if (has_content or len(line) >= _SHORTEST_LINE) and not _IN_ANY_CELL.fullmatch(line):
            found[_short(line)] = has_content or (is_prose and line[0] != "%")
    return found


def _short(text: str) -> str:
    return digest(text.strip())[:_DIGEST_CHARS]
