"""Tell a mend that worked from one that gave up, which must not replace the recorded steps.

A model that gives up still answers, and may first have looked at the data with steps that
succeed. So the new work is held against the old. In doubt the old steps stay, since a mend can be
paid for again and lost code cannot be had back.
"""

import re

from ctx_kernel.answers import evidence
from ctx_kernel.recordings.definitions import use_of
from ctx_kernel.recordings.recording import Step
from ctx_kernel.replay.refreshing import Refresh
from ctx_kernel.replay.steps import holds_secret
from ctx_kernel.session.session import Session

_WORD = re.compile(r"\w+")
_IN_ANY_STEP = {"print", "display", "import", "as"}


def has_worked(
    session: Session, refresh: Refresh, done: list[Step], cells: list[str], answer: str
) -> bool:
    """`done` has the steps that the mend took, and `cells` the sources that it edited or ran."""
    new = [*(_text_of(step) for step in done if not step.error), *cells]
    if not new or any(map(holds_secret, done)):
        return False
    if not any(_takes_up("\n".join(new), _text_of(step)) for step in refresh.unmade):
        return False
    shown = "\n".join(step.result.excerpt for step in refresh.unmade)
    if not evidence.shows_any(shown, evidence.numbers_in(refresh.earlier.answer)):
        return True
    found = evidence.findings(session, answer, checks_all=True)
    # "The file has 0 rows" is traced too.
    return any(y.basis == "output" and y.figure.size for x in found for y in x.parts)


def _takes_up(new: str, old: str) -> bool:
    """Whether new code has at least half of the words of the old."""
    words = set(_WORD.findall(old)) - _IN_ANY_STEP
    return 2 * len(words.intersection(_WORD.findall(new))) >= len(words)


def _text_of(step: Step) -> str:
    if use := use_of(step):
        return f"{use.definition.name} {use.definition.code}"
    return "\n".join(map(str, step.input.values()))
