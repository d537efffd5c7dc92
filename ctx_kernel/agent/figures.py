"""Find the figures in an answer, and the numbers in an output that could have given them."""

import re
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

_FEWEST_DIGITS = 3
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
    r"|\b(?:python|version|iso|http|rfc|port|id|line|cell) \d[\d.]*"
    r"|(?:usd|eur|gbp|chf)(?=\d)|#\d+|[^\W\d]\w*(?:-\d+)?"
    rf"|{_DIGITS}{_UNIT}",
    re.IGNORECASE,
)
_MINUS = re.compile(r"(?:^|[^\w.)])[-−]$")
_NEGATIVE = re.compile(r"[-−](\d[\d,]*\.?\d*(?:[eE][-+]?\d+)?)")
_ENGLISH = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d+)?(?:e.+)?", re.IGNORECASE)
_CONTINENTAL = re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d+|\d{1,3}(?:\.\d{3}){2,}")


@dataclass(frozen=True)
class Figure:
    text: str
    start: int
    ranges: tuple[tuple[float, float], ...]  # the values that would be written so

    def is_among(self, numbers: Sequence[float]) -> bool:
        """`numbers` are sorted."""
        return any(
            (at := bisect_left(numbers, low)) < len(numbers) and numbers[at] <= high
            for low, high in self.ranges
        )


def figures_in(words: str, strict: bool = False) -> Iterator[Figure]:
    """Those with enough significant digits that a match means something.

    If `strict`, all of them, each to its last digit, and with its minus sign if it has one.
    """
    for found in _WORDS.finditer(words):
        if not found["digits"] or (value := _value(found["digits"])) is None:
            continue
        if value.as_tuple().exponent == 0 and not strict:
            value = value.normalize()  # 125,000 is given to the nearest thousand
        _, digits, exponent = value.as_tuple()
        if strict or len(digits) >= _FEWEST_DIGITS:
            half = Decimal("0.500001").scaleb(int(exponent))
            low, high = float(value - half), float(value + half)
            if strict and _MINUS.search(words[max(0, found.start() - 2) : found.start()]):
                low, high = -high, -low
            # Unscaled too: a table may be in millions, or in percent, already.
            ranges = tuple((low * scale, high * scale) for scale in {1, _scale(found)})
            yield Figure(found[0], found.start(), ranges)


def numbers_in(text: str) -> Sequence[float]:
    """Sorted, in every reading: `1,250` may be one number or two fields, and `-3` also gives 3."""
    numbers = set(map(float, _PLAIN_NUMBER.findall(text)))
    for digits in set(_NEGATIVE.findall(text)):
        numbers |= {-float(digits.replace(",", "")), -float(digits.partition(",")[0])}
    for digits, unit in set(_NUMBER.findall(text)):
        is_plain = not unit and digits.replace(".", "", 1).isdecimal()
        if not is_plain and (value := _value(digits)) is not None:
            numbers |= {float(value), float(value) * _SCALES.get(unit.lower(), 1)}
    return array("d", sorted(numbers))


def _scale(found: re.Match[str]) -> float:
    return _SCALES.get((found["unit"] or "").lower(), 1)


def _value(digits: str) -> Decimal | None:
    digits = re.sub(f"[ {_GAP}]", "", digits)
    if digits and _ENGLISH.fullmatch(digits):
        return Decimal(digits.replace(",", ""))
    if _CONTINENTAL.fullmatch(digits):
        return Decimal(digits.replace(".", "").replace(",", "."))
    return None
