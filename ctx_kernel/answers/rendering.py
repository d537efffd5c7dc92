"""Show an answer: citations as links, each figure with its line of output, and failures marked.

A line goes in a `title`, which an untrusted notebook and an HTML export keep. So it is saved with
the notebook. It is read from the output store, which holds nothing of private cells. What a tool
brought in is never quoted, nor is a memory, since the notebook does not show those.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from html import escape
from urllib.parse import quote

from ctx_kernel import markup
from ctx_kernel.answers import claims, evidence
from ctx_kernel.answers.claims import CITATION
from ctx_kernel.answers.evidence import Finding
from ctx_kernel.answers.figures import figures_in
from ctx_kernel.answers.status import Status
from ctx_kernel.journal import records as r
from ctx_kernel.session.session import Session

_UNSHOWN, _MISCITED = "Found in no output", "Not in the run cited"
_TRACED = "cursor: help"
_MARK = "text-decoration: underline wavy var(--jp-warn-color1, #f57c00); cursor: help"
_OLD = "text-decoration: line-through var(--jp-warn-color1, #f57c00); opacity: 0.7"
_UNCHECKED = "<span data-figure>"
_FIGURE = re.compile(f'<span style="(?:{_TRACED}|{re.escape(_MARK)})"|<span(?= data-figure>)')
# Our JupyterLab extension shows the button in place of the hint. Elsewhere it would do nothing.
_HINT = "Add --fresh to ask the model anew."
_ASK_ANEW = (
    f'<span class="ctx-AskAnewHint">{_HINT}</span>'
    '<button class="ctx-AskAnew" style="display: none">Ask anew</button>'
)


def renumbered(text: str, runs: dict[str, str]) -> str:
    """Rewrite citations to this session's run ids, since recorded ids would name other runs."""
    text = claims.with_plain_citations(text)
    return CITATION.sub(lambda found: runs.get(found[0], claims.FOREIGN_RUN), text)


def shown(
    session: Session, answer: str, untraced: list[str], cell_of: Callable[[r.Ran], str]
) -> markup.Bundle:
    """Render an answer. A figure that fails its check is marked only if it is in `untraced`."""
    found = evidence.findings(session, answer)
    found = [x for x in found if not x.fails or x.claim.figure.text in untraced]
    by_stretch, seen = defaultdict(list), Counter[str]()
    for finding in found:
        by_stretch[finding.claim.stretch].append(finding)

    def link(cited: re.Match[str]) -> str:
        run = session.view.runs.get(cited[0])
        if run is None or run.erased:
            return f'<span style="{_MARK}" title="No execution has this id">{cited[0]}</span>'
        target, about = quote(cell_of(run)), escape("" if run.origin == "tool" else run.gist)
        return f'<a href="#cell-id={target}" title="{about}" data-run="{run.id}">{run.id}</a>'

    def unchecked(words: str) -> str:
        """Tag the figures that no check covers, so that they too can be marked as old."""
        parts, end = [], 0
        for figure in figures_in(words):
            parts += [CITATION.sub(link, escape(words[end : figure.start])), _UNCHECKED]
            parts.append(f"{escape(figure.text)}</span>")
            end = figure.start + len(figure.text)
        return "".join(parts) + CITATION.sub(link, escape(words[end:]))

    def as_html(words: str) -> str:
        parts, end = [], 0
        for finding in by_stretch[words, seen[words]]:
            figure = finding.claim.figure
            parts.append(unchecked(words[end : figure.start]))
            end = figure.start + len(figure.text)
            parts.append(_pointable(session, words[figure.start : end], finding))
        seen[words] += 1
        return "".join(parts) + unchecked(words[end:])

    bundle = markup.prose(claims.as_read(answer), as_html)
    note = markup.untraced(_summary([x for x in found if x.fails]), untraced)
    return markup.joined(bundle, note) if untraced else bundle


def with_status(answer: markup.Bundle, status: Status) -> markup.Bundle:
    """Put what is wrong with an answer above it. If it is out of date, strike its figures."""
    if not (why := status.why_out_of_date):
        return markup.joined(*map(markup.warning, status.warnings), answer)
    banner = markup.warning(f"This answer is out of date. {why} {_HINT}", "out of date")
    banner["text/html"] = _ASK_ANEW.join(banner["text/html"].rsplit(_HINT, 1))
    html = _FIGURE.sub(f'<span style="{_OLD}"', answer["text/html"])
    return markup.joined(banner, answer | {"text/html": html})


def _pointable(session: Session, text: str, finding: Finding) -> str:
    style = _MARK if finding.fails else _TRACED
    source = f' data-run="{finding.run}"' if finding.quote else ""
    about = escape(_about(session, finding))
    return f'<span style="{style}" title="{about}"{source}>{escape(text)}</span>'


def _about(session: Session, finding: Finding) -> str:
    if found := finding.quote:
        if session.view.runs[finding.run].origin == "tool":
            return f"In {finding.run}, the result of a tool or a sub-agent"
        column = found.column and f", under {found.column}"
        return markup.printable(f"{finding.run}{column}:\n{found.line}")
    match finding.basis:
        case "code":
            return f"Set in the code of {finding.run}, not computed"
        case "arithmetic":
            return f"Worked out as {finding.working}"
        case "memory or variable":
            return "From a memory, AGENTS.md or a variable's description"
        case "question":
            return "From the question"
    if not finding.claim.cited:
        return _UNSHOWN
    elsewhere = finding.run and f". {finding.run} has such a number"
    return f"Not in {' or '.join(finding.claim.cited)}{elsewhere}"


def _summary(failures: list[Finding]) -> str:
    groups: dict[str, list[str]] = defaultdict(list)
    for claim in (finding.claim for finding in failures):
        groups[_MISCITED if claim.cited else _UNSHOWN].append(claim.figure.sign + claim.figure.text)
    return ". ".join(f"{why}: {'; '.join(dict.fromkeys(texts))}" for why, texts in groups.items())
