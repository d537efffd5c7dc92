"""The recorded answers of the open notebook: which there are, their status and their displays."""

import time
from collections.abc import Callable, Iterable
from typing import Any

from ctx_kernel import markup
from ctx_kernel.answers import rendering
from ctx_kernel.answers.status import Status, status_of
from ctx_kernel.context.lineage import Lineage
from ctx_kernel.journal.records import Ran, TakenBack
from ctx_kernel.markup import Bundle
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.recordings import definitions, marks
from ctx_kernel.recordings.store import CellRecording, RecordingStore
from ctx_kernel.session.session import Session
from ctx_kernel.user import Display, Redraw

_MOST_TOLD = 20
_NO_ANSWER = "*No conclusion has been given.*"
_OUT_OF_DATE = "These answers are out of date. Check them before you build on them."
_NOT_KNOWN = "It is not known whether these answers still hold."


class Answers:
    def __init__(self, session: Session, notebook: Notebook) -> None:
        self.session, self.notebook = session, notebook
        self._store = RecordingStore(session)
        # `review` replaces these three whole, since the sidebar's thread reads them.
        self.lineage = Lineage(session.view, session.kernel_id)
        self.out_of_date: dict[str, str] = {}  # why, by cell
        self.not_known: dict[str, str] = {}  # why, by cell
        self.new: set[str] = set()  # the recordings made in this kernel, and not replayed since
        self._displays: dict[str, tuple[Redraw, Bundle, dict[str, Any]]] = {}  # by recording
        self._remarks: dict[str, tuple[list[str], list[str]]] = {}  # on definitions, by recording
        self._statuses: dict[str, Status] = {}  # by recording, as of the last review

    @property
    def store(self) -> RecordingStore:
        """The recordings, read anew once an erasure or a new session has replaced the records."""
        with self.session.lock:
            if self._store.records is not self.session.records:
                self._store = RecordingStore(self.session)
            return self._store

    def status(self, entry: CellRecording) -> Status:
        return status_of(entry, self.store, self.lineage, entry.recording.id in self.new)

    def follow_runs(self) -> None:
        self.lineage = Lineage(self.session.view, self.session.kernel_id, self.notebook.layout())
        self.session.stale_runs = self.lineage.stale_runs

    def review(self, tells_model: bool = True) -> None:
        """Find what rests on something that has changed, and tell its cell and the model."""
        session = self.session
        self.follow_runs()
        judged = [(entry, self.status(entry)) for entry in self.store.standing]
        shown = {entry.cell: status for entry, status in judged}  # An edited cell shows its latest.
        self.out_of_date = {cell: why for cell, x in shown.items() if (why := x.why_out_of_date)}
        self.not_known = {cell: why for cell, x in shown.items() if (why := x.why_not_known)}
        earlier, self._statuses = self._statuses, {x.recording.id: status for x, status in judged}
        said, rules = self._remarks, session.view.rules
        self._remarks = {x.recording.id: definitions.remarks(x.recording, rules) for x, _ in judged}
        for recording, (_, answer, metadata) in list(self._displays.items()):
            now = self._statuses.get(recording), self._remarks.get(recording)
            if now[0] and now != (earlier.get(recording), said.get(recording)):
                self.redraw(recording, answer, metadata)
        lines = _told(_OUT_OF_DATE, ((x.turn, status.why_out_of_date) for x, status in judged))
        lines += _told(_NOT_KNOWN, ((x.turn, status.why_not_known) for x, status in judged))
        if tells_model:  # Between turns it can wait for the next prompt, and hear the news once.
            session.brief("out of date", "\n".join(lines))

    def rendered(self, answer: str, has_outputs: bool = True) -> Bundle:
        def cell_id_of(run: Ran) -> str:
            return self.notebook.id_of(self.store.place_of(run).cell)

        return rendering.shown(self.session, answer or _NO_ANSWER, cell_id_of, has_outputs)

    def show(self, user: Display, recording: str, answer: Bundle, metadata: dict[str, Any]) -> None:
        redraw = user.show_answer(*self._marked(recording, answer, metadata))
        self._displays[recording] = redraw, answer, metadata

    def redraw(self, recording: str, answer: Bundle, metadata: dict[str, Any]) -> None:
        redraw = self._displays[recording][0]
        self._displays[recording] = redraw, answer, metadata
        redraw(*self._marked(recording, answer, metadata))

    def set_marks(self, recordings: list[str], undone: bool, outcome: str = "") -> list[TakenBack]:
        """Mark recordings as taken back, or as brought back again, and show that in their cells."""
        made = [TakenBack(each, time.time(), undone, outcome) for each in recordings]
        for mark in made:
            self.store.mark(mark)
            if display := self._displays.get(mark.recording):
                self.redraw(mark.recording, *display[1:])
        return made

    def withdraw_quotes(self, redact: Callable[[str], str]) -> bool:
        """Redraw each answer whose HTML `redact` changes. True if any did, saved ones included."""
        saved = (x.get("data", {}) for cell in self.notebook.saved for x in cell.outputs)
        had_any = any(redact(page) != page for page in (str(x.get("text/html", "")) for x in saved))
        # The metadata has the numbers inside each sum, so it is taken from the erased recording.
        kept = {x.recording.id: x.recording for x in self.store.entries.values()}
        for recording, (_, answer, _) in list(self._displays.items()):
            if (html := redact(answer["text/html"])) != answer["text/html"]:
                answer["text/html"], had_any = html, True
                metadata = kept[recording].as_metadata() if recording in kept else {}
                self.redraw(recording, answer, metadata)
        return had_any

    def _marked(
        self, recording: str, answer: Bundle, metadata: dict[str, Any]
    ) -> tuple[Bundle, dict[str, Any]]:
        if status := self._statuses.get(recording):
            answer = rendering.with_status(answer, status)
        lines, warnings = self._remarks.get(recording, ([], []))
        answer = markup.joined(answer, *map(markup.warning, warnings), *map(markup.remark, lines))
        return marks.marked(answer, metadata, self.store.marks.get(recording))


def _told(heading: str, reasons: Iterable[tuple[int, str]]) -> list[str]:
    lines = [f"turn-{turn}: {why}" for turn, why in reasons if turn and why]
    return [heading, *lines[-_MOST_TOLD:]] if lines else []
