"""What rests on a changed input is stale, and the model knows the kernel's state."""

import re

import pytest

from tests.standin import call, say
from tests.state.conftest import TABLE, run_all

SERVICE = "get_ipython().magics_manager.registry['AgentMagics'].loader.service"


def to_rerun(kernel):
    kernel.run("%context", id="look")
    return eval(kernel.value(f"{SERVICE}.replays.cells_to_rerun()"))


def told_last(request):
    return str(request.body["messages"][-1])


def test_staleness_runs_through_cells_functions_and_steps(api, kernel, turn, sent):
    kernel.run(TABLE, id="load")
    kernel.run("CUT = 5\nRATE = 2", id="cut")
    kernel.run("def above(table):\n    return table[table.pay > CUT]", id="def")
    kernel.run("big = above(df)", id="big")
    kernel.run("rated = df.pay * RATE", id="rated")
    turn(kernel, "count = len(big)", id="ask")
    kernel.run("CUT = 5\nRATE = 2", id="cut")
    assert to_rerun(kernel) == []

    kernel.run("CUT = 7\nRATE = 2", id="cut")
    assert to_rerun(kernel) == ["big", "ask"]
    told = told_last(sent(kernel))
    assert "big rests on CUT" in told and "count rests on big" in told and "rated" not in told
    assert "turn-1: It rests on big" in api.requests[-1].text and "CUT: int = 7" in told

    kernel.run("big = above(df)", id="big")
    assert not kernel.run("%%agent\nTask ask.", id="ask", answers=[]).questions
    assert kernel.value("count") == "1" and to_rerun(kernel) == []
    assert "No variable is stale" in told_last(sent(kernel))


def test_a_change_in_place_is_rerun_from_the_cell_that_loads(kernel):
    cells = {
        "load": TABLE,
        "rate": "RATE = 2",
        "before": "rows = len(df)",
        "scale": "df['pay'] *= RATE",
        "drop": "df.dropna(inplace=True)",
        "other": "x = 1",
    }
    for id, source in cells.items():
        kernel.run(source, id=id)
    assert to_rerun(kernel) == []
    kernel.run("RATE = 3", id="rate")
    assert to_rerun(kernel) == ["load", "scale", "drop"]
    kernel.run(TABLE, id="load")
    assert to_rerun(kernel) == ["scale", "drop"]


def test_a_later_cell_marks_no_cell_but_the_model_is_told(kernel, sent):
    kernel.run(TABLE)
    kernel.run("mean = df.pay.mean()")
    kernel.run("top = df.pay.max()")
    kernel.run("df['double'] = df.pay * 2")
    assert "stale" not in told_last(sent(kernel))
    kernel.run("df = df.fillna(mean)")
    told = told_last(sent(kernel))
    assert "top rests on df" in told and "mean rests" not in told and to_rerun(kernel) == []


def test_a_private_input_and_a_rewind_make_others_stale(kernel, turn, sent, stored):
    kernel.run("wage = 51000  # ctx: private", id="secret")
    kernel.run("yearly = wage * 12", id="yearly")
    turn(kernel, "bonus = 5")
    kernel.run("total = bonus + 1", id="total")
    kernel.run("wage = 62000  # ctx: private", id="secret")
    kernel.run("%rewind")
    assert to_rerun(kernel) == ["yearly", "total"]
    assert "yearly rests on wage" in sent(kernel).text and "612000" not in stored()


def test_the_least_code_rebuilds_a_variable_after_a_restart(api, start, turn):
    kernel = start()
    kernel.run(f"{TABLE}\nunused = 1\nprint(df)")
    kernel.run("CUT = 5\ndef above(table):\n    return table[table.pay > CUT]")
    turn(kernel, "df.dropna(inplace=True)\nother = 2", "big = above(df)\nbig")
    kernel.run("CUT = 100")
    state = kernel.value("big.to_dict()")
    kernel.run("%context")
    kernel.save()
    kernel.kill()

    def run_it(request):
        code = request.body["messages"][-1]["content"][0]["content"][0]["text"]
        return call("python", {"code": code.split("<output>")[1].split("</output>")[0]})

    again = start()
    search = call("tool_search", {"query": "rebuild_code"})
    turn(again, search, call("rebuild_code", {"name": "big"}), run_it, id="again")
    assert again.value("big.to_dict()") == state
    assert again.value("{'unused', 'other'} & set(globals()), CUT") == "(set(), 5)"


