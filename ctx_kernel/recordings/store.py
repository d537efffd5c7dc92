"""Keep a session's recordings, and match the runs that they name to the session's own.

Those in the saved notebook are copied to the journal when first seen. Run All wipes the outputs of
every cell at once, so the file may lose them before their cells are reached.
"""

from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple

from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.recordings import results
from ctx_kernel.recordings.marks import marks_in
from ctx_kernel.recordings.recording import (
    Dependency,
    RecordedResult,
    Recording,
    parse,
    recordings_in,
    trusted,
)
from ctx_kernel.session.session import Session


@dataclass(frozen=True)
class CellRecording:
    cell: str
    recording: Recording
    turn: int = 0  # 0: it is not part of this conversation yet
    runs: dict[str, str] = field(default_factory=dict)  # the recording's ids to this session's
    mismatches: dict[str, str] = field(default_factory=dict)  # as in `Recorded`


class _Place(NamedTuple):
    cell: str
    key: str  # the same for every run of one step, or of one cell of the user's


class RecordingStore:
    def __init__(self, session: Session) -> None:
        self.session, self.records = session, session.records
        self.entries: dict[tuple[str, str], CellRecording] = {}  # by cell and ask
        self.problems: dict[str, CtxError] = {}  # by cell
        self.marks: dict[str, r.TakenBack] = {}  # by recording
        self.shared: dict[str, str] = {}  # the version of each definition in project memory
        self._seen: dict[str, r.Recorded] = {}  # by id, even if replaced since
        self._steps: dict[str, _Place] = {}  # by the id of the run that a step made
        self._latest_of_step: dict[str, str] = {}  # by the step's key
        self._results: dict[str, RecordedResult] = {}  # by run
        self._likenesses: dict[tuple[str, str], results.Likeness] = {}  # by run and recorded digest
        for record in session.records:
            if isinstance(record, r.Recorded):
                self._take_in(record)
            elif isinstance(record, r.TakenBack):
                self.marks[record.recording] = record

    @property
    def standing(self) -> list[CellRecording]:
        return [entry for entry in self.entries.values() if not self.is_taken_back(entry)]

    def is_taken_back(self, entry: CellRecording) -> bool:
        mark = self.marks.get(entry.recording.id)
        return bool(mark and not mark.undone)

    def mark(self, mark: r.TakenBack) -> None:
        if mark.recording not in self.marks or self.marks[mark.recording].at < mark.at:
            self.session.record(mark)
            self.marks = self.marks | {mark.recording: mark}

    def put(self, entry: CellRecording) -> None:
        kept = entry.recording
        found = entry.turn, entry.runs, entry.mismatches
        self._record(r.Recorded(entry.cell, kept.ask, kept.id, asdict(kept), *found))

    def void(self, cell: str, ask: str) -> None:
        if (cell, ask) in self.entries:
            self._record(r.Recorded(cell, ask))

    def copy_from(self, saved: list[Cell]) -> None:
        keys = {each.key for each in saved}
        for each in saved:
            self.problems.pop(each.key, None)
            for mark in marks_in(each.outputs):
                self.mark(mark)
            for written in recordings_in(each.outputs):
                try:
                    self._copy(each.key, parse(written), keys)
                except CtxError as problem:
                    self.problems[each.key] = problem

    def place_of(self, run: r.Ran) -> _Place:
        return self._steps.get(run.id) or _Place(run.cell, run.slot)

    def dependency(self, name: str) -> Dependency:
        run = self.session.view.runs[name]
        key = self.place_of(run).key
        is_portable = "/" not in key  # a key from version 1 may hold the notebook's path
        result = RecordedResult() if run.withheld else self.result_of(run)
        return Dependency(name, key if is_portable else "", run.source_digest, result)

    def counterparts(self, recording: Recording) -> dict[str, str]:
        """Map the ids of the recording's dependencies to the matching runs of this session."""
        return {x.run: run.id for x in recording.grounds if (run := self._counterpart(x))}

    def _copy(self, cell: str, recording: Recording, cells: set[str]) -> None:
        held = self.entries.get((cell, recording.ask))
        seen = self._seen.get(recording.id)
        if held and _unsigned(held.recording) == _unsigned(recording):
            return
        # The newest answer wins, whoever made it. One that we have seen before has been replaced.
        if held and held.turn and (seen or recording.is_older_than(held.recording)):
            return
        if seen is None or held:
            self.put(CellRecording(cell, recording))
        elif seen.cell not in cells and (seen.cell, seen.ask) in self.entries:
            # The cell has another id now. Were the old one still there, this would be a copy of it.
            moved = self.entries[seen.cell, seen.ask]
            self.void(seen.cell, seen.ask)
            self.put(replace(moved, cell=cell))

    def _record(self, record: r.Recorded) -> None:
        with self.session.lock:
            self.session.record(record)
            self._take_in(record)

    def _take_in(self, record: r.Recorded) -> None:
        # Replaced whole, since a sub-agent's thread may come here while another reads them.
        self.entries = {k: x for k, x in self.entries.items() if k != (record.cell, record.ask)}
        self._seen[record.id] = record
        if not record.recording:
            return
        found = record.turn, record.runs, record.mismatches
        entry = CellRecording(record.cell, trusted(record.recording), *found)
        self.entries = self.entries | {(record.cell, record.ask): entry}
        for step in entry.recording.steps:
            if run := entry.runs.get(step.run):
                key = entry.recording.key_of(step)
                self._steps[run], self._latest_of_step[key] = _Place(entry.cell, key), run

    def latest(self, name: str) -> r.Ran:
        """The newest run of the same cell or step."""
        view = self.session.view
        key = self.place_of(view.runs[name]).key
        return view.runs[self._latest_of_step.get(key) or view.latest_run.get(key, name)]

    def _counterpart(self, dependency: Dependency) -> r.Ran | None:
        """Find a dependency's run by its cell or, since cells may lack ids, by its source."""

        def is_same_cell(run: r.Ran) -> bool:
            return bool(dependency.cell) and self.place_of(run).key == dependency.cell

        def likeness(run: r.Ran) -> tuple[bool, ...]:
            is_live = run.kernel_id == self.session.kernel_id and run.origin != "saved"
            return is_live, is_same_cell(run), self.likeness(run, dependency.result) == "same"

        candidates = (
            run
            for run in reversed(self.session.view.runs.values())
            if is_same_cell(run) or run.source_digest == dependency.source
            if not run.erased and run.origin != "draft" and self.latest(run.id) is run
        )
        return max(candidates, key=likeness, default=None)

    def result_of(self, run: r.Ran) -> RecordedResult:
        if run.withheld and not run.erased:
            return RecordedResult(*self.session.withheld_digests.get(run.id, [("", "")])[0])
        if run.id not in self._results:
            self._results[run.id] = results.result_of(self.session, run)
        return self._results[run.id]

    def likeness(self, run: r.Ran, then: RecordedResult) -> results.Likeness:
        if not (now := self.result_of(run)).exact or now.text == then.text:
            return "same" if now.exact else "different"
        if run.withheld:
            texts = [text for _, text in self.session.withheld_digests[run.id]]
            return "same" if then.text in texts else "different"
        if (key := (run.id, then.exact + then.text)) not in self._likenesses:
            self._likenesses[key] = results.likeness(self.session, run, then)
        return self._likenesses[key]

    def is_gone(self, run: r.Ran) -> bool:
        """Whether a run's cell was deleted, or its turn was taken back or asked anew."""
        if step := self._steps.get(run.id):
            return all(x.recording.id != step.key.partition(" ")[0] for x in self.standing)
        return run.id in self.session.view.outdated

    def mismatch(self, key: str) -> str | None:
        """Return what was last found of a step, as in `Recorded.mismatches`. None if it matched."""
        return next((x.mismatches[key] for x in self.entries.values() if key in x.mismatches), None)


def _unsigned(recording: Recording) -> Recording:
    return replace(recording, signatures=[])
