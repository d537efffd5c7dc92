"""`ctx-kernel doctor --live`: a short, real conversation about made-up data. No code is run."""

import base64
import io
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from PIL import Image

from ctx_kernel.agent.agent import Agent
from ctx_kernel.agent.keep_warm import renew, renewals
from ctx_kernel.cli.findings import Check, Missing
from ctx_kernel.cli.no_kernel import NoKernel
from ctx_kernel.cli.terminal import TerminalUser
from ctx_kernel.context.bill import Bill
from ctx_kernel.context.items import notice, text_of
from ctx_kernel.context.tokens import Meter
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import new_session
from ctx_kernel.model.worker import Worker
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from ctx_kernel.workspace.tools.registry import printed
from ctx_kernel.workspace.workspace import TurnRequest, Workspace

_BUDGET = 24_000  # small, so that a few outputs are enough for the server to clear
_MOST_CLEARING_TURNS = 8


class _Silent(TerminalUser):
    def tell(self, line: str) -> None:
        pass


class Conversation:
    """The checks of a live model. Each returns its finding or raises, and they run in order."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._session = agent, agent.workspace.session
        self._word = secrets.token_hex(4)

    def checks(self) -> dict[str, Check]:
        return {
            "Tools": self._tools,
            "Image": self._image,
            "Prompt cache": self._cache,
            "Deferred tools": self._deferred_tools,
            "Server clearing": self._clearing,
            "Clearing in batches": self._batches,
            "Cache renewal": self._renewal,
            "Cache for an hour": self._hour,
            "Compaction": self._compaction,
            "Cost": lambda: Bill.of(self._session.records).cost,
        }

    def _tools(self) -> str:
        self._agent.window(_Silent())  # connects
        if not self._session.view.profile.calls_tools:
            self._expect(self._word, f"The code word is {self._word}. Repeat it.")
        self._needs("calls_tools")
        filler = "nothing to see on this line\n" * 400
        self._show(printed(f"{filler}The code word is {self._word}\n{filler}"))
        try:
            self._expect(self._word, "Find the code word in that output with search_history.")
        except CtxError:
            if self._session.view.profile.calls_tools:
                raise
            return self._tools()  # the server has only now shown that it takes none
        return "the model found a word that only a tool could reach."

    def _image(self) -> str:
        self._needs("vision")
        Image.new("RGB", (64, 64), "green").save(png := io.BytesIO(), "PNG")
        data = {"image/png": base64.b64encode(png.getvalue()).decode()}
        self._show({"output_type": "display_data", "data": data})
        self._expect("green", "What colour is the image? Answer in one English word.")
        return "the model named its colour."

    def _cache(self) -> str:
        self._needs("caches")
        if not (share := Bill.of(self._session.records).cache_share):
            raise CtxError("No request read from the cache, so a long session will cost more.")
        return f"{share:.0%} of the input was read from it."

    def _deferred_tools(self) -> str:
        self._needs("calls_tools")
        self._ask("Load the scratchpad with tool_search, and note the code word in it.")
        if not self._session.view.scratchpad:
            raise CtxError("The model did not load and call the tool.")
        self._needs("defers_tools")
        return "the model loaded one by reference and called it."

    def _clearing(self) -> str:
        self._needs("clears")
        for _ in range(_MOST_CLEARING_TURNS):
            for _ in range(4):
                self._show(printed(" ".join(secrets.token_hex(3) for _ in range(90))))
            self._ask("Those outputs do not matter. Say OK.")
            if count := self._session.view.server_cleared:
                return f"the server left out {count} old results."
        raise CtxError("The server cleared nothing. Set `clears` to False in model_profiles.")

    def _batches(self) -> str:
        self._needs("clears")
        if not (before := self._session.view.server_cleared):
            raise Missing("Not tried, because the server cleared nothing.")
        # Two short outputs, since one could complete a batch.
        counts = [before]
        for _ in range(2):
            self._show(printed(secrets.token_hex(30)))
            self._ask("That output does not matter. Say OK.")
            counts.append(self._session.view.server_cleared)
        if len(set(counts)) == len(counts) or not counts[-1]:
            raise Missing(
                "The server clears a few results at a time, so ctx-kernel will take over. To "
                "spare it finding that out, set `clears` to False in model_profiles."
            )
        return "what was cleared stayed the same as outputs came, so the cache holds."

    def _renewal(self) -> str:
        self._needs("caches")
        bill = self._renew()
        if bill.cache_read_tokens < bill.context_tokens / 2:
            raise Missing("A repeated request missed the cache. Leave keep_warm_minutes at 0.")
        return f"a repeated request read {bill.cache_read_tokens:,} tokens from it."

    def _hour(self) -> str:
        self._needs("caches")
        self._needs("hour_cache")
        self._session.record(r.CacheLife(r.ONE_HOUR))
        self._session.record(r.Notice("turn", notice("Wait.")))  # something new to write
        if not self._renew().hour_write_tokens:
            raise Missing(
                "The server does not offer it. Set `hour_cache` to False in model_profiles."
            )
        return "the server took a write for that long. The hour was not waited out."

    def _renew(self) -> r.Billed:
        window = self._agent.window(_Silent())
        renew(self._session, window.connection)
        return renewals(self._session.records)[-1]

    def _compaction(self) -> str:
        if not self._session.view.keeps_history:
            raise Missing("This model gets the state and the last exchange, so it needs none.")
        before = self._session.size()
        window = self._agent.window(_Silent())
        self._session.rewrite(_Silent(), window.from_summary())
        after = self._session.size()
        self._expect(self._word, "What was the code word?")
        return f"{before:,} → {after:,} tokens, and the model still knew the word."

    def _needs(self, ability: str) -> None:
        profile = self._session.view.profile
        if not profile.model:
            raise CtxError("Not tried, because the model was never reached.")
        if not getattr(profile, ability):
            raise Missing(f"{profile.model} does without it here.")

    def _show(self, output: Output) -> None:
        self._session.record_run("user", secrets.token_hex(4), "show()", [output])

    def _ask(self, prompt: str) -> str:
        request = TurnRequest(prompt, cell=prompt)
        self._agent.begin(_Silent(), request).run()
        replies = [record for record in self._session.records if isinstance(record, r.Replied)]
        return text_of(replies[-1].blocks)

    def _expect(self, word: str, prompt: str) -> None:
        if word not in (answer := self._ask(prompt)).lower():
            raise CtxError(f"The answer should hold {word!r}, but was {answer[:200]!r}.")


@contextmanager
def conversation(settings: CtxKernel) -> Iterator[Conversation]:
    def fail(error: OSError) -> None:
        raise error

    settings.approval, settings.memory_learning = "auto", "off"
    settings.keep_warm_minutes = 0
    settings.budget_tokens, settings.max_steps = _BUDGET, 6
    settings.max_cost_usd = min(settings.max_cost_usd, 0.25)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        project = Project(Path(root))
        session = Session(new_session(project), "doctor", Meter(), fail)
        with closing(Agent(Workspace(session, NoKernel(), settings, project), Worker())) as agent:
            yield Conversation(agent)
