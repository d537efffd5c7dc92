"""Each kind of surprise in what real services send, in words of our own."""

import _thread
import json
import subprocess
import sys
import threading

import pytest

from benchmarks import traffic
from ctx_kernel.context.items import calls_in, text_blocks, text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.model import catalog, failures, hosted
from ctx_kernel.model.protocol import Listener, Stop, Usage
from ctx_kernel.plugins import web
from tests.standin import Fault
from tests.standin.playback import HELLO, Playback, stream_of

COUNTS = {"prompt_tokens": 100, "completion_tokens": 7}


@pytest.fixture(scope="module")
def shared_server():
    with Playback() as server:
        yield server


@pytest.fixture
def server(shared_server):
    shared_server.heard, shared_server.pages = [], {}
    return shared_server


def whole(finish="stop", usage=COUNTS, **message):
    return {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}


def deltas(*each, finish="stop"):
    chunks = ({"choices": [{"delta": delta}]} for delta in each)
    return stream_of(*chunks, {"choices": [{"finish_reason": finish}], "usage": COUNTS}, "[DONE]")


def fragment(arguments, name=None, **fields):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}} | fields]}


def error(message, status=400, **fields):
    return status, {"error": {"message": message} | fields}


def chat(server, *answers, **body):
    return server.ask(server.client("chat"), *answers, **body)


def after_a_call(blocks=None, call_id="toolu_made_by_another_provider"):
    blocks = blocks or [{"type": "tool_use", "id": call_id, "name": "f", "input": {}}]
    results = [
        {"type": "tool_result", "tool_use_id": call["id"], "content": text_blocks("1")}
        for call in calls_in(blocks)
    ]
    answer = {"role": "user", "content": results + text_blocks("Go on.")}
    return [*HELLO, {"role": "assistant", "content": blocks}, answer]


@pytest.mark.parametrize(
    "answer",
    [
        whole(content="A\u2028é"),
        whole(content="A\u2028é", finish="", refusal="", tool_calls=None),
        whole(content=[{"type": "thinking", "thinking": []}, {"type": "text", "text": "A\u2028é"}]),
        deltas({"content": "<thi"}, {"content": "nk>Hm.</think>\n\nA"}, {"content": "\u2028é"}),
        deltas({"content": "</think>"}, {"content": "\nA\u2028é"}),
        deltas({"reasoning": "Hm.", "content": None}, {"content": "A\u2028é"}, finish=None),
        ": STILL WORKING\n\n" + deltas({"content": "A\u2028é"}, finish="tool_calls"),
    ],
)
def test_only_the_answer_is_said(server, answer):
    reply = chat(server, answer)
    assert text_of(reply.blocks) == server.streamed == "A\u2028é" and reply.stop is Stop.FINISHED


def test_the_end_of_a_thought_is_left_out_over_messages_too(server):
    message = {"content": text_blocks("</think>\n\nYes."), "stop_reason": "end_turn"}
    message["usage"] = {"input_tokens": 5, "output_tokens": 3}
    for answer in (message, traffic.as_stream("anthropic", message)):
        reply = server.ask(server.client("anthropic"), answer)
        assert text_of(reply.blocks) == server.streamed == "Yes."


@pytest.mark.parametrize(
    "each",
    [
        [fragment('{"n"', "f", index=0), fragment("", "g", index=1), fragment(":1}", index=0)],
        [fragment('{"n": 1}', "f", id="a", index=0), fragment("null", "g", id="b", index=0)],
        [fragment('{"n": 1}', "f", id=""), fragment("{}", "g", id="")],
        [fragment('{"n"', "f", id="a"), fragment(": 1}", "f", id="a"), fragment(None, "g", id="b")],
        [fragment({"n": 1}, "f", index=0), fragment({}, "g", index=1)],
    ],
)
def test_calls_however_they_are_cut_up(server, each):
    reply = chat(server, deltas(*each))
    assert [(x["name"], x["input"]) for x in reply.blocks] == [("f", {"n": 1}), ("g", {})]
    assert reply.stop is Stop.CALLED_TOOLS


@pytest.mark.parametrize(
    ("answer", "stop"),
    [
        (deltas(fragment('{"n": ', "f")), Stop.INVALID_CALL),
        (deltas(fragment('{"n": NaN}', "f")), Stop.INVALID_CALL),
        (deltas(fragment("[1]", "f")), Stop.INVALID_CALL),
        (deltas(fragment('{"n": ', "f"), finish="length"), Stop.OUTPUT_LIMIT),
        (error("It did not fit the schema.", code="tool_use_failed"), Stop.INVALID_CALL),
        (stream_of(error("It did not fit.", code="tool_use_failed")[1]), Stop.INVALID_CALL),
        (whole(refusal="I will not."), Stop.REFUSED),
        (whole(finish="content_filter"), Stop.REFUSED),
    ],
)
def test_a_reply_that_must_not_be_acted_on(server, answer, stop):
    assert chat(server, answer).stop is stop


