"""The findings of one notebook: which answers still stand, and whether each still holds."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Literal

from ctx_kernel.answers.catalog import Answers
from ctx_kernel.answers.status import status_of
from ctx_kernel.context.findings import conclusion_of
from ctx_kernel.context.lineage import Lineage
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import SessionFolder
from ctx_kernel.markup import labels_of
from ctx_kernel.notebook.ancestry import Ancestor, ancestor_of
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.files import cells_of, read_json
from ctx_kernel.plugins.findings.index import Place
from ctx_kernel.plugins.findings.saved import Prompt, SavedNotebook, pieces_of
from ctx_kernel.recordings import definitions
from ctx_kernel.recordings.recording import Recording
from ctx_kernel.recordings.store import CellRecording, RecordingStore
from ctx_kernel.session.sources import lineage_now
from memdir.text import shorten

_QUESTION_CHARS, _CONCLUSION_CHARS = 200, 600
# The runs of another notebook's session would be taken for this one's.
_CITATION = re.compile(r" ?\(run-\d+[^()]*\)|\b(?:run|turn)-\d+\b", re.ASCII)
_NOT_RUN_HERE = "It has not run on this machine, so its data cannot be compared."
_NO_SOURCE = "It names no result that can be checked."


@dataclass(frozen=True)
class Finding:
    id: str  # its recording's
    question: str
    conclusion: str
    notebook: str  # from the project's root
    date: str
    model: str
    cell: str = ""  # the id that the notebook's file or page gives its cell
    turn: int = 0  # set only in the kernel's own notebook
    sources: tuple[str, ...] = ()
    status: Literal["no change seen", "out of date", "not known"] = "not known"
    why: str = _NOT_RUN_HERE

    @property
    def byline(self) -> str:
        sources = f", from {', '.join(self.sources)}" * bool(self.sources)
        status = f"{self.status.capitalize()}. {self.why}".strip()
        turn = f" (turn-{self.turn})" * bool(self.turn)
        return f"{self.notebook or 'This notebook'}{turn}, {self.date}{sources}. {status}"


def live(answers: Answers) -> dict[str, tuple[Callable[[], Finding], CellRecording]]:
    """Map the ids of the kernel's own findings to what judges each. Its journal is never behind."""
    notebook, store, name = (
        answers.notebook,
        answers.store,
        answers.session.folder.identity.notebook,
    )

    def judge(entry: CellRecording) -> Finding:
        found = _finding(entry.recording, name, notebook.id_of(entry.cell))
        return _judged(replace(found, turn=entry.turn), entry, store, answers.lineage)

    cells = {cell.key: cell for cell in notebook.as_shown()}
    entries = (x for x in _standing(store.standing, cells, store) if notebook.is_open(x.cell))
    return {entry.recording.id: (partial(judge, entry), entry) for entry in entries}


@lru_cache(maxsize=1024)
def saved(project: Project, place: Place) -> dict[str, tuple[Finding, CellRecording]]:
    """Return another notebook's findings by id, not judged yet. A damaged notebook has none."""
    with suppress(CtxError, OSError):
        return {x.id: (x, entry) for x, entry in _in_file(project, place)}
    return {}


def judged(project: Project, place: Place, id: str, shared: dict[str, str]) -> Finding:
    """Judge a saved finding against the files and the `shared` definitions as they are now."""
    (found, entry), notebook = saved(project, place)[id], _opened(project, place)
    if notebook.store and entry.turn:
        notebook.store.shared = shared
        cells = {} if _is_unsaved(place) else {x.key: x.source for x in notebook.cells}
        found = _judged(found, entry, notebook.store, lineage_now(notebook.view, cells))
        return replace(found, why=_CITATION.sub("An output", found.why))
    if names := ", ".join(definitions.changed(entry.recording, notebook.view.rules, shared)):
        return replace(found, status="out of date", why=f"The definition of {names} has changed.")
    return found


def following(found: Finding, sources: list[Finding]) -> Finding:
    """A finding is no surer than those that it repeats."""
    worst = max(
        [found, *sources], key=lambda x: (x.status == "out of date", x.status == "not known")
    )
    if worst is found:
        return found
    why = f"It repeats a finding of {worst.notebook or 'this notebook'}. {worst.why}"
    return replace(found, status=worst.status, why=why)


@lru_cache(maxsize=16)
def _opened(project: Project, place: Place) -> SavedNotebook:
    cells = cells_of(*read_json(place.path))
    folders = [SessionFolder(path) for _, path in place.sessions]
    if _is_unsaved(place) and not folders[0].has_links:
        return SavedNotebook(place.path, cells, lambda *_: Ancestor(folders[0], "same", place.path))
    return SavedNotebook(place.path, cells, partial(ancestor_of, among=folders))


