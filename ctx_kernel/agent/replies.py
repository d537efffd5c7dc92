"""Get the model's next reply, and decide what becomes of it: a step, an answer, or another try."""

import uuid
from dataclasses import replace

from ctx_kernel.agent import checks
from ctx_kernel.agent.window import Window
from ctx_kernel.context.calling import fences, terms
from ctx_kernel.context.calling.style import CallStyle
from ctx_kernel.context.items import SENT_BACK, calls_in, notice, text_blocks, text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.model.failures import ImageRejected, Overflow, StaleThinking, ToolsUnsupported
from ctx_kernel.model.protocol import Listener, Reply, Stop
from ctx_kernel.privacy.gate import Outdated
from ctx_kernel.session.session import Session
from ctx_kernel.settings import SMALLEST_BUDGET
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.registry import ToolContext
from ctx_kernel.workspace.turn import Turn

_REPAIRS = 4
_NUDGES_PER_TURN = 3
_NUDGES = {
    Stop.OUTPUT_LIMIT: (
        "The reply hit the output limit.",
        "Your reply was cut off at the output limit, and no call in it ran. Go on from there, "
        "in smaller pieces.",
    ),
    Stop.INVALID_CALL: (
        "The model's call did not fit the tool.",
        "Your last call did not fit the tool's schema and was discarded. Try again.",
    ),
    "empty": (
        "The model's reply was empty.",
        "Your reply was empty. Answer the user, or go on working.",
    ),
}


class _ReplyListener(Listener):
    def __init__(self, user: User, style: CallStyle, turn: list[r.Record]) -> None:
        self._user, self._style, self._turn = user, style, turn
        self._has_retried = False

    def text(self, delta: str) -> None:
        self._user.stream(delta)

    def reading(self, done: int, tokens: int) -> None:
        self._user.show_status(f"Reading… {done:,} of {tokens:,} tokens")

    def retrying(self, reason: str, seconds: float) -> None:
        self._user.end_stream(keep=False)
        if self._has_retried:  # If the request fails for good, the error gives the last reason.
            self._user.show_status(f"That failed too. Waiting {seconds:.0f} s…")
        else:
            self._user.tell(f"{reason.rstrip('.')}. Trying again in {max(1, seconds):.0f} s.")
        self._has_retried = True

    def has_enough(self, text: str) -> bool:
        block = checks.step_in(text, self._turn) if self._style.runs_blocks else None
        return bool(block and block.after)


def next_calls(turn: Turn, window: Window) -> list[r.Block] | None:
    """Return the calls to run before asking again (maybe none), or None after an answer."""
    reply, context, session = _ask(turn, window), turn.context, turn.context.session
    so_far, only_plans = turn.records, turn.approval.mode == "plan"
    calls, text = calls_in(reply.blocks), text_of(reply.blocks)
    if not (reply.stop.is_whole and (calls or text)):
        _nudge(context, reply, so_far)
        return []
    # Some compatible servers end a reply that has calls as if it were an answer.
    if calls or reply.stop is Stop.PAUSED:
        return _keep(context, reply)
    if not turn.approval.proposed and _ignores_tools(session, window, text, so_far):
        window.use_code_blocks("The model does not call tools")
    if step := _step_in(session, text, so_far, will_run=not only_plans):
        return _keep(context, replace(reply, blocks=step), redraw=True)
    flaw = checks.flaw_in(session, text, so_far)
    if not flaw:
        _keep(context, reply)
    elif flaw.for_model and len(checks.returns_in(so_far)) < checks.MOST_RETURNS and not only_plans:
        _send_back(context, reply, flaw)
        return []
    else:
        warned = [*reply.blocks, *text_blocks(f"\n{flaw.warning}")]
        _keep(context, replace(reply, blocks=warned), redraw=True, unchecked=True)
    return None


def _step_in(session: Session, text: str, turn: list[r.Record], will_run: bool) -> list[r.Block]:
    block, call_id = checks.step_in(text, turn), f"block_{uuid.uuid4().hex}"
    view = session.view
    if block and view.style.runs_blocks:
        code = terms.applied(block.code, view.rules, view.variables or {}, view.prompts[-1][1])
        block = replace(block, code=code)
    return view.style.step_of(block, call_id, will_run) if block else []


