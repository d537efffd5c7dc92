"""A saved notebook, with the recordings that it and its session hold."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from ctx_kernel.answers import status
from ctx_kernel.context.lineage import Lineage
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.digest import digest
from ctx_kernel.journal import records as r
from ctx_kernel.journal.project import Project
from ctx_kernel.kernel.export_marks import marks_of
from ctx_kernel.notebook.ancestry import Ancestor, ancestor_of
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.plugins.definitions import sharing
from ctx_kernel.privacy.reports import Screen, recordings_of
from ctx_kernel.python.magics import lines_of
from ctx_kernel.python.options import AGENT_OPTIONS, split_options
from ctx_kernel.recordings.marks import marks_in
from ctx_kernel.recordings.recording import Dependency, Recording, ask_of, parse, recordings_in
from ctx_kernel.recordings.store import RecordingStore
from ctx_kernel.session.session import Session
from ctx_kernel.session.sources import lineage_now
from memdir import MemoryDir


@dataclass(frozen=True)
class Prompt:
    text: str
    ask: str
    indent: str  # not empty if it is inside a block


class SavedNotebook:
    def __init__(
        self,
        path: Path,
        cells: list[Cell],
        find: Callable[..., Ancestor | None] = ancestor_of,
        is_finding: Callable[[str], bool] = lambda id: True,
    ) -> None:
        """`find` chooses its session. `is_finding` says if another notebook's answer stands."""
        self.path, self.cells, self._is_finding = path, cells, is_finding
        self.project = Project.around(path.parent)
        self.records: list[r.Record] = []  # none, if it has no session on this machine
        self.view, self.store = View(), None
        if ancestor := find(self.project, path, cells):
            session = Session(ancestor.folder, "", Meter(), lambda error: None)
            self.records, self.view = session.records, session.view
            self.store = RecordingStore(session)
            self.cells = Notebook(ancestor.folder.cells(self.records)).keyed(cells)
        else:
            private = _marked(cells, "private")
            self.cells = [replace(x, inherits=x.fingerprint in private) for x in cells]

    def recording(self, cell: Cell, prompt: Prompt) -> Recording | None:
        """Find a prompt's recording. The file's comes first, since the reader has seen that one."""
        journalled = (x for x in self.records if isinstance(x, r.Recorded) and x.cell == cell.key)
        latest = {record.ask: record.recording for record in journalled}
        for written in filter(None, [*recordings_in(cell.outputs), latest.get(prompt.ask)]):
            if (recording := parse(written)).ask == prompt.ask:
                return self.redacted(recording)
        return None

    def redacted(self, recording: Recording) -> Recording:
        """Prefer the journal's copy, which no longer quotes anything that has become private."""
        journalled = (x for x in reversed(self.records) if isinstance(x, r.Recorded))
        copy = next((x.recording for x in journalled if x.id == recording.id and x.turn), None)
        return parse(copy) if copy else recording

    def cell_of(self, dependency: Dependency) -> Cell | None:
        """Find the cell that made a result: a cell of the user's, or that of an earlier answer."""
        name = dependency.cell.partition(" ")[0]
        return self._by_name.get(name) or self._by_name.get(dependency.source)

    @cached_property
    def taken_back(self) -> set[str]:
        """The ids of recordings that were taken back, by the newest mark in file or journal."""
        marks = [record for record in self.records if isinstance(record, r.TakenBack)]
        marks += [mark for cell in self.cells for mark in marks_in(cell.outputs)]
        latest = {mark.recording: mark for mark in sorted(marks, key=lambda mark: mark.at)}
        return {id for id, mark in latest.items() if not mark.undone}

    def changed_input(self, recording: Recording) -> str:
        """Name a variable, a file or a table that the answer rests on and that has changed."""
        if self.store:
            self.store.shared = self._shared
            for entry in self.store.entries.values():
                if entry.recording.id == recording.id:
                    return status.changed_input(entry, self.store, self._lineage)
        return ""

    @cached_property
    def _shared(self) -> dict[str, str]:
        return sharing.versions(self.memory)

    @cached_property
    def recordings(self) -> dict[Cell, list[Recording]]:
        """Map each agent cell to its recordings: the file's, or else the journal's."""
        entries = list(self.store.entries.values()) if self.store else []
        return {
            cell: list(map(self.redacted, recordings_of(cell)))
            or [x.recording for x in entries if x.cell == cell.key]
            for cell in self.cells
            if cell.calls_agent
        }

    @cached_property
    def runs(self) -> dict[Cell, Cell]:
        """Map all that Run All would run to its cell: the cells, and their steps as cells too."""
        runs: dict[Cell, Cell] = {}
        for cell in self.cells:
            steps = (step for each in self.recordings.get(cell, []) for step in each.steps)
            code = (f"!{x.input.get('command')}" if x.tool == "shell" else x.code for x in steps)
            runs |= dict.fromkeys([cell, *map(Cell, filter(None, code))], cell)
        return runs

    @cached_property
    def memory(self) -> MemoryDir:
        return MemoryDir(self.project.memory)

    @cached_property
    def screen(self) -> Screen:
        latest = (self.view.runs[run] for run in self.view.latest_run.values())
        keys = {run.cell for run in latest if run.shows and run.cell}
        marked = set() if self.records else _marked(self.cells, "showing")
        showing = [x for x in self.cells if x.key in keys or x.fingerprint in marked]
        recordings = {cell: list(map(self._judged, x)) for cell, x in self.recordings.items()}
        memories = self.memory.memories()
        return Screen(self.cells, recordings, self.runs, self.cell_of, memories, showing)

    def _judged(self, recording: Recording) -> Recording:
        """A finding that is gone may have become private, and so may an answer that repeats it."""
        if recording.private or all(map(self._is_finding, recording.findings)):
            return recording
        return replace(recording, private="finding")

    @cached_property
    def _lineage(self) -> Lineage:
        return lineage_now(self.view, {cell.key: cell.source for cell in self.cells})

    @cached_property
    def _by_name(self) -> dict[str, Cell]:
        """Map every name by which a dependency may refer to a cell to that cell."""
        names = {}
        keys = {x.id: x.cell for x in self.records if isinstance(x, r.Recorded) and x.id}
        for cell in self.cells:
            held = [str(x.get("id")) for x in recordings_in(cell.outputs) if isinstance(x, dict)]
            held += [id for id, key in keys.items() if key == cell.key and not cell.outputs]
            for name in (cell.fingerprint, digest(cell.source), cell.id, cell.key, *held):
                names[name] = cell
        names.pop("", None)
        return names


def _marked(cells: list[Cell], how: str) -> set[str]:
    """Without the journal, go by the fingerprints that the kernel left in the notebook."""
    return {x for cell in cells for mark in marks_of(cell) for x in mark.get(how, [])}


def pieces_of(cell: Cell) -> Iterator[str | Prompt]:
    """Split a cell into its prompts and the stretches of code between them."""
    lines, start = lines_of(cell.source), 0
    asked: Counter[str] = Counter()
    for magic in cell.magics:
        if magic.name == "agent" and magic.is_statement:
            options, first_line = split_options("%%agent", magic.line, AGENT_OPTIONS)
            prompt = f"{first_line}\n{magic.body or ''}".strip()
            yield "".join(lines[start : magic.rows.start])
            yield Prompt(prompt, ask_of(prompt, options, asked[prompt]), magic.indent)
            asked[prompt] += 1
            start = magic.rows.stop
        elif magic.body is not None and len(magic.rows) > 1:
            break  # the body of another cell magic cannot be split
    yield "".join(lines[start:])
