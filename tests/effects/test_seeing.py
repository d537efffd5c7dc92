# ruff: noqa: E501
"""What the hooks see of real libraries. The disk is the oracle: a refusal must leave it alone."""

import io
import os
import pickle
import sqlite3
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import cloudpickle
import pytest

from ctx_kernel.context.access_words import described
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.accesses import WriteDeclined
from ctx_kernel.kernel.effects import databases, hooks, sql
from ctx_kernel.kernel.effects.watcher import EffectWatcher
from ctx_kernel.workspace.approval import Approval, Write

SETUP = """
import bz2, glob, gzip, logging, os, shutil, sqlite3, subprocess, tarfile, tempfile, threading
import duckdb, numpy as np, pandas as pd, polars as pl, pyarrow as pa, sqlalchemy as sa
import h5py, pyarrow.csv, pyarrow.feather, pyarrow.parquet as pq
from pathlib import Path
df = pd.DataFrame({"a": [1, 2, 3]})
frame, table = pl.from_pandas(df), pa.table(df)
df.to_csv("old.csv", index=False); df[:2].to_parquet("old.parquet")
with h5py.File("old.h5", "w") as old: old["a"] = [1, 2]
df.to_xarray().to_netcdf("old.nc", engine="netcdf4")
os.makedirs("tree/branch"); Path("tree/branch/leaf").write_text("green")
lite = sqlite3.connect("lite.db")
lite.executescript("create table t(a); insert into t values (1), (2), (3)")
"""
DUCK = "duck = duckdb.connect('duck.db'); duck.execute('create table t as from df')"


class Runs:
    def __init__(self, folder):
        self.folder, self.names = folder, {"__name__": "__main__"}
        self.watcher, self.kept = EffectWatcher(self.names), {}
        self.watcher.before_change = self._keep

    def _keep(self, path):
        for each in filter(Path.is_file, [path, *Path.rglob.__wrapped__(path, "*")]):
            with io.FileIO(each) as file:  # which no hook sees
                self.kept.setdefault(each, file.read())

    def __call__(self, code, guard=lambda access: True):
        self.watcher.begin(code, guard)
        try:
            with suppress(WriteDeclined):
                self.watcher.admit()
                exec(code, self.names)
        finally:
            self.accesses = self.watcher.end()
        return " · ".join(described(x, str(self.folder)) for x in self.accesses)

    def disk(self):
        return {x: x.read_bytes() for x in self.folder.rglob("*") if x.is_file()}


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (runs := Runs(tmp_path))(SETUP)
    return runs


