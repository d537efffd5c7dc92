"""Change the notebook's cells through its page, and remember how to change them back."""

import uuid
from dataclasses import dataclass

from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.page import Json, Page

NO_TURN = 0  # No rewind takes back an edit that has this for its turn.


@dataclass(frozen=True)
class CellEdit:
    """One cell, before and after. None stands for no cell."""

    id: str
    after: str  # the id of the cell above it, if any
    old: Json | None  # as in a notebook's file, with its outputs
    new_source: str | None
    turn: int = NO_TURN


class Editor:
    def __init__(self, notebook: Notebook, page: Page | None) -> None:
        self._notebook, self._page = notebook, page
        self.edits: list[CellEdit] = []

    @property
    def can_edit(self) -> bool:
        return bool(self._page and self._page.is_open)

    def look(self) -> None:
        """Have the page send its cells, since the user may be typing."""
        if self.can_edit:
            self._request("look")

    def replace(self, turn: int, id: str, seen: str, source: str | None) -> None:
        """Replace a cell's source, or delete it with None. The page refuses unless it is `seen`."""
        cell = None if source is None else {"source": source}
        self.edits.append(self._put(id, "", cell, seen, turn))

    def insert(self, turn: int, after: str, kind: str, source: str) -> str:
        id = str(uuid.uuid4())
        self.edits.append(self._put(id, after, {"cell_type": kind, "source": source}, None, turn))
        return id

    def move(self, turn: int, id: str, after: str) -> None:
        self.edits.append(removal := self._put(id, "", None, None, turn))
        self.edits.append(self._put(id, after, removal.old, None, turn))

    def begin_run(self, turn: int, id: str, seen: str, request: str, count: int) -> None:
        """Have the page send the outputs of `request` to the cell from now on."""
        reply = self._request("run", cell=id, expected=seen, parent=request, count=count)
        self.edits.append(CellEdit(id, reply["after"], reply["old"], seen, turn))

    def resume_run(self, id: str, seen: str, request: str) -> None:
        """As `begin_run`, but the cell keeps its outputs. The page may have been reloaded."""
        self._request("resume", cell=id, expected=seen, parent=request)

    def of_turns(self, turns: list[int]) -> list[CellEdit]:
        return [edit for edit in self.edits if edit.turn in turns]

    def typed_in_since(self, edits: list[CellEdit]) -> bool:
        shown = {self._notebook.id_of(cell.key): cell.source for cell in self._notebook.as_shown()}
        left = {edit.id: edit.new_source for edit in edits}
        return any(shown.get(id) != source for id, source in left.items())

    def undo(self, edits: list[CellEdit]) -> tuple[list[CellEdit], str]:
        """Undo the edits. Return the edits that would redo them, and the reason if any failed."""
        inverse, problem = [], ""
        for edit in reversed(edits):
            try:
                inverse.append(self._put(edit.id, edit.after, edit.old, None, NO_TURN))
            except CtxError as error:
                problem = str(error)
        self.edits = [each for each in self.edits if each not in edits]
        return inverse, problem

    def _put(self, id: str, after: str, cell: Json | None, seen: str | None, turn: int) -> CellEdit:
        reply = self._request("put", cell=id, after=after, content=cell, expected=seen)
        return CellEdit(id, reply["after"], reply["old"], cell["source"] if cell else None, turn)

    def _request(self, action: str, **given: object) -> Json:
        if not (self._page and self._page.is_open):
            raise CtxError("this front end cannot edit cells")
        return self._page.request(action, **given)
