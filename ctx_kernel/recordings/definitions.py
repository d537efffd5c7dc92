"""The definitions that an answer rests on. As steps of its recording, they reach every clone.

Such a step holds the whole definition, and the versions that came before it. A replay puts it in
force only in a session that is behind, so it never undoes a later change.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from ctx_kernel.context.definitions import meaning
from ctx_kernel.context.rules import Rules
from ctx_kernel.journal.records import Defined
from ctx_kernel.recordings.recording import Recording, Step

TOOL = "definition"
How = Literal["made", "used", "passed over", "withdrawn"]

_TEXT, _FLAG = {"type": "string"}, {"type": "boolean"}
_NAMES = {"type": "array", "items": _TEXT}
_FIELDS: dict[str, dict[str, Any]] = {
    **dict.fromkeys(["name", "text", "code", "table"], _TEXT),
    "language": {"enum": ["python", "sql"]},
    "builds_on": _NAMES,
    **dict.fromkeys(["excludes", "reviewed"], _FLAG),
}
_DEFINITION = {
    "type": "object",
    "properties": _FIELDS,
    "required": list(_FIELDS),
    "additionalProperties": False,
}
REQUIRED: dict[str, dict[str, Any]] = {
    "how": {"enum": list(get_args(How))},
    "definition": _DEFINITION,
    "history": _NAMES,
}
# These are the version that an effect was compared with, and the exclusions applied before it.
OPTIONAL: dict[str, dict[str, Any]] = {"was": _DEFINITION, "after": _NAMES}


@dataclass(frozen=True)
class DefinitionUse:
    how: How
    definition: Defined
    effect: str = ""  # what the user was shown, if this answer made it


def as_step(
    how: How,
    definition: Defined,
    history: list[str],
    was: Defined | None = None,
    after: Sequence[str] = (),
) -> Step:
    def written(each: Defined) -> dict[str, Any]:
        return {key: getattr(each, key) for key in _FIELDS}

    given = {"how": how, "definition": written(definition), "history": history}
    more = {"was": was and written(was), "after": [*after]}
    return Step(TOOL, given | {key: value for key, value in more.items() if value})


def use_of(step: Step) -> DefinitionUse | None:
    """Return None for any other step, and for one that is damaged."""
    if step.tool != TOOL or step.input.get("how") not in get_args(How):
        return None
    written, blank = step.input.get("definition"), Defined(0, 0)
    types = {key: type(getattr(blank, key)) for key in _FIELDS}
    if not isinstance(written, dict) or types != {key: type(x) for key, x in written.items()}:
        return None
    return DefinitionUse(step.input["how"], Defined(0, 0, **written), step.result.excerpt.strip())


def uses_in(recording: Recording) -> list[DefinitionUse]:
    """List each definition once, as it stood when the answer was given."""
    uses = filter(None, map(use_of, recording.steps))
    return list({(x.definition.name, x.how == "passed over"): x for x in uses}.values())


def changed(
    recording: Recording, rules: Rules, shared: Mapping[str, str] | None = None
) -> list[str]:
    """Name the definitions that the answer rests on and that now read otherwise.

    `shared` has the versions in the team's files, which count unless the notebook has its own.
    """

    def has_changed(then: Defined) -> bool:
        now, history = rules.definitions.get(then.name), rules.history(then.name)
        if shared and then.name in shared and (now.shared if now else not history):
            return shared[then.name] != then.version
        return bool(history) and history[-1] != then.version

    rested_on = (x.definition for x in uses_in(recording) if x.how in ("made", "used"))
    return [each.name for each in rested_on if has_changed(each)]


def remarks(recording: Recording, rules: Rules | None = None) -> tuple[list[str], list[str]]:
    """Return the lines and the warnings that stand under the answer."""
    lines, warnings = [], []
    for use in uses_in(recording):
        name, now = use.definition.name, rules and rules.definitions.get(use.definition.name)
        latest = now if now and now.version == use.definition.version else use.definition
        mark = "" if latest.reviewed else " (not reviewed)"
        if use.how == "passed over":
            warnings.append(
                f"This answer's code read {latest.table} without the exclusion {name}, which "
                f"{meaning(latest)}."
            )
        elif use.how == "withdrawn":
            lines.append(f"Withdrew {name}")
        else:
            verb = "Defined" if use.how == "made" else "Used"
            lines.append(f"{verb} {use.effect or f'{name}: {meaning(latest)}'}{mark}")
    return lines, warnings
