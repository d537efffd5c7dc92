"""What a replay needs from the cell that it runs in."""

from collections.abc import Callable
from typing import Any, Protocol

from ctx_kernel.agent.protocols import User
from ctx_kernel.journal.bundles import Output
from ctx_kernel.markup import Bundle

Redraw = Callable[[Bundle, dict[str, Any]], None]


class Display(User, Protocol):
    def show(self, bundle: Bundle, folds: bool = False) -> None: ...

    def show_for_approval(self, title: str, code: str, language: str) -> None:
        """Code that is shown again as it runs, so it is folded away and counts as no step."""

    def show_earlier_exhibits(self, saved: list[Output]) -> None:
        """The charts and tables that this cell last showed, or else the pictures among `saved`."""

    def show_answer(self, bundle: Bundle, metadata: dict[str, Any]) -> Redraw:
        """In place of the model's latest words, if it has just streamed them."""
