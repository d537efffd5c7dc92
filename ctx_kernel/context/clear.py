"""Rung 1: replace old tool results with stubs, by rule and in large batches."""

from dataclasses import replace
from typing import Any

from ctx_kernel.context.items import (
    AssistantMessage,
    Result,
    UserMessage,
    notice,
    text_blocks,
    text_of,
)
from ctx_kernel.context.state import State

KEEP_NEWEST = 5
_ITEMS_OF_GRACE = 15  # This is about ten steps, after the notices that come with a prompt.


def server_settings(view: State) -> dict[str, Any]:
    """These settings never vary, so the server clears no more until a new batch has built up."""
    edit = {
        "type": "clear_tool_uses_20250919",
        "trigger": {"type": "input_tokens", "value": view.sizes.server_trigger},
        "clear_at_least": {"type": "input_tokens", "value": view.sizes.server_batch},
        "keep": {"type": "tool_uses", "value": KEEP_NEWEST},
        "exclude_tools": view.instructions.lasting_tools,
    }
    return {"edits": [edit]}


def clearable(view: State) -> list[Result]:
    """List the results that may be cleared, oldest first, as the server counts them."""
    lasting = set(view.instructions.lasting_tools)
    return [x for x in view.results() if x.has_bulk and x.tool not in lasting]


def cleared_by_server(view: State) -> list[Result]:
    """The server reports only how many results it cleared, and it takes the oldest."""
    return clearable(view)[: view.server_cleared] if view.server_cleared else []


def is_left_to_server(view: State) -> bool:
    """Whether the server may clear. It must not begin just after many results came at once."""
    recent = (item for item in view.items[-_ITEMS_OF_GRACE:] if isinstance(item, AssistantMessage))
    at_once = max([len(unread(view)), *(len(item.results) for item in recent)])
    return view.server_clears and (view.server_cleared > 0 or at_once <= KEEP_NEWEST)


def frontiers(view: State) -> list[str]:
    """Return the calls up to which the server has cleared, and up to which it would clear next."""
    results = clearable(view)
    edges = (view.server_cleared, len(results) - KEEP_NEWEST)
    return [results[edge].call for edge in edges if 0 < edge < len(results)]


def reminder(view: State) -> str:
    """Tell the model which runs the server has cleared, since its placeholder names none."""
    last = view.items[-1] if view.server_cleared else None
    if not (isinstance(last, UserMessage) and last.topic == "prompt"):
        return ""
    runs = [x.runs[0] for x in cleared_by_server(view) if len(x.runs) == 1 and x.tool == "python"]
    text = runs and notice(f"Your cleared runs are {runs[0]} to {runs[-1]}. read_output has them.")
    told = (
        text_of(x.content)
        for x in view.items
        if isinstance(x, UserMessage) and x.topic == "cleared"
    )
    return text if text and text not in told else ""


def unread(view: State) -> set[str]:
    """Return the calls whose results the model has not replied to yet."""
    calls: set[str] = set()
    for item in reversed(view.items):
        if isinstance(item, AssistantMessage):
            calls |= {result.call for result in item.results}
            if not item.staged:
                break
    return calls


def is_outdated(view: State, result: Result) -> bool:
    """A re-run with the same output is sent as one line, so the earlier result is still needed."""
    if result.tool != "read_output" or not result.runs or result.runs[0] not in view.outdated:
        return False
    run = view.runs[result.runs[0]]
    latest = view.runs.get(view.latest_run.get(run.slot, ""))
    return not (latest and latest.repeats(run))


def stub(view: State, result: Result) -> Result:
    run = view.runs.get(result.runs[0]) if len(result.runs) == 1 else None
    if run and result.extent != "passages":
        reason = f" ({view.outdated[run.id]})" if run.id in view.outdated else ""
        text = f"[{run.id} cleared{reason}: {run.gist}]"
    else:  # It must not invite the model to repeat a call that changes something.
        text = f"[cleared: this call {'did not succeed' if result.is_error else 'succeeded'}]"
    return replace(result, content=text_blocks(text), memories={}, cleared=True)
