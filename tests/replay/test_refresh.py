"""Next month: the recorded code runs on new data, and only what has moved is paid for."""

import threading

import nbformat
import papermill
import pytest
from nbformat.v4 import new_code_cell

from ctx_kernel import markup
from ctx_kernel.recordings.recording import parse, recordings_in
from tests.definitions import people
from tests.kernels import PATIENCE, wait_until
from tests.sidebar.page import Page
from tests.standin import python, say

LOAD = "import json\nsales = json.load(open(f'{month}.json'))"
TOTAL = "total = sum(sales['amounts'])\nprint('total', total)"
SHARE = "print('largest share', round(max(sales['amounts']) / total, 3))"
SHOPS = "print('shops', len(sales['shops']) * 11)"
JANUARY = '{"amounts": [1200, 1350, 987], "shops": ["a", "b"]}'
FEBRUARY = '{"amounts": [1400, 1350, 1111], "shops": ["a", "b"]}'
NEW_TOTAL, NEW_SHARE = say("They come to 3,861."), say("The largest makes up {{0.363:.1%}}.")


@pytest.fixture
def asked(api, start, project):
    """A kernel that has answered three questions. The second builds on the first's step."""
    (project / "jan.json").write_text(JANUARY)
    kernel = start()
    kernel.run("month = 'jan'", id="month", tags=["parameters"])
    kernel.run(LOAD, id="load")
    api.script(python(TOTAL, "January first."), say("They come to 3,537 (run-3)."))
    kernel.run("%%agent\nWhat is the total?", id="total")
    api.script(python(SHARE), say("The largest makes up 38.2% (run-4) of 3,537 (run-3)."))
    kernel.run("%%agent\nAnd the largest share?", id="share")
    api.script(python(SHOPS), say("There are 22 shops (run-5)."))
    kernel.run("%%agent\nHow many shops?", id="shops")
    kernel.save()
    return kernel


@pytest.fixture
def notebook(api, asked):
    asked.kill()
    api.requests.clear()
    return asked.notebook


def cells_of(path):
    return {cell.id: cell for cell in nbformat.read(path, 4).cells}


def recording_of(cell):
    [written] = recordings_in(cell.outputs)
    return parse(written)


def labelled(cell, kind):
    bundles = (output.get("data", {}) for output in cell.outputs)
    return [x for x in bundles if any(label.kind == kind for label in markup.labels_of(x))]


def is_current(path):
    return not any(
        labelled(x, "out of date") + labelled(x, "warning") for x in cells_of(path).values()
    )


def test_each_answer_that_moved_costs_one_request_and_the_others_none(api, notebook, cli):
    before = cells_of(notebook)
    notebook.with_name("jan.json").write_text(FEBRUARY)
    api.script(NEW_TOTAL, NEW_SHARE)
    said = cli("run", "--refresh", notebook)

    first, second = api.requests
    assert "total 3861" in first.text and "largest share 0.363" in second.text
    cells = cells_of(notebook)
    total = recording_of(cells["total"])
    assert (total.prompt, total.answer) == ("What is the total?", "They come to 3,861.")
    assert [(x.code, x.said) for x in total.steps] == [(TOTAL, "")]
    assert recording_of(cells["shops"]) == recording_of(before["shops"])
    [moved] = labelled(cells["total"], "comparison")
    assert "<mark>3,537</mark>" in moved["text/html"] and "<mark>3,861</mark>" in moved["text/html"]
    assert "3,537" in said and "3,861" in said and "22 shops" not in said
    assert is_current(notebook)

    cli("run", "--refresh", notebook)
    assert len(api.requests) == 2 and is_current(notebook)

    notebook.with_name("jan.json").write_text(JANUARY)  # The new recordings compare too.
    assert "cells 3, 4" in cli("run", notebook) and len(api.requests) == 2


def test_a_rewrite_runs_no_new_code(api, notebook, cli):
    notebook.with_name("jan.json").write_text(FEBRUARY)
    api.script(python("open('ran.txt', 'w').close()"), NEW_TOTAL, NEW_SHARE)
    cli("run", "--refresh", "--yes", notebook)
    assert not notebook.with_name("ran.txt").exists()
    assert [x.code for x in recording_of(cells_of(notebook)["total"]).steps] == [TOTAL]


def test_a_step_that_fails_is_mended_only_with_approval(api, notebook, start, cli, environment):
    environment["CTX_KERNEL_APPROVAL"] = "ask"
    api.script(say("Hello."))
    start(notebook.with_name("other.ipynb")).run("%agent Hello.", answers=["y"])  # the consent
    api.requests.clear()
    notebook.with_name("jan.json").write_text(JANUARY.replace("shops", "stores"))
    as_it_was, mended = notebook.read_bytes(), SHOPS.replace("['shops']", "['stores']")
    api.script(python(mended))
    said = cli("run", "--refresh", notebook, fails=True)
    assert "--yes" in said and len(api.requests) == 1 and notebook.read_bytes() == as_it_was

    api.requests.clear()
    api.script(python(mended), say("There are 22 shops. The key is now `stores`."))
    cli("run", "--refresh", "--yes", notebook)
    assert "KeyError" in api.requests[0].text
    assert [x.code for x in recording_of(cells_of(notebook)["shops"]).steps] == [mended]
    api.requests.clear()
    cli("run", notebook)
    assert api.requests == [] and is_current(notebook)


