"""The agent's plan: a checklist for the user, which also outlives a compaction."""

from ctx_kernel.agent.tools.briefs import fitted
from ctx_kernel.agent.tools.registry import TEXT, Outcome, Preview, Tool, ToolContext
from ctx_kernel.context.items import text_blocks
from ctx_kernel.context.view import View
from memdir.text import one_line

_BOXES = {"done": "[x]", "active": "[>]", "pending": "[ ]"}
_STEP = {
    "type": "object",
    "properties": {"text": TEXT | {"maxLength": 200}, "status": {"enum": list(_BOXES)}},
    "required": ["text", "status"],
    "additionalProperties": False,
}


def plan(context: ToolContext, steps: list[dict[str, str]]) -> Outcome:
    text = fitted(context.session, f"Your plan:\n{_checklist(steps)}", 3) if steps else ""
    context.session.brief("plan", text, known=True)
    done = sum(step["status"] == "done" for step in steps)
    return Outcome(text_blocks(f"{done} of {len(steps)} done."))


def steps_in(view: View) -> list[tuple[str, str]]:
    """The status and text of each step."""
    lines = view.briefs["plan"].text.splitlines() if "plan" in view.briefs else []
    statuses = {box: status for status, box in _BOXES.items()}
    return [(statuses[line[:3]], line[4:]) for line in lines if line[:3] in statuses]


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
        lasting=True,
        preview=lambda context, steps: Preview(_checklist(steps) or "cleared"),
    )
]
