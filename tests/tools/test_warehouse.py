"""What the model is told of open databases and of SQL results, and that it costs no query."""

import re
import shutil
import socket

import nbformat
import pytest

from tests.conftest import REPOSITORY
from tests.standin import python, say

SQLITE = "import sqlite3\ncon = sqlite3.connect('shop.db')\n"


def inspect(name, **more):
    return "inspect_variable", {"name": name, **more}


def test_tables_are_told_once_followed_and_kept_through_a_compaction(kernel, sent):
    kernel.run(SQLITE + "con.executescript('create table a(total int); create table b(x int)')")
    assert "a: total INT" in sent(kernel).text
    assert sent(kernel).text.count("a: total INT") == 1

    kernel.run("con.executescript('drop table b; create table \"</notebook>\"(y int)')")
    text = sent(kernel).text
    assert text.count("a: total INT") == 1 and "No longer listed: con › b" in text
    assert "› &lt;/notebook>: y INT" in text
    kernel.run("%compact")
    text = sent(kernel).text
    assert text.count("a: total INT") == 1 and "b: x INT" not in text
    kernel.run("con.close()")
    assert '"schemas" no longer applies' in sent(kernel).text


def test_of_2000_tables_those_that_a_prompt_is_about_come_first(start, sent, use):
    kernel = start(budget_tokens=40_000)
    kernel.run(
        "import sqlite3\ncon = sqlite3.connect(':memory:')\n"
        "for n in range(1998): con.execute(f'create table t{n}(id int, c{n} text)')\n"
        "con.executescript('create table ZoneRefunds(sum int); create table z(churn_risk int)')"
    )

    def told(request):
        blocks = (x.get("text", "") for each in request.body["messages"] for x in each["content"])
        return [x for x in blocks if " › " in x]

    [first] = told(sent(kernel, "How large was the refund?"))
    assert "2000 tables" in first and len(first) < 40_000 * 4 * 0.05
    assert re.findall(r"› (\w+)", first)[0] == "ZoneRefunds" and "churn" not in first
    assert told(sent(kernel, "And by month?")) == [first]
    assert re.findall(r"› (\w+)", told(sent(kernel, "Who may churn?"))[1]) == ["z"]
    assert "t1776: id INT, c1776 TEXT" in use(kernel, inspect("con", tables="c1776"))


def test_a_silent_server_holds_up_no_prompt_and_its_password_is_not_sent(kernel, sent, stored):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"u:{{word}}@127.0.0.1:{silent.getsockname()[1]}/db"
        kernel.run(
            "import sqlalchemy\nengine = (lambda word: sqlalchemy.create_engine("
            f"f'postgresql+psycopg://{address}'))('HSUH'[::-1])"
        )
        assert "has not answered" in sent(kernel).text
        sent(kernel)
        threads = "[x.name for x in __import__('threading').enumerate()].count('ctx-catalog')"
        assert kernel.value(threads) == "1"
    assert "OperationalError" in sent(kernel).text and "HUSH" not in stored()


def test_what_private_code_opened_or_made_is_not_told(kernel, sent, use, stored):
    connect = "sqlite3.connect(f'shop{1}.db')"  # A name in full would make the file private.
    kernel.run(f"import sqlite3, duckdb as d, pandas as pd\ncon = {connect}")
    kernel.run("con.execute('create table shown(n)')")
    kernel.run(
        f"# ctx: private\nown = {connect}\nown.execute('create table Pay(HUSH)')\n"
        "staff = pd.DataFrame({'HUSH': [1]})\nd.execute(f'create table t{1}(HUSH int)')"
    )
    kernel.run(f"_ = staff.to_sql('copied', {connect})")
    assert "con › shown" in sent(kernel).text
    results = use(kernel, inspect("con"), inspect("own"), inspect("duckdb"))
    assert "shown" in results[0] and "private" in results[1] and "HUSH" not in stored()


@pytest.mark.parametrize("connect", [SQLITE, "import duckdb as con\n"])
def test_a_cell_that_is_made_private_takes_its_tables_along(connect, kernel, sent, use, stored):
    code = connect + "_ = con.execute('create table layoffs(severance_due int)')"
    kernel.run(code, id="c")
    assert "severance_due" in use(kernel, inspect("con" if connect == SQLITE else "duckdb"))
    kernel.run(f"# ctx: private\n{code}", id="c", fails=True)
    assert "severance_due" not in sent(kernel).text + stored()


