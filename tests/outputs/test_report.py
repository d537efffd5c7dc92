"""A report for a reader, and the warnings that every export keeps."""

import json
import re
import shutil

import nbformat
import numpy as np
import pandas as pd
import plotly.express as px
import pytest
from bs4 import BeautifulSoup
from nbconvert import get_exporter
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from ctx_kernel.answers.rendering import with_status
from ctx_kernel.answers.status import Status
from memdir import MemoryDir
from tests.commands import cli  # noqa: F401
from tests.conftest import REPOSITORY, environment_for, quiet_side_jobs
from tests.kernels import Kernel
from tests.outputs.test_marks import png
from tests.standin import StandIn, call, python, say

OUT_OF_DATE = "This answer is out of date"


@pytest.fixture(scope="module")
def analysed(tmp_path_factory):
    """A project in which two questions were asked. Only the second rests on the cell `rate`."""
    folder = tmp_path_factory.mktemp("analysed")
    with StandIn() as api:
        quiet_side_jobs(api)
        api.defaults["recall"] = say("Then the search's own order is used.")
        environment = environment_for(api, tmp_path_factory.mktemp("user") / "home")
        kernel = Kernel(folder / "sales.ipynb", environment | {"CTX_KERNEL_APPROVAL": "ask"})
        try:
            ask_two_questions(kernel, api)
        finally:
            kernel.kill()
    return folder


def ask_two_questions(kernel, api):
    kernel.run("%memory add Revenue is net of VAT.")
    kernel.run("%memory add --private Revenue decides my bonus.")
    kernel.run("import pandas as pd\nsales = pd.DataFrame({'revenue': [1200, 2337]})\n%memory")
    kernel.run("print('Xavier', 'earns', 51234)", id="wage")
    kernel.run("print('rate', 0.125)", id="rate")
    answer = say("It is 3,537 (run-4), or 987,654 <script>alert(1)</script>. Ask Xavier.")
    api.script(
        python("print('decl' + 'ined')"),
        python("print('total', sales.revenue.sum())\nsales", "Adding up."),
        answer,
    )
    kernel.run("%%agent\nWhat is the revenue?", id="first", answers=["y", "use pandas", "y"])
    api.script(say("It is 0.125 (run-3) of that total (run-4)."))
    kernel.run("%context rules add Give rates as fractions.")
    kernel.run("%context rules add Leave out Ayr.", id="rule")
    kernel.run("%%agent\nAnd the rate?", id="second")
    kernel.run("%context rules drop 1")
    kernel.run("%context rules add Use dollars.")
    kernel.save(new_markdown_cell("# Sales\n\nThe *narrative*."))


@pytest.fixture
def notebook(analysed, project):
    shutil.copytree(analysed, project, dirs_exist_ok=True)
    return project / "sales.ipynb"


@pytest.fixture
def report(cli):  # noqa: F811
    def report(notebook, change=None, *options):
        if change:
            written = nbformat.read(notebook, 4)
            change({cell.id: cell for cell in written.cells})
            nbformat.write(written, notebook)
        report.told = cli("export", notebook, "-o", "report.html", *options)
        return BeautifulSoup(notebook.with_name("report.html").read_text("utf-8"), "html.parser")

    return report


def texts(page, selector):
    return [" ".join(each.get_text().split()) for each in page.select(selector)]


def write(project, *cells):
    nbformat.write(new_notebook(cells=list(cells)), project / "a.ipynb")
    return project / "a.ipynb"


def displaying(data):
    return new_code_cell("show()", outputs=[new_output("display_data", data)])


def test_it_has_the_narrative_and_each_answer_with_its_sources(report, notebook):
    page = report(notebook)
    assert texts(page, "title") == ["Sales"] and texts(page, ".narrative em") == ["narrative"]
    assert texts(page, ".asked p") == ["What is the revenue?", "And the rate?"]
    assert texts(page, "#question-2 .answer") == [
        "It is 0.125 (source 2) of that total (source 1)."
    ]
    assert texts(page, "#question-1 #source-1 td") == ["1200", "2337"]
    assert texts(page, "#source-1 pre") == ["total 3537"]
    assert texts(page, "#question-2 #source-2 pre") == ["rate 0.125"]
    assert "sales.revenue.sum()" in texts(page, "#question-1 details")[0]
    assert all(code.find_parent("details", open=False) for code in page.select(".highlight"))


