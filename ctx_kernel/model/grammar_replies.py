"""Ask llama.cpp for a reply that is held to a grammar.

Its Messages API ignores a grammar in silence, so such a request goes to its Chat Completions API.
Only a model that calls no tools has one, so a message is all text.
"""

import json
from collections.abc import Callable

import anthropic
import httpx2

from ctx_kernel.context.items import text_blocks, text_of
from ctx_kernel.context.request import Body
from ctx_kernel.context.tokens import rough_count
from ctx_kernel.model import failures
from ctx_kernel.model.protocol import Listener, Reply, Stop, Usage

_STOPS = {"stop": Stop.FINISHED, "length": Stop.OUTPUT_LIMIT}


def ask(
    sdk: anthropic.Anthropic,
    body: Body,
    headers: dict[str, str],
    listener: Listener,
    bill: Callable[[Usage], None],
) -> Reply:
    stream = sdk.post(
        "/v1/chat/completions",
        body=_translated(body),
        options={"headers": headers},
        cast_to=object,
        stream=True,
        stream_cls=anthropic.Stream[object],
    )
    text, stop, usage = "", None, None
    try:
        for line in stream.response.iter_lines():
            chunk = json.loads(line.removeprefix("data: ")) if line.startswith("data: {") else {}
            for choice in chunk.get("choices") or []:
                stop = _STOPS.get(choice.get("finish_reason"), stop)
                words = choice["delta"].get("content") or ""
                # The end of a chat template may leak into the reply as a blank line.
                if words := words if text else words.lstrip():
                    text += words
                    listener.text(words)
                    if listener.has_enough(text):
                        return Reply(text_blocks(text), Stop.FINISHED)
            if counts := chunk.get("usage"):
                cached = (counts.get("prompt_tokens_details") or {}).get("cached_tokens", 0)
                usage = Usage(
                    counts["prompt_tokens"] - cached, cached, 0, counts["completion_tokens"]
                )
    except (httpx2.HTTPError, ValueError, LookupError) as error:
        raise failures.Transient(f"The reply from {sdk.base_url} was garbled.") from error
    finally:
        stream.close()
        bill(usage or Usage(output_tokens=rough_count(text)))
    if not stop:
        raise failures.Transient(f"The reply from {sdk.base_url} was cut short.\nTry again.")
    listener.text("")
    return Reply(text_blocks(text) if text else [], stop, usage or Usage())


def _translated(body: Body) -> Body:
    messages = [{"role": "system", "content": body["system"]}, *body["messages"]]
    return {key: value for key, value in body.items() if key != "system"} | {
        "messages": [x | {"content": text_of(x["content"])} for x in messages],
        "stream": True,
        "stream_options": {"include_usage": True},
    }
