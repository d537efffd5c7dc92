"""An exported script compiles, and does what the cells did."""

import subprocess
import sys

import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell

from ctx_kernel.export.script import script_of

FIRST = new_code_cell("x = 1\ndisplay(x)")


@pytest.mark.parametrize(
    "source",
    [
        "from __future__ import annotations\ndef f(a: Unknown): pass\nx = 2",
        "é = 'é'; from __future__ import (annotations,\n division); x = 2\ndef f(a: Un): pass",
        "'''\nfrom __future__ import nothing\n'''\nx = 2",
        "global x\nx = 2",
        "if True:\n    %matplotlib inline\nx = 2",
        "get_ipython().run_line_magic('matplotlib', 'inline')\nx = 2",
    ],
)
def test_a_later_cell_runs_as_it_did_in_the_notebook(source, tmp_path):
    cells = [new_markdown_cell("a\0b\fc\rd"), FIRST, new_code_cell(source)]
    told = []
    script = script_of([*cells, new_code_cell("assert x == 2")], told.append)
    if "get_ipython" in script:  # it would make a shell of this process
        subprocess.run([sys.executable, "-c", script], check=True, env={"HOME": str(tmp_path)})
    else:
        exec(compile(script, "plain.py", "exec", dont_inherit=True), {})
    assert told == []


def test_await_works_and_a_broken_cell_stops_the_script_where_it_stands(tmp_path):
    sources = ["import asyncio\nx = await asyncio.sleep(0, 41)", "print(x + 1)", "1 +", "print(0)"]
    told = []
    script = script_of(list(map(new_code_cell, sources)), told.append)
    command = [sys.executable, "-c", script]
    done = subprocess.run(command, capture_output=True, text=True, env={"HOME": str(tmp_path)})
    assert done.stdout.startswith("42\n") and not done.stdout.endswith("0\n") and done.returncode
    assert len(told) == 1


@pytest.mark.parametrize(
    "source",
    ["return 1", "from __future__ import braces", "x = '\0'", "(", "'''", "  a\n b", "a \\"],
)
def test_no_cell_keeps_the_script_from_compiling(source):
    compile(script_of([FIRST, new_code_cell(source), FIRST], print), "plain.py", "exec")
