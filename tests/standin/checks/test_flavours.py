"""The models, and servers other than Anthropic's."""

import anthropic
import pytest

from tests.standin.checks.bodies import (
    DEFERRED,
    LONG,
    SONNET,
    answered,
    clearing,
    flavour,
    image,
    sections_read,
    steps,
    text,
    user,
)


def test_the_models_api_can_overstate_the_window(api, client, send):
    api.window, api.advertised_window = 1000, 500_000
    sonnet, haiku = map(client.beta.models.retrieve, [SONNET, "claude-haiku-4-5"])
    assert (sonnet.max_input_tokens, haiku.max_input_tokens) == (500_000, 200_000)
    assert not sonnet.capabilities.thinking.types.disabled.supported
    assert SONNET in [model.id for model in client.models.list()]
    for ask in (client.models.retrieve, lambda model: send(model=model)):
        with pytest.raises(anthropic.NotFoundError):
            ask("claude-unknown")


@pytest.mark.parametrize(
    ("api", "error"),
    [
        ("llama", r"exceeds the available context size \(1000 tokens\)"),
        ("vllm", "maximum context length is 1000 tokens"),
        ("litellm", "litellm.ContextWindowExceededError.*prompt is too long"),
    ],
    indirect=["api"],
)
def test_each_server_words_overflow_its_own_way(api, send, error):
    api.window = 1000
    with pytest.raises(anthropic.BadRequestError, match=error):
        send([user(text(LONG))])


@flavour("llama", "vllm", "litellm", "ollama")
def test_every_flavour_checks_pairs(client, send):
    with pytest.raises(anthropic.BadRequestError, match="without `tool_result`"):
        send(**answered(text()), model=client.models.list().data[0].id)


@flavour("llama")
def test_llama_describes_itself_outside_the_models_api(api, client):
    assert [model.meta["n_ctx"] for model in client.models.list()] == [api.window]
    assert client.get("/props", cast_to=object)["modalities"] == {"vision": False}
    with pytest.raises(anthropic.NotFoundError):
        client.models.retrieve("local-model")


@flavour("llama")
def test_llama_ignores_what_only_claude_does(api, send):
    options = clearing() | DEFERRED
    reply = send(steps(5), **options)
    assert ([block.type for block in reply.content], reply.context_management) == (["text"], None)
    assert sections_read(send(steps(5), **options)) == 6  # five results and the deferred tool
    assert api.cost() == 0
    with pytest.raises(anthropic.InternalServerError, match="image input is not supported"):
        send([user(image())])


@flavour("vllm")
def test_vllm_counts_max_tokens_against_the_window(api, client, send):
    api.window = 1000
    assert [model.max_model_len for model in client.models.list()] == [1000]
    with pytest.raises(anthropic.BadRequestError, match="requested 999 output tokens"):
        send(max_tokens=999)


@flavour("ollama")
def test_ollama_truncates_in_silence(api, send):
    api.window = 1000
    assert send([user(text(LONG))], model="local-model").usage.input_tokens == 1000
