"""Describe a task: briefly for the main agent, at more length for the user, or in full."""

import json
from collections.abc import Iterable, Iterator
from itertools import takewhile

from ctx_kernel import markup
from ctx_kernel.answers.evidence import findings
from ctx_kernel.answers.rendering import untraced_line
from ctx_kernel.context.items import calls_in, text_of
from ctx_kernel.context.wording import counted
from ctx_kernel.errors import CtxError
from ctx_kernel.figures import worked
from ctx_kernel.journal import records as r
from ctx_kernel.journal.bundles import Output
from ctx_kernel.plugins.subagents.environment import Environment
from ctx_kernel.plugins.subagents.task_log import UNFINISHED, as_steps, last_words
from ctx_kernel.plugins.subagents.worktree import Worktree
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.tools.registry import printed
from memdir.text import one_line, shorten

_SHOWN_CHARS = 20_000  # of a diff, or of one step in a transcript
_MOST_LISTED = 10


def settle(worktree: Worktree, remarks: list[str]) -> str:
    """Return the worktree's diff, and remove the worktree if it has no changes."""
    if not worktree.exists:
        return ""
    try:
        if not (diff := worktree.diff()):
            worktree.remove()
        return diff
    except CtxError as error:
        remarks.append(f"The changes in {worktree.path} could not be read. {error}")
        return ""


def status(task: r.Delegated) -> str:
    parts = [task.id, task.state, task.isolation]
    if task.steps:
        parts += [counted(task.steps, "step"), f"${task.cost_usd:.2f}"]
    parts += [task.changes and f"changes {task.changes}", task.run and f"steps in {task.run}"]
    return " · ".join(filter(None, parts))


def listing(tasks: Iterable[r.Delegated], width: int) -> str:
    return "\n".join(f"{status(task)}: {shorten(one_line(task.text), width)}" for task in tasks)


def overview(session: Session, tasks: list[r.Delegated]) -> str:
    """List the tasks for the model, open ones first in case there is no room for all."""
    tasks = sorted(tasks, key=lambda task: not task.run or task.changes == "pending")
    lines = listing(reversed(tasks[-_MOST_LISTED:]), 120)
    return lines and session.meter.cut(
        session.view, f"Sub-agents:\n{lines}", session.sizes.scaled(1000, floor=100)
    )


def latest_results(child: Session) -> list[str]:
    """Return a line about each output since the sub-agent's last reply."""
    since = takewhile(lambda record: not isinstance(record, r.Replied), reversed(child.records))
    return [f"→ {record.gist}" for record in since if isinstance(record, r.Ran)][::-1]


def summary(task: r.Delegated, diff: str, child: Session, place: Environment) -> markup.Bundle:
    command, parts = "%context tasks {} " + task.id, [markup.remark(status(task))]
    if task.state in UNFINISHED:
        hint = f"`{command.format('wait')}` waits for it; `{command.format('cancel')}` stops it."
        return markup.joined(*parts, markup.remark(hint))
    remarks = [task.problem, _untraced(task, child), *place.remarks]
    if place.waiting:
        remarks.append(f"`{command.format('wait')}` brings back {', '.join(place.waiting)}.")
    if task.changes == "pending":
        remarks.append(
            f"`{command.format('apply')}` makes these changes to your files; "
            f"`{command.format('discard')}` drops them."
        )
    if len(diff) > _SHOWN_CHARS:
        diff = f"{diff[:_SHOWN_CHARS]}\n[the rest: {command.format('transcript')}]"
    parts += [markup.prose(words)] if (words := answer(task, child)) else []
    parts += [markup.code("changes", diff, "diff")] if diff else []
    return markup.joined(*parts, *map(markup.remark, filter(None, remarks)))


def answer(task: r.Delegated, child: Session) -> str:
    return as_steps(worked(last_words(child))) if task.state == "done" else ""


def _untraced(task: r.Delegated, child: Session) -> str:
    return untraced_line(child, last_words(child)) if task.state == "done" else ""


def evidence(session: Session, task: r.Delegated, child: Session, diff: str) -> Iterator[Output]:
    """Return the task's steps as outputs, so that the parent can store and search them."""

    def pieces() -> Iterator[str]:
        for run in filter(child.store.has, child.view.runs):
            yield f"\n=== {as_steps(run)} ===\n"
            yield from child.store.chunks(run)
        for each in findings(child, last_words(child)):  # The parent will quote these results.
            if (done := each.figure.sum) and each.is_traced:
                yield f"\n=== worked out ===\n{done.arithmetic} = {done.value!r}\n"
        if diff:
            yield f"\n=== diff ===\n{diff}"
        # The report is stored only if it was cut short, because a figure in a stored output
        # counts as traced, and the report's figures are only a model's words.
        if _within(session, words := answer(task, child), 1000) != words:
            yield f"\n=== report ===\n{words}"

    return map(printed, pieces())


def for_parent(
    session: Session, task: r.Delegated, child: Session, diff: str, remarks: list[str]
) -> str:
    def tagged(tag: str, text: str, tokens: int) -> str:
        shown = _within(session, text, tokens).replace(f"</{tag}", f"<\\/{tag}")
        more = f"\n[cut short: {task.run} ends with all of it]" if len(shown) < len(text) else ""
        return text and f"<{tag}>\n{shown}{more}\n</{tag}>"

    parts = [
        f"{task.id} ended: {task.state}. Its steps and outputs are in {task.run}; cite that.",
        _within(session, task.problem, 200),
        tagged("sub-agent-report", answer(task, child), 1000),
        shorten(_untraced(task, child), 300),
        tagged("diff", diff, 500),
        diff and "The diff is not applied. The user applies or discards it.",
        *(shorten(remark, 300) for remark in remarks),
    ]
    return "\n".join(filter(None, parts))


def _within(session: Session, text: str, tokens: int) -> str:
    return session.meter.cut(session.view, text, session.sizes.scaled(tokens, floor=tokens // 4))


def transcript(child: Session) -> Iterator[str]:
    for record in child.records:
        match record:
            case r.Prompted():
                yield f"Task: {record.text}"
            case r.Replied():
                if text := text_of(record.blocks):
                    yield f"Agent: {as_steps(worked(text))}"
                for call in calls_in(record.blocks):
                    if call["name"] != "python":
                        yield f"Calls {call['name']}: {shorten(json.dumps(call['input']), 300)}"
            case r.Answered(runs=[]) if text := text_of(record.content):
                yield f"Result: {text}"
            case r.Ran() if child.store.has(record.id):
                text = child.store.read(record.id, 0, _SHOWN_CHARS)
                if record.length > _SHOWN_CHARS:
                    text += f"\n[All {record.length:,} characters: {child.store.path(record.id)}]"
                yield f"=== {as_steps(record.id)} ===\n{text.rstrip()}"
            case r.Compacted():
                yield "[Its history was compacted here.]"
