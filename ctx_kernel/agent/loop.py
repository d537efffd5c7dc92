"""One turn: make room, ask, run what was called, and again until the model has answered."""

import json
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Literal

from ctx_kernel.agent import limits, replies
from ctx_kernel.agent.approval import Approval
from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.tools.calls import attempt
from ctx_kernel.agent.tools.registry import Declined, Outcome, Tool, ToolContext
from ctx_kernel.agent.window import Window
from ctx_kernel.context.bill import Bill
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r

_REPEATS, _FEWER_REPEATS = (3, 5), (2, 3)  # of one call and result: to warn at, and to stop at
_AFTER_CORRECTION = Declined.error("Not run: the user corrected an earlier step.")


@dataclass
class Turn:
    context: ToolContext
    window: Window
    approval: Approval
    plugins: list["Plugin"]
    start: int  # the position of its first record
    cell: str = ""
    steps: int = 0  # as `max_steps` counts them, which is by requests
    calls_made: int = 0
    _repeats: Counter[str] = field(default_factory=Counter)

    def __post_init__(self) -> None:
        self.context = replace(self.context, connection=self.window.connection)

    def run(self) -> None:
        session = self.context.session
        outcome: Literal["answered", "failed", "interrupted"] = "failed"
        try:
            while True:
                self._check_limits()
                self.steps += 1
                self.context.user.between_steps()
                for plugin in self.plugins:
                    plugin.before_step(self)
                calls = replies.next_calls(self.context, self.window, self.approval, self.start)
                if calls is None:
                    break
                self._answer_all(calls)
                self.window.take_notes(turn_ended=False)
            outcome = "answered"
        except KeyboardInterrupt:
            outcome = "interrupted"
            raise
        finally:
            session.record(r.TurnEnded(outcome))
            with session.lock:  # else a side job's record could be written over
                session.journal.save(sync=True)
        self.window.compact_if_full()  # now, while the cache is warm
        self.window.take_notes(turn_ended=True)
        for plugin in self.plugins:
            plugin.after_answer(self)

    @property
    def bill(self) -> Bill:
        return Bill.of(self.context.session.records[self.start :])

    def _check_limits(self) -> None:
        limits.check_steps(self.steps, self.context.settings)
        limits.check_cost(self.context.session.records[self.start :], self.context.settings)

    def _answer_all(self, calls: list[r.Block]) -> None:
        session = self.context.session
        correction = ""
        for call in calls:
            outcome = (
                _AFTER_CORRECTION if correction else attempt(self.context, self.approval, call)
            )
            self.calls_made += not isinstance(outcome, Declined)
            if isinstance(outcome, Declined) and outcome.correction:
                correction = outcome.correction
            repeats = self._count(call, outcome)
            content = outcome.content
            # A small model's every try takes long, and it seldom gets out of a rut by itself.
            warn_at, stop_at = _REPEATS if session.view.profile.calls_tools else _FEWER_REPEATS
            if repeats >= warn_at and content[0]["type"] == "text":
                warning = f"This call has given this same result {repeats} times. Change course."
                content = content + text_blocks(notice(warning))
            session.record(replace(outcome, content=content).as_answer(call["id"]))
            if outcome.interrupted:
                raise KeyboardInterrupt
            if repeats >= stop_at:
                raise CtxError(
                    f"Stopped: the agent made the same call {repeats} times with the same result. "
                    "Give it a hint, or ask in other words."
                )
        if correction:
            session.record(r.Prompted(correction))

    def _count(self, call: r.Block, outcome: Outcome) -> int:
        key = [call["name"], call["input"], outcome.fingerprint or outcome.content]
        self._repeats[same := json.dumps(key, sort_keys=True)] += 1
        return self._repeats[same]


class Plugin:
    """An ability beyond running code, such as memory, that takes part in each turn.

    It lasts as long as the kernel, and overrides the methods that it needs.
    """

    joins_subagents = False  # then it is also called from their threads, with their sessions

    def tools(self, user: User) -> list[Tool]:
        """This is called before each turn."""
        return []

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        """What it records now, the model reads just ahead of the prompt."""

    def before_step(self, turn: Turn) -> None:
        pass

    def after_answer(self, turn: Turn) -> None:
        pass

    def close(self) -> None:
        pass
