"""Make an interrupt wait while we do work that must not be left half done."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_PATIENCE_SECONDS = 5  # After this, another interrupt gets through, in case the work hangs.


class Waiting:
    """The interrupt that is waiting, if there is one."""

    def __init__(self) -> None:
        self._since: float | None = None

    def take(self) -> bool:
        """Say whether an interrupt came. If so, acting on it is now up to the caller."""
        came, self._since = self._since is not None, None
        return came

    def note(self, *_: object) -> None:
        if self._since is None:
            self._since = time.monotonic()
        elif time.monotonic() - self._since > _PATIENCE_SECONDS:
            self._since = None
            raise KeyboardInterrupt


@contextmanager
def deferred() -> Iterator[Waiting]:
    """An interrupt that nobody takes is delivered as the block ends."""
    waiting = Waiting()
    on_main_thread = threading.current_thread() is threading.main_thread()
    earlier = signal.signal(signal.SIGINT, waiting.note) if on_main_thread else None
    try:
        yield waiting
    finally:
        if earlier is not None:
            signal.signal(signal.SIGINT, earlier)
        if waiting.take():
            signal.raise_signal(signal.SIGINT)
