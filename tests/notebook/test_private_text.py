"""Which cells are private: by a mark in any spelling, or by the text that they were given."""

import pytest

from ctx_kernel.digest import digest
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook

MARK = "# ctx: private\n"
LOAD, SHOW = "pay = read('pay.csv')", "pay.head(n=rows)"
MARKS = [
    *("# ctx-private", "# ctx private", "#\xa0ctx:\xa0private", "## CTX_Private", "#ctx：private"),
    *("-- ctx: private", "// ctx: private", "/* ctx: private */", "% ctx: private", "ctx: private"),
    *("<!-- ctx private -->", "[//]: # (ctx: private)", "# ctx: private, as it has names"),
]


@pytest.mark.parametrize("mark", MARKS)
def test_a_mark_counts_in_any_spelling(mark):
    cell = Cell(f"%%sql\n{mark}\nselect 1")
    assert cell.is_private and "ctx" not in cell.text.lower() and "select 1" in cell.text


@pytest.mark.parametrize("source", ["ctx.private = 1", "# ctx: privately", "tag = 'ctx-private'"])
def test_other_text_is_no_mark(source):
    assert not Cell(source).is_private


def test_fingerprints_are_those_that_sessions_have_stored():
    assert Cell(f"{MARK}x = 1").fingerprint == digest("x = 1")
    assert Cell("# ctx-private\nx = 1").fingerprint == digest("# ctx-private\nx = 1")


def locks(notebook, **sources):
    """Save cells with these ids and sources, and return the ids of the private ones."""
    notebook.take_file([Cell(source, id) for id, source in sources.items()])
    return "".join(id for id in sources if notebook.is_private(notebook.key_of(id)))


@pytest.fixture(params=["at once", "after a restart"])
def notebook(request):
    notebook = Notebook()
    assert locks(notebook, a="rows = 5", b=f"{MARK}{LOAD}\n{SHOW}") == "b"
    return notebook if request.param == "at once" else Notebook(notebook.stored())


@pytest.mark.parametrize(
    "cells, private",
    [
        ({"m": f"rows = 5\n\n{LOAD}\n{SHOW}"}, "m"),
        ({"a": "rows = 5", "u": f"{MARK}{LOAD}", "b": SHOW}, "ub"),
        ({"a": "rows = 5", "u": MARK, "b": f"{LOAD}\n{SHOW}"}, "ub"),
        ({"a": f"rows = 5\nif rows:\n    {LOAD}"}, "a"),
        ({"a": f"rows = 5\nother = read()\n{SHOW}"}, ""),
        ({"a": "rows = 5", "b": f"{LOAD}\n{SHOW}", "c": LOAD}, ""),
    ],
    ids=["merged", "split", "split at the mark", "pasted", "a common line", "unmarked"],
)
def test_privacy_follows_the_text(cells, private, notebook):
    assert locks(notebook, **cells) == private


def test_undoing_a_paste_opens_the_cell_and_editing_it_does_not(notebook):
    assert locks(notebook, a=f"rows = 5\n{LOAD}") == "a"
    assert locks(notebook, a="rows = 5") == ""
    assert locks(notebook, a="rows = 5", c=LOAD) == "c"
    assert locks(notebook, a="rows = 5", c=LOAD.replace(".csv", ".tsv")) == "c"


def test_marking_and_unmarking_opens_a_cell_that_has_private_text(notebook):
    assert locks(notebook, c=LOAD) == locks(notebook, c=MARK + LOAD) == "c"
    assert locks(notebook, c=LOAD) == ""


def test_a_line_that_an_open_cell_had_first_stays_open():
    assert locks(Notebook(), a=LOAD, b=f"{MARK}{LOAD}\n{SHOW}") == "b"


def test_no_private_text_is_stored(notebook):
    assert "pay" not in repr(notebook.stored())