@pytest.mark.parametrize(
    ("more", "usage"),
    [
        ({"prompt_tokens_details": None, "total_tokens": 137}, Usage(100, output_tokens=37)),
        ({"prompt_cache_hit_tokens": 60}, Usage(40, 60, 0, 7)),
        ({"num_cached_tokens": 60}, Usage(40, 60, 0, 7)),
        (
            {"prompt_tokens_details": {"cached_tokens": 60, "cache_write_tokens": 30}},
            Usage(10, 60, 30, 7),
        ),
        ({"cost": 0.25}, Usage(100, output_tokens=7, cost_usd=0.25)),
    ],
)
def test_usage_under_each_name(server, more, usage):
    assert chat(server, whole(content="Yes.", usage=COUNTS | more)).usage == usage


@pytest.mark.parametrize(
    ("answer", "kind", "words"),
    [
        ({"method": "POST"}, failures.Transient, "garbled"),
        ("<html>Sign in</html>", failures.Transient, "cut short"),
        (error("Upstream failed", 429, metadata={"raw": "Slow down"}), failures.Transient, "Slow"),
        ((200, error("No key", code=401)[1]), failures.Unauthorized, "No key"),
        ((400, [error("API key not valid.")[1]]), failures.Unauthorized, "OPENAI_API_KEY"),
        (error("The key dummy-key is wrong", 401), failures.Unauthorized, r"\[the key\]"),
        (error("Pay up", 429, code="insufficient_quota"), CtxError, "spend limit"),
        (error("Too long", code="context_length_exceeded"), failures.Overflow, "Too long"),
        (error("No endpoints found that support tool use.", 404), failures.ToolsUnsupported, ""),
        (deltas({"content": "Ha"}, finish="error"), failures.Transient, "error"),
        ((422, {"detail": [{"loc": ["body"], "msg": "Bad"}]}), failures.Refused, "Bad"),
    ],
)
def test_an_error_in_any_envelope(server, answer, kind, words):
    with pytest.raises(kind, match=words or None) as raised:
        chat(server, answer)
    assert type(raised.value) is kind


def test_signatures_go_back_to_their_maker_alone(server):
    signature = {"google": {"thought_signature": "sealed"}}
    pieces = [{"type": "reasoning.text", "index": 0} | x for x in ({"text": "H"}, {"text": "m"})]
    answer = deltas(
        *({"reasoning_details": [piece]} for piece in pieces),
        {"reasoning_details": [{"type": "reasoning.text", "index": 0, "signature": "signed"}]},
        fragment("{}", "f", id="a", extra_content=signature),
    )
    messages = after_a_call(chat(server, answer, model="gemini-3").blocks)

    chat(server, answer, model="gemini-3", messages=messages)
    sent = server.last["messages"][1]
    assert sent["tool_calls"][0]["extra_content"] == signature
    assert sent["reasoning_details"] == [pieces[0] | {"text": "Hm", "signature": "signed"}]

    elsewhere = server.client("chat", OPENAI_BASE_URL=f"{server.url}/other/v1")
    server.ask(elsewhere, answer, model="gemini-3", messages=messages)
    assert "skip_thought_signature_validator" in str(server.last)
    assert "sealed" not in str(server.last) and "signed" not in str(server.last)


@pytest.mark.parametrize("model", ["mistral-large", "an-alias"])
def test_mistrals_rules_are_known_by_name_or_learned(server, model):
    refusals = [error("Unexpected role 'user' after role 'tool'")] * (model == "an-alias")
    chat(server, *refusals, whole(content="Yes."), model=model, messages=after_a_call())
    _, called, result, filler, _ = server.last["messages"]
    assert called["tool_calls"][0]["id"] == result["tool_call_id"] and filler["role"] == "assistant"
    assert result["tool_call_id"].isalnum() and len(result["tool_call_id"]) == 9


def test_deepseek_gets_reasoning_with_every_call(server):
    chat(server, whole(content="Yes."), model="deepseek-v4", messages=after_a_call())
    assert server.last["messages"][1]["reasoning_content"] == ""


