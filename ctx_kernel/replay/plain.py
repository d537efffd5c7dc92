"""A recording as code and Markdown that need no agent."""

import ast
import builtins
import re
import textwrap
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager

from ctx_kernel.answers.claims import CITATION
from ctx_kernel.context.definitions import source
from ctx_kernel.figures import worked
from ctx_kernel.journal.accesses import WriteDeclined
from ctx_kernel.python.magics import Magic, lines_of, replace_magics, starts_statement
from ctx_kernel.recordings import definitions
from ctx_kernel.recordings.recording import Recording, Step

_OUR_PYTHON = re.compile(r"([ \t]*)(import ctx_kernel|@ctx_kernel\.tool)[ \t]*(?:#.*)?\s*")
_IMPORTS_TOOL = re.compile(r"^from ctx_kernel import tool[ \t]*(?:#.*)?\r?$", re.MULTILINE)
_MAY_LOAD = re.compile(r"<(?=[A-Za-z/!?])|(?<=!)\[")
_CITATIONS = re.compile(rf"{CITATION.pattern}(?:(?:[ ,;&/]|and|\) ?\(|\] ?\[)+{CITATION.pattern})*")
_CODE_OR_DOLLAR = re.compile(r"(`+).*?\1|\$", re.DOTALL)


def as_python(step: Step) -> str | None:
    """Write a step as plain Python, or return None if only ctx-kernel can carry it out."""
    if step.only_looks:
        return ""
    if use := definitions.use_of(step):
        return source(use.definition) if use.how in ("made", "used") else ""
    match step.tool, step.input:
        case "python", _:
            return working_code(step)
        case "shell", {"command": command}:
            return f"import subprocess\n\nsubprocess.run({['bash', '-c', command]!r})"
        case "write_file", {"path": path, "content": content}:
            lines = [
                "parent.mkdir(parents=True, exist_ok=True)",
                f"write_text({content!r}, 'utf-8')",
            ]
            return "from pathlib import Path\n" + "".join(f"\nPath({path!r}).{x}" for x in lines)
        case "edit_file", {"path": path, "old": str(old), "new": str(new)}:
            file, text = f"Path({path!r})", f"Path({path!r}).read_text('utf-8')"
            edit = f"{file}.write_text({text}.replace({old!r}, {new!r}), 'utf-8')"
            once = f"if {new!r} not in {text}:\n    " if old in new else ""
            return f"from pathlib import Path\n\n{once}{edit}"
        case "repeat_task", {"isolation": "none", "steps": list()} if "cwd" not in step.input:
            return _task_as_python(step.input)
        case "plan" | "skill", _:
            return ""
    return None


def _task_as_python(task: dict[str, Any]) -> str | None:
    """A sub-agent had a kernel of its own, so its steps get a namespace of their own."""
    given = f"{{name: deepcopy(globals()[name]) for name in {task.get('variables', [])!r}}}"
    lines = ["from contextlib import suppress\nfrom copy import deepcopy\n", f"_task = {given}"]
    for step in task["steps"]:
        if (code := as_python(Step(step["tool"], step["input"]))) is None:
            return None
        run = f"exec({TransformerManager().transform_cell(code)!r}, _task)"
        lines.append(f"with suppress(Exception):\n    {run}" if step["error"] else run)
    back = f"{{name: _task[name] for name in {task.get('bring_back', [])!r} if name in _task}}"
    return "\n".join([*lines, f"globals().update({back})"])


def without_our_lines(code: str) -> str:
    """Remove the magics, imports and decorators that need ctx-kernel. A block keeps a `pass`."""

    def replacement(magic: Magic) -> str | None:
        if magic.is_ours and magic.name != "agent":
            return "pass" if magic.indent else ""
        return None

    code = _IMPORTS_TOOL.sub("def tool(function):\n    return function", code)
    kept: list[str] = []
    for line in lines_of(replace_magics(code, replacement)):
        if not ((found := _OUR_PYTHON.fullmatch(line)) and starts_statement(kept)):
            kept.append(line)
        elif found[1] and not found[2].startswith("@"):
            kept.append(f"{found[1]}pass\n")
    return "".join(kept).strip("\r\n")


def with_sources_named(recording: Recording) -> str:
    """Return the answer. It still cites its own steps by id, but other runs as earlier cells."""
    own = {step.run for step in recording.steps}

    def named(found: re.Match[str]) -> str:
        cited = dict.fromkeys(CITATION.findall(found[0]))
        if not (others := cited.keys() - own):
            return found[0]
        earlier = "earlier cells" if len(others) > 1 else "an earlier cell"
        return " and ".join(filter(None, [", ".join(x for x in cited if x in own), earlier]))

    return _CITATIONS.sub(named, worked(recording.answer))


def with_sources_above(answer: str) -> str:
    """Replace each list of run ids, which mean nothing among ordinary cells, with one phrase."""

    def phrase(found: re.Match[str]) -> str:
        before, after = answer[: found.start()], answer[found.end() :]
        if before.endswith(("(", "[")) and after.startswith((")", "]")):
            return "above"
        opens_sentence = not before or before.endswith(("\n", ". "))
        is_plural = len(set(CITATION.findall(found[0]))) > 1
        return f"{'The' if opens_sentence else 'the'} output{'s' * is_plural} above"

    return _CITATIONS.sub(phrase, answer)


def inert(markdown: str) -> str:
    """Disable HTML, images and TeX. Only TeX is kept in code, as parsers differ on its ends."""
    markdown = _CODE_OR_DOLLAR.sub(lambda found: found[0] if found[1] else r"\$", markdown)
    markdown = re.sub(r"(?i)(?<=[`~]{3})\s*mermaid", "text", markdown)
    return _MAY_LOAD.sub(lambda found: "&lt;" if found[0] == "<" else " [", markdown)


def working_code(step: Step) -> str:
    """Return a step's code, or if it raised, the part that ran, since later steps may need that."""
    if not step.error:
        return step.code.strip("\n")
    code = textwrap.dedent(step.code).strip("\n")
    try:
        statements = ast.parse(TransformerManager().transform_cell(code)).body
    except (SyntaxError, ValueError):
        return ""
    line = step.error_line
    done = [x for x in statements if (x.end_lineno or 0) < line]
    broken = [x for x in statements[len(done) :] if x.lineno <= line or not line]
    parts = ["\n".join(code.split("\n")[: done[-1].end_lineno])] if done else []
    got_half_way = len(broken) > 1 or any(hasattr(x, "body") for x in broken)
    if got_half_way and step.error != WriteDeclined.__name__:  # Nothing would stop that write.
        error = step.error if hasattr(builtins, step.error) else "Exception"
        handler = ast.ExceptHandler(ast.Name(error), body=[ast.Pass()])
        parts.append(ast.unparse(ast.fix_missing_locations(ast.Try(broken, [handler], [], []))))
    return "\n".join(parts)