def test_it_lists_shared_memories_and_nothing_private_or_of_ours(report, notebook):
    def as_jupyterlab_saves_a_prompt(cells):
        typed = nbformat.v4.new_output("stream", name="stdout", text="Run this? [y]es  y\n")
        cells["first"].outputs.insert(0, typed)

    page = report(notebook, as_jupyterlab_saves_a_prompt)
    listed = {x.p.get_text(): texts(x, "a") for x in page.select(".definitions li")}
    assert listed == {
        "Revenue is net of VAT.": ["1", "2"],
        "Give rates as fractions.": ["2"],
        "Leave out Ayr.": ["2"],
    }
    unwanted = ["bonus", "Run this?", "tokens", "$", "decl", "run-", "%memory", "%%agent"]
    assert [words for words in unwanted if words in page.body.get_text()] == []
    assert "bonus" not in str(page)


def test_an_instruction_from_a_private_cell_is_not_listed(report, notebook):
    page = report(notebook, lambda cells: cells["rule"].metadata.update(tags=["ctx-private"]))
    assert "Leave out" not in str(page) and "[masked]" not in str(page) and "fractions" in str(page)


def test_a_memory_that_was_changed_since_is_not_passed_off_as_what_applied(report, notebook):
    [file] = notebook.parent.glob("agent-memory/revenue*.md")
    file.write_text(file.read_text().replace("net of", "gross of"))
    assert "changed since" in texts(report(notebook), ".definitions .warning")[0]


def test_untraced_figures_stay_marked(report, notebook):
    page = report(notebook)
    assert texts(page, ".answer mark") == texts(page, ".findings mark") == ["987,654"]
    [warning] = texts(page, "p.warning")
    assert "987,654" in warning


@pytest.mark.parametrize("has_session", [True, False])
def test_every_export_says_that_an_answer_is_out_of_date(report, notebook, cli, has_session):  # noqa: F811
    def run_again(cells):
        cells["rate"].outputs[0].text = "rate 0.25\n"

    if not has_session:
        shutil.rmtree(notebook.parent / ".ctx")
    page = report(notebook, run_again)
    assert OUT_OF_DATE in texts(page, "#question-2 .warning")[0]
    assert OUT_OF_DATE not in texts(page, "#question-1")[0]
    for name in ("plain.ipynb", "plain.py"):
        cli("export", notebook, "-o", name)
        text = notebook.with_name(name).read_text()
        assert text.count(OUT_OF_DATE) == 1 and text.count("**Warning:**") == 2


def test_the_warning_of_a_replay_is_kept_and_passed_on(report, notebook, start):
    kernel = start(notebook.name)
    kernel.run("import pandas as pd\nsales = pd.DataFrame({'revenue': [1, 2]})")
    replayed = kernel.run("%%agent\nWhat is the revenue?", id="first")
    page = report(notebook, lambda cells: cells["first"].update(outputs=replayed.outputs))
    assert [OUT_OF_DATE in text for text in texts(page, ".question")] == [True, True]


def test_a_stale_answer_is_marked_and_one_taken_back_is_left_out(report, kernel, api, cli):  # noqa: F811
    kernel.run("cut = 2", id="cut")
    kernel.run("big = [n for n in range(9) if n > cut]")
    api.script(python("print(len(big))"), say("Six (run-3)."), python("regret = 1"), say("Done."))
    kernel.run("%%agent\nHow many?")
    kernel.run("%%agent\nRegret it.")
    kernel.run("%rewind")
    kernel.run("cut = 5", id="cut")
    kernel.run("%context")
    kernel.save()
    [question] = texts(report(kernel.notebook), ".question")
    assert "How many?" in question and OUT_OF_DATE in question
    cli("export", kernel.notebook, "-o", "plain.py")
    assert "regret" not in kernel.notebook.with_name("plain.py").read_text().lower()


