"""How a server that does one thing at a time makes a side job give way to the user."""

from collections.abc import Callable
from contextvars import ContextVar

IN_SIDE_JOB = ContextVar("in_side_job", default=False)


class Postponed(Exception):
    """The job is to start again from its beginning, once `until` is true."""

    def __init__(self, until: Callable[[], bool]) -> None:
        super().__init__("The server is needed for the user's turn.")
        self.until = until
