"""What a cell's source binds and defines, read without running it."""

import ast
from collections.abc import Iterator

from ctx_kernel.python.magics import python_of, syntax_tree

DEFINITION = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
COMPREHENSION = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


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
