"""Check each figure of an answer against the run that it cites, with no model call.

`claims` says what each figure cites, `figures` which numbers could have given it, and
`output_lines` where one stands. Neither a question nor a model's own words are evidence.
"""

import ast
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import groupby, permutations
from math import isclose
from typing import Literal

from ctx_kernel.answers import claims
from ctx_kernel.answers.claims import Claim
from ctx_kernel.answers.figures import Figure, exact_figures_in, figures_in, numbers_in
from ctx_kernel.answers.output_lines import Quotable, Quote
from ctx_kernel.context.calling.fences import markdown
from ctx_kernel.context.items import text_of
from ctx_kernel.journal import records as r
from ctx_kernel.python.source import parsed
from ctx_kernel.session.session import Session

Basis = Literal["output", "code", "arithmetic", "memory or variable", "question", "none"]

_LONG_WORD = re.compile(r"[^\W\d_]{3,}")
_MOST_LIKELY = 5
_MOST_OPERANDS = 4  # With more operands, some sum or ratio would fit by chance.
_SCANNED_CHARS = 1 << 20  # Beyond this, only the parts that the model saw are scanned.


@dataclass(frozen=True)
class Finding:
    claim: Claim
    basis: Basis
    run: str = ""  # the run that holds the figure; an uncited run if the check fails
    quote: Quote | None = None
    working: str = ""  # the arithmetic that gives it

    @property
    def fails(self) -> bool:
        return self.basis == "none"


def findings(session: Session, answer: str) -> list[Finding]:
    """Return a finding for each figure that is checked, in the answer's order."""
    checker = _Checker(session, claims.citations_in(answer))
    sentences = groupby(claims.claims_in(answer), lambda claim: claim.sentence)
    return [x for _, sentence in sentences for x in checker.check(list(sentence))]


def trace(session: Session, answer: str) -> tuple[list[str], list[str]]:
    """Return the runs that the answer rests on, and the figures that fail their check."""
    found, view = findings(session, answer), session.view
    cited = (x for x in claims.citations_in(answer) if x in view.runs and not view.runs[x].erased)
    used = (x.run for x in found if x.run and not x.fails and x.run not in view.outdated)
    failures = (x.claim.figure.text for x in found if x.fails)
    return list(dict.fromkeys([*cited, *used])), list(dict.fromkeys(failures))


def found_nowhere(session: Session, answer: str, turn: list[r.Record]) -> list[str]:
    """Return the figures, even in code, that no output or prompt has. Citations are ignored.

    Steps of earlier turns do not count, since a small model repeats them for new questions.
    """
    tokens = (each for block in markdown().parse(answer) for each in block.children or [block])
    texts = (x.content for x in tokens if x.type in ("text", "code_inline", "fence", "code_block"))
    figures = [figure for text in texts for figure in exact_figures_in(text)]
    of_this_turn = {record.id for record in turn if isinstance(record, r.Ran)}
    runs = (run for run in _newest_first(session) if run.cell or run.id in of_this_turn)

    def everything() -> Iterator[Sequence[float]]:
        yield from (_numbers_of(_Output.of(session, run)) for run in runs)
        yield numbers_in("\n".join([*_prompts(session), *_background(session)]))

    sources = everything()
    while figures and (numbers := next(sources, None)) is not None:
        figures = [figure for figure in figures if not figure.is_among(numbers)]
    return list(dict.fromkeys(figure.text for figure in figures))


def likely_sources(session: Session, answer: str, has_steps: bool, looks: set[str]) -> list[str]:
    """Guess which cells or earlier `looks` an answer speaks of, if it names no run or figure."""
    view, words = session.view, set(_LONG_WORD.findall(answer.lower()))
    in_view = (run for result in view.results() if not result.cleared for run in result.runs)
    cells = (view.runs[name] for name in dict.fromkeys(in_view) if name not in view.outdated)
    seen = (run for run in cells if run.cell or (run.id in looks and not has_steps))
    runs = [run for run in seen if run.length > run.output_start]

    def shares_a_word(run: r.Ran) -> bool:
        shown = session.store.excerpt(run.id, run.output_start).head
        return not words.isdisjoint(_LONG_WORD.findall(shown.lower()))

    pictures = [] if has_steps else [run for run in runs if run.images]  # they have no words
    likely = list(filter(shares_a_word, runs)) or pictures[-1:]
    return [run.id for run in likely[-_MOST_LIKELY:]]


