"""The standing instructions in real JupyterLab."""

import pytest
from playwright.sync_api import expect

from memdir import MemoryDir
from tests.kernels import wait_until
from tests.ladder.note_taker import knowing
from tests.ladder.work import talk

pytestmark = pytest.mark.slow

EUROS, MARKUP = "Always report revenue in euros.", "<b>Weeks</b> begin on Monday."


def test_rules_are_shown_added_dropped_and_remembered(lab, api, project):
    api.defaults["rules"] = knowing([EUROS])
    api.script(talk(11_000))
    lab.open(
        project / "a.ipynb",
        "%config CtxKernel.approval = 'auto'",
        f"%%agent\nLoad the sales. {EUROS}",
    )
    lab.tab("Session")
    section = lab.section("Standing instructions")
    section.get_by_role("textbox").fill(MARKUP)
    section.get_by_role("button", name="Add").click()
    expect(section).to_contain_text(MARKUP)
    lab.run(0, 1)
    rows = section.get_by_role("listitem")
    expect(rows).to_have_text([f"{MARKUP}Rule 1 · added by hand", f"{EUROS}Rule 2 · turn 1"])

    rows.last.get_by_role("button", name="Make it a project memory").click()
    [memory] = wait_until(lambda: MemoryDir(project / "agent-memory").memories())
    assert (memory.body, memory.private) == (EUROS, False)
    rows.first.get_by_role("button", name="Drop").click()
    expect(rows).to_have_count(1)
    lab.restart()
    lab.reload()
    lab.tab("Session")
    expect(rows).to_contain_text([EUROS])
