"""What one kernel knows of its recordings, and which answers are out of date."""

from collections import defaultdict

from ctx_kernel.agent.session import Session
from ctx_kernel.journal.digest import digest
from ctx_kernel.journal.records import Ran, Recorded
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.saved import SavedCell, cells_in
from ctx_kernel.notebook.startup_copy import StartupCopy
from ctx_kernel.replay.plain import working_code
from ctx_kernel.replay.store import Entry, RecordingStore

_MOST_TOLD = 20


class Replays:
    store: RecordingStore

    def __init__(self, snapshot: StartupCopy) -> None:
        self.saved: list[SavedCell] = []
        self.out_of_date: dict[str, str] = {}  # by cell, the reason; replaced whole, never changed
        self.ran: set[tuple[str, str]] = set()  # by cell and ask, in this kernel
        self.just_approved: set[str] = set()  # recordings that have not run since
        self.chosen: dict[tuple[str, str], str] = {}  # "for all": what each is yet to do, once
        self.ran_elsewhere: set[str] = set()  # cells that the file held with outputs
        self.compacted: list[Recorded] = []  # the `%compact` cells run since the last replay
        self._snapshot = snapshot
        self._twins: defaultdict[str, list[str]] = defaultdict(list)  # cells' keys, by source
        self._asked: list[tuple[Cell, str]] = []  # the running cell's prompts so far

    def catch_up(self, session: Session, saved: list[SavedCell]) -> None:
        # Erasing replaces the records.
        if not hasattr(self, "store") or self.store.records is not session.records:
            self.store, self.saved = RecordingStore(session), []
        if saved is not self.saved:
            for cells in (cells_in(self._snapshot.take()), saved):
                self.store.copy_from([each for each in cells if not each.cell.is_private])
                self.ran_elsewhere |= {each.cell.key for each in cells if each.succeeded}
        self.saved = saved
        self.review()

    def review(self) -> None:
        """Tell the model of the answers whose grounds have changed."""
        store = self.store
        reasons = [(entry, self._why_out_of_date(entry)) for entry in store.entries.values()]
        shown = {entry.cell: why for entry, why in reasons}  # an edited cell shows its latest
        self.out_of_date = {cell: why for cell, why in shown.items() if why}
        lines = [f"turn-{entry.turn}: {why}" for entry, why in reasons if why and entry.turn]
        heading = "These answers are out of date. Check them before you build on them."
        store.session.brief("out of date", "\n".join([heading] * bool(lines) + lines[-_MOST_TOLD:]))

    def code_of(self, cell: str) -> list[str]:
        entries = [entry for entry in self.store.entries.values() if entry.cell == cell]
        steps = entries[-1].recording.steps if entries else []
        return list(filter(None, map(working_code, steps)))

    def key_of(self, cell: Cell) -> str:
        """Where ids are missing or are not the file's, the source and its occurrence tell."""
        file_has_ids = all(each.cell.id for each in self.saved)
        if cell.id and file_has_ids and not cell.id.startswith("vscode-notebook-cell:"):
            return cell.id
        seen = self._twins[source := digest(cell.source)]
        if cell.key not in seen:
            seen.append(cell.key)
        keys = [each.cell.key for each in self.saved if digest(each.cell.source) == source]
        index = seen.index(cell.key)
        return keys[index] if index < len(keys) else f"{source}#{index + 1}"

    def repetition(self, cell: Cell, prompt: str) -> int:
        """How often this run of the cell has asked the same already, as a loop does."""
        self._asked = [*(each for each in self._asked if each[0] is cell), (cell, prompt)]
        return self._asked.count((cell, prompt)) - 1

    def cell_id_of(self, run: Ran) -> str:
        """The file's id for the cell that made the run, which the front end may not have sent."""
        key = self.store.place_of(run).cell
        if "#" not in key:  # also in the ids that VS Code sends
            return key
        sources = {key.partition("#")[0], run.source_digest}
        return next((x.cell.id for x in self.saved if digest(x.cell.source) in sources), "")

    def _why_out_of_date(self, entry: Entry) -> str:
        changed = ", ".join(change.run.id for change in self.store.changes(entry))
        return changed and f"{changed} gave another result than the one that it rests on."
