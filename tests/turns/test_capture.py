"""The user's cells reach the model as tool results."""

import base64
import io
import json
import subprocess
import sys

import nbformat
import pytest
from PIL import Image

from tests.kernels import wait_until
from tests.standin import say

# Each prints a word that its source does not hold.
KINDS = {
    "print": ("print('std' + 'out')", "stdout"),
    "stderr": ("import sys; print('std' + 'err', file=sys.stderr)", "stderr"),
    "result": ("6 * 7007", "42042"),
    "display": ("display('sho' + 'wn')", "shown"),
    "descriptor": ("import os, time; os.write(1, b'by ' + b'fd'); time.sleep(0.5)", "by fd"),
    "shell": ("!echo $((1111 * 3))", "3333"),
    "help": ("len?", "Return the number of items"),
    "await": ("import asyncio; await asyncio.sleep(0); print('awa' + 'ited')", "awaited"),
    "thread": (
        "import threading; t = threading.Thread(target=print, args=['thr' + 'ead says'])\n"
        "t.start(); t.join()",
        "thread says",
    ),
    "fork": (
        "import multiprocessing as m, time\n"
        "p = m.get_context('fork').Process(target=print, args=['chi' + 'ld says'])\n"
        "p.start(); p.join(); time.sleep(0.5)",
        "child says",
    ),
    "widget": (
        "import ipywidgets\nwith ipywidgets.Output(): print('in a ' + 'widget')",
        "in a widget",
    ),
    "markdown": ("from IPython.display import Markdown; Markdown('**bo' + 'ld**')", "**bold**"),
}


def images_in(request):
    blocks = (part for m in request.seen for b in m["content"] for part in b.get("content", []))
    found = (block["source"]["data"] for block in blocks if block["type"] == "image")
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in found]


def test_every_kind_of_output_is_seen(kernel, sent):
    for source, _ in KINDS.values():
        kernel.run(source)
    kernel.run("1 / 0", fails=True)
    text = sent(kernel).text
    assert [kind for kind, (_, word) in KINDS.items() if word not in text] == []
    assert "ZeroDivisionError: division by zero" in text
    assert "\x1b" not in text


def test_the_user_sees_the_same_with_and_without_us(start):
    cells = ["print(1); display([2]); 3", "import pandas; pandas.Series([1]).to_frame()", "_"]
    plain, ours = start(load=False), start()
    assert [ours.run(cell).outputs for cell in cells] == [plain.run(cell).outputs for cell in cells]


def test_cells_arrive_as_results_of_read_output(kernel, sent):
    kernel.run("print('one')")
    kernel.run("print('two')")
    intro, calls, results, acknowledgement, prompt = sent(kernel, "And?").seen
    assert [(c["name"], c["input"]) for c in calls["content"]] == [
        ("read_output", {"id": "run-1"}),
        ("read_output", {"id": "run-2"}),
    ]
    assert [block["type"] for block in results["content"]] == ["tool_result"] * 2
    assert (intro["role"], acknowledgement["role"]) == ("user", "assistant")
    assert prompt["content"][-1]["text"] == "And?"


def test_only_what_stays_on_screen_is_sent(kernel, sent):
    kernel.run("for n in range(101): print(f'\\r\\x1b[32mdone {n}%\\x1b[0m', end='', flush=True)")
    kernel.run(
        "from IPython.display import clear_output\n"
        "for n in range(3): clear_output(wait=True); print('frame', n)"
    )
    kernel.run("handle = display('ol' + 'd state', display_id=True)")
    kernel.run("handle.update('ne' + 'w state')")
    text = sent(kernel).text
    assert all(kept in text for kept in ("done 100%", "frame 2", "new state"))
    assert not any(gone in text for gone in ("done 99%", "frame 1", "old state"))


def test_html_is_sent_only_when_it_says_more_and_then_as_text(kernel, sent):
    kernel.run("import pandas as pd; pd.DataFrame({'city': ['Zürich']})")
    kernel.run("pd.DataFrame({'a': ['only'], 'b': ['markup']}).style")
    text = sent(kernel).text
    assert "0  Zürich" in text
    assert "only | markup" in text
    assert "<td" not in text and "<style" not in text


def test_plots_are_sent_as_scaled_images_even_from_a_failed_cell(kernel, sent):
    kernel.run(
        "import matplotlib.pyplot as plt\n"
        "plt.figure(figsize=(30, 10)); plt.plot([1, 2]); plt.show(); 1 / 0",
        fails=True,
    )
    [image] = images_in(sent(kernel))
    assert image.width == 1000