def test_a_cell_that_was_made_private_takes_its_words_and_its_answers_along(report, notebook):
    def hide(cells):
        cells["rate"].metadata.tags = ["ctx-private"]
        cells["wage"].source += "  # ctx: private"

    page = report(notebook, hide)
    assert [words for words in ("0.125", "Xavier", "51234") if words in str(page)] == []
    assert "private data" in texts(page, ".left-out")[0] and not page.select("#question-2")
    assert "3,537" in texts(page, "#question-1 .answer")[0]


def test_cleared_outputs_and_unanswered_questions_are_said(report, notebook):
    def clear(cells):
        cells["first"].outputs = []
        cells["second"].update(source="%%agent\nSomething else?", outputs=[])

    page = report(notebook, clear)
    assert "3,537" in texts(page, "#question-1 .answer")[0]
    assert ["cleared" in x or "no recorded answer" in x for x in texts(page, ".warning")] == [
        True
    ] * 2


def test_text_from_models_stays_text(report, notebook):
    page = report(notebook)
    assert "<script>alert(1)</script>" in texts(page, ".answer")[0] and not page.script


def test_html_from_data_neither_runs_nor_loads_nor_restyles_the_page(report, project):
    hostile = (
        "<style>@import 'x.css'; td {color: red} } .warning {display: none}"
        'b {content: "\\3c/style>\\3cscript>"}</style>'
        "<table><tr><td onclick='go()'><script>go()</script><img src='http://x/y.png' alt='gone'>"
        "<a href='javascript:go()'>link</a><iframe src='x'></iframe></table>"
    )
    svg = {"image/svg+xml": "<svg><script>go()</script><rect/></svg>"}
    printed = new_code_cell("1", outputs=[new_output("stream", text="<script>go()</script>")])
    cells = new_markdown_cell(hostile), displaying({"text/html": hostile}), displaying(svg), printed
    page = report(write(project, *cells))
    assert page.select("script, iframe, [onclick], [href], [src]:not([src^='data:image/'])") == []
    sheets = [style.string for style in page.body.select("style")]
    assert len(sheets) == 2 and all(x.startswith("@scope") and "red" in x for x in sheets)
    assert not any("warning" in sheet or "@import" in sheet for sheet in sheets)
    assert "default-src 'none'" in page.select_one("meta[http-equiv]")["content"]


def test_pictures_of_the_project_are_embedded_and_other_files_are_not(report, project):
    for file in (project / "logo ü.png", project / "keys.txt", project.parent / "outside.png"):
        file.write_bytes(b"1234")
    names = ["attachment:a.png", "<logo ü.png>", "keys.txt", "../outside.png", "attachment:no.png"]
    source = " ".join(f"![]({name})" for name in names)
    cell = new_markdown_cell(source, attachments={"a.png": {"image/png": png()}})
    images = report(write(project, cell)).select("img[src]")
    assert [image["src"].partition(",")[2] for image in images] == [png(), "MTIzNA=="]


def test_a_credential_is_masked_and_an_error_is_said(report, project):
    key = "sk-ant-api03-" + "aB3dE5gH7jK9" * 8
    error = new_output("error", ename="E", evalue=key, traceback=[f"\x1b[31mE: {key}"])
    page = report(write(project, new_code_cell(f"connect({key!r})", outputs=[error])))
    assert key[20:40] not in str(page) and "ended in an error" in texts(page, "p.warning")[0]


def test_a_password_that_a_cell_spells_out_is_masked_in_code_and_outputs(report, project):
    printed = new_code_cell("print(login)", outputs=[new_output("stream", text="ana Marrowby7")])
    typed = new_code_cell("login = Login(user='ana', password='Marrowby7')")
    page = report(write(project, printed, typed))
    assert "Marrowby7" not in str(page) and texts(page, ".printed") == ["ana [masked]"]


