"""What the model sees of the notebook, and what it does without our extension."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell

from tests.sidebar.page import Page, cells_of, page_cell
from tests.standin import call, say

TOOLS = call("tool_search", {"query": "read_cell edit_cell insert_cell run_cell write_file"})
PROMPT = page_cell("ask", "%%agent --fresh\nLook.")


def ask(api, kernel, *script):
    api.script(*script, say("Seen."))
    kernel.run(PROMPT["source"], id="ask")
    return next(x for x in reversed(api.requests) if x.source == "agent")


def test_the_outline_follows_the_screen_and_is_sent_as_changes(api, kernel, stored, request):
    kernel.run("rate = 2", id="rate")
    kernel.run("1 / 0", id="broken", fails=True)
    cells = [page_cell("title", "Intro\n# Sales", type="markdown"), *cells_of(kernel)]
    below = [page_cell("later", "wage_of_x = 51000"), page_cell("hidden", "hush", ["ctx-private"])]
    page = Page(kernel)
    request.addfinalizer(page.close)
    page.show([*cells, page_cell("draft", "total = rate *"), PROMPT, *below])
    first = ask(api, kernel)
    lines = first.text.split("top to bottom:\n")[1].splitlines()[:7]
    assert [line.split(" ", 1)[1] for line in lines] == [
        "markdown run-1: # Sales",
        "In[1] run-2: rate = 2",
        "In[2] run-3 (failed): 1 / 0",
        "In[ ] (not run): total = rate *",
        "In[ ]: the prompt of turn-1 ← this prompt",
        "In[ ] (not run): wage_of_x = 51000",
        "In[ ]: private",
    ]
    assert "has not run)\n<source>\ntotal = rate *" in first.text

    cells[1] = page_cell("rate", "rate = 3")
    page.show([*cells, PROMPT, *below])
    second = ask(api, kernel)
    news = second.text.removeprefix(first.text)
    assert "(edited since it ran): rate = 3" in news and f"- {lines[3].split()[0]}" in news
    assert "Sales" not in news and second.usage["cache_read_input_tokens"]

    page.show([*cells, PROMPT, page_cell("later", "wage_of_x = 51000", ["ctx-private"])])
    last = ask(api, kernel)
    assert "wage_of" not in last.text + stored() and "# Sales" in last.text


def test_two_thousand_cells_take_their_share_and_the_nearest_are_there(api, start):
    kernel = start(budget_tokens=32_000)
    cells = [new_code_cell(f"step_{n} = {n}", id=f"c{n}") for n in range(2000)]
    cells[100] = new_markdown_cell("## Cleaning", id="heading")
    cells[1500] = new_code_cell(PROMPT["source"], id="ask")
    nbformat.write(nbformat.v4.new_notebook(cells=cells), kernel.notebook)
    outline = ask(api, kernel).text.split("top to bottom:\n")[1].split("</notebook>")[0]
    assert len(outline) < 32_000 * 0.04 * 4
    for line in ("… 100 more cells", "## Cleaning", "step_1499", "step_1501"):
        assert line in outline


def test_mentions_attach_a_variable_a_cell_and_a_file(api, kernel, project, sent):
    (project / "read me.txt").write_text("From the file.")
    (project.parent / "outside.txt").write_text("Not yours.")
    kernel.run("rows = list(range(40, 90))")
    kernel.run("secret = 'hush'  # ctx: private")
    api.script(say("Seen."))
    prompt = '@rows, @In[1] @"read me.txt" @secret @In[2] @../outside.txt a@rows.com @bob @rows[1]'
    shown, text = kernel.run(f"%agent {prompt}").text, api.requests[-1].text
    assert "length 50: [40, 41" in text and "From the file." in text and "@In[1]\ncell-" in text
    assert "hush" not in text and "Not yours" not in text and shown.count("was not attached") == 3


def test_tab_completes_a_mention_and_code_as_before(kernel, project):
    (project / "data").mkdir()
    (project / "data/sales.csv").touch()
    kernel.run("revenue = 1")

    def matches(code):
        reply = kernel.client.complete(code, reply=True)["content"]
        return [code[: reply["cursor_start"]] + match for match in reply["matches"]]

    assert matches("%%agent\nWhy is @rev") == ["%%agent\nWhy is @revenue"]
    assert matches("%agent Read @data/") == ["%agent Read @data/sales.csv"]
    assert matches("%agent Fix @In[") == ["%agent Fix @In[1]"]
    assert matches("x = reven") == ["x = revenue"]


def test_without_the_extension_an_edit_is_only_proposed(api, kernel, project):
    kernel.run("total = missing", fails=True)
    kernel.save()
    saved = kernel.notebook.read_bytes()
    edit = call("edit_cell", {"cell": "In[1]", "source": "total = 1"})
    write = call("write_file", {"path": "new.ipynb", "content": "x"})
    text = ask(api, kernel, TOOLS, edit, call("read_cell", {"cell": "[9]"}), write).text
    assert "for you to paste\ntotal = 1" in kernel.cells["ask"].text
    assert "Nothing was changed" in text and "No cell goes by '[9]'" in text
    assert kernel.notebook.read_bytes() == saved and not (project / "new.ipynb").exists()
