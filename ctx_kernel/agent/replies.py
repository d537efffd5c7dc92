"""Get the model's next reply, and decide what becomes of it: a step, an answer, or another try."""

from dataclasses import replace

from ctx_kernel.agent import checks, code_blocks
from ctx_kernel.agent.approval import Approval
from ctx_kernel.agent.gate import Outdated
from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.session import Session
from ctx_kernel.agent.tools.registry import ToolContext
from ctx_kernel.agent.window import Window
from ctx_kernel.context.items import calls_in, notice, text_blocks, text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.model.failures import ImageRejected, Overflow, StaleThinking, ToolsUnsupported
from ctx_kernel.model.reply import Listener, Reply
from ctx_kernel.settings import SMALLEST_BUDGET

_COMPLETE = ("end_turn", "stop_sequence", "tool_use", "pause_turn")
_REPAIRS = 4
_NUDGES_PER_TURN = 3
_NUDGES = {
    "max_tokens": (
        "The reply hit the output limit.",
        "Your reply was cut off at the output limit, and no call in it ran. Go on from there, "
        "in smaller pieces.",
    ),
    "schema_enforcement_failed": (
        "The model's call did not fit the tool.",
        "Your last call did not fit the tool's schema and was discarded. Try again.",
    ),
    "empty": (
        "The model's reply was empty.",
        "Your reply was empty. Answer the user, or go on working.",
    ),
}


class _Shown(Listener):
    def __init__(self, user: User, runs_blocks: bool, turn: list[r.Record]) -> None:
        self._user, self._runs_blocks, self._turn = user, runs_blocks, turn
        self._has_retried = False

    def text(self, delta: str) -> None:
        self._user.stream(delta)

    def reading(self, done: int, tokens: int) -> None:
        self._user.show_status(f"Reading… {done:,} of {tokens:,} tokens")

    def retrying(self, reason: str, seconds: float) -> None:
        self._user.end_stream(keep=False)
        if self._has_retried:  # if it fails for good, the error gives the last reason
            self._user.show_status(f"That failed too. Waiting {seconds:.0f} s…")
        else:
            self._user.tell(f"{reason.rstrip('.')}. Trying again in {seconds:.0f} s.")
        self._has_retried = True

    def has_enough(self, text: str) -> bool:
        block = checks.step_in(text, self._turn) if self._runs_blocks else None
        return bool(block and block.after)


def next_calls(
    context: ToolContext, window: Window, approval: Approval, turn_start: int
) -> list[r.Block] | None:
    """The calls to run before asking again (maybe none), or None once the model has answered."""
    reply = _ask(context, window, turn_start)
    turn = context.session.records[turn_start:]
    calls, text = calls_in(reply.blocks), text_of(reply.blocks)
    if reply.stop_reason not in _COMPLETE or not (calls or text):
        _nudge(context, reply, turn)
        return []
    # Some compatible servers end a reply that has calls with `end_turn`.
    if calls or reply.stop_reason == "pause_turn":
        return _keep(context, reply)

    session, block = context.session, checks.step_in(text, turn)
    if not approval.proposed and _ignores_tools(session, window, text, turn):
        window.use_code_blocks("The model does not call tools")
    if block and not session.view.profile.calls_tools:
        step = block.as_reply(will_run=approval.mode != "plan")
        return _keep(context, replace(reply, blocks=step), redraw=True)
    flaw = checks.flaw_in(session, text, turn)
    if not flaw:
        _keep(context, reply)
    elif len(checks.returns_in(turn)) < checks.MOST_RETURNS and approval.mode != "plan":
        _send_back(context, reply, flaw)
        return []
    else:
        _keep(
            context, replace(reply, blocks=_with_warning(reply, flaw)), redraw=True, unchecked=True
        )
    return None


def _ignores_tools(session: Session, window: Window, text: str, turn: list[r.Record]) -> bool:
    """It has yet to call one, and writes its code as text or keeps guessing."""
    if not window.may_lack_tools() or checks.asks_for_code(session):
        return False
    is_flawed = checks.flaw_in(session, text, turn, may_lack_tools=True)
    return bool(is_flawed and (checks.step_in(text, turn) or checks.returns_in(turn)))


def _keep(
    context: ToolContext, reply: Reply, redraw: bool = False, unchecked: bool = False
) -> list[r.Block]:
    """`redraw`: its words are no longer those that were streamed."""
    if redraw:
        context.user.end_stream(keep=False)
        context.user.stream(text_of(reply.blocks))
    context.user.end_stream()
    thinking = (reply.usage.get("output_tokens_details") or {}).get("thinking_tokens")
    context.session.record(r.Replied(reply.blocks, thinking or 0, unchecked=unchecked))
    return calls_in(reply.blocks)


def _with_warning(reply: Reply, flaw: checks.Flaw) -> list[r.Block]:
    return [*reply.blocks, *text_blocks(f"\n{flaw.warning}")]


def _send_back(context: ToolContext, reply: Reply, flaw: checks.Flaw) -> None:
    context.user.end_stream(keep=False)
    context.session.record(r.Discarded(reply.blocks, flaw.kind))
    context.session.record(r.Notice("nudge", notice(flaw.for_model)))
    context.user.note(f"Sent an answer back, because {flaw.for_user}.")


def _nudge(context: ToolContext, reply: Reply, turn: list[r.Record]) -> None:
    """For a reply that is refused, cut short or empty."""
    session, text = context.session, text_of(reply.blocks)
    reason = "empty" if reply.stop_reason in _COMPLETE else reply.stop_reason
    context.user.end_stream(keep=reason == "max_tokens")
    session.record(r.Discarded(reply.blocks, reason))
    if reason == "refusal":
        number = session.view.turn
        category = reply.stop_details.get("category") or "no reason given"
        explanation = reply.stop_details.get("explanation") or ""
        raise CtxError(
            f"The model declined to answer ({category}). {explanation}\nAsk in other words. If "
            f"that is declined too, drop this turn with `%compact --snip {number} {number}`."
        )
    for_user, for_model = _NUDGES[reason]
    if sum(isinstance(x, r.Discarded) and x.reason in _NUDGES for x in turn) >= _NUDGES_PER_TURN:
        raise CtxError(
            f"{for_user} That keeps happening. Ask for less at a time, or use another model."
        )
    # The rest of a step's code could not be joined to its start.
    cut_in_code = not session.view.profile.calls_tools and code_blocks.first_in(text)
    if reason == "max_tokens" and cut_in_code:
        for_model = "Your code was cut off at the output limit, and did not run. Write less."
    elif reason == "max_tokens" and text:
        session.record(r.Replied([block for block in reply.blocks if block["type"] == "text"]))
    session.record(r.Notice("nudge", notice(for_model)))
    context.user.tell(f"{for_user} Asking it to go on.")


def _ask(context: ToolContext, window: Window, turn_start: int) -> Reply:
    """A request that the server turns down is repaired and sent again."""
    session, repairs = context.session, 0
    while True:
        session.gate.catch_up()
        window.make_room()
        context.user.show_status("Thinking…")
        runs_blocks = not session.view.profile.calls_tools
        listener = _Shown(context.user, runs_blocks, session.records[turn_start:])
        try:
            reply = window.connection.ask(session, session.request(), session.source, listener)
            if reply.stop_reason == "model_context_window_exceeded":
                session.record(r.Discarded(reply.blocks, reply.stop_reason))
                filled = reply.context_tokens + reply.usage["output_tokens"]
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
