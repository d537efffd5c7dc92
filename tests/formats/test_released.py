"""Each folder here was written by a release. Never change one: add another for a new version."""

import shutil
from pathlib import Path

import nbformat
import pytest

ALSO_KEPT = {
    "1": ["This is turn-3"],
    "2": ["This is turn-4", "Count in whole euros.", "took back turn-3"],
    "3": ["amount > 1300", "wrote copy.csv", "Adding them up.", "took back turn-2", "is 1,200."],
}


@pytest.fixture(params=ALSO_KEPT)
def released(request, project):
    shutil.copytree(Path(__file__).with_name(request.param), project, dirs_exist_ok=True)
    return request.param


def test_a_session_resumes_whole(released, project, start, sent):
    (project / ".ctx/sessions").mkdir(parents=True)
    (project / "session").rename(project / ".ctx/sessions/old")
    kernel = start()
    text = sent(kernel).text
    for kept in ("Always show totals.", "Two months only.", "[1200, 1350]", *ALSO_KEPT[released]):
        assert kept in text
    step = "run-3" if released == "3" else "run-2"
    assert "2550" in kernel.run(f"%context show {step}").text


def test_a_memory_opens(released, start):
    shown = start("new.ipynb").run("%memory show Amounts are in cents").text
    assert "by analyst-a" in shown and "Amounts are in cents." in shown


def test_a_recording_replays(released, start, api):
    kernel = start()
    for cell in nbformat.read(kernel.notebook, 4).cells:
        kernel.run(cell.source, id=cell.id)
    shown = "\n".join(x.text for x in kernel.cells.values() if x.source.startswith("%%agent"))
    assert "2,550" in shown and "out of date" not in shown
    assert (kernel.value("total"), api.requests) == ("2550", [])


@pytest.mark.parametrize("released", ["3"], indirect=True)
def test_a_shared_definition_holds_in_a_new_notebook(released, start):
    kernel = start("new.ipynb")
    kernel.run("import pandas as pd\ndf = pd.read_csv('amounts.csv')\n%context rules")
    assert kernel.value("large(df).tolist()") == "[False, True]"
