"""What the kernel is doing, for the sidebar to show and to keep out of the way of."""

import time
from collections.abc import Callable
from typing import Any

from ctx_kernel.frontend.sidebar.channel import Json

_QUIET_SECONDS = 0.2  # longer than the gap between two cells of a Run All


class Activity:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.magic: Json = {}  # what the running magic is doing, or empty
        self.cell_ended_at: float | None = time.monotonic()  # None while a cell runs
        self.is_shared = False  # with outside agents
        self.on_report: Callable[[], None] = lambda: None
        self._hooks = {"pre_run_cell": self._cell_began, "post_run_cell": self._cell_ended}
        for event, hook in self._hooks.items():
            shell.events.register(event, hook)

    @property
    def user_is_working(self) -> bool:
        """Whether the user's own cells are running, and should have the processor to themselves."""
        ended = self.cell_ended_at
        return not self.magic and (ended is None or time.monotonic() - ended < _QUIET_SECONDS)

    def report(self, magic: Json) -> None:
        """Say what a magic is doing. Call this only between steps, when no variable is changing."""
        header = self._shell.kernel.get_parent("shell").get("header", {})
        # A page that is reloaded takes over the outputs of the request that it had sent.
        self.magic = magic | {
            "request": header.get("msg_id", ""),
            "page": header.get("session", ""),
        }
        self.on_report()

    def end_report(self) -> None:
        """End the report of work that ran in no cell, and have it reviewed as a cell's would be."""
        self.magic = {}
        if self.cell_ended_at:
            self.cell_ended_at = time.monotonic()

    def close(self) -> None:
        for event, hook in self._hooks.items():
            self._shell.events.unregister(event, hook)

    def _cell_began(self, info: object = None) -> None:
        self.cell_ended_at = None

    def _cell_ended(self, result: object = None) -> None:
        self.cell_ended_at = time.monotonic()
