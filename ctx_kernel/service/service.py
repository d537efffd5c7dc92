"""The operations that the magics and the sidebar offer."""

import threading
import uuid
from typing import Any

from ctx_kernel.agent.agent import Agent, Request
from ctx_kernel.agent.background import Worker
from ctx_kernel.agent.erasing import Erased, Erasure
from ctx_kernel.agent.gate import Gate
from ctx_kernel.agent.memory import erasing as memory_erasing
from ctx_kernel.agent.memory.side import SideModel
from ctx_kernel.agent.memory.store import store_for
from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.quotations import Redaction
from ctx_kernel.agent.session import Session
from ctx_kernel.agent.subagents.plugin import Subagents
from ctx_kernel.context.tokens import Meter
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import Identity
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.kernel.subagents.host import NotebookHost
from ctx_kernel.model import vocabulary
from ctx_kernel.notebook.ancestry import Ancestor, ancestor_of
from ctx_kernel.notebook.cells import PRIVATE_TAG, Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.page import Page
from ctx_kernel.replay.cell import AgentCell
from ctx_kernel.replay.compaction import compact_once
from ctx_kernel.replay.protocols import Display
from ctx_kernel.replay.state import Replays
from ctx_kernel.service import asking, compaction, intake, pins, tasks, toolbox, wording
from ctx_kernel.service.attachments import Attachments
from ctx_kernel.service.cell_tools import CellTools
from ctx_kernel.service.editing import Editor
from ctx_kernel.service.feed import Feed
from ctx_kernel.service.folders import Folders
from ctx_kernel.service.outline import Outline
from ctx_kernel.service.privacy import Privacy
from ctx_kernel.service.rewinding import Rewind, Rewinder
from ctx_kernel.service.versions import Versions
from ctx_kernel.settings import CtxKernel
from memdir import MemoryDir
from memdir.secrets import environment_secrets

_TAGS_UNSEEN = (
    "Warning: the notebook's file could not be read, so a cell that has only the tag "
    f"{PRIVATE_TAG} is not known to be private, and is sent. Set CTX_KERNEL_NOTEBOOK to the "
    "notebook's path, or give such a cell the line `# ctx: private`."
)


