"""Show the model the notebook as it stands on screen, and find the cells that it names."""

import re

from ctx_kernel.context.items import notice
from ctx_kernel.digest import digest
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.kernel.feed import Feed
from ctx_kernel.notebook import outline
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.outline import Row
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.turn import Plugin, Turn
from memdir.text import one_line, shorten

_TOPIC = "outline"
_SHARE = 4  # percent of the budget
_GAP_TOKENS = 5  # Each line may need a "… 3 more cells" line beside it.
_QUOTED_CHARS = 60
_DRAFTS = 3  # This many unrun cells above the prompt are sent whole.
_COUNT = re.compile(r"(?:cell)? *(?:in|out)? *\[ *(\d+) *\]:?")
_SPEAKS_OF_CELLS = re.compile(r"\bcell|\b(?:In)?\s\[\d+\]|In\[\d", re.IGNORECASE)


class Outline(Plugin):
    joins_outside_agents = follows_cells = True

    def __init__(self, notebook: Notebook, feed: Feed) -> None:
        self._notebook, self._feed = notebook, feed

    def rows(self, session: Session) -> list[Row]:
        cells = self._notebook.as_shown()
        labels = outline.labels_for([cell.key for cell in cells])
        return [self._row(session, cell, labels[cell.key]) for cell in cells]

    def find(self, session: Session, name: str) -> Row:
        """Find a cell by its label, by its count as in `In[7]`, or by the id of one of its runs."""
        rows, name = self.rows(session), name.strip().lower()
        if count := _COUNT.fullmatch(name):
            found = [row for row in rows if row.count == int(count[1])]
        else:
            key = session.view.runs[name].cell if name in session.view.runs else None
            found = [row for row in rows if name == row.label or row.cell.key == key]
        if not found:
            raise CtxError(f"No cell goes by {name!r}. Use a label from the outline.")
        if len(found) > 1:  # In a reopened notebook, the new counts repeat the saved ones.
            labels = ", ".join(row.label for row in found)
            raise CtxError(
                f"More than one cell goes by {name!r}. Use its label. From the top: {labels}."
            )
        return found[0]

    def run_of(self, session: Session, row: Row) -> r.Ran:
        """Return a run that holds the cell's current source, and record one if there is none."""
        cell = row.cell
        if run := self.known_run(session, cell):
            return run
        if cell.kind == "markdown":
            return session.record_run("markdown", cell.key, cell.source, [])
        return session.record_run("draft", cell.key, cell.source, [], part="draft")

    def known_run(self, session: Session, cell: Cell) -> r.Ran | None:
        view, source = session.view, digest(cell.source)
        latest = (view.latest_run.get(slot, "") for slot in (cell.key, f"{cell.key} draft"))
        runs = (view.runs[name] for name in latest if name)
        return next((x for x in runs if x.source_digest == source and not x.erased), None)

    def record_drafts(self, session: Session, prompt_cell: str) -> None:
        rows = self.rows(session)
        drafts = [x for x in rows[: _place_of(prompt_cell, rows)] if x.is_draft and not x.hidden_as]
        for row in drafts[-_DRAFTS:]:
            self.run_of(session, row)

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        session = turn.context.session
        # A model without tools cannot edit, and reads slowly.
        if session.view.offers("edit_cell") or _SPEAKS_OF_CELLS.search(prompt):
            self._tell(session, turn.cell)

    def _tell(self, session: Session, prompt_cell: str) -> None:
        rows, room = self.rows(session), session.sizes.share(_SHARE)
        lines: dict[str, str] = {}

        def fits(row: Row) -> bool:
            nonlocal room
            line = row.line(lambda x: shorten(one_line(session.mask(x, "typed")), _QUOTED_CHARS))
            lines[row.label] = line + (" ← this prompt" if row.cell.key == prompt_cell else "")
            room -= session.meter.text(session.view, lines[row.label]) + _GAP_TOKENS
            return room >= 0

        shown = outline.within(rows, _place_of(prompt_cell, rows), fits)
        new = [lines[x.label] if isinstance(x, Row) else f"… {x} more cells" for x in shown]
        quotes = [x.cell.key for x in shown if isinstance(x, Row) and not x.hidden_as]
        whole = "\n".join(["The notebook's outline, top to bottom:", *new])
        before = session.view.state_notices.get(_TOPIC)
        old = before.lines if isinstance(before, r.OutlineNotice) else []
        changes = "\n".join(["The outline has changed:", *outline.differences(old, new)])
        is_brief = bool(old) and len(changes) < len(whole)
        if new != old:
            session.record(r.OutlineNotice(_TOPIC, notice(whole), is_brief, new, quotes))
        if new != old and is_brief:
            session.record(r.Notice(_TOPIC, notice(changes)))

    def _row(self, session: Session, cell: Cell, label: str) -> Row:
        view, ran = session.view, self._feed.runs.get(cell.key)
        run = view.runs.get(view.latest_run.get(cell.key, ""))
        count = ran.count if ran else cell.count
        if self._notebook.is_private(cell.key):
            return Row(cell, label, count, hidden_as="private")
        if run and run.erased and run.source_digest == digest(cell.source):
            return Row(cell, label, count, hidden_as="erased")
        if cell.calls_agent or (cell.is_only_ours and "%" in cell.source and cell.kind == "code"):
            turn = view.turn_of_cell.get(cell.key)
            what = f"the prompt of turn-{turn}" if turn else "a command to the notebook software"
            return Row(cell, label, count, hidden_as=what)
        if cell.kind != "code":
            state = ""
        elif not ran or (run and run.id in view.rewound_runs):
            state = "not run in this kernel" if count or cell.has_run else "not run"
        elif ran.cell.source != cell.source:
            state = "edited since it ran"
        else:
            state = "failed" if run and run.failed else ""
        return Row(cell, label, count, run.id if run else "", state)


def _place_of(key: str, rows: list[Row]) -> int:
    return next((place for place, row in enumerate(rows) if row.cell.key == key), len(rows))
