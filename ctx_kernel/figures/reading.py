"""Read a model's Markdown as a reader would: which braces are sums, and what each figure measures.

A placeholder stands for each sum while the Markdown is parsed. So the parser itself says which lie
in code or TeX, and the `*` of a product starts no emphasis.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count, pairwise
from typing import Any

from ctx_kernel import markup
from ctx_kernel.figures.notation import PERCENT, likely_language, notation
from ctx_kernel.figures.sums import Sum, work_out
from ctx_kernel.figures.typed import Figure, typed_in

# A template's tag, a quoted key and a nested list are no sums. A sum that is badly closed is one.
_BRACES = re.compile(
    r"\{\{(?!\s*[A-Za-z_][\w.]*\s*\}\}|\s*[\"']|[#/.][A-Za-z]| [^\d{}:]*\}\}|[^{}\n]*\}, ?\{[^{])"
    r"(?! ?[A-Za-z_][\w.]* ?\| ?[a-z]+[ (}])"
    r"(?:(?P<body>[^`{}\n]+)\}\}|(?P<unclosed> ?[-(]*\d[^`{}\n$]*)\}?)"
)
_UNFINISHED = re.compile(r"\{(?:\{[^`{}\n]*\}?)?\Z")
_LOCALE = re.compile(r"\s*locale\s*:\s*([A-Za-z0-9_-]{1,20})\s*")
# It has a digit at each end, as a figure does, so that two prices are not taken for a formula.
_PLACEHOLDER = re.compile("0\ue000(\\d+)\ue0000")
_SENTENCE_END = re.compile(r"[。\n]|(?<!\bvs)(?<!\be\.g)(?<!\bi\.e)(?<!\bapprox)[.!?]\s+(?![a-z(])")
_LONE_DIGIT = re.compile(r"(?<![\d.,])(?<!\de)(?<!\de-)\d(?![\d.,%]|e-?\d)")
_TEX_TIMES_TEN = re.compile(r" ?(?:times|cdot) ?10\^\{?(-?\d+)\}?")


class Reading:
    def __init__(self, text: str) -> None:
        text = text.replace("\ue000", "")
        braces, places = list(_BRACES.finditer(text)), count()
        trial = _BRACES.sub(lambda _: _placeholder(next(places)), text)
        inline = (x for block in markup.tokens(trial) for x in block.children or ())
        words = " ".join(x.content for x in inline if x.type == "text")
        bodies = {int(x): braces[int(x)]["body"] or "" for x in _PLACEHOLDER.findall(words)}
        tags = {at: found[1] for at, x in bodies.items() if (found := _LOCALE.fullmatch(x))}
        self.notation = notation(next(iter(tags.values()), "") or likely_language(words))
        self._sums = {
            at: work_out(body, self.notation)
            if body
            else Sum(braces[at]["unclosed"], problem="its braces are not closed")
            for at, body in bodies.items()
            if at not in tags
        }

        def kept(found: re.Match[str]) -> str:
            at = int(found[1])
            return "" if at in tags else found[0] if at in bodies else braces[at][0]

        self._markdown = _PLACEHOLDER.sub(kept, trial)
        self._markdown = self._markdown.lstrip() if tags else self._markdown

    @property
    def text(self) -> str:
        """The Markdown, with each sum worked out."""
        return self._filled(self._markdown)

    @cached_property
    def figures(self) -> list[Figure]:
        figures, stretches = [], count()
        for inline, labels, heading in _passages(markup.tokens(self._markdown)):
            text, places = "", []
            for child in inline.children:
                if child.type in ("text", "math_inline"):
                    places.append((len(text), next(stretches) if child.type == "text" else -1))
                text += _words(child)
            ends = [0, *(x.end() for x in _SENTENCE_END.finditer(text)), len(text)]
            for figure in self._figures_in(text, heading):
                at = next(n for n, end in enumerate(ends) if end > figure.start)
                words = self._filled(f"{labels} {text[ends[at - 1] : ends[at]]}")
                offset, stretch = max(x for x in places if x[0] <= figure.start)
                figure = replace(figure, start=figure.start - offset, words=words, stretch=stretch)
                figures.append(replace(figure, may_be_label=bool(heading and not labels)))
        return figures

    def bundle(
        self, words_html: Callable[[str], str], figure_html: Callable[[Figure, str], str]
    ) -> markup.Bundle:
        """Render it. `figure_html` takes a figure and the text to show. Both must escape."""
        stretches = count()

        def as_html(words: str) -> str:
            html, end, stretch = "", 0, next(stretches)
            for figure in (x for x in self.figures if x.stretch == stretch):
                html += words_html(words[end : figure.start])
                placeholder = figure.sum and _PLACEHOLDER.match(words, figure.start)
                end = placeholder.end() if placeholder else figure.start + len(figure.text)
                html += figure_html(figure, self._filled(words[figure.start : end]))
            return html + words_html(words[end:])

        return markup.prose(self._markdown, as_html) | {"text/plain": self.text}

    def _figures_in(self, text: str, heading: str) -> list[Figure]:
        """A unit in a column's heading, as in "Jobs (millions)", holds for the figures under it."""
        language, units = self.notation, self.notation.units
        named = re.search(rf"(?:[(,$€£]|\bin) ?({units})|(%)$", heading)
        usual = language.scale(named and (named[1] or named[2]))
        plain = _PLACEHOLDER.sub(lambda found: "\0" * len(found[0]), text)
        figures = [
            x if x.scale != 1 else replace(x, scale=usual) for x in typed_in(plain, language)
        ]
        for found in _PLACEHOLDER.finditer(text):
            done, unit = self._sums[int(found[1])], re.match(rf"\s?({units})", text[found.end() :])
            scale = language.scale(unit[1]) if unit else usual
            scale = 1 if scale == PERCENT else scale
            figure = Figure(done.text, found.start(), abs(done.value), scale=scale, sum=done)
            figures.append(replace(figure, sign="-" * (done.value < 0)))
        return sorted(figures, key=lambda figure: figure.start)

    def _filled(self, text: str) -> str:
        return _PLACEHOLDER.sub(lambda found: self._sums[int(found[1])].text, text)


