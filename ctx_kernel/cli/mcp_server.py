"""`ctx-kernel mcp`: speak MCP on stdio, and keep a long call going past the client's patience."""

import re
import time
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from ctx_kernel.cli.mcp_kernels import Chooser, Relay
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block
from ctx_kernel.outside import tools
from ctx_kernel.prompts import prompt

Context = ServerRequestContext[Any]

_POLL_SECONDS, _PROGRESS_SECONDS, _LEAVE_SECONDS = 0.02, 1.0, 1.0
# A client that stops waiting sends the same notification as one whose user has pressed Escape.
_TIMED_OUT = re.compile(r"time[ds]? ?-?out|deadline", re.IGNORECASE)


class _StillAtWork(Exception):
    pass


class Calls:
    """Passes on one call at a time, in the order in which they came."""

    def __init__(self, patience: float) -> None:
        self._patience, self._chooser, self._lock = patience, Chooser(), anyio.Lock()
        self._listing = tools.listing()
        self._relay: Relay | None = None  # until the agent has had its result
        self._request: types.RequestId | None = None  # the request that last waited for it
        self._untold: list[Block] = []  # the result of a call that the agent did not wait for

    async def list_tools(self, context: Context, params: object) -> types.ListToolsResult:
        return types.ListToolsResult.model_validate({"tools": self._listing})

    async def call_tool(
        self, context: Context, params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        deadline = time.monotonic() + self._patience
        if params.name == tools.CANCEL and self._relay:
            self._relay.cancel()
        try:
            async with self._lock:
                result = await self._call(context, params.name, params.arguments or {}, deadline)
        except CtxError as error:
            result = {"content": text_blocks(str(error)), "isError": True}
        except _StillAtWork as news:
            result = {"content": text_blocks(str(news))}
        untold, self._untold = self._untold, []
        return types.CallToolResult.model_validate(result | {"content": untold + result["content"]})

    async def on_cancelled(self, _: Context, params: types.CancelledNotificationParams) -> None:
        is_ours = str(params.request_id) == str(self._request)
        if self._relay and is_ours and not _TIMED_OUT.search(params.reason or ""):
            self._relay.cancel()

    def leave(self) -> None:
        """Have each kernel end a turn that the agent has left open."""
        if self._relay:
            self._relay.cancel()
        for relay in [Relay(x, "", tools.LEAVE, {}) for x in self._chooser.visited.values()]:
            relay.thread.join(_LEAVE_SECONDS)

    async def _call(self, context: Context, tool: str, given: Block, deadline: float) -> Block:
        if tool not in (names := [each["name"] for each in self._listing]):
            raise CtxError(f"There is no tool {tool!r}. There are: {', '.join(names)}.")
        name = str(given.pop("notebook", "") or "")
        if relay := self._relay:
            # A client that has timed out may send the same call again, which must not run twice.
            is_retry = (tool, given) == (relay.tool, relay.given) and not relay.is_cancelled
            if is_retry or tool in (tools.WAIT, tools.CANCEL):
                return await self._result(context, relay, deadline)
            result = await self._result(context, relay, deadline, held_up=tool)
            self._untold += [
                *text_blocks(notice(f"Your earlier {relay.tool} call has ended:")),
                *result["content"],
                *text_blocks(notice(f"Now for your {tool} call:")),
            ]
        elif tool in (tools.WAIT, tools.CANCEL):
            return {"content": text_blocks("No call is at work.")}
        kernel, client = self._chooser.choose(tool, name), context.session.client_params
        agent = client.client_info.title or client.client_info.name if client else ""
        self._relay = Relay(kernel, agent, tool, given)
        return await self._result(context, self._relay, deadline)

    async def _result(
        self, context: Context, relay: Relay, deadline: float, held_up: str = ""
    ) -> Block:
        """`held_up` names another call that only waits its turn, and so cannot cancel this one."""
        self._request, began, reports = None if held_up else context.request_id, time.monotonic(), 0
        while not relay.result:
            if time.monotonic() > deadline:
                left_out = f" Your new {held_up} call was not run." if held_up else ""
                raise _StillAtWork(
                    f"Your {relay.tool} call is still at work: {relay.progress}. "
                    f"Call wait for its result, or cancel to interrupt it.{left_out}"
                )
            if time.monotonic() - began > (reports + 1) * _PROGRESS_SECONDS:
                await context.session.report_progress(reports := reports + 1, None, relay.progress)
            await anyio.sleep(_POLL_SECONDS)
        self._relay = None
        return relay.result


def serve(patience: float) -> None:
    async def run() -> None:
        calls = Calls(patience)
        server: Server[Any] = Server(
            "ctx-kernel",
            version=version("ctx-kernel"),
            instructions=prompt("outside"),
            on_list_tools=calls.list_tools,
            on_call_tool=calls.call_tool,
        )
        server.add_notification_handler(
            "notifications/cancelled", types.CancelledNotificationParams, calls.on_cancelled
        )
        try:
            async with stdio_server() as (read, write):
                await server.run(read, write, server.create_initialization_options())
        finally:
            calls.leave()

    anyio.run(run)
