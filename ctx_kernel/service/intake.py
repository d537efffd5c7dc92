"""Bring the notebook's cells into the session, and take out those that have become private."""

from collections.abc import Iterator

from ctx_kernel.agent.erasing import erase_run, erase_turn
from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.session import Session
from ctx_kernel.journal.digest import digest
from ctx_kernel.journal.erasure import unerased_turns
from ctx_kernel.journal.records import CellsDeleted
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.privacy import Privacy
from ctx_kernel.notebook.saved import SavedCell


def apply_privacy(session: Session, privacy: Privacy, user: User) -> set[str]:
    """Returns the variables that may be listed by name only."""
    session.gate.source_lines |= privacy.lines()
    for run in list(session.view.runs.values()):
        if run.cell and not run.erased and privacy.covers(run.cell, run.source_digest):
            erase_run(session, run)
            user.tell(f"Erased {run.id}, because its cell is now private.")
    for turn in unerased_turns(session.records):
        if privacy.covers(turn.cell, ""):
            erase_turn(session, turn)
            user.tell(f"Erased {turn.id}, because its cell is now private.")
    erased = (
        run
        for run in session.view.runs.values()
        if run.erased and run.kernel_id == session.kernel_id
    )
    return privacy.names.union(*(run.binds for run in erased))


def record_cells(
    session: Session, recorder: Recorder, saved: list[SavedCell], privacy: Privacy
) -> None:
    ran, deleted = recorder.take()
    try:
        settled = {recorder.current.key, *deleted}
        for each in _known_only_from_file(session, saved, [cell for cell, _ in ran]):
            cell = each.cell
            if cell.key in settled or privacy.covers_cell(cell):
                continue
            if each.kind == "markdown" and cell.source.strip():
                session.record_run("markdown", cell.key, cell.source, [])
            elif each.has_run and not cell.is_only_ours and not cell.calls_agent:
                session.record_run("saved", cell.key, cell.source, each.outputs)
        while ran:
            cell, capture = ran[0]
            if not privacy.covers_cell(cell) and (capture or not cell.is_only_ours):
                session.record_run("user", cell.key, cell.source, capture.outputs())
            del ran[0]
    except BaseException:  # after an interrupt, the next magic takes the rest
        recorder.put_back(ran, deleted)
        raise
    if deleted:
        session.record(CellsDeleted(deleted))


def _known_only_from_file(
    session: Session, saved: list[SavedCell], ran: list[Cell]
) -> Iterator[SavedCell]:
    """The saved copy of a cell that ran in this kernel can only be older."""
    runs = session.view.runs.values()
    keys = {run.cell for run in runs if run.kernel_id == session.kernel_id and run.origin == "user"}
    keys |= {cell.key for cell in ran}
    sources = {run.source_digest for run in runs if run.cell} | {digest(c.source) for c in ran}
    return (x for x in saved if x.cell.key not in keys and digest(x.cell.source) not in sources)
