"""Choosing by expected cost, and changing course when the server is not as assumed."""

import json
import threading

import pytest

from ctx_kernel.agent import keep_warm
from ctx_kernel.cli import live
from ctx_kernel.cli.findings import Missing
from ctx_kernel.context.bill import Bill
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend import reports
from ctx_kernel.journal import records as r
from tests.kernels import wait_until
from tests.ladder.desk import erase_run
from tests.ladder.work import DONE, NOTES, results, steps, talk
from tests.standin import say
from tests.standin.cache import BreakpointCache, ForgetfulCache, NoCache, OneLifeCache
from tests.standin.flavours import Anthropic, Sliding
from tests.standin.script import Violation

EARLY = "Compacted from the session notes to lower the bill"


def server(**differences):
    return type("Different", (Anthropic,), differences)()


def asks_for_an_hour(request):
    return '"ttl": "1h"' in json.dumps(request.body)


def chat(desk, pauses, tokens=1000):
    for pause in pauses:
        desk.pause(pause)
        last = desk.ask("And then?", talk(tokens))
    return last


@pytest.fixture
def roomy(open_desk):
    def roomy(**options):
        desk = open_desk(**{"budget_tokens": 200_000} | options)
        desk.api.defaults |= {"notes": NOTES, "warm": say("OK", thinking=0)}
        return desk

    return roomy


# The cache's life.


def test_pauses_buy_an_hour_which_is_billed_as_such_and_survives_a_restart(roomy):
    desk = roomy()
    assert not asks_for_an_hour(chat(desk, [0], tokens=6000))
    chat(desk, [600] * 3)
    desk.restart()
    last = chat(desk, [600])
    assert asks_for_an_hour(last) and last.usage["cache_read_input_tokens"] > 7000
    assert Bill.of(desk.session.records).cost_usd == pytest.approx(desk.api.cost())
    sent = [n for n, x in enumerate(desk.session.records) if isinstance(x, r.Sent) and not x.stored]
    rebuilt = [json.dumps(desk.session.request_at(n)) for n in sent]
    assert ["1h" in x for x in rebuilt] == list(map(asks_for_an_hour, desk.sent("agent")))


@pytest.mark.parametrize("pause", [60, 7200])
def test_an_hour_is_not_bought_for_pauses_that_it_would_not_change(roomy, pause):
    desk = roomy()
    chat(desk, [pause] * 5)
    assert not any(map(asks_for_an_hour, desk.sent("agent")))


def test_it_goes_back_to_five_minutes_when_the_pace_picks_up(roomy):
    desk = roomy()
    assert asks_for_an_hour(chat(desk, [0, 600, 600, 600]))
    assert not asks_for_an_hour(chat(desk, [10] * 4, tokens=5000))


# Compacting early.


def long_talk(desk):
    desk.ask("Amounts are in cents.", *steps(2), DONE)
    chat(desk, [10] * 6, tokens=5000)
    answer = say("Its answer. " + "It is long. " * 1500)
    desk.ask("The turn before.", *steps(1, rows=7), answer)


def test_a_compaction_waits_until_it_pays_and_keeps_the_turn_before(roomy):
    desk = roomy()
    long_talk(desk)
    assert not desk.told("Compacted")  # a few requests have not paid for a rewrite
    before = desk.session.size()
    desk.pause(7200)
    request = desk.ask("Go on.", DONE)
    assert len(desk.told(EARLY)) == 1 and request.tokens < before - 20_000
    for words in ("Amounts are in cents.", "The turn before.", "-6,store 6", "Its answer."):
        assert words in request.text


def test_with_a_warm_cache_many_requests_pay_for_one_but_only_at_a_prompt(roomy):
    desk = roomy()
    long_talk(desk)
    desk.ask("Work.", *steps(20, rows=1), DONE)
    assert not desk.told("Compacted")
    desk.ask("Go on.", DONE)
    assert desk.told(EARLY)


def test_a_compaction_takes_the_place_of_a_clearing_that_the_server_is_about_to_make(roomy):
    desk = roomy()
    for _ in range(7):
        desk.pause(600)
        desk.ask("Go on.", *steps(6, rows=130), talk(3000))
    assert desk.told(EARLY) and not desk.told("The server cleared")


def test_an_undo_is_respected(roomy):
    desk = roomy()
    long_talk(desk)
    chat(desk, [7200])
    desk.compact("--undo")
    assert chat(desk, [7200, 7200]).tokens > 30_000 and len(desk.told(EARLY)) == 1


@pytest.mark.parametrize(
    "settings",
    [{"compact_early": False}, {"model_profiles": {"claude-sonnet-5-6": {"caches": False}}}],
    ids=["turned off", "no prompt cache"],
)
def test_otherwise_the_view_is_left_until_it_is_full(roomy, settings):
    desk = roomy(**settings)
    long_talk(desk)
    assert chat(desk, [7200]).tokens > 30_000 and not desk.told("Compacted")


def test_where_the_server_cannot_clear_a_batch_goes_once_that_pays(roomy):
    desk = roomy(model_profiles={"claude-sonnet-5-6": {"clears": False}})
    desk.ask("Go.", *steps(40), DONE)
    assert len(desk.told("from view to lower the bill")) == 1


# Servers that are not as assumed.


def test_clearing_that_slides_is_taken_over(open_desk):
    sliding = open_desk(flavour=Sliding())
    last = sliding.ask("Go.", *steps(40), DONE)
    assert len(sliding.told("a few at a time")) == 1 and "context_management" not in last.body
    assert len(sliding.told("The server cleared")) == 2


