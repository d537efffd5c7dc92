"""What the model and the user are told once the files have changed."""

import json

import pytest

from memdir import MemoryDir
from tests.ladder.desk import Desk
from tests.memory.judge import judge
from tests.standin import call, say


@pytest.fixture
def desk(api, project):
    api.defaults["recall"] = say("No list, so the best matches are recalled.")
    with Desk(api, project) as desk:
        yield desk


def test_a_correction_replaces_every_copy_in_view(desk, store):
    memory = store.add("Year starts in February.").memory
    reads = call("memory_search", {"query": "year"}), call("memory_read", {"id": memory.key})
    assert desk.ask("When does the year start?", *reads, say("So.")).text.count("February") > 3
    memory.path.write_text(memory.source.replace("February", "April"))
    for then in (lambda: None, desk.restart, lambda: desk.compact("--full")):
        then()
        text = desk.ask("Go on", say("So. " * 1000)).text
        assert "february" not in text.lower() and "starts in April" in text
    memory.path.unlink()
    text = desk.ask("Go on", say("So.")).text
    assert "April" not in text and "corrected or forgotten" in text


@pytest.mark.parametrize("change", ["data", "tags", "dispute"])
def test_no_correction_is_claimed_while_the_texts_stand(api, desk, store, project, change):
    (data := project / "orders.csv").write_text("1")
    memory = store.add("Amounts are in cents.", data=[data]).memory
    other = store.add("Amounts are rounded.").memory
    api.defaults["judge"] = judge(*[(memory.body, other.body)] * (change == "dispute"))
    for _ in range(2):
        desk.ask("Sum the amounts", call("memory_search", {"query": "cents"}), say("So."))
    if change == "data":
        data.write_text("2")
    elif change == "tags":
        store.update(memory.id, tags=["money"])
    else:
        store.write("update", lambda draft: draft.reconcile(memory.id, other.id))
    text = desk.ask("Go on", say("So.")).text
    assert "corrected or forgotten" not in text and "Unsettled" not in text
    assert ("orders.csv has changed" in text) == (change == "data")
    store.update(memory.id, "Amounts are in cents.\n\nNot in 2020.")
    assert "corrected or forgotten" in desk.ask("Go on", say("So.")).text


def test_an_addition_leaves_the_request_as_it_was(desk, store):
    store.add("Weeks start on Monday.")
    before = desk.ask("One", say("So.")).text
    store.add("Amounts are in cents.")
    after = desk.ask("Two", say("So.")).text
    assert after.startswith(before) and "New: - [Amounts are in cents]" in after


def test_both_sides_of_a_disagreement_come_marked_until_it_is_settled(api, desk, store, reply):
    first, second = (store.add(f"VAT is {rate} percent.").memory for rate in (19, 21))
    api.defaults["judge"] = judge((first.body, second.body))
    desk.ask("Hello", say("So."))
    reply("recall", [first.id])
    text = desk.ask("What is the VAT?", say("So.")).text
    assert text.count("<memory id") == 2 and text.count("Unsettled") == 3
    assert len(desk.told("seem to disagree")) == 1
    store.forget(second.id)
    assert "Unsettled" not in desk.ask("And now?", say("So.")).text


def test_an_unreadable_index_is_named_and_its_memories_are_still_listed(desk, store, save):
    store.add("Weeks start on Monday.")
    save("MEMORY.md", "# Café".encode("cp1252"))
    assert "[Weeks start on Monday]" in desk.ask("One", say("So.")).text
    assert desk.told("MEMORY.md is not UTF-8")


@pytest.mark.parametrize(
    ("known", "inferred"),
    [
        ("Cancelled orders are not included.", "Cancelled orders are included."),
        ("Cancelled orders are included.", "Cancelled orders aren't included."),
        ("Cancelled orders are included only before 2020.", "Cancelled orders are included."),
        ("Report net revenue, not gross revenue.", "Report gross revenue, not net revenue."),
        ("Outliers have amount > 500.", "Outliers have amount < 500."),
        ("Missing ages are coded -1.", "Missing ages are coded 1."),
    ],
)
@pytest.mark.parametrize("private", [False, True])
def test_an_inference_that_differs_in_what_matters_is_kept(
    desk, store, reply, known, inferred, private
):
    store.add(known, private=private)
    reply("extract", {"memories": [{"text": inferred}]})
    desk.ask("Go", say("So."))
    lines = [line for memory in store.memories() for line in memory.body.splitlines()]
    assert known in lines and inferred in lines


def test_a_turn_that_is_answered_anew_revives_nothing(api, desk, store, project):
    text = "VAT is 19 percent."
    store.update(store.add(text).memory.id, "VAT is 21 percent.")
    api.script(say(json.dumps({"memories": [{"text": text, "asked": True}]})), source="extract")
    desk.ask(f"Remember: {text}", say("So."))
    desk.ask("Remember it", call("memory_write", {"text": text}), say("So."))
    assert [m.body for m in MemoryDir(store.path).memories()] == ["VAT is 21 percent."]
    assert desk.told("corrected or forgotten since")
