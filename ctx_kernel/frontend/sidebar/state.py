"""Gather all that the sidebar shows, as JSON. Looking opens no session and creates no file."""

import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.sidebar.channel import Json
from ctx_kernel.frontend.sidebar.memories import Memories
from ctx_kernel.frontend.sidebar.users import ButtonUser
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import sessions_of
from ctx_kernel.kernel.executor import LiveKernel
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.settings import LOCAL

if TYPE_CHECKING:
    from ctx_kernel.agent.session import Session
    from ctx_kernel.frontend.sidebar.bridge import Bridge
    from ctx_kernel.service.workspace import Workspace
    from memdir import MemoryDir

_GIST_CHARS = 80
_MODEL_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL")


class Reader:
    def __init__(self, bridge: "Bridge") -> None:
        self._bridge, self._magics, self._recorder = bridge, bridge.magics, bridge.recorder
        self.memories = Memories(self.memory_store)
        self._notebook: tuple[Path, set[str]] | None = None  # its path and cells, as a page told
        self._stored: Session | None = None
        self._sought = False
        self._read_at: object = None
        self._from_session: Json = {}
        self._cells_read: object = None
        self._unrecorded: Json = {}
        self._variables: dict[str, str] = {}
        self._variables_after: float | None = None

    def follow(self, notebook: Path, cells: set[str]) -> None:
        self._notebook, self._sought = (notebook, cells), self._stored is not None

    @property
    def project(self) -> Project:
        return getattr(self._magics.workspace, "project", None) or Project.around(self.folder)

    @property
    def folder(self) -> Path:
        told = self._notebook[0] if self._notebook else None
        notebook = told or (self._magics.workspace and self._magics.workspace.notebook)
        return notebook.parent if notebook else self._recorder.first_folder

    @property
    def session(self) -> "Session | None":
        """The one that is open, else the one on disk that the next magic will take up."""
        if session := getattr(self._magics.workspace, "session", None):
            self._stored = None
        return session or self._stored

    def memory_store(self) -> "MemoryDir":
        from ctx_kernel.agent.memory.store import store_for

        settings, session = self._magics.settings, self.session
        budget = session.view.profile.budget if session else settings.budget_tokens
        return store_for(self.project, settings, budget)

    def read(self) -> Json:
        bridge = self._bridge
        if not bridge.user_is_working:
            self._seek_stored()
            self.memories.refresh(self.project.memory, self.folder)
            if not bridge.activity and self._variables_after != bridge.cell_ended_at:
                self._variables_after = bridge.cell_ended_at
                bridge.shell.kernel.io_loop.add_callback(self._after_cells)
        self._read_session()
        self._read_recorder()
        workspace = self._magics.workspace
        agent = workspace and vars(workspace).get("agent")  # not made for our sake
        failures = agent.breaker.failures if agent else 0
        return self._from_session | {
            "activity": bridge.activity and bridge.activity | {"cell": self._recorder.current.id},
            "setup": self._setup(),
            "breaker": {"failures": failures, "open": bool(agent and agent.breaker.open)},
            "unrecorded": self._unrecorded,
            "outOfDate": workspace.replay.out_of_date if workspace else {},
            "memory": self.memories.state,
            "variables": self._variables,
        }

    def read_variables(self) -> None:
        """On the kernel's own thread only, since the namespace is the user's."""
        kernel = LiveKernel(self._bridge.shell, self._recorder)
        kernel.private_names = {n for _, names in self._recorder.private.values() for n in names}
        if workspace := self._magics.workspace:
            kernel.private_names |= workspace.kernel.private_names
        self._variables = kernel.variables()

    def _after_cells(self) -> None:
        """The kernel's own thread comes to this once it is idle."""
        if self._bridge.cell_ended_at is None or self._bridge.activity:  # a cell is awaiting
            return
        self.read_variables()
        if (workspace := self._magics.workspace) and hasattr(workspace.replay, "store"):
            _review_answers(workspace, ButtonUser(self._bridge.shell, lambda activity: None))

    def _setup(self) -> Json:
        model, session = self._magics.settings.model, self.session
        was_reached = bool(
            session and session.view.turn and session.view.kernel_id == session.kernel_id
        )
        is_set = model == LOCAL or self._magics.settings.provider != "anthropic"
        is_set |= any(os.environ.get(name) for name in _MODEL_VARIABLES)
        return {"model": model, "hasModel": is_set or was_reached}

    def _read_recorder(self) -> None:
        if (now := (self._recorder.waiting, list(self._recorder.private))) != self._cells_read:
            self._unrecorded, self._cells_read = _unrecorded(*now), now

    def _read_session(self) -> None:
        if not (session := self.session):
            return
        from ctx_kernel.frontend.sidebar import conversation, outputs

        workspace = self._magics.workspace
        with session.lock:
            now = (session.view, session.view.position)
            if now != self._read_at:
                self._from_session = conversation.state(session) | outputs.state(session)
                if workspace:
                    self._from_session["tasks"] = conversation.tasks(
                        workspace.tasks.listed(session)
                    )
                self._read_at = now

    def _seek_stored(self) -> None:
        """After a restart. It is not claimed, so it stays free for whoever writes to it."""
        if self._sought or self.session or not self._notebook:
            return
        self._sought = True
        (path, cells), project = self._notebook, self.project
        for folder in sessions_of(project):
            was = folder.identity
            old_path = project.root / was.notebook
            if not cells.isdisjoint(was.cells) and (old_path == path or not old_path.exists()):
                from ctx_kernel.agent.session import Session
                from ctx_kernel.context.tokens import Meter

                try:
                    self._stored = Session(folder, "", Meter(), lambda error: None)
                except CtxError as error:
                    self._from_session = {"trouble": str(error)}
                return


def _unrecorded(waiting: list[Cell], private: list[str]) -> Json:
    """By cell: the private ones, and those that the next magic will put in the journal."""
    first_lines = {
        c.key: c.source.strip().partition("\n")[0] for c in waiting if not c.is_only_ours
    }
    return {
        key: {"state": "waiting", "gist": line[:_GIST_CHARS]} for key, line in first_lines.items()
    } | {key: {"state": "private", "gist": "A private cell"} for key in private}


def _review_answers(workspace: "Workspace", user: ButtonUser) -> None:
    """If a cell that an answer rests on ran again, do now what the next magic would."""
    runs, entries = workspace.session.view.runs, workspace.replay.store.entries.values()
    grounds = {runs[run].cell for entry in entries for run in entry.runs.values() if run in runs}
    if any(cell.key in grounds for cell in workspace.recorder.waiting):
        with suppress(CtxError):  # the next magic meets it again, and has a cell to say it in
            workspace.catch_up(user)
        for line in user.told.splitlines():
            workspace.worker.news.put(line)
