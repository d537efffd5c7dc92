"""Keep private cells, and the files that they use, from the tools that read files."""

import ast
from dataclasses import replace
from itertools import chain
from pathlib import Path, PureWindowsPath

from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.files import saved_cells
from ctx_kernel.privacy.origins import showing_private
from ctx_kernel.privacy.private_cells import PrivateCells
from ctx_kernel.privacy.tracebacks import with_only_open_lines
from ctx_kernel.python.source import parsed
from ctx_kernel.session.masks import withheld


class NotebookReader:
    def __init__(self, private: PrivateCells) -> None:
        self._private, self._own = private, private.notebook
        self._private_files: tuple[object, set[str]] = (None, set())

    def require_open(self, path: Path) -> None:
        """Refuse a file that private data was read from or written to, as far as cells name it."""
        hidden = self._private.session.masks.private_names
        if self._private_files[0] != (state := (self._own.revision, hidden)):
            self._private_files = state, self._names_of_private_files(hidden)
        if path.name in self._private_files[1]:
            raise CtxError(f"{path.name} is named in private code, so tools do not open it.")

    def _names_of_private_files(self, hidden: frozenset[str]) -> set[str]:
        private, shown = set[str](), set[str]()
        for cell in chain(*self._own.private_cells().values()):
            private |= _file_names(parsed(cell.source))
        for source in self._own.open_sources() if private or hidden else ():
            for statement in parsed(source).body:
                names = (x.id for x in ast.walk(statement) if isinstance(x, ast.Name))
                (shown if hidden.isdisjoint(names) else private).update(_file_names(statement))
        return private - shown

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
        open_cells = list(filter(None, shown))
        private = [cell for cell, kept in zip(cells, shown, strict=True) if not kept]
        sources = [cell.source for cell in open_cells]
        screened = {cell: with_only_open_lines(cell, sources) for cell in open_cells}
        screened |= {
            x: replace(x, outputs=withheld(x.outputs)) for x in showing_private(open_cells, private)
        }
        return [cell and screened[cell] for cell in shown]


def _file_names(code: ast.AST) -> set[str]:
    """Take each text in the code for a path, with either slash, and return its last part."""
    values = (node.value for node in ast.walk(code) if isinstance(node, ast.Constant))
    return {PureWindowsPath(value).name for value in values if isinstance(value, str)}
