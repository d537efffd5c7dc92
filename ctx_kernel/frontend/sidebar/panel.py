"""`%context panel`: the sidebar's main parts as widgets, for front ends that have no sidebar."""

import re
from functools import cache
from html import escape
from typing import Any

import ipywidgets  # type: ignore[import-untyped]
from IPython.display import display

from ctx_kernel.frontend.sidebar.channel import Json
from ctx_kernel.frontend.sidebar.watcher import Watcher

_COLOURS = ("#9e9e9e", "#ab47bc", "#43a047", "#1e88e5", "#e8963a")
_SECTIONS = ("MEMORY.md", "Notes")


def show(watcher: Watcher) -> None:
    about = "A live panel of the context, MEMORY.md and the notes. It needs ipywidgets."
    # By hand, because a widget of ipywidgets 7 has no `_repr_mimebundle_`.
    view = {"version_major": 2, "version_minor": 0, "model_id": _panel(watcher).model_id}
    display({"application/vnd.jupyter.widget-view+json": view, "text/plain": about}, raw=True)


@cache  # so that every cell that shows it stays live
def _panel(watcher: Watcher) -> Any:
    meter, index, notes = (ipywidgets.HTML() for _ in range(3))

    def update(state: Json) -> None:
        meter.value = _meter(state["meter"]) if "meter" in state else _unstarted(state)
        index.value = _index(state.get("memory", {}).get("index"))
        notes.value = _without_links(state.get("notes", "")) or "There are no notes yet."

    update(watcher.follow(update))
    tabs = ipywidgets.Tab([index, notes])
    for position, title in enumerate(_SECTIONS):  # ipywidgets 7 takes no `titles`
        tabs.set_title(position, title)
    return ipywidgets.VBox([meter, tabs])


def _unstarted(state: Json) -> str:
    if "spent" in state:
        return f"The conversation has not begun. Background work has cost {state['spent']}."
    return "Nothing has been sent yet."


def _without_links(html: str) -> str:
    """In a widget, a click on one would take the whole page away from the notebook."""
    return re.sub(r"<a\b[^>]*>|</a>", "", html)


def _meter(meter: Json) -> str:
    def percent(tokens: int) -> str:
        return f"{100 * tokens / meter['budget']:.2f}%"

    kinds = list(zip(meter["kinds"], _COLOURS, strict=False))
    parts = "".join(
        f'<div style="width: {percent(kind["tokens"])}; background: {colour}"></div>'
        for kind, colour in kinds
    )
    threshold = (
        '<div style="position: absolute; top: 0; bottom: 0; border-left: 2px solid; '
        f'left: {percent(meter["threshold"])}"></div>'
    )
    legend = " &ensp; ".join(
        f'<span style="color: {colour}">■</span> {kind["kind"]} {kind["tokens"]:,}'
        for kind, colour in kinds
    )
    return (
        f"<b>{meter['size']:,}</b> of {meter['budget']:,} tokens; compacts at "
        f"{meter['threshold']:,} · {escape(meter['model'])} · {meter['cost']} · "
        f"{meter['cacheShare']:.0%} cached"
        '<div style="display: flex; position: relative; height: 12px; background: #8883">'
        f"{parts}{threshold}</div>{legend}"
    )


def _index(index: Json | None) -> str:
    if not index:
        return "No memories yet. Add one with <code>%memory add TEXT</code>."
    return (
        f"{_without_links(index['html'])}<small>{index['lines']} of {index['maxLines']} lines, "
        f"{index['bytes']:,} of {index['maxBytes']:,} bytes. {escape(index['warning'])}</small>"
    )
