"""What a cell's source binds and defines, read without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

_MAGIC_LINE = re.compile(
    r"^([ \t]*)(?:%%?\w*[ \t]*(?=\w+ = )|%time[ \t]+|(\w+ *= *)?[%!].*)", re.MULTILINE
)
_ACTS_OUTSIDE = re.compile(
    r"\.(to_(?:csv|excel|parquet|feather|pickle|hdf|sql|stata)|(?:write|sink)_\w+|save\w*|dump"
    r"|unlink|rmdir|rmtree|mkdir|makedirs|system|popen|commit)\(\s*[^\s)]"
    r"|\.(unlink|rmdir|mkdir|commit)\(|\b(open)\(.*,\s*(?:mode\s*=\s*)?['\"][wax]"
    r"|\b(os\.(?:remove|rename|replace)|shutil|subprocess|requests|httpx|urllib|socket)\b"
    r"|^[ \t]*(?:\w+ *= *)?(!\w+|%%?(?:sh|bash|sx|system|writefile|pip|conda|rm|mv|cp)\b)",
    re.MULTILINE,
)
_SCOPES = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_INNER_SCOPES = _SCOPES | ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def used_names(source: str) -> set[str]:
    return {node.id for node in ast.walk(parsed(source)) if isinstance(node, ast.Name)}


def outside_effects(source: str) -> list[str]:
    """The words in it that look as if it writes files, starts programs or uses the network."""
    return list(
        dict.fromkeys(found[found.lastindex or 0] for found in _ACTS_OUTSIDE.finditer(source))
    )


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
