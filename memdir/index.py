"""MEMORY.md has a line for each memory, among whatever headings and prose people have added.

The file gives only the order, the headings and the prose. The entries are rebuilt from the topic
files each time that it is loaded, so no edit or merge can leave them wrong.
"""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Literal
from urllib.parse import quote, unquote

from memdir import titles
from memdir.folder import INDEX, PRIVATE, Folder, is_private
from memdir.memory import Memory
from memdir.names import Names
from memdir.quoting import is_inexact_copy
from memdir.text import fold, join_lines, shorten, sides, split_lines, without_conflict_markers

MAX_LINES = 200
MAX_BYTES = 25_000
PRIVATE_HEADING = f"## Private (in {PRIVATE})"
_LINE_WIDTH = 149

_LINK = re.compile(
    r"\[(?P<title>(?:[^\[\]]|\[[^\[\]]*\])*)\]"
    r"\(<?(?P<target>(?:[^()<>:#]|\([^()]*\))+?\.md)(?:#[^()]*)?>?(?: +\"[^\"]*\")?\)",
    re.I,
)
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+[*_]*")
WIKILINK = re.compile(r"\[\[([^\[\]|#\n]+)[^\[\]\n]*\]\]")
_TWO_VERSIONS = (
    "(Unsettled: a merge left two versions. One has:)\n\\g<ours>"
    "(The other has:)\n\\g<theirs>(End of the two versions.)\n"
)

Lapse = Literal["dead link", "misplaced", "duplicate", "outdated", "unlisted"]


@dataclass(frozen=True)
class LoadedIndex:
    """This holds as much of the shared index, and then the private one, as fits the limits."""

    text: str
    omitted: tuple[str, ...]  # the lines that did not fit
    warning: str  # for the model and the user; empty when everything fits


def load(shared: str, private: str, max_lines: int, max_bytes: int) -> LoadedIndex:
    lines = split_lines(shared.rstrip())
    if private.strip():
        lines += [PRIVATE_HEADING, *split_lines(private.rstrip())]
    sizes = accumulate(len(line.encode()) + 1 for line in lines[: max(max_lines, 0)])
    fitting = sum(size <= max_bytes for size in sizes)
    warning = (
        f"The memory index is over its limit of {max_lines} lines or {max_bytes:,} bytes: "
        f"{len(lines) - fitting} of its {len(lines)} lines are not loaded. Search still finds "
        "those memories. Merge or forget some to make room."
    )
    omitted = tuple(lines[fitting:])
    return LoadedIndex(join_lines(lines[:fitting]), omitted, warning if omitted else "")


def index_file(folder: Folder, *, private: bool) -> str:
    """Return the name of the shared or the private index, in the letter case it has on disk."""
    prefix = PRIVATE if private else ""
    saved = (folder.root / prefix).glob("[Mm][Ee][Mm][Oo][Rr][Yy].[Mm][Dd]")
    return prefix + min((path.name for path in saved), default=INDEX)


