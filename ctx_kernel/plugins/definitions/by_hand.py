"""What the user does to definitions themselves, with `%context rules` or the sidebar."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ctx_kernel.context.definitions import meaning
from ctx_kernel.journal.records import Defined
from ctx_kernel.plugins.definitions.keeper import Keeper
from ctx_kernel.plugins.definitions.sharing import Sharing


def verbs(keeper: Keeper, sharing: Sharing) -> dict[str, Callable[[str], str]]:
    """Each of these takes a definition's name, and says what it did."""
    own = {"accept": _accept, "back": _go_back, "drop": _drop}
    return {**{verb: partial(act, keeper) for verb, act in own.items()}, "share": sharing.share}


def define(keeper: Keeper, draft: Defined) -> str:
    """Put the user's own code in force, and return its effect."""
    draft = keeper.checked(replace(draft, reviewed=True))
    scope: dict[str, Any] = {}
    exec(keeper.effect_code(draft, *keeper.comparison(draft)), keeper.kernel.namespace, scope)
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


def correct(keeper: Keeper, name: str, text: str, code: str) -> str:
    return define(keeper, replace(keeper.named(name), text=text.strip() or name, code=code))


def _go_back(keeper: Keeper, name: str) -> str:
    return define(keeper, keeper.approved(keeper.earlier(name)))


def _accept(keeper: Keeper, name: str) -> str:
    if not (definition := keeper.named(name)).reviewed:
        keeper.session.record(replace(definition, reviewed=True))  # It stays its turn's change.
        keeper.follow()
    return f"Accepted {name}: {meaning(definition)}"


def _drop(keeper: Keeper, name: str) -> str:
    keeper.check_unneeded(name)
    keeper.withdraw(name, by_hand=True)
    return f"Dropped {name}."
