"""What sub-agents need from the notebook."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from ctx_kernel.errors import CtxError
from ctx_kernel.kernel.protocol import Kernel


class KernelLost(CtxError):
    """It died, was stopped or cannot be reached, so no further step can run."""


@dataclass(frozen=True)
class TaskSummary:
    """A task as the user sees it."""

    heading: str
    report: str = ""
    diff: str = ""
    remarks: list[str] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)


class ChildKernel(Kernel, Protocol):
    def start(self, folder: str) -> None: ...

    def put(self, name: str, payload: bytes) -> None: ...

    def take(self, name: str) -> bytes: ...

    def close(self) -> None:
        """From any thread. It ends whatever is running."""


class Host(Protocol):
    """Only `new_kernel`, and what `show` returns, may be called from a background thread."""

    def server(self) -> dict[str, str]:
        """The one that the user configured: its url, token and kernel."""

    def new_kernel(self, where: Path | dict[str, str]) -> ChildKernel:
        """In a folder here, or on a server."""

    def pack(self, name: str, remote: bool) -> bytes: ...

    def unpack(self, name: str, payload: bytes, remote: bool, cell: str) -> None:
        """`cell` launched the task, so the change is its turn's."""

    def binding(self, name: str) -> object:
        """What the name stands for in the user's kernel, or None."""

    def show(self, summary: TaskSummary) -> Callable[[TaskSummary], None]:
        """Show it in the running cell. Returns a way to replace it later."""
