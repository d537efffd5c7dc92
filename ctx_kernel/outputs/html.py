"""Read HTML as text, pictures and charts, in one pass that stops at a size limit."""

import re
import sys
from collections import Counter
from html.parser import HTMLParser

from ctx_kernel.outputs import scripts
from ctx_kernel.outputs.inline import picture_at
from ctx_kernel.outputs.parts import Chart, Part, Unseen, only_for_user
from ctx_kernel.outputs.tables import Table, TableCell

KEPT_CHARS = 1_000_000
_TAG_CHARS = 4  # tags count towards the limit, or markup with no text could take any time
_LARGEST_ICON = 64  # pixels
_COVERED_BY_A_MAP = "Make this Notebook Trusted to load map: File -> Trust Notebook"  # folium's
_BLOCKS = re.compile(
    r"p|div|br|hr|li|[uod]l|d[td]|h\d|pre|caption|blockquote|section|details|summary|figcaption"
)
_VOID = frozenset({"area", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source"})
_UNSHOWN = frozenset({"noscript", "style", "template", "title"})
_MEDIA = frozenset({"audio", "canvas", "embed", "iframe", "object", "video"})
_INVISIBLE = re.compile(r"display\s*:\s*none", re.I)
_SHAPE = re.compile(r"<(?:path|rect|circle|ellipse|line|polyline|polygon|text|image)\b")


class _LimitReached(Exception):
    pass


def read_html(html: str) -> list[Part]:
    """Return no parts if the HTML shows nothing, as when it only loads a library or a style."""
    reader = _HtmlReader(html)
    try:
        # Do not call `close`: it takes quadratic time over a tag that has no end.
        reader.feed(f"{html}\n")
    except _LimitReached:
        rest = len(html) - reader.position()
        return [*reader.finished(), only_for_user(f"{rest:,} more characters of HTML")]
    except AssertionError:  # how the parser refuses a malformed `<![`
        pass
    if reader.is_cut_off:
        return [*reader.finished(), only_for_user("the rest of some damaged HTML")]
    parts = [part for part in reader.finished() if part != _COVERED_BY_A_MAP]
    if not parts and reader.has_canvas:
        return [only_for_user("HTML output with no text")]
    if reader.has_script and reader.has_canvas and not any(isinstance(x, Chart) for x in parts):
        parts.append(only_for_user("whatever a script in this HTML draws"))
    return parts


class _HtmlReader(HTMLParser):
    def __init__(self, html: str) -> None:
        super().__init__()
        self.has_script = False
        self.has_canvas = False  # there is an element that a script or a style may fill
        self._html, self._room = html, KEPT_CHARS
        self._line_number, self._line_start = 1, 0
        self._parts: list[Part] = []
        self._words: list[str] = []
        self._tables: list[Table] = []
        self._skipped = ""  # the tag whose content is being passed over
        self._open: Counter[str] = Counter()
        self._skipped_depth = 0
        self._svg_start: int | None = None

    @property
    def is_cut_off(self) -> bool:
        return bool(self.rawdata or self._skipped)

    def finished(self) -> list[Part]:
        self._room = sys.maxsize
        while self._tables:
            self._end_row()
            self._tables.pop()
        self._end_line()
        return self._parts

    def position(self) -> int:
        line, column = self.getpos()
        for _ in range(line - self._line_number):
            self._line_start = self._html.index("\n", self._line_start) + 1
        self._line_number = line
        return self._line_start + column

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._take(_TAG_CHARS)
        self._open[tag] += 1
        if self._skipped:
            return
        attributes = {name: value or "" for name, value in attrs}
        is_hidden = "hidden" in attributes or _INVISIBLE.search(attributes.get("style", ""))
        if is_hidden or tag in _UNSHOWN:
            self._skip(tag)
        elif tag == "svg":
            self._skip(tag)
            is_decoration = self._row or _is_icon(attributes)
            self._svg_start = None if is_decoration else self.position()
        elif tag in _MEDIA:
            self._skip(tag)
            self._add(scripts.embedded(tag, attributes))
        elif tag == "img" and not _is_icon(attributes):
            self._add(picture_at(attributes.get("src", ""), attributes.get("alt", "")))
        elif tag == "table":
            self._end_line()
            self._tables.append(Table())
        elif tag in ("td", "th") and self._tables:
            self._end_line()
            self._tables[-1].add_cell(attributes)
        else:
            # Bokeh's empty element does not count, because its chart comes as the next output.
            self.has_canvas |= tag == "div" and "data-root-id" not in attributes
            self._at_boundary(tag)

    def handle_endtag(self, tag: str) -> None:
        self._open[tag] = max(0, self._open[tag] - 1)
        if tag == self._skipped and self._open[tag] < self._skipped_depth:
            self._skipped = ""
            self._end_svg()
        elif not self._skipped:
            self._at_boundary(tag)
            if tag == "table" and self._tables:
                self._tables.pop()

    def handle_data(self, data: str) -> None:
        if self._open["script"]:
            self.has_script = True
            for chart in scripts.charts_in(data):
                self._add(chart)
        elif not self._skipped:
            data = data[: max(self._room, 0) + 1]
            (self._row[-1].words if self._row else self._words).append(data)
            self._take(0 if self._row else len(data))  # a row is counted once it is laid out

    @property
    def _row(self) -> list[TableCell]:
        return self._tables[-1].row if self._tables else []

    def _at_boundary(self, tag: str) -> None:
        if tag in ("tr", "thead", "tbody", "tfoot", "table") and self._tables:
            self._end_row()
            if tag != "tr":
                self._tables[-1].end_section()
        elif _BLOCKS.fullmatch(tag) and self._row:
            self._row[-1].words.append(" ")
        elif _BLOCKS.fullmatch(tag):
            self._end_line()
        elif tag == "sup" and self._open["sup"]:  # else 12 with footnote 1 would read as 121
            self.handle_data("^")

    def _end_row(self) -> None:
        if self._row and (line := self._tables[-1].end_row()):
            self._parts.append(line)
            self._take(len(line))

    def _end_line(self) -> None:
        lines = (line.strip() for line in "".join(self._words).splitlines())
        self._parts += filter(None, lines)
        self._words = []

    def _end_svg(self) -> None:
        start, self._svg_start = self._svg_start, None
        if start is not None and _SHAPE.search(svg := self._html[start : self.position()]):
            self._add(Chart("svg", f"{svg}</svg>"))

    def _add(self, part: Part) -> None:
        if self._row:  # the part comes out before its row, so mark its place in the row
            self._row[-1].words.append(
                f" {part.text if isinstance(part, Unseen) else '[picture]'} "
            )
            part = Unseen("") if isinstance(part, Unseen) else part
        self._end_line()
        self._parts.append(part)

    def _skip(self, tag: str) -> None:
        if tag not in _VOID:
            self._skipped, self._skipped_depth = tag, self._open[tag]

    def _take(self, characters: int) -> None:
        self._room -= characters
        if self._room < 0:
            raise _LimitReached


def _is_icon(attributes: dict[str, str]) -> bool:
    sizes = [attributes.get(side, "").removesuffix("px") for side in ("width", "height")]
    return all(size.isdecimal() and int(size[:9]) <= _LARGEST_ICON for size in sizes)
