"""The one comm that every page shares, and a way in while the kernel is busy.

The comm's id is fixed, so a page that was reloaded hears it at once. A comm opened by the page
would have to wait for the running cell, which may itself be waiting for the user.

A request on the comm waits for the running cell too. What cannot wait comes on the control
channel as well, and so overtakes the requests that are still queued.
"""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

Json = dict[str, Any]

VERSION = 4  # of the messages; labextension/src/protocol.ts has their types
URGENT_REQUEST, URGENT_REPLY = "ctx_kernel_request", "ctx_kernel_reply"


class Channel:
    """Stands in for a comm, with what the comm manager needs on both ipykernel 6.17 and 7."""

    comm_id = target_name = "ctx-kernel.sidebar"

    def __init__(
        self, kernel: Any, on_request: Callable[[Json], None], on_urgent: Callable[[Json], None]
    ) -> None:
        """`on_urgent` is called on the control thread, so it must be quick and thread-safe."""
        self.kernel, self._on_request, self._on_urgent = kernel, on_request, on_urgent
        self._urgent: Json | None = None  # the latest urgent message, until the comm repeats it
        self._last_cells: Json | None = None  # the header of the comm's latest list of cells
        self.pages: set[str] = set()  # the connections that have our extension
        self.latest_page = ""  # the one of them that spoke last
        self._status = _BusyStatus(kernel)
        kernel.comm_manager.register_comm(self)
        kernel.control_handlers[URGENT_REQUEST] = self._handle_urgent

    def send(self, **data: Any) -> None:
        # With no parent, so that it is never taken for the running cell's output.
        content = {"comm_id": self.comm_id, "data": {"version": VERSION, **data}}
        self.kernel.session.send(self.kernel.iopub_socket, "comm_msg", content)

    @contextmanager
    def busy(self) -> Iterator[None]:
        """Show the kernel as busy with its current request, which no front end has sent."""
        self.kernel._publish_status("busy", "shell")
        try:
            with self._status:
                yield
        finally:
            self.kernel._publish_status("idle", "shell")

    def handle_msg(self, message: Json) -> None:
        data = message["content"]["data"]
        if data.get("version") == VERSION:
            self.latest_page = message["header"]["session"]
            self.pages.add(self.latest_page)
        if _cells(data) is None:
            with self._status:
                self._on_request(data)
            return
        # A list that was overtaken must not undo the newer one: it may lack a private mark.
        self._last_cells, urgent = message["header"], self._urgent
        if urgent and urgent["content"].get("request") == data.get("request"):
            self._urgent = urgent = None
        if urgent and message["header"]["date"] <= urgent["header"]["date"]:
            data = data | {"arguments": data["arguments"] | {"cells": _cells(urgent["content"])}}
        with self._status:
            self._on_request(data)
            if (latest := self._urgent) and latest is not urgent:  # overtaken just now
                self._on_request(latest["content"])

    def handle_close(self, message: Json) -> None:
        self.kernel.comm_manager.register_comm(self)  # other pages may still need it

    def close(self) -> None:
        self.send(loaded=False)
        self.kernel.comm_manager.unregister_comm(self)
        self.kernel.control_handlers.pop(URGENT_REQUEST, None)
        self._status.close()

    def _handle_urgent(self, stream: Any, identities: list[bytes], message: Json) -> None:
        reply: Json = {"status": "ok"}
        try:
            if not self._is_superseded(message["header"]):
                if _cells(message["content"]) is not None:
                    self._urgent = message
                self._on_urgent(message["content"])
        except Exception as error:  # the kernel would log it into the running cell
            name = type(error).__name__
            reply = {"status": "error", "ename": name, "evalue": str(error), "traceback": []}
        self.kernel.session.send(stream, URGENT_REPLY, reply, message, identities)
        asyncio.get_running_loop().call_soon(self._status.repeat)  # after the kernel's "idle"

    def _is_superseded(self, header: Json) -> bool:
        """An idle kernel may read the same page's later list on the comm first."""
        last = self._last_cells
        return bool(last and last["session"] == header["session"] and last["date"] > header["date"])


def _cells(data: Json) -> object:
    arguments = data.get("arguments")
    return arguments.get("cells") if isinstance(arguments, dict) else None


class _BusyStatus:
    """Repeats "busy" mid-cell, since the kernel says "idle" after every control request."""

    def __init__(self, kernel: Any) -> None:
        self._kernel, self._lock = kernel, threading.Lock()
        self._requests: list[Json] = []  # a stack, since a cell can run another
        self._hooks = {"pre_run_cell": self._begin, "post_run_cell": self._end}
        for event, hook in self._hooks.items():
            kernel.shell.events.register(event, hook)
        content = kernel.get_parent("shell").get("content", {})
        if "code" in content and not content.get("silent"):  # the cell that loads us
            self._begin()

    def __enter__(self) -> None:
        self._begin()

    def __exit__(self, *error: object) -> None:
        self._end()

    def repeat(self) -> None:
        kernel = self._kernel
        with self._lock:  # so that it cannot follow the "idle" that ends the cell
            if self._requests:
                busy = {"execution_state": "busy"}
                kernel.session.send(kernel.iopub_socket, "status", busy, self._requests[0])

    def close(self) -> None:
        for event, hook in self._hooks.items():
            self._kernel.shell.events.unregister(event, hook)

    def _begin(self, info: object = None) -> None:
        self._requests.append(self._kernel.get_parent("shell"))

    def _end(self, result: object = None) -> None:
        with self._lock:
            del self._requests[-1:]  # a blank cell ends without having begun
