import json
import time

import pytest

from memdir import proposal
from memdir.ledger import Ledger
from tests.kernels import wait_until
from tests.standin import Fault, say

MERGE = {"id": "cents", "text": "Amounts and totals are in cents.", "absorbs": ["totals"]}
SHARED = {"edits": [MERGE | {"why": "They say the same."}]}
PRIVATE = {"edits": [{"id": "deadline", "forget": True, "why": "It has passed."}]}


@pytest.fixture(autouse=True)
def folder(save, git):
    save("cents.md", "---\nauthor: analyst-a\n---\nAmounts are in cents.")
    save("totals.md", "---\nauthor: analyst-b\ntags: [money]\n---\nTotals are in cents.")
    save("MEMORY.md", "# Units\n- [Cents](cents.md) — a long line\n- [Totals](totals.md)\n")
    save(".gitattributes", "MEMORY.md merge=union\n")
    save("private/.gitignore", "*\n")
    save("private/deadline.md", "My review is due in 2020.")
    git("add", "-A")
    git("commit", "-qm", "Remember")


@pytest.fixture
def contents(store):
    return lambda: {path: path.read_bytes() for path in store.path.rglob("*.md")}


def have_sessions(store, count, hours_ago):
    ledger = Ledger(store, clock=lambda: time.time() - hours_ago * 3600)
    for number in range(count):
        ledger.record_session(f"life-{number}")


def test_asked_it_is_one_change_with_a_diff_and_an_undo(kernel, reply, sent, store, contents):
    before = contents()
    reply("dream", SHARED, PRIVATE)
    said = kernel.run("%memory dream").text

    [memory] = store.memories()
    assert (memory.body, memory.tags, memory.editors) == (
        MERGE["text"],
        ("money",),
        ("analyst-b", "analyst-a"),
    )
    assert "cents: They say the same." in said and "-Totals are in cents." in said
    assert "# Units" in store.index().text and "totals.md" not in store.index().text
    assert "review" not in sent("dream")[0].text
    kernel.run("%memory dream --undo")
    assert contents() == before


def test_it_runs_in_a_terminal(cli, reply, store):
    reply("dream", SHARED)
    assert "+Amounts and totals" in cli("memory", "dream")
    assert len(store.memories()) == 2


@pytest.mark.parametrize(
    "second",
    [
        say("Sorry."),
        say('{"edits": [', stop_reason="max_tokens"),
        say('{"edits": [{"id": "cents", "text": "My review is due."}]}'),
        Fault.status(400, "invalid_request_error", "No."),
    ],
)
def test_a_failure_halfway_changes_nothing(kernel, api, contents, second):
    before = contents()
    api.script(say(json.dumps(SHARED)), second, source="dream")
    assert "Traceback" not in kernel.run("%memory dream", fails=True).text
    assert contents() == before


def test_an_edit_made_meanwhile_stands(kernel, api, save, store):
    def slowly(request):
        save("totals.md", "Totals are in euros.")
        return say(json.dumps(SHARED))

    api.script(slowly, source="dream")
    assert "changed in the meantime" in kernel.run("%memory dream", fails=True).error
    assert store.get("cents").body == "Amounts are in cents."


def test_the_index_is_tightened_but_keeps_its_prose(kernel, reply, store):
    entries = "- [Cents](cents.md) — short\n- [Totals](totals.md)\n"
    reply("dream", {"index": entries}, {}, {"index": f"# Units\n{entries}"})
    assert "Nothing needed to change" in kernel.run("%memory dream").text
    kernel.run("%memory dream")
    assert (store.path / "MEMORY.md").read_text() == f"# Units\n{entries}"


def test_reserved_memories_are_left_out(kernel, sent, save):
    save("acl.toml", '[write]\nmoney = ["analyst-b"]\n')
    kernel.run("%memory dream")
    assert "Totals are" not in sent("dream")[0].text and "Amounts are" in sent("dream")[0].text


def test_files_that_share_an_id_are_left_alone(cli, sent, save):
    save("old/cents.md", "Amounts were in marks.")
    cli("memory", "dream")
    assert 'id="cents"' not in sent("dream")[0].text and 'id="totals"' in sent("dream")[0].text


def test_a_folder_larger_than_the_window_goes_in_batches(start, api, sent, save):
    api.window = 8000
    for number in range(30):
        save(f"rule-{number}.md", f"Rule {number}. " + "Refunds are late. " * 30)
    start().run("%memory dream")
    assert sum(request.text.count("<memory id") for request in sent("dream")) == 33


@pytest.mark.parametrize(("sessions", "hours"), [(3, 25), (4, 23)])
def test_it_waits_for_a_day_and_five_sessions(kernel, ask, sent, store, sessions, hours):
    have_sessions(store, sessions, hours)
    ask(kernel, "One")
    ask(kernel, "Two")
    assert sent("dream") == []


def test_unasked_it_only_proposes_shared_changes(kernel, ask, reply, git, sent, store):
    have_sessions(store, 4, hours_ago=25)
    for _ in range(5):
        Ledger(store).record_recalls([store.get("cents")])
    reply("dream", SHARED, PRIVATE)
    said = ask(kernel, "One").text + ask(kernel, "Two").text

    assert len(sent("dream")) == 2 and git("status", "--porcelain") == ""
    assert [memory.id for memory in store.memories()] == ["cents", "totals"]
    assert "proposed (1 revised, 1 removed)" in said and "%memory promote cents" in said
    assert "review" not in said + kernel.run("%memory dream --diff").text
    diff = kernel.run("%memory dream --diff --private").text
    assert "They say the same" in diff and "-My review" in diff
    kernel.run("%memory dream --accept")
    assert len(store.memories()) == 1 and proposal.load(store) is None


def test_one_process_at_a_time(kernel, ask, sent, store):
    have_sessions(store, 5, hours_ago=25)
    with Ledger(store).consolidation_lock():
        ask(kernel, "One")
        assert "under way" in kernel.run("%memory dream", fails=True).error
    assert sent("dream") == []


def test_a_kill_while_the_model_thinks_leaves_the_old_state(kernel, start, api, reply, contents):
    before = contents()
    api.script(say(json.dumps(SHARED)), Fault.stall(), source="dream")
    kernel.send("%memory dream")
    wait_until(lambda: len(api.requests) == 2)
    kernel.kill()
    assert contents() == before
    reply("dream", SHARED)
    assert "+Amounts and totals" in start().run("%memory dream").text
