"""A model that calls tools. The journal's calls and results are sent as they are."""

from functools import lru_cache

from ctx_kernel.context.calling.fences import CodeBlock
from ctx_kernel.context.calling.style import CallStyle, Message, Sendable
from ctx_kernel.context.items import ECHO, AssistantMessage, Item, Result, UserMessage, text_blocks
from ctx_kernel.context.rules import Rules
from ctx_kernel.journal.records import Block, SystemPrompt


class ToolCalls(CallStyle):
    system_prompt = "system"
    step_noun = "call"
    runs_blocks = False
    only_tools = ()
    is_for_small_models = False
    repeat_limits = (3, 5)
    error_chars = 0
    prompts_percent = 10

    def instructions(self, system: str, tools: list[Block], lasting: list[str]) -> SystemPrompt:
        return SystemPrompt(system, tools, lasting)

    def messages(self, items: list[Item], sendable: Sendable) -> list[Message]:
        return [x for item in items for x in _if_all_text(item) or _as_messages(item, sendable)]

    def grammar(self, items: list[Item], rules: Rules, variables: dict[str, str]) -> str:
        return ""

    def step_of(self, block: CodeBlock, call_id: str, will_run: bool) -> list[Block]:
        return []


@lru_cache(maxsize=4096)
def _if_all_text(item: Item) -> list[Message] | None:
    """An item of only text is always sent alike, and making it anew was most of a step's work."""
    parts = item.results if isinstance(item, AssistantMessage) else [item]
    is_text = all(block["type"] == "text" for part in parts for block in part.content)
    return _as_messages(item, list) if is_text else None


def _as_messages(item: Item, sendable: Sendable) -> list[Message]:
    if isinstance(item, UserMessage):
        return [{"role": "user", "content": sendable(item.content)}]

    def tool_result(result: Result) -> Block:
        content = sendable(result.content)
        block = {"type": "tool_result", "tool_use_id": result.call, "content": content}
        # An error may hold only text. A failed run that also drew says so in its traceback.
        if result.is_error and all(part["type"] == "text" for part in content):
            return block | {"is_error": True}
        return block

    said = [x for x in item.blocks if not (ECHO in x and item.thinks)]
    content = [text_blocks(x["text"])[0] if ECHO in x else x for x in said]
    reply = {"role": "assistant", "content": content}
    results = list(map(tool_result, item.results))
    return [reply, {"role": "user", "content": results}] if results else [reply]
