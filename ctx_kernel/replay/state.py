"""What one kernel knows of its recordings, and which answers are out of date."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Literal

from ctx_kernel.agent.agent import Agent
from ctx_kernel.agent.protocols import Kernel
from ctx_kernel.agent.quotations import Redaction
from ctx_kernel.agent.session import Session
from ctx_kernel.agent.subagents.plugin import Subagents
from ctx_kernel.context.lineage import Lineage
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.digest import digest
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Ran, Recorded, TakenBack
from ctx_kernel.markup import Bundle
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.files import cells_in
from ctx_kernel.replay import answers, marks
from ctx_kernel.replay.as_cells import PlainCell, cells_of
from ctx_kernel.replay.marks import Metadata
from ctx_kernel.replay.protocols import Display, Redraw
from ctx_kernel.replay.store import Entry, RecordingStore
from ctx_kernel.settings import CtxKernel

Asked = tuple[str, str]  # a cell's key, and a digest of what it asks
Occasion = Literal["meant", "done", "done elsewhere"]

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
    since_replay: list[Recorded] = field(default_factory=list)  # `%compact` and `%rewind` cells
    unfinished: dict[int, Entry] = field(default_factory=dict)  # by turn; they hold no steps

    def __post_init__(self) -> None:
        self.store = RecordingStore(self.session)
        self.lineage = Lineage(self.session.view, self.session.kernel_id)
        self._redraws: dict[str, Callable[[], None]] = {}  # by recording
        self._answers: dict[str, tuple[Bundle, Metadata]] = {}  # by recording, as last drawn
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
        """Find what rests on something that has changed, and tell the model of such answers."""
        session = self.session
        self.lineage = lineage = Lineage(session.view, session.kernel_id, self.notebook.order())
        stale = {node.trace.run: name for node, name in lineage.stale.items()}
        reasons = [(entry, self._why_out_of_date(entry, stale)) for entry in self.store.standing]
        shown = {entry.cell: why for entry, why in reasons}  # an edited cell shows its latest
        self.out_of_date = {cell: why for cell, why in shown.items() if why}
        lines = [f"turn-{entry.turn}: {why}" for entry, why in reasons if why and entry.turn]
        heading = "These answers are out of date. Check them before you build on them."
        session.brief("out of date", "\n".join([heading, *lines[-_MOST_TOLD:]]) if lines else "")

    @contextmanager
    def occasion(self, cell: str, written: str) -> Iterator[Occasion]:
        """Whether a magic that must not act twice in a Run All is to act now.

        A second run with no replay in between is always meant.
        """
        mark = Recorded(cell, digest(written))
        done = [x for x in self.session.records if isinstance(x, Recorded) and x.cell == cell]
        if mark in done and mark not in self.since_replay:
            yield "done"
        else:
            yield "meant" if done or cell not in self.ran_elsewhere else "done elsewhere"
        self.since_replay.append(mark)
        if mark not in done:
            self.session.record(mark)

    def show_answer(self, user: Display, id: str, answer: Bundle, metadata: Metadata) -> Redraw:
        """That of the recording `id`. It is drawn anew when that is taken back."""

        def marked(answer: Bundle, metadata: Metadata) -> tuple[Bundle, Metadata]:
            self._answers[id] = answer, metadata
            self._redraws[id] = lambda: redraw(*marked(*self._answers[id]))
            return marks.marked(answer, metadata, self.store.marks.get(id))

        redraw = user.show_answer(*marked(answer, metadata))
        return lambda answer, metadata: redraw(*marked(answer, metadata))

    def withdraw_quotes(self, redaction: Redaction) -> bool:
        """Draw answers anew without their lines of what was erased. True if any had one."""
        saved = (x.get("data", {}) for cell in self.notebook.saved for x in cell.outputs)
        pages = (str(data.get("text/html", "")) for data in saved)
        had_any = any(answers.without_quotes(page, redaction) != page for page in pages)
        for id, (answer, _) in list(self._answers.items()):
            html = answers.without_quotes(answer["text/html"], redaction)
            if html != answer["text/html"]:
                answer["text/html"], had_any = html, True
                self._redraws[id]()
        return had_any

    def set_marks(self, ids: list[str], undone: bool) -> list[TakenBack]:
        made = [TakenBack(id, time.time(), undone) for id in ids]
        for mark in made:
            self.store.mark(mark)
            if redraw := self._redraws.get(mark.recording):
                redraw()
        return made

    def as_cells(self, cell: str) -> list[PlainCell]:
        """Its turn, to stand in its place."""
        if not (entries := [entry for entry in self.store.standing if entry.cell == cell]):
            raise CtxError("This cell has no finished turn to make cells of. Run it first.")
        return cells_of(entries[-1].recording, entries[-1].runs)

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

    def _why_out_of_date(self, entry: Entry, stale: dict[str, str]) -> str:
        if changed := ", ".join(change.run.id for change in self.store.changes(entry)):
            return f"{changed} gave another result than the one that it rests on."
        latest = (self.store.latest(run).id for run in entry.runs.values())
        cause = next((stale[run] for run in latest if run in stale), "")
        return cause and f"It rests on {cause}, which has changed."
