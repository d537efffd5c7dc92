"""What we say of variables must not give away what a private cell put in them."""

import json

import pytest

from tests.notebook.front_ends import JupyterLab
from tests.standin import call, python, say

LOAD = "import pandas as pd\nstaff = pd.read_csv('staff.csv')"


@pytest.fixture(autouse=True)
def staff(project):
    (project / "staff.csv").write_text("name,wage,hivstatus\nQuillon,51234,a\nMarrowby,48765,b\n")


@pytest.fixture
def leaks(api, stored):
    def leaks(*words):
        everything = stored() + json.dumps([request.body for request in api.requests])
        return [word for word in words if word in everything]

    return leaks


@pytest.mark.parametrize("how", ["tool", "mention"])
def test_a_profile_goes_when_the_cell_of_its_table_becomes_private(
    how, new_notebook, api, ask, leaks
):
    notebook = new_notebook(LOAD).open(JupyterLab)
    notebook.run_all()
    if how == "tool":
        ask(notebook, call("inspect_variable", {"name": "staff"}))
    else:
        api.script(say("Noted."))
        notebook.enter("%%agent\nDescribe @staff")
    assert leaks("Quillon")
    notebook.cells[-1].outputs.clear()
    notebook.hide_by_line(notebook.cells[0])
    api.requests.clear()
    assert "staff: private" in ask(notebook)
    assert leaks("Quillon", "51234") == []


def test_the_profile_of_another_table_stays(new_notebook, ask):
    other = "import pandas as pd\nshops = pd.DataFrame({'town': ['Ay' + 'rshire']})"
    notebook = new_notebook(LOAD, other).open(JupyterLab)
    notebook.run_all()
    ask(notebook, *(call("inspect_variable", {"name": name}) for name in ("staff", "shops")))
    notebook.hide_by_line(notebook.cells[0])
    told = ask(notebook)
    assert (
        "Ayrshire" in told
        and "Quillon" not in told
        and "[masked]" not in told.partition("run-4")[2]
    )


def test_a_value_made_from_a_table_goes_when_that_becomes_private(new_notebook, api, ask, leaks):
    notebook = new_notebook(LOAD).open(JupyterLab)
    notebook.run_all()
    ask(notebook)
    notebook.enter("best = staff.name[0]")
    assert "Quillon" in ask(notebook)
    notebook.hide_by_tag(notebook.cells[0])
    api.requests.clear()
    ask(notebook)
    assert leaks("Quillon") == []


def test_a_change_line_goes_when_its_table_becomes_private(new_notebook, api, ask, leaks):
    notebook = new_notebook(LOAD).open(JupyterLab)
    notebook.run_all()
    ask(notebook, python("staff.drop(columns=staff.columns[-1], inplace=True)"))
    notebook.hide_by_tag(notebook.cells[0])
    api.requests.clear()
    ask(notebook)
    assert leaks("hivstatus") == []


def test_a_containers_change_line_does_not_describe_a_private_table(kernel, turn, leaks):
    kernel.run(f"# ctx: private\n{LOAD}")
    kernel.run("tables = {'people': staff}")
    turn(kernel, "staff.drop(columns=staff.columns[-1], inplace=True)")
    assert leaks("hivstatus") == []


@pytest.mark.parametrize(
    "setup", ["config = {'host': 'db'}\ndb = config", "config = {'db': {}}\ndb = config['db']"]
)
def test_what_a_private_cell_writes_through_another_name_is_not_sent(setup, kernel, sent, leaks):
    kernel.run(setup)
    kernel.run("# ctx: private\ndb['login'] = 'Marrowby'")
    sent(kernel)
    assert leaks("Marrowby") == []


@pytest.mark.parametrize(
    "private, afterwards",
    [
        ("db['login'] = 'Marrowby'", "del db"),
        ("others[0]['login'] = 'Marrowby'", "pass"),
        ("del db\nothers[0]['login'] = 'Marrowby'", "config = config[:1]"),
    ],
)
def test_a_list_that_holds_a_private_part_is_not_inspected(private, afterwards, kernel, api, leaks):
    kernel.run("db, spare = {}, {}")
    kernel.run("config, others = [db, spare, 'Ay' + 'rshire'], [db]")
    kernel.run(f"# ctx: private\n{private}")
    api.script(say("Hello."), call("inspect_variable", {"name": "config"}), say("Seen."))
    kernel.run("%%agent\nHello")
    kernel.run(afterwards)
    kernel.run("%%agent\nLook at it")
    assert leaks("Marrowby") == []