def test_the_limit_on_a_reply_takes_the_name_that_the_server_wants(server):
    refusal = error("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    server.ask(client := server.client("chat"), refusal, whole(content="Yes."))
    assert server.last["max_completion_tokens"] == 100 and not client.remarks


def response(*output, **fields):
    return {"status": "completed", "output": list(output)} | fields


def message(text, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]} | fields


def test_a_gateway_that_asks_for_responses_gets_them(server):
    refusal = error("Function tools are not supported here. Please use /v1/responses instead.")
    no_reasoning = error("Encrypted content is not supported with this model.", param="include")
    client = server.client("auto")
    reply = server.ask(client, refusal, no_reasoning, response(message("Yes.")))
    assert text_of(reply.blocks) == "Yes." and server.heard[-1][0] == "/v1/responses"
    assert "include" not in server.last and len(client.remarks) == 1


def test_reasoning_that_cannot_go_back_takes_its_ids_along(server):
    thought = {"type": "reasoning", "id": "rs_1", "summary": []}
    call = {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "f", "arguments": "{}"}
    answer = response(thought, message("Looking.", id="msg_1", phase="commentary"), call)
    client = server.client("responses")
    server.ask(client, answer, messages=after_a_call(server.ask(client, answer).blocks))
    assert server.last["input"][1]["phase"] == "commentary"
    assert not any("id" in item for item in server.last["input"])


def test_a_search_over_responses_gives_its_sources(server):
    answer = message("It rose.")
    answer["content"][0]["annotations"] = [{"title": "Prices", "url": "https://example.org"}]
    found = response({"type": "web_search_call"}, answer, usage={"input_tokens": 9})
    reply = server.ask(server.client("responses"), found, tools=[web._SERVER_TOOL])
    assert server.last["tools"] == [{"type": "web_search"}] and reply.usage.web_searches == 1
    assert web._findings(reply.blocks) == "It rose.\n\nSources:\n- Prices: https://example.org"
    with pytest.raises(CtxError, match="no web_search"):
        chat(server, found, tools=[web._SERVER_TOOL])


def test_a_response_that_failed_is_no_answer(server):
    failed = response(message("Ha"), status="failed", error={"message": "It broke."})
    with pytest.raises(failures.Transient, match="It broke"):
        server.ask(
            server.client("responses"), stream_of({"type": "response.failed", "response": failed})
        )


@pytest.mark.parametrize(
    ("url", "api"),
    [
        ("", "responses"),
        ("https://team.openai.azure.com/openai/v1/", "responses"),
        ("https://api.openai.com.example.org/v1", "chat"),
    ],
)
def test_the_api_follows_from_the_host(server, url, api):
    client = server.client("auto", OPENAI_BASE_URL=url)  # It is only looked at.
    assert (client.api, client.destination) == (api, url.rstrip("/") or "https://api.openai.com/v1")


def test_a_router_serves_claude_under_its_own_name_and_caches_it(server):
    names = ["anthropic/claude-sonnet-5.6:batch", "anthropic/claude-sonnet-5.6", "other"]
    server.pages["/v1/models"] = {"data": [{"id": x, "context_length": 500_000} for x in names]}
    found = (client := server.client("chat")).describe("claude-sonnet-5-6")
    profile = catalog.profile_of("claude-sonnet-5-6", found, {})
    assert (profile.model, profile.window) == (names[1], 500_000)
    assert profile.caches and not (profile.clears or profile.defers_tools or profile.thinks)
    marked = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
    server.ask(client, whole(content="Yes."), system=marked)
    assert server.last["messages"][0]["content"] == marked


def test_prices_are_those_of_the_host_and_of_the_size():
    def price(model, url, tokens=0):
        return catalog.prices_of("", tokens, catalog.listing(model, url), {})

    direct = price("gpt-6.2-sol", "https://api.openai.com/v1")
    assert 0 < direct.cache_read < direct.input < direct.output
    assert price("gpt-6.2-sol", "http://gateway/v1", 900_000).input > direct.input
    assert price("gpt-6.2-sol", "https://api.groq.com/openai/v1") is None


@pytest.mark.parametrize(("temperature", "sent"), [(0.800000012, 0.2), (0.6, None)])
def test_a_small_model_on_llama_cpp_is_run_as_the_embedded_one(server, temperature, sent):
    server.pages = {
        "/v1/models": {"data": [{"id": "small", "meta": {"n_ctx": 8192, "n_params": 3e9}}]},
        "/props": {"default_generation_settings": {"params": {"temperature": temperature}}},
    }
    (client := server.client("chat")).describe("any")
    server.ask(client, whole(content="Yes."), model="small")
    assert server.last["chat_template_kwargs"] == {"enable_thinking": False}
    assert server.last.get("temperature") == sent


