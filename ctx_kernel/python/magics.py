"""Read a cell as IPython does: which magics it calls, and which Python it runs."""

import ast
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

COMMANDS = ("compact", "context", "memory", "rewind")  # our magics, besides `agent`
_AGENT_CELL = re.compile(r"\s*%%agent(?:\s+(.*?))?\s*")
_PROSE_LINE = re.compile(r"(\s*)%(agent|compact|memory)\s+(.*?)\s*")
_MAY_BE_MAGIC = re.compile(r"%[\w!]")  # so that prose such as "5% of" is not transformed
_SHELL = "get_ipython()"  # IPython turns every magic into a call that starts so
_RUN_THEIR_LINE = {"time", "timeit", "prun", "memit"}
# The body of any other cell magic is taken for Python that runs in this kernel.
_FOREIGN_BODIES = {
    *("!", "bash", "sh", "sx", "system", "script", "python", "python3", "perl", "ruby", "R"),
    *("file", "writefile", "html", "javascript", "js", "latex", "markdown", "sql", "svg"),
}


class Magic(NamedTuple):
    name: str
    line: str
    body: str | None  # None for a line magic
    rows: range  # its lines in the source, counted from 0
    indent: str = ""  # not empty inside a block
    is_statement: bool = True  # false in `x = %magic`, `%time %magic` and a misplaced `%%magic`

    @property
    def is_ours(self) -> bool:
        if self.name in ("load_ext", "reload_ext", "unload_ext"):
            return self.line.split()[:1] == ["ctx_kernel"]
        if self.name == "config":
            return self.line.lstrip().startswith("CtxKernel")
        return self.name == "agent" or self.name in COMMANDS


def magics_in(source: str) -> tuple[Magic, ...]:
    """Return the magics that a cell calls, in order, even if the cell has a syntax error."""
    return _read(source)[1] if _MAY_BE_MAGIC.search(source) or _SHELL in source else ()


def python_of(source: str) -> str:
    """Return a cell's Python, line for line. A magic becomes the code that it runs, or `None`."""
    return _read(source)[0] if "%" in source or "!" in source or "?" in source else source


def replace_magics(source: str, replacement: Callable[[Magic], str | None]) -> str:
    """Put a line of code in place of each line magic. "" deletes the magic, and None keeps it."""
    lines = lines_of(source)
    for magic in reversed(magics_in(source)):
        if magic.is_statement and magic.body is None and (code := replacement(magic)) is not None:
            indent = _indent_of(lines[magic.rows.start])
            lines[magic.rows.start : magic.rows.stop] = [code and f"{indent}{code}\n"]
    return "".join(lines)


def keep_prompts_literal(lines: list[str]) -> list[str]:
    """An input transformer. Without it, IPython would take `?` for help and strip `>>>`."""
    if not any("%" in line for line in lines):
        return lines
    if magic := _agent_cell(lines):
        return [f"{_SHELL}.run_cell_magic('agent', {magic.line!r}, {magic.body!r})\n"]
    is_cell_magic = lines[_first_code_row(lines)].lstrip().startswith("%%")
    return lines if is_cell_magic else _with_prose_quoted(lines)


def _with_prose_quoted(lines: list[str]) -> list[str]:
    done: list[str] = []
    for line in lines:
        if (found := _PROSE_LINE.fullmatch(line)) and starts_statement(done):
            line = f"{found[1]}{_SHELL}.run_line_magic({found[2]!r}, {found[3]!r})\n"
        done.append(line)
    return done


def starts_statement(above: list[str]) -> bool:
    """Whether the line after these is outside all strings and brackets, as a magic has to be."""
    return not above or _transformed([*above, "%probe\n"])[-1].startswith(_SHELL)


def lines_of(source: str) -> list[str]:
    """Split as Python does, keeping the line ends. `splitlines` also splits at form feeds."""
    return re.findall(r"[^\r\n]*+(?:\r\n?|\n)|[^\r\n]+", source)


def syntax_tree(python: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):  # the user has had them already
            return ast.parse(python)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


@lru_cache(maxsize=8192)
def _read(source: str) -> tuple[str, tuple[Magic, ...]]:
    if _SHELL not in source and syntax_tree(source):
        return source, ()
    if magic := _agent_cell(typed := lines_of(source)):
        return "None", (magic,)
    from IPython.core.inputtransformer2 import TransformerManager, cell_magic

    lines = [line.rstrip("\r\n") + "\n" for line in typed]
    manager: Any = TransformerManager()
    for clean_up in manager.cleanup_transforms:
        if len(cleaned := clean_up(lines)) == len(lines):  # so that line numbers hold
            lines = cleaned
    first = next((row for row, line in enumerate(lines) if line.strip()), 0)
    call = cell_magic(lines[first:])[0]
    try:
        if call != lines[first] and (magic := _magic_in(call, range(first, len(lines)))):
            body = "" if magic.name in _FOREIGN_BODIES else magic.body or ""
            python, inner = _read("\n" * (first + 1) + body)
            return "\n" * first + "None" + python[first:], (magic, *inner)
        return _read_lines(lines)
    except RecursionError:  # hundreds of magics, each inside the last
        return source, ()


