# ruff: noqa: E501
"""Make the manual's table of what is seen, with real libraries and databases in a real kernel.

Each write is first declined, and must leave no trace. Then it is allowed.
"""

import re
import sqlite3
from contextlib import closing

import psycopg
import pytest

from ctx_kernel.context.access_words import described
from ctx_kernel.journal.file import Journal
from ctx_kernel.journal.records import Traced
from tests.conftest import REPOSITORY

SETUP = """
import os, smtplib, sqlite3, subprocess
import duckdb, numpy as np, pandas as pd, polars as pl, psycopg, pyarrow as pa, requests, sqlalchemy
import pyarrow.parquet as pq
df = pd.DataFrame({"n": [1, 2, 3]})
df.to_csv("in.csv", index=False); df.to_parquet("in.parquet"); np.save("in.npy", df.n)
lite, duck = sqlite3.connect("shop.db", isolation_level=None), duckdb.connect("shop.duckdb")
pg = psycopg.connect(URL, autocommit=True)
for con in (lite, duck, pg):
    con.execute("create table orders(n int)"); con.execute("insert into orders values (1), (2), (3)")
engine = sqlalchemy.create_engine(URL.replace("postgresql", "postgresql+psycopg"))
lite_engine = sqlalchemy.create_engine("sqlite:///shop.db")
frame, table, rows = pl.from_pandas(df), pa.table(df), "select * from orders"
def mail():
    with smtplib.SMTP("127.0.0.1", PORT, "me") as server: server.sendmail("a", "b", "Hello")
%load_ext sql
%sql duck
"""
# The library, a step that reads, and a step that writes.
STEPS = [
    ("pandas", "pd.read_csv('in.csv')", "df.to_parquet('a.parquet')"),
    ("Polars", "pl.scan_csv('in*.csv').collect()", "frame.write_csv('in.csv')"),
    ("Arrow", "pq.read_table('in.parquet')", "pq.write_table(table, 'b.parquet')"),
    ("NumPy", "np.load('in.npy')", "np.savetxt('c.txt', df)"),
    ("Python", "open('in.csv').read()", "os.remove('c.txt')"),
    ("sqlite3", "lite.execute(rows)", "lite.execute('delete from orders')"),
    ("DuckDB", "duck.sql(rows)", "duck.execute('update orders set n = 0')"),
    ("DuckDB, on files", "duckdb.sql(\"from 'in.csv'\")", "duckdb.sql(\"copy df to 'd.csv'\")"),
    ("psycopg", "pg.execute(rows)", "pg.execute('delete from orders where n = 1')"),
    ("SQLAlchemy, PostgreSQL", "pd.read_sql(rows, engine)", "df.to_sql('orders', engine, if_exists='append', index=False)"),
    ("SQLAlchemy, SQLite", "pd.read_sql(rows, lite_engine)", "df.to_sql('copy', lite_engine, index=False)"),
    ("jupysql", "%sql select * from orders", "%sql drop table orders"),
    ("Your own code", "import helpers", "%run job.py"),
    ("HTTP", "requests.get(WEB)", "requests.post(WEB)"),
    ("Mail", "", "mail()"),
    ("Programs", "", "!touch e"),
]  # fmt: skip


@pytest.mark.slow
def test_the_manual_says_what_is_seen(
    start, environment, turn, project, postgres, web, mail, stored
):
    (project / "helpers.py").write_text("RATE = 2")
    (project / "job.py").write_text("print('done', file=open('job.log', 'a'), flush=True)")
    environment |= {"URL": postgres, "PLOOMBER_STATS_ENABLED": "false"}
    kernel = start(approval="")
    turn(kernel, answers=["y"])
    given = (
        f"import os; URL, WEB, PORT = os.environ['URL'], 'http://127.0.0.1:{web.port}', {mail.port}"
    )
    kernel.run(given + SETUP)

    def world():
        files = {x: x.stat().st_mtime_ns for x in project.glob("[!._]*")}
        with psycopg.connect(postgres) as pg, closing(sqlite3.connect(project / "shop.db")) as lite:
            rows = pg.execute("select * from orders").fetchall(), list(lite.iterdump())
        return files, rows, len(web.received), len(mail.received)

    def seen(code, *answers):
        turn(kernel, "1", code, answers=["t", *answers])
        records = Journal(next(project.glob(".ctx/**/journal.jsonl")), print).records
        accesses = [x for x in records if isinstance(x, Traced) and x.run][-1].accesses
        return ", ".join(described(x, str(project)) for x in accesses)

    lines = ["| With | A read is seen as | This write | Is seen as |", "|---|---|---|---|"]
    for library, read, write in STEPS:
        as_read, before = read and seen(read, *["y"] * (library == "HTTP")), world()
        seen(write, "n")
        assert world() == before, write
        lines.append(f"| {library} | {as_read} | `{write}` | {seen(write, 't')} |")
        assert world() != before, write
    table = "\n".join(lines)
    assert table in (REPOSITORY / "docs/data.md").read_text(), f"docs/data.md should say:\n{table}"
    assert "opensesame42" not in stored()


@pytest.mark.slow
def test_the_answer_and_the_model_are_told_when_a_remote_table_was_read(
    start, environment, turn, sent, postgres
):
    environment["URL"] = postgres
    kernel = start()
    kernel.run("import os, psycopg\npg = psycopg.connect(os.environ['URL'], autocommit=True)")
    kernel.run("pg.execute('create table visits as select 7 n');")
    answer = turn(kernel, "print(pg.execute('select n from visits').fetchall())")
    assert re.search(r"visits at \d{4}-\d\d-\d\d \d\d:\d\d", answer.text)
    assert re.search(r"visits: read at \d{4}", sent(kernel).text)
