"""The tools that keep no state of their own: files, the shell, variables, the plan and the web."""

from ctx_kernel.plugins import plan, web
from ctx_kernel.plugins.files import finding, reading, writing
from ctx_kernel.plugins.shell import shell
from ctx_kernel.plugins.variables import inspecting
from ctx_kernel.plugins.variables.schemas import Schemas
from ctx_kernel.privacy.notebooks import NotebookReader
from ctx_kernel.settings import CtxKernel
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.registry import Tool
from ctx_kernel.workspace.turn import Plugin, Turn


class BuiltIn(Plugin):
    joins_subagents = joins_outside_agents = True

    def __init__(self, notebooks: NotebookReader, settings: CtxKernel, schemas: Schemas) -> None:
        self._settings = settings
        self._tools = [
            *reading.tools(notebooks),
            *writing.TOOLS,
            *finding.tools(notebooks),
            *shell.TOOLS,
            inspecting.TOOL.bound(schemas),
            *plan.TOOLS,
            web.FETCH,
        ]

    def tools(self, user: User) -> list[Tool]:
        return [*self._tools, web.SEARCH] if self._settings.web_search else self._tools

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        text = "tool_search can also load web_search." if "web_search" in turn.context.tools else ""
        turn.context.session.brief("web search", text)
