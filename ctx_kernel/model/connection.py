"""One server's models: what is known of each, and requests to them, each put on the bill.

A profile starts from what the server tells. Replies and refusals correct it, and the user's
`model_profiles` win over both.
"""

import re
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import replace
from functools import reduce
from typing import Any

from ctx_kernel.context.items import calls_in
from ctx_kernel.context.request import Body, for_model, with_material, without
from ctx_kernel.context.surprises import Surprise
from ctx_kernel.digest import digest
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Answered, Billed, Profile, Source, ThinkingDropped
from ctx_kernel.journal.texts import without_thinking
from ctx_kernel.model import catalog, limits
from ctx_kernel.model.failures import ExtraUnsupported, ModelUnavailable, Transient, Unauthorized
from ctx_kernel.model.protocol import ATTEMPTS, Listener, ModelServer, Reply, Usage
from ctx_kernel.privacy.gate import Gate
from ctx_kernel.session.session import Session
from ctx_kernel.settings import SMALLEST_BUDGET, CtxKernel

_ROOMY_WINDOW = 16_384
_MOST_NAMES = 10
_LARGER_WINDOW = {
    "ollama": "Start Ollama with OLLAMA_CONTEXT_LENGTH=32768, or give the model a larger num_ctx.",
    "llama.cpp": "Start the server with --ctx-size 32768.",
    "vllm": "Start the server with --max-model-len 32768.",
    "lm studio": "Load the model with a context length of 32768.",
}
_GOOD_ID = re.compile(r"[\w-]+", re.ASCII)


