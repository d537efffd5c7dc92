"""Every change is seen, and put back into the same objects."""

import gc
import random
import weakref
from collections import deque

import numpy as np
import pandas as pd
import polars as pl
import pytest

from tests.state.conftest import Steps

pytestmark = pytest.mark.filterwarnings("ignore:The inplace keyword")

SETUP = """
df = pd.DataFrame({"a": [1, 1, 2, 3], "b": [0.5, None, 2, 3], "c": list("wxyz")})
df["d"] = pd.Categorical(list("ppqq")); df["e"] = pd.array([1, None, 3, 4], dtype="Int64")
alias, series = df, pd.Series([1.0, None, 3], name="s")
book = {"sheet": df, "rows": [1, 2], "other": pd.DataFrame({"k": [1, 2]})}
polar = pl.DataFrame({"a": [1, 2, 3], "b": [4, 5, 6]})
array = np.arange(6.0); view = array[:3]
items, seen, counts = [3, 1, 2], {1}, collections.Counter("aab")
queue, rng, n = collections.deque([1], 3), np.random.default_rng(0), 1
class Job:
    runs = 0
    def __init__(self): self.table, self.log = df, []
    def __call__(self): self.log.append(1); Job.runs += 1; items.append(0)
class Slim:
    __slots__ = ("x", "y")
job, slim = Job(), Slim(); slim.x = 1
def clean(table): table.dropna(inplace=True)
def indirect(): clean(book["sheet"])
def bump():
    global n
    n += 1
push = items.append
"""
CHANGES = {
    "df.drop_duplicates('a', inplace=True)": ("df", "4 → 3 rows"),
    "alias.pop('a')": ("df", "dropped column a"),
    "df['f'] = 1": ("alias", "added column f"),
    "df.loc[df.index[0], 'b'] = 9.0": ("df", "changed column b"),
    "df.loc[df.index[0], 'c'] = 'new'": ("df", "changed column c"),
    "df.loc[df.index[0], 'd'] = 'q'": ("df", "changed column d"),
    "df.loc[df.index[0], 'e'] = None": ("df", "changed column e"),
    "df['a'] = df['a'].astype(float)": ("df", "changed column a"),
    "df.sort_values('a', ascending=False, inplace=True)": ("df", "rows reordered or relabelled"),
    "df.rename(columns={'a': 'z'}, inplace=True)": ("df", "added column z; dropped column a"),
    "df.set_index('c', inplace=True)": ("df", "rows reordered or relabelled; dropped column c"),
    "df.columns.name = 'field'": ("df", "columns reordered or relabelled"),
    "df.columns = ['a', 'a', 'c', 'd', 'e']": ("df", "dropped column b; changed column a"),
    "df = df.head(1)": ("df", "4 → 1 rows"),
    "del df": ("df", "deleted"),
    "indirect()": ("book", "a DataFrame in it: 4 → 3 rows"),
    "job.table.insert(0, 'first', 0); 1 / 0": ("df", "added column first"),
    "globals()['d' + 'f'].pop('b')": ("df", "dropped column b"),
    "book['rows'].append(3)": ("book", "a list in it: 2 → 3 items"),
    "book.pop('other')": ("book", "3 → 2 items"),
    "series.fillna(0, inplace=True)": ("series", "values changed"),
    "polar[0, 'a'] = 7": ("polar", "changed column a"),
    "polar.drop_in_place('b')": ("polar", "dropped column b"),
    "polar.extend(polar.head(1))": ("polar", "3 → 4 rows"),
    "view += 1": ("array", "values changed"),
    "array.shape = (2, 3)": ("array", "shape (6,) → (2, 3)"),
    "items.sort()": ("items", "items changed"),
    "push(4)": ("items", "3 → 4 items"),
    "seen.add(2)": ("seen", "1 → 2 items"),
    "counts.update('abc')": ("counts", "2 → 3 items"),
    "queue.extend([2, 3, 4])": ("queue", "1 → 3 items"),
    "rng.random()": ("rng", "drawn from"),
    "job()": ("items", "3 → 4 items"),
    "slim.y = 2; del slim.x": ("slim", "changed x, y"),
    "bump()": ("n", "replaced"),
    "fresh = [df]": ("fresh", "list of length 1"),
}


def state_of(value, seen):
    """Its contents, and which of the objects in it are one and the same."""
    kinds = (pd.DataFrame, pd.Series, pl.DataFrame, np.ndarray, list, dict, set, deque)
    is_own = type(value).__module__ == "__main__" or getattr(value, "__name__", "") == "Job"
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if not (isinstance(value, kinds) or is_own):
        return value
    if id(value) in seen:
        return f"object {seen[id(value)]}"
    seen[id(value)] = len(seen)
    if isinstance(value, pd.DataFrame | pd.Series):
        return value.to_string(), str(value.dtypes), repr(value.axes)
    if isinstance(value, pl.DataFrame | np.ndarray):
        return repr(value)
    if is_own:
        value = {name: getattr(value, name, None) for name in ("table", "log", "runs", "x", "y")}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return [(key, state_of(item, seen)) for key, item in items]


