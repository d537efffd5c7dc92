"""Memory's part in a turn. A sub-agent may recall, but only the user's own agent learns."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from ctx_kernel.journal.records import Remembered
from ctx_kernel.model.side_jobs import SideModel
from ctx_kernel.model.worker import Worker
from ctx_kernel.plugins.memory import index, recall, tools
from ctx_kernel.plugins.memory.consolidation import DREAM, Consolidation
from ctx_kernel.plugins.memory.extraction import EXTRACT, Extraction
from ctx_kernel.plugins.memory.judging import JUDGE, judge_some
from ctx_kernel.plugins.memory.troubles import troubles
from ctx_kernel.plugins.memory.wording import MemoryText
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.registry import Tool
from ctx_kernel.workspace.turn import Plugin, Turn
from memdir import MemoryDir, MemoryDirError
from memdir.ledger import Ledger


class Recalling(Plugin):
    joins_subagents = joins_outside_agents = True

    def __init__(self, findings: tools.FindingsSearch | None = None) -> None:
        self._search = partial(tools.search, findings=findings)
        self._said: set[str] = set()

    def tools(self, user: User) -> list[Tool]:
        search, read = tools.READING
        return [replace(search, run=self._search), read]

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        store, user, session = tools.store_of(turn.context), turn.context.user, turn.context.session
        try:
            with_index = "memory_read" in turn.context.tools
            with store.looking_once():
                corrected = index.bring_up_to_date(session, store, with_index)
                problems = troubles(store)
                side = _side_model(turn) if turn.context.connection else None
                recalled = recall.recall(session, side, store, prompt, corrected, user.tell)
            if recalled:
                user.tell(_recalled(recalled))
        except MemoryDirError as error:
            problems = [f"Going on without project memory. {error}"]
        said, self._said = self._said, set(problems)  # A problem that returns is told again.
        for problem in problems:
            if problem not in said:
                user.tell(problem)


class Learning(Plugin):
    joins_outside_agents = True

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    def tools(self, user: User) -> list[Tool]:
        return tools.WRITING

    def after_answer(self, turn: Turn) -> None:
        context, store = turn.context, tools.store_of(turn.context)
        remembered = (x for x in turn.records if isinstance(x, Remembered))
        recalled = {record.memory for record in remembered if record.how == "recalled"}
        kernel_id = context.session.kernel_id
        self._worker.submit("Updating memory", lambda: _count(store, kernel_id, recalled))
        if context.connection and context.settings.memory_learning != "off":
            self._learn_later(turn, store)

    def _learn_later(self, turn: Turn, store: MemoryDir) -> None:
        context, side, tell = turn.context, _side_model(turn), self._worker.news.put
        session, end = context.session, len(context.session.records)
        shares_guesses = context.settings.memory_learning == "shared"
        extraction = Extraction(side, store, context.cwd, shares_guesses=shares_guesses)

        def learn() -> None:
            for line in extraction.run(end):
                tell(line)

        def judge() -> None:
            # A small model's false alarm would have the agent distrust two good memories.
            if store.path.is_dir() and not side.is_small:
                judge_some(side, store)

        def dream() -> None:
            if Ledger(store).consolidation_due():
                for line in Consolidation(side, store).if_due():
                    tell(line)

        self._worker.submit(EXTRACT.name, lambda: EXTRACT.run(session, learn, tell))
        self._worker.submit(JUDGE.name, lambda: JUDGE.run(session, judge, tell))
        self._worker.submit(DREAM.name, lambda: DREAM.run(session, dream, tell))


def _side_model(turn: Turn) -> SideModel:
    session = turn.context.session
    return SideModel(session, turn.connection, session.view.profile)


def _count(store: MemoryDir, kernel_id: str, recalled: set[str]) -> None:
    with suppress(MemoryDirError):  # a folder that cannot be written is still good for recall
        Ledger(store).record_session(kernel_id)
        if recalled:
            Ledger(store).record_recalls(m for m in store.memories() if m.id in recalled)


def _recalled(recalled: list[MemoryText]) -> str:
    """Name the recalled memories. Private ones are only counted, as the notebook keeps the line."""
    names = [
        shown.memory.name.rstrip(".") + (" (its data has changed)" if shown.stale else "")
        for shown in recalled
        if not shown.memory.private
    ]
    if private := len(recalled) - len(names):
        names.append(f"{private} private {'memory' if private == 1 else 'memories'}")
    return f"Recalled: {' · '.join(names)}"
