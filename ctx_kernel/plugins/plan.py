"""The agent's plan: a checklist for the user, which also outlives a compaction."""

from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import PlanNotice
from ctx_kernel.plugins.fitting import fitted
from ctx_kernel.workspace.tools.registry import TEXT, Outcome, Preview, Tool, ToolContext
from memdir.text import one_line

_BOXES = {"done": "[x]", "active": "[>]", "pending": "[ ]"}
_STEP = {
    "type": "object",
    "properties": {"text": TEXT | {"maxLength": 200}, "status": {"enum": list(_BOXES)}},
    "required": ["text", "status"],
    "additionalProperties": False,
}


def plan(context: ToolContext, steps: list[dict[str, str]]) -> Outcome:
    text = notice(fitted(context.session, f"Your plan:\n{_checklist(steps)}", 3)) if steps else ""
    steps = [step | {"text": one_line(step["text"])} for step in steps]
    context.session.record(PlanNotice("plan", text, known=True, steps=steps))
    done = sum(step["status"] == "done" for step in steps)
    return Outcome(text_blocks(f"{done} of {len(steps)} done."))


def steps_in(view: View) -> list[tuple[str, str]]:
    """Return the status and text of each step of the current plan."""
    latest = view.state_notices.get("plan")
    steps = latest.steps if isinstance(latest, PlanNotice) else []
    return [(step["status"], step["text"]) for step in steps]


def _checklist(steps: list[dict[str, str]]) -> str:
    return "\n".join(f"{_BOXES[step['status']]} {one_line(step['text'])}" for step in steps)


TOOLS = [
    Tool(
        "plan",
        "Keep a to-do list for a task of several steps, which the user sees as a checklist. Send "
        "the whole list each time to track progress; an empty one clears it.",
        plan,
        required={"steps": {"type": "array", "items": _STEP, "maxItems": 30}},
        effect="changes session",
        replay="repeat",
        lasting=True,
        preview=lambda context, steps: Preview(_checklist(steps) or "cleared"),
    )
]
