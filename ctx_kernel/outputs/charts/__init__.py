"""Describe a chart in words, from its specification: title, axes, series and their data."""

from collections.abc import Callable
from typing import Any

from ctx_kernel.outputs.charts import bokeh, plotly, svg, vega
from ctx_kernel.outputs.parts import Chart

_DESCRIBERS: dict[str, Callable[[Any], str]] = {
    "plotly": plotly.describe,
    "vega-lite": vega.describe_lite,
    "vega": vega.describe,
    "bokeh": bokeh.describe,
    "svg": svg.describe,
}


def describe(chart: Chart) -> str | None:
    """Return None if the chart's specification cannot be read."""
    try:
        return _DESCRIBERS[chart.format](chart.spec)
    except Exception:  # a specification is any JSON that some library, of any version, wrote
        return None
