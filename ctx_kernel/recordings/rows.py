"""Tell when the order of an output's rows means nothing, and put such rows in a standard order.

Polars and SQL return groups in another order each time. Only the rows of one table are ever
exchanged, since a line that moves to another table, or a bare number that moves, is a real change.
"""

import ast
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Literal

from ctx_kernel.journal.records import Ran
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.python.source import parsed
from ctx_kernel.session.session import Session

_ORDERING = {
    *("sort", "sorted", "sort_values", "sort_index", "sort_by", "sortby", "argsort", "arg_sort"),
    *("order", "order_by", "orderBy", "reverse", "reversed", "most_common"),
    *("nlargest", "nsmallest", "top_k", "bottom_k", "top_k_by", "bottom_k_by"),
}
_ORDER_BY = re.compile(r"\border\s+by\b", re.IGNORECASE)
_NUMBER = re.compile(r"[-+$€£]*\d[\d.,]*(?:e[-+]?\d+)?%?|nan|null|none|<na>", re.IGNORECASE)
_CELL_WALL = re.compile("[│┆|]")
_RULE = re.compile(r"\|[-:| ]+\|")


def order_of(session: Session, run: Ran) -> Literal["asked for", "random", "incidental"]:
    """Tell what decided the order of a run's rows, from its code and that of its inputs."""
    if run.origin == "tool" and not run.inspects:
        return "asked for"  # The lines of a file or of a command's output have their own order.
    is_random = False
    for node in _deciding_order(session, run):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in _ORDERING:
                return "asked for"
            case ast.keyword("ascending" | "descending") | ast.keyword("sort", ast.Constant(True)):
                return "asked for"
            case ast.Constant(str(text)) if _ORDER_BY.search(text):
                return "asked for"
        is_random |= _shuffles(node)
    return "random" if is_random else "incidental"


def may_be_one_table(then: str, now: str) -> bool:
    """Whether two outputs may show different rows of one long Polars table, and agree otherwise."""

    def parts(text: str) -> tuple[list[str], dict[tuple[str, ...], list[str]]]:
        lines = [line for line in text.splitlines() if not line.startswith(("┌", "╞", "└", "|-"))]
        rows = [_CELL_WALL.sub(" ", line) for line in lines if _style_of(line) == "ruled"]
        others = [line for line in lines if _style_of(line) != "ruled"]
        return others, {_label(row): row.split() for row in rows}

    (old_lines, old), (new_lines, new) = parts(then), parts(now)
    is_cut = any(set(label) == {"…"} for label in old.keys() & new.keys())
    return is_cut and old_lines == new_lines and all(old[x] == new[x] for x in old.keys() & new)


def in_standard_order(lines: list[str]) -> list[str] | None:
    """Sort the rows of each table. Return None if the lines hold no table."""
    result: list[str] = []
    has_table = False
    for style, group in groupby(lines, _style_of):
        rows = list(group)
        if style == "literal":
            rows, has_table = [_literal(row) or row for row in rows], True
        elif style and len(rows) > 1:
            header = next((x for x in reversed(result) if not _RULE.fullmatch(x)), "")
            bare = _without_positions(rows) if header.startswith((" ", "|  |")) else rows
            # Printed lines pass for one table only if each has a label of its own.
            if style != "printed" or len(set(map(_label, bare))) == len(bare):
                rows, has_table = sorted(bare), True
        result += rows
    return result if has_table else None


def _deciding_order(session: Session, run: Ran) -> Iterator[ast.AST]:
    """Walk the run's code, and then backwards through the statements that made its inputs."""
    wanted = {run.inspects}

    def source_of(run: Ran) -> str:
        return session.store.excerpt(run.id, run.output_start).source

    def walk(node: ast.AST) -> Iterator[ast.AST]:
        yield node
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
            wanted.add(node.id)
        for child in () if _shuffles(node) else ast.iter_child_nodes(node):
            yield from walk(child)

    # The text of a cell that is not Python, such as SQL, stands for one string.
    if not run.inspects:
        tree = parsed(source := source_of(run))
        yield from walk(tree if tree.body else ast.Constant(source))
    traces = session.view.traces
    end = next((at for at, trace in enumerate(traces) if trace.run == run.id), len(traces))
    for trace in reversed(traces[:end]):
        if trace.run and not wanted.isdisjoint(trace.writes):
            statements = parsed(source := source_of(session.view.runs[trace.run])).body
            yield ast.Constant("" if statements else source)
            for statement in reversed(statements):
                if (flow := flow_of(ast.unparse(statement))).writes & wanted:
                    wanted -= flow.binds
                    yield from walk(statement)


def _shuffles(node: ast.AST) -> bool:
    """A Polars `group_by` forgets the order of its input, unless it is told to maintain it."""
    match node:
        case ast.Call(ast.Attribute(attr="group_by"), keywords=keywords):
            return all(each.arg != "maintain_order" for each in keywords)
    return False


def _style_of(line: str) -> str:
    if line.startswith("│") or (line.startswith("|") and not _RULE.fullmatch(line)):
        return "ruled"
    if line.startswith('\t"'):
        return "series"
    if line.startswith(("[", "{")):
        return "literal" if _literal(line) else ""
    words = line.split()
    # An indented row belongs to the label above it, as under a pandas MultiIndex.
    is_row = len(words) > 1 and not line[0].isspace() and any(map(_NUMBER.fullmatch, words))
    return "printed" if is_row else ""


def _label(row: str) -> tuple[str, ...]:
    return tuple(_names_in(row) or row.split()[:1])


def _names_in(row: str) -> list[str]:
    return [word for word in row.replace("|", " ").split() if not _NUMBER.fullmatch(word)]


def _without_positions(rows: list[str]) -> list[str]:
    """Take off pandas' row numbers, which stay where they are when named rows change places."""
    parts = [row.lstrip("| ").partition(" ") for row in rows]
    if all(first == str(at) and _names_in(rest) for at, (first, _, rest) in enumerate(parts)):
        return [rest for _, _, rest in parts]
    return rows


def _literal(line: str) -> str:
    """Write a printed dict, set or list of records in a standard order. Anything else gives ""."""
    try:
        value = ast.literal_eval(line)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return ""
    rows = value.items() if isinstance(value, dict) else value
    if isinstance(value, list | tuple) and not all(isinstance(x, tuple | dict) for x in value):
        return ""
    return f"{line[0]}{sorted(map(repr, rows))}"