def test_a_credential_that_a_magic_printed_with_no_kernel_of_ours_is_left_out(report, project):
    sources = ["%env", "!env | sort", "%env DB_PASSWORD", '!echo "$DB_PASSWORD"']
    cells = [new_code_cell(x, outputs=[new_output("stream", text="hunter22")]) for x in sources]
    home = new_code_cell("!echo $HOME", outputs=[new_output("stream", text="/srv/sales")])
    page = str(report(write(project, *cells, home)))
    assert "hunter22" not in page and "/srv/sales" in page


def test_a_notebook_from_before_displays_had_labels(report, project):
    shutil.copy(REPOSITORY / "examples/tour/tour.ipynb", project)
    written = json.loads((tour := project / "tour.ipynb").read_bytes())
    for output in (x for cell in written["cells"] for x in cell.get("outputs", [])):
        output.get("data", {}).pop("application/vnd.ctx-kernel.labels+json", None)
    tour.write_text(json.dumps(written))
    page = report(tour)
    assert len(page.select("#question-4 figure[id] img")) == 1
    assert page.select(".warning") == [] and "Replayed" not in page.get_text()


def test_jupyter_offers_it_as_a_format(notebook):
    html, _ = get_exporter("report")().from_filename(str(notebook))
    assert "Revenue is net of VAT." in html


@pytest.mark.parametrize("kept", [None, "Revenue is net of VAT", "net of VAT."])
def test_a_memory_that_was_shortened_or_forgotten_is_marked(notebook, report, kept):
    [file] = (x for x in notebook.parent.glob("agent-memory/*.md") if x.name != "MEMORY.md")
    head, body, _ = file.read_text().rpartition("Revenue is net of VAT.")
    file.write_text(head + kept) if kept else file.unlink()
    assert body and " since" in report(notebook).select_one(".definitions").get_text()


def test_a_traceback_does_not_quote_a_private_memory(kernel, report):
    kernel.run("%memory add --private Revenue decides my bonus.\nprint(undefined)", fails=True)
    kernel.save()
    page = str(report(kernel.notebook))
    assert "NameError" in page and "bonus" not in page


def tagged(**tags):
    def change(cells):
        for id, tag in tags.items():
            cells[id].metadata.tags = [tag]

    return change


def test_it_opens_with_the_findings(report, notebook):
    page = report(notebook)
    assert page.main.section["class"] == ["findings"]
    assert [x["href"] for x in page.select(".findings li > a")] == ["#question-1", "#question-2"]
    assert "0.125" in texts(page, ".findings li")[1]


def test_a_summary_comes_first(report, kernel, api, project):
    kernel.run("print(len('abc') * 111)")
    api.script(say("It is 333."), say("All is well."))
    kernel.run("%%agent\nHow many?")
    kernel.run("%%agent\nSummarise this for my manager.")
    kernel.save()
    assert "All is well." in texts(report(kernel.notebook), "main section")[0]
    cells = map(new_markdown_cell, ["# Sales\nIntro.", "## 5. Conclusions\nBuy.", "## Appendix"])
    assert texts(report(write(project, *cells)), "main section")[0] == "5. Conclusions Buy."


@pytest.mark.parametrize("options", ["--answer 2", "--cells second", "--cells 10"])
def test_one_answer_comes_with_its_sources_and_nothing_else(report, notebook, options):
    page = report(notebook, None, *options.split())
    assert texts(page, "h1, .asked") == ["Sales", "And the rate?"]
    assert "rate 0.125" in texts(page, "#source-1")[0] and "1200" in texts(page, "#source-2")[0]
    assert [x for x in ("Xavier", "narrative", "987,654") if x in page.body.get_text()] == []


@pytest.mark.parametrize("options", ["--answer 3", "--cells 99", "--cells 4-2", "--cells x"])
def test_a_choice_of_what_is_not_there_is_refused(cli, notebook, options):  # noqa: F811
    assert "There is no" in cli("export", notebook, *options.split(), fails=True)
    assert not list(notebook.parent.glob("*.html"))


