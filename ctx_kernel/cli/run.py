"""`ctx-kernel run`: execute a notebook with no browser."""

import asyncio
import atexit
import os
import re
import signal
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import click
import nbformat
from jupyter_client.kernelspec import KernelSpec, KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from ctx_kernel import markup
from ctx_kernel.cli import kernelspec
from ctx_kernel.cli.parameters import inject
from ctx_kernel.cli.saving import check_writable, save
from ctx_kernel.context.wording import counted
from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.files import read_notebook
from ctx_kernel.replay.state import REFRESHING

_LONGEST_SOCKET_FOLDER = 96


class _ThisInterpreter(KernelSpecManager):
    """Always starts this Python, since the notebook's own kernel may lack the extension."""

    preloads = True

    def get_kernel_spec(self, kernel_name: str) -> KernelSpec:
        spec = kernelspec.spec()
        argv = [word for word in spec["argv"] if self.preloads or not word.startswith("--ext")]
        return KernelSpec(**spec | {"argv": argv})


class _Runner(NotebookClient):
    has_ids = False
    place = "the start"
    ending = "The kernel died"

    async def async_start_new_kernel(self, **kwargs: Any) -> None:
        """nbclient's own answer to Ctrl-C cleans up twice at once, and ends in a traceback."""
        task = asyncio.current_task()
        assert task

        def stop() -> None:
            self.ending, self.shutdown_kernel = "The run was interrupted", "immediate"
            task.cancel()

        for number in (signal.SIGINT, signal.SIGTERM):
            with suppress(NotImplementedError):  # on Windows, where nbclient has none either
                task.get_loop().add_signal_handler(number, stop)
        await super().async_start_new_kernel(**kwargs)

    async def async_execute_cell(
        self, cell: Any, cell_index: int, *args: Any, **kwargs: Any
    ) -> Any:
        if cell.cell_type != "code" or not cell.source.strip():
            return cell
        assert self.kc
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)  # nbclient trips over a null
        # What JupyterLab tells the kernel about a cell, and nbclient does not.
        self.kc.session.metadata = {"tags": cell.metadata.get("tags", [])} | (
            {"cellId": cell.id} if self.has_ids else {}
        )
        self.place = f"cell {cell_index + 1}"
        click.echo(
            f"[{cell_index + 1}/{len(self.nb.cells)}] {_title(cell):<60}", nl=False, err=True
        )
        started = time.monotonic()
        try:
            return await super().async_execute_cell(cell, cell_index, *args, **kwargs)
        finally:
            click.echo(f" {time.monotonic() - started:6.1f} s", err=True)


def run_notebook(given: Path, yes: bool, refresh: bool, parameters: dict[str, object]) -> None:
    """As in Jupyter, a link's code runs beside the link, and the file behind it is saved."""
    path = given.resolve()
    notebook, has_ids = read_notebook(path)
    check_writable(path)  # now, rather than after the model has been paid
    as_read = path.read_bytes()
    environment = os.environ | {"CTX_KERNEL_NOTEBOOK": str(path)}
    if yes:
        environment["CTX_KERNEL_APPROVAL"] = "auto"
    if refresh:
        environment[REFRESHING] = "1"
    if parameters:
        inject(notebook, parameters)
    specs = _ThisInterpreter()
    code = (cell.source for cell in notebook.cells if cell.cell_type == "code")
    # IPython prints a complaint if a notebook loads an extension that is loaded already.
    specs.preloads = not next(code, "").startswith("%load_ext ctx_kernel")
    manager = AsyncKernelManager(kernel_name="ctx", kernel_spec_manager=specs)
    runner = _Runner(notebook, km=manager, record_timing=False, coalesce_streams=True)
    runner.has_ids = has_ids
    unchanged = f"{path.name} is unchanged."
    if refresh:
        unchanged += " The next run will not pay again for the answers rewritten so far."
    try:
        with tempfile.TemporaryDirectory() as sockets:
            # A port can be taken before the kernel binds it. A socket's path has to be short.
            if os.name == "posix" and len(os.fsencode(sockets)) < _LONGEST_SOCKET_FOLDER:
                manager.transport, manager.ip = "ipc", f"{sockets}/k"
            runner.execute(cwd=str(given.parent), env=environment, cleanup_kc=True)
    except CellExecutionError as error:
        reason = error.evalue if error.ename == "CtxError" else f"{error.ename}: {error.evalue}"
        raise CtxError(f"{runner.place} failed, so {unchanged}\n{reason}") from None
    except (RuntimeError, asyncio.CancelledError):  # DeadKernelError, or a death at the start
        atexit.unregister(runner._cleanup_kernel)  # it has cleaned up, and would fail a second time
        raise CtxError(f"{runner.ending} at {runner.place}, so {unchanged}") from None
    if not path.exists() or path.read_bytes() != as_read:
        path = path.with_name(f"{path.stem}-run-{time.strftime('%Y%m%d-%H%M%S')}.ipynb")
        click.echo(
            "The notebook was changed during the run, so the result goes beside it.", err=True
        )
    save(path, nbformat.writes(notebook))
    _sum_up(notebook, refresh)


def _sum_up(notebook: Any, is_refresh: bool) -> None:
    """Print what has moved, and name the answers that are still out of date."""
    rewritten, outdated = 0, []
    for number, cell in enumerate(notebook.cells, 1):
        for data in (output.get("data", {}) for output in cell.get("outputs", [])):
            kinds = {label.kind for label in markup.labels_of(data)}
            if "comparison" in kinds:
                rewritten += 1
                click.echo(
                    markup.printable(f"\nCell {number}: {_title(cell)}\n{data['text/plain']}")
                )
            outdated += [str(number)] if "out of date" in kinds else []
    if is_refresh:
        click.echo(f"\nRewrote {counted(rewritten, 'answer')}.")
    if outdated:
        cure = "Each says why" if is_refresh else "Add --refresh to have them rewritten"
        click.echo(f"Out of date: the answers in cells {', '.join(outdated)}. {cure}.")


def _title(cell: Any) -> str:
    return re.sub(r"[\s\x00-\x1f]+", " ", cell.source).strip()[:60]
