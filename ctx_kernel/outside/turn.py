"""An outside agent's turn, which stays open between its calls."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from ctx_kernel import figures
from ctx_kernel.answers import evidence
from ctx_kernel.context import variables
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.kernel import interrupts
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.outside import briefing, tools
from ctx_kernel.outside.briefing import Visitor
from ctx_kernel.replay.cell import AgentCell
from ctx_kernel.replay.state import Replays
from ctx_kernel.user import Display, User
from ctx_kernel.workspace import opening, pins
from ctx_kernel.workspace.tools import calls
from ctx_kernel.workspace.tools.registry import Declined, Outcome, Registry, ToolContext
from ctx_kernel.workspace.turn import Plugin, tools_of
from ctx_kernel.workspace.workspace import TurnRequest, Workspace

# Every size follows from the budget, and Claude Code refuses a result of over 25,000 tokens.
_BUDGET = 64_000
_INTERRUPTED = "The call was interrupted. Unless you cancelled it, ask the user how to go on."
_OVERTAKEN = "Not concluded yet, since the user has changed what follows. Check, and call it again."


def source_for(name: str, question: str) -> str:
    return f'%%agent --by "{name}"\n{question}'


def read(workspace: Workspace, user: User, visitor: Visitor, tool: str, given: r.Block) -> Outcome:
    """Make a call that only reads, in no turn. A turn would be the one that `%rewind` took back."""
    workspace.gate.confirm_tags(user)
    context = _context(workspace, user, visitor)
    outcome = calls.attempt(context, workspace.approval(TurnRequest()), tool, given)
    workspace.gate.confirm()
    content = workspace.session.masks.screened(outcome.as_answer("")).content
    briefing.record_sent(workspace.session, visitor, content)
    return Outcome(content, outcome.is_error)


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
        self._workspace = workspace = replays.workspace
        self._session, self._gate = session, gate = workspace.session, workspace.gate
        self._visitor, self._question, self._written = visitor, question, written
        self._cell = AgentCell(replays, user, cell, question, {"--by": [visitor.name]})
        self._is_briefed, self._approval_set = False, workspace.settings.times_approval_set
        context = _context(workspace, user, visitor)
        opening.check_length(session, question)
        for remark in pins.renew(session, gate.confirm_outputs(user)):
            user.tell(remark)
        today, number = time.strftime("%Y-%m-%d"), session.view.turn + 1
        remark = f"This is turn-{number}, on {today}. The user asked it through {visitor.name}."
        request = TurnRequest(question, cell.key, remark=remark)
        # A turn that was half begun could not be ended, so the interrupt is left to the caller.
        with interrupts.deferred() as interrupt:
            self._variables = workspace.variables()
            self.turn = workspace.begin(context, request, _plugins(workspace))
            self._cell.record_so_far(self.turn, written)
            session.record(r.TurnPaused())
            self.was_interrupted = interrupt.take()

    @property
    def is_closed(self) -> bool:
        """Whether its cell has been deleted or made private."""
        return not self._cell.is_open

    def briefing(self) -> Outcome:
        self._gate.catch_up()
        return self._hand_over(self._news(len(self._session.records)))

    def call(self, tool: str, given: r.Block) -> Outcome:
        """Make a call. Its result comes after any news of what the user has done meanwhile."""
        session, turn, call_id = self._session, self.turn, f"outside_{uuid.uuid4().hex}"
        is_error, postscript = True, []
        with self._resumed():
            turn.next_step()
            call = {"type": "tool_use", "id": call_id, "name": tool, "input": given}
            position = session.record(r.Replied([call]))
            try:
                outcome = self._attempt(tool, given)
                self._visitor.runs.update(outcome.runs)
                turn.record_result(call_id, outcome)
                is_error = outcome.is_error or isinstance(outcome, Declined)
                if isinstance(outcome, Declined) and outcome.correction:
                    session.record(r.Prompted(outcome.correction))
            except KeyboardInterrupt:
                postscript = text_blocks(notice(_INTERRUPTED))
        self._gate.catch_up()
        news = self._news(position)
        heading = text_blocks(notice("Now the result of your call:")) if news else []
        result = briefing.result(session, position)
        return self._hand_over([*news, *heading, *result, *postscript], is_error)

    def objection(self) -> Outcome | None:
        """Hold a conclusion back if the user has changed a variable that the agent knew."""
        known = self._session.view.variables or {}
        traces = (x for x in self._unheard() if isinstance(x, r.Traced))
        if all(known.keys().isdisjoint(trace.writes) for trace in traces):
            return None
        with self._resumed():
            news = self._news(len(self._session.records))
        return self._hand_over(text_blocks(_OVERTAKEN) + news, is_error=True)

    def end(self, answer: str = "") -> Outcome:
        """With no answer, the turn was cut short. Its steps can be replayed all the same."""
        session, turn, workspace = self._session, self.turn, self._workspace
        with interrupts.deferred():
            session.record(r.TurnResumed())
            _configure(turn.context, self._visitor)
            if answer:
                turn.answer(answer)
            turn.end("answered" if answer else "interrupted")
            if self.is_closed:
                return Outcome([])
            try:
                for plugin in turn.plugins:
                    plugin.after_answer(turn)
                if turn.approval.proposed and workspace.editor.can_edit:
                    above, code = workspace.notebook.id_of(turn.cell), turn.approval.proposed
                    workspace.editor.insert(turn.number, above, "code", "\n\n".join(code))
            except CtxError as error:
                turn.context.user.tell(f"The cells were not put in order for Run All. {error}")
            finally:
                self._cell.record_whole(turn, self._written, self._variables)
        return self._hand_over(self._receipt(session.mask(answer))) if answer else Outcome([])

    def _attempt(self, tool: str, given: r.Block) -> Outcome:
        try:
            return self.turn.attempt(tool, given)
        except CtxError as error:  # There was nobody to ask, or the page did not answer.
            return Outcome.error(str(error))

    @contextmanager
    def _resumed(self) -> Iterator[None]:
        session, turn = self._session, self.turn
        session.record(r.TurnResumed())
        try:
            with self._gate.guarding(turn.cell):
                self._gate.catch_up()
                self._follow_settings()
                self._follow_cells()
                yield
        finally:
            with interrupts.deferred():
                if not self.is_closed:
                    self._cell.record_so_far(turn, self._written)
                session.record(r.TurnPaused())

    def _follow_settings(self) -> None:
        """The user may have set `approval` since the last call, or connected a model."""
        _configure(self.turn.context, self._visitor)
        approval = self._workspace.approval(TurnRequest())
        now = self._workspace.settings.times_approval_set
        if now != self._approval_set or approval.mode != self.turn.approval.mode:
            self.turn.approval, self._approval_set = approval, now

    def _follow_cells(self) -> None:
        session, context = self._session, self.turn.context
        for remark in pins.renew(session, allowed := self._gate.confirm_outputs(context.user)):
            context.user.tell(remark)
        self._visitor.runs -= set(allowed)
        if any(isinstance(record, r.Ran | r.Traced) for record in self._unheard()):
            if news := variables.news(session.view, session.meter, context.variables()):
                session.record(news)
            for plugin in (each for each in self.turn.plugins if each.follows_cells):
                plugin.before_prompt(self.turn, self._question)

    def _unheard(self) -> list[r.Record]:
        return self._session.records[max(self._visitor.position, self.turn.start) :]

    def _news(self, before: int) -> list[r.Block]:
        if self._is_briefed:
            return briefing.news(self._session, self._visitor, before)
        live = self.turn.context.variables()
        return briefing.at_start(self._session, self._visitor, self.turn.start, live)

    def _receipt(self, answer: str) -> list[r.Block]:
        found = evidence.findings(self._session, answer)
        lines = [f"turn-{self.turn.number} has ended. The notebook shows:", figures.worked(answer)]
        if marked := "; ".join(x.figure.text for x in found if x.is_marked):
            lines.append(f"The user sees these as not traced to any output: {marked}")
        return text_blocks("\n\n".join(lines))

    def _hand_over(self, content: list[r.Block], is_error: bool = False) -> Outcome:
        self._visitor.position = briefing.record_sent(self._session, self._visitor, content)
        self._is_briefed = True
        return Outcome(content, is_error)


def _plugins(workspace: Workspace) -> list[Plugin]:
    return [each for each in workspace.plugins if each.joins_outside_agents]


def _context(workspace: Workspace, user: User, visitor: Visitor) -> ToolContext:
    offered = Registry(x for x in tools_of(_plugins(workspace), user) if x.name in tools.NAMES)
    _configure(context := workspace.context_with(user, offered), visitor)
    return context


def _configure(context: ToolContext, visitor: Visitor) -> None:
    size = min(_BUDGET, context.settings.budget_tokens)
    opening.configure(context, r.Profile(visitor.name, size, 0, size, vision=True, is_outside=True))
