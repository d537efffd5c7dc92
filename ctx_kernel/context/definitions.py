"""A definition as code and as words.

In the kernel, a definition in Python is a function of a table, under its own name. A term gives a
value for each row, a metric gives a number, and an exclusion gives the rows that stay. One in SQL
is a string to put into a query.
"""

import keyword
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Defined
from ctx_kernel.python import formulas
from memdir.text import one_line

_WRITTEN = re.compile(
    r"""(?P<sql>--sql\s+)? (?P<name>[^\s(=]+) \s* (?:\(\s*(?P<table>[^\s()]+)\s*\))? \s*=(?!=)
    (?P<code>(?:"[^"]*"|'[^']*'|`[^`]*`|[^\#])+) (?:\#(?P<words>.*))?""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_FORM = (
    "Write it as `%context rules define senior(df) = age >= 60  # your words`, or with `exclude` "
    "for rows to leave out. For SQL, put --sql before the name."
)


def from_line(line: str, excludes: bool, known: Mapping[str, Defined]) -> Defined:
    """Read `NAME(TABLE) = CODE  # WORDS`. A change that leaves the table out keeps the kind."""
    if not (found := _WRITTEN.fullmatch(line.strip())):
        raise CtxError(_FORM)
    old = known.get(found["name"], Defined(0, 0))
    if not (table := found["table"] or old.table):
        raise CtxError(f"Name the table that it is about. {_FORM}")
    language = "sql" if found["sql"] else "python" if found["table"] else old.language
    draft = Defined(0, 0, name=found["name"], code=found["code"].strip(), table=table)
    words = (found["words"] or "").strip() or draft.name
    excludes = excludes or (old.excludes and not found["table"])
    return replace(draft, text=words, language=language, excludes=excludes)


def as_line(definition: Defined) -> str:
    """Write the magic that makes a definition, or nothing if its code needs several lines."""
    verb = ("exclude" if definition.excludes else "define") + " --sql" * (
        definition.language == "sql"
    )
    line = (
        f"{definition.name}({definition.table}) = {definition.code}  # {one_line(definition.text)}"
    )
    return "" if "\n" in line else f"%context rules {verb} {line}"


def completed(draft: Defined, known: Mapping[str, Defined]) -> Defined:
    """Fill in what a definition builds on, and check that it can be written as code."""
    name, alike = draft.name, {x.name: x for x in known.values() if x.language == draft.language}
    bases = sorted(formulas.names_in(draft.code, draft.language) & alike.keys() - {name})
    if name in (x.name for x in with_bases(bases, alike)):
        raise CtxError(f"{name} cannot build on {', '.join(bases)}, which builds on {name}.")
    check(draft := replace(draft, builds_on=bases))
    return draft


def check(definition: Defined) -> None:
    """Refuse a definition that could not be called by its name, or would not do as it says."""
    source(definition)
    if (name := unicodedata.normalize("NFKC", definition.name)) != definition.name:
        raise CtxError(f"Python spells that name in other characters. Copy this one: {name}")
    if definition.language != "sql" and (ambiguity := formulas.ambiguity_in(definition.code)):
        raise CtxError(ambiguity)


def source(definition: Defined) -> str:
    """Return the plain Python that binds the definition's name."""
    name, table, code = definition.name, definition.table, definition.code
    is_sql = definition.language == "sql"
    for word in [name] if is_sql else [name, table]:
        if not word.isidentifier() or keyword.iskeyword(word) or word.startswith("_"):
            raise CtxError(f"{word!r} cannot be a name. Use letters, digits and underscores.")
    if is_sql:
        return formulas.as_sql_variable(name, code, definition.excludes, definition.builds_on)
    return formulas.as_function(name, table, code, definition.excludes, definition.builds_on)


def approvable(definition: Defined) -> str:
    """The words count too, since the model takes them for the user's own."""
    return f"{definition.text}\n{source(definition)}"


def heading(definition: Defined) -> str:
    return f"{definition.name}({definition.table})" + " in SQL" * (definition.language == "sql")


def meaning(definition: Defined) -> str:
    """Put the code on one line."""
    code = one_line(definition.code)
    is_formula = not formulas.is_function(definition.code)
    return f"leaves out {code}" if definition.excludes and is_formula else code


def usage(definition: Defined) -> str:
    """Tell the model how its steps are to use the definition."""
    name, table = definition.name, definition.table
    if definition.language == "sql":
        use = "put in the WHERE of every query" if definition.excludes else "put in queries"
        how = f"The string {name} is SQL to {use} on {table}, as {{{name}}} in an f-string"
    elif definition.excludes:
        how = f"{name}({table}) gives the rows that stay, so start from it"
    else:
        how = f"Call {name}({table})"
    return f"[Settled as code: {meaning(definition)}. {how}. Do not write it out or rebind it.]"


def exclusions_for(definition: Defined, known: Mapping[str, Defined]) -> list[str]:
    """Name the exclusions on a definition's table, but for those that it is a part of."""
    about = definition.language, definition.table
    alike = (x.name for x in known.values() if x.excludes and (x.language, x.table) == about)
    return [x for x in alike if all(y.name != definition.name for y in with_bases([x], known))]


def with_bases(names: Iterable[str], known: Mapping[str, Defined]) -> list[Defined]:
    """List the named definitions, each after those that it builds on."""
    listed: dict[str, Defined] = {}
    entered: set[str] = set()

    def add(name: str) -> None:
        if name in known and name not in entered:
            entered.add(name)
            for base in known[name].builds_on:
                add(base)
            listed[name] = known[name]

    for name in names:
        add(name)
    return list(listed.values())
