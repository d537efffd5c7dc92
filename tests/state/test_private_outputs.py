"""What an open cell shows of a private value is sent only if the user allows it."""

import json
import re
import shutil

import pytest

from tests.notebook.front_ends import Colab, JupyterLab, VSCode
from tests.standin import call, python, say
from tests.state.test_private_values import LOAD, leaks, staff

__all__ = ["leaks", "staff"]  # These are fixtures.

CELLS = (f"# ctx: private\n{LOAD}", "clean = staff.dropna()", "clean.head()", "'Ay' + 'rshire'")


@pytest.fixture
def opened(new_notebook, api):
    """Open a notebook in a project that may use the model, where steps need approval."""
    first = new_notebook(name="consent.ipynb").open(JupyterLab, approval="ask")
    api.script(say("Hello."))
    first.enter("%agent Hello.", answers=["y"])
    first.close()

    def opened(*cells):
        notebook = new_notebook(*cells).open(JupyterLab, approval="ask")
        notebook.run_all()
        notebook.save()
        return notebook

    return opened


@pytest.fixture
def prompt(api):
    def prompt(notebook, *replies, answers=(), answer="Noted.", text="Look."):
        api.script(*replies, say(answer))
        return notebook.enter(f"%%agent\n{text} {len(notebook.cells)}", answers=answers)

    return prompt


def every_look():
    return [
        call("read_output", {"id": "run-2"}),
        call("read_cell", {"cell": "run-2"}),
        call("search_history", {"query": "wage name"}),
        call("read_notebook", {"path": "analysis.ipynb"}),
        call("grep", {"pattern": "[0-9]{5}"}),
    ]


@pytest.mark.parametrize("answers", [["n"], ["", "", ""], None])
def test_outputs_that_are_left_out_reach_the_model_by_no_way(answers, opened, prompt, api, leaks):
    notebook = opened(*CELLS)
    notebook.enter("%context pin run-2")
    asked = prompt(notebook, *every_look(), answers=answers, text="See @In[3].")
    said = asked.questions[0] if answers else asked.text
    assert "[3] used the private clean" in said and "[2]" not in said and "[4]" not in said
    assert answers or "CTX_KERNEL_APPROVAL=auto" in said
    assert "clean.head()" in api.requests[-1].text
    prompt(notebook, answers=answers and [])  # It does not ask again.
    notebook.open(JupyterLab, approval="ask")
    prompt(notebook, *every_look())
    notebook.enter("%context new")
    prompt(notebook, *every_look(), answers=["n"])
    assert leaks("Quillon", "51234", "Ayrshire") == ["Ayrshire"]


def test_an_allowed_output_is_sent_and_only_new_ones_are_asked_about(opened, prompt, api, leaks):
    notebook = opened(*CELLS)
    notebook.enter("%context pin run-2")
    prompt(notebook, answers=["y"])
    assert api.requests[-1].text.count("Quillon") == 2  # as a pin and as a new cell
    notebook.run(notebook.cells[2])
    prompt(notebook)
    notebook.enter("clean.wage.sum()")
    assert "[3]" not in prompt(notebook, answers=["a"]).questions[0]
    notebook.enter("clean.wage.max() + 1")
    prompt(notebook)
    assert leaks("99999", "51235") == ["99999", "51235"]
    notebook.enter('%config CtxKernel.approval = "ask"')
    notebook.enter("clean.wage.max() + 2")
    prompt(notebook, answers=["n"])
    assert leaks("51236") == []


@pytest.mark.parametrize("where", ["here", "in a clone"])
def test_a_replay_asks_nothing_and_still_notices_a_change(
    where, opened, prompt, api, project, leaks
):
    notebook = opened(*CELLS)
    prompt(notebook, answers=["y"], answer="The top wage is 51234 (run-2).")
    notebook.close()
    if where == "in a clone":
        shutil.rmtree(project / ".ctx")
    api.requests.clear()

    def replay():
        notebook.open(JupyterLab, approval="ask")
        return [notebook.run(cell, answers=[]) for cell in notebook.cells][-1].text.lower()

    shown = replay()
    assert "replayed" in shown
    assert not any(x in shown for x in ("out of date", "not known", "differs", "no output"))
    (project / "staff.csv").write_text("name,wage\nPemberton,70707\n")
    assert "out of date" in replay()
    assert api.requests == [] and leaks("Pemberton") == []
    prompt(notebook, answers=["y"])
    assert "Pemberton" in api.requests[-1].text


