"""Tables, modules and queries make things stale as files do, also from one kernel to the next."""

import re
import subprocess
import sys

import pytest

from ctx_kernel.context.view import View
from ctx_kernel.journal.file import Journal
from ctx_kernel.session.sources import lineage_now
from tests.commands import cli  # noqa: F401
from tests.kernels import wait_until
from tests.standin import call, say
from tests.state.analyst import Analyst, QuickAnalyst

CONNECT = {
    "sqlite3": "import sqlite3\ncon = sqlite3.connect('shop.db', isolation_level=None)",
    "duckdb": "import duckdb\ncon = duckdb.connect('shop.db', config={'threads': 1})",
}
TOTAL = "print(con.execute('select sum(a) from {}').fetchall()[0][0])"


@pytest.fixture
def quick(project, monkeypatch):
    monkeypatch.chdir(project)
    return QuickAnalyst()


@pytest.fixture(autouse=True)
def the_same_user(environment, monkeypatch):
    for name in ("HOME", "XDG_DATA_HOME", "JUPYTER_DATA_DIR"):  # They say where the key is.
        monkeypatch.setenv(name, environment.get(name, ""))


def elsewhere(project, driver, statement):
    """Run a statement in another program."""
    code = f"{CONNECT[driver]}\ncon.execute({statement!r})\ncon.close()"
    return subprocess.run([sys.executable, "-c", code], cwd=project, capture_output=True).stderr


def changes(project):
    """Name what has changed under each run, from the journal alone."""
    (path,) = project.glob(".ctx/sessions/*/journal.jsonl")
    return set(lineage_now(View.of(Journal(path, print).records)).changed_runs.values())


@pytest.mark.parametrize("driver", CONNECT)
def test_a_write_marks_the_readers_of_its_table_and_of_no_other(quick, project, driver):
    quick.write(open=CONNECT[driver])
    for name in "ab":
        quick.run("make", f"con.execute('create table {name} as select 1 a')")
    del quick.cells["make"]
    quick.write(a=TOTAL.format("a"), b=TOTAL.format("b"))
    quick.write(add="con.execute('insert into A values (2)')")
    assert quick.marks == {"a": ("a", "changed")}
    assert list(quick.rerun_stale()) == ["a"] and quick.marks == {}

    quick.write(close="con.close()")
    (project / "shop.db").touch()
    assert quick.marks == {}
    assert not elsewhere(project, driver, "delete from b")
    assert quick.marks["b"] == ("shop.db", "changed") and "add" not in quick.marks


def test_a_look_at_a_database_leaves_its_lock_alone(quick, project):
    quick.write(open=CONNECT["duckdb"], make="con.execute('create table t as select 1 a')")
    quick.write(read=TOTAL.format("t"))
    assert quick.marks == {}
    assert b"lock" in elsewhere(project, "duckdb", "select 1")


def test_a_table_made_anew_marks_what_reads_it_through_a_view_or_a_pivot(quick):
    make = "con.execute('create or replace table t as select {} a')"
    quick.write(open="import duckdb, pandas as pd\ncon = duckdb.connect()", make=make.format(1))
    quick.write(view="con.execute('create or replace view v as from t')", read=TOTAL.format("v"))
    quick.write(frame="Sales = pd.DataFrame({'k': ['x'], 'a': [1]})")
    quick.write(pivot="print(con.sql('PIVOT Sales ON k USING sum(a)').fetchall())")
    quick.run("make", make.format(2))
    quick.run("frame", "Sales = pd.DataFrame({'k': ['x'], 'a': [3]})")
    ran = quick.rerun_stale()
    assert (ran["read"].text, ran["pivot"].text, quick.marks) == ("2", "[(3,)]", {})
    quick.write(add="con.execute('insert into t values (5)')", later=TOTAL.format("v"))
    quick.run("add", "con.execute('insert into t values (6)')")
    assert quick.rerun_stale()["later"].text == "8"


