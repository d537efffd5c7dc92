"""Lay a notebook out for a reader: narrative, questions with their evidence, and folded work."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from html import escape
from itertools import count
from typing import Any, ClassVar

from markupsafe import Markup

from ctx_kernel import markup
from ctx_kernel.answers.claims import CITATION
from ctx_kernel.errors import CtxError
from ctx_kernel.export import cleaning
from ctx_kernel.export.doubts import warnings_about
from ctx_kernel.export.exhibits import Exhibit, exhibits_of
from ctx_kernel.export.saved import Prompt, SavedNotebook, pieces_of
from ctx_kernel.export.shown import SavedAnswer, answers_in, labels_of
from ctx_kernel.figures import worked
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.privacy.reports import Screen
from ctx_kernel.python.magics import COMMANDS
from ctx_kernel.recordings.recording import Recording, Step
from ctx_kernel.replay import plain

_UNANSWERED = "This question has no recorded answer."
_WITHHELD = "This answer is left out, because it rests on a cell that is private."
_PROPOSAL = "This is only a proposal. Its code was not run."


@dataclass(eq=False)
class Run:
    """A cell of the user's, or a step of the agent's."""

    code: str
    exhibits: list[Exhibit]
    said: Markup | None = None
    number: int = 0  # its number among the sources, once an answer cites it
    is_moved: bool = False  # its charts stand under the answer just below it

    @property
    def evidence(self) -> list[Exhibit]:
        return [exhibit for exhibit in self.exhibits if exhibit.kind != "warning"]


@dataclass
class Narrative:
    kind: ClassVar = "narrative"
    html: Markup


@dataclass
class Work:
    kind: ClassVar = "work"
    runs: list[Run]


@dataclass
class QuestionSection:
    kind: ClassVar = "question"
    prompt: str
    warnings: list[str]
    recording: Recording | None = None
    answer: Markup | None = None
    sources: list[Run] = field(
        default_factory=list
    )  # the runs that this answer is the first to cite
    runs: list[Run] = field(default_factory=list)


class ReportLayout:
    def __init__(self, notebook: SavedNotebook, attachments: list[dict[str, Any]]) -> None:
        self.sections: list[Narrative | Work | QuestionSection] = []
        self._notebook, self._sources = notebook, 0
        asking = [x for x in notebook.cells if x.kind == "code" and x.calls_agent]
        found = {cell: _asked(notebook, cell) for cell in asking if not cell.is_private}
        answers = (x for asked, _ in found.values() for x in asked if isinstance(x, SavedAnswer))
        self.screen = Screen(notebook.cells, [answer.recording for answer in answers])
        # An answer may cite a cell below it.
        self._runs: dict[Cell | str, Run] = {
            cell: self._own_run(cell, found[cell][1] if cell in found else cell.outputs)
            for cell in notebook.cells
            if cell.kind == "code" and not cell.is_private
        }
        for cell, attached in zip(notebook.cells, attachments, strict=True):
            if cell.kind == "markdown" and not cell.is_private:
                embed = cleaning.embedder(attached, notebook.path.parent, notebook.project.root)
                html = cleaning.narrative(self.screen.text(cell.source, "typed"), embed)
                self.sections.append(Narrative(html))
            elif run := self._runs.get(cell):
                self._add_work(run)
                for asked in found[cell][0] if cell in found else []:
                    self.sections.append(self._question(cell, asked))

    def _own_run(self, cell: Cell, outputs: list[Any]) -> Run:
        if cell.is_only_ours:
            return Run("", [])
        code = plain.without_our_lines(_own_code(cell))
        has_commands = any(magic.name in COMMANDS for magic in cell.magics)
        if has_commands:  # a traceback quotes them
            outputs = [x | {"evalue": "", "traceback": []} if "ename" in x else x for x in outputs]
        exhibits = exhibits_of(self.screen.outputs([x for x in outputs if not labels_of(x)]))
        if cell.calls_agent or has_commands:
            # Their text may list private memories, or the bill.
            exhibits = (x for x in exhibits if x.kind not in ("text", "widget"))
        return Run(self.screen.text(code, "typed"), list(exhibits))

    def _add_work(self, run: Run) -> None:
        if not (run.code or run.exhibits):
            return
        if not (self.sections and isinstance(last := self.sections[-1], Work)):
            self.sections.append(last := Work([]))
        last.runs.append(run)

    def _question(self, cell: Cell, asked: SavedAnswer | QuestionSection) -> QuestionSection:
        screen = self.screen
        if isinstance(asked, QuestionSection):
            return QuestionSection(screen.text(asked.prompt, "typed"), asked.warnings)
        recording = asked.recording
        prompt = screen.text(recording.prompt, "typed")
        if screen.withholds(cell, map(self._notebook.cell_of, recording.grounds)):
            return QuestionSection(prompt, [_WITHHELD])
        warnings = list(map(screen.models_words, warnings_about(asked, self._notebook)))
        question = QuestionSection(prompt, warnings, recording, runs=list(self._steps(asked)))
        if recording.proposal:
            question.warnings.append(_PROPOSAL)
            question.runs.append(Run(screen.models_code(recording.proposal), []))
        untraced = [figure for label in asked.warnings for figure in label.figures]
        question.answer = self._answer(question, recording, untraced)
        above = self.sections[-1] if self.sections else None
        for run in question.sources:
            run.is_moved = run in question.runs or (isinstance(above, Work) and run in above.runs)
        return question

    def _steps(self, answer: SavedAnswer) -> Iterator[Run]:
        screen, recording = self.screen, answer.recording
        for place, step in enumerate(recording.steps):
            displays = answer.displays.get(place, [])
            exhibits = list(exhibits_of(screen.outputs(displays, "file")))
            if printed := screen.text(_printed(step, displays), "file"):
                exhibits.insert(0, Exhibit("text", text=printed))
            code = plain.as_python(step)
            code = f"# The tool {step.tool}" if code is None else step.code or code
            words = CITATION.sub("an earlier result", worked(screen.models_words(step.said)))
            said = Markup(markup.prose(words)["text/html"]) if words else None
            run = self._runs[recording.key_of(step)] = Run(screen.models_code(code), exhibits, said)
            if code:
                yield run

    def _answer(
        self, question: QuestionSection, recording: Recording, untraced: list[str]
    ) -> Markup:
        def cited(name: str) -> str:
            if not ((run := self._run_named(recording, name)) and run.evidence):
                return '<span class="unshown">source not shown</span>'
            if not run.number:
                run.number = self._sources = self._sources + 1
                question.sources.append(run)
            return f'<a href="#source-{run.number}">source&nbsp;{run.number}</a>'

        def marked(found: re.Match[str]) -> str:
            return cited(found[1]) if found[1] else f"<mark>{found[0]}</mark>"

        figures = "|".join(re.escape(escape(x)) for x in untraced) or "(?!)"
        pattern = re.compile(rf"({CITATION.pattern})|(?<![\w.,#])(?:{figures})(?!\w|[.,]\d)")
        words = re.sub(r"`(run-\d+)`", r"\1", worked(self.screen.models_words(recording.answer)))
        return Markup(markup.prose(words, lambda x: pattern.sub(marked, escape(x)))["text/html"])

    def _run_named(self, recording: Recording, name: str) -> Run | None:
        for dependency in (each for each in recording.grounds if each.run == name):
            cell = self._notebook.cell_of(dependency)
            return self._runs.get(dependency.cell) or self._runs.get(cell or "")
        return self._runs.get(f"{recording.id} {name}")


def _asked(
    notebook: SavedNotebook, cell: Cell
) -> tuple[list[SavedAnswer | QuestionSection], list[Any]]:
    """Return a cell's answers, with a bare question for each unanswered prompt, and displays."""
    try:
        answers, displays = answers_in(cell)
        prompts = [piece for piece in pieces_of(cell) if isinstance(piece, Prompt)]
    except CtxError as error:
        number = notebook.cells.index(cell) + 1
        raise CtxError(f"Cell {number} cannot be exported. {error}") from None
    asked: list[SavedAnswer | QuestionSection] = [
        replace(answer, recording=notebook.redacted(answer.recording)) for answer in answers
    ]
    answered = {answer.recording.ask for answer in answers}
    for prompt in prompts:
        if prompt.ask in answered or (answers and prompt.indent):
            continue
        if recording := notebook.recording(cell, prompt):
            asked.append(SavedAnswer(recording, is_in_file=False))
        elif all(answer.recording.prompt != prompt.text for answer in answers):
            asked.append(QuestionSection(prompt.text, [_UNANSWERED]))
    standing = (x for x in asked if not (x.recording and x.recording.id in notebook.taken_back))
    return list(standing), displays


def _printed(step: Step, displays: list[Any]) -> str:
    """Return a step's recorded output, without the lines that stand for its displays."""
    images = count(1)
    displayed = set("".join(transcript(displays, lambda _: f"[image {next(images)}]")).splitlines())
    lines = step.result.excerpt.splitlines()
    return "\n".join(line for line in lines if not line or line not in displayed).strip("\n")


def _own_code(cell: Cell) -> str:
    pieces = pieces_of(cell)
    return "".join(x if isinstance(x, str) else x.indent and f"{x.indent}pass\n" for x in pieces)
