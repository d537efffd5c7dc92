"""Reach a user who has the sidebar, either through a cell or after a button press."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ctx_kernel import markup
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.sidebar.channel import Json
from ctx_kernel.frontend.sidebar.page import LivePage

if TYPE_CHECKING:
    from ctx_kernel.frontend.folding import Role
    from ctx_kernel.user import Choice, Question


class WatchedUser(CellUser):
    """A cell's user, whose sidebar is told what that cell is doing or waiting for."""

    def __init__(
        self,
        shell: Any,
        report: Callable[[Json], None],
        page: LivePage,
        serve_buttons: Callable[[bool], None],
    ) -> None:
        super().__init__(shell)
        self._report_activity, self._page, self._serve_buttons = report, page, serve_buttons

    def ask(self, question: str, secret: bool = False) -> str:
        with self._waiting({"typed": question}):
            return super().ask(question, secret)

    def press(self, question: "Question") -> "Choice | None":
        from ctx_kernel.user import Choice

        if not self._page.is_open:
            return None
        self.finish()
        asked = {
            "id": uuid.uuid4().hex,
            "text": question.text,
            "options": [{"id": each.id, "label": each.label} for each in question.options],
            "takesCorrection": question.takes_correction,
            "shown": markup.visible(question.shown),
            "code": question.shown if question.language == "python" else "",
            "isDiff": question.language == "diff",
            "cell": question.cell,
        }

        def keep_waiting() -> bool:
            self._serve_buttons(False)
            return True

        with self._waiting({"question": asked}):
            reply = self._page.reply_to(str(asked["id"]), keep_waiting) or {}
        offered = {each.id for each in question.options} | {"correction"}
        option = reply["option"] if reply.get("option") in offered else question.options[-1].id
        return Choice(option, str(reply.get("text", "")))

    def between_steps(self) -> None:
        self._serve_buttons(True)

    def show_step(self, title: str, code: str, language: str = "python", run: str = "") -> None:
        super().show_step(title, code, language, run)
        self._report_activity({"line": "Running a step…"})

    def show_status(self, line: str) -> None:
        super().show_status(line)
        self._report_activity({"line": line})

    @contextmanager
    def _waiting(self, asked: Json) -> Iterator[None]:
        self._report_activity({"line": "Waiting for you", **asked})
        try:
            yield
        finally:
            self._report_activity({"line": "Working…"})


class ButtonUser(CellUser):
    """A user who pressed a button, and so has no cell to see things in or to answer from."""

    def __init__(self, shell: Any, report: Callable[[Json], None]) -> None:
        super().__init__(shell)
        self._report_activity = report
        self.told = ""

    @property
    def can_answer(self) -> bool:
        return False

    def show_status(self, line: str) -> None:
        self._report_activity({"line": line})

    def _show(self, bundle: markup.Bundle, role: "Role" = "kept", final: bool = True) -> None:
        if final:
            self.told = f"{self.told}\n{bundle['text/plain']}".strip()
