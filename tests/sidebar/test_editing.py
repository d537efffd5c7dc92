"""The agent works in the notebook itself, in real JupyterLab."""

import re
import threading

import pytest
from playwright.sync_api import expect

from tests.kernels import PATIENCE, wait_until
from tests.standin import Reply, call, python, say

pytestmark = pytest.mark.slow

TOOLS = call("tool_search", {"query": "read_cell edit_cell insert_cell delete_cell run_cell"})
SALES = "import pandas as pd\ndf = pd.DataFrame({'sales': [1, 2]})"
BROKEN, MENDED = (f"df['sales'] = df['{x}'] * 100\nint(df.sales.sum())" for x in ("Sales", "sales"))


def label_of(request, words):
    return re.findall(rf"(cell-\w+) [^\n]*: {re.escape(words)}", request.text)[-1]


def consented(lab, api, index):
    api.script(say("Hello."))
    lab.start(index)
    lab.answer("Yes")
    expect(lab.cell(index)).to_contain_text("Rewind this turn")


def restart_and_run_all(lab):
    lab.command("notebook:restart-run-all")
    lab.page.get_by_role("dialog").get_by_role("button", name="Confirm Kernel Restart").click()


def test_a_broken_cell_is_mended_in_two_clicks_and_taken_back(lab, api, project):
    lab.open(project / "a.ipynb", "%agent Hello.", SALES, BROKEN, "print('total', df.sales.sum())")
    consented(lab, api, 0)
    lab.run(1, 2)
    before = lab.cells()[2]
    edit, run = (
        call("edit_cell", {"cell": "In[3]", "source": MENDED}),
        call("run_cell", {"cell": "In[3]"}),
    )
    api.script(Reply(edit.blocks + run.blocks), say("The column is `sales`."))
    lab.cell(2).get_by_role("button", name="Ask the agent to fix this").dblclick()
    expect(lab.cell(2).locator("[data-line=added]")).to_have_text(f"+{MENDED.splitlines()[0]}")
    lab.answer("Accept and run")
    expect(lab.cell(3)).to_contain_text("Rewind this turn")
    asked = [x for x in api.requests if x.source == "agent"][1:]
    loaded = {x["name"] for x in asked[0].body["tools"] if not x.get("defer_loading")}
    assert len(asked) == 2 and {"edit_cell", "run_cell"} <= loaded
    mended = lab.cells()[2]
    assert (mended["source"], mended["execution_count"], len(lab.cells())) == (MENDED, 5, 5)
    assert [x["data"]["text/plain"] for x in mended["outputs"]] == ["300"]

    lab.link(3, "Rewind this turn")
    expect(lab.cell(4)).to_contain_text("1 cell put back")
    assert lab.cells()[2] == before
    lab.edit(4, "%rewind --undo")
    lab.run(4)
    assert lab.cells()[2] == mended

    restart_and_run_all(lab)
    expect(lab.cell(5)).to_contain_text("total 300")
    expect(lab.cell(3)).not_to_contain_text("out of date")


def test_a_draft_is_finished_and_no_edit_overwrites_the_user(lab, api, project):
    private = "key = 'hush-hush'  # ctx: private"
    lab.open(project / "a.ipynb", "%agent Hello.", private, "", "%agent Finish my draft.")
    consented(lab, api, 0)
    lab.edit(2, "mean = sum([1, 2]) /")

    def finish(source, words="mean = "):
        return lambda request: call(
            "edit_cell", {"cell": label_of(request, words), "source": source}
        )

    api.script(TOOLS, finish("x", "private"), finish("mean = 0"), say("Left."))
    untouched = lab.cells()[:3]
    lab.start(3)
    lab.answer("Reject")
    expect(lab.cell(3)).to_contain_text("Left.")
    assert lab.cells()[:3] == untouched and "sum([1, 2]) /\n</source>" in api.requests[-1].text
    assert "is private" in api.requests[-1].text and "hush" not in api.requests[-1].text

    def read(request):
        return call("read_cell", {"cell": label_of(request, "mean = ")})

    api.script(finish("mean = 1"), read, finish("mean = sum([1, 2, 3]) / 3"), say("Finished."))
    lab.start(3)
    lab.answer("Ask anew")
    expect(lab.question).to_contain_text("+mean = 1")
    lab.edit(2, "mean = sum([1, 2, 3]) /")
    lab.answer("Accept")
    expect(lab.question).to_contain_text("-mean = sum([1, 2, 3]) /")
    lab.page.keyboard.press("Alt+y")
    expect(lab.cell(3)).to_contain_text("Finished.")
    assert lab.sources()[2] == "mean = sum([1, 2, 3]) / 3"
    lab.cell(2).get_by_role("textbox").first.press("Control+z")
    assert lab.sources()[2] == "mean = sum([1, 2, 3]) /"


