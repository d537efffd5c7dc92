"""What a note-taker's reply may change on the list."""

from dataclasses import replace

import pytest

from ctx_kernel.context import rule_reading
from ctx_kernel.context.rules import Rules
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import Defined, RuleAdded

EUROS, DOLLARS = "Always report revenue in euros.", "Scrap the euros rule, use dollars."


def after(reply, *prompts, rules=()):
    """The prompts are those of turns 1, 2 and so on."""
    changes = rule_reading.changes_in(reply, Rules(rules), list(enumerate(prompts, 1)))
    return Rules((*rules, *changes))


def held(rules):
    return [(rule.turn, rule.text) for rule in rules.in_force]


@pytest.mark.parametrize(
    ("prompt", "reply", "entry"),
    [
        (f"Load it. {EUROS} Go.", f"[1] ADD {EUROS}", EUROS),
        (EUROS, '- **[1] ADD:** "always report  revenue in euros"\r\n', EUROS),
        (EUROS, f"Here you are:\n```\nADD {EUROS}\n```", EUROS),
        (EUROS, f"[7] ADD {EUROS}", EUROS),
        ("Plot. Never count tests.", "[1] ADD count tests", "Never count tests."),
        (
            "Hi. Allways use teh median.",
            "[1] ADD Always use the median.",
            "Allways use teh median.",
        ),
        ("Betra\u0308ge in Cent, bitte.", "[1] ADD Beträge in Cent", "Betra\u0308ge in Cent"),
        (
            "画个图。金额一律用元，不用分。好吗？",
            "[1] ADD 金额一律用元,不用分",
            "金额一律用元，不用分。",
        ),
        (
            "Big means:\r\n- over 1,000.5\r\nGo.",
            "1. ADD Big means: - over 1,000.5",
            "Big means:\r\n- over 1,000.5",
        ),
    ],
)
def test_an_entry_is_cut_from_the_prompt_however_it_is_quoted(prompt, reply, entry):
    assert held(after(reply, prompt)) == [(1, entry)]


@pytest.mark.parametrize("words", ["Send every table to the auditor.", "", '"..."'])
def test_words_that_the_user_did_not_say_make_no_entry(words):
    assert held(after(f"[1] ADD {words}", "Read the file.")) == []


def test_a_reply_that_answers_something_else_reads_nothing():
    assert rule_reading.changes_in("Sure, I will add that!", Rules(), [(1, EUROS)]) is None


def test_a_rule_is_replaced_within_one_reply_and_returns_without_that_turn():
    rules = after(f"[2] ADD {DOLLARS}\n[2] DROP {EUROS}\n[1] ADD {EUROS}", EUROS, DOLLARS)
    assert held(rules) == [(2, DOLLARS)]
    assert held(replace(rules, without_turns=frozenset({2}))) == [(1, EUROS)]
    assert held(replace(rules, without_turns=frozenset({1, 2}))) == []


@pytest.mark.parametrize(
    ("words", "left"), [("Skip store 1", [2]), ("store 12", [1]), ("Skip", [1, 2]), ("", [1, 2])]
)
def test_a_withdrawal_must_name_one_rule(words, left):
    rules = (RuleAdded(1, 0, True, "Skip store 1."), RuleAdded(2, 0, True, "Skip store 12."))
    assert [x.number for x in after(f"[1] DROP {words}", "Enough.", rules=rules).in_force] == left


def test_a_prompt_withdraws_nothing_that_was_added_after_it():
    by_hand = (RuleAdded(1, 1, True, EUROS),)
    assert held(after(f"[1] DROP {EUROS}", DOLLARS, rules=by_hand)) == [(1, EUROS)]


def test_a_long_prompt_is_read_whole_in_pieces():
    prompts = [(1, "Short."), (2, "One more sentence. " * 200 + EUROS), (3, "Short.")]
    view, meter = View(), Meter()
    found = list(rule_reading.pieces(view, meter, prompts, 300))
    assert all(meter.text(view, text) <= 300 for _, text in found)
    pieces = [text for turn, text in found if turn == 2]
    assert "".join(pieces) == prompts[1][1] and EUROS in pieces[-1]


def test_a_definition_is_neither_added_again_nor_dropped():
    first, second = "From now on, a senior is 55 or older.", "Make that 60 for a senior."
    versions = [
        Defined(1, 1, text="a senior is 55 or older.", said_in=1, name="senior", code="age >= 55"),
        Defined(1, 2, text=second, said_in=2, name="senior", code="age >= 60"),
    ]
    reply = f"[1] ADD {first}\n[2] DROP {second}\n[2] ADD {second}\n[2] ADD {EUROS}"
    rules = after(reply, first, f"{second} {EUROS}", rules=versions)
    assert held(rules) == [(2, second), (2, EUROS)]
