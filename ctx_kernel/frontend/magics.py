"""The magics. They only delegate, so that nothing heavy is imported until one is used."""

import builtins
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from IPython.core.magic import Magics, line_cell_magic, line_magic, magics_class, no_var_expand

from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.bridge import Bridge
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.terminal import PrintingUser
from ctx_kernel.service.loader import Loader

if TYPE_CHECKING:
    from ctx_kernel.frontend.folding import Shown
    from ctx_kernel.service.service import Service


@magics_class
class AgentMagics(Magics):
    def __init__(self, loader: Loader) -> None:
        super().__init__(loader.shell)
        self.loader = loader
        self._sidebar = Bridge(loader) if hasattr(loader.shell, "kernel") else None
        self._busy = False
        self._exhibits: dict[str, list[Shown]] = {}  # by the id of the cell that showed them
        # It goes ahead of the recorder, so that what it binds is not put down to the cell.
        loader.shell.events.callbacks["pre_run_cell"].insert(0, self._bring_definitions)

    @no_var_expand
    @line_cell_magic
    def agent(self, line: str, cell: str = "") -> None:
        """Ask the agent. It has seen your cells' outputs and can run code in this kernel.

        %%agent [--model M] [--yes] [--plan] [--fresh] [prompt]
        more of the prompt

        For a sub-agent: [--background] [--isolation worktree|remote] [--cwd DIR]
        [--variables A,B] [--bring-back A,B]
        """
        with self._serving("agent") as (service, user):
            from ctx_kernel.frontend.commands.agent import question_in

            service.ask(user, question_in(line, cell))

    @no_var_expand
    @line_magic
    def compact(self, line: str) -> None:
        """Shrink what the model has in view. Nothing is deleted.

        %compact [--micro | --notes | --full | --snip A B | --undo] [what to keep]
        """
        with self._serving("compact") as (service, user):
            from ctx_kernel.frontend.commands.compact import compaction_in

            service.compact(user, compaction_in(line), f"%compact {line}")

    @no_var_expand
    @line_magic
    def rewind(self, line: str) -> None:
        """Take back the last turn, or that turn and all later ones, with what they changed.

        %rewind [turn-N] [--yes]
        %rewind --undo
        """
        with self._serving("rewind") as (service, user):
            from ctx_kernel.frontend.commands.rewind import rewind_in

            service.rewind(user, rewind_in(line), f"%rewind {line}")

    @no_var_expand
    @line_magic
    def context(self, line: str) -> None:
        """Show what the model has in view and what it costs.

        %context [sent [N] | notes | show ID | pin ID | unpin ID | forget ID | panel | new]
        %context share [off]
        %context rules [add TEXT | drop N]
        %context rules [define | exclude] [--sql] NAME(TABLE) = CODE  # WORDS
        %context rules [accept | back | drop | share] NAME
        %context tasks [wait | cancel | transcript | apply | discard] [ID]
        """
        verb, *rest = line.lower().split() or [""]
        with self._serving("context", verb, afresh=verb == "new" and not rest) as (service, user):
            from ctx_kernel.frontend.commands import context

            user.show_text(context.run(service, user, self._sidebar, line))

    @no_var_expand
    @line_magic
    def memory(self, line: str) -> None:
        """List and look after the project's memory. `%memory --help` says more.

        %memory [add|show|search|edit|share|forget|check|dream|graph|who|promote]
        """
        with self._serving("memory") as (service, user):
            from ctx_kernel.frontend.commands import memory

            if text := memory.run(service, user, line, self.loader.shell.set_next_input):
                user.show_text(text)

    def complete_memory(self, shell: Any, event: Any) -> list[str]:
        from ctx_kernel.frontend.commands.memory import complete

        return complete(self.loader.project, self.loader.settings, event.text_until_cursor)

    def _bring_definitions(self, info: Any) -> None:
        """Let a cell call a definition after a restart, or a shared one, before any magic."""
        from ctx_kernel.python.dataflow import flow_of
        from ctx_kernel.python.formulas import names_in

        if self._busy or self.loader.recorder.is_running:
            return
        with suppress(Exception):  # The next magic says what is wrong.
            names = flow_of(info.raw_cell).reads | names_in(info.raw_cell, "sql")
            if unbound := names - self.loader.shell.user_ns.keys() - vars(builtins).keys():
                from ctx_kernel.recordings.signing import is_approved

                if any(is_approved(name, self.loader.project.root) for name in unbound):
                    self.loader.ready(PrintingUser(self.shell))

    def close(self) -> None:
        self.loader.shell.events.unregister("pre_run_cell", self._bring_definitions)
        if self._sidebar:
            self._sidebar.close()
        self.loader.close()

    @contextmanager
    def _folding(self, user: CellUser) -> Iterator[None]:
        """Fold the steps at the end. That replaces all outputs, so the cell must be one prompt."""
        recorder = self.loader.recorder
        if not (self._sidebar and recorder.current.cell.is_one_prompt):
            yield
            return
        from ctx_kernel.frontend.folding import Transcript

        cell = recorder.current.cell.id
        user.transcript, user.earlier_exhibits = Transcript(), self._exhibits.get(cell, [])
        with recorder.mirroring(user.transcript.hear):
            yield
        if service := self.loader.service:
            user.fold({run.id for run in service.session.view.runs.values() if run.failed})
            self._exhibits[cell] = user.earlier_exhibits if cell else []

    @contextmanager
    def _serving(
        self, name: str, verb: str = "", afresh: bool = False
    ) -> Iterator[tuple["Service", CellUser]]:
        recorder = self.loader.recorder
        # With automagic, an undefined variable called `context` would land here.
        if re.fullmatch(rf"{name}\b.*", recorder.current.cell.source.strip()):
            raise NameError(f"name {name!r} is not defined (for the magic, write %{name})")
        if self._busy:
            raise CtxError("The agent's code cannot use the agent's own magics.")
        if host := self._sidebar and self._sidebar.host:
            host.before_magic(f"{name} {verb}".strip())
        user = self._sidebar.user() if self._sidebar else PrintingUser(self.shell)
        self._busy = True
        try:
            with recorder.paused(), self._folding(user):
                try:
                    user.show_status("Starting…")
                    service = self.loader.ready(user, afresh)
                    try:
                        yield service, user
                    finally:
                        service.mark_for_exports()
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
            if self._sidebar:
                self._sidebar.activity.magic = {}
