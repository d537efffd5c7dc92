"""Nothing is sent without consent, and nothing runs without approval."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from ctx_kernel.digest import digest
from ctx_kernel.errors import CtxError
from ctx_kernel.user import Option, Question, User, agrees, choose

_WHAT_IS_SENT = (
    "your prompts, this notebook's cells (run or not) with their outputs and plots, the names, "
    "types and columns of your variables, the values of small ones, project memory, and any of the "
    "project's files and variables that it reads"
)
_UNATTENDED = 'Use `%%agent --yes`, or set approval to "auto" (CTX_KERNEL_APPROVAL=auto).'


PYTHON, EDITS = "Python steps", "cell edits"  # Other kinds of step are named for their tool.
_DECLINED = (
    "Not run: the user declined. Do not try it another way. "
    "Answer with what you have, or ask what they would like."
)


@dataclass(frozen=True)
class Proposal:
    """A step, as the user is asked about it."""

    kind: str  # a yes for more than one step covers only this kind
    text: str = ""
    language: str = "text"
    at_risk: Sequence[str] = ()  # the variables that it looks set to change
    cell: str = ""  # the front end's id of the cell that it edits or follows
    offers_run: bool = False  # The user may have that cell run at once.
    in_kernel: bool = False  # It is code for the user's kernel.
    unsaved: str = ""  # private words that it is about, shown only with the question

    @property
    def code(self) -> str:
        return self.text if self.language == "python" else ""


@dataclass(frozen=True)
class Approved:
    edited_code: str = ""  # If the user edited the step, this code runs instead.
    and_run: bool = False


@dataclass(frozen=True)
class Refusal:
    for_model: str
    correction: str = ""


@dataclass
class Approval:
    """Decides which of one turn's steps may run, and asks the user where it must."""

    mode: str
    always: set[str] = field(default_factory=set)  # These kinds of step run unasked in any turn.
    trusts_code: bool = False  # The user has approved the recording that the code comes from.
    proposed: list[str] = field(default_factory=list)
    _this_turn: set[str] = field(default_factory=set)

    def decide(self, user: User, step: Proposal) -> Approved | Refusal:
        if self.mode == "plan":
            if not step.code or step.cell:
                return Refusal(
                    "Not run: the user wants only a proposal, and has been shown this step."
                )
            self.proposed.append(step.code)
            return Refusal("Not run: it will be proposed to the user as a new cell.")
        if self.mode == "auto" or step.kind in self.always | self._this_turn:
            return Approved()
        if self.trusts_code and step.in_kernel:
            return Approved()
        if not user.can_answer:
            raise CtxError(f"This step needs approval, and there is nobody to ask. {_UNATTENDED}")
        if step.at_risk:
            names = ", ".join(f"`{name}`" for name in step.at_risk)
            user.note(f"This step looks set to change your {names}.")
        answer = choose(user, _question(step))
        match answer.option:
            case "no":
                return Refusal(_DECLINED)
            case "correction":
                wish = "Not run: the user wants something else, and says what next."
                return Refusal(wish, answer.text)
            case "turn":
                self._this_turn.add(step.kind)
            case "always":
                self.always.add(step.kind)
        edited = answer.text if answer.option == "edit" else ""
        return Approved(edited, and_run=answer.option == "run")


def _question(step: Proposal) -> Question:
    if step.kind == EDITS:
        text = "Change the notebook like this?"
        options = [Option("run", "Accept and run")] if step.offers_run else []
        options += [Option("yes", "Accept"), Option("turn", "Accept this turn’s edits", ("t",))]
        options.append(Option("no", "Reject"))
    else:
        text = "Run this?"
        options = [
            Option("yes", "Run"),
            Option("turn", f"Run this turn’s {step.kind}", ("t", "turn")),
            Option("always", "Always", ("a", "always")),
            *([Option("edit", "Edit first")] if step.code and not step.cell else []),
            Option("no", "Decline"),
        ]
    how = f"[y]es, [n]o, all {step.kind} this [t]urn or [a]lways, or say what to change: "
    return Question(text, options, how, True, step.text, step.language, step.cell, step.unsaved)


def require_consent(project: Path, destination: str, user: User, assumed: bool) -> None:
    """Ask once for each project and destination. `assumed` stands in when nobody can answer."""
    agreed = f"{project}\n{destination}\n{_WHAT_IS_SENT}"  # so that sending more asks again
    # The mark is kept outside the project, so that a clone cannot bring consent along.
    mark = Path(jupyter_data_dir(), "ctx-kernel", "consent", digest(agreed))
    if mark.exists():
        return
    user.note(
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
