"""All that differs between a model that calls tools and one that writes code blocks."""

from collections.abc import Callable
from typing import Any, Protocol

from ctx_kernel.context.calling.fences import CodeBlock
from ctx_kernel.context.items import Item
from ctx_kernel.journal.records import Block, SystemPrompt

Message = dict[str, Any]
Sendable = Callable[[list[Block]], list[Block]]  # loads the images and tools that content names


class CallStyle(Protocol):
    system_prompt: str  # the name of its file
    step_noun: str  # what the model is told to write
    runs_blocks: bool  # A code block in a reply is a step, so the reply may be stopped there.
    only_tools: tuple[str, ...]  # empty if it can use every tool
    is_for_small_models: bool  # which cite nothing, copy their own mistakes and ramble
    repeat_limits: tuple[int, int]  # the same call and result so often: warn, and stop
    error_chars: int  # shown of a failed step, or 0 for the whole traceback
    prompts_percent: int  # of the budget, for old prompts after a compaction
    prompts_per_reading: int  # in one request that looks for standing instructions

    def instructions(self, system: str, tools: list[Block], lasting: list[str]) -> SystemPrompt:
        """What every request starts from."""

    def messages(self, item: Item, sendable: Sendable) -> list[Message]:
        """One item of the view, as it is sent."""

    def step_of(self, block: CodeBlock, call_id: str, will_run: bool) -> list[Block]:
        """The reply to keep in place of one with this block. Empty if the block is only text."""
