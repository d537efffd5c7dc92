"""Routes by which a private cell's words could still be stored or sent."""

import json
import shutil

import pytest

from tests.kernels import Kernel, wait_until
from tests.notebook.front_ends import Colab, JupyterLab, Nbclient, VSCode
from tests.standin import call, python, say
from tests.subagents.helpers import requests

WAGE = "print('wage of Quillon is', 'fifty' + 'grand')"
WORDS = ["Quillon", "fiftygrand"]  # one from the source, and one that only the output has
OPEN = "print('innocent')"
READ = call("read_notebook", {"path": "analysis.ipynb"})


@pytest.fixture
def leaks(api, stored):
    def leaks(words=WORDS):
        everything = stored() + json.dumps([request.body for request in api.requests])
        return [word for word in words if word in everything]

    return leaks


@pytest.fixture
def notebook(new_notebook):
    """Its first cell is about to become private."""
    notebook = new_notebook(WAGE, OPEN).open(JupyterLab)
    notebook.run_all()
    notebook.save()
    return notebook


def test_what_the_file_tools_had_read_is_erased(notebook, api, ask, leaks):
    grep = call("grep", {"pattern": "wage", "path": "analysis.ipynb"})
    assert ask(notebook, READ, grep).count("fiftygrand") >= 3
    notebook.hide_by_line(notebook.cells[0])
    api.requests.clear()
    assert "innocent" in ask(notebook)
    assert leaks() == []


def test_what_tracebacks_had_quoted_is_erased(new_notebook, api, ask, leaks):
    words = ["Plainword", "Tabbedword", "Editedword", "Earlyword"]
    notebook = new_notebook(
        "def plain():\n    return len('Plainword') / 0",
        "def tabbed():\n\treturn len('Tabbedword')\t/ 0",
        "def edited():\n    return len('Editedword') / 0",
        "# ctx: private\ndef early():\n    return len('Earlyword') / 0",
    ).open(JupyterLab)
    plain, tabbed, edited, early = notebook.cells
    notebook.run_all()
    for name, word in zip(["plain", "tabbed", "edited", "early"], words, strict=True):
        assert word in notebook.enter(f"{name}()", fails=True).text
    early.source = "# ctx: private\nearly = None"
    notebook.run(early)
    ask(notebook)
    assert leaks(words) == words[:3]

    notebook.hide_by_line(plain)
    notebook.hide_by_tag(tabbed)
    edited.source = "edited = None"
    notebook.hide_by_line(edited)
    api.requests.clear()
    assert "ZeroDivisionError" in ask(notebook)
    assert leaks(words) == []


def test_a_plot_below_an_erased_quotation_can_still_be_read(new_notebook, api, ask):
    notebook = new_notebook(
        f"def broken():\n    return len('{'Quillon ' * 20}') / 0",
        "import traceback\nfrom PIL import Image\ntry:\n    broken()\n"
        "except Exception:\n    print(traceback.format_exc())\nImage.new('RGB', (9, 9))",
    ).open(JupyterLab)
    notebook.run_all()
    ask(notebook)
    notebook.hide_by_line(notebook.cells[0])
    assert "Quillon" not in ask(notebook, call("read_output", {"id": "run-2"}))
    [result] = requests(api, "agent")[-1].results
    assert [block["type"] for block in result["content"]] == ["text", "image"]


def test_a_background_agents_prompt_and_report_are_erased(new_notebook, api, ask, leaks):
    api.script(say("It is fiftygrand."), source="subagent")
    notebook = new_notebook(OPEN, "%%agent --background\nFind the wage of Quillon.")
    notebook.open(JupyterLab).run_all()
    notebook.enter("%context tasks wait").outputs.clear()
    assert "fiftygrand" in ask(notebook)
    notebook.hide_by_tag(notebook.cells[1])
    api.requests.clear()
    assert "innocent" in ask(notebook)
    assert leaks() == []


def hiding(notebook, api, *cells):
    """A reply, during which the user makes these cells private."""

    def reply(request):
        assert "fiftygrand" in request.text
        for cell in cells:
            notebook.hide_by_tag(cell)
        api.requests.clear()
        return python("1 + 1")

    return reply


def test_cells_hidden_during_a_turn_are_out_of_its_next_request(notebook, api, ask, leaks):
    notebook.enter("print('bonus of Marrowby')")
    wage, _, bonus = notebook.cells
    assert "innocent" in ask(notebook, hiding(notebook, api, wage, bonus), READ)
    assert leaks([*WORDS, "Marrowby"]) == []


def test_a_cell_hidden_while_a_background_agent_works(notebook, api, leaks):
    hide = hiding(notebook, api, notebook.cells[0])
    api.script(READ, hide, READ, say("Finished."), source="subagent")
    notebook.enter("%%agent --background\nRead the notebook.")
    # No magic runs meanwhile, so the sub-agent has to notice by itself.
    wait_until(lambda: any("is private" in x.text for x in requests(api, "subagent") if x.status))
    notebook.enter("%context tasks wait")
    assert "innocent" in requests(api, "subagent")[-1].text
    assert leaks() == []


@pytest.mark.parametrize("front_end", [VSCode, Colab])
def test_the_line_erases_under_other_front_ends_ids(front_end, new_notebook, api, ask, leaks):
    notebook = new_notebook(WAGE, OPEN).open(front_end)
    notebook.run_all()
    notebook.save()
    assert "fiftygrand" in ask(notebook)
    notebook.hide_by_line(notebook.cells[0])
    api.requests.clear()
    assert "innocent" in ask(notebook)
    assert leaks() == []


