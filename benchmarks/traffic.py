"""Whether we read what real services sent: python -m benchmarks.traffic FOLDER

The folder has anthropic.jsonl, chat.jsonl and responses.jsonl. Each line is one recorded call, with
`host`, `request`, `status` and `response`, which is a string if it was streamed. Each response is
served on loopback as it was recorded, and a whole one also as a stream. It must give its text,
calls, usage and stop reason, or else a clear error.

Each reply is then sent back in a next request, with results and an image. Every field of those
requests, and of the agent's own, is looked for in the requests that the services accepted.
"""

import argparse
import json
import re
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from ctx_kernel.context.items import calls_in, text_blocks, text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.model.protocol import Stop
from tests.apis import move, stand_in_for
from tests.ladder.desk import Desk
from tests.standin import events, python, say
from tests.standin.playback import HELLO, Playback, stream_of

APIS = ("anthropic", "chat", "responses")
_FREE_FORM = ("parameters", "input_schema", "input")
_IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
_TOOL = {"name": "python", "description": "Run code.", "input_schema": {"type": "object"}}


# What a recording holds. This shares no code with the client.


def events_in(stream):
    return [json.loads(data) for data in re.findall(r"^data: ?(\{.*)$", stream, re.MULTILINE)]


def whole_of(api, stream):
    """The response that a stream adds up to, or the error in it."""
    found = events_in(stream)
    if not found or (errors := [x for x in found if x.get("error")]):
        return errors[0] if found else {}
    if api == "responses":
        return found[-1].get("response", {})
    if api == "anthropic":
        message, inputs = found[0]["message"], defaultdict(str)
        for event in found:
            delta = event.get("delta", {})
            if event["type"] == "content_block_start":
                message["content"].append(event["content_block"])
            elif "text" in delta:
                message["content"][event["index"]]["text"] += delta["text"]
            elif delta.get("partial_json"):
                inputs[event["index"]] += delta["partial_json"]
            elif event["type"] == "message_delta":
                message |= delta | {"usage": message["usage"] | event["usage"]}
        for index, text in inputs.items():
            message["content"][index]["input"] = json.loads(text)
        return message
    choices = [choice for event in found for choice in event.get("choices", [])]
    calls = defaultdict(lambda: {"name": "", "arguments": ""})
    for call in (call for x in choices for call in x["delta"].get("tool_calls") or []):
        for key in ("name", "arguments"):
            calls[call["index"]][key] += call["function"].get(key) or ""
    message = {
        "content": "".join(_text_in(x["delta"].get("content")) for x in choices),
        "refusal": "".join(x["delta"].get("refusal") or "" for x in choices),
        "tool_calls": [{"function": call} for call in calls.values()],
    }
    finish = next(filter(None, (x.get("finish_reason") for x in reversed(choices))), "")
    counts = (x.get("usage") or x.get("x_groq", {}).get("usage") for x in reversed(found))
    choice = {"message": message, "finish_reason": finish}
    return {"choices": [choice], "usage": next(filter(None, counts), None)}


def _text_in(content):
    parts = content if isinstance(content, list) else [{"text": content}]
    return "".join(part.get("text") or "" for part in parts)


