"""The kernel's end for the sidebar and for outside agents. Until one is used, it has no thread."""

from collections import deque
from typing import TYPE_CHECKING

from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.sidebar.activity import Activity
from ctx_kernel.frontend.sidebar.channel import VERSION, Channel, Json
from ctx_kernel.frontend.sidebar.page import LivePage
from ctx_kernel.frontend.sidebar.users import WatchedUser
from ctx_kernel.notebook.cells import cells_on_page
from ctx_kernel.service.loader import Loader

if TYPE_CHECKING:
    from ctx_kernel.frontend.sharing.host import Host
    from ctx_kernel.frontend.sidebar.watcher import Watcher

_THREAD_SAFE = ("read", "report", "revoke", "cancel", "unshareKernel")


class Bridge:
    def __init__(self, loader: Loader) -> None:
        self._loader, self.activity = loader, Activity(loader.shell)
        self._watcher: Watcher | None = None
        self.host: Host | None = None  # once the kernel has been shared
        self._channel = Channel(loader.shell.kernel, self._answer, self._take_urgently)
        loader.page = self._page = LivePage(loader.shell, self._channel, loader.recorder)
        self._waiting: deque[Json] = deque()  # buttons pressed during a turn
        self._taken: dict[object, object] = {}  # by id, since a request may come on two channels
        self._channel.send(loaded=True)

    @property
    def watcher(self) -> "Watcher":
        from ctx_kernel.frontend.sidebar.watcher import Watcher

        self._watcher = self._watcher or Watcher(self._loader, self.activity, self._channel)
        return self._watcher

    def user(self) -> CellUser:
        """Return the user that a magic talks to."""
        # In a Run All, a page's request to join waits behind every cell. So a magic that comes
        # from JupyterLab, which alone sends this key, does not wait to be asked.
        shell = self._loader.shell
        if "recordTiming" in (shell.kernel.get_parent().get("metadata") or {}):
            self.watcher.greet(again=False)
        return WatchedUser(shell, self.activity.report, self._page, self._serve_waiting)

    def share(self) -> str:
        """Open the kernel to outside agents. The service must be ready."""
        from ctx_kernel.frontend.sharing.host import Host

        self.host = self.host or Host(self._loader, self.activity, self._channel, self.user)
        return self.host.share()

    def unshare(self) -> str:
        """Any thread may call this."""
        if self.host:
            self.host.unshare()
        return "No outside agent can reach this notebook now."

    def close(self) -> None:
        if self.host:
            self.host.end_turn("the extension was unloaded")
            self.host.unshare()
        self.activity.close()
        if self._watcher:
            self._watcher.stop()
        self._channel.close()

    def _answer(self, request: Json) -> None:
        from ctx_kernel.frontend.sidebar.actions import Actions

        mark = object()
        is_first = self._taken.setdefault(request.get("request"), mark) is mark
        if is_first or request.get("action") == "cells":  # the channel may send those again
            actions = Actions(self._loader, self.activity, self.watcher, self)
            self._channel.send(reply=actions.answer(request))
            if self.host and request.get("action") == "rename":
                self.host.follow_rename()

    def _take_urgently(self, request: Json) -> None:
        """This runs on the control thread, while a turn may be running."""
        action = request.get("action") if request.get("version") == VERSION else None
        if action == "cells":  # The gate's next check erases what has become private.
            self._loader.recorder.show_page(cells_on_page(request["arguments"]["cells"]))
        elif action in _THREAD_SAFE:
            self._answer(request)
        elif action and self.activity.magic:
            self._waiting.append(request)

    def _serve_waiting(self, between_steps: bool) -> None:
        """Answer waiting buttons on the kernel's thread. Compacting must wait for a step to end."""
        for request in [self._waiting.popleft() for _ in range(len(self._waiting))]:
            if between_steps or request["action"] != "compact":
                self._answer(request)
            else:
                self._waiting.append(request)
