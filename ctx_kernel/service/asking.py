"""Answer a prompt: from its recording, by a turn of the agent's, or by a sub-agent."""

import re
from dataclasses import dataclass, field, replace

from ctx_kernel.agent.agent import Agent
from ctx_kernel.context.wording import counted
from ctx_kernel.errors import CtxError
from ctx_kernel.kernel.changes import at_most
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.plugins.subagents import tools
from ctx_kernel.plugins.subagents.child import Parent
from ctx_kernel.plugins.subagents.plugin import Subagents
from ctx_kernel.replay.cell import AgentCell
from ctx_kernel.session.session import Session
from ctx_kernel.user import Display
from ctx_kernel.workspace.approval import Proposal, Refusal
from ctx_kernel.workspace.turn import Turn
from ctx_kernel.workspace.workspace import TurnRequest


@dataclass(frozen=True)
class Delegation:
    background: bool
    isolation: str
    cwd: str
    variables: list[str] | None  # None stands for the variables that the prompt names.
    bring_back: list[str]


@dataclass(frozen=True)
class AgentCommand:
    prompt: str
    model: str = ""
    yes: bool = False
    plan: bool = False
    fresh: bool = False
    by: str = ""  # the outside agent whose turn the cell holds
    delegation: Delegation | None = None
    options: dict[str, list[str]] = field(default_factory=dict)  # as written; they name a recording
    misplaced_option: str = ""

    def check(self) -> None:
        """Call this only before a model is asked. A recording replays however it was written."""
        if self.by:
            raise CtxError(
                f"This question was put to {self.by}, so no model was asked. Ask it there again, "
                "or remove `--by` and the name to ask your own model."
            )
        if option := self.misplaced_option:
            raise CtxError(
                f"Options come before the prompt, as in `%%agent {option}`. If {option} is one of "
                "your words, put it in quotes."
            )


def footer(turn: Turn, changes: dict[str, str]) -> str:
    bill, profile = turn.bill, turn.context.session.view.profile
    billed = [
        f"{bill.input_tokens:,} tokens in, {bill.output_tokens:,} out",
        f"{bill.cache_share:.0%} cached",
        bill.cost,
    ]
    parts = [
        f"turn {turn.number}",
        counted(turn.calls_made, "step"),
        *([f"by {profile.model}"] if profile.is_outside else billed),
    ]
    for how in ("new", "changed", "deleted"):
        if names := [name for name, change in changes.items() if change == how]:
            parts.append(f"{how}: {', '.join(at_most(names))}")
    return " · ".join(parts)


def standing_approval(always: set[str]) -> str:
    return (
        f"You let {' and '.join(sorted(always))} run unasked until the kernel restarts. "
        'To be asked again, run `%config CtxKernel.approval = "ask"`.'
    )


def delegate(
    wanted: Delegation,
    request: TurnRequest,
    cell: AgentCell,
    agent: Agent,
    tasks: Subagents,
    kernel: LiveKernel,
    user: Display,
) -> None:
    workspace, session = agent.workspace, agent.workspace.session
    context, approval = workspace.context(user), workspace.approval(request)
    named = re.findall(r"\w+", request.prompt)
    order = tools.order_of(
        request.prompt,
        run_in_background=wanted.background,
        isolation=wanted.isolation,
        cwd=wanted.cwd,
        variables=_copyable(named, session, kernel)
        if wanted.variables is None
        else wanted.variables,
        bring_back=wanted.bring_back,
    )
    terms = tools.terms(context, order)
    if approval.mode == "plan":
        user.show_code("proposed, and not started", terms, "text")
        return
    connection, profile = agent.connect(user, request)
    user.show_code("sub-agent", terms, "text")
    if isinstance(approval.decide(user, Proposal("agent steps", terms)), Refusal):
        user.tell("Not started. Edit the cell and run it again.")
        return
    parent = Parent(
        replace(context, connection=connection), profile, approval, workspace.plugins, request.cell
    )
    child = tasks.prepare(parent, order)
    cell.record_task(child)
    if order.background:
        child.show()
        tasks.start(child)
        return
    tasks.start(child)
    tasks.deliver(session)
    user.tell(f"{child.task.id} has ended.")
    child.show()
    if child.task.state == "failed":
        raise CtxError(f"{child.task.id} failed. {child.task.problem}")


def _copyable(names: list[str], session: Session, kernel: LiveKernel) -> list[str]:
    values = kernel.values()
    found = (name for name in names if name in values and name not in session.masks.private_names)
    return [name for name in found if not isinstance(values[name], type(re))]
