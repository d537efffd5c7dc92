"""One sub-agent at work: the usual loop, with another journal and a quieter user."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import dataclass, field, replace
from typing import Any

from ctx_kernel.context import handover
from ctx_kernel.context.bill import Bill
from ctx_kernel.context.calling import style_of
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.markup import Bundle
from ctx_kernel.model import limits
from ctx_kernel.plugins.subagents import report, task_log
from ctx_kernel.plugins.subagents.environment import Environment, shares_kernel
from ctx_kernel.plugins.subagents.kernels.host import NotebookHost
from ctx_kernel.plugins.subagents.users import Relayed, Unattended
from ctx_kernel.prompts import prompt
from ctx_kernel.workspace import opening
from ctx_kernel.workspace.approval import Approval
from ctx_kernel.workspace.tools.registry import ToolContext
from ctx_kernel.workspace.turn import Plugin, Turn, tools_of

Driver = Callable[[Turn], None]  # A driver has a model take a turn to its end.
POLL_SECONDS = 0.05


@dataclass
class Parent:
    """The turn or cell that launches sub-agents. They get its rights and share its cost cap."""

    context: ToolContext
    profile: r.Profile
    approval: Approval
    plugins: list[Plugin]
    cell: str
    turn_start: int | None = None
    children: list["Child"] = field(default_factory=list)

    @property
    def shared_records(self) -> list[r.Record]:
        """The records of the parent's turn and its children that count against the cost cap."""
        records = self.context.session.records
        own = []
        for record in records[self.turn_start :] if self.turn_start is not None else ():
            if isinstance(record, r.TurnEnded):
                break
            if isinstance(record, r.Billed):
                sent = records[record.sent]
                if isinstance(sent, r.Sent) and not sent.task:
                    own.append(record)
        return [*own, *(record for child in self.children for record in child.session.records)]


class Child(Plugin):
    """A sub-agent. It is a plugin of its own turn, so that it can check limits at every step."""

    def __init__(
        self, parent: Parent, host: NotebookHost, drive: Driver, task: r.Delegated
    ) -> None:
        self.parent, self.task, self._host, self._drive = parent, task, host, drive
        self.cancelled, self.ended = threading.Event(), threading.Event()
        context = replace(parent.context, cancelled=self.cancelled)
        self._worktree = task_log.worktree_of(context.session, context.project, task)
        self.environment = Environment(context, host, task, self._worktree)
        self.session = task_log.ChildSession(context.session, task.id)
        self._rules = handover.standing_instructions(context.session.view, context.session.meter)
        self._withdrawn = context.session.view.rules.withdrawn
        self.watchers: list[Callable[[], None]] = []  # called at each change, from any thread
        self._user = (
            Unattended(self.cancelled)
            if task.background
            else Relayed(self.cancelled, context.user, task.id)
        )
        self._plugins = [each for each in parent.plugins if each.joins_subagents]
        self._tools = tools_of(
            self._plugins, self._user, style_of(parent.profile).only_tools, shares_kernel(task)
        )
        self.metadata: dict[str, Any] = {}  # This is saved with the task's display.
        self._diff = ""

    @property
    def cost_usd(self) -> float:
        return Bill.of(self.session.records).cost_usd

    def run(self, may_start: Callable[["Child"], bool] = lambda _: True) -> None:
        """Do the task and record how it ended, even if it fails. An interrupt cancels it."""
        state, problem = "cancelled", ""
        try:
            while not (may_start(self) or self.cancelled.wait(POLL_SECONDS)):
                pass
            if not self.cancelled.is_set():
                self.update(state="running")
                work = self._work_unless_cancelled if self.task.background else self._work
                work()
                state = "done"
        except KeyboardInterrupt:
            if not (self.task.background or self.cancelled.is_set()):
                raise
        except Exception as error:
            if not self.cancelled.is_set():
                reason = str(error) if isinstance(error, CtxError) else repr(error)
                state, problem = "failed", reason
        finally:
            self._end(state, problem)

    def show(self) -> None:
        """Display the task in the running cell, and redraw it at every change."""

        def shown() -> tuple[Bundle, dict[str, Any]]:
            task, metadata = self.task, self.metadata
            if task.state in task_log.UNFINISHED:  # If this kernel dies, the page corrects it.
                metadata = metadata | {"ctx_kernel_task": {"id": task.id, "kernel": task.kernel_id}}
            return report.summary(task, self._diff, self.session, self.environment), metadata

        redraw = self._host.show(*shown())
        self.watchers.append(lambda: redraw(*shown()))

    def cancel(self) -> None:
        self.cancelled.set()
        threading.Thread(target=self.environment.close, daemon=True).start()

    def update(self, **changes: object) -> None:
        self.task = task_log.update(self.parent.context.session, self.task.id, **changes)
        for watcher in self.watchers:
            try:
                watcher()
            except Exception as error:  # its traceback would land in some other cell
                self.environment.remarks.append(
                    f"Its display or recording was not updated: {error!r}"
                )

    def before_prompt(self, turn: Turn, prompt_text: str) -> None:
        self.session.brief("role", f"{prompt('subagent')}\n\n{self.environment.briefing()}")
        self.session.brief("rules", self._rules)

    def _pass_on_withdrawals(self) -> None:
        parent = self.parent.context.session
        with parent.lock:
            if (withdrawn := parent.view.rules.withdrawn) != self._withdrawn:
                self._withdrawn = withdrawn
                self.session.brief("rules", handover.after_withdrawal(parent.view, parent.meter))

    def before_step(self, turn: Turn) -> None:
        if self.cancelled.is_set() or self.session.erased:
            self.cancelled.set()
            raise KeyboardInterrupt
        self._pass_on_withdrawals()
        limits.check_cost(self.parent.shared_records, turn.context.settings, shared=True)
        if not shares_kernel(self.task):  # A shared kernel's outputs are in the cell already.
            turn.context.kernel.variables()  # This raises if the kernel is lost.
            for line in report.latest_results(self.session):
                turn.context.user.tell(line)
        self.update(steps=turn.steps, cost_usd=self.cost_usd)

    def _work(self) -> None:
        parent, task, user = self.parent, self.task, self._user
        user.show_status("Starting…")
        with self.environment.occupied() as place:
            context = replace(place, session=self.session, user=user, tools=self._tools)
            opening.configure(context, parent.profile)
            opening.check_length(self.session, task.text)
            approval = Approval("auto") if task.background else parent.approval
            turn = Turn(context, approval, [*self._plugins, self])
            turn.begin(task.text)
            self._drive(turn)
            self.environment.collect()

    def _work_unless_cancelled(self) -> None:
        """A thread that waits for the model cannot be interrupted, but it can be left behind."""
        outcome: Future[None] = Future()

        def work() -> None:
            try:
                self._work()
                outcome.set_result(None)
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=work, name=self.task.id, daemon=True).start()
        while not wait([outcome], POLL_SECONDS).done:
            if self.cancelled.is_set() and self.environment.has_kernel:
                raise KeyboardInterrupt
        outcome.result()

    def _end(self, state: str, problem: str) -> None:
        try:
            self.environment.close()
            self._diff = report.settle(self._worktree, self.environment.remarks)
            changes = "pending" if self._worktree.exists else ""
            self.update(state=state, problem=problem, changes=changes, cost_usd=self.cost_usd)
        finally:
            self.ended.set()