def worked(text: str, is_whole: bool = True) -> str:
    """Return a model's Markdown with its sums worked out. While it streams, it is not whole."""
    text = text if is_whole else _UNFINISHED.sub("", text)
    return Reading(text).text if "{{" in text else text


def figures_of(text: str) -> list[Figure]:
    return Reading(text).figures


def _placeholder(number: int) -> str:
    return f"0\ue000{number}\ue0000"


def _passages(tokens: list[Any]) -> Iterator[tuple[Any, str, str]]:
    """Yield each paragraph or table cell, with a cell's labels and the heading of its column."""
    header: list[str] = []
    row: list[str] = []
    for before, token in pairwise(tokens):
        if token.type == "tr_open":
            header, row = [] if before.type == "thead_open" else header, []
        elif before.type == "th_open":
            header.append(token.content)
            yield token, "", " "
        elif before.type == "td_open":
            heading = header[len(row)]
            yield token, f"{row[0]} {heading}" if row else "", heading or " "
            row.append(token.content)
        elif token.type == "inline":
            yield token, "", ""


def _words(token: Any) -> str:
    if token.type == "math_inline":  # Its lone digits are powers, indices and fractions.
        tex = _TEX_TIMES_TEN.sub(r"e\1", token.content.replace("\\", "").replace("{,}", ","))
        return f" {_LONE_DIGIT.sub('', tex)} "
    if token.type == "code_inline":  # Its words are labels, but its numbers are no figures.
        return "`" + re.sub(r"\d", "", token.content) + "`"
    return "\n" if token.type.endswith("break") else str(token.content)
