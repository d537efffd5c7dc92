"""The steps of every tool call: check it, show it, have it approved, run it, store its result."""

import json
from dataclasses import replace

from ctx_kernel.context import access_words, persist
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.accesses import Access
from ctx_kernel.journal.records import Block, Origin
from ctx_kernel.kernel import changes
from ctx_kernel.kernel.protocol import Execution
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.workspace.approval import (
    EDITS,
    PYTHON,
    UNWATCHED,
    Approval,
    Approved,
    Proposal,
    Refusal,
    Write,
)
from ctx_kernel.workspace.tools.registry import (
    NEEDS_APPROVAL,
    Declined,
    Outcome,
    Preview,
    Tool,
    ToolContext,
    printed,
)
from memdir.text import shorten


def attempt(context: ToolContext, approval: Approval, name: str, given: Block) -> Outcome:
    try:
        tool = context.tools.checked(name, given)
        shown = _preview(context, tool, given)
    except Exception as error:
        return _failed(context, name, error)
    if shown.effect in NEEDS_APPROVAL:
        return _ask_and_perform(context, approval, tool, given, shown)
    if not tool.preview:
        values = shorten(", ".join(map(str, given.values())), 200)
        context.user.note(f"{tool.name}: {values}" if values else tool.name)
    elif "\n" in shown.text:
        context.user.show_code(tool.name, shown.text, shown.language)
    else:
        context.user.note(f"{tool.name}: {shown.text}")
    return perform(context, tool, given)


def _proposal(context: ToolContext, tool: Tool, shown: Preview) -> Proposal:
    code = shown.text if shown.language == "python" else ""
    if shown.effect == "changes notebook":
        kind = EDITS
    elif shown.effect == "changes kernel":
        kind = PYTHON if context.kernel.sees_writes else UNWATCHED
    else:
        kind = f"{tool.name} steps"
    at_risk = context.kernel.would_change(code)
    in_kernel = shown.effect == "changes kernel"
    return Proposal(
        kind,
        shown.text,
        shown.language,
        at_risk,
        shown.cell,
        shown.offers_run,
        in_kernel,
        unsaved=shown.unsaved,
    )


def _ask_and_perform(
    context: ToolContext, approval: Approval, tool: Tool, given: Block, shown: Preview
) -> Outcome:
    user, step, run = context.user, _proposal(context, tool, shown), context.session.next_run
    name = "proposed" if approval.mode == "plan" else "" if step.kind == EDITS else run
    title = ": ".join(filter(None, [name, "" if step.code and not step.cell else tool.name]))
    title += " (replay)" * context.replaying
    if approval.mode == "plan":
        user.show_code(title, shown.text, shown.language)
    else:
        user.show_step(title, shown.text, shown.language, run)
    if private := sorted(flow_of(step.code).reads & context.session.masks.private_names):
        user.tell(f"This step uses the private {', '.join(private)}. What it prints is sent.")
    try:
        verdict = approval.decide(user, step)
    except BaseException:
        user.strike_step("Not run")
        raise
    if isinstance(verdict, Refusal):
        if approval.mode != "plan":
            wish = f". You said: {verdict.correction}" if verdict.correction else ""
            user.strike_step(f"Declined, and not run{wish}")
        return Declined(text_blocks(verdict.for_model), correction=verdict.correction)
    if (code := verdict.edited_code) in ("", step.code):
        guard = _Guard(context, None if verdict.was_asked else approval, step)
        with context.kernel.guarded(guard):
            return guard.concluded(perform(replace(context, and_run=verdict.and_run), tool, given))
    user.strike_step("Not run: you edited it")
    user.show_step(f"{run}, as you edited it", code, "python", run)
    with context.kernel.guarded(_Guard(context, None, step)):
        outcome = recorded(context, "agent", code, context.kernel.run(code))
    told = notice(f"The user edited your code. This ran in its place:\n{code}")
    return replace(outcome, aside=told)


