"""Rungs 3 and 4: the notes, the scratchpad, and compacting with no model call."""

import os
import threading
import time

import pytest

from ctx_kernel.context import notes
from ctx_kernel.context.items import AssistantMessage
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from tests.ladder.work import DONE, NOTES, fill, steps, talk
from tests.standin import Fault, call, python, say


@pytest.fixture
def desk(open_desk):
    desk = open_desk(budget_tokens=200_000)
    desk.api.defaults["notes"] = NOTES
    return desk


def test_notes_begin_at_ten_thousand_tokens_and_follow_each_five_thousand(desk):
    taken = []
    for tokens in (4000, 2000, 5000, 2000, 3500):
        desk.ask("Go on.", talk(tokens))
        taken.append(len(desk.sent("notes")))
    assert taken == [0, 0, 1, 1, 2]
    assert {request.body["model"] for request in desk.sent("notes")} == {"claude-haiku-5-5"}


def test_within_a_turn_they_wait_for_three_calls(desk):
    def long_step(request):
        desk.settle()
        taken.append(len(desk.sent("notes")))
        return python(f"x = {len(taken)}", "the stores differ a lot " * 1000)

    desk.ask("Begin.", talk(11_000))
    taken = []
    desk.ask("Go on.", *[long_step] * 5, DONE)
    assert taken == [1, 1, 1, 2, 2]


def test_the_side_model_reads_only_what_is_new_and_sends_only_what_changed(desk):
    desk.api.script(say("# Worklog\nLoaded sales.\n# Current State\nStarting."), source="notes")
    desk.ask("First question.", talk(11_000))
    desk.ask("Second question.", talk(6000))
    material = desk.sent("notes")[-1].text
    assert "Second question." in material and "First question." not in material
    assert "Loaded sales." in material
    sections = notes.sections_of(desk.session.folder.notes.read_text())
    assert list(sections) == list(notes.SECTIONS)
    assert sections["Worklog"] == "Loaded sales." and "Half way" in sections["Current State"]


def test_each_section_is_capped_and_the_worklog_keeps_its_newest_lines(desk):
    log = "\n".join(f"step {n} was done" for n in range(2000))
    desk.api.script(say(f"# Worklog\n{log}\n# Current State\n{log}"), source="notes")
    desk.ask("Go.", talk(11_000))
    view = desk.session.view
    sections = notes.sections_of(view.notes.text)
    assert all(desk.session.meter.text(view, text) <= 2400 for text in sections.values())
    assert sections["Worklog"].startswith("step ") and sections["Worklog"].endswith("1999 was done")
    assert sections["Current State"].startswith("step 0 ")
    assert sections["Current State"].endswith(" was done […]")


def test_a_turn_does_not_wait_for_the_notes(desk):
    def slow_notes(request):
        assert answered.wait(60)
        return NOTES

    def answer(request):
        answered.set()
        return DONE

    answered = threading.Event()
    desk.api.script(slow_notes, source="notes")
    desk.ask("Go.", python("1", "the stores differ a lot " * 2000), *steps(3), answer)
    assert desk.session.view.notes.text and desk.worker.news.empty()


def test_notes_that_arrive_while_the_turn_is_being_saved_are_not_written_over(desk, monkeypatch):
    saving, fsync = threading.Event(), os.fsync

    def late_notes(request):
        assert saving.wait(60)
        return NOTES

    def slow_fsync(file):
        saving.set()
        time.sleep(0.5)  # the notes come in meanwhile
        fsync(file)

    desk.api.script(late_notes, source="notes")
    desk.ask("Begin.", DONE)
    monkeypatch.setattr(os, "fsync", slow_fsync)
    desk.ask("Go.", python("1", "the stores differ a lot " * 2000), DONE)
    monkeypatch.undo()
    desk.ask("Go on.", DONE)
    desk.restart()
    assert "Half way" in desk.session.view.notes.text


@pytest.mark.parametrize(
    "failure", [say("Sure!"), Fault.status(400, "invalid_request_error", "No")]
)
def test_a_failed_update_is_reported_and_the_next_one_catches_up(desk, failure):
    desk.api.script(failure, source="notes")
    desk.ask("First question.", talk(11_000))
    assert "Taking notes failed" in desk.worker.news.get_nowait()
    desk.ask("Second question.", talk(6000))
    retries = "".join(request.text for request in desk.sent("notes")[1:])
    assert retries.count("First question.") == retries.count("Second question.") == 1


def test_the_scratchpad_keeps_its_newest_fifty_facts_through_a_compaction(desk):
    for number in range(51):
        desk.session.record(r.ScratchpadEntry(f"fact {number};"))
    desk.ask("Note it.", call("scratchpad", {"fact": "fact 51;"}), talk(30_000))
    desk.compact("--full")
    text = desk.ask("Next.", DONE).text
    assert [n for n in range(52) if f"fact {n};" in text] == list(range(2, 52))


def test_a_full_window_is_compacted_from_the_notes_with_no_model_call(open_desk):
    desk = open_desk()
    desk.api.defaults["notes"] = NOTES
    fill(desk, until="Compacted from the session notes")
    assert "Half way through the stores." in desk.ask("Next.", DONE).text
    assert not desk.sent("compact")


@pytest.mark.parametrize(
    ("sizes", "unnoted", "kept"),
    [
        pytest.param([1500] * 20, 0, 7, id="back to 10,000 tokens"),
        pytest.param([11_000] * 6, 0, 3, id="back to 5 messages"),
        pytest.param([18_000] * 5, 0, 2, id="never past 40,000"),
        pytest.param([3000] * 20, 9, 9, id="all that is not noted"),
    ],
)
def test_the_tail(desk, sizes, unnoted, kept):
    for number, tokens in enumerate(sizes):
        if number == len(sizes) - unnoted:
            desk.session.record(r.Noted("# Worklog\nAll so far.", desk.session.view.position))
            del desk.api.defaults["notes"]
        desk.ask("Go on.", talk(tokens))
    desk.compact("--notes")
    assert sum(isinstance(item, AssistantMessage) for item in desk.session.view.items) == kept


def test_notes_that_are_too_far_behind_or_older_than_a_summary_are_not_used(desk):
    desk.ask("Go.", talk(11_000))
    del desk.api.defaults["notes"]
    for _ in range(3):
        desk.ask("Go on.", talk(16_000))
    for _ in range(2):
        with pytest.raises(CtxError, match="too far behind"):
            desk.compact("--notes")
        desk.compact()
    assert len(desk.sent("compact")) == 1
