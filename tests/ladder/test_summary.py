"""Rung 5, and undoing it."""

import re

import pytest

from ctx_kernel.errors import CtxError
from tests.ladder.work import DONE, before_and_after, fill, results, steps, talk
from tests.standin import Fault, call, python, say
from tests.standin.script import invalid

SUMMARY = say("<analysis>An inventory.</analysis>\n<summary>March is low.</summary>")
AT_ONCE = {"retry-after": "0"}


@pytest.fixture
def desk(desk):
    desk.ask("Draw it.", python("plot()"), say("We agreed on the median."))
    for _ in range(5):
        desk.ask("Go on.", talk(3000))
    return desk


def test_the_summary_stays_and_neither_its_prompt_nor_its_analysis_does(desk):
    desk.api.script(SUMMARY, source="compact")
    before, after = before_and_after(desk.compact("the March figures"))
    task = desk.sent("compact")[0].seen[-1]["content"][-1]["text"]
    assert re.findall(r"^(\d)\. ", task, re.MULTILINE) == list("123456789")
    assert "the March figures" in task and "reasoning" not in task

    request = desk.ask("Next.", DONE)
    assert "March is low." in request.text and "We agreed" not in request.text
    assert "inventory" not in request.text and "no tool call" not in request.text
    assert after == pytest.approx(request.tokens, rel=0.25) and before > 3 * after


def test_a_warm_cache_is_reused(desk):
    desk.compact("--full")
    [request] = desk.sent("compact")
    assert request.usage["cache_read_input_tokens"] > 0.75 * request.tokens


def test_with_a_cold_cache_it_reads_plain_text(desk):
    desk.pause(400)
    desk.compact("--full")
    [request] = desk.sent("compact")
    assert "[image]" in request.text and "base64" not in str(request.body)
    assert "tools" not in request.body


def test_a_call_from_the_summariser_is_never_run(desk):
    desk.api.script(python("ran = True"), SUMMARY, source="compact")
    assert desk.compact("--full").startswith("Compacted to a summary")
    assert "ran" not in desk.kernel.names
    assert "ran = True" not in desk.ask("Next.", DONE).text


@pytest.mark.parametrize(
    "failure",
    [
        Fault.status(429, "rate_limit_error", "Slow down", AT_ONCE),
        say("<summary>March is", stop_reason="max_tokens"),
        say("<summary>No.</summary>", stop_reason="refusal"),
        say("<analysis>Only this.</analysis>"),
    ],
)
def test_a_failed_compaction_changes_nothing(desk, failure):
    desk.api.defaults["compact"] = failure
    before = desk.session.request()
    with pytest.raises(CtxError):
        desk.compact("--full")
    assert desk.session.request() == before
    desk.restart()
    assert desk.session.request() == before


def test_too_long_a_request_loses_its_oldest_rounds_by_the_reported_gap(desk):
    desk.pause(400)
    desk.api.window = 12_000
    desk.compact("--full")
    refused, accepted = desk.sent("compact")
    assert (refused.status, accepted.status) == (400, 200)
    assert 8000 < accepted.tokens <= 12_000 and "Draw it." not in accepted.text


def test_with_no_gap_reported_it_loses_a_fifth_three_times_at_most(desk):
    desk.pause(400)
    desk.api.defaults["compact"] = invalid("litellm.ContextWindowExceededError")
    with pytest.raises(CtxError, match="too long to summarise"):
        desk.compact("--full")
    parts = [len(re.findall("<(?:user|notice|agent)>", x.text)) for x in desk.sent("compact")]
    assert parts[1:] == [count - count // 5 for count in parts[:3]]


def test_an_earlier_summary_stands_in_for_the_rounds_that_are_dropped(desk):
    desk.api.script(SUMMARY, source="compact")
    desk.compact("--full")
    for _ in range(5):
        desk.ask("Go on.", talk(3000))
    desk.pause(400)
    desk.api.window = 10_000
    desk.compact("--full")
    assert "left out.]\nMarch is low." in desk.sent("compact")[-1].text


def test_compacting_again_costs_nothing(desk):
    desk.compact()
    assert desk.compact().startswith("Left as it is")
    assert len(desk.sent("compact")) == 1


def test_what_the_summary_forgot_can_be_found(desk):
    desk.compact("--full")
    request = desk.ask("What did we agree?", call("search_history", {"query": "agreed"}), DONE)
    assert "We agreed on the median." in results(request)[-1]


def test_undo_keeps_later_turns_and_outlives_a_restart(desk):
    desk.api.script(SUMMARY, source="compact")
    desk.compact("--full")
    desk.ask("A later question.", *steps(1), DONE)
    before, after = before_and_after(desk.compact("--undo"))
    desk.restart()
    text = desk.ask("Next.", DONE).text
    assert "We agreed" in text and "A later question." in text and "March is low." not in text
    assert after > before


def test_undo_is_refused_when_it_would_not_fit(desk):
    fill(desk, until="Compacted")
    with pytest.raises(CtxError, match="Nothing is lost"):
        desk.compact("--undo")


def test_a_refused_summary_is_asked_for_in_other_words_and_no_history_is_dropped(desk):
    for _ in range(3):
        desk.ask("Go on.", talk(2000))
    desk.api.script(say("", stop_reason="refusal"), say("- March is low."), source="compact")
    assert desk.compact("--full").startswith("Compacted to a summary")
    refused, second = desk.sent("compact")
    assert "analysis>" not in refused.text and "nine parts" in refused.text
    assert "nine parts" not in second.text
    assert "March is low" in desk.ask("And?", DONE).text