def state(steps):
    seen = {}
    names = sorted(name for name in steps.names if not name.startswith("__"))
    return {name: state_of(steps.names[name], seen) for name in names}


@pytest.mark.parametrize("code", CHANGES)
def test_a_change_is_named_and_taken_back(steps, code):
    steps.cell(SETUP)
    before, (name, what) = state(steps), CHANGES[code]
    assert steps.step(code)[name] == what
    assert state(steps) != before
    assert steps.undo()[1] == {} and state(steps) == before


@pytest.mark.parametrize("seed", range(25))
def test_random_steps_are_rewound_and_redone(steps, seed):
    chance = random.Random(seed)
    steps.cell(SETUP)
    states = [state(steps)]
    for _ in range(25):
        if len(states) > 1 and chance.random() < 0.3:
            count = chance.randrange(1, len(states))
            undone = steps.history.deltas[-count:]
            inverse, lost = steps.undo(count)
            assert state(steps) == states[-1 - count] and not lost
            if chance.random() < 0.5:
                steps.history.undo([inverse])
                steps.history.deltas += undone
                assert state(steps) == states[-1]
            else:
                del states[-count:]
        else:
            steps.step("\n".join(chance.sample(list(CHANGES), chance.randint(1, 3))))
            states.append(state(steps))


def test_reading_changes_nothing_and_holds_nothing(steps):
    steps.cell(SETUP)
    code = "df.describe(); df.values; df.fillna({'a': 0}, inplace=True); polar.sum(); view.sum()"
    assert steps.step(code) == {} and steps.history.size == 0


def test_a_model_is_unfitted(steps):
    steps.cell("from sklearn import linear_model, pipeline")
    steps.cell("model = pipeline.make_pipeline(inner := linear_model.LinearRegression())")
    assert steps.step("model.fit([[0], [1]], [0, 2])")["inner"] == "fitted"
    steps.step("model.fit([[0], [1]], [0, 5])")
    steps.undo()
    assert steps.names["model"].predict([[1]]) == pytest.approx([2])
    steps.undo()
    assert not hasattr(steps.names["inner"], "coef_")


def test_an_arrow_table_is_told_in_rows(steps):
    steps.cell("import pyarrow as pa; table = pa.table({'a': [1, 2]})")
    assert steps.step("table = table.slice(1)") == {"table": "2 → 1 rows"}


def test_only_the_changed_column_is_held_and_del_frees_the_rest(steps):
    steps.cell("df = pd.DataFrame(np.zeros((1000, 10))); book = {'a': np.zeros(9)}")
    block = weakref.ref(steps.names["df"]._mgr.blocks[0].values.base)
    steps.step("df.loc[0, 3] = 1")
    assert steps.history.size == 8000
    steps.step("book['b'] = np.zeros(9)")
    added = weakref.ref(steps.names["book"]["b"])
    steps.cell("del df, book")
    steps.history.release_deleted()
    gc.collect()
    assert block() is None and added() is None
    assert steps.undo(2)[1].keys() == {"df", "book"}


def test_what_the_user_did_to_other_columns_stays(steps):
    steps.cell(SETUP)
    steps.step("df['a'] *= 100; df['new'] = 1")
    assert steps.history.changed_since(steps.history.deltas) == []
    steps.cell("df['mine'] = 2; df.dropna(inplace=True)")
    assert steps.asks() == ["df", "alias", "book", "job"]
    steps.undo()
    assert steps.names["df"].a.tolist() == [1, 2, 3] and list(steps.names["df"])[-2:] == [
        "e",
        "mine",
    ]


def test_the_oldest_snapshot_goes_first_and_the_user_is_told():
    steps = Steps(cap_mb=2)
    steps.cell("a, b, c = (np.zeros(100_000) for _ in 'abc'); huge = np.zeros(400_000)")
    for name in "abc":
        steps.step(f"{name} += 1")
    assert "state of a was let go" in steps.history.take_warning()
    assert steps.step("huge += 1") == {"huge": "changed in place"}
    assert steps.undo(4)[1].keys() == {"a", "huge"}
    assert [steps.names[name][0] for name in "abc"] == [1, 0, 0]


def test_what_cannot_be_restored_is_named(steps):
    steps.cell(
        "import sqlite3, pathlib; con = sqlite3.connect(':memory:'); numbers = (n for n in [1])"
    )
    steps.cell("path, index = pathlib.Path('a'), pd.Index([1])")
    steps.step("con.close(); next(numbers), path, index")
    assert steps.undo()[1].keys() == {"con", "numbers"}


def test_an_earlier_version_is_a_copy(steps):
    steps.cell(SETUP)
    steps.step("df.dropna(inplace=True)")
    steps.step("items.clear(); df['a'] = 0")
    now = state(steps)
    assert steps.history.earlier("df", 1).a.tolist() == [1, 2, 3]
    assert len(steps.history.earlier("df", 2)) == 4 and state(steps) == now
