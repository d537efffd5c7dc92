"""What a reader must know before trusting an answer."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from ctx_kernel.agent.gate import Gate
from ctx_kernel.export.saved import SavedNotebook
from ctx_kernel.export.shown import Answer, labels_of
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.store import OUTPUT_HEADING, OutputStore
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.outputs.parts import Chart
from ctx_kernel.outputs.reading import IMAGE_TYPES, WIDGET, parts_of
from ctx_kernel.replay import results
from ctx_kernel.replay.recording import Dependency, Result

_OUT_OF_DATE = "This answer is out of date: a result that it rests on has changed since."
_REDRAWN = "A chart that this answer rests on has been drawn again since, and is not identical."
_GONE = "This answer rests on a calculation that is no longer in the notebook."
_FAILED = "The last run of this question ended in an error, so its answer was not confirmed."
_CLEARED = "This answer's outputs were cleared, and any warning about its figures went with them."


def warnings_about(answer: Answer, notebook: SavedNotebook) -> list[str]:
    """Those that its cell shows, and those that the sidebar would add."""
    lines = [_OUT_OF_DATE if x.kind == "out of date" else x.text for x in answer.warnings]
    lines += [_change_in(each, notebook) for each in answer.recording.grounds]
    lines.append(_OUT_OF_DATE * (answer.recording.id in notebook.stale))
    lines += [_FAILED * answer.failed, _CLEARED * (not answer.is_in_file)]
    return list(dict.fromkeys(filter(None, lines)))


def _change_in(dependency: Dependency, notebook: SavedNotebook) -> str:
    if not (cell := notebook.cell_of(dependency)):
        return _GONE if dependency.cell else ""  # with no cell, it was a tool's result
    if dependency.cell.partition(" ")[0] in notebook.taken_back:
        return _GONE
    if cell.calls_agent:
        kinds = (label.kind for output in cell.outputs for label in labels_of(output))
        return _OUT_OF_DATE * ("out of date" in kinds)
    # What a widget showed is not saved with its cell.
    has_widget = any(WIDGET in output.get("data", {}) for output in cell.outputs)
    then = dependency.result
    if has_widget or not (cell.kind == "code" and cell.has_run and then.exact):
        return ""
    saved = list(_results_of(cell))
    if any(now.exact == then.exact for now in saved):
        return ""
    if all(now.text != then.text for now in saved):
        return _OUT_OF_DATE
    return _REDRAWN if then.plots else ""


def _results_of(cell: Cell) -> Iterator[Result]:
    """As it is saved, and as the kernel sent it: the page adds pictures of the charts it draws."""
    for outputs in (cell.outputs, list(map(_as_sent, cell.outputs))):
        with TemporaryDirectory() as folder:
            store = OutputStore(Path(folder), _raise)
            written = store.write("run", "", outputs, Gate().mask, draws=False)
            text = "".join(store.chunks("run")).removeprefix(OUTPUT_HEADING)
        lines = [written.error_name] if written.error else text.split("\n")[:-1]
        yield Result(written.digest, results.steady_digest(lines))


def _as_sent(output: Output) -> Output:
    data = output.get("data", {})
    if not any(isinstance(part, Chart) and part.has_picture for part in parts_of(data)):
        return output
    return {**output, "data": {kind: x for kind, x in data.items() if kind not in IMAGE_TYPES}}


def _raise(error: OSError) -> None:
    raise error
