"""A model that calls no tools. It writes its steps as code blocks, and reads the rest as text."""

import ast
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ctx_kernel.context.calling import terms
from ctx_kernel.context.calling.fences import CodeBlock, as_code
from ctx_kernel.context.calling.style import CallStyle, Message, Sendable
from ctx_kernel.context.items import SENT_BACK, AssistantMessage, Item, UserMessage, text_blocks
from ctx_kernel.context.rules import Rules
from ctx_kernel.journal.records import Block, SystemPrompt
from ctx_kernel.python.source import parsed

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
# The first only introduces the staged calls, and the second is about answers that are out of view.
_UNSENT = ("new cells", "out of date")

# A reply ends with its first Python block, so that no output can be made up after it.
_PARTS = r"""
block ::= "```python\n" opening (([^`\n] rest)? "\n")+ "```"
prose ::= ([^`\n] rest | "`" ([^`\n] rest | "`" ([^`\n] rest | "`" ([^p\n] rest)?)?)?)?
rest ::= [^\n]*
"""
_CODE = f"root ::= block{_PARTS}"
_WORDS_OR_CODE = rf'root ::= (prose "\n")* (prose | block){_PARTS}'

# Previews and summaries name these tools, so a block that holds only such a call is taken as one.
_READERS = {"read_output": ("id", "offset", "limit"), "search_history": ("query",)}


class CodeBlocks(CallStyle):
    system_prompt = "system_code_blocks"
    step_noun = "block"
    runs_blocks = True
    only_tools = ("python", "define", *_READERS)
    is_for_small_models = True
    repeat_limits = (2, 3)  # Each try is slow, and a small model seldom gets out of a rut.
    error_chars = 600  # The frames of a traceback distract a small model.
    prompts_percent = 0

    def instructions(self, system: str, tools: list[Block], lasting: list[str]) -> SystemPrompt:
        return SystemPrompt(system, [], [])

    def messages(self, items: list[Item], sendable: Sendable) -> list[Message]:
        parts = (part for item in items for part in _parts(item, item.turn == items[-1].turn))
        return [{"role": role, "content": sendable(content)} for role, content in parts]

    def grammar(self, items: list[Item], rules: Rules, variables: dict[str, str]) -> str:
        turn = [item for item in items if item.turn == items[-1].turn]
        replies = [x for x in turn if isinstance(x, AssistantMessage) and not x.staged]
        results = [
            result for reply in replies for result in reply.results if result.tool != "define"
        ]
        if not all(result.is_error and result.runs for result in results):
            return ""  # A step has worked or was declined. An answer may quote code, and go on.
        has_guessed = isinstance(last := turn[-1], UserMessage) and last.topic == SENT_BACK
        # After a second failure, the model may say why the question has no answer.
        root = _CODE if has_guessed or len(results) == 1 else _WORDS_OR_CODE
        lines = terms.selections(terms.question_in(items), rules, variables) or [""]
        return f"{root}opening ::= {' | '.join(json.dumps(x, ensure_ascii=False) for x in lines)}\n"

    def step_of(self, block: CodeBlock, call_id: str, will_run: bool) -> list[Block]:
        """Words after the block, and figures before it, only guess at its output, so drop them."""
        code = _showing_result(block.code) if will_run else block.code
        name, given = _reader_call(block.code) or ("python", {"code": code})
        call = {"type": "tool_use", "id": call_id, "name": name, "input": given}
        explains = block.before and not re.search(r"\d", block.before)
        return [*text_blocks(block.before), call] if explains else [call]


def _parts(item: Item, with_hints: bool) -> Iterator[tuple[str, list[Block]]]:
    def hint(text: str) -> list[Block]:
        return text_blocks(text) if with_hints else []

    if isinstance(item, UserMessage):
        if item.topic == "prompt":
            yield "user", item.content + hint(_AFTER_PROMPT)
        elif item.topic == "summary":
            yield "user", item.content + hint(_HOW_TO_READ)
        elif item.topic not in _UNSENT:
            yield "user", item.content
        return
    if any(result.tool == "define" for result in item.results):  # The list of terms shows it.
        return
    if not item.staged:
        yield "assistant", text_blocks("\n".join(filter(None, map(_as_text, item.blocks))))
    for result in item.results:
        yield "user", result.content
        if result.extent == "preview" and not (result.cleared or result.is_error):
            yield "user", hint(_HOW_TO_READ)
        if result.runs and not (item.staged or result.cleared):
            yield "user", hint(_AFTER_ERROR if result.is_error else _AFTER_OUTPUT)


def _fenced(code: str) -> str:
    fence = "```"
    while fence in code:
        fence += "`"
    return f"{fence}python\n{code}\n{fence}"


def _as_text(block: Block) -> str:
    match block:
        case {"type": "text", "text": text}:
            return str(text)
        case {"type": "tool_use", "name": name, "input": given}:
            return _fenced(terms.as_written(as_code(name, given)))
    return ""


def _showing_result(code: str) -> str:
    """Print what the code assigns last, since a small model that sees no output makes one up."""
    match parsed(code).body:
        case [*_, ast.Assign([ast.Name(name)])] if "print(" not in code:
            return f"{code}\nprint({name})"
    return code


def _reader_call(code: str) -> tuple[str, dict[str, Any]] | None:
    match parsed(code).body:
        case [ast.Expr(ast.Call(ast.Name("print"), [ast.Call() as call]))] | [
            ast.Expr(ast.Call() as call)
        ] if isinstance(call.func, ast.Name) and call.func.id in _READERS:
            given = dict(zip(_READERS[call.func.id], call.args, strict=False))
            given |= {str(each.arg): each.value for each in call.keywords}
            with suppress(ValueError):
                return call.func.id, {key: ast.literal_eval(node) for key, node in given.items()}
    return None
