"""What a cell's source binds and defines, read without running it."""

import ast
import re
from collections.abc import Iterator

from ctx_kernel.python.magics import python_of, syntax_tree

_ACTS_OUTSIDE = re.compile(
    r"\.(to_(?:csv|excel|parquet|feather|pickle|hdf|sql|stata)|(?:write|sink)_\w+|save\w*|dump"
    r"|unlink|rmdir|rmtree|mkdir|makedirs|system|popen|commit)\(\s*[^\s)]"
    r"|\.(unlink|rmdir|mkdir|commit)\(|\b(open)\(.*,\s*(?:mode\s*=\s*)?['\"][wax]"
    r"|\b(os\.(?:remove|rename|replace)|shutil|subprocess|requests|httpx|urllib|socket)\b"
    r"|^[ \t]*(?:\w+ *= *)?(!\w+|%%?(?:sh|bash|sx|system|writefile|pip|conda|rm|mv|cp)\b)",
    re.MULTILINE,
)
DEFINITION = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
COMPREHENSION = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def outside_effects(source: str) -> list[str]:
    """List the words in a source that suggest it writes files, starts programs or goes online."""
    return list(
        dict.fromkeys(found[found.lastindex or 0] for found in _ACTS_OUTSIDE.finditer(source))
    )


def definitions(source: str) -> list[str]:
    """List a source's imports, and the first lines of its functions and classes."""
    lines = []
    for node in _top_level(parsed(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            lines.append(ast.unparse(node))
        elif isinstance(node, DEFINITION):
            node.body, node.decorator_list = [], []
            lines.append(ast.unparse(node).removesuffix(":"))
    return lines


def parsed(source: str) -> ast.Module:
    """Parse a cell's Python, without its magics. The module is empty after a syntax error."""
    return syntax_tree(python_of(source)) or ast.Module([], [])


def _top_level(module: ast.Module) -> Iterator[ast.AST]:
    waiting: list[ast.AST] = [module]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, DEFINITION | COMPREHENSION | ast.Lambda):
            waiting += reversed(list(ast.iter_child_nodes(node)))
