"""Launch sub-agents, keep track of them, and collect their results."""

import threading
from dataclasses import replace
from typing import Any

from ctx_kernel.context.items import text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.project import Project
from ctx_kernel.plugins.subagents import report, task_log, tools
from ctx_kernel.plugins.subagents.child import POLL_SECONDS, Child, Driver, Parent
from ctx_kernel.plugins.subagents.kernels.host import NotebookHost
from ctx_kernel.plugins.subagents.worktree import head_of
from ctx_kernel.session.session import Session
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.registry import TEXT, Outcome, Preview, Tool, ToolContext
from ctx_kernel.workspace.turn import Plugin, Turn

_MOST_PER_TURN = 20
_PATIENCE_SECONDS = 5


class Subagents(Plugin):
    """This plugin does not join a sub-agent's turn, so a sub-agent cannot launch another."""

    parent: Parent  # the turn that is under way, which `before_prompt` sets

    def __init__(self, host: NotebookHost, project: Project, drive: Driver) -> None:
        self._host, self._project, self._drive = host, project, drive
        self._children: dict[str, Child] = {}  # Only this session's and kernel's are kept.
        self._resolved: dict[str, bytes] = {}  # each applied or discarded task's patch, for an undo

    def tools(self, user: User) -> list[Tool]:
        return _tools(self)

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        context = turn.context
        profile = context.session.view.profile
        self.parent = Parent(context, profile, turn.approval, turn.plugins, turn.cell, turn.start)
        self.deliver(context.session)
        self._list_tasks(context.session, known=False)

    def before_step(self, turn: Turn) -> None:
        self.deliver(turn.context.session)
        self._list_tasks(turn.context.session, known=True)

    def close(self) -> None:
        children, self._children = list(self._children.values()), {}
        self._resolved = {}
        for child in children:
            child.cancel()
        for child in children:
            child.ended.wait(_PATIENCE_SECONDS)

    def listed(self, session: Session) -> list[r.Delegated]:
        """List the tasks, marking those that a restart cut off as lost. Any thread may ask."""
        return [
            replace(task, state="lost") if self._is_lost(task) else task
            for task in task_log.tasks_of(session).values()
        ]

    def prepare(self, parent: Parent, order: r.Delegated) -> Child:
        """Record a task that has been checked and approved, and make the child that will do it."""
        session = parent.context.session
        if len(parent.children) >= _MOST_PER_TURN:
            raise CtxError(f"One turn may launch {_MOST_PER_TURN} agents. Work with those.")
        task = replace(
            order,
            id=f"task-{len(task_log.tasks_of(session)) + 1}",
            kernel_id=session.kernel_id,
            cell=parent.cell,
            commit=head_of(self._project.root) if order.isolation == "worktree" else "",
        )
        task = session.masks.screened(task)  # The child displays the task, so mask it now.
        child = Child(parent, self._host, self._drive, task)
        self._children[task.id] = child
        session.record(task)
        parent.children.append(child)
        return child

    def start(self, child: Child) -> None:
        """Run the child. This waits for its end unless it is a background task."""
        if child.task.background:
            threading.Thread(target=child.run, args=[self._has_room], daemon=True).start()
        else:
            child.run()

    def cancel(self, session: Session, name: str) -> None:
        """Ask a task to stop, which it does a moment later. Any thread may call this."""
        if child := self._children.get(task_log.task_named(session, name).id):
            child.cancel()

    def wait(self, names: list[str]) -> None:
        for child in filter(None, map(self._children.get, names)):
            while not child.ended.wait(POLL_SECONDS):
                pass

    def remarks(self, name: str) -> list[str]:
        """Return the task's notes for the user, such as which variables came back."""
        return self._children[name].environment.remarks if name in self._children else []

    def deliver(self, session: Session) -> None:
        """Tell the main agent of every task that has ended."""
        for task in self.listed(session):
            child = self._children.get(task.id)
            if not task.run and (not child or child.ended.is_set()):
                run, text = self.take_in(session, task.id)
                session.record(r.Notice("task", text, [run]))

    def take_in(self, session: Session, name: str) -> tuple[str, str]:
        """Bring back a task's variables and store its steps. Return the run's id and the report."""
        task = task_log.task_named(session, name)
        worktree, remarks = task_log.worktree_of(session, self._project, task), list[str]()
        if child := self._children.get(name):
            child.environment.bring_back()
            remarks += child.environment.remarks
        elif task.bring_back:
            remarks.append("Its variables were lost when the kernel restarted.")
        diff, journal = report.settle(worktree, remarks), session.of_task(name)
        evidence = report.evidence(session, task, journal, diff)
        run = session.record_run("tool", "", f"# {name}: {task.text}", evidence).id
        changes = "pending" if worktree.exists else task.changes
        state = "lost" if self._is_lost(task) else task.state
        self._update(session, name, run=run, changes=changes, state=state)
        task = task_log.task_named(session, name)
        return run, report.for_parent(session, task, journal, diff, remarks)

    def resolve(self, session: Session, task: r.Delegated, apply: bool) -> None:
        """Apply or discard the changes in a task's worktree."""
        worktree = task_log.worktree_of(session, self._project, task)
        try:
            self._resolved[task.id] = worktree.patch()
        except CtxError:
            if apply:  # A damaged worktree can still be discarded.
                raise
        if apply:
            worktree.apply(self._resolved[task.id])
        self._update(session, task.id, changes="applied" if apply else "discarded")
        worktree.remove()

    def can_unresolve(self, name: str) -> bool:
        return name in self._resolved

    def unresolve(self, session: Session, name: str) -> None:
        """Take back `resolve`, so that the task's changes wait for a decision again."""
        task = task_log.task_named(session, name)
        if task.changes == "pending":
            return
        if not (self.can_unresolve(task.id) and session.folder.task(task.id).path.is_dir()):
            raise CtxError(f"The changes of {task.id} are gone, after a restart or an erasure.")
        worktree = task_log.worktree_of(session, self._project, task)
        worktree.restore(self._resolved[task.id], was_applied=task.changes == "applied")
        self._update(session, task.id, changes="pending")

    def _update(self, session: Session, name: str, **changes: str) -> None:
        if child := self._children.get(name):  # The child also redraws its display.
            child.update(**changes)
        else:
            task_log.update(session, name, **changes)

    def _is_lost(self, task: r.Delegated) -> bool:
        return task.state in task_log.UNFINISHED and task.id not in self._children

    def _has_room(self, child: Child) -> bool:
        """Whether the child may start. At most `max_agents` run, in the order of launch."""
        queue = [c for c in list(self._children.values()) if not c.ended.is_set()]
        return child in queue[: child.parent.context.settings.max_agents]

    def _list_tasks(self, session: Session, known: bool) -> None:
        tasks = [replace(task, steps=0) for task in self.listed(session)]  # Steps change too often.
        session.brief("agents", report.overview(session, tasks), known)


