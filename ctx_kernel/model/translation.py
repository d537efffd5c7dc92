"""What the translations to and from OpenAI's two APIs share. This imports no SDK.

Whatever a provider wants back but we cannot use, such as encrypted reasoning or a call's signature,
is kept in the reply as an opaque block that names its maker. The journal treats that as thinking,
so a rewrite, an erasure or another provider drops it.
"""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import httpx2

from ctx_kernel.context.items import calls_in, text_blocks, text_of
from ctx_kernel.context.request import Body
from ctx_kernel.context.tokens import rough_count
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block
from ctx_kernel.model import failures
from ctx_kernel.model.hosted import interruptible, interruptibly, shown
from ctx_kernel.model.protocol import Listener, Reply, Stop, Usage

OPAQUE = "opaque_thinking"
# A template may leave the model's thinking, or only its end, at the start of the reply.
_THOUGHT = re.compile(r"\s*(<think>.*?(</think>|\Z)|</think>)?\s*", re.DOTALL)
_IMAGE_DATA = re.compile(r'"data": "[^"]{1000,}"')


@dataclass
class Dialect:
    """How one model on one server differs from the API as OpenAI has it."""

    maker: str = ""  # tags the opaque blocks that may go back to it
    refused: set[str] = field(default_factory=set)  # the optional fields to leave out
    needs: set[str] = field(default_factory=set)  # the keys of `chat.NEEDS` that apply

    def own(self, block: Block) -> Block:
        """Return the block if it is opaque and was made here, and otherwise {}."""
        return block if block["type"] == OPAQUE and block["made_by"] == self.maker else {}

    def allowed(self, fields: Body) -> Body:
        return {name: value for name, value in fields.items() if name not in self.refused}


class ErrorInReply(Exception):
    """The server answered 200 and then sent an error, which is this exception's argument."""


class ReplyReader(ABC):
    """Builds a reply from the events of a stream, or from the one event that is a whole reply."""

    def __init__(self, maker: str = "") -> None:
        self._maker = maker
        self.text = self.model = ""
        self.unspoken = ""  # its reasoning and its calls' arguments, which are paid for too
        self.usage: Usage | None = None
        self.has_ended = False
        self.is_whole = False  # Not even the usage is still to come, so reading stops.

    @abstractmethod
    def add(self, event: Body) -> None: ...

    @abstractmethod
    def reply(self) -> Reply: ...

    def _opaque(self, **kept: Any) -> Block:
        return {"type": OPAQUE, "made_by": self._maker} | kept


