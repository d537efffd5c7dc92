"""Rung 2: drop a range of turns, with no summary."""

from ctx_kernel.context.items import AssistantMessage
from ctx_kernel.context.view import View
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Snipped


def snip(view: View, first: int, last: int, *, by_agent: bool) -> Snipped:
    """The agent may drop its own work on earlier turns, but never what the user said."""
    # A prompt that the model declined has no reply, and is just what the user may want to drop.
    turns = sorted(
        {
            item.turn
            for item in view.items
            if isinstance(item, AssistantMessage) or (item.topic == "prompt" and not by_agent)
        }
    )
    newest = view.turn - 1 if by_agent else view.turn
    turns = [turn for turn in turns if turn <= newest]
    if not turns:
        raise CtxError("There is no finished turn in view to snip.")
    if last > newest or not any(first <= turn <= last for turn in turns):
        raise CtxError(
            f"Turns {first} to {last} cannot be snipped. "
            f"Name a range within the finished turns in view, {turns[0]} to {turns[-1]}."
        )
    return Snipped(first, last, keep_prompts=by_agent)