def test_a_server_that_does_not_clear_is_taken_over(open_desk):
    desk = open_desk(flavour=server(edited=lambda self, prompt: (prompt, [])))
    last = desk.ask("Go.", *steps(35), DONE)
    assert len(desk.told("and does not")) == 1 and "cleared:" in results(last)[0]


def test_the_users_settings_win_over_what_is_seen(open_desk):
    desk = open_desk(flavour=Sliding(), model_profiles={"claude-sonnet-5-6": {"clears": True}})
    assert "context_management" in desk.ask("Go.", *steps(25), DONE).body
    assert not desk.told("Warning")


@pytest.mark.parametrize(
    ("cache", "words", "still_asks"),
    [(ForgetfulCache, "never reads", False), (NoCache, "reports no use", True)],
)
def test_a_cache_that_is_never_read_is_reported_once(roomy, cache, words, still_asks):
    desk = roomy(flavour=server(cache=cache))
    last = chat(desk, [10] * 10, tokens=2000)
    assert len(desk.told(words)) == 1
    assert ("cache_control" in str(last.body)) == still_asks


class BilledButNotKept(BreakpointCache):
    def _is_live(self, prefix, now):
        return super()._is_live(prefix, now) and now - self._entries[prefix.key][1] < 300


def no_ttl(prompt):
    if '"ttl"' in json.dumps(prompt.body):
        raise Violation("system.0.cache_control.ephemeral.ttl: Extra inputs are not permitted")


@pytest.mark.parametrize("cache", [OneLifeCache, BilledButNotKept])
def test_an_hour_that_is_not_kept_is_given_up(roomy, cache):
    desk = roomy(flavour=server(cache=cache))
    chat(desk, [0], tokens=6000)
    assert not asks_for_an_hour(chat(desk, [600] * 7))
    assert len(desk.told("for an hour when asked")) == 1


def test_an_hour_that_is_refused_costs_no_turn(roomy):
    desk = roomy(flavour=server(rules=(*Anthropic.rules, no_ttl)))
    assert chat(desk, [600] * 5).status == 200
    assert sum(map(asks_for_an_hour, desk.sent("agent"))) == 1
    desk.api.violations.pop()


@pytest.mark.parametrize(
    ("flavour", "noted"),
    [
        (Anthropic(), []),
        (Sliding(), ["Clearing in batches"]),
        (server(cache=OneLifeCache), ["Cache for an hour"]),
        (server(cache=ForgetfulCache), ["Cache renewal"]),
    ],
)
def test_doctor_live_tests_the_assumptions(roomy, flavour, noted):
    desk, found = roomy(flavour=flavour), []
    desk.api.defaults["agent"] = DONE
    with live.conversation(desk.settings) as conversation:
        checks = conversation.checks()
        with pytest.raises(CtxError):  # this model does not look, but it has now been reached
            checks["Tools"]()
        checks["Server clearing"]()
        for name in ("Clearing in batches", "Cache renewal", "Cache for an hour"):
            try:
                checks[name]()
            except Missing:
                found.append(name)
    assert found == noted


# Keeping the cache warm.


@pytest.fixture
def away(monkeypatch):
    """Let a pause go by, in steps after each of which a renewal is due."""
    monkeypatch.setattr(keep_warm, "POLL_SECONDS", 0.005)

    def away(desk, times, seconds=275):
        for _ in range(times):
            done = len(keep_warm.renewals(desk.session.records))
            desk.pause(seconds)
            wait_until(
                lambda done=done: (
                    len(keep_warm.renewals(desk.session.records)) > done
                    or not any("keep warm" in thread.name for thread in threading.enumerate())
                )
            )

    return away


def test_nothing_is_spent_during_a_pause_unless_asked_for(roomy, away):
    desk = roomy()
    chat(desk, [0])
    away(desk, 2)
    assert not desk.sent("warm")


def test_a_cache_that_is_kept_warm_is_read_and_shows_on_the_bill(roomy, away):
    desk = roomy(keep_warm_minutes=15)
    first = chat(desk, [0])
    away(desk, 3)
    last = chat(desk, [100])
    assert last.usage["cache_read_input_tokens"] > first.tokens - 10 and "Wait." not in last.text
    assert desk.told("Kept the prompt cache warm with 3 requests: $0.0")
    assert reports.requests(desk.session.records).count(" warm ") == 3
    assert Bill.of(desk.session.records).cost_usd == pytest.approx(desk.api.cost())


@pytest.mark.parametrize(
    ("settings", "seconds", "expected"),
    [({}, 275, 2), ({}, 400, 0), ({"max_cost_usd": 0.001}, 275, 0)],
    ids=["the time is up", "the laptop slept", "the turn's cap is reached"],
)
def test_renewals_stop_when(roomy, away, settings, seconds, expected):
    desk = roomy(keep_warm_minutes=12, **settings)
    chat(desk, [0])
    away(desk, 4, seconds)
    assert len(desk.sent("warm")) == expected


def test_nothing_is_renewed_after_an_erasure(roomy, away):
    desk = roomy(keep_warm_minutes=15)
    run = desk.cell("print('a salary')")
    chat(desk, [0])
    erase_run(desk.session, run)
    away(desk, 1)
    assert not desk.sent("warm")


def test_one_undo_takes_back_an_early_compaction(roomy):
    desk = roomy()
    desk.ask("Begin.", say("The very first answer."))
    chat(desk, [10] * 6, tokens=5000)
    desk.ask("The turn before.", *steps(14), DONE)
    desk.pause(7200)
    desk.ask("Go on.", DONE)
    assert desk.told(EARLY)
    desk.compact("--undo")
    assert "The very first answer." in desk.ask("Go on.", DONE).text
