"""Two browsers on one shared notebook.

It runs only when named, in an environment that also has jupyter-collaboration. That extension
changes how every notebook is saved, so the other tests are better off without it.
"""

from playwright.sync_api import expect

from tests.sidebar.lab import Lab
from tests.standin import call, say


def test_an_edit_is_made_once_and_both_see_it(lab, shared_lab, api, project):
    lab.open(project / "a.ipynb", "print(missing)", "%agent Mend it, and add a cell.")
    other = Lab(lab.page.context.browser.new_page(), shared_lab[0])
    other.open(project / "a.ipynb")
    lab.run(0)
    expect(other.cell(0)).to_contain_text("NameError")  # so the notebook really is shared
    api.script(
        call("tool_search", {"query": "edit_cell insert_cell"}),
        call("edit_cell", {"cell": "In[1]", "source": "print(6 * 7)"}),
        call("insert_cell", {"source": "added = 1"}),
        say("Mended."),
    )
    lab.start(1)
    lab.answer("Yes")
    other.answer("Accept and run")
    expect(lab.question).to_contain_text("+added = 1")
    lab.answer("Accept")
    for each in (lab, other):
        expect(each.cell(1)).to_contain_text("Mended.")
        assert each.sources() == ["print(6 * 7)", "%agent Mend it, and add a cell.", "added = 1"]
        assert [output["text"] for output in each.cells()[0]["outputs"]] == ["42\n"]
