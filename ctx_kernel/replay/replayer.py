"""Replay one recording in the running cell, from the first question to the footer."""

from dataclasses import replace
from functools import cached_property

from ctx_kernel.agent import evidence
from ctx_kernel.agent.agent import Request
from ctx_kernel.agent.approval import Approval
from ctx_kernel.agent.subagents import repeat
from ctx_kernel.agent.tools.registry import Registry, ToolContext
from ctx_kernel.journal.bundles import Output
from ctx_kernel.replay import answers, conversation, questions
from ctx_kernel.replay.differences import show_differences
from ctx_kernel.replay.player import Player
from ctx_kernel.replay.protocols import Display
from ctx_kernel.replay.state import Replays
from ctx_kernel.replay.store import Entry


class Replayer:
    def __init__(self, replays: Replays, user: Display, prompt: str, yes: bool) -> None:
        self._replays = replays
        self._user, self._prompt, self._yes = user, prompt, yes

    @cached_property
    def context(self) -> ToolContext:
        replays = self._replays
        context = replays.agent.context(replays.session, replays.kernel, self._user)
        tools = Registry([*context.tools, repeat.tool(replays.tasks.host)])
        return replace(context, tools=tools, replaying=True)

    def offer(self, entry: Entry) -> bool:
        """False if the user would rather ask the model."""
        replays, asked = self._replays, (entry.cell, entry.recording.ask)
        only_plans = self._replays.settings.approval == "plan" and not self._yes
        try:
            choice = questions.what_to_do(replays, self._user, asked)
            if choice == "anew":
                return False
            if replays.store.is_taken_back(entry):
                how = "Nothing ran. Add --fresh to ask it anew"
            elif choice == "skip":
                how = "Skipped: nothing ran, and this is the recorded answer"
                self._user.show_earlier_exhibits(self._saved_outputs(entry))
            elif only_plans and entry.recording.steps:
                questions.show_steps(self._user.show_code, entry.recording, "recorded")
                how = "Not replayed, because approval is 'plan'. This is the recorded answer"
            else:
                entry = self._approved(entry)
                entry, how = self._played(entry), "Replayed, with no model call"
                replays.ran.add(asked)
        except BaseException:
            # Running the cell has wiped its outputs, and the recording must not go with them.
            self._show(entry, "The replay did not finish. This is the recorded answer")
            raise
        self._show(entry, how)
        replays.since_replay.clear()
        return True

    def show_unplayed(self, entry: Entry, how: str) -> None:
        self._user.end_stream(keep=False)
        self._user.show_earlier_exhibits(self._saved_outputs(entry))
        self._show(entry, how)

    def _saved_outputs(self, entry: Entry) -> list[Output]:
        saved = self._replays.notebook.saved
        return next((cell.outputs for cell in saved if cell.key == entry.cell), [])

    def _approved(self, entry: Entry) -> Entry:
        project, is_auto = self._replays.project.root, self._replays.settings.approval == "auto"
        if not is_auto and questions.needs_approval(entry.recording, project):
            questions.approve(self._replays, self._user, entry, project)
        return self._replays.store.entries[entry.cell, entry.recording.ask]

    def _played(self, entry: Entry) -> Entry:
        replays, recording = self._replays, entry.recording
        if entry.turn in replays.session.view.rewound_turns:  # and a colleague brought it back
            entry = replace(entry, turn=0)
        approval = self._replays.agent.approval(Request("", yes=self._yes))
        if recording.id in replays.just_approved:
            replays.just_approved.remove(recording.id)
            approval = Approval("auto")
        runs = entry.runs | replays.store.counterparts(recording)
        player = Player(self.context, self._user, approval, runs, is_new=not entry.turn)
        for step in recording.steps:
            player.play(step)
        if recording.proposal:
            self._user.show_code("proposed", recording.proposal)
        entry = replace(entry, runs=player.runs)
        entry = conversation.add_replay(self.context, entry, self._prompt, player.played)
        replays.store.put(entry)
        replays.review()
        show_differences(replays, self._user, entry)
        return entry

    def _show(self, entry: Entry, how: str) -> None:
        session, recording = self._replays.session, entry.recording
        runs = entry.runs or self._replays.store.counterparts(recording)
        answer = answers.renumbered(recording.answer, runs)
        # Its figures cannot be looked for in outputs that this session never had.
        untraced = evidence.trace(session, answer)[1] if entry.turn else []
        bundle = answers.shown(session, answer, untraced, self._replays.cell_id_of)
        self._replays.show_answer(self._user, recording.id, bundle, recording.as_metadata())
        turn = [f"turn {entry.turn}"] if entry.turn else []
        origin = f"recorded {recording.date} from {recording.model}"
        self._user.tell(" · ".join([how, *turn, origin]))
