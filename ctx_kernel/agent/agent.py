"""The agent's front door: it puts a turn together from its parts."""

from dataclasses import dataclass

from ctx_kernel.agent import opening
from ctx_kernel.agent.approval import Approval, require_consent
from ctx_kernel.agent.background import Worker
from ctx_kernel.agent.connection import Connection
from ctx_kernel.agent.connector import Connector
from ctx_kernel.agent.loop import Plugin, Turn
from ctx_kernel.agent.memory.plugins import Learning, Recalling
from ctx_kernel.agent.notes import NoteTaker
from ctx_kernel.agent.plugins.keep_warm import KeepWarm
from ctx_kernel.agent.plugins.warnings import ModelWarnings
from ctx_kernel.agent.protocols import Kernel, User
from ctx_kernel.agent.session import Session
from ctx_kernel.agent.tools.registry import ToolContext
from ctx_kernel.agent.window import Breaker, Window
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Profile
from ctx_kernel.settings import CtxKernel


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    prompt: str
    cell: str = ""
    model: str = ""
    yes: bool = False
    plan: bool = False


class Agent:
    """Holds what lasts as long as the kernel."""

    def __init__(self, settings: CtxKernel, worker: Worker, project: Project) -> None:
        self._settings, self._worker, self._project = settings, worker, project
        self._connector = Connector(settings)
        self._notes: NoteTaker | None = None
        self._always: set[str] = set()
        self._always_since = settings.times_approval_set
        self.breaker = Breaker()
        self.keep_warm = KeepWarm()
        self.plugins: list[Plugin] = [Recalling(), Learning(worker), ModelWarnings()]
        self.plugins.append(self.keep_warm)

    def begin(self, session: Session, kernel: Kernel, user: User, request: Request) -> Turn:
        """Everything up to the first request."""
        connection, profile = self.connect(session, user, request)
        context = self.context(session, kernel, user, profile.calls_tools)
        opening.configure(context, profile)
        window = self._window(context, connection)
        turn = Turn(
            context,
            window,
            self.approval(request),
            self.plugins,
            len(session.records),
            request.cell,
        )
        opening.open_turn(turn, request.prompt)
        return turn

    def window(self, session: Session, kernel: Kernel, user: User) -> Window:
        """For work on the window between turns."""
        connection, profile = self.connect(session, user, Request(""))
        context = self.context(session, kernel, user, profile.calls_tools)
        opening.configure(context, profile)
        return self._window(context, connection)

    def connect(self, session: Session, user: User, request: Request) -> tuple[Connection, Profile]:
        model = request.model or self._settings.model
        connection, profile = self._connector.connect(model, user, session.view.profile)
        if self._settings.approval != "auto":
            require_consent(self._project.root, connection.destination, user, assumed=request.yes)
        if key := self._connector.typed_key:
            session.gate.secrets.add(key)
        return connection, profile

    def context(
        self, session: Session, kernel: Kernel, user: User, calls_tools: bool = True
    ) -> ToolContext:
        tools = opening.registry_of(self.plugins, user, calls_tools)
        return ToolContext(session, kernel, user, tools, self._settings, self._project)

    def approval(self, request: Request) -> Approval:
        mode = "plan" if request.plan else "auto" if request.yes else self._settings.approval
        return Approval(mode, self.always)

    @property
    def always(self) -> set[str]:
        """The kinds of step that run unasked. Setting `approval`, even to what it is, ends that."""
        if self._always_since != self._settings.times_approval_set:
            self._always_since = self._settings.times_approval_set
            self._always.clear()
        return self._always

    def close(self) -> None:
        for plugin in self.plugins:
            plugin.close()
        self._connector.close()

    def _window(self, context: ToolContext, connection: Connection) -> Window:
        session = context.session
        if self._notes is None or self._notes.session is not session:
            self._notes = NoteTaker(session, self._worker)
        return Window(session, connection, context.kernel, context.user, self._notes, self.breaker)
