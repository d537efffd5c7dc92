import pytest

from ctx_kernel.python.dataflow import flow_of

CLEAN = "def clean(t):\n    t.dropna(inplace=True)\n    return t[t.a > CUT]\n"


@pytest.mark.parametrize(
    ("source", "reads", "writes"),
    [
        ("b = a; c = b + 1", "a", "b c"),
        ("a += step", "a step", "a"),
        ("df.loc[m, 'x'] = 1", "df m", "df"),
        ("df.dropna(inplace=True)", "df", "df"),
        ("x = df.dropna(inplace=False).add(1)", "df", "x"),
        ("del df['a'], b", "df", "df b"),
        ("y = [i * k for i in xs]", "k xs", "y"),
        ("big = df.query('a > @CUT')", "df CUT", "big"),
        ("r = db.sql('select * from orders')", "db orders", "r"),
        ("for t in (a, b):\n    t['x'] = 1", "a b", "t a b"),
        ("%time model.fit(X)\n!ls", "model X", "model"),
        ("%%time\na = b", "b", "a"),
        (CLEAN, "", "clean"),
        (CLEAN + "out = clean(df)", "df CUT", "clean out df"),
        ("def f(t):\n    t = t.copy()\n    t['a'] = 1\nf(df)", "df", "f"),
        ("def f():\n    global n\n    n = 1\n    f()\nf()", "", "f n"),
        ("if a:\n    b = 1", "a b", "b"),
        ("class F:\n    limit = CUT", "CUT", "F"),
        ("big = [CUT for CUT in [CUT]]", "CUT", "big"),
        ("a = b\ndf.head?", "b", "a"),
        ("a = (b\n  % c)\n%matplotlib inline", "b c", "a"),
        ("!echo it's \\\n  (so\na, b = %sx ls", "", "a b"),
        ("no Python at all", "", ""),
    ],
)
def test_what_source_reads_and_writes(source, reads, writes):
    flow = flow_of(source)
    assert (flow.reads, flow.writes) == (set(reads.split()), set(writes.split()))
