"""A cell, as one source shows it: the page, the saved file, or a request to run it."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ctx_kernel.digest import digest
from ctx_kernel.journal.bundles import Output

PRIVATE_TAG = "ctx-private"
_MARKER = r"(?:#|<!--)[ \t]*ctx[ \t]*:[ \t]*private\b"
_PRIVATE_LINE = re.compile(_MARKER, re.IGNORECASE)
_WHOLE_MARKER = re.compile(
    rf"^[ \t]*{_MARKER}.*\n?|[ \t]*{_MARKER}.*", re.IGNORECASE | re.MULTILINE
)
_CALLS_AGENT = re.compile(r"^[ \t]*%%?agent\b", re.MULTILINE)
_NOTHING_TO_SEE = re.compile(
    r"\s*(?:#.*|%(?:agent|compact|context|memory|rewind)\b.*"
    r"|%(?:re)?load_ext ctx_kernel|%config CtxKernel.*)?\s*"
)
_SETUP = re.compile(
    r"\s*(?:(?:import|from) .*"
    r"|%(?:compact|context|memory|rewind|config|\w*load_ext|matplotlib)\b.*)?\s*"
)


@dataclass(frozen=True, eq=False)
class Cell:
    source: str
    id: str = ""  # the front end's or the file's, and only a hint
    tags: list[str] = field(default_factory=list)
    kind: str = "code"
    has_run: bool = False
    outputs: list[Output] = field(default_factory=list)
    count: int = 0  # as in `In[7]`, where the page or the file shows one
    key: str = ""  # ours, once the notebook has identified it

    @cached_property
    def fingerprint(self) -> str:
        """Of its source. Making a cell private does not change it."""
        return digest(_WHOLE_MARKER.sub("", self.source.replace("\r\n", "\n")))

    @cached_property
    def is_private(self) -> bool:
        tagged = PRIVATE_TAG in (str(tag).strip().lower() for tag in self.tags)
        return tagged or bool(_PRIVATE_LINE.search(self.source))

    @property
    def calls_agent(self) -> bool:
        return bool(_CALLS_AGENT.search(self.source))

    @property
    def is_one_prompt(self) -> bool:
        lines = [x.strip() for x in self.source.splitlines() if x.strip()[:1] not in ("", "#")]
        return self.calls_agent and (lines[0].startswith("%%agent") or len(lines) == 1)

    @property
    def is_only_ours(self) -> bool:
        """It holds a prompt or our magics, and no work of the user's."""
        work = (line for line in self.source.splitlines() if not _NOTHING_TO_SEE.fullmatch(line))
        return next(work, "%%agent").lstrip().startswith("%%agent")

    @property
    def is_setup(self) -> bool:
        """Any notebook might have it, so it says nothing about which one this is."""
        return all(map(_SETUP.fullmatch, self.source.splitlines()))

    @property
    def succeeded(self) -> bool:
        return self.has_run and all(x["output_type"] != "error" for x in self.outputs)


def tags_of(value: object) -> list[str]:
    return value if isinstance(value, list) else []


def cells_on_page(told: list[dict[str, Any]]) -> list[Cell]:
    return [
        Cell(
            str(x["source"]), str(x["id"]), tags_of(x["tags"]), x["type"], count=x.get("count") or 0
        )
        for x in told
    ]