class _Checker:
    def __init__(self, session: Session, cited: list[str]) -> None:
        self._session = session
        self._runs = runs = {run.id: run for run in _newest_first(session)}
        # Where a figure with no citation of its own most likely came from.
        self._near = [x for x in dict.fromkeys([*cited, *list(runs)[:_MOST_LIKELY]]) if x in runs]

    def check(self, sentence: list[Claim]) -> Iterator[Finding]:
        shown = [self._in_outputs(claim, claim.cited or self._near) for claim in sentence]
        operands = [finding for finding in shown if finding]
        alone = [
            finding or _worked_out(claim, operands) or self._outside_its_runs(claim)
            for claim, finding in zip(sentence, shown, strict=True)
        ]
        has_result = not all(x.fails or x.basis == "code" for x in alone)
        for finding in alone:
            yield self._as_condition(finding) if finding.fails and has_result else finding

    def _as_condition(self, failure: Finding) -> Finding:
        """A figure from a question may be the condition of a result, but not the result."""
        claim = failure.claim
        if not self._is_asked(claim.figure):
            return failure
        return self._in_code(claim) or (
            Finding(claim, "question") if claim.figure.is_bound else failure
        )

    def _outside_its_runs(self, claim: Claim) -> Finding:
        figure = claim.figure
        if (figure.is_bound or not self._is_asked(figure)) and (setting := self._in_code(claim)):
            return setting
        if elsewhere := self._in_outputs(claim, self._runs, is_far=True):
            return Finding(claim, "none", elsewhere.run) if claim.cited else elsewhere
        if figure.is_telling or not claim.cited:
            is_known = figure.is_among(self._background_numbers)
        else:
            is_known = not figure.is_lone_digit and figure.value in self._background_numbers
        return Finding(claim, "memory or variable" if is_known else "none")

    def _in_outputs(self, claim: Claim, ids: Iterable[str], is_far: bool = False) -> Finding | None:
        """Find the figure in these runs. If `is_far`, a short figure needs a matching label."""
        figure, unrelated = claim.figure, None
        for name in filter(self._runs.__contains__, ids):
            output = _Output.of(self._session, self._runs[name])
            if not figure.is_among(_numbers_of(output)):
                continue
            quote = _quotable(output).best_for(figure, claim.words)
            # A tool that reads the notebook or the history brings the question back.
            if quote and not any(line in quote.line for line in self._questions):
                finding = Finding(claim, "output", name, quote)
                if quote.likeness or (is_far and figure.is_telling):
                    return finding
                unrelated = unrelated or finding
        return None if is_far else unrelated

    def _in_code(self, claim: Claim) -> Finding | None:
        """Find the figure as a constant in the code, such as the 20% of `test_size=0.2`."""
        for run in (self._runs[x] for x in claim.cited or self._near if x in self._runs):
            if run.origin in ("markdown", "tool"):
                continue
            source = self._session.store.excerpt(run.id, run.output_start).source
            for node in ast.walk(parsed(source)):
                match node:
                    case ast.Constant(int(x) | float(x)) if _is_exactly(claim.figure, x):
                        return Finding(claim, "code", run.id)
        return None

    def _is_asked(self, figure: Figure) -> bool:
        return any(_is_exactly(figure, value) for value in self._asked)

    @cached_property
    def _questions(self) -> set[str]:
        lines = (line.strip() for text in _prompts(self._session) for line in text.splitlines())
        return {line for line in lines if "?" in line and any(figures_in(line))}

    @cached_property
    def _asked(self) -> list[float]:
        return [x.value for text in _prompts(self._session) for x in figures_in(text)]

    @cached_property
    def _background_numbers(self) -> Sequence[float]:
        return numbers_in("\n".join(_background(self._session)))


def _is_exactly(figure: Figure, value: float) -> bool:
    return not isinstance(value, bool) and abs(value) < 1e300 and isclose(figure.value, value)


def _worked_out(claim: Claim, operands: list[Finding]) -> Finding | None:
    """Right arithmetic on two figures of its own sentence needs no run."""
    if len(operands) > _MOST_OPERANDS:
        return None
    for first, second in permutations(operands, 2):
        x, y = first.claim.figure, second.claim.figure
        if not (first.quote and second.quote):
            continue
        # A model works from the figures as it wrote them, or as it read them.
        written = [-each.value if each.sign == "-" else each.value for each in (x, y)]
        for a, b in (written, [first.quote.value, second.quote.value]):
            if claim.figure.is_among(sorted([abs(a), abs(b)])):
                continue  # a large figure plus a small one would vouch for the large one
            results = {"{0} − {1}": a - b, "{0} + {1}": a + b}
            if x.text.endswith("%") and y.text.endswith("%"):
                results["{0} − {1}, in points"] = 100 * (a - b)
            if b:
                results |= {"{0} / {1}": a / b, "{0} / {1} − 1": a / b - 1}
            for formula, result in results.items():
                if claim.figure.is_among([abs(result)]):
                    working = formula.format(x.sign + x.text, y.sign + y.text)
                    return Finding(claim, "arithmetic", working=working)
    return None


@dataclass(frozen=True)
class _Output:
    """A run's output as it now stands. It is the key of the caches."""

    session: Session
    run: str
    erasures: int  # each may have masked a part of it
    also_shown: str = ""

    @classmethod
    def of(cls, session: Session, run: r.Ran) -> "_Output":
        output = cls(session, run.id, session.masks.erasures)
        if run.length <= _SCANNED_CHARS:
            return output
        results = (x for x in session.records if isinstance(x, r.Answered) and run.id in x.runs)
        return replace(output, also_shown="".join(f"\n{text_of(x.content)}" for x in results))

    def text(self) -> str:
        run, store = self.session.view.runs[self.run], self.session.store
        if not store.has(run.id):
            return store.excerpt(run.id, run.output_start).head + self.also_shown
        start = 0 if run.origin == "markdown" else run.output_start
        return store.read(run.id, start, _SCANNED_CHARS) + self.also_shown


@lru_cache(maxsize=4096)
def _numbers_of(output: _Output) -> Sequence[float]:
    return numbers_in(output.text())


@lru_cache(maxsize=16)
def _quotable(output: _Output) -> Quotable:
    return Quotable(output.text())


def _newest_first(session: Session) -> list[r.Ran]:
    return [run for run in reversed(session.view.runs.values()) if not run.erased]


def _prompts(session: Session) -> Iterator[str]:
    return (record.text for record in session.records if isinstance(record, r.Prompted))


def _background(session: Session) -> Iterator[str]:
    """Yield the texts that the model was given and that have no run to cite."""
    for record in session.records:
        match record:
            case r.Notice(topic="memory") | r.StateNotice(topic="index" | "AGENTS.md" | "rules"):
                yield record.text
            case r.RuleAdded():
                yield record.text
            case r.Answered() if record.memories:
                yield text_of(record.content)
            case r.VariablesNotice():
                yield from filter(None, record.changes.values())
