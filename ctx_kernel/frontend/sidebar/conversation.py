"""A session in figures and notes: what fills its window, how that grew, and what it cost."""

from collections import Counter

from ctx_kernel import markup
from ctx_kernel.agent.compaction import can_undo
from ctx_kernel.context import breakdown
from ctx_kernel.context.bill import Bill
from ctx_kernel.frontend import reports
from ctx_kernel.frontend.sidebar.channel import Json
from ctx_kernel.frontend.sidebar.wording import with_buttons
from ctx_kernel.journal import records as r
from ctx_kernel.plugins.plan import steps_in
from ctx_kernel.plugins.subagents import task_log
from ctx_kernel.plugins.subagents.plugin import Subagents
from ctx_kernel.session import rules
from ctx_kernel.session.session import Session

_EVENTS = {r.Cleared: "cleared", r.Snipped: "snipped", r.Compacted: "compacted", r.Undone: "undone"}


def state(session: Session) -> Json:
    view = session.view
    if not view.turn:
        # A background agent makes requests, though it takes no turn of this conversation.
        has_sent = any(isinstance(record, r.Sent) for record in session.records)
        spent = {"spent": Bill.of(session.records).cost} if has_sent else {}
        return {"rules": _rules(session), **spent}
    return {
        "rules": _rules(session),
        "meter": _meter(session),
        "rounds": _rounds(session),
        "notes": view.notes.text and markup.prose(view.notes.text)["text/html"],
        "scratchpad": view.scratchpad,
        "plan": [{"text": text, "progress": status} for status, text in steps_in(view)],
        "remembered": {how: _remembered(session, how) for how in ("recalled", "wrote")},
    }


def tasks(session: Session, agents: Subagents | None) -> Json:
    """With no `agents`, the session is an earlier kernel's."""
    delegated = agents.listed(session) if agents else task_log.tasks_of(session).values()

    def state(task: r.Delegated) -> str:
        is_lost = task.state == "lost" or (not agents and task.state in task_log.UNFINISHED)
        return "ended by a restart" if is_lost else task.state

    return {
        task.id: {
            "text": task.text,
            "kernel": task.kernel_id,
            "state": state(task),
            "steps": task.steps,
            "cost": f"${task.cost_usd:.2f}",
            "problem": task.problem,
            "hasChanges": task.changes == "pending",
        }
        for task in delegated
    }


def _rules(session: Session) -> Json:
    remarks = list(map(with_buttons, rules.remarks(session)))
    return {"entries": list(map(vars, rules.listed(session))), "remarks": remarks}


def _remembered(session: Session, how: str) -> list[str]:
    records = (record for record in session.records if isinstance(record, r.Remembered))
    return [x.memory for x in records if (x.how, x.turn) == (how, session.view.turn)]


def _meter(session: Session) -> Json:
    view, bill = session.view, Bill.of(session.records)
    tokens = Counter(dict.fromkeys(breakdown.KINDS, 0))
    for piece in breakdown.pieces(view, session.meter):
        tokens[piece.kind] += piece.tokens
    return {
        "model": view.profile.model,
        "isOutside": view.profile.is_outside,
        "size": session.size(),
        "budget": view.profile.budget,
        "threshold": session.sizes.threshold,
        "kinds": [{"kind": kind, "tokens": count} for kind, count in tokens.items()],
        "cost": bill.cost,
        "cacheShare": round(bill.cache_share, 3),
        "canUndo": bool(view.outcome) and can_undo(session),
    }


def _rounds(session: Session) -> Json:
    """Number the requests, each with the rewrite just before it. The last may be unsent."""
    *rounds, (turn, _, event) = reports.rounds(session.records, _EVENTS)
    if event and rounds:
        rounds.append((turn, session.size(), event))
    return {
        str(number): {"tokens": tokens, "turn": turn, "event": event}
        for number, (turn, tokens, event) in enumerate(rounds, 1)
    }
