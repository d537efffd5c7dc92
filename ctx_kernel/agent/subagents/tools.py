"""The tools through which the main agent delegates."""

from typing import TYPE_CHECKING, Any

from ctx_kernel.agent.subagents import ledger, site
from ctx_kernel.agent.subagents.protocols import Host
from ctx_kernel.agent.tools.registry import TEXT, Outcome, Preview, Tool, ToolContext
from ctx_kernel.context.items import text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block, Delegated

if TYPE_CHECKING:
    from ctx_kernel.agent.subagents.plugin import Subagents

ISOLATIONS = ["none", "worktree", "remote"]
_NAMES = {"type": "array", "items": TEXT, "maxItems": 50}
OPTIONS: dict[str, Block] = {
    "run_in_background": {"type": "boolean"},
    "isolation": {"enum": ISOLATIONS},
    "cwd": TEXT,
    "variables": _NAMES,
    "bring_back": _NAMES,
}
_ABOUT = (
    "Delegate a task to a sub-agent, to keep bulky work out of your context or to do it in "
    "parallel. It sees nothing of this conversation, so say all it needs. Only its report comes "
    "back. It shares this kernel, unless it runs in the background or is isolated in a git "
    "worktree or on the user's remote server: then it has its own, so name the variables to copy "
    "in and to bring_back."
)


def order_of(task: str, **options: Any) -> Delegated:
    """From the tool's input. It gets its id at the launch."""
    isolation = options.get("isolation", "none")
    return Delegated(
        id="",
        text=task,
        kernel_id="",
        background=options.get("run_in_background", False),
        isolation="" if isolation == "none" else isolation,
        cwd=options.get("cwd", ""),
        variables=list(dict.fromkeys(options.get("variables", []))),
        bring_back=list(dict.fromkeys(options.get("bring_back", []))),
    )


def terms(context: ToolContext, host: Host, order: Delegated) -> str:
    """What the user is asked to approve."""
    site.check(context, host, order)
    lines = [f"A sub-agent works in {site.described(context, host, order)}."]
    if order.background:
        lines.append("It is unattended: its steps run without asking.")
    for label, names in (("Copies in", order.variables), ("Brings back", order.bring_back)):
        if names and not site.shares_kernel(order):
            lines.append(f"{label}: {', '.join(names)}")
    return "\n".join([*lines, f"Task: {order.text}"])


def for_model(agents: "Subagents") -> list[Tool]:
    def preview(context: ToolContext, **given: Any) -> Preview:
        return Preview(terms(context, agents.host, order_of(**given)))

    def launch(context: ToolContext, **given: Any) -> Outcome:
        if context.replaying:
            raise CtxError("A replay calls no model, so it launches no agent.")
        child = agents.prepare(agents.parent, order_of(**given))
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
        names = [ledger.task_named(session, name).id for name in tasks or ledger.tasks_of(session)]
        context.user.show_status("Waiting for sub-agents…")
        agents.wait(names)
        return Outcome(text_blocks("They have ended. Any report that you have not had follows."))

    return [
        Tool(
            "agent",
            _ABOUT,
            launch,
            required={"task": TEXT},
            optional=OPTIONS,
            effect="acts outside",
            replay="as task",
            preview=preview,
        ),
        Tool(
            "wait_for_agents",
            "Wait until background sub-agents (all, or those such as task-2) have reported.",
            wait,
            required={},
            optional={"tasks": _NAMES},
        ),
    ]
