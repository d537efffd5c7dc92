"""What the user is asked before a replay."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from ctx_kernel.agent.protocols import User, agrees
from ctx_kernel.errors import CtxError
from ctx_kernel.replay.recording import Recording, Step
from ctx_kernel.replay.signing import is_signed, signed
from ctx_kernel.replay.state import Replays
from ctx_kernel.replay.store import Entry
from memdir.text import shorten

_CHOICES = ("anew", "replay", "skip")
_FOREIGN = "This cell's recording was made elsewhere. It runs this code, and no other:"


def what_to_do(replays: Replays, user: User, asked: tuple[str, str]) -> str:
    """A second run in one kernel may mean "try again". A choice for all holds for one pass."""
    if asked not in replays.ran or not user.can_answer:
        return "replay"
    if asked in replays.chosen:
        return replays.chosen.pop(asked)
    while True:
        question = "This cell has run. Ask [a]new, [r]eplay or [s]kip? Add 'all' for every cell: "
        word, *rest = user.ask(question).lower().replace(",", " ").split() or [""]
        chosen = [choice for choice in _CHOICES if word in (choice, choice[0])]
        if chosen and rest in ([], ["all"]):
            replays.chosen = dict.fromkeys(replays.ran - {asked}, chosen[0]) if rest else {}
            return chosen[0]


def approve(replays: Replays, user: User, entry: Entry, project: Path) -> None:
    """Show a recording that this user has not signed, and sign it if they agree."""
    user.tell(_FOREIGN)
    show_steps(user, entry.recording, "recorded")
    if not user.can_answer:
        raise CtxError(
            "None of the recorded code ran: it needs your approval, and there is nobody to ask. "
            "Run the cell in JupyterLab to read it or, if you trust the notebook, use "
            "`ctx-kernel run --yes` (CTX_KERNEL_APPROVAL=auto). `--yes` in the cell does not count."
        )
    cells = {cell.key for cell in replays.notebook.saved if replays.notebook.is_open(cell.key)}
    others = [
        other
        for other in replays.store.standing
        if other is not entry and other.cell in cells and needs_approval(other.recording, project)
    ]
    offer = f", or [a]ll to read the other {len(others)} too" if others else ""
    choices = ["y", "yes", "n", "no", *(["a", "all"] if others else [])]
    answer = ""
    while answer not in choices:
        answer = user.ask(f"Run the recorded code? [y]es, [n]o{offer}: ").strip().lower()
    if answer[0] == "n" or (answer[0] == "a" and not _agrees_to_all(user, others)):
        raise CtxError("None of the recorded code ran. To ask the model instead, add --fresh.")
    for each in [entry, *others] if answer[0] == "a" else [entry]:
        replays.store.put(replace(each, recording=signed(each.recording, project)))
        replays.just_approved.add(each.recording.id)


def needs_approval(recording: Recording, project: Path) -> bool:
    return bool(recording.steps) and not is_signed(recording, project)


def show_steps(user: User, recording: Recording, title: str) -> None:
    for number, step in enumerate(recording.steps, 1):
        place = f"{title}, step {number} of {len(recording.steps)}"
        if step.tool == "python":
            user.show_code(place, step.code)
        else:
            user.show_code(place, _as_yaml(step), "yaml")


def _agrees_to_all(user: User, others: list[Entry]) -> bool:
    for other in others:
        show_steps(user, other.recording, f"“{shorten(other.recording.prompt, 60)}”")
    return agrees(user, "Run all of this code, each part when its cell is reached?")


class _Readable(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _as_yaml(step: Step) -> str:
    """The whole input. A tool's own preview depends on the state that earlier steps leave."""
    return yaml.dump({step.tool: step.input}, Dumper=_Readable, allow_unicode=True, sort_keys=False)
