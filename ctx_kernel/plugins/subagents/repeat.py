"""For a replay: run a task's recorded steps again, in a kernel like its own, with no model."""

import shutil
import uuid
from dataclasses import replace
from typing import Any

from ctx_kernel.context.items import text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block, Delegated
from ctx_kernel.plugins.subagents import environment, report, task_log, tools
from ctx_kernel.plugins.subagents.kernels.host import NotebookHost
from ctx_kernel.plugins.subagents.worktree import head_of
from ctx_kernel.workspace.tools import calls
from ctx_kernel.workspace.tools.registry import TEXT, Outcome, Preview, Tool, ToolContext

NAME = "repeat_task"
_STEP = {
    "type": "object",
    "properties": {"tool": TEXT, "input": {"type": "object"}, "error": {"type": "string"}},
    "required": ["tool", "input", "error"],
}


def input_for(task: Delegated, steps: list[Block]) -> Block:
    options = {
        "run_in_background": task.background,
        "isolation": task.isolation or "none",
        "cwd": task.cwd,
        "variables": task.variables,
        "bring_back": task.bring_back,
    }
    given = {name: value for name, value in options.items() if value}
    return {**given, "steps": steps}


def tool(host: NotebookHost) -> Tool:
    def preview(context: ToolContext, steps: list[Block], **options: Any) -> Preview:
        environment.check(context, order := _order(options))
        where = f"# A sub-agent's steps, in {environment.described(context, order)}"
        shown = [_as_python(context, step) for step in steps]
        return Preview("\n\n".join([" ".join(where.split()), *shown]), "python")

    def run(context: ToolContext, steps: list[Block], **options: Any) -> Outcome:
        return _repeat(context, host, _order(options), steps)

    required: dict[str, Block] = {"steps": {"type": "array", "items": _STEP}}
    about = "Run a sub-agent's recorded steps again."
    return Tool(
        NAME, about, run, required, tools.OPTIONS, "acts outside", preview=preview, replay="repeat"
    )


def _order(options: dict[str, Any]) -> Delegated:
    """Rebuild the task. A background task gets its own kernel again, but is waited for."""
    order = tools.order_of("", **options)
    return replace(order, id=f"replay-{uuid.uuid4().hex[:8]}")


def _as_python(context: ToolContext, step: Block) -> str:
    if not context.tools.checked(step["tool"], given := step["input"]).is_repeated:
        raise CtxError(f"A sub-agent's step {step['tool']} cannot be replayed. Add --fresh.")
    return str(given["code"]) if step["tool"] == "python" else f"{step['tool']}(**{given!r})"


def _repeat(
    context: ToolContext, host: NotebookHost, task: Delegated, steps: list[Block]
) -> Outcome:
    session = context.session
    if task.isolation == "worktree":
        task = replace(task, commit=head_of(context.project.root))
    worktree = task_log.worktree_of(session, context.project, task)
    place = environment.Environment(context, host, task, worktree)
    scratch = task_log.ChildSession(session, task.id)
    try:
        with place.occupied() as there:
            problem = _perform(replace(there, session=scratch), steps)
            if not problem:
                place.collect()
        place.bring_back()
        evidence = report.evidence(session, task, scratch, "")
        run = session.record_run("tool", "", "# A sub-agent's steps, replayed", evidence)
    finally:
        worktree.remove()  # The user saw the diff when the task first ran.
        shutil.rmtree(scratch.folder.path, ignore_errors=True)
    if problem:
        raise CtxError(f"{problem} Its output is in {run.id}.")
    for remark in place.remarks:
        context.user.tell(remark)
    told = " ".join([f"A sub-agent's steps ran again, as {run.id}.", *place.remarks])
    return Outcome(text_blocks(told), runs=[run.id], extent="preview")


def _perform(context: ToolContext, steps: list[Block]) -> str:
    """Run the steps. Describe the first error that the recording did not have, or return ""."""
    for number, step in enumerate(steps, 1):
        given = step["input"]
        outcome = calls.perform(context, context.tools.checked(step["tool"], given), given)
        if outcome.interrupted:
            raise KeyboardInterrupt
        run = context.session.view.runs[outcome.runs[0]] if outcome.runs else None
        if outcome.is_error and not (run and run.error == step["error"]):
            return f"Step {number} of the sub-agent raised {run.gist if run else 'an error'}."
    return ""
