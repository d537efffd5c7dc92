"""Tell from a run's code whether what it shows comes from a whole table or from the rows that stay.

Correct code also looks at the whole table, and counts what it left out. So each value is weighed by
how much it tells, and the whole table must not tell more than the rows that stay.
"""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ctx_kernel.python.derivation import file_names, name_called, sources_of_files
from ctx_kernel.python.source import DEFINITION, parsed

_NOTHING, _COUNT, _FIGURES = range(3)
_LOOKS = {"head", "tail", "info", "columns", "dtypes", "shape"}


class Drawn(NamedTuple):
    """How much a value tells of the whole table, and how much of the rows that stay."""

    raw: int = _NOTHING
    kept: int = _NOTHING


RAW, KEPT = Drawn(raw=_FIGURES), Drawn(kept=_FIGURES)


class GuardedTable(NamedTuple):
    exclusion: str
    names: set[str]  # the variables that stand for the table
    tested: set[str]  # the columns that the exclusion goes by
    reloadable: set[str]  # those of them that hold such a table now, so a run may have loaded it
    file: str = ""  # as `sources_of_files` gives it


def shown_by(code: str, table: GuardedTable, given: dict[str, Drawn]) -> list[Drawn]:
    """Weigh each statement that shows something. `given` has the variables that the run read."""
    module = parsed(code)
    named = {x.id for x in ast.walk(module) if isinstance(x, ast.Name)}
    if any(given[name].kept for name in given.keys() - named):
        return [KEPT]  # A function or a query applies the exclusion where we cannot follow it.
    return list(_Reader(table, dict(given)).shown(module.body, module.body[-1:]))


def is_bypassed(shown: Iterable[Drawn]) -> bool:
    """What is shown of the whole table before the rows that stay is only a first look."""
    raw = kept = _NOTHING
    for each in shown:
        raw, kept = each.raw if each.kept else max(raw, each.raw), max(kept, each.kept)
    return raw > kept


class _Reader:
    def __init__(self, table: GuardedTable, variables: dict[str, Drawn]) -> None:
        self._table, self._variables = table, variables

    def shown(self, nodes: Iterable[ast.AST], last: list[ast.stmt]) -> Iterator[Drawn]:
        for node in nodes:
            match node:
                case ast.Assign(targets, value):
                    self._assign(targets, self._drawn(value))
                case ast.AnnAssign(target, _, ast.expr() as value):
                    self._assign([target], self._drawn(value))
                case ast.AugAssign(target):
                    self._assign([target], self._drawn(node))
                case ast.For(target, value, body):
                    self._assign([target], self._drawn(value))
                    yield from self.shown(body, last)
                case ast.Expr(ast.Call(ast.Name(name))) if (
                    node not in last and name == self._table.exclusion
                ):
                    pass  # An exclusion changes no table, so this call's result is lost.
                case ast.Expr(value) if "inplace=True" not in ast.unparse(value):
                    yield self._drawn(value)
                case _ if isinstance(node, DEFINITION):
                    self._variables[node.name] = self._drawn(node)
                case _ if not isinstance(node, ast.expr):
                    yield from self.shown(ast.iter_child_nodes(node), last)

    def _assign(self, targets: list[ast.expr], value: Drawn) -> None:
        for target in targets:
            match target:
                case ast.Name(name):
                    is_loaded = name in self._table.reloadable and value == Drawn()
                    self._variables[name] = RAW if is_loaded else value
                case ast.Tuple(parts) | ast.List(parts):
                    self._assign(parts, value)
                case ast.Subscript(whole) | ast.Attribute(whole):
                    self._assign([whole], _most([value, self._drawn(whole)]))

    def _drawn(self, node: ast.AST) -> Drawn:
        table = self._table
        match node:
            case ast.Name(name):
                return self._variables.get(name, Drawn())
            case ast.Call(ast.Name("len"), [whole]) | ast.Subscript(ast.Attribute(whole, "shape")):
                return Drawn(*(min(x, _COUNT) for x in self._drawn(whole)))
            case ast.Attribute(ast.Name(name), part) | ast.Subscript(
                ast.Name(name), ast.Constant(str(part))
            ) if self._variables.get(name) == RAW:
                if part in _LOOKS and name in table.names:
                    return Drawn()
                return Drawn(raw=_COUNT) if part in table.tested else RAW
            case ast.Call() if name_called(node).startswith(("read_", "scan_")):
                if table.file in sources_of_files(file_names(node)):
                    return RAW
        return _most(map(self._drawn, ast.iter_child_nodes(node)))


def _most(values: Iterable[Drawn]) -> Drawn:
    return Drawn(*map(max, zip(Drawn(), *values, strict=True)))
