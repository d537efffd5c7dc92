"""Stale marks against a fresh Run All by plain `exec`, after random work on a notebook.

Every cell prints what it makes. A mark is needless if Run All prints the same in that cell.
"""

import json
import random
import re
import shutil
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from functools import lru_cache
from pathlib import Path

import numpy
import pytest

from tests.kernels import Ran
from tests.state.analyst import Analyst, QuickAnalyst

HELPERS = """
def cap(table, limit):
    table.loc[table.b > limit, 'b'] = limit
def grow(items, item):
    items.append(item)
"""
SETUP = "import heapq, random, numpy as np, pandas as pd, stale_helpers as helpers"
TABLE = "pd.DataFrame({{'a': range({k}, 30, 2), 'b': range({k} * 3, 30 + {k} * 2, 2)}})"
FIRST = [
    "n = {k}; SHOW(n)",
    "m = {k}; SHOW(m)",
    f"df = {TABLE}; SHOW(df.sum().tolist())",
    "xs = [{k}, 5, 2]; book = {{'x': {k}}}; SHOW(xs, book)",
    "np.random.seed({k}); arr = np.arange(6) * {k}; SHOW(arr.tolist())",
]
LATER = [
    "{v} = {k}; SHOW({v})",
    "p = {v} * {k} + 1; SHOW(p)",
    "q = p + {v}; SHOW(q)",
    "{v} += {k}; SHOW({v})",
    "if {v} > 4:\n    q = {k}\nelse:\n    q = {v}\nSHOW(q)",
    "df = df[df.a > {v}].copy(); SHOW(df.sum().tolist())",
    "df['c'] = df['a'] * {k} + {v}; SHOW(int(df['c'].sum()))",
    "df['b'] *= {k}; SHOW(int(df.b.sum()))",
    "df.loc[df.a < {k} * 2, 'b'] += 1; SHOW(df.sum().tolist())",
    "helpers.cap(df, {v} * 4); SHOW(df.sum().tolist())",
    "SHOW(int(df.a.sum()) + {k})",
    "SHOW(int(df['c'].sum()) + {k})",
    "SHOW(df.sum().tolist(), {k})",
    "top = df[df.b > {k} * 3]; SHOW(top.sum().tolist())",
    "p = int(top.b.sum()) + {v}; SHOW(p)",
    "heapq.heappush(xs, {v}); SHOW(xs)",
    "helpers.grow(xs, {k}); SHOW(xs)",
    "xs.__iadd__([{v}]); SHOW(xs)",
    "box = [xs, {k}]; SHOW(box)",
    "box[0].append({k}); SHOW(box)",
    "SHOW(box, {k})",
    "SHOW(sum(xs) + {v})",
    "book['y'] = {v} + {k}; SHOW(book['y'])",
    "SHOW(sorted(book.values()), {k})",
    "exec('q = {v} + {k}'); SHOW(q)",
    "np.put(arr, 0, {v} + {k}); SHOW(arr.tolist())",
    "SHOW(int(arr.sum()) * {k})",
    "SHOW(np.random.randint(1000, size={k}).tolist())",
    "def f(x):\n    return x * {v} + {k}\nSHOW({k})",
    "f = lambda x: x - {v} * {k}; SHOW({k})",
    "q = f({k}); SHOW(q)",
    "same = df; SHOW(len(same), {k})",
    "same['a'] += {k}; SHOW(int(same.a.sum()))",
]
# The notebook makes mid.txt and the tables t and u. Someone else keeps in.txt and the table given.
OPEN = """import sqlite3, pandas as pd
from pathlib import Path
con = sqlite3.connect(HERE + '/shop.db', isolation_level=None)
con.execute('pragma synchronous = off');"""
MAKE = """con.execute('drop table if exists {0}')
con.execute(f'create table {0} as {1}'); SHOW('wrote')"""
TOTAL = "con.execute('select total(a) from {}').fetchone()[0]"
WRITES = [
    "Path(HERE, 'mid.txt').write_text(str({v} * {k})); SHOW('wrote')",
    MAKE.format("t", "select {{{v}}} + {k} as a"),
    MAKE.format("u", "select a * {k} as a from t"),
    "with open(HERE + '/mid.txt', 'a') as file:\n    file.write('{k}')\nSHOW('wrote')",
    "con.execute('insert into t values (?)', [{v} + {k}]); SHOW('wrote')",
    "con.execute('update u set a = a + {k}'); SHOW('wrote')",
]
READS = [
    "{v} = {k}; SHOW({v})",
    "{v} = int(Path(HERE, 'in.txt').read_text()) + {k}; SHOW({v})",
    "p = int(Path(HERE, 'mid.txt').read_text()) + {k}; SHOW(p)",
    f"p = {TOTAL.format('t')} + {{k}}; SHOW(p)",
    f"SHOW({TOTAL.format('u')} * {{k}})",
    f"{{v}} = int({TOTAL.format('given')}) + {{k}}; SHOW({{v}})",
    "SHOW(int(pd.read_sql('select * from t', con).a.sum()) + {k})",
    "SHOW(p * {k})",
]
ACTIONS = {"edit and run": 30, "insert and run": 18, "run": 12, "edit": 4, "insert": 3}
ACTIONS |= {"delete": 5, "move": 3, "ask": 7, "insert as cells": 5, "re-run": 13}


