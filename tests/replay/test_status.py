"""An answer is current, out of date or not known, whatever it was shown."""

import json

import nbformat
import pytest

from ctx_kernel.answers.status import HISTORY
from ctx_kernel.recordings.recording import recordings_in
from tests.replay.tour import TOUR
from tests.standin import call, python, say
from tests.tools.test_web import page, serve  # noqa: F401

OLD, UNKNOWN = "This answer is out of date", "It is not known whether"
LOAD = "import pandas as pd\ndf = pd.DataFrame({{'x': [{0}] * {0}}})\nlimit = {0}"
INSPECT = call("inspect_variable", {"name": "df"})
READ = call("read_file", {"path": "limits.txt"})
SOURCES = {  # the prompt, the model's calls and its answer
    "inspect": ("How high?", [INSPECT], "It is 125."),
    "inspect, then change": ("How high?", [INSPECT, python("df = df[:0]")], "It was high."),
    "read": ("How high?", [READ], "It is high."),
    "grep": ("How high is the limit?", [call("grep", {"pattern": "limit"})], "The limit is 125."),
    "glob": ("What is there?", [call("glob", {"pattern": "*"})], "A small file."),
    "attached variable": ("How high is @df?", [], "It is high."),
    "attached file": ("How high is @limits.txt?", [], "It is high."),
    "shape": ("How many rows?", [], "There are 125 rows."),
    "small value": ("Is limit above 100?", [], "Yes."),
    "changed shape": ("Drop one.", [python("df = df[1:]")], "124 rows are left."),
}


def load(kernel, value):
    kernel.notebook.with_name("limits.txt").write_text(f"limit of Vexmoor: {value}")
    kernel.run(LOAD.format(value), id="load")


def ask(api, kernel, source):
    prompt, calls, answer = SOURCES[source]
    load(kernel, 125)
    api.script(*calls, say(answer))
    api.defaults["agent"] = say(answer)  # in case the check of its figures sends it back
    return kernel.run(f"%%agent\n{prompt}", id="ask")


def is_current(cell):
    return OLD not in cell.text and UNKNOWN not in cell.text


@pytest.mark.parametrize("source", SOURCES)
def test_whatever_the_model_was_shown_is_compared(api, kernel, colleague, source):
    cell = ask(api, kernel, source)
    assert is_current(cell) and "Vexmoor" not in json.dumps(recordings_in(cell.outputs))
    kernel.save()
    load(kernel, 9490)
    kernel.run("%context")
    assert cell.outputs[0].data["text/plain"].startswith(OLD)

    api.requests.clear()
    theirs = colleague(kernel.notebook, approval="auto")
    load(theirs, 125)
    assert is_current(theirs.run(cell.source, id="ask"))
    load(theirs, 9490)
    replayed = theirs.run(cell.source, id="ask")
    assert OLD in replayed.text and "Vexmoor" not in str(replayed.outputs)
    load(theirs, 125)
    assert is_current(theirs.run(cell.source, id="ask")) and api.requests == []


def test_a_look_needs_no_approval_and_a_file_that_is_gone_is_not_known(api, kernel, colleague, cli):
    cell = ask(api, kernel, "read")
    kernel.save()
    theirs = colleague(kernel.notebook)
    assert theirs.run(cell.source, id="ask").text.count(UNKNOWN) == 1
    theirs.save()
    cli("export", theirs.notebook, "-o", script := theirs.notebook.with_suffix(".py"))
    assert script.read_text().count(UNKNOWN) == 1
    api.script(say("Noted."))
    theirs.run("%agent --yes Go on.")
    assert UNKNOWN in [x for x in api.requests if x.source == "agent"][-1].text


@pytest.mark.parametrize("answer", ["It is 125 (run-2).", "It holds for Vexmoor."])
def test_a_later_answer_rests_on_an_earlier_look_also_after_a_restart(api, start, answer):
    ask(api, kernel := start(), "read")
    api.script(say(answer))
    kernel.run("%agent Exactly?", id="again")
    kernel.kill()
    load(kernel := start(), 9490)
    assert OLD in kernel.run("%agent Exactly?", id="again").text


def test_a_file_that_the_turn_itself_changed_is_no_difference(api, kernel):
    load(kernel, 125)
    api.script(READ, python("open('limits.txt', 'w').write('none')"), say("Cleared."))
    assert is_current(kernel.run("%agent Clear it.", id="ask"))
    assert is_current(kernel.run("%agent Clear it.", id="ask"))


