"""Tell the model which variables are stale, and let it reach their past."""

import keyword

from ctx_kernel.context.lineage import Lineage
from ctx_kernel.errors import CtxError
from ctx_kernel.kernel import changes
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.plugins.variables import rebuilding, sources
from ctx_kernel.user import User
from ctx_kernel.workspace.tools.registry import COUNT, TEXT, Preview, Tool, ToolContext
from ctx_kernel.workspace.turn import Plugin, Turn

_STALE = (
    "These variables may be stale, since an input of the cell or step that made them has "
    "changed. Before you use one, compute it anew, as by running its cell again, and tell the user."
)


class Versions(Plugin):
    joins_outside_agents = follows_cells = True

    def __init__(self, kernel: LiveKernel, notebook: Notebook) -> None:
        self._kernel, self._notebook = kernel, notebook

    def tools(self, user: User) -> list[Tool]:
        return [tool.bound(self) for tool in TOOLS]

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        session, live = turn.context.session, self._kernel.values()
        lineage = Lineage(session.view, session.kernel_id, self._notebook.layout())
        sources.announce(session, turn.context.user, lineage)
        stale = lineage.stale_variables()
        lines = [_why_stale(name, cause) for name, cause in stale.items() if name in live]
        if lines:
            session.brief("stale", "\n".join([_STALE, *changes.at_most(lines)]))
        elif "stale" in session.view.state_notices:
            session.brief("stale", "No variable is stale any longer.")

    def after_answer(self, turn: Turn) -> None:
        sources.tell_writes(turn.context.session, known=True)

    def _preview(self, context: ToolContext, name: str, new_name: str, back: int = 1) -> Preview:
        if not new_name.isidentifier() or keyword.iskeyword(new_name):
            raise CtxError(f"{new_name!r} cannot be the name of a variable.")
        if new_name in self._kernel.values() and not context.replaying:
            raise CtxError(f"{new_name} is taken. Choose a new name, and rebind it in python.")
        if name in context.session.masks.once_hidden:
            raise CtxError(f"{name} is private, or has been, so its earlier versions stay closed.")
        which = "its latest change" if back == 1 else f"its last {back} changes"
        return Preview(f"{new_name} = a copy of {name} from before {which}")

    def _load(self, context: ToolContext, name: str, new_name: str, back: int = 1) -> str:
        value = self._kernel.snapshots.earlier(name, int(back))
        made = self._kernel.assign(new_name, value, made_from=[name])
        context.user.tell(changes.for_user(made))
        return changes.for_model(made)

    def _rebuild(self, context: ToolContext, name: str) -> str:
        return rebuilding.code_for(context.session, name)


def _why_stale(name: str, cause: str) -> str:
    source = "an earlier value of itself" if cause == name else cause
    return f"{name} rests on {source}, which has changed"


TOOLS = [
    Tool(
        "load_version",
        "Load a copy of an earlier version of a variable under a new name, to compare "
        "with it or to go back. `back` counts your own steps that changed it: 1, the "
        "default, is as it was before the latest.",
        Versions._load,
        required={"name": TEXT, "new_name": TEXT},
        optional={"back": COUNT},
        effect="changes kernel",
        replay="repeat",
        preview=Versions._preview,
    ),
    Tool(
        "rebuild_code",
        "Get the least code that rebuilds a variable, from the runs that made it. Use it "
        "to recover one after a restart, to refresh a stale one, or to see its lineage.",
        Versions._rebuild,
        required={"name": TEXT},
    ),
]
