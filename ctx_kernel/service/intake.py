"""Record what is new in the notebook: the cells that ran, saved outputs and Markdown."""

from collections.abc import Iterator
from dataclasses import replace

from ctx_kernel.digest import digest
from ctx_kernel.journal.records import Origin
from ctx_kernel.kernel.observer import Observation
from ctx_kernel.kernel.recorder import Captured, Recorder
from ctx_kernel.kernel.tracing import Tracer
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.privacy.tracebacks import with_only_open_lines
from ctx_kernel.session.session import Session

_REST = "# the rest of the cell above"


def record_cells(session: Session, notebook: Notebook, recorder: Recorder, tracer: Tracer) -> None:
    captured = recorder.take()
    try:
        for cell in _not_run_here(session, notebook, captured, recorder.current.cell.key):
            origin: Origin = "markdown" if cell.kind == "markdown" else "saved"
            session.record_run(origin, cell.key, cell.source, cell.outputs)
        while captured:
            _record(session, notebook, captured[0], tracer)
            del captured[0]
    finally:  # after an interrupt, the next magic takes the rest
        recorder.put_back(captured)


def _record(session: Session, notebook: Notebook, captured: Captured, tracer: Tracer) -> None:
    cell, capture = captured.run.cell, captured.capture
    key, seen = notebook.current_key(cell.key), captured.seen or Observation(cell.source)
    if cell.is_private or notebook.is_private(key):
        session.record_trace(replace(tracer.of_private_cell(captured.run, seen), cell=key))
        return
    if not captured.is_rest:
        session.record_run("user", key, cell.source, capture.outputs())
    elif capture:
        session.record_run("user", key, _REST, capture.outputs(), part="continued")
    if captured.seen or not captured.is_rest:
        trace = replace(tracer.of_cell(captured.run, seen), cell=key)
        session.record_trace(trace, session.view.latest_run.get(key, ""))


def _not_run_here(
    session: Session, notebook: Notebook, captured: list[Captured], current: str
) -> Iterator[Cell]:
    """Yield the unrecorded cells, except any that ran here, whose saved copy can only be older."""
    runs = session.view.runs.values()
    ran = {x.cell for x in runs if x.kernel_id == session.kernel_id and x.origin == "user"}
    ran |= {current, *(notebook.current_key(each.run.cell.key) for each in captured)}
    sources = {run.source_digest for run in runs if run.cell and run.origin != "draft"}
    sources |= {digest(each.run.cell.source) for each in captured}
    saved = {cell.key: cell for cell in notebook.saved}
    open_sources = notebook.open_sources() if notebook.private_keys else None
    for shown in notebook.cells:
        cell = saved.get(shown.key, shown)
        if shown.kind == "markdown":
            cell = replace(shown, outputs=cell.outputs)  # only the file has its attachments
            is_news = bool(cell.source.strip())
        else:
            is_news = cell.has_run and not (
                cell.key in ran or cell.is_only_ours or cell.calls_agent
            )
        if is_news and digest(cell.source) not in sources and notebook.is_open(cell.key):
            yield cell if open_sources is None else with_only_open_lines(cell, open_sources)