WRITES = {
    "df.to_json('a.json')": "wrote a.json",
    "open('old.csv', 'a').write('4')": "appended to old.csv",
    "df.to_parquet('old.parquet')": "overwrote old.parquet",
    "df.to_csv('a.csv.bz2')": "wrote a.csv.bz2",
    "df.to_feather('a.arrow')": "wrote a.arrow",
    "frame.write_csv(file=Path('old.csv'))": "overwrote old.csv",
    "frame.lazy().sink_parquet('a.parquet')": "wrote a.parquet",
    "frame.write_ipc_stream('old.csv')": "overwrote old.csv",
    "duckdb.sql('copy (select 1) to \"Out.csv\"')": "wrote Out.csv",
    "pq.write_table(table, 'a.parquet')": "wrote a.parquet",
    "pq.write_to_dataset(table, 'tree')": "changed tree",
    "pa.csv.write_csv(table, 'a.csv')": "wrote a.csv",
    "np.save('a', np.ones(2))": "wrote a.npy",
    "np.savetxt('old.csv', np.ones(2))": "overwrote old.csv",
    "np.ones(2).tofile('a.bin')": "wrote a.bin",
    "h5py.File('old.h5', 'w').close()": "overwrote old.h5",
    "with h5py.File(name='old.h5', mode='a') as file: del file['a']": "changed old.h5",
    "pd.HDFStore('a.h5').close()": "wrote a.h5",
    "df[:1].to_xarray().to_netcdf('old.nc', engine='netcdf4')": "overwrote old.nc",
    "os.symlink('old.csv', 'latest.csv')": "wrote latest.csv",
    "tarfile.open('a.tar', 'w').close()": "wrote a.tar",
    "os.close(os.open('old.csv', os.O_WRONLY | os.O_TRUNC))": "overwrote old.csv",
    "Path('old.csv').unlink()": "deleted old.csv",
    "shutil.rmtree('tree')": "deleted tree",
    "shutil.move('old.csv', 'old.parquet')": "overwrote old.parquet · deleted old.csv",
    "Path('x').write_text('1'); os.replace('x', 'old.csv')": "overwrote old.csv",
    "os.replace(tempfile.mkstemp()[1], 'old.csv')": "overwrote old.csv",
    "duckdb.sql(\"copy (select 1) to 'my file.csv'\")": "wrote my file.csv",
    "duckdb.sql('select 1').write_parquet('a.parquet')": "wrote a.parquet",
    "lite.execute('DELETE FROM \"T\" where a > 1'); lite.commit()": "t: 2 rows deleted",
    "lite.execute('select 1').execute('drop table main.t')": "t: dropped",
    "lite.cursor().executemany('insert into t values (?)', [[1], [2]])": "t: 2 rows inserted",
    "[lite.execute('update t set a = ?', [n]) for n in (1, 2)]": "t: 6 rows updated",
    "lite.execute('delete from t returning a').fetchall()": "t: rows deleted",
    "sqlite3.Connection(':memory:').backup(lite)": "a table: made anew",
    "lite.cursor(type('Own', (sqlite3.Cursor,), {})).execute('drop table t')": "t: dropped",
    "subprocess.run('KEY=\"a b\" touch a', shell=True)": "ran touch",
    "os.system('/bin/rm old.csv')": "ran rm",
}


def test_each_write_is_seen_and_can_be_stopped_and_its_file_is_announced_first(run):
    before = run.disk()
    for code, line in WRITES.items():
        assert run(code, lambda access: False) == "" and run.disk() == before, code
        run.kept.clear()
        assert run(code) == line, code
        after = run.disk()
        if run.accesses[0].kind == "file":
            assert all(run.kept[x] == old for x, old in before.items() if after.get(x) != old), code
        run.names["lite"].close()
        for path in after:
            path.unlink(missing_ok=True)
        for path, content in before.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
        run("lite = sqlite3.connect('lite.db')")


def test_reads_are_seen_and_never_asked_about(run):
    for code, line in {
        "pd.read_csv('old.csv')": "read old.csv",
        "pd.read_parquet('old.parquet')": "read old.parquet",
        "pl.scan_csv('*.csv').collect()": "read *.csv",
        "pq.read_table('old.parquet')": "read old.parquet",
        "np.loadtxt('old.csv', skiprows=1)": "read old.csv",
        "h5py.File('old.h5').close()": "read old.h5",
        "import xarray; xarray.open_dataset('old.nc').close()": "read old.nc",
        "glob.glob('tree/*')": "read tree/*",
        "list(os.walk('tree')); list(os.scandir('tree'))": "read tree/** · read tree/*",
        "duckdb.sql(\"from 'old.csv', read_parquet(['old.parquet'])\")": (
            "read old.csv · read old.parquet"
        ),
        "pd.read_sql('select * from t', lite)": "read t",
        "df['requests'] = 1; df['requests'].sum()": "",
    }.items():
        assert run(code, lambda access: pytest.fail(str(access))) == line


