"""What a tool is, and how the model finds and calls one."""

import re
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, partial
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import referencing

from ctx_kernel.context.items import text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Answered, Block, Extent
from ctx_kernel.kernel.protocol import Execution, Kernel
from ctx_kernel.model.connection import Connection
from ctx_kernel.privacy.gate import Gate
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.aliases import Aliases, unaccented
from ctx_kernel.workspace.validation import conforms

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

Effect = Literal[
    "reads",
    "changes session",  # such as the plan
    "reads outside",  # the network, or a file that is not the project's
    "changes kernel",
    "changes notebook",
    "acts outside",
]
NEEDS_APPROVAL: set[Effect] = set(get_args(Effect)) - {"reads", "changes session"}
Replay = Literal[
    "skip",  # the call is left out of the recording
    "repeat",  # it is made again, and its result is neither recorded nor compared
    "compare",  # it is made again, and its result, which the cell shows, is compared
    "as code",  # the Python that it ran is recorded in its place, and compared
    "as task",  # the steps of the sub-agent that it launched are recorded in its place
]

TEXT = {"type": "string", "minLength": 1}
COUNT = {"type": "integer", "minimum": 1}


@dataclass(frozen=True)
class ToolContext:
    """What a tool may use."""

    session: Session
    gate: Gate
    kernel: Kernel
    user: User
    tools: "Registry"
    settings: CtxKernel
    project: Project
    folder: Path | None = None  # A sub-agent's own kernel works in this folder.
    cancelled: threading.Event = field(default_factory=threading.Event)  # It interrupts a thread.
    replaying: bool = False
    and_run: bool = False  # the user has taken a preview's offer to run its cell
    connection: Connection | None = None  # This is None unless a model drives the turn.

    def variables(self) -> dict[str, str]:
        return self.kernel.known_variables(self.session.masks)

    @property
    def cwd(self) -> Path:
        """Where relative paths start. A step may change it, or delete it."""
        try:
            return self.folder or Path.cwd()
        except FileNotFoundError:
            return self.project.root


@dataclass(frozen=True)
class Preview:
    """What one call is about to do, as the user sees it before they approve."""

    text: str
    language: str = "text"
    effect: Effect | None = None  # This overrides the tool's effect for this call.
    cell: str = ""  # the front end's id of the cell that it is about
    offers_run: bool = False  # the user may have that cell run at once
    unsaved: str = ""  # private words to show with the question, and keep out of the notebook


@dataclass(frozen=True)
class Outcome:
    content: list[Block]
    is_error: bool = False
    runs: list[str] = field(default_factory=list)  # the runs that it quotes
    fingerprint: str = ""  # set it if equal results differ in their text, as by an id
    interrupted: bool = False
    extent: Extent = "whole"  # how much of its run it holds
    task: str = ""  # the sub-agent that the call launched
    memories: dict[str, str] = field(default_factory=dict)  # quoted memories' versions, by id
    changes: str = ""  # the text of the block that says what became of the variables
    aside: str = ""  # It follows the result, inside which the user's words would not be trusted.

    @classmethod
    def error(cls, message: str) -> "Outcome":
        return cls(text_blocks(message), is_error=True)

    def as_answer(self, call: str) -> Answered:
        return Answered(
            call,
            self.content,
            self.is_error,
            self.runs,
            self.extent,
            declined=isinstance(self, Declined),
            task=self.task,
            memories=self.memories,
            changes=self.changes,
        )


