"""The check that every request passes: has anything in it become private since it was made?"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ctx_kernel.errors import CtxError
from ctx_kernel.privacy.private_cells import PrivateCells
from ctx_kernel.session.masks import Masks
from ctx_kernel.user import User


class Outdated(CtxError):
    """Something was erased after this thread made its request, so it must make it anew."""


class Gate:
    def __init__(self, masks: Masks, cells: PrivateCells | None = None) -> None:
        """`cells` is left out where there is no notebook, as in a terminal command."""
        self._masks, self._cells = masks, cells
        self._thread = threading.local()

    def catch_up(self) -> bool:
        """Erase what has become private. True if anything went since this thread last asked."""
        thread = vars(self._thread)
        if self._cells:
            self._cells.enforce()
            if self._cells.notebook.is_private(thread.get("cell", "")):
                raise CtxError("This cell was made private, so its turn was stopped and erased.")
        seen, thread["erasures"] = thread.get("erasures"), self._masks.erasures
        return seen not in (None, thread["erasures"])

    def confirm_tags(self, user: User) -> None:
        """Call this before connecting to a model. It asks, or refuses, if tags cannot be seen."""
        if self._cells:
            self._cells.confirm_tags(user)

    def confirm_outputs(self, user: User) -> list[str]:
        """Call this before a model's turn. Return the withheld runs that the user has allowed."""
        return self._cells.confirm_outputs(user) if self._cells else []

    def confirm(self) -> None:
        """Call this before a request leaves, and again before its reply is used."""
        if self.catch_up():
            raise Outdated("Something was made private meanwhile. Try again.")

    @contextmanager
    def guarding(self, cell: str) -> Iterator[None]:
        """Stop this thread's turn if the cell that holds its prompt is made private."""
        self._thread.cell = cell
        try:
            yield
        finally:
            vars(self._thread).pop("cell", None)
