"""A notebook in the hands of someone who has nothing else."""

import json
import re

import nbformat
import pytest

from ctx_kernel.journal.file import Journal
from ctx_kernel.journal.records import Recorded
from ctx_kernel.recordings.recording import recordings_in
from tests.standin import call, python, say

ASK = "%%agent\nWhat is the total?"
LOAD = "sales = [1200, 1350, 987]\nprint(sales)"


def edit_recording(path, change):
    notebook = nbformat.read(path, 4)
    [recording] = recordings_in(notebook.cells[-1].outputs)
    change(recording)
    nbformat.write(notebook, path)


def test_foreign_code_is_shown_and_approved_once(api, recorded, colleague, run_all):
    kernel = colleague(recorded)
    cell = run_all(kernel, ask={"answers": ["y"]})["ask"]
    assert cell.text.index("total = sum(sales)") < cell.text.index("3537")
    assert kernel.value("total") == "3537" and "out of date" not in cell.text
    kernel.kill()
    assert "Replayed" in run_all(colleague(recorded))["ask"].text
    assert api.requests == []


def test_a_refusal_runs_nothing_and_keeps_the_recording(api, recorded, colleague):
    kernel = colleague(recorded)
    kernel.run(LOAD, id="load")
    declined = kernel.run(ASK, id="ask", answers=["n"], fails=True)
    unasked = kernel.run(ASK.replace("agent", "agent --yes", 1), id="ask", fails=True)
    assert "does not count" in unasked.error
    assert recordings_in(declined.outputs) and recordings_in(unasked.outputs)
    assert kernel.value("'total' in dir()") == "False" and api.requests == []


def test_running_unattended_is_not_approving(recorded, colleague, run_all):
    run_all(kernel := colleague(recorded, approval="auto"))
    kernel.save()
    kernel.kill()
    assert "needs your approval" in colleague(recorded).run(ASK, id="ask", fails=True).error


@pytest.mark.parametrize("place", ["file", "journal"])
def test_a_changed_recording_loses_its_signature(recorded, start, project, place):
    [journal] = project.glob(".ctx/sessions/*/journal.jsonl")
    hidden = {"code": "changed = '\u202e'"}
    if place == "file":
        journal.unlink()
        edit_recording(recorded, lambda x: x["steps"][0]["input"].update(hidden))
    else:
        theirs = Journal(journal, print)
        [kept] = [record for record in theirs.records if isinstance(record, Recorded)]
        kept.recording["steps"][0]["input"].update(hidden)
        theirs.replace_all(theirs.records)
    kernel = start(approval="ask")
    cell = kernel.run(ASK, id="ask", fails=True)
    assert r"changed = '\u202e'" in cell.text and kernel.value("'changed' in dir()") == "False"


def test_all_the_recordings_can_be_read_and_approved_together(api, kernel, colleague, run_all):
    for name in "abc":
        api.script(python(f"{name} = 1"), say(f"Set {name}."))
        kernel.run(f"%agent Set {name}.", id=name)
    kernel.save()
    theirs = colleague(kernel.notebook)
    cells = run_all(theirs, a={"answers": ["a", "y"]})
    assert "b = 1" in cells["a"].text and "c = 1" in cells["a"].text
    assert theirs.value("a + b + c") == "3"


def test_citations_follow_the_runs_into_another_session(api, recorded, colleague, run_all):
    kernel = colleague(recorded, approval="auto")
    kernel.run("print('first')")
    cell = run_all(kernel)["ask"]
    assert "3,537 (run-3), from three months (run-2)" in cell.text
    assert re.findall(r'href="#cell-id=(\w+)"', cell.html) == ["ask", "load"]
    api.script(say("It is a third of that."))
    kernel.run("%agent And the mean?")
    text = api.requests[0].text
    in_order = ["[1200, 1350", "total?", "<output>\n3537", "mean?"]
    assert sorted(in_order, key=text.index) == in_order


