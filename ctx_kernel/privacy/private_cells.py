"""Keep a session's masks up to date, and erase what was stored before it became private."""

from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from ctx_kernel.digest import digest
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import sessions_of
from ctx_kernel.kernel.feed import Feed
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.notebook import files
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.privacy import descriptions, erasing, wording
from ctx_kernel.privacy.erasing import Erasure, ErasureReport
from ctx_kernel.privacy.guesses import only_connect
from ctx_kernel.privacy.outputs import PrivateOutputs
from ctx_kernel.privacy.quotations import Material
from ctx_kernel.privacy.variables import PrivateVariables
from ctx_kernel.python.derivation import sources_of_files
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from ctx_kernel.user import User, agrees
from memdir.secrets import environment_secrets


class PrivateCells:
    def __init__(
        self,
        session: Session,
        project: Project,
        notebook: Notebook,
        feed: Feed,
        kernel: LiveKernel,
        settings: CtxKernel,
    ) -> None:
        self._project, self.notebook, self.feed = project, notebook, feed
        self._kernel = kernel
        self.variables = PrivateVariables(session, notebook, kernel, feed.recorder)
        self.outputs = PrivateOutputs(session, settings)
        self.reports: deque[tuple[Session, Erasure, ErasureReport]] = deque()  # to tell the user
        self._earlier = Material()  # versions that only erased runs had, and tracebacks may quote
        self._enforced: object = None
        self._has_no_tags = False  # The user said so.
        self._swept: set[str] = set()  # cells that the notebook's other sessions no longer hold
        self.follow(session)

    def follow(self, session: Session) -> None:
        """Look after this session from now on."""
        read = (Path(x.path) for x in session.records if isinstance(x, r.NotebookRead))
        self.session = session
        self.variables.follow(session)
        self.outputs.follow(session)
        self._other_notebooks: dict[Path, object] = dict.fromkeys(read)  # to their versions

    def enforce(self) -> None:
        """Erase and mask the cells that are private now. Any thread may call this."""
        with self.session.lock:
            environments = self.feed.recorder.environments
            while environments:
                self.session.masks.secrets.update(environment_secrets(environments.popleft()))
            self.feed.update(self.notebook)
            self._enforce(self.session)
            self.variables.update_masks()

    def _enforce(self, session: Session) -> None:
        self._other_notebooks = {path: files.version_of(path) for path in self._other_notebooks}
        state = (session, self.notebook.revision, self._other_notebooks)
        if state == self._enforced:
            return
        own = self.notebook.private_cells()
        others = [
            cell for path in self._other_notebooks for cell in _cells_in(path) if cell.is_private
        ]
        cells = [*(cell for versions in own.values() for cell in versions), *others]
        self._erase_cells(session, self.notebook, cells)
        if own.keys() - self._swept:
            self._sweep_other_sessions(session, cells)
            self._swept.update(own)
        self._update_masks(session, cells)
        self._enforced = state

    def confirm_tags(self, user: User) -> None:
        """Make sure that no cell is private by a tag which the kernel cannot see."""
        if self.feed.sees_tags or self._has_no_tags:
            return
        if not user.can_answer:
            raise CtxError(wording.tags_unseen(self.feed.problem, is_asking=False))
        if not agrees(user, wording.tags_unseen(self.feed.problem, is_asking=True)):
            raise CtxError(f"Nothing was sent. {wording.SHOW_THE_TAGS}")
        self._has_no_tags = True

    def confirm_outputs(self, user: User) -> list[str]:
        counts = {x.key: x.count for x in self.notebook.saved}
        counts |= {key: run.count for key, run in self.feed.runs.items()}
        return self.outputs.confirm(user, counts)

    def remarks(self) -> Iterator[str]:
        """Yield what the user would not expect: a lock with no mark, or an output that is sent."""
        with self.session.lock:
            yield from map(wording.inherits, self.notebook.inheriting())
            while self.outputs.remarks:
                yield self.outputs.remarks.pop(0)

    def mark_for_exports(self) -> None:
        """Have the running cell carry what an export from a clone could not find out."""
        marks, view = self.feed.recorder.export_marks, self.session.view
        with self.session.lock:
            marks.see([x.source for x in self.notebook.latest() if x.kind == "markdown"])
            latest = (view.runs[run] for run in view.latest_run.values())
            runs = [x for x in latest if x.shows and x.cell]
            allowed = runs if only_connect(self.notebook.private_cells().values()) else []
            marks.hidden = sources_of_files(self.variables.files) | self.session.masks.hidden
            marks.cells = {
                "private": [x.fingerprint for x in self.notebook.inheriting()],
                "showing": [x.source_digest for x in runs],
                "allowed": [x.output_digest for x in allowed if not x.withheld],
            }

    def watch(self, path: Path) -> None:
        """Mask another notebook's private cells, since a tool is about to read it or its pair."""
        if path not in self._other_notebooks and path != self.feed.path:
            self._other_notebooks = self._other_notebooks | {path: None}
            self.session.record(r.NotebookRead(str(path)))

    def forget(self, run: r.Ran) -> None:
        self._erase(self.session, self.notebook, Erasure([run], is_for_privacy=False), but=run.cell)
        self._enforced = None

    def _erase_cells(self, session: Session, notebook: Notebook, cells: list[Cell]) -> None:
        # A run whose cell can no longer be found is told by its source.
        runs = session.view.runs.values()
        sources = {x for cell in cells for x in (cell.fingerprint, digest(cell.text))}
        placed = {x.source_digest for x in runs if x.cell and notebook.is_open(x.cell)}
        what = erasing.of_cells(session, notebook.is_private, sources - placed)
        scrubbed = {
            x for each in session.records if isinstance(each, r.Scrubbed) for x in each.versions
        }
        new = {version: cell for cell in cells if (version := _version(cell)) not in scrubbed}
        if not (new or what.runs or what.turns or what.tasks or what.cells or what.rules):
            return
        what.material = Material.of(cells)
        self._erase(session, notebook, what)
        self._earlier.code += what.material.code
        self._earlier.outputs += what.material.outputs
        if new:
            session.record(r.Scrubbed(list(new)))

    def _erase(self, session: Session, notebook: Notebook, what: Erasure, but: str = "") -> None:
        going = {run.id for run in what.runs}
        hidden = self.variables.now(going if session is self.session else set()).hidden
        described = (x for name, x in self._kernel.variables().items() if name not in hidden)
        what.open_texts = [*self.notebook.open_sources(but=[but]), *described]
        rule = partial(self.variables.rule, session, notebook, going)
        said = descriptions.of_hidden_variables(session.records, rule)
        if what.is_for_privacy:
            said.profiles += descriptions.reading(session, self.variables.files)
        if what.is_for_privacy and not self.outputs.is_allowed:
            going.update(run.id for run in said.profiles)
            what.outputs = [x for x in said.unallowed(session, notebook) if x.id not in going]
        if erased := erasing.erase(session, what, self._project.root, said):
            self.reports.append((session, what, erased))

    def _sweep_other_sessions(self, session: Session, cells: list[Cell]) -> None:
        """Erase the cells from this notebook's earlier sessions, and from other kernels' too."""
        ours, keys = session.folder, set(self.notebook.private_keys)
        for folder in sessions_of(self._project):
            theirs = folder.identity
            # A notebook that has no file here, as in Colab, is known by the ids of its cells.
            is_known = theirs.notebook or any(cell.key in keys for cell in theirs.cells)
            is_sibling = is_known and theirs.notebook == ours.identity.notebook
            if not is_sibling or folder.path == ours.path or folder.has_links or not folder.claim():
                continue  # a kernel that has it open enforces this itself, once the file is saved
            try:
                with suppress(CtxError):  # a damaged one is never opened
                    old = Session(folder, "", session.meter, session.on_disk_error)
                    notebook = Notebook(folder.cells(old.records))
                    notebook.take_file(self.notebook.latest())
                    self._erase_cells(old, notebook, cells)
            finally:
                folder.release()

    def _update_masks(self, session: Session, cells: list[Cell]) -> None:
        masks, material = session.masks, Material.of(cells)
        if cells:
            material.code += self._earlier.code
            material.outputs += self._earlier.outputs
        masks.source_lines = material.source_lines(self.notebook.open_sources() if cells else ())
        masks.output_lines = material.output_lines()


def _version(cell: Cell) -> str:
    """Digest a cell's source and outputs, so briefly that the source cannot be guessed."""
    return digest(f"{cell.fingerprint} {cell.outputs}")[:6]


def _cells_in(path: Path) -> list[Cell]:
    with suppress(CtxError):
        return files.cells_of(*files.read_json(path))
    return []
