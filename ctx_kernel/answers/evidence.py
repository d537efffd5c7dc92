"""Trace each figure of an answer to a current output, with no model call.

A typed figure must be shown, after rounding. A sum is traced if its numbers are. Neither a question
nor a model's own words are evidence, even if a step has printed them.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain
from math import isclose, log10
from typing import Literal

from ctx_kernel.answers.claims import citations_in, with_plain_citations
from ctx_kernel.answers.output_lines import Quote, count_between, sizes_in
from ctx_kernel.answers.run_text import RunText, text_of_run, units_in
from ctx_kernel.context.items import text_of
from ctx_kernel.figures import figures_of
from ctx_kernel.figures.notation import PERCENT
from ctx_kernel.figures.sums import Sum
from ctx_kernel.figures.typed import Figure, exactly
from ctx_kernel.journal import records as r
from ctx_kernel.recordings.store import RecordingStore
from ctx_kernel.session.session import Session

Traced = Literal["output", "code", "background"]
Harmless = Literal["constant", "condition", "year"]  # These need no support, and give none.
Lack = Literal["outdated", "literal", "chance", "question", "magnitude", "none"]

_LONG_WORD = re.compile(r"[^\W\d_]{3,}")
_MOST_LIKELY = 5
_MOST_CHANCE = 0.1  # Where wrong figures would match more often than this, a label must agree too.
_FACTORS = (2, 7, 12, 24, 52, 60, 365, 365.25, 3600, 1024, 1.96, 2.718, 2.71828, 3.14159)
_PROPOSAL = re.compile(
    r"\b(?:could|try|suggest|recommend|consider|for example|e\.g|typically|usually)\b|\?\s*$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class CheckedFigure:
    figure: Figure
    basis: Traced | Harmless | Lack
    run: str = ""
    quote: Quote | None = None
    why: str = ""  # why the run is out of date
    operands: tuple["CheckedFigure", ...] = ()

    @property
    def is_traced(self) -> bool:
        return self.basis in ("output", "code", "background")

    @property
    def is_marked(self) -> bool:
        return not self.is_traced and self.basis not in ("constant", "condition", "year")

    @property
    def parts(self) -> tuple["CheckedFigure", ...]:
        """The numbers inside a sum, or else the figure itself."""
        return self.operands or (self,)

    @property
    def runs(self) -> list[str]:
        return list(dict.fromkeys(x.run for x in self.parts if x.run))


def findings(
    session: Session, answer: str, without: Collection[str] = (), checks_all: bool = False
) -> list[CheckedFigure]:
    """Return a finding for each figure, in order. The runs in `without` are not looked at."""
    checker = _Checker(session, answer, without)
    found = [checker.check(x) for x in figures_of(with_plain_citations(answer))]
    # A short number that one sentence gives with its label may stand in another's sum without it.
    checker.named = {y.figure.text: y for x in found for y in x.parts if _is_named(y)}
    found = [checker.check(x.figure) if x.operands and x.basis == "chance" else x for x in found]
    found = [
        x for x in found if checks_all or _is_named(x) or not _claims_nothing(x.figure, answer)
    ]
    if any(x.is_traced for x in found):
        return found
    # A figure from the question may be the condition of a result, but not the only result.
    return [replace(x, basis="question") if x.basis == "condition" else x for x in found]


def runs_under(session: Session, answer: str) -> list[str]:
    """Return the runs that the answer rests on."""
    runs = session.view.runs
    used = (run for x in findings(session, answer) for run in x.runs)
    cited = (x for x in citations_in(answer) if x in runs and not runs[x].erased)
    return list(dict.fromkeys([*cited, *used]))


def numbers_in(answer: str) -> list[Figure]:
    """List an answer's typed figures, and the numbers inside its sums."""
    figures = figures_of(with_plain_citations(answer))
    return [y for x in figures for y in (map(exactly, x.sum.operands) if x.sum else [x])]


def shows_any(text: str, figures: list[Figure]) -> bool:
    """Whether a text has a number that one of the figures may have been rounded from."""
    sizes = sizes_in(text)
    return any(count_between(sizes, x.low * x.scale, x.high * x.scale) for x in figures)


def likely_sources(session: Session, answer: str, has_steps: bool) -> list[str]:
    """Guess which cells an answer speaks of, if it names no run or figure."""
    view, words = session.view, set(_LONG_WORD.findall(answer.lower()))
    in_view = (run for result in view.results() if not result.cleared for run in result.runs)
    cells = (view.runs[name] for name in dict.fromkeys(in_view) if name not in view.outdated)
    runs = [run for run in cells if run.cell and run.length > run.output_start]

    def shares_a_word(run: r.Ran) -> bool:
        shown = session.store.excerpt(run.id, run.output_start).head
        return not words.isdisjoint(_LONG_WORD.findall(shown.lower()))

    pictures = [] if has_steps else [run for run in runs if run.images]  # they have no words
    likely = list(filter(shares_a_word, runs)) or pictures[-1:]
    return [run.id for run in likely[-_MOST_LIKELY:]]


