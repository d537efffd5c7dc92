"""How much of each output the model sees."""

import re

from ctx_kernel.agent.session import Session
from ctx_kernel.context import clear
from ctx_kernel.context.items import UserMessage, text_of
from ctx_kernel.context.view import View
from ctx_kernel.frontend.sidebar.channel import Json
from ctx_kernel.journal import records as r

_ONLY_IMAGES = re.compile(r"^\[image 1\] \((.*)\)$")
_LEAST_TO_MOST = ("cleared", "previewed", "whole")


def state(session: Session) -> Json:
    view = session.view
    seen, summarised_before = _in_view(view), _summarised_before(session)
    shown_at, agent_cells = _history(session.records)

    def state_of(run: r.Ran) -> str:
        if run.erased:
            return "erased"
        if run.id in view.pins:
            return "pinned"
        if run.id in view.outdated:
            return "superseded"
        if run.id in seen:
            return seen[run.id]
        if run.id in shown_at:
            return "summarised" if shown_at[run.id] < summarised_before else "dropped"
        return "waiting" if run.id in waiting or not run.cell else "listed"

    waiting = set(view.unshown)
    runs = {
        run.id: {
            "state": state_of(run),
            "gist": _ONLY_IMAGES.sub(r"\1", run.gist),
            "cell": run.cell or agent_cells.get(run.id, ""),
            "byAgent": not run.cell,
            "failed": run.failed,
        }
        for run in view.runs.values()
    }
    return {"outputs": runs}


def _in_view(view: View) -> dict[str, str]:
    hidden = {result.call for result in clear.cleared_by_server(view)}
    seen: dict[str, str] = {}

    def note(run: str, how: str) -> None:
        seen[run] = max(how, seen.get(run, how), key=_LEAST_TO_MOST.index)

    for result in view.results():
        if len(result.runs) != 1 or result.tool == "search_history":
            continue
        [run], text = result.runs, text_of(result.content)
        if result.cleared or result.call in hidden:
            note(run, "cleared")
        elif text.startswith(f"{run} replaces") and run in view.replaces:  # a repeat, in one line
            note(run, seen.get(view.replaces[run], "cleared"))
        elif run in view.runs:  # else a background agent's
            size = view.runs[run].length - view.runs[run].output_start
            is_cut = f'<persisted-output id="{run}"' in text or len(text) < size * 0.9 - 100
            note(run, "previewed" if is_cut else "whole")
    for item in view.items:  # an unpinned output stays until the next rewrite
        if isinstance(item, UserMessage) and item.pin:
            note(item.pin, "previewed" if "<persisted-output" in text_of(item.content) else "whole")
    return seen


def _summarised_before(session: Session) -> int:
    standing = (session.records[position] for position in session.view.undoable)
    summaries = [x for x in standing if isinstance(x, r.Compacted) and x.method != "fallback"]
    return summaries[-1].keep_from if summaries else 0


def _history(records: list[r.Record]) -> tuple[dict[str, int], dict[str, str]]:
    """Where each run was first shown to the model, and which agent cell each step ran in."""
    shown_at: dict[str, int] = {}
    agent_cells: dict[str, str] = {}
    cell = ""
    for position, record in enumerate(records):
        if isinstance(record, r.TurnStarted):
            cell = record.cell
        elif isinstance(record, r.Ran) and not record.cell:
            agent_cells[record.id] = cell
        elif isinstance(record, r.Answered) and len(record.runs) == 1:
            shown_at.setdefault(record.runs[0], position)
    return shown_at, agent_cells
