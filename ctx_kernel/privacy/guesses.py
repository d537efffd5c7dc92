"""Read from a notebook's code alone which of its files and saved outputs hold private data."""

import ast
import re
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from ctx_kernel.journal.records import Traced
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.privacy.origins import Origins, guessed_runs
from ctx_kernel.python.derivation import file_names, name_called, sources_of_files
from ctx_kernel.python.source import parsed
from memdir.secrets import environment_secrets

_READERS = ("read", "load", "scan", "imread", "from")  # how the names of such functions begin
_PATH_MAKERS = ("Path", "join", "joinpath", "str", "resolve", "expanduser", "home", "cwd")
_GETTERS = ("get", "getenv")
_KEEP_TEXT = ("print", "display", "str", "repr", "format", "dict", "DataFrame", "Series")
_SHOWS = re.compile(r"(?m)^ *(?:[%!](?:print)?env *|!echo .*\$\{?(?=\w))(\w*)[\"'} ]*(?:$|\|)")
_PRIVATE = "private"  # the key of every private cell in these guesses


class _Mentions(NamedTuple):
    texts: set[str]  # Any of them may be a file's name.
    names: set[str]

    @classmethod
    def of(cls, code: ast.AST) -> "_Mentions":
        names = (x for x in ast.walk(code) if isinstance(x, ast.Name))
        return cls(file_names(code), {x.id for x in names if isinstance(x.ctx, ast.Load)})

    def files(self, paths: dict[str, set[str]]) -> set[str]:
        return self.texts.union(*(paths.get(name, ()) for name in self.names))


class _Statement(NamedTuple):
    mentions: _Mentions
    only_read: list[_Mentions]  # the calls that read a file
    binds: list[str]
    is_path: bool  # It at most puts a path together, and binds that.


def as_guessed(cell: Cell, is_private: bool) -> Cell:
    return replace(cell, key=_PRIVATE if is_private else "")


def private_files(cells: Iterable[Cell]) -> set[str]:
    """Name the files that private data may have been written to, or that private cells name first.

    The cells are in the notebook's order, and have been through `as_guessed`.
    """
    private, named, sources = set[str](), set[str](), set[str]()
    paths: dict[str, set[str]] = {}  # the files whose paths a variable holds
    origins = Origins(lambda trace: trace.cell == _PRIVATE, private_files=sources)
    for cell in (cell for cell in cells if cell.kind == "code"):
        trace, statements = _read_alone(cell.source)
        is_private, hidden = cell.key == _PRIVATE, origins.private
        origins.take(replace(trace, cell=cell.key))
        hidden |= origins.private
        for each in statements:
            files = each.mentions.files(paths)
            paths |= dict.fromkeys(each.binds, files if each.is_path else set())
            if is_private:
                private |= files - named
            if each.is_path:  # What becomes of the file is decided where the path is used.
                continue
            if is_private or not hidden.isdisjoint(each.mentions.names):
                private |= files.difference(*(x.files(paths) for x in each.only_read))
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


def only_connect(private: Iterable[list[Cell]]) -> bool:
    """Whether private cells, each given as its versions, hide a way to the data and no data."""

    def connects(node: ast.stmt) -> bool:
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Call):
            return name_called(node.value) in ("connect", "create_engine")
        return isinstance(node, ast.Import | ast.ImportFrom)

    bodies = [parsed(x.source).body for versions in private for x in versions or [Cell("")]]
    return bool(bodies) and all(body and all(map(connects, body)) for body in bodies)


def printing_credentials(cells: Iterable[Cell]) -> set[Cell]:
    """Return the cells that print a credential from the environment."""
    printing, holders = set[Cell](), set[str]()

    def has_one(code: ast.AST) -> bool:
        names, waiting = [], [code]
        while waiting:
            match node := waiting.pop():
                case ast.Subscript(ast.Attribute(_, "environ") | ast.Name("environ"), key):
                    names.append(str(getattr(key, "value", "")))
                case ast.Call(_, [ast.Constant(str(name)), *_]) if name_called(node) in _GETTERS:
                    names.append(name)
                case ast.Attribute(_, "environ"):
                    return True
                case ast.Name(name) if name in holders:
                    return True
                case _ if not isinstance(node, ast.Call) or name_called(node) in _KEEP_TEXT:
                    waiting += ast.iter_child_nodes(node)
        return bool(environment_secrets(dict.fromkeys(names, "anything")))

    for cell in (cell for cell in cells if cell.kind == "code"):
        if any(not x or environment_secrets({x: "anything"}) for x in _SHOWS.findall(cell.source)):
            printing.add(cell)
        for node in ast.walk(parsed(cell.source)):
            if isinstance(node, ast.Expr) and has_one(node):
                printing.add(cell)
            elif isinstance(node, ast.Assign):
                names = {x.id for x in node.targets if isinstance(x, ast.Name)}
                holders = holders | names if has_one(node.value) else holders - names
    return printing


@lru_cache(maxsize=4096)
def _read_alone(source: str) -> tuple[Traced, list[_Statement]]:
    """Read a cell apart from the others, so that an edit costs the reading of only one cell."""
    statements = []
    for node in parsed(source).body:
        calls = [x for x in ast.walk(node) if isinstance(x, ast.Call)]
        targets = node.targets if isinstance(node, ast.Assign) else []
        is_path = bool(targets) and all(name_called(x) in _PATH_MAKERS for x in calls)
        binds = [x.id for x in targets if isinstance(x, ast.Name)]
        only_read = [_Mentions.of(x) for x in calls if _only_reads(x)]
        statements.append(_Statement(_Mentions.of(node), only_read, binds, is_path))
    return next(guessed_runs([Cell(source)], {}, {})), statements


def _only_reads(call: ast.Call) -> bool:
    if name_called(call) != "open":
        return name_called(call).startswith(_READERS)
    texts = (x.value for x in ast.walk(call) if isinstance(x, ast.Constant))
    return {"w", "wb", "wt", "w+", "a", "ab", "x", "xb", "r+"}.isdisjoint(texts)