@dataclass(frozen=True)
class Declined(Outcome):
    """The user did not let the call run."""

    correction: str = ""  # what they asked for instead


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    # It takes a ToolContext, then the input by keyword. Text and outputs are stored as a run; an
    # Outcome is for a short reply, or for what is stored already.
    run: Callable[..., str | Execution | Outcome]
    required: dict[str, Block]
    optional: dict[str, Block] = field(default_factory=dict)
    effect: Effect = "reads"
    core: bool = False  # loaded from the start
    lasting: bool = False  # its results are never cleared
    preview: Callable[..., Preview] | None = None  # called like `run`; a CtxError refuses the call
    foreign_schema: Block | None = None  # stands in for `required` and `optional`
    rewinds: bool = False  # it acts outside the kernel, and keeps what it takes to undo that
    replay: Replay | None = None  # Every tool that leaves state must set this.

    def __post_init__(self) -> None:
        if self.effect not in ("reads", "reads outside") and self.replay is None:
            raise ValueError(f"The tool {self.name} leaves state, so it must say how it replays.")

    def bound(self, owner: object) -> "Tool":
        """Bind a tool whose functions are methods. Unbound, it can be listed with no kernel."""
        preview = self.preview and partial(self.preview, owner)
        return replace(self, run=partial(self.run, owner), preview=preview)

    @property
    def is_repeated(self) -> bool:
        """Whether a replay may call it."""
        return self.replay in ("repeat", "compare", "as code")

    @cached_property
    def aliases(self) -> Aliases:
        own = {
            "type": "object",
            "properties": self.required | self.optional,
            "required": list(self.required),
            "additionalProperties": False,
        }
        return Aliases(self.foreign_schema or own)

    @property
    def schema(self) -> Block:
        """The schema that the model sees. `run` and `preview` get the input with its real keys."""
        return self.aliases.schema

    @cached_property
    def validator(self) -> "Validator":
        from jsonschema.validators import Draft202012Validator, validator_for

        kind = validator_for(self.schema, default=Draft202012Validator)
        # With its default registry it would download whatever a `$ref` names.
        return kind(self.schema, registry=referencing.Registry())

    def problems(self, given: Any) -> list[str]:
        given = self.aliases.aliased(given)
        if self.foreign_schema is None and conforms(given, self.schema):
            return []
        return [
            f"{'.'.join(map(str, error.path)) or 'input'}: {error.message[:200]}"
            for error in islice(self.validator.iter_errors(given), 10)
        ]


def printed(text: str) -> Output:
    return {"output_type": "stream", "name": "stdout", "text": text}


def failure(message: str) -> Output:
    return {"output_type": "error", "ename": "Failed", "evalue": message, "traceback": [message]}


def api_name(name: str) -> str:
    """Make a name that the API accepts: a limited number of ASCII letters, digits and dashes."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", unaccented(name))[:60]


class Registry:
    def __init__(self, tools: Iterable[Tool]) -> None:
        """Where names clash, the later tool gets a number."""
        self._tools: dict[str, Tool] = {}
        for tool in tools:
            name, numbers = api_name(tool.name), count(2)
            while name in self._tools:
                name = f"{api_name(tool.name)}_{next(numbers)}"
            self._tools[name] = tool if name == tool.name else replace(tool, name=name)

    def __iter__(self) -> Iterator[Tool]:
        return iter(self._tools.values())

    def __contains__(self, name: str) -> bool:
        return name in self._tools

    def definitions(self) -> list[Block]:
        return [
            {"name": tool.name, "description": tool.description, "input_schema": tool.schema}
            | ({} if tool.core else {"defer_loading": True})
            for tool in self
        ]

    def lasting(self) -> list[str]:
        return [tool.name for tool in self if tool.lasting]

    def on_demand(self) -> list[Tool]:
        return [tool for tool in self if not tool.core]

    def checked(self, name: str, given: Any) -> Tool:
        if name not in self._tools:
            near = [tool.name for tool in self if tool.core]
            near += get_close_matches(name, self._tools)
            raise CtxError(
                f"There is no tool {name!r}. There are, among others: {', '.join(near)}."
            )
        tool = self._tools[name]
        if problems := tool.problems(given):
            required = tool.schema.get("required", [])
            keys = tool.schema.get("properties", {})
            takes = ", ".join(key if key in required else f"{key} (optional)" for key in keys)
            raise CtxError(f"Nothing ran. {'; '.join(problems)}. Call {name} again with: {takes}.")
        return tool
