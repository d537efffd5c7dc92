"""Tell later exports, through the notebook itself, what they must withhold.

Only this kernel knows which text is the value of `DB_PASSWORD`. So a cell that holds or shows such
a value gets one more output, which displays nothing. It lists each value's length and a checksum,
by which the value can be found in the notebook for as long as it is there. A mark also
says if its cell shows private data, since the private cell may be deleted before the export. And it
may name cells that are private, or show private data, for reasons that only the journal holds.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from ctx_kernel.digest import digest
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.outputs import MARK
from memdir.secret_forms import mask_known
from memdir.secrets import environment_secrets

if TYPE_CHECKING:
    from ctx_kernel.kernel.observer import Observation

_DIGITS = 6  # so few that a checksum fits countless other passwords


class ExportMarks:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._shown: set[str] = set()  # "" stands for one that was cut short or escaped
        self.cells: dict[str, list[str]] = {}  # digests, under "private", "showing" and "allowed"
        # These are variables and files, as the last magic found them and as followed since.
        self.hidden: set[str] = set()
        self._open_files: set[str] = set()  # the paths that open cells have used
        self.has_output = self._reads_hidden = False

    def follow(self, cell: Cell, seen: "Observation", namespace: dict[str, Any]) -> None:
        """Follow private data through a run, since no magic may come to take that run in."""
        files = [x for x in seen.accesses if x.kind == "file"]
        self._open_files.update(() if cell.is_private else (x.name for x in files))
        if not (self.hidden or cell.is_private):
            return
        from ctx_kernel.python.dataflow import statements
        from ctx_kernel.python.derivation import Derivations, sources_of_files, with_foreign_body

        derivations, hidden = Derivations(namespace, {}), set(self.hidden)
        flows = with_foreign_body(cell.source, statements(cell.source, {}))
        made = derivations.of(flows, seen.changed | seen.rebound, seen.failed)
        if any(x.looks_up & hidden for x in seen.after.values()):  # A function reads it.
            hidden.update(name for name, x in seen.after.items() if x.looks_up)
        reads_hidden = not (cell.is_private or hidden.isdisjoint(derivations.last_read))
        self._reads_hidden |= reads_hidden
        derived = (x for x, each in made.items() if cell.is_private or not hidden.isdisjoint(each))
        self.hidden = (self.hidden - made.keys()).union(derived)
        if cell.is_private or reads_hidden:
            paths = (x.name for x in files if x.writes or x.name not in self._open_files)
            self.hidden |= sources_of_files(map(os.path.basename, paths))

    def see(self, content: Any) -> None:
        """Look through a cell's source, or the content of a message. Any thread may call this."""
        with suppress(KeyError):  # A cell has just unset a variable.
            self._secrets = self._secrets.union(environment_secrets())
        secrets = self._secrets
        for text in texts_in(content) if secrets else ():
            if mask_known(text, secrets) != text:
                whole = {secret for secret in secrets if secret in text}
                rest = mask_known(text, whole)
                self._shown |= whole if mask_known(rest, secrets) == rest else {*whole, ""}

    def mark(self) -> dict[str, Any] | None:
        """Return the display that marks what was seen since the last call, if anything was."""
        shown, cells, self._shown, self.cells = self._shown, self.cells, set(), {}
        found = sorted([len(x), digest(x)[:_DIGITS]] for x in shown if x)
        mark = {"checksums": found, "altered": "" in shown, **cells}
        shows_private, self._reads_hidden = self.has_output and self._reads_hidden, False
        mark |= {"shows_private": True} if shows_private else {}
        is_needed = shown or shows_private or any(cells.values())
        return {"text/plain": "", MARK: mark} if is_needed else None


def marks_of(cell: Cell) -> list[dict[str, Any]]:
    return [x["data"][MARK] for x in cell.outputs if MARK in x.get("data", {})]


def marked_in(marks: Iterable[dict[str, Any]], texts: list[str]) -> Iterator[str]:
    """Find in a notebook's texts the credentials that its marks stand for."""
    for size, checksum in {tuple(x) for mark in marks for x in mark["checksums"]}:
        parts = (text[at : at + size] for text in texts for at in range(len(text) - size + 1))
        yield from (x for x in parts if x == x.strip() and digest(x).startswith(checksum))


def texts_in(value: Any) -> Iterator[str]:
    """Yield the strings in JSON-like data, except for pictures."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from texts_in([x for key, x in value.items() if key not in ("image/png", "bdata")])
    elif isinstance(value, list | tuple):
        for each in value:
            yield from texts_in(each)
