"""What a cell's source binds and defines, read without running it."""

import ast
import re
import warnings
from collections.abc import Iterator

_MAGIC_LINE = re.compile(
    r"(?P<indent>[ \t]*)(?:(?:%%?\w*[ \t]*(?=\w+ = )|%time[ \t]+)(?P<code>.*)"
    r"|(?P<target>[\w., ]+= *)?[%!?].*|.*\?\s*)"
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
    """Empty if it is not Python, magics aside.

    Only a line that Python refuses is taken for a magic, since `%` also goes on with a formula.
    """
    lines = re.split(r"\r\n?|\n", source)
    while True:
        try:
            with warnings.catch_warnings(action="ignore"):  # the user has had them already
                return ast.parse("\n".join(lines))
        except SyntaxError as error:
            if not _without_magic(lines, (error.lineno or 1) - 1):
                return ast.Module([], [])
        except (ValueError, RecursionError):
            return ast.Module([], [])


def _without_magic(lines: list[str], at: int) -> bool:
    """Leave only the Python in that line. False if it holds no magic."""
    if at >= len(lines) or not (magic := _MAGIC_LINE.fullmatch(lines[at])):
        return False
    last = at
    while not magic["code"] and lines[last].endswith("\\") and last + 1 < len(lines):
        last += 1
    code = magic["code"] or f"{magic['target'] or ''}None"
    lines[at : last + 1] = [magic["indent"] + code, *[""] * (last - at)]
    return True


def _top_level(module: ast.Module) -> Iterator[ast.AST]:
    waiting: list[ast.AST] = [module]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, _INNER_SCOPES):
            waiting += reversed(list(ast.iter_child_nodes(node)))
