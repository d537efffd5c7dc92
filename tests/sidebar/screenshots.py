"""Takes the pictures in docs/images/. It runs only when named: `pytest` and this file's path."""

import json

from playwright.sync_api import expect

from memdir import MemoryDir
from tests.conftest import REPOSITORY
from tests.standin import call, python, say

IMAGES = REPOSITORY / "docs" / "images"

SETTINGS = "%config CtxKernel.budget_tokens = 32_000\n%config CtxKernel.approval = 'auto'"
CELLS = [
    "from vega_datasets import local_data\n\njobs = local_data.us_employment().set_index('month')\n"
    "print(jobs.to_csv())",
    "%%agent\nCheck every column for gaps and outliers.",
    "%%agent\nAnd do the sectors add up to the total?",
    "# ctx: private\nclient = 'not for the model'",
    "jobs['nonfarm_change'].plot(figsize=(8, 2), xlabel='', title='Monthly change in jobs');",
    "%%agent\nWhy were so many jobs lost in March 2009?",
]
BY_SECTOR = (
    "sectors = ['manufacturing', 'construction', 'retail_trade', 'government']\n"
    "march = jobs[['nonfarm', *sectors]].diff().loc[['2009-03-01']]\nmarch"
)
NOTES = """# Current State
The table is clean, and its sectors add up. Next: the fall of 2009.

# Files and Functions
`jobs`: 120 months by 23 columns, from run-1.
"""


def test_take_them(lab, api, project):
    units = remember(project)
    api.defaults["notes"] = say(NOTES)
    lab.open(project / "jobs.ipynb", SETTINGS, *CELLS)
    lab.command("application:toggle-left-area")
    lab.page.set_viewport_size({"width": 1280, "height": 860})
    lab.run(0, 1)
    looks = [f"print(jobs.columns[{n}]); print(jobs.iloc[:, {n}].to_csv())" for n in range(14)]
    api.script(*map(python, looks[:11]), say("There are no gaps."))
    lab.run(2)
    lab.press("Compact")
    expect(lab.sidebar).to_contain_text("Compacted")
    lab.press("Dismiss")
    steps = {"Check the table": "done", "Add up the sectors": "done", "Explain 2009": "active"}
    api.script(
        call("tool_search", {"query": "plan scratchpad"}),
        call("plan", {"steps": [{"text": text, "status": is_} for text, is_ in steps.items()]}),
        call("scratchpad", {"fact": "nonfarm = private + government"}),
        *map(python, looks[11:]),
        say("They do."),
    )
    lab.run(3, 4, 5)
    answer = (
        "It is the worst month in the table: **802 thousand** jobs were lost (run-17), and the "
        "loss was broad. Manufacturing shed 172 thousand and construction 155 thousand."
    )
    api.script(python(BY_SECTOR), say(answer))
    api.defaults["recall"] = say(json.dumps([units]))
    lab.run(6)
    lab.save()
    lab.cell(4).evaluate("cell => cell.scrollIntoView()")
    lab.expect_mark(6, "whole")
    expect(lab.cell(6)).to_contain_text("Insert as cells")
    lab.page.mouse.move(0, 0)
    expect(lab.cell(6)).to_contain_text("1 step")

    lab.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(lab.page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    expect(lab.page.locator("#jupyterlab-splash")).to_have_count(0)
    for tab in ("Context", "Memory", "Session"):
        lab.tab(tab)
        lab.page.mouse.move(0, 0)
        lab.sidebar.screenshot(path=IMAGES / f"sidebar-{tab.lower()}.png")


def test_take_the_front_page(lab, api, project):
    load = "from vega_datasets import local_data\ncars = local_data.cars()"
    plot = "mpg = cars.groupby('Origin')['mpg'].mean()\nmpg.round(1)"
    sources = [load, "%%agent\nRemove the duplicates.", plot]
    lab.page.set_viewport_size({"width": 1280, "height": 860})
    lab.open(project / "cars.ipynb", *sources)
    lab.command("apputils:change-theme", theme="JupyterLab Light")
    lab.page.evaluate("jupyterapp.shell.collapseLeft()")
    lab.run(0)
    api.script(python("cars = cars.drop_duplicates('Name')"), say("Each name is now there once."))
    lab.start(1)
    lab.answer("Yes")
    expect(lab.question).to_contain_text("Run this?")
    lab.answer("Run")
    lab.link(1, "Rewind this turn")
    expect(lab.cell(2)).to_contain_text("311 → 406 rows")
    lab.page.evaluate(
        "jupyterapp.shell.currentWidget.sessionContext.session.kernel.requestExecute("
        "{ code: '%xmode minimal', silent: true }).done.then(() => 0)"
    )
    lab.run(3)
    mended = {"cell": "In[4]", "source": plot.replace("'mpg'", "'Miles_per_Gallon'")}
    api.script(call("edit_cell", mended))
    lab.link(3, "Ask the agent to fix this")
    expect(lab.question).to_contain_text("Miles_per_Gallon")
    lab.cell(0).evaluate("cell => cell.scrollIntoView()")
    lab.page.mouse.move(0, 0)
    lab.page.screenshot(path=IMAGES / "sidebar.png")


def remember(project):
    (project / "revisions.csv").write_text("month,change\n")
    memories = MemoryDir(project / "agent-memory", author="analyst-a")
    units = memories.add("Job counts are in thousands, seasonally adjusted.", name="Units")
    memories.add(
        "Benchmark revisions are in revisions.csv.",
        name="Revisions",
        type="reference",
        data=["revisions.csv"],
    )
    memories.add(
        "Lead with the figure, then the chart.", name="Answer style", type="feedback", private=True
    )
    memories.add("The fiscal year starts in October, as the federal government's does.")
    memories.forget(memories.add("The table ends in 2014.").memory.id)
    (project / "revisions.csv").write_text("month,change\n2009-03-01,0\n")
    return units.memory.id