@pytest.mark.parametrize(
    "private",
    [
        "for note in shops.notes: note['by'] = 'Marrowby'",
        "notes = shops.notes[0]\nnotes.update(by='Marrowby')",
        "fill(shops)",
        "shops.pipe(fill)",
        "shops.notes.map(lambda note: note.update(by='Marrowby'))",
    ],
)
def test_a_table_that_a_private_cell_changes_is_not_inspected(private, kernel, turn, leaks):
    kernel.run("import pandas as pd\nshops = pd.DataFrame({'notes': [{}]})")
    kernel.run("def fill(table):\n    table['by'] = 'ybworraM'[::-1]")
    kernel.run(f"# ctx: private\n{private}")
    turn(kernel, call("inspect_variable", {"name": "shops"}))
    assert leaks("Marrowby") == []


WAYS_TO_DERIVE = [
    ["made = staff.dropna()"],
    ["_hidden = staff", "made = _hidden.copy()"],
    ["def best():\n    return staff.name[0]", "made = best()"],
    ["made = best_of_later()"],
    ["made = people.best()"],
    ["made = globals()['sta' + 'ff'].name[0]"],
    ["heapq.heappush(heap, staff.name[0])", "made = heap[0]"],
    ["inner.append(staff.name[0])", "made = outer['inner']"],
    ["made = staff.name[0]", "for made in []: pass"],
    ["made = _"],
    ["import duckdb", "made = duckdb.sql('select * from staff').df()"],
    ["made = !cat staff.csv"],
    ["import io\nbuffer = io.StringIO()", "staff.to_csv(buffer)", "made = [buffer.getvalue()]"],
    [
        "import sqlite3\ncon = sqlite3.connect(':memory:')",
        "rows = staff.to_sql('t', con)",
        "made = pd.read_sql('select * from t', con)",
    ],
    ["where = 'out.csv'", "staff.to_csv(where)", "made = pd.read_csv(where)"],
]


def test_nothing_made_from_a_private_table_is_shown(kernel, api, turn, leaks):
    kernel.run(
        "import heapq\nheap, inner = [], []\nouter = {'inner': inner}\n"
        "best_of_later = lambda: staff.name[0]\n"
        "class People:\n    def best(self):\n        return staff.name[0]\npeople = People()"
    )
    kernel.run(f"# ctx: private\n{LOAD}\nstaff")
    for number, cells in enumerate(WAYS_TO_DERIVE):
        for cell in cells:
            kernel.run(cell.replace("made", f"made{number}"))
    kernel.run("other = pd.DataFrame({'town': ['Ay' + 'rshire']})")
    names = [
        *(f"made{number}" for number in range(len(WAYS_TO_DERIVE))),
        "outer",
        "stepped",
        "other",
    ]
    looks = [call("inspect_variable", {"name": name}) for name in names]
    turn(kernel, "stepped = made0.head()", *looks)
    assert leaks("Quillon", "hivstatus", "Ayrshire") == ["Ayrshire"]


@pytest.mark.parametrize("when", ["before loading", "in an earlier session", "in the asking cell"])
def test_a_value_is_followed_whenever_it_was_made(when, start, api, leaks):
    kernel = start(load=when != "before loading")
    kernel.run(f"# ctx: private\n{LOAD}")
    making, asking = "made = staff.dropna()", "%agent Look."
    if when == "in the asking cell":
        asking = f"{making}\n{asking}"
    else:
        kernel.run(making)
    kernel.save()
    kernel.run("%load_ext ctx_kernel" if when == "before loading" else "%context new")
    api.script(call("inspect_variable", {"name": "made"}), say("Seen."))
    kernel.run(asking)
    assert "made: private" in api.requests[0].text and leaks("Quillon") == []


