"""Find the line of an output that a figure came from, and the heading of its column."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ctx_kernel.answers.figures import Figure, Number, numbers_with_places

_WORD = re.compile(r"[^\W\d_]{3,}|\b(?:19|20)\d\d\b")
_COMMON = {"the", "and", "for", "with", "from", "was", "are", "has", "that", "run", "not"}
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
    value: float
    line: str
    column: str  # empty if it is in no table
    likeness: int  # how many words it shares with the claim, weighted


class Quotable:
    def __init__(self, text: str) -> None:
        self._text, self._numbers = text, numbers_with_places(text)

    def best_for(self, figure: Figure, words: str) -> Quote | None:
        """Quote the matching number whose row and column labels are most like `words`."""
        stems = _stems(words)
        quotes = (self._quote(x, stems) for x in islice(self._matches(figure), _MOST_COMPARED))
        return max(
            quotes, key=lambda x: (x.likeness, -abs(abs(x.value) - figure.value)), default=None
        )

    def _matches(self, figure: Figure) -> Iterator[Number]:
        for low, high in figure.ranges:
            for at in range(bisect_left(self._numbers, (low,)), len(self._numbers)):
                if (number := self._numbers[at]).size > high:
                    break
                if figure.sign in ("", "-" if number.is_negative(self._text) else "+"):
                    yield number

    def _quote(self, number: Number, stems: set[str]) -> Quote:
        text = self._text
        *above, left = text[max(0, number.start - _HEADER_REACH) : number.end].split("\n")
        right = text[number.end : number.end + _MARGIN + 1].partition("\n")[0]
        column = _piped_heading(above, left) if left[0] == "|" else _aligned_heading(above, left)
        if len(left) > 2 * _MARGIN:  # its start is kept, since that names the row
            start = text.rfind("\n", 0, number.start) + 1
            left = f"{text[start : start + _MARGIN // 2]} … {left[-_MARGIN:]}"
        line = (left + right[:_MARGIN] + "…" * (len(right) > _MARGIN)).strip()
        value = -number.size if number.is_negative(text) else number.size
        # The row counts for more, so that a figure from the wrong column is shown as such.
        likeness = 2 * len(stems & _stems(line)) + len(stems & _stems(column))
        return Quote(value, line, column[:_MARGIN], likeness)


def _stems(text: str) -> set[str]:
    return {word[:_STEM_CHARS] for word in _WORD.findall(text.lower()) if word not in _COMMON}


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
