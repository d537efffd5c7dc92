"""Make a recording's calls in a turn."""

from ctx_kernel import markup
from ctx_kernel.answers.rendering import renumbered
from ctx_kernel.context.items import text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.figures import worked
from ctx_kernel.journal.accesses import WriteDeclined
from ctx_kernel.recordings.recording import Step
from ctx_kernel.user import Display
from ctx_kernel.workspace.tools.registry import NEEDS_APPROVAL, Declined
from ctx_kernel.workspace.turn import Rerun, Turn


class StepFailed(CtxError):
    """A step met an error that the recording does not have."""

    def __init__(self, step: Step, run: str, what: str) -> None:
        super().__init__(
            f"The replay stopped at an error that the recording does not have: {what}\n"
            "Mend the cause and run the cell again, or add --fresh to ask anew. To have the agent "
            "mend the step, click Refresh Answers or use `ctx-kernel run --refresh --yes`."
        )
        self.step, self.run = step, run


def play(turn: Turn, user: Display, step: Step, runs: dict[str, str]) -> bool:
    """Make one recorded call, and return whether it could be made.

    `runs` maps recorded run ids to this session's, and is extended.
    """
    if said := renumbered(step.said, runs):
        user.show(markup.prose(worked(said)), folds=True)
    # What a tool may do is for the installed tool to say, never for the recording.
    tool = next((x for x in turn.context.tools if x.name == step.tool), None)
    if not (tool and (tool.is_repeated or step.only_looks)):
        user.show(markup.warning(f"Left out a step: {step.tool} cannot be replayed here."))
        return False
    if isinstance(turn, Rerun) and tool.effect not in NEEDS_APPROVAL and not step.only_looks:
        return True  # It changes only the session, which has had that change.
    turn.approval.was_declined = step.error == WriteDeclined.__name__
    try:
        outcome = turn.call(step.tool, step.input, said)
    except CtxError:  # Nobody is there to approve it, but nothing that follows needs a look.
        if step.only_looks:
            return False
        raise
    if outcome.interrupted:
        raise KeyboardInterrupt
    run = turn.context.session.view.runs[outcome.runs[0]] if outcome.runs else None
    if step.only_looks and outcome.is_error:
        user.tell(f"{step.tool} could not look again. {text_of(outcome.content)}")
        return False
    if run and step.run:
        runs[step.run] = run.id
    if isinstance(outcome, Declined):
        return False
    if outcome.is_error and not (run and run.error == step.error):
        what = f"{run.id} raised {run.gist}" if run else text_of(outcome.content)
        raise StepFailed(step, run.id if run else "", what)
    return True
