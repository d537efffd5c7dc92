"""Choose the form of a display that tells a model the most, and read it."""

import json
import re
from typing import Any

from ctx_kernel.outputs import MARK, scripts
from ctx_kernel.outputs.html import read_html
from ctx_kernel.outputs.inline import picture_at, split_pictures
from ctx_kernel.outputs.parts import Chart, Part, Picture, Unseen, only_for_user

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")
WIDGET = "application/vnd.jupyter.widget-view+json"
_VEGA = re.compile(r"application/vnd\.vega(lite)?\.v\d+[+.]json")
_LOADERS = ("application/vnd.bokehjs_load.v0+json", "application/vnd.holoviews_load.v0+json")
_BARE_REPR = re.compile(
    r"<[\w.<>]+(?: object)?(?: at 0x\w+)?>|<Figure size [^>]*>|alt\.\w+\(\.\.\.\)|"
)
_WORD = re.compile(r"\w+")


def parts_of(data: dict[str, Any]) -> list[Part]:
    """Read a display's MIME bundle. The list is empty if the display shows nothing."""
    picture = [Picture(data[kind]) for kind in IMAGE_TYPES if kind in data][:1]
    if charts := _charts(data, has_picture=bool(picture)):
        return [*charts, *picture]
    if picture or any(kind in data for kind in (*_LOADERS, MARK)):
        return [*picture]
    plain = str(data.get("text/plain", ""))
    says_nothing = _BARE_REPR.fullmatch(plain)
    if WIDGET in data:
        return [only_for_user("a widget") if says_nothing else Unseen(plain)]
    rich = _rich_parts(data)
    if not says_nothing and _says_as_much(plain, rich):
        return [plain, *(part for part in rich or [] if not isinstance(part, str))]
    if rich is not None:
        return rich
    for kind in ("text/latex", "application/json"):
        if (value := data.get(kind)) is not None:
            return [value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)]
    others = sorted(data.keys() - {"text/plain"})
    return [only_for_user(f"{others[0]} output") if others else plain]


def has_text_fallback(data: dict[str, Any]) -> bool:
    """Detect the HTML of scikit-learn and xarray, which folds away much that their repr shows."""
    return "text/plain" in data and "text-repr-fallback" in data.get("text/html", "")


def _charts(data: dict[str, Any], has_picture: bool) -> list[Chart]:
    for kind, value in data.items():
        if kind == "application/vnd.plotly.v1+json":
            return [Chart("plotly", value, has_picture)]
        if vega := _VEGA.fullmatch(kind):
            return [Chart("vega-lite" if vega[1] else "vega", value, has_picture)]
    if "image/svg+xml" in data:
        return [Chart("svg", data["image/svg+xml"], has_picture)]
    script = "" if has_picture else str(data.get("application/javascript", ""))
    return list(scripts.charts_in(script))


def _rich_parts(data: dict[str, Any]) -> list[Part] | None:
    if "text/markdown" in data:
        text, addresses = split_pictures(str(data["text/markdown"]))
        return [text, *map(picture_at, addresses)]
    if "text/html" not in data or has_text_fallback(data):
        return None
    return read_html(str(data["text/html"]))


def _says_as_much(plain: str, rich: list[Part] | None) -> bool:
    """Tell whether the plain text has every word of the rich form. If so, it is the better read."""
    words = set(_WORD.findall(plain))
    texts = (part for part in rich or [] if isinstance(part, str))
    return all(words.issuperset(_WORD.findall(text)) for text in texts)
