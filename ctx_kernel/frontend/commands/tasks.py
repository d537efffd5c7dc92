"""`%%agent --background` and `--isolation`, and `%context tasks`."""

import re
from collections.abc import Callable

from ctx_kernel.agent.agent import Request
from ctx_kernel.agent.subagents import report, task_log, tools
from ctx_kernel.agent.subagents.child import Parent
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.journal.records import Delegated
from ctx_kernel.replay.cell import AgentCell
from ctx_kernel.service.workspace import Workspace

OPTIONS = {
    "--background": "",
    "--isolation": "worktree|remote",
    "--cwd": "DIR",
    "--variables": "A,B",
    "--bring-back": "A,B",
}


def delegate(
    workspace: Workspace,
    user: CellUser,
    request: Request,
    options: dict[str, list[str]],
    asked: AgentCell,
) -> None:
    agent, agents, session = workspace.agent, workspace.tasks, workspace.session
    context, approval = agent.context(session, workspace.kernel, user), agent.approval(request)
    order = _order(request.prompt, options, workspace.kernel.variables())
    terms = tools.terms(context, agents.host, order)
    if approval.mode == "plan":
        user.show_code("proposed, and not started", terms, "text")
        return
    connection, profile = agent.connect(session, user, request)
    user.show_code("sub-agent", terms, "text")
    if approval.refusal(user):
        user.tell("Not started. Edit the cell and run it again.")
        return
    child = agents.prepare(
        Parent(context, connection, profile, approval, agent.plugins, request.cell), order
    )
    asked.record_task(child)
    if order.background:
        child.show()
        agents.start(child)
        return
    agents.start(child)
    agents.deliver(session)
    user.tell(f"{child.task.id} has ended.")
    child.show()
    if child.task.state == "failed":
        raise CtxError(f"{child.task.id} failed. {child.task.problem}")


def _order(prompt: str, options: dict[str, list[str]], live: dict[str, str]) -> Delegated:
    def given(option: str) -> str:
        return options.get(option, [""])[0]

    def names(option: str) -> list[str]:
        return given(option).replace(",", " ").split()

    if "--background" not in options and "--isolation" not in options:
        raise CtxError(
            "--cwd, --variables and --bring-back are for a sub-agent. Add --background or "
            "--isolation."
        )
    if (isolation := given("--isolation").lower() or "none") not in tools.ISOLATIONS:
        raise CtxError(f"There is no isolation {isolation!r}. Choose worktree or remote.")
    mentioned = [
        word
        for word in re.findall(r"\w+", prompt)
        if live.get(word, "private").partition(" ")[0] not in ("private", "module")
    ]
    return tools.order_of(
        prompt,
        run_in_background="--background" in options,
        isolation=isolation,
        cwd=given("--cwd"),
        variables=names("--variables") if "--variables" in options else mentioned,
        bring_back=names("--bring-back"),
    )


def run(workspace: Workspace, user: CellUser, words: list[str]) -> None:
    verb, *names = [word.lower() for word in words] or [""]
    if verb not in ACTIONS or len(names) > 1:
        raise CtxError(f"Write it as `%context tasks [{' | '.join(filter(None, ACTIONS))}] [ID]`.")
    session = workspace.session
    if not task_log.tasks_of(
        session
    ):  # no error, since a replay leaves none and Run All must go on
        user.show_text("There are no tasks. `%%agent --background` starts one.")
        return
    workspace.tasks.deliver(session)
    tasks = [task_log.task_named(session, name) for name in names]
    user.show_text(ACTIONS[verb](workspace, user, tasks or workspace.tasks.listed(session)))


def _list(workspace: Workspace, user: CellUser, tasks: list[Delegated]) -> str:
    return report.listing(tasks, 60)


def _wait(workspace: Workspace, user: CellUser, tasks: list[Delegated]) -> str:
    agents, names = workspace.tasks, [task.id for task in tasks]
    user.show_status("Waiting… An interrupt ends the wait, not the agents.")
    agents.wait(names)
    agents.deliver(workspace.session)
    lines = []
    for task in (task_log.task_named(workspace.session, name) for name in names):
        notes = filter(None, [task.problem, *agents.remarks(task.id)])
        lines += [report.listing([task], 60), *(f"  {note}" for note in notes)]
    return "\n".join(lines)


def _cancel(workspace: Workspace, user: CellUser, tasks: list[Delegated]) -> str:
    if not (unfinished := [task for task in tasks if task.state in task_log.UNFINISHED]):
        return "Nothing to cancel.\n" + report.listing(tasks, 60)
    for task in unfinished:
        workspace.tasks.cancel(workspace.session, task.id)
    return _wait(workspace, user, unfinished)


def _transcript(workspace: Workspace, user: CellUser, tasks: list[Delegated]) -> str:
    task, session = tasks[-1], workspace.session
    parts = list(report.transcript(session.of_task(task.id)))
    if not parts and task.steps:
        raise CtxError(f"The journal of {task.id} is not on disk: it was erased or cleaned away.")
    if task.changes == "pending":
        try:
            parts.append(task_log.worktree_of(session, workspace.project, task).diff())
        except CtxError as error:
            parts.append(f"Its changes cannot be shown. {error}")
    return "\n\n".join(filter(None, [report.status(task), *parts, task.problem]))


def _resolver(verb: str) -> Callable[[Workspace, CellUser, list[Delegated]], str]:
    def resolve(workspace: Workspace, user: CellUser, tasks: list[Delegated]) -> str:
        match [task for task in tasks if task.changes == "pending"]:
            case []:  # no error, so that the cell can be run again
                return f"There are no changes to {verb}.\n" + report.listing(tasks[-5:], 60)
            case [task]:
                workspace.tasks.resolve(workspace.session, task, apply=verb == "apply")
                done = "Applied" if verb == "apply" else "Discarded"
                return f"{done} the changes of {task.id}, and removed its worktree."
            case several:
                raise CtxError(
                    f"Say which, as in `%context tasks {verb} {several[0].id}`.\n"
                    + report.listing(several, 60)
                )

    return resolve


ACTIONS: dict[str, Callable[[Workspace, CellUser, list[Delegated]], str]] = {
    "": _list,
    "wait": _wait,
    "cancel": _cancel,
    "transcript": _transcript,
    "apply": _resolver("apply"),
    "discard": _resolver("discard"),
}
