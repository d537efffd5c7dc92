"""What the model gets of the common libraries' outputs.

Each cell runs in a real kernel, and the request that reaches the stand-in is searched for what a
reader of the output would know. It needs the extras `dev` and `charts`, Chrome, and:

    pip install altair bokeh folium great_tables plotly scikit-learn statsmodels xarray
"""

import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path

from ctx_kernel.outputs.html import read_html
from tests.conftest import environment_for, quiet_side_jobs
from tests.kernels import Kernel
from tests.standin import StandIn, say

SETUP = """
import numpy as np, pandas as pd
df = pd.DataFrame({
    "zone": ["north", "north", "south"], "shop": ["Ayr", "Bray", "Cork"],
    "day": pd.date_range("2024-03-01", periods=3),
    "sales": [120.5, 87.0, 310.25], "staff": [3, 2, 7],
})
title = "Sales " + "by shop"
"""
# The library, what is shown, its cell, and what the model must be told.
CASES = [
    ("pandas", "A table", "df", ["south  Cork 2024-03-03  310.25"]),
    (
        "pandas",
        "A styled table with merged cells",
        "df.set_index(['zone', 'shop'])[['staff']].style",
        ["north | Bray | 2"],
    ),
    (
        "pandas",
        "A styled pivot",
        "df.pivot_table(index='shop', columns='zone', values=['staff'], fill_value=0)"
        ".astype(int).style",
        ["| staff | staff", "zone | north | south", "Cork | 0 | 7"],
    ),
    (
        "polars",
        "A table of 20 columns",
        "import polars as pl; pl.DataFrame({f'c{n}': [n * 11] for n in range(20)})",
        ["c9 | c10", "99 | 110"],
    ),
    (
        "great_tables",
        "Groups and a spanner",
        "from great_tables import GT\n"
        "GT(df.drop(columns='day'), rowname_col='shop', groupname_col='zone').tab_header(title)"
        ".tab_spanner('Totals', ['sales', 'staff'])",
        ["Sales by shop", "| Totals | Totals", "| sales | staff", "south\nCork | 310.25 | 7"],
    ),
    (
        "statsmodels",
        "A regression summary",
        "import statsmodels.formula.api as smf; smf.ols('sales ~ staff', df).fit().summary()",
        ["R-squared:", "45.4464"],
    ),
    (
        "scikit-learn",
        "A pipeline",
        "from sklearn import linear_model, pipeline, preprocessing\n"
        "pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge(1 + 2))",
        ["('ridge', Ridge(alpha=3))"],
    ),
    (
        "xarray",
        "A dataset",
        "df.set_index('shop')[['sales']].to_xarray()",
        ["(shop: 3)", "120.5 87.0 310.2"],
    ),
    (
        "folium",
        "A map",
        "import folium; m = folium.Map([53.3, -6.2])\n"
        "folium.Marker([51.9, -8.5], tooltip=df.shop[2]).add_to(m); m",
        ["centred on (53.3, -6.2)", "(51.9, -8.5)", "Labels: Cork"],
    ),
    (
        "plotly",
        "Bars",
        "import plotly.express as px; px.bar(df, 'shop', 'sales', color='zone', title=title)",
        ["Title: Sales by shop", "x = shop; y = sales", '"south": bar', "Cork | 310.25"],
    ),
    (
        "plotly",
        "A heat map",
        "px.imshow(df[['sales', 'staff']].set_index(df.shop))",
        ["staff, Cork | 7"],
    ),
    (
        "plotly",
        "100,000 points, as HTML",
        "px.line(y=np.arange(100_000) % 977).show(renderer='notebook')",
        ["100,000 points", "max 976 (at 976)"],
    ),
    (
        "altair",
        "Bars of sums",
        "import altair as alt\n"
        "alt.Chart(df, title=title).mark_bar().encode(x='zone', y='sum(sales)')",
        ["Title: Sales by shop", "y = sum(sales)", "north | 207.5"],
    ),
    (
        "altair",
        "Layers, side by side",
        "base = alt.Chart(df).encode(x='day', y='sales')\n"
        "(base.mark_line() + base.mark_point()) | base.mark_bar().encode(color='zone')",
        ["Series: line", "2024-03-03 | 310.25", '"south": bar'],
    ),
    (
        "bokeh",
        "A line over dates",
        "from bokeh.plotting import figure, output_notebook, show\n"
        "output_notebook(hide_banner=True)\n"
        "p = figure(title=title, x_axis_type='datetime', y_axis_label='euros')\n"
        "p.line('day', 'sales', source=df, legend_label='all'); show(p)",
        ["Title: Sales by shop", "y = euros", '"all": Line', "2024-03-03 | 310.25"],
    ),
    (
        "bokeh",
        "Stacked bars",
        "p = figure(x_range=list(df.shop))\n"
        "p.vbar_stack(['sales', 'staff'], x='shop', source=df); show(p)",
        ["Cork | 310.25", "Cork | 7"],
    ),
    (
        "matplotlib",
        "A PNG",
        "import matplotlib.pyplot as plt; df.plot.bar('shop', 'sales', title=title); plt.show()",
        ["[image 1]"],
    ),
    (
        "matplotlib",
        "An SVG",
        "%config InlineBackend.figure_formats = ['svg']\n"
        "df.plot.bar('shop', 'sales', title=title); plt.show()",
        ["Sales by shop", "Ayr; Bray; Cork"],
    ),
    (
        "ipywidgets",
        "A print, then `@interact`",
        "import ipywidgets; print('rows', len(df))\n"
        "@ipywidgets.interact(n=(1, 3))\ndef _(n): print('shop', df.shop[n])",
        ["rows 3", "shop Cork"],
    ),
]


def results(folder):
    """For each case: the text of its result, and how many pictures came with it."""
    with StandIn() as api:
        quiet_side_jobs(api)
        kernel = Kernel(folder / "outputs.ipynb", environment_for(api, folder / "home"))
        try:
            kernel.run(SETUP)
            for _, _, source, _ in CASES:
                kernel.run(source)
                api.script(say("Noted."))
                kernel.run("%agent What do you see?")
                request = [x for x in api.requests if x.source == "agent"][-1]
                blocks = (block for message in request.seen for block in message["content"])
                text, *pictures = [x for x in blocks if x["type"] == "tool_result"][-1]["content"]
                yield text["text"].partition("</source>\n")[2], len(pictures)
        finally:
            kernel.kill()


def html_speed():
    for rows in (2000, 20_000, 2_000_000):
        cells = "".join(f"<td>{n}.25</td>" for n in range(6))
        html = f"<table>{f'<tr><th>row</th>{cells}</tr>' * rows}</table>"
        start = time.process_time()
        read_html(html)
        print(f"{len(html):,} characters of HTML: {time.process_time() - start:.2f} s of CPU")


def main():
    failures = 0
    print("| Library | Output | Facts found | Characters | Picture |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for (library, what, _, facts), (text, pictures) in zip(
            CASES, results(Path(folder)), strict=True
        ):
            found = sum(fact in text for fact in facts)
            row = [f"{library} {version(library)}", what, f"{found} of {len(facts)}"]
            print(
                f"| {' | '.join(row)} | {len(text):,} | {'Yes' if pictures else ''} |", flush=True
            )
            failures += found < len(facts)
            if found < len(facts) or "--show" in sys.argv:
                print(text, file=sys.stderr)
    html_speed()
    return failures


if __name__ == "__main__":
    sys.exit(main())
