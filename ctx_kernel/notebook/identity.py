"""Which known cell a page, a file or an execution is showing.

An id alone is trusted only if it is unique. One that a tool has made from the cell's place must
agree with the source.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Literal

from ctx_kernel.journal.cells import StoredCell
from ctx_kernel.notebook import hints
from ctx_kernel.notebook.cells import INJECTED_HEADING, INJECTED_TAG, Cell

SeenIn = Literal["page", "file", "run"]
_MOST_COMPARISONS = 250_000


@dataclass(eq=False)
class KnownCell:
    """One cell, through all its edits and under all its ids."""

    stored: StoredCell
    seen: dict[SeenIn, Cell] = field(default_factory=dict)  # the newest version from each
    sources: set[str] = field(default_factory=set)  # every version that this kernel has seen
    first_place: int | None = None  # in the file, when this kernel first read it
    ran_since_saved: bool = False
    is_present: bool = True

    @property
    def key(self) -> str:
        return self.stored.key

    @property
    def is_private(self) -> bool:
        return any(cell.is_private for cell in self.seen.values())

    @property
    def is_injected(self) -> bool:
        """While papermill runs, its cell is in no file that we read, and comes with no tags."""
        if self.seen.keys() == {"run"} and self.seen["run"].source.startswith(INJECTED_HEADING):
            return True
        return any(INJECTED_TAG in cell.tags for cell in self.seen.values())

    @property
    def ids(self) -> set[str]:
        return {cell.id for cell in self.seen.values()}.union(self.stored.ids) - {""}

    @property
    def fingerprints(self) -> set[str]:
        return {cell.fingerprint for cell in self.seen.values()} or set(self.stored.fingerprints)

    def id_in(self, *places: SeenIn) -> str:
        return next((x.id for where in places if (x := self.seen.get(where)) and x.id), "")

    def similarity(self, cell: Cell) -> float:
        sketches = [hints.sketch(x.source) for x in self.seen.values()]
        wanted = hints.sketch(cell.source)
        return max(hints.similarity(x, wanted) for x in sketches or [frozenset(self.stored.sketch)])


def align(known: list[KnownCell], cells: list[Cell]) -> list[KnownCell | None]:
    """Match each cell of a whole notebook with a known cell, using the surest evidence first."""
    matches: list[KnownCell | None] = [None] * len(cells)
    free = dict.fromkeys(sorted(known, key=lambda each: not each.is_present))

    def pair(
        marks: Callable[[KnownCell], Iterable[Hashable]], mark: Callable[[Cell], Hashable]
    ) -> None:
        index: dict[Hashable, deque[KnownCell]] = defaultdict(deque)
        for each in free:
            for one in marks(each):
                index[one].append(each)
        for place, cell in enumerate(cells):
            waiting = index[mark(cell)]
            while waiting and not matches[place]:
                if (each := waiting.popleft()) in free:
                    matches[place] = each
                    del free[each]

    def unique_ids(each: KnownCell) -> Iterable[str]:
        return filter(hints.is_unique, each.ids)

    pair(
        lambda each: [(id, x) for id in each.ids for x in each.fingerprints],
        lambda cell: (cell.id, cell.fingerprint),
    )
    # A source that turns up under another id shows that the ids have been dealt out again.
    listed = {cell.fingerprint for place, cell in enumerate(cells) if not matches[place]}
    pair(lambda each: () if each.fingerprints & listed else unique_ids(each), lambda cell: cell.id)
    pair(lambda each: each.fingerprints, lambda cell: cell.fingerprint)
    pair(unique_ids, lambda cell: cell.id)

    unmatched = [place for place, match in enumerate(matches) if not match]
    if len(unmatched) * len(free) <= _MOST_COMPARISONS:
        pairs = [(_edit_score(x, cells[at]), at, x) for at in unmatched for x in free]
        for score, place, each in sorted(pairs, key=lambda pair: -pair[0]):
            if score > hints.ALIKE and each in free and not matches[place]:
                matches[place] = each
                del free[each]
    return matches


def identify(known: list[KnownCell], cell: Cell) -> KnownCell | None:
    """Find the known cell that is being run. A request to run does not give the cell's place."""
    same_id = [each for each in known if cell.id and cell.id in each.ids]
    if hints.is_unique(cell.id) and same_id:
        return same_id[0]
    present = [each for each in known if each.is_present]
    twins = [each for each in present if cell.fingerprint in each.fingerprints]
    bound = next((x for x in present if cell.id and cell.id == x.id_in("run", "page")), None)
    if hints.is_unique(cell.id):  # then a cell with another such id in the notebook is another cell
        present = [x for x in present if not hints.is_unique(x.id_in("page", "file", "run"))]
        twins = [each for each in twins if each in present]
    if bound in twins:
        return bound
    unrun = [each for each in twins if "run" not in each.seen]
    if unrun:
        return next((x for x in unrun if _is_at(x, cell)), unrun[0])
    # The same source has run under another id. This cell is a copy, unless ids were renumbered.
    for twin in twins:
        if cell.is_private or (cell.id and (bound or not twin.ran_since_saved)):
            return twin

    def score(each: KnownCell) -> float:
        if each is bound or ("run" not in each.seen and _is_at(each, cell)):
            likeness = each.similarity(cell)
            return hints.ALIKE + likeness / 2 + 0.01 if likeness or each is bound else 0
        # Without a place to go by, a cell that is only alike may be a copy that was then edited.
        may_be_it = bound or each in same_id or (cell.is_private and "run" not in each.seen)
        return each.similarity(cell) if may_be_it else 0

    best = max(present, key=score, default=None)
    return best if best and score(best) > hints.ALIKE else None


def _is_at(known: KnownCell, cell: Cell) -> bool:
    place = hints.place_in(cell.id)
    if place is not None:
        return place == known.first_place
    return bool(cell.id) and cell.id == known.id_in("file")


def _edit_score(known: KnownCell, cell: Cell) -> float:
    """Estimate how likely `cell` is the known cell, after an edit and the loss of its id."""
    has_other_id = hints.is_unique(cell.id) and any(map(hints.is_unique, known.ids))
    return known.similarity(cell) if known.is_present and not has_other_id else 0