def test_temporary_files_and_caches_are_not_the_users(run):
    code = """
with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile() as file:
    df.to_parquet(f"{folder}/a.parquet"); df.to_csv(file.name); df.to_csv(os.devnull)
os.makedirs(".cache/tool"); Path(".cache/tool/fonts").write_text("")
import matplotlib.font_manager, platform; platform.processor()
from joblib import Memory; Memory('memo', verbose=0).cache(np.ones)(2)
from joblib import Parallel, delayed; Parallel(2)(delayed(abs)(x) for x in [1, 2])
"""
    assert run(code, lambda access: pytest.fail(str(access))) == ""


def test_a_projects_own_module_is_seen_with_what_it_writes(run, monkeypatch):
    (run.folder / "our_helpers.py").write_text("open('loaded.log', 'a').close()")
    monkeypatch.syspath_prepend(run.folder)
    assert run("import our_helpers, json") == "appended to loaded.log · imported our_helpers.py"


def test_duckdb_still_finds_the_callers_frames_and_keeps_its_results(run):
    run(DUCK)
    run("def total(local): return duckdb.sql('select sum(a) from local').fetchall()[0][0]")
    run("six = total(df); count = duck.execute('delete from t where a < 3').fetchall()")
    assert (run.names["six"], run.names["count"], run.accesses[-1].rows) == (6, [(2,)], 2)
    assert run.accesses[-1].database == str(run.folder / "duck.db")
    assert run("duck.append('t', df); duck.from_df(df).create('u')") == (
        "t: rows inserted · u: created"
    )
    assert not any(x.in_memory for x in run.accesses)


def test_an_attached_database_is_not_taken_for_the_one_in_memory(run):
    run("con = duckdb.connect(); con.execute('create table m(a int)')")
    assert run.accesses[0].in_memory
    run("con.execute(\"attach 'far.db' as far\"); con.execute('create table far.t(a int)')")
    [first] = run.accesses
    run("con.execute('use far'); con.execute('drop table t')")
    assert {(x.name, x.database) for x in [first, *run.accesses]} == {("t", f"{run.folder}/far.db")}


def test_a_write_that_failed_or_was_rolled_back_is_not_claimed(run):
    run(f"{DUCK}\nfrom contextlib import suppress")
    for code in [
        "lite.execute('delete from t'); lite.rollback()",
        "with suppress(Exception), lite: lite.execute('delete from t'); 1 / 0",
        "with suppress(Exception): lite.execute('delete from missing')",
        "with suppress(Exception): open('missing/file', 'w')",
        "duck.begin(); duck.execute('delete from t'); duck.execute('rollback')",
        "c = duck.cursor(); c.begin(); c.execute('delete from t'); c.close(); c.close()",
        "c = sqlite3.connect('lite.db'); c.execute('delete from t'); c.close(); c.close()",
        "with sa.create_engine('sqlite:///lite.db').connect() as c: c.exec_driver_sql('delete from t')",
    ]:
        assert run(code) == "", code
    kept = "lite.execute('delete from t where a = 1'); lite.commit()"
    assert run(f"{kept}; lite.execute('delete from t'); lite.rollback()") == "t: 1 row deleted"


def test_postgres_undoes_a_transaction_in_ways_of_its_own(run, postgres):
    run(f"import psycopg; from contextlib import suppress; pg = psycopg.connect({postgres!r})")
    run("pg.execute('create table undone as select generate_series(1, 3) n'); pg.commit()")
    delete, fail = "pg.execute('delete from undone where n = 1')", "pg.execute('select nope')"
    assert run(f"with pg.transaction(force_rollback=True): {delete}") == ""
    assert run(f"with suppress(Exception), pg.transaction(): {delete}; 1 / 0") == ""
    assert run(f"{delete}\nwith suppress(Exception): {fail}\npg.commit()") == ""
    in_savepoint = f"with suppress(Exception), pg.transaction(): {fail}"
    assert run(f"{delete}\n{in_savepoint}\npg.commit()") == "undone: 1 row deleted"
    run("left = pg.execute('select count(*) from undone').fetchone(); pg.close()")
    assert run.names["left"] == (2,)


