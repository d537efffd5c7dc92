"""The real embedded server: the user's requests come first, and keep their cache."""

import re
from dataclasses import replace

import pytest

from ctx_kernel.context import term_reading
from ctx_kernel.context.calling.code_blocks import CodeBlocks
from ctx_kernel.context.items import SENT_BACK, UserMessage, text_blocks, text_of
from ctx_kernel.context.rules import Rules
from ctx_kernel.errors import CtxError
from ctx_kernel.model import embedded
from ctx_kernel.model.failures import ExtraUnsupported
from ctx_kernel.model.local import LocalServer
from ctx_kernel.model.protocol import Listener, Stop
from ctx_kernel.model.worker import Worker
from tests import tiny_model
from tests.kernels import PATIENCE, wait_until
from tests.turns.test_small_definitions import view_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server():
    with tiny_model.on_one_core():
        child = LocalServer(tiny_model.cached(), 4096)
    yield embedded.EmbeddedServer(child)
    child.stop()


def request(word, times):
    message = {"role": "user", "content": f"{word} " * times}
    return {"model": "local", "max_tokens": 2, "messages": [message]}


def test_it_is_small_and_its_replies_are_bounded(server):
    found = server.describe("local")
    assert (found["calls_tools"], found["max_output"]) == (False, 1024)
    assert found["model"] == tiny_model.cached().stem


def test_a_grammar_binds_the_reply(server):
    def reply_to(**held):
        asked = [{"role": "user", "content": text_blocks("Say hello.")}]
        body = {"model": "local", "max_tokens": 6, "system": text_blocks("Be kind.")} | held
        return server.ask(body | {"messages": asked}, "agent", Listener(), lambda usage: None)

    assert server.describe("local")["takes_grammar"]
    free, held = reply_to(), reply_to(grammar='root ::= "zebra " [0-9]')
    assert "zebra" not in text_of(free.blocks)
    assert re.fullmatch(r"zebra \d", text_of(held.blocks)) and held.stop is Stop.FINISHED
    assert held.usage.context_tokens == free.usage.context_tokens
    assert held.usage.cache_read_tokens > held.usage.input_tokens

    guessed = [UserMessage(0, 1, SENT_BACK, [])]
    grammar = CodeBlocks().grammar(guessed, Rules(), {})
    assert text_of(reply_to(grammar=grammar).blocks).startswith("```python\n")
    with pytest.raises(ExtraUnsupported):
        reply_to(grammar="root ::= (")


def test_a_proposal_can_only_be_a_formula_over_the_columns(server):
    view, _ = view_of(senior="age >= 60", without_tests='plan == "tést"')
    view.profile = replace(view.profile, takes_grammar=True)
    body = term_reading.request(view, "Call them old.")
    grammar = body["grammar"].replace('"request" | change', '"old = " known " > 1" | "§" change')
    body |= {"messages": body["messages"][-1:], "grammar": grammar}
    reply = text_of(server.ask(body, "rules", Listener(), lambda usage: None).blocks)
    assert re.match(r"old = (x|age|`unit price`|plan|senior) > 1", reply)


def test_a_side_job_gives_way_and_evicts_nothing(server, monkeypatch):
    monkeypatch.setattr(embedded, "_PAUSE_SECONDS", 0.3)
    events, read = [], []

    class Watching(Listener):
        def reading(self, done, tokens):
            read.append((done, tokens))

    def ask(body, source="agent"):
        server.admit()
        events.append(f"{source} starts")
        reply = server.ask(body, source, Watching(), lambda usage: None)
        events.append(f"{source} ends")
        return reply.usage

    ask(request("apple", 100))
    side_job = Worker().submit("Notes", lambda: ask(request("pear", 600), "notes"))
    wait_until(lambda: "notes starts" in events)
    assert ask(request("apple", 105)).cache_read_tokens > 100
    side_job.result(PATIENCE)
    assert events[2:] == [
        "notes starts", "agent starts", "agent ends", "notes starts", "notes ends"
    ]  # fmt: skip
    assert ask(request("apple", 110)).cache_read_tokens > 105

    monkeypatch.setattr(embedded, "_PROGRESS_SECONDS", 0)
    read.clear()
    usage = ask(request("plum", 400))
    assert read and read == sorted(read) and read[-1][1] == usage.input_tokens


def test_a_server_that_has_died_is_named_as_the_cause():
    with tiny_model.on_one_core():
        child = LocalServer(tiny_model.cached(), 4096)
    server = embedded.EmbeddedServer(child)
    child.stop()
    with pytest.raises(CtxError, match="process has ended"):
        server.ask(request("apple", 1), "agent", Listener(), lambda usage: None)
