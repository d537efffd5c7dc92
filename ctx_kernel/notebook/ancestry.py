"""Which session a notebook continues.

A path cannot tell a notebook from a new one under its name, and ids cannot tell it from another
that was numbered alike. So the path sets how much else must agree, and the cells decide.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ctx_kernel.journal.cells import StoredCell
from ctx_kernel.journal.project import Project
from ctx_kernel.journal.sessions import SessionFolder, sessions_of
from ctx_kernel.notebook import hints
from ctx_kernel.notebook.cells import Cell

Relation = Literal["same", "moved", "copied"]


@dataclass(frozen=True)
class Ancestor:
    folder: SessionFolder
    relation: Relation
    old_path: Path


def ancestor_of(
    project: Project, path: Path | None, cells: list[Cell], among: list[SessionFolder] | None = None
) -> Ancestor | None:
    """Find the session that a notebook continues, from the cells that it shows or has run."""
    candidates = _candidates(project, path, among)
    for relation in ("same", "moved", "copied"):
        for each in candidates:
            if each.relation == relation and _descends(each, cells, has_path=path is not None):
                return each
    # Outside git, a notebook that is moved takes the project's root with it.
    for other in project.others() if path and among is None else ():
        for each in _candidates(other, path):
            if each.relation == "moved" and _descends(each, cells, has_path=True):
                return each
    return None


def _candidates(
    project: Project, path: Path | None, among: list[SessionFolder] | None = None
) -> list[Ancestor]:
    found = []
    for folder in sessions_of(project) if among is None else among:
        name = folder.identity.notebook
        if bool(name) == bool(path):
            old = project.root / name
            is_same = not name or old == path
            relation: Relation = "same" if is_same else "copied" if old.is_file() else "moved"
            found.append(Ancestor(folder, relation, old))
    return found


def _descends(ancestor: Ancestor, cells: list[Cell], has_path: bool) -> bool:
    stored = ancestor.folder.identity.cells
    ids = {cell.id for cell in cells if hints.is_unique(cell.id)}
    if ancestor.relation == "same" and not has_path:
        marks = {(cell.id, cell.fingerprint) for cell in cells if cell.id in ids}
        is_related = any(
            (id, x) in marks for old in stored for id in old.ids for x in old.fingerprints
        )
    elif ancestor.relation == "same" and any(ids.intersection(old.ids) for old in stored):
        is_related = True
    else:
        is_related = _shares_enough(ancestor.relation, stored, cells, ids)
    return is_related and not ancestor.folder.has_links


def _shares_enough(
    relation: Relation, stored: list[StoredCell], cells: list[Cell], ids: set[str]
) -> bool:
    old = [x for x in stored if x.present and x.role in ("work", "prompt") and x.fingerprints]
    new = {cell.fingerprint for cell in cells if not cell.is_setup}
    public = {cell.fingerprint for cell in cells if not (cell.is_setup or cell.is_private)}
    shared = [each for each in old if new.intersection(each.fingerprints)]
    fewer, more = sorted([len(old), len(public)])
    if ids and any(hints.is_unique(id) for each in old for id in each.ids):
        # A cell that is cut and pasted into another notebook takes its id along.
        kept = [each for each in old if ids.intersection(each.ids)]
        if any(each in shared for each in kept):
            return len(kept) > fewer / 2 and len(kept) >= min(2, len(old))
        if relation == "same":  # such as Jupytext, which makes new ids
            return len(shared) > more / 2
        if all(hints.is_unique(cell.id) for cell in cells):
            return False
    if relation == "same":
        sketches = [hints.sketch(cell.source) for cell in cells]
        edited = [x for x in old if x not in shared and _is_like_any(x, sketches)]
        return bool(shared) and len(shared) + len(edited) > fewer / 2
    has_work = any(each.role == "work" for each in shared)
    if relation == "moved":
        return len(shared) > len(old) / 2 and (has_work or len(shared) == more)
    # Notebooks made from one template differ in few cells, and those decide what the rest print.
    return len(shared) == len(old) > 0 and (has_work or len(shared) == more)


def _is_like_any(old: StoredCell, sketches: list[frozenset[int]]) -> bool:
    return any(hints.similarity(frozenset(old.sketch), each) > hints.ALIKE for each in sketches)
