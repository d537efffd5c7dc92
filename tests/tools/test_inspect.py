"""Inspecting variables and profiling tables."""

import datetime
from collections import defaultdict

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from ctx_kernel.plugins.variables.probe import report

DATA = {"city": ["Oslo", "Oslo", "Rome", None], "sales": [1.0, 2.0, None, 6.0]}


def inspect(name, **more):
    return "inspect_variable", {"name": name, **more}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_of_any_library_get_the_same_profile(make):
    text = report(make(DATA), [])
    assert "4 rows, 2 columns" in text and "'Oslo' | 1.0" in text
    assert "missing 1, distinct 2, commonest 'Oslo' (2) and 'Rome' (1)" in text
    assert "missing 1, distinct 3, min 1, max 6, mean 3, median 2" in text


@pytest.mark.parametrize(
    ("value", "says"),
    [
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "'a#1' Int64"),
        (pd.DataFrame([[1, [2]]]), "1 | [2]"),
        (pd.DataFrame({"a": [1], "b": [2]}).groupby("a").agg(["sum"]), "('b', 'sum') Int64"),
        (pd.DataFrame({"a": []}), "0 rows"),
        (pd.DataFrame({"count": pd.Categorical(["x", "x"])}), "commonest 'x' (2)"),
        (pd.DataFrame({"n": [7]}, index=pd.Index(["Oslo"], name="city")), "'Oslo' | 7"),
        (pd.Series(pd.to_datetime(["2024-03-01"])), "max 2024-03-01"),
        (pl.Series("a", [1, 2]), "mean 1.5"),
        (np.arange(6).reshape(2, 3), "shape (2, 3), int64\nmin 0, max 5"),
        (defaultdict(list, a=[np.float64(1.5)]), "{'a': [1.5]}"),
        (list(range(1000)), "length 1,000: [0, 1,"),
        (datetime.date(2024, 3, 1), "2024, 3, 1"),
        (sorted, "Takes (iterable, key, reverse)"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_as_analysts_have_them(value, says):
    assert says in report(value, [])


def test_columns_can_be_chosen():
    text = report(pd.DataFrame(DATA), ["sales", "sale"])
    assert "No such columns: ['sale']" in text and "'sales'" in text and "city" not in text


def test_an_unknown_object_is_not_asked_for_anything():
    asked = []

    class Query:
        __repr__ = __len__ = __iter__ = lambda self: asked.append(1)
        rows = property(lambda self: asked.append(1))

    assert "rows" in report(Query(), []) and "Query>" in report([Query()], [])
    lazy = pl.LazyFrame(DATA).map_batches(lambda batch: asked.append(1) or batch)
    assert "'sales' Float64" in report(lazy, [])
    assert asked == []


def test_a_dask_table_is_described_with_no_task_run(asking, use):
    asking.run(
        "import dask.dataframe as dd, dask.callbacks, pandas as pd\n"
        f"table = dd.from_pandas(pd.DataFrame({DATA}), npartitions=2).query('sales > 1')\n"
        "column, array, tasks = table.sales, table.sales.values, []\n"
        "dask.callbacks.Callback(pretask=lambda key, *_: tasks.append(key)).register()"
    )
    names = asking.value("sorted(n for n in globals() if n[0] != '_')")
    table, column, array = use(asking, inspect("table"), inspect("column"), inspect("array"))
    assert "Lazy" in table and "'sales' Float64" in table and "'city' String" in table
    assert "float64, 2 partitions" in column and "Lazy" in array
    assert asking.value("tasks") == "[]"
    assert asking.value("sorted(n for n in globals() if n[0] != '_')") == names
    assert asking.value("len(table) and bool(tasks)") == "True"  # the counter does count


def test_private_variables_and_expressions_are_refused(kernel, use):
    kernel.run("# ctx: private\npay = {'a': 'HUSH'}")
    kernel.run("alias, both, sales = pay, [pay, 'open'], 1")
    results = use(kernel, *map(inspect, ["pay", "alias", "both", "sale", "print(pay)", "In"]))
    assert "private" in results[0] and "private" in results[1]
    assert "is private" in results[2] and "Did you mean sales?" in results[3]
    assert results[4].is_error and results[5].is_error and "HUSH" not in "".join(results)
