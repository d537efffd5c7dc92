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
_WRITES_TO_DATABASE = re.compile(
    r"(?:^|['\";)]|%sql)\s*(insert(?=\s+(?:into|or)\b)|delete(?=\s+from\b)|update(?=\s.*\sset\s)"
    r"|(?:create|drop|alter)(?=\s+(?:\w+\s+){0,3}(?:table|view|index|schema|macro|sequence)\s)"
    r"|(?:merge|replace)(?=\s+into\b)|truncate(?=\s+\w)|copy(?=\s.*\s(?:to|from)\s+['\"]))",
    re.MULTILINE | re.IGNORECASE | re.DOTALL,
)
DEFINITION = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
COMPREHENSION = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def outside_effects(source: str) -> list[str]:
    """List the words that suggest it writes files or databases, starts programs or goes online."""
    words = [found[found.lastindex or 0] for found in _ACTS_OUTSIDE.finditer(source)]
    if re.search(r"sql|execute|query", source):
        words += map(str.upper, _WRITES_TO_DATABASE.findall(source))
    return list(dict.fromkeys(words))


def definitions(source: str) -> list[str]:
    """List a source's imports, and the first lines of its functions and classes."""
    lines = []
    for node in top_level(parsed(source)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            lines.append(ast.unparse(node))
        elif isinstance(node, DEFINITION):
            node.body, node.decorator_list = [], []
            lines.append(ast.unparse(node).removesuffix(":"))
    return lines


def parsed(source: str) -> ast.Module:
    """Parse a cell's Python, without its magics. The module is empty after a syntax error."""
    return syntax_tree(python_of(source)) or ast.Module([], [])


def top_level(module: ast.Module) -> Iterator[ast.AST]:
    waiting: list[ast.AST] = [module]
    while waiting:
        yield (node := waiting.pop())
        if not isinstance(node, DEFINITION | COMPREHENSION | ast.Lambda):
            waiting += reversed(list(ast.iter_child_nodes(node)))
