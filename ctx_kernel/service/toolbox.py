"""The tools on demand, joined to what only the notebook knows: its cells and its namespace."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctx_kernel.agent.loop import Plugin, Turn
from ctx_kernel.agent.plugins.functions import Functions
from ctx_kernel.agent.plugins.mcp_servers import McpServers
from ctx_kernel.agent.plugins.skills import Instructions
from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.tools import finding, inspecting, plan, reading, shell, web, writing
from ctx_kernel.agent.tools.contents import Notebook, OpenCell
from ctx_kernel.agent.tools.registry import Tool
from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.cells import PRIVATE_TAG, Cell
from ctx_kernel.notebook.privacy import Privacy
from ctx_kernel.notebook.saved import saved_cells
from ctx_kernel.settings import CtxKernel

if TYPE_CHECKING:
    from ctx_kernel.service.workspace import Workspace


def plugins(workspace: "Workspace") -> list[Plugin]:
    """Sub-agents may share them: each keeps its state by session."""

    def namespace() -> dict[str, Any]:
        private = workspace.kernel.private_names
        items = list(workspace.shell.user_ns.items())
        return {n: value for n, value in items if str(n)[:1] != "_" and n not in private}

    return [
        _BuiltIn(_Notebooks(workspace), workspace.settings),
        Instructions(),
        McpServers(workspace.settings),
        Functions(namespace),
    ]


class _Notebooks:
    def __init__(self, workspace: "Workspace") -> None:
        self._workspace = workspace

    def read(self, path: Path) -> Notebook:
        try:
            saved = saved_cells(path)
        except CtxError:  # its message may quote a private cell
            raise CtxError(f"{path} cannot be read as a notebook. It may be damaged.") from None
        # The kernel knows of cells that were made private, or forgotten, since the last save.
        privacy = Privacy(self._workspace.recorder, saved)
        erased = [run for run in list(self._workspace.session.view.runs.values()) if run.erased]
        forgotten = {run.cell for run in erased}
        cells = [
            OpenCell(number, each.kind, each.cell.source, each.outputs)
            for number, each in enumerate(saved, 1)
            if not privacy.covers_cell(each.cell) and each.cell.key not in forgotten
        ]
        return Notebook(cells, len(saved), privacy.lines())

    def marks_private(self, script: str) -> bool:
        return PRIVATE_TAG in script.lower() or Cell(script).is_private


class _BuiltIn(Plugin):
    joins_subagents = True

    def __init__(self, notebooks: _Notebooks, settings: CtxKernel) -> None:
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
