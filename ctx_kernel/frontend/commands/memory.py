"""`%memory`: the commands of `ctx-kernel memory`, in a cell."""

from pathlib import Path

import click

from ctx_kernel.agent.agent import Request
from ctx_kernel.agent.memory.side import SideModel
from ctx_kernel.agent.memory.store import explained, store_for
from ctx_kernel.agent.memory.writing import source_of
from ctx_kernel.agent.session import Session
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.memory.commands import CommandContext, memory
from ctx_kernel.frontend.memory.line import arguments_of, completions
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Remembered
from ctx_kernel.markup import printable
from ctx_kernel.service.workspace import Workspace
from ctx_kernel.settings import CtxKernel
from memdir import Memory


@explained()
def run(workspace: Workspace, user: CellUser, line: str) -> None:
    session, arguments = workspace.session, arguments_of(line)
    writes_text = bool(arguments) and arguments[0].lower() in ("add", "edit")
    if writes_text and workspace.privacy.covers_cell(workspace.recorder.current):
        raise CtxError(
            "This cell is private, and memories are sent to the model, so nothing was written. "
            "Use a cell that is not."
        )

    def side_model() -> SideModel:
        connection, profile = workspace.agent.connect(session, user, Request(""))
        user.show_status("Consolidating…")
        return SideModel(session, connection, profile)

    def open_editor(chosen: Memory) -> str:
        where = f"Open {chosen.path} in an editor"
        if "\n" in chosen.body or " " in chosen.id:
            return f"{where}. Changes count at once."
        workspace.shell.set_next_input(printable(f"%memory edit {chosen.id} {chosen.body}"))
        return f"{where}, or change the new cell below and run it."

    store = store_for(workspace.project, workspace.settings, session.view.profile.budget)
    desk = CommandContext(store, side_model, open_editor, source_of(session), _recalled(session))
    try:
        text = memory.main(arguments, "%memory", obj=desk, standalone_mode=False)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "%memory"
        raise CtxError(f"{error.format_message()} See `{command} --help`.") from None
    except click.Abort:
        raise KeyboardInterrupt from None
    if text:  # click has printed its help by itself
        user.show_text(printable(text))


def complete(folder: Path, settings: CtxKernel, line: str) -> list[str]:
    return completions(store_for(Project.around(folder), settings, settings.budget_tokens), line)


def _recalled(session: Session) -> frozenset[str]:
    return frozenset(
        record.memory
        for record in session.records
        if isinstance(record, Remembered)
        and (record.how, record.turn) == ("recalled", session.view.turn)
    )