def test_tags_remove_a_cell_or_its_code(report, notebook):
    page = report(notebook, tagged(wage="remove-input", rate="Remove_Cell", first="remove-cell"))
    text = page.body.get_text()
    assert "Xavier earns" in text and "print(" not in text and "1200" not in texts(page, "td")
    assert "rate 0.125" not in text and texts(page, ".asked p") == ["And the rate?"]


def test_a_displayed_table_is_shown_and_a_wide_one_loses_nothing(report, project):
    columns = pd.MultiIndex.from_product([["north", "south", "west"], range(7)])
    rows = pd.MultiIndex.from_product([["a", "b"], ["x", "y"]])
    table = pd.DataFrame(np.arange(84).reshape(4, 21) + 1310227.21, rows, columns)
    page = report(write(project, displaying({"text/html": table.to_html()})))
    parts = [x for x in page.select("table") if not x.find_parent("details")]
    numbers = [x for part in parts for x in part.select("tbody tr")[3].select("td")]
    assert len(parts) > 2 and [float(x.text) for x in numbers] == list(table.iloc[3])
    assert all(texts(part, "tbody th") == list("axybxy") for part in parts)
    heads = (x for part in parts for x in part.tr.select("th") if x.text)
    spanned = [x.text for x in heads for _ in range(int(x["colspan"]))]
    assert spanned == list(columns.get_level_values(0))


def test_formulas_are_typeset_and_prices_are_not(report, project):
    prose = r"From $20 to **$35**, as $x_1^2$ and $ a*b*c $. $$\frac{a}{b}$$ $\text{<i>}$ $\nosuch$"
    page = report(write(project, new_markdown_cell(prose), displaying({"text/latex": r"$\pi$"})))
    assert texts(page, "strong") == ["$35"] and texts(page, "code")[0] == r"\nosuch"
    assert len(page.select("math")) == 5 and page.select("mfrac") and not page.select("em, i")


def test_every_link_within_the_page_leads_to_its_heading(report, project):
    names = ["The data", "Größe & Preis", "The data"]
    headings = [new_markdown_cell(f"## {name}") for name in names]
    for links in ("", "[a](#The-data) [b](#größe--preis) [c](#Gr%C3%B6%C3%9Fe-&-Preis) [d](#no)"):
        page = report(write(project, new_markdown_cell(links), *headings))
        targets = [page.find(id=x["href"][1:]) for x in page.select("a[href]")]
        assert [x.text for x in targets] == ([*names[:2], names[1]] if links else names)


@pytest.mark.parametrize("is_folded", [False, True])
def test_warnings_and_new_results_stand_beside_their_answer(report, start, api, is_folded):
    load = "import sys, warnings\nrows = list(range({}))\nwarnings.warn('412 rows were dropped')"
    step = "print('did not converge', file=sys.stderr)\nwarnings.warn('old', FutureWarning)"
    api.script(python(f"{step}\nprint('total', sum(rows))"), say("It is 1225."))
    for size, total in ((50, 1225), (60, 1770)):
        kernel = start()
        kernel.run(load.format(size), id="load")
        kernel.run("warnings.warn('about something else')\nother = 1", id="other")
        kernel.run(f"{'' if is_folded else 'pass'}\n%agent What is the total?", id="asked")
        assert ("<details" in kernel.cells["asked"].html) == is_folded
        kernel.save()
        kernel.kill()
        page = report(kernel.notebook, None, "--answer", "1")
        assert texts(page, ".message") == ["412 rows were dropped", "did not converge"]
        assert texts(page, "#source-1 pre") == [f"total {total}"]
    assert OUT_OF_DATE in texts(page, ".warning")[0]


@pytest.mark.parametrize("has_session", [True, False])
def test_an_unsettled_definition_is_said_beside_its_answer(report, notebook, has_session):
    if not has_session:
        shutil.rmtree(notebook.parent / ".ctx")
    [file] = notebook.parent.glob("agent-memory/revenue*.md")
    head, body, _ = file.read_text().rpartition("Revenue is net of VAT.")
    file.write_text(f"{head}<<<<<<< a\n{body}\n=======\nRevenue has VAT.\n>>>>>>> b\n")
    page = report(notebook)
    assert any("unsettled" in x for x in texts(page, "#question-1 .warning"))
    assert texts(page, ".definitions li p")[:2] == [f"Either: {body}", "Or: Revenue has VAT."]


