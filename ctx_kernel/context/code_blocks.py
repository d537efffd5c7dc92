"""The conversation for a model that calls no tools: its steps as code blocks, the rest as text.

The journal holds calls and results for every model, so a session can change from one kind of
model to the other.
"""

from collections.abc import Iterator

from ctx_kernel.context.items import Item, UserMessage, text_blocks
from ctx_kernel.journal.records import Block

# A small model follows what it read last far better than its system prompt.
_AFTER_PROMPT = (
    "(The variables are loaded: do not reload or overwrite them. For any number, first reply "
    "with only a short ```python block that prints it.)"
)
_HOW_TO_READ = '(A block may be just read_output("run-1") or search_history("words").)'
_AFTER_OUTPUT = "If this settles it, answer in the format that the user asked for, with no code."
_AFTER_ERROR = (
    "Reply with only the whole corrected code, in one block. Write it anew in short lines, "
    "with one operation in each."
)
NEXT_STEP_HINTS = (_AFTER_PROMPT, _AFTER_OUTPUT, _AFTER_ERROR)


def parts(item: Item) -> Iterator[tuple[str, list[Block]]]:
    """Each with its role."""
    if isinstance(item, UserMessage):
        if item.topic == "prompt":
            yield "user", item.content + text_blocks(_AFTER_PROMPT)
        elif item.topic == "summary":
            yield "user", item.content + text_blocks(_HOW_TO_READ)
        elif item.topic != "new cells":  # it only leads up to the staged calls
            yield "user", item.content
        return
    if not item.staged:
        yield "assistant", text_blocks("\n".join(filter(None, map(_as_text, item.blocks))))
    for result in item.results:
        yield "user", result.content
        if result.extent == "preview" and not (result.cleared or result.is_error):
            yield "user", text_blocks(_HOW_TO_READ)
        if result.runs and not (item.staged or result.cleared):
            yield "user", text_blocks(_AFTER_ERROR if result.is_error else _AFTER_OUTPUT)


def as_code(tool: str, given: Block) -> str:
    if tool == "python" and "code" in given:
        return str(given["code"])
    return f"{tool}({', '.join(f'{key}={value!r}' for key, value in given.items())})"


def fenced(code: str) -> str:
    fence = "```"
    while fence in code:
        fence += "`"
    return f"{fence}python\n{code}\n{fence}"


def _as_text(block: Block) -> str:
    match block:
        case {"type": "text", "text": text}:
            return str(text)
        case {"type": "tool_use", "name": name, "input": given}:
            return fenced(as_code(name, given))
    return ""