@pytest.mark.parametrize(
    "reading",
    [
        "duckdb.sql(\"select sum(a) from 'parts/*.csv'\").fetchall()[0][0]",
        "sum(pd.read_csv(x).a.sum() for x in glob.glob('parts/*.csv'))",
        "sum(pd.read_csv(x).a.sum() for x in Path('parts').glob('*.csv'))",
        "sum(pd.read_csv(f'parts/{x}').a.sum() for x in os.listdir('parts'))",
        "sum(pd.read_csv(f'{d}/{x}').a.sum() for d, _, names in os.walk('parts') for x in names)",
        "duckdb.execute('select sum(a) from read_csv(?)', ['parts/*.csv']).fetchall()[0][0]",
        "dask.dataframe.read_csv('parts/*.csv').a.sum().compute()",
    ],
)
def test_a_new_file_in_a_folder_marks_what_read_the_folder(quick, project, reading):
    (project / "parts").mkdir()
    (project / "parts/1.csv").write_text("a\n1")
    quick.write(
        setup="import dask.dataframe, duckdb, glob, os, pandas as pd\nfrom pathlib import Path"
    )
    quick.write(read=f"print({reading})")
    (project / "parts/1.csv").touch()
    (project / "other.csv").write_text("a\n1")
    assert quick.marks == {}
    (project / "parts/2.csv").write_text("a\n2")
    assert quick.rerun_stale()["read"].text == "3" and quick.marks == {}


def test_an_edited_query_script_or_module_marks_what_rests_on_it(kernel, api, project):
    analyst = Analyst(kernel, api)
    (project / "rates.py").write_text("def rate():\n    return 2")
    (project / "tax.py").write_text("import rates\ndef due(x):\n    return x * rates.rate()")
    (project / "load.py").write_text("base = 10")
    analyst.write(sql="%load_ext sql\n%sql sqlite://", big="%%sql big <<\nselect 1")
    analyst.write(saved="%%sql --save few --no-execute\nselect 1 a", few="%%sql\nselect a from few")
    analyst.write(load="%run load.py", imports="from tax import due", due="print(due(3))")
    analyst.ask("base", "print(base)")
    analyst.ask("rows", "print(big[0][0])")
    assert analyst.marks == {}

    analyst.put("big", "%%sql big <<\nselect 2")
    analyst.run("saved", "%%sql --save few --no-execute\nselect 2 a")
    (project / "load.py").write_text("base = 200")
    (project / "rates.py").write_text("def rate():\n    return 30")
    assert analyst.marks.keys() == {"big", "rows", "few", "load", "base", "imports", "due"}
    assert analyst.rerun_stale()["due"].text == "6"  # Python still has the old module.
    assert analyst.marks == {"imports": "rates.py", "due": "rates.py"}

    analyst.run("auto", "%load_ext autoreload\n%autoreload 2", at=0)
    (project / "rates.py").write_text("def rate():\n    return 400")
    assert analyst.rerun_stale()["due"].text == "1200" and analyst.marks == {}


def test_a_file_replaced_between_two_sittings(start, api, project, turn, sent, cli):  # noqa: F811
    (sales := project / "sales.csv").write_text("4821")
    first = start()
    first.run("total = int(open('sales.csv').read())", id="load")
    turn(first, "print(total * 2)", answer="It is 9642 (run-2).", id="ask")
    first.save()
    first.kill()
    sales.write_text("4821")
    assert changes(project) == set()

    sales.write_text("5000")
    assert changes(project) == {"sales.csv"}
    cli("export", "analysis.ipynb", "--output", "report.html")
    assert "out of date" in (project / "report.html").read_text()
    second = start()
    api.script(say("It is still 9642 (run-2)."), say("The file has changed."))
    text = second.run("%agent And now?").text
    assert "The file has changed." in text and "sales.csv" in text
    told = api.requests[-1].text
    assert "turn-1: It rests on sales.csv" in told and "sales.csv: run-2, run-1" in told


@pytest.mark.parametrize("driver", CONNECT)
def test_a_database_between_two_sittings(start, project, turn, sent, driver):
    make = "con.execute('drop table if exists t'); con.execute('create table t as select 7 a');"
    first = start()
    first.run(
        CONNECT[driver]
        + "\ncon.execute('pragma journal_mode = wal').fetchall()" * (driver == "sqlite3")
    )
    first.run(make, id="make")
    turn(first, TOTAL.format("t"), id="ask")
    first.save()
    first.send("import atexit, os; os._exit(atexit._run_exitfuncs() or 0)")  # A fork skips them.
    wait_until(lambda: not first.process.is_alive())
    first.kill()
    assert not elsewhere(project, driver, "select 1")
    assert changes(project) == set()

    second = start()
    second.run(CONNECT[driver])
    second.run(make, id="make")
    assert "has changed" not in sent(second).text
    second.run("con.execute('insert into t values (1)');")
    assert "turn-1: It rests on t," in sent(second).text


