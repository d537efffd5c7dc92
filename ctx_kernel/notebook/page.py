"""The page that ran the current cell, which alone may change the notebook."""

from typing import Any, Protocol

Json = dict[str, Any]


class Page(Protocol):
    @property
    def is_open(self) -> bool:
        """It has our extension."""

    def request(self, action: str, **given: Any) -> Json:
        """Wait for its reply. labextension/src/protocol.ts lists the actions."""
