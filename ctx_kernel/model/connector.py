"""Choose the server, ask for a key if it wants one, and keep the connection."""

import os

from ctx_kernel.errors import CtxError
from ctx_kernel.importing import collector_paused
from ctx_kernel.journal.records import Profile
from ctx_kernel.model import local
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.failures import Unauthorized
from ctx_kernel.privacy.gate import Gate
from ctx_kernel.settings import LOCAL, CtxKernel
from ctx_kernel.user import User, agrees

NO_MODEL = (
    "There is no model to ask. Set ANTHROPIC_API_KEY before starting Jupyter, or run "
    '%config CtxKernel.model = "local" for one on this machine.'
)
_CLOUD_VARIABLES = ("AWS_", "CLOUD_ML_")  # A notebook may also set these to reach its own data.


class Connector:
    """Keeps the connections for as long as the kernel lives."""

    def __init__(self, settings: CtxKernel, gate: Gate) -> None:
        self._settings, self._gate = settings, gate
        self._hosted: tuple[object, Connection] | None = None
        self._embedded: tuple[tuple[str, int], local.LocalServer, Connection] | None = None
        self._chose_local = False
        self.typed_key = ""

    def connect(self, model: str, user: User, last: Profile) -> tuple[Connection, Profile]:
        """`last` is the session's latest profile, which outlives the kernel that learned it."""
        if model != LOCAL and (hosted := self._hosted_connection(model, user)):
            profile = hosted.profile(model)
            if profile.model == last.model:
                profile = hosted.recognise(profile, last.base_model)
            return hosted, profile
        embedded = self._embedded_connection(user)
        return embedded, embedded.profile(LOCAL)

    def close(self) -> None:
        if self._embedded:
            self._embedded[1].stop()
            self._embedded = None

    def _connection(self, key: str = "") -> Connection:
        with collector_paused():  # The SDK takes seconds to import.
            from ctx_kernel.model.anthropic_server import AnthropicServer

        return Connection(AnthropicServer(self._settings.provider, key), self._settings, self._gate)

    def _hosted_connection(self, model: str, user: User) -> Connection | None:
        """Connect to the server. Return None if the user would rather have the embedded model."""
        provider = self._settings.provider
        read = ("ANTHROPIC_",) if provider == "anthropic" else ("ANTHROPIC_", *_CLOUD_VARIABLES)
        wanted = (provider, {k: v for k, v in os.environ.items() if k.startswith(read)})
        if self._hosted and self._hosted[0] == wanted:
            connection = self._hosted[1]
            connection.refresh(model)
        else:
            connection = self._connection()
        if connection.needs_key(model):
            if connection.server.has_credentials:
                connection = self._with_another_key(connection, model, user)
            elif key := self._first_key(user):
                connection = self._with_key(key, model)
            else:
                return None
        self._hosted = (wanted, connection)
        return connection

    def _first_key(self, user: User) -> str:
        """Ask for a key. Return "" if the user would rather have the embedded model."""
        if self._chose_local:
            return ""
        if not user.can_answer:
            raise CtxError(NO_MODEL)
        question = (
            "No API key is set. Paste one (it is not saved), or press Enter for a local model: "
        )
        if not (key := user.ask(question, secret=True).strip()):
            self._embedded_connection(user)
            self._chose_local = True
        return key

    def _with_another_key(self, refused: Connection, model: str, user: User) -> Connection:
        """The old key may be tried again, since the fault may have been the server's."""
        question = (
            f"{refused.destination} refused the key. Paste another (it is not saved), or press "
            "Enter to try the same again: "
        )
        key = user.ask(question, secret=True).strip() if user.can_answer else ""
        return self._with_key(key, model) if key else refused

    def _with_key(self, key: str, model: str) -> Connection:
        if not (key.isascii() and key.isprintable()):
            raise CtxError("That is not an API key. Run the cell again and paste it anew.")
        connection = self._connection(key)
        try:
            connection.profile(model)
        except Unauthorized as refusal:
            raise Unauthorized(f"{refusal} Or run the cell again to paste a key.") from refusal
        self.typed_key = key
        return connection

    def _embedded_connection(self, user: User) -> Connection:
        wanted = (self._settings.local_model, self._settings.local_window)
        if self._embedded and self._embedded[0] == wanted and self._embedded[1].running:
            return self._embedded[2]
        self.close()

        def may_download(question: str) -> bool:
            return user.can_answer and agrees(user, question)

        path = local.model_file(self._settings.local_model, may_download)
        user.tell(f"Starting {path.name} on this machine…")
        child = local.LocalServer(path, self._settings.local_window)
        from ctx_kernel.model.embedded import EmbeddedServer

        connection = Connection(EmbeddedServer(child), self._settings, self._gate)
        self._embedded = (wanted, child, connection)
        return connection
