"""Which files the tools may reach, and which need the user's approval."""

import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from ctx_kernel.errors import CtxError
from ctx_kernel.workspace.tools.registry import Effect, ToolContext

# A checkpoint may hold a cell from before it was made private.
_CLOSED = {".ctx", ".ipynb_checkpoints"}
_PRIVATE_MEMORY = ("agent-memory", "private")
_NOT_SEARCHED = {"node_modules", "__pycache__"}
_MARKS_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")


def located(context: ToolContext, path: str) -> Path:
    """Resolve a path, following every link, and refuse it if it is closed to tools."""
    try:
        found = (context.cwd / Path(path).expanduser()).resolve()
    except (RuntimeError, ValueError) as error:
        raise CtxError(f"{path!r} is not a usable path: {error}") from None
    if is_closed(context, found):
        raise CtxError(
            f"{path} is closed to tools, like all of .ctx/, .ipynb_checkpoints/ and "
            "agent-memory/private/. For this session's history use read_output."
        )
    return found


def is_inside(context: ToolContext, path: Path) -> bool:
    return path.is_relative_to(context.project.root)


def own_notebook(context: ToolContext) -> Path:
    """The file of the session's notebook, which changes with every answer that is saved in it."""
    return context.project.root / context.session.folder.identity.notebook


def is_closed(context: ToolContext, path: Path) -> bool:
    # Only the part below the root counts, since a sub-agent's worktree may lie under .ctx/.
    below = path.relative_to(context.project.root) if is_inside(context, path) else path
    parts = [part.lower() for part in below.parts]
    return not _CLOSED.isdisjoint(parts) or _PRIVATE_MEMORY in pairwise(parts)


def reading(context: ToolContext, path: Path) -> Effect:
    return "reads" if is_inside(context, path) else "reads outside"


def label(context: ToolContext, path: Path) -> str:
    """Return a short form of the path that the model can pass to a tool again."""
    near = is_inside(context, path) and path.is_relative_to(context.cwd)
    return path.relative_to(context.cwd).as_posix() if near else str(path)


def titled(context: ToolContext, path: Path, **options: object) -> str:
    """Return the path's label for the user, with a warning if it is outside the project."""
    where = label(context, path) + ("" if is_inside(context, path) else " (outside the project)")
    return ", ".join([where, *(f"{name}={value}" for name, value in options.items())])


def walk(context: ToolContext, top: Path) -> Iterator[Path]:
    """Yield the files and links below `top`, even those that git ignores, as data often is."""
    for folder, folders, files in os.walk(top):
        if context.cancelled.is_set():
            raise KeyboardInterrupt
        here = Path(folder)
        folders[:] = sorted(name for name in folders if _is_searched(context, here / name))
        links = [name for name in folders if (here / name).is_symlink()]
        yield from (here / name for name in sorted(files + links))


def _is_searched(context: ToolContext, folder: Path) -> bool:
    return not (
        folder.name.startswith(".")
        or folder.name in _NOT_SEARCHED
        or is_closed(context, folder)
        or any(os.access(folder / mark, os.F_OK) for mark in _MARKS_AN_ENVIRONMENT)
    )
