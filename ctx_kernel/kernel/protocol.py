"""What a workspace needs of the place where code runs."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from ctx_kernel.journal.accesses import Guard
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.records import Traced
from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.snapshots.delta import Delta
from ctx_kernel.kernel.snapshots.stack import Snapshots
from ctx_kernel.session.masks import Masks


@dataclass(frozen=True)
class Execution:
    outputs: Iterable[Output]  # read once; it may be far larger than memory should hold
    interrupted: bool = False
    changes: list[VariableChange] = field(default_factory=list)
    inspects: str = ""  # the variable that it profiles, if any
    trace: Traced | None = None
    warning: str = ""  # for the user


class Kernel(Protocol):
    """Only the notebook's own kernel watches its state. Any other keeps the defaults below."""

    sees_writes: bool = False  # whether it can stop a step before a write

    @property
    def cell_started(self) -> float:
        """When the running cell began, which tells its steps from those of its earlier runs."""
        return 0.0

    @cached_property
    def snapshots(self) -> Snapshots:
        """The earlier states that a rewind goes back to."""
        return Snapshots({}, dict, lambda: 0)

    def restore(self, deltas: list[Delta]) -> tuple[Delta, list[VariableChange], dict[str, str]]:
        """Undo the deltas. Return their inverse, what came back, and why the rest did not."""
        return self.snapshots.undo(deltas)

    def run(self, code: str) -> Execution: ...

    def guarded(self, guard: Guard) -> AbstractContextManager[None]:
        """Have the code that runs in this block ask `guard` before each write."""
        return nullcontext()

    def variables(self) -> dict[str, str]:
        """Map each variable's name to a line that describes it."""

    def known_variables(self, masks: Masks) -> dict[str, str]:
        """Describe the variables for a model: add small values, and mask what is private."""
        described = self.variables()
        shown = {name: f"{described[name]} = {text}" for name, text in self.small_values().items()}
        return masks.variables(described | shown)

    def inspect(self, code: str) -> Execution:
        """Run code of ours that changes nothing."""
        return self.run(code)

    def small_values(self) -> dict[str, str]:
        """Map names to their values as code, for small values that have no private origin."""
        return {}

    def would_change(self, code: str) -> list[str]:
        """Name the user's variables that the code looks set to change."""
        return []

    def file_versions(self) -> dict[str, str]:
        """Look again at the files that runs have named, and map their labels to their versions."""
        return {}

    def changing_file(self, path: Path) -> AbstractContextManager[None]:
        """A rewind undoes what the block does to this file."""
        return nullcontext()

    def acted_outside(self, name: str) -> None:
        """Note that this tool or function may have done something that no rewind can undo."""
        return
