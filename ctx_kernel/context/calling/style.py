"""All that differs between a model that calls tools and one that writes code blocks."""

from collections.abc import Callable
from typing import Any, Protocol

from ctx_kernel.context.calling.fences import CodeBlock
from ctx_kernel.context.items import Item
from ctx_kernel.context.rules import Rules
from ctx_kernel.journal.records import Block, SystemPrompt

Message = dict[str, Any]
Sendable = Callable[[list[Block]], list[Block]]  # loads the images and tools that content names


class CallStyle(Protocol):
    system_prompt: str  # the name of a file in prompts/
    step_noun: str  # what the model is told to write
    runs_blocks: bool  # A code block in a reply is a step, so the reply may be stopped there.
    only_tools: tuple[str, ...]  # the tools that the model can use; empty for all
    is_for_small_models: bool  # Such a model cites nothing, and gets the state, not the history.
    repeat_limits: tuple[int, int]  # how many identical calls draw a warning, and then a stop
    error_chars: int  # how much of a failed step's error is shown; 0 for the whole traceback
    prompts_percent: int  # the share of the budget that old prompts get after a compaction

    def instructions(self, system: str, tools: list[Block], lasting: list[str]) -> SystemPrompt:
        """Return the record from which every request starts."""

    def messages(self, items: list[Item], sendable: Sendable) -> list[Message]:
        """Turn the items of the view into the messages that are sent."""

    def grammar(self, items: list[Item], rules: Rules, variables: dict[str, str]) -> str:
        """Return the GBNF grammar of the next reply, or "" to leave it free."""

    def step_of(self, block: CodeBlock, call_id: str, will_run: bool) -> list[Block]:
        """Turn a reply's code block into a call. Return nothing if the block is only text."""
