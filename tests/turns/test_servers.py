"""Gateways and self-hosted servers: what is learned of a model, and what is done without it."""

from typing import get_args

import pytest
from anthropic.types import Model

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Billed
from ctx_kernel.model import catalog, failures
from ctx_kernel.model.anthropic_server import AnthropicServer
from ctx_kernel.model.protocol import Listener
from tests.standin import python, say
from tests.standin.flavours import VLLM, Gateway, LiteLLM, Llama, Local, Ollama

TEAM = {"team-opus": "claude-opus-5-6", "team-sonnet": "claude-sonnet-5-6"}
DONE = say("Done.")


def spent(desk):
    return [record.cost_usd for record in desk.session.records if isinstance(record, Billed)]


@pytest.mark.parametrize(
    "flavour",
    [LiteLLM(TEAM), LiteLLM(TEAM, model_info=False), Gateway(TEAM, names_replies=True)],
    ids=["by model info", "by a header", "by the reply"],
)
def test_claude_behind_an_alias_is_cached_and_priced(seat, flavour):
    desk = seat(flavour, model="team-opus", memory_learning="off")
    desk.cell("plot()")
    last = desk.ask("Go.", python("1"), python("2"), DONE)
    assert last.usage["cache_read_input_tokens"] > 1000
    assert "context_management" in last.body and "base64" in str(last.body)
    assert sum(spent(desk)) == pytest.approx(desk.api.cost())
    desk.restart()
    assert desk.ask("Again.", DONE).usage["cache_read_input_tokens"] > 1000
    assert desk.told("Warning") == [] and desk.api.violations == []


def test_claude_of_no_known_version_is_cached_and_capped_by_tokens(seat):
    desk = seat(Gateway(TEAM), model="team-opus", max_cost_usd=0.05, memory_learning="off")
    with pytest.raises(CtxError, match=r"tokens.*price is unknown.*10,000 tokens.*max_cost_usd"):
        desk.ask("Go.", *(python(f"print(table(100, {n}))") for n in range(20)))
    assert desk.sent("agent")[-1].usage["cache_read_input_tokens"] > 1000
    assert desk.api.cost() < 0.07 and desk.api.violations == []
    [warning] = desk.told("Warning")
    assert "price of team-opus" in warning and '"prices"' in warning


def test_an_unknown_model_is_warned_of_once_and_the_cure_works(seat):
    class Silent(Local):
        def pages(self, window):
            return {}

    desk = seat(Silent(), model="mystery")
    for _ in range(2):
        desk.ask("Go.", DONE)
    assert len(desk.told("mystery is not recognised")) == len(desk.told("price of mystery")) == 1
    desk.settings.model_profiles = {"mystery": {"base_model": "claude-opus-5-6"}}
    assert "cache_control" in str(desk.ask("Go.", DONE).body) and spent(desk)[-1] > 0


def test_a_gateway_that_drops_beta_headers_is_asked_for_less(seat):
    desk = seat(Gateway(drops_betas=True))
    last = desk.ask("Go.", python("1"), DONE)
    desk.ask("Again.", DONE)
    assert [request.status for request in desk.sent("agent")] == [400, 400, 200, 200, 200]
    assert last.usage["cache_read_input_tokens"] > 1000


@pytest.mark.parametrize("flavour", [LiteLLM(TEAM), Gateway(TEAM, names_replies=True)])
def test_without_the_side_model_the_main_one_stands_in(seat, flavour):
    desk = seat(flavour, model="team-opus")
    for _ in range(3):
        desk.ask("Remember that amounts are always in cents.", DONE)
    asked = [(request.body["model"], request.status) for request in desk.sent("extract")]
    assert asked[1:] == [("team-opus", 200)] * 3
    assert desk.worker.news.empty() and len(desk.told("CtxKernel.side_model")) == 1
    assert desk.api.violations == []


def test_the_default_models_are_found_under_their_aliases(seat):
    desk = seat(LiteLLM(TEAM | {"cheap": "claude-haiku-5-5"}))
    assert desk.ask("Amounts are always in cents.", DONE).body["model"] == "team-sonnet"
    [side] = desk.sent("extract")
    assert (side.body["model"], side.body["thinking"]) == ("cheap", {"type": "disabled"})


