"""Read a saved notebook for a tool, without its private cells."""

from pathlib import Path

from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.files import saved_cells
from ctx_kernel.privacy.private_cells import PrivateCells
from ctx_kernel.privacy.tracebacks import with_only_open_lines


class NotebookReader:
    def __init__(self, private: PrivateCells) -> None:
        self._private, self._own = private, private.notebook

    def read(self, path: Path) -> list[Cell | None]:
        """None stands for a private cell. From now on, the session masks that cell's lines."""
        if not path.is_file():
            return []
        try:
            cells = saved_cells(path)
        except CtxError:  # its message may quote a private cell
            raise CtxError(f"{path} cannot be read as a notebook. It may be damaged.") from None
        session = self._private.session
        with session.lock:
            self._private.watch(path)
            self._private.enforce()
            # The kernel knows of cells that were made private, or forgotten, since the last save.
            closed = {run.cell for run in session.view.runs.values() if run.erased and run.cell}
            closed.update(self._own.private_keys)
            cells = self._own.keyed(cells, exactly=path != self._private.feed.path)
        shown = [None if cell.is_private or cell.key in closed else cell for cell in cells]
        if all(shown):
            return shown
        sources = [cell.source for cell in shown if cell]
        return [cell and with_only_open_lines(cell, sources) for cell in shown]
