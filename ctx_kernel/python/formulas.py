"""Turn a formula over a table's columns, such as `age >= 60 and active`, into plain Python."""

import ast
import re
from collections.abc import Collection
from functools import reduce
from itertools import pairwise
from typing import cast

from ctx_kernel.errors import CtxError

_LIBRARIES = {"np": "import numpy as np", "pd": "import pandas as pd"}
_IS_POLARS_TEST = "str(getattr(x, 'dtype', '')) == 'Boolean'"  # It cannot be compared with zero.
# pandas takes numbers for bits after `&` and `~`, and for labels in `[]`. With these comparisons
# any number but zero is true, a missing value is neither true nor false, and text is an error.
_HELPERS = {
    "_is_true": f"x if {_IS_POLARS_TEST} else (x > 0) | (x < 0)",
    "_is_false": f"~x if {_IS_POLARS_TEST} else (x >= 0) & (x <= 0)",
    "_rows": "(x > 0) | (x < 0) if getattr(x, 'shape', ()) else x",
}
_GIVE_TRUTH = {"isna", "notna", "isnull", "notnull", "isin", "between", "duplicated"}
_GIVE_LABELS = {"index", "columns", "unique", "idxmax", "idxmin", "argsort"}
_TEXT_OR_OPERATOR = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]+)`|[&|]""")
_IN_SQL = re.compile(r"\{+\s*(\w+)\s*\}+")


def is_function(code: str) -> bool:
    return bool(re.match(r"def\s", code))


def has_annotations(code: str) -> bool:
    nodes = ast.walk(_parsed(code, "df"))
    return any(getattr(x, "annotation", None) or getattr(x, "returns", None) for x in nodes)


def names_in(code: str, language: str = "python") -> set[str]:
    """Return the names that may stand for other definitions."""
    if language == "sql":
        return set(_IN_SQL.findall(code))
    return {x.id for x in ast.walk(_parsed(code, "df")) if isinstance(x, ast.Name)}


def bare_columns(code: str, table: str, known: Collection[str]) -> set[str]:
    """Return the names that a formula takes for columns, though they could be definitions."""
    function = "" if is_function(code) else as_function("it", table, code, False, known)
    return names_in(code) & columns_in(function) - set(known)


def takes_whole(code: str, table: str) -> bool:
    """Whether the code may use more of its table than the columns that it names."""
    return is_function(code) or bool(re.search(rf"\b{re.escape(table)}\b", code))


def ambiguity_in(code: str) -> str:
    """Say why a formula cannot mean what it seems to, if it joins values where tests belong."""

    def joins_values(node: ast.AST) -> bool:
        match node:
            case ast.BoolOp(_, parts):
                return any(map(_is_literal, parts))
            case ast.Compare(left, _, others) if not any(map(_is_test, others)):
                joined = (x for x in [left, *others] if isinstance(x, ast.BoolOp))
                return any(not any(map(_is_test, x.values)) for x in joined)
        return False

    if is_function(code) or not any(map(joins_values, ast.walk(_parsed(code, "df")))):
        return ""
    return (
        "In a formula, `and`, `or`, `&` and `|` only join tests. For bits write "
        "np.bitwise_and(x, 4), for a choice x in [1, 2], and for a default x.fillna(0)."
    )


def as_function(name: str, table: str, code: str, excludes: bool, known: Collection[str]) -> str:
    """Write the function. The names in `known` are other such functions, and the rest columns."""
    match _parsed(code, table):
        case ast.Module([ast.FunctionDef(decorator_list=[]) as function]) if function.name == name:
            return code
        case ast.Module([ast.Expr()]) if ambiguity := ambiguity_in(code):
            # A journal or a recording may hold such a formula, and must still open.
            return f"def {name}({table}):\n    raise ValueError({ambiguity!r})"
        case ast.Module([ast.Expr(formula)]):
            columns = _Columns(table, known, formula)
            result = ast.unparse(columns.visit(formula))
        case _:
            raise CtxError(f"The code must be one expression, or one `def {name}({table}):`.")
    lines = [_LIBRARIES[each] for each in sorted(columns.libraries)]
    lines += [f"def {x}(x):\n        return {_HELPERS[x]}" for x in sorted(columns.helpers)]
    if excludes:  # A row stays if the formula has no answer for it.
        lines.append(f"left_out = {result}")
        result = f"{table}[~left_out.astype('boolean').fillna(False)]"
    return "\n    ".join([f"def {name}({table}):", *lines, f"return {result}"])


def as_sql_variable(name: str, code: str, excludes: bool, known: Collection[str]) -> str:
    """Write the assignment of a piece of SQL. An exclusion becomes the condition for staying."""
    sql = code + "\n" * ("--" in code)
    sql = f"(CASE WHEN {sql} THEN 1 ELSE 0 END = 0)" if excludes else f"({sql})"
    if not known:
        return f"{name} = {sql!r}"
    sql = sql.replace("{", "{{").replace("}", "}}")
    sql = _IN_SQL.sub(lambda found: f"{{{found[1]}}}" if found[1] in known else found[0], sql)
    return f"{name} = f{sql!r}"


def columns_in(function: str) -> set[str]:
    """Return the columns that a function takes from its table by name."""
    nodes = (x.slice for x in ast.walk(ast.parse(function)) if isinstance(x, ast.Subscript))
    return {x.value for x in nodes if isinstance(x, ast.Constant) and isinstance(x.value, str)}


def _parsed(code: str, table: str) -> ast.Module:
    def as_in_pandas_eval(found: re.Match[str]) -> str:
        """In Python itself, `a > 1 & b < 2` would compare `1 & b`."""
        column = found[2] and f"{table}[{found[2]!r}]"
        return found[1] or column or {"&": " and ", "|": " or "}[found[0]]

    text = code if is_function(code) else _TEXT_OR_OPERATOR.sub(as_in_pandas_eval, code).strip()
    try:
        return ast.parse(text if is_function(code) or "\n" not in text else f"({text}\n)")
    except (SyntaxError, ValueError) as error:
        raise CtxError(f"The code is not valid Python: {error.args[0]}.") from None


class _Columns(ast.NodeTransformer):
    def __init__(self, table: str, known: Collection[str], formula: ast.expr) -> None:
        self._table, self._known, nodes = table, known, list(ast.walk(formula))
        self._bound = {table, "int", "float", "str", "bool"}
        self._bound |= {x.arg for x in nodes if isinstance(x, ast.arg)}
        self._bound |= {x.id for x in nodes if isinstance(x, ast.Name) and type(x.ctx) is ast.Store}
        self.libraries: set[str] = set()
        self.helpers: set[str] = set()

    def visit_Name(self, node: ast.Name) -> ast.expr:
        table = ast.Name(self._table)
        if node.id in self._known:
            return ast.Call(node, [table], [])
        if node.id in _LIBRARIES:
            self.libraries.add(node.id)
        elif node.id not in self._bound:
            return ast.Subscript(table, ast.Constant(node.id))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        called = node.func
        self.generic_visit(node)
        node.func = called if isinstance(called, ast.Name) else node.func
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        rows, *others = (isinstance(node.slice, ast.Tuple) and node.slice.elts) or [node.slice]
        is_label = isinstance(rows, ast.Slice | ast.List) or _last_word(rows) in _GIVE_LABELS
        is_plain = is_label or _is_literal(rows) or _last_word(node.value) == "iloc"
        keys = [self.visit(rows) if is_plain else self._as_test(rows, "_rows")]
        keys += map(self.visit, others)
        return ast.Subscript(self.visit(node.value), ast.Tuple(keys) if others else keys[0])

    def _as_test(self, node: ast.expr, helper: str) -> ast.expr:
        if _is_test(node):
            return cast(ast.expr, self.visit(node))
        self.helpers.add(helper)
        return ast.Call(ast.Name(helper), [self.visit(node)], [])

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        operator = ast.BitAnd() if isinstance(node.op, ast.And) else ast.BitOr()
        return _joined(operator, [self._as_test(each, "_is_true") for each in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if not isinstance(node.op, ast.Not | ast.Invert):
            return ast.UnaryOp(node.op, self.visit(node.operand))
        if _is_test(node.operand):  # On a single truth value, `~` would give -2 or -1.
            return ast.Compare(self.visit(node.operand), [ast.Eq()], [ast.Constant(False)])
        return self._as_test(node.operand, "_is_false")

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        def compared(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> ast.expr:
            is_denied = isinstance(operator, ast.NotIn | ast.NotEq | ast.IsNot)
            if ast.unparse(right) in ("None", "np.nan", "pd.NA", "pd.NaT"):  # Nothing equals these.
                test = ast.Call(ast.Attribute(left, "isna"), [], [])
            elif isinstance(operator, ast.In | ast.NotIn):
                test = ast.Call(ast.Attribute(left, "isin"), [right], [])
            else:
                by_value = {"Is": ast.Eq(), "IsNot": ast.NotEq()}
                return ast.Compare(left, [by_value.get(type(operator).__name__, operator)], [right])
            return ast.UnaryOp(ast.Invert(), test) if is_denied else test

        sides = pairwise(self.visit(each) for each in [node.left, *node.comparators])
        parts = [compared(x, op, y) for op, (x, y) in zip(node.ops, sides, strict=True)]
        return _joined(ast.BitAnd(), parts)


def _is_test(node: ast.expr) -> bool:
    """Whether it gives truth values, whatever the table holds."""
    match node:
        case ast.Compare() | ast.BoolOp() | ast.UnaryOp(ast.Not() | ast.Invert()):
            return True
        case ast.Constant(bool()):
            return True
    return isinstance(node, ast.Call) and _last_word(node) in _GIVE_TRUTH


def _is_literal(node: ast.expr) -> bool:
    """Whether it is made of numbers and text alone."""
    has_names = any(isinstance(x, ast.Name) for x in ast.walk(node))
    return not has_names and ast.unparse(node) not in ("True", "False")


def _last_word(node: ast.expr) -> str:
    return getattr(node.func if isinstance(node, ast.Call) else node, "attr", "")


def _joined(operator: ast.operator, parts: list[ast.expr]) -> ast.expr:
    return reduce(lambda left, right: ast.BinOp(left, operator, right), parts)
