"""What a turn leaves behind so that it can run again with no model.

This is a stored format, and it travels in notebooks: any change to it raises VERSION. It holds
nothing that the cell does not show, apart from digests.
"""

import json
import re
import secrets
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from functools import cache
from typing import Any

from ctx_kernel.digest import digest
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.bundles import Output

VERSION = 2
# Version 1 lacks these fields, in whichever part. Their defaults are empty.
_ADDED = {"private", "memories"}
_LARGEST_MB = 10
_KEY = "ctx_kernel_recording"
_TIMED_ID = re.compile(r"([0-9a-f]{12})7[0-9a-f]{19}")
# These tools only look, at a variable or at files. A replay looks again, to compare.
FILE_LOOKS = ("read_file", "read_notebook", "grep", "glob")
_LOOKS = ("inspect_variable", *FILE_LOOKS)
# A dependency has one of these for its run if it is a line in the list of variables.
BEFORE, AFTER = "variable before", "variable after"
_FINDING = "finding"  # It has this if it is another notebook's answer, whose id is its source.
_Place = tuple[str | int, ...]  # the keys that lead to a part of a recording


class Damaged(CtxError):
    pass


@dataclass(frozen=True)
class RecordedResult:
    """Enough of a run's output to tell whether another gave the same."""

    exact: str = ""  # empty: it is not compared
    text: str = ""  # a digest, without addresses and timings, and without an order that is free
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
    result: RecordedResult = RecordedResult()

    @property
    def code(self) -> str:
        return str(self.input.get("code", "")) if self.tool == "python" else ""

    @property
    def only_looks(self) -> bool:
        return self.tool in _LOOKS


@dataclass(frozen=True)
class Dependency:
    """A run that the answer rests on, other than its own steps, or a variable, or a finding."""

    run: str
    cell: str  # or the key of another recording's step; empty if nothing makes it again
    source: str  # a digest
    result: RecordedResult  # with no excerpt: the cell may be made private later

    @classmethod
    def on_finding(cls, id: str) -> "Dependency":
        """It has no cell, so whatever cannot look the finding up says that it is not known."""
        return cls(_FINDING, "", id, RecordedResult(id))

    @property
    def is_finding(self) -> bool:
        return self.run == _FINDING

    @property
    def is_variable(self) -> bool:
        return self.run in (BEFORE, AFTER)

    @property
    def is_history(self) -> bool:
        """Whether the answer quotes the run as it used to be, so that nothing is compared."""
        return not self.source


@dataclass(frozen=True)
class Recording:
    id: str
    ask: str  # a digest of the prompt and the options
    prompt: str
    answer: str
    model: str = ""
    date: str = ""
    steps: list[Step] = field(default_factory=list)
    grounds: list[Dependency] = field(default_factory=list)  # as the format names them
    proposal: str = ""  # code that a plan offered, and that never runs
    private: str = ""  # it rests on private "data", or quotes a "memory", even in its "code"
    memories: list[str] = field(default_factory=list)  # the keys of the team's that it was given
    signatures: list[str] = field(default_factory=list)
    version: int = VERSION

    @property
    def made_at(self) -> int:
        """When it was recorded, in milliseconds since the epoch, or 0 if its id does not tell."""
        return int(found[1], 16) if (found := _TIMED_ID.fullmatch(self.id)) else 0

    @property
    def findings(self) -> list[str]:
        """The ids of the other notebooks' answers that it repeats."""
        return [each.source for each in self.grounds if each.is_finding]

    def is_older_than(self, other: "Recording") -> bool:
        if self.made_at and other.made_at:
            return self.made_at < other.made_at
        return self.date < other.date

    def key_of(self, step: Step) -> str:
        """A name for the step that is the same in every session."""
        return f"{self.id} {step.run}"

    def as_metadata(self) -> dict[str, Any]:
        return {_KEY: asdict(self)}


def new_id() -> str:
    """Make an id that begins with the time, as UUID version 7 does, so that ids sort by age."""
    return f"{time.time_ns() // 1_000_000:012x}7{secrets.token_hex(10)[1:]}"


def ask_of(prompt: str, options: dict[str, list[str]], repetition: int = 0) -> str:
    """Digest what a prompt asks. `--yes` and `--fresh` do not change that."""
    chosen = sorted(x for x in options.items() if x[0] not in ("--yes", "--fresh"))
    return digest(f"{chosen} {repetition}\n{prompt}")


def recordings_in(outputs: list[Output]) -> list[Any]:
    """Return the recordings in these outputs, unchecked. Pass each to `parse`."""
    metadata = (output.get("metadata") for output in outputs)
    return [each[_KEY] for each in metadata if isinstance(each, dict) and _KEY in each]


def parse(written: Any) -> Recording:
    version = written.get("version") if isinstance(written, dict) else None
    if isinstance(version, int) and version > VERSION:
        raise CtxError(
            "A newer ctx-kernel recorded this cell. Upgrade to replay it, or ask anew with --fresh."
        )
    if len(text := json.dumps(written)) > _LARGEST_MB << 20:
        raise CtxError(f"This cell's recording is over {_LARGEST_MB} MB. Ask anew with --fresh.")
    from pydantic import ValidationError  # here, because importing it would slow a kernel's start

    try:
        recording: Recording = _adapter().validate_json(text, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(first["loc"][:-1] if first["type"] == "missing" else first["loc"]) from None
    for place in _flaws(recording, written, _ADDED if version == 1 else set()):
        raise _damaged(place)
    return replace(recording, version=VERSION)


def signed_content(recording: Recording) -> dict[str, Any]:
    """Return what a signature covers, in a form that the signatures of version 1 still fit."""

    def fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        return {name: value for name, value in pairs if value or name not in _ADDED}

    return asdict(replace(recording, signatures=[], version=1), dict_factory=fields)


def trusted(written: dict[str, Any]) -> Recording:
    """Rebuild a recording without checks. It must have been through `parse` or `asdict`."""
    return replace(
        Recording(**written),
        version=VERSION,
        steps=[Step(**x | {"result": RecordedResult(**x["result"])}) for x in written["steps"]],
        grounds=[
            Dependency(**x | {"result": RecordedResult(**x["result"])}) for x in written["grounds"]
        ],
    )


@cache
def _adapter() -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(Recording)


def _flaws(part: Any, written: Any, optional: set[str], place: _Place = ()) -> Iterator[_Place]:
    """Yield the faults that types miss: unknown or missing keys, a bad version, bad code."""
    if isinstance(part, list):
        for number, each in enumerate(part):
            yield from _flaws(each, written[number], optional, (*place, number))
    elif is_dataclass(part) and (vars(part).keys() ^ written.keys()) - optional:
        yield place
    elif is_dataclass(part):
        for name, each in vars(part).items():
            yield from _flaws(each, written.get(name), optional, (*place, name))
    match part:
        case Recording() if part.version < 1:
            yield ("version",)
        case Step(tool="python") if part.input.keys() != {"code"}:
            yield (*place, "input")
        case Step(tool="python") if not isinstance(part.input["code"], str):
            yield (*place, "input", "code")


def _damaged(place: _Place) -> Damaged:
    where = ".".join(map(str, place)) or "its top level"
    return Damaged(f"This cell's recording is damaged, at {where}, so it has to be asked anew.")