def test_a_script_or_a_batch_that_fails_may_have_done_a_part(run):
    run(f"{DUCK}\nfrom contextlib import suppress")
    batch = "duck.executemany('insert into t values (?)', [[4], ['five']])"
    script = "duck.execute('create table u as select nope from t; drop table t')"
    assert run(f"with suppress(Exception): {batch}") == "may have changed t"
    assert run(f"with suppress(Exception): {script}").endswith("changed u · may have changed t")


@pytest.mark.parametrize("end", ["lite.commit()", "lite.rollback()", "lite.execute('commit')"])
def test_to_end_the_transaction_of_an_earlier_run_is_a_write(run, end):
    run("lite.execute('delete from t')", guard=None)
    assert run(end, lambda access: False) == "" and run.names["lite"].in_transaction
    assert run(end) == "may have changed a table"
    assert run("lite.commit()") == ""
    run("lite.execute('create temp table m(a)'); lite.execute('insert into m values (1)')")
    assert run(end) == ""


def test_duckdb_is_given_no_count_from_an_earlier_statement(run):
    run(f"{DUCK}; duck.execute('delete from t where a > 9')")
    assert run("duck.sql('delete from t')") == "t: rows deleted"


@pytest.mark.parametrize("con", ["duckdb.connect()", "duckdb"])
@pytest.mark.parametrize("switch", ["use far.mart", "set search_path = 'far.mart'"])
def test_a_table_is_found_in_the_schema_in_use(run, con, switch):
    run(f"con = {con}; con.execute(\"attach 'far.db' as far; create schema far.mart\")")
    run(f"con.execute({switch!r}); con.execute('create table t(a int)')")
    found = [(x.name, x.database) for x in run.accesses]
    run("con.execute('use memory.main; detach far')")
    assert found == [("mart.t", f"{run.folder}/far.db")]


def test_a_replay_asks_before_it_moves_a_file_that_the_turn_did_not_make(run):
    approval, nobody = Approval("ask", trusts_code=True), SimpleNamespace(can_answer=False)

    def guard(access):
        with suppress(CtxError):
            return approval.decide_write(nobody, Write(access, "", ""), is_auto=False)

    assert run("os.replace('old.csv', 'backup.csv')", guard) == ""
    run("df.to_csv('draft.csv')", guard)
    assert run("os.replace('draft.csv', 'old.csv')", guard).startswith("overwrote old.csv")


def test_a_refusal_does_not_cost_sqlalchemy_its_database_in_memory(run):
    run("engine = sa.create_engine('sqlite://'); df.to_sql('t', engine)")
    with pytest.raises(PermissionError):
        run("with engine.begin() as c: c.exec_driver_sql('drop table t')", lambda access: False)
    run("rows = len(pd.read_sql('t', engine))")
    assert run.names["rows"] == 3


class Foreign:
    """A connection or a cursor of a driver that has no hooks."""

    def __init__(self, inner):
        self.cursor = lambda: Foreign(inner.cursor())
        self._inner = inner

    def __getattr__(self, name):
        return getattr(self._inner, name)

    cursor = None
    commit = property(lambda self: self._inner.commit)

    def execute(self, *given):
        hooks.resting.update(x for x in databases.HOOKS if x.module == "sqlite3")
        return self._inner.execute(*given)


def test_a_handle_without_hooks_counts_as_a_write(run):
    run.names["raw"] = Foreign(run.names["lite"])
    run("def tidy(): raw.execute('drop table t')")
    assert run("tidy()", lambda access: False) == ""
    assert run("raw.execute('select * from t')") == "may have changed a table"
    run("import csv; log = open('log', 'a'); writer = csv.DictWriter(log, ['a'])")
    assert run("writer.writerow({'a': 1})") == "appended to log"
    assert run("print(1, file=log); log.close()") == "appended to log"


