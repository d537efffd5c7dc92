"""The notebook as a Run All would find it: its code cells in order, and which have yet to run."""

import builtins
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache

from ctx_kernel.journal.records import Traced
from ctx_kernel.journal.source import Source
from ctx_kernel.python import dataflow


@dataclass(frozen=True)
class Layout:
    sources: dict[str, str] = field(default_factory=dict)  # by key, in order
    # The cells that have not run here as they now are, each with the sources that it has had.
    unrun: dict[str, list[str]] = field(default_factory=dict)
    unplaced: set[str] = field(default_factory=set)  # No page or file has listed these.
    found: dict[str, Source] = field(default_factory=dict)  # files and tables now, by their labels

    def in_order(self, readings: Iterable[tuple[str, str]]) -> list[str]:
        """List the cells. `readings` pairs each cell with every cell whose variable it read.

        A cell whose place is unknown, such as the one that papermill adds, goes above the first
        listed cell that read from it.
        """
        cells = list(self.sources)
        for reader, source in readings if self.unplaced else ():
            is_hint = source in self.unplaced and reader not in self.unplaced
            if is_hint and cells.index(source) > cells.index(reader):
                cells.remove(source)
                cells.insert(cells.index(reader), source)
        return cells

    def guess(self, cell: str, tables: set[str]) -> Traced:
        """Guess from its source what a cell would do. The methods of `tables` are known."""
        setup = tuple(x for x in self.sources.values() if "def " in x or "import " in x)
        flow, imports = _flow_of(self.sources[cell], setup), _setup(setup)[1]
        homes = dict.fromkeys(["display", *vars(builtins)], "builtins") | imports
        doubtful: set[str] = set()
        for call in (x for x in flow.calls if x.is_statement and x.root not in tables):
            if not homes.get(call.root, "").startswith(dataflow.VIEWERS):
                doubtful |= call.given | (
                    {call.root} - imports.keys() if "." in call.path else set()
                )
        seeds = {x.path for x in flow.calls} & {"random.seed", "np.random.seed"}
        draws = {x.path.rpartition(".")[0] + ".seed" for x in flow.calls if "random." in x.path}
        return Traced(
            "",
            0,
            dict.fromkeys(sorted(flow.writes | draws), ""),
            sorted(flow.reads | (draws - seeds)),
            in_place=sorted(flow.changes - flow.binds),
            may_change=sorted(doubtful),
            holds=sorted(flow.reads - flow.writes - imports.keys()),
            constants=sorted(flow.imports),
        )


@lru_cache(maxsize=1024)
def _flow_of(source: str, setup: tuple[str, ...]) -> dataflow.Flow:
    return dataflow.flow_of(source, _setup(setup)[0])


@lru_cache(maxsize=4)
def _setup(sources: tuple[str, ...]) -> tuple[dataflow.Definitions, dict[str, str]]:
    """Return the definitions and the imports of these cells."""
    definitions: dataflow.Definitions = {}
    flows = [flow for source in sources for flow in dataflow.statements(source, definitions)]
    return definitions, dataflow.combined(flows).imports
