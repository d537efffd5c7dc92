"""Whether an answer still holds. The cell, the sidebar, the model and an export all go by this."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ctx_kernel.context.lineage import Lineage
from ctx_kernel.recordings.recording import Dependency, RecordedResult, Step
from ctx_kernel.recordings.store import CellRecording, RecordingStore


@dataclass(frozen=True)
class Comparison:
    """An output that an answer rests on, as it was recorded and as it is now."""

    run: str
    then: RecordedResult
    now: RecordedResult | None  # None if its cell or its step is gone

    @property
    def has_changed(self) -> bool:
        then, now = self.then, self.now
        if not (now and then.exact and now.exact) or then.exact == now.exact:
            return False
        return then.text != now.text or (now.drawn_with == then.drawn_with and self.plots_differ)

    @property
    def plots_differ(self) -> bool:
        """Other software draws the same data with other pixels, so this alone proves nothing."""
        then, now = self.then, self.now
        return bool(now and now.exact not in ("", then.exact) and then.plots != now.plots)


@dataclass(frozen=True)
class Status:
    changed: list[Comparison]
    changed_input: str  # a variable that has changed since the answer's code read it
    doubts: list[str]  # why it is not known whether the answer holds

    @classmethod
    def of(cls, comparisons: Iterable[Comparison], changed_input: str) -> "Status":
        changed, doubts = [], []
        for each in comparisons:
            if each.has_changed:
                changed.append(each)
            elif not each.now:
                doubts.append(
                    "This answer rests on a calculation that is no longer in the notebook."
                )
            elif each.plots_differ:
                doubts.append(
                    "A chart that this answer rests on has been drawn again since, and is not "
                    "identical."
                )
        return cls(changed, changed_input, doubts)

    @property
    def why_out_of_date(self) -> str:
        """The reason why the answer is out of date, or an empty string if none is known."""
        if runs := ", ".join(each.run for each in self.changed):
            return f"{runs} gave another result than the one that it rests on."
        return self.changed_input and f"It rests on {self.changed_input}, which has changed."


def status_of(entry: CellRecording, store: RecordingStore, lineage: Lineage) -> Status:
    """Judge a recorded answer against the session's latest runs."""
    return Status.of(_comparisons(entry, store), changed_input(entry, store, lineage))


def changed_input(entry: CellRecording, store: RecordingStore, lineage: Lineage) -> str:
    latest = (store.latest(run).id for run in entry.runs.values())
    return next(filter(None, map(lineage.stale_runs.get, latest)), "")


def _comparisons(entry: CellRecording, store: RecordingStore) -> Iterator[Comparison]:
    parts: list[Step | Dependency] = [*entry.recording.steps, *entry.recording.grounds]
    for part in (x for x in parts if x.result.exact and x.run in entry.runs):
        run = store.latest(entry.runs[part.run])
        # A saved output is what the recording was made from, or else older.
        if run.origin == "saved" or run.output_digest == part.result.exact:
            continue
        # The first release did not read such outputs, so its recordings say nothing of them.
        if entry.recording.made_at or not (run.charts or run.unseen):
            yield Comparison(run.id, part.result, store.result_of(run))
