"""Restart and Run All, in one's own project."""

import json
import shutil

import nbformat
import pytest

from tests.standin import Fault, call, python, say

ASK = "%%agent\nWhat is the total?"
LOAD = "sales = [1200, 1350, 987]\nprint(sales)"


def sent(api):
    return json.dumps([x for x in api.requests if x.source == "agent"][-1].body["messages"])


def test_a_fresh_kernel_runs_the_code_and_shows_the_answer(api, recorded, start, run_all):
    kernel = start(approval="ask")  # the user's own recording needs none
    cell = run_all(kernel)["ask"]
    assert kernel.value("total") == "3537"
    assert "Adding up." in cell.text and "Replayed, with no model call" in cell.text
    assert "They come to 3,537 (run-4), from three months (run-3)." in cell.text
    assert "out of date" not in cell.text
    assert api.requests == []


@pytest.mark.parametrize("lost", ["file", "journal"])
def test_either_the_journal_or_the_file_is_enough(api, recorded, start, project, lost):
    if lost == "file":
        notebook = nbformat.read(recorded, 4)
        for cell in notebook.cells:
            cell.outputs.clear()
        nbformat.write(notebook, recorded)
    else:
        shutil.rmtree(project / ".ctx")
    kernel = start(approval="ask")
    kernel.run(LOAD, id="load")
    assert "3,537" in kernel.run(ASK, id="ask").text
    assert api.requests == []


def test_the_conversation_goes_on_with_no_turn_doubled(api, recorded, start, run_all):
    run_all(start()), run_all(kernel := start())
    api.script(say("It is a third of that."))
    assert "turn 2" in kernel.run("%agent And the mean?").text
    assert sent(api).count("What is the total?") == sent(api).count("They come to") == 1
    assert "turn-1 has been run again" in sent(api)


def test_what_asks_the_model(api, recorded, start):
    kernel = start()
    for source, id in [
        (ASK + " In euros.", "ask"),
        (ASK, "a-new-cell"),
        (ASK.replace("agent", "agent --model claude-haiku-5-5", 1), "ask"),
        (ASK.replace("agent", "agent --fresh", 1), "ask"),
    ]:
        api.script(say(answer := f"Anew, after {len(api.requests)} requests."))
        assert answer in kernel.run(source, id=id).text, source


def test_yes_and_line_endings_do_not_change_the_question(api, recorded, start):
    kernel = start()
    kernel.run(LOAD, id="load")
    assert "Replayed" in kernel.run("%%agent --yes\r\nWhat is the total?\r\n\r\n", id="ask").text


def test_a_new_try_that_was_interrupted_leaves_the_old_answer(api, recorded, start, run_all):
    kernel = start()
    api.script(Fault.stall("Let me see"))
    cell = kernel.send(ASK.replace("agent", "agent --fresh", 1), id="ask")
    kernel.finish(cell, until="Let me see")  # all of it shows, though the stream has stalled
    kernel.interrupt()
    kernel.finish(cell)
    kernel.kill()
    assert "This is the earlier one" in cell.text
    assert "Replayed" in run_all(start())["ask"].text


def test_a_cell_that_has_run_asks_what_is_meant(api, kernel):
    kernel.run("count = 0")
    api.script(python("count += 1"), say("First."))
    kernel.run(ASK, id="ask")
    skipped = kernel.run(ASK, id="ask", answers=["what?", "S"])
    assert "Skipped" in skipped.text and "First." in skipped.text and kernel.value("count") == "1"
    kernel.run(ASK, id="ask", answers=["r"])
    kernel.run(ASK, id="ask")  # with no stdin
    assert kernel.value("count") == "3"
    api.script(say("Second."))
    assert "Second." in kernel.run(ASK, id="ask", answers=["anew"]).text
    assert "Second." in kernel.run(ASK, id="ask", answers=["replay"]).text


def test_a_choice_for_all_holds_for_one_pass(api, kernel):
    for name in "ab":
        api.script(say(f"About {name}."))
        kernel.run(f"%agent {name}?", id=name)
    kernel.run("%agent a?", id="a", answers=["skip all"])
    assert "Skipped" in kernel.run("%agent b?", id="b", answers=[]).text
    assert "Replayed" in kernel.run("%agent a?", id="a", answers=["r"]).text


def test_a_step_may_raise_as_it_did_and_a_new_error_stops(api, start):
    kernel = start()
    kernel.run("rates = {'a': 2}", id="load")
    api.script(python("n = 5\nrates['b']"), python("m = n * rates['a']"), say("Ten."))
    kernel.run(ASK, id="ask")
    kernel.save()
    kernel.kill()

    kernel = start()
    kernel.run("rates = {'a': 2}", id="load")
    assert "out of date" not in kernel.run(ASK, id="ask").text
    assert kernel.value("m") == "10"
    kernel.run("rates = {}", id="load")
    cell = kernel.run(ASK, id="ask", fails=True)
    assert "KeyError: 'a'" in cell.error and "--fresh" in cell.error
    assert "ctx_kernel_recording" in str(cell.outputs)  # it is not lost with the old outputs


