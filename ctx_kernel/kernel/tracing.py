"""Work out what each run read and wrote: observed for a step, read from the source for a cell."""

import ast
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from types import FunctionType, ModuleType
from typing import Any

from ctx_kernel.digest import digest
from ctx_kernel.journal.records import Traced
from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.plain_values import PlainValues
from ctx_kernel.kernel.recorder import CellRun
from ctx_kernel.kernel.snapshots import reach, tables
from ctx_kernel.kernel.variables import small_value
from ctx_kernel.python import dataflow
from ctx_kernel.python.dataflow import Flow
from ctx_kernel.python.derivation import Derivations


class Tracer:
    def __init__(self, namespace: dict[str, Any], values: Callable[[], dict[str, Any]]) -> None:
        self._namespace, self._values = namespace, values
        self.definitions: dataflow.Definitions = {}
        self._keys: set[str] = set()  # the words so far that may have named a column
        self._derivations = Derivations(namespace, self.definitions)
        self.plain = PlainValues(namespace)
        self._salt = secrets.token_hex()  # a small value could be guessed from a plain digest

    @contextmanager
    def looking_once(self) -> Iterator[None]:
        """Read the namespace once for many cells, since it grows with each cell that runs."""
        look, values = self._values, self._values()
        self._values = lambda: values
        try:
            yield
        finally:
            self._values = look

    def of_cell(self, run: CellRun, rewritten: set[str], failed: bool) -> Traced:
        """Trace a cell that ran earlier. `rewritten` are the names that later cells wrote."""
        flows = dataflow.statements(run.cell.source, self.definitions)
        flow, values = dataflow.combined(flows), self._values()
        in_place = self._with_aliases(flow.changes | flow.sets_keys.keys())
        seen = self._keys | flow.keys
        only_adds = [
            name
            for name, keys in flow.sets_keys.items()
            if name not in flow.binds | flow.changes and keys.isdisjoint(seen)
        ]
        written = (flow.binds & (values.keys() | rewritten)) | flow.deletes | in_place
        return self._traced(run, flows, written, only_adds, rewritten, failed)

    def of_private_cell(self, run: CellRun) -> Traced:
        flows = dataflow.statements(run.cell.source, dict(self.definitions))
        written = (dataflow.combined(flows).writes | run.bound) & self._values().keys()
        self.plain.names -= written
        sources = self._derivations.of(flows, run.bound, failed=False)
        writes = {name: self._digest(name) for name in sorted(written)}
        # The other names in its code are private too, so only those of variables are kept.
        sources = {
            x: [x] if x in each else [] for x, each in sources.items() if x in self._namespace
        }
        return Traced(run.cell.key, run.at, writes, sources=sources, private=True)

    def of_step(
        self, run: CellRun, code: str, changes: list[VariableChange], failed: bool
    ) -> Traced:
        flows = dataflow.statements(code, self.definitions)
        # A name that got the value it had is still this step's, as it is when the step is replayed.
        bound = set() if failed else dataflow.combined(flows).binds & self._values().keys()
        only_adds = [each.name for each in changes if each.only_adds]
        changed = {each.name for each in changes if each.kind == "changed"}
        flows.insert(0, Flow(reads=changed))
        written = bound | {each.name for each in changes}
        self.plain.note_replaced(each.name for each in changes if each.kind != "new")
        return self._traced(run, flows, written, only_adds, set(), failed)

    def would_change(self, code: str) -> list[str]:
        flow, values = dataflow.flow_of(code, self.definitions), self._values()
        names = flow.binds | flow.deletes | self._with_aliases(flow.changes | flow.sets_keys.keys())
        return [name for name in values if name in names and type(values[name]) is not ModuleType]

    def _traced(
        self,
        run: CellRun,
        flows: list[Flow],
        written: set[str],
        only_adds: list[str],
        rewritten: set[str],
        failed: bool,
    ) -> Traced:
        self.plain.note_run(flows, written, failed)
        flow, values = dataflow.combined(flows), self._values()
        reads = (flow.reads | (written - flow.writes)) & (values.keys() | rewritten | flow.deletes)
        self._keys = self._keys.union(flow.keys, *flow.sets_keys.values())
        texts = {name: each.text for each in flows for name in each.writes & written}
        return Traced(
            run.cell.key,
            run.at,
            {name: "" if name in rewritten else self._digest(name) for name in sorted(written)},
            sorted(reads),
            only_adds,
            texts,
            sources=self._derivations.of(flows, written, failed),
        )

    def _with_aliases(self, names: set[str]) -> set[str]:
        """Return every name for the objects behind `names` that can change in place."""
        values = self._values()
        objects = {id(values[x]) for x in names & values.keys() if reach.saver_of(values[x])}
        return {name for name, value in values.items() if id(value) in objects}

    def _digest(self, name: str) -> str:
        """Digest a variable's value. Return nothing where equal digests could hide a difference."""
        value = self._namespace.get(name)
        with suppress(Exception):
            if type(value) is FunctionType and name in self.definitions:
                return digest(f"{self._salt} {ast.dump(self.definitions[name])}")
            if reach.is_table(value) and not tables.is_sampled(value):
                return digest(f"{self._salt} {tables.sample_digest(value)}")
            if text := small_value(value):
                return digest(f"{self._salt} {text}")
        return ""
