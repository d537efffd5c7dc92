"""%rewind, where it meets replays, restarts and background agents."""

from tests.kernels import wait_until
from tests.ladder.work import talk
from tests.standin import python, say
from tests.state.conftest import TABLE
from tests.subagents.helpers import one_step, requests, until_shown


def test_a_rewind_after_a_replay_keeps_the_data_that_was_loaded_since(kernel, turn, project):
    load = "import pandas as pd\ndf = pd.read_csv('sales.csv')"
    (project / "sales.csv").write_text("pay\n1\n1\n")
    kernel.run(load, id="load")
    turn(kernel, "df = df.drop_duplicates()", id="clean")
    (project / "sales.csv").write_text("pay\n7\n7\n8\n")
    kernel.run(load, id="load")
    assert "Replayed" in kernel.run("%%agent\nTask clean.", id="clean").text
    kernel.run("%rewind")
    assert kernel.value("df.pay.tolist()") == "[7, 7, 8]"


def test_run_all_does_not_take_back_the_turn_that_replaced_a_bad_one(api, kernel, turn):
    kernel.run(TABLE, id="load")
    turn(kernel, "total = 0", id="bad")
    kernel.run("%rewind", id="rewind")
    del kernel.cells["bad"]
    turn(kernel, "total = df.pay.sum()", id="good", deleted=["bad"])
    kernel.save()
    for cell in list(kernel.cells.values()):
        kernel.run(cell.source, id=cell.id)
    assert kernel.value("'total' in globals()") == "True"


def test_run_all_does_not_take_back_a_prompt_that_was_reworded(api, kernel, turn):
    kernel.run(TABLE, id="load")
    turn(kernel, "total = 0", id="ask")
    kernel.run("%rewind", id="rewind")
    api.script(python("total = df.pay.sum()"), say("Done."))
    for id, source in {"load": TABLE, "ask": "%%agent\nSum the pay.", "rewind": "%rewind"}.items():
        kernel.run(source, id=id)
    assert kernel.value("'total' in globals()") == "True"


def test_a_rewind_leaves_what_an_earlier_background_agent_brought_back(api, kernel, turn, sent):
    one_step(api, "model = 42", report="The fit is splendid.")
    cell = kernel.run("%%agent --background --bring-back model\nFit it.")
    until_shown(kernel, cell, "splendid")
    turn(kernel, "other = 1", id="unrelated")
    assert kernel.value("model") == "42"
    kernel.run("%rewind")
    told = sent(kernel).text
    assert (kernel.value("'model' in globals()"), "splendid" in told) == ("True", True)


def test_the_model_still_hears_of_a_restart_after_a_rewind(start, turn, sent):
    kernel = start()
    kernel.run(TABLE)
    turn(kernel, "n = 1", id="first")
    kernel.save()
    kernel.kill()
    again = start()
    assert "was restarted" in sent(again).text
    again.run("%rewind")
    assert "was restarted" in sent(again, "And now?").text


def test_a_rewind_cell_acts_again_if_it_is_run_twice_in_a_row(kernel, turn):
    turn(kernel, "a = 1", id="a")
    kernel.run("%rewind", id="rewind")
    turn(kernel, "b = 1", id="b")
    assert "run it again" in kernel.run("%rewind", id="rewind").text
    assert "Took back turn-2" in kernel.run("%rewind", id="rewind").text


def test_a_table_that_the_user_has_rebound_comes_back_if_they_agree(kernel, turn):
    kernel.run(f"{TABLE}\ndf")  # so Out holds it
    turn(kernel, "df.drop_duplicates('age', inplace=True)")
    kernel.run("df = df.sort_values('pay')")
    kernel.run("%rewind", answers=["y"])
    assert kernel.value("len(df)") == "4"


def test_what_an_earlier_answer_in_the_same_cell_changed_is_named(api, kernel, turn):
    turn(kernel, "first = 1", id="ask")
    turn(kernel, "second = 1", id="ask", answers=["anew"])
    assert "Not restored: what turn-1 changed" in kernel.run("%rewind").text


def test_a_rewind_after_a_delegated_cell_takes_back_no_other_turn_unasked(api, kernel, turn):
    turn(kernel, "kept = 1")
    one_step(api, "model = 42")
    kernel.run("%%agent --background --bring-back model\nFit it.")
    kernel.run("%context tasks wait")
    assert "%rewind turn-1" in kernel.run("%rewind", fails=True).error
    assert "Not restored: task-1" in kernel.run("%rewind turn-1").text


def test_the_note_taker_hears_of_a_rewind_and_not_of_its_turn(api, kernel, turn):
    turn(kernel, answer="Dropped every row of Quillon.")
    kernel.run("%rewind")
    api.script(talk(11_000))
    kernel.run("%agent And then?")
    [request] = wait_until(lambda: requests(api, "notes"))
    assert "took back turn-1" in request.text and "Quillon" not in request.text


def test_a_saved_rewind_does_not_act_again_in_a_new_session(kernel, turn):
    turn(kernel, "total = 0", id="bad")
    kernel.run("%rewind", id="rewind")
    kernel.save()
    kernel.run("%context new", id="new")
    turn(kernel, "total = 1", id="good")
    kernel.run("%rewind", id="rewind")
    assert kernel.value("globals().get('total')") == "1"
    kernel.run("%rewind", id="rewind")
    assert kernel.value("globals().get('total')") == "None"
