"""Turn what a caller says about a memory into front matter that is safe to store."""

import datetime
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypedDict

from memdir import fingerprints, frontmatter, titles
from memdir.errors import MemoryDirError
from memdir.folder import FORMAT
from memdir.frontmatter import as_list
from memdir.masking import mask
from memdir.memory import TYPES, Memory
from memdir.text import one_line, plain, sides, trim

_DERIVED = {"name": titles.derive_name, "description": titles.derive_description}


class Details(TypedDict, total=False):
    """These are the fields that a caller may give a memory besides its text."""

    name: str
    description: str
    type: str
    tags: Sequence[str]
    data: Sequence[str | os.PathLike[str]]  # the files that it is about, from the project's root
    notebook: str
    execution: str


def clean(text: str) -> str:
    """Normalise and mask text for storing. Half of a surrogate pair becomes a question mark."""
    return mask(trim(plain(text)).encode(errors="replace").decode())


def for_new(body: str, details: Details, author: str, project: Path) -> dict[str, object]:
    given = {key: value for key, value in _given(details, project, {}).items() if value}
    named = {key: str(given[key]) for key in _DERIVED if key in given}
    fields = {**named, "type": "project", **given, "author": author, "date": datetime.date.today()}
    return fields | {"seals": _seals(named, body), "format": FORMAT}


def for_update(
    old: Memory, body: str, details: Details, author: str, project: Path
) -> dict[str, object]:
    """Return the front matter fields that change. A value of None removes the field."""
    fields = _given(details, project, old.data)
    if body != old.body:
        fields["date"] = datetime.date.today()
        if author != (old.author, *old.editors)[-1]:
            fields["editors"] = [*(each for each in old.editors if each != author), author]
    if (tags := [clean(tag) for tag in old.tags]) != list(old.tags):  # hand-written tags need masks
        fields.setdefault("tags", tags)

    stored = stored_titles(old)
    named = {key: title for key in stored if (title := _kept_title(old, key, stored[key], body))}
    named |= {key: str(fields[key]) for key in _DERIVED if key in fields}
    if body != old.body or named != _standing(old, stored) or outdated_titles(old):
        fields |= {
            key: named.get(key) for key in stored | named if named.get(key) != stored.get(key)
        }
        fields["seals"] = _seals(named, body)
    return fields


def tying_more(memory: Memory, details: Details) -> Details:
    """Make the data files in `details` add to the memory's own, rather than replace them."""
    if "data" not in details:
        return details
    files = [given] if isinstance(given := details["data"], str) else given
    return details | Details(data=[*memory.data, *files])


def stored_titles(memory: Memory) -> dict[str, str]:
    front = frontmatter.read(frontmatter.split(sides(memory.source)[0])[0])
    return {key: one_line(str(front[key])) for key in _DERIVED if front.get(key)}


def outdated_titles(memory: Memory) -> list[str]:
    """List the title keys that are stored but ignored, because the text has changed since."""
    stored = {} if memory.foreign or memory.version_details else stored_titles(memory)
    return [key for key, title in stored.items() if title != getattr(memory, key)]


def _standing(memory: Memory, stored: dict[str, str]) -> dict[str, str]:
    """Return the stored titles that still apply, leaving out mere copies of the text."""
    return {
        key: title
        for key, title in stored.items()
        if memory.foreign or title == getattr(memory, key) != _DERIVED[key](memory.body)
    }


def _kept_title(old: Memory, key: str, title: str, body: str) -> str:
    """Return the title to store, or "" for none. Other programs' files always keep a title."""
    is_given = title == getattr(old, key) != _DERIVED[key](old.body)
    if (is_given and titles.survives(title, old.body, body)) or (old.foreign and body == old.body):
        return one_line(clean(title))
    return _DERIVED[key](body) if old.foreign else ""


def _seals(named: dict[str, str], body: str) -> list[str] | None:
    return [titles.seal(title, body) for title in named.values() if title] or None


def _given(details: Details, project: Path, tied: Mapping[str, str]) -> dict[str, object]:
    if unknown := details.keys() - Details.__optional_keys__:
        known = ", ".join(Details.__annotations__)
        raise MemoryDirError(f"A memory has no {', '.join(sorted(unknown))}. Choose from {known}.")
    fields: dict[str, object] = {
        key: one_line(clean(value)) for key, value in details.items() if isinstance(value, str)
    }
    if "type" in details:
        fields["type"] = details["type"].strip().lower()
        if fields["type"] not in TYPES:
            raise MemoryDirError(
                f"{details['type']!r} is not a type of memory. Choose from {', '.join(TYPES)}."
            )
    if "tags" in details:
        fields["tags"] = [clean(tag) for tag in as_list(details["tags"])]
    if "data" in details:
        files = [given] if isinstance(given := details["data"], str) else given
        fields["data"] = fingerprints.take(project, files, tied)
    return fields
