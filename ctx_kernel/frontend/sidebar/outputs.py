"""How much of each output the model sees."""

from collections import defaultdict

from ctx_kernel.context import clear, persist
from ctx_kernel.context.items import UserMessage, calls_in
from ctx_kernel.context.wording import counted
from ctx_kernel.frontend.sidebar.channel import Json
from ctx_kernel.journal import records as r
from ctx_kernel.session.session import Session
from ctx_kernel.workspace import pins

_LEAST_TO_MOST = ("cleared", "previewed", "whole")


def state(session: Session) -> Json:
    view = session.view
    seen, summarised_before = _in_view(session), _summarised_before(session)
    shown_at, agent_cells = _history(session.records)
    titles = _first_lines(session.records)
    pictures = _pictures_in_view(session)
    replayed, replayed_again = _replays(session.records)

    def lacks(run: r.Ran) -> str:
        if run.id in view.pins and not run.erased:
            return pins.lacks(session, run)
        if seen.get(run.id, "cleared") == "cleared" or run.erased:
            return ""
        extent: r.Extent = "whole" if seen[run.id] == "whole" else "preview"
        return persist.left_out(run, extent, len(pictures.get(run.id, ())))

    def state_of(run: r.Ran) -> str:
        if run.erased:
            return "erased"
        if run.id in view.pins:
            return "pinned"
        if run.id in view.outdated:
            return "superseded"
        if run.id in seen:
            return "partial" if seen[run.id] == "whole" and lacks(run) else seen[run.id]
        if run.id in shown_at:
            return "summarised" if shown_at[run.id] < summarised_before else "dropped"
        if run.id in replayed and run.id not in waiting:
            return "superseded" if run.id in replayed_again else "replayed"
        return "waiting" if run.id in waiting else "listed"

    waiting = set(view.unshown)
    runs = {
        run.id: {
            "state": state_of(run),
            "gist": _gist(run),
            "title": titles.get(run.id, ""),
            "cell": run.cell or agent_cells.get(run.id, ""),
            "byAgent": not run.cell,
            "failed": run.failed,
            "lacks": lacks(run),
        }
        for run in view.runs.values()
    }
    return {"outputs": runs}


def _gist(run: r.Ran) -> str:
    starts_with_image = run.images and run.images[0]["offset"] == 0 and not run.failed
    return counted(len(run.images), "image") if starts_with_image else run.gist


def _first_lines(records: list[r.Record]) -> dict[str, str]:
    """Map each step's run to its first line of code, which says more than a table's first line."""
    replies = (record for record in records if isinstance(record, r.Replied))
    code = {call["id"]: call["input"].get("code") for x in replies for call in calls_in(x.blocks)}
    answers = (x for x in records if isinstance(x, r.Answered) and x.runs and code.get(x.call))
    sources = {x.runs[0]: code[x.call] for x in answers}
    for record in (x for x in records if isinstance(x, r.Recorded)):  # a replay has no replies
        for step in record.recording.get("steps", []):
            sources.setdefault(record.runs.get(step["run"], ""), step["input"].get("code"))
    return {run: str(x).strip().partition("\n")[0][:80] for run, x in sources.items() if x}


def _replays(records: list[r.Record]) -> tuple[set[str], set[str]]:
    """Return the runs that recorded steps have made, and those of them that were made anew."""
    recorded = [record for record in records if isinstance(record, r.Recorded)]
    latest = {(record.cell, record.ask): record for record in recorded}
    runs = {run for record in recorded for run in record.step_runs}
    return runs, runs.difference(*(record.step_runs for record in latest.values()))


def _in_view(session: Session) -> dict[str, str]:
    view = session.view
    hidden = {result.call for result in clear.cleared_by_server(view)}
    seen: dict[str, str] = {}

    def note(run: str, how: str) -> None:
        seen[run] = max(how, seen.get(run, how), key=_LEAST_TO_MOST.index)

    for result in view.results():
        if len(result.runs) != 1 or result.extent == "passages":
            continue
        [run] = result.runs
        if result.cleared or result.call in hidden:
            note(run, "cleared")
        elif result.extent == "repeat":
            note(run, seen.get(view.replaces.get(run, ""), "cleared"))
        else:
            note(run, "whole" if result.extent == "whole" else "previewed")
    pinned = {x.run: x.extent for x in session.records if isinstance(x, r.Pinned)}
    for item in view.items:
        match session.records[item.position]:
            case r.Notice(topic="task", runs=[run]):  # its report
                note(run, "previewed")
    for item in view.items:  # an unpinned output stays until the next rewrite
        if isinstance(item, UserMessage) and item.pin:
            note(item.pin, "whole" if pinned[item.pin] == "whole" else "previewed")
    return seen


def _pictures_in_view(session: Session) -> dict[str, set[str]]:
    """Map each run to the files of its pictures in view, including those on later pages."""
    view = session.view
    files: dict[str, set[str]] = defaultdict(set)
    if not view.profile.vision:
        return {}
    hidden = {result.call for result in clear.cleared_by_server(view)}
    for result in view.results():
        for run in result.runs if result.call not in hidden else ():
            earlier = files[view.replaces.get(run, "")] if result.extent == "repeat" else set()
            files[run] |= earlier | _files(result.content)
    for item in view.items:
        if isinstance(item, UserMessage) and item.pin:
            files[item.pin] |= _files(item.content)
    return files


def _files(content: list[r.Block]) -> set[str]:
    return {block["file"] for block in content if block["type"] == "image"}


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
            agent_cells.setdefault(record.id, cell)
        # A replay begins no turn, and a task may end during any turn.
        elif isinstance(record, r.Traced | r.Delegated) and record.run and record.cell:
            agent_cells[record.run] = record.cell
        elif isinstance(record, r.Recorded):
            agent_cells |= dict.fromkeys(record.step_runs, record.cell)
        elif isinstance(record, r.Notice) and record.topic == "task":
            shown_at |= dict.fromkeys(record.runs, position)
        elif isinstance(record, r.Answered) and len(record.runs) == 1:
            shown_at.setdefault(record.runs[0], position)
    return shown_at, agent_cells
