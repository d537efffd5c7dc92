"""What a run did outside the kernel's variables, however that was seen. This is a stored format."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

Kind = Literal["file", "module", "table", "network", "program"]
Action = Literal[
    "read",
    "created",
    "ensured",  # a table, which was created unless it existed
    "overwritten",
    "appended",  # to a file, or as rows to a table
    "updated",  # in place
    "deleted",  # a file, or rows of a table
    "moved",  # a file, as the user is asked about it. Once that is done, it counts as deleted.
    "dropped",
    "altered",
    "sent",
    "unknown",  # It may have written, as any other program may.
]
IN_MEMORY = ":memory:"


@dataclass(frozen=True)
class Access:
    kind: Kind
    name: str  # an absolute path, a table, a host or a program; empty if private or not known
    action: Action = "read"
    rows: int | None = None  # how many it wrote, if they were counted
    at: float = 0.0  # when it first happened in the run
    database: str = ""  # a table's: an absolute path, IN_MEMORY, or a URL with no credentials
    remote: bool = False  # Others can change it without our seeing.

    @property
    def writes(self) -> bool:
        return self.action != "read"

    @property
    def in_memory(self) -> bool:
        return self.database == IN_MEMORY

    def unnamed(self) -> "Access":
        """What may be kept of it when it comes from private code or data."""
        return replace(self, name="", rows=None, database=IN_MEMORY if self.in_memory else "")


Guard = Callable[[Access], bool]  # It is asked whether a step may go on to make this write.


class WriteDeclined(BaseException):
    """Stops a step before a write. `except Exception` in the step's code does not catch it."""

    def __str__(self) -> str:
        return "This was not allowed, so the step stopped here."
