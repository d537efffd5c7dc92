"""The sidebar and the notebook's additions, in real JupyterLab."""

import json
import re
import subprocess
import threading

import pytest
from playwright.sync_api import expect

from memdir import MemoryDir
from tests.kernels import PATIENCE, wait_until
from tests.standin import Fault, call, python, say

pytestmark = pytest.mark.slow

LONG = "print('a row of a long table\\n' * 2000 + 'the very end')"
WORDY = "A long answer that a summary can shorten. " * 400


def agent_requests(api):
    return [request for request in api.requests if request.source == "agent"]


def test_a_session_through_approval_compaction_reload_rename_and_restart(lab, api, project):
    prompts = ["%%agent\nDouble it.", "%%agent\nGo on.", "%%agent\nAnd again."]
    lab.open(project / "a.ipynb", "total = 21\ntotal", LONG, *prompts)
    expect(lab.sidebar).to_contain_text("Nothing has been sent")
    lab.run(0, 1)
    lab.expect_mark(0, "waiting")
    assert not (project / ".ctx").exists()

    api.script(python("double = total * 2"), say(WORDY), say("Gone on."))
    lab.start(2)
    expect(lab.sidebar).to_contain_text("Allow that for this project?")
    lab.answer("Yes")
    expect(lab.sidebar.locator(".ctx-Question")).to_contain_text("Run this?")
    expect(lab.cell(2)).to_contain_text("double = total * 2")
    lab.expect_mark(0, "whole")  # while the turn is still under way
    lab.expect_mark(1, "previewed")
    lab.press("Pin run-1")
    lab.expect_mark(0, "pinned")
    lab.press("Go to the question")
    lab.page.keyboard.press("Enter")
    expect(lab.cell(2)).to_contain_text("Rewind this turn")
    size = agent_requests(api)[-1].tokens
    expect(lab.section("Size of each request")).to_contain_text(f"2 requests, peak {size:,}")

    lab.run(3)
    lab.press("Compact")
    lab.expect_mark(1, "summarised")
    expect(lab.section("Size of each request")).to_contain_text("compacted")
    lab.press("Undo")
    lab.expect_mark(1, "previewed")

    api.script(python("never = 1"), say("As you wish."))
    lab.start(4)
    expect(lab.question).to_be_visible()
    lab.save()
    lab.reload()
    expect(lab.question).to_contain_text("never = 1")
    lab.answer("Decline")
    expect(lab.cell(4)).to_contain_text(re.compile(r"As you wish\.\s*1 not run"))
    expect(lab.output("run-1")).to_contain_text("pinned")
    lab.tab("Session")
    expect(lab.section("Variables")).to_contain_text("double")
    expect(lab.section("Variables")).not_to_contain_text("never")

    lab.rename("b.ipynb")
    [identity] = project.glob(".ctx/sessions/*/session.json")
    wait_until(lambda: json.loads(identity.read_text())["notebook"] == "b.ipynb")
    lab.restart()
    expect(lab.section("Variables")).to_contain_text("None is live")
    lab.tab("Context")
    lab.press("Unpin run-1")
    lab.expect_mark(0, "whole")
    lab.press("Read run-2 in full")
    expect(lab.page.locator(".ctx-Reader")).to_contain_text("a row of a long table\n" * 2000)


