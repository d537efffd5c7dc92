"""Describe a Plotly figure."""

import base64
import re
from collections.abc import Iterator
from typing import Any

from ctx_kernel.outputs.charts.summary import (
    SUMMED,
    Column,
    Series,
    Summary,
    summed,
    unpacked,
    written,
)

_AXIS = re.compile(r"([xyz])axis(\d*)")
_DATA = (
    "x y z labels parents values locations lat lon theta r a b c open high low close "
    "q1 median q3 text hovertext marker.size marker.color error_y.array error_x.array "
    "node.label link.source link.target link.value"
)
_COMPUTED = ("histogram", "histogram2d", "histogram2dcontour", "box", "violin")


def describe(figure: dict[str, Any]) -> str:
    layout = figure.get("layout") or {}
    summary = Summary("Plotly", [_title(layout), _text(_at(layout, "title.subtitle.text"))])
    for name, axis in (layout | (layout.get("scene") or {})).items():
        if (found := _AXIS.fullmatch(name)) and (_title(axis) or axis.get("type") == "log"):
            scale = " (log scale)" if axis.get("type") == "log" else ""
            summary.axes.append(f"{found[1]}{found[2]} = {_title(axis)}{scale}")
    for name, place in (("legend", "legend"), ("colour", "coloraxis.colorbar")):
        if title := _title(_at(layout, place) or {}):
            summary.axes.append(f"{name} = {title}")
    summary.notes = [_text(note.get("text")) for note in layout.get("annotations") or []]
    if frames := figure.get("frames"):
        summary.notes.append(f"this is the first of {len(frames)} frames")
    overlays = layout.get("barmode") == "overlay"
    summary.series = [_series(trace, overlays) for trace in figure["data"]]
    return str(summary)


def _series(trace: dict[str, Any], overlays: bool) -> Series:
    kind = trace.get("type", "scatter")
    columns = dict(_columns(trace))
    if _is_grid(trace.get("z")):
        columns = _grid(columns, len(columns["z"]) // _rows(trace["z"]))
    totals = None
    if kind == "pie":
        totals = summed(columns, "labels", "values")
    elif kind == "bar" and not overlays and "base" not in trace:
        totals = summed(columns, *("yx" if trace.get("orientation") == "h" else "xy"))
    columns = totals or columns
    remarks = [
        SUMMED if totals else "",
        "these are its values before binning or summing up" * (kind in _COMPUTED),
        "hidden" * (trace.get("visible") in (False, "legendonly")),
        *(f"on {trace[x]}" for x in ("xaxis", "yaxis") if trace.get(x, "")[1:]),
        *(f"{x} {written(trace[x])}" for x in ("value", "histfunc") if x in trace),
    ]
    name = _text(trace.get("name")) or _title(trace)
    kind = f"{kind} with {trace['mode']}" if "mode" in trace else kind
    return Series(kind, name, columns, ", ".join(filter(None, remarks)))


def _columns(trace: dict[str, Any]) -> Iterator[tuple[str, Column]]:
    named = [(place, _at(trace, place)) for place in _DATA.split()]
    named += [(x.get("label", ""), x.get("values")) for x in trace.get("dimensions") or []]
    if cells := _at(trace, "cells.values"):
        headers = _at(trace, "header.values") or range(1, len(cells) + 1)
        named += zip(map(_text, headers), cells, strict=False)
    return ((name, column) for name, value in named if (column := _array(value)))


def _array(value: Any) -> Column:
    """Return the values as a flat list, which is empty if one value applies to all the points."""
    if isinstance(value, dict) and "bdata" in value:
        return unpacked(base64.b64decode(value["bdata"]), value["dtype"][:2])
    if _is_grid(value):
        return [each for row in value for each in _array(row)]
    return value if isinstance(value, list) else []


def _is_grid(value: Any) -> bool:
    if isinstance(value, dict):
        return str(value.get("shape", "")).count(",") == 1
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | dict)


def _rows(grid: Any) -> int:
    return int(grid["shape"].split(",")[0]) if isinstance(grid, dict) else len(grid)


def _grid(columns: dict[str, Column], width: int) -> dict[str, Column]:
    """A heat map has an x for each column and a y for each row."""
    z = columns["z"]
    xs, ys = columns.get("x") or range(width), columns.get("y") or range(len(z) // width)
    if len(xs) * len(ys) != len(z):
        return columns
    return {"x, y": [f"{x}, {y}" for y in map(written, ys) for x in map(written, xs)], "z": z}


def _at(part: Any, place: str) -> Any:
    for key in place.split("."):
        part = part.get(key) if isinstance(part, dict) else None
    return part


def _title(part: dict[str, Any]) -> str:
    title = part.get("title")
    return _text(title.get("text") if isinstance(title, dict) else title)


def _text(value: object) -> str:
    """Strip the few HTML tags that Plotly allows in text."""
    tag = r"</?(?:a|b|br|em|i|span|sub|sup)\b[^<>]*>"
    return "" if value is None else re.sub(tag, " ", str(value)).strip()
