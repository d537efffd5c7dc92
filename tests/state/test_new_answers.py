"""An answer that is right about changed data is not out of date, and keeps its traced figures."""

import pytest

from ctx_kernel.answers.status import HISTORY
from ctx_kernel.markup import labels_of
from tests.standin import call
from tests.state.analyst import Analyst

OLD = "This answer is out of date"
LOAD = "plan = pd.read_csv('plan.csv')"
GROSS = "print('gross', con.sql('select sum(gross) from orders').fetchall()[0][0])"
PLAN = "print('plan', plan.plan.sum())"


@pytest.fixture
def analyst(kernel, api, project):
    """The first answer rests on a table and on a file, which was read beside the connection."""
    (project / "plan.csv").write_text("plan\n7351")
    analyst = Analyst(kernel, api)
    analyst.write(
        make="import duckdb, pandas as pd\nwith duckdb.connect('shop.db') as c:\n"
        "    c.execute('create table if not exists orders as select unnest([6127, 419]) gross')",
        load=f"con = duckdb.connect('shop.db')\n{LOAD}",
    )
    analyst.first = analyst.ask("first", f"{GROSS}\n{PLAN}", answer="Gross is 6,546 (run-3).")
    return analyst


def is_clean(answer, but_for=()):
    """`but_for` are figures from stale outputs, which support nothing."""
    labels = (x for output in answer.outputs for x in labels_of(output.get("data", {})))
    untraced = [figure for x in labels if x.kind == "untraced" for figure in x.figures]
    assert OLD not in answer.text and untraced == list(but_for), answer.text
    return True


def test_a_delete_that_is_rewound_and_a_file_that_is_replaced(analyst, api, project):
    delete = "con.execute('delete from orders where gross < 500')\nplan.to_csv('out.csv')"
    said = "Gross was 6,546 (run-3), and is now 6,127 (run-5)."
    second = analyst.ask("delete", GROSS, f"{delete}\n{GROSS}", answer=said)
    assert is_clean(second) and "It rests on orders," in analyst.first.text
    assert "Removed out.csv" in analyst.run("rewind", "%rewind").text

    (project / "plan.csv").write_text("plan\n5883")
    said = "The plan is 5,883 (run-6). Gross fell by {{6546 - 6127}} (run-3, run-5)."
    third = analyst.ask("third", f"{LOAD}\n{PLAN}\n{GROSS}", answer=said)
    assert is_clean(third, ["419"]) and HISTORY in third.text
    told = api.requests[-1].text
    assert told.count("These answers are out of date") == 1 and "rests on con" not in told

    (project / "plan.csv").write_text("plan\n1")
    analyst.run("look", "%context")
    assert "It rests on plan.csv," in third.text


@pytest.mark.parametrize("in_one_step", [True, False])
def test_a_step_that_reads_the_old_and_the_new_is_a_comparison(analyst, project, in_one_step):
    (project / "plan.csv").write_text("plan\n5883")
    keep, show = "old = plan.copy()", f"print('old plan', old.plan.sum())\n{PLAN}\n{GROSS}"
    steps = [keep, call("run_cell", {"cell": "In[2]"}), show]
    steps = [f"{keep}\n{LOAD}\n{show}"] if in_one_step else steps
    both = analyst.ask("both", *steps, answer="The plan went from 7,351 to 5,883.")
    assert is_clean(both) and HISTORY in both.text
    assert "It rests on plan.csv," in analyst.first.text

    new = analyst.ask("new", "print('twice', plan.plan.sum() * 2)", answer="Twice is 11,766.")
    assert is_clean(new) and HISTORY not in new.text
    assert "It rests on plan.csv," in analyst.ask("old", "print(old.plan.sum() * 2)").text

    analyst.put("load", "con = duckdb.connect('other.db')\n" + LOAD)
    analyst.run("look", "%context")
    assert OLD in both.text


def test_a_file_that_the_turn_rewrites_does_not_outdate_what_it_saw_before(analyst):
    write = "open('plan.csv', 'w').write('plan\\n5883')"
    for _ in range(2):  # The second time is a replay.
        answer = analyst.run("set") if "set" in analyst.cells else analyst.ask("set", PLAN, write)
        assert is_clean(answer) and "It rests on plan.csv," in analyst.first.text
    assert OLD in analyst.ask("late", write.replace("5883", "12"), PLAN).text


def test_a_connection_whose_address_is_in_a_changed_file_is_stale(kernel, api, project):
    (project / "address").write_text("a.db")
    analyst = Analyst(kernel, api)
    analyst.write(open="import sqlite3\nname = open('address').read()\ncon = sqlite3.connect(name)")
    answer = analyst.ask("ask", "print(con.execute('select * from sqlite_master').fetchall())")
    (project / "address").write_text("b.db")
    analyst.run("look", "%context")
    assert "It rests on address," in answer.text
