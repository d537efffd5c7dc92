"""Translate to and from OpenAI's Responses API. Nothing is stored there: each request is whole."""

from dataclasses import replace

from ctx_kernel.context.items import text_of
from ctx_kernel.context.request import Body
from ctx_kernel.digest import digest
from ctx_kernel.journal.records import Block
from ctx_kernel.model import translation as t
from ctx_kernel.model.protocol import Reply, Stop, Usage

PATH = "responses"
OPTIONAL = ("include", "store", "max_output_tokens", "temperature", "chat_template_kwargs", "phase")
_SHORTEST_REPLY, _LONGEST_ID = 16, 64
_REASONING = ("type", "id", "summary", "content", "encrypted_content")


def request(body: Body, dialect: t.Dialect) -> Body:
    items: list[Body] = []
    for message in body["messages"]:
        blocks = t.blocks_of(message["content"])
        items += _from_user(blocks) if message["role"] == "user" else _from_model(blocks, dialect)
    sent = {"model": body["model"], "input": items, "stream": True, "store": False}
    sent["max_output_tokens"] = max(_SHORTEST_REPLY, body["max_tokens"])
    sent["include"] = ["reasoning.encrypted_content"]
    if system := body.get("system"):
        sent["instructions"] = text_of(t.blocks_of(system))
    if tools := body.get("tools"):
        sent["tools"] = list(map(_tool, tools))
    return dialect.allowed(sent | {key: body[key] for key in OPTIONAL if key in body})


def _tool(tool: Block) -> Body:
    if tool.get("type", "").startswith("web_search"):
        return {"type": "web_search"}
    # Strict is the default here, and would make every optional parameter required.
    return {"type": "function", "strict": False} | t.function_of(tool)


def _from_user(blocks: list[Block]) -> list[Body]:
    """Each block is an item of its own, so that what is added later changes no earlier item."""

    def content(text: str, images: list[str]) -> str | list[Body]:
        parts = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in images]
        return [{"type": "input_text", "text": text}] * bool(text) + parts if parts else text

    return [
        {
            "type": "function_call_output",
            "call_id": _id(block["tool_use_id"]),
            "output": content(t.result_text(block), t.image_urls(block["content"])),
        }
        if block["type"] == "tool_result"
        else {"role": "user", "content": content(text_of([block]), t.image_urls([block]))}
        for block in blocks
    ]


def _from_model(blocks: list[Block], dialect: t.Dialect) -> list[Body]:
    items: list[Body] = []
    given: Body = {}  # the fields that the server gave to the next item
    for block in blocks:
        if kept := dialect.own(block):
            items += [kept["item"]] if "item" in kept else []
        elif block["type"] == "tool_use":
            call = {"type": "function_call", "call_id": _id(block["id"]), "name": block["name"]}
            items.append(call | {"arguments": t.arguments_of(block)} | given)
        elif block["type"] == "text":
            part = {"type": "output_text", "text": block["text"], "annotations": []}
            whole = {"type": "message", "status": "completed", "content": [part]}
            said = whole if "id" in given else {"type": "message", "content": block["text"]}
            items.append({"role": "assistant"} | said | given)
        given = dialect.allowed(kept.get("next", {}))
    return items


def _id(call: str) -> str:
    return call if len(call) <= _LONGEST_ID else digest(call)


class ResponsesReader(t.ReplyReader):
    def __init__(self, maker: str = "") -> None:
        super().__init__(maker)
        self._items: list[Body] = []
        self._response: Body = {}

    def add(self, event: Body) -> None:
        match event.get("type", "").removeprefix("response."):
            case "output_text.delta":
                self.text += event["delta"]
            case kind if kind.endswith(".delta"):
                self.unspoken += str(event.get("delta", ""))
            case "output_item.added" if event["item"]["type"] == "message" and self.text:
                self.text += "\n\n"
            case "output_item.done":
                self._items.append(event["item"])
            case "completed" | "incomplete" | "failed" | "done":
                self._end(event["response"])
            case "" if "output" in event:
                self._end(event)

    def _end(self, response: Body) -> None:
        self._response, self.has_ended, self.is_whole = response, True, True
        self._items = response.get("output") or self._items
        searches = sum(item["type"] == "web_search_call" for item in self._items)
        counts = response.get("usage") or {}
        self.usage = t.usage_of(counts, "input_tokens", "output_tokens", searches)
        self.text = self.text or "\n\n".join(filter(None, map(_said, self._items)))
        status = response.get("status")
        if response.get("error") or status in ("failed", "cancelled", "queued", "in_progress"):
            raise t.ErrorInReply(response.get("error") or f"The response is {status}.")

    def reply(self) -> Reply:
        if not self._response:
            raise ValueError("This is not a response.")
        thoughts = [item for item in self._items if item["type"] == "reasoning"]
        # Since nothing is stored, an id is of use only beside the reasoning that it belongs to.
        returns = bool(thoughts) and all(
            x.get("encrypted_content") or x.get("content") for x in thoughts
        )
        blocks: list[Block] = []
        has_bad_call = False
        for item in self._items:
            made = t.words_in(_said(item))
            if item["type"] == "function_call":
                call = t.call_of(item.get("call_id"), item.get("name"), item.get("arguments"))
                made, has_bad_call = [call] if call else [], has_bad_call or not call
            elif item["type"] == "reasoning" and returns:
                kept = {key: item[key] for key in _REASONING if item.get(key)}
                thought = "".join(part.get("text", "") for part in item.get("content") or [])
                blocks.append(self._opaque(thinking=thought, item={"summary": []} | kept))
            names = ("phase", "id") if returns else ("phase",)
            if made and (given := {name: item[name] for name in names if item.get(name)}):
                blocks.append(self._opaque(next=given))
            blocks += made
        parts = [part for item in self._items for part in _parts(item)]
        refusal = " ".join(part["refusal"] for part in parts if part["type"] == "refusal")
        cut = (self._response.get("incomplete_details") or {}).get("reason")
        refusal = refusal or (cut if cut == "content_filter" else "")
        is_cut = cut or self._response.get("status") == "incomplete"
        reported = Stop.REFUSED if refusal else Stop.OUTPUT_LIMIT if is_cut else None
        usage = self.usage or Usage()
        return Reply(
            blocks + _search_results(parts) * bool(usage.web_searches),
            t.stop_of(reported, blocks, has_bad_call),
            usage if returns else replace(usage, thinking_tokens=0),
            refusal,
            model=self._response.get("model") or "",
        )


def _parts(item: Body) -> list[Body]:
    return item.get("content") or [] if item["type"] == "message" else []


def _said(item: Body) -> str:
    return "".join(part.get("text") or "" for part in _parts(item))


def _search_results(parts: list[Body]) -> list[Block]:
    notes = (note for part in parts for note in part.get("annotations") or [])
    pages = [{"title": x.get("title", ""), "url": x["url"]} for x in notes if x.get("url")]
    return [{"type": "web_search_tool_result", "content": pages}]
