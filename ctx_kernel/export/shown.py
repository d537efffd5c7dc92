"""Sort an agent cell's outputs: what each step displayed, our warnings, and the rest."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from bs4 import BeautifulSoup

from ctx_kernel import markup
from ctx_kernel.journal import migration
from ctx_kernel.journal.bundles import Output
from ctx_kernel.markup import Label
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.outputs import MARK
from ctx_kernel.recordings.recording import Recording, parse, recordings_in


@dataclass
class SavedAnswer:
    recording: Recording
    is_in_file: bool = True  # if not, the journal has the recording but none of its displays
    displays: dict[int, list[Output]] = field(default_factory=dict)  # by the step's place
    warnings: list[Label] = field(default_factory=list)
    failed: bool = False  # its cell ended in an error


def answers_in(cell: Cell) -> tuple[list[SavedAnswer], list[Output]]:
    """Return a cell's answers, and the displays that belong to no answer.

    Text that no step printed is left out, because Jupyter saves approval prompts as such text.
    """
    answers: list[SavedAnswer] = []
    others: list[Output] = []
    # A group holds the labels of one display of ours, and the other displays that follow it.
    groups: list[tuple[list[Label], list[Output]]] = [([], [])]
    outputs = [output for output in cell.outputs if MARK not in output.get("data", {})]
    for output in (each for x in outputs for each in (x, *_folded_into(x))):
        labels, recordings = labels_of(output), recordings_in([output])
        if labels or recordings:
            groups.append((labels, []))
        elif answers and (place := _step_of(output, answers[-1].recording)) is not None:
            answers[-1].displays.setdefault(place, []).append(output)
        elif output["output_type"] != "error":
            groups[-1][1].append(output)
        elif answers and output is outputs[-1]:
            answers[-1].failed = True
        for written in recordings:
            answers.append(_answer(parse(written), groups))
            others += [output for _, displays in groups for output in displays]
            groups = [([], [])]
    if answers:
        answers[-1].warnings += _warnings(groups)
    others += [output for _, displays in groups for output in displays]
    return answers, [x for x in others if "data" in x]


def labels_of(output: Output) -> list[Label]:
    """Return the labels that we put on a display. Anyone else's display has none."""
    data = output.get("data", {})
    return markup.labels_of(data) or migration.labels_of(data)


def _answer(recording: Recording, groups: list[tuple[list[Label], list[Output]]]) -> SavedAnswer:
    """Move each step's displays from `groups` into the answer.

    The search goes backwards, since a step may be shown for approval before it is shown to run.
    """
    answer, end = SavedAnswer(recording, warnings=_warnings(groups)), len(groups)
    for place, step in reversed(list(enumerate(recording.steps))):
        heading = Label("code", markup.code_digest(step.code))
        found = (n for n in reversed(range(end)) if step.code and heading in groups[n][0])
        if (at := next(found, None)) is not None:
            answer.displays[place], groups[at], end = groups[at][1], ([], []), at
    return answer


def _folded_into(output: Output) -> Iterator[Output]:
    """Yield what the steps printed, if this output of ours has folded them away."""
    html = output["data"].get("text/html", "") if labels_of(output) else ""
    for tag in BeautifulSoup(html, "html.parser").select("pre[data-step]"):
        printed = {"output_type": "stream", "name": tag["data-stream"], "text": tag.get_text()}
        yield printed | {"metadata": {markup.STEP_KEY: tag["data-step"]}}


def _step_of(output: Output, recording: Recording) -> int | None:
    """Find the step of a chart or table that was moved below its answer when steps were folded."""
    digests = [markup.code_digest(step.code) for step in recording.steps]
    wanted = output.get("metadata", {}).get(markup.STEP_KEY)
    return digests.index(wanted) if wanted in digests else None


def _warnings(groups: list[tuple[list[Label], list[Output]]]) -> list[Label]:
    labels = (label for labels, _ in groups for label in labels)
    return [
        label for label in labels if label.kind in ("warning", "out of date", "untraced", "read at")
    ]
