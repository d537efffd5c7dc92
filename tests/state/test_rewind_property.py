"""After a rewind, nothing differs from before that was not named. The oracle is independent."""

import contextlib
import os
import random
import signal
import sys

import numpy as np
import pandas as pd
import pytest

from ctx_kernel.kernel.interrupts import deferred
from ctx_kernel.kernel.snapshots import tables
from tests.state.conftest import Steps
from tests.state.oracle import described
from tests.state.zoo import GROUPS, HELPERS, IMPORTS

pytestmark = pytest.mark.filterwarnings("ignore")
SEEDS = int(os.environ.get("CTX_REWIND_SEEDS", 40))


@pytest.fixture(autouse=True)
def own_helpers(tmp_path, monkeypatch):
    (tmp_path / "own_helpers.py").write_text(HELPERS)
    monkeypatch.syspath_prepend(tmp_path)
    with pd.option_context("display.max_rows", 60):
        yield
    del sys.modules["own_helpers"]


def steps_with(*groups):
    sys.modules.pop("own_helpers", None)
    steps = Steps()
    steps.cell(IMPORTS + "".join(group.setup for group in groups))
    return steps


def lines(text):
    return text.strip().splitlines()


def state(steps):
    found = {name: described(x) for name, x in steps.names.items() if not name.startswith("__")}
    seeded = described(np.random.get_state()[1][:4])
    return found | {"NumPy's random state": seeded, "pandas' options": pd.options.display.max_rows}


def differing(before, after):
    return {name for name in before | after if before.get(name) != after.get(name)}


@contextlib.contextmanager
def interrupted_after(calls):
    """Send a real SIGINT at a moment that the seed decides. Yield how many calls were made."""
    made = [0]

    def count(*_):
        made[0] += 1
        if made[0] == calls:
            signal.raise_signal(signal.SIGINT)

    with contextlib.suppress(KeyboardInterrupt):
        sys.setprofile(count)
        try:
            yield made
        finally:
            sys.setprofile(None)


@pytest.mark.parametrize("name", GROUPS)
def test_each_change_is_seen_and_taken_back(name, any_size):
    group = GROUPS[name]
    for code in lines(group.changes):
        steps = steps_with(group)
        before = state(steps)
        told = steps.step(code)
        changed, delta = differing(before, state(steps)), steps.history.deltas[-1]
        assert changed and not steps.error, code
        assert changed <= {*told, *delta.lost, *(x.name for x in delta.settings)}, code
        assert steps.asks() == [], code
        lost = steps.undo()[1].keys()
        assert differing(before, state(steps)) <= lost <= set(group.unrestorable), code


@pytest.mark.parametrize("name", GROUPS)
def test_a_read_has_no_line_and_no_caveat(name):
    for code in lines(GROUPS[name].reads):
        steps = steps_with(GROUPS[name])
        assert (steps.step(code), steps.error, steps.history.size) == ({}, None, 0), code
        assert steps.undo()[1] == {}, code


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_steps_with_interrupts(seed, monkeypatch):
    if seed % 2:
        monkeypatch.setattr(tables, "SMALL_BYTES", 0)
    chance = random.Random(seed)
    groups = chance.sample(list(GROUPS.values()), 2)
    steps, choices = steps_with(*groups), [x for group in groups for x in lines(group.changes)]
    before, calls = state(steps), 5000
    for _ in range(chance.randint(1, 5)):
        code = "\n".join(chance.sample(choices, chance.randint(1, 3)))
        with interrupted_after(chance.randrange(1, 2 * calls)) as made:
            steps.step(code)
        calls = max(made[0], 1000)
    after, deltas, results = state(steps), steps.history.deltas, []
    assert steps.asks() == []
    with interrupted_after(chance.randrange(1, 4 * calls)), deferred():
        results.append(steps.undo(len(deltas)))
    inverse, lost = results[0] if results else steps.undo(len(deltas))
    unrestorable = {name for group in groups for name in group.unrestorable}
    assert differing(before, state(steps)) <= lost.keys() <= unrestorable
    lost |= steps.history.undo([inverse])[2]
    assert differing(after, state(steps)) <= lost.keys() <= unrestorable


@pytest.mark.parametrize("seed", range(SEEDS))
def test_what_the_user_did_is_not_removed_unasked(seed):
    chance = random.Random(seed)
    group = chance.choice([x for name, x in GROUPS.items() if name != "handles"])
    steps, (first, users, last) = steps_with(group), chance.sample(lines(group.changes), 3)
    steps.step(first)
    before = state(steps)
    with contextlib.suppress(Exception):
        steps.cell(users)
    after = state(steps)
    steps.step(last if seed % 2 else "")
    if not steps.asks():
        lost = steps.undo(2)[1]
        assert differing(before, after) & differing(after, state(steps)) <= lost.keys()
