"""What a cell's source binds and defines, read without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

_MAGIC_LINE = re.compile(r"^([ \t]*)(?:%%?\w*[ \t]*(?=\w+ = )|(\w+ *= *)?[%!].*)", re.MULTILINE)
_MUTATORS = {"add", "append", "extend", "insert", "setdefault", "update"}
_SCOPES = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_INNER_SCOPES = _SCOPES | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def bound_names(source: str) -> list[str]:
    """Names that it assigns, or assigns into, as with `table["x"] = …`."""
    names: list[str] = []
    for node in _top_level(parsed(source)):
        if isinstance(node, _SCOPES):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            while isinstance(node, ast.Subscript | ast.Attribute):
                node = node.value
            if isinstance(node, ast.Name):
                names.append(node.id)
    return list(dict.fromkeys(names))


def changed_names(source: str) -> list[str]:
    """Names whose objects it plainly changes, as with `settings.update(…)` or `inplace=True`."""
    names = []
    for node in _top_level(parsed(source)):
        match node:
            case ast.Call(ast.Attribute(target, method), keywords=keywords) if (
                method in _MUTATORS or any(each.arg == "inplace" for each in keywords)
            ):
                while isinstance(target, ast.Subscript | ast.Attribute):
                    target = target.value
                if isinstance(target, ast.Name):
                    names.append(target.id)
    return names


def used_names(source: str) -> set[str]:
    return {node.id for node in ast.walk(parsed(source)) if isinstance(node, ast.Name)}


def definitions(source: str) -> list[str]:
    """Its imports, and the first lines of its functions and classes."""
    lines = []
    for node in _top_level(parsed(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            lines.append(ast.unparse(node))
        elif isinstance(node, _SCOPES):
            node.body, node.decorator_list = [], []
            lines.append(ast.unparse(node).removesuffix(":"))
    return lines


def parsed(source: str) -> ast.Module:
    """Empty if it is not Python, magics aside."""

    def without_magic(line: re.Match[str]) -> str:
        return line[1] if line[0].endswith((" ", "\t")) else f"{line[1]}{line[2] or ''}None"

    for text in (source, _MAGIC_LINE.sub(without_magic, source)):
        try:
            with warnings.catch_warnings(action="ignore"):  # the user has had them already
                return ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            continue
    return ast.Module([], [])


def _top_level(module: ast.Module) -> Iterator[ast.AST]:
    waiting: list[ast.AST] = [module]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, _INNER_SCOPES):
            waiting += reversed(list(ast.iter_child_nodes(node)))
