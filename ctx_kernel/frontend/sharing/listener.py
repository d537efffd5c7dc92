"""Take calls from `ctx-kernel mcp`, one on each connection, and report on them until they end."""

import _thread
import atexit
import os
import secrets
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from multiprocessing import AuthenticationError, connection
from typing import Any

from ctx_kernel.context.items import text_blocks
from ctx_kernel.outside.addresses import Address, receive, send
from ctx_kernel.outside.tools import LEAVE

_REPORT_SECONDS = 0.25
_QUEUED = "Waiting for the user's cell to finish"
_CLOSED = "The user has stopped sharing this notebook. Do not try to reach it another way."


@dataclass(eq=False)
class OutsideCall:
    sender: str  # an id of the process that sent it
    agent: str
    tool: str
    given: dict[str, Any]
    is_cancelled: bool = False
    reply: dict[str, Any] = field(default_factory=dict)
    has_ended: threading.Event = field(default_factory=threading.Event)

    def answer(self, content: list[dict[str, Any]], is_error: bool) -> None:
        """Only the first answer counts, so no result leaves after sharing has ended."""
        self.reply = self.reply or {"content": content, "isError": is_error}
        self.has_ended.set()


class CallListener:
    def __init__(
        self, notebook: str, on_call: Callable[[], None], doing: Callable[[], str]
    ) -> None:
        """`doing` says what the running call is at. Both functions are called on other threads."""
        self._on_call, self._doing, secret = on_call, doing, secrets.token_hex()
        self._socket = connection.Listener(authkey=secret.encode(), backlog=16)
        self._address = Address(notebook, self._socket.address, secret, os.getpid())
        self._address.publish()
        self._lock, self._waiting = threading.RLock(), deque[OutsideCall]()
        self._running: OutsideCall | None = None
        self.is_closed = False
        atexit.register(self.close)
        threading.Thread(target=self._accept, name="ctx-kernel sharing", daemon=True).start()

    def rename(self, notebook: str) -> None:
        with self._lock:
            if not self.is_closed and notebook != self._address.notebook:
                self._address = replace(self._address, notebook=notebook)
                self._address.publish()

    def take(self) -> OutsideCall | None:
        with self._lock:
            self._running = self._waiting.popleft() if self._waiting else None
            return self._running

    @contextmanager
    def interruptible(self, call: OutsideCall) -> Iterator[None]:
        """Let the agent or the user interrupt the block. An idle kernel ignores the signal."""
        is_inside = False

        def interrupt(*_: object) -> None:
            if is_inside:
                raise KeyboardInterrupt

        earlier = signal.signal(signal.SIGINT, interrupt)
        try:
            is_inside = True
            if call.is_cancelled:
                raise KeyboardInterrupt
            yield
        finally:
            is_inside = False
            with self._lock:  # After this no signal is sent, so none can reach the user's cell.
                self._running = None
            signal.signal(signal.SIGINT, earlier)

    def close(self) -> None:
        """Any thread may call this."""
        with self._lock:
            if self.is_closed or os.getpid() != self._address.pid:
                return
            self.is_closed = True
            self._address.withdraw()
            for call in filter(None, [*self._waiting, self._running]):
                call.answer(text_blocks(_CLOSED), True)
                self._cancel(call)
        atexit.unregister(self.close)
        with suppress(OSError):  # Only a connection wakes the thread that waits for one.
            connection.Client(self._address.socket).close()

    def _accept(self) -> None:
        with self._socket:
            while not self.is_closed:
                with suppress(AuthenticationError, EOFError, ConnectionError):
                    accepted = self._socket.accept()
                    threading.Thread(target=self._attend, args=[accepted], daemon=True).start()

    def _attend(self, peer: connection.Connection) -> None:
        with peer, suppress(OSError, EOFError):
            call = OutsideCall(**receive(peer))
            with self._lock:
                if self.is_closed:
                    call.answer(text_blocks(_CLOSED), True)
                else:
                    self._waiting.append(call)
            self._on_call()
            try:
                while not call.has_ended.wait(_REPORT_SECONDS):
                    if peer.poll() and receive(peer)["cancel"]:
                        self._cancel(call)
                    send(peer, progress=_QUEUED if call in self._waiting else self._doing())
            except (OSError, EOFError):  # The agent has exited.
                if call.tool != LEAVE:
                    self._cancel(call)
            send(peer, **call.reply)

    def _cancel(self, call: OutsideCall) -> None:
        with self._lock:
            call.is_cancelled = True
            if call in self._waiting:
                self._waiting.remove(call)
                call.answer(text_blocks("Cancelled before it began."), True)
            elif call is self._running and hasattr(signal, "pthread_kill"):
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            elif call is self._running:
                _thread.interrupt_main()
