"""Run the agent's steps in the notebook's kernel, and watch them so that they can be undone."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from ctx_kernel.journal.accesses import Guard
from ctx_kernel.journal.records import Traced
from ctx_kernel.journal.versions import is_source
from ctx_kernel.kernel import interrupts
from ctx_kernel.kernel.changes import VariableChange
from ctx_kernel.kernel.executor import Executor
from ctx_kernel.kernel.own_cell import OwnCell, next_count
from ctx_kernel.kernel.protocol import Execution, Kernel
from ctx_kernel.kernel.recorder import CellRun, Recorder
from ctx_kernel.kernel.snapshots.delta import Delta
from ctx_kernel.kernel.snapshots.stack import Snapshots
from ctx_kernel.kernel.tracing import Tracer
from ctx_kernel.kernel.variables import describe, small_value, users_own, visible
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.session.masks import Masks
from ctx_kernel.settings import CtxKernel


class LiveKernel(Kernel):
    sees_writes = True

    def __init__(self, shell: Any, recorder: Recorder, settings: CtxKernel, masks: Masks) -> None:
        self._shell, self._recorder, self._masks = shell, recorder, masks
        self._executor = Executor(shell, recorder)
        self._guard: Guard = lambda access: True
        self.snapshots = Snapshots(
            shell.user_ns, lambda: users_own(shell), lambda: settings.snapshot_mb
        )
        recorder.observer.effects.before_change = self.snapshots.keep_file
        self.tracer = Tracer(shell.user_ns, self.values)
        self.changes: dict[str, str] = {}  # the kind of change by name, until someone resets it
        # Privacy hears of each change at once, so that the masks are right before it is described.
        self.on_trace: Callable[[Traced], None] = lambda trace: None
        self.namespace: dict[str, Any] = shell.user_ns
        shell.events.register("post_run_cell", self._after_cell)

    def values(self) -> dict[str, Any]:
        return visible(self._shell)

    def variables(self) -> dict[str, str]:
        open_names = self._open_names()
        return {name: describe(x, name in open_names) for name, x in self.values().items()}

    def small_values(self) -> dict[str, str]:
        values = self.values()
        found = {name: small_value(values[name]) for name in self._open_names() & values.keys()}
        return {name: text for name, text in found.items() if text}

    def run(self, code: str) -> Execution:
        return self._watched(code, self._recorder.current, None)

    @contextmanager
    def guarded(self, guard: Guard) -> Iterator[None]:
        outer, self._guard = self._guard, guard  # A sub-agent's steps run inside its launch.
        try:
            yield
        finally:
            self._guard = outer

    @property
    def cell_started(self) -> float:
        return self._recorder.current.at

    @property
    def next_count(self) -> int:
        return next_count(self._shell)

    def run_cell(self, cell: Cell, request: str) -> Execution:
        """Run a notebook cell. With no `request` of its own, it shows in the running cell."""
        own = OwnCell(self._shell, cell.source, request) if request else None
        run = CellRun(cell, count=own.count if own else cell.count)
        self._recorder.events.append(run)
        return self._watched(cell.source, run, own)

    def inspect(self, code: str) -> Execution:
        return self._executor.run(code)[0]

    def assign(
        self, name: str, value: object, made_from: Iterable[str], cell: str = ""
    ) -> list[VariableChange]:
        """Set a variable without running code. `cell` launched the sub-agent that made it."""
        with self.snapshots.watching("") as changes:
            self._shell.user_ns[name] = value
        self.snapshots.deltas[-1].cell = cell
        self.tracer.plain.note_replaced([name])
        self.tracer.plain.names.discard(name)
        self.on_trace(Traced("", 0, {}, sources={name: sorted(made_from)}))
        self._note_changes(told := self._reportable(changes))
        return told

    def restore(self, deltas: list[Delta]) -> tuple[Delta, list[VariableChange], dict[str, str]]:
        inverse, restored, lost = self.snapshots.undo(deltas)
        self.tracer.plain.note_restored(inverse.names)
        self._recorder.observer.end(" ".join(inverse.names))  # so that no cell is blamed for it
        self.on_trace(Traced("", 0, {}, restored=list(inverse.names)))
        return inverse, self._reportable(restored), lost

    def would_change(self, code: str) -> list[str]:
        return [name for name in self.tracer.would_change(code) if self.changes.get(name) != "new"]

    def file_versions(self) -> dict[str, str]:
        return {x: y.version for x, y in self._recorder.observer.sources.refresh().items()}

    def changing_file(self, path: Path) -> AbstractContextManager[None]:
        return self.snapshots.changing_file(path)

    def acted_outside(self, name: str) -> None:
        self.snapshots.add(Delta(lost={f"what `{name}` did": "it is outside the kernel"}))

    def _reportable(
        self,
        changes: list[VariableChange],
        were_hidden: Iterable[str] = (),
        open_names: Iterable[str] = (),
    ) -> list[VariableChange]:
        """Leave out imports, the details of private variables, and values outside `open_names`."""
        told = []
        for each in changes:
            is_module = type(self._shell.user_ns.get(each.name)) is ModuleType
            if each.name[0] == "_" or (is_module and each.kind != "changed"):
                continue
            is_private = each.name in self._masks.hidden or each.name in were_hidden
            what = f"{each.kind} (private)" if is_private else each.what
            told.append(
                replace(each, what=what, values=each.values if each.name in open_names else "")
            )
        return told

    def close(self) -> None:
        self._shell.events.unregister("post_run_cell", self._after_cell)

    def _watched(self, code: str, run: CellRun, own: OwnCell | None) -> Execution:
        """Once the code has ended, an interrupt ends the turn but the step is still recorded."""
        with interrupts.deferred() as interrupt:
            execution = self._traced(code, run, own)
            return replace(execution, interrupted=interrupt.take() or execution.interrupted)

    def _traced(self, code: str, run: CellRun, own: OwnCell | None) -> Execution:
        were_hidden, were_open = self._masks.hidden, self._open_names()
        with self.snapshots.watching(code) as changes:
            self._recorder.observer.begin(code, self._guard)
            execution, is_whole = self._executor.run(code, own)
        try:
            seen = self._recorder.observer.end(code, not is_whole, self._executor.showed_result)
        except Exception:  # The step has run, so it must be recorded.
            seen = self._recorder.observer.unknown(code, not is_whole)
        changes = [each for each in changes if each.name[0] != "_"]
        trace = self.tracer.of_step(run, seen, changes)
        if is_private := not self._masks.once_hidden.isdisjoint([*trace.reads, *trace.may_show]):
            trace = replace(trace, accesses=[x.unnamed() for x in trace.accesses])
        written = (x for x in seen.accesses if x.kind == "file" and x.writes and is_source(x))
        self.snapshots.add_files([Path(x.name) for x in written], is_private)
        self.on_trace(trace)
        told = self._reportable(changes, were_hidden, were_open & self._open_names())
        self._note_changes(told)
        return replace(execution, changes=told, trace=trace, warning=self.snapshots.take_warning())

    def _open_names(self) -> set[str]:
        return self.tracer.plain.names - self._masks.hidden

    def _note_changes(self, changes: list[VariableChange]) -> None:
        for each in changes:
            was_new = self.changes.pop(each.name, "") == "new"
            if not (was_new and each.kind == "deleted"):
                kind = "changed" if each.kind == "rebound" else each.kind
                self.changes[each.name] = "new" if was_new else kind

    def _after_cell(self, result: object = None) -> None:
        self.snapshots.release_deleted()
