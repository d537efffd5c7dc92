"""Ids that are renumbered, reused or missing, and notebooks that move or hold the unexpected."""

import json
import tomllib
from contextlib import closing

import pytest
from packaging.requirements import Requirement

from tests.commands import cli  # noqa: F401
from tests.conftest import REPOSITORY
from tests.notebook.front_ends import Colab, JupyterLab, Nbclient, Stripped, VSCode
from tests.sidebar.page import Page
from tests.standin import call, say

SALES = "sales = [1200, 1350]\nprint('north' + 'ward')"
PROMPT = "%%agent\nSummarise the data."

renumbering = pytest.mark.parametrize("front_end", [Stripped, VSCode])


@pytest.fixture
def answered(new_notebook, api):
    """Open a notebook in this front end, and have its one prompt answered."""

    def answered(front_end):
        notebook = new_notebook("import math", SALES, PROMPT).open(front_end)
        api.script(say("Sales are rising."))
        notebook.run_all()
        api.requests.clear()
        return notebook

    return answered


@renumbering
def test_renumbered_cells_keep_their_own_answers_and_runs(front_end, answered, api, ask):
    notebook = answered(front_end)
    # These two take the ids that the import and the sales had.
    costs = notebook.insert("costs = {'rent': 300}", at=0)
    secret = notebook.insert("# ctx: private\nwage = 'Quillon'", at=1)
    notebook.open(front_end)
    notebook.run(costs)
    notebook.run(secret)
    text = ask(notebook)
    assert "northward" in text, "a private cell erased another cell's run"
    assert " replaces run-" not in text

    api.requests.clear()
    [prompt] = [cell for cell in notebook.cells if cell.source == PROMPT]
    assert "Sales are rising." in notebook.run(prompt).text
    assert api.requests == []


def test_ones_own_answer_replays_after_the_first_stripping(answered, api):
    *_, replayed = answered(JupyterLab).open(Stripped).run_all()
    assert "Sales are rising." in replayed.text
    assert api.requests == []


@renumbering
def test_the_same_prompt_at_the_same_place_joins_no_session(front_end, answered, new_notebook, api):
    answered(front_end).close()
    other = new_notebook("import math", "staff = {'nurses': 14}", PROMPT, name="staff.ipynb")
    other.strip()
    api.script(say("There are few nurses."))
    *_, asked = other.open(front_end).run_all()
    assert "There are few nurses." in asked.text
    assert "northward" not in api.requests[-1].text


def test_in_colab_a_cell_is_known_when_it_runs_again(answered, api, ask):
    notebook = answered(Colab)
    _, sales, prompt = notebook.cells
    again = notebook.run(prompt, answers=["r"])
    assert "Sales are rising." in again.text and api.requests == []
    sales.source = SALES.replace("north", "south")
    notebook.run(sales)
    assert "replaces run-2" in ask(notebook)


def test_installing_leaves_colabs_ipywidgets_alone():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    needs = map(Requirement, project["dependencies"])
    assert all("7.7.1" in need.specifier for need in needs if need.name == "ipywidgets")


def test_history_follows_a_notebook_into_a_subfolder(answered, project, api):
    notebook = answered(JupyterLab)
    for cell in notebook.cells:
        cell.outputs = []  # so that only the session knows of them
    notebook.move_to(project / "archive" / "analysis.ipynb")
    api.script(say("Noted."))
    assert "moved" in notebook.open(JupyterLab).enter("%%agent\nGo on.").text
    assert "Sales are rising." in api.requests[-1].text and "northward" in api.requests[-1].text


def test_a_click_during_an_await_loses_no_output(kernel, project, sent):
    kernel.run("import asyncio, os")
    sent(kernel)
    with closing(Page(kernel)) as page:
        cell = kernel.send(
            "print('waiting', flush=True)\n"
            "while not os.path.exists('go'):\n    await asyncio.sleep(0.02)\n"
            "await asyncio.sleep(0.2)\n"  # time for the click, whose reply may await the cell's end
            "print('after' + 'wards')"
        )
        kernel.finish(cell, until="waiting")
        click = page.send("pin", pinned=True, run="run-1")
        (project / "go").touch()
        kernel.finish(cell)
        assert "error" not in page.reply_to(click)
    assert "afterwards" in sent(kernel).text


def test_the_first_click_on_pin_after_a_restart_pins(answered):
    notebook = answered(JupyterLab).open(JupyterLab)
    notebook.run(sales := notebook.cells[1])
    with closing(Page(notebook.kernel)) as page:
        assert "Skipped" not in page.request("pin", pinned=True, cell=sales.id)
        page.until(
            lambda state: "pinned" in (x["state"] for x in state.get("outputs", {}).values())
        )


@pytest.fixture
def future(project):
    cells = [
        {"cell_type": "hologram", "id": "new", "metadata": {}, "depth": 3},
        {"cell_type": "markdown", "id": "old", "metadata": {}, "source": "A needle of prose."},
    ]
    path = project / "future.ipynb"
    path.write_text(
        json.dumps({"nbformat": 4, "nbformat_minor": 99, "metadata": {}, "cells": cells})
    )
    return path


def test_an_unknown_cell_breaks_neither_a_headless_neighbour_nor_grep(future, new_notebook, api):
    api.script(call("grep", {"pattern": "needle"}), say("Found."))
    new_notebook(SALES, PROMPT).open(Nbclient).run_all()
    assert "A needle of prose." in api.requests[-1].text


@pytest.mark.parametrize("name", ["plain.ipynb", "plain.py"])
def test_an_unknown_cell_does_not_break_an_export(name, future, project, cli):  # noqa: F811
    cli("export", future, "-o", name)
    assert "A needle of prose." in (project / name).read_text()
