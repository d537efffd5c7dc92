"""How a language writes numbers, magnitudes and months, as Babel knows it."""

import re
from collections.abc import Iterator
from copy import copy
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any

PERCENT = 0.01
GAPS = " _'’\u00a0\u2009\u202f"  # These only ever separate groups of digits.
TIMES_TEN = r" ?[×x·] ?10(?:\^|(?=[⁻⁰¹²³⁴-⁹]))"  # as in 1.2 x 10⁻⁵, up to its exponent
_PERCENTS = ("%", "％", "percent", "per cent", "percentage points", "pp", "prozent", "por ciento")
_BEYOND_BABEL = {"hundred": 100, "k": 1e3, "tsd": 1e3, "lac": 1e5, "m": 1e6, "mn": 1e6}
_BEYOND_BABEL |= {"MM": 1e6, "b": 1e9, "bn": 1e9, "tn": 1e12}
_MULTIPLIERS = {"百": 100, "千": 1000, "백": 100, "천": 1000}  # as in 5千万, which is 50 million
# An answer may not name its language. Where two of these share a word, the later one counts.
_READ_EVERYWHERE = ("de", "fr", "es", "ko", "en_IN", "zh", "zh_Hant", "ja", "en")
_WITH_POINT = re.compile(r"(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d+)?(?:[eE].+)?")
_SWAPPED = str.maketrans(",.", ".,")
_EXPONENT = str.maketrans("−⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "--0123456789")
# These tell the language of an answer that names no locale, as a small model's does not.
_COMMONEST_WORDS = {
    "en": "the of and is are was in with for to has",
    "de": "der die das und ist sind von mit bei im den gab gibt auf beträgt waren wurden",
    "fr": "le la les des du et est sont une pour avec dans de il",
    "es": "el la los las del es son una con por para de fue hubo",
    "it": "il la gli della di è sono una con per che",
    "pt": "os da do dos é são uma com para de em foi",
    "nl": "het een van en zijn is met voor de",
}


class Notation:
    def __init__(self, locale: Any) -> None:
        self._locale = locale
        self.point: str = locale.number_symbols["latn"]["decimal"]

    def read(self, digits: str) -> Decimal | None:
        """`48.213` is read as this language reads it, and `0.83` or `12,5` in the only way."""
        digits = re.sub(f"[{GAPS}]", "", re.sub(TIMES_TEN, "e", digits)).translate(_EXPONENT)
        ways = [digits, digits.translate(_SWAPPED)][:: 1 if self.point == "." else -1]
        return next((Decimal(x.replace(",", "")) for x in ways if _WITH_POINT.fullmatch(x)), None)

    def write(self, value: Decimal, places: int, is_grouped: bool, is_percent: bool) -> str:
        formats = self._locale.percent_formats if is_percent else self._locale.decimal_formats
        pattern = copy(formats[None])
        pattern.frac_prec = places, places
        # Babel would take the apostrophes of a Swiss 1'234'567 for quotation marks, and drop them.
        written: str = pattern.apply(value, "en", group_separator=is_grouped)
        group = self._locale.number_symbols["latn"]["group"]
        return written.translate({ord(","): group, ord("."): self.point})

    def scale(self, unit: str | None) -> float:
        return self._scales.get(_key(unit or ""), 1)

    @cached_property
    def units(self) -> str:
        """A pattern for "%", "million", "Mio." and the like. "5 m" is left to be metres."""
        words = (re.escape(x).replace(r"\ ", r"\s") for x in sorted(self._scales, key=len)[::-1])
        words = (f"(?i:{x})s?" if len(x) > 1 else x for x in words)
        return rf"(?!(?<=\s)[mb]\b)(?:{'|'.join(words)})(?:(?<=[%％\u4e00-\ud7af])|(?![^\W\d_]))"

    @cached_property
    def months(self) -> str:
        widths = self._locale.months["format"]
        names = (x.rstrip(".") for width in ("wide", "abbreviated") for x in widths[width].values())
        return rf"(?-i:{'|'.join(map(re.escape, names))})\b"

    @cached_property
    def _scales(self) -> dict[str, float]:
        shared = (x for name in _READ_EVERYWHERE for x in _magnitudes(notation(name)._locale))
        scales = {word: scale for word, scale in shared if word != "L"}  # Elsewhere it is litres.
        percents = dict.fromkeys(map(_key, _PERCENTS), PERCENT)
        scales |= _BEYOND_BABEL | percents | dict(_magnitudes(self._locale))
        myriads = {"": 1} | {x: scale for x, scale in scales.items() if x >= "\u4e00"}
        return {a + b: x * y for a, x in _MULTIPLIERS.items() for b, y in myriads.items()} | scales


@lru_cache(maxsize=64)
def notation(name: str = "en") -> Notation:
    from babel import Locale, UnknownLocaleError

    try:
        return Notation(Locale.parse(name.replace("-", "_")))
    except (UnknownLocaleError, ValueError):
        return notation(re.sub("[-_][^-_]*$", "", name) if re.search("[-_]", name) else "en")


def likely_language(text: str) -> str:
    words = set(re.findall(r"\w+", text.lower()))
    counts = {name: len(words.intersection(x.split())) for name, x in _COMMONEST_WORDS.items()}
    best = max(counts, key=counts.__getitem__)
    return best if counts[best] > counts["en"] + 1 else "en"


def _magnitudes(locale: Any) -> Iterator[tuple[str, float]]:
    for by_plural in locale.compact_decimal_formats.values():
        for size, form in (x for by_size in by_plural.values() for x in by_size.items()):
            if found := re.fullmatch(r"(0+)\s?([^0;]+)", form.pattern.replace("'", "")):
                yield _key(found[2].rstrip(".")), int(size) / 10 ** (len(found[1]) - 1)


def _key(unit: str) -> str:
    """A word loses its case and its plural. A letter does not, nor does MM, as mm is a length."""
    if len(unit) == 1 or unit == "MM":
        return unit
    return re.sub(r"(?<=...)s$", "", " ".join(unit.lower().split()))
