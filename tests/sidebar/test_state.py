"""What the kernel tells the sidebar, and does for it."""

import json
import subprocess
import threading

import nbformat
import pytest

from memdir import MemoryDir
from tests.kernels import PATIENCE
from tests.sidebar.page import Page, cells_of, page_cell
from tests.standin import Fault, python, say

WORDY = "A long answer that a summary can shorten. " * 400


@pytest.fixture
def join():
    pages = []
    yield lambda kernel: pages.append(Page(kernel)) or pages[-1]
    for page in pages:
        page.close()


def test_nothing_runs_until_a_page_joins_and_looking_writes_nothing(kernel, join, project):
    threads = "[t.name for t in __import__('threading').enumerate()]"
    kernel.run("table = [1, 2]")
    assert "sidebar" not in kernel.value(threads)
    page = join(kernel)
    assert "sidebar" in kernel.value(threads)
    page.until(lambda state: state["variables"] == {"table": "list of length 2"})
    assert [cell["gist"] for cell in page.state["unrecorded"].values()] == ["table = [1, 2]"]
    assert list(project.iterdir()) == []


def test_each_output_has_the_state_that_the_request_shows(kernel, join, api, sent):
    page = join(kernel)
    kernel.run("print('small ' + 'one')")
    kernel.run("print('long ' * 4000)")
    kernel.run("print('old')", id="again")
    kernel.run("print('new')", id="again")
    request = json.dumps(sent(kernel).body)
    page.until_outputs(run_1="whole", run_2="previewed", run_3="superseded", run_4="whole")
    assert "small one" in request and 'persisted-output id=\\"run-2' in request

    api.script(*(python(f"print({n}, 'x' * 99)") for n in range(6)), say(WORDY))
    kernel.run("%%agent\nLook around.")
    kernel.run("%compact --micro")
    page.until_outputs(run_2="cleared", run_10="whole")
    assert "run-2 cleared" in json.dumps(sent(kernel).body)
    kernel.run("%compact --snip 1 1")
    page.until_outputs(run_1="dropped", run_10="whole")
    page.request("pin", pinned=True, run="run-4")
    kernel.run("%compact --full")
    page.until_outputs(run_4="pinned", run_10="summarised")
    events = [round_["event"] for round_ in page.state["rounds"].values() if round_["event"]]
    assert events == ["cleared", "compacted"]
    meter = page.state["meter"]
    assert sum(kind["tokens"] for kind in meter["kinds"]) == pytest.approx(meter["size"], abs=20)


def test_with_2000_outputs_a_change_is_sent_alone(kernel, join, sent):
    cells = [nbformat.v4.new_code_cell(f"x = {n}", execution_count=1) for n in range(2000)]
    kernel.save(*cells)
    sent(kernel)
    page = join(kernel)
    page.until_outputs(run_1="listed", run_2000="whole")
    page.messages.clear()
    page.request("pin", pinned=True, run="run-1")
    page.until_outputs(run_1="pinned")
    assert not page.bytes_of("snapshot")
    assert sum(page.bytes_of("patch")) < 2000


def test_a_cell_can_be_pinned_before_it_is_in_the_journal(kernel, join):
    kernel.run("'first'", id="first")
    kernel.run("'second'", id="second")
    page = join(kernel)
    page.request("pin", pinned=True, cell="second")
    page.until_outputs(run_1="waiting", run_2="pinned")


def test_keeping_a_cell_private_erases_what_was_stored(kernel, join, sent, stored):
    kernel.run("print('the ' + 'salary')", id="pay")
    sent(kernel)
    page = join(kernel)
    assert "the salary" in stored()
    private = page_cell("pay", "print('the ' + 'salary')", ["ctx-private"])
    told = page.request("keepPrivate", cells=[private, *cells_of(kernel)[1:]])
    assert "Erased run-1" in told
    page.until_outputs(run_1="erased")
    assert "salary" not in stored() + json.dumps(page.state) + json.dumps(sent(kernel).body)


def test_a_long_output_is_read_in_pages(kernel, join):
    kernel.run("print('é' * 150_000 + 'the end')")
    kernel.run("%context")
    page = join(kernel)
    first = page.request("read", run="run-1", offset=0)
    rest = page.request("read", run="run-1", offset=first["next"])
    assert (first["text"] + rest["text"]).endswith("\n" + "é" * 150_000 + "the end\n")
    assert rest["next"] == rest["length"]


def test_after_a_restart_the_session_shows_without_being_claimed(start, join, sent, project):
    first = start()
    first.run("'kept'", id="kept")
    sent(first)
    first.save()
    first.kill()
    watched = start()
    watched.cells = first.cells
    join(watched).until_outputs(run_1="whole")
    assert "kept" in json.dumps(sent(start()).body)
    assert len(list(project.glob(".ctx/sessions/*"))) == 1


def test_the_latest_turn_names_the_memories_that_it_recalled(kernel, join, api, sent, project):
    memory = MemoryDir(project / "agent-memory").add("Amounts are in cents.").memory
    api.script(say(json.dumps([memory.id])), source="recall")
    page = join(kernel)
    sent(kernel, "Sum the amounts.")
    page.until(lambda state: state.get("remembered", {}).get("recalled") == [memory.id])
    sent(kernel, "Thanks.")
    page.until(lambda state: state["remembered"]["recalled"] == [])


