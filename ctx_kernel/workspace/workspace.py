"""A notebook's session and kernel, in which a driver begins turns and takes them back."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctx_kernel.answers.catalog import Answers
from ctx_kernel.journal.project import Project
from ctx_kernel.kernel.protocol import Kernel
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.editing import Editor
from ctx_kernel.notebook.page import Page
from ctx_kernel.privacy.gate import Gate
from ctx_kernel.session.session import Session
from ctx_kernel.settings import CtxKernel
from ctx_kernel.user import User
from ctx_kernel.workspace.approval import Approval
from ctx_kernel.workspace.rewinding import Rewinder
from ctx_kernel.workspace.tools.registry import Registry, ToolContext
from ctx_kernel.workspace.turn import Plugin, Rerun, Rewording, Turn, tools_of


@dataclass(frozen=True)
class TurnRequest:
    """The prompt and options with which the user asks for a turn."""

    prompt: str = ""
    cell: str = ""
    model: str = ""
    yes: bool = False
    plan: bool = False
    remark: str = ""  # It replaces what the model is usually told ahead of the prompt.
    outputs: tuple[str, ...] = ()  # runs to put in view ahead of the prompt
    takes_steps: bool = True  # If not, the model only words an answer from what is in view.


class Workspace:
    def __init__(
        self,
        session: Session,
        kernel: Kernel,
        settings: CtxKernel,
        project: Project,
        notebook: Notebook | None = None,
        gate: Gate | None = None,
        page: Page | None = None,
    ) -> None:
        """`notebook`, `gate` and `page` are left out where there is no notebook, as in the CLI."""
        self.session, self.kernel, self.settings, self.project = session, kernel, settings, project
        self.notebook, self.gate = notebook or Notebook(), gate or Gate(session.masks)
        self.editor, self.answers = Editor(self.notebook, page), Answers(session, self.notebook)
        self.rewinder = Rewinder(session, kernel, self.editor, self.answers)
        self.plugins: list[Plugin] = []
        self._always: set[str] = set()
        self._agent = ""  # the one that `_always` was granted to
        self._always_since = settings.times_approval_set

    def context(self, user: User, only_tools: tuple[str, ...] = ()) -> ToolContext:
        return self.context_with(user, tools_of(self.plugins, user, only_tools))

    def context_with(self, user: User, tools: Registry) -> ToolContext:
        return ToolContext(
            self.session, self.gate, self.kernel, user, tools, self.settings, self.project
        )

    def variables(self) -> dict[str, str]:
        return self.kernel.known_variables(self.session.masks)

    def approval(self, request: TurnRequest) -> Approval:
        mode = "plan" if request.plan else "auto" if request.yes else self.settings.approval
        return Approval(mode, self.always)

    @property
    def always(self) -> set[str]:
        """The kinds of step that run unasked. Setting `approval`, even to what it is, ends that."""
        if self._always_since != self.settings.times_approval_set:
            self._always_since = self.settings.times_approval_set
            self._always.clear()
        return self._always

    def hand_to(self, agent: str) -> None:
        """Name the outside agent that works next, or "" for ours. A new one is asked anew."""
        if agent != self._agent:
            self._agent = agent
            self._always.clear()

    def begin(
        self, context: ToolContext, request: TurnRequest, plugins: Sequence[Plugin] = ()
    ) -> Turn:
        plugins = [each for each in plugins if request.takes_steps or each.joins_rewording]
        kind = Turn if request.takes_steps else Rewording
        turn = kind(context, self.approval(request), plugins, request.cell)
        turn.on_end = self.rewinder.track(turn.cell, turn.number)
        turn.begin(request.prompt, request.remark, request.outputs)
        return turn

    def rerun(self, context: ToolContext, request: TurnRequest, number: int) -> Turn:
        """Begin a turn that makes the calls of turn `number` again."""
        turn = Rerun(context, self.approval(request), request.cell, number)
        turn.on_end = self.rewinder.track(turn.cell, number)
        return turn

    def switch_to(self, session: Session) -> None:
        """A new session numbers its turns anew, so the earlier ones can no longer be rewound."""
        self.kernel.snapshots.deltas, self.editor.edits = [], []
        self.session = self.answers.session = session
        self.rewinder = Rewinder(session, self.kernel, self.editor, self.answers)

    def close(self) -> None:
        for plugin in self.plugins:
            plugin.close()
