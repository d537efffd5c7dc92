"""Keep private cells, and the files that they use, from the tools that read files."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.files import saved_cells
from ctx_kernel.privacy.guesses import shown_when_saved
from ctx_kernel.privacy.private_cells import PrivateCells
from ctx_kernel.privacy.tracebacks import with_only_open_lines
from ctx_kernel.python.derivation import may_show_any_variable
from ctx_kernel.session.masks import placeholder


class NotebookReader:
    def __init__(self, private: PrivateCells) -> None:
        self._private, self._own = private, private.notebook

    def require_open(self, path: Path) -> None:
        """Refuse a file that private data was read from or written to, as far as cells name it."""
        if path.name in self._private.variables.files:
            raise CtxError(f"{path.name} is named in private code, so tools do not open it.")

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
            runs = (session.view.runs[x] for x in session.view.latest_run.values())
            showing = {run.cell for run in runs if run.shows}
        shown = [None if cell.is_private or cell.key in closed else cell for cell in cells]
        private = [cell for cell, kept in zip(cells, shown, strict=True) if not kept]
        if path == self._private.feed.path:  # The file may lack a private cell that has run.
            private += chain(*self._own.private_cells().values())
        if not (private or showing):
            return shown
        sources, shows = [x.source for x in shown if x], shown_when_saved(cells, private)

        def screened(cell: Cell) -> Cell:
            may_show = shows[cell] or cell.key in showing or may_show_any_variable(cell.source)
            if cell.kind == "code" and may_show:
                return replace(cell, outputs=placeholder(cell.outputs))
            return with_only_open_lines(cell, sources)

        return [cell and screened(cell) for cell in shown]