def test_the_commands_on_cells_and_the_session_tab(lab, api, project):
    sources = ["salary = 'top-secret'\nsalary", "rate = 7\nrate", "rate / missing", "'also-secret'"]
    lab.open(project / "a.ipynb", "%config CtxKernel.approval = 'auto'", *sources)
    lab.run(0, 1, 2, 3, 4)
    lab.choose(1, "Keep Private")
    expect(lab.output("A private cell")).to_be_visible()
    lab.expect_mark(1, "private")
    lab.edit(4, "'also-secret'  # ctx: private")  # not run, not saved
    lab.expect_mark(4, "private")

    api.script(
        call("tool_search", {"query": "plan scratchpad"}),
        call("plan", {"steps": [{"text": "Define it", "status": "active"}]}),
        call("scratchpad", {"fact": "missing is one"}),
        python("1 / 0"),
        python("missing = 1"),
        say("The rate is 7 (run-1)."),
    )
    lab.cell(3).get_by_role("button", name="Ask the agent to fix this").click()
    expect(lab.cell(4)).to_contain_text("Rewind this turn")
    assert lab.sources()[4].startswith("%%agent\nFix the NameError in the cell above, @cell-")
    assert "-secret" not in json.dumps([request.body for request in api.requests])

    lab.tab("Session")
    expect(lab.section("Plan")).to_contain_text("Define it")
    expect(lab.section("Scratchpad")).to_contain_text("missing is one")
    lab.edit(2, "rate = 8\nrate")
    lab.run(2)
    lab.section("Out-of-date answers").get_by_role("button").click()
    expect(lab.cell(4)).to_contain_text("This answer is out of date.")
    expect(lab.cell(4)).to_have_class(re.compile("jp-mod-active"))

    api.script(Fault.stall())
    lab.notebook.locator("[data-command='ctx-kernel:new-agent-cell']").click()
    editor = lab.cell(5).get_by_role("textbox")
    expect(editor).to_be_focused()
    lab.page.keyboard.type("Is it **high**?")
    expect(editor).to_have_attribute("data-language", "markdown")
    lab.start(5)
    expect(lab.sidebar).to_contain_text("Thinking…")
    wait_until(lambda: "high" in json.dumps(agent_requests(api)[-1].body))
    lab.tab("Context")
    lab.press("Stop")
    expect(lab.cell(5)).to_contain_text("Interrupted")

    api.script(Fault.stall(), source="subagent")
    lab.edit(5, "%%agent --background\nCount the rows.")
    lab.run(5)
    lab.tab("Session")
    expect(lab.section("Background agents")).to_contain_text("task-1 · running")
    lab.press("Cancel")
    expect(lab.section("Background agents")).to_contain_text("task-1 · cancelled")


