"""New processes that start in a moment, because they are forked from one that `preload` warmed."""

import atexit
import multiprocessing
import os
import runpy
import sys
import tempfile
from pathlib import Path

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(["tests.preload"])


def fork(function, *arguments, folder, environment):
    """Call `function` in a new process and process group, and return the process."""
    process = _forks.Process(target=_call, args=(function, arguments, folder, environment))
    process.start()
    return process


def run_module(module, *arguments, typed="", **options):
    """Do as `python -m` does. Returns the exit code, and all that was printed."""
    with tempfile.TemporaryDirectory() as scratch:
        stdin, stdout = Path(scratch, "stdin"), Path(scratch, "stdout")
        stdin.write_text(typed)
        process = fork(_run_as_main, module, arguments, stdin, stdout, **options)
        process.join()
        return process.exitcode, stdout.read_text()


def _call(function, arguments, folder, environment):
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None
    try:
        function(*arguments)
    finally:
        atexit._run_exitfuncs()  # multiprocessing would leave without them


def _run_as_main(module, arguments, stdin, stdout):
    sys.argv[1:], sys.stdin = arguments, stdin.open()
    with stdout.open("w") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    runpy.run_module(module, run_name="__main__")