@pytest.mark.parametrize(
    "flavour", [LiteLLM(dict.fromkeys("ab", "claude-opus-5-6")), Ollama(["a:7b", "b:7b"])]
)
def test_a_model_that_is_not_served_draws_a_list_of_those_that_are(seat, flavour):
    with pytest.raises(failures.ModelUnavailable, match=r"(lists|has) a\b.*, b\b"):
        seat(flavour).ask("Go.")


@pytest.mark.parametrize("name", ["qwen:latest", "claude-sonnet-5-6:latest"])
def test_ollama_has_its_own_window_and_costs_nothing(seat, name):
    desk = seat(Ollama([name]), 4096, max_cost_usd=0)
    body = desk.ask("Go.", python("1"), DONE).body
    assert desk.session.view.profile.window == 4096 and set(spent(desk)) == {0}
    assert "thinking" not in body and "cache_control" not in str(body)
    desk.api.window = 32_768  # as the warning advises
    desk.ask("Again.", DONE)
    [warning] = desk.told("Warning")
    assert "OLLAMA_CONTEXT_LENGTH" in warning and desk.session.view.profile.window == 32_768


@pytest.mark.parametrize("kind", [Llama, Ollama])
@pytest.mark.parametrize(
    ("abilities", "calls_tools"),
    [({}, True), ({"tools": False}, False), ({"parameters": 8_000_000_000}, False)],
)
def test_a_server_tells_whether_its_model_can_call_tools(seat, kind, abilities, calls_tools):
    seat(kind(**abilities))
    assert AnthropicServer("anthropic").describe("local-model")["calls_tools"] is calls_tools


@pytest.mark.parametrize("flavour", [VLLM(tools=False), Ollama(tools=False)])
def test_a_refusal_of_tools_is_known_as_such(seat, flavour):
    body = {"model": "local-model", "max_tokens": 9, "messages": [{"role": "user", "content": "?"}]}
    body["tools"] = [{"name": "python", "input_schema": {"type": "object"}}]
    seat(flavour)
    with pytest.raises(failures.ToolsUnsupported):
        AnthropicServer("anthropic").ask(body, "agent", Listener(), print)


@pytest.mark.parametrize(
    ("status", "body", "kind", "words"),
    [
        (500, {"error": {"message": "tools param requires --jinja flag"}}, "ToolsUnsupported", ""),
        (401, {"error": {"message": "key not allowed to access model."}}, "ModelUnavailable", ""),
        (403, {"message": "Bearer token has expired"}, "Unauthorized", "has expired"),
        (404, {"error": "model 'x' not found"}, "ModelUnavailable", "said: model 'x' not"),
        (404, [{"error": {"message": "No publisher"}}], "ModelUnavailable", "said: No publisher"),
        (502, {"error": {"message": "Upstream: <html><h1>Bad</h1>"}}, "Transient", "Upstream:"),
        (403, "<!DOCTYPE html><p>Blocked</p>", "ModelUnavailable", "403 Forbidden"),
    ],
)
def test_errors_in_other_servers_words(status, body, kind, words):
    message = failures.message_in(body, status)
    failure = failures.from_status(status, None, message, None, failures.Cures("", "", ""))
    assert type(failure).__name__ == kind and words in str(failure) and "<" not in str(failure)


def test_every_model_that_the_sdk_lists_has_a_price():
    listed = get_args(get_args(Model)[0])
    unpriced = [
        name for name in listed if not catalog.prices_of(catalog.claude_in(name), 0, {}, {})
    ]
    assert listed and unpriced == []


@pytest.mark.parametrize(
    ("name", "base_model", "thinks"),
    [
        ("anthropic/claude-sonnet-5.5", "claude-sonnet-5-5", True),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5", False),
        ("claude-opus-4-5@20251101", "claude-opus-4-5", False),
        ("claude-opus-6", "claude-opus-6", True),
        ("Team-Claude", "claude", False),
    ],
)
def test_claude_is_known_by_any_spelling(name, base_model, thinks):
    profile = catalog.profile_of(name, {}, {})
    assert (profile.base_model, profile.thinks, profile.caches) == (base_model, thinks, True)


def test_model_profiles_sets_calls_tools_and_lists_it():
    assert catalog.profile_of("m", {"calls_tools": False}, {"calls_tools": True}).calls_tools
    with pytest.raises(CtxError, match="calls_tools"):
        catalog.profile_of("m", {}, {"tools": False})