class Service:
    def __init__(
        self,
        shell: Any,
        settings: CtxKernel,
        recorder: Recorder,
        page: Page | None,
        user: User,
        afresh: bool,
    ) -> None:
        self._shell, self.settings, self._recorder = shell, settings, recorder
        self._kernel_id, self._worker = uuid.uuid4().hex, Worker()
        self._said: set[str] = set()
        self._asking: tuple[threading.Thread, str] | None = None  # and in which cell
        self._memories_to_check: list[tuple[set[str], Redaction]] = []
        self._gate = Gate(self.enforce_privacy)
        self.kernel = LiveKernel(shell, recorder, settings, self._gate)

        self.feed = feed = Feed(shell, settings, recorder)
        settings.refresh()
        feed.locate()
        self.project = Project.around(feed.path.parent if feed.path else recorder.first_folder)
        settings.refresh(self.project.settings_file)
        self._folders = Folders(self.project, self._disk_failed)
        ancestor = None if afresh else ancestor_of(self.project, feed.path, feed.evidence())
        self.session = self._opened(ancestor)
        if ancestor and ancestor.folder.path.parent != self.project.sessions:
            user.tell(f"This notebook was moved from {ancestor.old_path}. Its session came along.")
        self.notebook = Notebook(self.session.folder.cells(self.session.records))
        self._privacy = Privacy(self.project, self.notebook, feed, self.kernel, self._erased)

        self.tasks = Subagents(NotebookHost(shell, self.kernel, settings, self._gate), self.project)
        notebooks = toolbox.Notebooks(self.notebook, feed, self._privacy, lambda: self.session)
        self._outline, editor = Outline(self.notebook, feed), Editor(self.notebook, page)
        self._cells = CellTools(self.notebook, self._outline, editor, self.kernel)
        # The toolbox comes last, since the user's names must not displace ours.
        plugins = [self.tasks, Versions(self.kernel, self.notebook), self._outline, self._cells]
        plugins.append(Attachments(self._cells, notebooks))
        plugins += toolbox.plugins(notebooks, self.kernel, settings, self._gate)
        self.agent = Agent(settings, self._worker, self.project)
        self.agent.plugins += plugins
        self.replays = Replays(
            self.session, self.notebook, self.agent, self.tasks, self.kernel, settings, self.project
        )
        self._rewinder = Rewinder(self.kernel, self.replays, editor)

    @property
    def cell(self) -> Cell:
        """The one that is running."""
        return self._recorder.current.cell

    @property
    def memories(self) -> MemoryDir:
        return store_for(self.project, self.settings, self.session.view.profile.budget)

    def catch_up(self, user: User) -> None:
        """Take in what has happened in the notebook. It comes before every other operation."""
        remarks = self.settings.refresh(self.project.settings_file)
        self.feed.locate()
        with self._gate.lock:
            self._gate.catch_up()
            self._keep_identity()
            intake.record_cells(self.session, self.notebook, self._recorder, self.kernel.tracer)
            if deleted := [key for key in self.feed.deleted if not self.notebook.is_open(key)]:
                self.session.record(r.CellsDeleted(deleted))
            self.feed.deleted.clear()
            self.replays.catch_up(self._recorder.startup_copy.take())
            remarks += pins.follow_reruns(self.session, self.replays.store)
        if self.feed.problem:
            remarks.append(f"Going on without the saved cells. {self.feed.problem}")
        for remark in remarks:
            self._say_once(user, remark)
        self.pass_on_news(user)

    def enforce_privacy(self) -> None:
        """From any thread. The gate calls it before every request."""
        with self._gate.lock:
            while self._recorder.environments:
                self._gate.secrets.update(
                    environment_secrets(self._recorder.environments.popleft())
                )
            self.feed.update(self.notebook)
            self._privacy.enforce(self.session)
            self.replays.refresh()
        thread, cell = self._asking or (None, "")
        if thread is threading.current_thread() and self.notebook.is_private(cell):
            self._asking = None
            raise CtxError("This cell was made private, so its turn was stopped and erased.")

    def ask(self, user: Display, question: asking.Question) -> None:
        if self.notebook.is_private(self.cell.key) or self.cell.is_private:
            raise CtxError("This cell is private, so nothing was sent. Ask in a cell that is not.")
        cell = AgentCell(self.replays, user, self.cell, question.prompt, question.options)
        self.kernel.changes = {}
        with self._rewinder.attributing(cell):
            if not cell.replay(question.yes, question.fresh):
                with cell.keeping_earlier_answer():
                    question.check()
                    self._ask_model(user, question, cell)

    def rewind(self, user: Display, wanted: Rewind, written: str) -> None:
        self._rewinder.run_in_cell(user, wanted, self.cell.key, written)

    def cells_to_rerun(self) -> list[str]:
        """In order. Agent cells among them will replay without asking."""
        cells = self.replays.lineage.cells_to_rerun()
        self.replays.chosen = {asked: "replay" for asked in self.replays.ran if asked[0] in cells}
        return cells

    def compact(self, user: User, wanted: compaction.Compaction) -> None:
        compaction.compact(wanted, self.agent, self.session, self.kernel, user)

    def compact_in_cell(self, user: User, wanted: compaction.Compaction, written: str) -> None:
        """A Run All must neither call a model nor do the work twice. `written` names the step."""
        compact_once(
            self.replays,
            user,
            self.cell.key,
            written,
            wanted.may_need_model,
            lambda: self.compact(user, wanted),
        )

    def pin(self, name: str) -> str:
        run = self.session.run_named(name)
        self.session.pin(run)
        return f"{run.id} stays in view until you unpin it. {self.session.pin_lacks(run)}".strip()

    def unpin(self, name: str) -> str:
        run = self.session.run_named(name)
        if run.id not in self.session.view.pins:
            raise CtxError(f"{run.id} is not pinned. `%context` lists those that are.")
        self.session.record(r.Unpinned(run.id))
        return f"{run.id} is no longer pinned."

    def forget(self, user: User, name: str) -> str:
        with self._gate.lock:
            self._privacy.forget(self.session, self.session.run_named(name))
            self._gate.catch_up()
        self.pass_on_news(user)
        return wording.AFTER_FORGETTING

    def act_on_tasks(self, user: User, verb: str, name: str = "") -> str:
        """With no verb, list them. With no name, act on all."""
        return tasks.act(self.tasks, self.session, self.project, user, verb, name)

    def side_model(self, user: User) -> SideModel:
        return SideModel(self.session, *self.agent.connect(self.session, user, Request("")))

    def review_answers(self, user: User) -> None:
        """Catch up now if a cell has run again, since that may make others stale."""
        self.enforce_privacy()
        known = self.session.view.latest_run.keys() | set(self.notebook.private_keys)
        if any(cell.key in known for cell in self._recorder.waiting):
            self.catch_up(user)

    def start_session(self) -> None:
        session = self._opened(None)
        self.tasks.close()
        self.agent.keep_warm.close()
        self._rewinder.forget()
        with self._gate.lock:
            self.session.folder.release()
            self.session = self.replays.session = session

    def hold_news(self, line: str) -> None:
        """For when there is a cell to say it in."""
        self._worker.news.put(line)

    def pass_on_news(self, user: User) -> None:
        # Here, and not with the rest of an erasure, since memory has a lock of its own to wait for.
        while self._memories_to_check:
            for line in memory_erasing.erase(self.memories, *self._memories_to_check.pop()):
                self.hold_news(line)
        while not self._worker.news.empty():
            user.tell(self._worker.news.get())

    def close(self) -> None:
        self.agent.close()
        self.kernel.close()
        self.session.folder.release()

    def _ask_model(self, user: Display, question: asking.Question, cell: AgentCell) -> None:
        if not self.feed.sees_tags:
            self._say_once(user, _TAGS_UNSEEN)
        request = Request(question.prompt, cell.key, question.model, question.yes, question.plan)
        self._rewinder.make_final()
        self._asking = threading.current_thread(), cell.key
        try:
            if question.delegation:
                parts = self.agent, self.tasks, self.session, self.kernel
                asking.delegate(question.delegation, request, cell, *parts, user)
            else:
                self._take_turn(user, request, cell)
        finally:
            self._asking = None

    def _take_turn(self, user: Display, request: Request, cell: AgentCell) -> None:
        self._outline.record_drafts(self.session, cell.key)
        turn = self.agent.begin(self.session, self.kernel, user, request)
        try:
            with cell.recording(turn, self._cells.written):
                turn.run()
        finally:
            user.end_stream()
            self.pass_on_news(user)
            if always := self.agent.always:
                user.tell(asking.standing_approval(always))
            user.tell(asking.footer(turn, self.kernel.changes))
            if turn.approval.proposed:
                self._shell.set_next_input("\n\n".join(turn.approval.proposed))

    def _opened(self, ancestor: Ancestor | None) -> Session:
        folder, meter = self._folders.claim(ancestor), Meter(vocabulary.counter())
        try:
            return Session(folder, self._kernel_id, meter, self._disk_failed, self._gate)
        except BaseException:
            folder.release()
            raise

    def _keep_identity(self) -> None:
        path = self.feed.path
        if path and path.is_relative_to(self.project.root):
            path = path.relative_to(self.project.root)
        try:
            name = path.as_posix() if path else ""
            self.session.folder.identify(Identity(name, self.notebook.stored()))
        except OSError as error:
            self._disk_failed(error)

    def _erased(self, session: Session, what: Erasure, erased: Erased) -> None:
        if session is self.session:
            self.hold_news(wording.erased(what, erased))
            if self.replays.withdraw_quotes(erased.redaction):
                self.hold_news(wording.QUOTED_IN_ANSWERS)
        since = (x for x in session.records[erased.since :] if isinstance(x, r.Remembered))
        if written := {record.memory for record in since if record.how == "wrote"}:
            self._memories_to_check.append((written, erased.redaction))

    def _say_once(self, user: User, remark: str) -> None:
        if remark not in self._said:
            self._said.add(remark)
            user.tell(remark)

    def _disk_failed(self, error: OSError) -> None:
        if warning := self._recorder.warn_of_disk(error):
            self.hold_news(warning)
