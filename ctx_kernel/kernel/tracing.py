"""Make the journal's trace of each run: its dependencies, and what privacy needs to know of it."""

import builtins
from collections.abc import Callable
from dataclasses import replace
from types import ModuleType
from typing import Any

from ctx_kernel.journal.records import Traced
from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.dependencies import trace_of
from ctx_kernel.kernel.fingerprints import is_fixed
from ctx_kernel.kernel.observer import Observation
from ctx_kernel.kernel.plain_values import PlainValues
from ctx_kernel.kernel.recorder import CellRun
from ctx_kernel.python import dataflow
from ctx_kernel.python.dataflow import Flow
from ctx_kernel.python.derivation import Derivations, with_foreign_body


class Tracer:
    def __init__(self, namespace: dict[str, Any], values: Callable[[], dict[str, Any]]) -> None:
        self._namespace, self._values = namespace, values
        self.definitions: dataflow.Definitions = {}
        self._derivations = Derivations(namespace, self.definitions)
        self.plain = PlainValues(namespace)

    def of_cell(self, run: CellRun, seen: Observation) -> Traced:
        flows = dataflow.statements(run.cell.source, self.definitions)
        return self._with_sources(trace_of(seen, run.cell.key, run.at), flows, seen)

    def of_private_cell(self, run: CellRun, seen: Observation) -> Traced:
        flows = dataflow.statements(run.cell.source, dict(self.definitions))
        trace = trace_of(seen, run.cell.key, run.at)
        self.plain.names -= trace.writes.keys()
        sources = self._derivations.of(flows, run.bound, failed=False)
        # The other names in its code are private too, so only those of variables are kept.
        sources = {
            x: [x] if x in each else []
            for x, each in sources.items()
            if x.partition(".")[0] in self._namespace
        }
        trace = replace(trace, accesses=[x.unnamed() for x in trace.accesses])
        return replace(trace, statements={}, lacks=[], sources=sources, private=True)

    def of_step(self, run: CellRun, seen: Observation, changes: list[VariableChange]) -> Traced:
        flows = dataflow.statements(seen.source, self.definitions)
        seen.also_changed = {each.name for each in changes if each.kind == "changed"}
        flows.insert(0, Flow(reads=set(seen.also_changed)))
        self.plain.note_replaced(each.name for each in changes if each.kind != "new")
        return self._with_sources(trace_of(seen, run.cell.key, run.at), flows, seen)

    def would_change(self, code: str) -> list[str]:
        """Guess which variables some code would change, under any of their names."""
        flow, values = dataflow.flow_of(code, self.definitions), self._values()
        objects = {id(values[x]) for x in flow.changes & values.keys() if not is_fixed(values[x])}
        return [
            name
            for name, value in values.items()
            if name in flow.binds | flow.deletes or id(value) in objects
            if type(value) is not ModuleType
        ]

    def _with_sources(self, trace: Traced, flows: list[Flow], seen: Observation) -> Traced:
        written = seen.changed | seen.rebound | (dataflow.combined(flows).writes & {*trace.writes})
        self.plain.note_run(flows, written, seen.failed)
        sources = self._derivations.of(with_foreign_body(seen.source, flows), written, seen.failed)
        beyond = self._derivations.last_read - set(trace.reads) - vars(builtins).keys()
        return replace(trace, sources=sources, may_show=sorted(beyond))
