"""The page that ran the current cell, which alone may change the notebook."""

from typing import Any, Protocol

Json = dict[str, Any]


class Page(Protocol):
    @property
    def is_open(self) -> bool:
        """Whether a page with our JupyterLab extension is connected."""

    def request(self, action: str, **given: Any) -> Json:
        """Ask the page to act, and wait. labextension/src/protocol.ts lists the actions."""
