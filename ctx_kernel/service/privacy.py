"""Tell the gate what is private, and erase what was stored before it became so."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from ctx_kernel.agent import erasing
from ctx_kernel.agent.dataflow import flow_of
from ctx_kernel.agent.erasing import Erased, Erasure
from ctx_kernel.agent.gate import Gate
from ctx_kernel.agent.quotations import Material
from ctx_kernel.agent.session import Session
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.digest import digest
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import sessions_of
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.kernel.snapshots.reach import changeable_by, names_showing, objects_in
from ctx_kernel.notebook import files
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.replay.redacting import redacted
from ctx_kernel.service.feed import Feed

Report = Callable[[Session, Erasure, Erased], None]


class Privacy:
    """Its callers hold the gate's lock."""

    def __init__(
        self, project: Project, notebook: Notebook, feed: Feed, kernel: LiveKernel, report: Report
    ) -> None:
        self._project, self._notebook, self._feed = project, notebook, feed
        self._kernel, self._report = kernel, report
        self._earlier = Material()  # versions that only erased runs had, and tracebacks may quote
        self._others: dict[Path, object] = {}  # notebooks that tools have read, with their versions
        self._session: Session | None = None
        self._enforced: object = None
        self._swept: set[str] = set()  # cells that the notebook's other sessions no longer hold

    def enforce(self, session: Session) -> None:
        if session is not self._session:
            self._session = session
            read = (x.path for x in session.records if isinstance(x, r.NotebookRead))
            self._others = dict.fromkeys(map(Path, read))
        self._others = {path: files.version_of(path) for path in self._others}
        state = (session, self._notebook.revision, self._others)
        if state == self._enforced:
            return
        own = self._notebook.private_cells()
        others = [cell for path in self._others for cell in _cells_in(path) if cell.is_private]
        cells = [*(cell for versions in own.values() for cell in versions), *others]
        self._erase_cells(session, self._notebook, cells)
        if own.keys() - self._swept:
            self._sweep_other_sessions(session, cells)
            self._swept.update(own)
        self._inform(session, cells)
        self._enforced = state

    def watch(self, session: Session, path: Path) -> None:
        """A tool is about to read this notebook, or a file that is paired with it."""
        if path not in self._others and path != self._feed.path:
            self._others = self._others | {path: None}
            session.record(r.NotebookRead(str(path)))

    def forget(self, session: Session, run: r.Ran) -> None:
        open_texts = self._open_texts(self._names().union(run.binds), but=run.cell)
        self._erase(session, Erasure([run], open_texts=open_texts, is_for_privacy=False))
        self._enforced = None

    def _erase_cells(self, session: Session, notebook: Notebook, cells: list[Cell]) -> None:
        # A run whose cell can no longer be found is told by its source.
        runs, sources = session.view.runs.values(), {cell.fingerprint for cell in cells}
        placed = {x.source_digest for x in runs if x.cell and notebook.is_open(x.cell)}
        what = erasing.of_cells(session, notebook.is_private, sources - placed)
        scrubbed = {
            x for each in session.records if isinstance(each, r.Scrubbed) for x in each.versions
        }
        new = {version: cell for cell in cells if (version := _version(cell)) not in scrubbed}
        if not (new or what.runs or what.turns or what.tasks or what.cells or what.rules):
            return
        what.material, what.open_texts = _material(cells), self._open_texts(self._names())
        self._erase(session, what)
        self._earlier.code += what.material.code
        self._earlier.outputs += what.material.outputs
        if new:
            session.record(r.Scrubbed(list(new)))

    def _erase(self, session: Session, what: Erasure) -> None:
        if erased := erasing.erase(session, what, partial(redacted, self._project.root)):
            self._report(session, what, erased)

    def _sweep_other_sessions(self, session: Session, cells: list[Cell]) -> None:
        """Those that this notebook had before `%context new`, or in a second kernel."""
        ours = session.folder
        for folder in sessions_of(self._project) if ours.identity.notebook else ():
            is_sibling = folder.identity.notebook == ours.identity.notebook
            if not is_sibling or folder.path == ours.path or folder.has_links or not folder.claim():
                continue  # a kernel that has it open enforces this itself, once the file is saved
            try:
                with suppress(CtxError):  # a damaged one is never opened
                    old = Session(folder, "", session.meter, session.on_disk_error, Gate())
                    notebook = Notebook(folder.cells(old.records))
                    notebook.take_file(self._notebook.latest())
                    self._erase_cells(old, notebook, cells)
            finally:
                folder.release()

    def _inform(self, session: Session, cells: list[Cell]) -> None:
        gate, material = session.gate, _material(cells)
        if cells:
            material.code += self._earlier.code
            material.outputs += self._earlier.outputs
        gate.source_lines = material.source_lines(self._notebook.open_sources() if cells else ())
        gate.output_lines = material.output_lines()
        runs = session.view.runs.values()
        erased = (run for run in runs if run.erased and run.kernel_id == session.kernel_id)
        gate.private_names = self._names().union(*(run.binds for run in erased))
        self._seal(gate)

    def _seal(self, gate: Gate) -> None:
        values = self._kernel.values()
        changed = changeable_by("\n".join(self._code()), values)
        sealed = names_showing(changed, values)
        gate.sealed_names |= sealed
        # A tool can only leave a part out if that part has a name.
        named = set(map(id, values.values()))
        holders = (name for name in sealed if id(values[name]) not in changed)
        gate.maskable_names = frozenset(x for x in holders if named >= objects_in(values[x]).keys())

    def _code(self) -> set[str]:
        cells = (cell for versions in self._notebook.private_cells().values() for cell in versions)
        return {cell.source for cell in cells if cell.kind == "code"}

    def _names(self) -> frozenset[str]:
        seen, code = self._feed.bound_privately(self._notebook), self._code()
        return frozenset(seen).union(*(flow_of(source).writes for source in code))

    def _open_texts(self, hidden: frozenset[str], but: str = "") -> list[str]:
        described = (x for name, x in self._kernel.variables().items() if name not in hidden)
        return [*self._notebook.open_sources(but=[but]), *described]


def _material(cells: list[Cell]) -> Material:
    material = Material()

    def note_image(data: str) -> str:
        material.has_images = True
        return ""

    for cell in cells:
        is_code = cell.kind == "code" and not cell.calls_agent
        (material.code if is_code else material.prose).append(cell.source)
        # An agent cell's outputs are mostly our own words. Its steps and answer are in the journal.
        if cell.outputs and not cell.calls_agent:
            material.outputs.append("".join(transcript(cell.outputs, note_image)))
    return material


def _version(cell: Cell) -> str:
    """Short, so that the source cannot be guessed from it."""
    return digest(f"{cell.fingerprint} {cell.outputs}")[:6]


def _cells_in(path: Path) -> list[Cell]:
    with suppress(CtxError):
        return files.cells_of(*files.read_json(path))
    return []
