"""Check an answer for code that never ran, and for figures that no run showed."""

import re
from dataclasses import dataclass
from typing import Literal

from ctx_kernel.answers import evidence
from ctx_kernel.context.calling import fences
from ctx_kernel.digest import digest
from ctx_kernel.journal import records as r
from ctx_kernel.session.session import Session

MOST_RETURNS = 2
# This only spares a request. In other words or languages, the model is asked if it meant it.
_ASKS_FOR_CODE = re.compile(
    r"\b(?:show|give|write|what['’]?s|what is)\b(?: \w+){0,3} (?:(?:the|a|an|some|python) )"
    r"(?:code|snippet|script|syntax|one-liner|function|class|query|loop)\b"
    r"|\bhow (?:to|(?:do|can|would) I)\b|\b(?:not|don['’]t|without) (?:run|execut)",
    re.IGNORECASE,
)
_CONVENTIONS = ("0.05", "0.01", "95%", "99%")  # thresholds that a statistical answer names
_MOST_NAMED = 20


@dataclass(frozen=True)
class Flaw:
    kind: Literal["unrun code", "unshown figures"]
    for_user: str
    for_model: str

    @property
    def warning(self) -> str:
        """The warning becomes part of the answer, so that replays and exports keep it."""
        return f"**This answer is unchecked:** {self.for_user}."


def step_in(text: str, turn: list[r.Record]) -> fences.CodeBlock | None:
    """Find a reply's code block that may be meant to run. `turn` is the turn's records so far."""
    block = fences.first_in(text)
    if not block or _was_refused(turn):
        return None
    done = {run.source_digest for run in _successful_runs(turn)}
    # An answer may quote the code that gave it, or put its result between fences.
    return None if digest(block.code) in done or (done and not block.is_labelled) else block


def flaw_in(
    session: Session, answer: str, turn: list[r.Record], may_lack_tools: bool = False
) -> Flaw | None:
    has_run = bool(_successful_runs(turn))
    block = step_in(answer, turn)
    # Words after the code explain it, unless the model may have meant it as a call.
    is_explained = block and block.after and not may_lack_tools
    if block and not (is_explained or has_run or _was_meant_to_show(session, turn)):
        return Flaw(
            "unrun code",
            "its code never ran",
            "You replied with code that has not run, so it was not shown. Run it with the "
            "python tool. If the user only wants to see it, give the same answer again.",
        )
    if session.view.style.is_for_small_models:
        return _miscopied(session, answer, turn)
    return _unsupported(session, answer)


def returns_in(turn: list[r.Record]) -> list[str]:
    """List the reason for each answer that was sent back in this turn."""
    reasons = (record.reason for record in turn if isinstance(record, r.Discarded))
    return [reason for reason in reasons if reason in ("unrun code", "unshown figures")]


def asks_for_code(session: Session) -> bool:
    return bool(_ASKS_FOR_CODE.search(session.view.prompts[-1][1]))


def _unsupported(session: Session, answer: str) -> Flaw | None:
    failures = [x for x in evidence.findings(session, answer) if x.fails]
    if not failures:
        return None
    unshown = dict.fromkeys(x.claim.figure.text for x in failures if not x.claim.cited)
    problems = [f"No run showed {'; '.join(list(unshown)[:_MOST_NAMED])}."] if unshown else []
    miscited = dict.fromkeys(_miscitation(x) for x in failures if x.claim.cited)
    problems += list(miscited)[:_MOST_NAMED]
    return Flaw(
        "unshown figures",
        "some of its figures are not in the runs that it cites"
        if miscited
        else "no run showed some of its figures",
        f"You replied, but it was not shown. {' '.join(problems)} Compute each figure with the "
        "python tool, correct it or its citation, or leave it out. Then give the whole answer "
        f"again. You had written:\n{answer}",
    )


def _miscitation(finding: evidence.Finding) -> str:
    figure, cited = finding.claim.figure, " or ".join(finding.claim.cited)
    hint = f", though {finding.run} has such a number" if finding.run else ""
    return f"{figure.sign}{figure.text} is not in {cited}{hint}."


def _miscopied(session: Session, answer: str, turn: list[r.Record]) -> Flaw | None:
    """Check a small model's figures. It cites no runs, and even miscopies from an output."""
    figures = evidence.found_nowhere(session, answer, turn)
    if _successful_runs(turn):  # A lone digit is then likely to be a count.
        figures = [text for text in figures if len(text) > 1 and text not in _CONVENTIONS]
    if not figures:
        return None
    # The model is not shown its draft, which it would repeat.
    return Flaw(
        "unshown figures",
        "no run for this question showed some of its figures",
        "You replied, but it was not shown. Use only numbers that an output shows, with their "
        "signs. If none shows what you need, reply with one ```python block that prints it.",
    )


def _was_meant_to_show(session: Session, turn: list[r.Record]) -> bool:
    return asks_for_code(session) or "unrun code" in returns_in(turn)


def _successful_runs(turn: list[r.Record]) -> list[r.Ran]:
    return [x for x in turn if isinstance(x, r.Ran) and x.origin == "agent" and not x.failed]


def _was_refused(turn: list[r.Record]) -> bool:
    """Whether the latest step was declined, and the user has not said what to do instead."""
    latest = next((x for x in reversed(turn) if isinstance(x, r.Answered | r.Prompted)), None)
    return isinstance(latest, r.Answered) and latest.declined
