"""The cell that shows an outside agent's turn, and the request under which its calls run."""

import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ctx_kernel.kernel.own_cell import take_count
from ctx_kernel.kernel.recorder import CellRun, Recorder
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.editing import NO_TURN, Editor


@dataclass(frozen=True)
class Request:
    """A request to run a cell, as the kernel holds it while the cell runs."""

    sender: Any  # where a typed question goes
    message: dict[str, Any]
    allows_stdin: bool

    @classmethod
    def current(cls, kernel: Any) -> "Request":
        return cls(kernel._parent_ident["shell"], kernel.get_parent("shell"), kernel._allow_stdin)

    @property
    def id(self) -> str:
        return str(self.message["header"]["msg_id"])

    def made_up(self, page: str, source: str) -> "Request":
        """Make the request that this page would have sent. With no page, nobody sees it run."""
        own = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "session": page}
        message = {
            "header": self.message["header"] | own,
            "metadata": {"recordTiming": False},
            "content": {"code": source},
        }
        return replace(self, message=message, allows_stdin=bool(page))

    @contextmanager
    def as_current(self, kernel: Any) -> Iterator[None]:
        earlier = Request.current(kernel)
        self._apply(kernel)
        try:
            yield
        finally:
            sys.stdout.flush()
            sys.stderr.flush()
            earlier._apply(kernel)

    def _apply(self, kernel: Any) -> None:
        kernel.set_parent(self.sender, self.message, "shell")
        kernel._allow_stdin = self.allows_stdin


@dataclass(frozen=True)
class TurnCell:
    request: Request
    run: CellRun
    is_added: bool  # If not, the front end cannot add cells, and this is the one that shared.

    @classmethod
    def add(cls, shell: Any, recorder: Recorder, editor: Editor, request: Request) -> "TurnCell":
        """Add it below the last cell that holds anything. `request` must be the current one."""
        source = request.message["content"]["code"]
        editor.look()
        last = next((cell.id for cell in reversed(recorder.page) if cell.source.strip()), "")
        id, count = editor.insert(NO_TURN, last, "code", source), take_count(shell, source)
        editor.begin_run(NO_TURN, id, source, request.id, count)
        recorder.events.append(run := CellRun(Cell(source, id), tells_tags=True, count=count))
        return cls(request, run, is_added=True)

    def find(self, editor: Editor) -> None:
        """Have the page send outputs to the cell. It raises if the user has changed the cell."""
        if self.is_added:
            editor.resume_run(self.run.cell.id, self.run.cell.source, self.request.id)
