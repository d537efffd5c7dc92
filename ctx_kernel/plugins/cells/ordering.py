"""Keep a notebook running from the top after a turn that mixed steps and cells.

Run All replays a turn's steps at its prompt. That is too late for a cell above which needs one, and
too early for a step that needs a cell below. Such a step becomes a cell where it fits. An outside
agent's cell is not running, so that can instead move below the cells that it needs.
"""

import ast
from dataclasses import dataclass

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Ran, Traced
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.editing import NO_TURN, Editor
from ctx_kernel.python.source import parsed
from ctx_kernel.workspace.turn import Turn
from memdir.secrets import MASK


@dataclass
class _Piece:
    """A step or a cell that ran in the turn."""

    run: Ran
    trace: Traced
    source: str
    cell: str  # the key of the cell in which Run All would come to it

    def feeds(self, later: "_Piece") -> bool:
        return _feeds(self.trace, later.trace)

    def must_precede(self, later: "_Piece") -> bool:
        used = [*self.trace.reads, *self.trace.writes]
        return self.feeds(later) or not later.trace.writes.keys().isdisjoint(used)


class Ordering:
    def __init__(self, turn: Turn, notebook: Notebook, editor: Editor) -> None:
        self._turn, self._notebook, self._editor = turn, notebook, editor
        self._session = turn.context.session
        self._in_cells: list[str] = []  # the steps that a cell now holds

    def arrange(self, written: list[str]) -> None:
        """`written` are the sources of the cells that the turn edited or ran."""
        self._editor.look()
        self._turn.context.gate.catch_up()
        pieces = self._pieces(written)
        prompt, place = self._turn.cell, self._place
        if self._session.view.profile.is_outside and self._editor.can_edit:
            self._move_below_inputs()
        for at, step in enumerate(pieces):
            needed = [x.cell for x in pieces[:at] if x.must_precede(step)]
            if step.cell == prompt and place(last := max([prompt, *needed], key=place)) > place(
                prompt
            ):
                self._put(step, after=last, where="below the cell that it needs")
        for at, piece in reversed(list(enumerate(pieces))):
            users = [x.cell for x in pieces[at + 1 :] if piece.feeds(x)]
            first = min([piece.cell, *users], key=place)
            if place(first) < place(piece.cell) and self._is_the_turns(piece):
                above = ["", *self._notebook.order()][place(first)]
                self._put(piece, after=above, where="above the cell that needs it")
        if self._in_cells:
            self._session.record_trace(Traced("", 0, {}, steps_in_cells=self._in_cells))

    def _move_below_inputs(self) -> None:
        prompt, id_of, traces = self._turn.cell, self._notebook.id_of, self._traces()
        inputs = (
            cell.cell
            for at, cell in enumerate(traces)
            if any(x.cell == prompt and _feeds(cell, x) for x in traces[at + 1 :])
        )
        if (last := max([prompt, *inputs], key=self._place)) != prompt:
            self._editor.move(NO_TURN, id_of(prompt), id_of(last))
            self._turn.context.gate.catch_up()

    def _traces(self) -> list[Traced]:
        """These include the cells that the user ran between an outside agent's calls."""
        records, order = self._session.records[self._turn.start :], self._notebook.order()
        return [x for x in records if isinstance(x, Traced) and x.cell in order]

    def _pieces(self, written: list[str]) -> list[_Piece]:
        session = self._session
        cells = {
            x.key: _statements(x.source) for x in self._notebook.as_shown() if x.source in written
        }
        pieces = []
        for trace in self._traces():
            if not (run := session.view.runs.get(trace.run)):
                continue
            source = session.store.excerpt(run.id, run.output_start).source
            piece = _Piece(run, trace, source, trace.cell)
            if run.origin == "agent" and (trace.writes or any(x.writes for x in trace.accesses)):
                own = _statements(source)
                if own and own <= set[str]().union(*cells.values()):
                    piece.cell = [key for key, held in cells.items() if own & held][-1]
                    self._in_cells.append(run.id)
                pieces.append(piece)
            elif run.origin == "user" and run.id not in session.view.outdated:
                pieces.append(piece)
        return pieces

    def _place(self, cell: str) -> int:
        return self._notebook.order().get(cell, 0)

    def _is_the_turns(self, piece: _Piece) -> bool:
        """Whether it is a step or a cell that this turn added. The user's cells stay in place."""
        edits = self._editor.of_turns([self._session.view.turn])
        added = {edit.id for edit in edits if edit.old is None}
        return piece.cell == self._turn.cell or self._notebook.id_of(piece.cell) in added

    def _put(self, piece: _Piece, after: str, where: str) -> None:
        notebook, user, turn = self._notebook, self._turn.context.user, self._session.view.turn
        is_step = piece.cell == self._turn.cell
        try:
            if not is_step:
                self._editor.move(turn, id := notebook.id_of(piece.cell), notebook.id_of(after))
            elif piece.run.failed or MASK in piece.source:
                raise CtxError("it cannot be run again as it is")
            else:
                id = self._editor.insert(turn, notebook.id_of(after), "code", piece.source)
                self._in_cells.append(piece.run.id)
        except CtxError as error:
            user.tell(
                f"Warning: Run All may fail until you put the code of {piece.run.id} {where}. "
                f"It was not put there, because {error}."
            )
            return
        self._turn.context.gate.catch_up()
        piece.cell = notebook.key_of(id)
        user.tell(f"The code of {piece.run.id} is now a cell {where}, so that Run All works.")


def _feeds(earlier: Traced, later: Traced) -> bool:
    return not earlier.writes.keys().isdisjoint([*later.reads, *later.lacks])


def _statements(source: str) -> set[str]:
    return {ast.dump(node) for node in parsed(source).body}
