"""Clear, snip, compact or undo at the user's request, as `%compact` does."""

from dataclasses import dataclass
from typing import Literal

from ctx_kernel.agent import rules
from ctx_kernel.agent.agent import Agent
from ctx_kernel.agent.window import SUMMARY
from ctx_kernel.context import notes, policy, restore, rule_reading, summary
from ctx_kernel.context.snip import snip
from ctx_kernel.context.view import View
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.session.session import Session
from ctx_kernel.user import User

Rung = Literal["best", "micro", "notes", "full", "snip", "undo"]


@dataclass(frozen=True)
class Compaction:
    rung: Rung = "best"
    focus: str = ""  # what a summary should keep
    turns: tuple[int, int] = (0, 0)  # the first and the last turn to snip

    @property
    def may_need_model(self) -> bool:
        return self.rung not in ("micro", "snip", "undo")


def compact(wanted: Compaction, agent: Agent, user: User) -> None:
    session = agent.workspace.session
    if wanted.rung == "undo":
        session.rewrite(user, _undoing(session))
    elif wanted.rung == "snip":
        session.rewrite(user, snip(session.view, *wanted.turns, by_agent=False))
    elif wanted.rung == "micro":
        clearing = policy.full_clearing(session.view)
        if clearing.calls:
            session.rewrite(user, clearing)
        else:
            user.tell("Nothing to clear: the newest outputs always stay.")
    elif not session.view.turn:
        user.tell("Nothing to compact: the conversation has not begun.")
    elif not session.view.keeps_history:
        user.tell("Nothing to compact: this model gets only the last exchange.")
    else:
        _replace_history(wanted, agent, session, user)


def _replace_history(wanted: Compaction, agent: Agent, session: Session, user: User) -> None:
    def shrinks(compaction: r.Compacted | None) -> bool:
        return bool(
            compaction and session.meter.size(session.view.after(compaction)) < session.size() * 0.9
        )

    # Read the latest prompts first, or a rule that they withdrew would be restored with the rest.
    may_be_withdrawn = session.view.rules.in_force and rule_reading.unread(session.view)
    is_crowded = restore.unread_outgrow_share(session.view, session.meter)
    if wanted.rung != "notes" and (may_be_withdrawn or is_crowded):
        rules.JOB.reset(session)  # The user has asked, so it is tried even if it had stopped.
        agent.window(user).read_prompts()
    view, meter, live = session.view, session.meter, agent.workspace.variables()
    compaction = None if wanted.rung == "full" else notes.compaction(view, meter, live)
    if wanted.rung == "notes" and not compaction:
        raise CtxError("The session notes are missing or too far behind. Use `%compact --full`.")
    # No summary is paid for unless an empty one would be worth having.
    at_best = summary.compaction(view, meter, "", live)
    if wanted.rung != "notes" and not shrinks(compaction) and shrinks(at_best):
        compaction = agent.window(user).from_summary(wanted.focus)
    if compaction and shrinks(compaction):
        session.rewrite(user, compaction)
        SUMMARY.reset(session)
    else:
        user.tell(f"Left as it is: at {session.size():,} tokens, compacting would free too little.")


def can_undo(session: Session) -> bool:
    try:
        return bool(_undoing(session))
    except CtxError:
        return False


def _undoing(session: Session) -> r.Undone:
    if not session.view.undoable:
        raise CtxError("There is no clearing, snip or compaction to undo.")
    undo = r.Undone(session.view.undoable[-1])
    size = session.meter.size(View.of([*session.records, undo]))
    if size > session.sizes.threshold:
        raise CtxError(
            f"Undoing would bring {size:,} tokens into view, and {session.sizes.threshold:,} "
            "fit. Nothing is lost: `%context show ID` and the agent can still read all of it."
        )
    return undo
