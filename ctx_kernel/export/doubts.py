"""What a reader must know before trusting an answer or a cell's result."""

from collections import defaultdict
from contextlib import suppress

from ctx_kernel.answers.status import GONE, HISTORY, UNREPEATABLE, Comparison, Status
from ctx_kernel.context.definitions import with_bases
from ctx_kernel.errors import CtxError
from ctx_kernel.export.shown import SavedAnswer, labels_of
from ctx_kernel.export.versions import HeldVersions
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.records import Defined
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.outputs.parts import Chart
from ctx_kernel.outputs.reading import IMAGE_TYPES, WIDGET, parts_of
from ctx_kernel.plugins.findings.saved import SavedNotebook
from ctx_kernel.privacy.origins import guessed_runs
from ctx_kernel.python import dataflow
from ctx_kernel.python.formulas import names_in
from ctx_kernel.recordings import results
from ctx_kernel.recordings.definitions import uses_in
from ctx_kernel.recordings.recording import Dependency, RecordedResult
from ctx_kernel.session.masks import Masks

OUT_OF_DATE = "This answer is out of date: a result that it rests on has changed since."
_FAILED = "The last run of this question ended in an error, so its answer was not confirmed."
_CLEARED = "This answer's outputs were cleared, and any warning about its figures went with them."
_PRIVATE = {
    "data": "it rests on private data",
    "memory": "it quotes a private memory",
    "finding": "it repeats another notebook's answer, which is private or gone. Ask it afresh",
    "code": "its code quotes a private memory. That is left out too",
}


def warnings_about(answer: SavedAnswer, notebook: SavedNotebook) -> list[str]:
    """List the warnings that an answer's cell shows, and those that its status calls for."""
    recording = answer.recording
    checks = (_check(each, notebook) for each in recording.grounds if not each.is_variable)
    status = Status.of(filter(None, checks), notebook.changed_input(recording))
    current = (each for each in recording.grounds if not each.is_history)
    sources = filter(None, map(notebook.cell_of, current))
    labels = (x for cell in sources for output in cell.outputs for x in labels_of(output))
    is_out_of_date = bool(status.why_out_of_date) or any(x.kind == "out of date" for x in labels)
    is_out_of_date |= any(x.kind == "out of date" for x in answer.warnings)
    lines = [OUT_OF_DATE * is_out_of_date, *status.warnings]
    lines += [x.text for x in answer.warnings if x.kind == "warning"]
    if untraced := "; ".join(x for label in answer.warnings for x in label.figures):
        lines.append(f"No result in the notebook supports these figures: {untraced}")
    lines += [_FAILED * answer.failed, _CLEARED * (not answer.is_in_file)]
    return list(dict.fromkeys(filter(None, lines)))


def why_left_out(cell: Cell, notebook: SavedNotebook) -> str:
    """Tell the author what an export lacks of a cell, if anything."""
    screen, what = notebook.screen, "answer" if cell.calls_agent else "output"
    if (why := screen.withheld.get(cell)) and (cell.outputs or cell.calls_agent):
        return f"Its {what} is left out, because {_PRIVATE.get(why, _PRIVATE['data'])}."
    return "Its displays are left out, because one has a credential." * (cell in screen.unmaskable)


def cells_behind(notebook: SavedNotebook) -> dict[Cell, set[Cell]]:
    """Map each cell to those that made the variables which it or its steps read."""
    behind: dict[Cell, set[Cell]] = defaultdict(set)
    makers: dict[str, set[Cell]] = defaultdict(set)
    for cell, run in zip(notebook.runs.values(), guessed_runs(notebook.runs, {}, {}), strict=True):
        behind[cell].update(*(makers[name] for name in run.may_show))
        for name, sources in (run.sources or {}).items():
            makers[name] = {cell}.union(*(makers[source] for source in sources))
            behind[cell] |= makers[name]
    return behind


def changed_definitions(notebook: SavedNotebook) -> dict[Cell, set[str]]:
    """Name the definitions that each cell's own code used, and that have changed since it ran."""
    versions, functions, variables = HeldVersions(notebook), dataflow.Definitions(), set[str]()
    used: dict[Cell, list[Defined]] = {}
    for cell in sorted((x for x in notebook.cells if x.has_run), key=lambda x: x.count):
        for magic in cell.magics:
            with suppress(CtxError):
                versions.follow_magic(magic, cell)
        uses = [x for each in notebook.recordings.get(cell, []) for x in uses_in(each)]
        for use in uses:
            versions.follow_use(use)
        flow = dataflow.combined(dataflow.statements(cell.source, functions))
        names = (flow.reads | (names_in(cell.source, "sql") if cell.magics else set())) - variables
        variables = (variables | flow.binds) - flow.deletes  # One hides a definition of its name.
        held, last = versions.as_run(cell), versions.last_bound
        if not held or (names & held.keys() and held != last and _has_run_again(cell, notebook)):
            held = last or versions.held
        used[cell] = [*with_bases(names, held), *(x.definition for x in uses if x.how == "used")]
    now = versions.held
    if notebook.records:
        now = notebook.view.rules.definitions
        now = now | {name: x for name, x in versions.shared.items() if now.get(name, x).shared}
    current = {(x.name, x.version) for x in now.values()}
    return {
        cell: {x.name for x in each if (x.name, x.version) not in current}
        for cell, each in used.items()
    }


def _has_run_again(cell: Cell, notebook: SavedNotebook) -> bool:
    """Whether the file has a later result than the journal, which hears of none until a magic."""
    run = notebook.view.runs.get(notebook.view.latest_run.get(cell.key, ""))
    if not (run and notebook.store):
        return False
    then = results.result_of(notebook.store.session, run)
    return not any(x.exact == then.exact or x.text == then.text for x in _saved_results(cell))


def _check(dependency: Dependency, notebook: SavedNotebook) -> Comparison | str | None:
    """Compare a recorded result with the file's. Return None if files keep no such output."""
    if dependency.is_history:
        return HISTORY
    then, cell = dependency.result, notebook.cell_of(dependency)
    if not cell or dependency.cell.partition(" ")[0] in notebook.taken_back:
        return GONE if dependency.cell else UNREPEATABLE
    has_widget = any(WIDGET in output.get("data", {}) for output in cell.outputs)
    if has_widget or cell.calls_agent or not (cell.kind == "code" and cell.has_run):
        return None
    now = max(_saved_results(cell), key=lambda x: (x.exact == then.exact, x.text == then.text))
    return Comparison(dependency.run, then, now)


def _saved_results(cell: Cell) -> list[RecordedResult]:
    """The page adds pictures of charts, so the outputs are tried as saved and as they were sent."""
    forms = cell.outputs, list(map(_as_sent, cell.outputs))
    return [x for outputs in forms for x in results.of_outputs(outputs, Masks().mask)]


def _as_sent(output: Output) -> Output:
    data = output.get("data", {})
    if not any(isinstance(part, Chart) and part.has_picture for part in parts_of(data)):
        return output
    return {**output, "data": {kind: x for kind, x in data.items() if kind not in IMAGE_TYPES}}
