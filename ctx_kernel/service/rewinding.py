"""Take back turns: what they did to variables and files, their recordings, and their words."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce

from ctx_kernel import markup
from ctx_kernel.agent import changes
from ctx_kernel.agent.protocols import Change
from ctx_kernel.agent.questions import agrees
from ctx_kernel.context.items import calls_in, notice
from ctx_kernel.context.wording import counted
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.kernel.snapshots.delta import Delta
from ctx_kernel.replay import marks
from ctx_kernel.replay.cell import AgentCell
from ctx_kernel.replay.protocols import Display
from ctx_kernel.replay.state import Replays
from ctx_kernel.service import turn_records
from ctx_kernel.service.editing import Edit, Editor

_ANSWERED_BEFORE = "it was an earlier answer in the same cell. Run All does not repeat it"
_FILES_STAY = "the kernel has been restarted since"


@dataclass(frozen=True)
class Rewind:
    """What the user asked for."""

    first_turn: int = 0  # 0: the last one
    undo: bool = False
    yes: bool = False  # overwrite later changes unasked


@dataclass(frozen=True)
class _Done:
    """What it takes to undo a rewind."""

    position: int
    turns: list[int]
    recordings: list[str]
    deltas: list[Delta]
    inverse: Delta
    edits: list[Edit]
    inverse_edits: list[Edit]


class Rewinder:
    def __init__(self, kernel: LiveKernel, replays: Replays, editor: Editor) -> None:
        self._editor = editor
        self._kernel, self._history, self._replays = kernel, kernel.history, replays
        self._done: list[_Done] = []
        self._last_run = "", 0  # the latest `%rewind` cell, and the kernel's count then

    @contextmanager
    def attributing(self, cell: AgentCell) -> Iterator[None]:
        """What changes meanwhile belongs to the turn that this cell takes or replays."""
        history, session = self._history, self._replays.session
        known, first_play = set(history.deltas), session.view.turn_of_cell.get(cell.key, 0)
        earlier = [x for x in history.deltas if x.turn >= first_play > 0]
        reloaded = set(history.rebound_since(earlier))
        try:
            yield
        finally:
            for delta in set(history.deltas) - known:
                is_ours = delta.cell in ("", cell.key)
                delta.turn = cell.turn if is_ours else session.view.turn_of_cell.get(delta.cell, 0)
                # A replay on new data is taken back to that data, not to what the first play had.
                for each in earlier if delta.turn == first_play else ():
                    each.give_up(reloaded.intersection(delta.names))

    def make_final(self) -> None:
        """Once the conversation goes on, what would undo a rewind only takes up memory."""
        spent = [each.inverse for each in self._done]
        self._history.deltas = [delta for delta in self._history.deltas if delta not in spent]
        self._done = []

    def forget(self) -> None:
        """A new session numbers its turns anew."""
        self._history.deltas, self._editor.edits, self._done = [], [], []

    def run_in_cell(self, user: Display, wanted: Rewind, cell: str, written: str) -> None:
        """A cell that has done its work acts again only if it is run twice in a row.

        In a Run All, the last turn may well be the good one that replaced what it took back.
        """
        replays, count = self._replays, self._kernel.next_count
        if self._last_run not in [(cell, count - 1), (cell, count)]:
            replays.since_replay = [mark for mark in replays.since_replay if mark.cell != cell]
        self._last_run = cell, count
        with replays.occasion(cell, written) as occasion:
            if occasion == "meant":
                self._run(user, wanted)
            else:
                user.tell("Done already, so nothing changed now. To do it anew, run it again.")

    def _run(self, user: Display, wanted: Rewind) -> None:
        if wanted.undo:
            self._undo(user, wanted.yes)
        else:
            self._rewind(user, self._turns_from(wanted.first_turn), wanted.yes)
        self._replays.review()
        if warning := self._history.take_warning():
            user.tell(warning)

    def _rewind(self, user: Display, turns: list[int], yes: bool) -> None:
        session, history = self._replays.session, self._history
        deltas = [delta for delta in history.deltas if delta.turn in turns]
        runs = turn_records.runs_of(session, turns)
        edits = self._editor.of_turns(turns)
        if not _may_overwrite(user, self._written_since(deltas, runs) + self._typed(edits), yes):
            return
        inverse, restored, lost = self._restore(deltas)
        inverse_edits = self._undo_edits(edits, lost)
        history.deltas = [delta for delta in history.deltas if delta not in deltas]
        history.add(inverse)
        lost |= dict(self._left_behind(turns))
        recordings = self._recordings_of(turns)
        text = f"The user took back {_named(turns)}, and what was done there has been undone."
        text += f" Not restored: {', '.join(lost)}." if lost else ""
        position = session.record(r.Rewound(turns[0], notice(text), runs))
        self._done.append(_Done(position, turns, recordings, deltas, inverse, edits, inverse_edits))
        lines = self._report(f"Took back {_named(turns)}.", inverse, inverse_edits, restored, lost)
        marked = self._replays.set_marks(recordings, undone=False)
        _show(user, [*lines, "`%rewind --undo` brings it back."], marked)

    def _undo(self, user: Display, yes: bool) -> None:
        session, history = self._replays.session, self._history
        done = self._done[-1] if self._done else None
        since = session.records[done.position :] if done else []
        if not done or any(isinstance(x, r.TurnStarted | r.Compacted) for x in since):
            raise CtxError(
                "There is no rewind to undo: that works until the next turn, compaction or "
                "restart. To have a turn again, run its cell with --fresh."
            )
        changed = history.changed_since([done.inverse]) + self._typed(done.inverse_edits)
        if not _may_overwrite(user, changed, yes):
            return
        inverse, restored, lost = self._restore([done.inverse])
        edits = self._undo_edits(done.inverse_edits, lost)
        self._editor.edits += done.edits
        history.deltas.remove(self._done.pop().inverse)
        for delta in done.deltas:
            history.add(delta)
        session.record(r.Undone(done.position))
        lines = self._report(f"Brought back {_named(done.turns)}.", inverse, edits, restored, lost)
        _show(user, lines, self._replays.set_marks(done.recordings, undone=True))

    def _restore(self, deltas: list[Delta]) -> tuple[Delta, list[Change], dict[str, str]]:
        inverse, restored, lost = self._history.undo(deltas)
        self._kernel.tracer.note_restored(inverse.names)
        return inverse, restored, lost

    def _turns_from(self, first: int) -> list[int]:
        session = self._replays.session
        view = session.view
        standing = [turn for turn in range(1, view.turn + 1) if turn not in view.rewound_turns]
        if not standing:
            raise CtxError("There is no turn to take back.")
        if first and first not in standing:
            why = "has been taken back already" if first <= view.turn else "does not exist"
            raise CtxError(f"turn-{first} {why}. The last one is turn-{standing[-1]}.")
        if not first and (tasks := turn_records.tasks_between_turns(session, standing[-1])):
            raise CtxError(
                f"You last asked for {tasks[-1]}, which worked on its own and cannot be taken "
                f"back. To take back the turn before it, write `%rewind turn-{standing[-1]}`."
            )
        return standing[standing.index(first) if first else -1 :]

    def _written_since(self, deltas: list[Delta], runs: list[str]) -> list[str]:
        """A large table is compared only in a sample, so the source of later cells counts too."""
        writers = self._replays.lineage.writers
        by_source = (
            name
            for name in dict.fromkeys(name for delta in deltas for name in delta.names)
            if any(x.trace.run in runs for x in writers.get(name, []))
            and writers[name][-1].trace.run not in ["", *runs]
        )
        return list(dict.fromkeys([*self._history.changed_since(deltas), *by_source]))

    def _typed(self, edits: list[Edit]) -> list[str]:
        return ["a cell that the agent edited"] if self._editor.typed_in_since(edits) else []

    def _undo_edits(self, edits: list[Edit], lost: dict[str, str]) -> list[Edit]:
        inverse, problem = self._editor.undo(edits)
        lost |= {"a cell": problem} if problem else {}
        return inverse

    def _recordings_of(self, turns: list[int]) -> list[str]:
        replays = self._replays
        # A turn that was cut short has no recording, so Run All would ask it again.
        for entry in [replays.unfinished[turn] for turn in turns if turn in replays.unfinished]:
            is_free = (entry.cell, entry.recording.ask) not in replays.store.entries
            if is_free and replays.notebook.is_open(entry.cell):
                replays.store.put(entry)
        return [entry.recording.id for entry in replays.store.standing if entry.turn in turns]

    def _left_behind(self, turns: list[int]) -> Iterator[tuple[str, str]]:
        session = self._replays.session
        starts = (x for x in session.records if isinstance(x, r.TurnStarted))
        earlier = {n for n, x in enumerate(starts, 1) if x.kernel_id != session.kernel_id}
        for turn, record in turn_records.within(session, turns):
            match record:
                case r.Replied(staged=False) if turn in earlier and calls_in(record.blocks):
                    yield f"any files or cells that turn-{turn} wrote", _FILES_STAY
        tasks = [task.id for task in turn_records.tasks_of(session, turns) if task.background]
        for task in tasks + turn_records.tasks_between_turns(session, turns[0]):
            yield task, "it works on its own (see `%context tasks`)"
        changed_something = {delta.turn for delta in self._history.deltas if delta.names}
        for turn in changed_something.intersection(turn_records.replaced_by(session, turns)):
            yield f"what turn-{turn} changed", _ANSWERED_BEFORE
        for record in session.records:
            if isinstance(record, r.Remembered) and record.how == "wrote" and record.turn in turns:
                yield "what it saved to memory", "memory is the whole project's (see `%memory`)"

    def _report(
        self,
        heading: str,
        inverse: Delta,
        edits: list[Edit],
        restored: list[Change],
        lost: dict[str, str],
    ) -> list[str]:
        told = self._kernel.tellable(restored)
        lines = [heading, changes.for_user(told)]
        if files := [edit.path.name for edit in inverse.files]:
            lines.append(f"Files put back: {', '.join(files)}.")
        if edits:
            lines.append(f"{counted(len({edit.id for edit in edits}), 'cell')} put back.")
        lines += [f"Not restored: {name}, because {why}." for name, why in lost.items()]
        return list(map(self._replays.session.gate.mask, filter(None, lines)))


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


def _named(turns: list[int]) -> str:
    return f"turn-{turns[0]}" + (f" to turn-{turns[-1]}" if len(turns) > 1 else "")


def _show(user: Display, lines: list[str], marked: list[r.TakenBack]) -> None:
    """The marks go here too, since a reloaded page no longer lets an answer be redrawn."""
    bundle = reduce(markup.joined, map(markup.remark, lines))
    user.show_answer(bundle, marks.as_metadata(marked))
