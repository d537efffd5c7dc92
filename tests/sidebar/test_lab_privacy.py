"""The lock follows a private cell's text, in real JupyterLab."""

import json

import pytest
from playwright.sync_api import expect

from tests.standin import say

pytestmark = pytest.mark.slow


def test_merged_split_and_pasted_cells_stay_private_across_a_restart(lab, api, project):
    wage = "#\xa0ctx-private\nprint('wage-' + 'one')"
    bonus = "# ctx: private\nrate = 2\nprint('bonus-' + 'two')"
    sources = ["above = 1", "print('tagged-' + 'three')", wage, bonus, "", "print('innocent')"]
    lab.open(project / "a.ipynb", "%config CtxKernel.approval = 'auto'", *sources, "%agent Go.")
    lab.run(0, 1, 2, 3, 4, 6)
    lab.choose(2, "Keep Private from the Agent")
    lab.expect_mark(2, "private")
    keys = lab.page.keyboard

    lab.cell(1).locator(".jp-InputPrompt").click()
    keys.press("Shift+M")
    expect(lab.cell(1)).to_contain_text("tagged-")
    lab.cell(2).locator(".cm-line").last.click()
    for key in "End", "Shift+Home", "ControlOrMeta+C":
        keys.press(key)
    lab.cell(4).locator(".cm-content").click()
    keys.press("ControlOrMeta+V")
    expect(lab.cell(4)).to_contain_text("wage-")
    lab.cell(3).locator(".cm-line").last.click()
    keys.press("Home")
    keys.press("Control+Shift+Minus")
    expect(lab.cell(5)).to_contain_text("wage-")

    tagged = [
        at for at, x in enumerate(lab.cells()) if "ctx-private" in x["metadata"].get("tags", [])
    ]
    assert tagged == [1, 4, 5]
    lab.save()
    lab.restart()
    api.script(say("Noted."))
    lab.run(0, 7)
    expect(lab.cell(7)).to_contain_text("Noted.")
    for index in range(1, 6):
        lab.expect_mark(index, "private")
    sent = json.dumps([request.body for request in api.requests])
    assert "innocent" in sent and not any(x in sent for x in ("wage-", "bonus-", "tagged-"))


def test_an_output_made_from_private_data_is_sent_only_once_it_is_allowed(lab, api, project):
    wages = "# ctx: private\nwages = [612000, 48000]"
    lab.open(project / "a.ipynb", wages, "print(max(wages))", "%agent Go.", "%agent Again.")
    api.script(say("Noted."), say("Seen."))
    lab.run(0, 1)
    lab.start(2)
    lab.answer("Yes")
    expect(lab.question).to_contain_text("wages")
    lab.answer("Leave them out")
    expect(lab.cell(2)).to_contain_text("Noted.")
    assert not any("612000" in request.text for request in api.requests)

    lab.run(1)
    lab.start(3)
    lab.answer("Send them")
    expect(lab.cell(3)).to_contain_text("Seen.")
    assert any("612000" in request.text for request in api.requests)


def test_selected_cells_are_exported_without_what_is_private(lab, project):
    sources = ["# ctx: private\npay = 50_000", "print(pay + 1)", "print(3_537)", "print(4_648)"]
    lab.open(project / "a.ipynb", *sources)
    lab.run(0, 1, 2, 3)
    lab.select(1, 2)
    with lab.page.expect_download() as download:
        lab.command("ctx-kernel:report")
    report = download.value.path().read_text()
    assert download.value.suggested_filename == "a.html"
    assert [f"\n{x}<" in report for x in (50001, 3537, 4648)] == [False, True, False]
    expect(lab.page.get_by_text("Cell 2: Its output is left out")).to_be_visible()


def test_a_report_prints_every_number_whole(lab, project):
    table = "pd.DataFrame([[f'-1 310 2{n}.21' for n in range(10, 29)]] * 3).add_prefix('column ')"
    lab.open(project / "a.ipynb", f"import pandas as pd\n{table}")
    lab.run(0)
    with lab.page.expect_download() as download:
        lab.command("ctx-kernel:report")
    with lab.page.context.browser.new_page(viewport={"width": 672, "height": 900}) as paper:
        paper.emulate_media(media="print")  # at the width of an A4 page's text
        paper.set_content(download.value.path().read_text())
        lines = paper.locator("td").evaluate_all(
            """cells => cells.map(cell => {
                const text = new Range();
                text.selectNodeContents(cell);
                return [...text.getClientRects()].map(line => line.right <= innerWidth);
            })"""
        )
    assert lines == [[True]] * 57