def test_a_pool_of_threads_is_stopped_and_does_not_hang(run):
    code = "with ThreadPool(1) as pool: pool.map_async(os.remove, ['old.csv']).get(30)"
    with pytest.raises(PermissionError):
        run(f"from multiprocessing.pool import ThreadPool\n{code}", lambda access: False)
    assert run(code) == "deleted old.csv"


def test_a_function_imported_before_the_hooks_is_seen(run):
    early = Runs(run.folder)
    early.names["remove"] = os.remove.__wrapped__.__wrapped__
    assert early("remove('old.csv')") == "deleted old.csv"


def test_only_scratch_tables_need_no_question(run):
    approval, nobody = Approval("ask"), SimpleNamespace(can_answer=False)

    def guard(access):
        with suppress(CtxError):
            return approval.decide_write(nobody, Write(access, "", ""), is_auto=False)

    run("memory = duckdb.connect(); memory.execute('create table kept as from df')")
    for code, is_free in [
        ("lite.execute('create temp table t(a)'); lite.execute('update t set a = 1')", True),
        ("lite.execute('delete from main.t')", False),
        ("lite.execute('drop table t')", True),
        ("lite.execute('drop table t')", False),
        ("lite.execute('create table temp(a)')", False),
        ("memory.execute('create or replace table fresh as from kept')", True),
        ("memory.execute('create or replace table Kept as select 1')", False),
    ]:
        assert bool(run(code, guard)) == is_free, code


def test_a_native_writer_that_is_told_to_append_appends(run):
    run(
        "import geopandas; shapes = geopandas.GeoDataFrame(geometry=geopandas.points_from_xy([1], [2]), crs=4326)"
    )
    assert run("shapes.to_file('a.gpkg')") == "wrote a.gpkg"
    assert run("shapes.to_file('a.gpkg', mode='a')") == "appended to a.gpkg"
    assert run("geopandas.read_file('a.gpkg')") == "read a.gpkg"


def test_sqlalchemy_stands_in_for_a_driver_without_hooks(run):
    run.names["raw"] = Foreign(run.names["lite"])
    run("engine = sa.create_engine('sqlite://', creator=lambda: raw); engine.connect().close()")
    delete = "with engine.begin() as c: c.exec_driver_sql('delete from t')"
    with pytest.raises(PermissionError):
        run(delete, lambda access: False)
    assert run(delete) == "t: 3 rows deleted"


def test_a_fetch_is_told_from_a_message(run, web, mail):
    run(f"import httpx2, requests, smtplib, socket; url = 'http://me:pw@127.0.0.1:{web.port}/?k=1'")
    for code in ("requests.get(url)", "httpx2.get(url)", "pd.read_csv(url.replace('me:pw@', ''))"):
        assert run(code) == "fetched from 127.0.0.1"
    by_mail = f"with smtplib.SMTP('127.0.0.1', {mail.port}, 'me') as s: s.sendmail('a', 'b', 'Hi')"
    for sent, code in enumerate(["requests.post(url)", "httpx2.post(url)", by_mail]):
        run(code, lambda access: False)
        assert len(web.received + mail.received) == sent
        assert run(code) == "sent a message to 127.0.0.1"
    address = f"127.0.0.1:{web.port}"
    assert run(f"socket.create_connection(('127.0.0.1', {web.port})).close()").endswith(address)


def test_wrapped_functions_behave_as_they_did(run):
    run("class Holder: remove = os.remove\nHolder().remove('old.csv')")
    assert not (run.folder / "old.csv").exists() and os.unlink in os.supports_dir_fd
    with pytest.raises(FileNotFoundError) as raised:
        run("open('missing')")
    assert not any("ctx_kernel" in str(entry.path) for entry in raised.traceback)
    with pytest.warns(UserWarning) as warned:
        run("\nnp.loadtxt([])")
    assert (warned[0].filename, warned[0].lineno) == ("<string>", 2)
    assert type(run.names["lite"]) is sqlite3.Connection
    assert cloudpickle.loads(cloudpickle.dumps(open.__wrapped__.__wrapped__))  # as IPython holds it
    for function in (os.remove, open, run.names["pl"].read_csv, run.names["shutil"].rmtree):
        assert pickle.loads(pickle.dumps(function)).__name__ == function.__name__


