"""Where a project's files are."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from ctx_kernel.digest import digest


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def around(cls, folder: Path) -> "Project":
        folder = folder.resolve()
        for candidate in (folder, *folder.parents):
            if (candidate / "agent-memory").is_dir() or (candidate / ".git").exists():
                return cls(candidate)
        return cls(folder)

    @property
    def memory(self) -> Path:
        return self.root / "agent-memory"

    @property
    def settings_file(self) -> Path:
        return self.memory / "settings.toml"

    @property
    def state(self) -> Path:
        return self.root / ".ctx"

    @property
    def sessions(self) -> Path:
        return self.state / "sessions"

    def prepare(self) -> None:
        self.state.mkdir(mode=0o700, exist_ok=True)
        ignore = self.state / ".gitignore"
        if not ignore.exists() or not ignore.stat().st_size:  # A full disk leaves it empty.
            ignore.write_text("*\n")
        self.sessions.mkdir(exist_ok=True)
        with suppress(OSError):  # Without this list, only a move into a subfolder is followed.
            (listed := _list_of_projects()).mkdir(parents=True, exist_ok=True)
            (listed / digest(str(self.root))).write_bytes(bytes(self.root))

    def others(self) -> list["Project"]:
        """List the projects above this one, and the others in which this user has had a session."""
        roots = list(self.root.parents)
        with suppress(OSError):
            roots += [Path(os.fsdecode(x.read_bytes())) for x in _list_of_projects().iterdir()]
        projects = (Project(root) for root in dict.fromkeys(roots) if root != self.root)
        return [project for project in projects if os.access(project.sessions, os.W_OK)]


def _list_of_projects() -> Path:
    return Path(jupyter_data_dir(), "ctx-kernel", "projects")
