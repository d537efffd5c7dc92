"""Stale marks as an analyst meets them. `test_stale_properties.py` tries them at random."""

import pytest

from ctx_kernel.plugins.variables.rebuilding import _DIFFERS
from tests.standin import call, say
from tests.state.analyst import Analyst, QuickAnalyst
from tests.state.conftest import TABLE

TOOLS = call("tool_search", {"query": "insert_cell run_cell rebuild_code"})
LARGE = "import numpy as np, pandas as pd\ndf = pd.DataFrame({'a': np.arange(150_000.0)})"


@pytest.fixture
def analyst(kernel, api):
    return Analyst(kernel, api)


@pytest.fixture
def quick():
    return QuickAnalyst()


def restart_and_run_all(start, analyst):
    analyst.kernel.cells = {x: y for x, y in analyst.kernel.cells.items() if x in analyst.cells}
    analyst.kernel.save()
    analyst.kernel.kill()
    again = Analyst(start())
    again.cells = analyst.cells
    return again, [again.run(id).text for id in again.cells]


def test_marks_need_no_prompt_and_leave_no_folder(analyst, project):
    analyst.write(n="n = 1", m="m = n * 2", private="w = m + 1  # ctx: private", last="print(w)")
    assert analyst.marks == {}
    analyst.run("n", "n = 5")
    assert analyst.marks == {"m": "n", "private": "m", "last": "w"}
    assert analyst.rerun_stale()["last"].text == "11"
    assert analyst.marks == {} and not (project / ".ctx").exists()


def test_a_cell_that_feeds_on_itself_stays_marked_until_it_is_right(quick):
    quick.write(load=TABLE, cut="CUT = 2", keep="df = df[df.age > CUT]", show="print(len(df))")
    quick.run("keep")
    assert quick.marks == {}  # The second run made no difference.
    quick.run("cut", "CUT = 1")
    quick.run("keep")
    assert quick.marks == {"keep": ("df", "reused"), "show": ("df", "changed")}
    assert quick.rerun_stale()["show"].text == "2" and quick.marks == {}


def test_a_column_marks_only_the_cells_that_can_see_it(quick):
    quick.write(load=TABLE, new="df['x'] = df.age * 2", age="print(df.age.max())")
    quick.write(x="print(df['x'].max())", whole="print(df.sum())")
    quick.run("new", "df['x'] = df.age * 3")
    assert quick.marks.keys() == {"x", "whole"}


def test_a_large_table_is_not_taken_for_the_same_or_for_unchanged(quick):
    quick.write(load=LARGE, look="print(df.describe())", total="print(df.a.sum())")
    quick.run("look")
    assert quick.marks == {}
    quick.run("load")
    assert list(quick.rerun_stale()) == ["look", "total"]
    quick.run("define", "fix = lambda t: t.iloc.__setitem__((7, 0), -1)", at=1)
    quick.run("fix", "fix(df)", at=3)
    assert quick.marks.keys() == {"total"}


def test_a_variable_that_no_cell_above_makes_keeps_its_mark(quick):
    quick.write(x="x = 1", y="y = x + 1")
    del quick.cells["x"]
    quick.rerun_stale()
    assert quick.marks == {"y": ("x", "unmade")}


def test_a_query_can_be_run_again_and_marks_what_fetches_from_it(quick):
    quick.write(open="import sqlite3\ncur = sqlite3.connect(':memory:').cursor()")
    quick.write(query="cur.execute('select 1')", fetch="print(cur.fetchall())")
    quick.run("query", "cur.execute('select 2')")
    assert quick.marks.keys() == {"fetch"}
    assert quick.rerun_stale()["fetch"].text == "[(2,)]" and quick.marks == {}


def test_a_setting_in_the_users_own_module_is_followed(analyst, project):
    (project / "config.py").write_text("CUT = 1\ndef above(x):\n    return x > CUT")
    analyst.write(load="import config", cut="config.CUT = 2", use="print(config.above(3))")
    analyst.run("cut", "config.CUT = 4")
    assert analyst.marks == {"use": "config"}


def test_a_function_from_before_the_extension_is_followed(start):
    kernel = start(load=False)
    kernel.run("CUT = 1\ndef above(x):\n    return x > CUT", id="early")
    kernel.run("%load_ext ctx_kernel", id="ext")
    analyst = Analyst(kernel)
    analyst.cells = {id: cell.source for id, cell in kernel.cells.items()}
    analyst.write(use="%%capture\nprint(flag := above(3))", show="flag")
    assert analyst.marks == {}
    analyst.run("cut", "CUT = 5", at=2)
    assert analyst.rerun_stale()["show"].text == "False"


