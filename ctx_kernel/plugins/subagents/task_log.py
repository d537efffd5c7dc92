"""Tasks as the parent's journal has them, and each child's own journal."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ctx_kernel.context.items import calls_in, text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from ctx_kernel.journal.project import Project
from ctx_kernel.plugins.subagents.worktree import Worktree
from ctx_kernel.session.session import Session

UNFINISHED = ("waiting", "running")


def tasks_of(session: Session) -> dict[str, r.Delegated]:
    return {record.id: record for record in session.records if isinstance(record, r.Delegated)}


def task_named(session: Session, name: str) -> r.Delegated:
    tasks = tasks_of(session)
    if task := tasks.get(f"task-{name.strip().lower().removeprefix('task-')}"):
        return task
    known = f"They go from task-1 to task-{len(tasks)}." if tasks else "None has been started."
    raise CtxError(f"No task has the id {name!r}. {known}")


def update(session: Session, task: str, **changes: Any) -> r.Delegated:
    with session.lock:
        session.record(changed := replace(tasks_of(session)[task], **changes))
        return changed


def worktree_of(session: Session, project: Project, task: r.Delegated) -> Worktree:
    return Worktree(project.root, session.folder.worktrees / Path(task.id).name, task.commit)


def as_steps(text: str) -> str:
    """Reword a sub-agent's "run-3" as "step 3", so that it is not taken for the notebook's run."""
    return re.sub(r"\brun-(\d+)\b", r"step \1", text)


def last_words(child: Session) -> str:
    """Join all that the sub-agent said after its last call: a report may take several replies."""
    parts: list[str] = []
    for record in child.records:
        if isinstance(record, r.Replied):
            parts = [] if calls_in(record.blocks) else [*parts, text_of(record.blocks)]
    return "\n".join(parts)


class ChildSession(Session):
    """A sub-agent's session. It shares its parent's masks, and adds to its parent's bill."""

    source: r.Source = "subagent"

    def __init__(self, parent: Session, task: str) -> None:
        folder = parent.folder.task(task)
        try:
            folder.outputs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise CtxError(f"A sub-agent needs a journal of its own: {error}") from None
        super().__init__(folder, parent.kernel_id, parent.meter, self._disk_failed, parent.masks)
        parent.adopt(task, self)
        self._parent, self._task = parent, task
        self._copies: dict[int, int] = {}  # This maps a request's position to its copy's.

    @property
    def erased(self) -> bool:
        return not self.folder.path.is_dir()

    def record(self, record: r.Record) -> int:
        position = super().record(record)
        if isinstance(record, r.Sent):
            copy = replace(record, stored=False, task=self._task, task_position=position)
            self._copies[position] = self._parent.record(copy)
        elif isinstance(record, r.Billed):
            self._parent.record(replace(record, sent=self._copies[record.sent]))
        return position

    def record_trace(self, trace: r.Traced, run: str = "") -> None:
        """Give the trace to the parent, which keeps the lineage of the notebook's kernel."""
        self._parent.record_trace(trace)

    def _disk_failed(self, error: OSError) -> None:
        if not self.erased:
            self._parent.on_disk_error(error)
