"""Look at sub-agents' tasks, wait for them, cancel them, and settle their changes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Delegated
from ctx_kernel.plugins.subagents import report, task_log
from ctx_kernel.plugins.subagents.plugin import Subagents
from ctx_kernel.session.session import Session
from ctx_kernel.user import User

_WIDTH = 60


def act(
    agents: Subagents, session: Session, project: Project, user: User, verb: str, name: str
) -> str:
    # This is not an error, since a replay leaves no tasks and Run All must go on.
    if not task_log.tasks_of(session):
        return "There are no tasks. `%%agent --background` starts one."
    agents.deliver(session)
    chosen = [task_log.task_named(session, name)] if name else agents.listed(session)
    return VERBS[verb](_Tasks(agents, session, project, user), chosen)


@dataclass
class _Tasks:
    agents: Subagents
    session: Session
    project: Project
    user: User

    def listing(self, tasks: list[Delegated]) -> str:
        return report.listing(tasks, _WIDTH)

    def wait(self, tasks: list[Delegated]) -> str:
        names = [task.id for task in tasks]
        self.user.show_status("Waiting… An interrupt ends the wait, not the agents.")
        self.agents.wait(names)
        self.agents.deliver(self.session)
        lines = []
        for task in (task_log.task_named(self.session, name) for name in names):
            notes = filter(None, [task.problem, *self.agents.remarks(task.id)])
            lines += [self.listing([task]), *(f"  {note}" for note in notes)]
        return "\n".join(lines)

    def cancel(self, tasks: list[Delegated]) -> str:
        if not (unfinished := [task for task in tasks if task.state in task_log.UNFINISHED]):
            return f"Nothing to cancel.\n{self.listing(tasks)}"
        for task in unfinished:
            self.agents.cancel(self.session, task.id)
        return self.wait(unfinished)

    def transcript(self, tasks: list[Delegated]) -> str:
        task = tasks[-1]
        parts = list(report.transcript(self.session.of_task(task.id)))
        if not parts and task.steps:
            raise CtxError(
                f"The journal of {task.id} is not on disk: it was erased or cleaned away."
            )
        if task.changes == "pending":
            try:
                parts.append(task_log.worktree_of(self.session, self.project, task).diff())
            except CtxError as error:
                parts.append(f"Its changes cannot be shown. {error}")
        return "\n\n".join(filter(None, [report.status(task), *parts, task.problem]))

    def resolve(self, tasks: list[Delegated], verb: str) -> str:
        match [task for task in tasks if task.changes == "pending"]:
            case []:  # This is not an error, so that the cell can be run again.
                return f"There are no changes to {verb}.\n{self.listing(tasks[-5:])}"
            case [task]:
                self.agents.resolve(self.session, task, apply=verb == "apply")
                done = "Applied" if verb == "apply" else "Discarded"
                return f"{done} the changes of {task.id}, and removed its worktree."
            case several:
                example = f"%context tasks {verb} {several[0].id}"
                raise CtxError(f"Say which, as in `{example}`.\n{self.listing(several)}")


VERBS: dict[str, Callable[[_Tasks, list[Delegated]], str]] = {
    "": _Tasks.listing,
    "wait": _Tasks.wait,
    "cancel": _Tasks.cancel,
    "transcript": _Tasks.transcript,
    "apply": partial(_Tasks.resolve, verb="apply"),
    "discard": partial(_Tasks.resolve, verb="discard"),
}
