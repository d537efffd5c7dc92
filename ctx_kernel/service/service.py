"""The operations that the magics and the sidebar offer."""

import atexit
import uuid
from dataclasses import replace
from typing import Any

from ctx_kernel.agent import compaction
from ctx_kernel.agent.agent import Agent, Withheld
from ctx_kernel.agent.keep_warm import KeepWarm
from ctx_kernel.agent.loop import run_task
from ctx_kernel.context.tokens import Meter
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import Identity
from ctx_kernel.kernel.feed import Feed
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.model import vocabulary
from ctx_kernel.model.side_jobs import SideModel
from ctx_kernel.model.worker import Worker
from ctx_kernel.notebook.ancestry import Ancestor, ancestor_of
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.page import Page
from ctx_kernel.outside.briefing import Visitor
from ctx_kernel.outside.turn import OutsideTurn
from ctx_kernel.plugins.built_in import BuiltIn
from ctx_kernel.plugins.cells.attachments import Attachments
from ctx_kernel.plugins.cells.outline import Outline
from ctx_kernel.plugins.cells.tools import CellTools
from ctx_kernel.plugins.definitions.keeper import Keeper
from ctx_kernel.plugins.definitions.sharing import Sharing
from ctx_kernel.plugins.definitions.tools import Defining
from ctx_kernel.plugins.findings.plugin import RecallingFindings
from ctx_kernel.plugins.functions import Functions
from ctx_kernel.plugins.mcp.servers import McpServers
from ctx_kernel.plugins.memory.plugins import Learning, Recalling
from ctx_kernel.plugins.memory.store import store_for
from ctx_kernel.plugins.skills import Instructions
from ctx_kernel.plugins.subagents import commands, repeat
from ctx_kernel.plugins.subagents.kernels.host import NotebookHost
from ctx_kernel.plugins.subagents.plugin import Subagents
from ctx_kernel.plugins.variables.schemas import Schemas
from ctx_kernel.plugins.variables.versions import Versions
from ctx_kernel.privacy import memories as memory_erasing
from ctx_kernel.privacy import wording
from ctx_kernel.privacy.gate import Gate
from ctx_kernel.privacy.notebooks import NotebookReader
from ctx_kernel.privacy.private_cells import PrivateCells
from ctx_kernel.replay.cell import AgentCell
from ctx_kernel.replay.compaction import compact_to_answers
from ctx_kernel.replay.state import Replays
from ctx_kernel.service import asking, intake
from ctx_kernel.service.folders import Folders
from ctx_kernel.session.masks import Masks
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from ctx_kernel.user import Display, User
from ctx_kernel.workspace import pins
from ctx_kernel.workspace.rewinding import Rewind
from ctx_kernel.workspace.turn import Turn
from ctx_kernel.workspace.workspace import TurnRequest, Workspace
from memdir import MemoryDir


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
        self._masks = Masks()
        self.kernel = LiveKernel(shell, recorder, settings, self._masks)
        self.feed = feed = Feed(shell, settings, recorder)
        settings.refresh()
        feed.locate()
        self.project = Project.around(feed.path.parent if feed.path else recorder.first_folder)
        settings.refresh(self.project.settings_file)
        self._folders = Folders(self.project, self._disk_failed)
        ancestor = None if afresh else ancestor_of(self.project, feed.path, feed.evidence())
        session = self._opened(ancestor)
        if ancestor and ancestor.folder.path.parent != self.project.sessions:
            user.tell(f"This notebook was moved from {ancestor.old_path}. Its session came along.")
        self.notebook = notebook = Notebook(session.folder.cells(session.records))
        notebook.found = recorder.observer.sources.now
        recorder.observer.sources.adopt(session.view.traces)
        atexit.register(self._settle)
        self._private = PrivateCells(session, self.project, notebook, feed, self.kernel, settings)
        gate = Gate(self._masks, self._private)
        self.workspace = Workspace(
            session, self.kernel, settings, self.project, notebook, gate, page
        )
        self.agent = Agent(self.workspace, self._worker)
        host = NotebookHost(shell, self.kernel, self._masks)
        self.definitions = Keeper(self.workspace, self.kernel)
        self.sharing, defining = Sharing(self.definitions), Defining(self.definitions)
        self.replays = Replays(self.workspace, repeat.tool(host), defining)
        self.tasks, self._keep_warm = Subagents(host, self.project, run_task), KeepWarm()
        self._outline, reader = Outline(notebook, feed), NotebookReader(self._private)
        self._cells = CellTools(notebook, self._outline, self.workspace.editor, self.kernel)
        schemas = Schemas(self.kernel, notebook)
        findings = RecallingFindings(self.workspace.answers)
        self.workspace.plugins = [
            Recalling(findings.search),
            findings,
            Learning(self._worker),
            self._keep_warm,
            self.tasks,
            Versions(self.kernel, notebook),
            schemas,
            self._outline,
            self._cells,
            Attachments(self._cells, reader, schemas),
            BuiltIn(reader, settings, schemas),
            Instructions(),
            defining,
            # The user's own tools come last, so that their names cannot displace ours.
            McpServers(settings),
            Functions(self.kernel.values, self._masks),
        ]

    @property
    def session(self) -> Session:
        return self.workspace.session

    @property
    def cell(self) -> Cell:
        """The cell that is running."""
        return self._recorder.current.cell

    @property
    def memories(self) -> MemoryDir:
        return store_for(self.project, self.settings, self.session.view.profile.budget)

    def mark_for_exports(self) -> None:
        self._private.mark_for_exports()

    def catch_up(self, user: User) -> None:
        """Take in what has happened in the notebook. It comes before every other operation."""
        remarks = self.settings.refresh(self.project.settings_file)
        self.feed.locate()
        with self._masks.lock:
            self.workspace.gate.catch_up()
            self._keep_identity()
            intake.record_cells(self._private, self._recorder, self.kernel.tracer)
            self._private.enforce()  # Those cells may have made more from private variables.
            remarks += self._private.remarks()
            if deleted := [key for key in self.feed.deleted if not self.notebook.is_open(key)]:
                self.session.record(r.CellsDeleted(deleted))
            self.feed.deleted.clear()
            self.sharing.catch_up()
            remarks += self.sharing.remarks + self.definitions.troubles()
            self.replays.take_saved(self._recorder.startup_copy.take())
            self._recorder.observer.sources.refresh()
            self.replays.files.review(user)
            self.workspace.answers.review()
            remarks += pins.follow_reruns(self.session, self.workspace.answers.store)
        if self.feed.problem:
            remarks.append(f"Going on without the saved cells. {self.feed.problem}")
        for remark in remarks:
            self._say_once(user, remark)
        self.pass_on_news(user)

    def ask(self, user: Display, command: asking.AgentCommand) -> None:
        if self.notebook.is_private(self.cell.key) or self.cell.is_private:
            raise CtxError("This cell is private, so nothing was sent. Ask in a cell that is not.")
        self.sharing.ask(user)
        cell = AgentCell(self.replays, user, self.cell, command.prompt, command.options)
        self.kernel.changes = {}
        if cell.replay(command.yes, command.fresh):
            return
        try:
            with cell.keeping_earlier_answer():
                self._ask_model(user, command, cell)
        except Withheld as reason:  # The cells below can still be refreshed.
            user.tell(f"Not refreshed, because {reason}.")

    def begin_outside(self, user: Display, visitor: Visitor, question: str) -> OutsideTurn:
        """Begin an outside agent's turn in the running cell."""
        self.workspace.gate.confirm_tags(user)
        self.workspace.hand_to(visitor.name)
        self.sharing.ask(user)
        self.kernel.changes = {}
        self.workspace.rewinder.make_final()
        self._outline.record_drafts(self.session, self.cell.key)
        return OutsideTurn(self.replays, user, self.cell, visitor, question, self._cells.written)

    def show_footer(self, user: User, turn: Turn) -> None:
        self.pass_on_news(user)
        if always := self.workspace.always:
            user.tell(asking.standing_approval(always))
        user.tell(asking.footer(turn, self.kernel.changes))

    def rewind(self, user: Display, wanted: Rewind, magic: str) -> None:
        """Rewind, except in a Run All, where that could take back a later, good turn."""
        count = self.kernel.next_count
        with self.replays.run_all.occasion(self.session, self.cell, magic, count) as occasion:
            if occasion == "meant":
                self.workspace.rewinder.run(user, wanted)
                self.definitions.follow()
            else:
                user.tell("Done already, so nothing changed now. To do it anew, run it again.")

    def compact(self, user: User, wanted: compaction.Compaction, magic: str) -> None:
        with self.replays.run_all.occasion(self.session, self.cell, magic) as occasion:
            if occasion == "meant":
                compaction.compact(wanted, self.agent, user)
            elif occasion == "done":
                user.tell("Done already in this conversation. Run the cell again to do it anew.")
            elif wanted.may_need_model:
                compact_to_answers(self.workspace, user)
            else:
                try:
                    compaction.compact(wanted, self.agent, user)
                except CtxError as error:  # This session may lack the turns that it names.
                    user.tell(f"Left as it is. {error}")

    def forget(self, user: User, name: str) -> str:
        with self._masks.lock:
            self._private.forget(self.session.run_named(name))
            self.workspace.gate.catch_up()
        self.pass_on_news(user)
        return wording.AFTER_FORGETTING

    def act_on_tasks(self, user: User, verb: str, name: str = "") -> str:
        """Apply `verb` to the named task, or to every task. With no verb, list the tasks."""
        return commands.act(self.tasks, self.session, self.project, user, verb, name)

    def side_model(self, user: User) -> SideModel:
        return SideModel(self.session, *self.agent.connect(user, TurnRequest()))

    def review_answers(self, user: User) -> None:
        """Catch up now if a cell has run again, since that may put answers out of date."""
        self._private.enforce()
        self._follow_erasures()
        known = self.session.view.latest_run.keys() | set(self.notebook.private_keys)
        if any(cell.key in known for cell in self._recorder.waiting):
            self.catch_up(user)
        elif not self._recorder.waiting:  # The page may have edited, moved or deleted a cell.
            with self.session.lock:
                self.workspace.answers.review(tells_model=False)

    def start_session(self) -> None:
        self._follow_erasures()  # Afterwards, the shown answers would be passed over.
        session = self._opened(None)
        self.tasks.close()
        self._keep_warm.close()
        with self._masks.lock:
            self.session.folder.release()
            self.workspace.switch_to(session)
            self._private.follow(session)

    def hold_news(self, line: str) -> None:
        """Keep a line for the user until there is a cell to show it in."""
        self._worker.news.put(line)

    def pass_on_news(self, user: User) -> None:
        self._follow_erasures()
        while not self._worker.news.empty():
            user.tell(self._worker.news.get())

    def close(self) -> None:
        atexit.unregister(self._settle)
        self.workspace.close()
        self.agent.close()
        self.kernel.close()
        self.session.folder.release()

    def _settle(self) -> None:
        if databases := self._recorder.observer.sources.settle().databases:
            self.session.record_trace(r.Traced("", 0, {}, databases=databases))

    def _ask_model(self, user: Display, command: asking.AgentCommand, cell: AgentCell) -> None:
        if not cell.refresh:
            command.check()
        request = cell.refresh.request if cell.refresh else TurnRequest(command.prompt)
        request = replace(
            request, cell=cell.key, model=command.model, yes=command.yes, plan=command.plan
        )
        self.workspace.hand_to("")
        self.workspace.rewinder.make_final()
        with self.workspace.gate.guarding(cell.key):
            if command.delegation and not cell.refresh:
                parts = self.agent, self.tasks, self.kernel
                asking.delegate(command.delegation, request, cell, *parts, user)
            else:
                self._take_turn(user, request, cell)

    def _take_turn(self, user: Display, request: TurnRequest, cell: AgentCell) -> None:
        self._outline.record_drafts(self.session, cell.key)
        loop = self.agent.begin(user, request)
        turn = loop.turn
        try:
            with cell.recording(turn, self._cells.written, self.tasks):
                loop.run()
        finally:
            user.end_stream()
            self.show_footer(user, turn)
            if turn.approval.proposed:
                self._shell.set_next_input("\n\n".join(turn.approval.proposed))

    def _opened(self, ancestor: Ancestor | None) -> Session:
        folder, meter = self._folders.claim(ancestor), Meter(vocabulary.counter())
        try:
            return Session(folder, self._kernel_id, meter, self._disk_failed, self._masks)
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

    def _follow_erasures(self) -> None:
        """Take erased text out of shown answers and memories, outside the session's lock."""
        while self._private.reports:
            session, what, erased = self._private.reports.popleft()
            if session is self.session:
                self.hold_news(wording.erased(what, erased))
                if self.workspace.answers.withdraw_quotes(erased.redaction.html):
                    self.hold_news(wording.QUOTED_IN_ANSWERS)
            since = (x for x in session.records[erased.since :] if isinstance(x, r.Remembered))
            if written := {record.memory for record in since if record.how == "wrote"}:
                for line in memory_erasing.erase(self.memories, written, erased.redaction):
                    self.hold_news(line)

    def _say_once(self, user: User, remark: str) -> None:
        if remark not in self._said:
            self._said.add(remark)
            user.tell(remark)

    def _disk_failed(self, error: OSError) -> None:
        if warning := self._recorder.warn_of_disk(error):
            self.hold_news(warning)