def read(
    response: httpx2.Response,
    reader: ReplyReader,
    body: Body,
    listener: Listener,
    bill: Callable[[Usage], None],
) -> Reply:
    url, said, has_begun = shown(response.url), "", False
    try:
        with closing(response):
            for event in _events(response, reader):
                if event.get("error") or event.get("type") == "error":
                    raise ErrorInReply(event.get("error") or event)
                has_begun = True
                reader.add(event)
                if words := spoken(reader.text)[len(said) :]:
                    listener.text(words)
                    if listener.has_enough(said := said + words):
                        return Reply(text_blocks(said), Stop.FINISHED)
                if reader.is_whole:
                    break
        if not (has_begun and reader.has_ended):
            raise failures.Transient(f"The reply from {url} was cut short.\nTry again.")
        reply = reader.reply()
    except (httpx2.HTTPError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise failures.Transient(f"The reply from {url} was garbled.") from error
    finally:
        if has_begun:  # A reply that was cut or interrupted is paid for too.
            bill(reader.usage or _estimate(body, reader.text + reader.unspoken))
    listener.text("")
    return reply


def spoken(text: str) -> str:
    """Return the words that are meant for the user, of a reply that may not be whole yet."""
    start = text.lstrip()
    if "<think>".startswith(start) or "</think>".startswith(start):
        return ""
    return _THOUGHT.sub("", text, count=1)


def words_in(text: str) -> list[Block]:
    return text_blocks(words) if (words := spoken(text)) else []


def call_of(call_id: str | None, name: str | None, arguments: object) -> Block | None:
    """Return None if the model's arguments are not a JSON object."""

    def refuse(constant: str) -> None:
        raise ValueError(constant)  # NaN could not be sent back.

    try:
        if isinstance(arguments, str):
            arguments = json.loads(arguments.strip() or "{}", strict=False, parse_constant=refuse)
    except ValueError:
        return None
    if not (name and isinstance(arguments, dict | None)):
        return None
    return {"type": "tool_use", "id": str(call_id or ""), "name": name, "input": arguments or {}}


def stop_of(reported: Stop | None, blocks: list[Block], has_bad_call: bool) -> Stop:
    """Servers say "stop" after calls, and "tool_calls" without any, so go by what came."""
    if reported or has_bad_call:
        return reported or Stop.INVALID_CALL
    return Stop.CALLED_TOOLS if calls_in(blocks) else Stop.FINISHED


def usage_of(counts: Body, inputs: str, outputs: str, searches: int = 0) -> Usage | None:
    """`inputs` and `outputs` are the API's names for those counts. The first includes the cache."""
    sent, wrote = counts.get(inputs) or 0, counts.get(outputs) or 0
    if not sent + wrote:
        return None
    details = counts | (counts.get(f"{inputs}_details") or {})
    names = ("cached_tokens", "prompt_cache_hit_tokens", "num_cached_tokens")
    cached = max(details.get(name) or 0 for name in names)
    written = details.get("cache_write_tokens") or details.get("cache_creation_input_tokens") or 0
    # Gemini's thinking shows only in the total.
    unlisted = max(0, (counts.get("total_tokens") or 0) - sent - wrote)
    thinking = (counts.get(f"{outputs}_details") or {}).get("reasoning_tokens") or unlisted
    # OpenRouter says what it charged, which with the user's own key is only its fee.
    cost = None if counts.get("is_byok") else counts.get("cost")
    return Usage(
        max(0, sent - cached - written),
        cached,
        written,
        wrote + unlisted,
        thinking_tokens=thinking,
        web_searches=searches,
        cost_usd=cost if isinstance(cost, int | float) else None,
    )


def blocks_of(content: str | list[Block]) -> list[Block]:
    return text_blocks(content) if isinstance(content, str) else content


def result_text(result: Block) -> str:
    """Neither API has a flag for a result that is an error."""
    text = text_of(blocks_of(result["content"]))
    return f"Error: {text}" if result.get("is_error") else text


def image_urls(content: str | list[Block]) -> list[str]:
    sources = (block["source"] for block in blocks_of(content) if block["type"] == "image")
    return [f"data:{source['media_type']};base64,{source['data']}" for source in sources]


def function_of(tool: Block) -> Body:
    if "input_schema" not in tool:
        raise CtxError(f"This server's API has no {tool['name']}.")
    described = {key: tool[key] for key in ("name", "description") if key in tool}
    return described | {"parameters": tool["input_schema"]}


def arguments_of(call: Block) -> str:
    return json.dumps(call["input"], ensure_ascii=False)


def _events(response: httpx2.Response, reader: ReplyReader) -> Iterator[Body]:
    if "json" in response.headers.get("content-type", ""):  # The server does not stream.
        reader.has_ended = True
        yield json.loads(interruptibly(response.read))
        return
    response.headers["content-type"] = "text/event-stream"  # A proxy may have called it plain text.
    for event in interruptible(iter(httpx2.EventSource(response, max_event_size=None))):
        if event.data.strip() == "[DONE]":
            reader.has_ended = True
            return
        if event.data.strip():
            yield json.loads(event.data)


def _estimate(body: Body, text: str) -> Usage:
    """Usage comes at the end of a stream, if at all, and the cap on a turn must still hold."""
    sent = _IMAGE_DATA.sub("", json.dumps(body, ensure_ascii=False))
    return Usage(rough_count(sent), output_tokens=rough_count(text))