def _is_unsaved(place: Place) -> bool:
    """Whether a journal is newer than the file, and so may have cells that the file lacks."""
    return bool(place.sessions) and place.sessions[0][0] > place.version


def _in_file(project: Project, place: Place) -> Iterator[tuple[Finding, CellRecording]]:
    notebook, name = _opened(project, place), place.path.relative_to(project.root).as_posix()
    cells = {cell.key or str(number): cell for number, cell in enumerate(notebook.cells)}
    store, screen, unsaved = notebook.store, notebook.screen, set[str]()
    entries = list(store.entries.values()) if store else []
    if store and _is_unsaved(place):
        known = store.session.folder.identity.cells
        closed = {x.key for x in known if not x.present or x.role == "private"}
        entries = [x for x in entries if x.cell not in closed]
        unsaved = {x.cell for x in entries} - cells.keys()
        cells = {key: cell for key, cell in cells.items() if key not in closed}
    held = {entry.recording.id for entry in entries}
    for key, cell in cells.items():
        recordings = notebook.recordings.get(cell, [])
        entries += (CellRecording(key, each) for each in recordings if each.id not in held)
    for entry in _standing(entries, cells, store):
        cell = cells.get(entry.cell) or Cell("")
        if entry.cell in (*cells, *unsaved) and not (cell.is_private or cell in screen.withheld):
            prompt = screen.text(entry.recording.prompt, "typed")
            answer = _CITATION.sub("", screen.models_words(entry.recording.answer))
            found = _finding(replace(entry.recording, prompt=prompt, answer=answer), name, cell.id)
            labels = (x for output in cell.outputs for x in labels_of(output.get("data", {})))
            if any(label.kind == "out of date" for label in labels):
                found = replace(found, status="out of date", why="Its notebook marks it so.")
            yield found, entry


def _standing(
    entries: Iterable[CellRecording], cells: dict[str, Cell], store: RecordingStore | None
) -> Iterator[CellRecording]:
    """Leave out answers that are replaced, private, mere plans, or rest on what was erased."""
    latest: dict[tuple[str, str], CellRecording] = {}
    for entry in sorted(entries, key=lambda x: (x.recording.made_at, x.recording.date)):
        asks = _asks(cells[entry.cell]) if entry.cell in cells else []
        is_one_of_several = len(asks) > 1 and entry.recording.ask in asks
        latest[entry.cell, entry.recording.ask * is_one_of_several] = entry
    for entry in latest.values():
        recording, runs = entry.recording, store.session.view.runs if store else {}
        is_closed = any(runs[x].erased or runs[x].shows for x in entry.runs.values() if x in runs)
        if recording.answer.strip() and not (recording.private or recording.proposal or is_closed):
            yield entry


def _asks(cell: Cell) -> list[str]:
    with suppress(CtxError):  # Its options are wrong.
        return [piece.ask for piece in pieces_of(cell) if isinstance(piece, Prompt)]
    return []


def _finding(recording: Recording, notebook: str, cell: str) -> Finding:
    uses = (x for x in definitions.uses_in(recording) if x.how in ("made", "used"))
    return Finding(
        recording.id,
        shorten(recording.prompt, _QUESTION_CHARS),
        conclusion_of(recording.answer, _CONCLUSION_CHARS),
        notebook,
        shorten(recording.date, 10),
        recording.model,
        cell,
        sources=tuple(f"the definition of {x.definition.name}" for x in uses),
    )


def _judged(
    found: Finding, entry: CellRecording, store: RecordingStore, lineage: Lineage
) -> Finding:
    recording = entry.recording
    grounds = [x for x in recording.grounds if not x.is_finding]  # `following` judges the others.
    status = status_of(
        replace(entry, recording=replace(recording, grounds=grounds)), store, lineage
    )
    runs = [store.latest(run).id for run in entry.runs.values()]
    reads = [x for run in runs for x in lineage.sources_of(run)]
    names = (Path(x.name).name if x.kind == "file" else x.name for x in reads)
    found = replace(found, sources=tuple(dict.fromkeys([*names, *found.sources]))[:8])
    # Outside its notebook, the name of a file says more than that of a variable.
    source = next(filter(None, map(lineage.changed_runs.get, runs)), "")
    if source and status.changed_input:
        status = replace(status, changed_input=source)
    if why := status.why_out_of_date:
        return replace(found, status="out of date", why=why)
    doubts = status.doubts + [_NOT_RUN_HERE] * (not entry.turn)
    doubts += [_NO_SOURCE] * (not (recording.steps or recording.grounds))
    if remote := ", ".join({x.name: 0 for x in reads if x.remote}):
        doubts.append(f"Changes to {remote} cannot be seen.")
    if doubts:
        return replace(found, status="not known", why=" ".join(doubts))
    return replace(found, status="no change seen", why="")
