"""What a step changed, and how that is put into words."""

from dataclasses import dataclass
from typing import Literal

_MOST_TOLD = 12


@dataclass(frozen=True)
class VariableChange:
    """What became of one variable."""

    name: str
    kind: Literal["new", "rebound", "changed", "deleted"]
    what: str  # such as "1,338 → 47 rows"
    values: str = ""  # such as "3 → 4", if they are small and not private
    part: int = 0  # the id of what changed, if that is inside the variable


def for_user(changes: list[VariableChange]) -> str:
    new = [each.name for each in changes if each.kind == "new"]
    parts = [f"{x.name}: {x.values or x.what}" for x in changes if x.kind != "new"]
    return " · ".join([*at_most(parts), *([f"new: {', '.join(at_most(new))}"] if new else [])])


def for_model(changes: list[VariableChange]) -> str:
    """Leave out values, which would stay in the conversation if their cell were made private."""
    kinds = {"new": "new, ", "rebound": "rebound, ", "changed": "in place, ", "deleted": ""}
    existing_first = sorted(changes, key=lambda each: each.kind == "new")
    return "\n".join(at_most([f"{x.name}: {kinds[x.kind]}{x.what}" for x in existing_first]))


def at_most(parts: list[str]) -> list[str]:
    more = len(parts) - _MOST_TOLD
    return [*parts[:_MOST_TOLD], f"and {more} more"] if more > 0 else parts
