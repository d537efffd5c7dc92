import signal

import pytest

from ctx_kernel.kernel.snapshots import tables
from ctx_kernel.kernel.snapshots.stack import Snapshots
from tests.notebook.conftest import ask, new_notebook  # noqa: F401
from tests.standin import python, say

TABLE = "import pandas as pd\ndf = pd.DataFrame({'age': [1, 1, 2, 3], 'pay': [5.0, 6, None, 8]})"


class Steps:
    """A namespace whose steps are watched, with no kernel around it."""

    def __init__(self, cap_mb=1024):
        self.names, self.error = {"__name__": "__main__"}, None
        self.history = Snapshots(self.names, self._visible, lambda: cap_mb)
        self.cell(
            "import collections, dataclasses, random, numpy as np, pandas as pd, polars as pl"
        )

    def cell(self, code):
        exec(code, self.names)

    def step(self, code):
        """What it changed, by name."""
        with self.history.watching(code) as changes:
            deferring = signal.getsignal(signal.SIGINT)
            try:
                signal.signal(signal.SIGINT, signal.default_int_handler)  # as the executor does
                self.cell(code)
            except Exception as error:
                self.error = error.with_traceback(None)
            finally:
                signal.signal(signal.SIGINT, deferring)
        return {each.name: each.what for each in changes}

    def undo(self, count=1):
        """Returns the delta that undoes this, and what was not restored."""
        deltas, self.history.deltas = self.history.deltas[-count:], self.history.deltas[:-count]
        inverse, _, lost = self.history.undo(deltas)
        return inverse, lost

    def asks(self):
        """The names that a rewind of every step would ask about."""
        return self.history.changed_since(self.history.deltas)

    def _visible(self):
        return {name: x for name, x in self.names.items() if not name.startswith("__")}


@pytest.fixture
def steps():
    return Steps()


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """A large table is shared where a small one is copied."""
    if request.param == "large":
        monkeypatch.setattr(tables, "SMALL_BYTES", 0)


@pytest.fixture
def turn(api):
    """Have the agent take these steps in one turn."""

    def turn(kernel, *steps, answer="Done.", **options):
        api.script(*(python(x) if isinstance(x, str) else x for x in steps), say(answer))
        return kernel.run(f"%%agent\nTask {options.get('id', '')}.", **options)

    return turn


def run_all(start, kernel, **settings):
    """Save, restart, and run every cell in order."""
    kernel.save()
    kernel.kill()
    again = start(**settings)
    for cell in kernel.cells.values():
        again.run(cell.source, id=cell.id, fails=None)
    return again
