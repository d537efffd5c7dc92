"""The index of turns: where each lies in a journal, and which runs and tasks belong to it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from ctx_kernel.journal import records as r

_RAN_BY_A_TURN = ("agent", "tool", "user")  # A turn runs the user's cells through `run_cell`.


@dataclass(frozen=True)
class TurnSpan:
    number: int
    cell: str
    kernel_id: str
    start: int  # the position of its `TurnStarted`
    end: int  # the position of its `TurnEnded`, or `next_start` if it has none
    next_start: int  # the position at which the next turn starts, or the length of the journal

    @property
    def id(self) -> str:
        return f"turn-{self.number}"

    def of(self, records: Sequence[r.Record]) -> Sequence[r.Record]:
        return without_pauses(records[self.start : self.end])


def without_pauses(records: Iterable[r.Record]) -> list[r.Record]:
    """Leave out what the user did between the calls of an outside agent."""
    own, is_paused = [], False
    for record in records:
        if isinstance(record, r.TurnPaused | r.TurnResumed):
            is_paused = isinstance(record, r.TurnPaused)
        elif not is_paused:
            own.append(record)
    return own


def turns_in(records: Sequence[r.Record]) -> list[TurnSpan]:
    marks = [(at, x) for at, x in enumerate(records) if isinstance(x, r.TurnStarted | r.TurnEnded)]
    starts = [at for at, mark in marks if isinstance(mark, r.TurnStarted)] + [len(records)]
    turns: list[TurnSpan] = []
    for (start, mark), (end, _) in pairwise([*marks, (len(records), None)]):
        if isinstance(mark, r.TurnStarted):
            number = len(turns) + 1
            turns.append(TurnSpan(number, mark.cell, mark.kernel_id, start, end, starts[number]))
    return turns


def runs_of(records: Sequence[r.Record], turns: list[TurnSpan]) -> list[str]:
    """List the runs that these turns made, and the runs of every replay of them."""
    own = [record for turn in turns for record in turn.of(records)]
    launched = {task.id for turn in turns for task in launched_in(records, turn.start, turn.end)}
    # A task that was launched earlier reports in whichever turn comes next.
    reports = {x.run for x in own if isinstance(x, r.Delegated) and x.id not in launched}
    ran = (x for x in own if isinstance(x, r.Ran) and x.origin in _RAN_BY_A_TURN)
    runs, numbers = [run.id for run in ran if run.id not in reports], {x.number for x in turns}
    for record in records:
        if isinstance(record, r.Recorded) and record.turn in numbers:
            runs += record.step_runs
    return list(dict.fromkeys(runs))


def launched_in(records: Sequence[r.Record], start: int, end: int) -> Iterator[r.Delegated]:
    """Yield the tasks whose first record lies between these positions."""
    seen: set[str] = set()
    for position, record in enumerate(records[:end]):
        if isinstance(record, r.Delegated) and record.id not in seen:
            seen.add(record.id)
            if position >= start:
                yield record
