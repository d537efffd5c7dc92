"""Whether an answer still holds. The cell, the sidebar, the model and an export all go by this."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from ctx_kernel.context.lineage import Lineage
from ctx_kernel.recordings import definitions
from ctx_kernel.recordings.recording import Dependency, RecordedResult, Step
from ctx_kernel.recordings.store import CellRecording, RecordingStore
from ctx_kernel.session.sources import read_at

# Each of these says why it is not known whether an answer holds.
GONE = "It rests on a calculation that is no longer in the notebook."
UNREPEATABLE = "It rests on a web page, a finding or another result that cannot be checked again."
HISTORY = "This answer also quotes an earlier result, which is out of date."
_NOT_REPEATED = "A step, a file or a variable that it rests on could not be checked again."
_OTHER_ROWS = "A long table that it rests on has no fixed order, and now shows other rows."
_REDRAWN = "A chart that it rests on has been drawn again since, and is not identical."


@dataclass(frozen=True)
class Comparison:
    """An output that an answer rests on, as it was recorded and as it is now."""

    run: str
    then: RecordedResult
    now: RecordedResult

    @property
    def has_changed(self) -> bool:
        then, now = self.then, self.now
        if not (then.exact and now.exact) or then.exact == now.exact:
            return False
        return then.text != now.text or (now.drawn_with == then.drawn_with and self.plots_differ)

    @property
    def plots_differ(self) -> bool:
        """Other software draws the same data with other pixels, so this alone proves nothing."""
        then, now = self.then, self.now
        return now.exact not in ("", then.exact) and then.plots != now.plots


@dataclass(frozen=True)
class Status:
    changed: list[Comparison]
    changed_input: str  # a variable or a source that has changed since the answer read it
    doubts: list[str]  # why it is not known whether the answer holds
    read_at: tuple[str, ...] = ()  # when each source was read whose changes cannot be seen

    @classmethod
    def of(cls, checks: Iterable[Comparison | str], changed_input: str) -> "Status":
        """Each check is a comparison, or the reason why none could be made."""
        changed, doubts = [], []
        for each in checks:
            if isinstance(each, str):
                doubts.append(each)
            elif each.has_changed:
                changed.append(each)
            elif each.plots_differ:
                doubts.append(_REDRAWN)
        return cls(changed, changed_input, list(dict.fromkeys(doubts)))

    @property
    def why_out_of_date(self) -> str:
        """The reason why the answer is out of date, or an empty string if none is known."""
        if runs := ", ".join(each.run for each in self.changed):
            return f"{runs} gave another result than the one that it rests on."
        return self.changed_input and f"It rests on {self.changed_input}, which has changed."

    @property
    def why_not_known(self) -> str:
        """The reasons for doubt. An answer that is known to be out of date needs none."""
        return "" if self.why_out_of_date else " ".join(self.doubts)

    @property
    def warnings(self) -> list[str]:
        """What stands above an answer that is in doubt."""
        not_known = "It is not known whether this answer still holds."
        return [x if x == HISTORY else f"{not_known} {x}" for x in self.doubts]


def status_of(
    entry: CellRecording, store: RecordingStore, lineage: Lineage, is_new: bool = False
) -> Status:
    """Judge an answer against the session's latest runs. `is_new` means that it is no replay."""
    checks = [x for x in _checks(entry, store) if not (is_new and x == UNREPEATABLE)]
    checks += [HISTORY] * any(map(lineage.compares, _runs(entry, store)))
    reads = (x for run in _runs(entry, store) for x in read_at(lineage, run))
    status = Status.of(checks, changed_input(entry, store, lineage))
    return replace(status, read_at=tuple(dict.fromkeys(reads)))


def changed_input(entry: CellRecording, store: RecordingStore, lineage: Lineage) -> str:
    grounds = entry.recording.grounds
    names = [*entry.mismatches.values(), *(store.mismatch(x.cell) for x in grounds)]
    has_variables = any(x.is_variable for x in grounds)  # Reading their list makes no run.
    names += lineage.changes_under(_runs(entry, store), entry.cell if has_variables else "")
    redefined = definitions.changed(entry.recording, store.session.view.rules, store.shared)
    return next(filter(None, [*(f"the definition of {x}" for x in redefined), *names]), "")


def _runs(entry: CellRecording, store: RecordingStore) -> list[str]:
    """List the latest runs of the steps and cells that an answer rests on."""
    history = {x.run for x in entry.recording.grounds if x.is_history}
    return [store.latest(run).id for name, run in entry.runs.items() if name not in history]


def _checks(entry: CellRecording, store: RecordingStore) -> Iterator[Comparison | str]:
    recording = entry.recording
    if "" in (*entry.mismatches.values(), *(store.mismatch(x.cell) for x in recording.grounds)):
        yield _NOT_REPEATED
    yield from (HISTORY for x in recording.grounds if x.is_history)
    parts: list[Step | Dependency] = [*recording.steps]
    parts += (x for x in recording.grounds if not x.is_variable)
    for part in (x for x in parts if x.result.exact):
        run = store.latest(entry.runs[part.run]) if part.run in entry.runs else None
        if isinstance(part, Dependency):
            if not (part.cell or (run and store.place_of(run).cell and run.origin != "tool")):
                yield UNREPEATABLE
                continue
            if store.is_gone(run) if run else entry.turn:
                yield GONE
                continue
        # A saved output is what the recording was made from, or else older.
        if not run or run.origin == "saved" or run.output_digest == part.result.exact:
            continue
        # The first release did not read such outputs, so its recordings say nothing of them.
        if not recording.made_at and (run.charts or run.unseen):
            continue
        now, likeness = store.result_of(run), store.likeness(run, part.result)
        if not now.exact:  # It was erased, or cleaned away.
            yield _NOT_REPEATED
        elif likeness == "other rows":
            yield _OTHER_ROWS
        else:
            text = part.result.text if likeness == "same" else now.text
            yield Comparison(run.id, part.result, replace(now, text=text))
