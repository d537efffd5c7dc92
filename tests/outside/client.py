"""The official MCP client, talking to a real `ctx-kernel mcp`, for tests that do not await."""

import sys
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial

from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters, types

from tests.kernels import PATIENCE

OLD, NEW = "legacy", "2026-07-28"


@dataclass
class Result:
    text: str
    is_error: bool
    images: int


class OutsideAgent(ExitStack):
    """It has no key, and of the user's environment only what Codex would pass on."""

    def __init__(self, environment, protocol=NEW, name="Claude Code", wait=PATIENCE):
        super().__init__()
        self.progress = []
        server = StdioServerParameters(
            command=sys.executable,
            args=["-m", "ctx_kernel.cli", "mcp", f"--wait={wait}"],
            env={key: environment[key] for key in ("HOME", "PYTHONPATH")},
        )
        about = types.Implementation(name=name, version="1")
        client = Client(server, mode="auto" if protocol == NEW else OLD, client_info=about)
        self._portal = self.enter_context(start_blocking_portal())
        self.client = self.enter_context(self._portal.wrap_async_context_manager(client))
        assert (self.client.protocol_version == NEW) == (protocol == NEW)

    def tools(self):
        return {tool.name: tool for tool in self._portal.call(self.client.list_tools).tools}

    def start(self, tool, timeout=PATIENCE * 2, **given):
        """Return a future, which cancels the request if it is cancelled."""
        return self._portal.start_task_soon(partial(self._call, tool, given, timeout))

    def __call__(self, tool, fails=False, **given):
        result = self.start(tool, **given).result()
        assert result.is_error == fails, result.text
        return result.text

    async def _call(self, tool, given, timeout):
        async def note(progress, total, message):
            self.progress.append(message)

        result = await self.client.call_tool(
            tool, given, read_timeout_seconds=timeout, progress_callback=note
        )
        texts = [block.text for block in result.content if block.type == "text"]
        return Result("\n".join(texts), result.is_error, len(result.content) - len(texts))