def expected(api, whole):
    """The text, calls, tokens in and out, and stop reason; or None if it is no answer."""
    usage = whole.get("usage") or {}
    if api == "anthropic" and "content" in whole:
        calls = [(x["name"], x["input"]) for x in whole["content"] if x["type"] == "tool_use"]
        text = "".join(x["text"] for x in whole["content"] if x["type"] == "text")
        sent = sum(count or 0 for name, count in usage.items() if name.endswith("input_tokens"))
        stop = whole["stop_reason"].replace("stop_sequence", "end_turn")
        return _plain(text), calls, sent, usage["output_tokens"], stop
    if api == "chat" and whole.get("choices"):
        message, finish = whole["choices"][0]["message"], whole["choices"][0]["finish_reason"]
        text, sent = _text_in(message.get("content")), usage.get("prompt_tokens", 0)
        functions = [call["function"] for call in message.get("tool_calls") or []]
        is_cut, refused = finish == "length", message.get("refusal") or finish == "content_filter"
    elif api == "responses" and whole.get("status") in ("complete", "completed", "incomplete"):
        parts = [part for x in whole["output"] if x["type"] == "message" for part in x["content"]]
        text, sent = _text_in(parts), usage.get("input_tokens", 0)
        functions = [item for item in whole["output"] if item["type"] == "function_call"]
        is_cut, refused = whole["status"] == "incomplete", any("refusal" in x for x in parts)
    else:
        return None
    calls = [(x["name"], json.loads(x.get("arguments") or "{}") or {}) for x in functions]
    stop = "tool_use" if calls else "end_turn"
    stop = "refusal" if refused else "max_tokens" if is_cut else stop
    wrote = usage.get("total_tokens", 0) - sent
    return _plain(re.sub(r"(?s)^\s*<think>.*?</think>", "", text)), calls, sent, wrote, stop


def _plain(text):
    return "".join(text.split())


