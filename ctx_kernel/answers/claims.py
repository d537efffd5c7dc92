"""Read an answer as a reader would, to tell which runs each of its figures is cited to.

The nearest citation holds: that of the figure's sentence, else of its table's row or column, else
of the caption of its list or table.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from typing import Any

from ctx_kernel import markup
from ctx_kernel.answers.figures import Figure, figures_in

CITATION = re.compile(r"\brun-\d+\b")
FOREIGN_RUN = "a run of another session"

_LOOSE_CITATION = re.compile(
    r"\b[Rr]un[-‐‑–]\d+\b|(?:(?<=[(\[])|(?<=[,;] ))[Rr]uns? \d+(?:(?:,? and |, )\d+)*(?=[)\]])"
)
_SOURCE = rf"(?:{CITATION.pattern}|{FOREIGN_RUN})"
_CITATIONS = re.compile(rf"{_SOURCE}(?:(?:[\s,;&/()\[\]]|and)+{_SOURCE})*")
_ONLY_CITATIONS = re.compile(rf"\W*(?:\w+\W+)?{_CITATIONS.pattern}\W*")  # "Source: run-3."
_SENTENCE_END = re.compile(
    r"[。\n]|(?<!\bvs)(?<!\be\.g)(?<!\bi\.e)(?<!\bapprox)[.!?]"
    rf"(?: [(\[]{_CITATIONS.pattern}[)\]])?+\s+(?![a-z])"
)
_LONE_DIGIT = re.compile(r"(?<![\d.,])\d(?![\d.,%])")
_PROPOSAL = re.compile(
    r"\b(?:could|try|suggest|recommend|consider|for example|e\.g|typically|usually)\b|\?\s*$",
    re.IGNORECASE,
)

Cited = tuple[str, ...]


@dataclass(frozen=True)
class Claim:
    figure: Figure
    cited: Cited
    words: str  # the sentence, or the table's labels, that say what the figure measures
    sentence: int  # a table's row counts as one
    stretch: tuple[str, int]  # the text token that holds it, and which occurrence of that text


@dataclass
class _Passage:
    """A paragraph, a heading or a table's cell, without its markup."""

    text: str = ""
    stretches: dict[int, tuple[str, int]] = field(default_factory=dict)  # by their offsets
    is_heading: bool = False


def with_plain_citations(text: str) -> str:
    """`Run-3` and `(runs 3 and 4)` are citations too."""
    return _LOOSE_CITATION.sub(
        lambda found: ", ".join(f"run-{x}" for x in re.findall(r"\d+", found[0])), text
    )


def as_read(answer: str) -> str:
    """Return the Markdown to read claims from. Citations lose backticks, so they can be links."""
    return re.sub(r"`(run-\d+)`", r"\1", with_plain_citations(answer))


def citations_in(answer: str) -> list[str]:
    return list(dict.fromkeys(CITATION.findall(with_plain_citations(answer))))


def claims_in(answer: str) -> list[Claim]:
    blocks, numbers = _blocks(markup.tokens(as_read(answer))), count()
    claims: list[Claim] = []
    for at, (kind, rows) in enumerate(blocks):
        caption = _caption(blocks, at)
        for row in rows:
            if kind == "table_open":
                claims += _in_row(row, rows[0], caption, next(numbers))
            else:
                claims += _in_prose(row[0], caption, numbers)
    return list(filter(_is_checked, claims))


_Block = tuple[str, list[list[_Passage]]]  # a kind and rows; a row of prose has one passage


def _blocks(tokens: list[Any]) -> list[_Block]:
    blocks: list[_Block] = []
    seen = Counter[str]()
    for at, token in enumerate(tokens):
        if token.level == 0 and token.nesting >= 0:
            blocks.append((token.type, []))
        kind, rows = blocks[-1]
        if token.type == ("tr_open" if kind == "table_open" else "inline"):
            rows.append([])
        if token.type == "inline":
            rows[-1].append(passage := _Passage(is_heading=tokens[at - 1].type == "heading_open"))
            for child in token.children:
                words = _words(child)
                if child.type in ("text", "math_inline") and words:
                    passage.stretches[len(passage.text)] = (words, seen[words])
                    seen[words] += 1
                passage.text += words
    return blocks


def _words(token: Any) -> str:
    match token.type:
        case "softbreak" | "hardbreak":
            return "\n"
        case "code_inline":
            return f"`{token.content}`"
        case "math_inline":  # its lone digits are powers, indices and fractions
            tex = token.content.replace(r"\%", "%").replace("{,}", ",")
            return f"${_LONE_DIGIT.sub('', tex)}$"
    return str(token.content)


def _caption(blocks: list[_Block], at: int) -> Cited:
    """Return the runs cited by a source line under this block, or by the line above it."""
    cited: list[str] = []
    for kind, rows in blocks[at + 1 : at + 2]:
        if kind == "paragraph_open" and _ONLY_CITATIONS.fullmatch(rows[0][0].text):
            cited += _cited(rows[0][0].text)
    for _, rows in blocks[max(0, at - 1) : at]:
        if rows and ((last := rows[-1][-1]).is_heading or last.text.endswith(":")):
            cited += _cited(_SENTENCE_END.split(last.text)[-1])
    return tuple(cited)


def _in_row(
    row: list[_Passage], header: list[_Passage], caption: Cited, number: int
) -> Iterator[Claim]:
    # A citation beside one figure is that figure's alone.
    of_row = _cited(" ".join(cell.text for cell in row if not any(_figures(cell))))
    for cell, heading in zip(row, header, strict=True):
        cited = _cited(cell.text) or (of_row + _cited(heading.text)) or caption
        for _, figure, stretch in _figures(cell):
            # A header and a first column hold labels and ranks.
            if figure.is_telling or not (row is header or cell is row[0]):
                yield Claim(figure, cited, f"{row[0].text} {heading.text}", number, stretch)


def _in_prose(passage: _Passage, caption: Cited, numbers: Iterator[int]) -> Iterator[Claim]:
    text, figures = passage.text, list(_figures(passage))
    ends = [found.end() for found in _SENTENCE_END.finditer(text)]
    for start, end in pairwise([0, *ends, len(text)]):
        own, number = [x for x in figures if start <= x[0] < end], next(numbers)
        groups = list(_CITATIONS.finditer(text, start, end))
        # "According to run-3, it is 5", as against "It is 5 (run-3)".
        leads = bool(groups and own) and groups[0].start() < own[0][0]
        for at, figure, stretch in own:
            earlier = [x[0] for x in groups if x.start() < at][-1:] if leads else []
            later = [x[0] for x in groups if x.start() > at][:1]
            cited = _cited(" ".join(earlier + later)) if groups else caption
            yield Claim(figure, cited, text[start:end], number, stretch)


def _figures(passage: _Passage) -> Iterator[tuple[int, Figure, tuple[str, int]]]:
    """Yield (offset in the passage, figure, stretch). A figure's `start` is within its stretch."""
    for figure in figures_in(passage.text):
        for offset, stretch in passage.stretches.items():
            if offset <= figure.start < offset + len(stretch[0]):
                yield figure.start, replace(figure, start=figure.start - offset), stretch


def _cited(text: str) -> Cited:
    return () if FOREIGN_RUN in text else tuple(dict.fromkeys(CITATION.findall(text)))


def _is_checked(claim: Claim) -> bool:
    """With no citation, "2 things stand out" and "try 50 bins" claim nothing about the data."""
    figure = claim.figure
    if claim.cited or figure.is_telling:
        return True
    return not (figure.is_lone_digit or _PROPOSAL.search(claim.words))
