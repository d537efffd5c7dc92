"""The model as a driver of the workspace. It holds what lasts as long as the kernel."""

from dataclasses import replace
from functools import cache

from ctx_kernel.agent.loop import Loop
from ctx_kernel.agent.notes import NoteTaker
from ctx_kernel.agent.window import SUMMARY, Window
from ctx_kernel.context.calling import style_of
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Profile
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.connector import Connector
from ctx_kernel.model.worker import Worker
from ctx_kernel.settings import model_named
from ctx_kernel.user import User
from ctx_kernel.workspace import opening, pins
from ctx_kernel.workspace.approval import require_consent
from ctx_kernel.workspace.workspace import TurnRequest, Workspace

_SHORT_MEMORY = (
    "This model gets only your variables, your definitions and the last exchange. To keep any "
    "other instruction in its view, use `%context rules add TEXT`."
)


class Withheld(CtxError):
    """An output from which the model was to word an answer is private."""


class Agent:
    def __init__(self, workspace: Workspace, worker: Worker) -> None:
        self.workspace, self._worker = workspace, worker
        self._connector = Connector(workspace.settings, workspace.gate)
        self._notes = NoteTaker(workspace.session, worker)
        self._warned_of_memory = False

    @property
    def summaries_have_stopped(self) -> bool:
        return SUMMARY.has_stopped(self.workspace.session)

    def begin(self, user: User, request: TurnRequest) -> Loop:
        """Connect and begin a turn, up to the point of its first request."""
        window = self.window(user, request)
        opening.check_length(window.session, request.prompt)
        for remark in pins.renew(window.session, self.workspace.gate.confirm_outputs(user)):
            user.tell(remark)
        if not (window.session.view.keeps_history or self._warned_of_memory):
            self._warned_of_memory = True
            user.tell(_SHORT_MEMORY)
        runs = window.session.view.runs
        hidden = [x for x in request.outputs if runs[x].withheld or runs[x].erased]
        if hidden and not request.takes_steps:
            raise Withheld(f"the model may not see {', '.join(hidden)}")
        return Loop(self.workspace.begin(window.context, request, self.workspace.plugins), window)

    def window(self, user: User, request: TurnRequest | None = None) -> Window:
        """Connect, and set the session up for that model."""
        connection, profile = self.connect(user, request or TurnRequest())
        context = self.workspace.context(user, style_of(profile).only_tools)
        opening.configure(context, profile)
        if self._notes.session is not context.session:
            self._notes = NoteTaker(context.session, self._worker)
        context = replace(context, connection=connection)
        takes_notes = request is None or request.takes_steps
        return Window(context, connection, self._notes if takes_notes else None)

    def connect(self, user: User, request: TurnRequest) -> tuple[Connection, Profile]:
        session, settings = self.workspace.session, self.workspace.settings
        self.workspace.gate.confirm_tags(user)

        @cache
        def consent(destination: str) -> None:
            if settings.approval != "auto":
                require_consent(self.workspace.project.root, destination, user, assumed=request.yes)

        model = model_named(request.model or settings.model)
        connection, profile = self._connector.connect(model, user, session.view.profile, consent)
        consent(connection.destination)
        if key := self._connector.typed_key:
            session.masks.secrets.add(key)
        return connection, profile

    def close(self) -> None:
        self._connector.close()
