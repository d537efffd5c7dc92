from decimal import localcontext
from pathlib import Path
from tempfile import mkdtemp

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from ctx_kernel.answers import evidence, rendering
from ctx_kernel.context.tokens import Meter
from ctx_kernel.figures import figures_of, worked
from ctx_kernel.frontend import display
from ctx_kernel.journal.sessions import SessionFolder
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.tools.registry import printed
from tests.standin import call, python, say


@pytest.fixture
def found(tmp_path):
    def found(words, output, code="report()"):
        folder = SessionFolder(Path(mkdtemp(dir=tmp_path)))
        folder.outputs.mkdir()
        session = Session(folder, "kernel", Meter(), print)
        session.record_run("agent", "", code, [printed(output)])
        return evidence.findings(session, words)

    return found


@pytest.fixture
def untraced(found):
    return lambda *given: [x.figure.text for x in found(*given) if x.is_marked]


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
        ("5千万", "50000000", "5000"),
        ("7.2 Mrd", "7.21e9", "7.2"),
        ("7.2 millones", "7210000", "7.2"),
        ("7.2-million", "7210000", "7.2"),
        ("7.2b", "7.21e9", "7.2"),
        ("7.2MM", "7210000", "7.2"),
        ("7.2mm", "7.2", "7210000"),
        ("7.2억", "721000000", "7.2"),
        ("35 Tsd", "35120", "35"),
        ("125,000", "124731", "124400"),
        ("456", "2009-03,123,456,789", "4567"),
        ("0.00123", "1.234e-03", "0.0123"),
        ("1.2 × 10⁻⁵", "1.234e-05", "1.2 10"),
        ("3e-5", "0.0000312", "3 5"),
        ("3×10^6", "3012345", "3 10 6"),
        ("4.5 x 10^-12", "4.51e-12", "4.51e-11"),
        ("12.50", "12.5", "12.52"),
        ("2019.5", "2019.52", "2019"),
        ("2,019", "2019", "2020"),
        ("347", "347ms", "348ms"),
        ("42%", "0.4213", "0.9784"),
        ("9.9", "9.87", "9.5"),
        ("3,000", "2990", "3300"),
        ("64", "64", "float64"),
        ("15", "15", "2009-03-15"),
        ("7 billion", "7.1e9", "7"),
        ("3.0M", "3012345", "3"),
        ("3.0M", "rides, in millions: 3.01", "rides, in thousands: 3.01"),
        ("138.4 million", "jobs_k 138419", "jobs 138419"),
        ("93.5 lakh", "9350000", "93.5"),
        ("2 crores", "20100000", "2"),
        ("9350万", "93500000", "9350"),
        ("4,518万", "45180000", "4518"),
        ("1億3800万", "138001000", "38000000"),
        ("9.9%", "1.099", "1.199"),
        ("2050", "2050", "2051"),
        ("1,226", "1226.0", "1,226,000"),
    ],
)
def test_a_figure_is_found_however_it_is_written(untraced, figure, right, wrong):
    assert untraced(f"It was ${figure}, in all.", right) == []
    assert untraced(f"It was ${figure}, in all.", wrong) == [figure]


