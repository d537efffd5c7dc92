"""A run is stale once a file that its code names has other contents."""

import os

import pytest

from ctx_kernel.journal import versions
from tests.standin import call
from tests.state.analyst import Analyst, QuickAnalyst

SETUP = """import os, sqlite3
from pathlib import Path
DATA, PATH, PATHS = Path('data'), 'data/raw/sales.csv', {'sales': Path('data/raw/sales.csv')}
def load():
    return Path(PATH).read_text()"""


@pytest.fixture
def sales(project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "data/raw").mkdir(parents=True)
    (file := project / "data/raw/sales.csv").write_text("1")
    return file


@pytest.fixture
def quick(sales):
    (quick := QuickAnalyst()).write(setup=SETUP)
    return quick


@pytest.mark.parametrize(
    "reading",
    [
        "Path('data/raw/sales.csv').read_text()",
        "Path(PATH).read_text()",
        "PATHS['sales'].read_text()",
        "(DATA / 'raw' / 'sales.csv').read_text()",
        "Path(f'{DATA}/raw/sales.csv').read_text()",
        "load()",
    ],
)
def test_other_contents_mark_the_reader_and_a_touch_does_not(quick, sales, reading):
    quick.write(read=f"n = int({reading})", show="print(n * 2)")
    os.utime(sales, (5, 5))
    assert quick.marks == {}
    sales.write_text("4")
    assert quick.marks == {"read": ("sales.csv", "changed"), "show": ("n", "changed")}
    assert quick.rerun_stale()["show"].text == "8" and quick.marks == {}
    sales.unlink()
    assert "read" in quick.marks


def test_a_large_file_is_judged_by_its_size_and_time(quick, sales, monkeypatch):
    monkeypatch.setattr(versions, "MOST_HASHED", 0)
    quick.write(read="n = load()")
    sales.chmod(0o600)
    assert quick.marks == {}
    os.utime(sales, (5, 5))
    assert "read" in quick.marks


def test_files_that_the_notebook_writes_leave_no_marks_after_a_run_all(quick):
    quick.write(n="n = 1", out="OUT = Path('scratch.txt')")
    quick.write(write="OUT.write_text(str(n))", read="print(OUT.read_text())")
    quick.write(reuse="OUT.write_text('other')", again="print(OUT.read_text())")
    quick.write(remove="os.remove('scratch.txt')", open="con = sqlite3.connect('shop.db')")
    quick.write(table="con.execute('create table if not exists t (x)')")
    quick.write(insert="con.execute('insert into t values (1)')\ncon.commit()")
    assert quick.marks == {}
    for id in quick.cells:
        quick.run(id)
    assert quick.marks == {}
    quick.run("n", "n = 2")
    assert quick.rerun_stale()["read"].text == "2" and quick.marks == {}


def test_the_answer_and_the_model_are_told(kernel, api, sales, sent):
    analyst = Analyst(kernel, api)
    analyst.write(setup=SETUP, read="n = int(load())")
    sales.write_text("22")
    assert analyst.marks == {"read": "sales.csv"}
    analyst.run("read")
    analyst.ask("ask", "print(int(load()) * 2)", answer="It is 44.")
    assert "sales.csv, which" not in sent(kernel).text
    sales.write_text("333")
    told = sent(kernel).text
    assert "n rests on sales.csv" in told and "turn-1: It rests on sales.csv" in told


def test_a_private_cell_does_not_give_away_its_files_name(kernel, api, project, sent, stored):
    analyst = Analyst(kernel, api)
    (file := project / "quillon.csv").write_text("1")
    analyst.write(read="n = open('quillon.csv').read()")
    file.write_text("22")
    assert "n rests on quillon.csv" in sent(kernel).text
    analyst.run("read", "# ctx: private\nn = open('quillon.csv').read()")
    file.write_text("333")
    told = sent(kernel).text
    assert "n rests on a file" in told and "quillon" not in told + stored()


def test_a_turn_that_reads_a_file_and_then_edits_it_is_not_out_of_date(kernel, api, sales, sent):
    analyst, path = Analyst(kernel, api), "data/raw/sales.csv"
    tools = call("tool_search", {"query": "read_file write_file"})
    edit = call("read_file", {"path": path}), call("write_file", {"path": path, "content": "22"})
    analyst.ask("ask", f"print(open({path!r}).read())", tools, *edit)
    assert sales.read_text() == "22"
    assert analyst.marks == {} and "rests on sales.csv" not in sent(kernel).text
    sales.write_text("333")
    assert analyst.marks == {"ask": "sales.csv"}
