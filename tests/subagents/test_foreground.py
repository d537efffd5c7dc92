"""A child in the user's own kernel."""

from tests.standin import call, python, say
from tests.subagents.helpers import delegate, last, requests, run_of

LINES = "for n in range({0}, {0} + 2000): print(f'row {{n:06}}', 'x' * 39)"  # 100 KB


def test_a_child_works_in_the_users_kernel_and_only_its_report_comes_back(api, kernel):
    kernel.run("price = 21\nprint('seen by the ' + 'parent only')")
    delegate(
        api, python("total = price * 2\nprint('de' + 'tail', total)"), say("It is 42 (run-1).")
    )
    cell = kernel.run("%%agent work it out")

    assert kernel.value("total") == "42"
    assert "task-1, step 1" in cell.text and "detail" in cell.text and "new: total" in cell.text
    assert "It is 42 (step 1)." in last(api, "agent").text
    assert "detail" not in last(api, "agent").text
    assert "parent only" not in last(api, "subagent").text
    assert "detail" in kernel.run("%context tasks transcript task-1").text
    row = next(row for row in kernel.run("%context sent").text.splitlines() if "subagent" in row)
    assert "You are a sub-agent" in kernel.run(f"%context sent {row.split()[0]}").text
    assert "agent" in [tool["name"] for tool in last(api, "agent").body["tools"]]
    assert "agent" not in [tool["name"] for tool in last(api, "subagent").body["tools"]]


def test_a_report_has_its_sums_worked_out_and_the_parent_may_quote_them(api, kernel):
    kernel.run("sold = [1250, 3750]")
    report = say("North has {{1250 / (1250 + 3750):.1%}}, or 77.7 a day.")
    delegate(api, python("print(*sold)"), report, then="North has 25.0%.")
    cell = kernel.run("%%agent What share?")
    told = last(api, "agent").results[-1]["content"][0]["text"]
    assert "North has 25.0%," in told and "Not traced: 77.7" in told and "{{" not in cell.text


def test_a_child_gets_the_standing_instructions_with_what_was_said_since(api, kernel, stored):
    kernel.run("%context rules add Leave out Zanzibar.", id="rule")
    kernel.run("%context rules add Count in dozens.")
    kernel.run("%context rules drop 2")
    delegate(api, say("Finished."))
    kernel.run("%%agent Take the islands in again, and add it all up.")
    told = last(api, "subagent").text
    assert told.index("Leave out Zanzibar.") < told.index("Take the islands in again")
    assert "dozens" not in told

    kernel.run("# ctx: private\npass", id="rule")
    kernel.run("%context")
    assert "Zanzibar" not in stored()


def test_a_child_that_reads_500_kb_adds_under_2000_tokens(api, kernel):
    steps = [python(LINES.format(2000 * n)) for n in range(5)]
    steps += [call("read_output", {"id": f"run-{n}", "limit": 32000}) for n in (1, 2, 3)]
    delegate(api, *steps, say("Row #123456 holds a large sum. " * 2000 + "The very end."))
    cell = kernel.run("%%agent read it all")

    first, *_, final = requests(api, "agent")
    print(f"parent +{final.tokens - first.tokens}, child {last(api, 'subagent').tokens}")
    assert final.tokens - first.tokens < 2000
    assert last(api, "subagent").tokens > 20_000

    api.script(
        *(call("search_history", {"query": q}) for q in ("row 007777", "very end")), say(".")
    )
    kernel.run("%%agent and the rest?")
    assert f"{run_of(cell)}, offset" in last(api, "agent").text
    assert "row 007776" in last(api, "agent").text and "The very end." in last(api, "agent").text


def test_a_child_compacts_its_own_history(api, start):
    kernel = start(budget_tokens=8000)
    steps = [python(f"{n}", text=f"Thought {n}. " + "word " * 700) for n in range(12)]
    delegate(api, *steps, say("Finished."))
    kernel.run("%%agent go")

    assert "The work so far." in last(api, "subagent").text
    assert "You are a sub-agent" in last(api, "subagent").text
    assert "The work so far." not in last(api, "agent").text
    assert "Finished." in last(api, "agent").text


def test_each_step_of_a_foreground_child_is_approved(api, start):
    kernel = start(approval="ask")
    delegate(api, python("a = 1"), python("b = 2"), say("Finished."))
    kernel.run("%%agent go", answers=["y", "y", "y", "n"])  # consent, the launch, two steps
    assert kernel.value("'a' in globals(), 'b' in globals()") == "(True, False)"


def test_a_failed_child_is_an_error_that_the_parent_can_act_on(api, start):
    kernel = start(max_steps=3)
    delegate(api, python("1"), python("2"), python("3"))
    kernel.run("%%agent go")
    assert last(api, "agent").results[0]["is_error"]
    assert "Stopped after 3 steps" in last(api, "agent").text


def test_a_childs_cost_is_on_the_bill_and_stops_the_turn(api, start):
    kernel = start(max_cost_usd=0.1)
    delegate(api, *(python(f"{n}", text="word " * 3000) for n in range(20)))
    cell = kernel.run("%%agent go", fails=True)

    assert "max_cost_usd" in cell.error and 1 < len(requests(api, "subagent")) < 10
    bill = kernel.run("%context").text
    assert "subagent" in bill and f"${api.cost():.2f}" in bill


def test_an_interrupt_cancels_the_child_and_the_conversation_goes_on(api, kernel):
    delegate(api, python("import time\nprint('as' + 'leep', flush=True)\ntime.sleep(500)"))
    cell = kernel.finish(kernel.send("%%agent go"), until="asleep")
    kernel.interrupt()
    assert kernel.finish(cell).error == "KeyboardInterrupt"

    kernel.run("%%agent what happened?")
    assert "task-1 ended: cancelled" in last(api, "agent").text


def test_cwd_holds_only_for_the_child_and_the_list_outlives_a_compaction(api, kernel, project):
    (project / "données").mkdir()
    steps = python("open('out.txt', 'w').close()"), call("shell", {"command": "mv out.txt b"})
    delegate(api, *steps, say("Finished."), cwd="données", then="word " * 3000)
    kernel.run("%%agent go")
    assert (project / "données" / "b").exists()
    assert kernel.value("__import__('os').getcwd()") == repr(str(project))

    kernel.run("%compact --full")
    api.script(say("Yes."))
    kernel.run("%%agent still there?")
    assert "Sub-agents:\ntask-1 · done" in last(api, "agent").text


def test_forgetting_a_tasks_run_erases_its_journal(api, kernel, project):
    delegate(api, python("print('sens' + 'itive')"), say("It is sensitive."))
    cell = kernel.run("%%agent go")
    kernel.run(f"%context forget {run_of(cell)}")

    files = [path for path in (project / ".ctx").rglob("*") if path.is_file()]
    assert files and not [path for path in files if b"sensitive" in path.read_bytes()]
    assert "erased" in kernel.run("%context tasks transcript", fails=True).error


def test_forgetting_a_cell_erases_what_a_child_was_told_of_its_variables(api, kernel, project):
    kernel.run("import pandas\ntable = pandas.DataFrame({'diagnosis': [1]})")
    delegate(api, say("Finished."))
    kernel.run("%%agent go")
    assert "diagnosis" in last(api, "subagent").text
    kernel.run("%context forget run-1")

    files = [path for path in (project / ".ctx").rglob("*") if path.is_file()]
    assert files and not [path for path in files if b"diagnosis" in path.read_bytes()]