def test_a_web_page_is_not_known_once_it_is_replayed(api, kernel, serve):  # noqa: F811
    url = serve({"/": page("text/plain", b"It is sunny.")}).url
    api.script(call("fetch", {"url": url}), say("It is there."))
    assert is_current(kernel.run("%agent Look it up.", id="ask"))
    replayed = kernel.run("%agent Look it up.", id="ask")
    assert UNKNOWN in replayed.text and "web page" in replayed.text


def test_a_step_that_is_declined_in_a_replay_is_not_known(api, start):
    kernel = start(approval="ask")
    api.script(call("shell", {"command": "echo 125"}), say("It is 125."))
    kernel.run("%agent How high?", id="ask", answers=["y", "y"])
    assert UNKNOWN in kernel.run("%agent How high?", id="ask", answers=["r", "n"]).text
    assert is_current(kernel.run("%agent How high?", id="ask", answers=["r", "y"]))


def test_the_warning_is_above_the_answer_and_every_figure_is_struck(api, kernel):
    kernel.run("print(1250, 7)", id="load")
    api.script(say("In 2024 it was 1,250 (run-1).\n\n| shop | sold |\n|-|-|\n| north | 7 |"))
    cell = kernel.run("%agent How many?", id="ask")
    kernel.run("print(900, 8)", id="load")
    kernel.run("%context")
    [html] = [x.data["text/html"] for x in cell.outputs if recordings_in([x])]
    struck = [part.partition(">")[2].partition("<")[0] for part in html.split("line-through")[1:]]
    assert html.index(OLD) < html.index("In 2024") and struck == ["1,250", "7"]
    kernel.run("print(1250, 7)", id="load")
    kernel.run("%context")
    assert is_current(cell) and "line-through" not in cell.html


def test_a_replay_that_stops_leaves_its_answer_out_of_date(api, kernel):
    kernel.run("rates = {'a': 2}", id="load")
    api.script(python("print(rates['a'])"), say("Two."))
    kernel.run("%agent How high?", id="ask")
    kernel.run("rates = {}", id="load")
    assert OLD in kernel.run("%agent How high?", id="ask", fails=True).text


def test_the_tour_s_exercise(cli, project):
    tour = nbformat.read(TOUR / "tour.ipynb", 4)
    tour.cells[1].source = tour.cells[1].source.replace("employment()", "employment()[:100]")
    nbformat.write(tour, path := project / "tour.ipynb")
    cli("run", "--yes", path)
    shown = {cell.id: str(cell.get("outputs")) for cell in nbformat.read(path, 4).cells}
    assert OLD in shown["recovery"] and OLD in shown["behind"] and OLD not in shown["march"]


@pytest.mark.parametrize("steps", [[python("print(limit * 3)")], []])
def test_only_a_comparison_may_quote_an_outdated_answer(api, kernel, steps):
    kernel.run("limit = 125", id="load")
    api.script(python("print(limit * 3)"), say("It is 375 (run-2)."))
    kernel.run("%%agent\nThrice the limit?", id="first")
    kernel.run("limit = 250", id="load")
    answer = say("It was 375 (run-2)." + " Now it is 750 (run-4)." * len(steps))
    api.script(*steps, *[answer] * (1 if steps else 3))  # With no new figure, it is sent back.
    second = kernel.run("%%agent\nAnd now?", id="second")
    assert (OLD in second.text, HISTORY in second.text) == (not steps, bool(steps))

    kernel.run("limit = 500", id="load")
    kernel.run("%context")
    assert OLD in second.text


def test_a_step_that_follows_the_run_of_a_cell_is_replayed_and_compared(api, kernel):
    kernel.run("limit = 125", id="load")
    kernel.run("twice = 2 * limit", id="double")
    steps = python("print(old_name)"), call("run_cell", {"cell": "In[2]"}), python("print(twice)")
    api.script(*steps, say("It is 250."))
    kernel.run("%%agent\nTwice the limit?", id="ask")
    assert is_current(kernel.run("%%agent\nTwice the limit?", id="ask"))

    kernel.run("limit = 300", id="load")
    kernel.run("twice = 2 * limit", id="double")
    replayed = kernel.run("%%agent\nTwice the limit?", id="ask")
    assert OLD in replayed.text and "600" in replayed.text
