"""Find the Python in a reply, and make a call of it for a model that calls no tools."""

import ast
import json
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from ctx_kernel.agent.source import parsed
from ctx_kernel.context.code_blocks import as_code
from ctx_kernel.context.items import text_blocks
from ctx_kernel.journal.records import Block

_PYTHON = re.compile(r"\{?(?:i?python3?|py3?)\b", re.IGNORECASE)
_DOES_SOMETHING = (ast.Call, ast.Import, ast.ImportFrom)
# Without spaces, since "Done. See (run-1)" is valid Python too.
_TIGHT_CALL = re.compile(r"\S\.[^\W\d]\w*\(|^print\(", re.MULTILINE)
# Left in the text by a server that does not parse this model's calls.
_UNPARSED_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)
# Previews and summaries name these tools, so a block that holds only such a call is taken as one.
READERS = {"read_output": ("id", "offset", "limit"), "search_history": ("query",)}


@dataclass(frozen=True)
class CodeBlock:
    before: str
    code: str
    after: str
    is_labelled: bool = True  # as Python

    def as_reply(self, will_run: bool) -> list[Block]:
        """What follows the block can only be a guess at its output, as can a figure before it."""
        code = _showing_result(self.code) if will_run else self.code
        name, given = _reader_call(self.code) or ("python", {"code": code})
        call = {"type": "tool_use", "id": f"block_{uuid.uuid4().hex}", "name": name, "input": given}
        explains = self.before and not re.search(r"\d", self.before)
        return [*text_blocks(self.before), call] if explains else [call]


def first_in(text: str) -> CodeBlock | None:
    if "```" in text or "~~~" in text:
        lines = re.split(r"\r\n?|\n", text)
        for token in markdown().parse(text):
            if token.type == "fence" and _is_python(token.info.strip(), token.content):
                before = "\n".join(lines[: token.map[0]]).strip()
                after = "\n".join(lines[token.map[1] :]).strip()
                return CodeBlock(before, token.content.strip("\n"), after, bool(token.info.strip()))
    if found := _UNPARSED_CALL.search(text):
        with suppress(ValueError, KeyError, TypeError, AttributeError):
            call = json.loads(found[1], strict=False)
            code = as_code(call["name"], call["arguments"])
            return CodeBlock(text[: found.start()].strip(), code, text[found.end() :].strip())
    code = text.strip().strip("`")
    if _TIGHT_CALL.search(code) and _is_python("", code):  # it has left out the fence
        return CodeBlock("", code, "", is_labelled=False)
    return None


@cache
def markdown() -> Any:
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default").disable("image")


def _is_python(language: str, code: str) -> bool:
    if language:
        return bool(_PYTHON.match(language) and code.strip())
    return any(isinstance(node, _DOES_SOMETHING) for node in ast.walk(parsed(code)))


def _showing_result(code: str) -> str:
    """A small model that is shown no output makes one up."""
    match parsed(code).body:
        case [*_, ast.Assign([ast.Name(name)])] if "print(" not in code:
            return f"{code}\nprint({name})"
    return code


def _reader_call(code: str) -> tuple[str, dict[str, Any]] | None:
    match parsed(code).body:
        case [ast.Expr(ast.Call(ast.Name("print"), [ast.Call() as call]))] | [
            ast.Expr(ast.Call() as call)
        ] if isinstance(call.func, ast.Name) and call.func.id in READERS:
            given = dict(zip(READERS[call.func.id], call.args, strict=False))
            given |= {str(each.arg): each.value for each in call.keywords}
            with suppress(ValueError):
                return call.func.id, {key: ast.literal_eval(node) for key, node in given.items()}
    return None
