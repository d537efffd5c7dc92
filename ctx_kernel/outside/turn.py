"""An outside agent's turn, which stays open between its calls."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from ctx_kernel import figures
from ctx_kernel.answers import evidence
from ctx_kernel.context import variables
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.journal import records as r
from ctx_kernel.kernel import interrupts
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.outside import briefing, tools
from ctx_kernel.outside.briefing import Visitor
from ctx_kernel.replay.cell import AgentCell
from ctx_kernel.replay.state import Replays
from ctx_kernel.user import Display
from ctx_kernel.workspace import opening, pins
from ctx_kernel.workspace.tools.registry import Declined, Outcome, Registry
from ctx_kernel.workspace.turn import tools_of
from ctx_kernel.workspace.workspace import TurnRequest

# Every size follows from the budget, and Claude Code refuses a result of over 25,000 tokens.
_BUDGET = 64_000
_INTERRUPTED = "The call was interrupted. Unless you cancelled it, ask the user how to go on."


def source_for(name: str, question: str) -> str:
    return f'%%agent --by "{name}"\n{question}'


class OutsideTurn:
    def __init__(
        self,
        replays: Replays,
        user: Display,
        cell: Cell,
        visitor: Visitor,
        question: str,
        written: list[str],
    ) -> None:
        """`written` fills with the sources of the cells that the turn edits or runs."""
        workspace = replays.workspace
        self._session, self._gate = session, gate = workspace.session, workspace.gate
        self._visitor, self._question, self._written = visitor, question, written
        self._cell = AgentCell(replays, user, cell, question, {"--by": [visitor.name]})
        plugins = [each for each in workspace.plugins if each.joins_outside_agents]
        offered = Registry(x for x in tools_of(plugins, user) if x.name in tools.NAMES)
        context = workspace.context_with(user, offered)
        budget = min(_BUDGET, context.settings.budget_tokens)
        self._profile = r.Profile(visitor.name, budget, 0, budget, vision=True, is_outside=True)
        opening.configure(context, self._profile)
        opening.check_length(session, question)
        for remark in pins.renew(session, gate.confirm_outputs(user)):
            user.tell(remark)
        remark = (
            f"This is turn-{session.view.turn + 1}, on {time.strftime('%Y-%m-%d')}. "
            f"It is taken by {visitor.name}, an outside agent."
        )
        with interrupts.deferred() as interrupt:  # Half a beginning could not be ended.
            self._variables = workspace.variables()
            self.turn = workspace.begin(
                context, TurnRequest(question, cell.key, remark=remark), plugins
            )
            self._cell.record_so_far(self.turn, written)
            session.record(r.TurnPaused())
            interrupt.take()

    def briefing(self) -> list[r.Block]:
        self._gate.catch_up()
        live = self.turn.context.variables()
        return self._told(briefing.at_start(self._session, self._visitor, self.turn.start, live))

    def call(self, tool: str, given: r.Block) -> Outcome:
        """Make a call. Its result comes after any news of what the user has done meanwhile."""
        session, turn, call_id = self._session, self.turn, f"outside_{uuid.uuid4().hex}"
        is_error, told = True, []
        with self._resumed():
            self._follow_cells()
            turn.next_step()
            call = {"type": "tool_use", "id": call_id, "name": tool, "input": given}
            start = session.record(r.Replied([call]))
            try:
                outcome = turn.attempt(tool, given)
                turn.record_result(call_id, outcome)
                self._visitor.runs.update(outcome.runs)
                is_error = outcome.is_error or isinstance(outcome, Declined)
                if isinstance(outcome, Declined) and outcome.correction:
                    session.record(r.Prompted(outcome.correction))
            except KeyboardInterrupt:
                told = text_blocks(notice(_INTERRUPTED))
        self._gate.catch_up()
        everything, result = (briefing.since(session, x) for x in (self._visitor.position, start))
        news = briefing.new_cells(session, self._visitor) + everything[: -len(result) or None]
        heading = text_blocks(notice(f"The result of your {tool} call:")) if news else []
        return Outcome(self._told(news + heading + result + told), is_error)

    def end(self, answer: str = "") -> list[r.Block]:
        """With no answer, the turn was cut short. Its steps can be replayed all the same."""
        session, turn = self._session, self.turn
        session.record(r.TurnResumed())
        with interrupts.deferred():
            if answer:
                turn.answer(answer)
            turn.end("answered" if answer else "interrupted")
            if not self._cell.is_open:
                return []
            try:
                for plugin in turn.plugins:
                    plugin.after_answer(turn)
            finally:
                self._cell.record_whole(turn, self._written, self._variables)
        return self._told(self._receipt(session.mask(answer))) if answer else []

    @contextmanager
    def _resumed(self) -> Iterator[None]:
        session, turn = self._session, self.turn
        session.record(r.TurnResumed())
        opening.configure(turn.context, self._profile)  # The sidebar may have connected a model.
        try:
            with self._gate.guarding(turn.cell):
                self._gate.catch_up()
                yield
        finally:
            with interrupts.deferred():
                if self._cell.is_open:
                    self._cell.record_so_far(turn, self._written)
                session.record(r.TurnPaused())

    def _follow_cells(self) -> None:
        session, context = self._session, self.turn.context
        for remark in pins.renew(session, allowed := self._gate.confirm_outputs(context.user)):
            context.user.tell(remark)
        self._visitor.runs -= set(allowed)
        meanwhile = session.records[self._visitor.position :]
        if any(isinstance(record, r.Ran | r.Traced) for record in meanwhile):
            if news := variables.news(session.view, session.meter, context.variables()):
                session.record(news)
            for plugin in (each for each in self.turn.plugins if each.follows_cells):
                plugin.before_prompt(self.turn, self._question)

    def _receipt(self, answer: str) -> list[r.Block]:
        found = evidence.findings(self._session, answer)
        lines = [f"turn-{self.turn.number} has ended. The notebook shows:", figures.worked(answer)]
        if marked := [x.figure.text for x in found if x.is_marked]:
            lines.append(f"Marked, as no current output supports them: {'; '.join(marked)}")
        return text_blocks("\n\n".join(lines))

    def _told(self, content: list[r.Block]) -> list[r.Block]:
        """Note what leaves, so that `%context sent` shows it."""
        body = {"model": self._visitor.name, "messages": [{"role": "user", "content": content}]}
        self._visitor.position = self._session.record_sent("outside", body, time.time())
        return content
