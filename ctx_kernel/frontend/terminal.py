"""Terminal IPython, as far as it goes. It has no kernel: whatever it shows, it prints."""

import getpass
import sys
from typing import Any, TextIO

from ctx_kernel import markup
from ctx_kernel.frontend.display import CellUser, Redraw
from ctx_kernel.kernel.tee import Hear

MISSING = (
    "ctx-kernel in a terminal: the agent sees what Python prints, but no plots and no output of "
    "subprocesses. Resume, replay and the sidebar need a notebook."
)


class TerminalTee:
    def __init__(self, shell: Any, hear: Hear) -> None:
        self._shell, self._hear, self._id = shell, hear, ""
        self._streams = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = _Copying(sys.stdout, self), _Copying(sys.stderr, self)

    def request(self, info: Any) -> dict[str, Any]:
        """The running cell, in the shape of a kernel's request."""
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


class PrintingUser(CellUser):
    """Nothing can be redrawn, so a text is printed once it is whole."""

    @property
    def can_answer(self) -> bool:
        return sys.stdin.isatty()

    def ask(self, question: str, secret: bool = False) -> str:
        return getpass.getpass(question) if secret else input(question)

    def stream(self, delta: str) -> None:
        self._text += delta

    def end_stream(self, keep: bool = True) -> None:
        text, self._text = self._text, ""
        if keep and text.strip():
            self.show_text(text)

    def show_answer(self, bundle: markup.Bundle, metadata: dict[str, Any]) -> Redraw:
        return lambda bundle, metadata: None

    def _show(self, bundle: markup.Bundle, final: bool = True) -> None:
        print(markup.printable(bundle["text/plain"]), flush=True)
