"""What counts as another output."""

import pandas as pd
import polars as pl
import pytest

from ctx_kernel.recordings.results import text_digests
from tests.standin import python, say

ASK = "%%agent\nWhat do you find?"


def are_alike(then, now):
    return not set(text_digests(then.splitlines())).isdisjoint(text_digests(now.splitlines()))


@pytest.mark.parametrize(
    ("template", "is_noise"),
    [
        ("<Model at 0x7f3a9c00{}>", True),
        ("CPU times: user {0} ms, sys: 0 ns, total: {0} ms\nWall time: 1.{0} s", True),
        ("1{} ns ± 2 ns per loop (mean ± std. dev. of 7 runs)", True),
        ("100%|##| 9/9 [00:{}<00:00, 4.50it/s]", True),
        ("Dep. Variable:  y\nDate:  Thu, {0} Dec 2026   AIC: 3\nTime:  02:{0}:00   BIC: 4", True),
        ("/tmp/ipykernel_1{}/99.py:3: UserWarning: few rows", True),
        ("Mean response time: 1{}.5 ms", False),
        ("Delivered in {} s", False),
        ("elapsed: 0.{}", False),
        ("Wall time: 1.{} s", False),
        ("Time:  02:{}:00", False),
        ("{} ms", False),
        ("largest wallet: 0x7f3a9c00{}", False),
        ("[1200, 13{}]", False),
    ],
)
def test_only_what_a_timer_prints_is_excused(template, is_noise):
    assert are_alike(template.format(12), template.format(34)) == is_noise


@pytest.mark.parametrize(
    "write",
    [
        lambda rows: str(pl.DataFrame(rows, ["region", "sales"], orient="row")),
        lambda rows: str(pd.DataFrame(rows, columns=["region", "sales"])),
        lambda rows: str(pd.Series(dict(rows))),
        lambda rows: "\n".join(f"{name}: {value}" for name, value in rows),
        lambda rows: str(dict(rows)),
        str,
    ],
)
def test_rows_may_change_places_but_their_values_may_not(write):
    then = write([("north", 1), ("far south", 22), ("east", 3)])
    assert are_alike(then, write([("east", 3), ("north", 1), ("far south", 22)]))
    assert not are_alike(then, write([("north", 3), ("far south", 22), ("east", 1)]))


@pytest.mark.parametrize(
    "template",
    [
        "{}\n{}",
        "[{}, {}]",
        "Year 2023\nnorth {}\nYear 2024\nnorth {}",
        "before\nnorth {}\nsouth 1\nafter\nnorth {}\nsouth 1",
        "a  x  1\n   y  {}\nb  x  3\n   y  {}",
        "   mean  std\n0  {}  1\n1  {}  1",
        "│ a ┆ {} │\n└───┴───┘\n┌───┬───┐\n│ a ┆ {} │",
    ],
)
def test_a_value_that_moves_to_another_label_is_a_change(template):
    assert not are_alike(template.format(5, 7), template.format(7, 5))


@pytest.mark.parametrize("show", ["print({})", "{}"])
def test_a_group_by_on_the_same_data_is_never_out_of_date(api, start, show):
    load = "import polars as pl\ndf = pl.DataFrame({{'g': list('abcdefgh'), 'x': {}}}).sort('x')"
    groups = show.format("df.group_by('g').agg(pl.col('x').sum() * 1000)")
    kernel = start()
    kernel.run(load.format("range(8)"), id="load")
    kernel.run(groups, id="groups")
    api.script(python(groups), say("The largest is 7,000 (run-2, run-3)."))
    kernel.run(ASK, id="ask")
    for _ in range(3):
        kernel.run(groups, id="groups")
        assert "out of date" not in kernel.run(ASK, id="ask").text
    kernel.run(load.format("range(8, 0, -1)"), id="load")
    assert "out of date" in kernel.run(ASK, id="ask").text


@pytest.mark.parametrize(
    ("prepare", "step"),
    [
        ("pass", "print(df.sort_values('pay')[['name', 'age']].to_string())"),
        ("top = df.nlargest(2, 'pay')", "print(top[['name', 'age']].to_string())"),
    ],
)
def test_another_order_is_a_change_if_it_was_asked_for(api, kernel, prepare, step):
    load = "import pandas as pd\ndf = pd.DataFrame(dict(name=['Ann', 'Bo'], age=[30, 40], pay={}))"
    kernel.run(load.format([1, 2]), id="load")
    kernel.run(prepare, id="prepare")
    api.script(python(step), say("Bo earns most."))
    kernel.run(ASK, id="ask")
    kernel.run(load.format([2, 1]), id="load")
    kernel.run(prepare, id="prepare")
    assert "out of date" in kernel.run(ASK, id="ask").text


def test_a_long_group_by_that_shows_other_rows_is_not_called_out_of_date(api, kernel):
    load = "import polars as pl\ndf = pl.DataFrame({{'g': list(map(str, range({})))}})"
    kernel.run(load.format(500), id="load")
    api.script(python("print(df.group_by('g').len())\ndf.group_by('g').len()"), say("All alike."))
    kernel.run(ASK, id="ask")
    text = kernel.run(ASK, id="ask").text
    assert "out of date" not in text and "not known" in text
    kernel.run(load.format(501), id="load")
    assert "out of date" in kernel.run(ASK, id="ask").text
