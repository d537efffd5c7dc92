"""The notebook in a line for each cell, and what differs between two such outlines."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, takewhile

from ctx_kernel.digest import digest
from ctx_kernel.notebook.cells import Cell

_HEADING = re.compile(r"^#{1,6} +\S.*", re.MULTILINE)
_NEARBY = 15  # cells on either side of the prompt


@dataclass(frozen=True)
class Row:
    cell: Cell
    label: str
    count: int = 0
    run: str = ""
    state: str = ""  # such as "not run"
    hidden_as: str = ""  # shown in place of the cell's text, if that may not be quoted

    @property
    def heading(self) -> str:
        found = _HEADING.findall(self.cell.source) if self.cell.kind == "markdown" else []
        return " ".join(found)

    @property
    def is_draft(self) -> bool:
        return self.state in ("not run", "edited since it ran") and bool(self.cell.source.strip())

    def line(self, quoted: Callable[[str], str]) -> str:
        """Write the cell's line of the outline. `quoted` masks and shortens the cell's text."""
        kind = f"In[{self.count or ' '}]" if self.cell.kind == "code" else self.cell.kind
        facts = " ".join(
            filter(None, [self.label, kind, self.run, self.state and f"({self.state})"])
        )
        return f"{facts}: {self.hidden_as or quoted(self.heading or self.cell.source) or 'empty'}"


def labels_for(keys: list[str]) -> dict[str, str]:
    """Make labels from the keys alone, so that adding a cell changes no other cell's label."""
    digests = {key: digest(key) for key in keys}
    uses = Counter(each[:4] for each in digests.values())
    return {key: f"cell-{each[: 4 if uses[each[:4]] == 1 else 8]}" for key, each in digests.items()}


def within(rows: list[Row], at: int, fits: Callable[[Row], bool]) -> list[Row | int]:
    """Keep the rows that fit, favouring those near place `at`. Each gap becomes its row count."""

    def rank(place: int) -> tuple[bool, bool, int]:
        row, distance = rows[place], abs(place - at)
        return distance > _NEARBY, not (row.heading or row.state == "failed"), distance

    kept = set(takewhile(lambda place: fits(rows[place]), sorted(range(len(rows)), key=rank)))
    shown: list[Row | int] = []
    for is_kept, places in groupby(range(len(rows)), kept.__contains__):
        stretch = [rows[place] for place in places]
        shown += stretch if is_kept else [len(stretch)]
    return shown


def differences(old: list[str], new: list[str]) -> Iterator[str]:
    """Yield the lines of a diff between two outlines, naming the cell above each change."""
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    for kind, start, end, new_start, new_end in matcher.get_opcodes():
        if kind != "equal":
            labels = {line.split()[0] for line in new[new_start:new_end]}
            yield f"after {new[new_start - 1].split()[0]}:" if new_start else "at the top:"
            gone = (line.split()[0] for line in old[start:end])
            yield from (f"- {label}" for label in gone if label not in labels)
            yield from (f"+ {line}" for line in new[new_start:new_end])
