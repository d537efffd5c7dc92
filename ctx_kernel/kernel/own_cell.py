"""Give a cell that the agent runs its own count and outputs, while the agent's cell is running."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ipykernel.jsonutil import encode_images, json_clean


def next_count(shell: Any) -> int:
    """IPython's own counter moves on before a cell in some versions, and after it in others."""
    return len(shell.history_manager.input_hist_raw)


def take_count(shell: Any, source: str) -> int:
    """Enter a cell that no front end has run in the kernel's history, and return its count."""
    shell.history_manager.store_inputs(count := next_count(shell), source)
    shell.execution_count += 1
    return count


class OwnCell:
    """Sends outputs under a made-up request id, by which our extension finds their cell."""

    def __init__(self, shell: Any, source: str, request: str) -> None:
        self._shell, self.request, self.count = shell, request, take_count(shell, source)
        self._real = shell.get_parent()
        self._parent = self._real | {"header": self._real["header"] | {"msg_id": request}}
        # The agent's cell is given the last count when it ends, so it gets a new one too.
        take_count(shell, self._real["content"]["code"])

    @contextmanager
    def showing(self) -> Iterator[None]:
        self._shell.set_parent(self._parent)
        try:
            yield
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            self._shell.set_parent(self._real)

    def show_result(self, value: object) -> None:
        data, metadata = self._shell.display_formatter.format(value)
        sys.stdout.flush()
        if data:
            content = {"data": encode_images(data), "metadata": metadata}
            self.send("execute_result", content | {"execution_count": self.count})

    def send(self, kind: str, content: dict[str, Any]) -> None:
        kernel = self._shell.kernel
        kernel.session.send(kernel.iopub_socket, kind, json_clean(content), self._parent)