@pytest.mark.parametrize(
    ("words", "right", "wrong"),
    [
        ("about 3,000", "3250", "3400"),
        ("over 40%", "0.47", "0.39"),
        ("over 254 cars", "254 73 79", "253 73 79"),
        ("just under 20", "19.1", "21"),
        ("p < 0.001", "6e-102", "0.004"),
        ("r = −0.83", "-0.8317", "0.8317"),
        ("r = +0.83", "0.8317", "-0.8317"),
        ("fell by 12.8%", "-12.75", "-12.6"),
        ("平均是23.5", "23.51", "0.5"),
        ("33–41%", "0.33 0.41", "33 0.41"),
        ("from 1.2 to 1.5 million", "1200000 1500000", "1.2 1500000"),
        ("1,226 mm, or 12.5 m", "1226 12.5", "1226000000 12500000"),
        (r"with $p = 3 \times 10^{-5}$", "3.1e-05", "3 10 5"),
        (r"some $1.2 \cdot 10^6$ rides", "1203456", "1.2 10 6"),
        ("{{locale:tr}} Payı %49,5 oldu", "0.4946", "0.4846"),
        ("{{locale:de}} 48.213", "48213", "48.213"),
        ("Es gab im Mai 48.213 Fahrten mit der Bahn.", "48213", "48.213"),
        ("There were 48.213.", "48.213", "48213"),
        ("{{locale:de}} 1,23 Mio. Euro", "1230400", "1.23"),
        ("{{locale:de}} 2,5 Billionen", "2.5e12", "2.5e9"),
        ("{{locale:es}} 2,5 mil millones", "2.5e9", "2500"),
        ("{{locale:fr}} 1\u202f234,5 M€", "1234500000", "1234.5"),
        ("| | Jobs (millions) |\n|-|-|\n| US | 138.4 |", "138419000", "138.4"),
        ("{{8781764 / 17755825:.1%}}", "8781764 17755825", "8781764 17755826"),
        ("{{(31.6 + 28.2 + 18.5) / 3:.1f}}", "31.6 28.2 18.5", "31.6 28.2"),
        ("{{7123 / 1e3:.1f}} million", "in thousands: 7123", "7123"),
        ("{{2.71828 ** 0.4024 - 1:.0%}}", "0.4024", "0.5024"),
        ("{{(315 + 24) / 12}}", "315 24", "315 25"),
        ("{{7.2}} billion", "sales_bn 7.2", "sales 7.2"),
    ],
)
def test_the_words_before_a_figure_count(untraced, words, right, wrong):
    assert not untraced(words, right) and untraced(words, wrong)


@pytest.mark.parametrize(
    "words",
    [
        "in 2009, the 1990s and in 2008–2010",
        "on 2009-03-15, 15/03/2009, 15.03.2009 or at 14:30:05",
        "In[3], Out[12] and In [140]",
        "run-123, turn-104, Q1234, #4711 and the 125th",
        "Python 3.11, pandas 2.3.1, 192.168.0.1 and https://example.org/4711",
        "the S&P 500, on 22–26 October 2012",
        "{{locale:de}} am 22. Oktober 2012",
        "the top 10 on March 15 and 1 May, in 2012–15, per 1,000, in a 30-day window",
        "with a 95% confidence interval, at the 5% level, above 0.05, to 2 decimal places",
    ],
)
def test_years_names_and_labels_are_left_alone(untraced, words):
    assert untraced(words, "") == []


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("{{8781764 / 17755825:.1%}}", "49.5%"),
        ("{{locale:de}}\n{{8781764 / 17755825:.1%}}", "49,5\u00a0%"),
        ("Der Anteil ist mit {{1 / 8:.1%}} klein", "Der Anteil ist mit 12,5\u00a0% klein"),
        ("{{locale:de-AT}}{{1234.5 * 2:.1f}}", "2469,0"),
        ("{{locale:de_CH}} {{1234567.891:,.2f}}", "1'234'567.89"),
        ("{{locale:en_IN}} {{9350000 + 1:,}}", "93,50,001"),
        ("{{locale:nowhere}} {{1,234 + 1:,d}}", "1,235"),
        ("{{31.6 − 28.2:+.1f}}, {{0.1 + 0.2}}, {{2 / 3}}", "+3.4, 0.3, 0.6667"),
        (
            "{{2.5 * 1:.0f}}, {{1 - 1.001:.1f}}, {{1 - 3:.0f}}, {{1 / 3e9:.1e}}",
            "3, 0.0, -2, 3.3e-10",
        ),
        ("${{2 * 3}}–${{2 * 4}} and *{{2 ** 4}}*", "$6–$8 and *16*"),
    ],
)
def test_a_sum_is_worked_out_in_the_notation_of_its_answer(written, shown):
    assert worked(written) == shown


@pytest.mark.parametrize(
    "text",
    [
        "`{{1 + 1}}` and ``a ` {{1 + 1}}``",
        "```\n{{1 + 1}}\n```\n\n    {{2 + 2}}",
        r"$\frac{{1}}{2}$, \({{1 + 1}}\) and $$x^{{2}}$$",
        "Dear {{ user.name }}, {{'a': 1}}",
        "{{ price | round(2) }}, {{ ref('orders') }}, {{#each rows}}, {{.Values.port}}, {{ }}",
        "The matrix {{1,2},{3,4}}",
    ],
)
def test_braces_in_code_tex_and_templates_are_left_alone(text):
    assert worked(f"{text}\n\nSo {{{{1 + 1}}}}") == f"{text}\n\nSo 2"


