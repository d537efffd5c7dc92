"""Work out what each run read and wrote: observed for a step, read from the source for a cell."""

import ast
import builtins
import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import FunctionType, ModuleType
from typing import Any

from ctx_kernel.digest import digest
from ctx_kernel.journal.records import Traced
from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.recorder import CellRun
from ctx_kernel.kernel.snapshots import reach, tables
from ctx_kernel.kernel.variables import small_value
from ctx_kernel.python import dataflow
from ctx_kernel.python.dataflow import Flow

_MAY_BE_SECRET = re.compile(
    r"getpass|\binput\(|environ|getenv|dotenv|keyring|secret|passw|pwd|token|credential|key\b"
    r"|\.read(?:_text|lines?)?\(|loads?\(|userdata|=\s*[!%]",
    re.IGNORECASE,
)

_UNKNOWN = "?"  # an origin that no variable can have


class Tracer:
    def __init__(self, namespace: dict[str, Any], values: Callable[[], dict[str, Any]]) -> None:
        self._namespace, self._values = namespace, values
        self._definitions: dataflow.Definitions = {}
        self._keys: set[str] = set()  # the words so far that may have named a column
        # The names that each variable was made from, if we saw it made and nothing looked secret.
        self._origins: dict[str, frozenset[str]] = {}
        self._earlier_origins: dict[str, frozenset[str]] = {}  # of the values that may come back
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
        flows = dataflow.statements(run.cell.source, self._definitions)
        flow, values = dataflow.combined(flows), self._values()
        in_place = self._with_aliases(flow.changes | flow.sets_keys.keys())
        seen = self._keys | flow.keys
        only_adds = [
            name
            for name, keys in flow.sets_keys.items()
            if name not in flow.binds | flow.changes and keys.isdisjoint(seen)
        ]
        written = (flow.binds & (values.keys() | rewritten)) | flow.deletes | in_place
        self._note_origins(flows, written, failed)
        return self._traced(run, flows, written, only_adds, rewritten)

    def of_private_cell(self, run: CellRun) -> Traced:
        flow = dataflow.flow_of(run.cell.source)
        written = (flow.writes | run.bound) & self._values().keys()
        self._origins = {name: x for name, x in self._origins.items() if name not in written}
        return Traced(run.cell.key, run.at, {name: self._digest(name) for name in sorted(written)})

    def of_step(
        self, run: CellRun, code: str, changes: list[VariableChange], failed: bool
    ) -> Traced:
        flows = dataflow.statements(code, self._definitions)
        # A name that got the value it had is still this step's, as it is when the step is replayed.
        bound = set() if failed else dataflow.combined(flows).binds & self._values().keys()
        only_adds = [each.name for each in changes if each.only_adds]
        changed = {each.name for each in changes if each.kind == "changed"}
        flows.insert(0, Flow(reads=changed))
        written = bound | {each.name for each in changes}
        self._keep_origins(each.name for each in changes if each.kind != "new")
        self._note_origins(flows, written, failed)
        return self._traced(run, flows, written, only_adds, set())

    def note_unseen(self, name: str) -> None:
        """Note that we did not see how this variable got its value."""
        self._keep_origins([name])
        self._origins.pop(name, None)

    def note_restored(self, names: list[str]) -> None:
        """Treat each restored variable as being as private as any of its earlier values."""
        self._keep_origins(names)
        for name in names:
            self._origins.pop(name, None)
            if _UNKNOWN not in self._earlier_origins[name]:
                self._origins[name] = self._earlier_origins[name]

    def would_change(self, code: str) -> list[str]:
        flow, values = dataflow.flow_of(code, self._definitions), self._values()
        names = flow.binds | flow.deletes | self._with_aliases(flow.changes | flow.sets_keys.keys())
        return [name for name in values if name in names and type(values[name]) is not ModuleType]

    def open_names(self, hidden: Iterable[str]) -> set[str]:
        """Return the names that derive from nothing that is `hidden` or looks secret."""
        hidden = set(hidden)
        return {name for name, origins in self._origins.items() if origins.isdisjoint(hidden)}

    def _traced(
        self,
        run: CellRun,
        flows: list[Flow],
        written: set[str],
        only_adds: list[str],
        rewritten: set[str],
    ) -> Traced:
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
        )

    def _keep_origins(self, names: Iterable[str]) -> None:
        for name in names:
            now = self._origins.get(name, frozenset([_UNKNOWN]))
            self._earlier_origins[name] = now.union(self._earlier_origins.get(name, ()))

    def _note_origins(self, flows: list[Flow], written: set[str], failed: bool) -> None:
        values = self._values()
        for flow in flows:
            inputs = {
                name
                for name in flow.reads | (flow.writes - flow.binds)
                if type(values.get(name)) is not ModuleType
                and (name in values or not hasattr(builtins, name))
            }
            is_open = inputs <= self._origins.keys() and not _MAY_BE_SECRET.search(flow.text)
            origins = frozenset().union(*(self._origins.get(name, ()) for name in inputs))
            for name in flow.writes:
                old = self._origins.pop(name, None)
                if is_open and not failed:
                    self._origins[name] = origins | {name}
                elif is_open and old:  # after an error, it may still have its old value
                    self._origins[name] = origins | old
        for name in written - dataflow.combined(flows).writes:
            self._origins.pop(name, None)

    def _with_aliases(self, names: set[str]) -> set[str]:
        """Return every name for the objects behind `names` that can change in place."""
        values = self._values()
        objects = {id(values[x]) for x in names & values.keys() if reach.saver_of(values[x])}
        return {name for name, value in values.items() if id(value) in objects}

    def _digest(self, name: str) -> str:
        """Digest a variable's value. Return nothing where equal digests could hide a difference."""
        value = self._namespace.get(name)
        with suppress(Exception):
            if type(value) is FunctionType and name in self._definitions:
                return digest(f"{self._salt} {ast.dump(self._definitions[name])}")
            if reach.is_table(value) and not tables.is_sampled(value):
                return digest(f"{self._salt} {tables.sample_digest(value)}")
            if text := small_value(value):
                return digest(f"{self._salt} {text}")
        return ""
