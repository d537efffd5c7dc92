"""What a model reads of a rich output. The specifications are cut down from the libraries' own."""

import base64
import gzip
import json
import struct

import pandas as pd
import pytest

from ctx_kernel.journal.transcript import transcript
from ctx_kernel.outputs import html
from ctx_kernel.outputs.parts import Unseen
from ctx_kernel.outputs.reading import parts_of

PLOTLY = "application/vnd.plotly.v1+json"
PNG = "iVBORw0KGgo" + "A" * 9001


def read(data):
    data = {"text/html": data} if isinstance(data, str) else data
    outputs = [{"output_type": "display_data", "data": data}]
    return "".join(transcript(outputs, lambda image: f"[picture of {len(image)}]")).strip()


def packed(*numbers):
    return struct.pack(f"<{len(numbers)}d", *numbers)


def encoded(data):
    return base64.b64encode(data).decode()


def test_merged_rows_and_columns_keep_each_value_under_its_header():
    index = pd.MultiIndex.from_tuples([("N", "a"), ("N", "b"), ("S", "c")], names=["zone", "shop"])
    columns = pd.MultiIndex.from_product([["2024"], ["in", "out"]])
    table = pd.DataFrame([[1, 2], [3, 4], [5, 6]], index, columns)
    lines = read(table.style.to_html()).splitlines()
    assert [[cell.strip() for cell in line.split("|")] for line in lines] == [
        ["", "", "2024", "2024"],
        ["", "", "in", "out"],
        ["zone", "shop", "", ""],
        ["N", "a", "1", "2"],
        ["N", "b", "3", "4"],
        ["S", "c", "5", "6"],
    ]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("<tr><td>1<td rowspan=2>x<td>2<tr><td>3<td>4", "1 | x | 2\n3 | x | 4"),
        ("<tr><td>1<td rowspan=0>x<tr><td>2<tr><td>3", "1 | x\n2 | x\n3 | x"),
        ("<thead><tr><th rowspan=9>a<th>b</thead><tr><td>1<td>2", "a | b\n1 | 2"),
        ("<tr><th colspan=2>North<tr><td>a|b<td>12<sup>1</sup>", "North\na\\|b | 12^1"),
        ("<tr><td>1<td style='display: none'>x</td><td colspan=two>2<br>3", "1 | 2 3"),
        ("<tr><td>in<td><table><tr><td>1<td>2</table><td>out", "1 | 2\nin |  | out"),
    ],
)
def test_tables_as_people_write_them(rows, expected):
    assert read(f"<table>{rows}</table>") == expected


@pytest.mark.parametrize(
    "plain", ["<__main__.f.<locals>.Score at 0x7f>", "Score(model='ridge')", "<Score: ridge>"]
)
def test_html_is_read_if_it_says_more_than_the_repr(plain):
    assert read({"text/plain": plain, "text/html": "<b>ridge</b> 0.93"}) == "ridge 0.93"


def test_a_repr_that_says_as_much_is_kept():
    table = pd.DataFrame({"city": ["Zürich"], "n": [1.5]})
    assert read({"text/plain": repr(table), "text/html": table.to_html()}) == repr(table).strip()


@pytest.mark.parametrize(
    "data",
    [
        {"text/markdown": f"Before ![](data:image/png;base64,{PNG}) and after."},
        {"text/markdown": f"Before <img src='data:image/png;base64,{PNG}'> and after."},
        {"text/markdown": f"Before ![][a]\n\n[a]: data:image/png;base64,{PNG}\nand after."},
        f"<p>Before <img src='data:image/png;base64,{PNG}'> and after.",
        f"<table><tr><td>Before<td><img src='data:image/png;base64,{PNG}'><td>and after.</table>",
    ],
)
def test_an_inline_picture_is_a_picture(data):
    text = read(data)
    assert f"[picture of {len(PNG)}]" in text and "Before" in text and "and after." in text
    assert "AAAA" not in text


def test_wrapped_base64_is_one_picture():
    wrapped = base64.encodebytes(bytes(300)).decode().rstrip()
    text = read({"text/markdown": f"![](data:image/png;base64,{wrapped}) Done."})
    assert text == f"![](inline-picture-1) Done.\n[picture of {len(wrapped)}]"


def test_html_is_read_only_as_far_as_it_is_kept(monkeypatch):
    monkeypatch.setattr(html, "KEPT_CHARS", 1000)
    for endless in ("<tr><td>1<td>2" * 10**6, "<b></b>" * 10**6, "<tr><td>1<td colspan=999>x" * 99):
        *kept, rest = html.read_html(f"<table>{endless}")
        assert len(kept) < 100 and "more characters of HTML" in rest.text


@pytest.mark.parametrize(
    "data",
    [
        {"text/html": "<iframe src='https://example.org'></iframe>"},
        {"text/html": "<div id=a></div><script>draw('a')</script>"},
        {"text/html": "<p>Legend</p><canvas></canvas>"},
        {"text/html": "<img src='plot.png'>"},
        {"text/html": "<table><tr><td hidden>a<td>b</table>"},
        {"text/html": "Total " + "<a " * 20_000},
        {"application/pdf": "JVBERi0="},
        {"application/vnd.jupyter.widget-view+json": {}, "text/plain": "IntSlider(value=3)"},
    ],
)
def test_what_cannot_be_read_is_known_as_such(data):
    assert any(isinstance(part, Unseen) for part in parts_of(data))


def test_loading_a_library_shows_nothing():
    assert read("<style>b {}</style><script>load()</script>") == ""


