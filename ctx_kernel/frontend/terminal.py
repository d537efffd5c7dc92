"""Reach the user in terminal IPython, which has no kernel and can only print."""

import getpass
import sys
from typing import TYPE_CHECKING, Any

from ctx_kernel import markup
from ctx_kernel.frontend.display import CellUser, worked

if TYPE_CHECKING:
    from ctx_kernel.frontend.folding import Role
    from ctx_kernel.user import Redraw

MISSING = (
    "ctx-kernel in a terminal: the agent sees what Python prints, but no plots and no output of "
    "subprocesses. Resume, replay and the sidebar need a notebook."
)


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
            self.show_text(worked(text))

    def show_answer(self, bundle: markup.Bundle, metadata: dict[str, Any]) -> "Redraw":
        for label in (x for x in markup.labels_of(bundle) if x.kind == "untraced"):
            self.tell(label.text)
        return lambda bundle, metadata: None

    def strike_step(self, why: str) -> None:
        self.tell(why)

    def _show(self, bundle: markup.Bundle, role: "Role" = "kept", final: bool = True) -> None:
        print(markup.printable(bundle["text/plain"]), flush=True)
