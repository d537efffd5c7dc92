"""`%compact`: take a rung of the ladder now."""

from ctx_kernel.agent.session import Session
from ctx_kernel.agent.window import rewrite
from ctx_kernel.context import notes, policy, summary
from ctx_kernel.context.snip import snip
from ctx_kernel.context.view import View
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.arguments import split_options
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.journal import records as r
from ctx_kernel.replay.compaction import compact_once
from ctx_kernel.service.workspace import Workspace

OPTIONS = {"--micro": "", "--notes": "", "--full": "", "--snip": "A B", "--undo": ""}


def run(workspace: Workspace, user: CellUser, line: str) -> None:
    compact_once(workspace, user, line, lambda: take_rung(workspace, user, line))


def take_rung(workspace: Workspace, user: CellUser, line: str) -> None:
    options, focus = split_options("%compact", line, OPTIONS)
    session = workspace.session
    if len(options) > 1:
        raise CtxError(f"Choose one of {' and '.join(options)}.")
    if focus and options and "--full" not in options:
        raise CtxError(f"Only a summary can be told what to keep. Write `%compact {focus}`.")
    if "--undo" in options:
        rewrite(session, user, _undoing(session))
    elif "--snip" in options:
        rewrite(session, user, snip(session.view, *map(_turn, options["--snip"]), by_agent=False))
    elif "--micro" in options:
        clearing = policy.full_clearing(session.view)
        if clearing.calls:
            rewrite(session, user, clearing)
        else:
            user.tell("Nothing to clear: the newest outputs always stay.")
    elif not session.view.turn:
        user.tell("Nothing to compact: the conversation has not begun.")
    else:
        _compact(workspace, user, next(iter(options), "--full" if focus else ""), focus)


def _compact(workspace: Workspace, user: CellUser, rung: str, focus: str) -> None:
    session = workspace.session

    def shrinks(compaction: r.Compacted | None) -> bool:
        return bool(
            compaction and session.meter.size(session.view.after(compaction)) < session.size() * 0.9
        )

    view, meter, live = session.view, session.meter, session.variables(workspace.kernel)
    compaction = None if rung == "--full" else notes.compaction(view, meter, live)
    if rung == "--notes" and not compaction:
        raise CtxError("The session notes are missing or too far behind. Use `%compact --full`.")
    # No summary is paid for unless an empty one would be worth having.
    at_best = summary.compaction(view, meter, "", live)
    if rung != "--notes" and not shrinks(compaction) and shrinks(at_best):
        window = workspace.agent.window(session, workspace.kernel, user)
        compaction = window.from_summary(focus)
    if compaction and shrinks(compaction):
        rewrite(session, user, compaction)
        workspace.agent.breaker.failures = 0
    else:
        user.tell(f"Left as it is: at {session.size():,} tokens, compacting would free too little.")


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


def _turn(word: str) -> int:
    number = word.lower().removeprefix("turn-")
    if not number.isdecimal():
        raise CtxError(
            f"{word!r} is not a turn. Use the numbers in the footers, as in `--snip 2 4`."
        )
    return int(number)
