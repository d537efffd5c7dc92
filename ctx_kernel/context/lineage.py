"""Work out which runs made each variable, what they read, and what is stale.

A cell is stale when a Run All would give it other inputs than it had. So nothing is stale after a
Run All, and a cell further down that changes a table does not make the cells above it stale. The
model is still told that the variables of those cells were computed before the table changed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from ctx_kernel.context.state import State
from ctx_kernel.journal.records import Traced


@dataclass(eq=False)
class Node:
    """One run, linked to the runs whose variables it read."""

    trace: Traced
    time: int
    inputs: dict[str, "Node"]  # maps each variable that it read to the run that had written it
    recipe: int  # This hash is equal for the same code on inputs that were made the same way.
    ancestors: int  # This bit set holds its own time and that of every run that it depends on.
    place: tuple[float, int] = (0, 0)  # its position in a Run All
    feeders: dict[str, "Node"] = field(default_factory=dict)  # the inputs that a Run All gives it

    def gives_the_same(self, other: "Node", name: str) -> bool:
        ours, theirs = self.trace.writes[name], other.trace.writes[name]
        return ours == theirs if ours and theirs else self.recipe == other.recipe


class Lineage:
    def __init__(self, view: State, kernel_id: str, order: Mapping[str, int] | None = None) -> None:
        """`order` gives each cell's position. By default, cells are in order of first run."""
        self._view = view
        self.writers: dict[str, list[Node]] = {}  # the runs that wrote each variable, oldest first
        self.nodes = list(self._nodes(kernel_id))
        self._live = self._in_order(order or {})
        self.stale: dict[Node, str] = {}  # each stale run's outdated input, in notebook order
        for node in self._live:
            if cause := next((x for x in node.inputs if self._is_outdated(node, x)), ""):
                self.stale[node] = cause
        self.stale_runs = {node.trace.run: name for node, name in self.stale.items()}

    def maker(self, name: str) -> Node | None:
        """Return the run that last wrote this variable."""
        return self.writers[name][-1] if self.writers.get(name) else None

    def stale_variables(self) -> dict[str, str]:
        """Map each stale variable to the input that changed after it was computed."""
        behind = dict(self.stale)
        changed_at = {
            name: node.time
            for name, nodes in self.writers.items()
            for node in nodes
            if name not in node.trace.only_adds
        }
        for node in self.nodes:
            for name, source in node.inputs.items():
                inherits = source in behind and self.maker(name) is not None
                if inherits or self._was_changed_later(node, name, changed_at.get(name, -1)):
                    behind.setdefault(node, name)
        makers = {name: self.maker(name) for name in self.writers}
        return {name: behind[node] for name, node in makers.items() if node in behind}

    def cells_to_rerun(self) -> list[str]:
        """List the stale cells, and the others that must run with them to match a Run All."""
        needed, count = {node.trace.cell for node in self.stale}, 0
        while count != (count := len(needed)):
            rewritten: set[str] = set()
            for node in self._live:
                if rewritten & node.trace.writes.keys():
                    needed.add(node.trace.cell)
                if node.trace.cell in needed:
                    rewritten |= node.trace.writes.keys()
                    feeders = node.feeders.items()
                    needed |= {x.trace.cell for name, x in feeders if self.maker(name) is not x}
        return list(dict.fromkeys(x.trace.cell for x in self._live if x.trace.cell in needed))

    def _nodes(self, kernel_id: str) -> Iterator[Node]:
        view = self._view
        leaving: dict[int, list[Node]] = {}  # rewound runs, by the time of their rewind
        for time, trace in enumerate(view.traces):
            self._take_back(leaving.pop(time, []))
            if trace.kernel_id != kernel_id:
                continue
            inputs = {name: node for name in trace.reads if (node := self.maker(name))}
            code = view.runs[trace.run].source_digest if trace.run else time
            recipe = hash((code, *(x.trace.writes[n] or x.recipe for n, x in inputs.items())))
            node = Node(trace, time, inputs, recipe, 1 << time)
            for source in inputs.values():
                node.ancestors |= source.ancestors
            for name in trace.writes:
                self.writers.setdefault(name, []).append(node)
            if trace.run in view.rewound_runs:
                leaving.setdefault(view.rewound_runs[trace.run], []).append(node)
            yield node
        self._take_back(leaving.pop(len(view.traces), []))

    def _take_back(self, nodes: list[Node]) -> None:
        for node in nodes:
            for name in node.trace.writes:
                self.writers[name].remove(node)

    def _in_order(self, order: Mapping[str, int]) -> list[Node]:
        """Return the latest run of each cell that still exists, in notebook order."""
        first_ran: dict[str, int] = {}
        for node in self.nodes:
            cell = node.trace.cell
            place = order.get(cell, len(order) + first_ran.setdefault(cell, node.time))
            node.place = (place, node.time)
        latest = {node.trace.cell: node.trace.started for node in self.nodes}
        live = [
            node
            for node in self.nodes
            if node.trace.started == latest[node.trace.cell]
            and node.trace.run not in self._view.outdated
            and (node.trace.cell in order or not order)
        ]
        live.sort(key=lambda node: node.place)
        above: dict[str, Node] = {}
        for node in live:
            node.feeders = {name: above[name] for name in node.trace.reads if name in above}
            above |= dict.fromkeys(node.trace.writes, node)
        return live

    def _is_outdated(self, node: Node, name: str) -> bool:
        source, feeder, maker = node.inputs[name], node.feeders.get(name), self.maker(name)
        if source.trace.run in self._view.rewound_runs or feeder in self.stale:
            return True
        # The cell that loads a table ran again, which undid this run's cleaning of that table.
        if name in node.trace.writes and maker and maker.place < node.place:
            return True
        while feeder and feeder.time > node.time and name in feeder.trace.only_adds:
            feeder = feeder.feeders.get(name)
        return bool(feeder and feeder.time > node.time and not feeder.gives_the_same(source, name))

    def _was_changed_later(self, node: Node, name: str, last_change: int) -> bool:
        source, maker = node.inputs[name], self.maker(name)
        if not maker or maker.ancestors >> node.time & 1:  # as in `df = df.fillna(mean)`
            return False
        return last_change > source.time and not maker.gives_the_same(source, name)
