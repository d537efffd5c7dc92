"""What comes back by rule, whichever rung was taken and whatever the summary says."""

import pytest

from ctx_kernel.workspace import pins
from memdir import MemoryDir
from tests.ladder.note_taker import knowing
from tests.ladder.work import DONE, NOTES, fill, results, steps, talk
from tests.standin import call, python, say
from tests.standin.script import invalid

SETUP = """
import json as j
def net(gross, vat=0.2): return gross / (1 + vat)
class Store(dict): pass
sales = [1, 2]
"""


def take(desk, rung):
    if rung == "notes":
        desk.api.defaults["notes"] = NOTES
    if rung == "fallback":
        desk.api.defaults["compact"] = invalid("No summaries")
    if rung == "micro":
        desk.ask("Go on.", *steps(8), DONE)
        assert desk.compact("--micro").startswith("Cleared")
    elif rung == "snip":
        desk.compact(f"--snip 1 {desk.session.view.turn}")
    elif rung == "undo":
        desk.ask("Go on.", talk(9000))
        desk.compact("--full")
        desk.compact("--undo")
    else:
        fill(desk, {"notes": "session notes", "summary": "a summary"}.get(rung, "oldest"), 5000)


@pytest.mark.parametrize("rung", ["notes", "summary", "fallback"])
def test_after_any_compaction(desk, rung):
    MemoryDir(desk.project.memory).add("Zebra codes mark test accounts.", name="Zebra")
    desk.cell(SETUP)
    pins.pin(desk.session, desk.cell("print('agreed:', 6 * 7001)").id)
    jot = call("scratchpad", {"fact": "Store 3 closed in May"})
    desk.ask("Amounts are in cents,\n  {not} dollars.", python("total = 3"), jot, DONE)
    for _ in range(2):
        take(desk, rung)
    text = desk.ask("Next.", DONE).text
    for kept in (
        "Amounts are in cents,\n  {not} dollars.",
        "sales: list (run-1)",
        "total: int (run-3)",
        "import json as j",
        "def net(gross, vat=0.2)",
        "class Store(dict)",
        "agreed: 42006",
        "Store 3 closed in May",
        "[Zebra](",
    ):
        assert text.count(kept) == 1, kept


@pytest.mark.parametrize("rung", ["micro", "snip", "notes", "summary", "fallback", "undo"])
@pytest.mark.parametrize("flavour", ["anthropic", "llama"])
def test_the_latest_briefs_and_the_loaded_tools_outlive_every_rung(open_desk, rung, flavour):
    desk = open_desk(flavour=flavour)
    desk.session.brief("todo", "First draft of the list")
    desk.session.brief("gone", "Soon withdrawn")
    desk.ask("Go.", call("tool_search", {"query": "scratchpad"}), DONE)
    desk.session.brief("todo", "Second draft of the list", known=rung != "undo")
    desk.session.brief("gone", "")
    take(desk, rung)
    request = desk.ask("Next.", DONE)
    assert request.text.count("Second draft") == 1
    assert rung == "undo" or not ("First draft" in request.text or "withdrawn" in request.text)
    [tool] = [tool for tool in request.body["tools"] if tool["name"] == "scratchpad"]
    assert not tool.get("defer_loading") or "<tool_reference>" in results(request)


def test_loading_a_tool_again_after_a_compaction_keeps_the_thinking_valid(desk):
    search = call("tool_search", {"query": "scratchpad"})
    desk.ask("Go.", search, DONE)
    take(desk, "summary")
    desk.ask("Again.", *steps(1), search, *steps(1), DONE)
    assert {request.status for request in desk.sent("agent")} == {200}


def test_briefs_share_their_room_and_the_short_ones_stay_whole(desk):
    desk.session.brief("long", "Ein größerer Text. " * 2500)
    desk.session.brief("short", "One line, to its very end.")
    desk.ask("Go.", DONE)
    desk.compact("--snip 1 1")
    text = desk.ask("Next.", DONE).text
    assert "One line, to its very end." in text and "no room for the rest" in text
    assert 800 < text.count("größerer") < 900


def test_when_prompts_outgrow_their_share_the_standing_and_the_newest_stay(desk):
    noted = "Beträge stehen in Cent"
    desk.api.defaults["rules"] = knowing(["Never count test accounts.", noted])
    desk.ask(f"Load the lighthouse file. Never count test accounts. {noted}.", DONE)
    for number in range(12):
        desk.ask(f"Question {number}: " + "and what of the other stores? " * 200, DONE)
    desk.compact("--full")
    request = desk.ask("Find it.", call("search_history", {"query": "lighthouse"}), DONE)
    first = request.seen[0]["content"][0]["text"]
    assert "Never count test accounts." in first and noted in first and "lighthouse" not in first
    assert "Question 11:" in request.text and "Question 2:" not in request.text
    assert "Load the lighthouse file." in results(request)[-1]


def test_hundreds_of_variables_are_all_named(desk):
    desk.cell("\n".join(f"table_{number} = []" for number in range(250)))
    desk.api.defaults["compact"] = say("<summary>Nothing.</summary>")
    take(desk, "summary")
    text = desk.ask("Next.", DONE).text
    assert all(f"table_{number}" in text for number in range(250))
