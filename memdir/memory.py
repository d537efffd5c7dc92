"""One memory, and how it is read from its topic file."""

import datetime
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from memdir import frontmatter, titles
from memdir.errors import MemoryDirError
from memdir.folder import FORMAT, is_private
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
    editors: tuple[str, ...]  # others who have since changed the body
    date: datetime.date | None  # when the body was last written
    notebook: str
    execution: str
    data: Mapping[str, str] = field(hash=False)  # data file -> its fingerprint at the time
    source: str = field(repr=False)  # the whole file, exactly
    versions: tuple[str, ...] = ()  # both sides of a merge conflict; `body` joins them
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
    if not others or others[0].body == ours.body:
        return replace(ours, source=source)
    theirs = others[0]
    return replace(
        ours,
        name=ours.name if ours.name == theirs.name else "Two versions",
        description=" / ".join(shorten(side.body, 58) for side in (ours, theirs)),
        body=f"{ours.body}\n{theirs.body}",
        source=source,
        versions=(ours.body, theirs.body),
        aliases=(ours.name, theirs.name, *ours.aliases, *theirs.aliases),
    )


def _parse_side(root: Path, file: str, source: str) -> Memory:
    block, body = frontmatter.split(source)
    fields = frontmatter.read(block)

    def text(key: str) -> str:
        value = fields.get(key, "")
        return one_line(value) if isinstance(value, str) else ", ".join(as_list(value))

    if text("format").isdecimal() and int(text("format")) > FORMAT:
        raise MemoryDirError(f"{file} is in format {text('format')}. Upgrade memdir to read it.")
    data = fields.get("data")
    if not isinstance(data, dict):
        data = dict.fromkeys(as_list(data), "")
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
        date=_date(text("date")),
        notebook=text("notebook"),
        execution=text("execution"),
        data={name: str(fingerprint) for name, fingerprint in data.items()},
        source=source,
        aliases=(name,) if name else (),
        agrees=as_list(fields.get("agrees")),
        foreign=foreign,
    )


def as_list(value: object) -> tuple[str, ...]:
    """Return the distinct items of a list, or of comma-separated text."""
    if not value:
        return ()
    items = value.strip("[]").split(",") if isinstance(value, str) else value
    if not isinstance(items, list | tuple):
        return ()
    cleaned = (one_line(item) for item in items if isinstance(item, str))
    return tuple(dict.fromkeys(filter(None, cleaned)))


def _stem(file: str) -> str:
    return file.rpartition("/")[2][: -len(".md")]


def _date(text: str) -> datetime.date | None:
    """Only year-first dates count: 01/02/2026 could be either of two days."""
    match = re.match(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)", text)
    try:
        return datetime.date(*map(int, match.groups())) if match else None
    except ValueError:
        return None
