"""Make a recording's calls in a turn."""

from ctx_kernel import markup
from ctx_kernel.answers.rendering import renumbered
from ctx_kernel.context.items import text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.recordings.recording import Step
from ctx_kernel.user import Display
from ctx_kernel.workspace.tools.registry import NEEDS_APPROVAL, Declined
from ctx_kernel.workspace.turn import Rerun, Turn


def play(turn: Turn, user: Display, step: Step, runs: dict[str, str]) -> None:
    """Make one recorded call. `runs` maps recorded run ids to this session's, and is extended."""
    if said := renumbered(step.said, runs):
        user.show(markup.prose(said), folds=True)
    # What a tool may do is for the installed tool to say, never for the recording.
    tool = next((x for x in turn.context.tools if x.name == step.tool and x.is_repeated), None)
    if not tool:
        user.show(markup.warning(f"Left out a step: {step.tool} cannot be replayed here."))
        return
    if isinstance(turn, Rerun) and tool.effect not in NEEDS_APPROVAL:
        return  # It changes only the session, which has had that change.
    outcome = turn.call(step.tool, step.input, said)
    if outcome.interrupted:
        raise KeyboardInterrupt
    run = turn.context.session.view.runs[outcome.runs[0]] if outcome.runs else None
    if outcome.is_error and not (
        isinstance(outcome, Declined) or (run and run.error == step.error)
    ):
        what = f"{run.id} raised {run.gist}" if run else text_of(outcome.content)
        raise CtxError(
            f"The replay stopped at an error that the recording does not have: {what}\n"
            "Mend the cause and run the cell again, or add --fresh to ask the model anew."
        )
    if run and step.run:
        runs[step.run] = run.id