def _is_named(finding: CheckedFigure) -> bool:
    """Whether an output has the figure beside a word of its sentence."""
    return finding.is_traced and bool(finding.quote and finding.quote.likeness)


def _claims_nothing(figure: Figure, answer: str) -> bool:
    """With no citation, "2 things stand out" and "try 50 bins" claim nothing about the data."""
    if figure.sum or figure.digits > 2 or (citations_in(figure.words) and not figure.may_be_label):
        return False
    is_count = len(figure.text) == 1 and not re.search(r"\d ?(?:[x×]|times|-?fold)", figure.words)
    is_aside = figure.may_be_label or bool(_PROPOSAL.search(figure.words))
    return is_aside or (is_count and not citations_in(answer))


class _Checker:
    def __init__(self, session: Session, answer: str, without: Collection[str]) -> None:
        self._session, self._store, self._cited = (
            session,
            RecordingStore(session),
            citations_in(answer),
        )
        self.named: dict[str, CheckedFigure] = {}
        self._background = "\n".join(_background(session, answer))
        runs = reversed(session.view.runs.values())
        self._runs = {x.id: x for x in runs if not x.erased and x.id not in without}
        self._current = [x for x in self._runs if not self._why_outdated(x)]

    def _why_outdated(self, name: str) -> str:
        """Say why a run is no longer evidence, or return "" if it is."""
        if self._store.latest(name).id != name or self._store.is_gone(self._runs[name]):
            return "which has been replaced"
        return "which is stale" if name in self._session.stale_runs else ""

    def check(self, figure: Figure) -> CheckedFigure:
        if not (done := figure.sum):
            return self._typed(figure)
        written = (replace(exactly(x), words=figure.words) for x in dict.fromkeys(done.operands))
        operands = tuple(self._operand(x, done) for x in written)
        whole = CheckedFigure(figure, "none", operands=operands)
        if lacking := [x for x in operands if x.is_marked and x.basis != "question"]:
            return replace(whole, basis=lacking[0].basis)
        if not (shown := [x for x in operands if x.basis in ("output", "background", "year")]):
            is_asked = any(x.basis in ("question", "code") for x in operands)
            return replace(whole, basis="question") if is_asked else whole
        # `{{7}} billion` must come from an output that is in billions.
        left = figure.scale / done.divisor
        if figure.scale > 1 and not (isclose(left, 1) or self._is_in(left, whole.runs)):
            return replace(whole, basis="magnitude")
        return replace(whole, basis=max(shown, key=lambda x: x.is_traced).basis)

    def _operand(self, figure: Figure, done: Sum) -> CheckedFigure:
        size, text = figure.size, re.escape(figure.text)
        # The 12 of `x / 12` may be the months, and the 3 of a mean counts its terms.
        is_factor = re.search(rf"[*/] ?\(?{text}(?![\d.])|(?<![\d.]){text} ?\*", done.arithmetic)
        is_round = size in (*_FACTORS, len(done.operands) - 1) or (size and log10(size) % 1 == 0)
        if size in (0, 1) or (is_round and (is_factor or size == 100)):
            found = self._typed(figure) if size > 2 else CheckedFigure(figure, "constant")
            is_shown = _is_named(found) or (found.basis == "output" and size in _FACTORS)
            return found if is_shown else CheckedFigure(figure, "constant")
        return self.named.get(figure.text) or self._typed(figure)

    def _typed(self, figure: Figure) -> CheckedFigure:
        cited = [x for x in (*citations_in(figure.words), *self._cited) if x in self._runs]
        # A run that is cited speaks through the latest run of its cell or step.
        likely = [self._store.latest(x).id for x in cited] or self._current[:_MOST_LIKELY]
        near = [x for x in dict.fromkeys(likely) if x in self._current]
        found = [x for name in near if (x := self._in_output(figure, name))]
        if shown := [x for x in found if x.is_traced]:
            return max(shown, key=_is_named)
        is_asked = any(isclose(abs(figure.value), abs(x.value)) for x in self._asked)
        for name in near:
            if any(isclose(abs(figure.value), x) for x in self._output(name).settings):
                return CheckedFigure(figure, "condition" if is_asked else "code", name)
        texts = chain(self._prompts, [self._background], (self._output(x).whole() for x in near))
        if figure.may_be_year and any(figure.text in x for x in texts):
            return CheckedFigure(figure, "year")
        for name in (x for x in dict.fromkeys([*self._current, *self._runs]) if x not in near):
            if elsewhere := self._in_output(figure, name, is_far=name not in cited):
                if why := self._why_outdated(name):
                    found += [replace(elsewhere, basis="outdated", why=why)] * elsewhere.is_traced
                elif elsewhere.is_traced:
                    return elsewhere
                else:
                    found.append(elsewhere)
        # A variable's description would repeat what a replaced or a literal run gave it.
        refuted = [x for x in found if x.basis != "chance"]
        if not refuted and (figure.digits > 2 or not cited) and self._in_background(figure):
            return CheckedFigure(figure, "background")
        if is_asked:
            return CheckedFigure(figure, "condition" if figure.is_bound else "question")
        return [*refuted, *found, CheckedFigure(figure, "none")][0]

    def _in_output(self, figure: Figure, name: str, is_far: bool = False) -> CheckedFigure | None:
        run = self._output(name)
        for low, high in self._ranges(figure, run):
            quote = count_between(run.sizes, low, high) and run.best_for(figure, low, high)
            # A tool that reads the notebook or the history brings the question back.
            if not quote or any(line in quote.line for line in self._questions):
                continue
            is_typed = run.is_literal or any(low <= x <= high for x in run.typed_in)
            if is_typed and not self._works_out_a_question(run, low, high):
                return CheckedFigure(figure, "literal")
            is_exact = isclose(quote.size, figure.size * figure.scale)
            if is_far:  # Some run of a long session has almost any short number.
                hints = is_exact + (not self._cited) + min(quote.likeness, 2)
                is_telling = figure.digits > 1 and figure.digits + hints > 4 - bool(quote.likeness)
            else:
                most = _MOST_CHANCE * (4 if is_exact and len(figure.text) > 1 else 1)
                is_telling = bool(quote.likeness) or _chance(run.sizes, low, high) <= most
            return (
                CheckedFigure(figure, "output", name, quote)
                if is_telling
                else CheckedFigure(figure, "chance")
            )
        return None

    def _ranges(self, figure: Figure, run: RunText) -> Iterator[tuple[float, float]]:
        """Yield each range in which a number of this run would give the figure."""
        low, high, scale = figure.low, figure.high, figure.scale
        if figure.is_bound and figure.size:  # "Over 254 cars" may mean across them.
            yield figure.size * scale, figure.size * scale
        yield low * scale, high * scale
        if scale == PERCENT:
            if run.has_percents or (figure.digits > 2 and low > 1):
                yield low, high
            if figure.digits > 1 and high < 100 and "." in figure.text.replace(",", "."):
                yield 1 + low * scale, 1 + high * scale  # A ratio of 1.099 is "up 9.9%".
        elif scale > 1:
            for unit in (x for x in (1e3, 1e6, 1e9, scale) if self._is_in(x, [run.id])):
                yield low * scale / unit, high * scale / unit

    def _is_in(self, unit: float, names: list[str]) -> bool:
        """Whether these runs, or what the model was told, say that numbers are in this unit."""
        units = (x for name in names for x in self._output(name).units)
        return any(isclose(x, unit) for x in (*units, *self._told_units))

    def _in_background(self, figure: Figure) -> bool:
        scale, slack = figure.scale, 1e-9 * figure.size
        exact = figure.size - slack, figure.size + slack
        low, high = (figure.low, figure.high) if figure.digits > 2 else exact
        return bool(count_between(self._background_sizes, low * scale, high * scale))

    def _output(self, name: str) -> RunText:
        return text_of_run(self._session, self._runs[name])

    def _works_out_a_question(self, run: RunText, low: float, high: float) -> bool:
        """Asked what 17 * 23 is, a model has no data to read, and only the user's own numbers."""
        asked = {x.size for text in self._prompts[-1:] for x in _figures_of_prompt(text)}
        typed = set(sizes_in(run.source))
        return bool(typed) and typed <= asked and not any(low <= x <= high for x in typed)

    @cached_property
    def _prompts(self) -> list[str]:
        return [x.text for x in self._session.records if isinstance(x, r.Prompted)]

    @cached_property
    def _questions(self) -> set[str]:
        lines = (line.strip() for text in self._prompts for line in text.splitlines())
        return {line for line in lines if "?" in line and re.search(r"\d", line)}

    @cached_property
    def _asked(self) -> list[Figure]:
        return [x for text in self._prompts for x in _figures_of_prompt(text)]

    @cached_property
    def _background_sizes(self) -> Sequence[float]:
        return sizes_in(self._background)

    @cached_property
    def _told_units(self) -> set[float]:
        return units_in("\n".join([*self._prompts, self._background]))


def _chance(sizes: Sequence[float], low: float, high: float) -> float:
    """Estimate how often a wrong figure of about this size and precision would find a match."""
    middle, reach = (low + high) / 2, max(high / 3, 5 * (high - low))
    around = count_between(sizes, middle - reach, middle + reach)
    return (around - count_between(sizes, low, high)) * (high - low) / (2 * reach or 1)


_figures_of_prompt = lru_cache(maxsize=4096)(figures_of)


def _background(session: Session, answer: str) -> Iterator[str]:
    """Yield the texts that the model was given and that have no run to cite."""
    variables: dict[str, str | None] = {}
    as_answered = None  # A replayed answer speaks of the variables as they were in its turn.
    for record in session.records:
        match record:
            case r.Notice(topic="memory") | r.StateNotice(topic="index" | "AGENTS.md" | "rules"):
                yield record.text
            case r.RuleAdded():
                yield record.text
            case r.Answered() if record.memories:
                yield text_of(record.content)
            case r.VariablesNotice():
                variables = variables | record.changes
            case r.Replied() if text_of(record.blocks) == answer:
                as_answered = variables
    yield from filter(None, (as_answered or variables).values())
