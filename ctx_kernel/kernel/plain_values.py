"""Guess which small values are no secrets, so that the list of variables may show them.

This is about passwords in ordinary cells. What came from a private cell is `privacy/origins.py`.
"""

import builtins
import re
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from ctx_kernel.python.dataflow import Flow

_MAY_BE_SECRET = re.compile(
    r"getpass|\binput\(|environ|getenv|dotenv|keyring|secret|passw|pwd|token|credential|key\b"
    r"|\.read(?:_text|lines?)?\(|loads?\(|userdata|=\s*[!%]",
    re.IGNORECASE,
)


class PlainValues:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        self.names: set[str] = set()  # made in our sight, by code that handles no secret
        self._doubted: set[str] = set()  # had an earlier value that was not plain

    def note_run(self, flows: list[Flow], written: set[str], failed: bool) -> None:
        for flow in flows:
            inputs = filter(self._is_data, flow.reads | (flow.writes - flow.binds))
            if not self.names.issuperset(inputs) or _MAY_BE_SECRET.search(flow.text):
                self.names -= flow.writes
            elif not failed:  # After an error, a variable may still have its old value.
                self.names |= flow.writes
        self.names -= written.difference(*(flow.writes for flow in flows))

    def note_replaced(self, names: Iterable[str]) -> None:
        """Call this before values are replaced that a rewind could bring back."""
        self._doubted |= set(names) - self.names

    def note_restored(self, names: Iterable[str]) -> None:
        self.note_replaced(names)
        self.names -= self._doubted.intersection(names)

    def _is_data(self, name: str) -> bool:
        if name in self._namespace:
            return type(self._namespace[name]) is not ModuleType
        return not hasattr(builtins, name)
