"""Bring a recorded answer up to date: decide what a replay hands over to the model.

A refresh is a replay and then, only if that calls for it, a turn of the model's. The new recording
has the steps of both. After a mend that did not work, there is no new recording.
"""

from dataclasses import dataclass, replace

from ctx_kernel.answers.catalog import Answers
from ctx_kernel.answers.claims import without_citations
from ctx_kernel.plugins.definitions.keeper import Keeper
from ctx_kernel.recordings import definitions, results
from ctx_kernel.recordings.recording import Recording, Step
from ctx_kernel.recordings.store import CellRecording
from ctx_kernel.replay.player import StepFailed
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.workspace import TurnRequest

_OPENING = (
    "This is turn-{turn}. The user is refreshing the notebook on new data. The recorded code for "
    "this question has just run again{runs}.\n\nThe question:\n{prompt}\n\n"
    "The earlier answer, on the old data:\n{answer}\n\n"
)
_REWRITE = (
    "Write the whole answer anew from the new outputs, with no new code. Keep its language and "
    "form, but let each figure and conclusion follow the new data, and name the new runs. The "
    "user will see the two side by side, so do not compare them or quote old figures. If the code "
    "no longer answers the question, as when it names something that was picked from the old "
    "data, say so plainly."
)
_MEND = (
    "{run} failed. Find out why, and go on from there with code that works on the new data. The "
    "steps before it have run, so do not repeat them. Then answer the question in the language and "
    "form of the earlier answer, and end with one sentence on what you had to mend."
)


@dataclass(frozen=True)
class Refresh:
    """What a replay hands over to the model."""

    earlier: Recording
    steps: list[Step]  # with their new runs and results
    unmade: list[Step]  # the step that failed and those after it, for which a mend must stand in
    grounds: list[str]  # the other runs that the earlier answer rested on, as they are now
    variables: dict[str, str]  # as they were before the replay
    request: TurnRequest


def unusable_definition(keeper: Keeper, recording: Recording) -> str:
    """Say which definition only the user can settle. Until then, no new answer would be current."""
    shared = keeper.workspace.answers.store.shared
    for name in _definitions_of(recording):
        if not (now := keeper.in_force.get(name)):
            continue
        is_behind = now.shared and shared.get(name, now.version) != now.version
        if is_behind or not keeper.is_approved(now):
            return (
                f"the definition of {name} is unsettled or waits for your approval. "
                "See `%context rules`"
            )
    return ""


def obstacle(answers: Answers, entry: CellRecording) -> str:
    """Say why a replay's outputs are no basis for a new answer, or nothing if they are."""
    latest = [answers.store.latest(run).id for run in entry.runs.values()]
    if "" in entry.mismatches.values():
        return "one of its steps did not run"
    if any(answers.store.mismatch(x.cell) == "" for x in entry.recording.grounds):
        return "it rests on a step of another answer, which failed or did not run"
    rules, used = answers.session.view.rules, _definitions_of(entry.recording)
    if gone := next((name for name in used if name not in rules.definitions), ""):
        return f"it uses {gone}, which has been withdrawn. Ask it anew"
    if stale := next((run for run in latest if run in answers.lineage.stale_runs), ""):
        return f"{stale}, which it rests on, is stale. Refresh the notebook from its top"
    return ""


def hand_over(
    answers: Answers,
    entry: CellRecording,
    variables: dict[str, str],
    failure: StepFailed | None = None,
) -> Refresh:
    session, recording = answers.session, entry.recording
    reached = recording.steps.index(failure.step) if failure else len(recording.steps)
    steps = [_as_made(session, step, entry.runs) for step in recording.steps[:reached]]
    dependencies = (x.run for x in recording.grounds if x.run in entry.runs and not x.is_history)
    grounds = [answers.store.latest(entry.runs[run]).id for run in dependencies]
    made = [step.run for step in steps if step.run]
    task = _REWRITE
    if failure:
        made += [failure.run] if failure.run else []
        task = _MEND.format(run=failure.run or f"A call to {failure.step.tool}")
        if rest := [step.code for step in recording.steps[reached + 1 :] if step.code]:
            task += " This recorded code came after it, and has not run:\n\n" + "\n\n".join(rest)
        # What it did before the error is part of the state from which the mended steps go on.
        if any(trace.writes for trace in session.view.traces if trace.run == failure.run != ""):
            steps.append(_as_made(session, failure.step, entry.runs))
    opening = _OPENING.format(
        turn=session.view.turn + 1,
        runs=f", as {', '.join(made)}" if made else "",
        prompt=recording.prompt,
        answer=without_citations(recording.answer),
    )
    request = TurnRequest(
        "Mend the step, and answer again." if failure else "Bring that answer up to date.",
        remark=opening + task,
        outputs=(*grounds, *made),
        takes_steps=bool(failure),
    )
    return Refresh(recording, steps, recording.steps[reached:], grounds, variables, request)


def _definitions_of(recording: Recording) -> list[str]:
    return [x.definition.name for x in definitions.uses_in(recording) if x.how in ("made", "used")]


def _as_made(session: Session, step: Step, runs: dict[str, str]) -> Step:
    """The model's words before the step are dropped, since they spoke of the old data."""
    if step.run not in runs:
        return replace(step, run="", said="")
    run = session.view.runs[runs[step.run]]
    step = replace(step, run=run.id, said="", error=run.error)
    if not step.result.exact:
        return step
    result = results.result_of(session, run, with_excerpt=not step.only_looks)
    return replace(step, error_line=results.error_line_of(session, run), result=result)
