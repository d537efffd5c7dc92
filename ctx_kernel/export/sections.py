"""Lay a notebook out for a reader: narrative, results, and questions with their evidence."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, ClassVar

from markupsafe import Markup

from ctx_kernel import markup
from ctx_kernel.answers.claims import CITATION
from ctx_kernel.answers.rendering import for_report
from ctx_kernel.errors import CtxError
from ctx_kernel.export import cleaning
from ctx_kernel.export.doubts import cells_behind, changed_definitions, warnings_about, why_left_out
from ctx_kernel.export.exhibits import Exhibit, exhibits_of
from ctx_kernel.export.shown import SavedAnswer, answers_in, labels_of
from ctx_kernel.export.typesetting import typeset, with_formulas
from ctx_kernel.figures import worked
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.plugins.findings.saved import Prompt, SavedNotebook, pieces_of
from ctx_kernel.python.magics import COMMANDS
from ctx_kernel.recordings.recording import Recording, Step
from ctx_kernel.replay import plain

_UNANSWERED = "This question has no recorded answer."
_PROPOSAL = "This is only a proposal. Its code was not run."
_REDEFINED = "This may be out of date: the definition of {} has changed since it was computed."


@dataclass(eq=False)
class Run:
    """A cell of the user's, or a step of the agent's."""

    code: str
    exhibits: list[Exhibit]
    said: Markup | None = None
    number: int = 0  # its number among the sources, once an answer cites it
    warnings: list[str] = field(default_factory=list)
    is_moved: bool = False  # its results stand under the answer just below it

    @property
    def evidence(self) -> list[Exhibit]:
        return [exhibit for exhibit in self.exhibits if exhibit.kind != "warning"]


@dataclass(eq=False)
class Narrative:
    kind: ClassVar = "narrative"
    html: Markup


@dataclass(eq=False)
class Work:
    kind: ClassVar = "work"
    runs: list[Run]
    messages: list[str] = field(default_factory=list)  # from cells behind it that are not shown


@dataclass(eq=False)
class QuestionSection:
    kind: ClassVar = "question"
    prompt: str
    warnings: list[str]
    recording: Recording | None = None
    answer: Markup | None = None
    sources: list[Run] = field(default_factory=list)  # the runs that it is the first to cite
    runs: list[Run] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)  # the warnings of the code behind it
    untraced: list[str] = field(default_factory=list)  # figures
    notes: list[str] = field(default_factory=list)  # when its sources were read
    number: int = 0  # as in the whole report


class ReportLayout:
    def __init__(
        self,
        notebook: SavedNotebook,
        attachments: list[dict[str, Any]],
        cells: Collection[int] = (),
        answers: Collection[int] = (),
    ) -> None:
        """`cells` and `answers` are the numbers of those chosen. With neither, all are chosen."""
        self.sections: list[Narrative | Work | QuestionSection] = []
        self.left_out: dict[int, str] = {}  # what the author is told, by the cell's number
        self._notebook, self._screen, self._sources = notebook, notebook.screen, 0
        self._behind, self._redefined = cells_behind(notebook), changed_definitions(notebook)
        self._runs: dict[Cell | str, Run] = {}  # by cell, or by the key of a step
        self._messages: dict[Cell, list[str]] = {}
        # An answer may cite any cell, so all are read before any is laid out.
        code = (x for x in notebook.cells if x.kind == "code" and not x.is_private)
        questions = [(cell, x) for cell in code for x in self._read(cell)]
        questions = [(cell, x) for cell, x in questions if not _removes(cell, "cell")]
        if unknown := [number for number in answers if not 0 < number <= len(questions)]:
            raise CtxError(f"There is no answer {unknown[0]}. The report has {len(questions)}.")
        for number, (cell, attached) in enumerate(zip(notebook.cells, attachments, strict=True), 1):
            is_chosen = number in cells or not (cells or answers)
            if cell.is_private or _removes(cell, "cell"):
                if number in cells:
                    self.left_out[number] = "It is left out, because of its mark or its tag."
                continue
            if is_chosen and (why := why_left_out(cell, notebook)):
                self.left_out[number] = why
            if is_chosen and cell.kind == "markdown" and not _removes(cell, "input"):
                embed = cleaning.embedder(attached, notebook.path.parent, notebook.project.root)
                html = cleaning.narrative(self._screen.text(cell.source, "typed"), embed)
                self.sections.append(Narrative(html))
            elif is_chosen and cell in self._runs:
                self._add_work(cell)
            for place, (asking, question) in enumerate(questions, 1):
                if asking is cell and (is_chosen or place in answers):
                    self._add_question(cell, replace(question, number=place))

    @property
    def title(self) -> str:
        """The notebook's own title, for a report that does not include its cell."""
        shown = (x for x in self._notebook.cells if not (x.is_private or _removes(x, "cell")))
        first = next((x.source for x in shown if x.kind == "markdown"), "")
        found = re.match(r"\s*# (.*)", self._screen.text(first, "typed"))
        return cleaning.narrative(found[1]).striptags() if found else ""

    def _read(self, cell: Cell) -> list[QuestionSection]:
        """Note a cell's runs and warnings, and return its questions."""
        screen = self._screen
        asked, outputs = _asked(self._notebook, cell) if cell.calls_agent else ([], cell.outputs)
        if cell in screen.withheld or cell in screen.unmaskable:
            outputs = []
        runs: dict[Cell | str, Run] = {cell: self._own_run(cell, outputs)}
        questions: list[QuestionSection] = []
        for each in asked if cell not in screen.withheld else ():
            if isinstance(each, str):
                questions.append(QuestionSection(screen.text(each, "typed"), [_UNANSWERED]))
                continue
            if cell in screen.unmaskable:
                each.displays = {}
            recording, steps = each.recording, dict(self._steps(each))
            runs |= steps.items()
            warnings = list(map(screen.models_words, warnings_about(each, self._notebook)))
            question = QuestionSection(screen.text(recording.prompt, "typed"), warnings, recording)
            question.runs = [run for run in steps.values() if run.code]
            if recording.proposal:
                question.warnings.append(_PROPOSAL)
                question.runs.append(Run(screen.models_code(recording.proposal), []))
            question.untraced = [x for label in each.warnings for x in label.figures]
            question.notes = [screen.text(x.text) for x in each.warnings if x.kind == "read at"]
            questions.append(question)
        exhibits = (x for run in runs.values() for x in run.exhibits)
        self._messages[cell] = [x.text for x in exhibits if x.kind == "warning"]
        for run in [*runs.values(), *(x for question in questions for x in question.runs)]:
            if _removes(cell, "input"):
                run.code, run.said = "", None
            if _removes(cell, "output") or _removes(cell, "cell"):
                run.exhibits = []
        self._runs |= runs
        return [] if _removes(cell, "output") else questions

    def _own_run(self, cell: Cell, outputs: list[Any]) -> Run:
        if cell.is_only_ours:
            return Run("", [])
        code = plain.without_our_lines(_own_code(cell))
        has_commands = any(magic.name in COMMANDS for magic in cell.magics)
        if has_commands:  # a traceback quotes them
            outputs = [x | {"evalue": "", "traceback": []} if "ename" in x else x for x in outputs]
        exhibits = exhibits_of(self._screen.outputs([x for x in outputs if not labels_of(x)]))
        if cell.calls_agent or has_commands:
            # Their text may list private memories, or the bill.
            exhibits = [x for x in exhibits if x.kind not in ("text", "widget")]
        names = {x for each in {cell, *self._behind[cell]} for x in self._redefined.get(each, ())}
        warnings = [self._screen.text(_REDEFINED.format(name)) for name in sorted(names)]
        return Run(self._screen.text(code, "typed"), exhibits, warnings=warnings)

    def _steps(self, answer: SavedAnswer) -> Iterator[tuple[str, Run]]:
        screen, recording = self._screen, answer.recording
        has_changed = any(label.kind == "out of date" for label in answer.warnings)
        for place, step in enumerate(recording.steps):
            outputs = answer.displays.get(place, [])
            if not (has_changed and outputs):  # else a replay has given newer results
                outputs = [x for x in outputs if x.get("name") != "stdout"]
                outputs.insert(0, _printed(step, outputs))
            code = plain.as_python(step)
            code = f"# The tool {step.tool}" if code is None else step.code or code
            words = CITATION.sub("an earlier result", worked(screen.models_words(step.said)))
            exhibits = exhibits_of(screen.outputs(outputs, "file"))
            run = Run(screen.models_code(code), exhibits, prose(words) if words else None)
            yield recording.key_of(step) if step.run else f"{recording.id} {place}", run

    def _add_work(self, cell: Cell) -> None:
        run = self._runs[cell]
        if not (run.code or run.exhibits):
            return
        if not (self.sections and isinstance(last := self.sections[-1], Work)):
            self.sections.append(last := Work([]))
        last.runs.append(run)
        works = [x for x in self.sections if isinstance(x, Work)]
        shown = {x.text for work in works for each in work.runs for x in each.exhibits}
        shown.update(*(work.messages for work in works))
        if run.evidence:
            last.messages += [x for x in self._messages_behind([cell]) if x not in shown]

    def _add_question(self, cell: Cell, question: QuestionSection) -> None:
        if recording := question.recording:
            question.answer = self._answer(question, recording)
            sources = filter(None, map(self._notebook.cell_of, recording.grounds))
            question.messages = self._messages_behind([cell, *sources])
        if _removes(cell, "input"):
            question.prompt = ""
        above = self.sections[-1] if self.sections else None
        for run in question.sources:
            run.is_moved = run in question.runs or (isinstance(above, Work) and run in above.runs)
        self.sections.append(question)

    def _messages_behind(self, cells: list[Cell]) -> list[str]:
        behind = set(cells).union(*(self._behind[cell] for cell in cells))
        found = (x for cell, each in self._messages.items() if cell in behind for x in each)
        return list(dict.fromkeys(found))

    def _answer(self, question: QuestionSection, recording: Recording) -> Markup:
        def cited(name: str) -> str:
            if not ((run := self._run_named(recording, name)) and run.evidence):
                return '<span class="unshown">source not shown</span>'
            if not run.number:
                run.number = self._sources = self._sources + 1
                question.sources.append(run)
            return f'<a href="#source-{run.number}">source&nbsp;{run.number}</a>'

        words = self._screen.models_words(recording.answer)
        html = for_report(words, question.untraced, cited)
        if not CITATION.search(words):  # It still comes with its evidence.
            last = [x.run for x in recording.steps if x.result.excerpt and not x.error][-1:]
            for name in last or [x.run for x in recording.grounds]:
                cited(name)
        return typeset(with_formulas(html))

    def _run_named(self, recording: Recording, name: str) -> Run | None:
        for dependency in (each for each in recording.grounds if each.run == name):
            cell = self._notebook.cell_of(dependency)
            return self._runs.get(dependency.cell) or self._runs.get(cell or "")
        return self._runs.get(f"{recording.id} {name}")


