"""Read from the journal what a turn did that a replay must do again."""

from collections.abc import Iterator
from dataclasses import replace

from ctx_kernel.context.items import calls_in, text_of
from ctx_kernel.journal import records as r
from ctx_kernel.journal.accesses import WriteDeclined
from ctx_kernel.plugins.subagents import environment, repeat, task_log
from ctx_kernel.recordings import results
from ctx_kernel.recordings.recording import Step
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.tools.registry import NEEDS_APPROVAL, Registry, Tool
from memdir.secrets import MASK

_CELL_TOOLS = ("edit_cell", "insert_cell", "delete_cell", "run_cell")


def holds_secret(step: Step) -> bool:
    """Steps are read from the journal, where a mask has replaced each secret."""
    return any(MASK in text for text in map(str, step.input.values()))


def steps_of(session: Session, tools: Registry, records: list[r.Record]) -> Iterator[Step]:
    by_name = {tool.name: tool for tool in tools}
    answers = {record.call: record for record in records if isinstance(record, r.Answered)}
    for reply in _replies(records):
        said = text_of(reply.blocks)
        for call in calls_in(reply.blocks):
            tool, answer = by_name.get(call["name"]), answers.get(call["id"])
            if not (tool and answer):  # a sub-agent that was cut short leaves a call unanswered
                continue
            if tool.replay == "as task" and answer.task:
                yield from steps_of_task(session, tools, task_log.task_named(session, answer.task))
            elif tool.is_repeated and _ran(answer) and r.ERASED not in call["input"].values():
                yield replace(_step(session, tool, call, answer), said=said)
                said = ""


def not_done_by_cells(done: list[Step], records: list[r.Record], above: set[str]) -> list[Step]:
    """Keep the steps that the cells which a turn edited do not cover.

    Run All runs those cells itself. A step that only looked at the old notebook is dropped.
    `above` holds the cells that Run All has run by the time it reaches the prompt.
    """
    traces = [record for record in records if isinstance(record, r.Traced)]
    needed = {x.run for x in traces if x.writes or any(each.writes for each in x.accesses)}
    if all(x.cell in above for x in records if isinstance(x, r.Ran) and x.origin == "user"):
        needed |= _runs_on_the_new_cells(records)
    return [step for step in done if not step.code or step.run in needed]


def still_steps(done: list[Step], records: list[r.Record]) -> list[Step]:
    """Leave out the steps whose code a cell now holds."""
    in_cells = {run for x in records if isinstance(x, r.Traced) for run in x.steps_in_cells}
    return [step for step in done if step.run not in in_cells]


def _runs_on_the_new_cells(records: list[r.Record]) -> set[str]:
    """The steps that succeeded after the turn's last work on cells, if that work ended in a run."""
    calls = (call for reply in _replies(records) for call in calls_in(reply.blocks))
    on_cells = {call["id"] for call in calls if call["name"] in _CELL_TOOLS}
    later: set[str] = set()
    for answer in (x for x in reversed(records) if isinstance(x, r.Answered)):
        if answer.call in on_cells:
            return later if answer.runs and not answer.is_error else set()
        later.update(() if answer.is_error else answer.runs)
    return set()


def steps_of_task(session: Session, tools: Registry, task: r.Delegated) -> list[Step]:
    """Return a sub-agent's steps, if later cells may need them. Their outputs are not compared."""
    child = session.of_task(task.id)
    acting = Registry(tool for tool in tools if tool.effect in NEEDS_APPROVAL)
    done = [
        Step(x.tool, x.input, error=x.error, error_line=x.error_line)
        for x in steps_of(child, acting, child.records)
    ]
    left_nothing = task.state != "done" or (task.isolation == "worktree" and not task.bring_back)
    if left_nothing and not environment.shares_kernel(task):
        return []
    if done and (task.cwd or not environment.shares_kernel(task)):
        # These are replayed as one step, in which a write that was declined could not be stopped.
        done = [x for x in done if x.error != WriteDeclined.__name__]
        inner = [{"tool": x.tool, "input": x.input, "error": x.error} for x in done]
        done = [Step(repeat.NAME, repeat.input_for(task, inner))]
    return [*done[:-1], *(replace(last, run=task.run) for last in done[-1:])]


def answer_of(records: list[r.Record]) -> str:
    """Join the turn's final answer, which comes in several replies if it met the output limit."""
    parts: list[str] = []
    for reply in _replies(records):
        parts = [] if calls_in(reply.blocks) else [*parts, text_of(reply.blocks)]
    return "\n\n".join(parts)


def _replies(records: list[r.Record]) -> Iterator[r.Replied]:
    return (record for record in records if isinstance(record, r.Replied) and not record.staged)


def _ran(answer: r.Answered) -> bool:
    return bool(answer.runs) or not (answer.is_error or answer.declined)


def _step(session: Session, tool: Tool, call: r.Block, answer: r.Answered) -> Step:
    step = Step(call["name"], call["input"])
    if not answer.runs:
        return step
    run = session.view.runs[answer.runs[0]]
    step = replace(step, run=run.id, error=run.error)
    if tool.replay == "repeat":
        return step  # the cell does not show its result, so the recording must not hold it
    if tool.replay == "as code" and not holds_secret(step):  # the user may also have edited it
        code = session.store.excerpt(run.id, run.output_start).source
        step = replace(step, tool="python", input={"code": code})
    return replace(
        step,
        error_line=results.error_line_of(session, run),
        result=results.result_of(session, run, with_excerpt=True),
    )
