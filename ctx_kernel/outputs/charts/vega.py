"""Describe a Vega-Lite chart, which is what Altair makes, or a Vega chart."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from ctx_kernel.outputs.charts.summary import (
    SUMMED,
    Column,
    Series,
    Summary,
    is_number,
    summed,
    written,
)

Spec = dict[str, Any]
Rows = list[dict[str, Any]]

_SIZES = ("x", "y", "theta")
_NESTED = ("layer", "concat", "hconcat", "vconcat")
_NOT_DRAWN = ("tooltip", "href", "key", "description", "order")
_AGGREGATES: dict[str, Callable[[list[Any]], Any]] = {
    "sum": sum,
    "mean": statistics.fmean,
    "average": statistics.fmean,
    "median": statistics.median,
    "min": min,
    "max": max,
}
_RAW = "these are its values before the chart filters, bins or sums them up"


def describe_lite(spec: Spec) -> str:
    summary = Summary("Vega-Lite")
    for view in _views(spec, {}, summary):
        channels = {
            name: channel
            for name, channel in view["encoding"].items()
            if name not in _NOT_DRAWN and isinstance(channel, dict)
            if "field" in channel or "aggregate" in channel
        }
        summary.axes += [f"{name} = {_axis(channel)}" for name, channel in channels.items()]
        summary.series += _series(view, channels, spec.get("datasets", {}))
    return str(summary)


def describe(spec: Spec) -> str:
    summary = Summary("Vega", _titles(spec))
    summary.axes = [
        f"{x.get('scale')} = {x['title']}" for x in spec.get("axes", []) if "title" in x
    ]
    kind = ", ".join(dict.fromkeys(mark["type"] for mark in spec.get("marks", [])))
    for data in spec.get("data", []):
        if rows := _rows(data, {}):
            summary.series.append(Series(kind, data["name"], _all_columns(rows), _RAW))
    return str(summary)


def _views(spec: Spec, outer: Spec, summary: Summary) -> Iterator[Spec]:
    """Yield each nested view that has a mark, with the data and encoding that it inherits."""
    summary.titles += _titles(spec)
    facet = spec.get("facet", {})
    facets = {"facet": facet} if "field" in facet else facet
    view = {
        "data": spec.get("data") or outer.get("data") or {},
        "encoding": outer.get("encoding", {}) | facets | spec.get("encoding", {}),
        "transform": outer.get("transform") or spec.get("transform"),
        "mark": spec.get("mark"),
    }
    if view["mark"]:
        yield view
    inner = [each for key in _NESTED for each in spec.get(key, [])]
    for each in [*inner, *filter(None, [spec.get("spec")])]:
        yield from _views(each, view, summary)


def _series(view: Spec, channels: dict[str, Spec], datasets: Spec) -> Iterator[Series]:
    mark = view["mark"]["type"] if isinstance(view["mark"], dict) else view["mark"]
    if not (rows := _rows(view["data"], datasets)):
        address = view["data"].get("url")
        yield Series(mark, "", {}, f"its data are at {written(address)}" if address else "no data")
        return
    fields = [_field(channel) for channel in channels.values() if "field" in channel]
    if not rows[0].keys() >= set(fields):  # a transform makes them, or a repeat names them
        yield Series(mark, "", _all_columns(rows), _RAW)
        return
    is_raw = view["transform"] or mark in ("boxplot", "errorbar", "errorband")
    is_raw = is_raw or not all(map(_can_compute, channels.values()))
    colour = channels.get("color", {})
    splits = colour.get("type") in ("nominal", "ordinal") and "aggregate" not in colour
    splits = splits and fields.count(_field(colour)) == 1 and mark != "arc"
    drawn = [channel for channel in channels.values() if not (splits and channel is colour)]
    for key, part in _grouped(rows, [_field(colour)] if splits else []).items():
        columns = _raw(part, drawn) if is_raw else _computed(part, drawn)
        totals = None if is_raw else _stacked(mark, channels, columns)
        remark = _RAW if is_raw else SUMMED if totals else ""
        yield Series(mark, ", ".join(key), totals or columns, remark)


def _stacked(
    mark: str, channels: dict[str, Spec], columns: dict[str, Column]
) -> dict[str, Column] | None:
    """Bars and slices stack by default, if one of their two fields is a quantity."""
    sizes = [
        x for name, x in channels.items() if name in _SIZES and x.get("type") == "quantitative"
    ]
    if mark not in ("bar", "arc") or len(sizes) != 1 or not sizes[0].get("stack", True):
        return None
    size = _label(sizes[0])
    labels = [name for name in columns if name != size]
    return summed(columns, labels[0], size) if len(labels) == 1 else None


def _computed(rows: Rows, channels: list[Spec]) -> dict[str, Column]:
    keys = [_field(channel) for channel in channels if "aggregate" not in channel]
    if len(keys) == len(channels):
        return _raw(rows, channels)
    groups = _grouped(rows, keys).values()
    return {_label(channel): [_value(group, channel) for group in groups] for channel in channels}


def _value(rows: Rows, channel: Spec) -> Any:
    if "aggregate" not in channel:
        return rows[0].get(_field(channel))
    if channel["aggregate"] == "count":
        return len(rows)
    numbers = [value for row in rows if is_number(value := row.get(_field(channel)))]
    return _AGGREGATES[channel["aggregate"]](numbers) if numbers else None


def _can_compute(channel: Spec) -> bool:
    is_grouped = channel.get("bin") or channel.get("timeUnit")
    return not is_grouped and channel.get("aggregate") in (None, "count", *_AGGREGATES)


def _raw(rows: Rows, channels: list[Spec]) -> dict[str, Column]:
    fields = (_field(channel) for channel in channels if "field" in channel)
    return {name: [row.get(name) for row in rows] for name in fields}


def _all_columns(rows: Rows) -> dict[str, Column]:
    return {name: [row.get(name) for row in rows] for name in list(rows[0])[:12]}


def _grouped(rows: Rows, fields: list[str]) -> dict[tuple[str, ...], Rows]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(str(row.get(name)) for name in fields)].append(row)
    return groups


def _rows(data: Spec, datasets: Spec) -> Rows:
    values = data.get("values") or datasets.get(data.get("name", ""))
    rows = values if isinstance(values, list) else []
    return [row if isinstance(row, dict) else {"data": row} for row in rows]


def _axis(channel: Spec) -> str:
    title = channel.get("title") or (channel.get("axis") or {}).get("title")
    scale = " (log scale)" if (channel.get("scale") or {}).get("type") == "log" else ""
    return f"{_lines(title)} [{_label(channel)}]{scale}" if title else _label(channel) + scale


def _label(channel: Spec) -> str:
    how = channel.get("aggregate") or channel.get("timeUnit") or (channel.get("bin") and "bin")
    return f"{how}({_field(channel)})" if how else _field(channel)


def _field(channel: Spec) -> str:
    return str(channel.get("field", "")).replace("\\", "")


def _titles(spec: Spec) -> list[str]:
    title = spec.get("title")
    parts = [title.get("text"), title.get("subtitle")] if isinstance(title, dict) else [title]
    return list(map(_lines, filter(None, parts)))


def _lines(text: object) -> str:
    return " ".join(map(str, text)) if isinstance(text, list) else str(text)
