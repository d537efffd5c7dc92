"""A report for a reader, and the warnings that every export keeps."""

import json
import shutil

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbconvert import get_exporter
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tests.commands import cli  # noqa: F401
from tests.conftest import REPOSITORY, environment_for, quiet_side_jobs
from tests.kernels import Kernel
from tests.outputs.test_marks import png
from tests.standin import StandIn, python, say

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
    def report(notebook, change=None):
        if change:
            written = nbformat.read(notebook, 4)
            change({cell.id: cell for cell in written.cells})
            nbformat.write(written, notebook)
        cli("export", notebook, "-o", "report.html")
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
    assert texts(page, "mark") == ["987,654"]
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
    assert "rests on a cell that is private" in texts(page, "#question-2 .warning")[0]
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
