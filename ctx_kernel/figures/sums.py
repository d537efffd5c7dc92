"""Work out what a model wrote between braces. It is arithmetic on literals, and never runs."""

import ast
import re
from dataclasses import dataclass, replace
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from operator import add, mul, sub, truediv
from typing import Any

from ctx_kernel.figures.notation import Notation

_MOST_CHARS, _MOST_DIGITS = 600, 24
# The user's code may have set another precision for this thread.
CONTEXT = Context(prec=50, rounding=ROUND_HALF_UP, Emin=-400, Emax=400)
_OPERATORS: dict[type, Any] = {
    ast.Add: add,
    ast.Sub: sub,
    ast.Mult: mul,
    ast.Div: truediv,
    ast.Pow: pow,
}
_SIGNS = str.maketrans({"−": "-", "×": "*", "÷": "/", "^": "**", "\u00a0": " "})
_ARITHMETIC = re.compile(r"[-+*/() 0-9._eE]+")
_GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")
_LITERAL = re.compile(r"[\d._]+(?:[eE][-+]?\d+)?")
_FORMAT = re.compile(r"(?P<plus>\+?)(?P<group>[,_]?)(?:\.(?P<places>\d\d?))?(?P<kind>[dfeg%]?)")
_NOT_ARITHMETIC = "it is not arithmetic on numbers"


@dataclass(frozen=True)
class Sum:
    arithmetic: str
    text: str = "[not worked out]"
    value: float = 0
    operands: tuple[str, ...] = ()  # as written, without their signs
    divisor: float = 1  # what the whole is divided by, as it is to give millions
    problem: str = ""


def work_out(written: str, notation: Notation) -> Sum:
    arithmetic, _, form = (x.strip() for x in written.translate(_SIGNS).partition(":"))
    if notation.point == ".":  # With a decimal comma, 1,234 could be either.
        arithmetic = _GROUPED.sub(lambda found: found[0].replace(",", ""), arithmetic)
    result = Sum(arithmetic[:_MOST_CHARS])
    try:
        if len(arithmetic) > _MOST_CHARS:
            raise OverflowError
        if not _ARITHMETIC.fullmatch(arithmetic):
            raise SyntaxError
        if not (parts := _FORMAT.fullmatch(form)):
            return replace(result, problem="its format is not known")
        tree = ast.parse(arithmetic, mode="eval").body
        with localcontext(CONTEXT):
            text = _formatted(value := value_of(tree), parts, notation)
    except (SyntaxError, TypeError):
        return replace(result, problem=_NOT_ARITHMETIC)
    except ZeroDivisionError:
        return replace(result, problem="it divides by zero")
    except (ArithmeticError, RecursionError, MemoryError):
        return replace(result, problem="it is too large, or has no value")
    operands = tuple(_LITERAL.findall(arithmetic))
    return Sum(arithmetic, text, float(value), operands, _divisor(tree) or 1)


def value_of(node: ast.AST) -> Decimal:
    """Raise TypeError for anything but arithmetic on literals."""
    match node:
        case ast.Constant(int(x) | float(x)):
            return +Decimal(repr(+x))
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            return -value_of(operand) if isinstance(sign, ast.USub) else value_of(operand)
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return Decimal(_OPERATORS[type(operator)](value_of(left), value_of(right)))
    raise TypeError


def _divisor(node: ast.AST) -> float:
    match node:
        case ast.BinOp(left, ast.Div(), ast.Constant(int(x) | float(x))):
            return float(Decimal(x)) * (_divisor(left) if isinstance(left, ast.BinOp) else 1)
        case ast.BinOp(_, ast.Mult(), ast.Constant(float(x))) if 0 < x < 1:
            return 1 / x
    return 1


def _formatted(value: Decimal, form: re.Match[str], notation: Notation) -> str:
    kind, places = form["kind"], int(form["places"]) if form["places"] else None
    if not value.is_finite() or value.adjusted() > _MOST_DIGITS or (places or 0) > _MOST_DIGITS:
        raise OverflowError
    plus = form["plus"] if value > 0 else ""
    if kind == "e" or (value and places is None and value.adjusted() < -_MOST_DIGITS):
        return plus + f"{value:.{2 if places is None else places}e}".replace(".", notation.point)
    shift = 2 if kind == "%" else 0
    if kind == "d":
        places = 0
    elif places is None or kind in ("g", ""):  # Keep so many significant digits, and no padding.
        digits = places or max(4, value.adjusted() + shift + 3)
        value = Context(prec=digits, rounding=ROUND_HALF_UP).normalize(value)
        places = max(0, -int(value.as_tuple().exponent) - shift)
    rounded = value.quantize(Decimal(1).scaleb(-places - shift)) + 0  # Adding 0 turns -0 into 0.
    return plus + notation.write(rounded, places, bool(form["group"]), kind == "%")
