"""Tell a Run All from a cell that the user runs on purpose. A front end does not say which it is.

A Run All must call no model, and must not do again what a magic has done. So a cell is taken to be
part of one when it has done its work before, unless it is run a second time just afterwards.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from ctx_kernel.digest import digest
from ctx_kernel.journal.records import Recorded
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.session.session import Session

Occasion = Literal["meant", "done", "done elsewhere"]


class RunAll:
    def __init__(self) -> None:
        self._saved: set[tuple[str, str]] = set()  # the key and source of cells saved with output
        self._first_runs: dict[tuple[str, str], Cell] = {}  # in this kernel
        self._since_replay: dict[tuple[str, str], int] = {}  # execution counts, by cell and magic

    def take_saved(self, cells: list[Cell]) -> None:
        self._saved |= {(cell.key, cell.source) for cell in cells if cell.succeeded}

    def note_replay(self) -> None:
        self._since_replay.clear()

    def is_left_from_earlier(self, cell: Cell) -> bool:
        """Whether the cell was saved with its output, and this is its first run in this kernel."""
        is_first = self._first_runs.setdefault((cell.key, cell.source), cell) is cell
        return is_first and (cell.key, cell.source) in self._saved

    @contextmanager
    def occasion(
        self, session: Session, cell: Cell, magic: str, count: int = 0
    ) -> Iterator[Occasion]:
        """Yield whether a magic is to act now, and note in the journal that it has run.

        Running it again is meant if no replay has come between. Given the kernel's `count`, no
        other cell may have come between either.
        """
        mark = Recorded(cell.key, digest(magic))
        is_again = count - self._since_replay.get((cell.key, magic), -2) <= 1
        self._since_replay[cell.key, magic] = count
        done = [x for x in session.records if isinstance(x, Recorded) and x.cell == cell.key]
        if mark in done:
            yield "meant" if is_again else "done"
        else:  # If the session has another magic from this cell, the user has just edited it.
            yield (
                "done elsewhere" if not done and (cell.key, cell.source) in self._saved else "meant"
            )
        if mark not in done:
            session.record(mark)
