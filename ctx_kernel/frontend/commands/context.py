"""`%context`: look at the session, keep its rules, and pin or erase its outputs."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.frontend import reports
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.sidebar.bridge import Bridge
from ctx_kernel.journal import records as r
from ctx_kernel.markup import printable
from ctx_kernel.model import side_jobs
from ctx_kernel.plugins.subagents import commands
from ctx_kernel.service.service import Service
from ctx_kernel.session import history, rules
from ctx_kernel.session.session import Session
from ctx_kernel.workspace import pins

_SHOWN_CHARS = 100_000  # a browser struggles with much more
_CHANGE_A_RUN = ("pin", "unpin", "forget")


@dataclass(frozen=True)
class _Call:
    service: Service
    user: CellUser
    sidebar: Bridge | None


def run(service: Service, user: CellUser, sidebar: Bridge | None, line: str) -> str:
    name, *arguments = line.split() or [""]
    if name.lower() == "tasks":
        verb, *names = [word.lower() for word in arguments] or [""]
        if verb not in commands.VERBS or len(names) > 1:
            verbs = " | ".join(filter(None, commands.VERBS))
            raise CtxError(f"Write it as `%context tasks [{verbs}] [ID]`.")
        return service.act_on_tasks(user, verb, *names)
    if name.lower() == "rules":
        return _rules(service, *line.split(maxsplit=2)[1:])
    action, usage = ACTIONS.get(name.lower(), (None, ""))
    if action is None:
        known = ", ".join(f"{word} {usage}".strip() for word, (_, usage) in ACTIONS.items() if word)
        raise CtxError(f"%context has no {name!r}. It has {known}, rules, tasks.")
    if len(arguments) != len(usage.split()) and (arguments or not usage.startswith("[")):
        raise CtxError(f"Write it as `{f'%context {name} {usage}'.strip()}`.")
    if name.lower() in _CHANGE_A_RUN and service.replays.run_all.is_left_from_earlier(service.cell):
        return "Skipped, as the id may be from another session. Run the cell again to do it."
    return action(_Call(service, user, sidebar), *arguments)


def _rules(service: Service, verb: str = "", rest: str = "") -> str:
    session, cell, number = service.session, service.cell, rest.strip().removeprefix("#")
    match verb.lower():
        case "":
            return _rule_list(session)
        case "add" if cell.is_private or service.notebook.is_private(cell.key):
            raise CtxError(
                "This cell is private, and rules are sent to the model, so nothing was added. "
                "Use a cell that is not."
            )
        case "add":
            return rules.add(session, rest, cell.key)
        case "drop" if number.isdecimal():
            is_left = service.replays.run_all.is_left_from_earlier(cell)
            return rules.drop(session, int(number), is_left)
    raise CtxError("Write it as `%context rules [add TEXT | drop N]`.")


def _rule_list(session: Session) -> str:
    lines = [f"{x.number:>3}. {x.text}  ({x.origin})" for x in rules.listed(session)]
    empty = "There are no standing instructions. Add one with `%context rules add TEXT`."
    return printable("\n\n".join(["\n".join(lines) or empty, *rules.remarks(session)]))


def _overview(call: _Call) -> str:
    session = call.service.session
    return "\n\n".join([reports.overview(session), *side_jobs.stopped(session)])


def _sent(call: _Call, number: str = "") -> str:
    session = call.service.session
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


def _notes(call: _Call) -> str:
    view, records = call.service.session.view, call.service.session.records
    parts = [view.notes.text or "There are no notes yet: they begin once the session has grown."]
    if view.scratchpad:
        parts.append("# Scratchpad\n" + "\n".join(f"- {fact}" for fact in view.scratchpad))
    if summaries := [record for record in records if isinstance(record, r.Compacted)]:
        parts.append(f"# What the last compaction left the model\n{summaries[-1].text}")
    return "\n\n".join(parts)


def _show(call: _Call, name: str) -> str:
    page = history.read(call.service.session, name, 0, _SHOWN_CHARS)
    if page.length > _SHOWN_CHARS and page.id in call.service.session.view.runs:
        path = call.service.session.store.path(page.id)
        return f"{page.text}\n[All {page.length:,} characters: {path}]"
    return page.text


def _panel(call: _Call) -> str:
    from ctx_kernel.frontend.sidebar import panel

    if not call.sidebar:
        raise CtxError("A terminal cannot show the panel. Use `%context` and `%context notes`.")
    panel.show(call.sidebar)
    return ""


def _new(call: _Call) -> str:
    """The loader has switched already: it must not first open a session that may be damaged."""
    return "This is a new session. The old one stays on disk until `ctx-kernel clean`."


ACTIONS: dict[str, tuple[Callable[..., str], str]] = {
    "": (_overview, ""),
    "sent": (_sent, "[N]"),
    "notes": (_notes, ""),
    "show": (_show, "ID"),
    "pin": (lambda call, name: pins.pin(call.service.session, name), "ID"),
    "unpin": (lambda call, name: pins.unpin(call.service.session, name), "ID"),
    "forget": (lambda call, name: call.service.forget(call.user, name), "ID"),
    "retry": (lambda call: side_jobs.retry(call.service.session), ""),
    "panel": (_panel, ""),
    "new": (_new, ""),
}
