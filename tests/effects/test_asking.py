# ruff: noqa: E501
"""A write is asked about unless its step was, and Run All asks before it repeats one."""

import sqlite3
from contextlib import closing

import pytest

from tests.standin import call, python, say

SHOP = """
import sqlite3
con = sqlite3.connect("shop.db", isolation_level=None, check_same_thread=False)
def tidy():
    for attempt in range(2):
        try:
            con.execute("drop table orders")
        except Exception:
            pass
"""


@pytest.fixture
def orders(project):
    """Count the rows of a table that starts with three."""
    with closing(sqlite3.connect(project / "shop.db")) as con:
        con.executescript("create table orders(n); insert into orders values (1), (2), (3)")
        yield lambda: con.execute("select count(*) from orders").fetchone()[0]


@pytest.fixture
def asking(start, api, orders):
    kernel = start(approval="")
    api.script(say("Hello."))
    kernel.run("%agent Hello.", answers=["y"], id="hello")
    kernel.run(SHOP, id="shop")
    return kernel


def test_a_yes_for_many_steps_stops_before_a_write_wherever_it_is(
    asking, turn, api, orders, project
):
    steps = [
        "requests = {'to_csv': 1}",
        "con.execute('select * from orders').fetchall(), requests['to_csv']",
        "before = 1\ntidy()\nafter = 1",
        "try: open('a', 'w')\nexcept BaseException: pass\nswallowed = 1",
        "!touch b",
        "from concurrent.futures import ThreadPoolExecutor as P\nP().submit(tidy).result()",
        "con.execute('delete from orders where n < 3'); con.execute('delete from orders where 0')",
    ]
    cell = turn(asking, *steps, answers=["t", "n", "n", "n", "keep it", "y"])
    assert "drop orders in shop.db" in cell.questions[1] and "run touch" in cell.questions[3]
    assert (
        asking.value("[x for x in ('before', 'after', 'swallowed') if x in globals()]")
        == "['before']"
    )
    assert orders() == 1 and not any((project / name).exists() for name in "ab")
    told = api.requests[-1].text
    assert "about to drop orders" in told and "keep it" in told
    assert "orders: 2 rows deleted" in told and "orders: 2 rows deleted" in cell.text
    assert "orders: dropped" not in told + cell.text


def test_a_yes_covers_its_own_step_and_one_for_file_writes_covers_no_table(asking, turn, orders):
    writes = [f"open('{name}', 'w').close()" for name in "abc"]
    scratch = "m = sqlite3.connect(':memory:'); m.execute('create table t(a)'); m.execute('insert into t values (1)')"
    cell = turn(asking, *writes, scratch, "tidy()", answers=["t", "t", "n"])
    assert all(f"wrote {name}" in cell.text for name in "abc") and orders() == 3


def test_an_interrupt_at_the_question_writes_nothing_and_ends_the_turn(asking, api, orders, sent):
    api.script(python("1"), python("kept = 1; tidy()"))
    cell = asking.finish(asking.send("%agent Go.", stdin=True), ["t"], until="Allow that?")
    asking.interrupt()
    asking.finish(cell)
    assert orders() == 3 and "kept: new" in sent(asking).text


def test_a_sub_agents_write_is_asked_about_too(asking, turn, api, orders):
    launch = [call("tool_search", {"query": "agent"}), call("agent", {"task": "Tidy."})]
    api.script(python("tidy()"), say("Could not."), source="subagent")
    cell = turn(asking, "1", *launch, answers=["t", "y", "n"])
    assert "drop orders" in cell.questions[-1] and orders() == 3


def test_private_names_are_not_stored_or_sent(asking, turn, api, stored):
    asking.run("# ctx: private\nplace = 'merger' + '-plan.txt'; open(place, 'w').close()")
    asking.run("open(place).close()")
    cell = turn(asking, "1", "open(place, 'a').close()", answers=["t", "y"])
    assert "appended to a file" in cell.text
    assert "merger-plan" not in "".join(
        [stored(), api.requests[-1].text, cell.text, *cell.questions]
    )


def test_a_cell_that_could_not_be_observed_may_have_changed_what_it_names(kernel, turn, sent):
    kernel.run("rows = [1, 2]", id="load")
    kernel.run("total = sum(rows); print(total)", id="sum")
    breaks = "__import__('ctx_kernel.kernel.observer').kernel.observer.Observer"
    kernel.value(f"setattr({breaks}, 'end', None)")
    kernel.run("rows.clear()")
    kernel.run("# ctx: private\nsalary = 123456")
    text = sent(kernel).text
    assert "stale" in text.lower() and "salary: private" in text and "123456" not in text


def test_run_all_asks_before_it_repeats_what_adds_up(
    asking, turn, start, cli, orders, mail, project, environment
):
    environment["CTX_KERNEL_APPROVAL"] = "ask"
    steps = [
        "for mode in 'wa': open('out.txt', mode).write('x')",
        "m = sqlite3.connect(':memory:'); m.executescript('create table t(a); insert into t values (1)')",
        "con.execute('insert into orders values (4)');",
        "open('log', 'a').write('x');",
        f"import smtplib\nwith smtplib.SMTP('127.0.0.1', {mail.port}, 'me') as s: s.sendmail('a', 'b', '')",
    ]
    turn(asking, *steps, answers=list("yyyyy"), id="ask")
    asking.save()
    asking.kill()

    def done():
        return orders(), len((project / "log").read_text()), len(mail.received)

    again = start(approval="")
    again.run(SHOP, id="shop")
    cell = again.run(asking.cells["ask"].source, id="ask", answers=["n", "y", "n"])
    assert done() == (4, 2, 1) and "Replayed" in cell.text
    again.kill()
    assert "ctx-kernel run --yes" in cli("run", "analysis.ipynb", fails=True)
    assert done() == (4, 2, 1)
    cli("run", "--yes", "analysis.ipynb")
    assert done() == (5, 3, 2) and (project / "out.txt").read_text() == "xx"


def test_a_write_that_was_declined_is_not_made_by_a_replay_or_a_script(asking, turn, cli, project):
    (project / "precious").touch()
    turn(asking, "import os", "for x in [1]: os.remove('precious')", answers=["t", "n"], id="ask")
    asking.save()
    asking.kill()
    cli("run", "--yes", "analysis.ipynb")
    cli("export", "analysis.ipynb", "-o", "analysis.py")
    assert (project / "precious").exists()
    assert "os.remove" not in (project / "analysis.py").read_text()


def test_a_colleague_who_approves_the_code_is_still_asked_about_the_message(
    kernel, turn, start, environment, tmp_path, web
):
    post = f"import urllib.request as u; u.urlopen('http://127.0.0.1:{web.port}', b'').close()"
    cell = turn(kernel, post, id="ask")
    kernel.save()
    kernel.kill()
    environment["HOME"] = str(tmp_path / "their-home")
    theirs = start(approval="").run(cell.source, id="ask", answers=["y", "n"])
    assert "send a message" in theirs.questions[1] and web.received == ["POST"]
