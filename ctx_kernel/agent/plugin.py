"""How an ability beyond running code, such as memory, takes part in a turn."""

from typing import TYPE_CHECKING

from ctx_kernel.agent.code_blocks import READERS
from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.tools import core, window
from ctx_kernel.agent.tools.registry import Registry, Tool

if TYPE_CHECKING:
    from ctx_kernel.agent.loop import Turn


class Plugin:
    """It lasts as long as the kernel, and overrides what it needs."""

    joins_subagents = False  # then it is also called from their threads, with their sessions

    def tools(self, user: User) -> list[Tool]:
        """Asked before each turn."""
        return []

    def before_prompt(self, turn: "Turn", prompt: str) -> None:
        """What it records now, the model reads just ahead of the prompt."""

    def before_step(self, turn: "Turn") -> None:
        pass

    def after_answer(self, turn: "Turn") -> None:
        pass

    def close(self) -> None:
        pass


def registry_of(
    plugins: list[Plugin], user: User, calls_tools: bool, with_functions: bool = True
) -> Registry:
    """`with_functions`: the kernel is the one where the notebook's functions are defined."""
    if not calls_tools:
        return Registry(tool for tool in core.TOOLS if tool.name in ("python", *READERS))
    further = (tool for plugin in plugins for tool in plugin.tools(user))
    usable = [tool for tool in further if with_functions or tool.effect != "changes kernel"]
    return Registry([*core.TOOLS, *window.TOOLS, *usable])
