"""Record what is new in the notebook: the cells that ran, saved outputs and Markdown."""

from collections.abc import Iterator
from dataclasses import replace

from ctx_kernel.digest import digest
from ctx_kernel.journal.records import Origin, Traced
from ctx_kernel.kernel.observer import Observation
from ctx_kernel.kernel.recorder import Captured, Recorder
from ctx_kernel.kernel.tracing import Tracer
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.privacy.guesses import shown_in_file
from ctx_kernel.privacy.origins import A_THREAD, Origins
from ctx_kernel.privacy.private_cells import PrivateCells
from ctx_kernel.privacy.tracebacks import with_only_open_lines
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.session.session import Session

_REST = "# the rest of the cell above"


def record_cells(private: PrivateCells, recorder: Recorder, tracer: Tracer) -> None:
    session, notebook, captured = private.session, private.notebook, recorder.take()
    try:
        current = recorder.current.cell.key
        _record_saved(private, list(_not_run_here(session, notebook, captured, current)))
        origins = private.variables.as_recorded(set()) if captured else None
        while captured and origins:
            if not (captured[0].seen or captured[0].is_rest):  # An interrupt cut its watch short.
                captured[0].seen = recorder.observer.unknown(captured[0].run.cell.source, True)
            _record(private, origins, captured[0], tracer)
            del captured[0]
    finally:  # after an interrupt, the next magic takes the rest
        recorder.put_back(captured)


def _record_saved(private: PrivateCells, cells: list[Cell]) -> None:
    shows = shown_in_file(private.notebook) if any(x.outputs for x in cells) else {}
    for cell in cells:
        origin: Origin = "markdown" if cell.kind == "markdown" else "saved"
        private.outputs.record(
            origin, cell.key, cell.source, cell.outputs.copy, shows.get(cell.key, [])
        )


def _record(private: PrivateCells, origins: Origins, captured: Captured, tracer: Tracer) -> None:
    session, notebook = private.session, private.notebook
    cell, capture = captured.run.cell, captured.capture
    key, seen = notebook.current_key(cell.key), captured.seen or Observation(cell.source)
    if cell.is_private or notebook.is_private(key):
        session.record_trace(trace := replace(tracer.of_private_cell(captured.run, seen), cell=key))
        origins.take(trace)
        return
    if is_traced := captured.seen or not captured.is_rest:
        trace = replace(tracer.of_cell(captured.run, seen), cell=key)
    else:
        trace = Traced(key, 0, {}, sorted(flow_of(cell.source).reads))
    shows = origins.shown_by(trace)
    if shows:  # The name of a file or a table may be made of private data.
        trace = replace(trace, accesses=[x.unnamed() for x in trace.accesses])
    shows += [A_THREAD] * any(notebook.is_private(x.cell.key) for x in captured.run.beside)
    if not captured.is_rest:
        private.outputs.record("user", key, cell.source, capture.outputs, shows)
    elif capture:
        private.outputs.record("user", key, _REST, capture.outputs, shows, part="continued")
    if is_traced:
        session.record_trace(trace, session.view.latest_run.get(key, ""))
        origins.take(trace)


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