def _tools(agents: Subagents) -> list[Tool]:
    def preview(context: ToolContext, **given: Any) -> Preview:
        return Preview(tools.terms(context, tools.order_of(**given)))

    def launch(context: ToolContext, **given: Any) -> Outcome:
        if context.replaying:
            raise CtxError("A replay calls no model, so it launches no agent.")
        child = agents.prepare(agents.parent, tools.order_of(**given))
        name = child.task.id
        if child.task.background:
            child.show()
            agents.start(child)
            told = f"{name} has started. Its report will reach you at a step after it ends."
            return Outcome(text_blocks(told), task=name)
        agents.start(child)
        run, text = agents.take_in(context.session, name)
        context.user.tell(f"{name} has ended.")
        child.show()
        failed = child.task.state != "done"
        return Outcome(text_blocks(text), failed, [run], extent="preview", task=name)

    def wait(context: ToolContext, tasks: list[str] | None = None) -> Outcome:
        session = context.session
        names = [
            task_log.task_named(session, name).id for name in tasks or task_log.tasks_of(session)
        ]
        context.user.show_status("Waiting for sub-agents…")
        agents.wait(names)
        return Outcome(text_blocks("They have ended. Any report that you have not had follows."))

    return [
        Tool(
            "agent",
            tools.ABOUT,
            launch,
            required={"task": TEXT},
            optional=tools.OPTIONS,
            effect="acts outside",
            replay="as task",
            preview=preview,
        ),
        Tool(
            "wait_for_agents",
            "Wait until background sub-agents (all, or those such as task-2) have reported.",
            wait,
            required={},
            optional={"tasks": tools.NAMES},
        ),
    ]
