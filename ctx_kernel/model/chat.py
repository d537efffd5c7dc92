"""Translate to and from Chat Completions, as the many servers that imitate it have it."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from ctx_kernel.context.items import calls_in, text_of
from ctx_kernel.context.request import Body
from ctx_kernel.digest import digest
from ctx_kernel.journal.records import Block
from ctx_kernel.model import translation as t
from ctx_kernel.model.protocol import Reply, Stop, Usage

PATH = "chat/completions"
_THOUGHTS = ("reasoning_content", "reasoning")
_SIGNED = ("reasoning_details", "thinking_blocks", "extra_content")
_FOR_LLAMA_CPP = ("grammar", "temperature", "chat_template_kwargs")
OPTIONAL = (
    *("stream_options", "max_tokens", "max_completion_tokens", "temperature"),
    *("chat_template_kwargs", *_THOUGHTS, *_SIGNED),
)
# What some servers insist on: the names that show it beforehand, and the error that shows it later.
NEEDS = {
    # Tool call id was toolu_01 but must be a-z, A-Z, 0-9, with a length of 9.
    # Unexpected role 'user' after role 'tool'
    "strict turns": (
        r"[sx]tral\b",
        r"length of 9|role 'user' after role 'tool'|IDs should be alpha",
    ),
    # Function call is missing a thought_signature in functionCall parts.
    "signatures": (r"gemini", r"missing a `?thought_signature"),
    # The `reasoning_content` in the thinking mode must be passed back to the API.
    "thoughts": (r"deepseek|kimi", r"(?i)(?=.*reasoning_content).*(missing|must be passed)"),
}
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_STOPS = {
    **dict.fromkeys(["length", "max_tokens"], Stop.OUTPUT_LIMIT),
    **dict.fromkeys(["model_length", "model_context_window_exceeded"], Stop.WINDOW_FULL),
    **dict.fromkeys(["content_filter", "sensitive", "refusal", "safety"], Stop.REFUSED),
    **dict.fromkeys(["malformed_function_call", "function_call_filter"], Stop.INVALID_CALL),
}
_BROKEN = ("error", "network_error", "insufficient_system_resource", "abort")


def request(body: Body, dialect: t.Dialect) -> Body:
    messages = [_message("system", t.blocks_of(body["system"]))] if body.get("system") else []
    for message in body["messages"]:
        translate = _from_user if message["role"] == "user" else _from_assistant
        messages += translate(t.blocks_of(message["content"]), dialect)
    # The older name is the one that every other server knows. Some ignore the newer in silence.
    limit = "max_completion_tokens" if "max_tokens" in dialect.refused else "max_tokens"
    sent = {"model": body["model"], "messages": messages, limit: body["max_tokens"]}
    sent |= {"stream": True, "stream_options": {"include_usage": True}}
    if tools := body.get("tools"):
        sent["tools"] = [{"type": "function", "function": t.function_of(tool)} for tool in tools]
    return dialect.allowed(sent | {key: body[key] for key in _FOR_LLAMA_CPP if key in body})


def _from_user(blocks: list[Block], dialect: t.Dialect) -> list[Body]:
    """A tool's message holds only text, so its images follow in one from the user."""
    messages, rest = [], []
    for block in blocks:
        if block["type"] != "tool_result":
            rest.append(block)
            continue
        call = _id(block["tool_use_id"], dialect)
        said = block | {"type": "text", "text": t.result_text(block) or "(an image, which follows)"}
        messages.append(_message("tool", [said]) | {"tool_call_id": call})
        if images := [x for x in t.blocks_of(block["content"]) if x["type"] == "image"]:
            rest += [{"type": "text", "text": f"From the result of {call}:"}, *images]
    if messages and rest and "strict turns" in dialect.needs:
        messages.append({"role": "assistant", "content": "OK."})
    return [*messages, _message("user", rest)] if rest else messages


def _from_assistant(blocks: list[Block], dialect: t.Dialect) -> list[Body]:
    kept: Block = next(filter(None, map(dialect.own, blocks)), {})
    message = {"role": "assistant", "content": text_of(blocks)} | kept.get("message", {})
    signature = message.pop("extra_content", None)
    calls = [
        {
            "id": _id(call["id"], dialect),
            "type": "function",
            "function": {"name": call["name"], "arguments": t.arguments_of(call)},
        }
        for call in calls_in(blocks)
    ]
    if calls:
        # Gemini checks only the first call of a message. OpenRouter has the signature elsewhere.
        if signature or ("signatures" in dialect.needs and "reasoning_details" not in message):
            calls[0]["extra_content"] = signature or _UNSIGNED
        for call, signed in zip(calls, kept.get("calls", []), strict=False):
            call.update(signed)
        message["tool_calls"] = list(map(dialect.allowed, calls))
        message["content"] = message["content"] or None
        if "thoughts" in dialect.needs:
            message.setdefault("reasoning_content", "")
    return [dialect.allowed(message)]


