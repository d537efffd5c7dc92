"""Ask the page that ran the current cell, while that cell keeps the kernel busy.

An order goes out on the comm. The reply comes on the stdin channel, as the answer to `input()`
would: the kernel's own thread can read that, gateways pass it, and a reloaded page can send it.
"""

import json
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.sidebar.channel import Channel, Json
from ctx_kernel.kernel.displays import page_of
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.notebook.cells import cells_on_page

_POLL_MS = 50
_REPEAT_SECONDS = 1.0  # the page may be reloading
_ATTEMPTS = 30


class LivePage:
    def __init__(self, shell: Any, channel: Channel, recorder: Recorder) -> None:
        self._shell, self._channel, self._recorder = shell, channel, recorder

    @property
    def is_open(self) -> bool:
        return page_of(self._shell) in self._channel.pages and bool(self._shell.kernel._allow_stdin)

    def request(self, action: str, **given: Any) -> Json:
        order = {"id": uuid.uuid4().hex, "page": page_of(self._shell), "action": action, **given}
        for _ in range(_ATTEMPTS):
            self._channel.send(order=order)
            in_time = partial(_is_before, time.monotonic() + _REPEAT_SECONDS)
            if reply := self.reply_to(order["id"], in_time):
                self._recorder.show_page(cells_on_page(reply["cells"]))
                if reply.get("error"):
                    raise CtxError(reply["error"])
                return reply
        raise CtxError(
            "The notebook's page does not answer, so its cells were left as they are. "
            "It has to be open in JupyterLab."
        )

    def reply_to(self, id: str, keep_waiting: Callable[[], bool]) -> Json | None:
        kernel = self._shell.kernel
        while keep_waiting():
            if kernel.stdin_socket.poll(_POLL_MS):
                _, message = kernel.session.recv(kernel.stdin_socket)
                with suppress(ValueError, LookupError, TypeError):  # something typed too late
                    reply: Json = json.loads(message["content"]["value"])
                    if reply["to"] == id:
                        return reply
        return None


def _is_before(deadline: float) -> bool:
    return time.monotonic() < deadline
