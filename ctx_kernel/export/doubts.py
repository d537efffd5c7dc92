"""What a reader must know before trusting an answer."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ctx_kernel.answers.status import Comparison, Status
from ctx_kernel.export.saved import SavedNotebook
from ctx_kernel.export.shown import SavedAnswer, labels_of
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.store import OUTPUT_HEADING, OutputStore
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.outputs.parts import Chart
from ctx_kernel.outputs.reading import IMAGE_TYPES, WIDGET, parts_of
from ctx_kernel.recordings import results
from ctx_kernel.recordings.recording import Dependency, RecordedResult
from ctx_kernel.session.masks import Masks

_OUT_OF_DATE = "This answer is out of date: a result that it rests on has changed since."
_FAILED = "The last run of this question ended in an error, so its answer was not confirmed."
_CLEARED = "This answer's outputs were cleared, and any warning about its figures went with them."


def warnings_about(answer: SavedAnswer, notebook: SavedNotebook) -> list[str]:
    """List the warnings that an answer's cell shows, and those that its status calls for."""
    recording = answer.recording
    comparisons = filter(None, (_comparison(each, notebook) for each in recording.grounds))
    status = Status.of(comparisons, notebook.changed_input(recording))
    sources = filter(None, map(notebook.cell_of, recording.grounds))
    labels = (x for cell in sources for output in cell.outputs for x in labels_of(output))
    is_out_of_date = bool(status.why_out_of_date) or any(x.kind == "out of date" for x in labels)
    lines = [_OUT_OF_DATE if x.kind == "out of date" else x.text for x in answer.warnings]
    lines += [_OUT_OF_DATE * is_out_of_date, *status.doubts]
    lines += [_FAILED * answer.failed, _CLEARED * (not answer.is_in_file)]
    return list(dict.fromkeys(filter(None, lines)))


def _comparison(dependency: Dependency, notebook: SavedNotebook) -> Comparison | None:
    """Compare a recorded result with the file's. Return None if files keep no such output."""
    then, cell = dependency.result, notebook.cell_of(dependency)
    if not cell or dependency.cell.partition(" ")[0] in notebook.taken_back:
        return Comparison(dependency.run, then, None) if dependency.cell else None
    has_widget = any(WIDGET in output.get("data", {}) for output in cell.outputs)
    if has_widget or cell.calls_agent or not (cell.kind == "code" and cell.has_run):
        return None
    now = max(_results_of(cell), key=lambda x: (x.exact == then.exact, x.text == then.text))
    return Comparison(dependency.run, then, now)


def _results_of(cell: Cell) -> Iterator[RecordedResult]:
    """Yield a cell's result as saved, and as sent, before the page added pictures of charts."""
    for outputs in (cell.outputs, list(map(_as_sent, cell.outputs))):
        with TemporaryDirectory() as folder:
            store = OutputStore(Path(folder), _raise)
            written = store.write("run", "", outputs, Masks().mask, draws=False)
            text = "".join(store.chunks("run")).removeprefix(OUTPUT_HEADING)
        lines = [written.error_name] if written.error else text.split("\n")[:-1]
        yield RecordedResult(written.digest, results.steady_digest(lines))


def _as_sent(output: Output) -> Output:
    data = output.get("data", {})
    if not any(isinstance(part, Chart) and part.has_picture for part in parts_of(data)):
        return output
    return {**output, "data": {kind: x for kind, x in data.items() if kind not in IMAGE_TYPES}}


def _raise(error: OSError) -> None:
    raise error
