"""Quick clicks, long notebooks and restarts, in real JupyterLab."""

import re
import threading

import nbformat
import pytest
from playwright.sync_api import expect

from memdir import MemoryDir
from tests.kernels import PATIENCE
from tests.sidebar.test_editing import TOOLS, consented
from tests.standin import Fault, call, python, say

pytestmark = pytest.mark.slow


def click_thrice(page, button):
    """These are single clicks to the browser, and the rows have time to move between them."""
    button.hover()
    for _ in range(3):
        page.mouse.down()
        page.mouse.up()
        page.wait_for_timeout(300)


def test_quick_clicks_remove_one_row_and_each_tab_keeps_its_place(lab, project):
    store = MemoryDir(project / "agent-memory")
    for number in range(30):
        store.add(f"Region r{number} has {number} shops.")
    rules = [f"Round to {places} places." for places in ("two", "three", "four")]
    lab.open(project / "a.ipynb", "\n".join(f"%context rules add {rule}" for rule in rules))
    lab.run(0)
    lab.tab("Session")
    rows = lab.section("Standing instructions").locator(".ctx-Rule-text")
    lab.sidebar.get_by_role("button", name="Drop").first.dblclick(delay=200)
    expect(rows).to_have_text(rules[1:])
    lab.press("Undo that")
    expect(rows).to_have_count(3)

    lab.tab("Memory")
    click_thrice(lab.page, lab.sidebar.get_by_role("button", name="Forget", exact=True).first)
    expect(lab.sidebar).to_contain_text("29 memories")
    lab.press("Undo that")
    expect(lab.sidebar).to_contain_text("30 memories")

    lab.page.set_viewport_size({"width": 1280, "height": 400})
    pane = lab.sidebar.get_by_role("tabpanel")
    pane.evaluate("node => node.scrollTo(0, 500)")
    for tab, place in [("Session", 0), ("Memory", 500)]:
        lab.tab(tab)
        expect(pane).to_have_js_property("scrollTop", place)
    lab.page.set_viewport_size({"width": 1280, "height": 900})


def test_a_question_is_in_view_wherever_the_user_is(lab, api, project):
    filler = [f"# {number}\n" * 8 for number in range(12)]
    lab.open(project / "a.ipynb", "%agent Hello.", "x=1", *filler, "%agent Tidy.")
    consented(lab, api, 0)
    lab.run(1)
    may_go_on = threading.Event()
    edit = call("edit_cell", {"cell": "In[2]", "source": "x = 1"})
    steps = map(python, ["a = 1", "b = 1", "c = 1"])
    api.script(TOOLS, lambda _: may_go_on.wait(PATIENCE) and edit, *steps, say("Tidied."))
    lab.edit(14, "%agent Tidy up.")
    lab.page.keyboard.press("Shift+Enter")
    expect(lab.cell(15).get_by_role("textbox")).to_be_focused()
    may_go_on.set()
    expect(lab.question).to_contain_text("+x = 1")
    expect(lab.question).to_be_in_viewport(ratio=1)
    expect(lab.cell(15)).to_be_in_viewport()
    lab.notebook.get_by_role("button", name="Show the cell").click()
    expect(lab.cell(1).locator(".ctx-Ask")).to_be_in_viewport()
    lab.answer("Accept")

    lab.answer("Edit first")
    lab.question.get_by_role("textbox").fill("a = 2")
    lab.page.keyboard.press("Shift+Enter")
    expect(lab.cell(14)).to_contain_text("b = 1")
    lab.command("launcher:create")
    expect(lab.page.get_by_text("waiting for you in a.ipynb")).to_be_visible()
    lab.page.get_by_role("button", name="Show", exact=True).click()
    lab.question.get_by_role("button", name="Run", exact=True).dblclick(delay=200)
    expect(lab.cell(14)).to_contain_text("c = 1")
    lab.answer("Decline")
    expect(lab.cell(14)).to_contain_text("Tidied.")
    expect(lab.cell(14)).to_contain_text("new: a, b")
    assert "a = 2" in api.requests[-1].text

    api.script(python("unsaved = 1"), say("Done."))
    lab.edit(15, "%agent Once more.")
    lab.start(15)
    expect(lab.question).to_be_visible()
    lab.reload()
    lab.command("application:toggle-right-area")
    expect(lab.sidebar).to_be_hidden()
    expect(lab.question).to_contain_text("unsaved = 1")
    expect(lab.question).to_be_in_viewport(ratio=1)
    lab.answer("Run")
    lab.command("ctx-kernel:show-sidebar")
    lab.tab("Session")
    expect(lab.section("Variables")).to_contain_text("unsaved")


def test_a_reopened_notebook_has_its_own_cell_fixed_and_no_agent_left_running(lab, api, project):
    error = nbformat.v4.new_output("error", ename="NameError", evalue="old", traceback=["old"])
    cells = [
        nbformat.v4.new_code_cell("%config CtxKernel.approval = 'auto'\nnew = 1"),
        nbformat.v4.new_code_cell("%agent --background Count."),
        nbformat.v4.new_code_cell("%agent --background Stall."),
        nbformat.v4.new_code_cell("old + 1", execution_count=1, outputs=[error]),
    ]
    spec = {"name": "ctx", "display_name": "ctx", "language": "python"}
    notebook = nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": spec})
    nbformat.write(notebook, project / "a.ipynb")
    lab.open(project / "a.ipynb")
    report = "## Counts\n\nThere are **two**.\n\n| Region | Shops |\n|---|---|\n| North | 2 |"
    api.script(say(report), Fault.stall(), source="subagent")
    lab.run(0, 1)
    expect(lab.cell(1)).to_contain_text("There are two.")
    lab.run(2)
    expect(lab.sidebar).to_contain_text("Only background work")

    api.script(say("Define it."))
    lab.link(3, "Ask the agent to fix this")
    expect(lab.cell(4)).to_contain_text("Define it.")
    [asked] = (request.text for request in api.requests if request.source == "agent")
    [label] = re.findall(r"@(cell-\w+)", lab.sources()[4])
    assert re.search(rf"{label} In\[1\].*: old \+ 1", asked) and f"@{label}\n" in asked

    expect(lab.cell(2)).to_contain_text("running")
    lab.restart()
    expect(lab.cell(2)).not_to_contain_text("running")
    expect(lab.cell(1)).to_contain_text("There are two.")
    lab.tab("Session")
    lab.press("Read its report")
    expect(lab.page.locator(".ctx-Reader strong")).to_have_text("two")
