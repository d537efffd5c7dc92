import pytest

from tests.notebook.front_ends import Cell, Notebook
from tests.standin import say
from tests.subagents.helpers import last


@pytest.fixture
def new_notebook(project, environment):
    """Make a notebook of these sources, yet to be opened."""
    notebooks = []

    def new_notebook(*sources, name="analysis.ipynb"):
        notebooks.append(Notebook(project / name, environment, [Cell(x) for x in sources]))
        return notebooks[-1]

    yield new_notebook
    for notebook in notebooks:
        notebook.close()


@pytest.fixture
def ask(api):
    """Ask in a new cell, and return the text of the last request. `replies` come first."""

    def ask(notebook, *replies):
        api.script(*replies, say("Noted."))
        notebook.enter(f"%%agent\nWhat do you see in these {len(notebook.cells)} cells?")
        return last(api, "agent").text

    return ask
