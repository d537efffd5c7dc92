"""Await a step on the kernel's own event loop, from inside the cell that the loop is running.

The user's tasks, locks and clients belong to that loop and work on no other. The magic has to stay
synchronous, because an async cell is not interrupted promptly. asyncio has no public way to
re-enter a loop, so this turns it by hand, as nest_asyncio does, but patches nothing. Requests from
the front end are held back, in order, so that none runs in the middle of a turn.
"""

import asyncio
import os
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from IPython.core.async_helpers import get_asyncio_loop

_WAKE_SECONDS = 0.1  # a wait with no timeout is deaf to interrupts on Windows
_CLEANUP_SECONDS = 0.5  # for `finally` and `async with`, after an interrupt
_DISPATCHERS = ("shell_main", "dispatch_queue")  # the tasks that run requests in ipykernel 7 and 6


def run(coroutine: Coroutine[Any, Any, None]) -> None:
    pid = os.getpid()
    with _entered_loop() as (loop, cell_task), _turning(loop) as turn:
        waiters = _waiters(cell_task)
        task = loop.create_task(coroutine)
        # Else asyncio logs an interrupt that the task has already raised through the loop.
        task.add_done_callback(lambda _: task.cancelled() or task.exception())
        try:
            while not task.done() and _waiters(cell_task) <= waiters:
                turn()
                if os.getpid() != pid:
                    raise RuntimeError("A forked process cannot use the kernel's event loop.")
        except BaseException:
            if os.getpid() == pid:  # a fork shares the kernel's sockets, so it must not turn
                task.cancel()
                deadline = time.monotonic() + _CLEANUP_SECONDS
                while not task.done() and time.monotonic() < deadline:
                    turn()
            raise
    if not task.done():  # it is not cancelled, since that would cancel the kernel's task too
        raise RuntimeError(
            "This step awaits the task that is running it, so it could never end. "
            "Await only your own tasks, not asyncio.all_tasks()."
        )
    task.result()


def _waiters(task: Any) -> int:
    return len(getattr(task, "_callbacks", None) or ())


@contextmanager
def _entered_loop() -> Iterator[tuple[asyncio.AbstractEventLoop, asyncio.Task[Any] | None]]:
    """Yield the loop to turn, and the task that was running, which is set aside meanwhile."""
    running = asyncio._get_running_loop()
    loop = running or get_asyncio_loop()  # in a terminal, the one that the user's cells await on
    is_foreign = not isinstance(loop, asyncio.BaseEventLoop)
    if is_foreign:  # such as uvloop's, which cannot be turned by hand
        loop = asyncio.SelectorEventLoop()
    if cell_task := asyncio.current_task(running) if running else None:
        asyncio._leave_task(cell_task.get_loop(), cell_task)
    asyncio._set_running_loop(loop)
    try:
        yield loop, cell_task
    finally:
        asyncio._set_running_loop(running)
        if cell_task:
            asyncio._enter_task(cell_task.get_loop(), cell_task)
        if is_foreign:
            loop.close()


@contextmanager
def _turning(loop: Any) -> Iterator[Callable[[], None]]:
    """Yield a function that runs one iteration of the loop."""
    ready, counted = loop._ready, len(loop._ready)
    held: list[asyncio.Handle] = []

    def turn() -> None:
        for handle in [handle for handle in ready.copy() if _must_wait(handle)]:
            held.append(handle)
            ready.remove(handle)
        timer = loop.call_later(_WAKE_SECONDS, lambda: None)
        try:
            loop._run_once()
        finally:
            timer.cancel()

    try:
        yield turn
    finally:
        ready.extendleft(reversed(held))
        # The iteration that runs the cell has counted its callbacks, and will pop that many.
        ready.extendleft(asyncio.Handle(lambda: None, (), loop) for _ in range(counted))


def _must_wait(handle: Any) -> bool:
    task = getattr(handle._callback, "__self__", None)
    if isinstance(task, asyncio.Task) and getattr(task.get_coro(), "__name__", "") in _DISPATCHERS:
        return True
    try:
        handle._context.run(lambda: None)
    except RuntimeError:  # the running cell is in that context, which cannot be entered twice
        return True
    return False
