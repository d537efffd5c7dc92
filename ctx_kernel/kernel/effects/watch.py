"""Collect one run's accesses, and stop a step before a write that the user does not allow."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

from ctx_kernel.journal.accesses import Access, Guard, WriteDeclined

UNSEEN = Access("file", "", "unknown")
_MOST_READS = 2000
_Log = dict[Access, tuple[float, int | None]]  # when each first happened, and its rows in all


class Watch:
    current: ClassVar["Watch | None"] = None
    left_open: ClassVar[set[int]] = set()  # connections with earlier runs' uncommitted writes

    def __init__(
        self, guard: Guard | None = None, before_change: Callable[[Path], None] | None = None
    ) -> None:
        """Only a step has a `guard`. A cell of the user's is never held up."""
        self.guard, self._before_change = guard, before_change
        self.thread, self.began = threading.current_thread(), time.perf_counter()
        self.costs: dict[object, tuple[int, float]] = {}  # calls and seconds, by hook
        self.is_stopped = False
        self._lock = threading.RLock()
        self._allowed: set[Access] = set()
        self._made: set[str] = set()  # the files whose whole content is this run's
        self._log: _Log = {}
        self._uncommitted: dict[int, _Log] = {}  # by the id of a connection

    def permit(self, accesses: Iterable[Access]) -> None:
        """Return once these may happen. After one refusal, nothing else is written."""
        for access in accesses:
            if self.guard and (access.writes or access.kind == "network"):
                with self._lock:
                    self.check()
                    if access not in self._allowed and access.name not in self._made:
                        self._ask(self.guard, access)

    def has_allowed(self, access: Access) -> bool:
        return not self.guard or access in self._allowed

    def check(self) -> None:
        if self.is_stopped:
            raise WriteDeclined

    def note(self, accesses: Iterable[Access], rows: int | None = None, within: int = 0) -> None:
        """`within` is the connection whose open transaction these belong to."""
        with self._lock:
            for access in accesses:
                if not access.writes:
                    self._note_read(access)
                elif access.kind == "file":
                    self._note_file(access)
                else:
                    log = self._uncommitted.setdefault(within, {}) if within else self._log
                    _add(log, access, time.time(), rows)

    def end_transaction(self, connection: int, committed: bool) -> None:
        with self._lock:
            log = self._uncommitted.pop(connection, {})
            self.left_open.discard(connection)
            for access, (at, rows) in log.items() if committed else ():
                _add(self._log, access, at, rows)

    def accesses(self) -> list[Access]:
        with self._lock:
            for connection, log in list(self._uncommitted.items()):  # A later run may commit these.
                self.end_transaction(connection, committed=True)
                if not all(x.in_memory for x in log):
                    self.left_open.add(connection)
            found = (replace(x, at=at, rows=rows) for x, (at, rows) in self._log.items())
            return sorted(found, key=lambda access: access.at)

    def _ask(self, guard: Guard, access: Access) -> None:
        self.is_stopped = not guard(access)
        self.check()
        self._allowed.add(access)
        if access.kind == "file" and access.name and not access.remote and self._before_change:
            self._before_change(Path(access.name))

    def _note_read(self, access: Access) -> None:
        if access not in self._log and access.name not in self._made:
            is_full = len(self._log) >= _MOST_READS
            _add(self._log, access.unnamed() if is_full else access, time.time(), None)

    def _note_file(self, access: Access) -> None:
        if access.action == "moved":
            access = replace(access, action="deleted")
        if access.name in self._made and access.action == "deleted":
            self._made.remove(access.name)
            if self._log.pop(replace(access, action="created"), None):
                return  # The run has left nothing behind.
        if access.name not in self._made:
            _add(self._log, access, time.time(), None)
        if access.name and access.action in ("created", "overwritten"):
            self._made.add(access.name)


def _add(log: _Log, access: Access, at: float, rows: int | None) -> None:
    first, earlier = log.get(access, (at, 0))
    log[access] = first, None if rows is None or earlier is None else earlier + rows
