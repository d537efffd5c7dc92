"""`ctx-kernel clean`: delete sessions, or only their outputs."""

import shutil
import time
from pathlib import Path

import click

from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import SessionFolder, sessions_of
from ctx_kernel.plugins.subagents.worktree import Worktree


def clean_project(folder: Path, older_than_days: int, outputs_only: bool, yes: bool) -> None:
    project = Project.around(folder)
    cutoff = time.time() - older_than_days * 86_400
    sessions = [session for session in sessions_of(project) if session.last_used <= cutoff]
    if not sessions:
        click.echo(f"There is no such session in {project.root}.")
        return
    freed = sum(_clean(project, session, outputs_only, yes) for session in reversed(sessions))
    click.echo(f"Freed {freed / 1e6:,.1f} MB.")


def _clean(project: Project, session: SessionFolder, outputs_only: bool, yes: bool) -> int:
    folders = [session, *map(SessionFolder, session.tasks.glob("*/"))]
    outputs = [path for folder in folders for path in (folder.outputs, folder.requests)]
    targets = outputs if outputs_only else [session.path]
    worktrees = [] if outputs_only else list(session.worktrees.glob("*/"))
    files = [file for target in targets for file in target.rglob("*") if file.is_file()]
    size = sum(file.stat().st_size for file in files)
    day = time.strftime("%Y-%m-%d", time.localtime(session.last_used))
    notebook = session.identity.notebook or "An unnamed notebook"
    label = f"{notebook}, last used {day}, {size / 1e6:,.1f} MB"
    if worktrees:
        label += f", with unapplied changes from {', '.join(path.name for path in worktrees)}"
    if not session.claim():
        click.echo(f"{label}: in use, so kept.")
        return 0
    what = "its outputs" if outputs_only else "the session"
    try:
        if not (yes or click.confirm(f"{label}. Delete {what}?")):
            return 0
        for path in worktrees:
            Worktree(project.root, path).remove()
        for file in files:
            if file.name != "lock":
                file.unlink(missing_ok=True)
    finally:
        session.release()
    if not outputs_only:
        shutil.rmtree(session.path)
    click.echo(f"{label}: deleted.")
    return size
