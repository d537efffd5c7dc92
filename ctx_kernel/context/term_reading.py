"""Ask a small model what a sentence of a prompt defines, and turn its reply into a proposal.

Given a whole prompt, it overlooks a definition or takes the question for one, so it gets a sentence
at a time. Its reply is a label, and then a formula such as `senior = age >= 60`. The grammar admits
in a formula only the tables' columns and the terms in force.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress

from ctx_kernel.context.calling import terms
from ctx_kernel.context.items import text_blocks
from ctx_kernel.context.phrases import SENTENCE_END
from ctx_kernel.context.request import Body
from ctx_kernel.context.variables import columns_in
from ctx_kernel.context.view import View
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block, Defined
from ctx_kernel.prompts import prompt
from ctx_kernel.python import formulas

_REPLY_TOKENS = 60
_MOST_COLUMNS = 80
_STATISTICS = ("mean", "median", "mode", "sum", "count", "min", "max", "std", "var")
# The grammar has no test for a missing value, so the model compares with text that stands for one.
_TESTS_FOR_MISSING = re.compile(r"""== (["'])(?:null|nan|none|missing)?\1""", re.IGNORECASE)
_CHANGE = re.compile(r"(definition|leave out|include again|undo): (?:(\w+) = )?(.+)")
_FORMULAS = r"""
root ::= ("request" | change) "\n"?
name ::= [^\x00-/:-@\[-^`{-~]{1,30}
test ::= one ((" and " | " or ") one){0,3}
sum ::= value (" " [-+*/] " " value){0,4}
value ::= known method? | "-"? [0-9]{1,12} ("." [0-9]{1,6})? | text | "(" sum ")"
method ::= "." ("mean" | "median" | "sum" | "min" | "max") "()" | ".dt." ("year" | "month")
text ::= "\"" [^"\n;\\]{0,40} "\""
compared ::= sum " " ([<>] "="? | [=!] "=") " " sum | known ".isna()" | known " in " list
list ::= "[" value (", " value){0,9} "]"
"""


def sentences(said: str) -> list[str]:
    return [x.strip() for x in SENTENCE_END.split(said) if any(map(str.isalpha, x))]


def request(view: View, sentence: str) -> Body | None:
    """Make the request, unless there is no table to define a term on."""
    columns = {name: kind for table in _tables(view).values() for name, kind in table.items()}
    if not (columns := dict(list(columns.items())[:_MOST_COLUMNS])):
        return None
    known = "; ".join(f"{x.name} = {x.code}" for x in _formulas(view) if not x.excludes)
    asked = f"Columns: {', '.join(map(_quoted, columns))}\nTerms: {known}\nSentence: {sentence}"
    # A small model follows examples far better as turns than as part of its instructions.
    system, examples = prompt("terms").split("\n\n", 1)
    texts = re.split(r"\n=> (.+)\n", f"{examples.strip()}\n{asked}", maxsplit=examples.count("=>"))
    body: Body = {
        "model": view.profile.model,
        "max_tokens": _REPLY_TOKENS,
        "temperature": 0,
        "system": text_blocks(system),
        "messages": [
            {"role": "assistant" if number % 2 else "user", "content": text_blocks(text)}
            for number, text in enumerate(texts)
        ],
    }
    return body | {"grammar": _grammar(view, columns)} if view.profile.takes_grammar else body


def proposal(view: View, sentence: str, reply: str) -> Block | None:
    """Return what to give the tool `define`, if the reply changes anything."""
    with suppress(CtxError):  # With no grammar, the reply may be anything.
        found = _CHANGE.fullmatch(reply.strip().partition("\n")[0])
        if found and (change := _change(view, sentence, *found.groups())):
            return change | {"words": sentence.partition("\n")[0]}  # A correction may follow.
    return None


def _change(view: View, sentence: str, label: str, name: str | None, code: str) -> Block | None:
    held = view.rules.definitions
    if label == "undo":
        change = "back" if len(view.rules.history(code)) > 1 else "withdraw"
        return {"name": code, "change": change} if code in held else None
    code = _in_terms(view, code, name)
    alike = (x for x in _formulas(view) if (x.name == name if name else x.excludes))
    same = next((x for x in alike if _plain(_in_terms(view, x.code, name)) == _plain(code)), None)
    if label == "include again":
        return {"name": same.name, "change": "withdraw"} if same else None
    if same or (label == "definition" and not (name and _may_be_meant(name, code, sentence))):
        return None
    if not name:
        if _TESTS_FOR_MISSING.search(code):
            return None
        stem = "without_" + "_".join(_words(code)[:4])
        name = next(x for n in range(len(held) + 1) if (x := stem + "_too" * n) not in held)
    table = held[name].table if name in held else _table_for(view, code, sentence)
    return {"name": name, "code": code, "table": table, "excludes": label == "leave out"}


def _may_be_meant(name: str, code: str, sentence: str) -> bool:
    """Whether the sentence has the term's name, and for a calculation all that goes into it.

    One column, or a statistic of one, is what a question asks for.
    """
    said, used = _words(sentence), formulas.columns_in(_plain(code))

    def is_mentioned(column: str) -> bool:
        """A user may write "cylinder" for Cylinders, and "power" for Horsepower."""
        pairs = ((ours, theirs) for ours in _words(column) for theirs in said)
        return any(a == b or (a[3:] and a in b) or (b[3:] and b in a) for a, b in pairs)

    is_calculation = re.search(r" [-+*/] ", code) and all(map(is_mentioned, used))
    is_formula = bool(used and (terms.is_test(code) or is_calculation))
    is_named = all(word in sentence.lower() for word in _words(name))
    return is_formula and is_named and name not in {*used, *_STATISTICS}


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def _in_terms(view: View, code: str, but: str | None) -> str:
    """Name the terms that the code writes out, so that it follows their later changes."""
    others = (x for x in _formulas(view) if not x.excludes and x.name != but)
    for term in (x for x in others if but not in x.builds_on):
        code = code.replace(f"({term.code})", term.name)
        parts = re.split(r"( and | or )", code)
        code = "".join(term.name if x == term.code != code else x for x in parts)
    return code


def _plain(code: str) -> str:
    return formulas.as_function("it", "table", code, False, ())


def _table_for(view: View, code: str, sentence: str) -> str:
    """Of the tables with most of its columns, take one that the prompt names, or the oldest."""
    held, named = view.rules.definitions, re.findall(r"\w+", sentence)
    if bases := sorted(formulas.names_in(code) & held.keys()):
        return held[bases[0]].table
    used, tables = formulas.columns_in(_plain(code)), _tables(view)
    return max(tables, key=lambda name: (len(used & tables[name].keys()), name in named))


def _grammar(view: View, columns: dict[str, str]) -> str:
    def any_of(texts: Iterable[str], before: str = "") -> list[str]:
        return [json.dumps(before + text, ensure_ascii=False) for text in texts]

    held = [x for x in _formulas(view) if not x.excludes]
    names = [x.name for x in held]
    flags = [_quoted(x) for x, kind in columns.items() if kind.lower().startswith("bool")]
    flags += [x.name for x in held if terms.is_test(x.code)]
    rules = {
        "change": [
            '"definition: " name " = " (test | sum)',
            '"leave out: " test',
            *any_of(names, "undo: "),
            *any_of((x.code for x in _formulas(view) if x.excludes), "include again: "),
        ],
        "known": any_of([*map(_quoted, columns), *names]),
        "one": ['"not "? (' + " | ".join(["compared", '"(" test ")"', *any_of(flags)]) + ")"],
    }
    return _FORMULAS + "".join(f"{name} ::= {' | '.join(x)}\n" for name, x in rules.items())


def _formulas(view: View) -> list[Defined]:
    held = view.rules.definitions.values()
    return [x for x in held if x.language == "python" and not formulas.is_function(x.code)]


def _tables(view: View) -> dict[str, dict[str, str]]:
    """Map each table to its columns and their types, as far as the model has been told of them."""
    tables = {
        name: columns_in(about)
        for name, about in (view.variables or {}).items()
        if terms.is_table(about)
    }
    return {name: columns for name, columns in tables.items() if columns}


def _quoted(column: str) -> str:
    return column if column.isidentifier() else f"`{column}`"