@pytest.mark.parametrize(
    "arithmetic",
    [
        *["1 / 0", "0 / 0", "0 ** -1", "(-8) ** 0.5", "9 ** 9 ** 9 ** 9", "1e999", "10 ** 99"],
        *["1 +", "1 // 2", "1 << 9", "total / 2", "open('made', 'w')", "...", "()", "(1)(2)"],
        *["1:>999999999", "1:.99f", "1:s", "1+" * 5000 + "1", "-" * 590 + "1 +", "(" * 290 + "1"],
    ],
    ids=lambda x: x[:20],
)
def test_a_sum_that_cannot_be_worked_out_says_so(untraced, arithmetic):
    answer = f"It is {{{{{arithmetic}}}}}."
    assert worked(answer) == "It is [not worked out]."
    assert untraced(answer, "1 2 8 9") == ["[not worked out]"]


def test_a_rate_is_no_label(untraced):
    assert untraced("In week 12 there were each week 340 orders.", "430") == ["340"]


def test_the_users_decimal_context_changes_nothing(untraced):
    with localcontext(prec=2):
        assert untraced("1,234.5, 1,236.5 and {{1234.5 + 1236.5}}", "1234.5") == ["1,236.5", "2471"]


def test_no_brace_shows_while_an_answer_streams(monkeypatch):
    answer = "{{locale:de}}\nEs sind **{{3 / 4:.0%}}** von {{(1 + 2) * 1000:,}}."
    shown, user = [], display.CellUser(None)
    monkeypatch.setattr(display, "_UPDATE_SECONDS", -1)
    monkeypatch.setattr(display, "display", lambda bundle, **_: shown.append(bundle["text/plain"]))
    for character in answer:
        user.stream(character)
    user.end_stream()
    assert all(shown[-1].startswith(x) for x in shown) and shown[-1].endswith("von 3.000.")
    assert worked("It is {{3 / 4:.0%}, or so.") == "It is [not worked out], or so."


@given(
    st.lists(st.sampled_from([*"0123456789.,e-% _M٣万*/()`$|\n:<\ue000", "{{", "}}"])).map("".join)
)
def test_any_text_is_rendered_without_failing_and_stays_text(text):
    page = BeautifulSoup(rendering.for_report(text, [], str), "html.parser")
    assert "\ue000" not in page.text + worked(f"{{{{1}}}} {text}")
    assert all(x.text in page.text for x in figures_of(text) if x.stretch >= 0 and x.sum)


@pytest.mark.parametrize(
    "code",
    [
        "print(155484 + 83389)",
        "print(np.sum([155484, 83389]))",
        "total = 155484 + 83389\nprint(f'{total:,}')",
        "print(len(df), f'{155484 + 83389:,}')",
        "print(len(df), 'total 238873')",
    ],
)
def test_what_the_model_typed_into_a_step_supports_nothing(untraced, code):
    assert untraced("238,873, or {{238873 / 2}}", "238873", code) == ["238,873", "119436.5"]


def test_a_short_figure_in_a_crowded_table_needs_its_label(untraced):
    table = "\n".join(
        f"{name} {n + 10.2}" for n, name in enumerate(["first", "Oslo", *["other"] * 29])
    )
    assert untraced("Oslo has 11, I think (run-1). Bergen has 25 (run-1).", table) == ["25"]
    assert untraced("Oslo has 11. That is {{11 / 40.2:.0%}} of the most.", table) == []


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
def test_a_figure_is_quoted_with_the_heading_of_its_column(found, output, column, line):
    words = "Japan's mean is 31.6"
    quote = found(words, output)[0].quote
    assert (quote.column, quote.line) == (column, output.split("\n")[line])


def test_a_long_line_is_cut_around_the_figure(found):
    output = f"ratios {'1.5, ' * 5000}77.7{', 1.5' * 5000}"
    line = found("77.7", output)[0].quote.line
    assert line.startswith("ratios") and "77.7" in line and len(line) < 250


