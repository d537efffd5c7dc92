"""Find the Python in the text of a reply."""

import ast
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from ctx_kernel.journal.records import Block
from ctx_kernel.python.source import parsed

_PYTHON = re.compile(r"\{?(?:i?python3?|py3?)\b", re.IGNORECASE)
_DOES_SOMETHING = (ast.Call, ast.Import, ast.ImportFrom)
# The call must have no spaces, since "Done. See (run-1)" is valid Python too.
_TIGHT_CALL = re.compile(r"\S\.[^\W\d]\w*\(|^print\(", re.MULTILINE)
# A server that does not parse this model's calls leaves them in the text.
_UNPARSED_CALL = re.compile(r"<tool_call>(.*?)(?:</tool_call>|\Z)", re.DOTALL)


@dataclass(frozen=True)
class CodeBlock:
    before: str
    code: str
    after: str
    is_labelled: bool = True  # whether its fence names Python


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
    if _TIGHT_CALL.search(code) and _is_python("", code):  # The model left out the fence.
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


def as_code(tool: str, given: Block) -> str:
    if tool == "python" and "code" in given:
        return str(given["code"])
    return f"{tool}({', '.join(f'{key}={value!r}' for key, value in given.items())})"