def test_an_answer_that_rests_on_an_allowed_output_is_marked_when_its_input_changes(opened, prompt):
    notebook = opened(*CELLS)
    prompt(notebook, answers=["y"], answer="The top wage is 51234 (run-2).")
    answer = notebook.cells[-1]
    notebook.cells[1].source = "clean = staff.tail(1)"
    notebook.run(notebook.cells[1])
    notebook.enter("%context")
    assert "out of date" in json.dumps(answer.outputs).lower()


@pytest.mark.parametrize("taken_in", ["sent", "stored", "saved"])
def test_outputs_go_when_their_data_becomes_private(taken_in, opened, prompt, api, leaks):
    notebook = opened(LOAD, *CELLS[1:])
    if taken_in == "saved":
        notebook.open(JupyterLab, approval="ask")
    prompt(notebook) if taken_in == "sent" else notebook.enter("%context")
    assert leaks("Quillon")
    notebook.hide_by_tag(notebook.cells[0])
    api.requests.clear()
    assert "used the private clean" in prompt(notebook, call("read_cell", {"cell": "run-3"})).text
    assert "clean.head()" in json.dumps(api.requests[-1].results)
    assert leaks("Quillon", "51234", "Ayrshire") == ["Ayrshire"]


def test_earlier_sessions_are_cleaned_though_the_notebook_has_no_file(new_notebook, ask, stored):
    notebook = new_notebook("print('Quillon')", "print('Ayrshire')").open(Colab)
    notebook.run_all()
    ask(notebook)
    notebook.enter("%context new")
    notebook.hide_by_line(notebook.cells[0])
    ask(notebook)
    assert "Quillon" not in stored() and "Ayrshire" in stored()


WAYS_TO_SHOW = [
    "best()",
    "staff.name?",
    "!echo {staff.name[0]}",
    "print(f'{staff.name[0]}')\ndel staff",
    "int(staff.name[0])",
    "%tb",
    "import os\nos.environ['WHO'] = staff.name[0]\nos.environ['WHO']",
    "os.getenv('WHO')",
    "staff = staff.name[0]\nprint(staff)\nstaff = None",
    "import duckdb\nduckdb.sql('select name from staff')",
    "pd.read_csv('staff.csv')",
    "!head staff.csv",
    "%%bash\ncat staff.csv",
    "staff.dropna().to_csv('out.csv')\nprint(open('out.csv').read())",
    "print(staff.name[0])\n%context\nprint(staff.name[0])",
    "%context\nprint(staff.name[0])",
]


def test_every_way_to_show_a_private_value_is_asked_about(opened, prompt, leaks, stored):
    notebook = opened(CELLS[0], "def best():\n    return staff.name[0]")
    for source in WAYS_TO_SHOW:
        notebook.run(notebook.cells[0])
        shown = notebook.enter(source, fails=None)
        assert "Quillon" in shown.text + json.dumps(shown.reply), source
        notebook.enter("%context")
        assert "Quillon" not in stored(), source
    prompt(notebook, answers=["n"])
    assert leaks("Quillon") == []


def test_cells_that_show_nothing_private_are_not_asked_about(opened, prompt, api, project):
    (project / "shops.csv").write_text("town,staff\nAyrshire,3\n")
    (project / "towns.csv").write_text("town\nFalkirk\n")
    notebook = opened(
        "import pandas as pd\nshops = pd.read_csv('shops.csv')",
        f"{CELLS[0]}\nboth = pd.read_csv('shops.csv'), staff.merge(shops, how='cross')",
        "shops",
        "mixed = pd.concat([staff, pd.read_csv('towns.csv')])",
        "pd.read_csv('shops.csv')['staff']  # not the staff from HR",
        "pd.read_csv('towns.csv')",
        "import matplotlib.pyplot as plt, numpy as np\nplt.ioff();",
        "# ctx: private\nplt.bar(staff.name, np.log(staff.wage))\nplt.close()",
        "plt.hist(staff.wage)\nnp.sort(staff.wage)\nplt.close()",
        "print(plt.plot(np.arange(2))[0])",
        "import os",
        "# ctx: private\nos.environ['WHO'] = staff.name[0]",
        "pd.read_csv(os.path.join('.', 'towns.csv'))",
        "staff = 3\nprint(staff)",
    )
    prompt(notebook)
    assert "Falkirk" in api.requests[-1].text and "withheld" not in api.requests[-1].text