def test_an_answer_shows_its_sources_and_marks_the_rest_in_every_replay_too(api, start):
    kernel, share = start(), "n = 1253; print('<b>\"$x', 0.12496)"
    kernel.run(share, id="share")
    answer = (
        "**1.25M** (`run-2`), 12.5% (Run-1), so {{1253000 * 0.12496:,.0f}}. It is 4,321, or 77.7, "
        "or {{77.7 * 2}}, or {{1 / 0}}. `999` in 2009 (run-9)."
    )
    api.script(python("print(n * 1000)  # not 77.7", "First, {{2 * 3}} things."), say(answer))
    cell = kernel.run("%agent Is it 4321?", id="ask")
    note = "Not traced: 4,321; 77.7; 155.4; 1 / 0 (it divides by zero)\n"
    assert note in cell.text and "so 156,575." in cell.text and "First, 6 things." in cell.text
    assert '<a href="#cell-id=ask"' in cell.html and '<a href="#cell-id=share"' in cell.html
    assert titles(cell) == {
        "1.25M": "run-2:\n1253000",
        "run-2": "1253000",
        "12.5%": 'run-1:\n<b>"$x 0.12496',
        "run-1": '<b>"$x 0.12496',
        "156,575": "Worked out as 1253000 * 0.12496\n1253000 · run-2: 1253000\n"
        '0.12496 · run-1: <b>"$x 0.12496',
        "4,321": "From the question, and in no output",
        "77.7": "Found in no output",
        "155.4": "Worked out as 77.7 * 2\n77.7 · Found in no output",
        "[not worked out]": "1 / 0 (it divides by zero)",
        "run-9": "No execution has this id",
    }

    kernel.save()
    clone = kernel.notebook.with_name("clone.ipynb")
    clone.write_bytes(kernel.notebook.read_bytes())
    colleague = start(clone.name)
    colleague.run(share, id="share")
    replayed = colleague.run("%agent Is it 4321?", id="ask")
    assert titles(replayed)["156,575"].endswith('<b>"$x 0.12496') and note in replayed.text
    assert "{{" not in cell.text + cell.html + replayed.text + replayed.html
    assert [request.source for request in api.requests] == ["agent"] * 2

    api.script(call("search_history", {"query": "156,575"}), say("Found."))
    kernel.run("%agent Look it up.")
    assert "so 156,575." in api.requests[-1].text


def test_a_replaced_or_stale_output_supports_nothing(api, kernel):
    kernel.run("n = 1234; print(n)", id="load")
    kernel.run("print(n * 2)", id="double")
    kernel.run("print('staff', 212)", id="staff")
    kernel.run("print('staff', 212)", id="staff")
    kernel.run("n = 4321; print(n)", id="load")
    api.script(say("It is 1,234 (run-1)."), say("1,234 (run-1), 2,468 (run-2) and 212 (run-3)."))
    shown = titles(kernel.run("%agent How many?"))
    assert len(api.requests) == 2 and shown["212"] == "run-4:\nstaff 212"
    assert shown["1,234"] == "Only in run-1, which has been replaced"
    assert shown["2,468"] == "Only in run-2, which is stale"


def test_a_variable_supports_only_its_present_value(api, kernel):
    kernel.run("n = 1234", id="load")
    api.script(say("It is 1,234."), say("It was 1,234, and is 4,321."))
    assert "Not traced" not in kernel.run("%agent How many?").text
    kernel.run("n = 4321", id="load")
    assert "Not traced: 1,234\n" in kernel.run("%agent And now?").text


def test_nothing_private_is_quoted_and_a_cell_made_private_takes_its_lines_back(api, kernel):
    wages = "print('wage of Quillon is', 51_000, 'with bonus', 7_125)"
    kernel.run(wages, id="wages")
    kernel.run("print('staff', 212)")
    kernel.run("%memory add --private The rate of Zanthor is 19.25 percent.")
    kernel.notebook.with_name("plan.txt").write_text("layoffs at Vexmoor: 333")
    answer = "One earns 51,000 (run-1), of 212 (run-2). The rate is 19.25%. See 333 (run-3)."
    answer += " That is {{7125 / 212:.1f}} each."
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
    assert kernel.value(f"list({out_of_date})") == "['ask', 'again']"  # It follows on.


def test_an_output_of_a_file_that_has_changed_supports_nothing(api, kernel, project):
    (project / "n.txt").write_text("1234")
    kernel.run("print(open('n.txt').read())")
    kernel.run("print('staff', 212)")
    (project / "n.txt").write_text("43210")
    api.script(say("It is 1,234 (run-1), for 212 staff."))
    assert "Not traced: 1,234\n" in kernel.run("%agent How many?").text