def test_a_different_output_is_shown_and_outdates_the_answer(api, recorded, start):
    kernel = start()
    kernel.run(LOAD.replace("987", "1000"), id="load")
    text = kernel.run(ASK, id="ask").text
    assert "-3537\n+3550" in text and "-[1200, 1350, 987]\n+[1200, 1350, 1000]" in text
    assert "out of date" in text and "3,537" in text
    api.script(say("Noted."))
    kernel.run("%agent Go on.")
    assert "turn-1: run-4, run-3 gave another result" in sent(api)


def test_addresses_and_timings_are_no_difference(api, kernel):
    api.script(python("%time x = sum(range(9999))\nprint(object())"), say("Done."))
    kernel.run(ASK, id="ask")
    kernel.run("kept = [object() for _ in range(99)]")
    assert "out of date" not in kernel.run(ASK, id="ask").text


def test_a_plot_of_other_data_is_a_difference(api, kernel):
    draw = "from PIL import Image\ndisplay(Image.new('L', (9, 9), shade))"
    kernel.run("shade = 0")
    api.script(python(draw), say("It is black."))
    kernel.run(ASK, id="ask")
    assert "out of date" not in kernel.run(ASK, id="ask").text
    kernel.run("shade = 255")
    assert "draws another plot" in kernel.run(ASK, id="ask").text


def test_a_declined_step_is_not_replayed(api, start):
    kernel = start(approval="ask")
    api.script(python("a = 1"), python("b = 2"), call("python", {}), say("Done."))
    kernel.run(ASK, id="ask", answers=["y", "n", "y"])
    kernel.kill()
    kernel = start(approval="ask")
    kernel.run(ASK, id="ask")
    assert kernel.value("'a' in dir(), 'b' in dir()") == "(False, True)"


def test_a_plan_is_shown_again_and_never_run(api, kernel):
    api.script(python("a = 1"), say("That sets a."))
    kernel.run("%agent --plan Set a.", id="ask")
    text = kernel.run("%agent --plan Set a.", id="ask").text
    assert "a = 1" in text and "Replayed" in text and kernel.value("'a' in dir()") == "False"


def test_approval_plan_runs_no_recording(api, recorded, start, run_all):
    kernel = start(approval="plan")
    assert "Not replayed" in run_all(kernel)["ask"].text
    assert kernel.value("'total' in dir()") == "False" and api.requests == []


def test_each_question_of_a_loop_has_its_own_recording(api, start):
    loop = "got = []\nfor _ in 'ab':\n    %agent Add one."
    api.script(python("got.append(1)"), say("One."), python("got.append(2)"), say("Two."))
    (kernel := start()).run(loop, id="loop")
    kernel.kill()
    (kernel := start()).run(loop, id="loop")
    assert kernel.value("got") == "[1, 2]"


def test_a_step_with_a_credential_is_not_recorded(api, kernel):
    api.script(python("url = 'postgres://me:hunter22@db/sales'"), say("Set."), say("Anew."))
    cell = kernel.run(ASK, id="ask")
    assert "Not recorded" in cell.text and "ctx_kernel_recording" not in str(cell.outputs)
    assert "Anew." in kernel.run(ASK, id="ask").text


def test_erasing_a_step_erases_its_recording(api, recorded, start, run_all, project):
    kernel = start()
    run_all(kernel)
    kernel.run("%context forget run-2\n%context forget run-4")
    [journal] = project.glob(".ctx/sessions/*/journal.jsonl")
    assert "sum(sales)" not in journal.read_text()
    api.script(say("Anew."))
    assert "Anew." in kernel.run(ASK, id="ask").text


def test_compact_and_memory_add_repeat_harmlessly(api, start, run_all, project):
    kernel = start()
    kernel.run("%memory add Amounts are in cents.", id="memory")
    for name in "abcd":
        api.script(python(f"print('{name} ' * 3000)"), say(f"About {name}."))
        kernel.run(f"%agent {name}?", id=name)
        if name == "c":
            assert "Compacted" in kernel.run("%compact --full", id="compact").text
    kernel.run("%compact --snip 4 4", id="snip")
    kernel.run("%compact --undo", id="undo")
    kernel.save()
    kernel.kill()
    api.requests.clear()
    memories = sorted(project.glob("agent-memory/*.md"))

    kernel = start()
    for _ in range(2):
        cells = run_all(kernel)
        assert all("Done already" in cells[id].text for id in ("compact", "snip", "undo"))
    assert api.requests == [] and sorted(project.glob("agent-memory/*.md")) == memories
    assert "Snipped" in kernel.run("%compact --snip 4 4", id="snip").text