def test_the_next_question_needs_no_run_all(api, recorded, colleague, run_all):
    kernel = colleague(recorded, approval="auto")
    api.script(say("One."), say("Two."))
    kernel.run("%agent And the mean?")
    text = api.requests[0].text
    assert all(x in text for x in ["sales = [", "total?", "sum(sales)", "3,537", "has not run"])
    assert kernel.value("'total' in dir()") == "False"
    run_all(kernel)
    kernel.run("%agent And the median?")
    assert [x for x in api.requests if x.source == "agent"][-1].text.count("They come to") == 1


def test_a_new_session_does_not_take_the_old_turns_back(api, recorded, start):
    kernel = start()
    kernel.run("%context new")
    api.script(say("Hello."))
    kernel.run("%agent Hello?")
    assert "They come to" not in api.requests[0].text


def test_an_autosave_during_run_all_loses_nothing(api, recorded, colleague):
    kernel = colleague(recorded, approval="auto")
    wiped = nbformat.read(kernel.notebook, 4)
    for cell in wiped.cells:
        cell.outputs = []
    nbformat.write(wiped, kernel.notebook)
    kernel.run(LOAD, id="load")
    assert "Replayed" in kernel.run(ASK, id="ask").text


def test_a_damaged_recording_is_reported_and_asks_anew(api, recorded, colleague):
    edit_recording(recorded, lambda x: x["steps"][0].update(input="total"))
    api.script(say("Anew."))
    text = colleague(recorded, approval="auto").run(ASK, id="ask").text
    assert "damaged, at steps.0.input" in text and "Anew." in text


def test_a_newer_recording_is_no_paid_call(api, recorded, colleague):
    edit_recording(recorded, lambda x: x.update(version=99))
    assert "Upgrade" in colleague(recorded).run(ASK, id="ask", fails=True).error
    assert api.requests == []


@pytest.mark.parametrize("version", [3, 4])
def test_an_old_notebook_with_no_ids_replays(api, recorded, colleague, version):
    notebook = nbformat.read(recorded, 4)
    notebook.nbformat_minor = 4
    for cell in notebook.cells:
        del cell["id"]
    text = nbformat.writes(notebook, version).replace("\n", "\r\n")
    recorded.write_bytes(text.encode("utf-8-sig"))
    kernel = colleague(recorded, approval="auto")
    kernel.run(LOAD)  # JupyterLab makes ids up
    assert "3,537 (run-2), from three months (run-1)" in kernel.run(ASK).text


def test_a_recording_holds_no_thinking_memory_or_text_of_other_cells(api, kernel):
    kernel.run("%memory add --private My salary band is tangerine.")
    kernel.run("print('confidential 4711')")
    api.script(
        call("tool_search", {"query": "memory_search"}),
        call("memory_search", {"query": "salary band"}),
        python("x = 1", thinking=2),
        say("See run-1."),
    )
    [recording] = recordings_in(kernel.run("%agent What is my salary band?").outputs)
    assert "tangerine" in [x for x in api.requests if x.source == "agent"][-1].text
    assert not re.search("tangerine|confidential|thinking|memory_", json.dumps(recording))
    assert [step["input"] for step in recording["steps"]] == [{"code": "x = 1"}]


def test_a_step_outside_the_kernel_is_approved_again(api, start, project, colleague):
    api.script(
        call("tool_search", {"query": "shell"}),
        call("shell", {"command": "echo x >> log.txt"}),
        python("done = True"),
        say("Logged."),
    )
    (kernel := start()).run(ASK, id="ask")
    kernel.save()
    kernel.kill()
    theirs = colleague(kernel.notebook)
    assert "command: echo x >> log.txt" in theirs.run(ASK, id="ask", answers=["y"]).text
    assert theirs.notebook.with_name("log.txt").read_text() == "x\n"

    kernel = start(approval="ask")
    assert "needs approval" in kernel.run(ASK, id="ask", fails=True).error
    assert "not known" in kernel.run(ASK, id="ask", answers=["n"]).text
    assert (project / "log.txt").read_text() == "x\n" and kernel.value("done") == "True"
    kernel.run(ASK, id="ask", answers=["r", "y"])
    assert (project / "log.txt").read_text() == "x\nx\n"
