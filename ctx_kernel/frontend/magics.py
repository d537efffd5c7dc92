"""The magics. They only delegate, so that nothing heavy is imported until one is used."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import TYPE_CHECKING, Any

from IPython.core.magic import Magics, line_cell_magic, line_magic, magics_class, no_var_expand

from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.sidebar.bridge import Bridge
from ctx_kernel.frontend.terminal import PrintingUser
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.settings import CtxKernel

if TYPE_CHECKING:
    from ctx_kernel.service.workspace import Workspace


@magics_class
class AgentMagics(Magics):
    def __init__(self, shell: Any, settings: CtxKernel, recorder: Recorder) -> None:
        super().__init__(shell)
        self.settings, self._recorder = settings, recorder
        self.workspace: Workspace | None = None
        self.sidebar = Bridge(shell, self, recorder) if hasattr(shell, "kernel") else None
        self._busy = False

    @no_var_expand
    @line_cell_magic
    def agent(self, line: str, cell: str = "") -> None:
        """Ask the agent. It has seen your cells' outputs and can run code in this kernel.

        %%agent [--model M] [--yes] [--plan] [--fresh] [prompt]
        more of the prompt

        For a sub-agent: [--background] [--isolation worktree|remote] [--cwd DIR]
        [--variables A,B] [--bring-back A,B]
        """
        self._run("agent", line, cell)

    @no_var_expand
    @line_magic
    def compact(self, line: str) -> None:
        """Shrink what the model has in view. Nothing is deleted.

        %compact [--micro | --notes | --full | --snip A B | --undo] [what to keep]
        """
        self._run("compact", line)

    @no_var_expand
    @line_magic
    def context(self, line: str) -> None:
        """Show what the model has in view and what it costs.

        %context [sent [N] | notes | show ID | pin ID | unpin ID | forget ID | panel | new]
        %context tasks [wait | cancel | transcript | apply | discard] [ID]
        """
        self._run("context", line)

    @no_var_expand
    @line_magic
    def memory(self, line: str) -> None:
        """List and look after the project's memory. `%memory --help` says more.

        %memory [add|show|search|edit|share|forget|check|dream|graph|who|promote]
        """
        self._run("memory", line)

    def complete_memory(self, shell: Any, event: Any) -> list[str]:
        from ctx_kernel.frontend.commands.memory import complete

        project = getattr(self.workspace, "project", None)
        folder = project.root if project else self._recorder.first_folder
        return complete(folder, self.settings, event.text_until_cursor)

    def open_workspace(self) -> "Workspace":
        from ctx_kernel.service.workspace import Workspace

        self.workspace = self.workspace or Workspace(self.shell, self.settings, self._recorder)
        return self.workspace

    def close(self) -> None:
        if self.sidebar:
            self.sidebar.close()
        self._recorder.close()
        if self.workspace:
            self.workspace.close()

    def _run(self, name: str, *arguments: str) -> None:
        # With automagic, an undefined variable called `context` would land here.
        if re.fullmatch(rf"{name}\b.*", self._recorder.current.source.strip()):
            raise NameError(f"name {name!r} is not defined (for the magic, write %{name})")
        with self._in_charge() as user:
            user.show_status("Starting…")
            workspace = self.open_workspace()
            command = import_module(f"ctx_kernel.frontend.commands.{name}")
            workspace.catch_up(
                user, start_afresh=(name, arguments[0].strip().lower()) == ("context", "new")
            )
            command.run(workspace, user, *arguments)

    @contextmanager
    def _in_charge(self) -> Iterator[CellUser]:
        if self._busy:
            raise CtxError("The agent's code cannot use the agent's own magics.")
        user = self.sidebar.user() if self.sidebar else PrintingUser(self.shell)
        self._busy = True
        try:
            with self._recorder.paused():
                try:
                    yield user
                finally:
                    user.finish()
        except KeyboardInterrupt as interrupt:
            # It must go on up, to stop Run All, but our frames would tell the user nothing.
            vars(interrupt)["_render_traceback_"] = lambda: [
                "Interrupted. The conversation is kept."
            ]
            raise
        finally:
            self._busy = False
            if self.sidebar:
                self.sidebar.activity = {}