def test_an_import_is_never_stale(kernel, sent):
    kernel.run(TABLE)
    kernel.run("import statistics as stats\nfrom math import pi\ntop = df.pay.max()")
    kernel.run("df.dropna(inplace=True)")
    told = sent(kernel).text
    assert "top rests on df" in told and "stats rests" not in told and "pi rests" not in told


def test_cells_made_of_steps_take_part(analyst):
    analyst.write(cut="CUT = 2")
    analyst.ask("ask", "total = CUT * 81\nprint(total)", answer="It is 162 (run-2).")
    analyst.run("cut", "CUT = 3")
    analyst.run("ask")
    analyst.write(show="print(total + 1)")
    made, answer = analyst.insert_as_cells("ask")
    assert made["ask-1"]["output"].strip() == "243" and "out of date" in answer
    assert analyst.marks == {}
    analyst.run("cut", "CUT = 4")
    assert [cell.text for cell in analyst.rerun_stale().values()] == ["324", "325"]


def run_cell(words):
    def reply(request):
        lines = (x for x in request.text.splitlines() if "cell-" in x and words in x)
        return call("run_cell", {"cell": "cell-" + list(lines)[-1].split("cell-")[1][:4]})

    return reply


def test_a_step_that_needs_a_new_cell_goes_below_it(analyst, start):
    analyst.write(rows="rows = [1]")
    insert = call("insert_cell", {"source": "rows.append(2)\nrate = 10"})
    steps = "rows.append(0)", insert, run_cell("Inserted"), "rows.append(rate)"
    analyst.ask("ask", TOOLS, *steps)
    assert analyst.marks == {}
    again, _ = restart_and_run_all(start, analyst)
    assert again.kernel.value("rows") == "[1, 0, 2, 10]"


@pytest.mark.parametrize("how", ["step", "cell"])
def test_what_a_cell_above_needs_goes_above_it(analyst, start, how):
    analyst.write(load=TABLE)
    analyst.run("broken", "print(df['twice'].sum())", fails=True)
    code = "df['twice'] = df.age * 2"
    adding = (
        [code] if how == "step" else [call("insert_cell", {"source": code}), run_cell("Inserted")]
    )
    analyst.ask("ask", TOOLS, *adding, run_cell("print(df['twice']"))
    assert analyst.marks == {}
    assert "14" in restart_and_run_all(start, analyst)[1]


REBUILT = {
    "seeded": ["np.random.seed(0)", "np.random.rand(2)", "seeded = np.random.rand()"],
    "drawn": [
        "rng = np.random.default_rng(1)\nrng.random()",
        "a = rng.random()",
        "drawn = rng.random()",
    ],
    "rows": [
        "cur = sqlite3.connect(':memory:').cursor()",
        "cur.execute('select 7')",
        "rows = cur.fetchall()",
    ],
    "heap": ["heap = [3]\nheapq.heappush(heap, 2)", "unused = 1\nheapq.heappush(heap, 1)"],
    "inner": ["inner = [1]\nbox = [inner]\nbox[0].append(2)", "box[0].append(3)"],
    "unseeded": ["unseeded = random.random()"],
    "clock": ["clock = time.time()"],
}


def test_rebuilt_code_gives_the_same_value_or_says_that_it_may_not(api, kernel, turn):
    kernel.run("import heapq, random, sqlite3, time\nimport numpy as np")
    for source in (source for sources in REBUILT.values() for source in sources):
        kernel.run(source)
    turn(kernel, TOOLS, *(call("rebuild_code", {"name": name}) for name in REBUILT))
    for name, request in zip(REBUILT, api.requests[-len(REBUILT) :], strict=True):
        told = request.body["messages"][-1]["content"][0]["content"][0]["text"]
        exec(code := told.split("<output>")[1].split("</output>")[0], names := {})
        assert (repr(names[name]) == kernel.value(name)) == (name not in ("unseeded", "clock")), (
            code
        )
        assert (_DIFFERS in code) == (
            name in ("unseeded", "clock", "rows")
        ) and "unused" not in code


def test_a_prompt_that_is_asked_anew_no_longer_makes_its_old_variables(analyst, api):
    analyst.ask("ask", "rate = 2")
    analyst.write(use="print(rate)")
    api.script(say("No code this time."))
    analyst.run("ask", "%%agent\nAnother task.")
    assert analyst.marks == {"use": "rate"}