def test_a_listing_of_all_variables_is_withheld_or_erased(new_notebook, api, ask, leaks):
    notebook = new_notebook(LOAD, "best = staff.name[0]", "%whos").open(JupyterLab)
    notebook.run_all()
    assert "Quillon" in ask(notebook)
    notebook.hide_by_tag(notebook.cells[0])
    api.requests.clear()
    notebook.enter("%whos")
    notebook.enter("{name: x for name, x in globals().items() if type(x) is str and len(x) < 9}")
    ask(notebook, python("%whos"), call("read_notebook", {"path": "analysis.ipynb"}))
    assert leaks("Quillon") == []


def test_the_user_is_told_when_an_open_cell_prints_a_private_value(kernel, api, leaks):
    kernel.run(f"# ctx: private\n{LOAD}")
    kernel.run("clean = staff.dropna()")
    kernel.run("print(clean.wage.max())")
    api.script(say("Noted."))
    before, _ = kernel.run("%agent Look.").text.split("Noted.")
    assert "run-2 used the private clean" in before and "run-1" not in before
    assert leaks("51234") == ["51234"]


def test_another_notebooks_outputs_of_private_values_are_not_read(new_notebook, api, ask, leaks):
    cells = [
        f"# ctx: private\n{LOAD}",
        "clean = staff.dropna()",
        "clean",
        "pd.Series(['Ay' + 'r'])",
    ]
    other = new_notebook(*cells, name="other.ipynb").open(JupyterLab)
    other.run_all()
    other.close()
    ask(new_notebook().open(JupyterLab), call("read_notebook", {"path": "other.ipynb"}))
    assert leaks("Quillon", "Ayr") == ["Ayr"]


def test_a_change_line_does_not_describe_the_private_value_that_went(kernel, turn, leaks):
    kernel.run(f"# ctx: private\n{LOAD}")
    turn(kernel, "staff = pd.DataFrame({'a': [1]})")
    assert leaks("hivstatus") == []


def test_tools_do_not_open_the_files_of_private_data(kernel, turn, leaks, project):
    (project / "shops.csv").write_text("Ayrshire,1\n")
    kernel.run(f"# ctx: private\n{LOAD}")
    kernel.run("staff.dropna().to_csv('./clean.csv')")
    reads = [call("read_file", {"path": name}) for name in ("staff.csv", "clean.csv")]
    turn(kernel, *reads, call("grep", {"pattern": ",[0-9]"}))
    assert leaks("Quillon", "Ayrshire") == ["Ayrshire"]


def test_what_tools_read_of_a_file_goes_when_that_becomes_private(
    new_notebook, api, ask, leaks, project
):
    (project / "other_staff.csv").write_text("Ayrshire\n")
    notebook = new_notebook(LOAD).open(JupyterLab)
    notebook.run_all()
    reads = [call("read_file", {"path": name}) for name in ("./staff.csv", "other_staff.csv")]
    ask(notebook, *reads, call("grep", {"pattern": "[0-9]{5}", "path": "staff.csv"}))
    notebook.hide_by_tag(notebook.cells[0])
    api.requests.clear()
    ask(notebook)
    assert leaks("Marrowby", "48765", "Ayrshire") == ["Ayrshire"]


def test_tools_do_not_open_a_picture_that_a_private_cell_saved(kernel, turn, api):
    kernel.run("# ctx: private\nfrom PIL import Image\nImage.new('RGB', (9, 9)).save('pay.png')")
    turn(kernel, call("read_file", {"path": "pay.png"}))
    [result] = api.requests[-1].results
    assert result["is_error"] and [block["type"] for block in result["content"]] == ["text"]


def test_values_that_only_share_constants_with_a_private_one_stay_open(kernel, turn, leaks):
    kernel.run("import pandas as pd\nshops = ['Ay' + 'rshire', (), pd.NA]")
    kernel.run("# ctx: private\nlogin = ['Marrowby', (), pd.NA]")
    turn(kernel, call("inspect_variable", {"name": "shops"}))
    assert leaks("Ayrshire", "Marrowby") == ["Ayrshire"]


def test_a_step_says_that_it_uses_a_private_variable_before_it_is_approved(start, api):
    kernel = start(approval="ask")
    kernel.run(f"# ctx: private\n{LOAD}")
    api.script(python("print(staff)"), say("As you wish."))
    assert "uses the private staff" in kernel.run("%agent Look.", answers=["y", "n"]).text