def test_a_refresh_that_is_cut_short_loses_neither_old_answers_nor_new(api, notebook, cli):
    notebook.with_name("jan.json").write_text(FEBRUARY)
    whole = nbformat.read(notebook, 4)
    whole.cells.insert(3, new_code_cell("import os\nif os.path.exists('stop'): os._exit(1)"))
    nbformat.write(whole, notebook)
    as_it_was = notebook.read_bytes()
    notebook.with_name("stop").touch()
    api.script(NEW_TOTAL)
    cli("run", "--refresh", notebook, fails=True)
    assert notebook.read_bytes() == as_it_was

    notebook.with_name("stop").unlink()
    api.script(NEW_SHARE)
    said = cli("run", "--refresh", notebook)
    assert len(api.requests) == 2 and is_current(notebook)
    assert all(figure in said for figure in ("3,537", "3,861", "38.2%", "36.3%"))


def test_parameters_are_set_by_us_or_by_papermill(api, notebook, cli):
    notebook.with_name("feb.json").write_text(FEBRUARY)
    copy = notebook.with_name("february.ipynb")
    papermill.execute_notebook(
        notebook, copy, {"month": "feb"}, prepare_only=True, kernel_name="ctx", language="python"
    )
    api.script(NEW_TOTAL, NEW_SHARE)
    cli("run", "--refresh", copy)
    assert "3,861" in recording_of(cells_of(copy)["total"]).answer and is_current(copy)

    cli("run", notebook)  # The original still has January's answers.
    assert "3,537" in recording_of(cells_of(notebook)["total"]).answer and is_current(notebook)

    api.script(NEW_TOTAL, NEW_SHARE)
    cli("run", "--refresh", "-p", "month", "feb", notebook)
    assert "3,861" in recording_of(cells_of(notebook)["total"]).answer and is_current(notebook)
    api.script(say("They come to 3,537."), say("The largest makes up 38.2%."))
    cli("run", "--refresh", "-p", "month", "jan", notebook)
    assert len(cells_of(notebook)) == 6 and len(api.requests) == 6 and is_current(notebook)
    assert "name" in cli("run", "-p", "a; b", "1", notebook, fails=True)


def test_the_button_refreshes_once_and_an_interrupt_leaves_the_old_answer(api, asked, run_all):
    asked.notebook.with_name("jan.json").write_text(FEBRUARY)
    page = Page(asked)
    page.request("refresh")
    asked.run(LOAD, id="load")
    released = threading.Event()
    api.script(lambda request: released.wait(PATIENCE) and NEW_TOTAL)
    count = len(api.requests)
    cell = asked.send("%%agent\nWhat is the total?", id="total", stdin=True)
    wait_until(lambda: any("up to date" in x.text for x in api.requests[count:]))
    asked.interrupt()
    asked.finish(cell)
    released.set()
    assert "3,537" in recording_of(cell).answer and labelled(cell, "out of date")

    page.request("refresh")
    api.script(NEW_TOTAL, NEW_SHARE)
    cells = run_all(asked, **{name: {"answers": []} for name in ("total", "share", "shops")})
    assert "3,861" in recording_of(cells["total"]).answer
    assert not any(labelled(cell, "out of date") for cell in cells.values())
    assert asked.run("%%agent\nWhat is the total?", id="total", answers=["skip"]).questions
    page.close()


def test_an_answer_on_private_data_is_not_rewritten_and_the_rest_go_on(
    api, start, project, cli, environment
):
    environment["CTX_KERNEL_APPROVAL"] = "ask"
    (project / "pay.json").write_text("[5100, 6200]")
    kernel = start()
    kernel.run("# ctx: private\nimport json\npay = json.load(open('pay.json'))")
    kernel.run("print(sum(pay))")
    api.script(say("It is 11,300 (run-1)."))
    kernel.run("%%agent\nWhat is the payroll?", id="pay", answers=["y", "y"])
    kernel.run("open('end.txt', 'a').write('.')")
    kernel.save()
    kernel.kill()
    api.requests.clear()
    (project / "pay.json").write_text("[5100, 7777]")
    cli("run", "--refresh", kernel.notebook)
    assert api.requests == [] and (project / "end.txt").read_text() == ".."
    cell = cells_of(kernel.notebook)["pay"]
    assert "11,300" in recording_of(cell).answer and labelled(cell, "out of date")


