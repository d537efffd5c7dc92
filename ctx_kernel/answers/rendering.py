"""Show an answer: citations as links, each figure with its line of output, and the rest marked.

A line goes in a `title`, which an untrusted notebook and an HTML export keep. So it is saved with
the notebook. It is read from the output store, which holds nothing of private cells. What a tool
brought in is never quoted, nor is a memory, since the notebook does not show those.
"""

import re
from collections.abc import Callable
from html import escape
from urllib.parse import quote

from ctx_kernel import markup
from ctx_kernel.answers import evidence
from ctx_kernel.answers.claims import CITATION, with_plain_citations
from ctx_kernel.answers.evidence import CheckedFigure
from ctx_kernel.answers.status import Status
from ctx_kernel.figures.reading import Reading
from ctx_kernel.figures.typed import Figure
from ctx_kernel.journal import records as r
from ctx_kernel.session.session import Session
from memdir.text import shorten

_WHY = {
    "condition": "From the question",
    "year": "A year",
    "background": "From a memory, AGENTS.md or a variable's description",
    "literal": "Only in a step that prints what the model typed",
    "chance": "Found in no output, unless by chance",
    "question": "From the question, and in no output",
    "magnitude": "No output gives this magnitude",
    "none": "Found in no output",
}
_TRACED = "cursor: help"
_MARK = "text-decoration: underline dotted var(--jp-warn-color1, #f57c00) 2px; cursor: help"
_OLD = "text-decoration: line-through var(--jp-warn-color1, #f57c00); opacity: 0.7"
_FIGURE = re.compile(f'<span style="(?:{_TRACED}|{re.escape(_MARK)})"|<span(?= data-figure>)')
# Our JupyterLab extension shows the button in place of the hint. Elsewhere it would do nothing.
_HINT = "Add --fresh to ask the model anew."
_ASK_ANEW = (
    f'<span class="ctx-AskAnewHint">{_HINT}</span>'
    '<button class="ctx-AskAnew" style="display: none">Ask anew</button>'
)


def renumbered(text: str, runs: dict[str, str]) -> str:
    """Rewrite citations to this session's run ids, since recorded ids would name other runs."""
    text = with_plain_citations(text)
    return CITATION.sub(lambda found: runs.get(found[0], "a run of another session"), text)


def shown(
    session: Session, answer: str, cell_of: Callable[[r.Ran], str], has_outputs: bool = True
) -> markup.Bundle:
    """Render an answer. If the session lacks its outputs, only a broken sum is marked."""
    found = evidence.findings(session, answer)
    found = [x for x in found if has_outputs or x.figure.sum or not x.is_marked]
    marked = [x.figure for x in found if x.is_marked and (has_outputs or _problem(x.figure))]
    by_figure = {x.figure: x for x in found}

    def link(cited: str) -> str:
        run = session.view.runs.get(cited)
        if run is None or run.erased:
            return f'<span style="{_MARK}" title="No execution has this id">{cited}</span>'
        target, about = quote(cell_of(run)), escape("" if run.origin == "tool" else run.gist)
        return f'<a href="#cell-id={target}" title="{about}" data-run="{run.id}">{run.id}</a>'

    def pointable(figure: Figure, text: str) -> str:
        if not (finding := by_figure.get(figure)):  # It is tagged so that it can be struck.
            return f"<span data-figure>{escape(text)}</span>"
        style, runs = _MARK if figure in marked else _TRACED, " ".join(finding.runs)
        about = _about(session, finding) if has_outputs or finding.is_traced else _working(figure)
        about = escape(markup.printable(about))
        return f'<span style="{style}" title="{about}" data-run="{runs}">{escape(text)}</span>'

    bundle = _bundle(answer, link, pointable)
    note = markup.untraced(_listed(marked), list(dict.fromkeys(x.text for x in marked)))
    return markup.joined(bundle, note) if marked else bundle


def untraced_line(session: Session, answer: str) -> str:
    """List the figures that are not traced, for a place that cannot mark them."""
    return _listed([x.figure for x in evidence.findings(session, answer) if x.is_marked])


def for_report(answer: str, untraced: list[str], cite: Callable[[str], str]) -> str:
    """Render an answer with no session, and quote no output. `cite` gives a citation's HTML."""

    def marked(figure: Figure, text: str) -> str:
        html = escape(text)
        html = f'<span title="{escape(_working(figure))}">{html}</span>' if figure.sum else html
        return f"<mark>{html}</mark>" if figure.text in untraced else html

    return _bundle(answer, cite, marked)["text/html"]


def with_status(answer: markup.Bundle, status: Status) -> markup.Bundle:
    """Put what is wrong with an answer above it. If it is out of date, strike its figures."""
    if reads := ", ".join(status.read_at):
        answer = markup.joined(
            answer, markup.read_at(f"Read from {reads}. It may have changed since.")
        )
    if not (why := status.why_out_of_date):
        return markup.joined(*map(markup.warning, status.warnings), answer)
    banner = markup.warning(f"This answer is out of date. {why} {_HINT}", "out of date")
    banner["text/html"] = _ASK_ANEW.join(banner["text/html"].rsplit(_HINT, 1))
    html = _FIGURE.sub(f'<span style="{_OLD}"', answer["text/html"])
    return markup.joined(banner, answer | {"text/html": html})


def _bundle(
    answer: str, cite: Callable[[str], str], figure_html: Callable[[Figure, str], str]
) -> markup.Bundle:
    def with_links(words: str) -> str:
        return CITATION.sub(lambda found: cite(found[0]), escape(words))

    return Reading(with_plain_citations(answer)).bundle(with_links, figure_html)


def _about(session: Session, finding: CheckedFigure) -> str:
    if finding.figure.sum:
        parts = (x for x in finding.operands if x.basis != "constant")
        lines = [f"{x.figure.text} · {_about(session, x)}".replace("\n", " ") for x in parts]
        if finding.is_marked and not any(x.is_marked for x in finding.operands):
            lines += [] if _problem(finding.figure) else [_WHY[finding.basis]]
        return "\n".join([_working(finding.figure), *lines])
    if finding.basis == "outdated":
        return f"Only in {finding.run}, {finding.why}"
    if finding.basis == "code":
        return f"Set in the code of {finding.run}, not computed"
    if not (found := finding.quote):
        return _WHY[finding.basis]
    if session.view.runs[finding.run].origin == "tool":
        return f"In {finding.run}, the result of a tool or a sub-agent"
    return f"{finding.run}{found.column and f', under {found.column}'}:\n{found.line}"


def _listed(figures: list[Figure]) -> str:
    listed = "; ".join(dict.fromkeys(_problem(x) or x.sign * (not x.sum) + x.text for x in figures))
    return listed and f"Not traced: {listed}"


def _working(figure: Figure) -> str:
    return _problem(figure) or (f"Worked out as {figure.sum.arithmetic}" if figure.sum else "")


def _problem(figure: Figure) -> str:
    done = figure.sum
    return f"{shorten(done.arithmetic, 60)} ({done.problem})" if done and done.problem else ""
