"""Put a wrapper in place of a library's function, once that library has been imported."""

import ctypes
import functools
import gc
import os
import pkgutil
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader
from types import FrameType, ModuleType, TracebackType
from typing import Any, NamedTuple

from ctx_kernel.journal.accesses import Access, Kind, WriteDeclined
from ctx_kernel.kernel.effects.watch import UNSEEN, Watch
from ctx_kernel.kernel.snapshots.kinds import is_users_scope

# In a cell of the user's, a hook comes off once it has cost more than this.
_FREE_CALLS, _FREE_SECONDS, _SHARE = 200, 0.02, 0.02
_RUN_STEPS = ("ctx_kernel.kernel.executor", "ctx_kernel.kernel.awaiting")
_AS_CALLER = compile("_run()", "<ctx-kernel>", "eval").replace(co_name="<hook>")


class HookedCall(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    through: set[str]  # the packages between the user's code and this call
    result: Any = None  # once it has returned

    def given(self, position: int, *names: str, default: Any = None) -> Any:
        if position < len(self.args):
            return self.args[position]
        return next((self.kwargs[x] for x in names if x in self.kwargs), default)


class Hook:
    """Watches the function at `place`, as in "os:remove". `find` says what a call would do."""

    kind: Kind = "file"  # what may go unseen while it is off

    def __init__(
        self, place: str, find: Callable[[HookedCall], Iterable[Access]], as_caller: bool = False
    ) -> None:
        """Pass `as_caller` if the function looks up names in the frame that calls it."""
        self.module, _, self._path = place.partition(":")
        self._find, self._as_caller = find, as_caller

    def install(self) -> None:
        owner, _, self._name = self._path.rpartition(".")
        with suppress(AttributeError, TypeError):  # Another version may lack it.
            self._owner = pkgutil.resolve_name(f"{self.module}:{owner}")
            self._original = original = getattr(self._owner, self._name)
            wrapper = functools.wraps(original)(self._wrapping(original))
            if not owner:  # Pickle finds a function by these two.
                wrapper.__module__, wrapper.__qualname__ = self.module, self._name
            self._wrapper = wrapper if hasattr(original, "__get__") else _Builtin(wrapper)
            for functions in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
                functions.update([self._wrapper] if original in functions else [])
            wrappers[id(original)] = self._wrapper
            self.put_on()

    def put_on(self) -> None:
        if getattr(self._owner, self._name) is self._original:  # else the user has patched it
            _replace(self._owner, self._name, self._wrapper)

    def note(self, watch: Watch, call: HookedCall, accesses: list[Access], failed: bool) -> None:
        # A program or a message may have had its effect, whatever the call went on to raise.
        watch.note(x for x in accesses if not failed or x.kind in ("program", "network"))

    def _wrapping(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            watch, caller = Watch.current, sys._getframe().f_back
            run = functools.partial(function, *args, **kwargs)
            if caller:  # A warning names the line of the frame that makes the call.
                place = _AS_CALLER.replace(
                    co_filename=caller.f_code.co_filename, co_firstlineno=caller.f_lineno or 1
                )
                has_locals = self._as_caller and caller.f_locals is not caller.f_globals
                scope = {**(caller.f_locals if has_locals else {}), "_run": run}
                run = functools.partial(eval, place, caller.f_globals, scope)
            try:
                if not watch or self in resting or (through := route(caller, watch)) is None:
                    return run()
                return self._watched(watch, HookedCall(args, kwargs, through), run)
            except BaseException as error:
                error.__traceback__ = _past_our_frames(error.__traceback__)
                raise

        return wrapper

    def _watched(self, watch: Watch, call: HookedCall, run: Callable[[], Any]) -> Any:
        began = time.perf_counter()
        accesses = self.prepare(watch, call)
        spent, failed = time.perf_counter() - began, False
        try:
            call = HookedCall(call.args, call.kwargs, call.through, run())
            return call.result
        except Exception:
            failed = True
            raise
        finally:
            began = time.perf_counter()
            with suppress(Exception):
                self.note(watch, call, accesses, failed)
            if not watch.guard:
                self._charge(watch, spent + time.perf_counter() - began, accesses)

    def prepare(self, watch: Watch, call: HookedCall) -> list[Access]:
        """Return what the call is about to do, once it may."""
        try:
            accesses = list(self._find(call))
        except Exception:  # No failure of ours may reach the code, or let a write pass unseen.
            accesses = [UNSEEN]
        try:
            watch.permit(accesses)
        except WriteDeclined as declined:
            # Any other kind of error makes SQLAlchemy close the connection, and so lose a
            # database that is in memory, and leaves a `ThreadPool` waiting for ever. The executor
            # still stops the step after this statement.
            if "sqlalchemy" in call.through or threading.current_thread().daemon:
                raise PermissionError(str(declined)) from None
            raise
        return accesses

    def _charge(self, watch: Watch, seconds: float, latest: list[Access]) -> None:
        calls, spent = watch.costs.get(self, (0, 0.0))
        watch.costs[self] = calls + 1, spent + seconds
        allowed = _FREE_SECONDS + _SHARE * (time.perf_counter() - watch.began)
        if calls > _FREE_CALLS and spent > allowed:
            resting.add(self)
            watch.note([Access(latest[0].kind if latest else self.kind, "", "unknown")])
            if getattr(self._owner, self._name) is self._wrapper:
                _replace(self._owner, self._name, self._original)


resting: set[Hook] = set()  # the hooks that are off until the run ends
wrappers: dict[int, Any] = {}  # by the id of the function that each stands for


def _replace(owner: Any, name: str, function: Any) -> None:
    try:
        setattr(owner, name, function)
    except TypeError:
        # sqlite3's classes are immutable. A subclass would miss the connections that are already
        # open, and an authorizer or a trace callback would replace the user's own.
        gc.get_referents(vars(owner))[0][name] = function
        ctypes.PYFUNCTYPE(None, ctypes.py_object)(("PyType_Modified", ctypes.pythonapi))(owner)


class _Builtin(staticmethod):  # type: ignore[type-arg]
    """Like the built-in function that it wraps, it takes no `self` when a class holds it."""

    def __reduce__(self) -> tuple[Any, ...]:
        return pkgutil.resolve_name, (f"{self.__func__.__module__}:{self.__func__.__qualname__}",)


def _stands_in(frame: FrameType) -> bool:
    return frame.f_code.co_name == _AS_CALLER.co_name


def _past_our_frames(entry: TracebackType | None) -> TracebackType | None:
    while entry and (entry.tb_frame.f_globals is globals() or _stands_in(entry.tb_frame)):
        entry = entry.tb_next
    return entry


def route(frame: FrameType | None, watch: Watch) -> set[str] | None:
    """Name the packages that a call came through, or return None if it is not the run's doing.

    It is not if we made it, as we do inside another hook, or if a library that is being imported
    did, or a library's own background thread.
    """
    through = set[str]()
    while frame:
        if _stands_in(frame):
            return None
        scope = frame.f_globals
        package = (module := str(scope.get("__name__"))).partition(".")[0]
        if package == "tempfile":  # It calls one hook from inside another.
            return {package}
        if module in _RUN_STEPS or package == "ipykernel":
            break
        if package in ("ctx_kernel", "memdir"):
            return None
        if module in ("importlib._bootstrap", "IPython.core.history"):
            return None
        if is_users_scope(scope):
            return through
        through.add(package)
        frame = frame.f_back
    thread = threading.current_thread()
    is_worker = not thread.daemon or "multiprocessing" in through  # as in a `ThreadPool`
    return through if thread is watch.thread or is_worker else None


class Installer:
    """Installs hooks now, or as their modules are imported. It is a finder on `sys.meta_path`."""

    def __init__(self, hooks: Iterable[Hook]) -> None:
        self._waiting: dict[str, list[Hook]] = {}
        for hook in hooks:
            self._waiting.setdefault(hook.module, []).append(hook)
        sys.meta_path.insert(0, self)
        self.catch_up()

    def catch_up(self) -> None:
        """Also take the modules that a finder of another kind has loaded."""
        for name in [x for x in self._waiting if sys.modules.get(x)]:
            self._install(name)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._waiting:
            return None
        finders = (x for x in sys.meta_path if x is not self and hasattr(x, "find_spec"))
        spec = next(filter(None, (x.find_spec(name, path, target) for x in finders)), None)
        loader = spec and spec.loader
        if isinstance(loader, SourceFileLoader | ExtensionFileLoader):  # Each module has its own.

            def exec_module(module: ModuleType) -> None:
                del loader.exec_module
                loader.exec_module(module)
                self._install(name)

            loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec

    def _install(self, module: str) -> None:
        for hook in self._waiting.pop(module, ()):
            hook.install()
