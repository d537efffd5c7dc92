"""Another notebook's findings, in real JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.standin import python, say

pytestmark = pytest.mark.slow


def test_a_finding_shows_its_status_and_opens_its_notebook(api, lab, project, start):
    (project / "sold.json").write_text("[1250, 7]")
    other = start("spring.ipynb")
    other.run("import json\nsold = json.load(open('sold.json'))")
    api.script(
        python("print(sold[0], sum(sold))"), say("**Oslo** has {{1250 / 1257:.1%}} (run-2).")
    )
    other.run("%agent Who sold the most?")
    api.script(say("No. <img src=x> is no figure."))
    other.run("%agent Is anything missing?")
    other.save()
    (project / "sold.json").write_text("[900, 7]")

    lab.open(project / "autumn.ipynb", "%load_ext ctx_kernel")
    lab.run(0)
    lab.tab("Memory")
    lab.press("Findings")
    rows = lab.page.get_by_role("region", name="Findings").get_by_role("listitem")
    expect(rows.first).to_contain_text("<img src=x>")
    lab.page.get_by_placeholder("Search findings").last.fill("oslo")
    expect(rows).to_have_count(1)
    for words in ("Who sold the most?", "Oslo has 99.4%", "Out of date", "sold.json"):
        expect(rows).to_contain_text(words)
    rows.get_by_role("button", name="Open spring.ipynb").click()
    expect(lab.page.locator(".jp-Cell.jp-mod-active:visible")).to_contain_text("Who sold the most?")
