"""Turn a recorded turn into ordinary cells: the question, the code that worked, and the answer."""

from typing import NamedTuple

from ctx_kernel.errors import CtxError
from ctx_kernel.recordings.store import RecordingStore
from ctx_kernel.replay import plain


class PlainCell(NamedTuple):
    kind: str
    source: str
    run: str = ""  # the run whose outputs belong to this cell
    output: str = ""  # used if the agent's cell no longer shows those outputs


def cells_of(store: RecordingStore, cell: str) -> list[PlainCell]:
    if not (entries := [entry for entry in store.standing if entry.cell == cell]):
        raise CtxError("This cell has no finished turn to make cells of. Run it first.")
    recording, runs, code = entries[-1].recording, entries[-1].runs, []
    for step in recording.steps:
        if (source := plain.as_python(step)) is None:
            raise CtxError(f"Its step {step.tool} cannot be written as code, so the turn stays.")
        if source:
            shown = ("", "") if step.error else (runs.get(step.run, ""), step.result.excerpt)
            code.append(PlainCell("code", source, *shown))
    if not code:
        raise CtxError("None of this turn's code is needed again, so there is nothing to insert.")
    question = "\n".join(f"> {line}" for line in plain.inert(recording.prompt).splitlines())
    answer = plain.inert(plain.with_sources_above(recording.answer))
    return [PlainCell("markdown", question), *code, PlainCell("markdown", answer)]