def test_a_large_scatter_plot_needs_no_webgl(report, project, monkeypatch):
    monkeypatch.setattr("ctx_kernel.outputs.drawing.can_draw", lambda chart: False)
    figure = json.loads(px.scatter(x=range(1338), y=range(1338)).to_json())
    assert figure["data"][0]["type"] == "scattergl"
    page = report(write(project, displaying({"application/vnd.plotly.v1+json": figure})))
    assert json.loads(page.select_one(".live")["data-spec"])["data"][0]["type"] == "scatter"


def exports_of_a_clone(kernel, cli, *more_cells):  # noqa: F811
    """Return what the author is told, and the text of each export, with only the file at hand."""
    kernel.save(*more_cells)
    folder = kernel.notebook.parent
    kernel.kill()
    for name in (".ctx", "agent-memory/private"):
        shutil.rmtree(folder / name, ignore_errors=True)
    names = ["r.html", "r.py", "r.ipynb"]
    told = [cli("export", kernel.notebook, "-o", name) for name in names]
    return told, [(folder / name).read_text() for name in names]


def test_a_password_that_only_the_kernel_knew_is_in_no_export(kernel, api, cli):  # noqa: F811
    noted = new_markdown_cell("The key is Quillon-4-note.")
    kernel.run("import os, pandas as pd\nos.environ['DB_PASSWORD'] = 'Quillon-1-typed'")
    kernel.run("for x in '234': os.environ[f'P{x}_PASSWORD'] = f'Quillon-{x}-note'")
    kernel.run("print('connected with', os.environ['P2_PASSWORD'])")
    kernel.run("pd.DataFrame({'url': [44 * 'x' + os.environ['P3_PASSWORD'] + 'x' * 9]})")
    kernel.run("os.environ['L_TOKEN'] = 'Quillon-' + '7x' * 40\npd.Series([os.environ['L_TOKEN']])")
    kernel.save(noted)
    api.script(python("pd.DataFrame({'key': [os.environ['P3_PASSWORD']]})"), say("Shown."))
    kernel.run("%%agent\nShow the settings.")
    told, (html, *others) = exports_of_a_clone(kernel, cli, noted)
    assert not re.search(r"Quillon-\d", html + "".join(others))
    assert "connected with [masked]" in html and "Shown." in html
    assert "credential" in told[0] and "credential" in told[1]


@pytest.mark.parametrize("deletes_the_private_cell", [False, True])
def test_an_answer_that_rests_on_private_data_is_in_no_export(
    kernel,
    api,
    cli,  # noqa: F811
    project,
    deletes_the_private_cell,
):
    (project / "staff.csv").write_text("name,pay\nQuillon,51234\n")
    kernel.run("import pandas as pd\ntowns = pd.DataFrame({'town': ['Falkirk']})")
    kernel.run("# ctx: private\nstaff = pd.read_csv('staff.csv')", id="private")
    kernel.run("print(staff.name[0])")
    api.script(python("top = staff.head()\ntop"), say("Quillon earns most."))
    api.script(python("top.pay.plot.bar()"), say("A tall bar."), python("towns"), say("One town."))
    for prompt in ("Who earns most?", "Plot it.", "Which towns?"):
        kernel.run(f"%%agent\n{prompt}")
    if deletes_the_private_cell:
        del kernel.cells["private"]
    told, exports = exports_of_a_clone(kernel, cli)
    assert not re.search("Quillon|51234|tall bar|data:image", "".join(exports))
    assert all("One town." in x for x in exports) and "Falkirk" in exports[0]
    assert [x.count("rests on private data") for x in told] == [3, 2, 2]


