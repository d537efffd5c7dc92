"""Work out which runs made each variable, and which cells are stale.

A cell is stale when a Run All would give it other inputs than it had. So nothing is stale after a
Run All, and a cell further down that changes a table does not make the cells above it stale. The
model is still told that the variables of those cells were computed before the table changed.

To find out, we go down the notebook with a digest in place of each value. A value that has no
digest, or that a stale cell would make, gets a token that equals only itself.

A file or a table that a cell above makes anew is followed in the same way. Any other is what a Run
All would find there now. `sources.py` has the versions of both.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, NamedTuple, cast

from ctx_kernel.context.layout import Layout
from ctx_kernel.context.sources import SourceHistory
from ctx_kernel.context.state import State
from ctx_kernel.digest import digest
from ctx_kernel.journal.accesses import Access
from ctx_kernel.journal.records import Traced
from ctx_kernel.journal.source import AMENDED, contents

UNCHANGED = "="  # stands for the digest that a part had before the run
Reason = Literal["changed", "edited", "early", "left", "module", "reused", "undone", "unmade"]


class Value(NamedTuple):
    parts: dict[str, str]  # as in `Traced.parts`
    identity: str  # a token for the object, which a change in place keeps
    objects: frozenset[str]  # the tokens of its object and of those that it holds


Values = dict[str, Value]


class Basis(NamedTuple):
    """The sources that went into a run or a variable, by their labels."""

    old: dict[str, "Node"]  # those that have changed since, each with the run that read it
    present: set[str]


@dataclass(eq=False)
class Node:
    """One run, linked to the runs whose variables it read."""

    trace: Traced
    time: int  # It is negative for the guess at a cell that has not run as it now is.
    inputs: dict[str, "Node"] = field(default_factory=dict)  # the last writer of each, as it ran
    had: Values = field(default_factory=dict)
    made: Values = field(default_factory=dict)
    ancestors: int = 0  # This bit set holds its own time and that of every run that it rests on.
    found: dict[str, str] = field(default_factory=dict)  # the version that it had of each source
    source_writers: list["Node"] = field(default_factory=list)  # the runs that left those

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys([*self.trace.reads, *self.trace.in_place, *self.trace.lacks]))

    def sees_alike(self, name: str, one: Value, other: Value) -> bool:
        """Whether this run would do the same with either value."""
        trace = self.trace
        if name in trace.holds and one.identity != other.identity:
            return False
        if name in trace.uses_parts:
            return all(
                one.parts.get(x) == other.parts.get(x) for x in ["", *trace.uses_parts[name]]
            )
        replaced = dict.fromkeys(trace.sets_parts.get(name, ()), "")
        return list((one.parts | replaced).items()) == list((other.parts | replaced).items())

    def write(
        self, values: Values, is_stale: bool = False, is_again: bool = False, by_data: bool = False
    ) -> None:
        """Do to `values` what this run does. `is_again` renews what has no digest.

        `by_data` means that only a source makes it stale, so it would open the same connections.
        """
        trace = self.trace
        unsure = [*(x for x in trace.may_change if x in values), *trace.lacks] if is_stale else []
        held = frozenset[str]().union(*(values[x].objects for x in trace.holds if x in values))
        # No run has shown what a change to these does to the other names for their objects.
        unseen = {*unsure, *trace.in_place} - (trace.writes.keys() if self.time >= 0 else set())
        if shared := set[str]().union(*(values[x].objects for x in unseen if x in values)):
            unsure += [x for x, value in values.items() if not shared.isdisjoint(value.objects)]
        for name in dict.fromkeys([*trace.writes, *unsure]):
            before, is_known = values.get(name), not is_stale or name in trace.constants
            token = f"{self.time}{'?' * (is_stale and not (by_data and is_known))}{'+' * is_again}"
            own = trace.parts.get(name) or {"": trace.writes.get(name, "")}
            if own[""] == UNCHANGED:
                own = own | {"": before.parts[""] if before else ""}
            if before and name in trace.uses_parts and name in trace.writes:
                keys, kept = trace.sets_parts.get(name, []), before.parts
            else:
                keys, kept = list(own), {}
            parts = kept | {key: (is_known and own.get(key)) or token for key in keys}
            if before and (name in trace.in_place or name not in trace.writes):
                values[name] = Value(parts, before.identity, before.objects | held)
            else:
                values[name] = Value(parts, token, held | {f"{token} {name}"})

    def write_sources(self, values: Values, is_stale: bool, is_again: bool) -> None:
        """Leave out a source that it only changes, unless a run above has made that anew."""
        token = f"{self.time}{'?' * is_stale}{'+' * is_again}"
        for label, version in self.trace.versions_written.items():
            is_known = not (is_stale or (is_again and label in self.found))
            if label in values or label not in self.found:
                values[label] = _version((is_known and contents(version)) or token)


class Lineage:
    def __init__(
        self,
        view: State,
        kernel_id: str,
        layout: Layout | None = None,
        unrecorded: Iterable[Traced] = (),
    ) -> None:
        """Without a `layout`, the cells are in the order of their first runs."""
        self._view, self._layout = view, layout or Layout()
        self.writers: dict[str, list[Node]] = {}  # the runs that wrote each variable, oldest first
        traces = [*view.traces, *(replace(x, kernel_id=kernel_id) for x in unrecorded)]
        self._sources = SourceHistory(view, traces, kernel_id, self._layout.found)
        self._kernel_id = kernel_id
        self._source_writers: dict[str, list[Node]] = {}  # as `writers`, but a rewind keeps them
        self._stale_source: dict[Node, str] = {}  # the label, if a source makes a run stale
        self.nodes = list(self._nodes(traces, kernel_id))
        self._cell_of: dict[Node, str] = {}  # the runs that a Run All would repeat, in its order
        self._edited: dict[Node, list[Node]] = {}  # the last runs of each edited cell, by its guess
        self._arrange()
        self.stale, final = self._run_all(set())  # the input that each stale run rests on
        self.marks: dict[str, tuple[str, Reason]] = {}  # by cell, with that input
        for node, name in self.stale.items():
            if node.time >= 0 or node in self._edited:
                self.marks.setdefault(self._cell_of[node], (name, self._reason(node, name)))
        for node, name in self._undone(final):
            self.marks.setdefault(self._cell_of[node], (name, "undone"))

    @cached_property
    def stale_runs(self) -> dict[str, str]:
        """Map each run whose result no longer holds to the input that has changed."""
        stale = {x.trace.run: name for x, name in self._outdated.items() if x.trace.run}
        return stale | self.changed_runs  # A source says more than the variable that holds it.

    def changes_under(self, runs: list[str], cell: str = "") -> list[str]:
        """Name what has changed under an answer's runs, and under all that ran in `cell`.

        What the answer's steps compare with the present, or went on to write, is its "before".
        """
        own = [x for x in self.nodes if x.trace.run in runs] if self._bases else []
        compared = [x for x in own if x in self._comparisons and x not in self._outdated]

        def is_before(node: Node) -> bool:
            writers = [self._writer(label) for label in self._left_behind(node)]
            if writers and all(x and x in own and x.time > node.time for x in writers):
                return node not in self._stale_anyway
            return bool(writers) and any(x.ancestors >> node.time & 1 for x in compared)

        before = {x.trace.run for x in own if is_before(x)}
        names = [self.stale_runs.get(x, "") for x in runs if x not in before]
        in_cell = (x for x in self.stale if cell and x.trace.cell == cell)
        return names + [self._outdated.get(x, "") for x in in_cell if x.trace.run not in before]

    def compares(self, run: str) -> bool:
        """Whether a step read both an earlier version of a source and the present one."""
        return any(x.trace.run == run for x in self._comparisons)

    @cached_property
    def changed_runs(self) -> dict[str, str]:
        """Map the runs of every kernel that rest on a changed source to that source's name."""
        kernels = dict.fromkeys(x.kernel_id for x in self._view.traces if x.versions_read)
        changed = (x for kernel in kernels for x in self._of(kernel)._changed.items())
        return {node.trace.run: name for node, name in changed if node.trace.run}

    def maker(self, name: str) -> Node | None:
        """Return the run that last wrote this variable."""
        return self.writers[name][-1] if self.writers.get(name) else None

    def stale_variables(self) -> dict[str, str]:
        """Map each stale variable to the input that changed after it was computed."""
        behind = self._overtaken | {node: name for node, name in self.stale.items() if name}
        for node in self.nodes:
            for name, source in node.inputs.items():
                inherits = source in behind and name not in source.trace.constants
                if name.isidentifier() and (inherits or self._was_changed_later(node, name)):
                    behind.setdefault(node, name)
        makers = {name: self.maker(name) for name in self.writers if name.isidentifier()}
        return {
            name: behind[node]
            for name, node in makers.items()
            if node in behind and name not in node.trace.constants
        }

    def remote_sources(self, run: str) -> list[Access]:
        """List the reads that a run rests on and whose changes cannot be seen."""
        return [x for x in self.sources_of(run) if x.remote]

    def sources_of(self, run: str) -> list[Access]:
        found = [x for x in self._of(self._view.runs[run].kernel_id).nodes if x.trace.run == run]
        for node in found:  # It grows as we go.
            found += [x for x in _upstream(node) if x not in found]
        reads = (x for node in found for x in node.trace.accesses if not x.writes)
        return list({x.name: x for x in reads if x.name}.values())

    def _of(self, kernel_id: str) -> "Lineage":
        """An earlier kernel's lineage is kept until one of the sources that it read changes."""
        if kernel_id == self._kernel_id:
            return self
        found, now = self._layout.found, self._sources.now
        lineage, then = self._view.lineages.get(kernel_id, (None, {}))
        if not lineage or any((now.get(x), found.get(x)) != y for x, y in then.items()):
            lineage = Lineage(self._view, kernel_id, Layout(self._layout.sources, found=found))
            then = {x: (now.get(x), found.get(x)) for node in lineage.nodes for x in node.found}
            self._view.lineages[kernel_id] = lineage, then
        return cast(Lineage, lineage)

    @cached_property
    def _overtaken(self) -> dict[Node, str]:
        """Name a source for each run that read one which has other contents by now."""
        return {x: self._sources.name(y[0]) for x, y in self._changed_reads.items()}

    @cached_property
    def _changed_reads(self) -> dict[Node, list[str]]:
        reads = {x: [y for y in x.found if self._has_changed(x, y)] for x in self.nodes}
        return {node: labels for node, labels in reads.items() if labels}

    @cached_property
    def _bases(self) -> dict[Node, Basis]:
        """Follow the versions of sources through the runs, if any source has changed."""
        bases: dict[Node, Basis] = {}
        parts: dict[tuple[Node, str], Basis] = {}  # A run with both versions may keep them apart.
        for node in self.nodes if self._changed_reads else ():
            changed = self._changed_reads.get(node, [])
            read = {x for x in node.found if node.trace.versions_read[x] != AMENDED}
            own = [Basis(dict.fromkeys(changed, node), read.difference(changed))]
            own += (bases[x] for x in node.source_writers)
            given = {
                name: parts.get((x, name), bases[x])
                for name, x in node.inputs.items()
                if name not in x.trace.constants
            }
            whole = bases[node] = _joined([*own, *given.values()])
            for name in node.trace.writes if whole.present & whole.old.keys() else ():
                made = [given[x] for x in _made_from(node.trace, name) if x in given]
                # We cannot tell which variable a read went into, so none vouches for an old value.
                part, with_reads = _joined(made), _joined([*own, *made])
                parts[node, name] = Basis(
                    with_reads.old, (part if with_reads.old else with_reads).present
                )
        return bases

    def _left_behind(self, node: Node) -> list[str]:
        """List the changed sources that a run rests on, unless it is a step that has both."""
        old, present = self._bases.get(node) or Basis({}, set())
        if not ((run := self._view.runs.get(node.trace.run)) and run.origin == "agent"):
            return list(old)
        # A database's file stands for all its tables, so the same ones must have been read again.
        return [
            label
            for label, x in old.items()
            if not present >= (x.found.keys() if label in x.trace.databases else {label})
        ]

    @cached_property
    def _comparisons(self) -> set[Node]:
        return {x for x, basis in self._bases.items() if basis.old and not self._left_behind(x)}

    @cached_property
    def _stale_anyway(self) -> dict[Node, str]:
        """Find the runs that would be stale even if no source had changed."""
        return self._run_all(set(), sees_changes=False)[0]

    @cached_property
    def _outdated(self) -> dict[Node, str]:
        """A Run All would change a comparison and what follows from it, yet their results hold."""
        compared = sum(1 << x.time for x in self._comparisons)
        return {
            node: self._changed.get(node, name)
            for node, name in self.stale.items()
            if not node.ancestors & compared or node in self._changed or node in self._stale_anyway
        }

    @cached_property
    def _changed(self) -> dict[Node, str]:
        """Name a changed source for each run that rests on one.

        A cell may be meant to see a table before the cells below change it. So a run that is not
        stale counts only if the write came from a cell that was added after it.
        """
        changed: dict[Node, str] = {}
        for node in self._bases:
            for label in self._left_behind(node):
                writer = self._writer(label)
                is_new = writer and self._view.first_seen.get(writer.trace.cell, 0) > node.time
                if is_new or node in self.stale or node not in self._cell_of:
                    changed.setdefault(node, self._sources.name(label))
        return changed

    def _writer(self, label: str) -> Node | None:
        """Return the run that left a source as it is now, if one of this kernel's did."""
        writers = self._source_writers.get(label)
        return writers[-1] if writers and not self._sources.is_foreign(label) else None

    def _has_changed(self, node: Node, label: str) -> bool:
        """What a run's own turn or its own result wrote there does not count."""
        had = node.found[label]
        if self._sources.now.get(label, had) == had or node.trace.versions_read[label] == AMENDED:
            return False
        writer = self._writer(label)
        return not (
            writer
            and (writer.trace.started == node.trace.started or writer.ancestors >> node.time & 1)
        )

    def cells_to_rerun(self) -> list[str]:
        """List the stale cells, and the others that must run with them to match a Run All."""
        needed, count = set(self.marks), 0
        while count != (count := len(needed)):
            needed |= self._also_needed(needed)
        return [cell for cell in dict.fromkeys(self._cell_of.values()) if cell in needed]

    def _nodes(self, traces: list[Traced], kernel_id: str) -> Iterator[Node]:
        rewound = self._view.rewound_runs
        leaving: dict[int, list[Node]] = {}  # rewound runs, by the time of their rewind
        for time, trace in enumerate(traces):
            self._take_back(leaving.pop(time, []))
            if trace.kernel_id != kernel_id:
                continue
            node = Node(trace, time, ancestors=1 << time)
            node.inputs = {
                x: y for x in node.needs if (y := self.maker(x)) and x not in trace.lacks
            }
            node.had = {name: source.made[name] for name, source in node.inputs.items()}
            node.write(made := dict(node.had))
            node.made = {name: made[name] for name in trace.writes}
            for source in node.inputs.values():
                node.ancestors |= source.ancestors
                if _repeats(node, source):
                    node.had = source.had
            node.found, wrote = self._sources.had[time], self._source_writers
            node.source_writers = [
                wrote[x][-1] for x in wrote.keys() & node.found if trace.versions_read[x] != AMENDED
            ]
            for source in node.source_writers:
                node.ancestors |= source.ancestors
            for label in trace.versions_written:
                wrote.setdefault(label, []).append(node)
            for name in trace.writes:
                self.writers.setdefault(name, []).append(node)
            if trace.run in rewound:
                leaving.setdefault(rewound[trace.run], []).append(node)
            yield node
        self._take_back(leaving.pop(len(traces), []))

    def _take_back(self, nodes: list[Node]) -> None:
        for node in nodes:
            for name in node.trace.writes:
                self.writers[name].remove(node)

    def _arrange(self) -> None:
        """Give each cell its latest runs, or else a guess from its source."""
        view, layout = self._view, self._layout
        standing = [x for x in self.nodes if x.trace.cell and x.trace.run not in view.rewound_runs]
        in_cells = {run for node in self.nodes for run in node.trace.steps_in_cells}
        latest = {node.trace.cell: node.trace.started for node in standing}
        runs: dict[str, list[Node]] = {cell: [] for cell in layout.sources or latest}
        loose: dict[str, list[Node]] = {}  # steps that no prompt will replay, by their source
        for node in standing:
            trace = node.trace
            if trace.cell in runs and trace.run not in in_cells:
                runs[trace.cell] += [node] * (trace.started == latest[trace.cell])
            elif (run := view.runs.get(trace.run)) and run.origin == "agent":
                loose.setdefault(run.source_digest, []).append(node)
        for cell in reversed(runs) if loose else ():  # "Insert as cells" makes cells of steps.
            for source in () if runs[cell] else layout.unrun.get(cell, ()):
                if steps := loose.get(digest(source)):
                    runs[cell] = [steps.pop()]
        cells = layout.in_order(
            (cell, x.trace.cell)
            for cell in runs
            for node in runs[cell]
            for x in node.inputs.values()
        )
        cells = cells or list(runs)
        while cells and not runs[cells[-1]]:
            cells.pop()  # No output rests on them.
        tables = {
            x for node in self.nodes for x in node.trace.parts if x not in node.trace.in_place
        }
        for place, cell in enumerate(cells):
            nodes = runs[cell]
            if cell in layout.unrun and not (nodes and self._ran_as(nodes[0], cell)):
                guess = Node(layout.guess(cell, tables), -1 - place)
                for node in reversed(nodes):  # It is taken to touch the sources that it did before.
                    guess.found |= node.found
                    guess.trace.versions_written.update(node.trace.versions_written)
                self._edited |= {guess: nodes} if nodes else {}
                nodes = [guess]
            self._cell_of |= dict.fromkeys(nodes, cell)

    def _ran_as(self, node: Node, cell: str) -> bool:
        run = self._view.runs.get(node.trace.run)
        return bool(run and run.source_digest == digest(self._layout.sources[cell]))

    def _run_all(
        self, rerun: set[str], inputs: dict[Node, Values] | None = None, sees_changes: bool = True
    ) -> tuple[dict[Node, str], Values]:
        """Return the stale runs and the final values, and fill in the `inputs` of each run."""
        stale, values = dict[Node, str](), Values()
        unsure: set[str] = set()  # the sources that a stale run writes
        for node in (x for x in self.nodes if x.trace.is_definition):
            values |= node.made  # A Run All leaves each definition as it is now.
        for node, cell in self._cell_of.items():
            if inputs is not None:
                inputs[node] = {x: values[x] for x in [*node.needs, *node.found] if x in values}
            needs, label = node.needs, ""
            if not sees_changes:
                needs = [x for x in needs if not self._has_old_data(node.inputs.get(x), x)]
            if node.time < 0:
                stale[node] = ""
            elif cause := next((x for x in needs if self._differs(node, x, values)), ""):
                stale[node] = cause
            elif label := self._differing_source(node, values, unsure, sees_changes):
                stale[node] = self._sources.name(label)
                self._stale_source.setdefault(node, label)
            self._write(node, values, node in stale, cell in rerun, bool(label))
            if node in stale or cell in rerun:
                unsure.update(node.trace.versions_written if node in stale else ())
            else:  # Where someone else has changed a file, its readers go by that.
                for label in filter(self._sources.is_foreign, node.trace.versions_written):
                    values.pop(label, None)
        return stale, values

    def _has_old_data(self, maker: Node | None, name: str) -> bool:
        """A comparison gives the values that it had, so its variables are judged as usual."""
        if not maker or maker in self._comparisons or name in maker.trace.constants:
            return False
        return bool(self._bases[maker].old)

    def _differing_source(
        self, node: Node, values: Values, unsure: set[str], sees_changes: bool
    ) -> str:
        """Return the label of a source that a Run All would give this run in another version."""
        for label, had in node.found.items():
            if label in values:
                if values[label].parts[""] != had:
                    return label
            elif label in unsure or (sees_changes and label in self._changed_reads.get(node, ())):
                # To run a write again would repeat it, and other writes never cease to follow it.
                writers = self._source_writers.get(label, []) if self._writer(label) else []
                is_a_writer = any(x.trace.started == node.trace.started for x in writers)
                if not (is_a_writer or node.trace.versions_read[label] == AMENDED):
                    return label
        return ""

    def _write(
        self, node: Node, values: Values, is_stale: bool, is_again: bool, by_data: bool = False
    ) -> None:
        # A Run All would not seed this generator, or would not have made this alias yet.
        absent = [x for x in node.trace.writes if x not in values and x in node.needs]
        absent = [x for x in absent if not (_is_required(node, x) or x in node.trace.lacks)]
        node.write(values, is_stale, is_again, by_data)
        node.write_sources(values, is_stale, is_again)
        for name in absent:
            values.pop(name, None)
        for name in node.trace.constants if node.time < 0 else ():  # An import changes nothing.
            if maker := self.maker(name):
                values[name] = maker.made[name]

    def _differs(self, node: Node, name: str, values: Values) -> bool:
        had, value = node.had.get(name), values.get(name)
        if had and value:
            return not node.sees_alike(name, had, value)
        if value:  # It failed for want of this name, or got it from a run that we did not see.
            return name in node.trace.lacks or not value.identity.startswith("-")
        source = node.inputs.get(name)
        while source and source.trace.cell == node.trace.cell and name in source.trace.reads:
            source = source.inputs.get(name)
        is_unplaced = source in self._cell_of and self._cell_of[source] in self._layout.unplaced
        is_missed = _is_required(node, name) and name not in node.trace.may_keep
        return bool(source and is_missed and not is_unplaced)

    def _reason(self, node: Node, name: str) -> Reason:
        if node.time < 0:
            return "edited"
        if label := self._stale_source.get(node):
            writers = [x for x in self._source_writers.get(label, []) if x.time < node.time]
            if writers and writers[-1].trace.cell == node.trace.cell:
                return "reused"
            is_module = any(
                x.kind == "module" and x.name.endswith(name) for x in node.trace.accesses
            )
            return "module" if is_module else "changed"
        if (maker := node.inputs.get(name)) and maker.trace.is_definition:
            return "changed"
        above = list(self._cell_of)[: list(self._cell_of).index(node)]
        writers = [each for each in above if name in each.trace.writes]
        source = node.inputs.get(name)
        if not writers:
            is_left = source and any(x.trace.cell == source.trace.cell for x in above)
            return "left" if is_left else "unmade"
        if not source or writers[-1] in self.stale:
            return "changed"
        own = (x for x in self.writers.get(name, []) if x.trace.cell == node.trace.cell)
        if any(x not in self._cell_of and source.ancestors >> x.time & 1 for x in own):
            return "reused"
        return "early" if source in self._cell_of and source not in above else "changed"

    def _undone(self, final: Values) -> Iterator[tuple[Node, str]]:
        """Yield each run that changed a variable which a cell above has since made anew."""
        above: set[Node] = set()
        for node in self._cell_of:
            for name in filter(str.isidentifier, node.made.keys() & node.inputs.keys()):
                if (maker := self.maker(name)) in above and maker and name in final:
                    now, wanted = maker.made[name].parts, final[name].parts
                    keys = node.trace.sets_parts.get(name) or wanted
                    if any(now.get(key) != wanted.get(key) for key in keys):
                        yield node, name
            for label in node.trace.versions_written.keys() & node.found.keys() & final.keys():
                if (
                    self._writer(label) in above
                    and self._sources.now[label] != final[label].parts[""]
                ):
                    yield node, self._sources.name(label)
            above.add(node)

    def _also_needed(self, needed: set[str]) -> set[str]:
        """Go through a run of the `needed` cells, and return cells that it turns out to lack."""
        inputs: dict[Node, Values] = {}
        stale, final = self._run_all(needed, inputs)
        more = {self._cell_of[node] for node in stale if node.time >= 0}
        values = {name: x.made[name] for name in self.writers if (x := self.maker(name))}
        values |= {x: _version(self._sources.now[x]) for x in self._source_writers}
        left_out: dict[str, str] = {}  # the last cell so far that writes a name and is not needed
        written: set[str] = set()
        for node, cell in self._cell_of.items():
            names = {
                *node.trace.writes,
                *node.trace.versions_written,
                *(node.trace.may_change + node.trace.lacks) * (node in stale),
            }
            if cell not in needed:
                left_out |= dict.fromkeys(names, cell)
                continue
            for name, wanted in inputs[node].items():
                is_right = name in values and node.sees_alike(name, values[name], wanted)
                if not is_right and name in left_out:
                    more.add(left_out[name])
            self._write(node, values, node in stale, True)
            written |= names
        for name in written & left_out.keys() & final.keys():
            if not (name.isidentifier() or name in self._source_writers):
                continue
            if name not in values or values[name].parts != final[name].parts:
                more.add(left_out[name])
        return more

    def _was_changed_later(self, node: Node, name: str) -> bool:
        maker = self.maker(name)
        if not maker or maker.ancestors >> node.time & 1:  # as in `df = df.fillna(mean)`
            return False
        then, now = node.inputs[name].made[name].parts, maker.made[name].parts
        keys = ["", *node.trace.uses_parts[name]] if name in node.trace.uses_parts else then
        return any(then.get(key) != now.get(key) for key in keys)  # A new column is no change.


