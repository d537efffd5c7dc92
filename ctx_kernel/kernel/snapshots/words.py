"""List the names that code mentions. That only decides where to look, so too many do no harm."""

import ast
import dis
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from types import CodeType

from ctx_kernel.python.source import parsed

_WORD = re.compile(r"(\.?)([^\W\d]\w*)(\s*\(\s*\)?)?")
BY_ANY_NAME = {"globals", "eval", "exec"}
_BY_ANY_ATTRIBUTE = {
    "user_ns",
    "user_global_ns",
    "f_globals",
    "__globals__",
    "run_cell",
    "builtins",
}
_BY_MAGIC = re.compile(r"%(?:run|reset|rerun|store)|\b__main__\b(?!['\"]\s*:)")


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
    lists_variables = any(x in ("vars", "locals") and call[-1:] == ")" for _, x, call in found)
    is_open = bool(_BY_MAGIC.search(source) or names & BY_ANY_NAME or every & _BY_ANY_ATTRIBUTE)
    return Words(names, every, is_open or lists_variables)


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


def dropped_unread(source: str) -> set[str]:
    """List the names that a source binds anew or deletes before it mentions them otherwise."""
    if re.search(r"(?m)^\s*[%!]|=\s*[%!]", source):
        return set()  # What a magic reads is not in the syntax tree.
    dropped, mentioned = set[str](), set[str]()
    for statement in parsed(source).body:
        names, rest = set[str](), list[ast.AST]([statement])
        if isinstance(statement, ast.Assign | ast.Delete):
            targets = [x for each in statement.targets for x in getattr(each, "elts", [each])]
            names = {each.id for each in targets if isinstance(each, ast.Name)}
            rest = [each for each in targets if not isinstance(each, ast.Name)]
            rest += [statement.value] if isinstance(statement, ast.Assign) else []
        mentioned |= in_source(" ".join(map(ast.dump, rest)).replace("\\n", " ")).names
        dropped |= names - mentioned
    return dropped
