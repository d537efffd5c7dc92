"""A definition as the Markdown of a memory: the user's words, a line that names it, and its code.

That line also lists the names that are columns. Otherwise a definition that is shared later under
one of those names would change what this one means.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from ctx_kernel.context.definitions import meaning
from ctx_kernel.journal.records import Defined
from ctx_kernel.plugins.memory.store import readable
from memdir import Memory, MemoryDir
from memdir.text import shorten

TAG = "definition"
_TITLE = re.compile(
    r"^[#*_ -]*(?P<kind>Definition|Exclusion)[*_: ]+`(?P<name>[^\s`(]+)\((?P<table>[^`\n]+)\)`"
    r"(?P<rest>[^\n]*)",
    re.MULTILINE | re.IGNORECASE,
)
_BLOCK = re.compile(
    r"^ *(?P<fence>```+|~~~+) *(?P<label>\w*)[^\n]*\n(?P<code>.*?)\n *(?P=fence) *$",
    re.MULTILINE | re.DOTALL,
)
_COLUMNS = re.compile(r"\(columns: ([^)]*)\)")
_LANGUAGES = {"python": "python", "python3": "python", "py": "python", "sql": "sql"}
_LONGEST_WORDS = 2000


class Written(NamedTuple):
    definition: Defined  # Its code is empty if that could not be read.
    columns: frozenset[str] = frozenset()


Files = dict[str, list[tuple[Memory, Written]]]  # by the definition's name


def as_markdown(definition: Defined, columns: Iterable[str] = ()) -> str:
    kind = "Exclusion" if definition.excludes else "Definition"
    title = f"{kind} `{definition.name}({definition.table})`"
    if listed := ", ".join(f"`{name}`" for name in sorted(columns)):
        title += f" (columns: {listed})"
    if meaning(definition).startswith("leaves out"):
        title += " leaves out the rows where"
    return f"{definition.text}\n\n{title}:\n\n```{definition.language}\n{definition.code}\n```"


def written_in(text: str) -> list[Written]:
    titles, found = list(_TITLE.finditer(text)), list[Written]()
    starts = [*(title.start() for title in titles), len(text)]
    words = text[: starts[0]]
    for title, end in zip(titles, starts[1:], strict=True):
        if not (blocks := list(_BLOCK.finditer(text, title.end(), end))):
            words += text[title.start() : end]  # It only speaks of a definition.
            continue
        block, excludes = blocks[0], title["kind"].lower() == "exclusion"
        note = text[title.end() : block.start()].strip()
        words += note + text[block.end() : end]
        each = Defined(0, 0, name=title["name"], table=title["table"], excludes=excludes)
        # After a note, the first of several blocks may be an example or an earlier version.
        if (language := _LANGUAGES.get(block["label"].lower())) and not (note and blocks[1:]):
            each = replace(each, language=language, code=textwrap.dedent(block["code"]).strip())
        columns = re.findall(r"[^\s`,]+", " ".join(_COLUMNS.findall(title["rest"])))
        found.append(Written(replace(each, reviewed=True, shared=True), frozenset(columns)))
    words = shorten(words.strip(), _LONGEST_WORDS)
    return [Written(replace(x, text=words or x.name), columns) for x, columns in found]


def files_in(store: MemoryDir) -> Files:
    found = defaultdict(list)
    for memory in (x for x in readable(store) if not x.private):
        written = [x for text in memory.versions or [memory.body] for x in written_in(text)]
        # An edit may have spoilt the title or the fence of a file that sharing wrote.
        if not written and TAG in memory.tags and f"{memory.name}(" in memory.body:
            written = [Written(Defined(0, 0, name=memory.name))]
        for each in written:
            found[each.definition.name].append((memory, each))
    return found
