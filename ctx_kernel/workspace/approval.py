"""Nothing is sent without consent, and nothing runs without approval."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from jupyter_core.paths import jupyter_data_dir

from ctx_kernel.digest import digest
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.accesses import Access
from ctx_kernel.markup import visible
from ctx_kernel.user import Option, Question, User, agrees, choose

_WHAT_IS_SENT = (
    "your prompts, this notebook's cells (run or not) with their outputs and plots, the names, "
    "types and columns of your variables and open databases, the values of small variables, "
    "project memory, answers from the project's other notebooks, and any of the project's files "
    "and variables that it reads"
)
_UNATTENDED = 'Use `%%agent --yes`, or set approval to "auto" (CTX_KERNEL_APPROVAL=auto).'
_UNATTENDED_REPLAY = (
    "It was done when the cell was recorded. To repeat it, use `ctx-kernel run --yes` "
    "(CTX_KERNEL_APPROVAL=auto). `--yes` in the cell does not count."
)
_ANEW = ("created", "overwritten", "deleted")  # These leave nothing of what a file held.

PYTHON, EDITS = "Python steps", "cell edits"  # Other kinds of step are named for their tool.
UNWATCHED = "steps in sub-agents’ kernels, writes included"
_WRITES = {
    "file": "file writes",
    "table": "database writes",
    "network": "messages",
    "program": "other programs",
}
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
class Write:
    """What a running step is about to do, as the user is asked about it."""

    access: Access
    words: str  # such as "delete rows from orders"
    code: str
    unsaved: str = ""  # the same with its private names, shown only with the question


@dataclass(frozen=True)
class Approved:
    edited_code: str = ""  # If the user edited the step, this code runs instead.
    and_run: bool = False
    was_asked: bool = False  # The user approved this very step, and so all that it does.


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
    was_declined: bool = False  # When the step was recorded, it was stopped before a write.
    proposed: list[str] = field(default_factory=list)
    _this_turn: set[str] = field(default_factory=set)
    _made: set[tuple[str, str]] = field(default_factory=set)  # files and tables, made in this turn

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
        return self._ask(user, _question(step), step.kind)

    def decide_write(self, user: User, write: Write, is_auto: bool) -> Approved | Refusal:
        """Decide on a write in a step that nobody was asked about.

        `is_auto` tells of the setting. A cell's own `--yes` was for its first run, and for no more.
        """
        access = write.access
        kind = "downloads" if not access.writes else _WRITES[access.kind]
        kind = f"repeated {kind}" if self.trusts_code else kind
        if self.was_declined and not self._is_scratch(access):
            return Refusal(_DECLINED)
        if self.trusts_code:
            is_covered = not self._adds_up(access) or (is_auto and not user.can_answer)
        else:
            is_covered = self.mode == "auto" or self._is_scratch(access)
        verdict: Approved | Refusal = Approved()
        if not (is_covered or kind in self.always | self._this_turn):
            if not user.can_answer:
                cure = _UNATTENDED_REPLAY if self.trusts_code else _UNATTENDED
                raise CtxError(f"Stopped before a step could {write.words}: nobody to ask. {cure}")
            verdict = self._ask(user, _write_question(write, kind, self.trusts_code), kind)
        is_whole = access.action == "created" or (access.kind == "file" and access.action in _ANEW)
        if isinstance(verdict, Approved) and is_whole:
            self._made.add((access.name, access.database))
        return verdict

    def _is_scratch(self, access: Access) -> bool:
        """Whether it makes or fills a new table in memory, or concerns a temporary one."""
        is_free = access.action in ("created", "ensured") or access.name.startswith("temp.")
        fills = access.action == "appended" and (access.name, access.database) in self._made
        return access.in_memory and (fills or is_free)

    def _adds_up(self, access: Access) -> bool:
        """Whether doing it twice may leave something other than doing it once."""
        if access.kind == "file":
            return access.action not in _ANEW and (access.name, "") not in self._made
        return access.writes and not access.in_memory

    def _ask(self, user: User, question: Question, kind: str) -> Approved | Refusal:
        answer = choose(user, question)
        match answer.option:
            case "no":
                return Refusal(_DECLINED)
            case "correction":
                wish = "Not run: the user wants something else, and says what next."
                return Refusal(wish, answer.text)
            case "turn":
                self._this_turn.add(kind)
            case "always":
                self.always.add(kind)
        edited = answer.text if answer.option == "edit" else ""
        return Approved(edited, and_run=answer.option == "run", was_asked=True)


def _write_question(write: Write, kind: str, is_replay: bool) -> Question:
    text = f"This step is about to {visible(write.words)}{' again' * is_replay}. Allow that?"
    options = [
        Option("yes", "Allow"),
        Option("turn", f"Allow this turn’s {kind}", ("t", "turn")),
        Option("always", "Always", ("a", "always")),
        Option("no", "Stop this step"),
    ]
    how = f"[y]es, [n]o, all {kind} this [t]urn or [a]lways"
    how += ": " if is_replay else ", or say what to change: "
    return Question(text, options, how, not is_replay, write.code, "text", unsaved=write.unsaved)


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
