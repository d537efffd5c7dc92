"""A formula gives what pandas' own `eval` gives, and a piece of SQL what the database gives."""

import sqlite3

import pandas as pd
import pytest

from ctx_kernel.context.definitions import completed, source
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Defined
from ctx_kernel.plugins.definitions import effect

TABLE = pd.DataFrame(
    {
        "age": [30, 56, 58, 61, 70],
        "unit price": [1.5, None, 3, 4, 5],
        "city": ["A&B", "Zürich", None, "x|y", "Oslo"],
        "max": [0, 1, 0, 1, 1],
    }
)


def defined(code, name="it", **more):
    return Defined(1, 1, name=name, code=code, table="df", **more)


def bound(*definitions):
    scope = {}
    for each in definitions:
        exec(source(each), scope)
    return scope[definitions[-1].name]


@pytest.mark.parametrize(
    "formula",
    [
        "age > 55 & `unit price` < 5",
        "age < 40 | age > 60 and max == 1",
        "not age > 55",
        "~(age > 55)",
        "55 < age <= 61",
        "city in ['A&B', 'x|y']",
        "city not in ['Zürich']",
        "`unit price` * age / 2",
        "abs(age - 60) + max",
        "city.str.len() > 3",
    ],
)
def test_a_formula_means_what_it_does_in_pandas(formula):
    ours, theirs = bound(defined(formula))(TABLE), TABLE.eval(formula, engine="python")
    pd.testing.assert_series_equal(ours, theirs, check_names=False)


@pytest.mark.parametrize("table", [TABLE, TABLE.convert_dtypes()])
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("age[max].sum()", 187),
        ("age[~max].sum()", 88),
        ("age[`unit price` and age > 0].sum()", 219),
        ("age[city == None].sum()", 58),
        ("age[city is not None].sum()", 217),
        ("age[(age > 60) is True].sum()", 131),
        ("age[age in [x for x in range(57)]].sum()", 86),
        ("age[city.str.contains('ü', na=False)].sum()", 56),
        ("age[pd.to_datetime(age, unit='D').dt.month == 3].sum()", 131),
    ],
)
def test_a_formula_means_what_it_says_where_pandas_would_not(table, formula, expected):
    assert bound(defined(formula))(table) == expected and len(table.columns) == 4


@pytest.mark.parametrize("table", [TABLE, TABLE.convert_dtypes(), TABLE.astype({"city": object})])
@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("age[member].sum()", 187),
        ("age[max.fillna(0)].sum()", 187),
        ("age[np.where(max, 1, 0)].sum()", 187),
        ("df.loc[member, 'age'].sum()", 187),
        ("age[not member].sum()", 88),
        ("(member * 2 and age > 0).sum()", 3),
        ("(member.sum() and age.min()) * 1", 1),
        ("(city.str.contains('ü') or age == 58).sum()", 2),
        ("age[city.str.contains('ü')].sum()", 56),
        ("(np.bitwise_and(age, 4) > 0).sum()", 3),
        ("age[age.idxmax()]", 70),
        ("age[len(df) - 1]", 70),
        ("age[age.nsmallest(2).index].sum()", 86),
        ("age[age.groupby(max).idxmin()].sum()", 86),
        ("age.iloc[np.arange(len(df))].sum()", 275),
    ],
)
def test_any_number_but_zero_is_true_and_a_label_stays_a_label(table, formula, expected):
    assert (
        bound(defined("max", "member"), defined(formula, builds_on=["member"]))(table) == expected
    )


@pytest.mark.parametrize(
    "formula",
    ["(age & 4) > 0", "age & 4 == 4", "(age & max) > 0", "city == 'Oslo' or 'Bern'", "age or 0"],
)
def test_a_formula_that_joins_values_is_refused_and_gives_no_number_if_recorded(formula):
    with pytest.raises(CtxError):
        completed(defined(formula), {})
    with pytest.raises(ValueError, match="join tests"):
        bound(defined(formula))(TABLE)