def shown(cell):
    """What a cell printed. A replay also shows old lines, but after a minus."""
    return {*re.findall(r"(?m)^~~ (.*) ~~$", cell.text), *filter(None, [cell.error])}


@lru_cache(maxsize=8)
def run_all(cells):
    """Map each cell to what it prints, or return None if one fails."""
    printed, names, state = {id: set() for id, _ in cells}, {}, numpy.random.get_state()
    for id, source in cells:
        names["print"] = lambda *parts, to=printed[id]: to.add(" ".join(map(str, parts[1:-1])))
        try:
            exec(source, names)
        except (NameError, KeyError):
            printed = None
            break
    numpy.random.set_state(state)  # The analyst's cells may share this process.
    return printed


class Trial:
    setup, first, later, actions = SETUP, FIRST, LATER, ACTIONS

    def __init__(self, analyst, seed):
        self.analyst, self.random, self.counts = analyst, random.Random(seed), Counter()
        self.forms, self.steps, self.outputs, self.log = {}, {}, {}, [f"seed {seed}"]
        self.marked, self.failed = set(), set()
        analyst.run("setup", self.setup)
        for n, form in enumerate(self.first):
            self.forms[f"first{n}"] = form
            analyst.put(f"first{n}", self.filled(form))
            self.run(f"first{n}")
        while len(analyst.cells) < 14:
            self.act("insert and run", at=len(analyst.cells))

    def forms_for(self, action):
        return self.later

    def filled(self, form):
        source = form.format(k=self.random.randint(1, 9), v=self.random.choice("nm"))
        return re.sub(r"SHOW\((.*)\)", r"print('~' * 2, \1, '~' * 2)", source)

    def oracle(self):
        return run_all(tuple((id, self.steps.get(id, x)) for id, x in self.analyst.cells.items()))

    def run(self, id):
        self.note(id, self.analyst.run(id, fails=None))

    def note(self, id, cell):
        self.outputs[id] = shown(cell)
        if "Error" in json.dumps([cell.outputs, cell.reply]):
            self.failed.add(id)  # A step that failed leaves no code to insert.

    def act(self, action, at=None):
        """Do it, unless Run All would then fail."""
        analyst, choice, before = self.analyst, self.random.choice, dict(self.analyst.cells)
        id, new = choice(list(before)[1:]), f"added{len(self.log)}x"
        at = at or self.random.randint(len(self.first) + 1, len(before))
        if action.startswith("edit") and id in self.forms:
            analyst.put(id, self.filled(self.forms[id]))
        elif action in ("insert", "insert and run", "ask"):
            self.forms[id := new] = choice(self.forms_for(action))
            analyst.put(id, self.filled(self.forms[id]), at)
        elif action in ("delete", "move") and not id.startswith("first"):
            source = analyst.cells.pop(id)
            if action == "move":
                analyst.put(id, source, at)
        if not self.oracle():
            analyst.cells = before
            return
        self.log.append((action, id, analyst.cells.get(id)))
        if action == "ask":
            self.steps[id] = analyst.cells[id]
            del self.forms[id]
            self.note(id, analyst.ask(id, self.steps[id]))
        elif action == "insert as cells":
            for id in [x for x in analyst.cells if x in self.steps and x not in self.failed][:1]:
                self.insert_as_cells(id)
        elif action == "re-run":
            self.rerun()
        elif action.endswith("run"):
            self.run(id)
        self.check()

    def insert_as_cells(self, id):
        for new, cell in self.analyst.insert_as_cells(id)[0].items():
            inserted = Ran("", "", [], outputs=[{"text": cell.get("output")}])
            self.outputs[new] = shown(inserted) if cell else self.outputs[id]
            self.counts["made of steps"] += 1

    def rerun(self):
        ran = self.analyst.rerun_stale()
        self.log.append(list(ran))
        for id, cell in ran.items():
            self.note(id, cell)
        assert not self.wrong(), self.story()
        assert not self.analyst.marks, self.story()

    def wrong(self):
        return {id for id, x in self.oracle().items() if self.outputs.get(id, x) != x}

    def check(self):
        wrong, marks = self.wrong(), set(self.analyst.marks)
        assert wrong <= marks, self.story()
        new = {id for id in marks - self.marked if self.outputs.get(id) != {"wrote"}}
        self.counts["marks"] += len(new)
        self.counts["needless"] += len(new - wrong)
        self.marked = marks

    def story(self):
        marks, oracle = self.analyst.state, self.oracle()
        cells = [
            f"{id}: {self.steps.get(id, x)!r} shows {self.outputs.get(id)}, not {oracle[id]}"
            if id in self.wrong()
            else f"{id}: {self.steps.get(id, x)!r}"
            for id, x in self.analyst.cells.items()
        ]
        return "\n".join(map(str, [self.log[0], *self.log[-8:], marks, *cells]))


