"""All that the agent needs from the world: a kernel to work in and a user to work for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol

from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.records import Traced


@dataclass(frozen=True)
class Change:
    """What became of one variable."""

    name: str
    kind: Literal["new", "rebound", "changed", "deleted"]
    what: str  # such as "1,338 → 47 rows"
    values: str = ""  # such as "3 → 4", if they are small and not private
    only_adds: bool = False  # columns, so that what was read from it still holds
    part: int = 0  # the id of what changed, if that is inside the variable


@dataclass(frozen=True)
class Execution:
    outputs: Iterable[Output]  # read once; it may be far larger than memory should hold
    interrupted: bool = False
    changes: list[Change] = field(default_factory=list)
    inspects: str = ""  # the variable of which it is a profile
    trace: Traced | None = None
    warning: str = ""  # for the user


class Kernel(Protocol):
    """Only the notebook's own kernel keeps track of its state. Any other inherits these bodies."""

    def run(self, code: str) -> Execution: ...

    def variables(self) -> dict[str, str]:
        """Each live name with a line about it."""

    def inspect(self, code: str) -> Execution:
        """Run code of ours that changes nothing."""
        return self.run(code)

    def small_values(self) -> dict[str, str]:
        """By name, those that owe nothing to what is private."""
        return {}

    def would_change(self, code: str) -> list[str]:
        """The user's variables that the code looks set to change."""
        return []

    def file_written(self, path: Path, old: bytes | None) -> None:
        return None

    def acted_outside(self, name: str) -> None:
        """A tool or a function of this name may have done what no rewind can undo."""
        return


@dataclass(frozen=True)
class Option:
    id: str
    label: str  # of its button
    typed: tuple[str, ...] = ()  # what stands for it; "yes" and "no" have words of their own


@dataclass(frozen=True)
class Question:
    text: str
    options: list[Option]  # the last does no harm, and is taken if there is no answer
    how_to_type: str = ""
    takes_correction: bool = False
    shown: str = ""  # the step or the diff that it is about
    language: str = "text"
    cell: str = ""  # the front end's id of the cell to ask at, if not the running one


@dataclass(frozen=True)
class Answer:
    option: str  # an option's id, or "correction"
    text: str = ""  # the correction, or the code as the user edited it


class User(Protocol):
    @property
    def can_answer(self) -> bool: ...

    def ask(self, question: str, secret: bool = False) -> str: ...

    def press(self, question: Question) -> Answer | None:
        """None if there are no buttons here."""
        return None

    def between_steps(self) -> None:
        """Now the conversation may be changed, as by a button that was pressed meanwhile."""
        return

    def stream(self, delta: str) -> None:
        """Show more of the model's text. An empty delta marks a pause: hold nothing back."""

    def end_stream(self, keep: bool = True) -> None: ...

    def show_code(self, title: str, code: str, language: str = "python") -> None: ...

    def show_step(self, title: str, code: str, language: str = "python", run: str = "") -> None:
        """What is about to run. It is folded away when the turn ends."""
        self.show_code(title, code, language)

    def strike_step(self, why: str) -> None:
        """The step that was shown last did not run."""
        self.tell(why)

    def note(self, line: str) -> None:
        """Like `tell`, for what is folded away with the steps."""
        self.tell(line)

    def show_status(self, line: str) -> None:
        """Show a line until there is something else to show."""

    def tell(self, line: str) -> None: ...