def test_a_key_for_several_workspaces(server):
    refusal = error("This key requires the anthropic-workspace-id header.")
    with pytest.raises(CtxError, match="ANTHROPIC_WORKSPACE_ID"):
        server.ask(server.client("anthropic"), refusal)
    with pytest.raises(CtxError):
        server.ask(server.client("anthropic", ANTHROPIC_WORKSPACE_ID="wrkspc_1"), error("Enough."))
    assert server.heard[-1][1]["anthropic-workspace-id"] == "wrkspc_1"


@pytest.mark.parametrize("wait", ["stream", "retry"])
def test_stop_ends_a_wait_that_no_signal_breaks(server, api, monkeypatch, wait):
    """`interrupt_main` is how Stop reaches a kernel on Windows."""

    class Stopper(Listener):
        def text(self, *_):
            if threading.current_thread() is threading.main_thread() and not timer.is_alive():
                timer.start()

        retrying = text

    monkeypatch.setattr(hosted, "_STOP_BREAKS_A_WAIT", False)
    monkeypatch.setattr(hosted, "_LONGEST_WAIT", 3600)
    timer = threading.Timer(0.2, _thread.interrupt_main)
    busy = Fault.status(429, "rate_limit_error", "Busy", {"retry-after": "3600"})
    api.script(Fault.stall("H") if wait == "stream" else busy)
    client = server.client("anthropic", ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY=api.key)
    body = {"model": "claude-sonnet-5-6", "max_tokens": 100, "messages": HELLO}
    with pytest.raises(KeyboardInterrupt):
        client.ask(body, "agent", Stopper(), print)


def test_claude_needs_neither_the_other_sdk_nor_the_list_of_prices(api, environment):
    code = (
        "import sys; from ctx_kernel.model.connector import *; import ctx_kernel.service.service;"
        "server_for(CtxKernel()).describe('claude-sonnet-5-6');"
        "print({'anthropic', 'openai', 'genai_prices'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == "{'anthropic'}"


@pytest.mark.parametrize(("content", "status"), [("Yes.", 0), ("</think>Yes.", 1)])
def test_the_benchmark_tells_when_a_reply_differs_from_its_recording(tmp_path, content, status):
    answer = whole(content=content, usage=COUNTS | {"total_tokens": 107})
    record = {"host": "a.example", "request": {"model": "m"}, "status": 200, "response": answer}
    (tmp_path / "chat.jsonl").write_text(json.dumps(record))
    assert traffic.main([str(tmp_path)]) == status


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("/v1/chat/completions", "/v1/chat/completions"),
        ("/v1?api-version=preview", "/v1/chat/completions?api-version=preview"),
    ],
)
def test_an_address_as_it_is_copied_from_a_services_manual(server, given, path):
    server.ask(server.client("chat", OPENAI_BASE_URL=server.url + given), whole(content="Hi."))
    assert server.heard[0][0] == path


def test_calls_and_reasoning_are_paid_for_though_no_usage_comes(server):
    words = "word " * 1000
    sent = {"reasoning_content": words}, fragment(json.dumps({"code": words}), "python")
    chat(server, stream_of(*({"choices": [{"delta": x}]} for x in sent), "[DONE]"))
    assert 1800 < server.billed[0].output_tokens < 3000


def test_nothing_is_read_after_the_end_of_a_reply(server):
    assert text_of(chat(server, deltas({"content": "Hi."}) + "data: {\n\n").blocks) == "Hi."
    done = {"type": "response.completed", "response": {"status": "completed", "output": []}}
    assert server.ask(server.client("responses"), stream_of(done, "{")).stop is Stop.FINISHED


def test_whole_calls_that_share_an_id_are_two_calls(server):
    sent = [fragment(x, "f", id=7) for x in ('{"a": ', "1}", "", '{"b": 2}')]
    calls = calls_in(chat(server, deltas(*sent)).blocks)
    assert [(x["id"], x["input"]) for x in calls] == [("7", {"a": 1}), ("7", {"b": 2})]


@pytest.mark.parametrize("window", [32768.0, "32768"])
def test_a_list_of_models_with_other_types(server, window):
    entry = {"id": "some-model", "context_length": window, "architecture": "llama"}
    server.pages = {"/v1/models": {"data": [entry]}}
    assert repr(server.client("chat").describe("some-model")["window"]) == "32768"
