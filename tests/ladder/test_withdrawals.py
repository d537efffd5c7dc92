"""A withdrawn rule is withdrawn wherever it was said."""

import pytest

from ctx_kernel.context import handover
from ctx_kernel.context.rules import Rules
from ctx_kernel.journal import records as r
from ctx_kernel.session import rules
from tests.ladder.note_taker import knowing
from tests.ladder.work import DONE, results, talk
from tests.standin import call, say

EUROS, DOLLARS = "Always report revenue in euros.", "Scrap that rule, use dollars."


@pytest.fixture
def desk(open_desk):
    desk = open_desk(budget_tokens=16_000, memory_learning="off")
    desk.api.defaults |= {"rules": knowing([EUROS, DOLLARS], {DOLLARS: EUROS}), "agent": DONE}
    return desk


def said_as_if_it_held(request, words="report revenue in euros"):
    return [x for x in request.text.lower().splitlines() if words in x and "no longer" not in x]


@pytest.mark.parametrize("by_hand", [False, True])
@pytest.mark.parametrize("line", ["--full", "--notes", "--snip 3 3"])
def test_a_dropped_rule_comes_back_nowhere(desk, line, by_hand):
    desk.api.defaults["compact"] = say("<summary>We always report revenue in euros</summary>")
    desk.api.defaults["notes"] = say(f"# Task specification\n{EUROS.upper()}")
    if by_hand:
        rules.add(desk.session, EUROS)
    desk.ask(f"Load it. {EUROS}", call("scratchpad", {"fact": EUROS}), talk(3000))
    desk.ask('As I said: always  report revenue in "euros"! Plot it.', talk(2000))
    desk.ask("Go on.", talk(2000))
    desk.ask(f"{EUROS} Sum up.", say(f"Noted: {EUROS}"))  # This one stays in the tail.
    rules.drop(desk.session, 1)
    desk.compact(line)
    desk.restart()
    request = desk.ask("Next.", talk(2000))
    assert not said_as_if_it_held(request) and not rules.listed(desk.session)
    assert "Plot it." in request.text and "Sum up." in request.text


def test_other_words_for_a_rule_go_with_it(desk):
    again = "Money in the common currency, as before."
    desk.ask(EUROS, talk(3000))
    desk.api.script(say(f"[2] AGAIN {EUROS} => {again}"), source="rules")
    desk.ask(f"Plot it. {again}", talk(3000))
    assert [rule.text for rule in rules.listed(desk.session)] == [EUROS]
    desk.ask(DOLLARS, talk(3000))
    desk.compact("--full")
    text = desk.ask("Next.").text
    assert again not in text and "Plot it." in text and DOLLARS in text


def test_a_rule_that_is_dropped_before_its_prompt_is_read_is_not_found_again(desk):
    desk.ask(EUROS)
    rules.add(desk.session, "report revenue in euros")
    rules.drop(desk.session, 1)
    desk.ask("Go on.", talk(3000))
    assert desk.sent("rules") and not rules.listed(desk.session)


def test_a_rule_that_is_given_anew_holds_again(desk):
    desk.ask(EUROS, talk(3000))
    rules.drop(desk.session, 1)
    desk.ask(f"On second thoughts. {EUROS}", talk(3000))
    desk.compact("--full")
    assert f"On second thoughts. {EUROS}" in desk.ask("Next.").text
    assert [rule.text for rule in rules.listed(desk.session)] == [EUROS]


def test_the_model_hears_of_a_withdrawal_whose_prompt_was_snipped(desk):
    desk.ask(EUROS, talk(3000))
    desk.ask(DOLLARS)
    desk.compact("--snip 2 2")
    desk.ask("Go on.", talk(3000))
    text = desk.ask("Next.").text
    assert f"It no longer holds: {EUROS}" in text and DOLLARS in text


def test_a_sub_agent_is_not_handed_a_dropped_rule_in_an_unread_prompt(desk):
    for rule in (EUROS, "Weeks begin on Monday."):
        rules.add(desk.session, rule)
    desk.ask(f"Load it. {EUROS}")
    rules.drop(desk.session, 1)
    briefing = handover.standing_instructions(desk.session.view, desk.session.meter)
    assert "Monday" in briefing and "Load it." in briefing and EUROS not in briefing


def test_a_search_of_the_history_finds_the_rule_marked_as_withdrawn(desk):
    desk.ask(EUROS, talk(3000))
    rules.drop(desk.session, 1)
    [found] = results(desk.ask("Look.", call("search_history", {"query": "revenue"}), DONE))
    assert f"{EUROS} [withdrawn later]" in found


def test_dropping_a_rule_names_another_that_has_its_words(desk):
    rules.add(desk.session, EUROS)
    rules.add(desk.session, "Report revenue in euros")
    assert "rule 2" in rules.drop(desk.session, 1)


@pytest.mark.parametrize(
    ("rule", "text", "left"),
    [
        ("Leave out store 1.", "Leave out store 12.", None),
        ("Leave out store 1.", "Leave out store 1.5", None),
        ("Keep rows with x > 5.", "Keep rows with x < 5.", None),
        ("Euros.", "What is that in euros?", None),
        ("Euros.", "Plot it. euros!", "Plot it. ~"),
        ("From now on, report in thousands.", "Hi. Report in thousands.", "Hi. ~"),
        ("Leave out the pilot farms", "Leave out the pilot farms on Sundays.", None),
        ("Beträge stehen in Cent.", "Also: betra\u0308ge stehen in Cent", "Also: ~"),
        ("金额一律用万元。", "好的金额一律用万元。画图", "好的~画图"),
        ("Use (a|b)* as the \\1 pattern.", "So use (a|b)* as the \\1 pattern.", "So ~"),
    ],
)
def test_only_the_withdrawn_words_are_struck(rule, text, left):
    holds = r.RuleAdded(2, 1, text="Leave out the pilot farms on Sundays.")
    struck = Rules((r.RuleAdded(1, 1, text=rule), holds, r.RuleWithdrawn(1, 2))).struck_from(text)
    assert struck.replace("[an instruction that was withdrawn later]", "~") == (left or text)
