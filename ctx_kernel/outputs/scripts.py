"""Find the charts and maps that a page would draw, without running its scripts."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from html import unescape
from typing import Any

from ctx_kernel.outputs.parts import Chart, Unseen, only_for_user

_PLOTLY = re.compile(r"""Plotly\.newPlot\(\s*["'][^"']{0,200}["'],\s*(?=\[)""")
_VEGA = re.compile(r"""(?:\}\)\(|\bspec = |vegaEmbed\([^,]{0,100},\s*)(?=\{\s*")""")
_BOKEH = re.compile(r"""(?:docs_json = '?|\A\s*)(?=\{"[\w-]+": ?\{"version")""")
_COMMA = re.compile(r"\s*,\s*")
_NUMBER = r"\s*(-?[\d.]+)\s*"
_MAP_CENTRE = re.compile(rf"L\.map\([^)]{{0,200}}?center\W+?\[{_NUMBER},{_NUMBER}\]")
_MAP_LAYER = re.compile(r"= L\.(marker|circle\w*|poly\w+|rectangle|geoJson|heatLayer)\(")
_MAP_PLACE = re.compile(rf"L\.(?:marker|circle\w*)\(\s*\[{_NUMBER},{_NUMBER}\]")
_MAP_LABEL = re.compile(r"`<div[^>`]*>([^`]*)</div>`")
_MOST_LISTED = 30

_decode = json.JSONDecoder().raw_decode


def charts_in(script: str) -> Iterator[Chart]:
    for data, end in _values_after(_PLOTLY, script):
        layout: Any = {}
        with suppress(ValueError):
            layout = _decode(script, comma.end())[0] if (comma := _COMMA.match(script, end)) else {}
        yield Chart("plotly", {"data": data, "layout": layout})
    for spec, _ in _values_after(_VEGA, script):
        if "/schema/vega" in (schema := str(spec.get("$schema"))):
            yield Chart("vega-lite" if "vega-lite" in schema else "vega", spec)
    for documents, _ in _values_after(_BOKEH, script):
        yield from (Chart("bokeh", document) for document in documents.values())


def embedded(tag: str, attributes: dict[str, str]) -> Unseen:
    page, address = attributes.get("srcdoc", ""), attributes.get("src", "")
    if centre := _MAP_CENTRE.search(page):
        return _leaflet_map(page, centre)
    where = f" of {address[:200]}" if address and not address.startswith("data:") else ""
    return only_for_user(f"an embedded {'page' if tag == 'iframe' else tag}{where}")


def _leaflet_map(page: str, centre: re.Match[str]) -> Unseen:
    """Describe a Leaflet map from the page that folium writes for it."""
    labels = (unescape(re.sub(r"<[^<>]*>", " ", x)) for x in _MAP_LABEL.findall(page))
    lists = {
        "Layers": [
            f"{count} × {kind}" for kind, count in Counter(_MAP_LAYER.findall(page)).items()
        ],
        "Places": [f"({north}, {east})" for north, east in _MAP_PLACE.findall(page)],
        "Labels": [" ".join(label.split())[:100] for label in labels],
    }
    lines = [only_for_user(f"a map centred on ({centre[1]}, {centre[2]})").text]
    for name, items in lists.items():
        more = f"; and {len(items) - _MOST_LISTED:,} more" if len(items) > _MOST_LISTED else ""
        lines += [f"{name}: {'; '.join(items[:_MOST_LISTED])}{more}"] if items else []
    return Unseen("\n".join(lines))


def _values_after(lead: re.Pattern[str], script: str) -> Iterator[tuple[Any, int]]:
    """Yield each JSON value that follows a match of `lead`, with the position where it ends."""
    position = 0
    while found := lead.search(script, position):
        try:
            value, position = _decode(script, found.end())
        except json.JSONDecodeError as error:
            position = max(error.pos, found.end() + 1)
        else:
            yield value, position
