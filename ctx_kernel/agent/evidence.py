"""Trace the figures in an answer to the runs, prompts and notes that showed them."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

from ctx_kernel.agent.code_blocks import markdown
from ctx_kernel.agent.figures import Figure, figures_in, numbers_in
from ctx_kernel.agent.session import Session
from ctx_kernel.context.items import text_of
from ctx_kernel.journal import records as r

CITATION = re.compile(r"\brun-\d+\b")
_LONG_WORD = re.compile(r"[^\W\d_]{3,}")
_MOST_LIKELY = 5
_SCANNED_CHARS = 1 << 20  # of a longer output, also the parts that the model was shown


def trace(session: Session, answer: str, strict: bool = False) -> tuple[list[str], list[str]]:
    """The runs that the answer rests on, and its figures that nothing accounts for.

    `strict` also looks for short figures, for signs, and for figures that are written as code.
    """
    runs = {run.id: run for run in reversed(session.view.runs.values()) if not run.erased}
    cited = [run for run in dict.fromkeys(CITATION.findall(answer)) if run in runs]
    figures = [x for words in _words(answer, strict) for x in figures_in(words, strict)]
    rests_on = list(cited)
    for run in dict.fromkeys([*cited, *runs]):
        if not figures:
            break
        left = _not_among(figures, _numbers_of(session, run, runs[run].output_digest))
        if len(left) < len(figures) and run not in cited and run not in session.view.outdated:
            rests_on.append(run)
        figures = left
    if figures:
        figures = _not_among(figures, numbers_in("\n".join(_other_texts(session))))
    return rests_on, list(dict.fromkeys(figure.text for figure in figures))


def likely_sources(session: Session, answer: str, has_steps: bool) -> list[str]:
    """For an answer that names no run and no figure: the user's outputs that it may speak of."""
    view, words = session.view, set(_LONG_WORD.findall(answer.lower()))
    in_view = (run for result in view.results() if not result.cleared for run in result.runs)
    cells = (view.runs[name] for name in dict.fromkeys(in_view) if name not in view.outdated)
    runs = [run for run in cells if run.cell and run.length > run.output_start]

    def shares_a_word(run: r.Ran) -> bool:
        shown = session.store.excerpt(run.id, run.output_start).head
        return not words.isdisjoint(_LONG_WORD.findall(shown.lower()))

    likely = list(filter(shares_a_word, runs)) or ([] if has_steps else runs[-1:])
    return [run.id for run in likely[-_MOST_LIKELY:]]


def _words(answer: str, code_too: bool) -> list[str]:
    """The stretches of plain words in Markdown, without the addresses of links."""
    kinds = ("text", "code_inline", "fence", "code_block") if code_too else ("text",)
    tokens = (each for block in markdown().parse(answer) for each in block.children or [block])
    return [token.content for token in tokens if token.type in kinds]


def _not_among(figures: list[Figure], numbers: Sequence[float]) -> list[Figure]:
    return [figure for figure in figures if not figure.is_among(numbers)]


@lru_cache(maxsize=4096)
def _numbers_of(session: Session, name: str, version: str) -> Sequence[float]:
    run = session.view.runs[name]
    if not session.store.has(name):
        return numbers_in(session.store.excerpt(name, run.output_start).head)
    start = 0 if run.origin == "markdown" else run.output_start
    return numbers_in(session.store.read(name, start, _SCANNED_CHARS))


def _other_texts(session: Session) -> Iterator[str]:
    """What people wrote and the kernel told. A model's own words are no evidence."""
    long = {run.id for run in session.view.runs.values() if run.length > _SCANNED_CHARS}
    for record in session.records:
        match record:
            case (
                r.Prompted() | r.Notice(topic="memory") | r.StateNotice(topic="index" | "AGENTS.md")
            ):
                yield record.text
            case r.VariablesNotice():
                yield from filter(None, record.changes.values())
            case r.Answered() if long.intersection(record.runs):
                yield text_of(record.content)
