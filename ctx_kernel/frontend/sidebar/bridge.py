"""The sidebar's end in the kernel. Until someone looks, it has no thread and reads nothing."""

from typing import TYPE_CHECKING

from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.sidebar.activity import Activity
from ctx_kernel.frontend.sidebar.channel import VERSION, Channel, Json
from ctx_kernel.frontend.sidebar.users import WatchedUser
from ctx_kernel.notebook.cells import cells_on_page
from ctx_kernel.service.loader import Loader

if TYPE_CHECKING:
    from ctx_kernel.frontend.sidebar.watcher import Watcher


class Bridge:
    def __init__(self, loader: Loader) -> None:
        self._loader, self.activity = loader, Activity(loader.shell)
        self._watcher: Watcher | None = None
        self._channel = Channel(loader.shell.kernel, self._answer, self._take_urgently)
        self._channel.send(loaded=True)

    @property
    def watcher(self) -> "Watcher":
        from ctx_kernel.frontend.sidebar.watcher import Watcher

        self._watcher = self._watcher or Watcher(self._loader, self.activity, self._channel)
        return self._watcher

    def user(self) -> CellUser:
        """For a magic to talk to."""
        # In a Run All, a page's request to join waits behind every cell. So a magic that comes
        # from JupyterLab, which alone sends this key, does not wait to be asked.
        shell = self._loader.shell
        if "recordTiming" in (shell.kernel.get_parent().get("metadata") or {}):
            self.watcher.greet(again=False)
        return WatchedUser(shell, self.activity.report)

    def close(self) -> None:
        self.activity.close()
        if self._watcher:
            self._watcher.stop()
        self._channel.close()

    def _answer(self, request: Json) -> None:
        from ctx_kernel.frontend.sidebar.actions import Actions

        actions = Actions(self._loader, self.activity, self.watcher)
        self._channel.send(reply=actions.answer(request))

    def _take_urgently(self, request: Json) -> None:
        """On the control thread, while a turn may be running. The gate acts on it."""
        if (request.get("version"), request.get("action")) == (VERSION, "cells"):
            self._loader.recorder.show_page(cells_on_page(request["arguments"]["cells"]))
