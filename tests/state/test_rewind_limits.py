"""A rewind mixes no rows and asks before it removes. Watching does not change how code runs."""

import gc
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from ctx_kernel.kernel.snapshots import reach, snapshot, tables
from tests.state.conftest import Steps

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

STAFF = "df = pd.DataFrame({'name': list('cabd'), 'team': [1, 1, 2, 2], 'pay': [3.0, 1, 2, 4]})"
PAY = {"a": 1, "b": 2, "c": 3, "d": 4}


@pytest.fixture
def no_collector():
    """Only counting references frees anything, as in the moment after a statement."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("step", ["df['pay'] /= 100", "df['pay'] = 0", "del df['pay']"])
@pytest.mark.parametrize(
    "users",
    [
        "df.sort_values('name', inplace=True, ignore_index=True)",
        "df.sort_values('name', inplace=True)",
        "df.drop(index=0, inplace=True); df.reset_index(drop=True, inplace=True)",
        "df.sort_values('name', inplace=True, ignore_index=True); df.drop(index=1, inplace=True)",
        "df.iloc[[0, 1]] = df.iloc[[1, 0]].to_numpy()",
        "df.index = [3, 2, 1, 0]",
        "df.iloc[[0, 1]] = df.iloc[[1, 0]].to_numpy(); df['name'] += '!'",
    ],
)
def test_nobody_gets_anothers_pay(steps, any_size, step, users):
    steps.cell(STAFF)
    steps.step(step)
    steps.cell(users)
    assert steps.asks() == ["df"] and steps.undo()[1] == {}
    df = steps.names["df"]
    assert df.pay.tolist() == [PAY[name[0]] for name in df.name]


def test_other_columns_stay_while_the_rows_are_known(steps, any_size):
    steps.cell(STAFF)
    steps.step("df['pay'] = 0")
    steps.cell("df['team'] *= 10; df['mine'] = 1")
    steps.undo()
    expected = {
        "name": list("cabd"),
        "team": [10, 10, 20, 20],
        "pay": [3, 1, 2, 4],
        "mine": [1] * 4,
    }
    assert steps.names["df"].to_dict("list") == expected


def test_a_sparse_array_goes_back_whole(steps):
    steps.cell("from scipy import sparse; m = sparse.csr_array(([1, 2], [1, 0], [0, 2]))")
    steps.step("m.data *= 10")
    steps.cell("m.sort_indices()")
    assert steps.asks() == ["m"] and steps.undo()[1] == {}
    assert steps.names["m"].toarray().tolist() == [[2, 1]]


def test_a_part_that_the_user_has_replaced_is_named(steps):
    steps.cell(f"{STAFF}; book = {{'sheet': df}}")
    steps.step("df['pay'] = 0")
    steps.cell("book['sheet'] = df.sort_values('name')")
    assert steps.undo()[1].keys() == {"book"}


@pytest.mark.parametrize("step", ["df = df.dropna()", "df.dropna(inplace=True); df['x'] = 1"])
@pytest.mark.parametrize("users", ["df.insert(0, 'mine', 1)", "df.iloc[1, 2] = 7.5"])
def test_it_asks_about_any_change_between_two_steps(steps, any_size, step, users):
    steps.cell(STAFF)
    steps.step(step)
    steps.cell(users)
    steps.history.release_deleted()
    steps.step("df['later'] = 1")
    assert steps.asks() == ["df"]
    assert steps.history.changed_since(steps.history.deltas[1:]) == []


def test_it_asks_about_what_a_thread_did_during_a_step(steps):
    steps.cell(
        "import threading; rows, other, go = [], [], threading.Event()\n"
        "def work(): go.wait(); rows.append(1)\n"
        "thread = threading.Thread(target=work); thread.start()"
    )
    steps.step("go.set(); thread.join(); other.append(len(rows))")
    assert steps.asks() == ["rows"]


@pytest.mark.parametrize(
    ("setup", "drop"),
    [
        ("con = opened()", "con = None"),
        ("con = opened()", "con.execute('select 1'); del con"),
        ("place = {'con': opened()}", "place['con'] = None"),
        ("place = [(opened(),)]", "place = len(place)"),
        ("place = {'con': opened()}", "place = None; place = {}"),
        ("class Own: pass\nplace = Own(); place.con = opened()", "place.n = 1; place = 0"),
        ("con = opened()\ndef reset():\n global con; con = None", "reset()"),
    ],
)
def test_a_replaced_handle_closes_at_once(steps, no_collector, tmp_path, setup, drop):
    steps.names["path"] = str(tmp_path / "log")
    steps.cell(
        "def opened():\n"
        "    file = open(path, 'w'); file.write('written'); return Held(file)\n"
        "class Held:\n"
        "    def __init__(self, file): self.file = file\n"
        "    def execute(self, _): pass\n"
        f"{setup}"
    )
    steps.step(f"{drop}\nseen = open(path).read()")
    assert (steps.error, steps.names["seen"]) == (None, "written")
    assert steps.undo()[1].keys() & {"con", "place"}


def test_a_rewind_closes_what_a_step_opened(steps, no_collector, tmp_path):
    steps.names["path"] = tmp_path / "log"
    steps.cell("files = []")
    steps.step("file = open(path, 'w'); file.write('written'); files.append(file)")
    inverse, _ = steps.undo()
    assert steps.names["path"].read_text() == "written"
    assert steps.history.undo([inverse])[2].keys() == {"file", "files"}


def test_an_array_can_be_resized_in_a_step_and_after_one(steps, no_collector):
    steps.cell("arr = np.arange(3); book = {'a': np.arange(3)}\ndef grow(): book['a'].resize(5)")
    steps.step("arr += 1")
    steps.step("arr.resize(5); grow()")
    assert not steps.error and steps.undo(2)[1] == {}
    assert steps.names["arr"].tolist() == steps.names["book"]["a"].tolist() == [0, 1, 2]
    steps.step("arr += 1; book['a'] += 1; made = np.ones(2)")
    steps.cell("arr.resize(9); book['a'].resize(9); made.resize(9)")


@pytest.mark.parametrize(
    ("first", "second", "shown"),
    [
        ("view += 1", "arr.flags.writeable = False", "arr.tolist(), arr.flags.writeable"),
        ("df['pay'].array[0] = 9", "df.drop(index=1, inplace=True)", "pay.tolist()"),
        ("df.index.name = 'n'", "df.drop(index=1, inplace=True)", "index.name"),
    ],
)
def test_what_is_shared_goes_back_and_forth(steps, first, second, shown):
    steps.cell(f"{STAFF}; pay, index = df['pay'], df.index; arr = np.zeros(2); view = arr[:1]")
    before = eval(shown, steps.names)
    steps.step(first)
    steps.step(second)
    after, (inverse, lost) = eval(shown, steps.names), steps.undo(2)
    assert (eval(shown, steps.names), lost) == (before, {})
    lost = steps.history.undo([inverse])[2]
    assert (eval(shown, steps.names), lost) == (after, {}) and after != before


def peak_mb(steps, code):
    tracemalloc.start()
    try:
        steps.step(code)
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def test_nothing_is_copied_that_is_mapped_read_only_or_not_named(steps, tmp_path):
    steps.names["path"] = tmp_path / "X.npy"
    steps.cell(
        f"{STAFF}; other = np.zeros(2_000_000); np.save(path, other)\n"
        "X, Y = np.load(path, 'r'), np.load(path, 'r+'); Z = np.broadcast_to(other, (3, 2_000_000))"
    )
    steps.step("df.eval('pay * 2')")
    assert peak_mb(steps, "X.shape, Z.shape, df.eval('pay * 2'), vars(df)") < 2
    assert steps.undo()[1] == {}
    assert peak_mb(steps, "Y[0] = 1") < 2 and steps.undo()[1].keys() == {"Y"}


@pytest.mark.parametrize(
    "array",
    ["np.full(50_000, 'x' * 30)", "np.full(9_000, 'x' * 600, np.dtypes.StringDType())"],
)
def test_the_cap_holds_at_the_peak(array):
    steps = Steps(cap_mb=8)
    steps.cell(f"a, b = {array}, {array}")
    assert peak_mb(steps, "a[0] = b[0] = 'y'") < 8
    lost = steps.undo()[1]
    assert len(lost) == 1 and [x for x in "ab" if steps.names[x][0] == "y"] == list(lost)


def test_reading_a_large_array_costs_no_earlier_snapshot():
    steps = Steps(cap_mb=1)
    steps.cell("a = np.zeros(100_000)")
    steps.step("a += 1")
    assert steps.step("a.sum()") == {} and steps.undo(2)[1] == {}
    assert not np.any(steps.names["a"])


def test_the_way_back_from_a_rewind_is_under_the_cap_too():
    steps = Steps(cap_mb=1)
    steps.cell("a = np.zeros(100_000)")
    steps.step("a += 1")
    assert not steps.history.earlier("a", 1).any() and steps.names["a"].all()
    inverse, _, lost = steps.history.undo(steps.history.deltas)
    assert (lost, list(inverse.lost), steps.names["a"].any()) == ({}, ["a"], False)


def test_a_column_that_several_steps_hold_counts_once(steps, any_size):
    steps.cell("df = pd.DataFrame({n: np.zeros(1000) for n in range(5)})")
    for column in range(5):
        steps.step(f"df[{column}] = 1.0")
    assert steps.history.size == 40_000 or not tables.copies_on_write()
    assert steps.undo(5)[1] == {} and not steps.names["df"].any(axis=None)


def test_too_many_objects_are_still_checked(steps, monkeypatch):
    monkeypatch.setattr(reach, "MOST_OBJECTS", 50)
    steps.cell("df = pd.DataFrame({'j': [{'n': n} for n in range(99)], 'k': 0})")
    steps.step("df['k'] = len(df)")
    assert steps.undo()[1] == {} and not steps.names["df"].k.any()
    steps.step("df.j[98]['n'] = 0")
    assert steps.undo()[1].keys() == {"df"}


def test_a_comparison_that_fails_names_all_that_was_reached(steps, monkeypatch):
    steps.cell("a, b = [], []")
    with monkeypatch.context() as patch:
        patch.setattr(snapshot, "holders_of", lambda *_: [0] * 2**62)
        steps.step("a.append(1); c = 1")
    assert steps.undo()[1].keys() == {"a", "c"}


@pytest.mark.parametrize(
    "code",
    [
        "df.drop_duplicates('team', inplace=True); df['pay'] = 0.0",
        "df.drop_duplicates('team', inplace=True, ignore_index=True); df['pay'] = 1.0",
        "df = df[df.team == 2].assign(pay=0)",
        "polar = polar.head(2).with_columns(pay=0.0)",
    ],
)
def test_a_line_names_rows_and_columns(steps, code):
    steps.cell(f"{STAFF}; polar = pl.DataFrame(df.to_dict('list'))")
    assert list(steps.step(code).values()) == ["4 → 2 rows; changed column pay"]


def test_a_setting_comes_back_unless_the_user_has_set_it_since(steps):
    with pd.option_context("display.width", 80, "display.precision", 6):
        steps.step("pd.options.display.width = 9")
        steps.cell("pd.options.display.precision = 2")
        assert steps.asks() == []
        steps.cell("pd.options.display.width = 10")
        assert steps.asks() == ["pandas' options"] and steps.undo()[1] == {}
        assert (pd.options.display.width, pd.options.display.precision) == (80, 2)


@pytest.mark.parametrize("column", ["list", "np.array"])
def test_columns_side_by_side_go_back_together(steps, column):
    steps.cell(f"staff = {{'name': ['b', 'a'], 'pay': {column}([2, 1]), 'log': []}}")
    steps.step("staff['pay'][:] = [0, 0]")
    steps.cell("staff['name'].reverse(); staff['log'].append(1)")
    assert steps.asks() == ["staff"] and steps.undo()[1] == {}
    staff = steps.names["staff"]
    assert list(staff["pay"]) == [PAY[name] for name in staff["name"]] and staff["log"] == [1]


@pytest.mark.parametrize(
    ("setup", "step", "shown"),
    [
        ("load = functools.cache(lambda: [1])", "load().append(2)", "load()"),
        ("load = functools.lru_cache(lambda n: {})", "load(1)['a'] = 2; load(2)", "load(1)"),
        ("rows = np.zeros(1, [('a', 'i4')]); row = rows[0]", "row['a'] = 5", "rows"),
        ("rows = np.zeros(1, [('a', 'i4')])", "rows.dtype.names = ['b']", "rows"),
        ("import argparse; given = argparse.Namespace()", "given._seed = 2", "given"),
        ("m = np.ma.array([1], mask=[1])", "m.fill_value = 3", "m.filled()"),
        ("m = np.ma.array([1], mask=[1]); repr(m)", "m.fill_value = 3", "m.filled()"),
        ("m = np.ma.array([1], mask=[1], fill_value=3)", "m.fill_value = None", "m.filled()"),
        ("a = [1]", "for a in []: pass\na.append(2)", "a"),
        ("a = [1]", "try: a = 1 / 0\nexcept Exception: a.append(2)", "a"),
        ("a = [1]", "if not len: a = []\nelse: a += [2]", "a"),
        ("a = [1]", "a: list\n0 and (a := [])\n[a for a in [0]]\na.append(2)", "a"),
        ("a = [1]", "class K:\n a = 0\n def f(): a.append(2)\nK.f()", "a"),
        ("a = [1]", "(lambda a=a: a.append(2))()", "a"),
        ("a = [[1]]", "[a.append(2) for a in a]", "a"),
        ("a = [1]", "pd.eval('a.append(2)', engine='python')", "a"),
        ("a = [1]", "vars()['a'].append(2)", "a"),
    ],
)
def test_a_change_by_an_odd_way_comes_back(steps, setup, step, shown):
    steps.cell(f"import functools; {setup}")
    before = repr(eval(shown, steps.names))
    assert steps.step(step) and repr(eval(shown, steps.names)) != before
    assert steps.undo()[1] == {} and repr(eval(shown, steps.names)) == before


FITTED = (
    "import statsmodels.api as sm; df = pd.DataFrame(np.random.rand(30, 2), columns=list('xy'))"
)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("setup", "read"),
    [
        ("it = np.ma.array([1.0, 2], mask=[0, 1])", "repr(it)"),
        ("it = pd.date_range('2020', periods=3)", "it.year, it.freqstr"),
        (f"{FITTED}; it = sm.formula.ols('y ~ x', df).fit()", "it.summary(), it.HC3_se"),
        (f"{FITTED}; it = sm.tsa.AutoReg(df.y, 1).fit()", "it.summary(), it.forecast(3)"),
        (
            "from sklearn.neighbors import NearestNeighbors as N; it = N().fit(np.eye(12))",
            "it.kneighbors(np.eye(12))",
        ),
    ],
)
def test_reading_a_librarys_object_is_no_change(steps, setup, read):
    steps.cell(setup)
    assert (steps.step(read), steps.error, steps.undo()[1]) == ({}, None, {})
    steps.step(setup)
    steps.cell(read)
    assert steps.asks() == []


@pytest.mark.parametrize(
    "code",
    [
        "dict(team=1)  # for each team",
        "df['team'], 'eval', 'the eval set by team'",
        "for team in [[]]: team.append(1)",
        "for _ in 'a':\n  a, (b, team) = 1, (2, []); team.append(1)",
        "def f(team): team.append(1)\n[f(team) for team in [[]]]",
    ],
)
def test_a_handle_that_only_shares_a_word_with_a_step_is_not_named(steps, code):
    steps.cell(f"{STAFF}; team = kept = (n for n in [1])")
    steps.step(code)
    assert (steps.error, steps.undo()[1]) == (None, {})


@pytest.mark.parametrize("view", ["memoryview(data)", "np.frombuffer(data, 'u1')"])
def test_a_dropped_view_unlocks_its_buffer(steps, no_collector, view):
    steps.cell(f"data = bytearray(3); view = {view}")
    steps.step("len(view); del view; data.append(1)")
    assert not steps.error


def test_a_magic_reaches_only_what_its_own_line_names(steps):
    steps.cell("old, timed = (n for n in [1]), (n for n in [1])")
    with steps.history.watching("%time next(timed)\nold = []\nold.append(1)"):
        pass
    assert steps.undo()[1].keys() == {"timed"}


def test_a_cache_that_a_later_step_fills_is_not_put_down_to_the_user(steps):
    steps.step("from matplotlib import colors; shades = colors.ListedColormap(['r', 'b'])")
    assert steps.step("shades(0.5)") == {} and steps.asks() == []
