"""Run an agent cell: replay its recording if it has one, or else record the model's turn."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any

from ctx_kernel import markup
from ctx_kernel.answers import evidence
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.plugins.definitions.uses import with_definitions
from ctx_kernel.plugins.memory.store import readable
from ctx_kernel.plugins.subagents import report
from ctx_kernel.plugins.subagents.child import Child
from ctx_kernel.plugins.subagents.plugin import Subagents
from ctx_kernel.privacy.reports import why_private
from ctx_kernel.recordings.recording import (
    FILE_LOOKS,
    Damaged,
    Dependency,
    RecordedResult,
    Recording,
    Step,
    ask_of,
    new_id,
)
from ctx_kernel.recordings.signing import signed
from ctx_kernel.recordings.store import CellRecording
from ctx_kernel.replay import listed, looks, mending, steps
from ctx_kernel.replay.conversation import add_earlier_turns
from ctx_kernel.replay.differences import what_moved
from ctx_kernel.replay.refreshing import Refresh
from ctx_kernel.replay.repeating import Repeating
from ctx_kernel.replay.replayer import Replayer
from ctx_kernel.replay.state import Replays
from ctx_kernel.user import Display
from ctx_kernel.workspace.turn import Turn
from memdir import MemoryDir
from memdir.text import one_line, shorten

Shown = tuple[markup.Bundle, dict[str, Any]]  # an answer, and the metadata for its output

_HOLDS_SECRET = "Not recorded for replay: a step holds a credential. Read it from the environment."
_NOT_MENDED = (
    "Not refreshed, because no new step was seen to do the work of the one that failed. Refresh "
    "again once the cause is mended, or add --fresh. This is the earlier answer, with its steps"
)


@dataclass(frozen=True)
class _Seen:
    """What a turn was shown, besides the results of its own code."""

    looks: list[Step] = field(default_factory=list)
    runs: list[str] = field(default_factory=list)  # attached cells, web pages and the like
    variables: list[Dependency] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)  # the ids of those that it repeats


class AgentCell:
    def __init__(
        self,
        replays: Replays,
        user: Display,
        cell: Cell,
        prompt: str,
        options: dict[str, list[str]],
    ) -> None:
        self._replays, self._user, self._prompt = replays, user, prompt
        self._session, self._answers = replays.workspace.session, replays.workspace.answers
        self._id = new_id()  # of the recording that this run may make
        self.key, self._is_shown = cell.key, False
        self.refresh: Refresh | None = None  # what a replay has left to the model
        repetition = replays.repetition(cell, prompt)
        only_plans = replays.workspace.settings.approval == "plan" and "--yes" not in options
        self._ask_as_written = ask_of(prompt, options, repetition)
        plan: dict[str, list[str]] = {"--plan": []} if only_plans else {}
        self._ask = ask_of(prompt, options | plan, repetition)

    @property
    def is_open(self) -> bool:
        return self._answers.notebook.is_open(self.key)

    def replay(self, yes: bool, fresh: bool) -> bool:
        """Replay the cell's recording. Return False if the model has to be asked instead."""
        replayer = Replayer(self._replays, self._user, self._prompt, yes)
        if not all(entry.turn for entry in self._answers.store.entries.values()):
            add_earlier_turns(replayer.context, self._replays, self.key)
        entry = None if fresh else self._find()
        is_done = entry is not None and replayer.offer(entry)
        self.refresh = replayer.refresh
        return is_done

    @contextmanager
    def keeping_earlier_answer(self) -> Iterator[None]:
        """Show the earlier answer again if no new one comes, since running the cell wiped it."""
        try:
            yield
        except BaseException:
            self._show_earlier("There is no new answer. This is the earlier one")
            raise
        if self.refresh and not self._is_shown:
            self._show_earlier(_NOT_MENDED)

    @contextmanager
    def recording(self, turn: Turn, written: list[str], tasks: Subagents) -> Iterator[None]:
        """Record the turn. `written` fills with the sources of the cells that it edits or runs."""
        session = self._session
        self._replays.ran.add((self.key, self._ask))
        before = self.refresh.variables if self.refresh else self._replays.workspace.variables()
        try:
            yield
        finally:
            if session.view.outcome == "answered" and not self._gave_up(turn, written):
                children = tasks.parent.children if tasks in turn.plugins else []
                self._record_turn(turn, written, children, self._seen(turn, before, written))
            else:
                prompt = session.mask(self._prompt, "typed")
                blank = Recording(self._id, self._ask, prompt, "", date=time.strftime("%Y-%m-%d"))
                unfinished = self._replays.workspace.rewinder.unfinished
                unfinished[turn.number] = CellRecording(self.key, blank, turn.number)

    def record_so_far(self, turn: Turn, written: list[str]) -> None:
        """Record an outside agent's turn before its end, which may never come."""
        self._replays.ran.add((self.key, self._ask))
        self._record_turn(turn, written, [], _Seen())

    def record_whole(self, turn: Turn, written: list[str], before: dict[str, str]) -> None:
        """Record it once it has ended. `before` lists the variables that it began with."""
        self._record_turn(turn, written, [], self._seen(turn, before, written))

    def record_task(self, child: Child) -> None:
        """Record a prompt that went to a sub-agent. The recording goes on the task's display."""

        def keep() -> None:
            done = steps.steps_of_task(self._session, child.parent.context.tools, child.task)
            child.metadata = self._keep(report.answer(child.task, child.session), done, _Seen())[1]

        self._replays.ran.add((self.key, self._ask))
        self._when_done(child, keep)

    def _show_earlier(self, how: str) -> None:
        earlier = [x for x in self._answers.store.entries.values() if x.cell == self.key]
        if earlier and earlier[-1].recording.id != self._id and earlier[-1].recording.answer:
            if earlier[-1].recording.ask != self._ask:
                how += f", to “{shorten(one_line(earlier[-1].recording.prompt), 80)}”"
            replayer = Replayer(self._replays, self._user, self._prompt, yes=False)
            replayer.show_unplayed(earlier[-1], how)

    def _gave_up(self, turn: Turn, written: list[str]) -> bool:
        if not (self.refresh and self.refresh.unmade):
            return False
        done = list(steps.steps_of(self._session, turn.context.tools, turn.records))
        done += looks.steps_of(self._session, turn.records)
        answer = steps.answer_of(turn.records)
        return not mending.has_worked(self._session, self.refresh, done, written, answer)

    def _seen(self, turn: Turn, before: dict[str, str], written: list[str]) -> _Seen:
        session, workspace = self._session, self._replays.workspace
        made = list(looks.steps_of(session, turn.records))
        # What the turn went on to change is not there to be seen again.
        made = [x for x in made if self._replays.files.is_as_seen(x, self._user) is not False]
        if written:
            made, before = [x for x in made if x.tool in FILE_LOOKS], {}
        after = {} if written else workspace.variables()
        answer = steps.answer_of(turn.records)
        variables = listed.dependencies(turn, self._id, self._prompt, answer, before, after)
        if not written:
            looks.trace(turn, listed.names(self._id, variables, before))
        seen = _Seen(made, looks.other_runs(turn), variables)
        if self.refresh:
            runs, findings = [*self.refresh.grounds, *seen.runs], self.refresh.earlier.findings
            return replace(seen, runs=runs, findings=findings)
        has_run = written or made or any(steps.steps_of(session, turn.context.tools, turn.records))
        repeating = Repeating(workspace, answer, is_only_words=not has_run)
        runs, findings = repeating.sources(self.key, self._prompt, bool(seen.runs or variables))
        return replace(seen, runs=[*seen.runs, *runs], findings=findings)

    def _record_turn(
        self, turn: Turn, written: list[str], children: list[Child], seen: _Seen
    ) -> None:
        session = self._session
        start, end, number = turn.start, len(session.records), session.view.turn

        def keep() -> Shown:
            records = session.records[start:end]
            done = list(steps.steps_of(session, turn.context.tools, records))
            done = steps.still_steps(done, records)
            if written:
                above = takewhile(lambda key: key != self.key, self._answers.notebook.order())
                done = steps.not_done_by_cells(done, records, set(above))
            done = [*self.refresh.steps, *done] if self.refresh else done
            proposal = "\n\n".join(turn.approval.proposed)
            return self._keep(steps.answer_of(records), done, seen, number, proposal)

        def amend() -> None:
            held = self._answers.store.entries.get((self.key, self._ask))
            if held and held.recording.id == self._id:  # else it was erased, or asked anew
                self._answers.redraw(self._id, *keep())

        with session.lock:
            if self._is_shown:
                self._answers.redraw(self._id, *keep())
            else:
                self._answers.show(self._user, self._id, *keep())
            self._is_shown = True
            if self.refresh and (now := self._answers.store.entries.get((self.key, self._ask))):
                self._user.show(what_moved(self.refresh.earlier, now.recording))
            for child in children:
                if not child.task.run:
                    self._when_done(child, amend)

    def _when_done(self, child: Child, keep: Callable[[], None]) -> None:
        """Call `keep` on the sub-agent's thread as it ends, and again once its steps have a run."""

        def watch() -> None:
            if child.task.state == "done" and not child.session.erased:
                with self._session.lock:
                    keep()

        child.watchers.insert(0, watch)  # The display needs the recording, so this goes first.

    def _keep(
        self, answer: str, done: list[Step], seen: _Seen, turn: int = 0, proposal: str = ""
    ) -> Shown:
        session, store = self._session, self._answers.store
        self._answers.follow_runs()  # The turn's own writes may have outdated earlier runs.
        rests_on = evidence.runs_under(session, answer)
        done = looks.among(done, seen.looks, rests_on)
        own = {step.run for step in done if step.run}
        rests_on = rests_on or evidence.likely_sources(session, answer, bool(own))
        rests_on = list(dict.fromkeys([*rests_on, *seen.runs]))
        # The failed run of a cell that this turn has mended says nothing about later runs.
        view = session.view
        gone = view.outdated.keys() - (view.rewound_runs if own.intersection(rests_on) else ())
        rests_on = [x for x in rests_on if view.runs[x].origin != "draft" and x not in gone]
        compared = {step.run for step in done if step.result.exact}
        grounds = [store.dependency(x) for x in rests_on if x not in compared]
        history = set[str]()
        if own.intersection(rests_on):
            # Beside new results, an outdated answer's step is the "before" of a comparison.
            stale = (x for x in rests_on if x in self._answers.lineage.stale_runs)
            history = {x for x in stale if x not in own and not view.runs[x].cell}
            history.update(view.rewound_runs.keys() & rests_on)
            grounds = [
                replace(x, source="", result=RecordedResult()) if x.run in history else x
                for x in grounds
            ]
        current = [run for run in rests_on if run not in history]
        recording = Recording(
            id=self._id,
            ask=self._ask,
            prompt=session.mask(self._prompt, "typed"),
            answer=answer,
            model=session.view.profile.model,
            date=time.strftime("%Y-%m-%d"),
            steps=with_definitions(self._replays.defining.keeper, self.key, done, current),
            grounds=[*grounds, *seen.variables, *map(Dependency.on_finding, seen.findings)],
            proposal=session.mask(proposal, "typed"),
        )
        memories = readable(MemoryDir(self._replays.workspace.project.memory))
        given = {id for id, _ in view.memories()}
        recording = replace(
            recording,
            private=why_private(
                recording, {*own, *rests_on}, store, self._answers.notebook, memories
            ),
            memories=[x.key for x in memories if x.id in given and not x.private],
        )
        if any(steps.holds_secret(step) for step in done):
            # Stored as it is, the secret would travel. Masked, it would be other code.
            store.void(self.key, self._ask)
            shown = self._answers.rendered(answer)
            return markup.joined(shown, markup.remark(_HOLDS_SECRET)), {}
        recording = signed(recording, self._replays.workspace.project.root)
        self._answers.new.add(self._id)
        store.put(CellRecording(self.key, recording, turn, {run: run for run in {*own, *rests_on}}))
        self._answers.review(tells_model=False)
        return self._answers.rendered(answer), recording.as_metadata()

    def _find(self) -> CellRecording | None:
        store = self._answers.store
        for ask in (self._ask, self._ask_as_written):
            if entry := store.entries.get((self.key, ask)):
                return entry
        if isinstance(problem := store.problems.get(self.key), Damaged):
            self._user.show(markup.warning(str(problem)))
        elif problem:
            raise problem
        return None