class Index:
    """This edits one index's lines. File names are case-folded and relative to the root."""

    def __init__(self, file: str, text: str | None) -> None:
        self.file = file
        self.lines = split_lines(text)
        self._prefix = PRIVATE if is_private(file) else ""

    def linked_files(self) -> set[str]:
        return {file for line in self.lines for file in links(self._prefix, line)}

    def entry_file(self, line: str) -> str | None:
        """If the line is an entry (a list item that opens with its only link), return its file."""
        bullet = _BULLET.match(line)
        files = links(self._prefix, line) if bullet and _LINK.match(line, bullet.end()) else ()
        return files[0] if len(files) == 1 else None

    @property
    def has_conflict(self) -> bool:
        """Only conflicts in prose or headings count, since the topic files settle the entries."""
        versions = map(split_lines, sides(join_lines(self.lines)))
        return len({tuple(x for x in lines if not self.entry_file(x)) for lines in versions}) > 1

    def drop_conflict_markers(self) -> None:
        """Keep both sides of each conflict. Conflicting prose is labelled as unsettled."""
        kept = [_TWO_VERSIONS] if self.has_conflict else []
        self.lines = split_lines(without_conflict_markers(join_lines(self.lines), *kept))

    def follow(
        self, memories: Collection[Memory], unread: Collection[str] | None
    ) -> list[tuple[Lapse, str]]:
        """Make the entries match the topic files, and return each fault found with its file.

        Links to the `unread` files are kept. None keeps every link to a missing shared file,
        because when git tracks only the index, those files are on colleagues' machines.
        """
        private = bool(self._prefix)
        by_file = {fold(memory.file): memory for memory in memories}
        own = {file: m for file, m in by_file.items() if m.private == is_private(file) == private}
        spared = {fold(INDEX), fold(PRIVATE + INDEX), *map(fold, unread or ())}
        lapses: list[tuple[Lapse, str]] = []
        for file in sorted(self.linked_files() - own.keys()):
            if not private and (is_private(file) or file in by_file):
                lapses.append(("misplaced", file))
            elif file not in by_file and file not in spared and (private or unread is not None):
                lapses.append(("dead link", file))
        self.remove(*(file for _, file in lapses))
        lapses += self._reword(own)
        linked = map(Names(own.values()).matching, WIKILINK.findall(join_lines(self.lines)))
        listed = self.linked_files() | {fold(memory.file) for each in linked for memory in each}
        unlisted = [memory for file, memory in own.items() if file not in listed]
        self.lines += map(self._entry, unlisted)
        return lapses + [("unlisted", memory.file) for memory in unlisted]

    def revise(self, old: Memory, new: Memory) -> None:
        """Rewrite the memory's entry, unless its titles are the same and its wording still fits."""
        for position, line in enumerate(self.lines):
            if self.entry_file(line) == fold(old.file):
                parts = _wording(line)
                retitled = (old.name, old.description) != (new.name, new.description)
                if retitled or not all(titles.survives(x, old.body, new.body) for x in parts):
                    self.lines[position] = self._in_place_of(line, new)

    def remove(self, *files: str) -> None:
        """Drop the files' entries. Prose that links to one keeps its words and loses the link."""
        gone = set(map(fold, files))

        def unlink(link: re.Match[str]) -> str:
            return link[0] if gone.isdisjoint(links(self._prefix, link[0])) else link["title"]

        if gone:
            kept = (line for line in self.lines if self.entry_file(line) not in gone)
            self.lines = [_LINK.sub(unlink, line) for line in kept]

    def _reword(self, own: Mapping[str, Memory]) -> Iterator[tuple[Lapse, str]]:
        """Rewrite outdated entries, and drop the duplicates that a union merge leaves."""
        lines, listed, self.lines = self.lines, set(), []
        for line in lines:
            if (file := self.entry_file(line)) and file in listed:
                yield "duplicate", file
                continue
            listed.add(file)
            memory = own.get(file or "")
            differs = memory and not line.endswith(self._entry(memory)[1:])
            if memory and differs and not _worded_by_hand(line, memory):
                yield "outdated", memory.file
                line = self._in_place_of(line, memory)
            self.lines.append(line)

    def _in_place_of(self, line: str, memory: Memory) -> str:
        bullet = re.match(r"\s*\S+\s+", line)
        return (bullet[0] if bullet else "- ") + self._entry(memory).removeprefix("- ")

    def _entry(self, memory: Memory) -> str:
        return _entry(memory.file[len(self._prefix) :], memory.name, memory.description)


@lru_cache(maxsize=10_000)
def _entry(file: str, name: str, description: str) -> str:
    target = re.sub(r"[\s()<>#%:]", lambda m: quote(m[0]), file)
    link = f"- [{_inert(shorten(name, 40))}]({target})"
    room = _LINE_WIDTH - len(link) - len(" — ")
    if room < 10 or description.rstrip(".") in ("", name):
        return link
    return f"{link} — {_inert(shorten(description, room))}"


def _wording(entry: str) -> list[str]:
    """Return the entry's link title and the text after the link."""
    link = _LINK.search(entry)
    return [link["title"], entry[link.end() :]] if link else []


def _worded_by_hand(entry: str, memory: Memory) -> bool:
    """Tell whether the entry is for a file that we did not make, and still fits its text."""
    if not memory.foreign or memory.versions:
        return False
    text = f"{memory.body}\n{memory.description}\n{memory.name}"
    return not any(is_inexact_copy(part, text) for part in _wording(entry))


@lru_cache(maxsize=10_000)  # every write looks at every line of the index
def links(directory: str, text: str) -> tuple[str, ...]:
    """List the folder's Markdown files that `text` links to from `directory`, case-folded."""
    targets = (unquote(link["target"]).replace("\\", "/") for link in _LINK.finditer(text))
    files = (posixpath.normpath(posixpath.join(directory, target)) for target in targets)
    return tuple(fold(file) for file in files if not file.startswith(("../", "/")))


def _inert(text: str) -> str:
    """Replace square brackets, which would end the entry's link or start another."""
    return text.replace("[", "(").replace("]", ")")
