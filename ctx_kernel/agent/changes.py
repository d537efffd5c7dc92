"""Put what a step changed into words."""

from ctx_kernel.agent.protocols import Change

_MOST_TOLD = 12


def for_user(changes: list[Change]) -> str:
    new = [each.name for each in changes if each.kind == "new"]
    parts = [f"{x.name}: {x.values or x.what}" for x in changes if x.kind != "new"]
    return " · ".join([*at_most(parts), *([f"new: {', '.join(at_most(new))}"] if new else [])])


def for_model(changes: list[Change]) -> str:
    """Without values, which would stay in the conversation if their cell were made private."""
    kinds = {"new": "new, ", "rebound": "rebound, ", "changed": "in place, ", "deleted": ""}
    existing_first = sorted(changes, key=lambda each: each.kind == "new")
    return "\n".join(at_most([f"{x.name}: {kinds[x.kind]}{x.what}" for x in existing_first]))


def at_most(parts: list[str]) -> list[str]:
    more = len(parts) - _MOST_TOLD
    return [*parts[:_MOST_TOLD], f"and {more} more"] if more > 0 else parts