def test_values_are_shown_unless_they_may_be_secret(kernel, sent, stored):
    kernel.run(
        f"{TABLE}\nTHRESH = 3; names = ['a', 'b']; book = {{'2024': df}}; mean = df.pay.max()"
    )
    kernel.run("import os; os.putenv('A', ''); typed = os.environ['HOME'][::-1]; again = typed[:9]")
    kernel.run("later = 6 * 7919", id="later")
    text = sent(kernel).text
    for shown in (
        "THRESH: int = 3",
        "list of length 2 = ['a', 'b']",
        "= 8.0",
        "later: int = 47514",
    ):
        assert shown in text
    assert "book: dict of length 1 with ['2024'] pandas.DataFrame (4, 2) with columns 'age'" in text
    assert len(re.findall(r"(?:typed|again): str of length \d+ \(run", text)) == 2
    kernel.run("later = 6 * 7919  # ctx: private", id="later")
    assert "47514" not in sent(kernel).text + stored()


def test_no_object_fails_a_turn(kernel, turn):
    kernel.run(
        "import functools, time\n"
        "@functools.wraps(time.sleep)\ndef nap(seconds): pass\n"
        "class Meta(type):\n    def __getattribute__(cls, name): raise RuntimeError(name)\n"
        "class Odd(metaclass=Meta):\n    def __getattribute__(self, name): raise RuntimeError\n"
        "class Rude(list):\n    def __iter__(self): raise RuntimeError\n"
        "odd, rude, loop = Odd(), Rude(), []; loop.append(loop); globals()[1] = 2"
    )
    assert "loop: 1 → 2 items" in turn(kernel, "x = odd, rude, nap; loop.append(1); odd = 1").text
    kernel.run("%rewind")
    assert kernel.value("len(loop)") == "1"


def test_after_a_compaction_the_variables_in_use_come_first_and_whole(start, turn, sent):
    kernel = start(budget_tokens=12_000)
    kernel.run(TABLE + "".join(f"\nold{n} = df.add_prefix('a long prefix ')" for n in range(80)))
    kernel.run("big = df[df.pay > 5]")
    turn(kernel, "print(len(big))", answer="A long answer. " * 600)
    kernel.run("%compact --full")
    listing = sent(kernel).text.split("Live in the kernel:\n")[1].splitlines()
    assert listing[0].startswith("big: pandas.DataFrame (2, 2) with columns 'age' int64, 'pay'")
    assert listing[0].endswith("(run-2: big = df[df.pay > 5])")


def test_a_pin_follows_its_cell(kernel, sent):
    kernel.run("print('rate', 6 * 7)", id="rate")
    kernel.run("%context pin run-1")
    kernel.run("print('rate', 6 * 9)", id="rate")
    assert "rate 54" in sent(kernel).text.rpartition("<pinned-output>")[2].partition("</pin")[0]


def test_an_answer_that_cites_nothing_is_marked_when_its_data_change(api, start, project):
    kernel = start()
    (project / "sales.txt").write_text("March 1\nApril 5")
    kernel.run("print(open('sales.txt').read())")
    api.script(say("March is the weakest."))
    kernel.run("%agent Which month is weakest?", id="ask")
    (project / "sales.txt").write_text("March 9\nApril 5")
    assert "out of date" in run_all(start, kernel).cells["ask"].text


@pytest.mark.parametrize(
    "opening",
    [
        "import sqlite3; con = sqlite3.connect('a.db'); con.execute({0!r})",
        "import duckdb; con = duckdb.connect(); con.execute({0!r})",
        "import sqlite3, sqlalchemy; sqlite3.connect('a.db').execute({0!r})\n"
        "con = sqlalchemy.create_engine('sqlite:///a.db')",
    ],
    ids=["SQLite", "DuckDB", "SQLAlchemy"],
)
def test_a_connection_lists_its_tables_and_a_profile_every_column(api, kernel, turn, opening):
    kernel.run(opening.format("create table orders (total integer)"))
    kernel.run("import pandas as pd; wide = pd.DataFrame({f'c{n}': [0.123, n] for n in range(60)})")
    looks = (call("inspect_variable", {"name": name}) for name in ("con", "wide"))
    turn(kernel, call("tool_search", {"query": "inspect_variable"}), *looks)
    text = api.requests[-1].text
    assert "orders: total INTEGER" in text and text.count(": missing 0") == 60
