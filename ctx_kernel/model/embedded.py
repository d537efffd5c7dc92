"""The embedded server. It works on one request at a time, and slowly.

So the user's requests come first. A side job starts only after a pause, and is postponed as soon
as the user needs the server. The server keeps what each request has read, so none starts over.
"""

import queue
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import anthropic
import httpx2

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Source
from ctx_kernel.model.anthropic_server import AnthropicServer
from ctx_kernel.model.discovery import SHORT_REPLY
from ctx_kernel.model.local import LocalServer
from ctx_kernel.model.protocol import ATTEMPTS, Listener, Reply, Usage
from ctx_kernel.model.worker import IN_SIDE_JOB, Postponed

_PAUSE_SECONDS = 10.0  # This outlasts the gaps within a turn, or between the cells of a Run All.
_POLL_SECONDS = 0.25
_PROGRESS_SECONDS = 1.0


class EmbeddedServer(AnthropicServer):
    embedded = True

    def __init__(self, child: LocalServer) -> None:
        self._child, self._thread = child, threading.local()
        # A proxy from the environment must not come between us and our own child process.
        http = httpx2.Client(trust_env=False, event_hooks={"request": [self._note_socket]})
        patient = httpx2.Timeout(None, connect=10)  # Reading a long prompt takes many minutes.
        super().__init__(
            "anthropic", child.key, base_url=child.url, http_client=http, timeout=patient
        )
        self._urgent: set[object] = set()  # the requests that the user is waiting for
        self._last_used = time.monotonic()

    def describe(self, model: str) -> dict[str, Any]:
        found = super().describe(model)
        name = Path(found.get("model", model)).stem  # A path would be saved with each answer.
        return found | {"model": name, "max_output": SHORT_REPLY}

    def admit(self) -> None:
        if IN_SIDE_JOB.get() and not self._is_idle():
            raise Postponed(until=self._is_idle)

    def ask(
        self,
        body: dict[str, Any],
        source: Source,
        listener: Listener,
        bill: Callable[[Usage], None],
        attempts: int = ATTEMPTS,
    ) -> Reply:
        relay = _Relay(listener)
        send = partial(super().ask, body, source, relay, partial(relay.later, bill), attempts)
        if IN_SIDE_JOB.get():
            return self._watch(send, relay, self.admit)
        self._urgent.add(relay)
        try:
            return self._watch(send, relay, _Progress(self._sdk, body, listener).report)
        finally:
            self._last_used = time.monotonic()
            self._urgent.remove(relay)

    def _is_idle(self) -> bool:
        return not self._urgent and time.monotonic() - self._last_used > _PAUSE_SECONDS

    def _watch(self, send: Callable[[], Reply], relay: "_Relay", poll: Callable[[], None]) -> Reply:
        """The server is silent while it reads, so the request waits on a thread of its own."""
        reply: Future[Reply] = Future()
        sockets: list[socket.socket] = []

        def request() -> None:
            self._thread.sockets = sockets
            try:
                reply.set_result(send())
            except BaseException as error:
                reply.set_exception(error)
            relay.later(lambda: None)

        threading.Thread(target=request, name="ctx-kernel request", daemon=True).start()
        try:
            while not (reply.done() and relay.calls.empty()):
                with suppress(queue.Empty):
                    relay.calls.get(timeout=_POLL_SECONDS)()
                self._require_child()
                poll()
            return reply.result()
        finally:
            relay.abandoned = True
            for each in sockets:  # The server stops work when its client hangs up.
                with suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

    def _require_child(self) -> None:
        if not self._child.running:
            raise CtxError(
                "The local model's process has ended, perhaps for lack of memory. Run the cell "
                "again to restart it, with a smaller local_window if that keeps happening."
            )

    def _note_socket(self, request: httpx2.Request) -> None:
        def trace(event: str, info: dict[str, Any]) -> None:
            if event == "connection.connect_tcp.complete":
                self._thread.sockets.append(info["return_value"].get_extra_info("socket"))

        request.headers["connection"] = "close"  # Each request then has a socket of its own.
        if hasattr(self._thread, "sockets"):
            request.extensions["trace"] = trace


class _Relay(Listener):
    """Hands what it hears to the thread that asked, since only that one may show things."""

    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self.calls: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self.abandoned = False

    def later(self, call: Callable[..., None], *arguments: object) -> None:
        self.calls.put(partial(call, *arguments))

    def text(self, delta: str) -> None:
        self.later(self._listener.text, delta)

    def retrying(self, reason: str, seconds: float) -> None:
        if self.abandoned:
            raise ConnectionAbortedError
        self.later(self._listener.retrying, reason, seconds)

    def has_enough(self, text: str) -> bool:
        return self._listener.has_enough(text)


class _Progress:
    """Reports how far the server has read the part of a request that it had not cached."""

    def __init__(self, sdk: anthropic.Anthropic, body: dict[str, Any], listener: Listener) -> None:
        self._sdk, self._body, self._listener = sdk, body, listener
        self._total = self._shown = 0
        self._due = time.monotonic() + _PROGRESS_SECONDS

    def report(self) -> None:
        if time.monotonic() < self._due:
            return
        self._due = time.monotonic() + _PROGRESS_SECONDS
        with suppress(anthropic.APIError, LookupError):  # The request itself reports any trouble.
            self._total = self._total or self._count()
            [slot] = self._sdk.get("/slots", cast_to=list[Any])
            read = slot["n_prompt_tokens_processed"]
            new = self._total - slot["n_prompt_tokens_cache"]
            if slot["is_processing"] and self._shown != read < new:
                self._shown = read
                self._listener.reading(read, new)

    def _count(self) -> int:
        counted: Any = self._sdk.post("/v1/messages/count_tokens", body=self._body, cast_to=object)
        return int(counted["input_tokens"])
