"""A definition in real JupyterLab, from the proposal to the team's memory."""

import pytest
from playwright.sync_api import expect

from memdir import MemoryDir
from tests.definitions.people import LOAD, OLDER, SENIOR, define
from tests.kernels import wait_until
from tests.standin import call, python, say

pytestmark = pytest.mark.slow


def test_a_definition_is_proposed_corrected_accepted_and_shared(lab, api, project):
    api.script(
        call("tool_search", {"query": "define"}),
        define("senior", SENIOR, "age > 56"),
        python("print(senior(df).sum())"),
        say("There are 4 seniors (run-4)."),
    )
    lab.open(project / "a.ipynb", LOAD, f"%%agent\n{SENIOR} How many are there?")
    lab.tab("Session")
    lab.run(0)
    lab.start(1)
    lab.answer("Yes")
    lab.answer("Always")
    expect(lab.cell(1)).to_contain_text("3 of 5 rows")
    expect(lab.question).to_contain_text("Define senior")
    lab.answer("Correct")
    lab.question.get_by_role("textbox").fill("age >= 55")
    lab.answer("Run this instead")
    expect(lab.cell(1)).to_contain_text("4 of 5 rows")
    lab.answer("Accept")
    expect(lab.cell(1)).to_contain_text("Defined senior: age >= 55; 4 of 5 rows")

    rows = lab.section("Standing instructions").get_by_role("listitem")
    rows.get_by_role("button", name="Correct this definition").click()
    rows.get_by_label("Words").fill(OLDER)
    rows.get_by_label("Code").fill("age >= 60")
    rows.get_by_role("button", name="Save").click()
    expect(lab.sidebar).to_contain_text("4 → 2 of 5 rows")
    expect(rows).to_contain_text(OLDER)
    expect(lab.cell(1)).to_contain_text("out of date")
    rows.get_by_role("button", name="Go back").click()
    expect(lab.cell(1)).not_to_contain_text("out of date")
    rows.get_by_role("button", name="Make it a project memory").click()
    [memory] = wait_until(lambda: MemoryDir(project / "agent-memory").memories())
    expect(rows).to_contain_text("shared")

    memory.path.write_text(memory.source.replace(">= 55", ">= 65"))
    lab.run(0)
    expect(rows).to_have_count(2)
    rows.get_by_role("button", name="Approve").click()
    expect(rows).to_have_count(1)
    expect(rows).to_contain_text("senior(df): age >= 65")
