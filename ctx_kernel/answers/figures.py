"""Find the figures in an answer, and the numbers in an output that could have given them."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

_SCALES = {
    **dict.fromkeys(["%", "percent", "per cent", "percentage points", "pp"], 0.01),
    **dict.fromkeys(["k", "thousand"], 1e3),
    **dict.fromkeys(["m", "mm", "mn", "million"], 1e6),
    **dict.fromkeys(["b", "bn", "billion"], 1e9),
    **dict.fromkeys(["t", "tn", "trillion"], 1e12),
}
_UNIT = rf"(?:\s?(?P<unit>{'|'.join(sorted(_SCALES, key=len, reverse=True))})(?![^\W\d_]))?"
_GAP = "_'’\u00a0\u2009\u202f"
_DIGITS = (
    rf"(?P<digits>(?:\d{{1,3}}(?:[ {_GAP}]\d{{3}}(?!\d))+|\d+|(?=\.\d))"
    r"(?:[.,]\d+){0,8}(?:e[-+]?\d{1,3}(?!\d))?)"
)
_NUMBER = re.compile(_DIGITS + _UNIT, re.IGNORECASE)
_PLAIN_NUMBER = re.compile(r"\d*\.?\d+(?:[eE][-+]?\d+)?")
_WORDS = re.compile(
    # What only looks like a figure is matched first, and passed over.
    r"https?://\S+|\d{4}-\d\d(?:-\d\d)?(?!\d)|\d+/\d+/\d+|\d+:\d\d(?::[\d.]+)?|\d+(?:st|nd|rd|th)\b"
    r"|(?:18|19|20)\d\d(?![\d%]|[.,]\d)|\d+\.\d{1,2}(?:\.\d+)+|\d+(?:\.\d+){3}"
    r"|\b(?:python|version|iso|http|rfc|port|id|line|cell) \d[\d.]*|\b(?:in|out) ?\[\d+\]"
    r"|(?:usd|eur|gbp|chf)(?=\d)|#\d+|[^\W\d]\w*(?:-\d+)?"
    rf"|{_DIGITS}{_UNIT}",
    re.IGNORECASE,
)
_MINUS = re.compile(r"(?:^|[^\w.)])[-−]$")
_NEGATIVE = re.compile(r"[-−](\d[\d,]*\.?\d*(?:[eE][-+]?\d+)?)")
_ENGLISH = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d+)?(?:e.+)?", re.IGNORECASE)
_CONTINENTAL = re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d+|\d{1,3}(?:\.\d{3}){2,}")

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\b"
)
_WHOLE = r"\d+\b(?![.,]\d| ?%)"
_DAY = rf"(?=(?:[0-2]?\d|3[01])\b){_WHOLE}"
# These name or select something, and measure nothing.
_LABEL = re.compile(
    rf"\b(?-i:{_MONTH}\.? {_DAY}|(?<![.,]){_DAY} {_MONTH})|\b(?:19|20)\d\d[–/]\d\d\b"
    r"|\b(?:top|bottom|first|last|next|step|option|figure|table|section|row|week|day|class|cluster)"
    rf" {_WHOLE}|\b(?:the|all|these|those) \d\b(?![.,]\d| ?%)|\b(?:per|every|each) 10*(?:,000)*\b"
    r"|(?<![\d.,])\d+-(?!fold\b|point\b)(?=[^\W\d])|\b\d+[- ]fold (?:cross|CV)"
    r"|\b\d\d? ?[ap]m\b|\b\dD\b|\^\d|\bto \d (?:decimal|place|significant)"
    r"|\b(?:90|95|99) ?% (?:CI|confidence|credible|prediction|interval)"
    r"|\b(?:1|5|10) ?% (?:level|significance)|\b(?:α|alpha) ?= ?0?\.\d+"
    r"|(?:\b(?:at|above|below|over|under|than|the)|>) 0?\.0[15]\b"
    # Chinese and Japanese put no space between a word and a figure.
    r"|\d+(?=[月日])|[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"(?:(?P<p>\bp(?:-values?)? ?[<≤])"
    r"|(?P<above>\b(?:over|above|(?:more|greater|higher) than|at least|exceed\w*|pass\w*)|[>≥])"
    r"|(?P<below>\b(?:under|below|(?:less|fewer|lower) than|at most|within)|[<≤])"
    r"|\b(?:about|around|roughly|approx\w*\.?|nearly|almost|near|close to|some|circa)|[~≈])"
    r" ?[-−+]?[$€£¥]?$",
    re.IGNORECASE,
)
_SIGN = re.compile(r"(?:^|[^\w.)%/-])([-−+])$")
_OUTPUT_SIGN = re.compile(r"(?:^|[^\w.)])[-−][$€£¥]?$")
_TIMES = re.compile(r" ?(?:[x×]|times|-?fold)(?!\w)")
_NOT_A_QUANTITY = re.compile(
    r"\d{4}-\d\d(?:-\d\d)?(?!\d)|\d+:\d\d:[\d.]+|\b0x\w+|\brun-\d+"
    r"|\b(?!(?i:usd|eur|gbp|chf)\d)[A-Za-z_]+\d\w*+(?!\.\d)"
)
_HALF = Decimal("0.500001")
_BEYOND_A_BOUND = Decimal("1.25")  # "over 40" is said of 49, but not of 80
_TELLING_DIGITS = 3


@dataclass(frozen=True)
class Figure:
    text: str
    start: int
    value: float  # as written, with its unit applied
    ranges: tuple[tuple[float, float], ...]  # the values that would be written so
    digits: int = 0  # how many are significant
    sign: str = ""  # "+" or "-", if one is written
    is_bound: bool = False  # as in "over 40"
    is_lone_digit: bool = False  # with no unit

    @property
    def is_telling(self) -> bool:
        """A shorter figure is found in most sessions by chance."""
        return self.digits >= _TELLING_DIGITS

    def is_among(self, numbers: Sequence[float]) -> bool:
        """`numbers` are sorted."""
        return any(
            (at := bisect_left(numbers, low)) < len(numbers) and numbers[at] <= high
            for low, high in self.ranges
        )


class Number(NamedTuple):
    """One reading of some digits in an output."""

    size: float
    start: int
    end: int

    def is_negative(self, text: str) -> bool:
        return bool(_OUTPUT_SIGN.search(text[max(0, self.start - 3) : self.start]))


def figures_in(words: str) -> Iterator[Figure]:
    """Yield each figure, with the range that its rounding and a word such as "about" allow."""
    for found, value in _written_in(_blanked(_LABEL, words)):
        before = words[max(0, found.start() - 20) : found.start()]
        hedge, sign = _HEDGE.search(before), _SIGN.search(before)
        low, high = _rounded_from(value, is_rough=bool(hedge))
        match hedge and hedge.lastgroup:
            case "p":
                low, high = Decimal(0), value
            case "above":
                low, high = value - _half_step(value), max(high, value * _BEYOND_A_BOUND)
            case "below":
                low, high = min(low, value / _BEYOND_A_BOUND), value + _half_step(value)
        is_bound = bool(hedge and hedge.lastgroup)
        yield Figure(
            found[0],
            found.start(),
            float(value) * _scale(found),
            _scaled(float(low), float(high), found),
            digits=1 if is_bound else len(_without_padding(value).as_tuple().digits),
            sign=sign[1].replace("−", "-") if sign else "",
            is_bound=is_bound,
            is_lone_digit=len(found[0]) == 1 and not _TIMES.match(words, found.end()),
        )


def exact_figures_in(words: str) -> Iterator[Figure]:
    """Yield every figure, labels included, exact to its last digit and with its minus sign."""
    for found, value in _written_in(words):
        low, high = float(value - _half_step(value)), float(value + _half_step(value))
        if _MINUS.search(words[max(0, found.start() - 2) : found.start()]):
            low, high = -high, -low
        yield Figure(found[0], found.start(), float(value), _scaled(low, high, found))


def numbers_in(text: str) -> Sequence[float]:
    """Return every reading, sorted: `1,250` may be one number or two, and `-3` also gives 3."""
    numbers = set(map(float, _PLAIN_NUMBER.findall(text)))
    for digits in set(_NEGATIVE.findall(text)):
        numbers |= {-float(digits.replace(",", "")), -float(digits.partition(",")[0])}
    for digits, unit in set(_NUMBER.findall(text)):
        if not _is_plain(digits, unit) and (value := _value(digits)) is not None:
            numbers |= {float(value), float(value) * _SCALES.get(unit.lower(), 1)}
    return array("d", sorted(numbers))


def numbers_with_places(text: str) -> list[Number]:
    """Like `numbers_in`, but slower, unsigned, and without the digits of dates and names."""
    text = _blanked(_NOT_A_QUANTITY, text)
    numbers = {Number(float(x[0]), *x.span()) for x in _PLAIN_NUMBER.finditer(text)}
    for found in _NUMBER.finditer(text):
        if not _is_plain(*found.groups()) and (value := _value(found["digits"])) is not None:
            numbers |= {Number(float(value) * x, *found.span()) for x in (1, _scale(found))}
    return sorted(numbers)


def _is_plain(digits: str, unit: str | None) -> bool:
    return not unit and digits.replace(".", "", 1).isdecimal()


def _written_in(words: str) -> Iterator[tuple[re.Match[str], Decimal]]:
    for found in _WORDS.finditer(words):
        if found["digits"] and (value := _value(found["digits"])) is not None:
            yield found, value


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: "\0" * len(found[0]), text)


def _rounded_from(value: Decimal, is_rough: bool) -> tuple[Decimal, Decimal]:
    """125,000 is given to the nearest thousand. But 3,000 is not, unless it is "about 3,000"."""
    most = value / (10 if is_rough else 50)
    half = max(_half_step(value), min(_half_step(_without_padding(value)), most))
    return value - half, value + half


def _without_padding(value: Decimal) -> Decimal:
    return value.normalize() if value.as_tuple().exponent == 0 else value


def _half_step(value: Decimal) -> Decimal:
    return _HALF.scaleb(int(value.as_tuple().exponent))


def _scaled(low: float, high: float, found: re.Match[str]) -> tuple[tuple[float, float], ...]:
    """Return the range with and without its unit, since a table may be in millions already."""
    return tuple((low * scale, high * scale) for scale in dict.fromkeys([_scale(found), 1]))


def _scale(found: re.Match[str]) -> float:
    return _SCALES.get((found["unit"] or "").lower(), 1)


def _value(digits: str) -> Decimal | None:
    digits = re.sub(f"[ {_GAP}]", "", digits)
    if digits and _ENGLISH.fullmatch(digits):
        return Decimal(digits.replace(",", ""))
    if _CONTINENTAL.fullmatch(digits):
        return Decimal(digits.replace(".", "").replace(",", "."))
    return None
