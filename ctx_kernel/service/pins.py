"""A pin is on what a cell shows, so it moves when the cell is run again."""

from ctx_kernel.agent.session import Session
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Unpinned
from ctx_kernel.replay.store import RecordingStore


def follow_reruns(session: Session, store: RecordingStore) -> list[str]:
    """Returns what the user has to be told."""
    remarks = []
    for name in list(session.view.pins):
        pinned, latest = session.view.runs[name], store.latest(name)
        if name in session.view.rewound_runs:
            session.record(Unpinned(name))
        elif latest.output_digest != pinned.output_digest and not latest.erased:
            session.record(Unpinned(name))
            try:
                session.pin(latest)
            except CtxError as error:
                remarks.append(f"The cell of {name} ran again, and is no longer pinned. {error}")
    return remarks
