"""A session's folder, and what it knows of its notebook."""

import json
import os
import shutil
import uuid
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from ctx_kernel.journal import migration
from ctx_kernel.journal.cells import StoredCell
from ctx_kernel.journal.file import write_atomically
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Ran, Record

_FORMAT = 2
_FOLLOWED = ("*", "tool-results/*", "requests/*", "tasks/**/*", "worktrees/*")


@dataclass(frozen=True)
class Identity:
    notebook: str  # relative to the project; empty if unknown
    cells: list[StoredCell]


class SessionFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = path / "journal.jsonl"
        self.outputs = path / "tool-results"
        self.requests = path / "requests"
        self.tasks = path / "tasks"  # This holds a session folder for each sub-agent.
        self.worktrees = path / "worktrees"
        self.notes = path / "notes.md"
        self._identity = path / "session.json"
        self._lock = FileLock(path / "lock", timeout=0, thread_local=False)

    def task(self, name: str) -> "SessionFolder":
        return SessionFolder(self.tasks / Path(name).name)

    def claim(self) -> bool:
        """Become the only writer, until `release` or the end of this process."""
        try:
            self._lock.acquire()
        except Timeout:
            return False
        return True

    def release(self) -> None:
        self._lock.release()

    @cached_property
    def identity(self) -> Identity:
        try:
            saved = json.loads(self._identity.read_bytes())
            if saved["version"] == 1:
                return Identity(saved["notebook"], migration.stored_cells(saved))
            return Identity(saved["notebook"], [StoredCell(**x) for x in saved["cells"]])
        except (OSError, ValueError, KeyError, TypeError):
            return Identity("", [])

    def cells(self, records: list[Record]) -> list[StoredCell]:
        """List the known cells. The journal fills in what version 1 or a crash left out."""
        cells = {cell.key: cell for cell in self.identity.cells}
        runs = {x.cell: x for x in records if isinstance(x, Ran) and x.cell and not x.part}
        for key, run in runs.items():
            cell = cells.get(key, StoredCell(key, [key]))
            if not cell.fingerprints and cell.role != "private":
                cells[key] = replace(cell, fingerprints=[run.source_digest])
        return list(cells.values())

    def identify(self, identity: Identity) -> None:
        if identity != self.identity:
            fields = {"version": _FORMAT, **asdict(identity)}
            write_atomically(self._identity, json.dumps(fields).encode())
            self.identity = identity

    @property
    def has_links(self) -> bool:
        """We make no symbolic links. One from a clone could have any file read or overwritten."""
        inside = (path for name in _FOLLOWED for path in self.path.glob(name))
        return self.path.is_symlink() or any(path.is_symlink() for path in inside)

    @property
    def last_used(self) -> float:
        return max(
            (f.stat().st_mtime for f in (self.journal, self._identity) if f.exists()), default=0
        )


def sessions_of(project: Project) -> list[SessionFolder]:
    """List a project's sessions, the most recently used first."""
    folders = [SessionFolder(path) for path in project.sessions.glob("*/")]
    return sorted(folders, key=lambda folder: folder.last_used, reverse=True)


def new_session(project: Project) -> SessionFolder:
    project.prepare()
    folder = SessionFolder(project.sessions / str(uuid.uuid4()))
    folder.outputs.mkdir(parents=True)
    folder.claim()
    return folder


def resume(project: Project, folder: SessionFolder) -> SessionFolder:
    """Claim a session, or fork it if it is in use. A session of another project is moved here."""
    if not folder.claim():
        return fork(project, folder)
    if folder.path.parent == project.sessions:
        return folder
    project.prepare()
    folder.release()
    moved = SessionFolder(Path(shutil.move(folder.path, project.sessions)))
    return moved if moved.claim() else fork(project, moved)


def fork(project: Project, parent: SessionFolder) -> SessionFolder:
    child = new_session(project)
    # Copy the journal first, since every output that it names was complete before it was named.
    if parent.journal.exists():
        shutil.copyfile(parent.journal, child.journal)
    for theirs, ours in ((parent.outputs, child.outputs), (parent.requests, child.requests)):
        if theirs.is_dir():
            shutil.copytree(theirs, ours, copy_function=_link_or_copy, dirs_exist_ok=True)
    child.identify(parent.identity)
    return child


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # This file system has no hard links.
        shutil.copyfile(source, target)
