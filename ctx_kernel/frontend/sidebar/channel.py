"""The one comm that every page shares.

Its id is fixed, so a page that was reloaded hears it at once. A comm opened by the page would
have to wait for the running cell, which may itself be waiting for the user.
"""

from collections.abc import Callable
from typing import Any

Json = dict[str, Any]

VERSION = 1  # of the messages; labextension/src/protocol.ts has their types


class Channel:
    """It has what the kernel's comm manager asks of a comm, on ipykernel 6.17 as on 7."""

    comm_id = target_name = "ctx-kernel.sidebar"

    def __init__(self, kernel: Any, on_request: Callable[[Json], None]) -> None:
        self.kernel, self._on_request = kernel, on_request
        kernel.comm_manager.register_comm(self)

    def send(self, **data: Any) -> None:
        # With no parent, so that it is never taken for the running cell's output.
        content = {"comm_id": self.comm_id, "data": {"version": VERSION, **data}}
        self.kernel.session.send(self.kernel.iopub_socket, "comm_msg", content)

    def handle_msg(self, message: Json) -> None:
        self._on_request(message["content"]["data"])

    def handle_close(self, message: Json) -> None:
        self.kernel.comm_manager.register_comm(self)  # other pages may still need it

    def close(self) -> None:
        self.send(loaded=False)
        self.kernel.comm_manager.unregister_comm(self)
