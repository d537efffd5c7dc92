"""Run a command so that neither it nor its children outlive this process's owner.

A process that is killed cannot clean up, so a small one stands between and watches. It must be
started in a session of its own, or a signal to the owner's group would end it too.
"""

import ntpath
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress

import psutil


def supervised(command: list[str]) -> list[str]:
    return [sys.executable, "-P", __file__, str(os.getpid()), *command]


def windows_command_line(program: str, *arguments: str) -> str:
    """Windows passes one line. Most programs read `\\"` in it as a quote, but cmd does not."""
    name = ntpath.basename(program).lower()
    if name in ("cmd", "cmd.exe") and len(arguments) == 2 and arguments[0].lower() == "/c":
        shell, command = program, arguments[1]
    elif name.endswith((".bat", ".cmd")):  # such as npx, which cmd runs
        shell = os.environ.get("COMSPEC", "cmd.exe")
        command = " ".join(map(_quoted_for_cmd, [program, *arguments]))
    else:
        return subprocess.list2cmdline([program, *arguments])
    # With /s, cmd takes off the outer quotes and runs the rest as it would if that were typed.
    return f'{subprocess.list2cmdline([shell])} /s /c "{command}"'


def _quoted_for_cmd(argument: str) -> str:
    """A doubled quote keeps cmd inside the quotes, where `&` and `|` are plain characters."""
    if re.fullmatch(r"[\w@+./:\\-]+", argument):
        return argument
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", argument).replace('"', '""')
    return f'"{escaped}"'


def _watch(owner: psutil.Process, program: str, *arguments: str) -> int:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    command = [shutil.which(program) or program, *arguments]
    try:
        child = psutil.Popen(
            windows_command_line(*command) if sys.platform == "win32" else command,
            start_new_session=True,
        )
    except OSError as error:
        sys.exit(f"{program} cannot be run: {error.strerror}")
    try:
        while owner.is_running() and owner.status() != psutil.STATUS_ZOMBIE:
            with suppress(psutil.TimeoutExpired):
                return int(child.wait(0.2) or 0)
        return 1
    finally:
        kill_tree(child.pid)
        if sys.platform != "win32":  # The process group also holds orphaned descendants.
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)


def kill_tree(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        top = psutil.Process(pid)
        for process in [*top.children(recursive=True), top]:
            with suppress(psutil.Error):
                process.kill()


def end(process: "subprocess.Popen[bytes]") -> None:
    """Stop a supervised command."""
    if sys.platform == "win32" and process.poll() is None:  # There, terminate allows no clean-up.
        kill_tree(process.pid)
    process.terminate()
    process.wait()


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        sys.exit(_watch(psutil.Process(int(sys.argv[1])), *sys.argv[2:]))
