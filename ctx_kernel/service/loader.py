"""Build the service at its first use, so that a notebook that never asks pays nothing for it."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctx_kernel.importing import collector_paused
from ctx_kernel.journal.project import Project
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.settings import CtxKernel

if TYPE_CHECKING:
    from ctx_kernel.notebook.page import Page
    from ctx_kernel.service.service import Service
    from ctx_kernel.user import User


class Loader:
    def __init__(self, shell: Any, settings: CtxKernel) -> None:
        self.shell, self.settings, self.recorder = shell, settings, Recorder(shell)
        self.service: Service | None = None
        self.page: Page | None = None  # a terminal has none

    @property
    def folder(self) -> Path:
        """The notebook's folder, or the kernel's first folder if the notebook is not known."""
        path = self.recorder.page_path or (self.service and self.service.feed.path)
        return Path(path).parent if path else self.recorder.first_folder

    @property
    def project(self) -> Project:
        return self.service.project if self.service else Project.around(self.folder)

    def warm_up(self) -> None:
        """Import what a prompt needs. It opens no session, and reaches no server.

        It belongs on the kernel's own thread. In another, it could deadlock with a cell that
        imports the same packages, or be cut in half by one that forks.
        """
        with collector_paused():
            import_module("ctx_kernel.service.service")
            sdk = "openai" if self.settings.provider == "openai" else "anthropic"
            import_module(f"ctx_kernel.model.{sdk}_server")

    def ready(self, user: "User", afresh: bool = False) -> "Service":
        """Return the service, caught up. `afresh` starts a new session without opening the old."""
        if not self.service:
            with collector_paused():
                from ctx_kernel.service.service import Service

            self.service = Service(
                self.shell, self.settings, self.recorder, self.page, user, afresh
            )
        elif afresh:
            self.service.start_session()
        self.service.catch_up(user)
        return self.service

    def close(self) -> None:
        self.recorder.close()
        if self.service:
            self.service.close()
