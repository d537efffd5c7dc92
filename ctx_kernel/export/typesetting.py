"""Make safe HTML fit to read and to print: typeset formulas, whole numbers, tables that fit."""

import re
from collections import defaultdict
from collections.abc import Iterator
from copy import copy
from html import escape, unescape

from bs4 import BeautifulSoup, Tag
from markupsafe import Markup
from math_core import LatexError, LatexToMathML

_PAGE_CHARS = 88  # of a table's text. Each column's padding takes two of them.
_PRINTED_CHARS = 120  # of printed text, whose type shrinks to fit
_LONGEST_WORD = 36  # A longer one, such as a URL, may break.
_NUMBER = re.compile(r"\d")
_THOUSANDS = re.compile(r"(?<=\d) (?=\d{3}\b|%)")
# `markup.prose` leaves its formulas so, and wraps every other backslash in a tag.
_FORMULA = re.compile(r"<pre\b.*?</pre>|<code\b.*?</code>|<[^>]*>|\\([(\[])(.*?)\\[)\]]", re.DOTALL)


def formula(tex: str, is_block: bool) -> str:
    try:
        converter = LatexToMathML(allow_unreliable_rendering=True)
        return converter.convert_with_local_state(tex, displaystyle=is_block)
    except LatexError:
        return f"<code>{escape(tex)}</code>"


def with_formulas(html: str) -> str:
    return _FORMULA.sub(lambda x: formula(unescape(x[2]), x[1] == "[") if x[1] else x[0], html)


def typeset(html: str) -> Markup:
    page = BeautifulSoup(html, "html.parser")
    for tag in page.select("span[data-tex]"):
        mathml = formula(tag.get_text(), tag["data-tex"] == "block")
        tag.replace_with(BeautifulSoup(mathml, "html.parser"))
    for text in page.find_all(string=_THOUSANDS):
        if not text.find_parent(["pre", "code", "style"]):
            text.replace_with(_THOUSANDS.sub("\xa0", text))
    for table in page.select("table:not(:has(table))"):
        table.replace_with(*_in_parts(table))
    return Markup(page.decode())


def in_columns(text: str) -> str:
    """Set the far columns of a very wide printed table below the others, after the rows' labels."""
    lines = text.split("\n")
    if len(lines) < 2 or max(map(len, lines)) <= _PRINTED_CHARS:
        return text
    gaps = [at for at in range(1, _PRINTED_CHARS) if all(not x[at : at + 2].strip() for x in lines)]
    if not gaps or gaps[-1] - gaps[0] < _PRINTED_CHARS // 2:
        return text
    rest = "\n".join(line[: gaps[0]] + line[gaps[-1] :] for line in lines)
    return "\n".join([*(line[: gaps[-1]] for line in lines), "", in_columns(rest)])


def _in_parts(table: Tag) -> Iterator[Tag]:
    """Split a table that is wider than the page. Each part repeats the labels of the rows."""
    places = list(_columns_of(table))
    widths: dict[int, int] = defaultdict(int)
    for cell, columns in places:
        for column in columns:
            widths[column] = max(widths[column], _fitted(cell) // len(columns) + 2)
    if sum(widths.values()) <= _PAGE_CHARS:
        yield table
        return
    first_value = min((x.start for cell, x in places if cell.name == "td"), default=1)
    labels = list(range(max(first_value, 1)))
    parts = [labels.copy()]
    for column in range(len(labels), len(widths)):
        if parts[-1] != labels and sum(widths[x] for x in [*parts[-1], column]) > _PAGE_CHARS:
            parts.append(labels.copy())
        parts[-1].append(column)
    for kept in parts:
        for cell, columns in list(_columns_of(part := copy(table))):
            if span := sum(column in kept for column in columns):
                cell["colspan"] = str(span)
            else:
                cell.decompose()
        yield part


def _columns_of(table: Tag) -> Iterator[tuple[Tag, range]]:
    """Yield each cell of a table with the columns that it spans."""

    def span(cell: Tag, name: str) -> int:
        return int(given) if re.fullmatch(r"[1-9]\d{0,2}", given := str(cell.get(name))) else 1

    taken_until: dict[int, int] = defaultdict(int)  # the first free row of each column
    for number, row in enumerate(table.find_all("tr")):
        column = 0
        for cell in row.find_all(["th", "td"]):
            while taken_until[column] > number:
                column += 1
            columns = range(column, column + span(cell, "colspan"))
            taken_until.update(dict.fromkeys(columns, number + span(cell, "rowspan")))
            yield cell, columns


def _fitted(cell: Tag) -> int:
    """Tell a cell whether it may wrap, and return how many characters of width it needs."""
    text = cell.get_text().strip()
    longest = max(map(len, text.split()), default=0)
    if _NUMBER.search(text) and len(text) <= _LONGEST_WORD and sum(map(str.isalpha, text)) < 5:
        cell["data-wrap"] = "never"
        return len(text)
    if longest > _LONGEST_WORD:
        cell["data-wrap"] = "anywhere"
    return min(_LONGEST_WORD, max(longest, min(len(text), 16) * (cell.name == "td")))