def test_memory_is_managed_in_the_sidebar_and_follows_the_disk(lab, project):
    def row(text):
        return rows.filter(has=lab.page.locator(".ctx-Memory-text", has_text=text))

    def press(place, label):
        place.get_by_role("button", name=label, exact=True).click()

    listed = lab.sidebar.get_by_role("region", name="Memories")
    rows = listed.get_by_role("listitem")
    lab.open(project / "a.ipynb", "%context panel")
    lab.sidebar.get_by_role("tab", name="Context").press("ArrowRight")
    expect(lab.sidebar).to_contain_text("No memories yet")
    lab.page.keyboard.press("Tab")
    lab.page.keyboard.type("The fiscal year starts in February, as the parent company's does.\n")
    expect(rows).to_contain_text("February, as the parent company's does.")
    assert not (project / ".ctx").exists()

    (part := project / "orders" / "2026" / "1.csv").parent.mkdir(parents=True)
    part.write_text("1")
    press(rows, "Edit")
    lab.sidebar.get_by_label("The memory’s text").fill("The fiscal year starts in April.")
    lab.sidebar.get_by_label("Tie to a data file").fill("order")
    lab.press("Save")
    expect(lab.sidebar).to_contain_text("Cannot read the data file")
    lab.sidebar.get_by_label("Tie to a data file").fill("orders")
    lab.press("Save")
    expect(row("April")).to_contain_text("today · orders")
    part.write_text("22")
    expect(row("April")).to_contain_text("Stale: orders has changed")
    lab.press("Still true")
    expect(row("April")).not_to_contain_text("Stale")

    memories = MemoryDir(project / "agent-memory", author="analyst-a")
    listed.get_by_role("searchbox").fill("fisc")
    mine = memories.add("Fiscal refunds are late.", private=True).memory
    memories.add("Weeks start on Monday.")
    expect(lab.sidebar).to_contain_text("3 memories")
    expect(rows).to_have_count(2)
    listed.get_by_role("searchbox").fill("refunded")
    expect(rows).to_contain_text(["private · analyst-a · today"])

    lab.run(0)
    panel = lab.cell(0).locator(".jp-OutputArea")
    markup = '<img src="/picture.png" onerror="window.ran = 1"> ![a chart](/chart.png)'
    saved = project / "agent-memory" / "MEMORY.md"
    saved.write_text(f"{saved.read_text()}\nEdited by hand. {markup}\n")
    lab.press("MEMORY.md")
    index = lab.sidebar.get_by_role("region", name="MEMORY.md")
    for view in (index, panel):
        expect(view).to_contain_text('Edited by hand. <img src="/picture.png"')
        expect(view).to_contain_text("of 200 lines")
        expect(view).to_contain_text(f"{len(memories.index().text.encode())} of 25,000 bytes")
        expect(view.locator("img")).to_have_count(0)
    expect(panel).not_to_contain_text("refunds")

    index.get_by_role("link", name="Fiscal refunds are late").click()
    editor = lab.page.locator(".jp-FileEditor").get_by_role("textbox")
    expect(editor).to_contain_text("type: project")
    editor.fill(mine.source.replace("late", "early"))
    lab.press("3 memories")
    lab.press("Share with the team")
    expect(row("early")).not_to_contain_text("private")
    expect(editor).to_have_count(0)
    assert [path.parent for path in memories.path.rglob(f"{mine.id}*")] == [memories.path]

    lab.press("Forget")
    expect(rows).to_have_count(0)
    lab.press("Forgotten (1)")
    lab.press("Bring back")
    expect(row("early")).to_have_count(1)
    expect(lab.sidebar).not_to_contain_text("Forgotten")

    sides = "<<<<<<< ours\nRefunds are few.\n=======\nRefunds are many.\n>>>>>>> theirs\n"
    memories.get(mine.id).path.write_text(sides)
    rows.get_by_role("button", name="Keep this one").last.click()
    expect(row("many")).not_to_contain_text("Unsettled")
    assert memories.get(mine.id).body == "Refunds are many."

    sides = "<<<<<<< ours\ntype: project\n=======\ntype: feedback\n>>>>>>> theirs\n"
    memories.get(mine.id).path.write_text(f"---\n{sides}---\nRefunds are many.\n")
    expect(row("many")).to_contain_text("type: feedback")
    rows.get_by_role("button", name="Keep this one").last.click()
    expect(row("many")).not_to_contain_text("Unsettled")
    assert memories.get(mine.id).type == "feedback"


def test_each_notebook_shows_its_own_kernel(lab, project):
    lab.open(project / "first.ipynb", "'in the first'", kernel="plain")
    expect(lab.sidebar).to_contain_text("The agent is not loaded")
    lab.press("Load it")
    expect(lab.sidebar).to_contain_text("No model is set")
    lab.run(1)
    expect(lab.output("in the first")).to_be_visible()

    lab.open(project / "second.ipynb", "'in the second'", "%%agent\nHello.")
    lab.command("notebook:restart-run-all")
    lab.page.get_by_role("dialog").get_by_role("button", name="Confirm Kernel Restart").click()
    expect(lab.sidebar).to_contain_text("The agent is waiting for you")
    expect(lab.output("in the second")).to_be_visible()
    expect(lab.output("in the first")).to_have_count(0)
    lab.change_kernel("plain")
    expect(lab.sidebar).to_contain_text("The agent is not loaded")
    lab.open(project / "first.ipynb")
    expect(lab.output("in the first")).to_be_visible()


def test_a_worktree_is_awaited_applied_and_discarded_from_the_sidebar(lab, api, project):
    git = ["git", "-c", "user.name=analyst-a", "-c", "user.email=a@example.com", "-C", project]
    subprocess.check_call([*git, "init", "-q"])
    subprocess.check_call([*git, "commit", "-qm", "Start", "--allow-empty"])
    launch = "%%agent --background --isolation worktree\nWrite "
    lab.open(project / "a.ipynb", "%config CtxKernel.approval = 'auto'", launch + "a", launch + "b")
    lab.run(0)
    lab.tab("Session")
    for cell, (name, button) in enumerate({"a": "Apply", "b": "Discard"}.items(), 1):
        may_end = threading.Event()
        write = python(f"open('{name}.txt', 'w').write('x')")
        api.script(
            write, lambda _, go=may_end: go.wait(PATIENCE) and say("Done."), source="subagent"
        )
        lab.run(cell)
        lab.press("Wait")
        may_end.set()
        lab.press(button)
        expect(lab.section("Background agents").get_by_text(button)).to_have_count(0)
    assert [path.name for path in project.glob("*.txt")] == ["a.txt"]


