"""Nothing is sent without consent, and nothing runs without approval."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from ctx_kernel.agent.protocols import User, agrees
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.digest import digest

_WHAT_IS_SENT = (
    "your prompts, this notebook's cells (run or not) with their outputs and plots, the names, "
    "types and columns of your variables, the values of small ones, project memory, and any of the "
    "project's files and variables that it reads"
)
_UNATTENDED = 'Use `%%agent --yes`, or set approval to "auto" (CTX_KERNEL_APPROVAL=auto).'


@dataclass(frozen=True)
class Refusal:
    for_model: str
    correction: str = ""


@dataclass
class Approval:
    """For one turn."""

    mode: str
    always: bool = False
    proposed: list[str] = field(default_factory=list)

    def refusal(self, user: User, code: str = "", at_risk: Sequence[str] = ()) -> Refusal | None:
        """`code` is the step as Python, if it is Python. It looks set to change those `at_risk`."""
        if self.mode == "plan":
            if not code:
                return Refusal(
                    "Not run: the user wants only a proposal, and has been shown this step."
                )
            self.proposed.append(code)
            return Refusal("Not run: it will be proposed to the user as a new cell.")
        if self.mode == "auto" or self.always:
            return None
        if not user.can_answer:
            raise CtxError(f"This step needs approval, and there is nobody to ask. {_UNATTENDED}")
        if at_risk:
            user.tell(f"This step looks set to change your {', '.join(f'`{x}`' for x in at_risk)}.")
        answer = ""
        while not answer:
            answer = user.ask("Run this? [y]es, [n]o, [a]lways, or say what to change: ").strip()
        match answer.lower().rstrip(".!"):
            case "y" | "yes" | "ok":
                return None
            case "a" | "always":
                self.always = True
                return None
            case "n" | "no":
                return Refusal(
                    "Not run: the user declined. Do not try it another way. "
                    "Answer with what you have, or ask what they would like."
                )
        return Refusal("Not run: the user wants something else, and says what next.", answer)


def require_consent(project: Path, destination: str, user: User, assumed: bool) -> None:
    """Ask once for each project and destination. `assumed` stands in when nobody can answer."""
    agreed = f"{project}\n{destination}\n{_WHAT_IS_SENT}"  # so that sending more asks again
    # Kept outside the project, where a clone cannot bring it along.
    mark = Path(jupyter_data_dir(), "ctx-kernel", "consent", digest(agreed))
    if mark.exists():
        return
    user.tell(
        f"The agent sends to {destination}: {_WHAT_IS_SENT}. Credentials are masked. "
        "A cell with the line `# ctx: private` is never sent. `%context sent` shows what left."
    )
    if not user.can_answer:
        if assumed:
            return
        raise CtxError(f"Nothing was sent, because there is nobody to ask first. {_UNATTENDED}")
    if not agrees(user, "Allow that for this project?"):
        raise CtxError("Nothing was sent. Run the cell again if you change your mind.")
    with suppress(OSError):  # then we ask again next time
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.write_text(f"{project}\n{destination}\n", encoding="utf-8")
