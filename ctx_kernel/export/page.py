"""Gather everything that the report's template shows."""

import secrets
import time
from pathlib import Path
from typing import Any

from markupsafe import Markup
from nbconvert.filters import Highlight2HTML
from pygments.formatters import HtmlFormatter

from ctx_kernel import markup
from ctx_kernel.export import applied, exhibits
from ctx_kernel.export.saved import SavedNotebook
from ctx_kernel.export.sections import Narrative, QuestionSection, ReportLayout
from ctx_kernel.notebook.files import cells_of
from ctx_kernel.privacy.guesses import shown_when_saved


class ReportPage:
    def __init__(self, notebook: Any, path: Path) -> None:
        saved = SavedNotebook(path, cells_of(notebook, all("id" in x for x in notebook.cells)))
        layout = ReportLayout(saved, [cell.get("attachments") or {} for cell in notebook.cells])
        self.sections, self._screen = layout.sections, layout.screen
        self.questions = [x for x in self.sections if isinstance(x, QuestionSection)]
        private = [cell for cell in saved.cells if cell.is_private]
        shows = shown_when_saved(saved.cells, private) if private else {}
        self.showing_private = [
            number
            for number, cell in enumerate(saved.cells, 1)
            if cell.outputs and shows.get(cell) and not cell.is_private
        ]
        self.file, self.date = path.name, time.strftime("%Y-%m-%d")
        opening = next((x.html for x in self.sections if isinstance(x, Narrative)), Markup())
        heading = opening.partition("<h1")[2].partition(">")[2].partition("</h1>")[0]
        self.title, self.has_heading = heading.striptags() or path.stem, bool(heading)

        numbers = {x.recording.id: n for n, x in enumerate(self.questions, 1) if x.recording}
        self.models = sorted({x.recording.model for x in self.questions if x.recording} - {""})
        self.definitions = [
            (definition, sorted(numbers[id] for id in ids))
            for definition, ids in applied.definitions(saved, list(numbers)).items()
        ]

        runs = (run for x in self.sections if not isinstance(x, Narrative) for run in x.runs)
        shown = [exhibit for run in runs for exhibit in run.exhibits]
        exhibits.draw_charts(shown)
        undrawn = (x for x in shown if x.kind == "chart" and not (x.picture or x.chart or x.html))
        self.undrawn = len(list(undrawn))
        formats: set[str] = {exhibit.chart.format for exhibit in shown if exhibit.chart}
        self.scripts = list(exhibits.library_scripts(formats))
        self.nonce = secrets.token_hex()  # only scripts that bear it may run
        self.code_style = HtmlFormatter(nobackground=True).get_style_defs(".highlight")  # type: ignore[no-untyped-call]
        self._highlight = Highlight2HTML(pygments_lexer="ipython3")

    def code(self, source: str) -> Markup:
        return Markup(self._highlight(markup.printable(source)))

    def prose(self, text: str) -> Markup:
        return Markup(markup.prose(self._screen.text(text))["text/html"])
