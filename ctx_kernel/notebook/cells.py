"""A cell, as one source shows it: the page, the saved file, or a request to run it."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ctx_kernel.digest import digest
from ctx_kernel.journal.bundles import Output
from ctx_kernel.python.magics import COMMANDS, Magic, lines_of, magics_in

PRIVATE_TAG = "ctx-private"
# Papermill sets a run's parameters in a cell of its own, below the one that has the defaults.
DEFAULTS_TAG, INJECTED_TAG, INJECTED_HEADING = "parameters", "injected-parameters", "# Parameters\n"
# labextension/src/cells.ts has the same patterns.
_GAP = r"[^\S\n]|[\u200b-\u200d\u2060\ufeff]"
_WORDS = rf"ctx(?:[-_]kernel)?(?:{_GAP}|[-_:=.\uff1a\u2010-\u2015])*private\b"
_COMMENT = rf"(?:##?|<!--|--|//|/\*|%%?)(?:{_GAP}|[(\[!*])*{_WORDS}.*?(?:-->|\*/|$)"
_MARKER = re.compile(rf"{_COMMENT}|^[^\w\n\"']*{_WORDS}[^\w\n]*$", re.IGNORECASE | re.MULTILINE)
# Stored sessions hold fingerprints that leave out just this spelling, so it must not change.
_FIRST_SPELLING = r"(?:#|<!--)[ \t]*ctx[ \t]*:[ \t]*private\b"
_NOT_FINGERPRINTED = re.compile(
    rf"^[ \t]*{_FIRST_SPELLING}.*\n?|[ \t]*{_FIRST_SPELLING}.*", re.IGNORECASE | re.MULTILINE
)
_SETUP_MAGICS = {*COMMANDS, "config", "load_ext", "reload_ext", "unload_ext", "matplotlib"}


@dataclass(frozen=True, eq=False)
class Cell:
    source: str
    id: str = ""  # the front end's or the file's, and only a hint
    tags: list[str] = field(default_factory=list)
    kind: str = "code"
    has_run: bool = False
    outputs: list[Output] = field(default_factory=list)
    count: int = 0  # as in `In[7]`, where the page or the file shows one
    key: str = ""  # our own id for the cell, once `Notebook` has identified it
    inherits: bool = False  # `Notebook` has found a private cell's text or parameters in it

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the source without its privacy marker, so marking it changes nothing."""
        return digest(_NOT_FINGERPRINTED.sub("", self.source.replace("\r\n", "\n")))

    @cached_property
    def is_marked(self) -> bool:
        """Whether it is private by its own tag or line."""
        return any(_MARKER.search(str(text)) for text in [self.source, *self.tags])

    @property
    def is_private(self) -> bool:
        return self.inherits or self.is_marked

    @cached_property
    def text(self) -> str:
        """The source as it was before it was marked."""
        lines = ((x, _MARKER.sub("", x)) for x in self.source.replace("\r\n", "\n").split("\n"))
        return "\n".join(
            x if x == rest else rest.rstrip() for x, rest in lines if x == rest or rest.strip()
        )

    @cached_property
    def magics(self) -> tuple[Magic, ...]:
        return magics_in(self.source)

    @cached_property
    def calls_agent(self) -> bool:
        return any(magic.name == "agent" for magic in self.magics)

    @property
    def is_one_prompt(self) -> bool:
        others = self._lines_besides(lambda magic: magic is self.magics[0])
        return self.calls_agent and self.magics[0].name == "agent" and _has_no_work(others)

    @cached_property
    def is_only_ours(self) -> bool:
        """Whether the cell holds only prompts and our magics, and no work of the user's."""
        return _has_no_work(self._lines_besides(lambda magic: magic.is_ours))

    @cached_property
    def is_setup(self) -> bool:
        """Whether any notebook might have this cell, so that it identifies none."""
        others = self._lines_besides(lambda magic: magic.name in _SETUP_MAGICS)
        return all(line.startswith(("import ", "from ")) for line in others)

    @property
    def succeeded(self) -> bool:
        return self.has_run and all(x["output_type"] != "error" for x in self.outputs)

    def _lines_besides(self, is_left_out: Callable[[Magic], bool]) -> Iterator[str]:
        """Yield the lines that are neither blank nor one of those magics, stripped."""
        rows = {row for x in self.magics if x.is_statement and is_left_out(x) for row in x.rows}
        lines = (line for row, line in enumerate(lines_of(self.source)) if row not in rows)
        return filter(None, map(str.strip, lines))


def _has_no_work(lines: Iterator[str]) -> bool:
    """Comments are no work, and neither is the prompt under a misplaced `%%agent`."""
    return next((line for line in lines if line[0] != "#"), "%%agent").startswith("%%agent")


def has_private_defaults(cells: Iterable[Cell]) -> bool:
    return any(DEFAULTS_TAG in cell.tags and cell.is_private for cell in cells)


def with_private_parameters(cells: list[Cell]) -> list[Cell]:
    """Mark the values that stand in for private defaults, since papermill copies no mark."""
    if not has_private_defaults(cells):
        return cells
    return [replace(x, tags=[*x.tags, PRIVATE_TAG]) if INJECTED_TAG in x.tags else x for x in cells]


def tags_of(value: object) -> list[str]:
    return value if isinstance(value, list) else []


def cells_on_page(told: list[dict[str, Any]]) -> list[Cell]:
    return [
        Cell(
            str(x["source"]), str(x["id"]), tags_of(x["tags"]), x["type"], count=x.get("count") or 0
        )
        for x in told
    ]