def test_an_answer_is_marked_by_a_later_write_until_it_is_run_with_that_in_place(kernel, api, sent):
    analyst = Analyst(kernel, api)
    analyst.write(open=CONNECT["sqlite3"])
    analyst.write(make="con.executescript('drop table if exists t; create table t as select 7 a')")
    answer = analyst.ask("ask", TOTAL.format("t"), answer="It is 7.")
    analyst.write(clean="con.execute('delete from t')")
    assert "turn-1: It rests on t," in sent(kernel).text and "out of date" in answer.text
    ran = {id: analyst.run(id) for id in list(analyst.cells)}
    assert analyst.marks == {} and "out of date" not in ran["ask"].text


@pytest.mark.parametrize("rows", [2, 200_000])
def test_loading_a_replaced_file_again_marks_what_rests_on_it(quick, project, rows):
    (file := project / "sales.csv").write_text("a\n" + "1\n" * rows)
    quick.write(load="import os, pandas as pd\ndf = pd.read_csv('sales.csv')")
    quick.write(total="print(df.a.sum())", look="print(len(os.listdir()) > 0)")
    file.write_text("a\n1\n2\n" + "1\n" * (rows - 2))
    quick.run("load")
    assert quick.marks.keys() == {"total"}


def test_the_code_that_rebuilds_a_result_makes_its_table_too(kernel, api, turn):
    kernel.run("import sqlite3\ncon = sqlite3.connect(':memory:')")
    kernel.run("con.execute('create table t as select 7 a');")
    kernel.run("rows = con.execute('select a from t').fetchall()")
    turn(
        kernel,
        call("tool_search", {"query": "rebuild_code"}),
        call("rebuild_code", {"name": "rows"}),
    )
    told = api.requests[-1].body["messages"][-1]["content"][0]["content"][0]["text"]
    exec(told.split("<output>")[1].split("</output>")[0], names := {})
    assert names["rows"] == [(7,)]
    names["con"].close()


def test_a_remote_source_is_given_with_the_time_of_its_reading(kernel, api, turn, sent):
    kernel.run(
        "import http.server, threading, urllib.request\n"
        "server = http.server.HTTPServer(('127.0.0.1', 0), http.server.SimpleHTTPRequestHandler)\n"
        "threading.Thread(target=server.serve_forever, daemon=True).start()"
    )
    assert "127.0.0.1" not in turn(kernel, "print(1)", id="local").text
    kernel.run("page = urllib.request.urlopen(f'http://127.0.0.1:{server.server_port}').read()")
    answer = turn(kernel, "print(len(page) > 0)", id="remote")
    assert re.search(r"127\.0\.0\.1\S* at \d{4}-\d\d-\d\d \d\d:\d\d", answer.text)
    assert re.search(r"127\.0\.0\.1\S*: read at \d{4}", sent(kernel).text)


@pytest.mark.parametrize(
    ("make", "read"),
    [
        ("con.execute(open('view.sql').read())", TOTAL.format("large")),
        ("con.table('a').create_view('large')", TOTAL.format("large")),
        ("lazy = con.sql('from a')", "print(lazy.fetchall())"),
        ("lazy = con.table('a').filter('a > 0')", "lazy = lazy.limit(9)\nprint(lazy.fetchall())"),
    ],
)
def test_a_write_is_followed_through_views_and_relations(kernel, api, project, make, read):
    analyst = Analyst(kernel, api)  # Other tests leave DuckDB connections open in this process.
    (project / "view.sql").write_text("create view large as from a")
    analyst.write(open=CONNECT["duckdb"], a="con.execute('create table a as select 1 a')")
    analyst.write(make=make, read=read)
    analyst.run("add", "con.execute('insert into a values (2)')", at=3)
    assert "read" in analyst.marks


def test_a_frame_that_is_registered_with_duckdbs_own_connection_is_followed(quick):
    quick.write(df="import duckdb, pandas as pd\ndf = pd.DataFrame({'a': [1]})")
    quick.write(register="duckdb.register('registered', df)")
    quick.write(total="print(duckdb.sql('select sum(a) from registered').fetchall())")
    quick.run("df", "import duckdb, pandas as pd\ndf = pd.DataFrame({'a': [2]})")
    assert "total" in quick.rerun_stale()
