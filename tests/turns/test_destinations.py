"""A key and the notebook go only where the user meant them to, whatever the user has typed."""

import pytest

from tests.apis import settings_for, variables_for
from tests.commands import cli  # noqa: F401
from tests.standin import say
from tests.standin.playback import Playback
from tests.turns.test_every_api import serve  # noqa: F401
from tests.turns.test_surprises import whole


@pytest.fixture
def server():
    with Playback() as server:
        server.answers = [(200, whole(content="Done."))]
        server.pages = {"/v1/models": {"data": [{"id": "large"}]}}
        yield server


@pytest.fixture
def openai(server, environment):
    environment |= {"CTX_KERNEL_PROVIDER": "openai", "CTX_KERNEL_MODEL": "large"}
    environment |= {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "dummy-key"}
    return environment


def test_a_new_address_is_not_sent_the_old_key_before_consent(serve, server, environment, start):  # noqa: F811
    environment |= variables_for(old := serve("chat"))
    kernel = start(approval="ask", **settings_for(old))
    old.script(say("Hello."))
    kernel.run("%agent Hello.", answers=["y"])
    kernel.run(f"%env OPENAI_BASE_URL={server.url}/v1")
    kernel.run("%agent Again.", answers=["n"], fails=True)
    assert server.fetched + server.heard == []
    assert "Done." in kernel.run("%agent Again!", answers=["y"]).text and server.fetched


def test_another_providers_key_is_not_sent_from_the_key_box(server, openai, start):
    del openai["OPENAI_API_KEY"]
    server.key = "dummy-key"
    cell = start().run("%agent Hello.", answers=[key := "sk-ant-dummy"], fails=True)
    assert server.url in cell.questions[0] and "anthropic" in cell.error
    assert key not in str(server.fetched)


def test_a_pasted_key_lasts_over_a_change_of_provider(serve, environment, start):  # noqa: F811
    environment |= variables_for(claude := serve("messages")) | variables_for(chat := serve("chat"))
    del environment["OPENAI_API_KEY"]
    kernel = start(provider="openai")
    chat.script(say("One."), say("Three."))
    claude.script(say("Two."))
    kernel.run("%agent First.", answers=[chat.key])
    for provider in ("anthropic", "openai"):
        kernel.run(f'%config CtxKernel.provider = "{provider}"')
        cell = kernel.run(f"%agent Now {provider}.")
    assert "Three." in cell.text


def test_local_in_any_case_sends_nothing_to_a_server(server, openai, start):
    openai |= {"CTX_KERNEL_MODEL": "LOCAL", "CTX_KERNEL_LOCAL_MODEL": "missing.gguf"}
    kernel = start()
    for prompt in ("%agent Hello.", "%agent --model Local Hello."):
        kernel.run(prompt, fails=True)
    assert server.fetched + server.heard == []


def test_a_model_that_the_user_named_is_not_replaced_by_the_only_one_listed(server, openai, start):
    start().run("%agent --model small Hello.")
    assert server.heard[0][2]["model"] == "small"


def test_an_alias_is_identified_anew_at_another_address(server, openai, start):
    server.answers = [(200, whole(content="Done.") | {"model": "claude-opus-5-6"})]
    kernel = start(memory_learning="off")
    for prompt in ("One.", "Two."):
        kernel.run(f"%agent {prompt}")
    assert "cache_control" in str(server.last)
    server.answers = [(200, whole(content="Done.") | {"model": "qwen3-32b"})]
    kernel.run(f"%env OPENAI_BASE_URL={server.url}/other/v1")
    kernel.run("%agent Three.")
    assert "cache_control" not in str(server.last)


def test_the_users_prices_win_over_what_a_server_says_it_charged(server, openai, start):
    used = {"prompt_tokens": 2000, "completion_tokens": 0, "cost": 0}
    server.answers = [(200, whole(content="Done.", usage=used))]
    openai["CTX_KERNEL_MODEL_PROFILES"] = '{"large": {"prices": [500, 50, 10, 10]}}'
    assert "$1.00" in start().run("%agent Hello.").text


@pytest.mark.parametrize("key", ["“dummy-key”", "dummy-key\u200b"])
def test_doctor_names_a_key_with_a_stray_character(openai, cli, key):  # noqa: F811
    openai["OPENAI_API_KEY"] = key
    assert "OPENAI_API_KEY" in cli("doctor", fails=True)


def test_doctor_does_not_pass_an_address_at_which_nothing_answers(server, openai, cli):  # noqa: F811
    assert "ok    Model" in cli("doctor")
    openai["OPENAI_BASE_URL"] = server.url
    assert "note  Model" in cli("doctor")
