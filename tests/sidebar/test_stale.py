"""Stale marks in real JupyterLab."""

import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_the_manuals_example_works_with_no_prompt(lab, project):
    lab.open(
        project / "a.ipynb",
        "CUT = 3",
        "rows = [1, 2, 4]",
        "rows = [x for x in rows if x > CUT]",
        "rows",
    )
    lab.run(0, 1, 2, 3)
    lab.edit(0, "CUT = 1")
    lab.run(0)
    expect(lab.cell(2)).to_contain_text("Stale: it rests on CUT")
    lab.run(2)
    expect(lab.cell(2)).to_contain_text("Stale: it ran on")
    expect(lab.cell(3)).to_contain_text("Stale: it rests on rows")
    lab.page.screenshot(path="/tmp/stale_shot.png")  # DBG
    lab.link(3, "Re-run what is stale")
    expect(lab.cell(3)).to_contain_text("[2, 4]")
    expect(lab.notebook).not_to_contain_text("Stale")
    assert not (project / ".ctx").exists()
