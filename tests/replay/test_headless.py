"""`ctx-kernel run`, plain nbclient, `ctx-kernel export` and the tour, with their own kernels."""

import json
import re
import shutil
import subprocess
import sys
import tempfile

import nbclient
import nbformat
import pytest
from nbclient.exceptions import CellExecutionError
from nbformat.v4 import new_code_cell, new_notebook
from traitlets.config import Config

from ctx_kernel.recordings.recording import recordings_in
from tests.replay.tour import CELLS, TOUR
from tests.standin import call, python, say

STATE = "open('state.txt', 'w').write(repr((log, rate, doubled, text, half)))"
EXPECTED = repr((["one", "two", "again"], 3, 6, "a\n  b", 1.5))


@pytest.fixture
def five(api, kernel, tmp_path):
    """A notebook with five agent cells, alone in a folder. Two of them have the same words."""
    kernel.run("%load_ext ctx_kernel\nlog = []")
    kernel.run(
        "import ctx_kernel\n@ctx_kernel.tool\ndef halve(x: int):\n    'Halve.'\n    return x / 2"
    )
    api.script(
        *(python("open('ran.txt', 'w').close()\nlog.append('one')"), say("Logged one.")),
        python("rate = 3\nfor word in ['two', 2]:\n    log.append(word + '')\nnever = 1"),
        *(python("text = '''a\n  b'''\nrate * oops"), python("%time doubled = rate * 2")),
        say("It is $6 <script>alert(1)</script> ![x](http://127.0.0.1:9/x.png)"),
        *(python("log.append('again')"), say("Logged again.")),
        *(call("tool_search", {"query": "halve"}), call("halve", {"x": 3})),
        *(python("half = halve(rate)"), say("Halved."), say("That is all.")),
    )
    for prompt in ["Log it.", "Double it.", "Log it.", "Halve it."]:
        kernel.run(f"%%agent\n{prompt}")
    kernel.run("%compact")
    kernel.run(f"%agent Anything else?\n{STATE}")
    kernel.save()
    kernel.kill()
    assert (kernel.notebook.parent / "state.txt").read_text() == EXPECTED
    api.requests.clear()
    (tmp_path / "empty").mkdir()
    return tmp_path / shutil.copy(kernel.notebook, tmp_path / "empty")


def plain_nbclient(path, environment):
    """Over sockets in files, since another test could take a port before the kernel binds it."""
    with tempfile.TemporaryDirectory() as sockets:
        config = Config(KernelManager={"transport": "ipc", "ip": f"{sockets}/k"})
        client = nbclient.NotebookClient(nbformat.read(path, 4), config=config)
        client.execute(cwd=str(path.parent), env=environment)


def test_five_cells_copied_alone_replay_only_with_approval(api, five, cli, environment):
    del environment["ANTHROPIC_API_KEY"]
    environment["CTX_KERNEL_APPROVAL"] = "ask"
    assert "None of the recorded code ran" in cli("run", five, fails=True)
    assert not (five.parent / "ran.txt").exists()
    cli("run", "--yes", five)
    assert (five.parent / "state.txt").read_text() == EXPECTED
    cells = nbformat.read(five, 4).cells
    assert sum(len(recordings_in(cell.outputs)) for cell in cells) == 5
    assert "out of date" not in str(cells) and api.requests == []


def test_nbclient_finds_the_notebook_unless_two_match(api, five, environment):
    twin = shutil.copy(five, five.with_name("copy.ipynb"))
    with pytest.raises(CellExecutionError, match=r"analysis.ipynb and copy.*CTX_KERNEL_NOTEBOOK"):
        plain_nbclient(five, environment)

    # As papermill leaves its output while it runs. And the path is that of a parent kernel.
    being_written = nbformat.read(twin, 4)
    being_written.metadata.papermill = {"start_time": "2026-01-01T00:00:00", "end_time": None}
    nbformat.write(being_written, twin)
    nbformat.write(new_notebook(), parent := five.with_name("parent.ipynb"))
    plain_nbclient(five, environment | {"JPY_SESSION_NAME": str(parent)})
    assert (five.parent / "state.txt").read_text() == EXPECTED and api.requests == []


def test_an_export_reaches_the_same_state_without_ctx_kernel(five, cli, environment):
    cli("export", five)
    cli("export", five, "-o", five.with_name("plain.py"))
    plain = five.with_name("analysis-plain.ipynb").replace(five)
    nbformat.validate(notebook := nbformat.read(plain, 4))
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    assert not re.search("ctx_kernel|%agent|%compact|oops|never", code)
    assert "Logged again." in prose and "Double it." in prose
    assert "<script" not in prose and "![" not in prose

    blocked = five.parent / "blocked"
    blocked.mkdir()
    (blocked / "ctx_kernel.py").write_text("raise ImportError('not installed')")
    environment["PYTHONPATH"], state = str(blocked), five.with_name("state.txt")
    subprocess.run([sys.executable, "plain.py"], cwd=five.parent, env=environment, check=True)
    assert state.read_text() == EXPECTED
    state.unlink()
    plain_nbclient(plain, environment)
    assert state.read_text() == EXPECTED


def test_an_export_takes_the_journal_and_refuses_what_has_no_answer(recorded, cli):
    notebook = nbformat.read(recorded, 4)
    notebook.cells[1].outputs = []
    nbformat.write(notebook, recorded)
    cli("export", recorded, "-o", "plain.py")
    assert "total = sum(sales)" in recorded.with_name("plain.py").read_text()
    assert "overwrite" in cli("export", recorded, "-o", recorded, fails=True)
    notebook.cells.append(new_code_cell("%%agent\nWhat is the total?"))
    nbformat.write(notebook, recorded)
    assert "Cell 3 cannot be exported" in cli("export", recorded, fails=True)


def test_the_tour_replays_with_no_key(api, cli, environment, project):
    shutil.copytree(TOUR, project, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    tour = project / "tour.ipynb"
    assert {cell.id: cell.source for cell in nbformat.read(tour, 4).cells} == CELLS
    assert not re.search(r"/(tmp|home|Users)/", tour.read_text("utf-8"))
    del environment["ANTHROPIC_API_KEY"]
    cli("run", "--yes", tour)
    outputs = json.dumps([cell.get("outputs") for cell in nbformat.read(tour, 4).cells])
    assert all(x in outputs for x in ["Compacted", "Already remembered", "image/png", "802,000"])
    assert "out of date" not in outputs and "Not traced" not in outputs
    assert api.requests == []
