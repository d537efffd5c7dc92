"""A run's output and code, as evidence: which numbers it has, and which the model only typed."""

import ast
import re
from contextlib import suppress
from decimal import localcontext
from functools import cached_property, lru_cache

from ctx_kernel.answers.output_lines import Quotable, Quote, sizes_in
from ctx_kernel.context.items import text_of
from ctx_kernel.figures.notation import notation
from ctx_kernel.figures.sums import CONTEXT, value_of
from ctx_kernel.figures.typed import Figure
from ctx_kernel.journal import records as r
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.python.magics import python_of
from ctx_kernel.python.source import parsed
from ctx_kernel.session.session import Session

_SCANNED_CHARS = 1 << 20  # Beyond this, only the parts that the model saw are scanned.
_HEAD_CHARS = 20_000  # An output names its units within these.
_CALCULATOR = {"print", "round", "sum", "min", "max", "abs", "int", "float", "str", "len", "math"}
_ARITHMETIC = {"array", "sum", "mean", "median", "std", "min", "max", "round", "sqrt", "exp", "log"}
_IN_PERCENT = re.compile(r"%|\b100\b|pct|perc|share|rate", re.IGNORECASE)


class RunText:
    def __init__(self, session: Session, run: r.Ran, also_shown: str) -> None:
        self.id, self._store, self._run, self._also_shown = run.id, session.store, run, also_shown
        excerpt = session.store.excerpt(run.id, run.output_start)
        self.source = "" if run.origin in ("markdown", "tool") else excerpt.source
        self._is_step = run.origin == "agent" or (run.origin == "saved" and bool(run.part))
        self.sizes = sizes_in(self.output())

    def output(self) -> str:
        run, store = self._run, self._store
        if not store.has(run.id):
            return store.excerpt(run.id, run.output_start).head + self._also_shown
        start = 0 if run.origin == "markdown" else run.output_start
        return store.read(run.id, start, _SCANNED_CHARS) + self._also_shown

    def whole(self) -> str:
        return f"{self.source}\n{self.output()}"

    def best_for(self, figure: Figure, low: float, high: float) -> Quote | None:
        return _quotable(self).best_for(figure, low, high)

    @cached_property
    def is_literal(self) -> bool:
        """Whether the model wrote it and it reads no data, as in `print(155484 + 83389)`."""
        names = [x for x in self._nodes() if isinstance(x, ast.Name)]
        unbound = {x.id for x in names} - {x.id for x in names if isinstance(x.ctx, ast.Store)}
        is_plain = self._is_step and python_of(self.source) == self.source
        calls = {x.attr for x in self._nodes() if isinstance(x, ast.Attribute)}
        calculator = _CALCULATOR | ({"np"} if calls <= _ARITHMETIC else set())
        return is_plain and unbound | flow_of(self.source).reads <= calculator

    @cached_property
    def typed_in(self) -> list[float]:
        """The numbers that the model typed into a `print`."""
        calls = (x for x in self._nodes() if self._is_step and isinstance(x, ast.Call))
        prints = (x for x in calls if isinstance(x.func, ast.Name) and x.func.id == "print")
        return [size for x in prints for part in x.args for size in _typed_into(part)]

    @cached_property
    def settings(self) -> list[float]:
        """The other numbers in the code, such as the 0.2 of `test_size=0.2`."""
        sizes = (size for x in self._nodes() if isinstance(x, ast.Constant) for size in _size(x))
        return [] if self.is_literal else [x for x in sizes if x not in self.typed_in]

    @cached_property
    def units(self) -> set[float]:
        divisions = (x for x in self._nodes() if isinstance(x, ast.BinOp))
        divisors = {y for x in divisions if isinstance(x.op, ast.Div) for y in _size(x.right)}
        return units_in(self.whole()[:_HEAD_CHARS]) | divisors

    @cached_property
    def has_percents(self) -> bool:
        return bool(_IN_PERCENT.search(self.whole()[:_HEAD_CHARS]))

    def _nodes(self) -> list[ast.AST]:
        return list(ast.walk(parsed(self.source)))


def text_of_run(session: Session, run: r.Ran) -> RunText:
    records = session.records if run.length > _SCANNED_CHARS else []
    results = (x for x in records if isinstance(x, r.Answered) and run.id in x.runs)
    also_shown = "".join(f"\n{text_of(x.content)}" for x in results)
    return _cached(session, run.id, run.output_digest, session.masks.erasures, also_shown)


def units_in(text: str) -> set[float]:
    """Find "in thousands", "($M)" or `revenue_bn`, but not the unit of one number."""
    named = re.findall(rf"(?:\b[Ii]n |\(\W?|[a-z]_|[$€£])({notation().units})", text)
    return set(map(notation().scale, named))


@lru_cache(maxsize=4096)
def _cached(session: Session, run: str, digest: str, erasures: int, also_shown: str) -> RunText:
    """The digest and the count of erasures are only keys: each tells of another text."""
    return RunText(session, session.view.runs[run], also_shown)


@lru_cache(maxsize=16)
def _quotable(run: RunText) -> Quotable:
    return Quotable(run.output())


def _typed_into(node: ast.expr) -> list[float]:
    match node:
        case ast.Constant(str(words)):  # A short number there is a label, as in "top 5".
            return [x for x in sizes_in(words) if len(f"{x:g}".strip("0.")) > 2]
        case ast.JoinedStr(parts):
            return [size for part in parts for size in _typed_into(part)]
        case ast.FormattedValue(value) | ast.Call(ast.Name("round"), [value, *_]):
            return _typed_into(value)
    return _size(node)


def _size(node: ast.expr) -> list[float]:
    with suppress(TypeError, ValueError, ArithmeticError, RecursionError), localcontext(CONTEXT):
        return [abs(float(value_of(node)))]
    return []