def _ignores_tools(session: Session, window: Window, text: str, turn: list[r.Record]) -> bool:
    """Whether the model has yet to call a tool, and writes its code as text or keeps guessing."""
    if not window.may_lack_tools() or checks.asks_for_code(session):
        return False
    is_flawed = checks.flaw_in(session, text, turn, may_lack_tools=True)
    return bool(is_flawed and (checks.step_in(text, turn) or checks.returns_in(turn)))


def _keep(
    context: ToolContext, reply: Reply, redraw: bool = False, unchecked: bool = False
) -> list[r.Block]:
    """Record a reply and return its calls. Set `redraw` if its words are not those streamed."""
    if redraw:
        context.user.end_stream(keep=False)
        context.user.stream(text_of(reply.blocks))
    context.user.end_stream()
    context.session.record(
        r.Replied(reply.blocks, reply.usage.thinking_tokens, unchecked=unchecked)
    )
    return calls_in(reply.blocks)


def _send_back(context: ToolContext, reply: Reply, flaw: checks.Flaw) -> None:
    context.user.end_stream(keep=False)
    context.session.record(r.Discarded(reply.blocks, flaw.kind))
    context.session.record(r.Notice(SENT_BACK, notice(flaw.for_model)))
    context.user.note(f"Sent an answer back, because {flaw.for_user}.")


def _nudge(context: ToolContext, reply: Reply, turn: list[r.Record]) -> None:
    """Ask the model to go on after a reply that is cut short or empty. A refusal ends the turn."""
    session, text = context.session, text_of(reply.blocks)
    reason = "empty" if reply.stop.is_whole else reply.stop.value
    context.user.end_stream(keep=reply.stop is Stop.OUTPUT_LIMIT)
    session.record(r.Discarded(reply.blocks, reason))
    if reply.stop is Stop.REFUSED:
        number = session.view.turn
        why = reply.refusal or "no reason given"
        raise CtxError(
            f"The model declined to answer ({why}).\nAsk in other words. If "
            f"that is declined too, drop this turn with `%compact --snip {number} {number}`."
        )
    for_user, for_model = _NUDGES[reason]
    if sum(isinstance(x, r.Discarded) and x.reason in _NUDGES for x in turn) >= _NUDGES_PER_TURN:
        raise CtxError(
            f"{for_user} That keeps happening. Ask for less at a time, or use another model."
        )
    # The rest of a step's code could not be joined to its start.
    cut_in_code = session.view.style.runs_blocks and fences.first_in(text)
    if reply.stop is Stop.OUTPUT_LIMIT and cut_in_code:
        for_model = "Your code was cut off at the output limit, and did not run. Write less."
    elif reply.stop is Stop.OUTPUT_LIMIT and text:
        session.record(r.Replied([block for block in reply.blocks if block["type"] == "text"]))
    session.record(r.Notice("nudge", notice(for_model)))
    context.user.tell(f"{for_user} Asking it to go on.")


def _ask(turn: Turn, window: Window) -> Reply:
    """Ask the model. A request that the server turns down is repaired and sent again."""
    context, session, repairs = turn.context, turn.context.session, 0
    while True:
        context.gate.catch_up()
        window.make_room()
        context.user.show_status("Thinking…")
        listener = _ReplyListener(context.user, session.view.style, turn.records)
        try:
            reply = window.connection.ask(session, session.request(), session.source, listener)
            if reply.stop is Stop.WINDOW_FULL:
                session.record(r.Discarded(reply.blocks, reply.stop.value))
                filled = reply.usage.context_tokens + reply.usage.output_tokens
                real = filled if filled >= SMALLEST_BUDGET else None
                raise Overflow("The window filled while the model was replying.", window=real)
        except Outdated:
            context.user.end_stream(keep=False)
        except (Overflow, StaleThinking, ImageRejected, ToolsUnsupported) as failure:
            context.user.end_stream(keep=False)
            if (repairs := repairs + 1) > _REPAIRS:
                raise
            window.repair(failure)
        else:
            window.measure(reply)
            return reply