def test_a_compaction_from_the_button_can_be_stopped(kernel, join, api):
    api.script(say(WORDY), say("Done."))
    kernel.run("%%agent\nTalk.")
    kernel.run("%%agent\nStop.")
    api.script(Fault.stall(), source="compact")
    page = join(kernel)
    request = page.send("compact", undo=False)
    page.until(lambda state: api.requests[-1].source == "compact" and state["activity"])
    kernel.interrupt()
    assert "Interrupted" in page.reply_to(request)["error"]
    page.until(lambda state: not state["activity"])
    assert "Compacted" in page.request("compact", undo=False)


def undo_of(page, action, **arguments):
    """Press a button, and return a function that presses its Undo."""
    undo = page.reply_to(page.send(action, **arguments))["undo"]
    return lambda: page.request(undo["action"], **undo["arguments"])


def test_dropping_a_rule_and_changing_a_memory_can_be_undone(kernel, join, sent, project):
    def rules(state):
        return [
            (rule["number"], rule["text"]) for rule in state.get("rules", {}).get("entries", [])
        ]

    store = MemoryDir(project / "agent-memory")
    file = store.add("Amounts are in cents.", private=True).memory.file
    page = join(kernel)
    page.request("addRule", text="Use euros.")
    page.until(rules)
    undo = undo_of(page, "dropRule", number=1)
    page.until(lambda state: not rules(state))
    undo()
    page.until(lambda state: rules(state) == [(1, "Use euros.")])
    text = sent(kernel).text
    assert text.rfind("Follow it: Use euros.") > text.rfind("no longer holds")
    for action in ("forget", "share"):
        undo = undo_of(page, action, file=file)
        assert file not in [memory.file for memory in store.memories()]
        undo()
        assert [memory.file for memory in store.memories()] == [file]


def test_a_background_agent_shows_its_cost_and_variables_and_can_be_undone(
    kernel, join, api, project
):
    git = ["git", "-c", "user.name=analyst-a", "-c", "user.email=a@example.com", "-C", project]
    subprocess.check_call([*git, "init", "-q"])
    subprocess.check_call([*git, "commit", "-qm", "Start", "--allow-empty"])
    may_end, made = threading.Event(), project / "a.txt"
    step = python("n = open('a.txt', 'w').write('x')")
    api.script(step, lambda _: may_end.wait(PATIENCE) and say("**Done**"), source="subagent")
    page = join(kernel)
    kernel.run("%%agent --background --isolation worktree --bring-back n\nWrite.", id="launch")
    page.until(lambda state: "spent" in state)
    request = page.send("task", verb="wait", id="task-1")
    page.until(lambda state: "Waiting" in (state["activity"] or {}).get("line", ""))
    may_end.set()
    page.reply_to(request)
    page.until(lambda state: "n" in state["variables"])
    assert [output["cell"] for output in page.state["outputs"].values()] == ["launch"]
    assert "<strong>Done</strong>" in page.request("report", id="task-1")["html"]

    undo_of(page, "task", verb="discard", id="task-1")()
    undo = undo_of(page, "task", verb="apply", id="task-1")
    made.write_text("edited since")
    with pytest.raises(AssertionError, match="Nothing was undone"):
        undo()
    made.write_text("x")
    undo()
    assert not made.exists()
    page.request("task", verb="apply", id="task-1")
    assert made.read_text() == "x"


def test_a_cell_is_named_by_its_label_when_another_has_its_count(kernel, join, sent):
    kernel.run("new = 1", id="new-cell")
    saved = page_cell("old-cell", "old = 1 / 0") | {"count": 1}
    page = join(kernel)
    page.show([saved, *cells_of(kernel)])
    label = page.request("label", cell="old-cell")["name"]
    assert f"@{label}\n{label}" in sent(kernel, f"Fix @{label}.").text
    assert "@In[1]\ncell-" not in sent(kernel, "Fix @In[1].").text


def test_replayed_steps_are_listed_under_their_own_cells(start, join, api):
    first = start()
    for name in "ab":
        api.script(python(f"{name} = 1"), say("Done."))
        first.run(f"%%agent\nMake {name}.", id=f"cell-{name}")
    first.save()
    first.kill()
    again = start()
    again.cells = first.cells
    for name in "ab":
        again.run(f"%%agent\nMake {name}.", id=f"cell-{name}")
    page = join(again)
    page.until_outputs(run_1="whole", run_3="replayed", run_4="replayed")
    listed = [(output["cell"], output["title"]) for output in page.state["outputs"].values()]
    assert listed == [("cell-a", "a = 1"), ("cell-b", "b = 1")] * 2


def test_a_notice_names_no_magic_that_has_a_button(kernel, join):
    kernel.run("'first'")
    page = join(kernel)
    for request in (
        page.send("dropRule", number=7),
        page.send("addRule", text="?"),
        page.send("pin", pinned=False, run="run-1"),
    ):
        assert not set("%`") & set(page.reply_to(request)["error"])


@pytest.mark.parametrize(
    ("action", "arguments", "cause"),
    [
        ("compact", {"undo": True}, "no clearing, snip or compaction to undo"),
        ("forget", {"file": "gone.md"}, "gone.md"),
        ("search", {"query": "x", "version": 1}, "different releases"),
    ],
)
def test_a_refusal_names_its_cause(kernel, join, action, arguments, cause):
    page = join(kernel)
    assert cause in page.reply_to(page.send(action, **arguments))["error"]


def test_unloading_tells_the_page_and_stops_watching(kernel, join):
    page = join(kernel)
    kernel.run("%unload_ext ctx_kernel")
    page.until(lambda _: any(message.get("loaded") is False for message in page.messages))
    threads = "[t.name for t in __import__('threading').enumerate()]"
    page.until(lambda _: "sidebar" not in kernel.value(threads))