class TrialWithSources(Trial):
    first, later = [*FIRST[:2], *WRITES[:3]], WRITES + READS
    actions = ACTIONS | {"replace the file": 8, "touch": 5, "change the table": 4}

    def __init__(self, analyst, seed):
        self.folder, self.given, self.known = Path(f"{seed}").absolute(), 1, {}
        self.folder.mkdir()
        (self.folder / "in.txt").write_text("1")
        self.sql(self.folder, "create table given as select 1 as a")
        self.setup = f"HERE = {str(self.folder)!r}\n{OPEN}"
        super().__init__(analyst, seed)

    def sql(self, folder, statement):
        with closing(sqlite3.connect(folder / "shop.db", isolation_level=None)) as other:
            other.executescript(f"pragma synchronous = off; {statement}")

    def forms_for(self, action):
        return READS if action == "insert" else self.later  # Only a run shows what a cell writes.

    def oracle(self):
        """Run All in a folder of its own, which has only what the notebook does not make."""
        copy, text = self.folder.with_suffix(".copy"), (self.folder / "in.txt").read_text()
        cells = [(id, self.steps.get(id, x)) for id, x in self.analyst.cells.items()]
        cells[0] = "setup", f"HERE = {str(copy)!r}  # {text} {self.given}\n{OPEN}"
        if (key := (*cells, ("close", "con.close()"))) not in self.known:
            shutil.rmtree(copy, ignore_errors=True)
            copy.mkdir()
            (copy / "in.txt").write_text(text)
            self.sql(copy, f"create table given as select {self.given} as a")
            self.known[key] = run_all(key)
        return self.known[key]

    def act(self, action, at=None):
        if action == "replace the file":
            (self.folder / "in.txt").write_text(str(self.random.randint(1, 9)))
        elif action == "change the table":
            self.given += 1
            self.sql(self.folder, f"update given set a = {self.given}")
        elif action == "touch":
            before = self.analyst.marks
            for file in self.folder.iterdir():
                file.touch()
            assert self.analyst.marks == before, self.story()
        super().act(action, at)


@pytest.fixture(autouse=True)
def helpers(project, monkeypatch):
    (project / "stale_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(project)
    monkeypatch.chdir(project)
    yield
    sys.modules.pop("stale_helpers", None)


def counts_of(analyst, seed, kind=Trial, actions=50):
    trial = kind(analyst, seed)
    for action in trial.random.choices(list(kind.actions), list(kind.actions.values()), k=actions):
        trial.act(action)
    trial.rerun()
    return trial.counts


@pytest.mark.parametrize("seeds", [range(10), pytest.param(range(10, 100), marks=pytest.mark.slow)])
def test_what_run_all_would_change_is_marked_and_a_rerun_mends_it(seeds):
    counts = sum((counts_of(QuickAnalyst(), seed) for seed in seeds), Counter())
    print(f"{len(seeds)} notebooks: {dict(counts)}")
    assert counts["made of steps"] and counts["needless"] < counts["marks"] / 3


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 15), marks=pytest.mark.slow)])
def test_the_same_holds_for_files_and_tables(seeds):
    counts = sum((counts_of(QuickAnalyst(), seed, TrialWithSources) for seed in seeds), Counter())
    print(f"{len(seeds)} notebooks: {dict(counts)}")
    # Any write changes a table, and another program's write marks its whole database.
    assert counts["needless"] < counts["marks"] / 2


@pytest.mark.slow
def test_the_same_holds_in_a_real_kernel_with_real_turns(api, start):
    trials = (counts_of(Analyst(start(f"{seed}.ipynb"), api), seed) for seed in (100, 101))
    counts = sum(trials, Counter())
    counts_of(Analyst(start("102.ipynb"), api), 102, TrialWithSources, 30)
    print(f"2 notebooks: {dict(counts)}")
    assert counts["made of steps"] and counts["needless"] < counts["marks"] / 3
