"""Update the `Notebook` from the page, the file and the executions, in the order of events."""

import os
from pathlib import Path
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.kernel.recorder import CellRun, Recorder
from ctx_kernel.notebook import files, locate
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.settings import CtxKernel

_NO_FILE = "none"


class Feed:
    def __init__(self, shell: Any, settings: CtxKernel, recorder: Recorder) -> None:
        self._shell, self._settings, self.recorder = shell, settings, recorder
        self.path: Path | None = None
        self.problem = ""  # why the file cannot be read
        self.deleted: list[str] = []  # the keys of deleted cells, until they are recorded
        self.runs: dict[str, CellRun] = {}  # the latest run of each cell, by its key
        self._version: object = None

    def locate(self) -> None:
        if self._settings.notebook == _NO_FILE:
            self.path = None
            return
        recorder, cell = self.recorder, self.recorder.current.cell
        told = (
            self._shell.user_ns.get("__vsc_ipynb_file__")
            or recorder.page_path
            or os.environ.get("JPY_SESSION_NAME", "")
        )
        path = locate.named_path(self._settings.notebook, str(told), recorder.first_folder)
        # A kernel that sends no ids may have inherited its path from the kernel that started it.
        is_sure = self._settings.notebook or cell.id or recorder.page_path or not cell.source
        if not (path and (is_sure or locate.holds(path, cell))) and cell.source:
            is_headless = not cell.id and hasattr(self._shell, "kernel")
            earlier = [run.cell for run in recorder.pending_runs if run is not recorder.current]
            found = self.path or locate.search(recorder.first_folder, cell, earlier, is_headless)
            path = found or path
        self.path = path

    def evidence(self) -> list[Cell]:
        """Return the cells by which the notebook's session is found, before a `Notebook` exists."""
        listed = self.recorder.page or self._read()
        recorder = self.recorder
        ran = (x.cell for x in recorder.pending_runs if not (listed and x is recorder.current))
        return [*listed, *ran]

    def update(self, notebook: Notebook) -> None:
        events = self.recorder.events
        saved_at, _ = version = files.version_of(self.path) if self.path else (0, 0)
        is_saved_anew = (self.path, version) != self._version
        while events or is_saved_anew:
            if is_saved_anew and (not events or events[0].at >= saved_at):
                notebook.take_file(self._read())
                self._version, is_saved_anew = (self.path, version), False
                continue
            if isinstance(event := events[0], CellRun):
                self.deleted += notebook.take_deletions(event.deleted)
                event.cell = notebook.take_execution(event.cell)
                self.runs[event.cell.key] = event
            else:
                self.deleted += notebook.take_page(event.cells)
            events.popleft()

    @property
    def sees_tags(self) -> bool:
        """Whether a cell that is private only by its tag would be known as such."""
        has_file = self.path and self.path.is_file() and not self.problem
        is_terminal = not hasattr(self._shell, "kernel")
        is_told = self.recorder.current.tells_tags or self.recorder.page
        return bool(has_file or is_told or is_terminal or self._settings.notebook == _NO_FILE)

    def _read(self) -> list[Cell]:
        self.problem = ""
        try:
            return files.saved_cells(self.path) if self.path else []
        except CtxError as error:
            self.problem = str(error)
            return []
