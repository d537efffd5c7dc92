"""Run the agent's code in the user's namespace.

A nested `run_cell` would swallow interrupts, overwrite `_` and `Out`, and be unable to await.
"""

import ast
import inspect
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from types import CodeType
from typing import Any

from IPython.display import display

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.accesses import WriteDeclined
from ctx_kernel.kernel import awaiting
from ctx_kernel.kernel.own_cell import OwnCell
from ctx_kernel.kernel.protocol import Execution
from ctx_kernel.kernel.recorder import Recorder

_DRAIN_SECONDS = 0.02  # what C code and subprocesses write reaches the kernel by another thread


class Executor:
    def __init__(self, shell: Any, recorder: Recorder) -> None:
        self._shell, self._recorder = shell, recorder
        self._interrupted = self._is_running = False
        self.showed_result = False  # whether the last statement that it ran had a value
        self._cell: OwnCell | None = None

    def run(self, code: str, cell: OwnCell | None = None) -> tuple[Execution, bool]:
        """Return the execution and whether it finished. Outputs go to `cell`, if one is given."""
        error, self._cell = None, cell
        with (
            self._recorder.capturing(cell.request if cell else "") as capture,
            cell.showing() if cell else nullcontext(),
            self._guarded(),
        ):
            try:
                try:
                    self._is_running = True
                    if not self._interrupted:
                        with _ending_forks():
                            self._recorder.observer.effects.admit()
                            self._execute(code)
                finally:
                    self._show_leftovers()
                self._is_running = False
            except KeyboardInterrupt:
                self._interrupted, self._is_running = True, False
            except BaseException as raised:  # sys.exit() too
                self._is_running = False
                error = self._described(raised)
        if error:
            capture.add("error", error)
        if error and cell:
            cell.send("error", error)
        elif error:
            # Not as an error output, which tools such as papermill take for a failed cell.
            print("\n".join(error["traceback"]), file=sys.stderr, flush=True)
        return Execution(capture.outputs(), self._interrupted), not (error or self._interrupted)

    def _execute(self, code: str) -> None:
        shell = self._shell
        python = shell.transform_cell(code)
        count = self._cell.count if self._cell else shell.execution_count
        filename = shell.compile.cache(python, count, raw_code=code)
        statements = shell.transform_ast(shell.compile.ast_parse(python, filename=filename)).body
        compiled = [self._compiled(statement, filename) for statement in statements[:-1]]
        is_shown = not python.rstrip().endswith(";")
        compiled += [self._compiled(last, filename, is_shown) for last in statements[-1:]]
        if any(map(_awaits, compiled)):
            self._execute_awaiting(compiled)
            return
        for statement in compiled:
            self._finish_statement(eval(statement, shell.user_global_ns, shell.user_ns))

    def _execute_awaiting(self, compiled: list[CodeType]) -> None:
        """Run all the statements in one task, as IPython runs a cell that awaits."""
        is_over = False

        async def statements() -> None:
            with _ending_forks():  # before a fork can return to the kernel's event loop
                for statement in compiled:
                    value = eval(statement, self._shell.user_global_ns, self._shell.user_ns)
                    if _awaits(statement):
                        value = await value
                    if is_over:  # it outlived its step, by ignoring the cancellation
                        return
                    self._finish_statement(value)

        try:
            awaiting.run(statements())
        finally:
            is_over = True

    def _compiled(self, statement: ast.stmt, filename: str, is_shown: bool = False) -> CodeType:
        compiler = self._shell.compile
        with compiler.extra_flags(ast.PyCF_ALLOW_TOP_LEVEL_AWAIT):
            if is_shown and isinstance(statement, ast.Expr):
                compiled: CodeType = compiler(ast.Expression(statement.value), filename, "eval")
            else:
                compiled = compiler(ast.Module([statement], []), filename, "exec")
        return compiled

    def _finish_statement(self, value: object) -> None:
        self.showed_result = value is not None
        if value is not None:
            (self._cell.show_result if self._cell else display)(value)
        if self._interrupted:  # `!command` swallows the exception
            raise KeyboardInterrupt
        self._recorder.observer.effects.check()

    def _show_leftovers(self) -> None:
        """Show the figures and help pages that IPython would hold until the whole cell ends."""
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
        if self._recorder.observer.effects.is_stopped:  # whatever the step's code made of that
            error = WriteDeclined()
            if frames:  # The step's own line is all that there is to know.
                frames.tb_next = None
        if frames and not isinstance(error, SyntaxError | CtxError):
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
            if self._is_running:  # After that, raising would only lose the step's result.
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


def _awaits(statement: CodeType) -> bool:
    return bool(statement.co_flags & inspect.CO_COROUTINE)


@contextmanager
def _ending_forks() -> Iterator[None]:
    """A process forked inside ends here, as a script would. Else it would be a second agent."""
    pid, error = os.getpid(), None
    try:
        yield
    except BaseException as raised:
        error = raised
        raise
    finally:
        if os.getpid() != pid:
            _exit_fork(error)


def _exit_fork(error: BaseException | None) -> None:
    status = error.code if isinstance(error, SystemExit) else error
    try:
        if isinstance(status, BaseException):
            traceback.print_exception(status)
        elif not isinstance(status, int | None):
            print(status, file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
    finally:
        # Not sys.exit: the exit handlers are the kernel's, and would clean up its files.
        os._exit((status or 0) & 0xFF if isinstance(status, int | None) else 1)
