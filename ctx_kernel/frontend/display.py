"""The user, as reached through the cell that is running."""

import threading
import time
from collections.abc import Callable
from typing import Any

from IPython.display import display

from ctx_kernel import markup

Redraw = Callable[[markup.Bundle, dict[str, Any]], None]

_UPDATE_SECONDS = 0.125  # a browser falls behind on much more


class CellUser:
    def __init__(self, shell: Any) -> None:
        self._kernel: Any = getattr(shell, "kernel", None)
        self._draft: Any = None  # the display that the next thing shown replaces
        self._answer: Any = None  # the display of the model's latest words
        self._text = ""
        self._updated_at = 0.0
        self._streaming = threading.RLock()
        self._catch_up: threading.Timer | None = None

    @property
    def can_answer(self) -> bool:
        return bool(self._kernel._allow_stdin)

    def ask(self, question: str, secret: bool = False) -> str:
        self.finish()
        return str((self._kernel.getpass if secret else self._kernel.raw_input)(question))

    def stream(self, delta: str) -> None:
        with self._streaming:
            self._text += delta
            if not delta or time.monotonic() - self._updated_at > _UPDATE_SECONDS:
                self._show_stream()
            elif not self._catch_up:  # else a stalled stream would leave its last words unshown
                self._catch_up = threading.Timer(2 * _UPDATE_SECONDS, self._show_late)
                self._catch_up.start()

    def end_stream(self, keep: bool = True) -> None:
        with self._streaming:
            text, self._text, self._updated_at = self._text, "", 0.0
        if keep and text.strip():
            self._show(markup.prose(text), final=False)
            self._answer, self._draft = self._draft, None

    def show_answer(self, bundle: markup.Bundle, metadata: dict[str, Any]) -> Redraw:
        """In place of the model's latest words, if it has just streamed them."""
        if not self._answer:
            self._show(bundle, final=False)
            self._answer, self._draft = self._draft, None
        handle, self._answer = self._answer, None

        def redraw(bundle: markup.Bundle, metadata: dict[str, Any]) -> None:
            handle.update(bundle, raw=True, metadata=metadata)

        redraw(bundle, metadata)
        return redraw

    def show_code(self, title: str, code: str, language: str = "python") -> None:
        self._show(markup.code(title, code, language))

    def show_status(self, line: str) -> None:
        self._show(markup.remark(line), final=False)

    def show_text(self, text: str) -> None:
        self._show({"text/plain": text})

    def tell(self, line: str) -> None:
        self._show(markup.remark(line))

    def show(self, bundle: markup.Bundle) -> None:
        self._show(bundle)

    def finish(self) -> None:
        """Leave no status behind."""
        self.end_stream()
        if self._draft:
            self._show({"text/plain": "", "text/html": ""})

    def _show_stream(self) -> None:
        self._show(markup.prose(self._text), final=False)
        self._updated_at = time.monotonic()

    def _show_late(self) -> None:
        """On the timer's thread, which may update a display but not make one."""
        with self._streaming:
            self._catch_up = None
            if self._text and self._draft:
                self._show_stream()

    def _show(self, bundle: markup.Bundle, final: bool = True) -> None:
        if self._draft:
            self._draft.update(bundle, raw=True)
        else:
            self._draft = display(bundle, raw=True, display_id=not final or None)
        if final:
            self._draft = None
