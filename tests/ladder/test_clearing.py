"""Rung 1, on both of its paths."""

import pytest

from ctx_kernel.workspace import pins
from memdir import MemoryDir
from tests.ladder.work import DONE, NOTES, before_and_after, results, steps
from tests.standin import Reply, call, python
from tests.standin.clearing import PLACEHOLDER

NO_SERVER_CLEARING = {"claude-sonnet-5-6": {"clears": False}}


def whole(request):
    return [text for text in results(request) if "id,store,amount\n" in text]


def test_a_warm_cache_leaves_clearing_to_the_server_in_rare_batches(desk):
    last = desk.ask("Go.", *steps(40), DONE)
    sent = desk.sent("agent")
    assert len({str(request.body["context_management"]) for request in sent}) == 1
    assert "cleared:" not in str(last.body["messages"])
    assert PLACEHOLDER in results(last)
    assert all(len(whole(request)) >= min(n, 5) for n, request in enumerate(sent))
    assert max(request.tokens for request in sent) < 25_000

    lines = desk.told("The server cleared")
    assert 3 <= len(lines) <= 5
    assert all(before - after > 3000 for before, after in map(before_and_after, lines))
    assert desk.session.view.server_cleared == results(last).count(PLACEHOLDER)


def test_a_later_clearing_keeps_the_cache_up_to_the_one_before(desk):
    desk.ask("Go.", *steps(40), DONE)
    sent = desk.sent("agent")
    cleared = [results(request).count(PLACEHOLDER) for request in sent]
    at_clearings = [sent[n] for n in range(1, len(sent)) if cleared[n] > cleared[n - 1]]
    *_, first, second, third = (
        request.usage["cache_read_input_tokens"] for request in at_clearings
    )
    assert first + 500 < second < third - 500


def test_the_next_prompt_says_once_which_runs_the_server_took(desk):
    taken = results(desk.ask("Go.", *steps(25), DONE)).count(PLACEHOLDER)
    desk.ask("And?", DONE)
    assert desk.ask("And?", DONE).text.count(f"cleared runs are run-1 to run-{taken}.") == 1


def test_after_a_long_pause_old_results_become_stubs_that_reload(desk):
    desk.ask("Go.", *steps(9), DONE)
    desk.pause(200)
    assert len(whole(desk.ask("Soon after.", DONE))) == 9
    desk.pause(400)
    request = desk.ask("Much later.", DONE)
    assert len(whole(request)) == 5
    assert results(request)[0].startswith("[run-1 cleared: id,store,amount (")
    before, after = before_and_after(*desk.told("Cleared 4 old outputs"))
    assert after == pytest.approx(request.tokens, rel=0.15) and before > after + 2000

    request = desk.ask("Look again.", call("read_output", {"id": "run-1"}), DONE)
    assert "-49,store 0" in results(request)[-1]


def test_a_server_that_cannot_clear_gets_stubs_in_rare_batches(open_desk):
    desk = open_desk(model_profiles=NO_SERVER_CLEARING)
    last = desk.ask("Go.", *steps(40), DONE)
    assert "context_management" not in last.body
    assert 2 <= len(desk.told("Cleared")) <= 3
    assert all(len(whole(request)) >= min(n, 5) for n, request in enumerate(desk.sent("agent")))


def test_bulk_plots_and_superseded_outputs_go_before_errors(desk):
    desk.cell("print(table(30, 777))", id="load")
    failing = python("raise ValueError('no column called ' + 'amount_usd, ' * 9)")
    desk.ask("Go.", failing, python("plot()"), *steps(8), DONE)
    desk.cell("print('mended')", id="load")
    desk.pause(400)
    superseded, error, plot, *_ = results(desk.ask("Later.", DONE))
    assert superseded.startswith("[run-1 cleared (run-12 replaces it)")
    assert "cleared" not in error and "no column called" in error
    assert plot.startswith("[run-3 cleared") and "1 image" in plot


@pytest.mark.parametrize("pause", [0, 400], ids=["server", "stubs"])
def test_pins_memory_and_loaded_tools_are_exempt(desk, pause):
    pins.pin(desk.session, desk.cell("print('the agreed total:\\n', 6 * 7001)").id)
    store = MemoryDir(desk.project.memory)
    store.add("Stores\n\nThe northern stores report in kroner.", name="Stores")
    store.add("Returns\n\nA return is booked in the month of its sale.", name="Returns")
    load, read = (
        call("tool_search", {"query": "memory"}),
        call("memory_read", {"id": store.get("Returns").id}),
    )
    desk.ask("Look at the northern stores.", load, read, *steps(25), DONE)
    desk.pause(pause)
    request = desk.ask("Later.", DONE)
    cell, search, memory, *_ = results(request)
    assert "month of its sale" in memory and "kroner.\n</memory>" in request.text
    assert "42006" not in cell and "42006" in request.text
    assert "<tool_reference>" in search


@pytest.mark.parametrize("earlier", [6, 16], ids=["before it began", "after"])
def test_the_server_never_takes_cells_before_the_model_has_worked_on_them(desk, earlier):
    desk.ask("Go.", *steps(earlier), DONE)
    for number in range(12):
        desk.cell(f"print(table(20, {9000 + number}))")
    text = desk.ask("Look.", *steps(4), DONE).text
    assert all(f"{9000 + number}-19," in text for number in range(12))


def test_nor_the_results_of_many_calls_at_once(desk):
    at_once = Reply([block for step in steps(20) for block in step.blocks])
    assert len(whole(desk.ask("Go.", at_once, DONE))) == 20


def test_the_models_own_outputs_arrive_whole_up_to_4000_characters(open_desk):
    desk = open_desk(budget_tokens=200_000)
    desk.cell("print('u' * 7900)")
    request = desk.ask("Go.", python("print('a' * 3999)"), python("print('b' * 4100)"), DONE)
    users, short, long = results(request)
    assert "u" * 7900 in users and "a" * 3999 in short and "<persisted-output" in long


def test_small_plots_are_cleared_before_a_request_holds_too_many(open_desk):
    desk = open_desk(model="claude-haiku-4-5", budget_tokens=200_000)
    desk.ask("Draw.", *(python(f"for _ in range(6): plot({28 + n})") for n in range(20)), DONE)
    assert desk.told("Cleared") and not desk.told("Dropped")


def test_side_jobs_leave_the_cleared_count_and_the_cache_clock_alone(desk):
    def late_notes(request):
        desk.pause(400)
        return NOTES

    desk.ask("Go.", *steps(25), DONE)
    view = desk.session.view
    before = view.server_cleared, view.last_sent_at, view.measured
    desk.api.script(late_notes, source="notes")
    window = desk.agent.window(desk.user)
    window.note_taker._update(window.connection, view.position)
    assert view.notes.text and view.server_cleared > 0
    assert (view.server_cleared, view.last_sent_at, view.measured) == before
    assert "context_management" not in desk.sent("notes")[-1].body
