"""Rung 6: when compaction starts by itself, and the breaker that stops it."""

import pytest

from ctx_kernel.context.sizes import Sizes
from ctx_kernel.workspace.tools.registry import Tool
from ctx_kernel.workspace.turn import Plugin
from tests.ladder.work import DONE, NOTES, before_and_after, fill, steps, talk
from tests.standin import python, say
from tests.standin.script import invalid

BROKEN = invalid("This key may not summarise")
FALLBACK = "Dropped the oldest steps"


def test_the_sizes_at_the_default_budget():
    sizes = Sizes(200_000)
    assert (sizes.threshold, sizes.clear_batch) == (167_000, 40_000)
    assert sizes.inline_chars >= 4000


def test_the_budget_is_never_more_than_the_window(open_desk):
    for window, budget in ((1_000_000, 200_000), (50_000, 50_000)):
        desk = open_desk(window, budget_tokens=200_000)
        desk.ask("Hello.", DONE)
        assert desk.session.view.profile.budget == budget


def test_it_starts_at_the_threshold_straight_after_the_reply_that_crossed_it(desk):
    fill(desk, until="Compacted to a summary")
    before, _ = before_and_after(*desk.told("Compacted"))
    assert 33_400 < before < 33_400 + 3500
    assert desk.session.size() < 10_000


def test_it_starts_in_the_middle_of_a_turn_which_carries_on(desk):
    wordy = [python(f"x = {n}", "the stores differ a lot " * 600) for n in range(12)]
    request = desk.ask("Work through every store.", *wordy, DONE)
    assert desk.told("Compacted") and "Work through every store." in request.text
    assert max(request.tokens for request in desk.sent("agent")) < 34_000


def test_it_starts_before_a_send_when_the_users_cells_fill_the_window(desk):
    desk.ask("Go.", talk(31_000))
    assert not desk.told("Compacted")
    for number in range(5):
        desk.cell(f"print(table(100, {number}))")
    assert desk.ask("Look.", DONE).tokens < 33_400 and desk.told("Compacted")


def test_three_failures_open_the_breaker_and_the_session_lives_on(desk):
    desk.api.defaults["compact"] = BROKEN
    desk.ask("Never drop the table of refunds.", DONE)
    for _ in range(4):
        fill(desk, until=FALLBACK, tokens=5000)
    assert len(desk.sent("compact")) == len(desk.told("The summary failed")) == 3
    assert len(desk.told("`%context retry` starts it again")) == 1
    assert "Never drop the table of refunds." in desk.ask("Next.", DONE).text
    assert max(request.tokens for request in desk.sent("agent")) <= 36_000


@pytest.mark.parametrize("cure", ["%compact", "restart"])
def test_what_closes_the_breaker(desk, cure):
    desk.api.script(*[BROKEN] * 3, source="compact")
    fill(desk, until="has stopped", tokens=5000)
    desk.ask("Go on.", talk(8000))
    desk.restart() if cure == "restart" else desk.compact()
    fill(desk, until="Compacted to a summary", tokens=5000)


def test_failures_that_are_not_in_a_row_do_not_open_it(desk):
    good = desk.api.defaults["compact"]
    desk.api.script(BROKEN, BROKEN, good, BROKEN, BROKEN, good, source="compact")
    for _ in range(2):
        fill(desk, until="Compacted to a summary", tokens=5000)
    assert not desk.told("has stopped")


def test_freeing_too_little_is_a_failure(open_desk):
    class Wordy(Plugin):
        def tools(self, user):
            return [Tool("wordy", "the stores differ a lot " * 4900, print, {}, core=True)]

    desk = open_desk()
    desk.workspace.plugins.append(Wordy())
    for _ in range(12):
        desk.ask("Go on.", talk(2000))
    assert len(desk.told("freed too little")) == len(desk.sent("compact")) == 3
    assert desk.told(FALLBACK) and not desk.told("Compacted")


def test_the_fallback_keeps_the_last_summary(desk):
    desk.api.script(say("<summary>March is low.</summary>"), source="compact")
    desk.api.defaults["compact"] = BROKEN
    fill(desk, until=FALLBACK, tokens=5000)
    assert "March is low." in desk.ask("Next.", DONE).text


def test_a_side_job_that_overflows_compacts_nothing(desk):
    desk.api.defaults["notes"] = invalid("prompt is too long: 9000 tokens > 8000 maximum")
    desk.ask("Go.", talk(12_000))
    assert desk.sent("notes") and not desk.sent("compact") and not desk.told("tokens")


def test_a_local_model_with_a_window_of_8k_works_through_a_long_session(open_desk):
    desk = open_desk(8192, "llama")
    desk.api.defaults["notes"] = NOTES
    for number in range(15):
        desk.cell(f"print(table(400, {number}))")
        last = desk.ask(f"Always check store {number}.", *steps(3), talk(200))
    assert {request.status for request in desk.api.requests} == {200}
    assert all(f"Always check store {number}." in last.text for number in range(15))
    assert desk.told("Compacted from") and not desk.told("failed")
    assert desk.told("Warning") == desk.told("has a window of only 8,192 tokens")
