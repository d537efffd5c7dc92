"""Put recorded turns into the conversation, once each, with no model call."""

from collections.abc import Iterable
from dataclasses import replace

from ctx_kernel.agent import opening
from ctx_kernel.agent.tools.registry import Outcome, ToolContext
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.journal import records as r
from ctx_kernel.journal.sessions import sessions_of
from ctx_kernel.model.catalog import profile_of
from ctx_kernel.replay.answers import renumbered
from ctx_kernel.replay.recording import Step
from ctx_kernel.replay.signing import is_signed
from ctx_kernel.replay.state import Replays
from ctx_kernel.replay.store import Entry

Played = Iterable[tuple[Step, Outcome]]


def add_replay(context: ToolContext, entry: Entry, prompt: str, played: Played) -> Entry:
    if not entry.turn:
        how = "It was replayed from a recording: its code has just run in this kernel."
        return _add_turn(context, entry, prompt, played, how)
    if runs := [run for _, outcome in played for run in outcome.runs]:
        text = f"The code of turn-{entry.turn} has been run again, as {', '.join(runs)}."
        context.session.record(r.Notice("replay", notice(text)))
    return entry


def add_earlier_turns(context: ToolContext, replays: Replays, cell: str) -> None:
    """Those above `cell` that only the file knows. None of their code runs."""
    store = replays.store
    waiting = [entry for entry in store.standing if not entry.turn]
    waiting = [x for x in waiting if (x.cell, x.recording.ask) not in replays.ran]  # sub-agents'
    if waiting and _was_begun_anew(context):
        waiting = [x for x in waiting if not is_signed(x.recording, context.project.root)]
    for each in replays.notebook.cells:
        if each.key == cell:
            break
        for entry in waiting:
            # The prompt will pass for the user's words, so it must be what the cell shows.
            shown = _squeezed(entry.recording.prompt) in _squeezed(
                context.session.gate.mask(each.source, "typed")
            )
            if entry.cell == each.key and shown and replays.notebook.is_open(each.key):
                runs = store.counterparts(entry.recording) | _add_saved_steps(context, entry)
                how = "It is from the saved notebook, and its code has not run in this kernel."
                store.put(
                    _add_turn(context, replace(entry, runs=runs), entry.recording.prompt, [], how)
                )


def _add_turn(context: ToolContext, entry: Entry, prompt: str, played: Played, how: str) -> Entry:
    session = context.session
    if not session.view.profile.model:  # the real one comes with the first request
        profile = profile_of(context.settings.model, {}, {})
        opening.configure(context, replace(profile, budget=context.settings.budget_tokens))
    opening.start_turn(context, entry.cell)
    turn = session.view.turn
    session.record(r.Notice("turn", notice(f"This is turn-{turn}. {how}")))
    session.record(r.Prompted(prompt))
    for step, outcome in played:
        if not outcome.runs:
            continue
        # Another tool may not be loaded in this session, so its result is shown as if read back.
        name, given = (
            ("python", {"code": step.code})
            if step.code
            else ("read_output", {"id": outcome.runs[0]})
        )
        call = {"type": "tool_use", "id": f"replay_{outcome.runs[0]}", "name": name, "input": given}
        session.record(r.Replied([*_words(context, step.said, entry), call]))
        session.record(outcome.as_answer(str(call["id"])))
    answer = "\n\n".join(filter(None, [entry.recording.proposal, entry.recording.answer]))
    session.record(r.Replied(_words(context, answer, entry) or text_blocks("Done.")))
    session.record(r.TurnEnded("answered"))
    return replace(entry, turn=turn)


def _add_saved_steps(context: ToolContext, entry: Entry) -> dict[str, str]:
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


def _words(context: ToolContext, text: str, entry: Entry) -> list[r.Block]:
    return text_blocks(renumbered(text, entry.runs)) if text.strip() else []


def _squeezed(text: str) -> str:
    return " ".join(text.split())
