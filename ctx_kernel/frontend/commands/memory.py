"""`%memory`: the commands of `ctx-kernel memory`, in a cell."""

from collections.abc import Callable

import click

from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.display import CellUser
from ctx_kernel.frontend.memory.commands import CommandContext, memory
from ctx_kernel.frontend.memory.line import arguments_of, completions
from ctx_kernel.frontend.memory.repeats import Said, is_committed
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import Remembered
from ctx_kernel.markup import printable
from ctx_kernel.model.side_jobs import SideModel
from ctx_kernel.notebook.hints import is_unique
from ctx_kernel.plugins.memory.store import explained, store_for
from ctx_kernel.plugins.memory.writing import source_of
from ctx_kernel.service.service import Service
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from memdir import Memory

_SAID: dict[str, Said] = {}  # for as long as the kernel lives


@explained()
def run(service: Service, user: CellUser, line: str, propose: Callable[[str], None]) -> str:
    """`propose` offers text as a new cell."""
    session, arguments = service.session, arguments_of(line)
    writes_text = bool(arguments) and arguments[0].lower() in ("add", "edit")
    if writes_text and service.notebook.is_private(service.cell.key):
        raise CtxError(
            "This cell is private, and memories are sent to the model, so nothing was written. "
            "Use a cell that is not."
        )

    def side_model() -> SideModel:
        side = service.side_model(user)
        user.show_status("Asking the side model…")
        return side

    def open_editor(chosen: Memory) -> str:
        where = f"Open {chosen.path} in an editor"
        if "\n" in chosen.body or " " in chosen.id:
            return f"{where}. Changes count at once."
        propose(printable(f"%memory edit {chosen.id} {chosen.body}"))
        return f"{where}, or change the new cell below and run it."

    def is_inherited() -> bool:
        ran = (cell for cell in service.notebook.saved if cell.succeeded)
        lines = (each.rstrip() for cell in ran for each in cell.source.splitlines())
        ending = f" {line.strip()}"
        return any(each.endswith(ending) for each in lines) or is_committed(
            service.memories, ending
        )

    context = CommandContext(
        service.memories,
        side_model,
        open_editor,
        source_of(session),
        _recalled(session),
        service.cell.key or service.cell.source,
        _SAID,
        is_unique(service.cell.id),
        is_inherited,
        service.workspace.answers,
    )
    try:
        text = memory.main(arguments, "%memory", obj=context, standalone_mode=False)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "%memory"
        raise CtxError(f"{error.format_message()} See `{command} --help`.") from None
    except click.Abort:
        raise KeyboardInterrupt from None
    return printable(text or "")  # click has printed its help by itself


def complete(project: Project, settings: CtxKernel, line: str) -> list[str]:
    return completions(store_for(project, settings, settings.budget_tokens), line)


def _recalled(session: Session) -> frozenset[str]:
    return frozenset(
        record.memory
        for record in session.records
        if isinstance(record, Remembered)
        and (record.how, record.turn) == ("recalled", session.view.turn)
    )
