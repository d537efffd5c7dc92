"""Describe a Bokeh 3 document. It spells out each model once, and then refers to it by id."""

import base64
import gzip
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from ctx_kernel.outputs.charts.summary import Column, Series, Summary, is_number, unpacked

Model = dict[str, Any]

_SIDES = {"below": "x", "above": "x", "left": "y", "right": "y"}
_ACROSS = ("x", "x0", "x1", "x2", "left", "right")
_UP = ("y", "y0", "y1", "y2", "top", "bottom")
_DATA = (*_ACROSS, *_UP, "xs", "ys", "start_angle", "end_angle", "size", "radius", "text", "image")
_EPOCH = datetime(1970, 1, 1)


def describe(document: Model) -> str:
    models = {model["id"]: model for model in _models(document["roots"])}
    plots = [model for model in models.values() if model["name"] in ("Figure", "Plot", "GMap")]
    summaries = [str(_Plot(plot, models).summary()) for plot in plots]
    tables = [model for model in models.values() if model["name"] == "DataTable"]
    summaries += [str(_Plot(table, models).table()) for table in tables]
    if not summaries:
        raise ValueError("It holds only widgets.")
    return "\n".join(summaries)


class _Plot:
    def __init__(self, plot: Model, models: dict[str, Model]) -> None:
        self._models, self._plot = models, plot.get("attributes", {})
        self._beside = [
            (side, self._models[each["id"]])
            for side in (*_SIDES, "center")
            for each in self._plot.get(side, [])
        ]

    def summary(self) -> Summary:
        title = self._plot.get("title")
        summary = Summary("Bokeh", [title if isinstance(title, str) else self._text(title, "text")])
        for side, model in self._beside:
            scale = " (log scale)" if model["name"] == "LogAxis" else ""
            if (label := self._text(model, "axis_label")) or scale:
                summary.axes.append(f"{_SIDES.get(side, side)} = {label}{scale}")
            summary.notes.append(self._text(model, "text"))
        renderers = (x for x in self._plot.get("renderers", []) if "glyph" in self._of(x))
        summary.series = list(map(self._series, renderers))
        return summary

    def table(self) -> Summary:
        data = self._data(self._plot["source"])
        fields = (self._of(column)["field"] for column in self._plot["columns"])
        return Summary("Bokeh", series=[Series("table", "", {x: _array(data[x]) for x in fields})])

    def _series(self, renderer: Model) -> Series:
        attributes = self._of(renderer)
        glyph, data = self._of(attributes["glyph"]), self._data(attributes["data_source"])
        dated = {_SIDES[side] for side, model in self._beside if model["name"] == "DatetimeAxis"}
        columns = {}
        for name in (*_DATA, "fill_color"):
            setting = glyph.get(name)
            field = setting.get("field") if isinstance(setting, dict) else None
            if stacked := self._stacked(name, setting):
                columns[f"{stacked} (stacked)"] = _array(data[stacked])
            elif field in data:
                values = _array(data[field])
                axis = "x" if name in _ACROSS else "y" if name in _UP else ""
                label = name if field == name else f"{name} ({field})"
                columns[label] = list(map(_date, values)) if axis in dated else values
        legend = self._legend(renderer)
        if legend.get("field") in data:
            columns = {legend["field"]: _array(data[legend["field"]])} | columns
        kind = self._models[attributes["glyph"]["id"]]["name"]
        row_filter = self._of(attributes["view"])["filter"]
        is_filtered = self._models[row_filter["id"]]["name"] != "AllIndices"
        remark = "these are its values before the chart filters them" * is_filtered
        return Series(kind, legend.get("value") or attributes.get("name", ""), columns, remark)

    def _stacked(self, name: str, setting: Any) -> str | None:
        """Return a stacked series' own field, which is the last in the sum for its far edge."""
        if name not in ("top", "right", "x", "y", "x2", "y2") or not isinstance(setting, dict):
            return None
        fields: list[str] = self._of(setting.get("expr")).get("fields", [])
        return fields[-1] if fields else None

    def _legend(self, renderer: Model) -> Model:
        items = (self._of(x) for _, model in self._beside for x in self._of(model).get("items", []))
        ours = (x for x in items if any(y["id"] == renderer["id"] for y in x.get("renderers", [])))
        return dict(next(ours, {}).get("label") or {})

    def _data(self, source: Model) -> dict[str | None, Any]:
        return dict(self._of(source).get("data", {}).get("entries", []))

    def _text(self, reference: Model | None, name: str) -> str:
        text = self._of(reference).get(name) or ""
        return str(self._of(text).get("text", "") if isinstance(text, dict) else text)

    def _of(self, reference: Model | None) -> Model:
        return dict(self._models[reference["id"]].get("attributes", {})) if reference else {}


def _models(part: Any) -> Iterator[Model]:
    if isinstance(part, dict) and part.get("type") == "object" and "id" in part:
        yield part
    if isinstance(part, list) or (isinstance(part, dict) and "entries" not in part):
        for each in part.values() if isinstance(part, dict) else part:
            yield from _models(each)


def _array(value: Any) -> Column:
    if isinstance(value, list):
        if value and isinstance(value[0], dict) and value[0]["type"] == "ndarray":
            return [each for line in value for each in _array(line)]
        return [None if isinstance(x, dict) else x for x in value]  # Bokeh writes NaN as a dict
    if isinstance(value["array"], list):
        return _array(value["array"])
    data = base64.b64decode(value["array"]["data"])
    data = gzip.decompress(data) if data.startswith(b"\x1f\x8b\x08") else data
    bits = int("".join(filter(str.isdigit, value["dtype"])) or 8)
    return unpacked(data, f"{value['dtype'][0]}{bits // 8}")


def _date(value: Any) -> Any:
    return (_EPOCH + timedelta(milliseconds=value)).isoformat() if is_number(value) else value
