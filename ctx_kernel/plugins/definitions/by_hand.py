"""What the user does to definitions themselves, with `%context rules` or the sidebar."""

import re
from dataclasses import replace
from typing import Any

from ctx_kernel.context.definitions import meaning
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Defined
from ctx_kernel.plugins.definitions.keeper import Keeper

_WRITTEN = re.compile(
    r"""(?P<sql>--sql\s+)? (?P<name>[^\s(=]+) \s* (?:\(\s*(?P<table>[^\s()]+)\s*\))? \s*=(?!=)
    (?P<code>(?:"[^"]*"|'[^']*'|`[^`]*`|[^\#])+) (?:\#(?P<words>.*))?""",
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_FORM = (
    "Write it as `%context rules define senior(df) = age >= 60  # your words`, or with `exclude` "
    "for rows to leave out. For SQL, put --sql before the name."
)


def read(keeper: Keeper, line: str, excludes: bool, cell: str = "") -> Defined:
    """Read `NAME(TABLE) = CODE  # WORDS`. A change may leave the table out."""
    if not (found := _WRITTEN.fullmatch(line.strip())):
        raise CtxError(_FORM)
    old = next(reversed(keeper.session.view.rules.versions(found["name"])), None)
    if not (table := found["table"] or (old.table if old else "")):
        raise CtxError(f"Name the table that it is about. {_FORM}")
    language = old.language if old and not found["table"] else "python"
    draft = Defined(0, 0, cell=cell, name=found["name"], code=found["code"].strip(), table=table)
    draft = replace(draft, language="sql" if found["sql"] else language, excludes=excludes)
    words = (found["words"] or "").strip()
    return replace(draft, text=words or f"{draft.name}: {meaning(draft)}")


def define(keeper: Keeper, draft: Defined) -> str:
    """Put the user's own code in force, and return its effect."""
    draft, old = keeper.checked(replace(draft, reviewed=True)), keeper.in_force.get(draft.name)
    scope: dict[str, Any] = {}
    exec(keeper.effect_code(draft, old), keeper.kernel.namespace, scope)
    effect = str(scope["_effect"]())
    keeper.adopt(replace(draft, run="", shared=False, replayed=False), by_hand=True)
    return effect


def define_in_cell(keeper: Keeper, draft: Defined, is_left_from_earlier: bool) -> str:
    """A Run All must not undo what has become of the definition since its cell first ran."""
    rules, name = keeper.session.view.rules, draft.name
    own = [each for each in rules.versions(name) if each.cell == draft.cell != ""]
    is_done = bool(own) and (own[-1].version, own[-1].text) == (draft.version, draft.text)
    now = keeper.in_force.get(name)
    if now and now.version == draft.version and (is_done or now.shared):
        return f"{name}: {meaning(now)}"
    if is_done or (is_left_from_earlier and now and now.shared):
        since = f"is now {meaning(now)}" if now else "has been withdrawn since"
        return f"Left as it is: {name} {since}. To change that, define it from a new cell."
    return define(keeper, draft)


def correct(keeper: Keeper, name: str, code: str) -> str:
    return define(keeper, replace(keeper.named(name), code=code))


def go_back(keeper: Keeper, name: str) -> str:
    return define(keeper, keeper.earlier(name))


def accept(keeper: Keeper, name: str) -> str:
    if not (definition := keeper.named(name)).reviewed:
        keeper.adopt(replace(definition, reviewed=True, run=""), by_hand=True)
    return f"Accepted {name}: {meaning(definition)}"


def drop(keeper: Keeper, name: str) -> str:
    keeper.check_unneeded(name)
    keeper.withdraw(name, by_hand=True)
    return f"Dropped {name}."
