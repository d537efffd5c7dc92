"""Stand-ins for the user in a sub-agent's turn. Each step calls one, so they also cancel it."""

import threading

from ctx_kernel.errors import CtxError
from ctx_kernel.plugins.subagents.task_log import as_steps
from ctx_kernel.user import Choice, Question, User


class Unattended(User):
    """A background task shows nothing, since its output would land in whichever cell is running."""

    def __init__(self, cancelled: threading.Event) -> None:
        self._cancelled = cancelled

    @property
    def can_answer(self) -> bool:
        return False

    def ask(self, question: str, secret: bool = False) -> str:
        raise CtxError(f"A background agent has nobody to ask: {question}")

    def stream(self, delta: str) -> None:
        self._stop_if_cancelled()

    def end_stream(self, keep: bool = True) -> None:
        pass

    def show_code(self, title: str, code: str, language: str = "python") -> None:
        self._stop_if_cancelled()

    def show_status(self, line: str) -> None:
        self._stop_if_cancelled()

    def tell(self, line: str) -> None:
        self._stop_if_cancelled()

    def _stop_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise KeyboardInterrupt


class Relayed(Unattended):
    """A foreground task shows its steps under its name, and its words only in its report."""

    def __init__(self, cancelled: threading.Event, user: User, name: str) -> None:
        super().__init__(cancelled)
        self._user, self._name = user, name

    @property
    def can_answer(self) -> bool:
        return self._user.can_answer

    def ask(self, question: str, secret: bool = False) -> str:
        return self._user.ask(question, secret)

    def press(self, question: Question) -> Choice | None:
        return self._user.press(question)

    def show_step(self, title: str, code: str, language: str = "python", run: str = "") -> None:
        self._stop_if_cancelled()
        self._user.show_step(f"{self._name}, {as_steps(title)}", code, language)

    def strike_step(self, why: str) -> None:
        self._user.strike_step(why)

    def note(self, line: str) -> None:
        self._stop_if_cancelled()
        self._user.note(f"{self._name}: {line}")

    def show_code(self, title: str, code: str, language: str = "python") -> None:
        self._stop_if_cancelled()
        self._user.show_code(f"{self._name}, {as_steps(title)}", code, language)

    def show_status(self, line: str) -> None:
        self._stop_if_cancelled()
        self._user.show_status(f"{self._name}: {line}")

    def tell(self, line: str) -> None:
        self._stop_if_cancelled()
        self._user.tell(f"{self._name}: {line}")
