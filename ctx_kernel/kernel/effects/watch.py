"""Collect the accesses of the run that is under way."""

from collections.abc import Callable
from pathlib import Path


class Watcher:
    def __init__(self) -> None:
        # It is called just before a step creates, changes or deletes a file.
        self.before_change: Callable[[Path], None] = lambda path: None
