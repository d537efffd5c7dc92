"""What is stale right now, counting the cells that no magic has recorded yet. It writes nothing."""

import threading
from collections.abc import Callable
from weakref import WeakKeyDictionary

from ctx_kernel.context.lineage import Lineage
from ctx_kernel.context.view import View
from ctx_kernel.frontend.sidebar.channel import Json
from ctx_kernel.journal.records import Traced
from ctx_kernel.kernel.dependencies import trace_of
from ctx_kernel.kernel.recorder import Captured, CellRun
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.service.loader import Loader

_REASONS = {
    "edited": "it was edited after it ran.",
    "early": "it ran after a cell below had changed {name}.",
    "left": "it uses {name} from an earlier run of a cell above, whose last run did not make it.",
    "module": "{name} has changed. If running it again does not help, reload that or restart.",
    "reused": "it ran on its own earlier result for {name}.",
    "undone": "a cell above has made {name} anew, which undid its change.",
    "unmade": "no cell above makes {name}, so Run All would fail here.",
}


class StaleMarks:
    def __init__(self, loader: Loader) -> None:
        self._loader, self._lock = loader, threading.Lock()
        self._traces: WeakKeyDictionary[Captured, Traced] = WeakKeyDictionary()
        # Until the first magic there is no session, so we follow the cells with our own notebook.
        self._notebook, self._keys, self._events_taken = Notebook(), dict[CellRun, str](), 0
        self._worked_out_from: object = None
        self.state: Json = {}

    def refresh(self) -> None:
        service, recorder = self._loader.service, self._loader.recorder
        if service and recorder.events:
            return  # The kernel's thread is about to hand them to the notebook.
        known = service and (service.session.view, service.notebook.revision)
        traces = len(service.session.view.traces) if service else 0
        files = (service.notebook if service else self._notebook).found.copy()
        now = known, traces, len(recorder.events), len(recorder.observed), files
        if now == self._worked_out_from:
            return
        lineage, id_of = self._lineage()
        marks = {id_of(cell): mark for cell, mark in lineage.marks.items()}
        self._worked_out_from = now
        self.state = {
            "staleCells": {id: name or "source" for id, (name, _) in marks.items()},
            "staleReasons": {
                id: _REASONS[reason].format(name=name)
                for id, (name, reason) in marks.items()
                if reason in _REASONS
            },
            "staleVariables": lineage.stale_variables(),
        }

    def cells_to_rerun(self) -> list[str]:
        lineage, id_of = self._lineage()
        return list(map(id_of, lineage.cells_to_rerun()))

    def _lineage(self) -> tuple[Lineage, Callable[[str], str]]:
        with self._lock:
            if service := self._loader.service:
                view, kernel, notebook = (
                    service.session.view,
                    service.session.kernel_id,
                    service.notebook,
                )
                self._keys.clear()
            else:
                view, kernel, notebook = View(), "", self._own_notebook()
            traces = []
            for each in self._loader.recorder.observed:
                key = notebook.current_key(self._keys.get(each.run) or each.run.cell.key)
                if each.seen and (each not in self._traces or self._traces[each].cell != key):
                    self._traces[each] = trace_of(each.seen, key, each.run.at)
                traces.append(self._traces[each])
            return Lineage(view, kernel, notebook.layout(), traces), notebook.id_of

    def _own_notebook(self) -> Notebook:
        if self._loader.recorder.observed:  # Only the kernel's thread may make the observer.
            self._notebook.found = self._loader.recorder.observer.sources.now
        for event in list(self._loader.recorder.events)[self._events_taken :]:
            if isinstance(event, CellRun):
                self._notebook.take_deletions(event.deleted)
                self._keys[event] = self._notebook.take_execution(event.cell).key
            else:
                self._notebook.take_page(event.cells)
            self._events_taken += 1
        return self._notebook