def test_a_name_is_open_again_once_an_open_cell_has_set_it(kernel, sent):
    kernel.run("# ctx: private\nCUT = 1")
    assert "CUT: private" in sent(kernel).text
    kernel.run("CUT = 1 + 2")
    assert "CUT: int = 3" in sent(kernel).text


def test_a_private_cell_that_calls_a_method_of_the_users(kernel, sent, leaks):
    kernel.run(
        "cfg = {}\nclass Db:\n    def connect(self, who):\n        cfg['login'] = who\ndb = Db()"
    )
    kernel.run("# ctx: private\ndb.connect('Marrowby')")
    sent(kernel)
    assert leaks("Marrowby") == []


@pytest.mark.parametrize("tail", ["cfg?", "x = (7\n  % 2)\n%matplotlib inline", "!echo a \\\n b"])
def test_a_private_cell_with_ipythons_syntax_still_hides_what_it_changed(tail, kernel, api, leaks):
    kernel.run("cfg = {'host': 'db'}")
    kernel.run(f"# ctx: private\ncfg['login'] = 'Marrowby'\n{tail}")
    api.script(say("Noted."))
    kernel.run("%%agent\nWhat do you see?")
    assert leaks("Marrowby") == []


def test_a_value_that_a_rewind_brings_back_is_still_private(kernel, turn, sent, leaks):
    kernel.run(f"# ctx: private\n{LOAD}")
    kernel.run("best = staff.name[0]")
    turn(kernel, "best = None")
    assert leaks("Quillon") == []
    kernel.run("%rewind")
    sent(kernel)
    assert leaks("Quillon") == []


def test_a_secret_that_a_rewind_brings_back_is_not_sent(kernel, turn, sent, leaks, project):
    (project / "login.txt").write_text("correct-horse")
    kernel.run("login = open('login.txt').read()")
    turn(kernel, "login = ''")
    assert leaks("correct-horse") == []
    kernel.run("%rewind")
    sent(kernel)
    assert leaks("correct-horse") == []


def test_an_assignment_that_failed_leaves_the_value_private(kernel, sent, leaks):
    kernel.run(f"# ctx: private\n{LOAD}")
    kernel.run("best = staff.name[0]")
    kernel.run("best = int('n/a')", fails=True)
    sent(kernel)
    assert leaks("Quillon") == []


def test_an_open_value_that_a_rewind_brings_back_is_shown(kernel, turn, sent):
    kernel.run("CUT = 1 + 2")
    turn(kernel, "CUT = 4")
    kernel.run("%rewind")
    assert "CUT: int = 3" in sent(kernel).text


def test_a_report_masks_what_an_answer_quotes_of_a_private_agent_cell(
    new_notebook, api, cli, project
):
    (project / "staff.csv").write_text("Quillon is the best paid\n")
    notebook = new_notebook("x = 1").open(JupyterLab)
    notebook.run_all()
    api.script(python("print(open('staff.csv').read())"), say("That is Quillon."))
    notebook.enter("%%agent\nWho is paid best?")
    api.script(say("Have a word with Quillon."))
    notebook.enter("%%agent\nWhat should I do next?")
    notebook.hide_by_tag(notebook.cells[1])
    notebook.enter("%context")
    notebook.save()
    cli("export", "analysis.ipynb", "-o", "report.html")
    assert "Quillon" not in (project / "report.html").read_text()


def test_a_report_masks_a_private_cell_whose_output_was_cleared(new_notebook, api, cli, project):
    (project / "staff.csv").write_text("Quillon is the best paid\n")
    notebook = new_notebook("print(open('staff.csv').read())", "print('total', 3537)").open(
        JupyterLab
    )
    notebook.run_all()
    api.script(say("The total is 3537 (run-2). Have a word with Quillon."))
    notebook.enter("%%agent\nWhat should I do next?")
    notebook.cells[0].outputs.clear()
    notebook.hide_by_tag(notebook.cells[0])
    notebook.enter("%context")
    notebook.save()
    cli("export", "analysis.ipynb", "-o", "report.html")
    assert "Quillon" not in (project / "report.html").read_text()
