"""Keep out of a report what private cells hold, wherever it is quoted, and credentials."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.texts import strings
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.outputs.reading import IMAGE_TYPES
from ctx_kernel.privacy.quotations import Material, Redaction, words_in
from ctx_kernel.privacy.tracebacks import with_only_open_lines
from ctx_kernel.prompts import prompt
from ctx_kernel.recordings.recording import Recording, parse, recordings_in
from ctx_kernel.session.masks import Masks, Provenance


class Screen:
    """Masks a report, since a saved answer may quote a cell that was made private later."""

    def __init__(self, cells: list[Cell], recordings: Iterable[Recording]) -> None:
        self._masks = Masks()
        self._open = [cell for cell in cells if not cell.is_private]
        self._withheld = {cell for cell in cells if cell.is_private}
        self._has_private = bool(self._withheld)
        material = Material.of(self._withheld)
        material.descriptions = [x for cell in self._withheld for x in _answers_in(cell)]
        self._masks.source_lines = material.source_lines(cell.source for cell in self._open)
        self._masks.output_lines = material.output_lines()
        if words := material.words():
            # A word is told from an ordinary one by having no other origin.
            others = Material.of(self._open)
            printed = (step.result.excerpt for each in recordings for step in each.steps)
            texts = [*others.code, *others.prose, *others.outputs, prompt("system")]
            words -= words_in("\n".join([*texts, *(self.text(x, "file") for x in printed)]))
        self._redaction = Redaction(self._masks.output_lines, words, set())

    def withholds(self, cell: Cell, sources: Iterable[Cell | None]) -> bool:
        """Whether an answer with these sources rests on a private cell, directly or not."""
        if withholds := not self._withheld.isdisjoint(sources):
            self._withheld.add(cell)
        return withholds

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


def _answers_in(cell: Cell) -> Iterator[str]:
    for written in recordings_in(cell.outputs):
        with suppress(CtxError):
            recording = parse(written)
            yield from [recording.answer, *(step.result.excerpt for step in recording.steps)]
