"""Code that never ran, and figures that no run showed, are not an answer."""

import re
from dataclasses import dataclass
from typing import Literal

from ctx_kernel.agent import code_blocks, evidence
from ctx_kernel.agent.session import Session
from ctx_kernel.journal import records as r

MOST_RETURNS = 2
# This only spares a request. In other words or languages, the model is asked if it meant it.
_ASKS_FOR_CODE = re.compile(
    r"\b(?:code|snippet|script|syntax|example|one-liner|c[oó]digo|codice)\b|代码|コード"
    r"|\bwrite\b.{0,30}\b(?:function|class|query|loop)\b|\bhow (?:to|\w+ (?:I|you|we))\b"
    r"|\b(?:not|don['’]t|without) (?:run|execut)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Flaw:
    kind: Literal["unrun code", "unshown figures"]
    for_user: str
    for_model: str

    @property
    def warning(self) -> str:
        """It becomes part of the answer, so that replays, reports and exports keep it."""
        return f"**This answer is unchecked:** {self.for_user}."


def flaw_in(session: Session, answer: str, turn: list[r.Record]) -> Flaw | None:
    """`turn` holds the turn's records so far."""
    calls_tools = session.view.profile.calls_tools
    has_run = any(isinstance(x, r.Ran) and x.origin == "agent" and not x.failed for x in turn)
    block = code_blocks.first_in(answer)
    if block and not (block.after or has_run or _was_meant_to_show(session, turn)):
        return Flaw(
            "unrun code",
            "its code never ran",
            "You replied with code that has not run, so it was not shown. Run it with the "
            "python tool. If the user only wants to see it, give the same answer again.",
        )
    # A small model even miscopies from an output. After a run, a lone digit is likely a count.
    figures = evidence.trace(session, answer, strict=not calls_tools)[1]
    if not (figures := [text for text in figures if len(text) > 1 or not has_run]):
        return None
    # A small model that sees its draft repeats it.
    cure = (
        f"No run showed {'; '.join(figures[:20])}. Compute each figure with the python tool or "
        f"leave it out, then give the whole answer again. You had written:\n{answer}"
        if calls_tools
        else "Use only numbers that an output shows, with their signs. If none shows what you "
        "need, reply with one ```python block that prints it."
    )
    return Flaw(
        "unshown figures",
        "no run showed some of its figures",
        f"You replied, but it was not shown. {cure}",
    )


def returns_in(turn: list[r.Record]) -> list[str]:
    """Why each answer was sent back."""
    reasons = (record.reason for record in turn if isinstance(record, r.Discarded))
    return [reason for reason in reasons if reason in ("unrun code", "unshown figures")]


def asks_for_code(session: Session) -> bool:
    return bool(_ASKS_FOR_CODE.search(session.view.prompts[-1][1]))


def _was_meant_to_show(session: Session, turn: list[r.Record]) -> bool:
    return asks_for_code(session) or "unrun code" in returns_in(turn)