class _Guard:
    """Asks about a step's writes from inside the step. With no `approval`, it allows them all."""

    def __init__(self, context: ToolContext, approval: Approval | None, step: Proposal) -> None:
        self._context, self._approval, self._step = context, approval, step
        self._folder = str(context.cwd)
        self._stop: tuple[Write, Refusal | BaseException] | None = None

    def __call__(self, access: Access) -> bool:
        if not self._approval:
            return True
        context, words = self._context, access_words.intended(access, self._folder)
        write = Write(access, context.session.mask(words), self._step.text)
        if context.session.masks.once_hidden:  # What the step reads is known only once it ends.
            write = replace(write, words=access_words.intended(access.unnamed()), unsaved=words)
        verdict: Approved | Refusal | BaseException
        try:
            verdict = self._approval.decide_write(
                context.user, write, context.settings.approval == "auto"
            )
        except BaseException as error:  # It is raised once the step has been recorded.
            verdict = error
        if not isinstance(verdict, Approved):
            self._stop = write, verdict
        return not self._stop

    def concluded(self, outcome: Outcome) -> Outcome:
        if not self._stop:
            return outcome
        write, why = self._stop
        if isinstance(why, KeyboardInterrupt):
            return replace(outcome, interrupted=True)
        if isinstance(why, BaseException):
            raise why
        self._context.user.tell(f"The step was stopped before it could {write.words}.")
        reason = why.for_model.removeprefix("Not run: ")
        told = f"The step ran until it was about to {write.words}, and no further: {reason}"
        outcome = replace(outcome, content=outcome.content + text_blocks(notice(told)))
        return Declined(**vars(outcome), correction=why.correction)


def _preview(context: ToolContext, tool: Tool, given: Block) -> Preview:
    """Return the call's preview, with the tool's effect where the preview names none."""
    given = tool.aliases.real(given)
    if tool.preview:
        shown = tool.preview(context, **given)
    else:
        shown = Preview(json.dumps(given, indent=2, ensure_ascii=False), "json")
    return replace(shown, effect=shown.effect or tool.effect)


def perform(context: ToolContext, tool: Tool, given: Block) -> Outcome:
    """Run a call that has been checked and approved."""
    try:
        given = tool.aliases.real(given)
        if tool.effect == "acts outside" and not tool.rewinds:
            context.kernel.acted_outside(tool.name)
        result = tool.run(context, **given)
        if isinstance(result, Outcome):
            return result
        execution = Execution([printed(result)]) if isinstance(result, str) else result
        source = f"{tool.name} {json.dumps(given, ensure_ascii=False)}"
        return recorded(context, "tool", source, execution)
    except Exception as error:  # a file or a server can be odd in more ways than we foresee
        return _failed(context, tool.name, error)


def recorded(
    context: ToolContext, origin: Origin, source: str, execution: Execution, cell: str = ""
) -> Outcome:
    session = context.session
    # Approving a run allows its output too, so that is not withheld later.
    shows = session.masks.once_hidden.intersection(execution.trace.reads if execution.trace else ())
    run = session.record_run(
        origin, cell, source, execution.outputs, inspects=execution.inspects, shows=sorted(shows)
    )
    title = f"{run.id}: interrupted by the user" if execution.interrupted else run.id
    content = session.present(run, title, with_source=False)
    if execution.trace:
        session.record_trace(execution.trace, run.id)
    told = notice(changes.for_model(execution.changes)) if execution.changes else ""
    if told:
        is_routine = all(each.kind == "new" for each in execution.changes)
        say = context.user.note if is_routine else context.user.tell
        say(session.mask(changes.for_user(execution.changes)))
        content = content + text_blocks(told)
    accesses = execution.trace.accesses if execution.trace else []
    if writes := changes.at_most(access_words.writes(accesses, str(context.cwd))):
        context.user.tell(session.mask(" · ".join(writes)))
        content = content + text_blocks(notice("\n".join(writes)))
    if execution.warning:
        context.user.tell(execution.warning)
    extent = persist.extent(run, session.view.profile)
    return Outcome(
        content,
        run.failed,
        [run.id],
        run.output_digest,
        execution.interrupted,
        extent,
        changes=told,
    )


def _failed(context: ToolContext, name: str, error: Exception) -> Outcome:
    message = str(error) if isinstance(error, CtxError | OSError) else repr(error)
    message = context.session.mask(message)
    if not context.replaying:  # A replay reports the failure itself.
        context.user.note(f"{name} failed. The model was told: {shorten(message, 400)}")
    return Outcome.error(message[: context.session.sizes.inline_chars])
