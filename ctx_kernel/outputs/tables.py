"""Write an HTML table as lines in which each value stands under its header."""

from dataclasses import dataclass, field

_WIDEST_SPAN = 1000  # as in a browser
_TO_THE_END = 1 << 30


@dataclass
class TableCell:
    columns: int
    rows: int
    words: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join("".join(self.words).split()).replace("|", r"\|")


class Table:
    """A table is fed row by row. A merged cell is repeated in each place that it covers."""

    def __init__(self) -> None:
        self.row: list[TableCell] = []
        self._from_above: dict[int, tuple[str, int]] = {}  # column -> (text, rows still to cover)

    def add_cell(self, attributes: dict[str, str]) -> None:
        columns, rows = (_span(attributes.get(name, "")) for name in ("colspan", "rowspan"))
        self.row.append(TableCell(min(columns or 1, _WIDEST_SPAN), rows or _TO_THE_END))

    def end_row(self) -> str:
        row, self.row = self.row, []
        above, self._from_above = self._from_above, {}
        placed, column = dict(above), 0
        for cell in row:
            while column in above:
                column += 1
            placed |= dict.fromkeys(range(column, column + cell.columns), (cell.text, cell.rows))
            column += cell.columns
        self._from_above = {n: (text, rows - 1) for n, (text, rows) in placed.items() if rows > 1}
        if not row:
            return ""
        if len(row) == 1 and not above:  # a title, a group's heading or a note
            return row[0].text
        return " | ".join(placed.get(n, ("", 0))[0] for n in range(max(placed) + 1)).strip()

    def end_section(self) -> None:
        self._from_above = {}


def _span(written: str) -> int:
    return int(written) if written.strip().isdecimal() and len(written) < 10 else 1
