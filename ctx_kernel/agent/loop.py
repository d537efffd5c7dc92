"""Make room, ask the model and run its calls, over and over until it has answered."""

import json
from collections import Counter
from dataclasses import replace

from ctx_kernel.agent import replies, terms
from ctx_kernel.agent.window import Window
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.model import limits
from ctx_kernel.workspace.tools.registry import Declined, Outcome
from ctx_kernel.workspace.turn import Turn

_AFTER_CORRECTION = Declined.error("Not run: the user corrected an earlier step.")


class Loop:
    def __init__(self, turn: Turn, window: Window) -> None:
        self.turn, self._window = turn, window
        self._repeats: Counter[str] = Counter()

    def run(self) -> None:
        turn, window = self.turn, self._window
        with turn.ending():
            terms.settle(turn)
            while True:
                limits.check_steps(turn.steps, turn.context.settings)
                limits.check_cost(turn.records, turn.context.settings)
                self._pass_on_warnings()
                turn.next_step()
                if (calls := replies.next_calls(turn, window)) is None:
                    break
                self._run_all(calls)
                window.take_notes(turn_ended=False)
        window.compact_if_full()  # It costs least now, while the cache is warm.
        window.take_notes(turn_ended=True)
        self._pass_on_warnings()
        for plugin in turn.plugins:
            plugin.after_answer(turn)

    def _run_all(self, calls: list[r.Block]) -> None:
        turn, correction = self.turn, ""
        for call in calls:
            outcome = _AFTER_CORRECTION if correction else turn.attempt(call["name"], call["input"])
            if isinstance(outcome, Declined) and outcome.correction:
                correction = outcome.correction
            repeats = self._count_repeat(call, outcome)
            warn_at, stop_at = turn.context.session.view.style.repeat_limits
            if repeats >= warn_at and outcome.content[0]["type"] == "text":
                warning = f"This call has given this same result {repeats} times. Change course."
                outcome = replace(outcome, content=outcome.content + text_blocks(notice(warning)))
            turn.record_result(call["id"], outcome)
            if repeats >= stop_at:
                raise CtxError(
                    f"Stopped: the agent made the same call {repeats} times with the same result. "
                    "Give it a hint, or ask in other words."
                )
        if correction:
            turn.context.session.record(r.Prompted(correction))

    def _count_repeat(self, call: r.Block, outcome: Outcome) -> int:
        key = [call["name"], call["input"], outcome.fingerprint or outcome.content]
        self._repeats[same := json.dumps(key, sort_keys=True)] += 1
        return self._repeats[same]

    def _pass_on_warnings(self) -> None:
        for warning in self.turn.connection.new_warnings():
            self.turn.context.user.tell(f"Warning: {warning}")


def run_task(turn: Turn) -> None:
    """Drive a sub-agent's turn. It takes no notes, since those pay off only over many turns."""
    Loop(turn, Window(turn.context, turn.connection, None)).run()
