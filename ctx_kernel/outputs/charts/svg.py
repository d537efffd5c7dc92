"""Describe an SVG drawing by its words, since it holds shapes rather than data."""

import re
from collections import Counter
from html import unescape

from ctx_kernel.outputs.charts.summary import listed

_MOST_LABELS = 200
# Matplotlib draws each letter as a shape, and leaves the words in a comment.
_WORDS = re.compile(
    r"<(?:text|title|desc)\b[^<>]*+>((?:[^<]++|</?(?:tspan|textPath|a)\b[^<>]*+>)*+)"
    r'|<g id="text_\d+">\s*+<!--([^<>]*)-->'
)
_SHAPE = re.compile(r"<(path|rect|circle|ellipse|line|polyline|polygon|image)\b")


def describe(svg: str) -> str:
    texts = (re.sub(r"<[^<>]*>", " ", text or comment) for text, comment in _WORDS.findall(svg))
    if words := listed((unescape(text).strip() for text in texts), _MOST_LABELS):
        return f"[SVG drawing]\nText: {words}"
    shapes = (f"{count:,} × {name}" for name, count in Counter(_SHAPE.findall(svg)).items())
    return f"[SVG drawing]\nShapes: {listed(shapes) or 'none'}"