def _read_lines(lines: list[str]) -> tuple[str, tuple[Magic, ...]]:
    python, magics = _transformed(_with_prose_quoted(lines)), list[Magic]()
    for row, line in enumerate(python):
        head, shell, _ = line.partition(_SHELL)
        is_typed_out = line == lines[row]
        if not shell or (is_typed_out and (head.strip() or not starts_statement(python[:row]))):
            continue
        end = row + 1
        while end < len(lines) and python[end] == "\n" != lines[end]:  # after a backslash
            end += 1
        code = "None"
        if magic := _magic_in(line, range(row, end)):
            magics.append(magic)
            if magic.name in _RUN_THEIR_LINE and magic.line.strip():
                timed, inner = _read(magic.line.strip())
                magics += [x._replace(rows=magic.rows, is_statement=False) for x in inner]
                code = timed.strip() if syntax_tree(head.lstrip() + timed) else code
        if not is_typed_out:
            python[row] = f"{head}{code}\n"
    # After an unclosed bracket, IPython takes all the lines up to a `?` for one call for help.
    is_garbled = any(magic.name == "pinfo" and len(magic.rows) > 1 for magic in magics)
    if len(lines) > 1 and (is_garbled or not syntax_tree("".join(python))):
        seen = {magic.rows.start for magic in magics}
        magics += [magic for magic in _line_by_line(lines) if magic.rows.start not in seen]
    return "".join(python), tuple(sorted(magics, key=lambda magic: magic.rows.start))


def _line_by_line(lines: list[str]) -> Iterator[Magic]:
    """Read each line alone, to find the magics that a syntax error hides from IPython."""
    for row, line in enumerate(lines):
        rows, indent = range(row, row + 1), _indent_of(line)
        for magic in magics_in(line) if line.lstrip().startswith("%") else ():
            is_statement = magic.is_statement and magic.body is None
            yield Magic(magic.name, magic.line, None, rows, indent, is_statement)


def _transformed(lines: list[str]) -> list[str]:
    """Turn magics into calls, one at a time, with a blank line for each line that IPython joins."""
    from IPython.core.inputtransformer2 import TransformerManager

    manager, lines = TransformerManager(), list(lines)
    with suppress(SyntaxError, ValueError, IndexError):  # IPython gives up on such a cell too
        for _ in range(len(lines)):
            has_changed, new = manager.do_one_token_transform(lines)
            if not has_changed:
                break
            below = 1 + next((row for row, line in enumerate(new) if line != lines[row]), 0)
            lines = new[:below] + ["\n"] * (len(lines) - len(new)) + new[below:]
    return lines


def _magic_in(python: str, rows: range) -> Magic | None:
    """Read a line such as `x = get_ipython().run_line_magic('time', 'f()')`."""
    head, shell, rest = python.partition(_SHELL)
    match getattr(syntax_tree(shell + rest), "body", None):
        case [ast.Expr(ast.Call(ast.Attribute(_, method), arguments))] if method.endswith("magic"):
            words = [getattr(argument, "value", None) for argument in arguments]
        case _:
            return None
    match words:
        case [str(name), str(line)] | [str(name), str(line), str()]:
            body = words[2] if words[2:] else None
        case [str(whole)]:  # older versions of nbconvert wrote `magic('matplotlib inline')`
            (name, _, line), body = whole.lstrip("%").partition(" "), None
        case _:
            return None
    is_statement = not head.strip() and not name.startswith("%")
    return Magic(name.lstrip("%"), line, body, rows, _indent_of(head), is_statement)


def _agent_cell(lines: list[str]) -> Magic | None:
    """Unlike other cell magics, `%%agent` may have comments above it."""
    first = _first_code_row(lines)
    if not (found := _AGENT_CELL.fullmatch(lines[first])):
        return None
    body = "".join(lines[first + 1 :]) or "\n"  # IPython refuses an empty one
    return Magic("agent", found[1] or "", body, range(len(lines)))


def _indent_of(line: str) -> str:
    return line.removesuffix(line.lstrip())


def _first_code_row(lines: list[str]) -> int:
    return next((row for row, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
