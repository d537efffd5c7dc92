"""Tools with which the agent looks after its own window."""

from ctx_kernel.context import snip as snipping
from ctx_kernel.context.items import text_blocks
from ctx_kernel.context.view import SCRATCHPAD_FACTS
from ctx_kernel.journal.records import ScratchpadEntry
from ctx_kernel.workspace.tools.registry import COUNT, TEXT, Outcome, Tool, ToolContext


def snip(context: ToolContext, first_turn: int, last_turn: int) -> Outcome:
    cut = snipping.snip(context.session.view, int(first_turn), int(last_turn), by_agent=True)
    return Outcome(text_blocks(context.session.rewrite(context.user, cut)))


def scratchpad(context: ToolContext, fact: str) -> Outcome:
    session = context.session
    session.record(ScratchpadEntry(" ".join(fact.split())))
    return Outcome(text_blocks(f"Kept ({len(session.view.scratchpad)} of {SCRATCHPAD_FACTS})."))


TOOLS = [
    Tool(
        "snip",
        "Drop a range of finished turns from view to free context, when their work no longer "
        "matters. The user's prompts stay, and the rest remains searchable.",
        snip,
        required={"first_turn": COUNT, "last_turn": COUNT},
    ),
    Tool(
        "scratchpad",
        "Note one short fact that must survive when this session's history is summarised. "
        f"The newest {SCRATCHPAD_FACTS} are kept.",
        scratchpad,
        required={"fact": TEXT | {"maxLength": 240}},
        lasting=True,
    ),
]