def test_a_colleague_refreshes_a_copy_once_they_have_approved_its_code(
    api, notebook, colleague, run_all
):
    kernel = colleague(notebook)
    kernel.notebook.with_name("jan.json").write_text(FEBRUARY)
    (page := Page(kernel)).request("refresh")
    api.script(NEW_TOTAL, NEW_SHARE)
    yes = {"answers": ["y"]}
    cells = run_all(kernel, total={"answers": ["y", "y"]}, share=yes, shops=yes)
    page.close()
    assert "3,861" in recording_of(cells["total"]).answer and len(api.requests) == 2
    assert not any(labelled(x, "out of date") + labelled(x, "warning") for x in cells.values())


GIVING_UP = {
    "at once": [say("The file is empty.")],
    "after a look": [python("print(len(sales) + 41)"), say("It has only 41 bytes.")],
    "after a failure": [python(TOTAL), say("It still fails.")],
    "with no result": [python("total = sales.get('amounts')\nprint(total)"), say("It is empty.")],
    "with a zero": [python("total = len(sales)\nprint(total)"), say("The file has 0 rows.")],
}


@pytest.mark.parametrize("how", GIVING_UP)
def test_a_mend_that_gives_up_leaves_the_recorded_steps_for_the_next_refresh(
    api, start, project, cli, how
):
    (data := project / "jan.json").write_text(JANUARY)
    (kernel := start()).run(f"month = 'jan'\n{LOAD}")
    api.script(python(TOTAL), say("They come to 3,537 (run-2)."))
    before = recording_of(kernel.run("%%agent\nWhat is the total?", id="total"))
    api.script(say("That is 3,537 (run-2)."))
    kernel.run("%%agent\nSay it again.", id="again")
    kernel.save()
    kernel.kill()
    api.requests.clear()

    data.write_text("{}")
    api.script(*GIVING_UP[how])
    said = cli("run", "--refresh", "--yes", kernel.notebook)
    cell = cells_of(kernel.notebook)["total"]
    assert recording_of(cell) == before and labelled(cell, "out of date")
    assert "cells 2, 3" in said and len(api.requests) == len(GIVING_UP[how])
    assert ("The file is empty." in str(cell.outputs)) == (how == "at once")

    data.write_text(FEBRUARY)
    api.script(NEW_TOTAL, NEW_TOTAL)
    cli("run", "--refresh", kernel.notebook)
    after = recording_of(cells_of(kernel.notebook)["total"])
    assert [x.code for x in after.steps] == [TOTAL] and "3,861" in after.answer
    assert is_current(kernel.notebook)


@pytest.mark.parametrize(
    "code", ["age >= 60", "<<<<<<< HEAD\nage >= 60\n=======\nage >= 65\n>>>>>>> main"]
)
def test_nothing_is_paid_until_a_shared_definition_is_settled_and_approved(
    api, start, project, cli, environment, code
):
    (kernel := start()).run(people.LOAD)
    for line in ("define senior(df) = age >= 55", "share senior"):
        kernel.run(f"%context rules {line}", id="gone")
    del kernel.cells["gone"]
    people.compute(api, kernel, id="count")
    kernel.save()
    kernel.kill()
    api.requests.clear()
    [file] = (project / "agent-memory").glob("senior*")
    text = file.read_text()
    file.write_text(text.replace("age >= 55", code))
    environment["CTX_KERNEL_APPROVAL"] = "ask"
    cli("run", "--refresh", kernel.notebook)
    cell = cells_of(kernel.notebook)["count"]
    assert api.requests == [] and labelled(cell, "out of date")
    assert "Not refreshed, because the definition of senior" in str(cell.outputs)

    file.write_text(text.replace("age >= 55", "age >= 60"))
    api.script(say("There are 2."))
    cli("run", "--refresh", "--yes", kernel.notebook)
    assert len(api.requests) == 1 and is_current(kernel.notebook)


SUMMARIES = {  # Each has the cells whose answers it follows.
    "The total is healthy, and the shops are few.": {"total", "shops"},
    "There are 22 shops (run-5). The total is healthy.": {"total", "shops"},
    "There are 22 shops (run-5).": {"shops"},
    "Carry on.": {"shops"},
}


@pytest.mark.parametrize("summary", SUMMARIES)
def test_an_answer_with_no_steps_rests_on_those_that_it_sums_up(api, asked, summary):
    api.script(say(summary))
    grounds = recording_of(asked.run("%%agent\nSum up.")).grounds
    steps = {"total": "run-3", "share": "run-4", "shops": "run-5"}
    assert {x for x, run in steps.items() if run in [y.run for y in grounds]} == SUMMARIES[summary]


def test_a_summary_is_rewritten_whenever_the_answers_under_it_are(api, asked, cli):
    api.script(say("The total is low."))
    asked.run("%%agent\nSum up.", id="summary")
    asked.save()
    asked.kill()
    asked.notebook.with_name("jan.json").write_text(FEBRUARY)
    api.script(NEW_TOTAL, NEW_SHARE, say("It is high."))
    cli("run", "--refresh", asked.notebook)
    assert recording_of(cells_of(asked.notebook)["summary"]).answer == "It is high."
    assert is_current(asked.notebook)
    asked.notebook.with_name("jan.json").write_text(JANUARY)
    assert "cells 3, 4, 6" in cli("run", asked.notebook)