def test_a_rerun_supersedes(kernel, sent):
    kernel.run("print(100 + 1)", id="a")
    kernel.run("print(200 + 2)", id="a")
    first = sent(kernel).text
    assert "202" in first and "101" not in first
    kernel.run("print(200 + 2)", id="a")
    assert "run-3 replaces run-2, with the same source and output" in sent(kernel).text
    kernel.run("print(300 + 3)", id="a")
    assert "run-4 (a cell that the user ran) replaces run-3" in sent(kernel).text


def test_a_deleted_cell_is_not_sent(kernel, sent):
    kernel.run("print('regretted')", id="a")
    kernel.run("pass", deleted=["a"])
    assert "regretted" not in sent(kernel).text


def test_a_backlog_fits_newest_first_and_lists_the_rest(start, sent):
    kernel = start(budget_tokens=20_000)
    cells = [kernel.send(f"print('cell', {n}, *range(100))") for n in range(1, 301)]
    kernel.finish(cells[-1])
    request = sent(kernel)
    assert request.tokens < 10_000
    assert "cell 300 0 1 2" in request.text
    assert "cell 1 0 1 2" not in request.text
    assert "There is no room to show run-1 to run-2" in request.text


def test_markdown_and_earlier_cells_come_from_the_saved_notebook(start, sent):
    kernel = start(load=False)
    kernel.run("print('before ' + 'loading')")
    kernel.save(nbformat.v4.new_markdown_cell("Amounts are in cents."))
    kernel.run("%load_ext ctx_kernel\nprint('with the ' + 'load')")
    text = sent(kernel).text
    assert "a Markdown cell)\n<source>\nAmounts are in cents." in text
    assert "run-2 (from the saved notebook" in text
    assert "before loading" in text and "with the load" in text
    assert sent(kernel).text.count("<source>\nAmounts are in cents.") == 1


@pytest.mark.parametrize("saved_as", [lambda t: "\ufeff" + t.replace("\n", "\r\n"), lambda t: "{"])
def test_a_notebook_with_a_bom_is_read_and_a_broken_one_is_named(kernel, api, saved_as):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell("Café")])
    text = saved_as(json.dumps(notebook, indent=1, ensure_ascii=False))
    kernel.notebook.write_bytes(text.encode())
    api.script(say("Yes."))
    shown = kernel.run("%agent Ready?").text
    assert ("Café" in api.requests[0].text) == (text != "{")
    assert ("cannot be read as a notebook" in shown) == (text == "{")


def test_output_that_comes_after_its_cell_has_ended_is_seen(kernel, sent, project):
    kernel.run(
        "import threading, pathlib\n"
        "def late(): print('la' + 'te word', flush=True); pathlib.Path('done').touch()\n"
        "threading.Timer(0.2, late).start()"
    )
    wait_until((project / "done").exists)
    assert "late word" in sent(kernel).text


def test_loading_imports_nothing_heavy():
    # The observer is part of the cost, since it watches the rest of the cell that loads us.
    modules = "ctx_kernel.frontend.extension, ctx_kernel.kernel.observer"
    probe = f"import sys, {modules}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert {"anthropic", "jsonschema", "nbformat", "PIL"}.isdisjoint(loaded)
    assert {"ctx_kernel.workspace", "ctx_kernel.journal.records"}.isdisjoint(loaded)


def test_loading_can_be_repeated_and_undone(kernel):
    kernel.run("%reload_ext ctx_kernel")
    kernel.run("%context")
    kernel.run("%unload_ext ctx_kernel")
    assert "not found" in kernel.run("%context", fails=True).text


def test_nothing_is_written_until_the_agent_is_used(kernel, project):
    kernel.run("print('x' * 100_000)")
    assert list(project.iterdir()) == []


def test_a_widget_clears_nothing_but_its_own_output(kernel, sent):
    kernel.run(
        "import ipywidgets as w\nprint('accuracy', 0.9 + 0.03)\n"
        "@w.interact(n=(1, 3))\ndef show(n): print('slider at', n)"
    )
    kernel.run(
        "left, right = w.Output(), w.Output()\n"
        "with left: print('sta' + 'le')\n"
        "with right: print('neigh' + 'bour')\n"
        "left.clear_output()\nleft.append_stdout('appen' + 'ded')\nprint('after' + 'wards')"
    )
    text = sent(kernel).text
    kept = ("accuracy 0.93", "slider at 2", "neighbour", "appended", "afterwards")
    assert [words for words in kept if words not in text] == []
    assert "stale" not in text.partition("left, right")[2]


def test_a_picture_attached_to_a_markdown_cell_is_sent(kernel, sent):
    Image.new("RGB", (30, 20)).save(file := io.BytesIO(), "PNG")
    attachments = {"a.png": {"image/png": base64.b64encode(file.getvalue()).decode()}}
    kernel.save(nbformat.v4.new_markdown_cell("![](attachment:a.png)", attachments=attachments))
    assert [image.size for image in images_in(sent(kernel))] == [(30, 20)]
