"""Compact in a Run All, which must call no model: the recorded answers serve as the summary."""

from ctx_kernel.answers.rendering import renumbered
from ctx_kernel.context import summary
from ctx_kernel.figures import worked
from ctx_kernel.user import User
from ctx_kernel.workspace.workspace import Workspace

_FOR_REAL = "Run the cell again to have the model summarise."


def compact_to_answers(workspace: Workspace, user: User) -> None:
    """A model's summary is never saved in the notebook, since it may hold private memory."""
    session = workspace.session
    entries = sorted(workspace.answers.store.standing, key=lambda entry: -entry.turn)
    text = "\n\n".join(
        f"Your answer in turn-{x.turn}: {renumbered(worked(x.recording.answer), x.runs)}"
        for x in entries
        if x.turn
    )
    live = workspace.variables()
    compaction = summary.compaction(session.view, session.meter, text, live)
    if text and session.meter.size(session.view.after(compaction)) < session.size():
        session.rewrite(user, compaction)
        user.tell(f"With no model call: the recorded answers are the summary. {_FOR_REAL}")
    else:
        user.tell(f"Left as it is, with no model call. {_FOR_REAL}")
