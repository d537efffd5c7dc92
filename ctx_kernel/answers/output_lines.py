"""Find the numbers in an output, and quote the line and column that a figure came from."""

import re
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache

from ctx_kernel.figures.notation import PERCENT, notation
from ctx_kernel.figures.typed import DIGITS, Figure

_NOT_A_QUANTITY = re.compile(
    r"\d{4}-\d\d(?:-\d\d)?(?!\d)|\d+:\d\d:[\d.]+|\b0x\w+|\brun-\d+"
    r"|\b(?!(?i:usd|eur|gbp|chf)\d)[A-Za-z_]+\d\w*+(?!\.\d)"
)
_PLAIN_NUMBER = re.compile(r"\d*\.?\d+(?:[eE][-+]?\d+)?")
_MINUS = re.compile(r"(?:^|[^\w.)])[-−][$€£¥]?$")
_WORD = re.compile(r"[^\W\d_]{2,}|(?<![\d.])(?:1[5-9]|20)\d\d(?![\d.]\d)")
_COMMON = re.compile("the|and|for|with|from|was|are|has|that|run|not|of|i[nst]|to|a[st]|o[nr]|by")
_RULE = re.compile(r"\|[-:| ]+\|")  # under the header of a Markdown table
_BAR = re.compile(r"(?<!\\)\|")
_VALUE = re.compile(r"[-+$€£]*[\d.,]+(?:e[-+]?\d+)?%?|nan|none|<na>|-?inf|[-=]+", re.IGNORECASE)
_YEAR = re.compile(r"(?:19|20)\d\d")
_STEM_CHARS = 4
_MOST_COMPARED = 200
_HEADER_REACH = 8000  # characters above a number
_MARGIN = 80  # characters on each side of a number


@dataclass(frozen=True)
class Quote:
    size: float
    line: str
    column: str  # empty if it is in no table
    likeness: int  # how many words it shares with the figure's sentence, weighted


class Quotable:
    def __init__(self, text: str) -> None:
        self._text = text
        self._numbers = sorted(
            (size, found.start() + start, found.start() + end)
            for found in _number().finditer(_quantities(text))
            for size, start, end in _readings(*found.groups(""))
        )

    def best_for(self, figure: Figure, low: float, high: float) -> Quote | None:
        """Quote the number in this range whose labels are most like the figure's words."""
        stems, first = _stems(figure.words), bisect_left(self._numbers, (low,))
        quotes = (
            self._quote(size, start, end, stems)
            for size, start, end in self._numbers[first : first + _MOST_COMPARED]
            if size <= high and figure.sign in ("", self._sign(start))
        )
        return max(quotes, key=lambda x: (x.likeness, -abs(2 * x.size - low - high)), default=None)

    def _sign(self, start: int) -> str:
        return "-" if _MINUS.search(self._text[max(0, start - 3) : start]) else "+"

    def _quote(self, size: float, start: int, end: int, stems: set[str]) -> Quote:
        text = self._text
        *above, left = text[max(0, start - _HEADER_REACH) : end].split("\n")
        right = text[end : end + _MARGIN + 1].partition("\n")[0]
        column = _piped_heading(above, left) if left[0] == "|" else _aligned_heading(above, left)
        if len(left) > 2 * _MARGIN:  # its start is kept, since that names the row
            first = text.rfind("\n", 0, start) + 1
            left = f"{text[first : first + _MARGIN // 2]} … {left[-_MARGIN:]}"
        line = (left + right[:_MARGIN] + "…" * (len(right) > _MARGIN)).strip()
        # The row counts for more, so that a figure from the wrong column is shown as such.
        likeness = 2 * len(stems & _stems(line)) + len(stems & _stems(column))
        return Quote(size, line, column[:_MARGIN], likeness)


def sizes_in(text: str) -> Sequence[float]:
    """Return every number, unsigned and sorted. This is much smaller than a `Quotable`."""
    written = set(_number().findall(_quantities(text)))
    return array("d", sorted({size for each in written for size, _, _ in _readings(*each)}))


def count_between(sizes: Sequence[float], low: float, high: float) -> int:
    return bisect_right(sizes, high) - bisect_left(sizes, low)


@cache
def _number() -> re.Pattern[str]:
    return re.compile(rf"(?=[\d.,])(,?)({DIGITS})(?:( ?)({notation().units}))?")


def _quantities(text: str) -> str:
    return _NOT_A_QUANTITY.sub(lambda found: "\0" * len(found[0]), text)


def _readings(comma: str, digits: str, gap: str, unit: str) -> Iterator[tuple[float, int, int]]:
    """Yield each size with its place. "12 345" and a row of a CSV file may hold several."""
    size, scale = notation().read(digits), notation().scale(unit)
    if size is not None:
        place = len(comma), len(comma + digits + gap + unit)
        yield float(size) * scale, *place
        if scale == PERCENT or (gap and len(unit) == 1):  # The letter may be the next column.
            yield float(size), *place
    if size is None or comma or re.search(r" |,(?!\d{3}\b|\d\d,)", digits):
        for part in _PLAIN_NUMBER.finditer(comma + digits):
            yield float(part[0]), *part.span()


def _stems(text: str) -> set[str]:
    return {
        word[:_STEM_CHARS] for word in _WORD.findall(text.lower()) if not _COMMON.fullmatch(word)
    }


def _piped_heading(above: list[str], left: str) -> str:
    place = len(_BAR.findall(left))
    for at in reversed(range(1, len(above))):
        if _RULE.fullmatch(above[at]):
            return "".join(_BAR.split(above[at - 1])[place : place + 1]).strip()
        if not above[at].startswith("|"):
            break
    return ""


def _aligned_heading(above: list[str], left: str) -> str:
    """pandas and most others end a heading where the numbers under it end."""
    end, own = len(left), left.split()[-1]
    for line in reversed(above if left.strip() != own else []):
        if not line[end - len(own) : end].strip():
            continue
        if len(line) < end or line[end - 1] == " " or line[end : end + 1].strip():
            break
        *others, cell = re.split(r"\s{2,}", line[:end])
        if not others:
            break
        if not _VALUE.fullmatch(cell.split()[-1]) or (_YEAR.fullmatch(cell) and "." in own):
            return cell
    return ""
