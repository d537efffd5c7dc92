"""Reach a model: choose the server, learn its profile, and put each request on the bill."""

import os
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ctx_kernel.agent.protocols import User, agrees
from ctx_kernel.agent.session import Session
from ctx_kernel.context.request import Body
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Billed, Profile, Source
from ctx_kernel.model import catalog, local
from ctx_kernel.model.failures import Unauthorized
from ctx_kernel.model.reply import ATTEMPTS, Listener, Reply
from ctx_kernel.settings import LOCAL, SMALLEST_BUDGET, CtxKernel

if TYPE_CHECKING:
    from ctx_kernel.model.client import Server

NO_MODEL = (
    "There is no model to ask. Set ANTHROPIC_API_KEY before starting Jupyter, or run "
    '%config CtxKernel.model = "local" for one on this machine.'
)


class Connection:
    def __init__(self, server: "Server", settings: CtxKernel) -> None:
        self.server, self._settings = server, settings
        self._described: dict[str, dict[str, Any]] = {}
        self._asked_as: dict[str, str] = {}  # by the server's name for a model, the user's
        self._learned: dict[str, dict[str, Any]] = {}  # by the server's name

    @property
    def destination(self) -> str:
        return "a model on this machine" if self.server.embedded else self.server.url

    def needs_key(self, model: str) -> bool:
        """Someone's own server may take requests without one."""
        if self.server.has_credentials or self.server.is_anthropic:
            return not self.server.has_credentials
        try:
            self.profile(model)
        except Unauthorized:
            return True
        return False

    def profile(self, model: str) -> Profile:
        if model not in self._described:
            self._described[model] = self.server.describe(model)
        overrides = self._settings.model_profiles.get(model, {})
        profile = catalog.profile_of(model, self._described[model], overrides)
        self._asked_as.setdefault(profile.model, model)
        learned = self._learned.get(profile.model, {})
        window = min(profile.window, learned.get("window", profile.window))
        profile = replace(profile, **{k: v for k, v in learned.items() if k not in overrides})
        if window < SMALLEST_BUDGET:
            raise CtxError(
                f"{model} has a window of {window:,} tokens, and the agent needs "
                f"{SMALLEST_BUDGET:,}. Give the server a larger one, or choose another model."
            )
        return replace(profile, window=window, budget=min(window, self._settings.budget_tokens))

    def side_profile(self, main: Profile) -> Profile:
        """A server that has no Claude has no Haiku either, so the main model does both jobs."""
        wanted = self._settings.side_model
        is_default = wanted == CtxKernel.side_model.default_value
        alone = self.server.embedded or (is_default and "claude" not in main.model)
        return main if alone else self.profile(wanted)

    def learn(self, profile: Profile, **shown: Any) -> Profile:
        """Correct a profile by what the server has shown. The user's settings still win."""
        self._learned.setdefault(profile.model, {}).update(shown)
        return self.profile(self._asked_as[profile.model])

    def ask(
        self,
        session: Session,
        body: Body,
        source: Source,
        listener: Listener | None = None,
        attempts: int = ATTEMPTS,
    ) -> Reply:
        self.server.admit()
        sent = session.record_sent(source, body, time.time())

        def bill(usage: dict[str, Any]) -> None:
            session.record(self._billed(sent, body["model"], usage))

        return self.server.ask(body, source, listener or Listener(), bill, attempts)

    def _billed(self, sent: int, model: str, usage: dict[str, Any]) -> Billed:
        fresh, read, written, output = (
            usage.get(f"{kind}_tokens") or 0
            for kind in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        overrides = self._settings.model_profiles.get(self._asked_as.get(model, model), {})
        prices = catalog.prices_of(model, fresh + read + written, overrides)
        if self.server.embedded:
            prices = catalog.FREE
        cost = prices.cost(fresh, output, written, read) if prices else None
        searches = (usage.get("server_tool_use") or {}).get("web_search_requests") or 0
        cost = cost and cost + searches * catalog.WEB_SEARCH_USD
        return Billed(sent, fresh, read, written, output, cost)


class Connector:
    """Keeps the connections for as long as the kernel lives."""

    def __init__(self, settings: CtxKernel) -> None:
        self._settings = settings
        self._hosted: tuple[object, Connection] | None = None
        self._embedded: tuple[tuple[str, int], local.LocalServer, Connection] | None = None
        self._chose_local = False
        self.typed_key = ""

    def connect(self, model: str, user: User) -> tuple[Connection, Profile]:
        if model != LOCAL and (hosted := self._hosted_connection(model, user)):
            return hosted, hosted.profile(model)
        embedded = self._embedded_connection(user)
        return embedded, embedded.profile(LOCAL)

    def close(self) -> None:
        if self._embedded:
            self._embedded[1].stop()
            self._embedded = None

    def _connection(self, key: str = "") -> Connection:
        from ctx_kernel.model.client import Server  # with the SDK, which takes seconds to import

        return Connection(Server(self._settings.provider, key), self._settings)

    def _hosted_connection(self, model: str, user: User) -> Connection | None:
        """None if the user would rather have the embedded model."""
        told = {name: value for name, value in os.environ.items() if name.startswith("ANTHROPIC_")}
        wanted = (self._settings.provider, told)
        if self._hosted and self._hosted[0] == wanted:
            return self._hosted[1]
        connection = self._connection()
        if connection.needs_key(model):
            if self._chose_local:
                return None
            if not user.can_answer:
                raise CtxError(NO_MODEL)
            question = (
                "No API key is set. Paste one (it is not saved), or press Enter for a local model: "
            )
            self.typed_key = user.ask(question, secret=True).strip()
            if not self.typed_key:
                self._embedded_connection(user)
                self._chose_local = True
                return None
            if not (self.typed_key.isascii() and self.typed_key.isprintable()):
                raise CtxError("That is not an API key. Run the cell again and paste it anew.")
            connection = self._connection(self.typed_key)
        connection.profile(model)  # a bad key fails here, before it is remembered
        self._hosted = (wanted, connection)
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

        connection = Connection(EmbeddedServer(child), self._settings)
        self._embedded = (wanted, child, connection)
        return connection
