"""Run a shell command on this machine."""

import io
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.kernel.protocol import Execution
from ctx_kernel.plugins.shell import supervisor
from ctx_kernel.workspace.tools.registry import TEXT, Preview, Tool, ToolContext, failure, printed

_MOST_MB = 100
_SHOWN_BYTES = 4000
if sys.platform == "win32":
    _SHELL = [os.environ.get("COMSPEC", "cmd.exe"), "/c"]
    _COMMAND = {"pattern": r"^[^\x00\r\n]*$", "description": "One line: cmd runs no more."}
else:
    _SHELL = [shutil.which("bash") or "sh", "-c"]
    _COMMAND = {"pattern": r"^[^\x00]*$"}


def shell(context: ToolContext, command: str) -> Execution:
    spool = tempfile.TemporaryFile()  # noqa: SIM115 (whoever reads the outputs closes it)
    process = subprocess.Popen(
        supervisor.supervised([*_SHELL, command]),
        cwd=context.cwd,
        env=os.environ | {"PYTHONIOENCODING": "utf-8"},  # On Windows it would use a code page.
        stdin=subprocess.DEVNULL,
        stdout=spool,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    problem, interrupted = "", False
    try:
        context.user.show_status("Running…")
        problem = _wait(context, process, spool)
    except KeyboardInterrupt:
        interrupted = True
    finally:
        supervisor.end(process)
    if shown := f"{_last_lines(spool)}{problem}".strip():
        context.user.show_code("output", shown, "text")
    return Execution(_outputs(spool, problem), interrupted)


def _wait(context: ToolContext, process: "subprocess.Popen[bytes]", spool: IO[bytes]) -> str:
    """Wait for the command to end. Return what went wrong, or "" if it succeeded."""
    while process.poll() is None:
        if context.cancelled.wait(0.02):
            raise KeyboardInterrupt
        if os.fstat(spool.fileno()).st_size > _MOST_MB << 20:
            return f"Stopped after {_MOST_MB} MB of output. Send that to a file instead."
    return f"Exit status {process.returncode}" if process.returncode else ""


def _last_lines(spool: IO[bytes]) -> str:
    start = spool.seek(max(0, spool.seek(0, os.SEEK_END) - _SHOWN_BYTES))
    text = spool.read().decode("utf-8", errors="replace")
    # Whole lines only: half a secret would not be recognised when this cell is read back.
    text = "…\n" + text.partition("\n")[2] if start else text
    return "".join(transcript([printed(text)], str))


def _outputs(spool: IO[bytes], problem: str) -> Iterator[Output]:
    spool.seek(0)
    with io.TextIOWrapper(spool, "utf-8", errors="replace", newline="") as text:
        while chunk := text.read(1 << 20):
            yield printed(chunk)
    if problem:
        yield failure(problem)


TOOLS = [
    Tool(
        "shell",
        f"Run a {Path(_SHELL[0]).name} command in a terminal shell, such as git, pip or make. It "
        "has no stdin and keeps no state, and what it starts in the background ends with it.",
        shell,
        required={"command": TEXT | _COMMAND},
        effect="acts outside",
        replay="compare",
        preview=lambda context, command: Preview(command, "bash"),
    )
]