def test_a_hook_that_costs_a_cell_too_much_comes_off_but_never_in_a_step(run, monkeypatch):
    monkeypatch.setattr(hooks, "_FREE_SECONDS", -time.perf_counter())
    loop = "for n in range(300): lite.execute('insert into t values (?)', [n])"
    assert run(loop, guard=None) == "t: rows inserted · may have changed a table"
    assert run(loop) == "t: 300 rows inserted"


@pytest.mark.parametrize(
    ("text", "uses"),
    [
        ("select 'drop table t', \"delete from\" from a -- ; drop table b", "a read"),
        ("select extract(year from d), x is distinct from y from a x, b y join c using (k)", "a read, b read, c read"),
        ("select distinct * from a where x is not distinct from y", "a read"),
        ("with a as (from a), b as (from a, c) from b", "a read, c read"),
        ("with recursive w as (from a union from w) from w", "a read"),
        ("from \"Parts/*.CSV\", \"Orders\"", "Parts/*.CSV read, orders read"),
        ("with w as (from a) select * from w for update", "a read"),
        ("with gone as (delete from a returning *) insert into b select * from gone", "b appended, a deleted"),
        ("insert into a values (1) on conflict (k) do update set x = 2", "a appended"),
        ("pivot df on year using sum(x)", "df read"),
        ("CREATE OR REPLACE TEMP VIEW \"My View\" AS SELECT * FROM s.a", "s.a read, my view overwritten"),
        ("create table if not exists a (x int references b on update cascade)", "a ensured"),
        ("create unique index i on a (x)", "a altered"),
        ("create trigger g after insert on a begin delete from b; end; drop table c, d", "g created, c dropped, d dropped"),
        ("copy a (x) from 'in.csv'; copy a to 'out.csv'", "in.csv read, a appended, a read, out.csv overwritten"),
        ("explain delete from a; explain analyze update b set x = 1", "b updated"),
        ("select * into b from a", "a read, b created"),
        ("/* c */ truncate a", "a deleted"),
        ("with w as (select 1) select * into b from w", " unknown"),
        ("set nocount on update a set x = 1", " unknown"),
        ("from a insert overwrite table b select 1", "a read,  unknown"),
        ("explain (format json, analyze) delete from a", "a deleted"),
        ("select truncate(x, 2), max(y) as update from a for no key update", "a read"),
        ("copy (from a) to 'out.csv'", "a read, out.csv overwritten"),
        ("call refresh()", " unknown"),
        ("do $$ begin delete from a; end $$", " unknown"),
    ],
)  # fmt: skip
def test_sql_is_read_for_what_it_does(text, uses):
    found = (x for statement in sql.statements(text) for x in statement.uses)
    assert ", ".join(f"{x.name} {x.action}" for x in found) == uses


@pytest.mark.slow
def test_sparks_writes_are_seen_and_its_own_sockets_are_not(run, monkeypatch):
    pytest.importorskip("pyspark")
    monkeypatch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
    session = "SparkSession.builder.master('local[1]').config('spark.ui.enabled', False)"
    assert run(f"from pyspark.sql import SparkSession; spark = {session}.getOrCreate()") == ""
    try:
        assert run("spark.range(3).write.parquet('out')", lambda access: False) == ""
        assert run("spark.range(3).write.parquet('out')") == "wrote out"
        assert run("spark.range(3).write.saveAsTable('t')") == "may have changed t"
        assert run("spark.table('t').collect()") == "read t"
        assert run("spark.sql('drop table t')") == "t: dropped"
    finally:
        run("spark.stop()")
