"""Put a chart into words, whichever library drew it."""

import math
import struct
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

Column = Sequence[Any]

SUMMED = "each is the sum of the rows that it stacks"

_MOST_SERIES = 12
_MOST_NAMES = 50
_MOST_POINTS = 120  # the most points that are listed, over all the series of a chart
_MOST_LABELS = 8
_LONGEST_VALUE = 80
_CODES = {"f4": "f", "f8": "d", "i1": "b", "i2": "h", "i4": "i", "i8": "q", "b1": "?"}


@dataclass(frozen=True)
class Series:
    kind: str
    name: str
    columns: dict[str, Column]  # keyed by what the column sets, such as x
    remark: str = ""

    @property
    def length(self) -> int:
        return max(map(len, self.columns.values()), default=0)


@dataclass
class Summary:
    library: str
    titles: list[str] = field(default_factory=list)
    axes: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # words on the chart
    series: list[Series] = field(default_factory=list)

    def __str__(self) -> str:
        shown, rest = self.series[:_MOST_SERIES], self.series[_MOST_SERIES:]
        lines = [f"[{self.library} chart]"]
        for heading, items in (("Title", self.titles), ("Axes", self.axes), ("Text", self.notes)):
            if any(items):
                lines.append(f"{heading}: {listed(items)}")
        for series in shown:
            lines += _series_lines(series, _MOST_POINTS // max(2, len(shown)))
        if rest:
            lines.append(f"{len(rest):,} more series: {listed(x.name or x.kind for x in rest)}")
        return "\n".join(lines)


def listed(items: Iterable[str], most: int = _MOST_NAMES) -> str:
    distinct = list(dict.fromkeys(" ".join(item.split())[:300] for item in items if item))
    more = f"; and {len(distinct) - most:,} more" if len(distinct) > most else ""
    return "; ".join(distinct[:most]) + more


def summed(columns: dict[str, Column], by: str, size: str) -> dict[str, Column] | None:
    """Add up rows that share a label, as a bar or a slice does. Return None if no label repeats."""
    totals: dict[str, float] = {}
    labels, sizes = columns.get(by, ()), columns.get(size, ())
    if len(set(map(written, labels))) == len(labels) or not any(map(is_number, sizes)):
        return None
    for label, value in zip(map(written, labels), sizes, strict=False):
        totals[label] = totals.get(label, 0) + (value if is_number(value) else 0)
    return {by: list(totals), size: list(totals.values())}


def unpacked(data: bytes, dtype: str) -> Column:
    """Decode a little-endian array. `dtype` is NumPy's short form, such as `f8`."""
    code = _CODES[dtype.replace("u", "i")]
    code = code.upper() if dtype[0] == "u" else code
    return struct.unpack(f"<{len(data) // int(dtype[1])}{code}", data)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def written(value: object) -> str:
    if value is None or value != value:
        return "missing"
    if isinstance(value, float):
        return f"{value:.2f}".removesuffix(".00") if 1e4 <= abs(value) < 1e15 else f"{value:.6g}"
    text = " ".join(str(value).split()).replace("|", r"\|")[:_LONGEST_VALUE]
    day, _, time = text.partition("T")
    return day if time.startswith("00:00:00") and not time.strip("0:.") else text


def _series_lines(series: Series, room: int) -> Iterator[str]:
    name = f' "{written(series.name)}"' if series.name else ""
    count = f", {series.length:,} point{'s' * (series.length != 1)}" if series.columns else ""
    yield f"Series{name}: {series.kind}{count}{series.remark and f' ({series.remark})'}"
    columns = series.columns
    if 0 < series.length <= room and {*map(len, columns.values())} == {series.length}:
        yield "  " + " | ".join(columns)
        yield from (
            "  " + " | ".join(map(written, row)) for row in zip(*columns.values(), strict=True)
        )
    elif series.length:
        for name, values in columns.items():
            others = (x for key, x in columns.items() if key != name and len(x) == len(values))
            yield f"  {name}: {_column(values, next(others, None))}"


def _column(values: Column, labels: Column | None) -> str:
    present = [n for n, value in enumerate(values) if value is not None and value == value]
    missing = f"; {len(values) - len(present):,} missing" if len(present) < len(values) else ""
    if not present:
        return "all missing"
    ends = f"first {written(values[present[0]])}, last {written(values[present[-1]])}"
    if all(isinstance(values[n], int | float) for n in present):

        def at(n: int) -> str:
            return written(values[n]) + (f" (at {written(labels[n])})" if labels else "")

        low, high = (pick(present, key=values.__getitem__) for pick in (min, max))
        mean = sum(values[n] for n in present) / len(present)
        return f"min {at(low)}, max {at(high)}, mean {written(mean)}; {ends}{missing}"
    counts = Counter(str(values[n]) for n in present)
    common = [f"{written(x)} ({count:,})" for x, count in counts.most_common(_MOST_LABELS)]
    most = f", most often {', '.join(common)}" if len(counts) < len(present) else ""
    return f"{len(counts):,} distinct{most}; {ends}{missing}"
