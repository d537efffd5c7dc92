"""One notebook, put together from what the page, the file and the executions show."""

import uuid
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from ctx_kernel.context.layout import Layout
from ctx_kernel.journal.cells import StoredCell
from ctx_kernel.journal.source import Source
from ctx_kernel.notebook import hints, identity
from ctx_kernel.notebook.cells import Cell, has_private_defaults
from ctx_kernel.notebook.identity import KnownCell, SeenIn
from ctx_kernel.notebook.private_text import Change, PrivateText


class Notebook:
    """The notebook's cells. Lists are replaced, never changed, so any thread may read them."""

    def __init__(self, stored: Iterable[StoredCell] = ()) -> None:
        self.cells: list[Cell] = []  # in order, from the page or the file, whichever spoke last
        self.saved: list[Cell] = []  # the file's, with their outputs
        self.revision = 0
        self.found: dict[str, Source] = {}  # the files and tables of runs; the kernel updates it
        self._known = {each.key: KnownCell(each, is_present=each.present) for each in stored}
        self._text = PrivateText(each.stored for each in self._known.values())
        self._merged: dict[str, str] = {}  # maps the key of a merged cell to its present key
        # Maps an id to every cell that has had it, so that a run need not search all cells.
        self._holders: defaultdict[str, set[KnownCell]] = defaultdict(set)
        for each in self._known.values():
            for id in each.ids:
                self._holders[id].add(each)

    def take_file(self, cells: list[Cell]) -> None:
        is_first = not self.saved
        for each in self._known.values():
            each.ran_since_saved = False
        self.cells = self.saved = self._take_listing("file", cells)
        for place, cell in enumerate(self.saved if is_first else ()):
            self._known[cell.key].first_place = place

    def take_page(self, cells: list[Cell]) -> list[str]:
        """Take the cells that the page shows, and return the keys of cells that it has lost."""
        before = [each for each in self._known.values() if each.is_present and "page" in each.seen]
        self.cells = self._take_listing("page", cells)
        return [each.key for each in before if not each.is_present]

    def take_execution(self, cell: Cell) -> Cell:
        holders = [x for x in self._holders[cell.id] if cell.id in x.ids] if cell.id else []
        is_settled = len(holders) == 1 and hints.is_unique(cell.id)
        candidates = holders if is_settled else list(self._known.values())
        known = identity.identify(candidates, cell) or self._add(cell)
        for other in holders:
            if other is not known and cell.id == other.id_in("run"):
                other.seen["run"] = replace(other.seen["run"], id="")  # the id has moved on
        known.ran_since_saved = True
        return self._see_all("run", [(known, cell)])[0]

    def take_deletions(self, ids: list[str]) -> list[str]:
        """Mark cells as deleted and return their keys. A cell still on the page was only moved."""
        deleted = []
        for each in self._known.values() if ids else ():
            is_named = each.id_in("run", "page") in ids or any(
                hints.is_unique(id) and id in ids for id in each.ids
            )
            if is_named and not (each.is_present and "page" in each.seen):
                each.is_present = False
                deleted.append(each.key)
        return deleted

    def keyed(self, cells: list[Cell], exactly: bool = False) -> list[Cell]:
        """Give the cells of another copy of this notebook the keys that they have here.

        `exactly` is for a file that may be another notebook, where only the same source counts.
        """
        keyed = []
        for cell, known in zip(
            cells, identity.align(list(self._known.values()), cells), strict=True
        ):
            is_it = known and (not exactly or cell.fingerprint in known.fingerprints)
            cell = replace(cell, key=known.key if known and is_it else "")
            inherits = self._text.is_in(cell) and not self._text.was_marked(cell)
            keyed.append(replace(cell, inherits=inherits))
        return keyed

    def is_private(self, key: str) -> bool:
        """A cell is private while the page, the file or its last run says so."""
        known = self._known.get(self.current_key(key))
        return bool(known and known.is_private)

    def current_key(self, key: str) -> str:
        return self._merged.get(key, key)

    def is_open(self, key: str) -> bool:
        """Whether the cell is in the notebook and is not private."""
        known = self._known.get(self.current_key(key))
        return bool(known and known.seen and known.is_present and not known.is_private)

    @property
    def private_keys(self) -> list[str]:
        return [key for key, each in self._known.items() if each.is_private]

    def private_cells(self) -> dict[str, list[Cell]]:
        """Map the key of each private cell to every version of that cell."""
        return {
            key: [*each.seen.values(), *(Cell(x, kind=_latest(each).kind) for x in each.sources)]
            for key, each in self._known.items()
            if each.is_private
        }

    def inheriting(self) -> list[Cell]:
        """Return the cells that have no mark, and are private only for the text that they hold."""
        known = (x for x in self._known.values() if x.is_private and x.is_present)
        private = (list(x.seen.values()) for x in known if not x.is_injected)
        return [x[-1] for x in private if x[-1].inherits and not any(y.is_marked for y in x)]

    def open_sources(self, but: Iterable[str] = ()) -> list[str]:
        known = (x for key, x in self._known.items() if not x.is_private and key not in but)
        return [cell.source for each in known for cell in each.seen.values()]

    def latest(self) -> list[Cell]:
        """Return the newest version of every cell that this kernel has seen, saved or not."""
        return [_latest(each) for each in self._known.values() if each.seen]

    def id_of(self, key: str) -> str:
        """Return the id by which a link or the sidebar can find the cell."""
        if not (known := self._known.get(self.current_key(key))):
            return ""
        ran_as = known.id_in("run")
        is_in_file = ran_as and hints.place_in(ran_as) is None
        return known.id_in("page") or (ran_as if is_in_file else known.id_in("file")) or key

    def key_of(self, id: str) -> str:
        return next((key for key in self._known if self.id_of(key) == id), "")

    def order(self) -> dict[str, int]:
        """Map each key to the cell's place. Cells that are known only from a run come last."""
        return {cell.key: place for place, cell in enumerate(self.as_shown())}

    def layout(self) -> Layout:
        known = [x for x in self._known.values() if x.seen and x.is_present]
        code = {x: _latest(x) for x in known if _latest(x).kind == "code"}
        return Layout(
            {x.key: cell.source for x, cell in code.items()},
            {
                x.key: list(x.sources)
                for x, cell in code.items()
                if not ("run" in x.seen and x.seen["run"].fingerprint == cell.fingerprint)
                if not cell.calls_agent
            },
            {x.key for x in code if x.seen.keys() == {"run"}},
            self._found_by_open_names(),
        )

    def _found_by_open_names(self) -> dict[str, Source]:
        """Withhold a file's name if it may have come from a private cell."""
        files = self.found.copy()
        if not (files and self.private_keys):
            return files
        sources = "\n".join(x.source for x in self.as_shown() if self.is_open(x.key))
        hidden = "a file or a table"
        return {k: x if x.name in sources else x._replace(name=hidden) for k, x in files.items()}

    def as_shown(self) -> list[Cell]:
        """Return the newest version of each cell that is still in the notebook."""
        return [_latest(each) for each in self._known.values() if each.seen and each.is_present]

    def stored(self) -> list[StoredCell]:
        return [
            replace(
                _stored(each),
                private_lines=sorted(self._text.lines.get(key, ())),
                marked_as=self._text.marked_as.get(key, ""),
            )
            for key, each in self._known.items()
        ]

    def _take_listing(self, where: SeenIn, cells: list[Cell]) -> list[Cell]:
        matches = identity.align(list(self._known.values()), cells)
        matched = set(matches)
        for each in self._known.values():
            # A cell that this kernel ran, and that the file never had, is just not saved yet.
            was_listed = where in each.seen or not each.seen
            if each not in matched and (was_listed or where == "page"):
                each.is_present = False
        pairs = zip(matches, cells, strict=True)
        listed = self._see_all(where, [(match or self._add(cell), cell) for match, cell in pairs])
        self._merge_strays(listed)
        # Keep the notebook's order, which tells cells with the same source apart.
        self._known = {cell.key: self._known[cell.key] for cell in listed} | self._known
        return listed

    def _merge_strays(self, listed: list[Cell]) -> None:
        """Merge each run that matched no cell at the time with the listed cell of its source."""
        unrun = {
            x.fingerprint: x.key for x in reversed(listed) if "run" not in self._known[x.key].seen
        }
        for stray in self._known.values():
            ran = stray.seen.get("run")
            is_stray = ran and len(stray.seen) == 1 and not hints.is_unique(ran.id)
            if ran and is_stray and (key := unrun.pop(ran.fingerprint, None)):
                self._known[key].sources |= stray.sources
                self._see(self._known[key], "run", ran)
                self._merged[stray.key] = key
        self._known = {key: x for key, x in self._known.items() if key not in self._merged}

    def _add(self, cell: Cell) -> KnownCell:
        """A unique id becomes the key, so that a colleague's session has the same key."""
        is_free = hints.is_unique(cell.id) and cell.id not in self._known
        key = cell.id if is_free else uuid.uuid4().hex[:12]
        self._known = self._known | {key: KnownCell(StoredCell(key))}
        return self._known[key]

    def _see_all(self, where: SeenIn, shown: list[tuple[KnownCell, Cell]]) -> list[Cell]:
        """See cells that are shown together, and let privacy follow the text among all cells."""
        text, lines_before = self._text, self._text.lines
        changes = []
        for known, cell in shown:
            here, latest = known.seen.get(where), _latest(known) if known.seen else None
            changes.append(Change(self._see(known, where, cell), here, latest))
        text.follow(changes, self.as_shown)
        is_local = where == "run" and text.lines == lines_before
        for known in [x for x, _ in shown] if is_local else self._known.values():
            known.seen = {place: self._judged(known, x) for place, x in known.seen.items()}
        return [known.seen[where] for known, _ in shown]

    def _judged(self, known: KnownCell, cell: Cell) -> Cell:
        """Return this version of a cell, with `inherits` as it is now."""
        versions = (x for each in self._known.values() for x in each.seen.values())
        inherits = self._text.is_in(cell) or (known.is_injected and has_private_defaults(versions))
        return cell if cell.inherits == inherits else replace(cell, inherits=inherits)

    def _see(self, known: KnownCell, where: SeenIn, cell: Cell) -> Cell:
        known.seen = {k: x for k, x in known.seen.items() if k != where}
        known.seen[where] = cell = replace(cell, key=known.key)
        known.sources.add(cell.source)
        self._holders[cell.id].add(known)
        known.is_present = True
        self.revision += 1
        return cell


def _latest(known: KnownCell) -> Cell:
    return list(known.seen.values())[-1]


def _stored(known: KnownCell) -> StoredCell:
    if not known.seen:
        return replace(known.stored, present=known.is_present)
    cell = _latest(known)
    ids = {x.id for x in known.seen.values() if x.id}
    ids.update(filter(hints.is_unique, known.stored.ids))
    if known.is_private:  # a short source could be guessed from its digest
        return StoredCell(known.key, sorted(ids), present=known.is_present, role="private")
    return StoredCell(
        known.key,
        sorted(ids),
        sorted(known.fingerprints),
        sorted(hints.sketch(cell.source)),
        known.is_present,
        "setup" if cell.is_setup else "prompt" if cell.calls_agent else "work",
    )