def _version(version: str) -> Value:
    return Value({"": version}, "", frozenset())


def _joined(bases: list[Basis]) -> Basis:
    old = {label: node for x in bases for label, node in x.old.items()}
    return Basis(old, set[str]().union(*(x.present for x in bases)))


def _made_from(trace: Traced, name: str) -> list[str]:
    """List the variables that may have gone into one that a run wrote."""
    if not trace.sources or name not in trace.sources or name in trace.in_place:
        return [*trace.reads, *trace.in_place]
    found = list(trace.sources[name])
    for each in found:  # It grows as we go.
        found += [x for x in trace.sources.get(each, ()) if x not in found]
    return found


def _upstream(node: Node) -> Iterator[Node]:
    """Yield the runs whose data went into this one. An import or a connection carries none."""
    yield from (x for name, x in node.inputs.items() if name not in x.trace.constants)
    yield from node.source_writers


def _is_required(node: Node, name: str) -> bool:
    return name in node.trace.reads and name.isidentifier()


def _repeats(node: Node, earlier: Node) -> bool:
    """Whether a cell ran again on its own result, and that made no difference."""
    ours, theirs = node.trace, earlier.trace
    is_rerun = ours.cell == theirs.cell and ours.started != theirs.started
    is_same = ours.code and (ours.code, ours.writes) == (theirs.code, theirs.writes)
    if not (is_rerun and is_same and all(ours.writes.values())):
        return False
    return all(node.had[x] == earlier.had.get(x) for x in node.had if x not in ours.writes)
