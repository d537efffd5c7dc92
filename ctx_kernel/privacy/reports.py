"""Keep from a reader what the model may not be sent: private data and memories, and credentials.

An export may run where the kernel, the journal and the private memories are absent. So the kernel
writes what only it knows into the notebook: `why_private` into each recording, and the marks of
`kernel/export_marks.py` into cells. `Screen` adds what the saved notebook itself gives away.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.texts import strings
from ctx_kernel.kernel.export_marks import marked_in, marks_of, texts_in
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.files import version_of
from ctx_kernel.outputs.reading import IMAGE_TYPES
from ctx_kernel.privacy.guesses import only_connect, printing_credentials, shown_when_saved
from ctx_kernel.privacy.quotations import Material, Redaction, words_in
from ctx_kernel.privacy.tracebacks import with_only_open_lines
from ctx_kernel.prompts import prompt
from ctx_kernel.python.derivation import may_show_any_variable
from ctx_kernel.recordings import results
from ctx_kernel.recordings.recording import Recording, parse, recordings_in
from ctx_kernel.recordings.store import RecordingStore
from ctx_kernel.session.masks import Masks, Provenance
from memdir import Memory
from memdir.secrets import typed_secrets

_NAME_OR_NUMBER = re.compile(r"(?<=[a-z,] )[A-Z]\w+|\w*\d[\w.,]*")
_ADDS_PRIVATELY = re.compile(r"(?<!\S)--(?:private|type[ =]+user)\b")


def why_private(
    recording: Recording,
    runs: set[str],
    store: RecordingStore,
    notebook: Notebook,
    memories: list[Memory],
) -> str:
    """Judge a new answer, for `Recording.private`. `runs` are those that it made or rests on."""
    session, earlier = store.session, store.entries.values()
    view, hidden = session.view, session.masks.hidden
    read = (name for x in view.traces if x.run in runs for name in (*x.reads, *x.may_show))
    uses_hidden = any(view.runs[x].shows for x in runs) or not hidden.isdisjoint(read)
    if uses_hidden and not only_connect(notebook.private_cells().values()):
        return "data"
    for entry in (x for x in earlier if x.recording.private):
        if any(entry.runs.get(step.run) in runs for step in entry.recording.steps):
            return entry.recording.private.replace("code", "memory")

    def origins() -> Iterator[str]:
        yield from (x.body for x in memories if not x.private)
        yield from (_said(x.recording) for x in earlier if not x.recording.private)
        own = {step.run for step in recording.steps}
        for run in list(view.runs.values()):
            if run.origin != "tool" and run.id not in own and session.store.has(run.id):
                ends = session.store.excerpt(run.id, run.output_start)
                texts = (ends.source, ends.head, ends.tail)
                yield from () if "%memory" in ends.source else texts

    return _quoting(recording, _known_to(recording, memories), origins())


class Screen:
    """Decides what an export leaves out, and masks the rest."""

    def __init__(
        self,
        cells: list[Cell],
        recordings: dict[Cell, list[Recording]],
        runs: dict[Cell, Cell],
        cell_of: Callable[[Any], Cell | None],
        memories: list[Memory],
        showing: list[Cell],
    ) -> None:
        """`runs` maps each cell and step to its cell, and `cell_of` finds a dependency's cell.

        `showing` has the cells that the kernel saw show private data.
        """
        self._masks = Masks()
        private = [cell for cell in cells if cell.is_private]
        self._open = [cell for cell in cells if not cell.is_private]
        marks = [(cell, mark) for cell in cells for mark in marks_of(cell)]
        shown = {*showing, *(cell for cell, mark in marks if mark.get("shows_private"))}
        if private:
            shows = shown_when_saved(list(runs), [x for x in runs if runs[x].is_private])
            shown.update(runs[x] for x in runs if shows[x])
            if only_connect([x] for x in private):
                allowed = {x for _, mark in marks for x in mark.get("allowed", [])}
                shown = {x for x in shown if not (x.is_only_ours or _digest_of(x) in allowed)}
            shown.update(runs[x] for x in runs if may_show_any_variable(x.source))
            # A turn that left no recording may have displayed anything.
            shown.update(x for x, each in recordings.items() if not (each or x.is_only_ours))
        # This has the reason for each open cell whose outputs or answers are left out.
        self.withheld = {x: "data" for x in self._open if x in shown and x.kind == "code"}
        self._has_private = bool(private)
        self._withhold_answers(recordings, cell_of, memories)
        self._mask_private(private, recordings)
        texts = list(texts_in([[cell.source, cell.outputs] for cell in cells]))
        typed = (x for cell in runs for x in typed_secrets(cell.source))
        self._masks.secrets.update(typed, marked_in((mark for _, mark in marks), texts))
        # These show a credential that cannot be found: it is altered, or no kernel of ours saw it.
        self.unmaskable = {cell for cell, mark in marks if mark["altered"]}
        printing = printing_credentials(runs)
        unmarked = (runs[x] for x in printing if runs[x].outputs and not marks_of(runs[x]))
        self.unmaskable.update(x for x in unmarked if self.outputs(x.outputs) == x.outputs)

    def text(self, text: str, provenance: Provenance = "output") -> str:
        return self._masks.mask(text, provenance)

    def models_words(self, text: str) -> str:
        return self._redaction.text(self.text(text))

    def models_code(self, code: str) -> str:
        return self._redaction.code(self.text(code))

    def outputs(self, outputs: list[Output], provenance: Provenance = "output") -> list[Output]:
        def masked(kind: str, value: Any) -> Any:
            if kind == "data":
                return {name: masked(name, each) for name, each in value.items()}
            is_words = kind not in (*IMAGE_TYPES, "output_type", "name")
            return strings(value, lambda text: self.text(text, provenance)) if is_words else value

        if self._has_private:
            sources = (cell.source for cell in self._open)
            outputs = with_only_open_lines(Cell("", outputs=outputs), sources).outputs
        return [{key: masked(key, value) for key, value in x.items()} for x in outputs]

    def _withhold_answers(
        self,
        recordings: dict[Cell, list[Recording]],
        cell_of: Callable[[Any], Cell | None],
        memories: list[Memory],
    ) -> None:
        lines = (x.line for cell in self._open for x in cell.magics if x.name == "memory")
        typed = [_ADDS_PRIVATELY.sub("", x) for x in lines if _ADDS_PRIVATELY.search(x)]
        origins = [x.body for x in memories if not x.private]
        if typed or any(x.private for x in memories):
            others = Material.of(x for x in self._open if "%memory" not in x.source)
            origins += [*others.code, *others.prose, *others.outputs]
        answers = [(cell, x) for cell in self._open for x in recordings.get(cell, [])]
        for cell, recording in answers:
            known = _known_to(recording, memories)
            if why := recording.private or _quoting(recording, known + typed, origins):
                self.withheld[cell] = why
            elif cell not in self.withheld:
                origins.append(_said(recording))
        grounds = [(cell, y) for cell, x in answers for y in map(cell_of, x.grounds) if y]
        while more := {
            cell: self.withheld.get(source, "data").replace("code", "memory")
            for cell, source in grounds
            if cell not in self.withheld and (source.is_private or source in self.withheld)
        }:
            self.withheld |= more

    def _mask_private(self, private: list[Cell], recordings: dict[Cell, list[Recording]]) -> None:
        """An answer that stays may still name something that only withheld outputs show."""
        material = Material.of(private)
        self._masks.source_lines = material.source_lines(cell.source for cell in self._open)
        self._masks.output_lines = material.output_lines()
        material.descriptions = [x.answer for cell in private for x in recordings_of(cell)]
        material.descriptions += Material.of(self.withheld).outputs
        hidden = (x for cell in (*private, *self.withheld) for x in recordings_of(cell))
        material.descriptions += [step.result.excerpt for x in hidden for step in x.steps]
        if words := material.words():
            # A word is told from an ordinary one by having no other origin.
            shown = [cell for cell in self._open if cell not in self.withheld]
            steps = (step for cell in shown for x in recordings.get(cell, []) for step in x.steps)
            texts = [*(x.source for x in self._open), *Material.of(shown).outputs, prompt("system")]
            texts += (self.text(step.result.excerpt, "file") for step in steps)
            words -= words_in("\n".join(texts))
        self._redaction = Redaction(self._masks.output_lines, words, set())


def recordings_of(cell: Cell) -> Iterator[Recording]:
    for written in recordings_in(cell.outputs):
        with suppress(CtxError):
            yield parse(written)


def _digest_of(cell: Cell) -> str:
    return results.of_outputs(cell.outputs, Masks().mask)[0].exact


def _known_to(recording: Recording, memories: list[Memory]) -> list[str]:
    """Return the private memories but those younger than a turn, which may be learnt from it."""
    began = recording.made_at / 1000 or float("inf")
    return [x.body for x in memories if x.private and version_of(x.path)[0] < began]


def _said(recording: Recording) -> str:
    """Return all that the model wrote in a turn. Of code, only the literals are its own words."""
    code = Material([recording.proposal, *(x.code for x in recording.steps)]).words()
    return "\n".join([recording.answer, *(x.said for x in recording.steps), *sorted(code)])


def _quoting(recording: Recording, memories: list[str], origins: Iterable[str]) -> str:
    """Return "code" if a turn's code quotes one of the memories, or "memory" if its words do."""
    if not memories:
        return ""
    steps = recording.steps
    others = "\n".join(chain(origins, [recording.prompt, prompt("system")]))
    printed = words_in("\n".join(x.result.excerpt for x in steps))
    literals = Material([x.code for x in steps]).words()
    ordinary = words_in(others) | (printed - literals)
    if not _quotes(_said(recording), memories, others, ordinary):
        return ""
    return "code" if _quotes(" ".join(sorted(literals)), memories, others, ordinary) else "memory"


def _quotes(said: str, memories: list[str], others: str, ordinary: set[str]) -> bool:
    """Whether a text repeats a memory, or has a name, a number or several words only from it."""
    plain_said, plain_others = _letters(said), _letters(others)
    for memory in memories:
        own = words_in(memory) - ordinary
        telling = words_in(" ".join(_NAME_OR_NUMBER.findall(f"{memory}\n{said}")))
        shared = own & words_in(said)
        if shared & telling or (shared and len(shared) >= min(3, len(own) / 2)):
            return True
        sentences = map(_letters, re.split(r"[.!?]\s|[。\n]", memory))
        if any(len(x) > 7 and x in plain_said and x not in plain_others for x in sentences):
            return True
    return False


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
