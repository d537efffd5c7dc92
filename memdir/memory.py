"""One memory, and how it is read from its topic file."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from memdir import frontmatter, merging, titles
from memdir.errors import MemoryDirError
from memdir.folder import FORMAT, is_private
from memdir.frontmatter import as_date, as_list, as_table
from memdir.text import digest, one_line, shorten, sides

LARGEST_BYTES = 1_000_000
TYPES = ("user", "feedback", "project", "reference")
RANDOM_SUFFIX = re.compile(r"-([0-9a-f]{6})$")


@dataclass(frozen=True)
class Memory:
    """A topic file as it was when it was read. Text fields that the file lacks are empty."""

    folder: Path
    file: str  # relative to the folder, with forward slashes
    name: str
    description: str
    body: str
    type: str
    tags: tuple[str, ...]
    author: str
    editors: tuple[str, ...]  # who has since changed the body, ending with the latest
    date: datetime.date | None  # when the body was last written
    notebook: str
    execution: str
    data: Mapping[str, str] = field(hash=False)  # data file -> its fingerprint at the time
    source: str = field(repr=False)  # the whole file, exactly
    versions: tuple[str, ...] = ()  # both sides of a merge conflict; `body` joins them
    version_details: tuple[str, ...] = ()  # after any conflict, each side's own front matter
    aliases: tuple[str, ...] = ()  # other names that find it, but are not shown
    agrees: tuple[str, ...] = ()  # digests of the disagreements that somebody has dismissed
    foreign: bool = True  # this library did not make the file

    @property
    def path(self) -> Path:
        return self.folder / self.file

    @property
    def id(self) -> str:
        """The id is the file's name without `.md`. It survives updates and sharing."""
        return _stem(self.file)

    @property
    def key(self) -> str:
        """The key names a memory without the words of its id, which may be private or outdated."""
        suffix = RANDOM_SUFFIX.search(self.id)
        return suffix[1] if suffix else digest(self.id)[:6]

    @property
    def private(self) -> bool:
        return is_private(self.file) or self.type == "user"

    @property
    def mention(self) -> str:
        """Messages use this name. Colleagues may read them, so a private memory gets its key."""
        return self.key if self.private else self.id


def parse(root: Path, file: str, source: str) -> Memory:
    ours, *others = (_parse_side(root, file, side) for side in sides(source))
    if not others:
        return replace(ours, source=source)
    theirs = others[0]
    ours = replace(
        ours,
        source=source,
        tags=as_list(ours.tags + theirs.tags),
        data={**theirs.data, **ours.data},
        version_details=merging.differences(source),
        aliases=(ours.name, theirs.name, *ours.aliases, *theirs.aliases),
    )
    if theirs.body == ours.body:
        return ours
    return replace(
        ours,
        name=ours.name if ours.name == theirs.name else "Two versions",
        description=" / ".join(shorten(side.body, 58) for side in (ours, theirs)),
        body=f"{ours.body}\n{theirs.body}",
        versions=(ours.body, theirs.body),
    )


def _parse_side(root: Path, file: str, source: str) -> Memory:
    block, body = frontmatter.split(source)
    fields = frontmatter.read(block)

    def text(key: str) -> str:
        value = fields.get(key, "")
        return one_line(value) if isinstance(value, str) else ", ".join(as_list(value))

    if text("format").isdecimal() and int(text("format")) > FORMAT:
        raise MemoryDirError(f"{file} is in format {text('format')}. Upgrade memdir to read it.")
    foreign, seals = not text("format"), as_list(fields.get("seals"))
    name, description = text("name") or text("title"), text("description")
    are_copies = not (foreign or seals) and titles.are_copies(name, description)

    def standing(title: str) -> str:
        return title if title and not are_copies and titles.holds(title, body, seals) else ""

    is_derived = name or not foreign  # another program's untitled file is known by its file name
    return Memory(
        folder=root,
        file=file,
        name=standing(name) or (titles.derive_name(body) if is_derived else "") or _stem(file),
        description=standing(description) or titles.derive_description(body),
        body=body,
        type=text("type").lower() or "project",
        tags=as_list(fields.get("tags")),
        author=text("author"),
        editors=as_list(fields.get("editors")),
        date=as_date(text("date")),
        notebook=text("notebook"),
        execution=text("execution"),
        data=as_table(fields.get("data")),
        source=source,
        aliases=(name,) if name else (),
        agrees=as_list(fields.get("agrees")),
        foreign=foreign,
    )


def _stem(file: str) -> str:
    return file.rpartition("/")[2][: -len(".md")]
