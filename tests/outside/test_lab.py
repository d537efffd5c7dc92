"""An outside agent in real JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.kernels import wait_until
from tests.outside.client import NEW, OLD
from tests.outside.test_sharing import GATED
from tests.sidebar.test_editing import BROKEN, MENDED, SALES, restart_and_run_all

pytestmark = pytest.mark.slow

PRIVATE = "# ctx: private\nclient = 'Marmoset Ltd'"


def switch(lab, on):
    lab.sidebar.get_by_role("switch").click()
    expect(lab.sidebar.get_by_role("switch")).to_be_checked(checked=on)


def approved(lab, call, label):
    lab.answer(label)
    result = call.result()
    assert not result.is_error, result.text
    return result.text


@pytest.mark.parametrize("protocol", [OLD, NEW])
def test_it_mends_a_cell_answers_is_refused_and_is_rewound(lab, api, project, connect, protocol):
    agent = connect(protocol)
    lab.open(project / "a.ipynb", SALES, PRIVATE, BROKEN, "")
    lab.run(0, 1, 2)
    broken = lab.cells()[2]
    assert "No notebook is shared" in agent("begin", question="Hello?", fails=True)
    switch(lab, on=True)

    told = agent("begin", question="Mend the cell. What is the mean?")
    assert "KeyError" in told and "Marmoset" not in told
    assert "private" in agent("read_cell", cell="In[2]", fails=True)
    edit = agent.start("edit_cell", cell="In[3]", source=MENDED)
    assert "300" in approved(lab, edit, "Accept and run")
    step = agent.start("python", code="mean = df.sales.mean()\nprint(mean)")
    wait_until(lambda: any("for the user" in line for line in agent.progress))
    assert "150.0" in approved(lab, step, "Run")
    agent("conclude", answer="The mean is **150**.")

    assert lab.sources()[2:] == [
        MENDED,
        '%%agent --by "Claude Code"\nMend the cell. What is the mean?',
        "",
    ]
    expect(lab.cell(3).locator(".jp-OutputArea-output").first).to_have_text("The mean is 150.")
    expect(lab.cell(3).locator("details")).to_contain_text("mean = df.sales.mean()")
    expect(lab.sidebar).to_contain_text("keeps its own context")

    lab.link(3, "Rewind this turn")
    expect(lab.cell(4)).to_contain_text("1 cell put back")
    assert lab.cells()[2] == broken and api.requests == []
    assert "took back" in agent("begin", question="Is mean there?")
    assert "no variable" in agent("inspect_variable", name="mean", fails=True)


def test_its_turn_goes_stale_is_replayed_and_is_reported(lab, api, project, agent, cli):
    lab.open(project / "a.ipynb", "%context share", SALES, "")
    lab.run(0, 1)
    agent("begin", question="What is the total, with tax?")
    approved(lab, agent.start("python", code="total = int(df.sales.sum())"), "Always")
    lab.edit(3, "tax = 1000")
    lab.run(3)
    lab.save()
    lab.reload()
    expect(lab.sidebar.get_by_role("switch")).to_be_checked()
    assert "1003" in agent("python", code="print(total + tax)")
    agent("conclude", answer="With tax it is 1,003.")
    assert [x[:7] for x in lab.sources()[2:]] == ["tax = 1", "%%agent"]
    expect(lab.cell(3).locator(".jp-OutputArea-output").first).to_have_text("With tax it is 1,003.")

    assert "With tax it is 1,003" in agent("python", code="unfinished = total * 2")
    expect(lab.cell(4)).to_contain_text("No conclusion")
    restart_and_run_all(lab)
    expect(lab.cell(4)).to_contain_text("Replayed")
    expect(lab.cell(3)).to_contain_text("Replayed")
    expect(lab.notebook).not_to_contain_text("out of date")
    lab.save()
    cli("export", "a.ipynb", "-o", "a.html")
    assert "1,003" in (project / "a.html").read_text("utf-8")

    lab.edit(2, "tax = 2000")
    lab.run(2)
    expect(lab.cell(3)).to_contain_text("out of date")
    lab.cell(3).get_by_role("button", name="Ask anew").first.click()
    expect(lab.cell(3)).to_contain_text("was put to Claude Code")
    assert api.requests == []


def test_the_switch_ends_it_at_once_and_a_deleted_cell_ends_its_turn(lab, project, agent):
    lab.open(project / "a.ipynb", "marmoset = 'Marmoset Ltd'", "starts = []")
    lab.run(0, 1)
    switch(lab, on=True)
    step = agent.start("python", code="x = 1")
    expect(lab.question).to_be_visible()
    lab.edit(0, "# ctx: private\nmarmoset = 'Marmoset Ltd'")
    assert "Marmoset" not in approved(lab, step, "Run")
    lab.select(2, 2)
    lab.command("notebook:delete-cell")
    assert "has ended" in agent("python", code="x = 1", fails=True)

    agent("begin", question="Two.")
    step = agent.start("python", code=GATED)
    lab.answer("Run")
    wait_until((project / "began").exists)
    switch(lab, on=False)
    assert step.result().is_error and "stopped sharing" in step.result().text
    expect(lab.cell(2)).to_contain_text("· by Claude Code")
    assert "No notebook is shared" in agent("begin", question="Three.", fails=True)