def _message(role: str, blocks: list[Block]) -> Body:
    """Content is a plain string where it can be, since not every server takes parts."""
    marks = [{"cache_control": x["cache_control"]} for x in blocks if "cache_control" in x]
    if t.image_urls(blocks):
        parts = list(map(_part, blocks))
    elif marks:  # These are there only for Claude, which a router may serve.
        parts = [{"type": "text", "text": text_of(blocks)}]
    else:
        return {"role": role, "content": text_of(blocks)}
    return {"role": role, "content": [*parts[:-1], parts[-1] | (marks[0] if marks else {})]}


def _part(block: Block) -> Body:
    if block["type"] == "image":
        return {"type": "image_url", "image_url": {"url": t.image_urls([block])[0]}}
    return {"type": "text", "text": block["text"]}


def _id(call: str, dialect: t.Dialect) -> str:
    fits = "[A-Za-z0-9]{9}" if "strict turns" in dialect.needs else ".{1,40}"
    return call if re.fullmatch(fits, call) else digest(call)[:9]


class ChatReader(t.ReplyReader):
    def __init__(self, maker: str = "") -> None:
        super().__init__(maker)
        self._finish = self._refusal = ""
        self._kept: Body = {}
        self._calls: list[Body] = []

    def add(self, event: Body) -> None:
        self.model = event.get("model") or self.model
        counts = event.get("usage") or (event.get("x_groq") or {}).get("usage") or {}
        self.usage = t.usage_of(counts, "prompt_tokens", "completion_tokens") or self.usage
        if self.has_ended and not self._finish and not (counts or event.get("choices")):
            raise ValueError("This is not a completion.")
        for choice in event.get("choices") or []:
            if not choice.get("index"):
                self._add_choice(choice)

    def _add_choice(self, choice: Body) -> None:
        self._finish = (choice.get("finish_reason") or self._finish).lower()
        if choice.get("error") or self._finish in _BROKEN:
            raise t.ErrorInReply(choice.get("error") or f"The reply ended with {self._finish}.")
        self.has_ended |= bool(self._finish)
        delta = choice.get("delta") or choice.get("message") or {}
        self.text += text_of(t.blocks_of(delta.get("content") or ""))  # Mistral sends parts.
        self._refusal += delta.get("refusal") or ""
        for name in (*_THOUGHTS, *_SIGNED):
            if more := delta.get(name):
                self._kept[name] = _extended(self._kept.get(name), more)
        self.unspoken += str(next(filter(None, map(delta.get, _THOUGHTS)), ""))
        for fragment in delta.get("tool_calls") or []:
            self._add_call(fragment)

    def _add_call(self, fragment: Body) -> None:
        """Some servers give every call the same index or none, and some give no ids."""
        function, call_id = fragment.get("function") or {}, fragment.get("id")
        index, arguments = fragment.get("index") or 0, function.get("arguments") or ""
        call = next((x for x in reversed(self._calls) if x["index"] == index), None)
        if call and call["name"] and function.get("name"):
            is_whole = call["arguments"] and t.call_of("", call["name"], call["arguments"])
            if call_id and call_id == call["id"]:  # Each fragment may repeat the id and the name.
                is_another = is_whole and arguments not in ("", call["arguments"])
            else:
                is_another = call_id or is_whole
            call = None if is_another else call
        if not call:
            call = {"index": index, "id": "", "name": "", "arguments": "", "signed": {}}
            self._calls.append(call)
        call["id"], call["name"] = call["id"] or call_id, call["name"] or function.get("name")
        call["arguments"] = _extended(call["arguments"], arguments)
        self.unspoken += str(arguments)
        call["signed"] |= {name: fragment[name] for name in _SIGNED if fragment.get(name)}

    def reply(self) -> Reply:
        calls = [t.call_of(x["id"], x["name"], x["arguments"]) for x in self._calls]
        blocks = [*t.words_in(self.text), *filter(None, calls)]
        usage, signed = self.usage or Usage(), [call["signed"] for call in self._calls]
        if self._kept or any(signed):
            thought = next((x for x in map(self._kept.get, _THOUGHTS) if isinstance(x, str)), "")
            blocks.insert(0, self._opaque(thinking=thought, message=self._kept, calls=signed))
        else:  # Thinking that is not sent back takes no room in the next request.
            usage = replace(usage, thinking_tokens=0)
        reported = Stop.REFUSED if self._refusal else _STOPS.get(self._finish.partition(":")[0])
        stop = t.stop_of(reported, blocks, None in calls)
        why = self._refusal or (self._finish if stop is Stop.REFUSED else "")
        return Reply(blocks, stop, usage, why, model=self.model)


def _extended(so_far: Any, more: Any) -> Any:
    """Add a delta to a field. OpenRouter streams each of its reasoning details in pieces."""
    if isinstance(more, str):
        return so_far + more if so_far and more else so_far or more
    if not isinstance(more, list):
        return more
    details = list(so_far or [])
    for piece in more:
        key = next((key for key in ("text", "summary", "thinking") if key in piece), "text")
        with suppress(IndexError):
            last = details[-1]
            if (
                so_far
                and key in last
                and all(last.get(x) == piece.get(x) for x in ("type", "index"))
            ):
                given = {name: value for name, value in piece.items() if value}
                piece = details.pop() | given | {key: last[key] + (piece.get(key) or "")}
        details.append(piece)
    return details
