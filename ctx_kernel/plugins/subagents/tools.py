"""The input of the `agent` tool, and what the user is asked to approve."""

from typing import Any

from ctx_kernel.journal.records import Block, Delegated
from ctx_kernel.plugins.subagents import environment
from ctx_kernel.workspace.tools.registry import TEXT, ToolContext

ISOLATIONS = ["none", "worktree", "remote"]
NAMES = {"type": "array", "items": TEXT, "maxItems": 50}
OPTIONS: dict[str, Block] = {
    "run_in_background": {"type": "boolean"},
    "isolation": {"enum": ISOLATIONS},
    "cwd": TEXT,
    "variables": NAMES,
    "bring_back": NAMES,
}
ABOUT = (
    "Delegate a task to a sub-agent, to keep bulky work out of your context or to do it in "
    "parallel. It sees nothing of this conversation, so say all it needs. Only its report comes "
    "back. It shares this kernel, unless it runs in the background or is isolated in a git "
    "worktree or on the user's remote server: then it has its own, so name the variables to copy "
    "in and to bring_back."
)


def order_of(task: str, **options: Any) -> Delegated:
    """Make a task from the `agent` tool's input. The task gets its id when it is launched."""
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


def terms(context: ToolContext, order: Delegated) -> str:
    """Check the task, and describe it for the user to approve."""
    environment.check(context, order)
    lines = [f"A sub-agent works in {environment.described(context, order)}."]
    if order.background:
        lines.append("It is unattended: its steps run without asking.")
    for label, names in (("Copies in", order.variables), ("Brings back", order.bring_back)):
        if names and not environment.shares_kernel(order):
            lines.append(f"{label}: {', '.join(names)}")
    return "\n".join([*lines, f"Task: {order.text}"])
