"""List the names that code mentions. Too few would hide a change; too many only cost a caveat."""

import ast
import dis
import re
import unicodedata
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

from ctx_kernel.python.magics import syntax_tree
from ctx_kernel.python.source import top_level

_WORD = re.compile(r"(\.?)([^\W\d]\w*)(\s*\()?")
_LINE_MAGIC = re.compile(r"(?m)^([ \t]*)[%!](?!%).*")
BY_ANY_NAME = {"globals", "eval", "exec"}
_BY_ANY_ATTRIBUTE = {
    *("user_ns", "user_global_ns", "run_cell", "run_cell_magic", "run_line_magic", "ev", "ex"),
    *("f_globals", "f_locals", "__globals__", "builtins"),
}
# A formula or a query can call, assign or read from a variable. A label or a title cannot.
_ACTING_TEXT = re.compile(r"[(=]|\bfrom\s", re.IGNORECASE)
_BY_TEXT = re.compile(
    r"%(?:run|reset|rerun|store)|\b__main__\b(?!['\"]\s*:)|\b(?:vars|locals)\s*\(\s*\)"
)


@dataclass(frozen=True)
class Words:
    names: frozenset[str]  # those that may stand for a variable
    all: frozenset[str]  # those and the attributes
    reach_everything: bool


def in_source(source: str) -> Words:
    """Every word counts, since a query or a magic can name a variable inside a string."""
    found = _WORD.findall(unicodedata.normalize("NFKC", source))
    names = frozenset(word for dot, word, _ in found if not dot)
    every = frozenset(word for _, word, call in found if not (call and word == "array"))
    return Words(names, every, _reaches_everything(source, names, every))


@lru_cache(maxsize=2000)
def in_code(code: CodeType) -> Words:
    inner = [in_code(each) for each in code.co_consts if isinstance(each, CodeType)]
    texts = {each for each in code.co_consts if type(each) is str and each.isidentifier()}
    uses = dis.get_instructions(code)
    names = {x.argval for x in uses if x.opname.endswith(("_GLOBAL", "_NAME"))}
    every = texts.union(code.co_names)
    is_open = bool(names & BY_ANY_NAME or every & {"__main__", *_BY_ANY_ATTRIBUTE})
    return Words(
        frozenset(names).union(*(each.names for each in inner)),
        frozenset(every).union(*(each.all for each in inner)),
        is_open or any(each.reach_everything for each in inner),
    )


def in_step(source: str) -> tuple[Words, set[str]]:
    """Leave out the names whose present values it cannot get at, and list those that it drops."""
    said, magics = in_source(source), frozenset[str]()
    if not (tree := syntax_tree(source)):  # What a magic reads is in no syntax tree.
        magics = in_source(" ".join(x[0] for x in _LINE_MAGIC.finditer(source))).names
        tree = syntax_tree(_LINE_MAGIC.sub(r"\1pass", source))
    with suppress(RecursionError):
        if tree:
            names = magics.union(_read_in(tree, set()))
            calls = magics.union(x.id for x in ast.walk(tree) if isinstance(x, ast.Name))
            is_open = _reaches_everything(source, calls, said.all)
            named = (x for x in top_level(tree) if isinstance(x, ast.Name))
            return Words(names, said.all, is_open), {x.id for x in named} - names
    return said, set()


def _read_in(node: ast.AST, bound: set[str]) -> set[str]:
    """List the names that it reads and that are not in `bound`, to which it adds what it binds."""
    blocks = [list(ast.iter_child_nodes(node))]
    match node:
        case ast.Name(id=name, ctx=ast.Load()):
            return {name} - bound
        case ast.Name(id=name) | ast.arg(arg=name):
            bound.add(name)
        case ast.Constant(value=str(text)) if _ACTING_TEXT.search(text):
            return set(in_source(text).names) - bound
        case ast.AugAssign(target=ast.Name(id=name)):
            return {name} - bound | _read_in(node.value, bound)
        case ast.NamedExpr() | ast.AnnAssign(target=ast.Name()):  # It may bind nothing.
            blocks = [[node.value] if node.value else []]
        case ast.Assign():
            blocks = [[node.value, *node.targets]]
        case ast.comprehension():
            blocks = [[node.iter, node.target, *node.ifs]]
        case ast.arguments():
            blocks = [[*node.defaults, *filter(None, node.kw_defaults), *blocks[0]]]
        case ast.For() | ast.AsyncFor():
            blocks = [[node.iter, node.target, *node.body], [*node.orelse]]
        case ast.ListComp() | ast.SetComp() | ast.DictComp() | ast.GeneratorExp():
            blocks = [[*node.generators, *blocks[0]]]
        case ast.ClassDef():  # Its methods do not see what it binds.
            blocks = [[each] for each in blocks[0]]
        case _ if isinstance(body := getattr(node, "body", None), list):
            head = [x for x in blocks[0] if isinstance(x, ast.withitem | ast.arguments)]
            inside = [*head, *body]
            blocks = [inside, *([x] for x in blocks[0] if x not in inside)]
    # A block may not run, or has a scope of its own, so what it binds counts only inside it.
    is_scope = hasattr(node, "body") or hasattr(node, "generators")
    scopes = ((block, set(bound) if is_scope else bound) for block in blocks)
    return {name for block, scope in scopes for each in block for name in _read_in(each, scope)}


def _reaches_everything(source: str, names: Set[str], every: Set[str]) -> bool:
    return bool(_BY_TEXT.search(source) or names & BY_ANY_NAME or every & _BY_ANY_ATTRIBUTE)