class Connection:
    def __init__(self, server: ModelServer, settings: CtxKernel, gate: Gate) -> None:
        self.server, self._settings, self.gate = server, settings, gate
        self.key_refused = False  # whether the latest request's key was refused
        self._described: dict[str, dict[str, Any]] = {}  # by the user's name for a model
        self._asked_as: dict[str, str] = {}  # maps the server's name for a model to the user's
        self._learned: dict[str, dict[str, Any]] = {}  # by the server's name
        self._unavailable: set[str] = set()  # side models, by the server's name
        self._tool_callers: set[str] = set()  # the models that have made a call
        self._warnings: dict[str, bool] = {}  # maps each warning to whether it was passed on
        self._warnings_lock = threading.Lock()

    @property
    def destination(self) -> str:
        return "a model on this machine" if self.server.embedded else self.server.destination

    @property
    def served_by(self) -> str:
        return digest(f"{type(self.server).__name__} {self.destination}")

    def needs_key(self, model: str) -> bool:
        """Whether to ask the user for a key. Someone's own server may take requests without."""
        if self.server.requires_key and not self.server.has_credentials:
            return True
        try:
            self._description(model)
        except Unauthorized:
            self.key_refused = True
        return self.key_refused and self.server.takes_key

    def refresh(self, model: str) -> None:
        """Ask again, since the server may have been starting, or have a new model or window."""
        old = self._described.get(model)
        if old is None or old.get("server") in ("anthropic", "litellm", "listed"):
            return
        with suppress(Transient, Unauthorized):  # The request that follows will report it.
            if (new := self.server.describe(model)) and new != old:
                self._described[model] = new
                self._learned.pop(old.get("model", model), None)

    def profile(self, model: str) -> Profile:
        described = self._description(model)
        name = described.get("model", model)
        self._asked_as.setdefault(name, model)
        learned = dict(self._learned.get(name, {}))
        window = learned.pop("window", None)
        profile = catalog.profile_of(model, described | learned, self._overrides(name, model))
        window = min(profile.window, window or profile.window)
        if window < SMALLEST_BUDGET:
            cure = _LARGER_WINDOW.get(described.get("server", ""), "Give the server a larger one.")
            raise CtxError(
                f"{name} has a window of {window:,} tokens, and the agent needs "
                f"{SMALLEST_BUDGET:,}. {cure} Or choose another model."
            )
        budget = min(window, self._settings.budget_tokens)
        return replace(profile, window=window, budget=budget, served_by=self.served_by)

    def side_profile(self, main: Profile) -> Profile:
        """Return the side model's profile, or the main model's if no side model is available."""
        wanted = self._side_model(main)
        is_claudes = wanted == CtxKernel.side_model.default_value
        if self.server.embedded or (is_claudes and not main.base_model):
            return main
        with suppress(ModelUnavailable):
            side = self.profile(wanted)
            if side.model != main.model and side.model not in self._unavailable:
                return side
        if wanted not in (main.model, main.base_model):
            self._warn(self.no_side_model(main))
        return main

    def learn(self, profile: Profile, **shown: Any) -> Profile:
        """Correct a profile by what the server has shown. The user's settings still win."""
        self._learned.setdefault(profile.model, {}).update(shown)
        return self.profile(self._asked_as[profile.model])

    def adapt(self, profile: Profile, surprise: Surprise) -> Profile:
        """Switch off an ability that failed, and warn, unless the user's settings insist on it."""
        if ability := surprise.give_up:
            profile = self.learn(profile, **{ability: False})
        if not (ability and getattr(profile, ability)):
            self._warn(surprise.warning)
        return profile

    def may_lack_tools(self, profile: Profile, refused: bool) -> bool:
        """Whether the model may be unable to call tools. `refused` means its server said so."""
        overrides = self._overrides(profile.model, self._asked_as[profile.model])
        is_proven = bool(profile.base_model) or profile.model in self._tool_callers
        return profile.calls_tools and "calls_tools" not in overrides and (refused or not is_proven)

    def recognise(self, profile: Profile, claude: str) -> Profile:
        """Treat a model as this Claude model, unless its server or its name says which it is."""
        described = self._description(self._asked_as[profile.model])
        is_open = profile.base_model in ("", catalog.SOME_CLAUDE) and "base_model" not in described
        return self.learn(profile, base_model=claude) if claude and is_open else profile

    def ask(
        self,
        session: Session,
        body: Body,
        source: Source,
        listener: Listener | None = None,
        attempts: int = ATTEMPTS,
    ) -> Reply:
        main = session.view.profile
        try:
            reply = self._billed_reply(session, body, source, listener or Listener(), attempts)
        except ExtraUnsupported as refusal:
            plainer = self._do_without(session, body, source, refusal)
            return self.ask(session, plainer, source, listener, attempts)
        except ModelUnavailable as refusal:
            if body["model"] == main.model:
                raise ModelUnavailable(f"{refusal} {self.alternatives(main)}".strip()) from refusal
            self._unavailable.add(body["model"])
            self._warn(self.no_side_model(main))
            return self.ask(session, for_model(body, main), source, listener, attempts)
        if source != session.source:
            return reply
        return self._after_step(session, _with_new_ids(session, reply))

    def shortcomings(self, profile: Profile) -> list[str]:
        """List what makes this model cost more or work worse than it need, each with its cure."""
        if self.server.embedded:
            return []
        name, found = profile.model, []
        asked_as = self._asked_as[name]

        def setting(entry: str) -> str:
            return f'%config CtxKernel.model_profiles = {{"{name}": {{{entry}}}}}'

        described = self._description(asked_as)
        is_identified = "base_model" in described | self._overrides(name, asked_as)
        is_identified |= "listed_as" in described or described.get("caches_unasked", False)
        if not (profile.base_model or is_identified or profile.caches):
            found.append(
                f"{name} is not recognised, so it gets no prompt cache. If it is Claude, a long "
                "session costs several times as much. Say which model it is: "
                + setting('"base_model": "claude-…"')
            )
        if self.prices(name, 0) is None:
            found.append(
                f"The price of {name} is unknown, so max_cost_usd caps a turn at about "
                f"{limits.token_cap(self._settings):,.0f} tokens instead. Give its dollars per "
                "million tokens: " + setting('"prices": [input, output, cache_write, cache_read]')
            )
        has_window = "window" in described | self._overrides(name, asked_as)
        if described.get("caches_unasked") and not has_window:
            found.append(
                f"The window of {name} is unknown, so it is taken to be {profile.window:,} tokens. "
                "Give it: " + setting('"window": tokens')
            )
        cure = _LARGER_WINDOW.get(described.get("server", ""))
        if cure and profile.window < _ROOMY_WINDOW:
            found.append(
                f"{name} has a window of only {profile.window:,} tokens, so it will keep little "
                f"of the notebook in view. {cure}"
            )
        return found

    def alternatives(self, profile: Profile) -> str:
        """Name the server's models in a sentence, if this model is not among them."""
        if not (names := self._known_of(profile).get("alternatives")):
            return ""
        more = ", …" if len(names) > _MOST_NAMES else "."
        return f"The server lists {', '.join(names[:_MOST_NAMES])}{more}"

    def is_unconfirmed(self, profile: Profile) -> bool:
        """Whether the server has said nothing of this model or of any other."""
        return "is_unconfirmed" in self._known_of(profile)

    def no_side_model(self, main: Profile) -> str:
        return (
            f"The server does not offer {self._side_model(main)}, so {main.model} also takes "
            "notes and updates memory, which can cost more. Name a cheaper model with "
            '%config CtxKernel.side_model = "…".'
        )

    def new_warnings(self) -> list[str]:
        for remark in self.server.remarks:
            self._warn(remark)
        with self._warnings_lock:
            new = [warning for warning, passed_on in self._warnings.items() if not passed_on]
            self._warnings = dict.fromkeys(self._warnings, True)
        return new

    def _warn(self, warning: str) -> None:
        with self._warnings_lock:
            self._warnings.setdefault(warning, False)

    def _side_model(self, main: Profile) -> str:
        wanted: str = self._settings.side_model
        is_default = wanted == CtxKernel.side_model.default_value
        return self._known_of(main).get("side_model", wanted) if is_default else wanted

    def _do_without(
        self, session: Session, body: Body, source: Source, refusal: ExtraUnsupported
    ) -> Body:
        """Switch off what the server has refused, and return the request without it."""
        model, main = str(body["model"]), session.view.profile
        before = self.profile(self._asked_as.get(model, model))
        profile = self.learn(before, **dict.fromkeys(refusal.abilities, False))
        if model == main.model and profile != main:
            session.record(profile)
        plainer = reduce(without, refusal.abilities, body)
        if source == session.source and profile != before:
            plainer = session.request()
        if plainer == body:
            raise refusal
        if not any(getattr(profile, ability) for ability in refusal.abilities):
            said = str(refusal).partition("\n")[0].rstrip(".")
            self._warn(f"{said}. Requests now go without that.")
        return plainer

    def _description(self, model: str) -> dict[str, Any]:
        if model not in self._described:
            self._described[model] = self.server.describe(model)
        return self._described[model]

    def _known_of(self, profile: Profile) -> dict[str, Any]:
        """Return what the server has said of this model so far, with no new request."""
        return self._described.get(self._asked_as.get(profile.model, ""), {})

    def _overrides(self, name: str, asked_as: str) -> dict[str, Any]:
        """The user may know a model by either name."""
        profiles = self._settings.model_profiles
        return profiles.get(name, {}) | profiles.get(asked_as, {})

    def _after_step(self, session: Session, reply: Reply) -> Reply:
        """Learn from a reply whether an alias is Claude, and only then warn of shortcomings."""
        before = session.view.profile
        if before.model not in self._asked_as:  # The journal's profile is from another connection.
            return reply
        if calls_in(reply.blocks):
            self._tool_callers.add(before.model)
        guess = catalog.SOME_CLAUDE if reply.looks_like_claude else ""
        profile = self.recognise(before, catalog.claude_in(reply.model) or guess)
        for shortcoming in self.shortcomings(profile):
            self._warn(shortcoming)
        if profile.base_model == before.base_model:
            return reply
        session.record(profile)
        # Tools and images are now sent in another form, which voids all the thinking so far.
        if any(earlier.thinks for earlier in session.view.replies()):
            session.record(ThinkingDropped())
        usage = replace(reply.usage, thinking_tokens=0)
        return replace(reply, blocks=without_thinking(reply.blocks), usage=usage)

    def _billed_reply(
        self, session: Session, body: Body, source: Source, listener: Listener, attempts: int
    ) -> Reply:
        self.server.require_in_use(source)
        self.server.admit()
        self.gate.confirm()
        body = with_material(body, session.mask)  # A side job's text may not be from the journal.
        sent = session.record_sent(source, body, time.time())
        usages: list[Usage] = []
        answered_by = ""
        try:
            reply = self.server.ask(body, source, listener, usages.append, attempts)
            self.key_refused, answered_by = False, catalog.claude_in(reply.model)
        except Unauthorized as refusal:
            self.key_refused = True
            if not self.server.takes_key:
                raise
            raise Unauthorized(f"{refusal} Or run the cell again to paste a key.") from refusal
        finally:
            for usage in usages:
                session.record(self._billed(sent, body["model"], answered_by, usage))
        self.gate.confirm()
        return reply

    def _billed(self, sent: int, model: str, answered_by: str, usage: Usage) -> Billed:
        fresh, read, written = usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens
        output, hour = usage.output_tokens, usage.hour_write_tokens
        prices = self.prices(model, usage.context_tokens, answered_by)
        cost = prices.cost(fresh, output, written, read, hour) if prices else None
        cost = cost and cost + usage.web_searches * catalog.WEB_SEARCH_USD
        has_users_prices = "prices" in self._overrides(model, self._asked_as.get(model, model))
        if usage.cost_usd is not None and not has_users_prices:
            cost = usage.cost_usd
        return Billed(sent, fresh, read, written, output, cost, hour)

    def prices(self, name: str, tokens: int, answered_by: str = "") -> catalog.Prices | None:
        if self.server.embedded:
            return catalog.FREE
        asked_as = self._asked_as.get(name, name)
        described, overrides = self._described.get(asked_as, {}), self._overrides(name, asked_as)
        known = described | self._learned.get(name, {}) | overrides
        claude = catalog.claude_in(known.get("base_model", name))
        # Behind an alias there may be a pool of models, so each reply is priced as it says.
        names_a_version = answered_by not in ("", catalog.SOME_CLAUDE)
        if names_a_version and "base_model" not in described | overrides:
            claude = answered_by
        return catalog.prices_of(claude, tokens, described, overrides)


def _with_new_ids(session: Session, reply: Reply) -> Reply:
    """A call's id names it for good, but some servers give none, or count from 0 in each reply."""
    if reply.looks_like_claude or not calls_in(reply.blocks):
        return reply
    taken = {record.call for record in session.records if isinstance(record, Answered)}
    taken |= {result.call for result in session.view.results()}
    blocks = []
    for block in reply.blocks:
        if block["type"] == "tool_use":
            if block["id"] in taken or not _GOOD_ID.fullmatch(block["id"]):
                block = block | {"id": f"call_{uuid.uuid4().hex}"}
            taken.add(block["id"])
        blocks.append(block)
    return replace(reply, blocks=blocks)
