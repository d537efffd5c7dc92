"""Parameters are read as papermill reads them, and are as private as their defaults."""

import nbformat
import papermill
import pytest
from nbformat.v4 import new_code_cell, new_notebook
from papermill.cli import _resolve_type

from ctx_kernel.cli.parameters import inject, value_of
from tests.standin import python, say

SECRET = "Zanzibar Mutual"


def with_defaults(source):
    return new_notebook(cells=[new_code_cell(source, metadata={"tags": ["parameters"]})])


@pytest.mark.parametrize(
    "text", ["09", "-3", "1_000", "1e3", ".5", "inf", "nan", "0x10", "True", "true", "None", "2-1"]
)
def test_a_value_is_what_papermill_would_set(text):
    inject(notebook := with_defaults("month = 1"), {"month": value_of(text)})
    exec(notebook.cells[1].source, names := {})
    assert repr(names["month"]) == repr(_resolve_type(text))


def test_an_unknown_name_is_warned_of_and_a_raw_value_stays_text(cli, project):
    nbformat.write(with_defaults("month: int = 1\nshop = ''"), path := project / "a.ipynb")
    said = cli("run", path, "-p", "Month", "9", "-p", "month", "09", "-r", "shop", "007")
    [warning] = [line for line in said.splitlines() if line.startswith("Warning")]
    assert "Month" in warning and "month, shop" in warning
    assert "month = 9\nshop = '007'" in nbformat.read(path, 4).cells[1].source


def test_new_values_keep_the_mark_of_those_that_they_replace():
    inject(notebook := with_defaults("client = ''"), {"client": "a"})
    notebook.cells[1].source += "# ctx: private"
    inject(notebook, {"client": "b"})
    assert "ctx-private" in notebook.cells[1].metadata.tags


@pytest.mark.parametrize("mark", ["tag", "comment"])
@pytest.mark.parametrize("tool", ["ours", "papermill writes", "papermill runs"])
def test_the_values_for_a_private_cell_reach_neither_the_model_nor_a_report(
    api, start, project, cli, stored, mark, tool
):
    (data := project / "sold.json").write_text("[1200, 1350]")
    source = "# ctx: private\n" * (mark == "comment") + "client = 'Quillon Holdings'"
    (kernel := start()).run(source, tags=["parameters"] + ["ctx-private"] * (mark == "tag"))
    kernel.run("import json\nsold = json.load(open('sold.json'))")
    api.script(python("print(sum(sold))"), say("It is 2,550."))
    kernel.run("%%agent\nTotal?")
    kernel.save()
    kernel.kill()
    api.requests.clear()
    data.write_text("[1200, 1351]")
    api.script(say("It has risen."))

    path = kernel.notebook if tool == "ours" else project / "copy.ipynb"
    if tool == "ours":
        cli("run", "--refresh", path, "-p", "client", SECRET)
    else:
        options = {"prepare_only": True, "kernel_name": "ctx", "language": "python"}
        papermill.execute_notebook(kernel.notebook, path, {"client": SECRET}, **options)
    if tool == "papermill writes":
        cli("run", "--refresh", path)
    elif tool == "papermill runs":  # The kernel gets no tags, and its file lacks the new cell.
        kernel = start()
        for cell in nbformat.read(path, 4).cells[:3]:
            kernel.run(cell.source, id="")
        kernel.run("%%agent\nAnd now?")
    cli("export", path, "-o", report := project / "report.html")
    assert api.requests and not any("Zanzibar" in request.text for request in api.requests)
    assert "Zanzibar" not in report.read_text() + stored()