def as_stream(api, whole):
    if api == "anthropic":
        message = {"stop_sequence": None, "stop_details": None} | whole
        body = events.content(message, cut_input=False)
        return stream_of(*events.opening(message), *body, *events.closing(message))
    if api == "responses":
        said = (x for item in whole["output"] if item["type"] == "message" for x in item["content"])
        words = (piece for part in said for piece in events.pieces(part.get("text", "")))
        deltas = ({"type": "response.output_text.delta", "delta": piece} for piece in words)
        return stream_of(*deltas, {"type": "response.completed", "response": whole})
    choice = whole["choices"][0]
    rest = dict(choice["message"])
    content, calls = rest.pop("content", None) or "", rest.pop("tool_calls", None) or []
    parts = [[part] for part in content] if isinstance(content, list) else events.pieces(content)
    deltas = [rest, *({"content": part} for part in parts)]
    for index, call in enumerate(calls):
        function = call["function"]
        arguments, opening = function.get("arguments") or "", function | {"arguments": ""}
        deltas.append({"tool_calls": [call | {"index": index, "function": opening}]})
        deltas += [
            {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
            for piece in events.pieces(arguments)
        ]
    last = {"choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}]}
    chunks = ({"choices": [{"index": 0, "delta": delta}]} for delta in deltas)
    return stream_of(*chunks, last, {"choices": [], "usage": whole.get("usage")}, "[DONE]")


# What we make of it.


def judge(playback, client, record, served, whole, wanted):
    """Return the reply, if there was one, and what is wrong with the outcome."""
    model = (record["request"] or {}).get("model", "some-model")
    error = whole.get("error") or {}
    error = error if isinstance(error, dict) else {"message": error}
    try:
        reply = playback.ask(client, (record["status"], served), model=model)
    except CtxError as failure:
        is_clear = not wanted and error.get("message", "")[:200] in str(failure)
        return None, "" if is_clear else f"failed: {failure}"
    if not wanted:
        is_retried = error.get("code") == "tool_use_failed" and reply.stop is Stop.INVALID_CALL
        return None, "" if is_retried else f"should have failed, but gave {reply}"
    text, usage = _plain(text_of(reply.blocks)), reply.usage
    calls = [(call["name"], call["input"]) for call in calls_in(reply.blocks)]
    got = (text, calls, usage.context_tokens, usage.output_tokens, reply.stop.value)
    names = ("text", "calls", "input tokens", "output tokens", "stop")
    wrong = [
        f"{x}: {a!r:.60}, not {b!r:.60}"
        for x, a, b in zip(names, got, wanted, strict=True)
        if a != b
    ]
    if _plain(playback.streamed) != text:
        wrong.append("streamed other words than it kept")
    return reply, "; ".join(wrong)


def follow_up(playback, client, record, reply):
    """Return the request that we would send after this reply."""
    # Where a server gives no id, the connection does.
    blocks = [x | {"id": x["id"] or "call_1"} if x in calls_in([x]) else x for x in reply.blocks]
    results = [
        {"type": "tool_result", "tool_use_id": x["id"], "content": [*text_blocks("1"), _IMAGE]}
        for x in calls_in(blocks)
    ]
    said = [x for x in blocks if re.fullmatch("text|.*thinking|tool_use", x["type"])]
    answer = {"role": "user", "content": results + text_blocks("Go on.")}
    messages = [*HELLO, {"role": "assistant", "content": said}, answer]
    body = {"system": text_blocks("Be brief."), "tools": [_TOOL], "messages": messages}
    playback.ask(client, record["response"], model=record["request"]["model"], **body)
    return playback.last


def conversation(api):
    """The agent's own requests, in a conversation with cells, calls, a plot and side jobs."""
    with (
        stand_in_for("messages" if api == "anthropic" else api) as server,
        tempfile.TemporaryDirectory() as folder,
        Desk(server, Path(folder)) as desk,
    ):
        move(desk, server)
        desk.cell("print(table(300))")
        desk.ask("Remember this.", python("1 / 0", "First."), python("plot()"), say("Done."))
        desk.ask("Go on.", say("Done."))
        return [request.wire or request.body for request in server.requests]


def fields_of(value, path=""):
    """Each field's path and type, such as `messages[tool].content: str`."""
    if isinstance(value, dict) and not (path.endswith(_FREE_FORM) and "." in path):
        for key, inner in value.items():
            yield from fields_of(inner, f"{path}.{key}".lstrip("."))
    elif isinstance(value, list):
        for inner in value:
            kind = inner.get("role") or inner.get("type", "") if isinstance(inner, dict) else ""
            yield from fields_of(inner, f"{path}[{kind}]")
    else:
        yield f"{path}: {type(value).__name__}"


def check(playback, api, records):
    client, tally = playback.client(api), Counter()
    accepted = {x for r in records if r["status"] == 200 for x in fields_of(r["request"])}
    ours = defaultdict(set)
    for request in conversation(api):
        for field in fields_of(request):
            # The stand-in's reasoning is its own invention.
            if api != "chat" or not field.endswith("extra_content.signature: str"):
                ours[field].add("the agent's own")
    for number, record in enumerate(records, 1):
        response = record["response"]
        whole = whole_of(api, response) if isinstance(response, str) else response or {}
        wanted = expected(api, whole) if record["status"] == 200 else None
        forms = {"as recorded": response}
        if wanted and not isinstance(response, str):
            forms["as a stream"] = as_stream(api, whole)
        for form, served in forms.items():
            reply, wrong = judge(playback, client, record, served, whole, wanted)
            tally["wrong" if wrong else "right" if wanted else "clear errors"] += 1
            if wrong:
                print(f"  line {number}, {record['host']}, {form}: {wrong}")
        if reply and reply.stop.is_whole and record["request"]:
            for field in fields_of(follow_up(playback, client, record, reply)):
                ours[field].add(record["host"])
    unseen = sorted(ours.keys() - accepted)
    print(
        f"{api}: {len(records)} calls, served {tally.total()} ways: {tally['right']} right, "
        f"{tally['clear errors']} clear errors, {tally['wrong']} wrong. Of the {len(ours)} fields "
        f"that we sent, {len(unseen)} are in no accepted request{':' if unseen else '.'}"
    )
    for field in unseen:
        hosts = sorted(ours[field])
        print(f"  {field} ({', '.join(hosts) if len(hosts) < 4 else f'{len(hosts)} hosts'})")
    return tally["wrong"]


def main(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m benchmarks.traffic", description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args(arguments).folder
    if not (files := [x for api in APIS if (x := folder / f"{api}.jsonl").is_file()]):
        parser.error(f"{folder} has none of {', '.join(f'{api}.jsonl' for api in APIS)}.")
    wrong = 0
    with Playback() as playback:
        for file in files:
            lines = file.read_text(encoding="utf-8-sig").split("\n")
            wrong += check(playback, file.stem, [json.loads(x) for x in lines if x.strip()])
    return 1 if wrong else 0


if __name__ == "__main__":
    raise SystemExit(main())