def test_a_headless_run_from_the_folder_above_finds_the_tags(new_notebook, project, api, leaks):
    class FromAbove(Nbclient):
        def start(self, environment):
            return Kernel(project / "unknown", environment | {"JPY_SESSION_NAME": ""})

    (project / "reports").mkdir()
    notebook = new_notebook(WAGE, OPEN, "%%agent\nWhat do you see?", name="reports/pay.ipynb")
    notebook.cells[0].tags.append("ctx-private")
    api.script(say("Noted."))
    notebook.open(FromAbove).run_all()
    assert "innocent" in api.requests[-1].text
    assert leaks() == []


@pytest.mark.parametrize("trouble", ["no file", "a damaged file"])
def test_nothing_is_sent_unasked_if_tags_cannot_be_seen(trouble, start, environment, project, api):
    environment["JPY_SESSION_NAME"] = ""
    if trouble == "a damaged file":
        (project / "pay.ipynb").write_text("{")
        environment["CTX_KERNEL_NOTEBOOK"] = str(project / "pay.ipynb")
    kernel, prompt = start(), "%%agent --yes\nWhat do you see?"
    kernel.run(WAGE, id="")
    assert "CTX_KERNEL_NOTEBOOK" in kernel.run(prompt, id="", fails=True).error
    assert "ctx-private" in kernel.run(prompt, id="", answers=["n"], fails=True).questions[0]
    assert api.requests == []
    api.script(say("Noted."), say("Noted again."))
    assert "Noted." in kernel.run(prompt, id="", answers=["y"]).text
    assert "Noted again." in kernel.run("%agent And now?", id="").text


def test_a_split_cell_stays_private_after_a_restart_and_in_a_report(
    new_notebook, ask, leaks, cli, project
):
    notebook = new_notebook(f"# ctx: private\n{WAGE}", OPEN).open(VSCode)
    notebook.run_all()
    ask(notebook)
    notebook.split(notebook.cells[0], 1)
    notebook.open(VSCode)
    assert "innocent" in ask(notebook)
    assert leaks() == []
    assert "private too" in str(notebook.cells[-1].outputs)
    notebook.save()
    for _ in ("here", "in a clone"):
        cli("export", "analysis.ipynb", "-o", "report.html")
        report = (project / "report.html").read_text()
        assert "innocent" in report and not any(word in report for word in WORDS)
        shutil.rmtree(project / ".ctx", ignore_errors=True)


def test_a_jupytext_twin_gives_nothing_away(notebook, project, api, ask, leaks):
    notebook.hide_by_tag(notebook.cells[0])
    (project / "analysis.md").write_text(
        "---\njupyter:\n  jupytext:\n    formats: ipynb,md\n---\n\n"
        f'```python tags=["ctx-private"]\n{WAGE}\n```\n\n'
        "```python\n# ctx: private\nbonus = 'of Marrowby'\n```\n"
    )
    (project / "plain.md").write_text("A list of minimum wages.")
    reads = call("grep", {"pattern": " of "}), call("read_file", {"path": "analysis.md"})
    assert "minimum wages" in ask(notebook, *reads)
    assert leaks([*WORDS, "Marrowby"]) == []


def test_a_variable_that_a_private_cell_changed_is_not_inspected(notebook, ask, leaks):
    notebook.enter("cfg = {'host': 'db'}\nother = {'colour': 'vermi' + 'lion'}")
    notebook.enter("# ctx: private\ncfg.update(password='Marrowby')")
    looks = (call("inspect_variable", {"name": name}) for name in ("cfg", "other"))
    assert "vermilion" in ask(notebook, *looks)
    assert leaks(["Marrowby"]) == []


def test_erasing_keeps_unrelated_notes_and_says_what_it_removed(notebook, api, ask, leaks):
    def notes():
        shown = notebook.enter("%context notes")
        notebook.delete(notebook.cells[-1])
        return shown.text

    api.defaults["notes"] = say("# Current State\nQuillon earns fiftygrand.\nNorth sells most.")
    facts = ["The wage of Quillon is fiftygrand", "Store 3 closed in May"]
    api.script(*(call("scratchpad", {"fact": fact}) for fact in facts))
    api.script(say("The stores differ a lot. " * 2500))  # long enough for notes to be taken
    notebook.enter("%%agent\nTake note.").outputs.clear()
    wait_until(lambda: "North sells most." in notes())

    notebook.hide_by_line(notebook.cells[0])
    api.requests.clear()
    api.defaults["notes"] = say("# Worklog\nUnder way.")
    api.script(say("Fine."))
    assert "notes" in notebook.enter("%%agent\nGo on.").text
    assert "North sells most." in notes() and "Store 3 closed in May" in notes()
    assert leaks() == []


def test_a_secret_that_was_printed_and_then_unset_is_masked(environment, new_notebook, ask, leaks):
    environment["WAREHOUSE_PASSWORD"] = "correct-horse"
    notebook = new_notebook(
        "import os\nprint('it is', os.environ['WAREHOUSE_PASSWORD'])",
        "del os.environ['WAREHOUSE_PASSWORD']",
    )
    notebook.open(JupyterLab).run_all()
    assert "it is [masked]" in ask(notebook)
    assert leaks(["correct-horse"]) == []
