"""The one worker thread for side jobs. They never print or touch the user's namespace."""

import queue
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import ContextVar

from ctx_kernel.privacy.gate import Outdated

IN_SIDE_JOB = ContextVar("in_side_job", default=False)
_POLL_SECONDS = 0.25


class Postponed(Exception):
    """The user needs a server that does one thing at a time. The job waits for `until`."""

    def __init__(self, until: Callable[[], bool]) -> None:
        super().__init__("The server is needed for the user's turn.")
        self.until = until


class Worker:
    """Unlike an executor's threads, this one does not hold up the kernel's shutdown."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[], None], Future[None]]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, name="ctx-kernel", daemon=True)
        self.news: queue.SimpleQueue[str] = queue.SimpleQueue()  # lines for the user's next turn

    def submit(self, name: str, job: Callable[[], object]) -> Future[None]:
        def reported() -> None:
            try:
                _run_to_end(job)
            except Exception as error:
                reason = str(error).partition("\n")[0] or repr(error)
                self.news.put(f"{name} failed in the background. {reason}")

        done: Future[None] = Future()
        self._jobs.put((reported, done))
        if not self._thread.is_alive():
            self._thread.start()
        return done

    def _work(self) -> None:
        IN_SIDE_JOB.set(True)
        while True:
            job, done = self._jobs.get()
            job()
            done.set_result(None)


def _run_to_end(job: Callable[[], object]) -> None:
    """A job that was postponed or overtaken starts again, from the session as it is now."""
    while True:
        try:
            job()
            return
        except Outdated:
            pass
        except Postponed as postponed:
            while not postponed.until():
                time.sleep(_POLL_SECONDS)
