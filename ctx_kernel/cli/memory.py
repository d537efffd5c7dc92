"""`ctx-kernel memory`: the commands of `%memory`, in a terminal."""

import uuid
from contextlib import ExitStack, closing
from pathlib import Path

import click

from ctx_kernel.cli.terminal import TerminalUser
from ctx_kernel.context.tokens import Meter
from ctx_kernel.frontend.memory.commands import CommandContext, memory
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import new_session
from ctx_kernel.markup import printable
from ctx_kernel.model.side_jobs import SideModel
from ctx_kernel.model.worker import Worker
from ctx_kernel.plugins.memory.store import explained, store_for
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from memdir import Memory

_COMMAND = "ctx-kernel memory"


@explained()
def run_memory(arguments: tuple[str, ...]) -> None:
    project, settings, user = Project.around(Path.cwd()), CtxKernel(), TerminalUser()
    for remark in settings.refresh(project.settings_file):
        user.tell(remark)

    def side_model() -> SideModel:
        """Connect in a new session, so that what is sent stays on record."""
        from ctx_kernel.agent.agent import Agent
        from ctx_kernel.cli.no_kernel import NoKernel
        from ctx_kernel.workspace.workspace import TurnRequest, Workspace

        folder = new_session(project)
        stack.callback(folder.release)
        session = Session(folder, uuid.uuid4().hex, Meter(), lambda error: user.tell(str(error)))
        workspace = Workspace(session, NoKernel(), settings, project)
        agent = stack.enter_context(closing(Agent(workspace, Worker())))
        return SideModel(session, *agent.connect(user, TurnRequest(yes=True)))

    context = CommandContext(
        store_for(project, settings, settings.budget_tokens), side_model, _open_editor
    )
    with ExitStack() as stack:
        text = memory.main(arguments, _COMMAND, obj=context, standalone_mode=False)
    if text:  # click has printed its help by itself
        click.echo(printable(text).replace("`%memory ", f"`{_COMMAND} "))


def _open_editor(chosen: Memory) -> str:
    click.edit(filename=str(chosen.path))
    return ""
