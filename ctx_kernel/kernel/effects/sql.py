"""Name the tables and files in SQL that is about to be executed.

A full parser takes half a second to import, and rejects what it does not know. Here a statement
that is not understood is taken for a write.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ctx_kernel.journal.accesses import Action

_PART = r'(?:"(?:[^"]|"")*"|`[^`]*`|\[[^\W\d][\w ]*\]|[^\W\d][\w$]*)'
_TOKEN = re.compile(
    r"--[^\n]*|/\*.*?\*/|(\$(?P<tag>[^\W\d]\w*|)\$.*?\$(?P=tag)\$|\b[eE]'(?:[^'\\]|\\.|'')*'"
    rf"|'(?:[^']|'')*'|{_PART}(?:\.{_PART})*|[(),;])",
    re.DOTALL,
)
_WRITES_NOTHING = {
    *("select", "with", "from", "values", "table", "pivot", "unpivot", "show", "describe", "desc"),
    *("summarize", "explain", "pragma", "set", "reset", "use", "attach", "detach", "install"),
    *("load", "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release"),
    *("prepare", "deallocate", "declare", "fetch", "close", "analyze", "checkpoint", "discard"),
}
_BEFORE_SOURCE = {"from", "join", "using", "pivot", "unpivot", "describe", "summarize", "table"}
_AFTER_SOURCES = {"select", "where", "group", "order", "having", "limit", "window", "set", "values"}
_AFTER_SOURCES |= {"union", "except", "intersect", "qualify", "returning", "pivot", "unpivot"}
_NOT_SOURCES = _AFTER_SOURCES | {"from", "with", "lateral", "sample", "stdin", "(", ")", ","}
_TAKE_FROM = {"extract", "substring", "trim", "overlay"}  # as in `extract(year from day)`
_NAME = r"(?:only )?(?P<name>[^ ]+)"
_THING = r"(?:\w+ ){0,3}?(?:table|view|index|schema|database|sequence|macro|function|trigger|type) "
_THING += r"(?:concurrently )?(?:if (?:not )?exists )?"
# Each is matched against a statement's tokens, with a space between them.
_WRITES: list[tuple[Action, re.Pattern[str]]] = [
    ("overwritten", re.compile(rf"^create or replace {_THING}{_NAME}")),
    ("altered", re.compile(rf"^create (?:unique )?index .*?\bon {_NAME}")),
    ("ensured", re.compile(rf"^create {_THING}(?<= exists ){_NAME}")),
    ("created", re.compile(rf"^create {_THING}{_NAME}")),
    ("dropped", re.compile(rf"^drop {_THING}(?P<name>[^ ]+(?: , [^ ]+)*)")),
    ("altered", re.compile(rf"^alter {_THING}{_NAME}")),
    ("deleted", re.compile(r"^truncate (?:table )?(?:only )?(?P<name>[^ ]+(?: , [^ ]+)*)")),
    ("appended", re.compile(rf"^copy (?!\(){_NAME} (?:\( [^()]*\) )?from ")),
    ("appended", re.compile(rf"\b(?:insert (?:or \w+ |ignore )?|replace )into {_NAME}")),
    ("updated", re.compile(rf"\bmerge into {_NAME}")),
    (
        "updated",
        re.compile(rf"(?:^|[()] |analyze )update (?:or \w+ )?(?!set ){_NAME}(?= .*\bset )"),
    ),
    ("deleted", re.compile(rf"\bdelete from {_NAME}")),
    ("created", re.compile(rf"^select .*\binto (?:temp\w* |unlogged |table )*{_NAME}")),
]
# A statement may begin as a query and go on to write, or follow another with no semicolon.
_MAY_WRITE = re.compile(
    r"(?<! for| key)(?<! as)(?<!show)(?<![(,]) "
    r"(?:insert|update|delete|merge|into|truncate|drop|alter|create|exec|execute) (?![(),]|from )"
)
_MAKES = ("created", "ensured", "overwritten")
_COPY_TO = re.compile(r"^(?:copy .* to|export database|vacuum .*into) (?P<name>'[^ ]*')")
# DuckDB takes a path in double quotes too.
_QUOTED_PATH = re.compile(r'(?i)"([^"]+\.(?:[ct]sv|parquet|(?:nd)?jsonl?|xlsx)(?:\.gz|\.zst)?)"')
_SETS_SCHEMA = re.compile(r"(?:re)?set (?:\w+ )?(?:search_path|schema)\b")
_SPACE = "\0"  # stands for a space inside a token


class Use(NamedTuple):
    name: str
    action: Action
    is_file: bool = False
    is_temporary: bool | None = None  # None if that depends on which tables there are
    is_view: bool = False  # The statement makes it as a view.


class Statement(NamedTuple):
    verb: str  # "rollback" only if it undoes the whole transaction
    uses: tuple[Use, ...]


@lru_cache(maxsize=128)
def statements(sql: str) -> tuple[Statement, ...]:
    found: list[list[str]] = [[]]
    for token, _ in _TOKEN.findall(sql):
        # A trigger's body has statements of its own, which do not run now.
        in_body = "trigger" in found[-1][:3] and "begin" in found[-1] and found[-1][-1] != "end"
        if token == ";" and not in_body:
            found.append([])
        elif path := _QUOTED_PATH.fullmatch(token):
            found[-1].append("'{}'".format(path[1].replace("'", "''").replace(" ", _SPACE)))
        elif token:
            found[-1].append((token if token[0] == "'" else token.lower()).replace(" ", _SPACE))
    return tuple(map(_statement, filter(None, found)))


def table_name(written: str) -> str:
    name = re.sub(r"""["'`\[\]]""", "", written.replace(_SPACE, " ")).lower()
    return name.removeprefix("main.").removeprefix("public.")


