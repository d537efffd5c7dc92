"""Recognise text from a private cell once it has been copied elsewhere.

A traceback or a tool copies whole lines. A model picks out words, and those are told from ordinary
ones by having no other origin in the session.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from ctx_kernel.journal.transcript import transcript
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.session.masks import mask_lines
from memdir.secrets import MASK

_SHORTEST_LINE = 8
_PIECE_CHARS = 60  # of a long line, which a tool may show only in part
_MOST_OUTPUT_LINES = 2000
_GIVES_NOTHING_AWAY = re.compile(
    r"(?:import|from) .*|\W*ctx\W*private\W*|[\W_]*|\[image \d+\]|%%?\w+", re.IGNORECASE
)
_WORD = re.compile(
    r"\\[nrt]|(?:run|turn|task)-\d+|(?P<word>\d{1,3}(?:,\d{3})+(?![\d,])(?:\.\d+)?|\w+(?:\.\d+)?)"
)
# The rest of a piece of code is the language's words and the names of variables.
_LITERAL = re.compile(
    r"""(?s:(\"\"\"|''').*?\1)|(["'])(?:\\.|(?!\2).)*\2|#.*|^\s*[%!].*|\b\d[\d.]*""", re.M
)


@dataclass
class Material:
    """What private cells held."""

    code: list[str] = field(default_factory=list)
    prose: list[str] = field(default_factory=list)  # Markdown and prompts
    outputs: list[str] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)  # We wrote these, so only words count.
    has_images: bool = False

    @classmethod
    def of(cls, cells: Iterable[Cell]) -> "Material":
        material = cls()

        def note_image(data: str) -> str:
            material.has_images = True
            return ""

        for cell in cells:
            is_code = cell.kind == "code" and not cell.calls_agent
            (material.code if is_code else material.prose).append(cell.source)
            # A prompt's outputs are mostly our own words. Its steps and answer are recorded.
            if cell.outputs and not cell.calls_agent:
                material.outputs.append("".join(transcript(cell.outputs, note_image)))
        return material

    def source_lines(self, open_sources: Iterable[str]) -> frozenset[str]:
        return frozenset(_lines(self.code + self.prose)) - frozenset(_lines(open_sources))

    def output_lines(self) -> frozenset[str]:
        ends = (x if len(x) < 200_000 else f"{x[:100_000]}\n{x[-100_000:]}" for x in self.outputs)
        lines = list(dict.fromkeys(_lines(ends)))
        return frozenset(lines[:_MOST_OUTPUT_LINES] + lines[-_MOST_OUTPUT_LINES:])

    def words(self) -> set[str]:
        literals = (found[0] for code in self.code for found in _LITERAL.finditer(code))
        texts = [*literals, *self.prose, *self.outputs, *self.descriptions]
        return set().union(*map(words_in, texts))


@dataclass(frozen=True)
class Redaction:
    lines: frozenset[str]
    words: set[str]
    ids: set[str]  # of the runs and turns that are erased

    def quotes(self, text: str) -> bool:
        return self.text(text) != text

    def text(self, text: str) -> str:
        return self._words(mask_lines(text, self.lines))

    def code(self, code: str) -> str:
        return _LITERAL.sub(lambda found: self._words(found[0]), code)

    def html(self, html: str) -> str:
        """Remove from a shown answer the tooltips that quote erased outputs."""
        if "data-run=" not in html:  # This spares parsing every large table.
            return html
        from bs4 import BeautifulSoup

        page = BeautifulSoup(html, "html.parser")
        quoting = page.select("[data-run][title]")
        tags = [
            x for x in quoting if self._cites(str(x["data-run"])) or self.quotes(str(x["title"]))
        ]
        for tag in tags:
            del tag["title"]
        return str(page) if tags else html

    def notes(self, text: str) -> str:
        """Drop each line of notes that quotes or cites erased text, since it is about that text."""
        lines = text.split("\n")
        return "\n".join(x for x in lines if not (self.quotes(x) or self._cites(x)))

    def _cites(self, line: str) -> bool:
        return not self.ids.isdisjoint(re.findall(r"\b(?:run|turn|task)-\d+", line))

    def _words(self, text: str) -> str:
        return _WORD.sub(lambda found: MASK if _normal(found) in self.words else found[0], text)


def words_in(text: str) -> set[str]:
    """Return the words of a text that are long enough to mean something alone."""
    found = (x for x in _WORD.finditer(text) if x["word"])
    telling = (x for x in found if len(x[0]) > 3 or (len(x[0]) == 3 and not x[0].islower()))
    return set(map(_normal, telling)) - {"masked", "private"}


def _normal(found: re.Match[str]) -> str:
    return re.sub(r",|\.0+$", "", found["word"] or "").casefold()


def _lines(texts: Iterable[str]) -> Iterator[str]:
    for line in (line.strip() for text in texts for line in text.splitlines()):
        if len(line) >= _SHORTEST_LINE and not _GIVES_NOTHING_AWAY.fullmatch(line):
            yield line
            if len(line) > 2 * _PIECE_CHARS:
                starts = range(0, min(len(line), 100_000) - _PIECE_CHARS, _PIECE_CHARS)
                yield from (line[start : start + _PIECE_CHARS] for start in starts)
