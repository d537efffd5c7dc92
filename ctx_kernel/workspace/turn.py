"""One turn, from its prompt to its end, and the plugins that take part in it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from ctx_kernel.context.bill import Bill
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.journal import records as r
from ctx_kernel.journal.turns import without_pauses
from ctx_kernel.model.connection import Connection
from ctx_kernel.user import User
from ctx_kernel.workspace import opening
from ctx_kernel.workspace.approval import Approval
from ctx_kernel.workspace.tools import calls, core, window
from ctx_kernel.workspace.tools.registry import Declined, Outcome, Registry, Tool, ToolContext

Ending = Literal["answered", "failed", "interrupted"]


class Turn:
    def __init__(
        self, context: ToolContext, approval: Approval, plugins: list["Plugin"], cell: str = ""
    ) -> None:
        self.context, self.approval, self.plugins, self.cell = context, approval, plugins, cell
        self.number = context.session.view.turn + 1
        self.start = len(context.session.records)  # the position of its first record
        self.steps = 0  # A step is one request, as `max_steps` counts them.
        self.calls_made = 0
        self.on_end: Callable[[], None] = lambda: None

    @property
    def records(self) -> list[r.Record]:
        return without_pauses(self.context.session.records[self.start :])

    @property
    def bill(self) -> Bill:
        return Bill.of(self.records)

    @property
    def connection(self) -> Connection:
        """The model's connection. Only a plugin that joins an outside agent must check for one."""
        assert self.context.connection
        return self.context.connection

    def begin(self, prompt: str, remark: str = "", outputs: tuple[str, ...] = ()) -> None:
        """Record what is new in the notebook, what the plugins have to say, and the prompt."""
        session = self.context.session
        remark = remark or opening.remark_for(session.view, self.cell, self.approval.mode == "plan")
        opening.start(self.context, self.cell)
        opening.bring_into_view(session, outputs)
        for plugin in self.plugins:
            plugin.before_prompt(self, prompt)
        if remark:
            session.record(r.Notice("turn", notice(remark), list(outputs)))
        session.record(r.Prompted(prompt))

    def next_step(self) -> None:
        self.steps += 1
        self.context.user.between_steps()
        for plugin in self.plugins:
            plugin.before_step(self)

    def attempt(self, tool: str, given: r.Block) -> Outcome:
        """Check, approve and run a call. A model's reply has recorded the call already."""
        outcome = calls.attempt(self.context, self.approval, tool, given)
        self.calls_made += bool(outcome.runs) or not isinstance(outcome, Declined)
        return outcome

    def record_result(self, call_id: str, outcome: Outcome) -> None:
        self.context.session.record(outcome.as_answer(call_id))
        if outcome.aside:
            self.context.session.record(r.Notice("edit", outcome.aside, outcome.runs))
        if outcome.interrupted:
            raise KeyboardInterrupt

    def call(self, tool: str, given: r.Block, said: str = "") -> Outcome:
        """Check, approve, run and record a call, for a driver that is not a model.

        Any call but `python` is recorded as `read_output`, since a model may not have that tool.
        """
        outcome = self.attempt(tool, given)
        if outcome.runs:
            run, call_id = outcome.runs[0], f"replay_{outcome.runs[0]}"
            name, given = (tool, given) if tool == "python" else ("read_output", {"id": run})
            call = {"type": "tool_use", "id": call_id, "name": name, "input": given}
            words = text_blocks(said) if said.strip() else []
            self.context.session.record(r.Replied([*words, call]))
            self.record_result(call_id, outcome)
        return outcome

    def answer(self, text: str) -> None:
        """Record the answer of a driver that is not a model."""
        self.context.session.record(r.Replied(text_blocks(text if text.strip() else "Done.")))

    @contextmanager
    def ending(self) -> Iterator[None]:
        """The turn ends with this block, and how the block ends is the turn's outcome."""
        outcome: Ending = "failed"
        try:
            yield
            outcome = "answered"
        except KeyboardInterrupt:
            outcome = "interrupted"
            raise
        finally:
            self.end(outcome)

    def end(self, outcome: Ending) -> None:
        self.on_end()
        self._record_end(outcome)

    def _record_end(self, outcome: Ending) -> None:
        session = self.context.session
        session.record(r.TurnEnded(outcome))
        with session.lock:  # The lock keeps a side job's record from being overwritten.
            session.journal.save(sync=True)


class Rerun(Turn):
    """Makes an earlier turn's calls again. The conversation has them, so it gets only a notice."""

    def __init__(self, context: ToolContext, approval: Approval, cell: str, number: int) -> None:
        super().__init__(context, approval, [], cell)
        self.number, self._runs = number, list[str]()

    def call(self, tool: str, given: r.Block, said: str = "") -> Outcome:
        outcome = self.attempt(tool, given)
        self._runs += outcome.runs
        return outcome

    def answer(self, text: str) -> None:
        if runs := ", ".join(self._runs):
            told = f"The code of turn-{self.number} has been run again, as {runs}."
            self.context.session.record(r.Notice("replay", notice(told)))

    def _record_end(self, outcome: str) -> None:
        """Record nothing, since the original turn has already ended."""


class Rewording(Turn):
    """Words an answer from outputs that exist already. The model may only read more of them."""

    def attempt(self, tool: str, given: r.Block) -> Outcome:
        if tool == "read_output":
            return super().attempt(tool, given)
        return Declined.error("Not run: this turn takes no steps. Answer from the outputs above.")


class Plugin:
    """An ability beyond running code, such as memory, that takes part in each turn.

    It lasts as long as the kernel, and overrides the methods that it needs.
    """

    joins_subagents = False  # If true, sub-agents call it too, from their own threads.
    joins_rewording = False  # If true, it also joins a `Rewording`, which must stay one request.
    serves_small_models = False  # If true, a model that calls no tools can have its tools too.
    joins_outside_agents = False  # If true, it joins their turns, which have no model of ours.
    follows_cells = False  # If true, `before_prompt` is repeated when cells run during a turn.

    def tools(self, user: User) -> list[Tool]:
        """Return the tools to offer. This is called before each turn."""
        return []

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        """Record anything that the model should read just ahead of the prompt."""

    def before_step(self, turn: Turn) -> None:
        pass

    def after_answer(self, turn: Turn) -> None:
        pass

    def close(self) -> None:
        pass


def tools_of(
    plugins: list[Plugin], user: User, only: tuple[str, ...] = (), with_functions: bool = True
) -> Registry:
    """Gather a turn's tools. `only` restricts them to those that it names.

    Without `with_functions`, the plugins' tools that change the notebook's kernel are left out.
    """
    if only:
        own = (x for plugin in plugins if plugin.serves_small_models for x in plugin.tools(user))
        return Registry(tool for tool in (*core.TOOLS, *own) if tool.name in only)
    further = (tool for plugin in plugins for tool in plugin.tools(user))
    usable = [tool for tool in further if with_functions or tool.effect != "changes kernel"]
    return Registry([*core.TOOLS, *window.TOOLS, *usable])
