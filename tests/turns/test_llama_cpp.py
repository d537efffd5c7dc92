"""A real model behind a real llama.cpp, through both of OpenAI's APIs."""

import os
import re
from unittest.mock import patch

import pytest

from ctx_kernel.context.items import calls_in, text_blocks, text_of
from ctx_kernel.model.failures import Overflow
from ctx_kernel.model.openai_server import OpenAIServer
from ctx_kernel.model.protocol import Listener, Stop
from tests import tiny_model
from tests.llama_cpp import serving

pytestmark = pytest.mark.slow
APIS = ["chat", "responses"]


@pytest.fixture(scope="module")
def variables():
    with serving(tiny_model.cached(), 8192, threads=1) as variables:
        yield variables


def ask(variables, api, messages, **more):
    with patch.dict(os.environ, variables):
        server = OpenAIServer(api)
    body = {"model": server.describe("any")["model"], "max_tokens": 40, "messages": messages}
    return server.ask(body | {"temperature": 0} | more, "agent", Listener(), lambda usage: None)


def said(text):
    return {"role": "user", "content": text_blocks(text)}


@pytest.mark.parametrize("name", APIS)
def test_a_turn(variables, environment, start, name):
    environment |= variables
    kernel = start(openai_api=name)
    kernel.run("%config CtxKernel.model_profiles = {'tiny': {'max_output': 40}}")
    kernel.run("%config CtxKernel.model = 'tiny'")
    # It may ramble until it is stopped, but the server must have taken the requests.
    cell = kernel.finish(kernel.send("%agent Say hello."), within=300)
    assert re.search(r"[1-9][\d,]+ tokens in, [1-9]\d* out", cell.text), cell.text
    assert "server said" not in cell.text


@pytest.mark.parametrize("api", APIS)
def test_a_call_after_two_examples(variables, api):
    def exchange(number, a, b):
        code = {"code": f"print({a}*{b})"}
        call = {"type": "tool_use", "id": f"call_{number}", "name": "python", "input": code}
        result = {"type": "tool_result", "tool_use_id": call["id"], "content": str(a * b)}
        return [
            said(f"Compute {a}*{b}."),
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
            {"role": "assistant", "content": text_blocks(f"The answer is {a * b}.")},
        ]

    schema = {"type": "object", "properties": {"code": {"type": "string"}}, "required": ["code"]}
    tool = {"name": "python", "description": "Run Python.", "input_schema": schema}
    history = [*exchange(1, 12, 13), *exchange(2, 5, 9), said("Compute 17*23.")]
    reply = ask(variables, api, history, tools=[tool])
    assert [call["input"] for call in calls_in(reply.blocks)] == [{"code": "print(17*23)"}]
    assert reply.stop is Stop.CALLED_TOOLS and reply.usage.context_tokens > 100


def test_a_grammar_binds_the_reply(variables):
    reply = ask(variables, "chat", [said("Say hello.")], grammar='root ::= "zebra " [0-9]')
    assert re.fullmatch(r"zebra \d", text_of(reply.blocks))


@pytest.mark.parametrize("api", APIS)
def test_an_overflow_tells_the_window(variables, api):
    with pytest.raises(Overflow) as raised:
        ask(variables, api, [said("word " * 9000)])
    assert raised.value.window == 8192
