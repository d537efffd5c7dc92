"""What a turn leaves behind so that it can run again with no model.

This is a stored format, and it travels in notebooks: any change to it raises VERSION. It holds
nothing that the cell does not show, apart from digests.
"""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from jsonschema import Draft202012Validator

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.digest import digest

VERSION = 1
_LARGEST_MB = 10
_KEY = "ctx_kernel_recording"


class Damaged(CtxError):
    pass


@dataclass(frozen=True)
class Result:
    """Enough of a run's output to tell whether another gave the same."""

    exact: str = ""  # empty: it is not compared
    text: str = ""  # a digest, without addresses and timings
    plots: str = ""  # a digest
    drawn_with: str = ""  # other versions draw the same data with other pixels
    excerpt: str = ""


@dataclass(frozen=True)
class Step:
    tool: str
    input: dict[str, Any]
    run: str = ""  # its id where it was recorded
    said: str = ""  # the model's words before it
    error: str = ""  # the name of what it raised
    error_line: int = 0
    result: Result = Result()

    @property
    def code(self) -> str:
        return str(self.input.get("code", "")) if self.tool == "python" else ""


@dataclass(frozen=True)
class Dependency:
    """A run that the answer rests on, other than its own steps."""

    run: str
    cell: str  # or the key of another recording's step
    source: str  # a digest
    result: Result  # with no excerpt: the cell may be made private later


@dataclass(frozen=True)
class Recording:
    id: str
    ask: str  # a digest of the prompt and the options
    prompt: str
    answer: str
    model: str = ""
    date: str = ""
    steps: list[Step] = field(default_factory=list)
    grounds: list[Dependency] = field(default_factory=list)
    proposal: str = ""  # code that a plan offered, and that never runs
    signatures: list[str] = field(default_factory=list)
    version: int = VERSION

    def key_of(self, step: Step) -> str:
        """A name for the step that is the same in every session."""
        return f"{self.id} {step.run}"

    def as_metadata(self) -> dict[str, Any]:
        return {_KEY: asdict(self)}


def ask_of(prompt: str, options: dict[str, list[str]], repetition: int = 0) -> str:
    """`--yes` and `--fresh` do not change what is asked."""
    chosen = sorted(x for x in options.items() if x[0] not in ("--yes", "--fresh"))
    return digest(f"{chosen} {repetition}\n{prompt}")


def recordings_in(outputs: list[Output]) -> list[Any]:
    """As they were written, for `parse`."""
    metadata = (output.get("metadata") for output in outputs)
    return [each[_KEY] for each in metadata if isinstance(each, dict) and _KEY in each]


def parse(written: Any) -> Recording:
    version = written.get("version") if isinstance(written, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise CtxError(
            "A newer ctx-kernel recorded this cell. Upgrade to replay it, or ask anew with --fresh."
        )
    if len(json.dumps(written)) > _LARGEST_MB << 20:
        raise CtxError(f"This cell's recording is over {_LARGEST_MB} MB. Ask anew with --fresh.")
    if problem := next(_VALIDATOR.iter_errors(written), None):
        place = ".".join(map(str, problem.absolute_path)) or "its top level"
        raise Damaged(f"This cell's recording is damaged, at {place}, so it has to be asked anew.")
    return trusted(json.loads(json.dumps(written)))  # as plain dicts, not nbformat's


def trusted(written: dict[str, Any]) -> Recording:
    """One that has been through `parse` or `asdict`."""
    return replace(
        Recording(**written),
        steps=[Step(**x | {"result": Result(**x["result"])}) for x in written["steps"]],
        grounds=[Dependency(**x | {"result": Result(**x["result"])}) for x in written["grounds"]],
    )


def _object(texts: str, **others: Any) -> dict[str, Any]:
    fields = dict.fromkeys(texts.split(), _TEXT) | others
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def _list(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


_TEXT = {"type": "string"}
_RESULT = _object("exact text plots drawn_with excerpt")
_STEP = _object(
    "tool run said error", input={"type": "object"}, error_line={"type": "integer"}, result=_RESULT
) | {
    "if": {"properties": {"tool": {"const": "python"}}},
    "then": {"properties": {"input": _object("code")}},
}
_VALIDATOR = Draft202012Validator(
    _object(
        "id ask prompt answer model date proposal",
        steps=_list(_STEP),
        grounds=_list(_object("run cell source", result=_RESULT)),
        signatures=_list(_TEXT),
        version={"const": VERSION},
    )
)