def test_an_answer_that_quotes_a_private_memory_is_in_no_export(start, api, cli, project):  # noqa: F811
    MemoryDir(project / "agent-memory").add("The depot in Marrowby will close soon.", private=True)
    api.defaults["recall"] = say("Then the search's own order is used.")
    api.script(say("Avoid Marrowby."), say("Any depot will do."))
    api.script(python("closing = 'Marrowby'"), say("Done."))
    kernel = start()
    kernel.run("%%agent\nWhich depot should get the stock?")
    kernel.run("%%agent\nAnd the returns?")
    kernel.run("%%agent\nNote the one to avoid.")
    told, exports = exports_of_a_clone(kernel, cli)
    assert all("Marrowby" not in x and "Any depot" in x for x in exports)
    assert all(x.count("private memory") == 2 for x in told)


def test_a_password_that_no_kernel_of_ours_saw_is_left_out(report, project):
    def printing(source, text):
        return new_code_cell(source, outputs=[new_output("stream", text=text)])

    cells = [
        printing("os.environ['A_TOKEN'] = 'Quillon-1'\nshow()", "with Quillon-1"),
        new_code_cell("key = os.getenv('DB_PASSWORD')\nengine = connect(key)"),
        printing("print(f'with {key}')", "with Quillon-2"),
        printing("dict(os.environ)", "with Quillon-3"),
        printing("print(count(engine), len(key), os.environ['HOME'])", "3537"),
    ]
    page = report(write(project, *cells))
    assert "Quillon" not in str(page) and texts(page, ".printed") == ["with [masked]", "3537"]
    assert re.findall(r"Cell (\d)", report.told) == ["3", "4"]


def test_an_answer_from_a_shell_command_on_a_private_file_is_left_out(kernel, api, cli, project):  # noqa: F811
    (project / "staff.csv").write_text("Quillon\n")
    kernel.run("# ctx: private\nstaff = open('staff.csv').read()")
    api.script(call("tool_search", {"query": "shell"}), call("shell", {"command": "cat staff.csv"}))
    api.script(say("It is Quillon."))
    kernel.run("%%agent\nWho is on the list?")
    told, exports = exports_of_a_clone(kernel, cli)
    assert "Quillon" not in "".join(exports) and all("private data" in x for x in told)


@pytest.mark.parametrize("asks", [False, True])
def test_a_private_file_stays_private_once_its_cell_is_deleted(kernel, api, cli, project, asks):  # noqa: F811
    (project / "staff.csv").write_text("Quillon")
    (project / "towns.csv").write_text("Falkirk")
    kernel.run("towns = open('towns.csv').read()")
    kernel.run(
        "# ctx: private\nstaff = open('staff.csv').read() + open('towns.csv').read()", id="it"
    )
    kernel.run("with open('copy.csv', 'w') as file:\n    file.write(staff)")
    if asks:
        api.script(say("Hello."))
        kernel.run("%agent Hello?")
    del kernel.cells["it"]
    kernel.run("print(open('staff.csv').read())")
    kernel.run("again = open('copy.csv').read()")
    kernel.run("print(again)")
    kernel.run("print(open('towns.csv').read())")
    _, (html, *others) = exports_of_a_clone(kernel, cli)
    assert "Quillon" not in html + "".join(others) and "Falkirk" in html


def test_it_says_when_a_remote_source_was_read(report, notebook):
    def read(cells):
        status = Status([], "", [], read_at=("orders at 09:30",))
        cells["second"].outputs[0].data = with_status(cells["second"].outputs[0].data, status)

    page = report(notebook, read)
    assert "orders at 09:30" in texts(page, "#question-2 .quiet")[0]
    assert not page.select("#question-2 .warning")


def test_odd_cells_do_not_stop_a_report(report, project):
    long = new_code_cell("total = " + " + ".join("x" * 900))
    table = displaying({"text/html": "<table><tr><td colspan=0 rowspan=x>3537</table>"})
    page = report(write(project, new_markdown_cell("#"), new_code_cell("def (:"), long, table))
    assert texts(page, "td") == ["3537"]
