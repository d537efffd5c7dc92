"""Keep an output in view. A pin is on what a cell shows, so it moves when that runs again."""

from ctx_kernel.context import persist
from ctx_kernel.context.items import text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.recordings.store import RecordingStore
from ctx_kernel.session.session import Session


def pin(session: Session, name: str) -> str:
    run = session.run_named(name)
    _keep_in_view(session, run)
    return f"{run.id} stays in view until you unpin it. {lacks(session, run)}".strip()


def unpin(session: Session, name: str) -> str:
    run = session.run_named(name)
    if run.id not in session.view.pins:
        raise CtxError(f"{run.id} is not pinned. `%context` lists those that are.")
    session.record(r.Unpinned(run.id))
    return f"{run.id} is no longer pinned."


def renew(session: Session, runs: list[str]) -> list[str]:
    """Pin anew those of the runs whose outputs have been replaced. Return remarks on lost pins."""
    return [x for run in runs if run in session.view.pins for x in _move(session, run, run)]


def follow_reruns(session: Session, store: RecordingStore) -> list[str]:
    """Move each pin to its cell's latest run. Return remarks on the pins that were lost."""
    remarks: list[str] = []
    for name in list(session.view.pins):
        pinned, latest = session.view.runs[name], store.latest(name)
        if name in session.view.rewound_runs:
            session.record(r.Unpinned(name))
        elif not latest.repeats(pinned) and not latest.erased:
            remarks += _move(session, name, latest.id)
    return remarks


def _move(session: Session, old: str, new: str) -> list[str]:
    session.record(r.Unpinned(old))
    try:
        _keep_in_view(session, session.view.runs[new])
    except CtxError as error:
        return [f"The cell of {old} has a new output, and is no longer pinned. {error}"]
    return []


def _keep_in_view(session: Session, run: r.Ran) -> None:
    """Pin a run as text, because the server's clearing cannot spare a single tool result."""
    if run.id in session.view.pins:
        return
    first, *images = session.present(run, f"The user pinned {persist.heading(run)}")
    content = text_blocks(f"<pinned-output>\n{first['text']}\n</pinned-output>") + images
    pinned = [block for blocks in session.view.pins.values() for block in blocks]
    if session.meter.content(session.view, pinned + content) > session.sizes.pins:
        raise CtxError(
            f"Pins may take {session.sizes.pins:,} tokens, and {run.id} would pass that. "
            "Unpin another with `%context unpin ID`, or raise budget_tokens."
        )
    session.record(
        r.Pinned(run.id, content, persist.extent(run, session.view.profile, pinned=True))
    )


def lacks(session: Session, run: r.Ran) -> str:
    pins = (x for x in reversed(session.records) if isinstance(x, r.Pinned) and x.run == run.id)
    profile = session.view.profile
    # Until the first prompt there is no profile, and most models see.
    sees = profile.vision or not profile.model
    pictures = sum(block["type"] == "image" for block in session.view.pins[run.id]) * sees
    return persist.left_out(run, next(pins).extent, pictures)