# Each has a cell that makes a value, an edit to that cell, and the cells that use the value.
EDITS = {
    "cache field": ("c = C(); c.cache_size = 1", ("1", "2"), "print(c.cache_size)"),
    "order": ("d = OrderedDict(a=1, b=2); d.move_to_end('b')", ("'b'", "'a'"), "print(*d)"),
    "factory": ("d = defaultdict(int)", ("int", "list"), "print(d.default_factory)"),
    "repeat": ("a, b = [1], [2]; x = [a, b, a]", ("a]", "b]"), "print(x)"),
    "class": ("class K: a = 1; b = 2", ("a = 1; b", "b = 1; a"), "print(K.a)"),
    "text subclass": ("s = S('a')", ("'a'", "'b'"), "print(s)"),
    "dict subclass": ("d = D(); d.x = 1", ("1", "2"), "print(d.x)"),
    "locals": ("k = 1", ("1", "2"), "print('{k}'.format(**locals()))"),
    "pd.eval": ("import pandas as pd; k = 1", ("1", "2"), "print(pd.eval('k + 1'))"),
    "formula": (
        "import numpy as np; from patsy import dmatrices; k = 1",
        ("1", "2"),
        "print(dmatrices('y ~ I(x**k)', {'x': np.array([3]), 'y': [0]})[1].sum())",
    ),
    "cached": ("k = 1", ("1", "2"), "@cache\ndef f(): return k", "print(f())"),
    "walrus": ("k = 1", ("1", "2"), "z = [(y := i * k) for i in range(3)]", "print(y)"),
}
KINDS = """from collections import OrderedDict, defaultdict
from functools import cache
C, S, D = (type('T', (base,), {}) for base in (object, str, dict))"""


@pytest.mark.parametrize("case", EDITS)
def test_an_edit_that_is_easy_to_miss_is_marked_and_run_again(quick, case):
    source, edit, *users = EDITS[case]
    for _ in range(2):
        quick.write(kinds=KINDS, make=source, **{f"use{n}": x for n, x in enumerate(users)})
        assert quick.marks == {}
    quick.run("make", source.replace(*edit))
    fresh, last = QuickAnalyst(), list(quick.cells)[-1]
    expected = [fresh.run(id, code).text for id, code in quick.cells.items()][-1]
    assert quick.rerun_stale()[last].text == expected


def test_watching_a_cell_runs_none_of_the_users_code(quick):
    quick.write(
        make="calls = []\nclass Lazy(list):\n    def __iter__(self): calls.append(1)\n"
        "    def __len__(self): calls.append(2)\nlazy, numbers = Lazy(), iter('ab')",
        name="both = [lazy, numbers]",
    )
    assert quick.run("show", "print(calls, next(numbers))").text == "[] a"


def test_a_value_that_an_interrupted_cell_left_over_is_marked(analyst):
    fill = "\n\nn = 1\nprint('begun', flush=True)\ntime.sleep(PAUSE)\ntotal = PAUSE + 1"
    analyst.write(pause="import time\nPAUSE = 0", fill=fill, one="print(n)", show="print(total)")
    analyst.run("pause", "import time\nPAUSE = 100")
    running = analyst.kernel.finish(analyst.kernel.send(fill, id="fill"), until="begun")
    analyst.kernel.interrupt()
    analyst.kernel.finish(running)
    analyst.run("show")
    assert analyst.marks == {"show": "total"}
    assert "earlier run" in analyst.state["staleReasons"]["show"]
    analyst.run("pause", "import time\nPAUSE = 0")
    analyst.rerun_stale()
    assert analyst.marks == {}


def test_a_query_rests_on_the_variables_in_it(analyst):
    analyst.write(
        open="%load_ext sql\nimport duckdb\ncon = duckdb.connect()\n%sql con",
        floor="floor = 1",
        query="%%sql r <<\nselect count(*) from range(5) where range > {{floor}}",
        show="print(r[0][0])",
    )
    assert analyst.marks == {}
    analyst.run("floor", "floor = 2")
    assert analyst.rerun_stale()["show"].text == "2" and analyst.marks == {}


def test_an_answer_holds_again_once_its_input_is_back(analyst):
    analyst.write(cut="CUT = 2", m="m = CUT * 81")
    answer = analyst.ask("ask", "print(m)", answer="It is 162.")
    for cut in (3, 2):
        analyst.run("cut", f"CUT = {cut}")
        assert bool(analyst.marks) == (cut == 3)
        analyst.request("stale")  # The redrawn answer arrives before this reply.
        assert ("out of date" in answer.text) == (cut == 3)
