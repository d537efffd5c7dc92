"""Show an answer with its citations as links, and with a mark on figures that trace to nothing."""

import re
from collections.abc import Callable
from html import escape
from urllib.parse import quote

from ctx_kernel import markup
from ctx_kernel.agent.evidence import CITATION
from ctx_kernel.agent.figures import figures_in
from ctx_kernel.agent.session import Session
from ctx_kernel.journal import records as r

_UNTRACED = "Found in no output and no prompt"
_MARK = "text-decoration: underline dotted var(--jp-warn-color1, #f57c00); cursor: help"


def renumbered(text: str, runs: dict[str, str]) -> str:
    """Ids belong to one session, and in another they would name other runs."""
    return CITATION.sub(lambda found: runs.get(found[0], "a run of another session"), text)


def shown(
    session: Session, answer: str, untraced: list[str], cell_of: Callable[[r.Ran], str]
) -> markup.Bundle:
    def link(found: re.Match[str]) -> str:
        run = session.view.runs.get(found[0])
        if run is None or run.erased:
            return _marked(found[0], "No execution has this id")
        target, about = quote(cell_of(run)), escape(run.gist)
        return f'<a href="#cell-id={target}" title="{about}">{run.id}</a>'

    def as_html(words: str) -> str:
        parts, end = [], 0
        for figure in figures_in(words):
            if figure.text in untraced:
                parts.append(CITATION.sub(link, escape(words[end : figure.start])))
                parts.append(_marked(figure.text, _UNTRACED))
                end = figure.start + len(figure.text)
        return "".join(parts) + CITATION.sub(link, escape(words[end:]))

    bundle = markup.prose(re.sub(r"`(run-\d+)`", r"\1", answer), as_html)
    note = markup.untraced(f"{_UNTRACED}: {'; '.join(untraced)}", untraced)
    return markup.joined(bundle, note) if untraced else bundle


def _marked(text: str, reason: str) -> str:
    return f'<span style="{_MARK}" title="{reason}">{escape(text)}</span>'
