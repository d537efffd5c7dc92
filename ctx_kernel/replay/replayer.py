"""Replay one recording in the running cell, from the first question to the footer."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ctx_kernel.answers import rendering
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.bundles import Output
from ctx_kernel.recordings.recording import Recording, parse, recordings_in
from ctx_kernel.recordings.store import CellRecording
from ctx_kernel.replay import conversation, listed, looks, questions, refreshing
from ctx_kernel.replay.differences import show_differences, what_moved
from ctx_kernel.replay.player import StepFailed, play
from ctx_kernel.replay.state import Replays
from ctx_kernel.user import Display
from ctx_kernel.workspace.tools.registry import Registry, ToolContext
from ctx_kernel.workspace.turn import Turn
from ctx_kernel.workspace.workspace import TurnRequest


class Replayer:
    def __init__(self, replays: Replays, user: Display, prompt: str, yes: bool) -> None:
        self._replays, self._workspace = replays, replays.workspace
        self._answers = replays.workspace.answers
        self._user, self._prompt, self._yes = user, prompt, yes
        self.refresh: refreshing.Refresh | None = None  # what the replay has left to the model

    @cached_property
    def context(self) -> ToolContext:
        context = self._workspace.context(self._user)
        tools = Registry(
            [*context.tools, self._replays.task_tool, self._replays.defining.replay_tool]
        )
        return replace(context, tools=tools, replaying=True)

    def offer(self, entry: CellRecording) -> bool:
        """Replay or show the recording. Return False if the model is to be asked."""
        replays, asked = self._replays, (entry.cell, entry.recording.ask)
        only_plans = self._workspace.settings.approval == "plan" and not self._yes
        try:
            choice = questions.what_to_do(replays, self._user, asked)
            if choice == "anew":
                return False
            if self._answers.store.is_taken_back(entry):
                how = "Nothing ran. Add --fresh to ask it anew"
            elif choice == "skip":
                how = "Skipped: nothing ran, and this is the recorded answer"
                self._user.show_earlier_exhibits(self._saved_outputs(entry))
            elif only_plans and entry.recording.steps:
                questions.show_steps(self._user.show_code, entry.recording, "recorded")
                how = "Not replayed, because approval is 'plan'. This is the recorded answer"
            else:
                entry = self._approved(entry)
                entry = self._refreshed(entry) if choice == "refresh" else self._played(entry)
                how = "Replayed, with no model call"
                replays.ran.add(asked)
                if self.refresh:
                    return False
                show_differences(self._answers, self._user, entry)
        except BaseException:
            # Running the cell has wiped its outputs, and the recording must not go with them.
            entry = self._answers.store.entries.get(asked, entry)
            self._show(entry, "The replay did not finish. This is the recorded answer")
            raise
        self._show(entry, how)
        if choice == "refresh" and (saved := self._saved_predecessor(entry)):
            self._user.show(what_moved(saved, entry.recording))
        replays.run_all.note_replay()
        return True

    def show_unplayed(self, entry: CellRecording, how: str) -> None:
        self._user.end_stream(keep=False)
        self._user.show_earlier_exhibits(self._saved_outputs(entry))
        self._show(entry, how)

    def _saved_outputs(self, entry: CellRecording) -> list[Output]:
        saved = self._workspace.notebook.saved
        return next((cell.outputs for cell in saved if cell.key == entry.cell), [])

    def _saved_predecessor(self, entry: CellRecording) -> Recording | None:
        """A refresh that was cut short leaves new answers in the journal, and old in the file."""
        now = entry.recording
        with suppress(CtxError):
            saved = map(parse, recordings_in(self._saved_outputs(entry)))
            return next((x for x in saved if x.ask == now.ask and x.is_older_than(now)), None)
        return None

    def _refreshed(self, entry: CellRecording) -> CellRecording:
        answers, before = self._answers, self._workspace.variables()
        failure = None
        try:
            entry = self._played(entry)
        except StepFailed as error:
            entry, failure = answers.store.entries[entry.cell, entry.recording.ask], error
        if not (failure or answers.status(entry).why_out_of_date):
            return entry
        obstacle = refreshing.unusable_definition(self._replays.defining.keeper, entry.recording)
        if obstacle := obstacle or ("" if failure else refreshing.obstacle(answers, entry)):
            self._user.tell(f"Not refreshed, because {obstacle}.")
            return entry
        self.refresh = refreshing.hand_over(answers, entry, before, failure)
        if failure:
            self._user.tell("A recorded step failed on the new data, so the agent is mending it.")
        return entry

    def _approved(self, entry: CellRecording) -> CellRecording:
        project, is_auto = self._workspace.project.root, self._workspace.settings.approval == "auto"
        if not is_auto and questions.needs_approval(entry.recording, project):
            questions.approve(self._replays, self._user, entry, project)
        return self._answers.store.entries[entry.cell, entry.recording.ask]

    def _played(self, entry: CellRecording) -> CellRecording:
        recording, turn = entry.recording, self._begin(entry)
        turn.approval.trusts_code = True
        if recording.id in self._replays.just_approved:
            self._replays.just_approved.remove(recording.id)
            turn.approval.mode = "auto"
        runs = entry.runs | self._answers.store.counterparts(recording)
        workspace, has_variables = self._workspace, any(x.is_variable for x in recording.grounds)
        before = workspace.variables() if has_variables else {}
        # A step counts as unchecked until it has been made, in case the replay stops before it.
        mismatches = {recording.key_of(step): "" for step in recording.steps if step.result.exact}
        try:
            with turn.ending():
                for step in recording.steps:
                    if play(turn, self._user, step, runs):
                        mismatches.pop(recording.key_of(step), None)
                if recording.proposal:
                    self._user.show_code("proposed", recording.proposal)
                turn.answer(conversation.reply_of(recording, runs))
            entry = replace(entry, turn=turn.number)
        finally:
            after = workspace.variables() if has_variables else {}
            mismatches |= listed.mismatches(recording, before, after)
            looks.trace(turn, listed.names(recording.id, recording.grounds, before))
            self._answers.new.discard(recording.id)
            self._answers.store.put(entry := replace(entry, runs=runs, mismatches=mismatches))
            self._answers.review()
        return entry

    def _begin(self, entry: CellRecording) -> Turn:
        workspace, request = self._workspace, TurnRequest(self._prompt, entry.cell, yes=self._yes)
        # A turn that was rewound here is a new one if a colleague has brought it back.
        if entry.turn and entry.turn not in workspace.session.view.rewound_turns:
            return workspace.rerun(self.context, request, entry.turn)
        how = "It was replayed from a recording: its code has just run in this kernel."
        return conversation.begin(workspace, self.context, request, how)

    def _show(self, entry: CellRecording, how: str) -> None:
        session, recording = self._workspace.session, entry.recording
        runs = entry.runs or self._answers.store.counterparts(recording)
        answer = rendering.renumbered(recording.answer, runs)
        # Its figures cannot be looked for in outputs that this session never had.
        has_all = entry.turn and not any(session.view.runs[x].withheld for x in runs.values())
        bundle = self._answers.rendered(answer, bool(has_all))
        self._answers.show(self._user, recording.id, bundle, recording.as_metadata())
        turn = [f"turn {entry.turn}"] if entry.turn else []
        origin = f"recorded {recording.date} from {recording.model}"
        self._user.tell(" · ".join([how, *turn, origin]))