@pytest.mark.parametrize("restarts", [False, True])
def test_data_that_is_read_back_from_a_file_is_private(restarts, opened, prompt, api, leaks):
    notebook = opened(*CELLS[:2], "clean.to_csv('clean.csv')")
    if restarts:
        notebook.open(JupyterLab, approval="ask")
    notebook.enter("import pandas as pd\nback = pd.read_csv('./clean.csv')\nbest = back.name[0]")
    prompt(
        notebook,
        call("inspect_variable", {"name": "back"}),
        call("read_file", {"path": "clean.csv"}),
    )
    assert "back: private" in api.requests[-1].text and leaks("Quillon") == []


def test_a_report_leaves_out_and_names_the_outputs_that_show_private_data(opened, cli, project):
    opened(*CELLS).close()
    told = cli("export", "analysis.ipynb", "-o", "report.html")
    assert re.findall(r"Cell \d", told) == ["Cell 3"]
    assert "Quillon" not in (project / "report.html").read_text()


@pytest.mark.parametrize("by_a_step", [False, True])
def test_a_report_leaves_out_what_a_deleted_private_cell_gave(
    by_a_step, opened, prompt, cli, project
):
    notebook = opened("def best():\n    return staff.name[0]", CELLS[0])
    if by_a_step:
        prompt(notebook, python(CELLS[1]), answers=["y"])
    for source in [*CELLS[1 + by_a_step :], "print(best())", "staff = 'Fal' + 'kirk'", "staff"]:
        notebook.enter(source)
    notebook.delete(notebook.cells[1])
    notebook.close()
    cli("export", "analysis.ipynb", "-o", "report.html")
    page = (project / "report.html").read_text()
    assert "Quillon" not in page and "Ayrshire" in page and "Falkirk" in page


@pytest.mark.parametrize(("choice", "holds"), [("y", ""), ("n", ""), ("y", "\npay = 51234")])
def test_a_private_connection_keeps_from_a_reader_only_what_the_model_was_not_sent(
    choice, holds, opened, prompt, cli, project
):
    query = "print(*con.execute(\"select 'Ay' || 'rshire'\"))"
    notebook = opened(f"# ctx: private\nimport sqlite3\ncon = sqlite3.connect(''){holds}", query)
    step = python("print(*con.execute('select 1200 + 2337'))")
    prompt(notebook, step, answers=[choice, "y"], answer="It is 3,537 (run-2).")
    notebook.enter("print(*con.execute(\"select 'Fal' || 'kirk'\"))")
    notebook.close()
    shutil.rmtree(project / ".ctx")
    cli("export", "analysis.ipynb", "-o", "report.html")
    page = (project / "report.html").read_text()
    assert ("Ayrshire" in page) == (choice == "y" and not holds)
    assert ("3,537" in page) == (not holds) and "Falkirk" not in page


def test_an_output_that_is_left_out_reaches_no_sub_agent(opened, api, leaks):
    notebook = opened(*CELLS)
    api.script(*every_look(), say("Seen."), source="subagent")
    api.script(call("agent", {"task": "Look at run-2."}), say("Noted."))
    notebook.enter("%%agent --yes\nDelegate.", answers=["n"])
    assert any(x.source == "subagent" for x in api.requests) and leaks("Quillon") == []


def test_what_a_private_cells_thread_prints_later_is_asked_about(opened, prompt, leaks):
    work = "while not os.path.exists('go'): time.sleep(0.01)\n    print(staff.name[0])"
    notebook = opened(
        "import os, threading, time, pathlib",
        f"{CELLS[0]}\ndef work():\n    {work}\nthreading.Thread(target=work, name='w').start()",
    )
    waits = "while 'w' in [x.name for x in threading.enumerate()]: time.sleep(0.01)"
    assert "Quillon" in notebook.enter(f"pathlib.Path('go').touch()\n{waits}").text
    prompt(notebook, answers=["n"])
    notebook.enter("'Ay' + 'rshire'")
    prompt(notebook)
    assert leaks("Quillon", "Ayrshire") == ["Ayrshire"]


@pytest.mark.parametrize("front_end, warnings", [(VSCode, 1), (JupyterLab, 0)])
def test_an_editor_that_cannot_tag_the_parts_of_a_split_says_so_once(
    front_end, warnings, new_notebook
):
    notebook = new_notebook("x = 1", "# ctx: private\ny = 2", "# ctx: private\nz = 3").open(
        front_end
    )
    assert sum("split" in each.text for each in notebook.run_all()) == warnings
