"""Read from a notebook's code alone which of its files and saved outputs hold private data."""

import ast
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.privacy.origins import Origins, guessed_runs
from ctx_kernel.python.derivation import file_names, name_called, sources_of_files
from ctx_kernel.python.source import parsed

_READERS = ("read", "load", "scan", "imread", "from")  # how the names of such functions begin
_PATH_MAKERS = ("Path", "join", "joinpath", "str", "resolve", "expanduser", "home", "cwd")
_PRIVATE = "private"  # the key of every private cell in these guesses


def as_guessed(cell: Cell, is_private: bool) -> Cell:
    return replace(cell, key=_PRIVATE if is_private else "")


def private_files(cells: Iterable[Cell]) -> set[str]:
    """Name the files that private data may have been written to, or that private cells name first.

    The cells are in the notebook's order, and have been through `as_guessed`.
    """
    private, named, sources = set[str](), set[str](), set[str]()
    paths: dict[str, set[str]] = {}  # the files whose paths a variable holds
    origins = Origins(lambda trace: trace.cell == _PRIVATE, private_files=sources)
    code = [cell for cell in cells if cell.kind == "code"]
    for cell, trace in zip(code, guessed_runs(code, {}, {}), strict=True):
        hidden = origins.private
        origins.take(trace)
        hidden |= origins.private
        for statement in parsed(cell.source).body:
            files, is_private = _files_in(statement, paths), cell.key == _PRIVATE
            calls = [x for x in ast.walk(statement) if isinstance(x, ast.Call)]
            is_path = False
            if isinstance(statement, ast.Assign):
                is_path = all(name_called(x) in _PATH_MAKERS for x in calls)
                names = (x.id for x in statement.targets if isinstance(x, ast.Name))
                paths |= dict.fromkeys(names, files if is_path else set())
            if is_private:
                private |= files - named
            if is_path:  # What becomes of the file is decided where the path is used.
                continue
            if is_private or not hidden.isdisjoint(_names_in(statement)):
                private |= files.difference(*(_files_in(x, paths) for x in calls if _only_reads(x)))
            named |= files
            sources |= sources_of_files(files & private)
    return private


def shown_when_saved(cells: list[Cell], private: list[Cell]) -> dict[Cell, list[str]]:
    """Map each cell of a saved notebook to what it may show of the data of the `private` cells."""
    marked = {cell: as_guessed(cell, True) for cell in private}
    in_order = [as_guessed(cell, cell in marked) for cell in cells]
    unsaved = (each for cell, each in marked.items() if cell not in cells)
    files = sources_of_files(private_files([*in_order, *unsaved]))
    origins = Origins(lambda trace: trace.cell == _PRIVATE, private_files=files)
    # Private cells come first too, since cells may have run in any order.
    traces = list(guessed_runs([*marked.values(), *in_order], {}, {}))
    for trace in traces:
        origins.take(trace)
    return dict(zip(cells, map(origins.shown_by, traces[len(marked) :]), strict=True))


def shown_in_file(notebook: Notebook) -> dict[str, list[str]]:
    """Do the same for the kernel's own notebook, by each cell's key."""
    if not (versions := notebook.private_cells()):
        return {}
    private = [*(x for x in notebook.saved if x.key in versions), *chain(*versions.values())]
    return {x.key: names for x, names in shown_when_saved(notebook.saved, private).items()}


def _files_in(code: ast.AST, paths: dict[str, set[str]]) -> set[str]:
    return file_names(code).union(*(paths.get(name, ()) for name in _names_in(code)))


def _names_in(code: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(code) if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)}


def _only_reads(call: ast.Call) -> bool:
    if name_called(call) != "open":
        return name_called(call).startswith(_READERS)
    texts = (x.value for x in ast.walk(call) if isinstance(x, ast.Constant))
    return {"w", "wb", "wt", "w+", "a", "ab", "x", "xb", "r+"}.isdisjoint(texts)
