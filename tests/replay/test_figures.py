import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from ctx_kernel.answers.figures import figures_in, numbers_in
from ctx_kernel.answers.output_lines import Quotable
from tests.standin import call, python, say


def untraced(words, output):
    return [x.text for x in figures_in(words) if not Quotable(output).best_for(x, words)]


def titles(cell):
    """What pointing shows, by the words that are pointed at."""
    return {x.text: x["title"] for x in BeautifulSoup(cell.html, "html.parser").select("[title]")}


@pytest.mark.parametrize(
    ("figure", "right", "wrong"),
    [
        ("3.14", "3.14159", "3.146"),
        ("1,234,567", "1234567.0", "1234568"),
        ("1234567", "total: 1,234,567", "1,234"),
        ("1 234 567", "1_234_567", "234"),
        ("12,34,567", "1234567", "567"),
        ("1.234,56", "1234.561", "1.234"),
        ("12,5 %", "0.125", "125"),
        ("12.5%", "0.12496", "0.126"),
        ("12.5 percent", "12.52", "1.25"),
        ("0.125", "12.5%", "12.5"),
        ("1.25M", "1253000", "1260000"),
        ("1.25 billion", "1.2504e+09", "1.25e+06"),
        ("1,250,000", "$1.25M", "1.25"),
        ("802k", "-802113", "80211"),
        ("125,000", "124731", "124400"),
        ("456", "2009-03,123,456,789", "4567"),
        ("0.00123", "1.234e-03", "0.0123"),
        ("12.50", "12.5", "12.52"),
        ("2019.5", "2019.52", "2019"),
        ("2,019", "2019", "2020"),
        ("347", "347ms", "348ms"),
        ("42%", "0.4213", "0.9784"),
        ("9.9", "9.87", "9.5"),
        ("3,000", "2990", "3300"),
        ("64", "64", "float64"),
        ("15", "15", "2009-03-15"),
    ],
)
def test_a_figure_is_found_however_it_is_written(figure, right, wrong):
    assert untraced(f"It was −${figure}, in all.", right) == []
    assert untraced(f"It was −${figure}, in all.", wrong) == [figure]


@pytest.mark.parametrize(
    ("words", "right", "wrong"),
    [
        ("about 3,000", "3250", "3400"),
        ("over 40%", "0.47", "0.39"),
        ("just under 20", "19.1", "21"),
        ("p < 0.001", "6e-102", "0.004"),
        ("r = −0.83", "-0.8317", "0.8317"),
        ("r = +0.83", "0.8317", "-0.8317"),
        ("fell by 12.8%", "-12.75", "-12.6"),
        ("平均是23.5", "23.51", "0.5"),
    ],
)
def test_the_words_before_a_figure_count(words, right, wrong):
    assert not untraced(words, right) and untraced(words, wrong)


@pytest.mark.parametrize(
    "words",
    [
        "in 2009, the 1990s and 2008–2010",
        "on 2009-03-15, 15/03/2009, 15.03.2009 or at 14:30:05",
        "In[3], Out[12] and In [140]",
        "run-123, turn-104, Q1234, #4711 and the 125th",
        "Python 3.11, pandas 2.3.1, 192.168.0.1 and https://example.org/4711",
        "the top 10 on March 15 and 1 May, in 2012–15, per 1,000, in a 30-day window",
        "with a 95% confidence interval, at the 5% level, above 0.05, to 2 decimal places",
    ],
)
def test_years_names_and_labels_are_left_alone(words):
    assert untraced(words, "") == []


@given(st.text("0123456789.,e-% _M٣", max_size=30))
def test_any_text_accounts_for_its_own_digits_without_failing(text):
    assert all(text[x.start :].startswith(x.text) for x in figures_in(text))
    assert list(numbers := numbers_in(text)) == sorted(numbers)
    untraced(text, text)


@pytest.mark.parametrize(
    ("output", "column", "line"),
    [
        ("        mean  median\nOrigin\nUSA     20.1    18.5\nJapan   30.5    31.6", "median", 3),
        (
            "| | mean | median |\n|---|---|---|\n| US | 31.6 | 2 |\n| Japan | 3 | 31.6 |",
            "median",
            3,
        ),
        ("year   1931  1932\nJapan  29.3  31.6", "1932", 1),
        ("USA      18.5\nJapan    31.6", "", 1),
        ("all is well\nmedian 31.6", "", 1),
    ],
)
def test_a_figure_is_quoted_with_the_heading_of_its_column(output, column, line):
    words = "Japan's mean is 31.6"
    quote = Quotable(output).best_for(next(figures_in(words)), words)
    assert (quote.column, quote.line) == (column, output.split("\n")[line])


