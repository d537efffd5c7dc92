import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctx_kernel.agent.figures import figures_in, numbers_in
from ctx_kernel.replay.results import steady
from tests.standin import python, say


def untraced(words, output):
    return [x.text for x in figures_in(words) if not x.is_among(numbers_in(output))]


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
    ],
)
def test_a_figure_is_found_however_it_is_written(figure, right, wrong):
    assert untraced(f"It was −${figure}, in all.", right) == []
    assert untraced(f"It was −${figure}, in all.", wrong) == [figure]


@pytest.mark.parametrize(
    "words",
    [
        "in 2009, the 1990s and 2008–2010",
        "on 2009-03-15, 15/03/2009, 15.03.2009 or at 14:30:05",
        "run-123, turn-104, Q1234, #4711 and the 125th",
        "Python 3.11, pandas 2.3.1, 192.168.0.1 and https://example.org/4711",
        "12, 9.5%, 0.012, 100%, 1,200 and 25M",
    ],
)
def test_years_names_and_round_numbers_are_left_alone(words):
    assert untraced(words, "") == []


@given(st.text("0123456789.,e-% _M٣", max_size=30))
def test_any_text_accounts_for_its_own_digits_without_failing(text):
    assert all(text[x.start :].startswith(x.text) for x in figures_in(text))
    assert list(numbers := numbers_in(text)) == sorted(numbers)


@pytest.mark.parametrize(
    ("template", "is_noise"),
    [
        ("<Model at 0x7f3a9c00{}>", True),
        ("Wall time: 1.{} s", True),
        ("1{} ns ± 2 ns per loop (mean ± std. dev. of 7 runs)", True),
        ("100%|##| 9/9 [00:{}<00:00, 4.50it/s]", True),
        ("Fitted in 0.{}s", True),
        ("elapsed: 0.{}", True),
        ("/tmp/ipykernel_1{}/99.py:3: UserWarning: few rows", True),
        ("[1200, 13{}]", False),
        ("median wait 12.{} s", False),
        ("2009-03-01 12:{}:00", False),
    ],
)
def test_what_counts_as_a_difference(template, is_noise):
    assert (steady(template.format(12)) == steady(template.format(34))) == is_noise


def test_an_answer_links_its_runs_and_marks_what_came_from_nowhere(api, kernel):
    kernel.run("print('<b>\"x', 0.12496)", id="share")
    answer = "**1.25M** (`run-2`), 12.5% (run-1), 4,321 wanted, 77.7 and `999` in 2009 (run-9)."
    api.script(python("print(1_253_000)  # not 77.7"), *[say(answer)] * 3)
    cell = kernel.run("%agent Is it 4321?", id="ask")
    assert "Found in no output and no prompt: 77.7\n" in cell.text
    assert 'no prompt">77.7</span>' in cell.html and 'this id">run-9</span>' in cell.html
    assert '<a href="#cell-id=ask" title="1253000">run-2</a>' in cell.html
    assert '<a href="#cell-id=share" title="&lt;b&gt;&quot;x 0.12496">run-1</a>' in cell.html
    assert [request.source for request in api.requests] == ["agent"] * 4


def test_the_model_is_told_when_a_cell_under_an_answer_changes(api, kernel):
    out_of_date = (
        "get_ipython().magics_manager.registry['AgentMagics'].loader.service.replays.out_of_date"
    )
    kernel.run("print(1234)", id="load")
    api.script(say("It is 1,234."), say("Fine."), say("Noted."))  # it cites nothing
    kernel.run("%agent How many?", id="ask")
    kernel.run("print(1230 + 4)", id="load")
    kernel.run("%agent Still?")
    assert "out of date" not in api.requests[-1].text and kernel.value(out_of_date) == "{}"
    kernel.run("print(4321)", id="load")
    kernel.run("%agent And now?")
    assert "turn-1: run-3 gave another result" in api.requests[-1].text
    assert kernel.value(f"list({out_of_date})") == "['ask']"
