"""Draw charts as PNG, with vl-convert and Kaleido if they are installed.

Drawing runs in another process, because they bring a JavaScript engine and a browser, which may
hang or crash and should not stay in the user's kernel. No chart may load a file or a URL.
"""

import asyncio
import base64
import json
import re
import subprocess
import sys
from contextlib import AsyncExitStack, suppress
from importlib.util import find_spec
from typing import Any

from ctx_kernel.outputs.parts import Chart

_LIBRARIES = {"plotly": "kaleido", **dict.fromkeys(["vega-lite", "vega", "svg"], "vl_convert")}
_SECONDS, _SECONDS_EACH = 15, 3
SCALE = 2
_SVG = "http://www.w3.org/2000/svg"
_OUTSIDE_LINK = re.compile(r"""href\s*=\s*(?:"(?!#|data:)[^"]*"|'(?!#|data:)[^']*')""")
_MAP = re.compile("geo|map(?:box)?$|choropleth")


def can_draw(chart: Chart) -> bool:
    library = _LIBRARIES.get(chart.format)
    return not chart.has_picture and library is not None and find_spec(library) is not None


def draw(charts: list[Chart]) -> list[str]:
    """Return each chart as a base64 PNG, or as "" if it could not be drawn in time."""
    if not charts:
        return []
    request = json.dumps([[chart.format, chart.spec] for chart in charts]).encode()
    command = [sys.executable, "-P", "-m", __name__]
    seconds = _SECONDS + _SECONDS_EACH * len(charts)
    try:
        reply = subprocess.run(command, input=request, capture_output=True, timeout=seconds).stdout
    except subprocess.TimeoutExpired as late:
        reply = late.stdout or b""
    drawn = reply.decode().split("\n")[:-1]
    return [line.strip() for line in drawn] + [""] * (len(charts) - len(drawn))


def standalone_svg(svg: str) -> str:
    """Add the namespace that an SVG needs outside HTML, and blank its links to anything else."""
    svg = _OUTSIDE_LINK.sub('href=""', svg[max(0, svg.find("<svg")) :])
    has_namespace = "xmlns=" in svg.partition(">")[0]
    return svg if has_namespace else svg.replace("<svg", f'<svg xmlns="{_SVG}"', 1)


async def _serve(charts: list[tuple[str, Any]]) -> None:
    """Print each chart as a line of base64 once it is drawn, so a timeout loses only the rest."""
    async with AsyncExitStack() as exits:
        browser = None
        with suppress(Exception):  # there may be no Chrome
            if any(format == "plotly" for format, _ in charts):
                from kaleido import Kaleido

                browser = await exits.enter_async_context(Kaleido(mathjax=False))
        for format, spec in charts:
            png = b""
            with suppress(Exception):
                png = await _plotly_png(browser, spec) if format == "plotly" else _png(format, spec)
            print(base64.b64encode(png).decode(), flush=True)


def _png(format: str, spec: Any) -> bytes:
    import vl_convert

    if format == "vega-lite":
        spec = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    elif format == "vega":
        spec = vl_convert.vega_to_svg(spec, allowed_base_urls=[])
    return bytes(vl_convert.svg_to_png(standalone_svg(spec), scale=SCALE))


async def _plotly_png(browser: Any, figure: dict[str, Any]) -> bytes:
    layout = figure.get("layout") or {}
    kinds = {trace.get("type", "") for trace in figure["data"]} - {"heatmap", "treemap"}
    holders = [*figure["data"], *layout.get("images", [])]
    holders += layout.get("template", {}).get("layout", {}).get("images", [])
    sources = (str(each.get("source", "data:")) for each in holders)
    if any(map(_MAP.search, kinds)) or not all(x.startswith("data:") for x in sources):
        raise ValueError("It would load map tiles or a picture.")
    size = {"width": layout.get("width", 800), "height": layout.get("height", 450)}
    figure = {"data": figure["data"], "layout": layout}
    return bytes(await browser.calc_fig(figure, {"format": "png", "scale": SCALE, **size}))


if __name__ == "__main__":
    asyncio.run(_serve(json.load(sys.stdin)))
