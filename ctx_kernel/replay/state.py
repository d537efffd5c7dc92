"""What one kernel remembers of the prompts that it has run."""

import os

from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.files import cells_in
from ctx_kernel.plugins.definitions.tools import Defining
from ctx_kernel.replay.looks import FileWatch
from ctx_kernel.replay.run_all import RunAll
from ctx_kernel.workspace.tools.registry import Tool
from ctx_kernel.workspace.workspace import Workspace

REFRESHING = "CTX_KERNEL_REFRESHING"  # `ctx-kernel run --refresh` sets it for its kernel.

Asked = tuple[str, str]  # a cell's key, and a digest of what it asks


class Replays:
    def __init__(self, workspace: Workspace, task_tool: Tool, defining: Defining) -> None:
        """`task_tool` repeats the recorded steps of a sub-agent."""
        self.files, self.defining = FileWatch(workspace), defining
        self.workspace, self.task_tool, self.run_all = workspace, task_tool, RunAll()
        self.ran: set[Asked] = set()
        self.just_approved: set[str] = set()  # recordings that have not run since
        self.chosen: dict[Asked, str] = {}  # what to do for each prompt, after "for every cell"
        self.refreshes_all = bool(os.environ.pop(REFRESHING, ""))
        self._copied: tuple[object, object] = (None, None)  # the store, and the cells it was given
        self._asked: list[tuple[Cell, str]] = []  # the running cell's prompts so far

    def take_saved(self, startup_copy: bytes) -> None:
        """Copy the file's recordings to the journal, before a Run All can wipe them."""
        notebook, store = self.workspace.notebook, self.workspace.answers.store
        if store is self._copied[0] and notebook.saved is self._copied[1]:
            return
        for cells in (notebook.keyed(cells_in(startup_copy)), notebook.saved):
            store.copy_from(
                [x for x in cells if x.key and not (x.is_private or notebook.is_private(x.key))]
            )
            self.run_all.take_saved(cells)
        self._copied = store, notebook.saved

    def repetition(self, cell: Cell, prompt: str) -> int:
        """Count how often this run of the cell has asked the same prompt, as a loop does."""
        self._asked = [*(each for each in self._asked if each[0] is cell), (cell, prompt)]
        return self._asked.count((cell, prompt)) - 1

    def cells_to_rerun(self) -> list[str]:
        """Return the stale cells in order, and let the prompts among them replay without asking."""
        cells = self.workspace.answers.lineage.cells_to_rerun()
        self.chosen = {asked: "replay" for asked in self.ran if asked[0] in cells}
        return cells

    def refresh(self) -> None:
        """Have the next run of each prompt replay it, and bring its answer up to date."""
        self.chosen = dict.fromkeys(self.workspace.answers.store.entries, "refresh")

    def ask_anew(self, cell: str) -> None:
        """Have the next run of this cell ask the model, as the button on an old answer does."""
        entries = self.workspace.answers.store.entries
        self.chosen = {asked: "anew" for asked in entries if asked[0] == cell}
