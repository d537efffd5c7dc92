"""Gather everything that the report's template shows."""

import re
import secrets
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

from bs4 import BeautifulSoup
from markupsafe import Markup
from nbconvert.filters import Highlight2HTML
from pygments.formatters import HtmlFormatter

from ctx_kernel import markup
from ctx_kernel.export import applied, doubts, exhibits
from ctx_kernel.export.contents import Contents
from ctx_kernel.export.sections import Narrative, QuestionSection, ReportLayout, Work, prose
from ctx_kernel.notebook.files import cells_of
from ctx_kernel.plugins.findings.search import opened_for_export

_SUMMARY = r"summar[yi]|conclusion|findings|takeaways|tl;?dr"
_HEADED_SUMMARY = re.compile(
    rf"<h[1-3]\b[^>]*>(?:\S+ ){{0,2}}(?:{_SUMMARY})\w*:?</h.>\s*<[pou]", re.I
)


class ReportPage:
    OUT_OF_DATE = doubts.OUT_OF_DATE

    def __init__(
        self, notebook: Any, path: Path, cells: Collection[int], answers: Collection[int]
    ) -> None:
        saved = opened_for_export(path, cells_of(notebook, all("id" in x for x in notebook.cells)))
        attachments = [cell.get("attachments") or {} for cell in notebook.cells]
        layout = ReportLayout(saved, attachments, cells, answers)
        self.sections, self.left_out, self._screen = layout.sections, layout.left_out, saved.screen
        self.file, self.date = path.name, time.strftime("%Y-%m-%d")
        self.summary = _summary(self.sections)
        self.sections.sort(key=lambda section: section is not self.summary)
        self.questions = [x for x in self.sections if isinstance(x, QuestionSection)]
        self.outline = Contents(x for x in self.sections if isinstance(x, Narrative))
        title = self.outline.title
        self.title = title.get_text() if title else layout.title or path.stem
        self.sections = [x for x in self.sections if x is not self.summary]

        recorded = {x.recording.id: x for x in self.questions if x.recording}
        recordings = [x.recording for x in self.questions if x.recording]
        self.models = sorted({x.model for x in recordings} - {""})
        self.definitions = []
        for definition, ids in applied.definitions(saved, recordings).items():
            under = [question for id, question in recorded.items() if id in ids]
            self.definitions.append((definition, sorted(under, key=lambda x: x.number)))
            for question in under:
                question.warnings += map(self._screen.text, definition.doubts)

        questions = (run for x in self.questions for run in (*x.sources, *x.runs))
        works = (run for x in self.sections if isinstance(x, Work) for run in x.runs)
        shown = [exhibit for run in {*questions, *works} for exhibit in run.exhibits]
        exhibits.draw_charts(shown)
        undrawn = (x for x in shown if x.kind == "chart" and not (x.picture or x.chart or x.html))
        self.undrawn = len(list(undrawn))
        formats: set[str] = {exhibit.chart.format for exhibit in shown if exhibit.chart}
        self.scripts = list(exhibits.library_scripts(formats))
        # Plotly compiles code of its own for 3D charts. Bokeh would compile the notebook's.
        self.may_compile = formats == {"plotly"}
        self.nonce = secrets.token_hex()  # only scripts that bear it may run
        self.code_style = HtmlFormatter(nobackground=True).get_style_defs(".highlight")  # type: ignore[no-untyped-call]
        self._highlight = Highlight2HTML(pygments_lexer="ipython3")

    def code(self, source: str) -> Markup:
        return Markup(self._highlight(markup.printable(source)))

    def prose(self, text: str) -> Markup:
        return prose(self._screen.text(text))

    def lead(self, answer: Markup) -> Markup:
        """Return an answer's first paragraph, with the list or table that it introduces."""
        blocks = BeautifulSoup(answer, "html.parser").select("div > :is(p, ul, ol, table)")
        is_open = blocks and blocks[0].get_text().rstrip().endswith(":")
        return Markup("".join(map(str, blocks[: 2 if is_open else 1])))


def _summary(sections: list[Narrative | Work | QuestionSection]) -> Any:
    """Find the section that opens the report: the last that sums up, or else a lone answer."""
    answers = [x for x in sections if isinstance(x, QuestionSection) and x.answer]
    for section in reversed(sections):
        if isinstance(section, Narrative):
            if _HEADED_SUMMARY.match(section.html.split(">", 2)[2]):
                return section
        elif isinstance(section, QuestionSection) and (recording := section.recording):
            # Answers that it draws on are named by their recording and step.
            others = {x.cell.partition(" ")[0] for x in recording.grounds if " " in x.cell}
            is_last = section is answers[-1]
            if (len(others) > 1 and not section.runs) or (
                is_last and re.search(_SUMMARY, recording.prompt, re.I)
            ):
                return section
    return answers[0] if len(answers) == 1 else None
