"""Ask the user whether to replay a cell, and whether to trust its recording."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from ctx_kernel.errors import CtxError
from ctx_kernel.recordings.recording import Recording, Step
from ctx_kernel.recordings.signing import is_signed, signed
from ctx_kernel.recordings.store import CellRecording
from ctx_kernel.replay.state import Replays
from ctx_kernel.user import Display, Option, Question, User, agrees, choose
from memdir.text import shorten

_AGAIN = Question(
    "This cell has run.",
    [
        Option("replay", "Replay", ("r", "replay")),
        Option("replay all", "Replay every cell", ("r all", "replay all")),
        Option("anew", "Ask anew", ("a", "anew")),
        Option("anew all", "Ask anew in every cell", ("a all", "anew all")),
        Option("skip all", "Skip every cell", ("s all", "skip all")),
        Option("skip", "Skip", ("s", "skip")),
    ],
    "Type replay, anew or skip, and add 'all' for every cell: ",
)
_FOREIGN = "This cell's recording was made elsewhere. It runs this code, and no other:"


def what_to_do(replays: Replays, user: User, asked: tuple[str, str]) -> str:
    """Ask if the cell has run already. A choice for all cells holds for one more run of each."""
    if replays.refreshes_all:
        return "refresh"
    if asked in replays.chosen and user.can_answer:
        return replays.chosen.pop(asked)
    if asked not in replays.ran or not user.can_answer:
        return "replay"
    choice, _, scope = choose(user, _AGAIN).option.partition(" ")
    replays.chosen = dict.fromkeys(replays.ran - {asked}, choice) if scope else {}
    return choice


def approve(replays: Replays, user: Display, entry: CellRecording, project: Path) -> None:
    """Show a recording that this user has not signed, and sign it if they agree."""
    user.note(_FOREIGN)
    show_steps(user.show_for_approval, entry.recording, "recorded")
    if not user.can_answer:
        raise CtxError(
            "None of the recorded code ran: it needs your approval, and there is nobody to ask. "
            "Run the cell in JupyterLab to read it or, if you trust the notebook, use "
            "`ctx-kernel run --yes` (CTX_KERNEL_APPROVAL=auto). `--yes` in the cell does not count."
        )
    notebook, store = replays.workspace.notebook, replays.workspace.answers.store
    cells = {cell.key for cell in notebook.saved if notebook.is_open(cell.key)}
    others = [
        other
        for other in store.standing
        if other is not entry and other.cell in cells and needs_approval(other.recording, project)
    ]
    read_on = [Option("all", f"Read the other {len(others)} too", ("a", "all"))] if others else []
    options = [Option("yes", "Run it"), *read_on, Option("no", "Do not run it")]
    offer = f", or type all to read the other {len(others)} too" if others else ""
    answer = choose(user, Question("Run the recorded code?", options, f"[y]es, [n]o{offer}: "))
    if answer.option == "no" or (answer.option == "all" and not _agrees_to_all(user, others)):
        raise CtxError("None of the recorded code ran. To ask the model instead, add --fresh.")
    for each in [entry, *others] if answer.option == "all" else [entry]:
        store.put(replace(each, recording=signed(each.recording, project)))
        replays.just_approved.add(each.recording.id)


def needs_approval(recording: Recording, project: Path) -> bool:
    """A look needs none, since it gets the same checks as one that a model asks for."""
    return not (all(x.only_looks for x in recording.steps) or is_signed(recording, project))


def show_steps(show: Callable[[str, str, str], None], recording: Recording, title: str) -> None:
    for number, step in enumerate(recording.steps, 1):
        place = f"{title}, step {number} of {len(recording.steps)}"
        if step.tool == "python":
            show(place, step.code, "python")
        else:
            show(place, _as_yaml(step), "yaml")


def _agrees_to_all(user: Display, others: list[CellRecording]) -> bool:
    for other in others:
        show_steps(
            user.show_for_approval, other.recording, f"“{shorten(other.recording.prompt, 60)}”"
        )
    return agrees(user, "Run all of this code, each part when its cell is reached?")


class _Readable(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _as_yaml(step: Step) -> str:
    """Show the whole input, since a tool's preview needs the state that earlier steps leave."""
    return yaml.dump({step.tool: step.input}, Dumper=_Readable, allow_unicode=True, sort_keys=False)
