"""What one kernel knows of its recordings, and which answers are out of date."""

from dataclasses import dataclass, field

from ctx_kernel.agent.agent import Agent
from ctx_kernel.agent.protocols import Kernel
from ctx_kernel.agent.session import Session
from ctx_kernel.agent.subagents.plugin import Subagents
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Ran, Recorded
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.files import cells_in
from ctx_kernel.replay.plain import working_code
from ctx_kernel.replay.store import Entry, RecordingStore
from ctx_kernel.settings import CtxKernel

Asked = tuple[str, str]  # a cell's key, and a digest of what it asks

_MOST_TOLD = 20


@dataclass
class Replays:
    session: Session
    notebook: Notebook
    agent: Agent
    tasks: Subagents
    kernel: Kernel
    settings: CtxKernel
    project: Project

    out_of_date: dict[str, str] = field(default_factory=dict)  # by cell; replaced, never changed
    ran: set[Asked] = field(default_factory=set)  # in this kernel
    just_approved: set[str] = field(default_factory=set)  # recordings that have not run since
    chosen: dict[Asked, str] = field(default_factory=dict)  # "for all": what each is yet to do
    ran_elsewhere: set[str] = field(default_factory=set)  # cells that the file held with outputs
    compacted: list[Recorded] = field(default_factory=list)  # `%compact` cells, since a replay

    def __post_init__(self) -> None:
        self.store = RecordingStore(self.session)
        self._saved: list[Cell] = []  # as last copied into the store
        self._asked: list[tuple[Cell, str]] = []  # the running cell's prompts so far

    def catch_up(self, startup_copy: bytes) -> None:
        notebook = self.notebook
        self.refresh()
        if notebook.saved is not self._saved:
            for cells in (notebook.keyed(cells_in(startup_copy)), notebook.saved):
                shown = [
                    x for x in cells if x.key and not (x.is_private or notebook.is_private(x.key))
                ]
                self.store.copy_from(shown)
                self.ran_elsewhere |= {cell.key for cell in cells if cell.succeeded}
            self._saved = notebook.saved
        self.review()

    def refresh(self) -> None:
        """An erasure replaces the records, and so does a new session."""
        if self.store.records is not self.session.records:
            self.store, self._saved = RecordingStore(self.session), []

    def review(self) -> None:
        """Tell the model of the answers that rest on something that has changed."""
        reasons = [(entry, self._why_out_of_date(entry)) for entry in self.store.entries.values()]
        shown = {entry.cell: why for entry, why in reasons}  # an edited cell shows its latest
        self.out_of_date = {cell: why for cell, why in shown.items() if why}
        lines = [f"turn-{entry.turn}: {why}" for entry, why in reasons if why and entry.turn]
        heading = "These answers are out of date. Check them before you build on them."
        self.session.brief(
            "out of date", "\n".join([heading, *lines[-_MOST_TOLD:]]) if lines else ""
        )

    def rests_on(self, cells: set[str]) -> bool:
        runs = self.session.view.runs
        used = (name for entry in self.store.entries.values() for name in entry.runs.values())
        return any(runs[name].cell in cells for name in used if name in runs)

    def code_of(self, cell: str) -> list[str]:
        entries = [entry for entry in self.store.entries.values() if entry.cell == cell]
        steps = entries[-1].recording.steps if entries else []
        return list(filter(None, map(working_code, steps)))

    def repetition(self, cell: Cell, prompt: str) -> int:
        """How often this run of the cell has asked the same already, as a loop does."""
        self._asked = [*(each for each in self._asked if each[0] is cell), (cell, prompt)]
        return self._asked.count((cell, prompt)) - 1

    def is_left_from_earlier(self, cell: Cell) -> bool:
        """The cell was saved with its output, and now runs for the first time in this kernel."""
        is_first = (cell.key, cell.source) not in self.ran
        self.ran.add((cell.key, cell.source))
        is_unchanged = any(saved.source == cell.source for saved in self.notebook.saved)
        return is_first and is_unchanged and cell.key in self.ran_elsewhere

    def cell_id_of(self, run: Ran) -> str:
        return self.notebook.id_of(self.store.place_of(run).cell)

    def _why_out_of_date(self, entry: Entry) -> str:
        changed = ", ".join(change.run.id for change in self.store.changes(entry))
        return changed and f"{changed} gave another result than the one that it rests on."