def _statement(tokens: list[str]) -> Statement:
    verb, text = next((x for x in tokens if x != "("), "select"), " ".join(tokens)
    if verb in ("prepare", "explain") and "analyze" not in tokens[:8]:
        return Statement(verb, ())
    is_temporary = bool(re.match(r"create (or replace )?(local )?temp(orary)? ", text))
    is_view = bool(re.match(r"create (or replace )?(local )?(temp(orary)? )?view ", text))
    writes: list[Use] = []
    for action, pattern in _WRITES:
        names = (x for found in pattern.finditer(text) for x in found["name"].split(" , "))
        for name in names:
            is_sure = name.startswith(("main.", "public.")) or action in _MAKES
            temporary = is_temporary if is_sure else None
            writes.append(Use(table_name(name), action, False, temporary, is_view))
        if writes and verb in ("create", "drop", "alter"):
            break
    if found := _COPY_TO.match(text):
        writes.append(Use(_unquoted(found["name"]), "overwritten", is_file=True))
    is_query = verb in _WRITES_NOTHING or (verb == "copy" and "stdout" in tokens)
    if not writes and (not is_query or _MAY_WRITE.search(text)):
        writes.append(Use("", "unknown"))
    reads = () if verb in ("drop", "alter", "truncate") else _reads(tokens)
    verb = "release" if verb == "rollback" and "to" in tokens else verb
    verb = "use" if _SETS_SCHEMA.match(text) else verb
    return Statement(verb, tuple(dict.fromkeys([*reads, *writes])))


def _reads(tokens: list[str]) -> Iterator[Use]:
    tokens = re.sub(r" is (not )?distinct from ", " is ", " ".join(tokens)).split(" ")
    padded = ["", "", *tokens, "", ""]
    named_here: set[str] = set()
    # For each open bracket: the word before it, whether a list of sources has begun in it, and the
    # name that it defines. Inside, that name still means the table, unless the query is recursive.
    brackets = [("", False, "")]
    for at, token in enumerate(tokens):
        earlier, before, after = padded[at], padded[at + 1], padded[at + 3]
        function, in_sources, defined = brackets[-1]
        is_source = before in _BEFORE_SOURCE or (before == "," and in_sources)
        is_source &= function not in _TAKE_FROM and earlier != "delete"
        is_source &= before != "table" or at == 1
        is_source |= before == "copy" and at == 1 and "to" in tokens
        if token[0] == "'":
            is_listed = function.startswith("read_") and before in ("(", ",")
            if is_source or is_listed:
                yield Use(_unquoted(token), "read", is_file=True)
        elif is_source and after != "(" and token not in _NOT_SOURCES and token not in named_here:
            yield Use(table_name(token), "read")
        if token == "(":
            brackets.append((before, False, earlier if before == "as" else ""))
            named_here.update([brackets[-1][2]] if "recursive" in tokens else [])
        elif token == ")" and len(brackets) > 1:
            named_here.add(brackets.pop()[2])
        elif token == "from" or token in _AFTER_SOURCES:
            brackets[-1] = function, token == "from", defined


def _unquoted(token: str) -> str:
    return token[1:-1].replace("''", "'").replace(_SPACE, " ")
