"""Take back turns: what they did to variables and files, their recordings, and their words."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from ctx_kernel import markup
from ctx_kernel.answers.catalog import Answers
from ctx_kernel.context.access_words import described
from ctx_kernel.context.items import calls_in, notice
from ctx_kernel.context.wording import counted
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.source import GONE
from ctx_kernel.journal.turns import TurnSpan, launched_in, runs_of, turns_in
from ctx_kernel.kernel import changes, interrupts
from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.protocol import Kernel
from ctx_kernel.kernel.snapshots.delta import Delta
from ctx_kernel.notebook.editing import CellEdit, Editor
from ctx_kernel.recordings import marks
from ctx_kernel.recordings.store import CellRecording
from ctx_kernel.session.session import Session
from ctx_kernel.user import Display, agrees

_ANSWERED_BEFORE = "it was an earlier answer in the same cell. Run All does not repeat it"
_OUTSIDE = "that is outside the kernel"
_IN_DATABASE = "it is in the database"
_FILES_STAY = "the kernel has been restarted since"


@dataclass(frozen=True)
class Rewind:
    """The options of a `%rewind` command."""

    first_turn: int = 0  # Zero means the last turn.
    undo: bool = False
    yes: bool = False  # overwrite later changes unasked


@dataclass(frozen=True)
class _Undo:
    """Everything that is needed to undo a rewind."""

    position: int
    turns: list[int]
    recordings: list[str]
    deltas: list[Delta]
    inverse: Delta
    edits: list[CellEdit]
    inverse_edits: list[CellEdit]


class Rewinder:
    def __init__(self, session: Session, kernel: Kernel, editor: Editor, answers: Answers) -> None:
        self._session, self._kernel, self._editor, self._answers = session, kernel, editor, answers
        self._history = kernel.snapshots
        self._done: list[_Undo] = []
        self.unfinished: dict[int, CellRecording] = {}  # Turns cut short get a blank recording.

    def track(self, cell: str, turn: int) -> Callable[[], None]:
        """Attribute every change to `turn` from now until the returned function is called."""
        history, session = self._history, self._session
        known, first_play = set(history.deltas), session.view.turn_of_cell.get(cell, 0)
        earlier = [x for x in history.deltas if x.turn >= first_play > 0]
        reloaded = set(history.rebound_since(earlier))

        history.turn = turn  # An interrupt may keep `finish` from running.

        def finish() -> None:
            history.turn = 0
            for delta in set(history.deltas) - known:
                is_ours = delta.cell in ("", cell)
                delta.turn = turn if is_ours else session.view.turn_of_cell.get(delta.cell, 0)
                # A replay on new data is taken back to that data, not to what the first play had.
                for each in earlier if delta.turn == first_play else ():
                    each.give_up(reloaded.intersection(delta.names))

        return finish

    def make_final(self) -> None:
        """Free the snapshots that would undo a rewind, once the conversation has gone on."""
        spent = [each.inverse for each in self._done]
        self._history.deltas = [delta for delta in self._history.deltas if delta not in spent]
        self._done = []

    def run(self, user: Display, wanted: Rewind) -> None:
        self._history.turn = 0
        if wanted.undo:
            self._undo(user, wanted.yes)
        else:
            self._rewind(user, self._turns_from(wanted.first_turn), wanted.yes)
        self._answers.review(tells_model=False)
        if warning := self._history.take_warning():
            user.tell(warning)

    def _rewind(self, user: Display, turns: list[int], yes: bool) -> None:
        deltas = [delta for delta in self._history.deltas if delta.turn in turns]
        edits = self._editor.of_turns(turns)
        if _may_overwrite(user, self._history.changed_since(deltas) + self._typed(edits), yes):
            with interrupts.deferred():  # Half a rewind would be worse than none.
                self._take_back(user, turns, deltas, edits)

    def _take_back(
        self, user: Display, turns: list[int], deltas: list[Delta], edits: list[CellEdit]
    ) -> None:
        session, history = self._session, self._history
        spans = [turn for turn in turns_in(session.records) if turn.number in turns]
        runs = runs_of(session.records, spans)
        inverse, restored, lost = self._kernel.restore(deltas)
        inverse_edits = self._undo_edits(edits, lost)
        history.deltas = [delta for delta in history.deltas if delta not in deltas]
        history.add(inverse)
        lost |= dict(self._left_behind(spans)) | self._done_outside(spans, runs)
        recordings = self._recordings_of(turns)
        text = f"The user took back {_named(turns)}, and what was done there has been undone"
        text += f", except for this, which still stands: {'; '.join(lost)}." if lost else "."
        position = session.record(r.Rewound(turns[0], notice(text), runs))
        self._done.append(_Undo(position, turns, recordings, deltas, inverse, edits, inverse_edits))
        lines = self._report(f"Took back {_named(turns)}.", inverse, inverse_edits, restored, lost)
        outcome = session.mask(" ".join(_not_restored(lost))) or "Its changes were undone."
        marked = self._answers.set_marks(recordings, undone=False, outcome=outcome)
        but = f", except {', '.join(changes.at_most(list(inverse.lost)))}" if inverse.lost else ""
        _show(user, [*lines, f"`%rewind --undo` brings it back{but}."], marked)

    def _undo(self, user: Display, yes: bool) -> None:
        session, history = self._session, self._history
        done = self._done[-1] if self._done else None
        since = session.records[done.position :] if done else []
        if not done or any(isinstance(x, r.TurnStarted | r.Compacted) for x in since):
            raise CtxError(
                "There is no rewind to undo: that works until the next turn, compaction or "
                "restart. To have a turn again, run its cell with --fresh."
            )
        changed = history.changed_since([done.inverse]) + self._typed(done.inverse_edits)
        if _may_overwrite(user, changed, yes):
            with interrupts.deferred():
                self._bring_back(user, done)

    def _bring_back(self, user: Display, done: _Undo) -> None:
        session, history = self._session, self._history
        inverse, restored, lost = self._kernel.restore([done.inverse])
        edits = self._undo_edits(done.inverse_edits, lost)
        self._editor.edits += done.edits
        history.deltas.remove(self._done.pop().inverse)
        for delta in done.deltas:
            history.add(delta)
        session.record(r.Undone(done.position))
        lines = self._report(f"Brought back {_named(done.turns)}.", inverse, edits, restored, lost)
        _show(user, lines, self._answers.set_marks(done.recordings, undone=True))

    def _turns_from(self, first: int) -> list[int]:
        view = self._session.view
        standing = [turn for turn in range(1, view.turn + 1) if turn not in view.rewound_turns]
        if not standing:
            raise CtxError("There is no turn to take back.")
        if first and first not in standing:
            why = "has been taken back already" if first <= view.turn else "does not exist"
            raise CtxError(f"turn-{first} {why}. The last one is turn-{standing[-1]}.")
        if not first and (tasks := self._tasks_of_cells_after(standing[-1])):
            raise CtxError(
                f"You last asked for {tasks[-1]}, which worked on its own and cannot be taken "
                f"back. To take back the turn before it, write `%rewind turn-{standing[-1]}`."
            )
        return standing[standing.index(first) if first else -1 :]

    def _typed(self, edits: list[CellEdit]) -> list[str]:
        return ["a cell that the agent edited"] if self._editor.typed_in_since(edits) else []

    def _undo_edits(self, edits: list[CellEdit], lost: dict[str, str]) -> list[CellEdit]:
        inverse, problem = self._editor.undo(edits)
        lost |= {"a cell": problem} if problem else {}
        return inverse

    def _recordings_of(self, turns: list[int]) -> list[str]:
        store = self._answers.store
        # A turn that was cut short has no recording, so Run All would ask it again.
        for entry in filter(None, map(self.unfinished.get, turns)):
            is_free = (entry.cell, entry.recording.ask) not in store.entries
            if is_free and self._answers.notebook.is_open(entry.cell):
                store.put(entry)
        return [entry.recording.id for entry in store.standing if entry.turn in turns]

    def _left_behind(self, turns: list[TurnSpan]) -> Iterator[tuple[str, str]]:
        """Yield each thing that a rewind of these turns cannot restore, with the reason."""
        records = self._session.records
        for turn in (x for x in turns if x.kernel_id != self._session.kernel_id):
            replies = (x for x in turn.of(records) if isinstance(x, r.Replied) and not x.staged)
            if any(calls_in(reply.blocks) for reply in replies):
                yield f"any files or cells that {turn.id} wrote", _FILES_STAY
        tasks = [
            x.id
            for turn in turns
            for x in launched_in(records, turn.start, turn.end)
            if x.background
        ]
        for task in tasks + self._tasks_of_cells_after(turns[0].number):
            yield task, "it works on its own (see `%context tasks`)"
        changed_something = {delta.turn for delta in self._history.deltas if delta.names}
        for earlier in turns_in(records)[: turns[0].number - 1]:
            if earlier.number in changed_something and any(earlier.cell == x.cell for x in turns):
                yield f"what {earlier.id} changed", _ANSWERED_BEFORE
        writes = (x for x in records if isinstance(x, r.Remembered) and x.how == "wrote")
        if {x.turn for x in writes} & {turn.number for turn in turns}:
            yield "what it saved to memory", "memory is the whole project's (see `%memory`)"

    def _done_outside(self, turns: list[TurnSpan], runs: list[str]) -> dict[str, str]:
        """Name the database writes, messages and programs of these turns and of their replays."""
        records = self._session.records
        own = (x for turn in turns for x in turn.of(records) if isinstance(x, r.Traced))
        traces = [x for x in self._session.view.traces if x.run in runs]
        traces += (x for x in own if not x.run)  # the steps of sub-agents
        writes = (x for trace in traces for x in trace.accesses if x.writes)
        done = Counter(
            (described(x), _IN_DATABASE if x.kind == "table" else _OUTSIDE)
            for x in writes
            if x.kind != "file" or x.remote or x.action == "unknown"
        )
        return {what + f" ({n} times)" * (n > 1): why for (what, why), n in done.items()}

    def _tasks_of_cells_after(self, turn: int) -> list[str]:
        """List the tasks that cells such as `%%agent --background` launched after that turn."""
        records = self._session.records
        later = turns_in(records)[turn - 1 :]
        return [x.id for each in later for x in launched_in(records, each.end, each.next_start)]

    def _report(
        self,
        heading: str,
        inverse: Delta,
        edits: list[CellEdit],
        restored: list[VariableChange],
        lost: dict[str, str],
    ) -> list[str]:
        lines = [heading, changes.for_user(restored)]
        for verb, is_gone in (("Put back", False), ("Removed", True)):
            if files := [_short(x.path) for x in inverse.files if (x.after == GONE) == is_gone]:
                lines.append(f"{verb} {', '.join(changes.at_most(files))}.")
        if settings := [each.name for each in inverse.settings]:
            lines.append(f"Settings put back: {', '.join(settings)}.")
        if edits:
            lines.append(f"{counted(len({edit.id for edit in edits}), 'cell')} put back.")
        lines += _not_restored(lost)
        return list(map(self._session.mask, filter(None, lines)))


def _may_overwrite(user: Display, names: list[str], yes: bool) -> bool:
    if yes or not names:
        return True
    listed = ", ".join(changes.at_most(names))
    if not user.can_answer:
        raise CtxError(f"{listed} changed since, so nothing was done. To overwrite, add --yes.")
    if agrees(user, f"You have changed {listed} since. Overwrite that?"):
        return True
    user.tell("Everything is left as it was.")
    return False


def _not_restored(lost: dict[str, str]) -> list[str]:
    """The command and the answer's banner both say this."""
    return [
        f"Not undone, since {why}: {name}."
        if why == _IN_DATABASE
        else f"Not restored: {name}, because {why}."
        for name, why in lost.items()
    ]


def _short(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _named(turns: list[int]) -> str:
    return f"turn-{turns[0]}" + (f" to turn-{turns[-1]}" if len(turns) > 1 else "")


def _show(user: Display, lines: list[str], marked: list[r.TakenBack]) -> None:
    """Show the report. It carries the marks too, since a reloaded page cannot redraw an answer."""
    bundle = reduce(markup.joined, map(markup.remark, lines))
    user.show_answer(bundle, marks.as_metadata(marked))
