"""Listen in on what the kernel sends to the front end, without changing it.

Wrapping `Session.send` is the one place that sees every kind of output from every thread.
"""

import json
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TextIO

Hear = Callable[[str, str, dict[str, Any]], None]  # the request's id, a message type, its content


class Tee:
    def __init__(self, kernel: Any, hear: Hear) -> None:
        self._hear, self._pid, self._sending = hear, os.getpid(), threading.local()
        self._kernel = kernel
        self._session, self._send = kernel.session, kernel.session.send
        self._session.send = self._teed_send
        self._iopub, self._send_frames = kernel.iopub_thread, kernel.iopub_thread.send_multipart
        self._iopub.send_multipart = self._teed_frames

    def request(self, info: Any) -> dict[str, Any]:
        """Return the request that the running cell came in."""
        return dict(self._kernel.get_parent())

    def close(self) -> None:
        self._session.send, self._iopub.send_multipart = self._send, self._send_frames

    def _teed_send(self, *args: Any, **kwargs: Any) -> Any:
        self._sending.now = True
        try:
            message = self._send(*args, **kwargs)
        finally:
            self._sending.now = False
        if message and os.getpid() == self._pid:
            with suppress(Exception):  # nothing of ours may break the user's cell
                self._hear(
                    message["parent_header"]["msg_id"], message["msg_type"], message["content"]
                )
        return message

    def _teed_frames(self, frames: list[bytes], *args: Any, **kwargs: Any) -> Any:
        """A forked child's output passes here, already serialised, and not through the session."""
        if not getattr(self._sending, "now", False) and os.getpid() == self._pid:
            with suppress(Exception):
                start = frames.index(b"<IDS|MSG>") + 2
                header, parent, _, content = map(json.loads, frames[start : start + 4])
                self._hear(parent["msg_id"], header["msg_type"], content)
        return self._send_frames(frames, *args, **kwargs)


class TerminalTee:
    """Terminal IPython has no kernel: whatever it shows, it prints."""

    def __init__(self, shell: Any, hear: Hear) -> None:
        self._shell, self._hear, self._id = shell, hear, ""
        self._streams = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = _Copying(sys.stdout, self), _Copying(sys.stderr, self)

    def request(self, info: Any) -> dict[str, Any]:
        """Return the running cell in the shape of a kernel's request."""
        self._id = str(self._shell.execution_count)
        return {"header": {"msg_id": self._id}, "content": {"code": info.raw_cell} if info else {}}

    def copy(self, text: str) -> None:
        self._hear(self._id, "stream", {"name": "stdout", "text": text})

    def close(self) -> None:
        sys.stdout, sys.stderr = self._streams


class _Copying:
    def __init__(self, stream: TextIO, tee: TerminalTee) -> None:
        self._stream, self._tee = stream, tee

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        self._tee.copy(text)
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
