"""`%compact` as part of a Run All, which must neither call a model nor do its work twice."""

from collections.abc import Callable

from ctx_kernel.agent.protocols import User
from ctx_kernel.agent.window import rewrite
from ctx_kernel.context import summary
from ctx_kernel.errors import CtxError
from ctx_kernel.replay.answers import renumbered
from ctx_kernel.replay.state import Replays

_FOR_REAL = "Run the cell again to have the model summarise."


def compact_once(
    replays: Replays,
    user: User,
    cell: str,
    written: str,
    may_need_model: bool,
    compact: Callable[[], None],
) -> None:
    with replays.occasion(cell, written) as occasion:
        if occasion == "done":
            user.tell("Done already in this conversation. Run the cell again to do it anew.")
        elif occasion == "meant":
            compact()
        elif may_need_model:
            _compact_to_answers(replays, user)
        else:
            try:
                compact()
            except CtxError as error:  # this session may lack those turns, or have nothing to undo
                user.tell(f"Left as it is. {error}")


def _compact_to_answers(replays: Replays, user: User) -> None:
    """The summary that the model wrote does not travel: it may hold private memory."""
    session = replays.session
    entries = sorted(replays.store.standing, key=lambda entry: -entry.turn)
    text = "\n\n".join(
        f"Your answer in turn-{entry.turn}: {renumbered(entry.recording.answer, entry.runs)}"
        for entry in entries
        if entry.turn
    )
    live = session.variables(replays.kernel)
    compaction = summary.compaction(session.view, session.meter, text, live)
    if text and session.meter.size(session.view.after(compaction)) < session.size():
        rewrite(session, user, compaction)
        user.tell(f"With no model call: the recorded answers are the summary. {_FOR_REAL}")
    else:
        user.tell(f"Left as it is, with no model call. {_FOR_REAL}")
