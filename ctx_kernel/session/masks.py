"""Hide secrets and private lines in the text that a session stores. `privacy/` chooses the lines.

A session masks outputs, and the `TEXTS` of records, as it stores them, and the loop's requests are
made from what it has stored. Other text must be passed to `mask` by its sender: text that is cut
short first, or that leaves by another way. What is masked depends on where a text came from:

| Text | Masked |
|---|---|
| `typed`: prompts, open cells, the model's words and code | Credentials |
| `output`: what code printed, and our notices | Also the lines of private cells |
| `file`: what a tool brought in | Also the lines that private cells printed |

So a line that the user typed in an open cell stays, even if a private cell has it too.
"""

import re
import threading
from collections.abc import Callable, Iterable
from typing import Literal, TypeVar

from ctx_kernel.journal import records as r
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.texts import with_texts
from memdir.secrets import MASK, environment_secrets, mask_secrets, typed_secrets

Provenance = Literal["typed", "output", "file"]
_AnyRecord = TypeVar("_AnyRecord", bound=r.Record)

_ODD_SPACING = re.compile(r"\s\s|[^\S ]")
_WITHHELD = "[This output is withheld, because it may show private variables.]\n"


def placeholder(outputs: Iterable[Output]) -> list[Output]:
    """Keep of some outputs only that there were any, and the names of their errors."""
    kinds = {x["ename"] if x["output_type"] == "error" else "" for x in outputs}
    errors: list[Output] = [
        {"output_type": "error", "ename": x, "evalue": "", "traceback": []} for x in kinds if x
    ]
    return (
        [{"output_type": "stream", "name": "stdout", "text": _WITHHELD}, *errors] if kinds else []
    )


class Masks:
    """One instance serves all the sessions of a kernel, those of sub-agents included."""

    def __init__(self) -> None:
        self.lock = threading.RLock()  # Whoever writes to one of those sessions holds this.
        self.secrets: set[str] = set()
        # These five are replaced whole, since other threads read them.
        self.source_lines: frozenset[str] = frozenset()
        self.output_lines: frozenset[str] = frozenset()
        self.private_names: frozenset[str] = frozenset()  # variables listed by name only
        self.hidden: frozenset[str] = frozenset()  # those, and others whose values no tool shows
        self.once_hidden: frozenset[str] = frozenset()  # variables with such a value, now or before
        self.erasures = 0  # A thread compares this count to tell whether it missed an erasure.

    def mask(self, text: str, provenance: Provenance = "output") -> str:
        return self._masker(provenance)(text)

    def screened(self, record: _AnyRecord) -> _AnyRecord:
        if not record.TEXTS:
            return record
        is_typed = isinstance(record, r.Prompted | r.RuleAdded | r.Replied | r.Discarded)
        return with_texts(record, self._masker("typed" if is_typed else "output"))

    def variables(self, described: dict[str, str]) -> dict[str, str]:
        mask = self._masker("output")
        return {
            name: "private" if name in self.private_names else mask(about)
            for name, about in described.items()
        }

    def _masker(self, provenance: Provenance) -> Callable[[str], str]:
        self.secrets.update(environment_secrets())
        lines = frozenset[str]()
        if provenance != "typed":
            lines = self.source_lines
        if provenance == "file":
            lines |= self.output_lines

        def mask(text: str) -> str:
            encodable = text.encode(errors="replace").decode()  # The SDK refuses a lone surrogate.
            if provenance == "typed":  # A password in code is masked in later outputs too.
                self.secrets.update(typed_secrets(encodable))
            return mask_lines(encodable, lines, list(self.secrets))

        return mask


def mask_lines(text: str, lines: Iterable[str], secrets: Iterable[str] = ()) -> str:
    """Mask secrets and lines, also with other spacing, as when a traceback expands a tab."""
    lines = list(lines)
    for line in filter(_ODD_SPACING.search, lines):
        words = line.split()
        if max(words, key=len) in text:
            text = re.sub(r"[^\S\n]+".join(map(re.escape, words)), MASK, text)
    return mask_secrets(text, [*secrets, *lines])