BARS = {
    "data": [
        {
            "type": "bar",
            "name": "north",
            "x": ["Ayr", "Bray"],
            "y": {"dtype": "f8", "bdata": encoded(packed(120.5, 87))},
        }
    ],
    "layout": {"title": {"text": "<b>Sales</b>"}, "yaxis": {"title": "euros", "type": "log"}},
}


@pytest.mark.parametrize(
    "data",
    [
        {PLOTLY: BARS},
        f'<div id="a"></div><script>Plotly.newPlot( "a", {json.dumps(BARS["data"])}, '
        f"{json.dumps(BARS['layout'])}, {{}})</script>",
    ],
)
def test_plotly(data):
    assert read(data).splitlines() == [
        "[Plotly chart]",
        "Title: Sales",
        "Axes: y = euros (log scale)",
        'Series "north": bar, 2 points',
        "  x | y",
        "  Ayr | 120.5",
        "  Bray | 87",
    ]


def test_a_long_series_is_summarised():
    y = [None, *range(1, 1000)]
    text = read({PLOTLY: {"data": [{"x": [f"d{n}" for n in range(1000)], "y": y}] * 30}})
    assert "y: min 1 (at d1), max 999 (at d999), mean 500; first 1, last 999; 1 missing" in text
    assert "18 more series" in text and len(text) < 3000


def test_the_picture_that_a_page_drew_comes_with_the_description():
    text = read({PLOTLY: BARS, "image/png": PNG})
    assert "Bray | 87" in text and "[picture of" in text


def altair(**more):
    rows = [{"zone": z, "year": y, "sales": n} for z, y, n in ["N11", "N12", "N24", "S18"]]
    spec = {
        "$schema": "https://vega.github.io/schema/vega-lite/v6.json",
        "title": "Sales",
        "data": {"name": "d"},
        "datasets": {"d": [row | {"sales": int(row["sales"])} for row in rows]},
        "mark": {"type": "bar"},
        "encoding": {
            "x": {"field": "year"},
            "y": {"field": "sales", "aggregate": "mean", "title": "Euros"},
            "color": {"field": "zone", "type": "nominal"},
        },
    }
    return f"<div></div><script>(function(spec) {{}})({json.dumps(spec | more)}, {{}});</script>"


def test_altair_is_described_by_what_it_draws():
    text = read(altair())
    assert "Title: Sales\nAxes: x = year; y = Euros [mean(sales)]; color = zone" in text
    assert 'Series "N": bar, 2 points\n  year | mean(sales)\n  1 | 1.5\n  2 | 4' in text


DAYS, TIPS = ["Sat"] * 100 + ["Sun"] * 5, [10] * 100 + [50] * 5


@pytest.mark.parametrize(
    "data",
    [
        {PLOTLY: {"data": [{"type": "bar", "x": DAYS, "y": TIPS}]}},
        {PLOTLY: {"data": [{"type": "bar", "y": DAYS, "x": TIPS, "orientation": "h"}]}},
        {PLOTLY: {"data": [{"type": "pie", "labels": DAYS, "values": TIPS}]}},
        altair(
            data={"values": [{"day": x, "tip": y} for x, y in zip(DAYS, TIPS, strict=True)]},
            encoding={"x": {"field": "day"}, "y": {"field": "tip", "type": "quantitative"}},
        ),
    ],
)
def test_rows_that_make_one_bar_or_slice_are_summed(data):
    assert read(data).endswith("Sat | 1000\n  Sun | 250")


def test_data_that_a_chart_transforms_are_not_passed_off_as_what_it_draws():
    text = read(altair(transform=[{"filter": "datum.sales > 1"}]))
    assert "before the chart filters" in text and "1.5" not in text


def test_bokeh():
    def model(name, id, **attributes):
        return {"type": "object", "name": name, "id": id, "attributes": attributes}

    days = {"type": "bytes", "data": encoded(gzip.compress(packed(0, 86_400_000)))}
    entries = [["day", {"type": "ndarray", "array": days, "dtype": "float64"}], ["n", [3, 4]]]
    line = model(
        "GlyphRenderer",
        "r",
        data_source=model("ColumnDataSource", "s", data={"type": "map", "entries": entries}),
        view=model("CDSView", "v", filter=model("AllIndices", "f")),
        glyph=model("Line", "g", x={"field": "day"}, y={"field": "n"}),
    )
    item = model("LegendItem", "i", label={"value": "staff"}, renderers=[{"id": "r"}])
    figure = model(
        "Figure",
        "p",
        title=model("Title", "t", text="Staff"),
        renderers=[line],
        below=[model("DatetimeAxis", "x", axis_label="When")],
        center=[model("Legend", "l", items=[item])],
    )
    script = f"const docs_json = {json.dumps({'a-1': {'version': '3.9', 'roots': [figure]}})};"
    assert read({"application/javascript": script}).splitlines()[1:] == [
        "Title: Staff",
        "Axes: x = When",
        'Series "staff": Line, 2 points',
        "  x (day) | y (n)",
        "  1970-01-01 | 3",
        "  1970-01-02 | 4",
    ]


SVG = '<svg><rect/><text>R&amp;D <tspan>9</tspan></text><g id="text_1"><!-- Sales --></g></svg>'


@pytest.mark.parametrize(
    "data",
    [
        {"image/svg+xml": SVG},
        f"<div>\n{SVG}</div>",
        {"text/markdown": f"![](data:image/svg+xml;base64,{encoded(SVG.encode())})"},
    ],
)
def test_svg(data):
    assert read(data).endswith("[SVG drawing]\nText: R&D 9; Sales")


@pytest.mark.parametrize("spec", [None, {}, {"data": [{"y": {"bdata": "?"}}]}])
def test_a_damaged_chart_is_named(spec):
    assert read({PLOTLY: spec}) == "[a plotly output, which only the user can see]"
