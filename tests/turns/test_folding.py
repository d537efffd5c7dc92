"""The answer comes first, and what it cites stays in view."""

import nbformat
import pytest
from nbconvert import HTMLExporter

from ctx_kernel import markup
from ctx_kernel.frontend.folding import Transcript
from ctx_kernel.replay.plain import with_sources_above
from tests.standin import call, python, say

TABLE = "import pandas as pd\npd.DataFrame({{'{}': [1]}})"


def test_steps_fold_and_an_export_says_what_did_not_run(api, start):
    kernel = start(approval="ask")
    steps = [TABLE.format("cited"), "print('<b>'); 1 / 0", TABLE.format("other"), "refused = 1"]
    api.script(*(python(x, "Next.") for x in steps), say("It is one (run-1)."))
    cell = kernel.run("%agent Go.", answers=["ok", "yes please", "y", "y", "n"])
    answer, table, fold, footer = (output.data["text/html"] for output in cell.outputs)
    assert "It is one" in answer and "<th>cited</th>" in table and "· 3 steps ·" in footer
    assert fold.startswith("<details>") and "3 steps, 1 error on the way, 1 not run" in fold
    assert "other" in fold and "&lt;b&gt;" in fold and "run-4" not in fold
    kernel.save()
    exported = HTMLExporter().from_notebook_node(nbformat.read(kernel.notebook, 4))[0]
    assert "Declined, and not run" in exported and "line-through" in exported


@pytest.mark.parametrize("table", ["", "a 1\nb 2\nc 3"])
def test_a_warning_stays_in_the_fold_and_out_of_a_table(table):
    transcript = Transcript()
    transcript.run, transcript.role = "run-1", "step"
    transcript.hear("display_data", {"data": markup.code("run-1", "df")})
    transcript.role = "output"
    for line in (f"{table}\n" if table else "\n").splitlines(keepends=True):
        transcript.hear("stream", {"name": "stderr", "text": "SettingWithCopyWarning\n" * 3})
        transcript.hear("stream", {"name": "stdout", "text": line})
    transcript.role = "answer"
    transcript.hear("display_data", {"data": markup.prose("Three (run-1).")})
    _, *lifted, fold = (each.data["text/plain"] for each in transcript.folded(set()))
    assert lifted == [table] * bool(table) and "SettingWithCopyWarning" in fold


@pytest.mark.parametrize(
    ("answer", "inserted"),
    [
        ("It is 7 (run-1, run-2).", "It is 7 (above)."),
        ("It is 7 (run-1) (run-2), or 8 [run-3; run-4].", "It is 7 (above), or 8 [above]."),
        ("run-1 and run-2 agree with run-3.", "The outputs above agree with the output above."),
    ],
)
def test_an_inserted_answer_points_above_once_for_each_list_of_sources(answer, inserted):
    assert with_sources_above(answer) == inserted


@pytest.mark.parametrize(
    ("answer", "is_lifted"), [("It is 1,002 (run-2).", False), ("See run-2.", True)]
)
def test_raw_output_stays_folded_if_the_answer_quotes_it(api, kernel, answer, is_lifted):
    api.script(*[python("print(*range(1000, 1009), sep=chr(10))")] * 2, say(answer))
    _, *lifted, fold, _ = kernel.run("%agent Go.").outputs
    assert len(lifted) == is_lifted and "1008" in fold.data["text/plain"]


def test_a_cell_with_other_output_is_left_unfolded(api, kernel):
    api.script(python("print('step')"), say("Done."))
    assert kernel.run("print('mine')\n%agent Go.").text.startswith("mine\n# run-2")


def test_the_report_has_the_chart_that_was_moved(api, kernel, cli, project):
    api.script(python(TABLE.format("cited")), call("search_history", {"query": "x"}), say("run-1."))
    kernel.run("%agent Go.")
    kernel.save()
    cli("export", kernel.notebook, "-o", "report.html")
    report = (project / "report.html").read_text()
    assert "<th>cited</th>" in report.partition("<details")[0] and 'href="#source-1"' in report


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"So $\bar x < 1$.", r"So \(\bar x &lt; 1\)."),
        (r"\(a_1\) and $$\frac{a}{b}$$", r"\[\frac{a}{b}\]"),
        ("$5 and $6", "<span>$</span>5 and <span>$</span>6"),
        (r"$\href{javascript:x}{a}$", r"<code><span>\</span>href"),
        (r"$a\) \(b$", "<code>"),
    ],
)
def test_only_harmless_tex_reaches_mathjax(text, shown):
    assert shown in markup.prose(text)["text/html"]
