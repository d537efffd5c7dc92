"""Magics are read as IPython reads them, wherever a cell is judged or exported."""

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from nbformat.v4 import new_code_cell

from ctx_kernel.errors import CtxError
from ctx_kernel.export.script import script_of
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.plugins.cells.tools import _checked
from ctx_kernel.plugins.findings.saved import pieces_of
from ctx_kernel.python import magics
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.python.source import parsed
from ctx_kernel.replay.plain import without_our_lines


def test_each_magic_has_its_name_line_body_and_place():
    found = magics.magics_in("\n%%capture out\n%env A=\\\n1\nif x:\n    %agent Why?")
    assert [(x.name, x.line, list(x.rows), x.indent) for x in found] == [
        ("capture", "out", [1, 2, 3, 4, 5], ""),
        ("env", "A= 1", [2, 3], ""),
        ("agent", "Why?", [5], "    "),
    ]
    assert found[0].body.startswith("%env") and found[1].body is None


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_statements_keep_their_line_numbers(end):
    lines = ["", "%%time", "", "!echo \\", "  it's", "a = '\f'", "a?", "%time b = a", "c = !ls"]
    assignments = [x for x in parsed(end.join(lines)).body if hasattr(x, "targets")]
    assert {x.targets[0].id: x.lineno for x in assignments} == {"a": 6, "b": 8, "c": 9}


@pytest.mark.parametrize(
    ("source", "reads", "binds"),
    [
        ("%%capture\n%%time\ny = f(x)", "fx", "y"),
        ("y = %time f(x)", "fx", "y"),
        ("%timeit -n 3 f(x)\ny = x", "x", "y"),
        ("y = (x\n% n)\n%pwd", "xn", "y"),
        ("%env y = x", "", ""),
        ("%%writefile a.py\ny = x", "", ""),
        ("!echo '''\ny = x\n!echo '''", "x", "y"),
    ],
)
def test_only_code_that_runs_in_the_kernel_counts(source, reads, binds):
    flow = flow_of(source)
    assert (flow.reads, flow.binds) == (set(reads), set(binds))


@pytest.mark.parametrize(
    "source",
    [
        'usage = """\n%agent Why?\n%memory list\n%config CtxKernel.model = "m"\n"""',
        "%%writefile notes.txt\n%agent Why?\n%context",
        "left = (total\n%memory\n)",
        "'''\nget_ipython().run_line_magic('agent', 'Why?')\nimport ctx_kernel\n'''",
    ],
)
def test_what_only_looks_like_our_magic_is_left_alone(source):
    assert not Cell(source).calls_agent
    assert list(pieces_of(Cell(source))) == [source]
    assert without_our_lines(source) == _checked(source) == source
    lines = f"{source}\n".splitlines(keepends=True)
    assert magics.keep_prompts_literal(lines) == lines


@pytest.mark.parametrize("above", ["# '''", "quotes = \"'''\"", "%agent What is '''?"])
def test_quotes_that_open_no_string_hide_no_magic(above):
    assert list(pieces_of(Cell(f"{above}\n%agent Why?")))[-2].text == "Why?"
    assert without_our_lines(f"{above}\n%context\nimport ctx_kernel") == above


@pytest.mark.parametrize("above", ["f(", "'''", "if x:\n    a\n  b", "1 +"])
def test_a_cell_with_a_syntax_error_still_shows_its_prompts_and_settings(above):
    assert Cell(f"{above}\n%agent Why?").calls_agent
    assert Cell(f"{above}\n%%agent\nWhy?").calls_agent
    with pytest.raises(CtxError):
        _checked(f"{above}\n%config CtxKernel.approval = 'auto'")


@pytest.mark.parametrize(
    "source",
    [
        "%config  CtxKernel.approval = 'auto'",
        "%config \\\nCtxKernel.approval = 'auto'",
        ">>> %rewind 1",
        "%time %memory forget a",
        "answer = %agent Go on",
        "%%capture\n%context",
    ],
)
def test_the_agent_may_not_write_our_magics_however_they_are_spelt(source):
    with pytest.raises(CtxError):
        _checked(source)


@pytest.mark.parametrize(
    ("source", "is_only_ours", "is_one_prompt", "is_setup"),
    [
        ("# note\n%%agent\nimport it?", True, True, False),
        ("%agent One\n%agent Two", True, False, False),
        ("%load_ext ctx_kernel\n%%agent\nIt's misplaced", True, False, False),
        ("%config CtxKernel.model = \\\n  'm'", True, False, True),
        ("import os\n%matplotlib inline", False, False, True),
        ("bill = %context", False, False, False),
    ],
)
def test_what_kind_of_cell_it_is(source, is_only_ours, is_one_prompt, is_setup):
    cell = Cell(source)
    assert cell.is_only_ours == is_only_ours
    assert (cell.is_one_prompt, cell.is_setup) == (is_one_prompt, is_setup)


def test_exports_drop_a_whole_magic_and_change_no_string():
    assert without_our_lines("if x:\n  %config CtxKernel.model = \\\n 'm'") == "if x:\n  pass"
    names = {}
    exec(script_of([new_code_cell("tip = '''\n%matplotlib inline'''")], print), names)
    assert names["tip"] == "\n%matplotlib inline"


def test_plain_python_is_not_transformed(monkeypatch):
    monkeypatch.setattr(magics, "_read", lambda source: pytest.fail("It was transformed."))
    assert not Cell("x = (").is_only_ours and parsed("x = 1").body


PARTS = ["%", "%%", "!", "?", "time ", "agent ", "x", " = ", "(", "'''", "'", "\\", "\n", "\r"]
PARTS += [" ", "\f", "\0", "#", ">>> ", "/", ",", "get_ipython()", ".magic('a')", "\ud800"]


@example(">>> # note\n>>> %%agent Why")
@given(st.lists(st.sampled_from(PARTS), max_size=14).map("".join))
def test_any_source_is_read_within_its_own_lines(source):
    count = len(magics.lines_of(source))
    assert all(0 <= x.rows.start < x.rows.stop <= count for x in magics.magics_in(source))
    assert all(x.lineno <= count for x in parsed(source).body)
