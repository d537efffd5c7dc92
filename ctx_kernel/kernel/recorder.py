"""Watch the user's cells run. This is on every cell's path, so it only collects."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ctx_kernel.kernel.capture import MESSAGES, Capture, Spool
from ctx_kernel.kernel.export_marks import ExportMarks
from ctx_kernel.kernel.tee import Tee, TerminalTee
from ctx_kernel.kernel.variables import users_own
from ctx_kernel.notebook.cells import Cell, tags_of
from ctx_kernel.notebook.startup_copy import StartupCopy

if TYPE_CHECKING:
    from ctx_kernel.kernel.observer import Observation, Observer

_MARK_EACH_PART = "This cell is private. If you split it in this editor, mark each part as private."


@dataclass(eq=False)
class CellRun:
    cell: Cell  # it gets its key once the notebook has taken this in
    deleted: list[str] = field(default_factory=list)  # the ids of cells deleted since the last run
    tells_tags: bool = False  # whether its front end sends a cell's tags
    at: float = field(default_factory=time.time)
    count: int = 0  # as in `In[7]`, once it has ended
    bound: set[str] = field(default_factory=set)  # the names that it bound, if it is private
    beside: list["CellRun"] = field(default_factory=list)  # Their threads may print under it.


@dataclass(frozen=True)
class PageShown:
    cells: list[Cell]
    at: float = field(default_factory=time.time)


@dataclass(eq=False)
class Captured:
    run: CellRun
    capture: Capture
    is_rest: bool = False  # what the cell printed after one of our magics
    seen: "Observation | None" = None  # what it did to the variables, once it has ended


class Recorder:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self.first_folder = Path.cwd()
        self.startup_copy = StartupCopy()
        self.first_names = set(users_own(shell))  # Code that we never saw made these.
        self.page_path = ""  # Jupyter's own word for the path goes stale when it is renamed
        self.page: list[Cell] = []
        self.current = CellRun(Cell(""))
        self.is_running = False
        self.events: deque[CellRun | PageShown] = deque()  # until the notebook takes them in
        # A secret may be printed and then unset, long before the next magic.
        self.environments = deque([dict(os.environ)])
        self._environment = self.environments[0]
        self._spool, self._lock = Spool(), threading.RLock()
        self._request, self.export_marks = "", ExportMarks()
        # By request, and open until taken: threads and subprocesses write after their cell ends.
        self._listening: dict[str, Capture] = {}
        self._captured: list[Captured] = []
        self._observing: Captured | None = None
        self._began_observing = False
        self._threads: dict[threading.Thread, CellRun | None] = {}  # with the run that began each
        self._warned = self._warned_of_splits = False
        self._mirror: Callable[[str, dict[str, Any]], None] | None = None
        kernel = getattr(shell, "kernel", None)
        self._tee = Tee(kernel, self._hear) if kernel else TerminalTee(shell, self._hear)
        self._hooks = {"pre_run_cell": self._begin, "post_run_cell": self._end}
        for event, hook in self._hooks.items():
            shell.events.register(event, hook)
        self._begin()  # the rest of the cell that loads us

    def close(self) -> None:
        self._end_observing(None)
        self._tee.close()
        for event, hook in self._hooks.items():
            self._shell.events.unregister(event, hook)

    @cached_property
    def observer(self) -> "Observer":
        from ctx_kernel.kernel.observer import Observer  # Only a cell that is watched needs it.

        return Observer(self._shell.user_ns, self._shell.user_ns_hidden)

    @property
    def observed(self) -> list[Captured]:
        """The runs that have ended and have yet to be taken."""
        return [each for each in list(self._captured) if each.seen]

    @property
    def waiting(self) -> list[Cell]:
        """The cells that ran and have yet to be taken."""
        return [each.run.cell for each in list(self._captured) if not each.is_rest]

    @property
    def pending_runs(self) -> list[CellRun]:
        """The runs that the `Notebook` has yet to take in, including those of private cells."""
        return [event for event in list(self.events) if isinstance(event, CellRun)]

    def show_page(self, cells: list[Cell]) -> None:
        """Note the cells that the page now shows. Any thread may call this."""
        self.page = cells
        self.events.append(PageShown(cells))

    def take(self) -> list[Captured]:
        """Hand over the outputs since the last call, except those of a cell that still runs."""
        with self._lock:
            running = self._listening.get(self._request) if self.is_running else None
            taken = [each for each in self._captured if each.capture is not running]
            self._captured = [each for each in self._captured if each.capture is running]
            self._listening = {} if running is None else {self._request: running}
            self._spool = Spool()
            return taken

    def put_back(self, captured: list[Captured]) -> None:
        self._captured[:0] = captured

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave our own output uncaptured. What the cell prints afterwards is captured again."""
        _flush()
        was_listening = self._listening.pop(self._request, None) is not None
        self._end_observing(None)
        yield
        if was_listening:
            _flush()
            self._listen(is_rest=True)

    @contextmanager
    def resuming(self, run: CellRun, request: str) -> Iterator[None]:
        """Take a cell for the running one, though no front end has just sent it."""
        earlier = self.current, self._request, self.is_running
        self.current, self._request, self.is_running = run, request, True
        try:
            yield
        finally:
            self._mark_for_exports(run.cell.source)
            self.current, self._request, self.is_running = earlier

    @contextmanager
    def capturing(self, request: str = "") -> Iterator[Capture]:
        """Capture one step of the agent's, whose outputs may go under a request of their own."""
        request = request or self._request
        _flush()
        self._note_environment()
        capture = self._listening[request] = Capture(Spool())
        try:
            yield capture
        finally:
            _flush()
            del self._listening[request]

    @contextmanager
    def mirroring(self, hear: Callable[[str, dict[str, Any]], None]) -> Iterator[None]:
        """Pass on each message that goes to the running cell, as a type and a content."""
        self._mirror = hear
        try:
            yield
        finally:
            _flush()
            self._mirror = None

    def warn_of_disk(self, error: OSError) -> str:
        """Return a warning about the disk the first time, and an empty string after that."""
        if self._warned:
            return ""
        self._warned = True
        return (
            f"ctx-kernel cannot write to disk ({error}). Your cells and the agent still work, but "
            "the session and long outputs may not be kept. Free some space (`ctx-kernel clean`) "
            "or make the folder writable."
        )

    def _begin(self, info: object = None) -> None:
        request = self._tee.request(info)
        content, metadata = request.get("content", {}), request.get("metadata") or {}
        is_nested = request.get("header", {}).get("msg_id", "") == self._request
        if is_nested or "code" not in content:
            return
        self._request = request["header"]["msg_id"]
        self.is_running, self.export_marks.has_output = True, False
        id = metadata.get("cellId") or (metadata.get("colab") or {}).get("cell_id") or ""
        cell = Cell(content["code"], str(id), tags_of(metadata.get("tags")))
        tells_tags = "tags" in metadata or "deletedCells" in metadata
        self._note_threads()
        self.current = CellRun(cell, metadata.get("deletedCells") or [], tells_tags)
        self.current.beside = list(filter(None, self._threads.values()))
        if content.get("silent") or not content.get("store_history", True):
            return  # a front end's own helper code
        self.events.append(self.current)
        if cell.is_private:
            self._observe(Captured(self.current, Capture(self._spool)))  # Its capture stays empty.
        elif not cell.is_only_ours:
            self._listen()

    def _end(self, result: object = None) -> None:
        self.current.count = getattr(result, "execution_count", None) or 0
        self.is_running = False
        self._note_environment()
        source = getattr(getattr(result, "info", None), "raw_cell", None)
        # Any other source ran inside the cell, as under %%capture, so the cell has not ended.
        if source in (None, self.current.cell.source):
            self._end_observing(result)
            self._mark_for_exports(source)
        capture = self._listening.get(self._request)
        if capture and capture.disk_error and (warning := self.warn_of_disk(capture.disk_error)):
            print(warning, file=sys.stderr)
        run = self.current
        # JupyterLab tags the parts by itself, and where cells have no ids, nobody edits them.
        if run.cell.is_private and run.cell.id and not (run.tells_tags or self._warned_of_splits):
            self._warned_of_splits = True
            print(_MARK_EACH_PART)

    def _mark_for_exports(self, source: str | None) -> None:
        with suppress(Exception):
            _flush()
            self.export_marks.see(source)
            if hasattr(self._shell, "kernel") and (mark := self.export_marks.mark()):
                self._shell.display_pub.publish(mark)

    def _listen(self, is_rest: bool = False) -> None:
        with self._lock:
            self._listening[self._request] = capture = Capture(self._spool)
            self._observe(Captured(self.current, capture, is_rest))

    def _observe(self, captured: Captured) -> None:
        self._captured.append(captured)
        self._observing = captured
        self._began_observing = False
        with suppress(Exception):  # No failure of ours may reach the cell.
            self.observer.begin(captured.run.cell.source)
            self._began_observing = True

    def _end_observing(self, result: object) -> None:
        captured, self._observing = self._observing, None
        if not captured:
            return
        run, failed = captured.run, not getattr(result, "success", True)
        shows_result = getattr(result, "result", None) is not None
        seen = None
        with suppress(Exception):
            if self._began_observing:
                seen = self.observer.end(run.cell.source, failed, shows_result)
        with suppress(Exception):
            seen = seen or self.observer.unknown(run.cell.source, failed)
            seen.stopped_at = self.observer.line_of(getattr(result, "error_in_exec", None))
            if seen.rebound or seen.changed or seen.accesses or not captured.is_rest:
                captured.seen = seen
            if run.cell.is_private:
                run.bound |= seen.rebound
            self.export_marks.follow(run.cell, seen, self._shell.user_ns)

    def _note_threads(self) -> None:
        """Put each new thread that may print down to the cell that ran last."""
        self._threads = {
            x: self._threads.get(x, self.current if _may_print(x) else None)
            for x in threading.enumerate()
        }

    def _note_environment(self) -> None:
        if (now := dict(os.environ)) != self._environment:
            self._environment = now
            self.environments.append(now)

    def _hear(self, request: str, kind: str, content: dict[str, Any]) -> None:
        if kind in ("stream", "display_data", "update_display_data", "execute_result", "error"):
            self.export_marks.see(content)
            self.export_marks.has_output |= request == self._request
        with self._lock:
            if self._mirror and (request == self._request or kind == "update_display_data"):
                self._mirror(kind, content)
            if (capture := self._listening.get(request)) is None:
                return
            if kind in MESSAGES:
                capture.add(kind, content)
            elif kind == "execute_reply":  # `name?` answers here
                for payload in content.get("payload", []):
                    if payload["source"] == "page":
                        capture.add("display_data", payload)
            if kind in ("display_data", "update_display_data"):
                for each in self._listening.values():
                    each.update(content)


def _may_print(thread: threading.Thread) -> bool:
    """A library's helpers may live as long as the kernel. They are daemons that run its code."""
    work = getattr(thread, "_target", None) or getattr(thread, "function", None) or thread.run
    return not thread.daemon or getattr(work, "__module__", "__main__") in ("__main__", "builtins")


def _flush() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
