"""Turn a recorded turn into ordinary cells: the question, the code that worked, and the answer."""

from typing import NamedTuple

from ctx_kernel.answers.catalog import Answers
from ctx_kernel.answers.rendering import renumbered, untraced_line
from ctx_kernel.context.definitions import as_line
from ctx_kernel.errors import CtxError
from ctx_kernel.figures import worked
from ctx_kernel.recordings import definitions, results
from ctx_kernel.replay import plain


class PlainCell(NamedTuple):
    kind: str
    source: str
    run: str = ""  # the run whose outputs belong to this cell
    output: str = ""  # used if the agent's cell no longer shows those outputs


def cells_of(answers: Answers, cell: str) -> list[PlainCell]:
    session = answers.session
    if not (entries := [entry for entry in answers.store.standing if entry.cell == cell]):
        raise CtxError("This cell has no finished turn to make cells of. Run it first.")
    recording, runs, code = entries[-1].recording, entries[-1].runs, []
    for step in recording.steps:
        if use := definitions.use_of(step):  # As plain code, it would hide the definition.
            line = as_line(use.definition) if use.how == "made" else ""
            code += [PlainCell("code", line, output=use.effect)] if line else []
            continue
        if (source := plain.as_python(step)) is None:
            raise CtxError(f"Its step {step.tool} cannot be written as code, so the turn stays.")
        if source:
            run = session.view.runs.get(runs.get(step.run, ""))  # A replay may have given another.
            output = results.excerpt_of(session, run) if run else step.result.excerpt
            shown = ("", "") if step.error else (run.id if run else "", output)
            code.append(PlainCell("code", source, *shown))
    if not code:
        raise CtxError("None of this turn's code is needed again, so there is nothing to insert.")
    question = "\n".join(f"> {line}" for line in plain.inert(recording.prompt).splitlines())
    answer = plain.inert(plain.with_sources_above(worked(recording.answer)))
    if entries[-1].turn and (line := untraced_line(session, renumbered(recording.answer, runs))):
        answer += f"\n\n{plain.inert(line)}"
    if why := answers.status(entries[-1]).why_out_of_date:
        why = plain.inert(plain.with_sources_above(why))
        answer = f"**This answer is out of date.** {why}\n\n{answer}"
    return [PlainCell("markdown", question), *code, PlainCell("markdown", answer)]
