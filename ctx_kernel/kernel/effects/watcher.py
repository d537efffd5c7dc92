"""Begin and end the watch on each run, and add what no hook can see."""

import gc
import io
import os
import re
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from ctx_kernel.journal.accesses import Access, Guard
from ctx_kernel.kernel.effects import databases, files, hooks, outside
from ctx_kernel.kernel.effects.watch import Watch
from ctx_kernel.kernel.snapshots.kinds import is_users_module

_MOST_PARTS = 20
_DOTTED = re.compile(r"[^\W\d]\w*(?:\.\w+)*")


class EffectWatcher:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self._namespace = namespace
        # It is called just before a step creates, changes or deletes a file.
        self.before_change: Callable[[Path], None] = lambda path: None
        self._watch: Watch | None = None
        self._unwatched: list[Access] = []  # what the run may do through handles that have no hooks
        self._names: set[str] = set()
        self._modules_before = 0

    def begin(self, source: str, guard: Guard | None = None) -> None:
        _installer().catch_up()
        if not self._modules_before:
            self._rebind()
        Watch.current = self._watch = Watch(guard, self.before_change)
        self._names, self._modules_before = set(_DOTTED.findall(source)), len(sys.modules)
        self._unwatched = list(dict.fromkeys(self._handles(depth=4 if guard else 0)))

    @property
    def is_stopped(self) -> bool:
        return bool(self._watch and self._watch.is_stopped)

    def admit(self) -> None:
        """Ask about what no hook could stop, before the step's first statement."""
        if self._watch:
            self._watch.permit(self._unwatched)

    def check(self) -> None:
        """Stop a step whose code has caught a refusal."""
        if self._watch:
            self._watch.check()

    def end(self) -> list[Access]:
        watch, self._watch, Watch.current = self._watch, None, None
        while hooks.resting:
            hooks.resting.pop().put_on()
        if not watch:
            return []
        watch.note(x for x in self._unwatched if watch.has_allowed(x))
        watch.note(self._modules())
        return watch.accesses()

    def _rebind(self) -> None:
        """`from os import remove` may have run before there were any hooks."""
        modules = [vars(sys.modules[x]) for x in list(sys.modules) if is_users_module(x)]
        for scope in (self._namespace, *modules):
            scope.update(
                {
                    k: hooks.wrappers[id(v)]
                    for k, v in list(scope.items())
                    if id(v) in hooks.wrappers
                }
            )

    def _handles(self, depth: int) -> Iterator[Access]:
        names = list({x.partition(".")[0] for x in self._names} & self._namespace.keys())
        for name in names:  # It grows as we go.
            value: Any = self._namespace.get(name)
            if type(value) is FunctionType and value.__globals__ is self._namespace:
                names += (self._namespace.keys() & value.__code__.co_names) - {*names}
            with suppress(Exception):  # A metaclass can refuse any question.
                yield from _writes_through(value)
                yield from _open_files(value, depth)

    def _modules(self) -> Iterator[Access]:
        """The project's own modules that the run has loaded, or that its code names."""
        names = self._names & sys.modules.keys()
        if len(sys.modules) > self._modules_before:
            names.update(list(sys.modules)[self._modules_before :])
        for name in sorted(filter(is_users_module, names - {"__main__"})):
            if file := vars(sys.modules[name]).get("__file__"):
                yield Access("module", str(Path(file).absolute()))


def _open_files(value: Any, depth: int) -> Iterator[Access]:
    """The files that it may write to, such as the one behind a `csv.writer` or a logger."""
    cls = type(value)
    if cls in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
        if not value.closed and value.writable() and os.path.isfile(getattr(value, "name", "")):  # noqa: PTH113
            yield from files.accesses(value.name, "appended", set())
    elif depth and not issubclass(cls, type | ModuleType | FunctionType):
        is_large = cls in (list, tuple, dict, set) and len(value) > _MOST_PARTS
        for part in [] if is_large else gc.get_referents(value)[:_MOST_PARTS]:
            yield from _open_files(part, depth - 1)


def _writes_through(value: Any) -> Iterator[Access]:
    cls = type(value)
    if issubclass(cls, socket.socket) and value.fileno() >= 0:
        yield Access("network", "", "unknown", remote=True)
    elif _executes_sql(cls) and not databases.is_watched(value):
        yield Access("table", "", "unknown")


def _executes_sql(cls: type) -> bool:
    """Whether it is a connection or a cursor, as Python's database API has them."""
    has = {name for base in cls.__mro__ for name in vars(base)}
    return has >= {"cursor", "commit"} or has >= {"execute", "fetchall"}


@cache
def _installer() -> hooks.Installer:
    if hasattr(os, "register_at_fork"):  # A forked worker could neither ask nor report.
        os.register_at_fork(after_in_child=lambda: setattr(Watch, "current", None))
    return hooks.Installer([*files.HOOKS, *databases.HOOKS, *outside.HOOKS])