@pytest.mark.parametrize("formula", ["not city", "city.str.upper() and max", "age[city.str[0]]"])
def test_text_is_not_taken_for_a_test(formula):
    with pytest.raises(TypeError):
        bound(defined(formula))(TABLE)


def test_a_term_works_on_polars():
    table = pytest.importorskip("polars").DataFrame({"age": [30, 61, None, 70], "n": [2, 2, 1, 0]})
    assert bound(defined("n and not age < 60"))(table).sum() == 1
    old = defined("age > 60", "old")
    assert bound(old, defined("old and n", builds_on=["old"]))(table).sum() == 1
    assert bound(old, defined("not old or not n", builds_on=["old"]))(table).sum() == 2


def test_formulas_build_on_each_other_and_bring_their_imports():
    old = defined("age >= 58", "old")
    share = defined("np.mean(old and not max) * len(df)", builds_on=["old"])
    assert bound(old, share)(TABLE) == 1


@pytest.mark.parametrize("table", [TABLE, TABLE.convert_dtypes()])
def test_an_exclusion_keeps_the_rows_that_have_no_value(table):
    kept = bound(defined("`unit price` > 3", excludes=True))(table)
    assert list(kept.age) == [30, 56, 58]


def test_sql_builds_on_sql_and_keeps_its_braces():
    TABLE.to_sql("df", connection := sqlite3.connect(":memory:"))
    old = defined("age >= 58 or city = '{x}' -- the user's limit", "old", language="sql")
    stay = defined("{old} and city <> 'Oslo'", language="sql", excludes=True, builds_on=["old"])
    rows = connection.execute(f"select age from df where {bound(old, stay)}").fetchall()
    assert rows == [(30,), (56,), (58,), (70,)]
    connection.close()


@pytest.mark.parametrize(
    "code", ["age >=", "x = 1", "def other(df): pass", "def it(df): pass\nprint(1)"]
)
def test_anything_but_a_formula_or_one_function_is_refused(code):
    with pytest.raises(CtxError):
        source(defined(code))


def effect_of(new, old=None, hidden=(), **values):
    exec(effect.code_for(new, old, values, frozenset(hidden)), values)
    return values["_effect"]()


@pytest.mark.parametrize("holder", ["pandas", "polars", "sqlite3", "duckdb"])
def test_the_effect_of_sql_is_counted_where_the_data_is_local(holder):
    library, ages = pytest.importorskip(holder), {"age": list(TABLE.age)}
    if holder in ("pandas", "polars"):
        values = {"df": library.DataFrame(ages)}
    else:
        values = {"con": library.connect(":memory:")}
        values["con"].execute("create table df as select 30 age union select 56 union select 58")
        values["con"].execute("insert into df values (61), (70)")
    new, old = defined("age >= 60", language="sql"), defined("age >= 55", language="sql")
    assert effect_of(new, old, **values).endswith("was age >= 55; 4 → 2 of 5 rows")
    assert effect_of(defined("sum(age)", language="sql"), **values).endswith("; 275")
    stay = defined("age < 40", language="sql", excludes=True)
    assert effect_of(stay, **values).endswith("1 of 5 rows left out")
    if "con" in values:
        values["con"].close()


def test_a_warehouse_a_lazy_table_and_a_private_one_are_left_alone():
    touched = []

    class Connection:
        def __getattr__(self, name):
            touched.append(name)

    assert "not counted" in effect_of(defined("age > 1", language="sql"), con=Connection())
    assert "not counted" in effect_of(defined("age > 1"), df=Connection())
    assert "not counted" in effect_of(defined("age.mean()"), hidden=["df"], df=TABLE)
    assert touched == []


def test_counting_an_effect_leaves_the_table_as_it_was():
    table = TABLE.copy()
    code = "def it(df):\n    df['age'] = df['age'] * 2\n    return df['age']"
    assert effect_of(defined(code), df=table).endswith("mean 110")
    pd.testing.assert_frame_equal(table, TABLE)
