"""Work that is left undone until it is needed. benchmarks/latency.py has what that saves."""

import base64
import gc
import io
import json
import subprocess
import sys

import nbformat
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from nbformat import v3, v4
from PIL import Image

from ctx_kernel.importing import collector_paused
from ctx_kernel.notebook import files
from ctx_kernel.outputs import pictures
from ctx_kernel.plugins.variables import probe
from memdir import MemoryDir
from memdir.catalog import Catalog
from tests.ladder.desk import Desk
from tests.standin import python, say

FIRST_PROMPT = """
import sys
from IPython import InteractiveShell
shell = InteractiveShell.instance()
shell.run_cell("%load_ext ctx_kernel")
shell.run_cell("%agent Are the amounts right?", store_history=True).raise_error()
print(*sys.modules, shell.user_ns["total"])
"""


def test_a_first_prompt_imports_neither_jsonschema_nor_nbformat(api, project, environment):
    nbformat.write(v4.new_notebook(cells=[v4.new_markdown_cell("# Sales")]), project / "a.ipynb")
    MemoryDir(project / "agent-memory").add("The amounts are in cents.")
    api.script(python("total = 6 * 7"), say("Yes."))
    environment |= {"CTX_KERNEL_NOTEBOOK": str(project / "a.ipynb")}
    command = [sys.executable, "-c", FIRST_PROMPT]
    printed = subprocess.check_output(command, cwd=project, env=environment, text=True).split()
    assert printed[-1] == "42" and {"jsonschema", "nbformat"}.isdisjoint(printed)
    assert api.requests[0].source == "recall" and "# Sales" in api.requests[1].text


@pytest.mark.parametrize("was_on", [True, False])
def test_an_import_leaves_the_collector_as_the_user_had_it(was_on):
    (gc.enable if was_on else gc.disable)()
    gc.freeze()
    try:
        with pytest.raises(KeyboardInterrupt), collector_paused():
            raise KeyboardInterrupt
        assert gc.isenabled() == was_on and gc.get_freeze_count() > 1000
    finally:
        gc.unfreeze()
        gc.enable()


def test_a_notebook_is_read_as_nbformat_reads_it(tmp_path):
    data = {"text/html": "<b>\nx</b>", "application/json": ["a\n", "b"], "application/x+json": []}
    outputs = [v4.new_output("stream", text="1\n2\n"), v4.new_output("display_data", data)]
    picture = {"a.svg": {"image/svg+xml": "<svg>\n</svg>"}}
    cells = [v4.new_code_cell("a\nb", outputs=outputs)]
    cells.append(v4.new_markdown_cell("é\n![](attachment:a.svg)", attachments=picture))
    nbformat.write(v4.new_notebook(cells=cells), path := tmp_path / "a.ipynb")
    assert files.read_json(path) == (nbformat.read(path, 4), True)

    old = v3.new_notebook(worksheets=[v3.new_worksheet(cells=[v3.new_code_cell("a\nb")])])
    path.write_text(json.dumps(old))
    assert [(cell.source, cell.id) for cell in files.saved_cells(path)] == [("a\nb", "")]


def image(size, format):
    Image.new("RGB", size, "teal").save(file := io.BytesIO(), format)
    return file.getvalue()


def show(desk, *images):
    bundles = ({"image/png": base64.b64encode(each).decode()} for each in images)
    displays = [{"output_type": "display_data", "data": data} for data in bundles]
    return desk.session.record_run("user", "cell", "show()", displays)


def test_only_the_images_that_are_sent_are_scaled(api, tmp_path, monkeypatch):
    scaled, scale = [], pictures.scaled_png
    monkeypatch.setattr(pictures, "scaled_png", lambda data: scaled.append(1) or scale(data))
    with Desk(api, tmp_path) as desk:
        whole = [image((2000, 500), "JPEG"), *[image((20, 20), "PNG")] * 19]
        run = show(desk, *whole, whole[0][:-900], whole[1][:-20])
        assert (len(run.images), run.unseen, len(scaled)) == (20, 2, 0)
        api.script(say("Seen."))
        desk.ask("Look.")
        assert len(scaled) == 6
        first, store = run.images[0], desk.session.store
        sent = Image.open(io.BytesIO(base64.b64decode(store.image_base64(first["file"]))))
        assert sent.format == "PNG" and sent.size == (first["width"], first["height"]) == (
            1000,
            250,
        )
        store.erase(run.id)
        assert list(desk.session.folder.outputs.iterdir()) == []


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_large_table_marks_the_figures_that_are_of_a_sample(make, monkeypatch):
    monkeypatch.setattr(probe, "_MOST_VALUES", 20_000)
    monkeypatch.setattr(probe, "_SAMPLE_ROWS", 1000)
    rows = np.arange(10_000)
    columns = {"n": rows, "hour": rows % 10, "rare": [None] * 9999 + ["x"]}
    text = probe.report(table := make(columns), [])
    assert "A figure marked ~ is of 1,000 random rows only" in text
    assert "missing 0, ~distinct 1000, min 0, max 9999, mean 4999.5, ~median" in text
    assert "~distinct 10," in text  # every tenth row would show one
    assert "missing 9,999, distinct 1, commonest 'x' (1)" in text
    assert text == probe.report(table, []) and "~" not in probe.report(table, ["n"])


def test_reads_in_a_row_look_at_the_memories_once_but_miss_no_write(tmp_path, monkeypatch):
    store, looks, refresh = MemoryDir(tmp_path, author="Ana"), [], Catalog.refresh
    store.add("Amounts are in cents.")
    monkeypatch.setattr(Catalog, "refresh", lambda self: looks.append(1) or refresh(self))
    with store.looking_once():
        assert store.search("cents") and store.index().text and not store.disputes()
        assert len(looks) == 1
        store.add("Refunds are negative.")
        assert store.search("refunds")
    with store.looking_once():
        (tmp_path / "late.md").write_text("Stores close at six.")
    assert store.search("stores")
