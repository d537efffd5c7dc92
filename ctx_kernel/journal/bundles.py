"""The shape in which outputs are passed around."""

from collections.abc import Iterable
from html import escape
from typing import Any

Output = dict[str, Any]  # an output in nbformat's shape


def with_pictures_apart(markdown: str, attached: Iterable[Output]) -> tuple[str, list[Output]]:
    """Split a Markdown cell into its words and its pictures, which are returned as outputs."""
    from ctx_kernel.outputs.inline import split_pictures

    words, addresses = split_pictures(markdown)
    pictures = ({"text/html": f'<img src="{escape(address)}">'} for address in addresses)
    return words, [*({"output_type": "display_data", "data": x} for x in pictures), *attached]
