"""Write examples/tour anew: `python -m tests.replay.tour`.

The replies are scripted. The code runs for real, once to be recorded and once as a replay, and
the outputs that are kept are the replay's.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from ctx_kernel.recordings.recording import recordings_in
from tests.standin import StandIn, python, say

REPOSITORY = Path(__file__).parents[2]
TOUR = REPOSITORY / "examples" / "tour"

WELCOME = """\
# A tour of ctx-kernel

Choose **Run ▸ Run All Cells**. It needs no key and downloads nothing.

The first agent cell stops to show you its code, as any recording from someone else does. Choose \
to read the others too, and then say yes.

**The agent's replies here were scripted; no model wrote them.** The data is real, and the code \
runs for real in your kernel. A new question needs a model: see the last section."""

LOAD = """\
%load_ext ctx_kernel
import matplotlib.pyplot as plt
import pandas as pd
from vega_datasets import local_data

# US jobs by sector, in thousands. From the Bureau of Labor Statistics; public domain.
jobs = local_data.us_employment()
jobs = jobs.set_index(pd.to_datetime(jobs.pop("month")))
jobs[["nonfarm", "nonfarm_change"]].describe().round()"""

PLOT = """\
fig, ax = plt.subplots(figsize=(8, 2.8), layout="constrained")
ax.bar(jobs.index, jobs.nonfarm_change, width=25)
ax.set(title="Monthly change in US nonfarm jobs", ylabel="thousands");"""

SECTORS = """\
sectors = [
    "mining_and_logging", "construction", "manufacturing", "trade_transportation_utilties",
    "information", "financial_activities", "professional_and_business_services",
    "education_and_health_services", "leisure_and_hospitality", "other_services", "government",
]
worst = jobs.nonfarm_change.idxmin()
"""

MARCH = """\
march = jobs[sectors].diff().loc[worst].sort_values() * 1000
print(f"{worst:%B %Y}: {jobs.nonfarm_change[worst] * 1000:,} jobs")
print(march.map("{:,.0f}".format).to_string())"""

SLUMPS = """\
losses = -jobs.nonfarm_change.clip(upper=0) * 1000
print("slumps:", slump(jobs).sum())
print("lost in slumps:", losses[slump(jobs)].sum())
print("lost in all months:", losses.sum())"""

RECOVERY = """\
peak, trough = jobs.nonfarm[:"2009"].idxmax(), jobs.nonfarm.idxmin()
lost = (jobs.nonfarm[peak] - jobs.nonfarm[trough]) * 1000
after = jobs.nonfarm[trough:]
back = after[after >= jobs.nonfarm[peak]].index
recovered = f"{back[0]:%B %Y}" if len(back) else "not yet"
print(f"peak {peak:%B %Y}, trough {trough:%B %Y}, recovered {recovered}")
print(f"lost {lost:,} jobs, a share of {lost / 1000 / jobs.nonfarm[peak]:.4f}")"""

BEHIND = """\
since_peak = (jobs[sectors].iloc[-1] / jobs[sectors].loc[peak] - 1).sort_values() * 100
labels = since_peak.index.str.replace("_", " ")
fig, ax = plt.subplots(figsize=(8, 3.2), layout="constrained")
ax.barh(labels, since_peak)
ax.set(title=f"Jobs in {jobs.index[-1]:%B %Y} against {peak:%B %Y}", xlabel="%")
print(since_peak[since_peak < 0].round(1).to_string())"""

ABOUT_EDITING = """\
## It edits your cells

The plot above once failed on a misspelt column. A click on **Ask the agent to fix this**, \
under the error, writes a prompt like the one below. The change then appears at the cell, for you \
to accept."""

ABOUT_DEFINING = """\
## Definitions are code

A term is settled once, by you as below or by saying it in a prompt, and the agent's steps \
call it. The model does no arithmetic either: point at the share in the answer to see its sum."""

ABOUT_REWINDING = """\
## Take it back

The next turn drops rows from your own table, and says so. Click **Rewind this turn** under its \
answer, or run `%rewind`, and all 120 rows are back. Run All leaves the turn out from then on."""

NEXT = """\
## Your turn

- **See answers go stale.** Add `[:100]` after `us_employment()` in the first cell, and run only \
that cell. Then click **Re-run what is stale**.
- **Ask something new.** Start a cell with `%%agent`. That needs a model: set \
`ANTHROPIC_API_KEY` or `OPENAI_API_KEY` before starting Jupyter, paste a key when asked, or \
take the local model.
- **Bring your own agent.** Add `ctx-kernel mcp` to Claude Code, Codex or Copilot as an MCP \
server, and tick **Share with my own agent** in the sidebar.
- **Open the Context tab** on the right to see what the model has in view.
- **Send it on.** `ctx-kernel export tour.ipynb -o tour.html` writes this as a report. Without \
`-o`, it writes a plain notebook."""

