"""An out-of-date answer, and a Run All that stops, in real JupyterLab."""

import pytest
from playwright.sync_api import expect

from tests.standin import python, say

pytestmark = pytest.mark.slow

OLD = "This answer is out of date."
ASK = "%%agent --yes\nWhat did each shop sell?"
LOAD = "sold = {'north': 1250, 'south': 7}\nsold"
TABLE = "In all, **1,257** (run-2).\n\n| shop | sold |\n|-|-|\n| north | 1,250 |\n| south | 7 |"


def test_an_old_answer_is_asked_anew_once_and_outlives_a_run_all_that_stops(api, lab, project):
    lab.open(project / "shops.ipynb", LOAD, ASK, "%%agent --yes\nThank you.")
    step = python("print(sold['north'], sold['south'], sum(sold.values()))")
    api.script(step, say(TABLE), say("You are welcome."))
    lab.run(0)
    lab.start(1)
    lab.answer("Yes")
    lab.run(2)
    lab.edit(0, LOAD.replace("1250", "900"))
    lab.run(0)
    expect(lab.cell(1).locator(".jp-OutputArea-output").first).to_contain_text(OLD)

    api.script(step, say("Now it is 907."))
    lab.cell(1).get_by_role("button", name="Ask anew").dblclick()
    expect(lab.cell(1)).to_contain_text("Now it is 907.")
    expect(lab.cell(1)).to_contain_text("Rewind this turn")
    expect(lab.cell(1)).not_to_contain_text(OLD)
    assert lab.sources()[1] == ASK

    lab.save()
    lab.restart()
    lab.edit(0, "sold = {}\nsold")
    lab.command("notebook:run-all-cells")
    expect(lab.cell(1)).to_contain_text("The replay stopped")
    expect(lab.cell(1)).to_contain_text(OLD)
    expect(lab.cell(2)).to_contain_text("You are welcome.")


def test_one_button_refreshes_the_notebook_on_a_new_file(api, lab, project):
    (project / "sold.json").write_text('{"north": 1250, "south": 7}')
    lab.open(project / "shops.ipynb", "import json\nsold = json.load(open('sold.json'))", ASK, "1")
    api.script(python("print(sold['north'], sold['south'], sum(sold.values()))"), say(TABLE))
    lab.run(0)
    lab.start(1)
    lab.answer("Yes")
    lab.run(2)
    (project / "sold.json").write_text('{"north": 900, "south": 7}')
    api.script(say(TABLE.replace("1,257", "907").replace("1,250", "900").replace(" (run-2)", "")))
    lab.notebook.get_by_role("button", name="Refresh Answers").click()
    expect(lab.cell(1).locator("mark")).to_have_text(["1,257", "1,250", "907", "900"])
    expect(lab.cell(1)).not_to_contain_text(OLD)
