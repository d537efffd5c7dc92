"""OpenAI's two APIs: check a request, restate it as a Messages request, and stream the answer.

Every reply carries reasoning that only the server which made it will take back.
"""

import json

from .events import pieces
from .script import Violation

_FIELDS = {
    "chat": {"messages", "stream_options", "max_tokens", "max_completion_tokens"},
    "responses": {"input", "instructions", "store", "include", "max_output_tokens"},
}
_ROLES = {
    "system": set(),
    "user": set(),
    "assistant": {"tool_calls", "reasoning_content"},
    "tool": {"tool_call_id"},
}
_ITEMS = {
    "message": {"role", "content", "id", "status", "phase"},
    "reasoning": {"id", "summary", "encrypted_content"},
    "function_call": {"id", "call_id", "name", "arguments"},
    "function_call_output": {"call_id", "output"},
}


def _require(condition, message):
    if not condition:
        raise Violation(message)


def _only(given, allowed):
    unknown = sorted(set(given) - {*allowed})
    _require(not unknown, f"Unknown parameter: {unknown}")


def _blocks(content, text="text", image=None):
    def block(part):
        if part["type"] == text:
            _only(part, ["type", "text", "annotations"])
            return {"type": "text", "text": part["text"]}
        _require(part["type"] == image, f"Invalid value: {part['type']!r}")
        url = part["image_url"]["url"] if image == "image_url" else part["image_url"]
        kind, data = url.removeprefix("data:").split(";base64,")
        return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}

    if isinstance(content, list):
        return list(map(block, content))
    return [{"type": "text", "text": content}] if content else []


def _call(call_id, function, longest):
    _require(0 < len(call_id) <= longest, f"Invalid call id: {call_id!r}")
    given = json.loads(function["arguments"])
    return {"type": "tool_use", "id": call_id, "name": function["name"], "input": given}


def _result(call_id, content):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content}


def _tool(function):
    _only(function, ["type", "name", "description", "parameters", "strict"])
    return {"name": function["name"], "input_schema": function["parameters"]}


def _counts(message, inputs, outputs):
    usage = message["usage"]
    cached = usage["cache_read_input_tokens"]
    return {
        inputs: usage["input_tokens"] + cached,
        f"{inputs}_details": {"cached_tokens": cached},
        outputs: usage["output_tokens"],
    }


class Chat:
    def __init__(self, seal):
        """`seal` marks the reasoning of this server. llama.cpp has none, and takes any field."""
        self._seal = seal

    def as_messages(self, body):
        if self._seal:
            _only(body, {"model", "stream", "tools"} | _FIELDS["chat"])
        system, messages = [], []
        for message in body["messages"]:
            role = message["role"]
            _only(message, {"role", "content"} | _ROLES[role])
            content = _blocks(message["content"], image="image_url" if role == "user" else None)
            for call in message.get("tool_calls", []):
                _only(call, ["id", "type", "function", "extra_content"])
                signature = call.get("extra_content", {"signature": self._seal})["signature"]
                _require(signature == self._seal, "Corrupted thought signature.")
                content.append(_call(call["id"], call["function"], 40))
            _require(message.get("reasoning_content") in (None, self._seal), "Another's reasoning")
            _require(content, f"A message from the {role} is empty.")
            if role == "system":
                _require(not messages, "System message must be at the beginning.")
                system += content
            elif role == "tool":
                result = _result(message["tool_call_id"], content)
                messages.append({"role": "user", "content": [result]})
            else:
                messages.append({"role": role, "content": content})
        tools = [_tool(tool["function"]) for tool in body.get("tools", [])]
        limit = body.get("max_tokens") or body.get("max_completion_tokens") or 4096
        restated = {"system": system, "messages": messages, "max_tokens": limit}
        return body | restated | ({"tools": tools} if tools else {})

    def opening(self, message, cut_input=False):
        def chunk(**delta):
            return {"model": message["model"], "choices": [{"index": 0, "delta": delta}]}

        yield chunk(role="assistant", reasoning_content=self._seal)
        calls = [block for block in message["content"] if block["type"] == "tool_use"]
        for block in message["content"]:
            yield from (chunk(content=piece) for piece in pieces(block.get("text", "")))
        for index, call in enumerate(calls):
            named = {"id": call["id"], "function": {"name": call["name"], "arguments": ""}}
            signed = {"extra_content": {"signature": self._seal}}
            yield chunk(tool_calls=[{"index": index} | named | signed])
            for piece in pieces(json.dumps(call["input"])[: -3 if cut_input else None]):
                yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])

    def closing(self, message, body):
        reasons = {"max_tokens": "length", "tool_use": "tool_calls", "refusal": "content_filter"}
        reason = reasons.get(message["stop_reason"], "stop")
        yield {"choices": [{"index": 0, "finish_reason": reason, "delta": {}}]}
        if body.get("stream_options", {}).get("include_usage"):
            yield {"choices": [], "usage": _counts(message, "prompt_tokens", "completion_tokens")}
        yield "[DONE]"


