"""Run the agent's code in the user's namespace.

A nested `run_cell` would swallow interrupts, overwrite `_` and `Out`, and be unable to await.
"""

import ast
import asyncio
import contextvars
import inspect
import signal
import sys
import threading
import time
import traceback
from collections.abc import Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from types import ModuleType
from typing import Any

from IPython.display import display

from ctx_kernel.agent.protocols import Execution
from ctx_kernel.agent.source import bound_names
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.kernel.variables import describe

_DRAIN_SECONDS = 0.02  # what C code and subprocesses write reaches the kernel by another thread


class LiveKernel:
    def __init__(self, shell: Any, recorder: Recorder) -> None:
        self._shell, self._recorder = shell, recorder
        self._interrupted = False
        self.changes: dict[str, str] = {}  # names to "new" or "changed", until someone resets it

    def variables(self) -> dict[str, str]:
        return {name: describe(value) for name, value in self.values().items()}

    def run(self, code: str) -> Execution:
        before = {name: id(value) for name, value in self.values().items()}
        error = None
        with self._recorder.capturing() as capture, self._guarded():
            try:
                try:
                    self._execute(code)
                finally:
                    self._show_leftovers()
            except KeyboardInterrupt:
                self._interrupted = True
            except BaseException as raised:  # sys.exit() too
                error = self._described(raised)
        if error:
            capture.add("error", error)
            # Not as an error output, which tools such as papermill take for a failed cell.
            print("\n".join(error["traceback"]), file=sys.stderr, flush=True)
        assigned = set() if error else set(bound_names(code))
        for name, value in self.values().items():
            if type(value) is not ModuleType and (
                before.get(name) != id(value) or name in assigned
            ):
                self.changes.setdefault(name, "changed" if name in before else "new")
        return Execution(capture.outputs(), self._interrupted)

    def values(self) -> dict[str, Any]:
        hidden = self._shell.user_ns_hidden
        return {
            name: value
            for name, value in list(self._shell.user_ns.items())
            if str(name).isidentifier()
            and name[0] != "_"
            and not (name in hidden and hidden[name] is value)
        }

    def _execute(self, code: str) -> None:
        shell = self._shell
        python = shell.transform_cell(code)
        filename = shell.compile.cache(python, shell.execution_count, raw_code=code)
        statements = shell.transform_ast(shell.compile.ast_parse(python, filename=filename)).body
        for statement in statements:
            if statement is statements[-1] and isinstance(statement, ast.Expr):
                value = self._evaluate(ast.Expression(statement.value), filename, "eval")
                if value is not None and not python.rstrip().endswith(";"):
                    display(value)
            else:
                self._evaluate(ast.Module([statement], []), filename, "exec")
            if self._interrupted:  # `!command` swallows the exception
                raise KeyboardInterrupt

    def _evaluate(self, node: ast.Module | ast.Expression, filename: str, mode: str) -> Any:
        shell = self._shell
        with shell.compile.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            compiled = shell.compile(node, filename, mode)
        value = eval(compiled, shell.user_global_ns, shell.user_ns)
        return _awaited(value) if compiled.co_flags & inspect.CO_COROUTINE else value

    def _show_leftovers(self) -> None:
        """What IPython would show only when the whole cell ends."""
        if inline := sys.modules.get("matplotlib_inline.backend_inline"):
            inline.flush_figures()
        for payload in self._shell.payload_manager.read_payload():
            if payload["source"] == "page":
                print(payload["data"]["text/plain"])
        self._shell.payload_manager.clear_payload()
        time.sleep(_DRAIN_SECONDS)

    def _described(self, error: BaseException) -> dict[str, Any]:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is not self._shell.user_global_ns:
            frames = frames.tb_next
        if frames and not isinstance(error, SyntaxError):
            lines = self._shell.InteractiveTB.structured_traceback(
                type(error), error, frames, tb_offset=0
            )
        else:
            lines = ["".join(traceback.format_exception_only(error)).rstrip()]
        return {"ename": type(error).__name__, "evalue": str(error), "traceback": lines}

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """Notice every interrupt, and keep `exit()` from shutting the kernel down."""

        def interrupt(*_: object) -> None:
            self._interrupted = True
            raise KeyboardInterrupt

        self._interrupted = False
        on_main_thread = threading.current_thread() is threading.main_thread()
        earlier = signal.signal(signal.SIGINT, interrupt) if on_main_thread else None
        self._shell.ask_exit = sys.exit
        try:
            yield
        finally:
            del self._shell.ask_exit
            if earlier is not None:
                signal.signal(signal.SIGINT, earlier)


def _awaited(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """The kernel's own loop is busy running this cell, so use another, on another thread."""
    loop, pool = asyncio.new_event_loop(), ThreadPoolExecutor(1)
    task = loop.create_task(coroutine)
    done = pool.submit(contextvars.copy_context().run, loop.run_until_complete, task)
    done.add_done_callback(lambda _: loop.close())
    pool.shutdown(wait=False)
    try:
        while not wait([done], 0.1).done:  # a wait with no timeout is deaf to interrupts on Windows
            pass
        return done.result()
    finally:
        with suppress(RuntimeError):  # it has finished and closed
            loop.call_soon_threadsafe(task.cancel)
