"""The one rule for what came from a private cell. Erasure and the masks both follow it.

A variable is *private* if a private run set it, or if it was made from a private variable or
file. It is *sealed* if such a run could have changed it in place, or if it was made from a sealed
variable. The model gets only the name of a private variable, and no value of a sealed one.
"""

from collections.abc import Callable, Iterable, Iterator, Set
from typing import Any

from ctx_kernel.journal.records import Traced
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.python import dataflow
from ctx_kernel.python.derivation import ANYTHING, Derivations, with_foreign_body

A_FILE, A_THREAD = "a private file", "a private cell's thread"  # An output may also show these.
_OPEN, _SEALED, _PRIVATE = range(3)

# Given a run and the private variables that it changed in place, this names what shares its parts.
Sharing = Callable[[Traced, set[str]], Iterable[str]]


class Origins:
    """Takes the traces of one kernel, in the order in which they were made."""

    def __init__(
        self,
        is_private: Callable[[Traced], bool],
        sharing: Sharing = lambda *_: (),
        private_files: Set[str] = frozenset(),
    ) -> None:
        """`private_files` are as `sources_of_files` gives them."""
        self._is_private, self._sharing, self._files = is_private, sharing, private_files
        self._levels: dict[str, int] = {}  # of the variables that are not open
        self.highest: dict[str, int] = {}  # the level of each one's most private value so far

    @property
    def private(self) -> frozenset[str]:
        return frozenset(name for name, level in self._levels.items() if level == _PRIVATE)

    @property
    def hidden(self) -> frozenset[str]:
        """The variables that are private or sealed."""
        return frozenset(self._levels)

    def take(self, trace: Traced) -> bool:
        """Follow one run, and return whether it set anything that is now hidden."""
        is_private = self._is_private(trace)
        if not (is_private or self.highest or self._files):
            return False
        sources = trace.sources
        if sources is None:  # An older version recorded only what the whole run read.
            sources = dict.fromkeys(trace.writes, trace.reads)
        levels = {x: _PRIVATE if is_private else self._level(each) for x, each in sources.items()}
        levels |= {name: self.highest.get(name, _OPEN) for name in trace.restored}
        in_place = {name for name, each in sources.items() if levels[name] and name in each}
        for name in self._sharing(trace, in_place) if is_private or in_place else ():
            levels[name] = max(levels.get(name, self._levels.get(name, _OPEN)), _SEALED)
        for name, level in levels.items():
            self._levels.pop(name, None)
            if level:
                self._levels[name] = level
                self.highest[name] = max(level, self.highest.get(name, _OPEN))
        return any(levels.values())

    def shown_by(self, trace: Traced) -> list[str]:
        """Name what is hidden among the things that a run read. Call this before taking it."""
        read = {*trace.reads, *trace.may_show}
        return sorted(read & self._levels.keys()) + [A_FILE] * (not self._files.isdisjoint(read))

    def _level(self, sources: list[str]) -> int:
        if not self._files.isdisjoint(sources):
            return _PRIVATE
        names = self._levels if ANYTHING in sources else sources
        return max((self._levels.get(name, _OPEN) for name in names), default=_OPEN)


def guessed_runs(
    cells: Iterable[Cell], namespace: dict[str, Any], definitions: dataflow.Definitions
) -> Iterator[Traced]:
    """Stand in for the traces of cells that have none. Each may have run, in part or not at all."""
    definitions = dict(definitions)
    derivations = Derivations(namespace, definitions)
    for cell in cells:
        flows = dataflow.statements(cell.source, definitions) if cell.kind == "code" else []
        sources = derivations.of(with_foreign_body(cell.source, flows), (), failed=True)
        for name in sources.keys() & definitions.keys():
            sources[name] += dataflow.flow_of(name, definitions).reads
        yield Traced(cell.key, 0, {}, sources=sources, may_show=sorted(derivations.last_read))
