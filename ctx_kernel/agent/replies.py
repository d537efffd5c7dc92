"""Get the model's next reply, and decide by its stop reason what becomes of it."""

from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.tools.registry import Workbench
from ctx_kernel.agent.window import Window
from ctx_kernel.context.items import calls_in, notice, text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.model.failures import ImageRejected, Overflow, StaleThinking
from ctx_kernel.model.reply import Listener, Reply
from ctx_kernel.settings import SMALLEST_BUDGET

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
    def __init__(self, user: User) -> None:
        self._user, self._has_retried = user, False

    def text(self, delta: str) -> None:
        self._user.stream(delta)

    def retrying(self, reason: str, seconds: float) -> None:
        self._user.end_stream(keep=False)
        if self._has_retried:  # if it fails for good, the error gives the last reason
            self._user.show_status(f"That failed too. Waiting {seconds:.0f} s…")
        else:
            self._user.tell(f"{reason.rstrip('.')}. Trying again in {seconds:.0f} s.")
        self._has_retried = True


def next_calls(bench: Workbench, window: Window, turn_start: int) -> list[r.Block] | None:
    """The calls to run before asking again (maybe none), or None once the model has answered."""
    session = bench.session
    reply = _ask(bench, window)
    reason, blocks = reply.stop_reason, reply.blocks
    calls, text = calls_in(blocks), text_of(blocks)
    bench.user.end_stream(keep=reason not in ("refusal", "schema_enforcement_failed"))

    if reason in ("end_turn", "stop_sequence", "tool_use", "pause_turn"):
        if calls or text:
            thinking = (reply.usage.get("output_tokens_details") or {}).get("thinking_tokens")
            session.record(r.Replied(blocks, thinking or 0))
            # Some compatible servers end a reply that has calls with `end_turn`.
            return calls if calls or reason == "pause_turn" else None
        reason = "empty"

    session.record(r.Discarded(blocks, reason))
    if reason == "refusal":
        turn = session.view.turn
        category = reply.stop_details.get("category") or "no reason given"
        explanation = reply.stop_details.get("explanation") or ""
        raise CtxError(
            f"The model declined to answer ({category}). {explanation}\nAsk in other words. If "
            f"that is declined too, drop this turn with `%compact --snip {turn} {turn}`."
        )
    for_user, for_model = _NUDGES[reason]
    if sum(isinstance(x, r.Discarded) for x in session.records[turn_start:]) > _NUDGES_PER_TURN:
        raise CtxError(
            f"{for_user} That keeps happening. Ask for less at a time, or use another model."
        )
    if reason == "max_tokens" and text:
        session.record(r.Replied([block for block in blocks if block["type"] == "text"]))
    session.record(r.Told("nudge", notice(for_model)))
    bench.user.tell(f"{for_user} Asking it to go on.")
    return []


def _ask(bench: Workbench, window: Window) -> Reply:
    """A request that the server turns down is repaired and sent again."""
    session, repairs = bench.session, 0
    while True:
        window.make_room()
        bench.user.show_status("Thinking…")
        try:
            reply = window.connection.ask(
                session, session.request(), session.source, _Shown(bench.user)
            )
            if reply.stop_reason == "model_context_window_exceeded":
                session.record(r.Discarded(reply.blocks, reply.stop_reason))
                filled = reply.context_tokens + reply.usage["output_tokens"]
                real = filled if filled >= SMALLEST_BUDGET else None
                raise Overflow("The window filled while the model was replying.", window=real)
        except (Overflow, StaleThinking, ImageRejected) as failure:
            bench.user.end_stream(keep=False)
            if (repairs := repairs + 1) > _REPAIRS:
                raise
            window.repair(failure)
        else:
            window.measure(reply)
            return reply
