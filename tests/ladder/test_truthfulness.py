"""What the model is told is so, and marks say what it was really sent."""

import pytest

from ctx_kernel.context.view import View
from ctx_kernel.frontend import reports
from ctx_kernel.frontend.sidebar import outputs
from ctx_kernel.journal import records as r
from ctx_kernel.recordings.store import RecordingStore
from ctx_kernel.workspace import pins
from ctx_kernel.workspace.tools.registry import Tool
from ctx_kernel.workspace.turn import Plugin
from tests.ladder.work import DONE, results, steps, talk
from tests.standin import call, python, say

FALSE = say("The total is 918,273.")
PROSE = "The stores differ a lot.\n" * 320


def mark(desk, run):
    return outputs.state(desk.session)["outputs"][run.id]


@pytest.mark.parametrize("origin", ["markdown", "user", "saved"])
def test_a_long_source_that_was_cut_is_not_marked_whole_or_simply_pinned(desk, origin):
    run = desk.session.record_run(origin, "cell", PROSE + "The end.", [])
    short = desk.session.record_run(origin, "other", "The start.", [])
    assert "The end." not in desk.ask("Look.", DONE).text
    assert (mark(desk, run)["state"], mark(desk, short)["state"]) == ("previewed", "whole")
    part = "only a part of its 8,008 characters"
    assert part in mark(desk, run)["lacks"] and part in pins.pin(desk.session, run.id)
    assert part in mark(desk, run)["lacks"] and part in reports.overview(desk.session)
    assert "part" not in pins.pin(desk.session, short.id)


def test_reading_only_the_end_of_a_long_cell_does_not_make_it_whole(desk):
    run = desk.session.record_run("markdown", "cell", PROSE, [])
    desk.ask("Look.", call("read_output", {"id": run.id, "offset": 7000}), DONE)
    assert mark(desk, run)["state"] == "previewed"


def test_a_steps_long_code_is_whole_in_its_call_and_cut_in_a_pin(desk):
    desk.ask("Go.", python("x = 1\n" * 900), DONE)
    run = desk.session.view.runs["run-1"]
    assert mark(desk, run)["state"] == "whole" and "only a part" in pins.pin(desk.session, run.id)


def test_a_pin_follows_an_edit_to_a_markdown_cell(desk):
    old = desk.session.record_run("markdown", "cell", "Amounts are in cents.", [])
    pins.pin(desk.session, old.id)
    new = desk.session.record_run("markdown", "cell", "Amounts are in euros.", [])
    pins.follow_reruns(desk.session, RecordingStore(desk.session))
    assert list(desk.session.view.pins) == [new.id]


def test_a_draft_leaves_with_the_next_prompt_and_what_came_before_stays_cached(desk):
    desk.ask("Look.", *steps(4), talk(5000))
    served = desk.ask(
        "The total?", FALSE, python("print(len(range(42_000)))"), say("It is 42,000.")
    )
    drafted = desk.sent("agent")[-3]
    request = desk.ask("Next.", DONE)
    assert "918,273" in served.text and "918,273" not in request.text and "42,000" in request.text
    assert request.usage["cache_read_input_tokens"] >= drafted.tokens - 10
    assert not desk.told("Warning")


def test_a_rewrite_keeps_only_a_draft_that_is_still_being_corrected(desk):
    desk.ask("The total?", *steps(8), FALSE, say("The total is 564,738."), DONE)
    session = desk.session
    ended = next(n for n, x in enumerate(session.records) if isinstance(x, r.TurnEnded))
    [draft] = View.of(session.records[:ended]).swept().drafts()
    assert "564,738" in draft.content[0]["text"]
    desk.compact("--micro")
    assert not session.view.drafts()


def test_a_cleared_result_does_not_ask_for_the_call_to_be_made_again(desk):
    class Mail(Plugin):
        def tools(self, user):
            return [Tool("send", "Send the mail.", lambda context: "Sent. " * 20, {}, core=True)]

    desk.workspace.plugins.append(Mail())
    desk.ask("Go.", call("send", {}), call("no_such_tool", {}), DONE)
    desk.session.record(r.Cleared([result.call for result in desk.session.view.results()]))
    sent, failed = results(desk.ask("Next.", DONE))
    assert "cleared" in sent and "again" not in sent + failed and sent != failed


def test_variables_that_were_made_again_after_a_restart_are_not_called_gone(desk):
    desk.cell("sales = [1, 2]", "cell")
    desk.ask("Look.", DONE)
    desk.restart()
    desk.cell("sales = [1, 2]", "cell")
    since = desk.ask("Next.", DONE).text.partition("was restarted")[2]
    assert "sales: list" in since and "gone" not in since.lower()


def test_the_model_hears_when_a_notice_no_longer_applies(desk):
    desk.session.brief("out of date", "turn-1 is out of date.")
    desk.ask("Look.", DONE)
    desk.session.brief("out of date", "")
    assert '"out of date" no longer applies' in desk.ask("Next.", *steps(7), DONE).text
    desk.compact("--micro")
    assert not [x for x in desk.session.view.items if getattr(x, "topic", "") == "out of date"]


def test_a_repeat_is_sent_in_full_once_its_original_has_left_the_view(desk):
    for _ in range(2):
        desk.cell("print('Store ' + 'three leads.')", "cell")
        desk.ask("Look.", DONE)
    desk.compact("--snip 1 1")
    desk.cell("print('Store ' + 'three leads.')", "cell")
    assert "Store three leads." in desk.ask("Look.", DONE).text


def test_a_compaction_lists_no_function_that_was_never_defined(desk):
    desk.cell("1 / 0\ndef never(): pass")
    desk.cell("def net(gross): pass")
    desk.ask("Look.", talk(9000))
    desk.compact("--full")
    text = desk.ask("Next.", DONE).text
    assert "net(gross)" in text and "never(" not in text
