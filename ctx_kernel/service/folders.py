"""Find the session that a notebook continues, or start one."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from ctx_kernel.errors import CtxError
from ctx_kernel.journal import sessions
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import SessionFolder
from ctx_kernel.notebook.ancestry import Ancestor


class Folders:
    def __init__(self, project: Project, on_disk_error: Callable[[OSError], None]) -> None:
        self._project, self._on_disk_error = project, on_disk_error
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def claim(self, ancestor: Ancestor | None) -> SessionFolder:
        try:
            if not ancestor:
                return sessions.new_session(self._project)
            take = sessions.fork if ancestor.relation == "copied" else sessions.resume
            return take(self._project, ancestor.folder)
        except OSError as error:
            self._on_disk_error(error)
        try:
            self._scratch = self._scratch or tempfile.TemporaryDirectory(prefix="ctx-kernel-")
            return sessions.new_session(Project(Path(self._scratch.name)))
        except OSError as error:
            raise CtxError(
                f"Neither the project nor the temporary folder can be written ({error}). "
                "Free some space."
            ) from None
