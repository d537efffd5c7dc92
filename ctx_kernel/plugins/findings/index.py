"""Skim a project's notebooks and journals for answers. A file is read again only once it changes.

What is found here may be private or replaced, so it only says which notebooks to open.
"""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ctx_kernel.journal.project import Project
from ctx_kernel.journal.records import TakenBack
from ctx_kernel.journal.sessions import SessionFolder
from ctx_kernel.notebook.files import LARGEST_MB, cells_in, version_of
from ctx_kernel.recordings.marks import marks_in
from ctx_kernel.recordings.recording import recordings_in
from memdir.search import terms_of

_MOST_FOLDERS, _MOST_FILES, _MOST_CHARS = 2000, 8192, 2000
_RECORD = re.compile(rb'\n(\{"kind": "(?:Recorded|TakenBack)".*\})(?=\r?\n)')
_DAMAGED = (OSError, ValueError, KeyError, TypeError)
Version = tuple[float, int]


class Lead(NamedTuple):
    """An answer that may be a finding."""

    id: str
    date: str
    question: str
    answer: str
    stems: frozenset[str]

    @classmethod
    def of(cls, recording: dict[str, Any]) -> "Lead":
        texts = [str(recording[key])[:_MOST_CHARS] for key in ("id", "date", "prompt", "answer")]
        return cls(texts[0], texts[1], texts[2], texts[3], stems_of("\n".join(texts[2:])))


class Place(NamedTuple):
    """A notebook and the journals that bear its name. It compares equal until one changes."""

    path: Path
    version: Version
    sessions: tuple[tuple[Version, Path], ...]  # the latest first


@dataclass
class _Skimmed:
    leads: dict[str, Lead] = field(default_factory=dict)
    erased: set[str] = field(default_factory=set)
    marks: list[TakenBack] = field(default_factory=list)


@lru_cache(maxsize=_MOST_FILES)  # The kernel's own answers come here at every prompt.
def stems_of(text: str) -> frozenset[str]:
    return frozenset(word.removesuffix("s")[:5] for word in terms_of(text))


def leads_in(project: Project) -> Iterator[tuple[Lead, Place]]:
    """An answer that any notebook or journal has erased or taken back is left out of all."""
    sessions: dict[str, list[tuple[Version, Path]]] = {}
    for folder in project.sessions.glob("*/"):
        name = _notebook_of(folder, version_of(folder / "session.json"))
        sessions.setdefault(name, []).append((version_of(folder / "journal.jsonl"), folder))
    every = [_skim_journal(*each) for named in sessions.values() for each in named]
    found: dict[Place, list[_Skimmed]] = {}
    for path in _notebooks(project.root):
        own = sorted(sessions.get(path.relative_to(project.root).as_posix(), []), reverse=True)
        place = Place(path, version_of(path), tuple(own))
        every.append(_skim_notebook(place.version, path))
        found[place] = [every[-1], *(_skim_journal(*each) for each in own)]
    marks = sorted((mark for each in every for mark in each.marks), key=lambda mark: mark.at)
    barred = {id for id, mark in {x.recording: x for x in marks}.items() if not mark.undone}
    barred = barred.union(*(each.erased for each in every))
    for place, skimmed in found.items():
        leads = {id: lead for each in skimmed for id, lead in each.leads.items()}
        yield from ((lead, place) for id, lead in leads.items() if id not in barred)


def _notebooks(root: Path) -> Iterator[Path]:
    """Without a mark at the root, each subfolder is a project of its own, as in a home folder."""
    folders = [root]
    for folder in folders:  # It grows as we go.
        is_root, notebooks, inner = _listed(folder, version_of(folder))
        if folder == root or not is_root:
            yield from notebooks
            if (is_root or folder != root) and len(folders) < _MOST_FOLDERS:
                folders += inner


@lru_cache(maxsize=_MOST_FILES)
def _listed(folder: Path, version: Version) -> tuple[bool, list[Path], list[Path]]:
    """Say whether a folder is a project's root, and list its notebooks and its subfolders."""
    entries: list[os.DirEntry[str]] = []
    with suppress(OSError):
        entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
    names = {entry.name for entry in entries}
    if folder.name == "node_modules" or names & {"pyvenv.cfg", "conda-meta"}:
        entries = [entry for entry in entries if not entry.is_dir()]
    shown = [entry for entry in entries if entry.name[0] != "." and not entry.is_symlink()]
    notebooks = [Path(x) for x in shown if x.name.lower().endswith(".ipynb") and x.is_file()]
    return bool(names & {".git", "agent-memory"}), notebooks, [Path(x) for x in shown if x.is_dir()]


@lru_cache(maxsize=_MOST_FILES)
def _notebook_of(folder: Path, version: Version) -> str:
    return SessionFolder(folder).identity.notebook


@lru_cache(maxsize=_MOST_FILES)
def _skim_notebook(version: Version, path: Path) -> _Skimmed:
    found, data = _Skimmed(), b""
    with suppress(OSError):
        data = path.read_bytes() if version[1] <= LARGEST_MB << 20 else b""
    for cell in cells_in(data) if b"ctx_kernel_" in data else ():
        found.marks += marks_in(cell.outputs)
        for recording in recordings_in(cell.outputs):
            with suppress(*_DAMAGED):
                found.leads[recording["id"]] = Lead.of(recording)
    return found


@lru_cache(maxsize=_MOST_FILES)
def _skim_journal(version: Version, folder: Path) -> _Skimmed:
    found = _Skimmed()
    with suppress(*_DAMAGED):
        for record in map(json.loads, _RECORD.findall((folder / "journal.jsonl").read_bytes())):
            if record["kind"] == "TakenBack":
                found.marks.append(TakenBack(record["recording"], record["at"], record["undone"]))
            elif record["recording"]:
                found.leads[record["id"]] = Lead.of(record["recording"])
                found.erased.discard(record["id"])
            else:
                found.erased.add(record["id"])
    return found
