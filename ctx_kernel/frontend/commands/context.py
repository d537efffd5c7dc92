"""`%context`: look at the session, keep its rules, and pin or erase its outputs."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ctx_kernel.context import definitions
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend import reports
from ctx_kernel.frontend.bridge import Bridge
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.journal import records as r
from ctx_kernel.markup import printable
from ctx_kernel.model import side_jobs
from ctx_kernel.plugins.definitions import by_hand
from ctx_kernel.plugins.subagents import commands
from ctx_kernel.service.service import Service
from ctx_kernel.session import history, rules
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
        return _rules(service, user, *line.split(maxsplit=2)[1:])
    action, usage = ACTIONS.get(name.lower(), (None, ""))
    if action is None:
        known = ", ".join(f"{word} {usage}".strip() for word, (_, usage) in ACTIONS.items() if word)
        raise CtxError(f"%context has no {name!r}. It has {known}, rules, tasks.")
    if len(arguments) != len(usage.split()) and (arguments or not usage.startswith("[")):
        raise CtxError(f"Write it as `{f'%context {name} {usage}'.strip()}`.")
    if name.lower() in _CHANGE_A_RUN and service.replays.run_all.is_left_from_earlier(service.cell):
        return "Skipped, as the id may be from another session. Run the cell again to do it."
    return action(_Call(service, user, sidebar), *arguments)


def _rules(service: Service, user: CellUser, verb: str = "", rest: str = "") -> str:
    session, cell, number = service.session, service.cell, rest.strip().removeprefix("#")
    keeper, run_all, verb = service.definitions, service.replays.run_all, verb.lower()
    verbs = by_hand.verbs(keeper, service.sharing)
    known = {x.name: x for x in session.view.rules.added if isinstance(x, r.Defined)}
    name = next((x.name for x in known.values() if str(x.number) == number), number)
    match verb:
        case "":
            service.sharing.ask(user, again=True)
            return _rule_list(service)
        case "add" | "define" | "exclude" if cell.is_private or service.notebook.is_private(
            cell.key
        ):
            raise CtxError(
                "This cell is private, and rules are sent to the model, so nothing was added. "
                "Use a cell that is not."
            )
        case "add":
            return rules.add(session, rest, cell.key)
        case "define" | "exclude":
            draft = definitions.from_line(session.mask(rest, "typed"), verb == "exclude", known)
            is_left = run_all.is_left_from_earlier(cell)
            return printable(by_hand.define_in_cell(keeper, replace(draft, cell=cell.key), is_left))
        case "drop" if name.isdecimal():
            return rules.drop(session, int(number), run_all.is_left_from_earlier(cell))
        case _ if verb in verbs and (number.isidentifier() or name != number):
            count = service.kernel.next_count
            with run_all.occasion(session, cell, f"rules {verb} {number}", count) as occasion:
                # A colleague's Run All repeats a change, but neither reviews nor publishes.
                is_repeatable = verb in ("drop", "back") and name == number
                if occasion == "done" or (occasion == "done elsewhere" and not is_repeatable):
                    return "Done already, so nothing changed now. To do it anew, run it again."
                return printable(verbs[verb](name))
    raise CtxError(
        "Write it as `%context rules [add TEXT | drop N]`. For a definition: define or exclude "
        f"NAME(TABLE) = CODE, and {', '.join(verbs)} NAME."
    )


def _rule_list(service: Service) -> str:
    session, lines = service.session, []
    for rule in rules.listed(session):
        lines.append(f"{rule.number:>3}. {rule.text}  ({rule.origin})")
        lines += [f"     {x}" for x in [rule.meaning, *(f"was {x}" for x in rule.earlier)] if x]
    empty = "There are no standing instructions. Add one with `%context rules add TEXT`."
    return printable(
        "\n\n".join(
            [
                "\n".join(lines) or empty,
                *rules.remarks(session),
                *service.sharing.remarks,
                *service.definitions.troubles(),
            ]
        )
    )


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
    panel.show(call.sidebar.watcher)
    return ""


def _share(call: _Call, switch: str = "on") -> str:
    service, cell = call.service, call.service.cell
    if not call.sidebar:
        raise CtxError("Only a notebook's kernel can be shared, and this is a terminal.")
    if switch.lower() == "off":
        return call.sidebar.unshare()
    if switch.lower() != "on":
        raise CtxError("Write it as `%context share`, or `%context share off`.")
    if service.notebook.is_private(cell.key):
        raise CtxError("This cell is private, so nothing was shared. Use a cell that is not.")
    with service.replays.run_all.occasion(service.session, cell, "share") as occasion:
        if occasion == "done elsewhere":
            return "Not shared, as this cell was run by someone else. To share, run it again."
        call.user.tell(call.sidebar.share())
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
    "share": (_share, "[off]"),
    "new": (_new, ""),
}
