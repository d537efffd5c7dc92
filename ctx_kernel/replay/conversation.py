"""Begin a turn for a recording, so that a model can later build on it."""

from dataclasses import replace
from itertools import takewhile

from ctx_kernel.answers.rendering import renumbered
from ctx_kernel.journal.sessions import sessions_of
from ctx_kernel.model.catalog import profile_of
from ctx_kernel.recordings.recording import Recording
from ctx_kernel.recordings.signing import is_signed
from ctx_kernel.recordings.store import CellRecording
from ctx_kernel.replay.state import Replays
from ctx_kernel.workspace import opening
from ctx_kernel.workspace.tools.registry import ToolContext
from ctx_kernel.workspace.turn import Turn
from ctx_kernel.workspace.workspace import TurnRequest, Workspace
from memdir.text import one_line


def begin(workspace: Workspace, context: ToolContext, request: TurnRequest, how: str) -> Turn:
    """`how` tells a later model where the turn came from."""
    if not context.session.view.profile.model:  # The real one comes with the first request.
        profile = profile_of(context.settings.model, {}, {})
        opening.configure(context, replace(profile, budget=context.settings.budget_tokens))
    remark = f"This is turn-{context.session.view.turn + 1}. {how}"
    return workspace.begin(context, replace(request, remark=remark))


def reply_of(recording: Recording, runs: dict[str, str]) -> str:
    return renumbered("\n\n".join(filter(None, [recording.proposal, recording.answer])), runs)


def add_earlier_turns(context: ToolContext, replays: Replays, cell: str) -> None:
    """Add the turns above `cell` that only the saved notebook knows. None of their code runs."""
    workspace, store = replays.workspace, replays.workspace.answers.store
    waiting = [entry for entry in store.standing if not entry.turn]
    # A prompt that went to a sub-agent has run here, though it has no turn.
    waiting = [x for x in waiting if (x.cell, x.recording.ask) not in replays.ran]
    if waiting and _was_begun_anew(context):
        waiting = [x for x in waiting if not is_signed(x.recording, context.project.root)]
    above = takewhile(lambda each: each.key != cell, workspace.notebook.cells)
    for each in (x for x in above if workspace.notebook.is_open(x.key)):
        for entry in (x for x in waiting if x.cell == each.key):
            # The prompt will pass for the user's words, so it must be what the cell shows.
            prompt = entry.recording.prompt
            if one_line(prompt) not in one_line(context.session.mask(each.source, "typed")):
                continue
            runs = store.counterparts(entry.recording) | _add_saved_steps(context, entry)
            how = "It is from the saved notebook, and its code has not run in this kernel."
            turn = begin(workspace, context, TurnRequest(prompt, entry.cell), how)
            with turn.ending():
                turn.answer(reply_of(entry.recording, runs))
            store.put(replace(entry, runs=runs, turn=turn.number))


def _add_saved_steps(context: ToolContext, entry: CellRecording) -> dict[str, str]:
    runs = {}
    for number, step in enumerate(entry.recording.steps):
        if step.code:
            output = {"output_type": "stream", "name": "stdout", "text": step.result.excerpt}
            part = entry.recording.key_of(step) + ("" if step.run else f" {number}")
            run = context.session.record_run("saved", entry.cell, step.code, [output], part)
            runs[step.run] = run.id
    return runs


def _was_begun_anew(context: ToolContext) -> bool:
    """After `%context new`, the user's own earlier turns are meant to stay out."""
    ours = context.session.folder
    others = (folder for folder in sessions_of(context.project) if folder.path != ours.path)
    return any(folder.identity.notebook == ours.identity.notebook for folder in others)
