"""Outputs as they stand in a report."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any, Literal

from markupsafe import Markup

from ctx_kernel.export.cleaning import cleaned, narrative
from ctx_kernel.export.typesetting import in_columns
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.outputs import drawing
from ctx_kernel.outputs.charts import describe
from ctx_kernel.outputs.html import read_html
from ctx_kernel.outputs.parts import Chart, Picture, Unseen
from ctx_kernel.outputs.reading import IMAGE_TYPES, WIDGET, has_text_fallback, parts_of
from ctx_kernel.recordings.results import shortened

# Python prints a warning's place, its kind, its message and, indented, the line that caused it.
_WARNING = re.compile(
    r"^.*:\d+: (\w*Warning): (.*)(?:((?:\n(?!.*:\d+: \w*Warning).*){0,12}?)\n  \S.*)?\n?", re.M
)
_ABOUT_THE_CODE = re.compile(r"Deprecat|Future|Syntax|Import|Resource|Tqdm|Pandas\d")
_HANDLE = re.compile(r"(?:array)?[(\[]*(?:<[\w.]+[: >]|Text\()")  # what a call that plots returns
_PROGRESS = re.compile(r"^.*(?:%\|.*\||it/s|s/it|\b(?:INFO|DEBUG)\b).*\n?", re.M)


@dataclass(eq=False)
class Exhibit:
    """One output in a report: a picture, a chart that is yet to be drawn, HTML or text."""

    kind: Literal["chart", "prose", "table", "text", "warning", "error", "interactive", "widget"]
    picture: str = ""  # a `data:` address
    chart: Chart | None = None
    html: Markup | None = None
    text: str = ""  # for a chart, this is its description
    width: int | None = None  # pixels, for a picture that is drawn larger than it is shown


def exhibits_of(outputs: list[Output]) -> list[Exhibit]:
    """Return what a reader needs of some outputs, with each warning only once."""
    found: list[Exhibit] = []
    has_chart = any(
        isinstance(x, Chart | Picture) for y in outputs for x in parts_of(y.get("data", {}))
    )
    for output in outputs:
        if output["output_type"] == "error":
            found.append(Exhibit("error", text=_text_of(output)))
        elif "data" not in output:
            found += _printed(_text_of(output), output["name"])
        elif not (has_chart and _is_handle(output["data"])):
            found += _displayed(output)
    return list({x.text if x.kind == "warning" else x: x for x in found}.values())


def draw_charts(exhibits: list[Exhibit]) -> None:
    """Turn charts into pictures. An exhibit that keeps its chart is drawn by the browser."""
    drawable = {x: x.chart for x in exhibits if x.chart and drawing.can_draw(x.chart)}
    for exhibit, png in zip(drawable, drawing.draw(list(drawable.values())), strict=True):
        if png:
            exhibit.chart, exhibit.picture = None, f"data:image/png;base64,{png}"
            exhibit.width = int.from_bytes(base64.b64decode(png[:32])[16:20]) // drawing.SCALE
    for exhibit in exhibits:
        format = exhibit.chart.format if exhibit.chart else ""
        if not (format in ("plotly", "bokeh") and find_spec(format)):
            exhibit.chart = None


def library_scripts(formats: set[str]) -> Iterator[str]:
    if "plotly" in formats:
        from plotly.offline import get_plotlyjs

        yield get_plotlyjs()
    if "bokeh" in formats:
        from bokeh.resources import Resources

        parts: Any = ["bokeh", "bokeh-widgets", "bokeh-tables"]
        yield from Resources(mode="inline", components=parts).js_raw


def _printed(text: str, stream: str) -> Iterator[Exhibit]:
    for kind, message, more in _WARNING.findall(text):
        if not _ABOUT_THE_CODE.search(kind):
            yield Exhibit("warning", text=f"{message}{more}".strip().partition("\n\n")[0])
    rest = _WARNING.sub("", text)
    if rest := (_PROGRESS.sub("", rest) if stream == "stderr" else rest).strip("\n"):
        yield Exhibit("warning" if stream == "stderr" else "text", text=in_columns(rest))


def _is_handle(data: dict[str, Any]) -> bool:
    return data.keys() == {"text/plain"} and bool(_HANDLE.match(data["text/plain"]))


def _displayed(output: Output) -> Iterator[Exhibit]:
    data = output["data"]
    parts = parts_of(data)
    charts = [part for part in parts if isinstance(part, Chart)]
    if kind := next((kind for kind in IMAGE_TYPES if kind in data), None):
        width = output.get("metadata", {}).get(kind, {}).get("width")
        words = "\n".join(describe(chart) or "" for chart in charts)
        yield Exhibit("chart", f"data:{kind};base64,{data[kind]}", text=words, width=width)
        return
    if text := data.get("text/markdown") or ("text/html" not in data and data.get("text/latex")):
        yield Exhibit("prose", html=narrative(text))
        return
    html = "" if has_text_fallback(data) else data.get("text/html", "")
    has_words = any(isinstance(part, str) and part.strip() for part in parts)
    if has_words and any(isinstance(part, str) for part in read_html(html)):
        yield Exhibit("table" if "<table" in html else "text", html=cleaned(html))
    elif any(isinstance(part, Picture) for part in parts):
        yield Exhibit("chart", html=cleaned(html))
    elif has_words:
        yield Exhibit("text", text=_text_of(output))
    yield from map(_chart, charts)
    if any(isinstance(part, Unseen) for part in parts):
        yield Exhibit("widget" if WIDGET in data else "interactive")


def _chart(chart: Chart) -> Exhibit:
    if (words := describe(chart)) is None:
        return Exhibit("interactive")
    if chart.format != "svg":
        return Exhibit("chart", chart=_without_webgl(chart), text=words)
    # As a picture, an SVG runs no script and loads nothing.
    svg = base64.b64encode(drawing.standalone_svg(chart.spec).encode()).decode()
    return Exhibit("chart", f"data:image/svg+xml;base64,{svg}", text=words)


def _without_webgl(chart: Chart) -> Chart:
    """Plotly Express uses WebGL above 1,000 points, which not every browser has, or prints."""
    if chart.format != "plotly":
        return chart
    plain = {"scattergl": {"type": "scatter"}, "scatterpolargl": {"type": "scatterpolar"}}
    traces = [x | plain.get(x.get("type"), {}) for x in chart.spec.get("data", [])]
    return replace(chart, spec=chart.spec | {"data": traces})


def _text_of(output: Output) -> str:
    return shortened("".join(transcript([output], lambda image: "")).strip("\n"))
