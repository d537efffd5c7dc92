"""Record which lines of the list of variables an answer rests on, and compare them in a replay.

A model can answer "How many rows?" from that list alone, with no run to cite. The cell does not
show the list, so a recording holds only digests of a variable's name and of its description.
"""

import re

from ctx_kernel.answers import evidence
from ctx_kernel.digest import digest
from ctx_kernel.figures.typed import Figure
from ctx_kernel.journal.records import Ran
from ctx_kernel.recordings.recording import AFTER, BEFORE, Dependency, RecordedResult, Recording
from ctx_kernel.workspace.turn import Turn

Variables = dict[str, str]  # each variable's description, by its name

_NAME = re.compile(r"\b[^\W\d]\w*")
_QUOTED = re.compile(r"'([^']{2,})'")


def dependencies(
    turn: Turn, recording: str, prompt: str, answer: str, before: Variables, after: Variables
) -> list[Dependency]:
    """`before` and `after` are the variables as the turn began and as it ended."""
    findings = evidence.findings(turn.context.session, answer)
    written = evidence.numbers_in(answer)
    parts = (part for x in findings for part in x.parts)
    shown = {x.figure.text for x in parts if x.basis in ("output", "constant")}
    has_runs = bool(shown) or any(isinstance(x, Ran) for x in turn.records)
    unshown = [x for x in written if x.text not in shown]
    named = set(_NAME.findall(f"{prompt}\n{answer}"))

    def is_used(name: str, about: str) -> bool:
        if not has_runs:
            return name in named or _is_quoted(about, answer, written)
        # Any answer names a table's columns, and a lone digit is in many a table's shape.
        value = about.partition(" = ")[2]
        telling = [x for x in unshown if len(x.text) > 1]
        return _is_quoted(about, "", telling) or _is_quoted(value, answer, unshown)

    used = [(BEFORE, name, about) for name, about in before.items() if is_used(name, about)]
    used += [
        (AFTER, name, about)
        for name, about in after.items()
        if about != before.get(name) and (is_used(name, about) or _is_quoted(about, "", unshown))
    ]
    return [
        Dependency(when, "", _digest(recording, name), RecordedResult(_digest(recording, about)))
        for when, name, about in used
        if about != "private" and not about.startswith(("module ", "function(", "class"))
    ]


def names(recording: str, grounds: list[Dependency], before: Variables) -> list[str]:
    """Name the variables, of those that a turn began with, that its answer rests on."""
    wanted = {each.source for each in grounds if each.run == BEFORE}
    return [name for name in before if _digest(recording, name) in wanted]


def mismatches(recording: Recording, before: Variables, after: Variables) -> dict[str, str]:
    """Compare a replay's variables with the recorded ones. The result is as in `Recorded`."""
    found = {}
    for each in (x for x in recording.grounds if x.is_variable):
        variables = before if each.run == BEFORE else after
        name = next((x for x in variables if _digest(recording.id, x) == each.source), "")
        if not name or variables[name] == "private":
            found[f"{each.run} {each.source}"] = ""
        elif _digest(recording.id, variables[name]) != each.result.exact:
            found[f"{each.run} {each.source}"] = name
    return found


def _is_quoted(about: str, answer: str, figures: list[Figure]) -> bool:
    """Whether the description has one of the figures, or a string that the answer has."""
    return evidence.shows_any(_NAME.sub("", about), figures) or any(
        re.search(rf"(?<!\w){re.escape(text)}(?!\w)", answer, re.IGNORECASE)
        for text in _QUOTED.findall(about)
    )


def _digest(recording: str, text: str) -> str:
    return digest(f"{recording} {text}")