class Responses:
    def __init__(self, seal):
        self._seal, self._output = seal, []

    def as_messages(self, body):
        _only(body, {"model", "stream", "tools"} | _FIELDS["responses"])
        _require(body.get("store") is False, "The conversation would be kept on the server.")
        _require(body["max_output_tokens"] >= 16, "max_output_tokens is below the minimum.")
        messages, items = [], body["input"]
        for item, following in zip(items, [*items[1:], {}], strict=True):
            kind = item.get("type", "message")
            _only(item, {"type"} | _ITEMS[kind])
            role = item.get("role", "user" if kind == "function_call_output" else "assistant")
            if kind == "reasoning":
                _require(item["encrypted_content"] == self._seal, "Another's reasoning")
                _require(following.get("id") == item["id"][3:], "Reasoning lacks its next item.")
                continue
            if kind == "function_call":
                content = [_call(item["call_id"], item, 64)]
            elif kind == "function_call_output":
                output = _blocks(item["output"], "input_text", "input_image")
                content = [_result(item["call_id"], output)]
            elif role == "user":
                content = _blocks(item["content"], "input_text", "input_image")
            else:
                content = _blocks(item["content"], "output_text")
            messages.append({"role": role, "content": content})
        tools = body.get("tools", [])
        _require(all(tool["strict"] is False for tool in tools), "Invalid schema for function.")
        restated = {"system": _blocks(body.get("instructions")), "tools": list(map(_tool, tools))}
        return body | restated | {"messages": messages, "max_tokens": body["max_output_tokens"]}

    def opening(self, message, cut_input=False):
        yield {"type": "response.created", "response": {"status": "in_progress", "error": None}}
        for index, block in enumerate(message["content"]):
            item = {"id": f"{message['id']}_{index}"}
            if not index:
                thought = {"id": f"rs_{item['id']}", "encrypted_content": self._seal}
                self._output.append({"type": "reasoning", "summary": []} | thought)
            if block["type"] == "text":
                for piece in pieces(block["text"]):
                    yield {"type": "response.output_text.delta", "delta": piece}
                part = {"type": "output_text", "text": block["text"], "annotations": []}
                item |= {"type": "message", "role": "assistant", "content": [part]}
            else:
                arguments = json.dumps(block["input"])[: -3 if cut_input else None]
                item |= {"type": "function_call", "call_id": block["id"], "name": block["name"]}
                item["arguments"] = arguments
            self._output.append(item)

    def closing(self, message, body):
        cut = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}
        reason = cut.get(message["stop_reason"])
        status = "incomplete" if reason else "completed"
        response = {"model": message["model"], "status": status, "output": self._output}
        response["incomplete_details"] = reason and {"reason": reason}
        response["usage"] = _counts(message, "input_tokens", "output_tokens")
        yield {"type": f"response.{status}", "response": response}
