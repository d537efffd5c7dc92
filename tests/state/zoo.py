"""Groups of variables of many kinds, each with steps that change them and steps that only read."""

from dataclasses import dataclass

HELPERS = """
SEEN, calls = [], 0
def note(item):
    global calls
    calls += 1
    SEEN.append(item)
def add_column(table): table["extra"] = 1
def remember(item, kept=[]): kept.append(item)
class Box:
    def __init__(self): self.items = {"n": [0]}
    def fill(self): self.items["n"].append(1)
"""
IMPORTS = """
import array, collections, dataclasses, functools, io, random, sqlite3, types
import geopandas as gpd, numpy as np, pandas as pd, polars as pl, pyarrow as pa, xarray as xr
import own_helpers, scipy.sparse as sp, shapely
from own_helpers import add_column, note, remember
from sklearn import ensemble, linear_model, pipeline, preprocessing
"""


@dataclass(frozen=True)
class Group:
    setup: str
    changes: str  # one step on each line
    reads: str
    unrestorable: tuple[str, ...] = ()  # the only variables that a rewind may give up on


GROUPS = {
    "pandas": Group(
        """
df = pd.DataFrame({"a": [3, 1, 2, 1], "b": [0.5, None, 2, 3], "c": list("wxyz")})
df["d"] = pd.Categorical(list("ppqq")); df["e"] = pd.array([1, None, 3, 4], dtype="Int64")
df["t"] = pd.date_range("2020", periods=4, tz="UTC"); df.attrs["unit"] = ["m"]
alias, part, column, sheets = df, df[["a", "b"]], df["b"], {"one": [df]}
wide = pd.DataFrame(np.eye(2), pd.MultiIndex.from_tuples([(1, "a"), (1, "b")]), ["x", "x"])
days = pd.Series([1, 2], pd.date_range("2020", periods=2))
labels, grades = wide.columns, pd.Categorical(["lo", "hi"])
""",
        """
df["b"] /= 100
df.loc[df.index[0], "a"] = 9
df.iloc[1, 2] = "new"
df.dropna(inplace=True)
df.sort_values("a", inplace=True, ignore_index=True)
df["d"] = df["d"].cat.reorder_categories(["q", "p"])
df.attrs["source"] = "x"
df.attrs["unit"].append("s")
df.index.name = "row"
df.flags.allows_duplicate_labels = False
df["e"].array[0] = 7
df["a"].array[1] = 77
df["d"].values[0] = "q"
df.loc[df.index[0], "e"] = 8; df.loc[df.index[0], "d"] = "q"
df["t"] = df["t"].dt.tz_convert("Asia/Tokyo")
add_column(sheets["one"][0])
df = df.assign(b=0.0).head(3)
del alias
column.iloc[0] = -1.0
column.name = "renamed"
wide.iloc[0, 1] = 5.0
wide.index.names = ["i", "j"]
labels.name = "m"
days.index.freq = None
grades[0] = "hi"
""",
        """
df.describe(); df.c.str.upper(); df.groupby("d", observed=True).a.sum(); repr(df)
column.sum(); wide.loc[1]; labels.get_loc("x"); df.eval("a + b"); df.t.dt.year; repr(grades)
""",
    ),
    "odd columns": Group(
        """
odd = pd.DataFrame({"j": [{"k": [1]}, {"k": [2]}], "n": [1, 2]})
odd["m"] = pd.Series([b"\\xff", "\\ud800"], dtype=object)
odd["l"] = pd.array([[1], [2, 3]], dtype=pd.ArrowDtype(pa.list_(pa.int64())))
odd["s"] = pd.arrays.SparseArray([0, 1]); odd["i"] = pd.interval_range(0, 2)
""",
        """
odd["j"].iloc[0]["k"].append(5)
for cell in odd.j: cell["seen"] = True
odd["n"] += 1
odd.iloc[0, 2] = 1.0
odd["l"] = odd["l"].iloc[::-1].array
odd["s"] = pd.arrays.SparseArray([2, 0])
odd.drop(index=odd.index[-1], inplace=True)
""",
        "odd.shape; odd.n.sum(); odd.j.map(len); odd.s.sum()",
    ),
    "polars and arrow": Group(
        """
polar = pl.DataFrame({"a": [1, 2], "l": [[1], [2, 3]], "s": [{"x": 1}, {"x": 2}]})
things = pl.DataFrame([pl.Series("o", [{1}, {2}], dtype=pl.Object), pl.Series("n", [1, 2])])
line, arrow = pl.Series("v", [2.0, 1.0]), pa.table({"a": [1, 2]})
""",
        """
polar[0, "a"] = 7
polar.drop_in_place("l")
polar.extend(polar.head(1))
polar.columns = [name.upper() for name in polar.columns]
polar = polar.with_columns(a=0)
things["o"][0].add(9)
things[1, "n"] = 5
line[0] = 3.0
line.sort(in_place=True)
arrow = arrow.slice(1)
""",
        "polar.select(pl.col('a').sum()); things.shape; line.sum(); arrow.to_pandas()",
    ),
    "numpy": Group(
        """
grid = np.arange(6.0); view = grid[:3]; alone = np.arange(4); packed = {"a": np.zeros(2)}
texts = np.array(["long " * 20, "x"], dtype=np.dtypes.StringDType())
fields = np.zeros(2, np.dtype([("a", "i1"), ("o", "O"), ("b", "f8")], align=True))
fields["o"][0] = [1]
masked, fixed = np.ma.array([1, 2], mask=[0, 1]), np.arange(3); fixed.flags.writeable = False
rng, chance = np.random.default_rng(0), random.Random(0)
""",
        """
view += 1
grid.shape = (2, 3)
alone *= 2
alone.resize(alone.size + 2)
packed["a"][0] += 1
texts[0] = "LONG " * 20
fields["b"] += 1
fields["o"][0].append(2)
masked[0] = np.ma.masked
grid.flags.writeable = False
fixed.setflags(write=True); fixed += 1
rng.random(); chance.random()
np.random.seed(3)
pd.set_option("display.max_rows", 7)
""",
        "grid.sum(); view.max(); texts.tolist(); fields.shape; masked.sum(); fixed + 1",
        ("fixed",),
    ),
    "xarray, sparse and geo": Group(
        """
cube = xr.DataArray(np.ones((2, 2)), {"x": [1, 2]}, ("x", "y"), attrs={"u": "m"})
data, matrix = xr.Dataset({"t": ("x", [1.0, 2.0])}), sp.csr_array(np.eye(3))
store = {"cube": cube.copy(), "lil": sp.lil_array((2, 2)), "dok": sp.dok_array((2, 2))}
points = [shapely.Point(0, 0), shapely.Point(1, 1)]
geo = gpd.GeoDataFrame({"n": [1, 2]}, geometry=points, crs=4326)
def scale(): cube.values[0] *= 2; matrix.data *= 2
""",
        """
scale()
store["cube"] += 1
cube.attrs["u"] = "km"
cube.name = "named"
cube.coords["x"] = [5, 6]
data["u"] = data.t * 2
data.t.values[0] = 9
matrix[0, 2] = 4
store["lil"][0, 1] = 3
store["dok"][1, 1] = 3
geo.set_crs(3857, inplace=True, allow_override=True)
geo.geometry.values.crs = 27700
geo.to_crs(3857, inplace=True)
geo.rename_geometry("shape", inplace=True)
geo.loc[0, geo.active_geometry_name] = shapely.Point(5, 5)
""",
        """
cube.sel(x=1).mean(); repr(data); data.t.sum(); matrix.sum(); matrix @ matrix; store["lil"].nnz
geo.total_bounds; geo.sindex; geo.crs.name; matrix.max()
""",
    ),
    "models": Group(
        """
X, y = np.array([[0.0], [1], [2]]), np.array([0, 1, 1])
model = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.Ridge()).fit(X, y)
forest = ensemble.RandomForestRegressor(2, random_state=0).fit(X, y)
""",
        """
model.fit(X * 3, y + 1)
model.set_params(ridge__alpha=5.0)
model[-1].coef_ *= 2
forest.fit(X, y * 2)
forest.estimators_[0].tree_.value[:] = 8
forest.estimators_.pop()
""",
        "model.predict(X); forest.predict(X)",
    ),
    "containers and classes": Group(
        """
nest = {"a": [{"b": ({1}, bytearray(b"x"))}], "q": collections.deque([1], 2)}; nest["self"] = nest
ordered, lists = collections.OrderedDict(a=1, b=2), collections.defaultdict(list)
@dataclasses.dataclass
class Job:
    log: list = dataclasses.field(default_factory=list)
    runs = 0
    def run(self): self.log.append(1); Job.runs += 1
class Slim: __slots__ = ("x", "y")
class Tagged(list):
    def __getstate__(self): return {}
def counter():
    count = 0
    def bump():
        nonlocal count
        count += 1
    return bump
job, slim, bump, box, tagged = Job(), Slim(), counter(), own_helpers.Box(), Tagged([1])
space, numbers, text = types.SimpleNamespace(a=[]), array.array("i", [1]), io.StringIO("a")
push, each = functools.partial(list.append, space.a), iter([1, 2, 3, 4, 5, 6, 7, 8, 9])
""",
        """
nest["a"][0]["b"][0].add(2)
nest["a"][0]["b"][1].extend(b"yz")
nest["q"].extend([2, 3])
ordered.move_to_end("a")
lists["new"]
job.run()
slim.x = [1]
bump()
bump.label = "x"
box.fill()
tagged.append(2); tagged.tag = 1
push(1)
numbers.append(2)
text.write("bc")
next(each)
note(1)
remember(1)
import own_helpers as again; again.SEEN.append(2)
globals()["j" + "ob"].log.append(3)
""",
        "len(nest); repr(job); list(ordered); text.getvalue(); box.items; push.args",
        ("each",),  # An iterator that has run out cannot start again.
    ),
    "handles": Group(
        """
con = sqlite3.connect(":memory:"); con.execute("create table t (a)")
queue = [1, 2, 3]; lazy = (queue.pop() for n in range(3)); place = {"con": con, "n": [0]}
def insert():
    place["con"].rollback(); place["con"].execute("insert into t values (1), (2)")
    place["con"].commit(); place["n"].append(1)
""",
        """
insert()
next(lazy)
place["k"] = 1
con = sqlite3.connect(":memory:")
place = {}
""",
        "len(queue)",
        ("con", "lazy", "place"),
    ),
}
