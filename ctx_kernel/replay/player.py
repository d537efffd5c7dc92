"""Run a recording's steps for real."""

from dataclasses import dataclass, field

from ctx_kernel import markup
from ctx_kernel.agent.approval import Approval, Refusal
from ctx_kernel.agent.tools import calls
from ctx_kernel.agent.tools.registry import NEEDS_APPROVAL, Outcome, ToolContext
from ctx_kernel.context.items import text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.replay.answers import renumbered
from ctx_kernel.replay.protocols import Display
from ctx_kernel.replay.recording import Step


@dataclass
class Player:
    context: ToolContext
    user: Display
    approval: Approval  # for what acts outside the kernel
    runs: dict[str, str]  # the recording's ids to this session's, so far
    is_new: bool  # to this session
    played: list[tuple[Step, Outcome]] = field(default_factory=list)

    def play(self, step: Step) -> None:
        if step.said:
            self.user.show(markup.prose(renumbered(step.said, self.runs)), folds=True)
        try:
            outcome = self._perform(step)
        except OSError as error:
            raise CtxError(f"The replay stopped at {step.tool}: {error}") from None
        if outcome is None:
            return
        if outcome.interrupted:
            raise KeyboardInterrupt
        run = self.context.session.view.runs[outcome.runs[0]] if outcome.runs else None
        if outcome.is_error and not (run and run.error == step.error):
            what = f"{run.id} raised {run.gist}" if run else text_of(outcome.content)
            raise CtxError(
                f"The replay stopped at an error that the recording does not have: {what}\n"
                "Mend the cause and run the cell again, or add --fresh to ask the model anew."
            )
        if run and step.run:
            self.runs[step.run] = run.id
        self.played.append((step, outcome))

    def _perform(self, step: Step) -> Outcome | None:
        """What a tool may do is for the installed tool to say, never for the recording."""
        context = self.context
        if not any(tool.name == step.tool and tool.is_repeated for tool in context.tools):
            self.user.show(markup.warning(f"Left out a step: {step.tool} cannot be replayed here."))
            return None
        tool = context.tools.checked(step.tool, step.input)
        shown = calls.preview(context, tool, step.input)
        if shown.effect not in NEEDS_APPROVAL:
            return calls.perform(context, tool, step.input) if self.is_new else None
        name = "" if step.tool == "python" else f": {step.tool}"
        run = context.session.next_run
        self.user.show_step(f"{run}{name} (replay)", shown.text, shown.language, run)
        if shown.effect != "changes kernel" and isinstance(
            self.approval.decide(self.user, calls.proposal(context, tool, shown)), Refusal
        ):
            self.user.strike_step("Left out")
            return None
        return calls.perform(context, tool, step.input)