def test_a_long_line_is_cut_around_the_figure():
    output = f"ratios {'1.5, ' * 5000}77.7{', 1.5' * 5000}"
    line = Quotable(output).best_for(next(figures_in("77.7")), "").line
    assert line.startswith("ratios") and "77.7" in line and len(line) < 250


def test_an_answer_links_its_runs_quotes_their_lines_and_marks_what_fails(api, start):
    kernel, share = start(), "print('<b>\"$x', 0.12496)"
    kernel.run(share, id="share")
    answer = (
        "**1.25M** (`run-2`), 12.5% (Run-1), and 1.25M (run-1). It is 4,321, or 77.7. "
        "`999` in 2009 (run-9)."
    )
    api.script(python("print(1_253_000)  # not 77.7"), *[say(answer)] * 3)
    cell = kernel.run("%agent Is it 4321?", id="ask")
    assert "Not in the run cited: 1.25M. Found in no output: 4,321; 77.7\n" in cell.text
    assert 'title="run-2:\n1253000" data-run="run-2">1.25M</span></strong>' in cell.html
    assert '<a href="#cell-id=ask"' in cell.html and '<a href="#cell-id=share"' in cell.html
    assert titles(cell) == {
        "run-2": "1253000",
        "12.5%": 'run-1:\n<b>"$x 0.12496',
        "run-1": '<b>"$x 0.12496',
        "1.25M": "Not in run-1. run-2 has such a number",
        "4,321": "Found in no output",
        "77.7": "Found in no output",
        "run-9": "No execution has this id",
    }

    kernel.save()
    clone = kernel.notebook.with_name("clone.ipynb")
    clone.write_bytes(kernel.notebook.read_bytes())
    colleague = start(clone.name)
    colleague.run(share, id="share")
    replayed = colleague.run("%agent Is it 4321?", id="ask")
    assert titles(replayed)["12.5%"].endswith('<b>"$x 0.12496')
    assert "Not in the run cited: 1.25M. Found in no output: 4,321; 77.7\n" in replayed.text
    assert [request.source for request in api.requests] == ["agent"] * 4


def test_nothing_private_is_quoted_and_a_cell_made_private_takes_its_lines_back(api, kernel):
    wages = "print('wage of Quillon is', 51_000, 'with bonus', 7_125)"
    kernel.run(wages, id="wages")
    kernel.run("print('staff', 212)")
    kernel.run("%memory add --private The rate of Zanthor is 19.25 percent.")
    kernel.notebook.with_name("plan.txt").write_text("layoffs at Vexmoor: 333")
    answer = "One earns 51,000 (run-1), of 212 (run-2). The rate is 19.25%. See 333 (run-3)."
    api.script(call("read_file", {"path": "plan.txt"}), say(answer))
    cell = kernel.run("%agent What do they earn?", id="ask")
    assert "Quillon" in titles(cell)["51,000"] and "run-3" in titles(cell)["333"]
    assert not any(word in str(titles(cell)) for word in ("Zanthor", "Vexmoor"))

    kernel.run(f"# ctx: private\n{wages}", id="wages")
    told = kernel.run("%context")
    assert "Quillon" not in str(cell.outputs) and "7125" not in str(cell.outputs)
    assert titles(cell)["212"] == "run-2:\nstaff 212" and "run those cells again" in told.text
    assert "Quillon" not in str(kernel.run("%agent What do they earn?", id="ask").outputs)


def test_the_model_is_told_when_a_cell_under_an_answer_changes(api, kernel):
    service = "get_ipython().magics_manager.registry['AgentMagics'].loader.service"
    out_of_date = f"{service}.workspace.answers.out_of_date"
    kernel.run("print(1234)", id="load")
    api.script(say("It is 1,234."), say("Fine."), say("Noted."))  # it cites nothing
    kernel.run("%agent How many?", id="ask")
    kernel.run("print(1230 + 4)", id="load")
    kernel.run("%agent Still?", id="again")
    assert "out of date" not in api.requests[-1].text and kernel.value(out_of_date) == "{}"
    kernel.run("print(4321)", id="load")
    kernel.run("%agent And now?")
    assert "turn-1: run-3 gave another result" in api.requests[-1].text
    assert kernel.value(f"list({out_of_date})") == "['ask']"
