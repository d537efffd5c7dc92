"""A connection to one MCP server, through the official SDK, which lives on a thread of its own."""

import asyncio
import logging
import os
import tempfile
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path
from typing import IO, Any, TextIO, TypeVar, cast

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from ctx_kernel.errors import CtxError
from ctx_kernel.plugins.mcp.entries import ServerEntry
from ctx_kernel.plugins.shell.supervisor import supervised

T = TypeVar("T")
_LISTING_SECONDS = 30

# Without a handler, the SDK's complaints would be printed in whichever cell is running.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class McpClient:
    def __init__(self, entry: ServerEntry) -> None:
        self.entry = entry
        self.connected: Future[Client] = Future()
        self.broken = False
        self._loop = asyncio.new_event_loop()
        self._holding = self._loop.create_task(self._hold())
        self._thread = threading.Thread(target=self._serve, name="ctx-mcp", daemon=True)
        self._thread.start()

    @property
    def is_alive(self) -> bool:
        return not (self.broken or self._holding.done())

    def tools(self) -> list[types.Tool]:
        client = self.connected.result()

        async def every_page() -> list[types.Tool]:
            async with asyncio.timeout(_LISTING_SECONDS):
                tools = list((page := await client.list_tools()).tools)
                while page.next_cursor:
                    tools += (page := await client.list_tools(cursor=page.next_cursor)).tools
                return tools

        has_tools = client.server_capabilities.tools is not None
        return self._result(every_page(), threading.Event()) if has_tools else []

    def call(self, name: str, given: dict[str, Any], stop: threading.Event) -> types.CallToolResult:
        return self._result(self.connected.result().call_tool(name, given), stop)

    def close(self) -> None:
        with suppress(RuntimeError):  # The loop may have ended already.
            self._loop.call_soon_threadsafe(self._holding.cancel)

    def _result(self, work: Coroutine[Any, Any, T], stop: threading.Event) -> T:
        if not self.is_alive:
            work.close()
            raise CtxError("The connection has closed. It is opened again at the next prompt.")
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not wait([future], 0.1).done:
                if stop.is_set():
                    raise KeyboardInterrupt
                if self._holding.done():
                    raise ConnectionError("the connection closed")
            return future.result()
        except Exception as error:  # The SDK passes on the errors of every layer below it.
            self.broken = getattr(error, "code", types.CONNECTION_CLOSED) == types.CONNECTION_CLOSED
            raise CtxError(self.entry.mask(f"The MCP server failed: {_cause(error)}")) from None
        finally:
            with suppress(RuntimeError):
                future.cancel()

    def _serve(self) -> None:
        with suppress(asyncio.CancelledError), closing(self._loop):
            self._loop.run_until_complete(self._holding)

    async def _hold(self) -> None:
        with tempfile.TemporaryFile() as log:
            try:
                async with AsyncExitStack() as stack:
                    transport = await self._transport(stack, log)
                    self.connected.set_result(await stack.enter_async_context(Client(transport)))
                    await asyncio.Event().wait()
            except Exception as error:
                if not self.connected.done():
                    log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
                    said = log.read().decode(errors="replace").strip().splitlines()[-1:]
                    problem = self.entry.mask(". ".join([_cause(error), *said]))
                    self.connected.set_exception(CtxError(problem))

    async def _transport(self, stack: AsyncExitStack, log: IO[bytes]) -> Any:
        entry = self.entry.parts
        if "url" in entry:
            patient = httpx2.Timeout(30, read=None)
            http = httpx2.AsyncClient(headers=entry.get("headers"), timeout=patient)
            await stack.enter_async_context(http)
            return streamable_http_client(entry["url"], http_client=http)
        program, *arguments = supervised([entry["command"], *entry.get("args", [])])
        # The default is not the project, where `python -m` or `npx` would prefer cloned code.
        cwd = Path(entry.get("cwd", "~")).expanduser()
        server = StdioServerParameters(
            command=program, args=arguments, env=entry.get("env"), cwd=cwd
        )
        return stdio_client(server, cast(TextIO, log))


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error).rstrip(".") or type(error).__name__
