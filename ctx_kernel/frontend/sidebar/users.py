"""The user, in the two ways that the sidebar meets them."""

from collections.abc import Callable
from typing import Any

from ctx_kernel import markup
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.sidebar.channel import Json


class WatchedUser(CellUser):
    """Reached through a cell, with a report of what that cell is doing or waiting for."""

    def __init__(self, shell: Any, report: Callable[[Json], None]) -> None:
        super().__init__(shell)
        self._report_activity = report
        self._last_step: tuple[str, str, str] | None = None

    def ask(self, question: str, secret: bool = False) -> str:
        code = markup.code(*self._last_step)["text/plain"] if self._last_step else ""
        self._report_activity({"line": "Waiting for you", "question": question, "code": code})
        try:
            return super().ask(question, secret)
        finally:
            self._report_activity({"line": "Working…"})

    def show_code(self, title: str, code: str, language: str = "python") -> None:
        super().show_code(title, code, language)
        self._last_step = title, code, language
        self._report_activity({"line": f"Running {title}…"})

    def show_status(self, line: str) -> None:
        super().show_status(line)
        self._last_step = None
        self._report_activity({"line": line})


class ButtonUser(WatchedUser):
    """Has pressed a button, so has no cell to be shown things in, or to answer from."""

    def __init__(self, shell: Any, report: Callable[[Json], None]) -> None:
        super().__init__(shell, report)
        self.told = ""

    @property
    def can_answer(self) -> bool:
        return False

    def _show(self, bundle: markup.Bundle, final: bool = True) -> None:
        if final:
            self.told = f"{self.told}\n{bundle['text/plain']}".strip()
