"""The list of standing instructions, through compactions, failures and restarts."""

import pytest

from benchmarks import retention
from benchmarks.retention_week import week
from ctx_kernel.context import notes
from ctx_kernel.journal import records as r
from ctx_kernel.session import rules
from tests.ladder.note_taker import knowing
from tests.ladder.test_restoring import take
from tests.ladder.work import DONE, NOTES, talk
from tests.standin import python, say
from tests.standin.script import invalid

EUROS, DOLLARS = "Always report revenue in euros.", "Scrap the euros rule, use dollars."
RIGHT, DOWN = knowing([EUROS, DOLLARS], {DOLLARS: EUROS}), invalid("No rules")


@pytest.fixture
def desk(open_desk):
    desk = open_desk(budget_tokens=16_000, memory_learning="off")
    desk.api.defaults |= {"rules": RIGHT, "agent": DONE}
    return desk


def chat(desk, turns):
    """Each prompt is about a twentieth of the budget. Returns what the model saw of each."""
    return [desk.ask(f"Question {n}: " + "and the other stores? " * 150).text for n in range(turns)]


def held(desk):
    return [entry.text for entry in rules.listed(desk.session)]


def test_a_week_of_rules_in_four_languages():
    made = week(60, rules=20, withdrawn=4)
    assert retention.measure_rules(made, knowing(made.rules, made.withdrawals), budget_tokens=8000)


@pytest.mark.parametrize("rung", ["snip", "notes", "summary", "fallback"])
def test_the_list_comes_back_without_what_was_withdrawn(open_desk, rung):
    desk = open_desk()
    desk.api.defaults |= {"rules": RIGHT, "compact": say(f"<summary>{EUROS}</summary>")}
    rules.add(desk.session, "Weeks begin on Monday.")
    desk.ask(f"Load the file. {EUROS}", talk(4000))
    desk.ask(DOLLARS, talk(4000))
    take(desk, rung)
    desk.restart()
    text = desk.ask("Next.", DONE).text
    assert f"[before turn-1] Weeks begin on Monday.\n[turn-2] {DOLLARS}" in text
    assert EUROS not in text


def test_the_note_taker_is_shown_no_output_and_the_user_hears_what_it_found(desk):
    desk.ask(EUROS, python("print('Always ' + 'round up.')"), talk(3000))
    assert "round up" not in desk.sent("rules")[0].text
    assert "added rule 1." in desk.worker.news.get_nowait()


def test_without_a_note_taker_unread_prompts_outlast_the_scratchpad_and_the_tail(desk):
    desk.api.defaults["rules"] = DOWN
    desk.session.record(r.ScratchpadEntry("Store 3 closed in May. " * 40))
    desk.ask(EUROS)
    desk.ask(DOLLARS)
    for _ in range(30):
        [text] = chat(desk, 1)
        desk.ask("Go on.", talk(400))
        assert EUROS not in text or DOLLARS in text
        if desk.told("that the note-taker has not read"):
            break
        assert EUROS in text
    *_, last = [x for x in desk.session.records if isinstance(x, r.Compacted)]
    assert last.unread_dropped and "Store 3" not in last.text
    assert last.keep_from == desk.session.records.index(last)


def test_a_listed_rule_is_not_shown_once_an_unread_prompt_had_to_go(desk):
    desk.ask(EUROS, talk(3000))
    rules.add(desk.session, "Weeks begin on Monday.")
    desk.api.defaults["rules"] = DOWN
    desk.ask(DOLLARS)
    seen = chat(desk, 24)
    assert all(DOLLARS in text for text in seen if EUROS in text)
    assert DOLLARS not in seen[-1] and "Weeks begin on Monday." in seen[-1]
    assert desk.told("leave the model's view: rule 1.")

    desk.api.defaults["rules"] = RIGHT
    desk.compact("--full")
    text = desk.ask("Next.").text
    assert DOLLARS in text and EUROS not in text


def test_a_long_list_takes_room_from_other_things_and_the_user_hears_before_any_leaves(desk):
    def add(numbers):
        said = [rules.add(desk.session, f"Rule {n}: " + "mind the gap " * 30) for n in numbers]
        chat(desk, 12)
        text = desk.ask("Next.").text
        return said, [n for n in range(1, 200) if f"Rule {n}: " in text]

    desk.ask("Hello.")
    said, in_view = add(range(1, 41))
    assert "outgrown" not in said[0] and "outgrown" in said[-1]
    assert in_view == list(range(1, 41)) and not desk.told("Warning")

    _, in_view = add(range(41, 111))
    assert in_view == list(range(in_view[0], 111)) and 1 < in_view[0] < 70
    warned = desk.user.lines.index(desk.told("leave the model's view: rules 1, 2")[0])
    assert "tokens." in desk.user.lines[warned + 1] and len(held(desk)) == 110


def test_a_rule_dropped_by_hand_is_withdrawn_for_the_model_at_once(desk):
    desk.ask(EUROS, talk(3000))
    rules.drop(desk.session, 1)
    assert f"It no longer holds: {EUROS}" in desk.ask("Go on.", talk(3000)).text
    desk.compact("--full")
    assert EUROS not in desk.ask("Next.").text


def test_a_rewind_takes_back_its_turns_changes_and_no_others(desk):
    desk.ask(EUROS)
    desk.ask(DOLLARS, talk(3000))  # both are read only now
    rules.add(desk.session, "Weeks begin on Monday.")
    rewind = desk.session.record(r.Rewound(2, "Taken back.", []))
    assert held(desk) == [EUROS, "Weeks begin on Monday."]
    desk.session.record(r.Undone(rewind))
    assert held(desk) == [DOLLARS, "Weeks begin on Monday."]


def test_a_session_from_before_the_list_has_its_prompts_read(desk):
    sections = {"Worklog": "Loaded.", "Standing Instructions": EUROS}
    said = [EUROS, DOLLARS, *(f"And what of store {n}? " * 10 for n in range(60))]
    desk.ask("Hello.")
    for text in said:
        for record in (r.TurnStarted("", "", 0), r.Prompted(text), r.Replied(DONE.blocks)):
            desk.session.record(record)
    desk.session.record(r.Noted(f"# Standing Instructions\n{EUROS}", 0, sections))
    desk.api.defaults["notes"] = NOTES
    desk.ask("Go on.", talk(5000))
    desk.compact()
    assert held(desk) == [DOLLARS] and len(desk.sent("rules")) == 3
    assert tuple(desk.session.view.notes.sections) == notes.SECTIONS
    assert EUROS not in desk.ask("Next.").text


def test_a_prompt_that_is_snipped_unread_still_gives_and_withdraws(desk):
    rules.add(desk.session, EUROS)
    desk.ask("Hello.")
    desk.ask(DOLLARS)
    desk.compact("--snip 2 2")
    desk.ask("Go on.", talk(3000))
    assert held(desk) == [DOLLARS]
