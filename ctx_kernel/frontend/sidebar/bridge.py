"""The sidebar's foothold in the kernel. Until someone looks, it has no thread and reads nothing."""

import time
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.sidebar.channel import Channel, Json
from ctx_kernel.frontend.sidebar.users import WatchedUser
from ctx_kernel.kernel.recorder import Recorder

if TYPE_CHECKING:
    from ctx_kernel.frontend.magics import AgentMagics
    from ctx_kernel.frontend.sidebar.watcher import Watcher

_QUIET_SECONDS = 0.2  # longer than the gap between two cells of a Run All


class Bridge:
    def __init__(self, shell: Any, magics: "AgentMagics", recorder: Recorder) -> None:
        self.shell, self.magics, self.recorder = shell, magics, recorder
        self.activity: Json = {}  # what a magic is doing; empty when none is running
        self.cell_ended_at: float | None = None  # None while a cell runs
        self.channel = Channel(shell.kernel, self._answer, lambda request: None)
        self._hooks = {"pre_run_cell": self._cell_began, "post_run_cell": self._cell_ended}
        for event, hook in self._hooks.items():
            shell.events.register(event, hook)
        self._cell_ended()
        self.channel.send(loaded=True)

    @cached_property
    def watcher(self) -> "Watcher":
        from ctx_kernel.frontend.sidebar.watcher import Watcher

        return Watcher(self)

    @property
    def user_is_working(self) -> bool:
        """Their own cells are running, and should have the processor to themselves."""
        ended = self.cell_ended_at
        return not self.activity and (ended is None or time.monotonic() - ended < _QUIET_SECONDS)

    def user(self) -> CellUser:
        """For a magic to talk to."""
        # In a Run All, a page's request to join waits behind every cell. So a magic that comes
        # from JupyterLab, which alone sends this key, does not wait to be asked.
        if "recordTiming" in (self.shell.kernel.get_parent().get("metadata") or {}):
            self.watcher.greet(again=False)
        return WatchedUser(self.shell, self.report)

    def report(self, activity: Json) -> None:
        """Called between a magic's steps, when no code is changing the variables."""
        self.activity = activity
        if "watcher" in vars(self):
            self.watcher.reader.read_variables()

    def close(self) -> None:
        for event, hook in self._hooks.items():
            self.shell.events.unregister(event, hook)
        if "watcher" in vars(self):
            self.watcher.stop()
        self.channel.close()

    def _answer(self, request: Json) -> None:
        from ctx_kernel.frontend.sidebar import actions

        self.channel.send(reply=actions.answer(self, request))

    def _cell_began(self, info: object = None) -> None:
        self.cell_ended_at = None

    def _cell_ended(self, result: object = None) -> None:
        self.cell_ended_at = time.monotonic()
