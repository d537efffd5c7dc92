"""One thread that reads the state a few times a second, and passes on what has changed."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.sidebar.activity import Activity
from ctx_kernel.frontend.sidebar.channel import Channel, Json
from ctx_kernel.frontend.sidebar.state import Reader
from ctx_kernel.frontend.sidebar.users import ButtonUser
from ctx_kernel.service.loader import Loader

_SHORTEST_REST, _LONGEST_REST = 0.2, 2.0
_REST_PER_WORK = 20  # so a long session gets rarer updates, and not a slower agent
_PULSE_SECONDS = 1.0


def changes(old: Json, new: Json) -> Json:
    """A JSON merge patch (RFC 7386): null removes a key, so the state itself holds no null."""
    patch: Json = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if (was := old.get(key)) is not value and was != value:
            nested = isinstance(was, dict) and isinstance(value, dict)
            patch[key] = changes(was, value) if nested else value  # type: ignore[arg-type]
    return patch


class Watcher:
    def __init__(self, loader: Loader, activity: Activity, channel: Channel) -> None:
        self._loader, self._activity, self._channel = loader, activity, channel
        self.reader = Reader(loader, activity)
        activity.on_report = self._on_report
        self._cells_seen: object = None
        self._on_change: Callable[[Json], None] = lambda state: None
        self._state: Json = {}
        self._revision = 0
        self._sent_at = 0.0
        self._has_page = self._owes_snapshot = self._stopped = False
        self._wake = threading.Event()
        threading.Thread(target=self._watch, name="ctx-kernel sidebar", daemon=True).start()

    def greet(self, again: bool) -> None:
        """Send the whole state, and from then on its changes."""
        if again or not self._has_page:
            self._owes_snapshot = True
        self.hurry()

    def follow(self, on_change: Callable[[Json], None]) -> Json:
        """Return the state as it is now, and pass each later state whole to `on_change`."""
        self.reader.memories.expire()
        state, self._on_change = self._read(), on_change
        self._wake.set()
        return state

    def hurry(self) -> None:
        self.reader.memories.expire()
        self._wake.set()

    def stop(self) -> None:
        self._stopped = True
        self._wake.set()

    def _on_report(self) -> None:
        self.reader.read_variables()
        if "question" in self._activity.magic or "question" in self._state.get("activity", {}):
            self._wake.set()

    def _watch(self) -> None:
        self._wake.wait()
        while not self._stopped:
            self._wake.clear()
            began = time.thread_time()
            with suppress(Exception):  # the kernel may be closing its sockets
                self._notice_cells()
                self._pass_on(self._read())
            rest = (time.thread_time() - began) * _REST_PER_WORK
            self._wake.wait(min(max(rest, _SHORTEST_REST), _LONGEST_REST))

    def _notice_cells(self) -> None:
        activity = self._activity
        is_idle = not (activity.user_is_working or activity.magic)
        now = activity.cell_ended_at, self._loader.recorder.page
        if is_idle and self._cells_seen != now:
            self._cells_seen = now
            self._loader.shell.kernel.io_loop.add_callback(self._after_cells)

    def _after_cells(self) -> None:
        """This runs on the kernel's own thread, once that is idle."""
        if self._activity.cell_ended_at is None or self._activity.magic:  # a cell is awaiting
            return
        if not (sources := self._loader.recorder.observer.sources).is_slow:
            sources.refresh()
        if service := self._loader.service:
            user = ButtonUser(self._loader.shell, lambda activity: None)
            with suppress(CtxError):  # the next magic meets it again, and has a cell to say it in
                service.review_answers(user)
            for line in user.told.splitlines():
                service.hold_news(line)
        self.reader.read_variables()
        self._wake.set()

    def _read(self) -> Json:
        try:
            return self.reader.read()
        except Exception as error:  # shown in the sidebar, since a thread must not print in a cell
            return self._state | {"trouble": str(error) or repr(error)}

    def _pass_on(self, state: Json) -> None:
        patch, self._state = changes(self._state, state), state
        self._revision += bool(patch)
        if patch:
            self._on_change(state)
        if self._owes_snapshot:
            self._has_page, self._owes_snapshot = True, False
            self._send(snapshot=state)
        elif patch:
            self._send(patch=patch)
        if state.get("activity") and time.monotonic() - self._sent_at > _PULSE_SECONDS:
            # A page that was reloaded during a turn cannot ask for the state until the turn ends.
            self._sent_at = time.monotonic()
            needed = ("activity", "always", "isShared", "meter", "unrecorded")
            self._send(pulse={key: state[key] for key in needed if key in state})

    def _send(self, **data: Json) -> None:
        if self._has_page:
            self._channel.send(revision=self._revision, **data)
