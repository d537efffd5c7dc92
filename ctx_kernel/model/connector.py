"""Choose the server, ask for a key if it wants one, and keep the connection."""

import os
from collections.abc import Callable

from ctx_kernel.errors import CtxError
from ctx_kernel.importing import collector_paused
from ctx_kernel.journal.records import Profile
from ctx_kernel.model import local
from ctx_kernel.model.connection import Connection
from ctx_kernel.model.failures import Unauthorized
from ctx_kernel.model.protocol import ModelServer
from ctx_kernel.privacy.gate import Gate
from ctx_kernel.settings import LOCAL, CtxKernel
from ctx_kernel.user import User, agrees

_CLOUD_VARIABLES = ("AWS_", "CLOUD_ML_")  # A notebook may also set these to reach its own data.
_OPENAI_KEYS, _ANTHROPIC_KEYS = ("sk-proj-", "sk-svcacct-"), ("sk-ant-",)  # how they begin
Consent = Callable[[str], None]  # It raises unless the user allows requests to this destination.


def server_for(settings: CtxKernel, key: str = "") -> ModelServer:
    variable = f"{_prefix(settings)}API_KEY"
    given = key or os.environ.get(variable, "").strip()
    if not (given.isascii() and given.isprintable()):
        cure = "Run the cell again and paste it anew." if key else f"Set {variable} anew."
        raise CtxError(f"The API key has a curly quote or another stray character. {cure}")
    with collector_paused():  # An SDK takes seconds to import, so only the one in use is.
        if settings.provider == "openai":
            from ctx_kernel.model.openai_server import OpenAIServer

            return OpenAIServer(settings.openai_api, key)
        from ctx_kernel.model.anthropic_server import AnthropicServer

        return AnthropicServer(settings.provider, key)


def no_model(settings: CtxKernel) -> CtxError:
    variable = f"{_prefix(settings)}API_KEY"
    if _may_offer_openai(settings):
        return CtxError(
            f"{variable} is not set. To use your OPENAI_API_KEY instead, run "
            '%config CtxKernel.provider = "openai", or set CTX_KERNEL_PROVIDER=openai.'
        )
    return CtxError(
        f"There is no model to ask. Set {variable} before starting Jupyter, or run "
        '%config CtxKernel.model = "local" for one on this machine.'
    )


def _prefix(settings: CtxKernel) -> str:
    return "OPENAI_" if settings.provider == "openai" else "ANTHROPIC_"


def _may_offer_openai(settings: CtxKernel) -> bool:
    return settings.provider == "anthropic" and bool(os.environ.get("OPENAI_API_KEY"))


class Connector:
    """Keeps the connections for as long as the kernel lives."""

    def __init__(self, settings: CtxKernel, gate: Gate) -> None:
        self._settings, self._gate = settings, gate
        self._hosted: dict[object, Connection] = {}  # by all that was set when each was made
        self._embedded: tuple[tuple[str, int], local.LocalServer, Connection] | None = None
        self._in_use = ""  # the `served_by` of the latest connection
        self._chose_local = False
        self.typed_key = ""

    def connect(
        self, model: str, user: User, last: Profile, consent: Consent
    ) -> tuple[Connection, Profile]:
        """`last` is the session's latest profile, which outlives the kernel that learned it."""
        if model != LOCAL and (hosted := self._hosted_connection(model, user, consent)):
            profile = hosted.profile(model)
            if profile.model == last.model and last.served_by in ("", hosted.served_by):
                profile = hosted.recognise(profile, last.base_model)
            return self._use(hosted), profile
        embedded = self._embedded_connection(user)
        return self._use(embedded), embedded.profile(LOCAL)

    def close(self) -> None:
        if self._embedded:
            self._embedded[1].stop()
            self._embedded = None

    def _use(self, connection: Connection) -> Connection:
        """Jobs hold on to a connection, so it must know as soon as the user chooses another."""
        self._in_use = connection.served_by
        chosen = self._choice()
        connection.server.is_in_use = lambda: self._choice() == chosen
        return connection

    def _choice(self) -> object:
        settings = self._settings
        url = os.environ.get(f"{_prefix(settings)}BASE_URL")
        return self._in_use, settings.provider, url, settings.model == LOCAL

    def _connection(self, key: str = "") -> Connection:
        return Connection(server_for(self._settings, key), self._settings, self._gate)

    def _hosted_connection(self, model: str, user: User, consent: Consent) -> Connection | None:
        """Connect to the server. Return None if the user would rather have the embedded model."""
        settings = self._settings
        is_cloud = settings.provider in ("bedrock", "vertex")
        read = (_prefix(settings), *(_CLOUD_VARIABLES if is_cloud else ()))
        variables = {name: value for name, value in os.environ.items() if name.startswith(read)}
        wanted = (settings.provider, settings.openai_api, frozenset(variables.items()))
        connection = self._hosted.get(wanted) or self._connection()
        if connection.server.has_credentials:  # Even to ask about a model sends the key.
            consent(connection.destination)
        connection.refresh(model)
        if connection.needs_key(model):
            if connection.server.has_credentials:
                connection = self._with_another_key(connection, model, user)
            elif self._takes_openai(user):
                settings.provider = "openai"
                return self._hosted_connection(model, user, consent)
            elif key := self._first_key(user, connection.destination):
                connection = self._with_key(key, model)
            else:
                return None
        self._hosted[wanted] = connection
        return connection

    def _takes_openai(self, user: User) -> bool:
        if self._chose_local or not (user.can_answer and _may_offer_openai(self._settings)):
            return False
        if accepts := agrees(user, "There is no Anthropic key. Use your OPENAI_API_KEY?"):
            user.tell("To skip this question, set CTX_KERNEL_PROVIDER=openai.")
        return accepts

    def _first_key(self, user: User, destination: str) -> str:
        """Ask for a key. Return "" if the user would rather have the embedded model."""
        if self._chose_local:
            return ""
        if not user.can_answer:
            raise no_model(self._settings)
        question = (
            f"No API key is set for {destination}. Paste one (it is not saved), or press Enter for "
            "a local model: "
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
        connection, is_openai = self._connection(key), self._settings.provider == "openai"
        if key.startswith(_ANTHROPIC_KEYS if is_openai else _OPENAI_KEYS):
            provider = "anthropic" if is_openai else "openai"
            raise CtxError(
                f"That key is another provider's, so it was not sent to {connection.destination}. "
                f'Run %config CtxKernel.provider = "{provider}", and then this cell again.'
            )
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
