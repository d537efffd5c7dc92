"""All that one kernel's agent keeps between magics, and how it catches up with the notebook."""

import tempfile
import uuid
from functools import cached_property
from pathlib import Path
from typing import Any

from ctx_kernel.agent.agent import Agent
from ctx_kernel.agent.background import Worker
from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.session import Session
from ctx_kernel.agent.subagents.plugin import Subagents
from ctx_kernel.context.tokens import Meter
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import sessions
from ctx_kernel.journal.digest import digest
from ctx_kernel.journal.project import Project
from ctx_kernel.kernel.executor import LiveKernel
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.kernel.subagents.host import NotebookHost
from ctx_kernel.model import vocabulary
from ctx_kernel.notebook.locate import locate
from ctx_kernel.notebook.privacy import Privacy
from ctx_kernel.notebook.saved import SavedCell, saved_cells
from ctx_kernel.replay.state import Replays
from ctx_kernel.service import intake, toolbox
from ctx_kernel.settings import CtxKernel


class Workspace:
    session: Session
    project: Project
    privacy: Privacy

    def __init__(self, shell: Any, settings: CtxKernel, recorder: Recorder) -> None:
        self.shell, self.settings, self.recorder = shell, settings, recorder
        self.kernel = LiveKernel(shell, recorder)
        self.worker = Worker()
        self.replay = Replays(recorder.snapshot)
        self.notebook: Path | None = None
        self._kernel_id = uuid.uuid4().hex
        self._said: set[str] = set()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    @cached_property
    def agent(self) -> Agent:
        agent = Agent(self.settings, self.worker, self.project)
        agent.plugins.append(self.tasks)
        agent.plugins += toolbox.plugins(self)  # last: the user's names must not displace ours
        return agent

    @cached_property
    def tasks(self) -> Subagents:
        return Subagents(NotebookHost(self.shell, self.kernel, self.settings), self.project)

    def catch_up(self, user: User, start_afresh: bool = False) -> None:
        """Open the session if need be, and record what has happened in the notebook."""
        saved = self._locate(user)
        if start_afresh or not hasattr(self, "session"):
            self._open(self._identity(saved), start_afresh)
        self._keep_identity(self._identity(saved))
        self.privacy = Privacy(self.recorder, saved)
        self.kernel.private_names = intake.apply_privacy(self.session, self.privacy, user)
        intake.record_cells(self.session, self.recorder, saved, self.privacy)
        self.replay.catch_up(self.session, saved)
        self.pass_on_news(user)

    def pass_on_news(self, user: User) -> None:
        while not self.worker.news.empty():
            user.tell(self.worker.news.get())

    def close(self) -> None:
        if "agent" in vars(self):
            self.agent.close()
        if hasattr(self, "session"):
            self.session.folder.release()

    def _locate(self, user: User) -> list[SavedCell]:
        first_folder = self.recorder.first_folder
        self.settings.refresh()
        self.notebook = locate(
            self.settings.notebook, self.shell.user_ns, self.recorder, self.notebook
        )
        if not hasattr(self, "session"):
            self.project = Project.around(self.notebook.parent if self.notebook else first_folder)
        for remark in self.settings.refresh(self.project.settings_file):
            self._say_once(user, remark)
        try:
            return saved_cells(self.notebook)
        except CtxError as error:
            self._say_once(user, f"Going on without the saved cells. {error}")
            return []

    def _say_once(self, user: User, remark: str) -> None:
        if remark not in self._said:
            self._said.add(remark)
            user.tell(remark)

    def _identity(self, saved: list[SavedCell]) -> sessions.Identity:
        path, current = self.notebook, self.recorder.current
        cells = [each.cell for each in saved] + [current] * bool(current.id or not saved)
        if path and path.is_relative_to(self.project.root):
            path = path.relative_to(self.project.root)
        prompts = [f"{x.id} {digest(x.source)}" for x in cells if x.id and x.calls_agent]
        return sessions.Identity(path.as_posix() if path else "", [x.key for x in cells], prompts)

    def _open(self, identity: sessions.Identity, afresh: bool) -> None:
        try:
            folder = (
                sessions.new_session(self.project)
                if afresh
                else sessions.session_for(self.project, identity)
            )
        except OSError as error:
            self._disk_failed(error)
            folder = self._scratch_session()
        try:
            session = Session(
                folder, self._kernel_id, Meter(vocabulary.counter()), self._disk_failed
            )
        except BaseException:
            folder.release()
            raise
        if hasattr(self, "session"):
            self.tasks.close()
            self.session.folder.release()
        self.session = session

    def _scratch_session(self) -> sessions.SessionFolder:
        try:
            self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="ctx-kernel-")
            return sessions.new_session(Project(Path(self._scratch.name)))
        except OSError as error:
            raise CtxError(
                f"Neither the project nor the temporary folder can be written ({error}). "
                "Free some space."
            ) from None

    def _keep_identity(self, identity: sessions.Identity) -> None:
        try:
            self.session.folder.identify(identity)
        except OSError as error:
            self._disk_failed(error)

    def _disk_failed(self, error: OSError) -> None:
        if warning := self.recorder.warn_of_disk(error):
            self.worker.news.put(warning)