def test_an_open_breaker_and_a_written_memory_show(lab, api, project):
    settings = "%config CtxKernel.approval = 'auto'\n%config CtxKernel.budget_tokens = 6000"
    lab.open(project / "a.ipynb", settings, "%%agent\nRemember that amounts are in cents.")
    api.defaults["compact"] = api.defaults["notes"] = say("No.")
    wordy = (python(f"{n}", "Some words. " * 400) for n in range(12))
    api.script(*wordy, call("memory_write", {"text": "Amounts are in cents."}), say("Saved."))
    lab.run(0, 1)
    expect(lab.sidebar).to_contain_text("Three summaries failed")
    lab.tab("Memory")
    expect(lab.sidebar).to_contain_text(re.compile("in cents.*written in the latest turn"))


def test_two_selected_cells_made_private_during_a_turn_are_in_no_later_request(lab, api, project):
    sources = ["print('wage-' + 'one')", "print('wage-' + 'two')", "print('head' + 'count')"]
    lab.open(project / "a.ipynb", "%config CtxKernel.approval = 'auto'", *sources, "%agent Go.")
    lab.run(0, 1, 2, 3)
    may_go_on = threading.Event()
    api.script(lambda _: may_go_on.wait(PATIENCE) and python("1 + 1"), say("All done."))
    lab.start(4)
    first = json.dumps(wait_until(lambda: agent_requests(api))[0].body)
    assert "wage-one" in first and "wage-two" in first

    lab.select(1, 2)
    lab.command("ctx-kernel:keep-private")
    lab.expect_mark(1, "private")
    lab.expect_mark(2, "private")
    expect(lab.notebook.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute(
        "data-status", "busy"
    )
    earlier = len(api.requests)
    may_go_on.set()
    expect(lab.cell(4)).to_contain_text("All done.")
    later = json.dumps([request.body for request in api.requests[earlier:]])
    assert "headcount" in later and "wage-" not in later


def test_unsaved_markdown_reaches_the_model_in_a_run_all_that_loads_the_agent(
    lab, shared_lab, environment, api, project
):
    shared_lab[0].offer_kernel("plain", environment, load=False)
    sources = ["%load_ext ctx_kernel", "'hidden'  # ctx: private", "%agent Go."]
    lab.open(project / "a.ipynb", *sources, kernel="plain")
    lab.expect_mark(1, "marked")
    lab.insert_markdown(2, "Amounts are in cents.")
    api.script(say("Noted."))
    lab.command("notebook:run-all-cells")
    expect(lab.cell(3)).to_contain_text("Noted.")
    assert "Amounts are in cents." in json.dumps(agent_requests(api)[-1].body)
    assert "cents" not in (project / "a.ipynb").read_text()
    lab.expect_mark(1, "private")


def test_the_kernel_warms_up_for_a_typed_prompt_or_an_open_sidebar_only(lab, api, project):
    def is_warm():
        lab.run(0)
        return lab.cells()[0]["outputs"][0]["data"]["text/plain"] == "True"

    def after_a_pause():
        lab.page.wait_for_timeout(1500)
        return is_warm()

    lab.command("application:toggle-right-area")
    expect(lab.sidebar).to_be_hidden()
    lab.open(project / "warm.ipynb", "import sys; 'anthropic' in sys.modules", "%%agent\nOld.", "x")
    lab.cell(2).locator(".cm-content").press_sequentially(" = 1")
    assert not after_a_pause()
    lab.cell(1).locator(".cm-content").click()
    lab.page.keyboard.type(" Why")
    wait_until(after_a_pause)
    lab.restart()
    assert not after_a_pause()
    lab.command("ctx-kernel:show-sidebar")
    wait_until(after_a_pause)
    assert api.requests == [] and not (project / ".ctx").exists()