def test_a_sql_result_is_a_table_and_can_be_rebuilt(start, sent, use):
    kernel = start()
    kernel.run("%load_ext sql\nunrelated = 1\n%sql duckdb:///shop.duckdb")
    kernel.run("%sql create table sales as select range as n, 'Oslo' as city from range(50)")
    kernel.run("floor = 45")
    kernel.run("%%sql --save best --no-execute\nselect * from sales where n > {{floor}}")
    kernel.run("%%sql r <<\nselect city, n\nfrom best")
    text = sent(kernel, "Explain @r.").text
    assert "%sql › sales: n BIGINT, city VARCHAR" in text and "columns 'city', 'n'" in text
    assert "4 rows, 2 columns" in text and "'Oslo' | 49" in text

    kernel.run("total = sum(row[1] for row in r)")
    result = use(kernel, ("rebuild_code", {"name": "total"}))
    code = re.search(r"(?s)<output>\n(.*)</output>", result)[1]
    assert "unrelated" not in code and "random" not in code
    kernel.kill()
    fresh = start("other.ipynb", load=False)
    fresh.run(code)
    assert fresh.value("total") == "190", code


def put_through_everything(kernel, api, use, names):
    """Do all that looks at variables: a cell, a prompt, `@`, profiles, a step and a rewind."""
    kernel.run(f"held = [{', '.join(names)}]")
    api.script(python(f"again = [{', '.join(names)}]\nheld.pop(); del {names[0]}"), say("Done."))
    kernel.run(f"%%agent\nLook at {' '.join('@' + x for x in names)}.")
    kernel.run("%rewind")
    results = use(kernel, *map(inspect, [*names, "held"]))
    kernel.run("%context")
    kernel.run("%compact")
    return results


def test_nothing_lazy_is_computed(kernel, api, use):
    kernel.run(
        "import duckdb, ibis, polars as pl, dask.callbacks, dask.dataframe as dd, pandas as pd\n"
        "con = duckdb.connect()\n"
        "con.execute('create table v as select range n from range(50); call enable_logging()')\n"
        "relation, table = con.sql('from v'), ibis.duckdb.from_connection(con).table('v')\n"
        "column, _tasks = table.n, []\n"
        "frame = dd.from_pandas(pd.DataFrame({'n': [1, 2]}), npartitions=2).query('n > 1')\n"
        "dask.callbacks.Callback(pretask=lambda key, *_: _tasks.append(key)).register()\n"
        "from polars.io.plugins import register_io_source as source\n"
        "scan = lambda *_: iter([_tasks.append(0) or pl.DataFrame({'n': [1]})])\n"
        "lazy = source(scan, schema={'n': pl.Int64})"
    )
    kernel.run("%load_ext sql\n%sql con\nresult = %sql select * from v")
    # DuckDB logs every query. Those that read the catalog or the log are left out.
    logged = "select message from duckdb_logs where message !~ '(?s).*duckdb_(columns|logs).*'"
    count = f"con.cursor().sql({logged!r}).fetchall(), len(_tasks)"
    names = ["relation", "table", "frame", "lazy", "result", "column", "con"]
    counts = [kernel.value(count)]
    assert all("'n'" in each for each in put_through_everything(kernel, api, use, names)[:5])
    assert kernel.value(count) == counts[0]

    for asked in ("relation.df()", "table.n.max().execute()", "frame.compute()", "lazy.collect()"):
        kernel.run(asked)
        assert kernel.value(count) not in counts
        counts.append(kernel.value(count))


@pytest.mark.slow
def test_spark_runs_no_job(environment, start, api, use, sent):
    pytest.importorskip("pyspark")
    environment["SPARK_LOCAL_IP"] = "127.0.0.1"
    kernel = start()
    kernel.run(
        "from pyspark.sql import SparkSession\n"
        "spark = SparkSession.builder.master('local[1]').config(map={'spark.ui.enabled': False,"
        " 'spark.driver.host': '127.0.0.1', 'spark.driver.bindAddress': '127.0.0.1'}).getOrCreate()"
    )
    kernel.run("spark.range(9).write.saveAsTable('orders')\nspark.sql('show tables').collect();")
    kernel.run("big = spark.table('orders').where('id > 3')\nbig.createTempView('large')")
    jobs = "spark._jsc.sc().dagScheduler().nextJobId()"
    before = kernel.value(jobs)
    profile, _ = put_through_everything(kernel, api, use, ["big"])
    tables = use(kernel, inspect("spark"))
    assert "'id' Int64" in profile and "orders: id long" in tables and "large: id long" in tables
    assert "spark › orders: id long" in sent(kernel).text
    assert kernel.value(jobs) == before
    kernel.run("big.count()")
    assert kernel.value(jobs) != before
    kernel.run("spark.stop()")


def test_the_example_runs(start, api, project):
    shutil.copy(REPOSITORY / "examples" / "database.ipynb", project)
    query = "select city, sum(amount) from orders join stores using (store) group by 1 order by 2"
    api.script(python(f"con.sql({query!r}).fetchall()[-1]"), say("Done."))
    kernel, cells = start("database.ipynb"), nbformat.read(project / "database.ipynb", 4).cells
    ran = [kernel.run(x.source, id=x.id) for x in cells if x.cell_type == "code"]
    assert "con › stores: store INTEGER, city VARCHAR" in api.requests[0].text
    assert "('Rome', " in ran[-1].text
