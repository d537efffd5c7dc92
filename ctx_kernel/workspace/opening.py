"""Tell the model what has happened in the notebook since the last prompt."""

import time
from itertools import groupby

from ctx_kernel.context import clear, persist, variables
from ctx_kernel.context.items import Result, notice, text_blocks
from ctx_kernel.context.view import View
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.tools.registry import Outcome, ToolContext

_CALL_TOKENS = 40
_SHOWN = ("whole", "preview")
_PLAN = (
    "For this turn the user wants a proposal, and nothing will run. Put the whole code in one "
    "python {}, which becomes a new cell for them, then say briefly what it will do."
)


def configure(context: ToolContext, profile: r.Profile) -> None:
    context.session.configure(profile, context.tools.definitions(), context.tools.lasting())


def check_length(session: Session, prompt: str) -> None:
    if (tokens := session.meter.text(session.view, prompt)) > session.sizes.longest_prompt:
        raise CtxError(
            f"This prompt is about {tokens:,} tokens, and the limit is "
            f"{session.sizes.longest_prompt:,}. Put the bulk in a variable or a file instead."
        )


def remark_for(view: View, cell: str, only_plans: bool) -> str:
    """Return what the model should know about the turn that is about to start."""
    remarks = []
    if view.offers("snip"):  # Without tools, a model has no use for the turn's id.
        remarks.append(f"This is turn-{view.turn + 1}, on {time.strftime('%Y-%m-%d')}.")
    if view.outcome != "answered":
        remarks.append("The last turn ended early. Do not take it up again unless asked.")
    if earlier := view.turn_of_cell.get(cell):
        remarks.append(f"It re-runs the cell of turn-{earlier}; where they differ, this one holds.")
    if only_plans:
        remarks.append(_PLAN.format(view.style.step_noun))
    return " ".join(remarks)


def start(context: ToolContext, cell: str) -> None:
    session = context.session
    restarted = session.view.turn > 0 and session.view.kernel_id != session.kernel_id
    session.record(r.TurnStarted(cell, session.kernel_id, time.time()))
    if restarted:
        # Cells may have run since, and more may in a Run All, so this does not say what is gone.
        told = "The kernel was restarted. It holds only what is listed as live from here on."
        if session.view.offers("rebuild_code"):
            told += " For an earlier variable that is not listed, rebuild_code gives its code."
        session.record(r.Notice("restart", notice(told)))
    _show_cells(session)
    if news := variables.news(session.view, session.meter, context.variables()):
        session.record(news)


def _show_cells(session: Session) -> None:
    """Show new cells as staged tool results, so that compaction treats them like any other."""
    view = session.view
    runs = [view.runs[run] for run in view.unshown if run not in view.outdated]
    runs = [run for run in runs if not run.erased]
    if not runs:
        return
    room = session.sizes.backlog * 9 // 10  # The rest is for listing the runs that do not fit.
    shown: dict[str, Outcome] = {}
    for run in reversed(runs):
        result = _presented(session, run)
        room -= session.meter.content(view, result.content) + _CALL_TOKENS
        if room < 0 and shown:
            break
        shown = {run.id: result} | shown
    left_out = runs[: -len(shown)]

    intro = f"New in the user's notebook: {_ranges([run.id for run in runs])}."
    session.record(r.Notice("new cells", notice(intro)))
    if left_out:
        session.record(_listing(session, left_out))
    stage(session, "cell", list(shown.values()), "I have read those cells.")


def bring_into_view(session: Session, runs: tuple[str, ...]) -> None:
    view = session.view
    shown = {run for result in _results_in_view(view) for run in result.runs}
    missing = [view.runs[run] for run in dict.fromkeys(runs) if run not in shown]
    if results := [_presented(session, run) for run in missing if not run.erased]:
        session.record(r.Notice("new cells", notice("The next prompt is about these outputs.")))
        stage(session, "output", results, "I have read them.")


def stage(session: Session, kind: str, results: list[Outcome], closing: str) -> None:
    """Put outputs in view as if the model had read them. Each result holds one run."""
    ids = [f"{kind}_{session.view.turn}_{result.runs[0]}" for result in results]
    calls = [
        {"type": "tool_use", "id": id, "name": "read_output", "input": {"id": result.runs[0]}}
        for id, result in zip(ids, results, strict=True)
    ]
    session.record(r.Replied(calls, staged=True))
    for id, result in zip(ids, results, strict=True):
        session.record(result.as_answer(id))
    # Text straight after results invites an empty reply, so the prompt gets a message of its own.
    session.record(r.Replied(text_blocks(closing), staged=True))


def _presented(session: Session, run: r.Ran) -> Outcome:
    view, title = session.view, persist.heading(run)
    if earlier := view.replaces.get(run.id):
        title += f" replaces {earlier}"
        shown = (view.runs[result.runs[0]] for result in _results_in_view(view))
        if run.repeats(view.runs[earlier]) and any(
            x.slot == run.slot and run.repeats(x) for x in shown
        ):
            line = f"{run.id} replaces {earlier}, with the same source and output."
            return Outcome(text_blocks(line), runs=[run.id], extent="repeat")
    extent = persist.extent(run, view.profile)
    return Outcome(session.present(run, title), runs=[run.id], extent=extent)


def _results_in_view(view: View) -> list[Result]:
    hidden = clear.cleared_by_server(view)
    results = (x for x in view.results() if not x.cleared and x not in hidden)
    return [result for result in results if result.runs and result.extent in _SHOWN]


def _listing(session: Session, runs: list[r.Ran]) -> r.Notice:
    lines = "\n".join(f"{run.id}: {run.gist}" for run in reversed(runs))
    shown = session.meter.cut(session.view, lines + "\n", session.sizes.backlog // 10)
    shown = shown.rpartition("\n")[0]
    names = [run.id for run in runs]
    text = f"There is no room to show {_ranges(names)}; read_output has them.\n{shown}"
    return r.Notice("cells", notice(text), names[len(names) - len(shown.splitlines()) :])


def _ranges(runs: list[str]) -> str:
    numbers = [int(run.removeprefix("run-")) for run in runs]
    spans = [[n for _, n in span] for _, span in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    return ", ".join(f"run-{s[0]}" + (f" to run-{s[-1]}" if len(s) > 1 else "") for s in spans)
