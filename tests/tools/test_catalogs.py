"""Reading the catalogs of real databases, without disturbing whoever uses them."""

import sqlite3
from contextlib import closing

import duckdb
import ibis
import psycopg
import pytest
import sqlalchemy as sa

from ctx_kernel.plugins.variables.catalogs import database_of
from tests.postgres import postgres  # noqa: F401

ORDERS = "create table orders (id integer, city text)"


def catalog(connection):
    return database_of(connection).start().result(60)


def columns(connection):
    """Each table's last name, with the names of its columns."""
    tables = catalog(connection).tables.items()
    return {name.split(".")[-1]: [x.split()[0] for x in each] for name, each in tables}


@pytest.fixture
def server(postgres):  # noqa: F811
    with psycopg.connect(postgres, autocommit=True) as admin:
        admin.execute("create database catalogs")
        yield sa.make_url(postgres).set(database="catalogs").render_as_string(False)
        admin.execute("drop database catalogs with (force)")


@pytest.fixture(params=["sqlite", "sqlite file", "duckdb", "duckdb file", "postgresql"])
def url(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("server").replace("postgresql:", "postgresql+psycopg:")
    dialect, _, is_file = request.param.partition(" ")
    return f"{dialect}:///{tmp_path / 'é #1.db' if is_file else ':memory:'}"


@pytest.fixture
def bare(url):
    dialect, _, place = url.partition(":///")
    driver = {"sqlite": sqlite3, "duckdb": duckdb}.get(dialect, psycopg)
    with closing(driver.connect(place or url.replace("+psycopg", ""))) as connection:
        connection.execute(ORDERS)
        connection.commit()
        yield connection


def test_an_open_transaction_and_a_pending_result_are_left_alone(bare):
    if isinstance(bare, duckdb.DuckDBPyConnection):
        bare.begin()
    bare.execute("insert into orders values (1, 'Oslo'), (2, 'Rome'), (3, 'Bern')")
    pending = bare.execute("select id from orders order by id")
    assert pending.fetchone() == (1,)

    assert columns(bare) == {"orders": ["id", "city"]}
    assert pending.fetchall() == [(2,), (3,)]
    bare.rollback()
    assert bare.execute("select count(*) from orders").fetchall() == [(0,)]


@pytest.mark.parametrize("pool", [None, sa.StaticPool])
def test_sqlalchemy_keeps_its_transaction_whichever_pool_it_has(url, pool):
    engine = sa.create_engine(url, poolclass=pool)
    with engine.begin() as connection:
        connection.exec_driver_sql(ORDERS)
    assert columns(engine) == {"orders": ["id", "city"]}
    with engine.connect() as connection:
        connection.exec_driver_sql("insert into orders values (1, 'Oslo')")
        assert columns(connection) == {"orders": ["id", "city"]}
        if database_of(engine):
            catalog(engine)
        assert connection.exec_driver_sql("select count(*) from orders").scalar() == 1
        connection.rollback()
        assert connection.exec_driver_sql("select count(*) from orders").scalar() == 0
    assert database_of(connection) is None
    engine.dispose()


def test_postgresql_is_read_even_if_the_users_transaction_has_failed(server):
    with psycopg.connect(server, row_factory=psycopg.rows.dict_row) as connection:
        connection.execute('create schema crm; create table crm."Leads" (n numeric(8, 2))')
        connection.execute('create materialized view totals as select n from crm."Leads"')
        connection.commit()
        with pytest.raises(psycopg.Error):
            connection.execute("select 1 / 0")
        expected = {'crm."Leads"': ["n numeric(8,2)"], "public.totals": ["n numeric(8,2)"]}
        assert catalog(connection).tables == expected
        assert connection.info.transaction_status.name == "INERROR"
    assert database_of(connection) is None


def test_duckdb_has_schemas_attached_databases_and_temporary_tables():
    connection = duckdb.connect()
    connection.execute("attach ':memory:' as lake; create schema crm")
    for name in ("table lake.a", "table crm.b", "temp table c"):
        connection.execute(f"create {name} (n int)")
    assert set(catalog(connection).tables) == {"lake.main.a", "crm.b", "c"}
    connection.execute("from range(9)").fetchone()
    assert "c" not in catalog(connection).tables and "Temporary" in catalog(connection).remark


def test_sqlite_takes_no_lasting_lock_and_does_not_wait_for_one(tmp_path):
    path = tmp_path / "shop.db"
    with (
        closing(sqlite3.connect(path, timeout=10**6)) as ours,
        closing(sqlite3.connect(path, timeout=0)) as theirs,
    ):
        ours.text_factory, ours.row_factory = bytes, lambda *_: None
        ours.executescript(f"{ORDERS}; create view broken as select * from gone; begin")
        assert columns(ours) == {"orders": ["id", "city"], "broken": []}
        theirs.execute("begin exclusive")
        assert "cannot be read" in catalog(ours).remark


@pytest.mark.parametrize("dialect", ["sqlite", "duckdb"])
def test_an_engine_that_never_connected_makes_no_file_and_keeps_none_open(dialect, tmp_path):
    engine = sa.create_engine(f"{dialect}:///{tmp_path}/shop.db")
    assert database_of(engine) is None and not list(tmp_path.iterdir())
    with sa.create_engine(engine.url, poolclass=sa.NullPool).begin() as connection:
        connection.exec_driver_sql(ORDERS)
    assert list(columns(engine)) == ["orders"]
    if dialect == "duckdb":  # This fails while another connection can write.
        duckdb.connect(tmp_path / "shop.db", read_only=True).close()


@pytest.mark.parametrize("name", ["duckdb", "sqlite", "polars"])
def test_ibis_back_ends(name, tmp_path):
    backend = getattr(ibis, name).connect()
    if name == "polars":
        (tmp_path / "orders.csv").write_text("id,city\n1,Oslo\n")
        backend.read_csv(tmp_path / "orders.csv", table_name="orders")
    else:
        backend.raw_sql(ORDERS)
    assert columns(backend) == {"orders": ["id", "city"]}
