"""Watch the user's cells run. This is on every cell's path, so it only collects."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ctx_kernel.frontend.terminal import TerminalTee
from ctx_kernel.journal.bundles import best_form
from ctx_kernel.kernel.capture import Capture, Spool
from ctx_kernel.kernel.tee import Tee
from ctx_kernel.notebook.cells import Cell, CellMaker
from ctx_kernel.notebook.startup_copy import StartupCopy

_OUTPUTS = {"stream", "display_data", "execute_result", "error", "clear_output"}


class Recorder:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.first_folder = Path.cwd()
        self.snapshot = StartupCopy()
        self.current = Cell("")
        self.private: dict[str, tuple[Cell, set[str]]] = {}  # by key, with the names that it bound
        self._make_cell, self._spool, self._lock = CellMaker(), Spool(), threading.RLock()
        self._request = ""
        # By request, and open until taken: threads and subprocesses write after their cell ends.
        self._listening: dict[str, Capture] = {}
        self._ran: list[tuple[Cell, Capture]] = []
        self._deleted: list[str] = []
        self._names_before: dict[str, int] | None = None
        self._warned = False
        kernel = getattr(shell, "kernel", None)
        self._tee = Tee(kernel, self._hear) if kernel else TerminalTee(shell, self._hear)
        self._hooks = {"pre_run_cell": self._begin, "post_run_cell": self._end}
        for event, hook in self._hooks.items():
            shell.events.register(event, hook)
        self._begin()  # the rest of the cell that loads us

    def close(self) -> None:
        self._tee.close()
        for event, hook in self._hooks.items():
            self._shell.events.unregister(event, hook)

    @property
    def waiting(self) -> list[Cell]:
        """The cells that ran and have yet to be taken."""
        return [cell for cell, _ in list(self._ran)]

    def take(self) -> tuple[list[tuple[Cell, Capture]], list[str]]:
        """The cells that ran and the ids of those that were deleted, since the last call."""
        with self._lock:
            taken = self._ran, self._deleted
            self._ran, self._deleted, self._listening, self._spool = [], [], {}, Spool()
            return taken

    def put_back(self, ran: list[tuple[Cell, Capture]], deleted: list[str]) -> None:
        self._ran[:0], self._deleted[:0] = ran, deleted

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For our own output. What the cell prints afterwards is captured again."""
        _flush()
        was_listening = self._listening.pop(self._request, None) is not None
        yield
        if was_listening:
            _flush()
            self._listen(Cell("# the rest of the cell above", key=f"{self.current.key} continued"))

    @contextmanager
    def capturing(self) -> Iterator[Capture]:
        """For one step of the agent's."""
        _flush()
        capture = self._listening[self._request] = Capture(Spool())
        try:
            yield capture
        finally:
            _flush()
            del self._listening[self._request]

    def warn_of_disk(self, error: OSError) -> str:
        """The warning, the first time only."""
        first, self._warned = not self._warned, True
        return first * (
            f"ctx-kernel cannot write to disk ({error}). Your cells and the agent still work, but "
            "the session and long outputs may not be kept. Free some space (`ctx-kernel clean`) "
            "or make the folder writable."
        )

    def _begin(self, info: object = None) -> None:
        request = self._tee.request(info)
        content, metadata = request.get("content", {}), request.get("metadata") or {}
        is_nested = request.get("header", {}).get("msg_id", "") == self._request
        if is_nested or "code" not in content:
            return
        self._request = request["header"]["msg_id"]
        self.current = cell = self._make_cell(
            content["code"], metadata.get("cellId"), metadata.get("tags")
        )
        self._deleted += metadata.get("deletedCells") or []
        if content.get("silent") or not content.get("store_history", True):
            return  # a front end's own helper code
        if cell.is_private:
            self.private[cell.key] = (cell, self.private.get(cell.key, (cell, set()))[1])
            self._names_before = self._identities()
        else:
            self.private.pop(cell.key, None)
            if not cell.is_only_ours:
                self._listen(cell)

    def _end(self, result: object = None) -> None:
        if (before := self._names_before) is not None:
            bound = {name for name, now in self._identities().items() if before.get(name) != now}
            self.private[self.current.key][1].update(bound)
            self._names_before = None
        capture = self._listening.get(self._request)
        if capture and capture.disk_error and (warning := self.warn_of_disk(capture.disk_error)):
            print(warning, file=sys.stderr)

    def _listen(self, cell: Cell) -> None:
        with self._lock:
            self._listening[self._request] = capture = Capture(self._spool)
            self._ran.append((cell, capture))

    def _identities(self) -> dict[str, int]:
        return {name: id(value) for name, value in list(self._shell.user_ns.items())}

    def _hear(self, request: str, kind: str, content: dict[str, Any]) -> None:
        with self._lock:
            if (capture := self._listening.get(request)) is None:
                return
            if kind in _OUTPUTS:
                capture.add(kind, content)
            elif kind == "execute_reply":  # `name?` answers here
                for payload in content.get("payload", []):
                    if payload["source"] == "page":
                        capture.add("display_data", payload)
            if kind in ("display_data", "update_display_data"):
                self._update_displays(content)

    def _update_displays(self, content: dict[str, Any]) -> None:
        if display_id := (content.get("transient") or {}).get("display_id"):
            for capture in self._listening.values():
                if display_id in capture.displays:
                    capture.displays[display_id] = best_form(content["data"])


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
