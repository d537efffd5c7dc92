"""The way that every call takes: check it, show it, have it approved, run it, keep its result."""

import json
from dataclasses import replace

from ctx_kernel.agent import changes
from ctx_kernel.agent.approval import Approval
from ctx_kernel.agent.protocols import Execution
from ctx_kernel.agent.tools.registry import (
    NEEDS_APPROVAL,
    Declined,
    Outcome,
    Preview,
    Tool,
    ToolContext,
    printed,
)
from ctx_kernel.context import persist
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block, Origin
from memdir.text import shorten


def attempt(context: ToolContext, approval: Approval, call: Block) -> Outcome:
    given = call["input"]
    try:
        tool = context.tools.checked(call["name"], given)
        shown = preview(context, tool, given)
    except Exception as error:
        return _failed(context, call["name"], error)
    if shown.effect in NEEDS_APPROVAL:
        title = "proposed" if approval.mode == "plan" else context.session.next_run
        code = shown.text if shown.language == "python" else ""
        context.user.show_code(
            title if code else f"{title}: {tool.name}", shown.text, shown.language
        )
        if refusal := approval.refusal(context.user, code, context.kernel.would_change(code)):
            return Declined(text_blocks(refusal.for_model), correction=refusal.correction)
    elif not tool.preview:
        values = shorten(", ".join(map(str, given.values())), 200)
        context.user.tell(f"{tool.name}: {values}" if values else tool.name)
    elif "\n" in shown.text:
        context.user.show_code(tool.name, shown.text, shown.language)
    else:
        context.user.tell(f"{tool.name}: {shown.text}")
    return perform(context, tool, given)


def preview(context: ToolContext, tool: Tool, given: Block) -> Preview:
    """With its effect filled in."""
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


def recorded(context: ToolContext, origin: Origin, source: str, execution: Execution) -> Outcome:
    session = context.session
    run = session.record_run(origin, "", source, execution.outputs)
    title = f"{run.id}: interrupted by the user" if execution.interrupted else run.id
    content = session.present(run, title, with_source=False)
    if execution.trace:
        session.record_trace(execution.trace, run.id)
    if execution.changes:
        context.user.tell(session.gate.mask(changes.for_user(execution.changes)))
        content = content + text_blocks(notice(changes.for_model(execution.changes)))
    if execution.warning:
        context.user.tell(execution.warning)
    extent = persist.extent(run, session.view.profile)
    return Outcome(content, run.failed, [run.id], run.output_digest, execution.interrupted, extent)


def _failed(context: ToolContext, name: str, error: Exception) -> Outcome:
    message = str(error) if isinstance(error, CtxError | OSError) else repr(error)
    message = context.session.gate.mask(message)
    context.user.tell(f"{name} failed. The model was told: {shorten(message, 400)}")
    return Outcome.error(message[: context.session.sizes.inline_chars])
