"""Check an answer for code that never ran, figures that nothing supports, and unused terms."""

import re
from dataclasses import dataclass
from typing import Literal

from ctx_kernel.answers import evidence
from ctx_kernel.context.calling import fences, terms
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
_CODE_MARKS = re.compile(r"`+|^[ \t]+", re.MULTILINE)


@dataclass(frozen=True)
class Flaw:
    kind: Literal["unrun code", "unshown figures", "unused term"]
    for_user: str
    for_model: str = ""  # Without this, the answer is not sent back.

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
        return _miscopied(session, answer, turn) or _unused_term(session, turn)
    return _unsupported(session, answer)


def returns_in(turn: list[r.Record]) -> list[str]:
    """List the reason for each answer that was sent back in this turn."""
    reasons = (record.reason for record in turn if isinstance(record, r.Discarded))
    return [reason for reason in reasons if reason in ("unrun code", "unshown figures")]


def asks_for_code(session: Session) -> bool:
    return bool(_ASKS_FOR_CODE.search(session.view.prompts[-1][1]))


def _unsupported(session: Session, answer: str) -> Flaw | None:
    """One figure that is traced is enough. The others are marked, which costs no request."""
    found = [x for x in evidence.findings(session, answer) if not x.figure.may_be_year]
    # A lone digit, a doubtful match and a sum on the question's numbers are not worth a request.
    excused = (x for x in found if x.basis == "chance" or (x.figure.sum and x.basis == "question"))
    lacking = {x.figure for x in found if x.is_marked} - {x.figure for x in excused}
    named = sorted({x.sum.arithmetic if x.sum else x.text for x in lacking if x.sum or x.text[1:]})
    if not named or any(x.is_traced for x in found):
        return None
    return Flaw(
        "unshown figures",
        "no current output supports its figures",
        "You replied, but it was not shown. No current output supports "
        f"{'; '.join(named[:_MOST_NAMED])}. A stale or replaced output does not count, nor a "
        "step that prints only literals. Compute each figure from the data, write it as "
        "{{arithmetic:format}} on numbers that an output shows, or leave it out. Then give the "
        f"whole answer again. You had written:\n{answer}",
    )


def _miscopied(session: Session, answer: str, turn: list[r.Record]) -> Flaw | None:
    """A small model miscopies, hides guesses in code, and repeats old results for new questions."""
    own = {x.id for x in turn if isinstance(x, r.Ran)}
    # A refresh is about the runs that its notice names.
    own.update(*(x.runs for x in turn if isinstance(x, r.Notice) and x.topic == "turn"))
    earlier = {x.id for x in session.view.runs.values() if not (x.cell or x.id in own)}
    found = evidence.findings(session, _CODE_MARKS.sub("", answer), earlier, checks_all=True)
    figures = [x.figure.text for x in found if x.basis in ("none", "outdated")]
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


def _unused_term(session: Session, turn: list[r.Record]) -> Flaw | None:
    """Sent back, a small model writes the same code again, so the user is only warned."""
    view, runs = session.view, _successful_runs(turn)
    code = " ".join(session.store.excerpt(run.id, run.output_start).source for run in runs)
    question = terms.question_in(view.items) if runs else ""
    asked = terms.named_in(question, view.rules, view.variables or {})
    if unused := " or ".join(x.name for x in asked if x.name not in re.findall(r"\w+", code)):
        return Flaw("unused term", f"its code does not use {unused}, which the question names")
    return None


def _was_meant_to_show(session: Session, turn: list[r.Record]) -> bool:
    return asks_for_code(session) or "unrun code" in returns_in(turn)


def _successful_runs(turn: list[r.Record]) -> list[r.Ran]:
    return [x for x in turn if isinstance(x, r.Ran) and x.origin == "agent" and not x.failed]


def _was_refused(turn: list[r.Record]) -> bool:
    """Whether the latest step was declined, and the user has not said what to do instead."""
    latest = next((x for x in reversed(turn) if isinstance(x, r.Answered | r.Prompted)), None)
    return isinstance(latest, r.Answered) and latest.declined
