"""The tools of the MCP servers that the user has set up."""

from __future__ import annotations

import json
import threading
import time
from collections.abc import Iterator
from concurrent.futures import wait
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.records import Block
from ctx_kernel.kernel.protocol import Execution
from ctx_kernel.plugins.fitting import fitted
from ctx_kernel.plugins.mcp.entries import ServerEntry, read_entry
from ctx_kernel.plugins.mcp.flattening import flattened
from ctx_kernel.settings import CtxKernel
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.registry import Tool, ToolContext, api_name, failure, printed
from ctx_kernel.workspace.turn import Plugin, Turn
from memdir.secrets import mask_secrets
from memdir.text import shorten

if TYPE_CHECKING:
    from mcp import types

    from ctx_kernel.plugins.mcp.client import McpClient

_START_SECONDS = 30


class McpServers(Plugin):
    joins_subagents = True

    def __init__(self, settings: CtxKernel) -> None:
        self._settings = settings
        self._clients: dict[str, McpClient] = {}
        self._offered: dict[str, tuple[McpClient, list[Tool]]] = {}
        self._user: User | None = None
        self._lock = threading.Lock()  # sub-agents share the servers

    def tools(self, user: User) -> list[Tool]:
        with self._lock:
            if user is not self._user:  # one cell may ask twice
                self._connect(user)
                self._offered, self._user = dict(self._offers(user)), user
            return [tool for _, tools in self._offered.values() for tool in tools]

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        for client, _ in self._offered.values():
            turn.context.session.masks.secrets.update(client.entry.secrets)
        self.before_step(turn)

    def before_step(self, turn: Turn) -> None:
        """Brief the model on each server, shortly until one of that server's tools is loaded."""
        session, parts = turn.context.session, []
        for name, (client, tools) in self._offered.items():
            about = client.connected.result().instructions or ""
            if not any(api_name(tool.name) in session.view.loaded_tools for tool in tools):
                about = shorten(about, 200)
            parts.append(f"The MCP server {name} has {len(tools)} tools in tool_search. {about}")
        session.brief("mcp", fitted(session, "\n".join(parts), 3))

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()

    def _offers(self, user: User) -> Iterator[tuple[str, tuple[McpClient, list[Tool]]]]:
        for name, client in self._clients.items():
            going_on = f"Going on without the MCP server {name}"
            try:
                if client.connected.done():
                    yield name, (client, _tools(name, client, user))
                else:
                    user.tell(f"{going_on}, which is still starting.")
            except CtxError as error:
                user.tell(f"{going_on}: {error}. Check it and its entry in mcp_servers.")

    def _connect(self, user: User) -> None:
        wanted = _entries(self._settings, user)
        for name, client in list(self._clients.items()):
            if client.entry != wanted.get(name) or not client.is_alive:
                self._clients.pop(name).close()
        if not (new := [name for name in wanted if name not in self._clients]):
            return
        if not find_spec("mcp"):
            user.tell("MCP servers need the extra `mcp`: install ctx-kernel with it.")
            return
        user.show_status(f"Connecting to {', '.join(new)}…")
        from ctx_kernel.plugins.mcp.client import McpClient

        self._clients |= {name: McpClient(wanted[name]) for name in new}
        starting = [self._clients[name].connected for name in new]
        deadline = time.monotonic() + _START_SECONDS
        while wait(starting, 0.1).not_done and time.monotonic() < deadline:
            pass


def _entries(settings: CtxKernel, user: User) -> dict[str, ServerEntry]:
    entries = {}
    for name, written in settings.mcp_servers.items():
        try:
            entries[name] = read_entry(name, written)
        except CtxError as error:
            user.tell(str(error))
    return entries


def _tools(server: str, client: McpClient, user: User) -> list[Tool]:
    tools = []
    for offer in client.tools():
        try:
            schema = _schema(json.dumps(offer.input_schema))
        except CtxError as error:
            user.tell(f"Skipped {offer.name} of the MCP server {server}: {error}.")
            continue
        # A tool that its server calls read-only is skipped in a replay, but still needs approval.
        only_reads = offer.annotations and offer.annotations.read_only_hint
        tools.append(
            Tool(
                f"{server}__{offer.name}",
                mask_secrets(offer.description or offer.title or offer.name, client.entry.secrets),
                partial(_call, client, offer.name),
                required={},
                effect="reads outside" if only_reads else "acts outside",
                replay="skip" if only_reads else "repeat",
                foreign_schema=schema,
            )
        )
    return tools


@lru_cache(maxsize=4096)  # a check takes a millisecond, and is asked for before every turn
def _schema(text: str) -> Block:
    from jsonschema import Draft202012Validator as Validator

    if not Validator(Validator.META_SCHEMA).is_valid(schema := json.loads(text)):
        raise CtxError("its schema is not valid")
    return flattened(schema)


def _call(client: McpClient, name: str, context: ToolContext, /, **given: Any) -> Execution:
    context.session.masks.secrets.update(client.entry.secrets)  # a replay has no prompt before it
    context.user.show_status(f"Waiting for {name}…")
    result = client.call(name, given, context.cancelled)
    outputs = [_output(block) for block in result.content]
    texts = [block.text for block in result.content if block.type == "text"]
    if (data := result.structured_content) is not None and not _repeats(data, texts):
        outputs.append(printed(json.dumps(data, ensure_ascii=False)))
    if result.is_error:
        outputs.append(failure("The tool reported an error."))
    return Execution(outputs)


def _repeats(data: Any, texts: list[str]) -> bool:
    """Whether the texts repeat the structured data, which should cost its tokens only once."""
    if not texts:
        return False
    # The Python SDK wraps a non-object in {"result": …}, and sends a text for each item of a list.
    wrapped = isinstance(data, dict) and data.keys() == {"result"}
    forms = [data, data["result"]] if wrapped else [data]
    return any(
        each == form or form in each
        for each in (texts, list(map(_parsed, texts)))
        for form in forms
    )


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return text


def _output(block: types.ContentBlock) -> Output:
    match block.type:
        case "text":
            return printed(f"{block.text}\n")
        case "image":
            return {"output_type": "display_data", "data": {"image/png": block.data}}
        case "resource":
            text = getattr(block.resource, "text", "[not text]")
            return printed(f"{block.resource.uri}:\n{text}\n")
        case "resource_link":
            return printed(f"{block.name}: {block.uri}\n")
    return printed(f"[{block.type}, which cannot be shown]\n")