CELLS = {
    "welcome": WELCOME,
    "load": LOAD,
    "plot": PLOT,
    "about-editing": ABOUT_EDITING,
    "fix": "%%agent\nFix the AttributeError in the cell above, in place, and run it.",
    "about-memory": "## Project memory\n\nWhat you teach the agent is kept as Markdown in "
    "`agent-memory/`, for other notebooks and for colleagues. Adding it twice does no harm.",
    "remember": "%memory add The employment table is in thousands. Report whole jobs.",
    "memory": "%memory",
    "about-asking": "## Ask\n\nThe agent has seen the table and the plot above. It works in your "
    "kernel, and its answer links to the runs that it rests on.",
    "march": "%%agent\nWhich month is the lowest bar, and which sectors drove it?",
    "about-size": "## A large output\n\nThe model gets only the two ends of a long output. All of "
    "it stays on disk, where the agent can search it or read on.",
    "large": "print(jobs.to_csv())",
    "recovery": "%%agent\nHow many jobs did the recession cost, and when were they back?",
    "about-context": "## Compaction\n\n`%compact` shrinks what the model has in view, and deletes "
    "nothing. `%context` shows what is left.",
    "compact": "%compact",
    "context": "%context",
    "behind": "%%agent\nWhich sectors were still below that peak at the end? Plot it.",
    "about-state": "The agent's variables are yours to use.",
    "state": "march.head(3)",
    "about-defining": ABOUT_DEFINING,
    "define": "%context rules define slump(jobs) = nonfarm_change < -500  # Over 500,000 jobs "
    "lost in a month.",
    "slumps": "%%agent\nWhat share of all the jobs lost went in slumps?",
    "about-rewinding": ABOUT_REWINDING,
    "trim": "%%agent\nDrop the months in which jobs grew from the table.",
    "next": NEXT,
}


def citing(answer):
    """Fill in the id of the run that has just ended."""
    return lambda request: say(
        answer.replace("{}", request.results[-1]["content"][0]["text"].split()[0])
    )


REPLIES = [
    say(
        "The column is called `nonfarm_change`, so I changed that line:\n\n```diff\n"
        "- ax.bar(jobs.index, jobs.change, width=25)\n"
        "+ ax.bar(jobs.index, jobs.nonfarm_change, width=25)\n```"
    ),
    python(SECTORS + MARCH, "I'll find the month, then split its change by sector."),
    citing(
        "It is **March 2009**, when 802,000 jobs were lost. Four sectors drove it: manufacturing "
        "lost 172,000, construction 155,000, trade, transportation and utilities 153,000, and "
        "professional and business services 141,000. Only education and health grew ({})."
    ),
    python(RECOVERY),
    citing(
        "From the peak in January 2008 to the trough in February 2010, **8.69 million** jobs were "
        "lost, or 6.28% of the total. Employment passed its old peak in **May 2014** ({})."
    ),
    python(BEHIND),
    citing(
        "Six of the eleven. **Construction** was furthest behind, at 11.3% below January 2008, "
        "then manufacturing at 9.9% and information at 8.7%. Government, finance and mining were "
        "just short ({})."
    ),
    python(SLUMPS),
    citing("The 6 slumps account for **{{4463000 / 9078000:.0%}}** of them ({})."),
    python("jobs = jobs[jobs.nonfarm_change <= 0]\nprint(len(jobs), 'months are left')"),
    citing("Only the months without growth are left in `jobs` ({})."),
]


def notebook():
    def cell(id, source):
        is_prose = id in ("welcome", "next") or id.startswith("about-")
        return (new_markdown_cell if is_prose else new_code_cell)(source, id=id)

    cells = [cell(id, source) for id, source in CELLS.items()]
    next(cell for cell in cells if cell.id == "large").metadata["scrolled"] = True
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


def run(path, **environment):
    home = path.parents[1] / "home"
    home.mkdir(exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = analyst-a\n")
    environment |= {"PATH": os.environ["PATH"], "HOME": str(home), "PYTHONPATH": str(REPOSITORY)}
    environment["MPLCONFIGDIR"] = str(Path.home() / ".cache" / "matplotlib")
    command = [sys.executable, "-m", "ctx_kernel.cli", "run", "--yes", str(path)]
    subprocess.run(command, env=environment, check=True)


def write(target):
    with tempfile.TemporaryDirectory() as folder, StandIn() as api:
        recorded, replayed = Path(folder, "recorded"), Path(folder, "tour")
        recorded.mkdir()
        nbformat.write(notebook(), recorded / "tour.ipynb")
        api.script(*REPLIES)
        api.defaults = {
            "recall": say("[]"),
            "rules": say("NONE"),
            "extract": say("{}"),
            "notes": say("# Current State\nUnder way."),
            "compact": say("<summary>The work so far.</summary>"),
        }
        run(recorded / "tour.ipynb", ANTHROPIC_BASE_URL=api.url, ANTHROPIC_API_KEY=api.key)

        shutil.copytree(recorded, replayed, ignore=shutil.ignore_patterns(".*", "private"))
        tour = nbformat.read(replayed / "tour.ipynb", 4)
        for cell in tour.cells:
            for recording in recordings_in(cell.get("outputs", [])):
                recording.update(model="a script", signatures=[])
        nbformat.write(tour, replayed / "tour.ipynb")
        run(replayed / "tour.ipynb", ANTHROPIC_BASE_URL=api.url)

        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(replayed, target, ignore=shutil.ignore_patterns(".*", "private"))
        text = (target / "tour.ipynb").read_text("utf-8")
        (target / "tour.ipynb").write_text(text.replace(f"{replayed.resolve()}/", ""), "utf-8")


if __name__ == "__main__":
    write(TOUR)
