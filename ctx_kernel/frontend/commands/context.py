"""`%context`: look at the session, and pin or erase its outputs."""

import json
from collections.abc import Callable
from typing import Any

from ctx_kernel.agent import history
from ctx_kernel.agent.erasing import erase_run
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend import reports
from ctx_kernel.frontend.commands import tasks
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.journal import records as r
from ctx_kernel.service.workspace import Workspace

_SHOWN_CHARS = 100_000  # a browser struggles with much more
_CHANGE_A_RUN = ("pin", "unpin", "forget")


def run(workspace: Workspace, user: CellUser, line: str) -> None:
    name, *arguments = line.split() or [""]
    if name.lower() == "tasks":
        tasks.run(workspace, user, arguments)
        return
    action, usage = ACTIONS.get(name.lower(), (None, ""))
    if action is None:
        known = ", ".join(f"{word} {usage}".strip() for word, (_, usage) in ACTIONS.items() if word)
        raise CtxError(f"%context has no {name!r}. It has {known}, tasks.")
    if len(arguments) != len(usage.split()) and (arguments or not usage.startswith("[")):
        raise CtxError(f"Write it as `{f'%context {name} {usage}'.strip()}`.")
    if name.lower() in _CHANGE_A_RUN and _is_left_from_earlier(workspace):
        user.tell("Skipped, as the id may be from another session. Run the cell again to do it.")
        return
    user.show_text(action(workspace, *arguments))


def _is_left_from_earlier(workspace: Workspace) -> bool:
    """The cell was saved with its output, and now runs for the first time in this kernel."""
    replays, cell = workspace.replay, workspace.recorder.current
    mark = (replays.key_of(cell), cell.source)
    is_first = mark not in replays.ran
    replays.ran.add(mark)
    is_unchanged = any(saved.cell.source == cell.source for saved in replays.saved)
    return is_first and is_unchanged and mark[0] in replays.ran_elsewhere


def _overview(workspace: Workspace) -> str:
    return reports.overview(workspace.session)


def _sent(workspace: Workspace, number: str = "") -> str:
    session = workspace.session
    if not number:
        return reports.requests(session.records)
    positions = [n for n, record in enumerate(session.records) if isinstance(record, r.Sent)]
    if not (number.isdecimal() and 1 <= int(number) <= len(positions)):
        raise CtxError(f"There is no request {number}. `%context sent` lists all {len(positions)}.")
    body = session.request_at(positions[int(number) - 1])
    return json.dumps(_without_image_data(body), indent=1, ensure_ascii=False)


def _without_image_data(part: Any) -> Any:
    if isinstance(part, dict) and part.get("type") == "base64":
        return part | {"data": f"[{len(part['data']):,} characters of base64]"}
    if isinstance(part, dict):
        return {key: _without_image_data(value) for key, value in part.items()}
    return list(map(_without_image_data, part)) if isinstance(part, list) else part


def _notes(workspace: Workspace) -> str:
    view = workspace.session.view
    parts = [view.notes.text or "There are no notes yet: they begin once the session has grown."]
    if view.scratchpad:
        parts.append("# Scratchpad\n" + "\n".join(f"- {fact}" for fact in view.scratchpad))
    summaries = [record for record in workspace.session.records if isinstance(record, r.Compacted)]
    if summaries:
        parts.append(f"# What the last compaction left the model\n{summaries[-1].text}")
    return "\n\n".join(parts)


def _show(workspace: Workspace, name: str) -> str:
    page = history.read(workspace.session, name, 0, _SHOWN_CHARS)
    if page.length > _SHOWN_CHARS and page.id in workspace.session.view.runs:
        path = workspace.session.store.path(page.id)
        return f"{page.text}\n[All {page.length:,} characters: {path}]"
    return page.text


def _pin(workspace: Workspace, name: str) -> str:
    run = workspace.session.run_named(name)
    workspace.session.pin(run)
    return f"{run.id} stays in view until you unpin it."


def _unpin(workspace: Workspace, name: str) -> str:
    run = workspace.session.run_named(name)
    if run.id not in workspace.session.view.pins:
        raise CtxError(f"{run.id} is not pinned. `%context` lists those that are.")
    workspace.session.record(r.Unpinned(run.id))
    return f"{run.id} is no longer pinned."


def _forget(workspace: Workspace, name: str) -> str:
    run = workspace.session.run_named(name)
    erase_run(workspace.session, run)
    return (
        f"Erased {run.id}, with the notes and summaries made since. What was sent cannot be "
        "called back. Replies that quote it remain, as do memories and the sessions of this "
        "notebook's copies.\nTo keep a cell out from now on, give it the line `# ctx: private`."
    )


def _panel(workspace: Workspace) -> str:
    from ctx_kernel.frontend.sidebar import panel

    if not (bridge := workspace.shell.magics_manager.registry["AgentMagics"].sidebar):
        raise CtxError("A terminal cannot show the panel. Use `%context` and `%context notes`.")
    panel.show(bridge)
    return ""


def _new(workspace: Workspace) -> str:
    """The workspace has switched already: it must not first open a session that may be damaged."""
    return "This is a new session. The old one stays on disk until `ctx-kernel clean`."


ACTIONS: dict[str, tuple[Callable[..., str], str]] = {
    "": (_overview, ""),
    "sent": (_sent, "[N]"),
    "notes": (_notes, ""),
    "show": (_show, "ID"),
    "pin": (_pin, "ID"),
    "unpin": (_unpin, "ID"),
    "forget": (_forget, "ID"),
    "panel": (_panel, ""),
    "new": (_new, ""),
}
