"""Find the figures that are typed in a passage, and the values that would be written so."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cache

from ctx_kernel.figures.notation import GAPS, TIMES_TEN, Notation
from ctx_kernel.figures.sums import Sum

DIGITS = (
    rf"(?:\d{{1,3}}(?:[{GAPS}]\d{{3}}(?!\d))+|\d+|(?=\.\d))"
    r"(?:[.,]\d+){0,8}"
    rf"(?:[eE][-+]?\d{{1,3}}(?!\d)|{TIMES_TEN}[-−⁻]?[\d⁰¹²³⁴-⁹]{{1,3}})?"
)
_YEAR = r"(?:18|19|20)\d\d"
_END = r"\b(?![.,]\d|\s?%)"
_DAY = rf"(?:[0-2]?\d|3[01]){_END}"
_LETTER = r"[^\W\d\u3040-\ud7af]"  # Chinese and Japanese put no space between a word and a figure.
# These name or select something, and measure nothing.
_LABELS = (
    r"https?://\S+|\d{4}-\d\d(?:-\d\d)?(?![\d%])|\d+/\d+/\d+|\d+:\d\d(?::[\d.]+)?|#\d+"
    r"|\d+(?:st|nd|rd|th|er|e(?![-+]\d))\b"
    rf"|\b\d\d?\.\d\d?(?:\.\d+)+|\b{_YEAR}(?:s\b|[–/]\d\d\b|(?=\s?年))"
    rf"|\b(?:in|since|until|during) {_YEAR}(?:(?:–|-| and | to ){_YEAR}|[–/]\d\d)?{_END}"
    r"|\b\d{1,3}(?:\.\d{1,3}){3}(?<!\.\d\d\d)\b|\b(?:in|out) ?\[\d+\]|\d+(?=\s?[月日])"
    r"|\b(?:python|version|iso|http|rfc|port|id|line|cell|S&P|FTSE|Nasdaq|Fortune) \d[\d.]*"
    r"|(?<!\bper )(?<!\beach )(?<!\bevery )(?<!\ba )"
    r"\b(?:top|bottom|first|last|next|step|option|figure|table|section|row|week|day|class|cluster)"
    rf" \d+{_END}|\b(?:the|all|these|those) \d{_END}|\bNo\. \d+{_END}"
    r"|\b(?:per|every|each)(?: [a-z]+)? 10*(?:,000)*\b"
    r"|(?<![\d.,])\d+-(?!fold\b|point\b)(?=[^\W\d])|\b\d+[- ]fold (?:cross|CV)"
    r"|\b\d\d? ?[ap]m\b|\b\dD\b|(?<!10)\^\d|\bto \d (?:decimal|place|significant)"
    r"|\b(?:90|95|99) ?% (?:CI|confidence|credible|prediction|interval)"
    r"|\b(?:1|5|10) ?% (?:level|significance)|\b(?:α|alpha) ?= ?0?\.\d+"
    r"|(?:\b(?:at|above|below|over|under|than|the)|>) 0?\.0[15]\b"
)
_HEDGE = re.compile(
    r"(?:(?P<p>\bp(?:-values?)? ?[<≤])"
    r"|(?P<above>\b(?:over|above|(?:more|greater|higher) than|at least|exceed\w*|pass\w*)|[>≥])"
    r"|(?P<below>\b(?:under|below|(?:less|fewer|lower) than|at most|within)|[<≤])"
    r"|\b(?:about|around|roughly|approx\w*\.?|nearly|almost|near|close to|some|circa)|[~≈])"
    r" ?[-−+]?[$€£¥]?$",
    re.IGNORECASE,
)
_SIGN = re.compile(r"(?:^|[^\w.)%/\0-])([-−+])[$€£¥]?$")
_RANGE = re.compile(r"\s?[-–~〜]\s?[$€£¥]?")
_RANGE_IN_WORDS = re.compile(r" (?:to|and|bis|à|a) [$€£¥]?")
_BEYOND_A_BOUND = 1.25  # "over 40" is said of 49, but not of 80


@dataclass(frozen=True)
class Figure:
    text: str
    start: int = 0
    size: float = 0  # without its sign or its scale
    low: float = 0  # the range of sizes that would be written so
    high: float = 0
    scale: float = 1  # a million for "1.2M", and a hundredth for "5%"
    digits: int = 0  # how many are significant
    sign: str = ""  # "+" or "-", if one is written
    is_bound: bool = False  # as in "over 40"
    sum: Sum | None = None
    words: str = ""  # its sentence, or its table's labels, which say what it measures
    may_be_label: bool = False  # It is in a table's header or its first column.
    stretch: int = -1  # which of the Markdown's stretches of plain words holds it

    @property
    def value(self) -> float:
        return self.size * self.scale * (-1 if self.sign == "-" else 1)

    @property
    def may_be_year(self) -> bool:
        return not self.sum and bool(re.fullmatch(_YEAR, self.text))


def exactly(written: str) -> Figure:
    """Return an operand of a sum as a figure."""
    return _figure(written, 0, Decimal(written), "")


def typed_in(words: str, notation: Notation) -> list[Figure]:
    figures: list[Figure] = []
    for figure in _each_in(words, notation):
        last = figures[-1] if figures else Figure("")
        between = words[last.start + len(last.text) : figure.start]
        if not between and last.scale > abs(figure.value) and last.scale > 1:  # 1億3800万
            whole = last.size * last.scale / figure.scale
            size, low, high = (whole + x for x in (figure.size, figure.low, figure.high))
            figure = replace(last, text=last.text + figure.text, size=size, low=low, high=high,
                             scale=figure.scale, digits=last.digits + figure.digits)  # fmt: skip
            figures.pop()
        elif figures and last.scale == 1 and not last.may_be_year:  # as in "33-41%"
            is_near = figure.size / 10 < last.size < figure.size * 10
            if _RANGE.fullmatch(between) or (is_near and _RANGE_IN_WORDS.fullmatch(between)):
                figures[-1] = replace(last, scale=figure.scale)
        figures.append(figure)
    return figures


def _each_in(words: str, notation: Notation) -> Iterator[Figure]:
    labels, numbers = _patterns(notation)
    for found in numbers.finditer(labels.sub(lambda label: "\0" * len(label[0]), words)):
        if found["digits"] and (size := notation.read(found["digits"])) is not None:
            figure = _figure(
                found[0], found.start(), size, words[max(0, found.start() - 20) : found.start()]
            )
            yield replace(figure, scale=notation.scale(found["percent"] or found["unit"]))


def _figure(text: str, start: int, written: Decimal, before: str) -> Figure:
    hedge, sign = _HEDGE.search(before), _SIGN.search(before)
    size, (_, digits, place) = float(written), written.as_tuple()
    # 125,000 is given to the nearest thousand. But 3,000 is not, unless it is "about 3,000".
    padding = len(digits) - len(bytes(digits).rstrip(b"\0")) if place == 0 and size else 0
    half = step = float(f"0.500001e{place}")
    if padding and (hedge or not re.fullmatch(_YEAR, text)):
        half = max(step, min(float(f"0.500001e{padding}"), size / (10 if hedge else 50)))
    low, high = size - half, size + half
    match bound := hedge and hedge.lastgroup:
        case "p" | "below" if bound == "p" or size <= 0.01:
            low, high = 0, size
        case "above":
            low, high = size - step, max(high, size * _BEYOND_A_BOUND)
        case "below":
            low, high = min(low, size / _BEYOND_A_BOUND), size + step
    significant, minus = 1 if bound else len(digits) - padding, sign[1] if sign else ""
    return Figure(
        text, start, size, low, high, 1, significant, minus.replace("−", "-"), bool(bound)
    )


@cache
def _patterns(notation: Notation) -> tuple[re.Pattern[str], re.Pattern[str]]:
    month, days = notation.months, rf"{_DAY}(?:\.?(?: ?[-–] ?| to | and ){_DAY})?"
    dates = (
        rf"(?:(?<![\d.,])\b{days}\.? (?:de )?{month}|\b{month}\.? {days})(?:,? {_YEAR}{_END})?"
        rf"|\b{month}\.? (?:de )?{_YEAR}{_END}"
    )
    # A name such as Q3 or run-7 is matched first, and passed over.
    name = rf"(?i:usd|eur|gbp|chf|rs\.?)(?=\d)|{_LETTER}(?:{_LETTER}|\d)*(?:-\d+)?"
    # Turkish puts the per cent sign first.
    number = rf"(?P<percent>%)?(?P<digits>{DIGITS})(?:[\s-]?(?P<unit>{notation.units}))?"
    return re.compile(f"{dates}|{_LABELS}", re.IGNORECASE), re.compile(f"{name}|{number}")
