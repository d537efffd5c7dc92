"""Make the body of a request from the view, or from the material of a side job.

Bodies have the shape of the Messages API, as the journal's blocks do. A server with another API
translates them.
"""

from collections.abc import Callable
from typing import Any

from ctx_kernel.context import clear
from ctx_kernel.context.items import text_blocks
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import FIVE_MINUTES, ONE_HOUR, Block, Profile

Body = dict[str, Any]
ImageLoader = Callable[[str], str | None]

_LONGEST_REPLY = 20_000
_ROOM_TO_THINK = 4000
_MARKS = {
    FIVE_MINUTES: {"cache_control": {"type": "ephemeral"}},
    ONE_HOUR: {"cache_control": {"type": "ephemeral", "ttl": "1h"}},
}


def build_request(view: View, load_image: ImageLoader) -> Body:
    profile = view.profile
    room = max(view.sizes.output_reserve, profile.window - profile.budget)
    body: Body = {
        "model": profile.model,
        "max_tokens": min(profile.max_output, _LONGEST_REPLY, room),
        "system": text_blocks(view.instructions.system),
        "messages": _messages(view, load_image),
    }
    if view.instructions.tools:
        body["tools"] = _tools(view)
    state = view.items, view.rules, view.variables or {}
    if profile.takes_grammar and (grammar := view.style.grammar(*state)):
        body["grammar"] = grammar
    if profile.thinks:
        body["thinking"] = {"type": "adaptive"}
        if profile.progress_updates:
            body["thinking"]["display"] = "updates"
    if clear.is_left_to_server(view):
        body["context_management"] = clear.server_settings(view)
    if profile.caches:
        frontiers = clear.frontiers(view) if profile.clears else []
        _mark_for_cache(body, frontiers, _MARKS[view.cache_life])
    return body


def plain_request(profile: Profile, system: str, text: str, max_tokens: int) -> Body:
    """Make a side job's request: one message, no tools, and no thinking if that can be off."""
    if profile.thinks and not profile.base_model:  # Its thinking counts against the limit.
        max_tokens += min(_ROOM_TO_THINK, profile.window // 8)
    body: Body = {
        "model": profile.model,
        "max_tokens": min(max_tokens, profile.max_output),
        "system": system,
        "messages": [{"role": "user", "content": text}],
    }
    if profile.thinks and "haiku" in profile.base_model:
        body["thinking"] = {"type": "disabled"}
    return body


def continued(body: Body, text: str) -> Body:
    """Add text to the end of the loop's own request, so that the cached prefix is reused."""
    *messages, last = body["messages"]
    if last["role"] != "user":
        messages, last = [*messages, last], {"role": "user", "content": []}
    return body | {"messages": [*messages, last | {"content": last["content"] + text_blocks(text)}]}


def for_model(body: Body, profile: Profile) -> Body:
    """Address a side job's request to another model than it was made for."""
    rest = {key: value for key, value in body.items() if key != "thinking"}
    return rest | {
        "model": profile.model,
        "max_tokens": min(body["max_tokens"], profile.max_output),
    }


def with_material(body: Body, change: Callable[[str], str]) -> Body:
    """Apply `change` to the text of a side job's request. A loop's request is left as it is."""
    if not isinstance(text := body["messages"][0]["content"], str):
        return body
    return body | {"messages": [{"role": "user", "content": change(text)}, *body["messages"][1:]]}


def without(body: Body, ability: str) -> Body:
    """Remove from a request the feature that `ability`, a field of `Profile`, turns on."""
    fields = {"clears": "context_management", "takes_grammar": "grammar", "thinks": "thinking"}
    if field := fields.get(ability):
        return {key: value for key, value in body.items() if key != field}
    if ability in ("hour_cache", "caches"):
        mark = _MARKS[FIVE_MINUTES] if ability == "hour_cache" else {}
        messages = [x | {"content": _marked(x["content"], mark)} for x in body["messages"]]
        return body | {"system": _marked(body["system"], mark), "messages": messages}
    if ability == "progress_updates" and "display" in body.get("thinking", {}):
        return body | {"thinking": {"type": body["thinking"]["type"]}}
    return body


def _marked(content: str | list[Block], mark: Block) -> str | list[Block]:
    def remarked(block: Block) -> Block:
        return {key: value for key, value in block.items() if key != "cache_control"} | mark

    if isinstance(content, str):
        return content
    return [remarked(block) if "cache_control" in block else block for block in content]


def _tools(view: View) -> list[Block]:
    def loaded(tool: Block) -> Block:
        return {key: value for key, value in tool.items() if key != "defer_loading"}

    if not view.profile.defers_tools:
        return list(map(loaded, view.tools_in_prompt()))
    # A tool is loaded by its reference in the history. Without one, load the tool outright.
    orphans = view.unreferenced_tools
    return [loaded(tool) if tool["name"] in orphans else tool for tool in view.instructions.tools]


def _messages(view: View, load_image: ImageLoader) -> list[Body]:
    """Requests share their messages, so a caller must copy a message to change it."""
    tool_names = {tool["name"] for tool in view.instructions.tools}

    def sendable(content: list[Block]) -> list[Block]:
        references = [block["tool_name"] for block in content if "tool_name" in block]
        if references and not (view.profile.defers_tools and tool_names.issuperset(references)):
            return text_blocks(f"Loaded: {', '.join(references)}")
        return [image(block) if block["type"] == "image" else block for block in content]

    def image(block: Block) -> Block:
        data = load_image(block["file"]) if view.profile.vision else None
        source = {"type": "base64", "media_type": "image/png", "data": data}
        return {"type": "image", "source": source} if data else text_blocks("[image not sent]")[0]

    messages: list[Body] = []
    for message in view.style.messages(view.items, sendable):
        if messages and messages[-1]["role"] == message["role"]:
            message = message | {"content": messages.pop()["content"] + message["content"]}
        messages.append(message)
    return messages


def _mark_for_cache(body: Body, frontiers: list[str], mark: Block) -> None:
    """Place the four cache breakpoints. The cache is read only where it was once written.

    The instructions outlive every rewrite. With the frontiers of clearing marked, the next
    clearing writes the cache from where the last one stopped, not from the start. The previous
    request ended at the last user message but one, however many blocks have come since.
    """
    body["system"][-1] |= mark
    messages, ends, calls = body["messages"], 3 - max(1, len(frontiers)), set(frontiers)
    for index in reversed(range(len(messages))):
        role, content = messages[index]["role"], messages[index]["content"]
        if role == "user" and ends:
            messages[index] = {"role": role, "content": [*content[:-1], content[-1] | mark]}
            ends -= 1
        elif here := calls.intersection(block.get("id") for block in content):
            marked = [block | mark if block.get("id") in here else block for block in content]
            messages[index] = {"role": role, "content": marked}
            calls -= here
        if not ends and not calls:
            break
