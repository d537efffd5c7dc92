"""The tools on demand, joined to what only the notebook knows: its cells and its namespace."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ctx_kernel.agent.gate import Gate
from ctx_kernel.agent.loop import Plugin, Turn
from ctx_kernel.agent.plugins.functions import Functions
from ctx_kernel.agent.plugins.mcp_servers import McpServers
from ctx_kernel.agent.plugins.skills import Instructions
from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.session import Session
from ctx_kernel.agent.tools import finding, inspecting, plan, reading, shell, web, writing
from ctx_kernel.agent.tools.registry import Tool
from ctx_kernel.errors import CtxError
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.files import saved_cells
from ctx_kernel.notebook.tracebacks import with_only_open_lines
from ctx_kernel.service.feed import Feed
from ctx_kernel.service.privacy import Privacy
from ctx_kernel.settings import CtxKernel


class Notebooks:
    def __init__(
        self, own: Notebook, feed: Feed, privacy: Privacy, session: Callable[[], Session]
    ) -> None:
        self._own, self._feed, self._privacy, self._session = own, feed, privacy, session

    def read(self, path: Path) -> list[Cell | None]:
        if not path.is_file():
            return []
        try:
            cells = saved_cells(path)
        except CtxError:  # its message may quote a private cell
            raise CtxError(f"{path} cannot be read as a notebook. It may be damaged.") from None
        session = self._session()
        with session.lock:
            self._privacy.watch(session, path)
            session.gate.catch_up()
            # The kernel knows of cells that were made private, or forgotten, since the last save.
            closed = {run.cell for run in session.view.runs.values() if run.erased and run.cell}
            closed.update(self._own.private_keys)
            cells = self._own.keyed(cells, exactly=path != self._feed.path)
        shown = [None if cell.is_private or cell.key in closed else cell for cell in cells]
        if all(shown):
            return shown
        sources = [cell.source for cell in shown if cell]
        return [cell and with_only_open_lines(cell, sources) for cell in shown]


def plugins(
    notebooks: Notebooks, kernel: LiveKernel, settings: CtxKernel, gate: Gate
) -> list[Plugin]:
    """Sub-agents may share them: each keeps its state by session."""

    def namespace() -> dict[str, Any]:
        return {name: x for name, x in kernel.values().items() if name not in gate.private_names}

    return [
        _BuiltIn(notebooks, settings),
        Instructions(),
        McpServers(settings),
        Functions(namespace),
    ]


class _BuiltIn(Plugin):
    joins_subagents = True

    def __init__(self, notebooks: Notebooks, settings: CtxKernel) -> None:
        self._settings = settings
        self._tools = [
            *reading.tools(notebooks),
            *writing.TOOLS,
            *finding.tools(notebooks),
            *shell.TOOLS,
            *inspecting.TOOLS,
            *plan.TOOLS,
            web.FETCH,
        ]

    def tools(self, user: User) -> list[Tool]:
        return [*self._tools, web.SEARCH] if self._settings.web_search else self._tools

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        text = "tool_search can also load web_search." if "web_search" in turn.context.tools else ""
        turn.context.session.brief("web search", text)