def test_ten_steps_take_one_click_and_the_answer_comes_first(lab, api, project):
    lab.open(project / "a.ipynb", "%agent Hello.", "%agent Count.", "print('n is', n)")
    consented(lab, api, 0)
    steps = ["n = 0", "1 / 0", *["n += 1\n" + "# filler\n" * 20 + "print(n)"] * 7]
    table = "import pandas as pd\npd.DataFrame({'count': [n]})"
    api.script(*map(python, [*steps, table]), say("It is seven (run-10)."))
    lab.start(1)
    lab.answer("Run this turn’s Python steps")
    expect(lab.cell(1).get_by_text("10 steps, 1 error on the way")).to_be_in_viewport()
    expect(lab.cell(1).get_by_text("It is seven")).to_be_in_viewport()
    expect(lab.cell(1).locator("table")).to_be_in_viewport()
    expect(lab.cell(1).get_by_text("ZeroDivisionError").first).to_be_hidden()

    lab.link(1, "Insert as cells")
    expect(lab.cell(1)).not_to_contain_text("%agent")
    assert lab.sources()[1:3] == ["> Count.", "n = 0"]
    assert lab.sources()[-2] == "It is seven (above)."
    restart_and_run_all(lab)
    lab.page.wait_for_function(
        "JSON.stringify(jupyterapp.shell.currentWidget.model.toJSON()).includes('n is 7')"
    )


def test_a_step_is_edited_or_corrected_and_always_is_revoked(lab, api, project):
    lab.open(project / "a.ipynb", "%agent Hello.", "%agent Go.")
    consented(lab, api, 0)
    api.script(*map(python, ["a = 1", "b = 1", "c = 1", "open('f', 'w')", "d = 1"]), say("Over."))
    lab.start(1)
    lab.answer("Edit first")
    lab.question.get_by_role("textbox").fill("a = 2; print('a is', a)")
    lab.answer("Run this instead")
    expect(lab.cell(1)).to_contain_text("b = 1")
    lab.question.get_by_role("textbox").press_sequentially("add c\n")
    expect(lab.cell(1)).to_contain_text("c = 1")
    lab.answer("Always")
    expect(lab.question).to_contain_text("This step is about to write f.")
    lab.press("Ask again")
    expect(lab.sidebar).not_to_contain_text("Running without asking")
    lab.answer("Stop this step")
    expect(lab.cell(1)).to_contain_text("d = 1")
    lab.answer("Run")
    expect(lab.cell(1)).to_contain_text("2 not run")
    assert "a is 2" in api.requests[-1].text and "add c" in api.requests[-1].text
    restart_and_run_all(lab)
    expect(lab.cell(1)).to_contain_text(re.compile("a is 2.*Replayed", re.DOTALL))
    assert not (project / "f").exists()


def test_a_notebook_is_tidied_with_one_approval(lab, api, project):
    lab.open(project / "a.ipynb", "%agent Hello.", "x=1", "junk = 0", "%agent Tidy and explain.")
    consented(lab, api, 0)
    lab.run(1, 2)
    api.script(
        TOOLS,
        call("insert_cell", {"after": "top", "kind": "markdown", "source": "# Title"}),
        call("edit_cell", {"cell": "In[2]", "source": "x = 1"}),
        call("delete_cell", {"cell": "In[3]"}),
        call("insert_cell", {"source": "y = x + 1"}),
        call("insert_cell", {"source": "y"}),
        say("Tidied."),
    )
    before = lab.sources()
    lab.start(3)
    lab.answer("Accept this turn’s edits")
    expect(lab.cell(3)).to_contain_text("Rewind this turn")
    assert lab.sources() == ["# Title", before[0], "x = 1", before[3], "y = x + 1", "y"]
    lab.link(3, "Rewind this turn")
    expect(lab.cell(4)).to_contain_text("5 cells put back")
    assert lab.sources() == [*before, "%rewind turn-2"]


def test_a_plain_kernel_gets_the_agent_and_a_prompt_wraps_and_completes(lab, project):
    lab.open(project / "a.ipynb", "%load_ext ctx_kernel", "revenue = 1", kernel="plain")
    expect(lab.sidebar).to_contain_text("The agent is not loaded")
    lab.run(1)
    lab.notebook.locator("[data-command='ctx-kernel:new-agent-cell']").click()
    editor = lab.cell(2).get_by_role("textbox")
    expect(editor).to_be_focused()
    lab.page.keyboard.insert_text("A long prompt. " * 30 + "Why is @reve")

    def is_completed():  # JupyterLab waits only a second, and the kernel may be warming up
        lab.page.keyboard.press("Tab")
        lab.page.wait_for_timeout(500)
        return "Why is @revenue" in lab.sources()[2]

    wait_until(is_completed)
    assert editor.bounding_box()["width"] < 1280 and len(lab.sources()) == 3


def test_a_background_report_reaches_its_cell_after_a_reload(lab, api, project):
    lab.open(project / "a.ipynb", "%config CtxKernel.approval = 'auto'", "%agent --background Go.")
    may_end = threading.Event()
    api.script(lambda _: may_end.wait(PATIENCE) and say("All counted."), source="subagent")
    lab.run(0, 1)
    lab.save()
    lab.reload()
    lab.tab("Session")
    expect(lab.section("Background agents")).to_contain_text("task-1 · running")
    may_end.set()
    expect(lab.cell(1)).to_contain_text("All counted.")
    lab.restart()
    lab.press("Read its report")
    expect(lab.page.locator(".ctx-Reader")).to_contain_text("All counted.")
