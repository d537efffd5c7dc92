"""Have a small model propose the definitions that a prompt makes, before it takes a step."""

import uuid

from ctx_kernel.context import term_reading
from ctx_kernel.context.items import text_of
from ctx_kernel.journal import records as r
from ctx_kernel.model.protocol import Stop
from ctx_kernel.privacy.gate import Outdated
from ctx_kernel.workspace.tools.registry import Declined, Outcome
from ctx_kernel.workspace.turn import Rewording, Turn

_MOST_SENTENCES = 20  # Each takes a request, and a pasted log may have hundreds of lines.


def settle(turn: Turn) -> None:
    """Each proposal is a call of `define`, so the user checks it as they do any model's."""
    session = turn.context.session
    can_define = "define" in turn.context.tools and turn.approval.mode != "plan"
    if session.view.keeps_history or isinstance(turn, Rewording) or not can_define:
        return
    waiting = term_reading.sentences(session.view.prompts[-1][1])
    if len(waiting) > _MOST_SENTENCES:
        del waiting[_MOST_SENTENCES:]
        turn.context.user.tell(f"Only the first {len(waiting)} sentences are read for definitions.")
    while waiting:
        sentence = waiting.pop(0)
        given = term_reading.proposal(session.view, sentence, _reading(turn, sentence))
        if given and (correction := _propose(turn, given)):
            session.record(r.Prompted(correction))
            waiting.insert(0, f"{sentence}\n{session.view.prompts[-1][1]}")


def _propose(turn: Turn, given: r.Block) -> str:
    """Return what the user said, if they answered the proposal in words."""
    call_id = f"define_{uuid.uuid4().hex}"
    call = {"type": "tool_use", "id": call_id, "name": "define", "input": given}
    turn.context.session.record(r.Replied([call]))
    outcome = turn.attempt("define", given)
    if not isinstance(outcome, Declined):
        turn.record_result(call_id, outcome)
        return ""
    # After a declined step the model may only answer, but the question is still to be worked out.
    turn.record_result(call_id, Outcome.error(text_of(outcome.content)))
    return outcome.correction


def _reading(turn: Turn, sentence: str) -> str:
    context = turn.context
    context.gate.catch_up()
    if not (body := term_reading.request(context.session.view, sentence)):
        return ""
    context.user.show_status("Reading for definitions…")
    try:
        reply = turn.connection.ask(context.session, body, "rules")
    except Outdated:
        return _reading(turn, sentence)
    # A formula that was cut short may be valid, and mean something else.
    return text_of(reply.blocks) if reply.stop is Stop.FINISHED else ""
