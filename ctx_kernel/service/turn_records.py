"""Which records, runs and tasks belong to which turns."""

from collections.abc import Iterator

from ctx_kernel.agent.session import Session
from ctx_kernel.journal import erasure
from ctx_kernel.journal import records as r

_RAN_BY_A_TURN = ("agent", "tool", "user")  # the last through run_cell


def within(session: Session, turns: list[int]) -> Iterator[tuple[int, r.Record]]:
    return ((turn, x) for turn, is_open, x in _placed(session) if is_open and turn in turns)


def runs_of(session: Session, turns: list[int]) -> list[str]:
    """Their steps, and every replay of them."""
    records = [record for _, record in within(session, turns)]
    launched = {task.id for task in tasks_of(session, turns)}
    # A task that was launched earlier reports in whichever turn comes next.
    reports = {x.run for x in records if isinstance(x, r.Delegated) and x.id not in launched}
    ran = (x for x in records if isinstance(x, r.Ran) and x.origin in _RAN_BY_A_TURN)
    runs = [run.id for run in ran if run.id not in reports]
    for record in session.records:
        if isinstance(record, r.Recorded) and record.turn in turns:
            runs += erasure.steps_of(record)
    return list(dict.fromkeys(runs))


def tasks_of(session: Session, turns: list[int]) -> list[r.Delegated]:
    return [task for turn, is_open, task in _launches(session) if is_open and turn in turns]


def tasks_between_turns(session: Session, since: int) -> list[str]:
    """Those that cells of their own have launched, after that turn."""
    return [task.id for turn, is_open, task in _launches(session) if not is_open and turn >= since]


def replaced_by(session: Session, turns: list[int]) -> list[int]:
    """The earlier turns of the same cells."""
    cells = [record.cell for record in session.records if isinstance(record, r.TurnStarted)]
    theirs = {cells[turn - 1] for turn in turns}
    return [turn for turn, cell in enumerate(cells[: turns[0] - 1], 1) if cell in theirs]


def _launches(session: Session) -> Iterator[tuple[int, bool, r.Delegated]]:
    seen: set[str] = set()
    for turn, is_open, record in _placed(session):
        if isinstance(record, r.Delegated) and record.id not in seen:
            seen.add(record.id)
            yield turn, is_open, record


def _placed(session: Session) -> Iterator[tuple[int, bool, r.Record]]:
    """Each record with the latest turn, and whether that was still under way."""
    turn, is_open = 0, False
    for record in session.records:
        if isinstance(record, r.TurnStarted | r.TurnEnded):
            is_open = isinstance(record, r.TurnStarted)
            turn += is_open
        else:
            yield turn, is_open, record