def prose(text: str) -> Markup:
    return typeset(with_formulas(markup.prose(text)["text/html"]))


def _removes(cell: Cell, part: str) -> bool:
    """Whether a cell has a tag such as `remove-input`, which nbconvert spells `remove_input`."""
    return f"remove-{part}" in (str(x).strip().lower().replace("_", "-") for x in cell.tags)


def _asked(notebook: SavedNotebook, cell: Cell) -> tuple[list[SavedAnswer | str], list[Any]]:
    """Return a cell's answers and unanswered prompts, and the displays that belong to neither."""
    try:
        answers, displays = answers_in(cell)
        prompts = [piece for piece in pieces_of(cell) if isinstance(piece, Prompt)]
    except CtxError as error:
        number = notebook.cells.index(cell) + 1
        raise CtxError(f"Cell {number} cannot be exported. {error}") from None
    asked: list[SavedAnswer | str] = [
        replace(answer, recording=notebook.redacted(answer.recording)) for answer in answers
    ]
    answered = {answer.recording.ask for answer in answers}
    for prompt in prompts:
        if prompt.ask in answered or (answers and prompt.indent):
            continue
        if recording := notebook.recording(cell, prompt):
            asked.append(SavedAnswer(recording, is_in_file=False))
        elif all(answer.recording.prompt != prompt.text for answer in answers):
            asked.append(prompt.text)
    taken_back = notebook.taken_back
    return [x for x in asked if isinstance(x, str) or x.recording.id not in taken_back], displays


def _printed(step: Step, others: list[Output]) -> Output:
    """Return a step's recorded output, without the lines that stand for its other outputs."""
    images = count(1)
    shown = set("".join(transcript(others, lambda _: f"[image {next(images)}]")).splitlines())
    lines = (line for line in step.result.excerpt.splitlines() if not line or line not in shown)
    return {"output_type": "stream", "name": "stdout", "text": "\n".join(lines)}


def _own_code(cell: Cell) -> str:
    pieces = pieces_of(cell)
    return "".join(x if isinstance(x, str) else x.indent and f"{x.indent}pass\n" for x in pieces)
