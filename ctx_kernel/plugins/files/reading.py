"""Read a file or a notebook, and remember which files the model has seen."""

import base64
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from weakref import WeakKeyDictionary

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.bundles import Output, with_pictures_apart
from ctx_kernel.kernel.protocol import Execution
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.plugins.files import contents, paths
from ctx_kernel.privacy.notebooks import NotebookReader
from ctx_kernel.session.session import Session
from ctx_kernel.workspace.tools.registry import COUNT, TEXT, Preview, Tool, ToolContext, printed

_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_PAGE_MARGIN = 100  # characters, for the line that says how to read on

# This maps each file that the model read to its version and the journal's length at the time.
_seen: WeakKeyDictionary[Session, dict[Path, tuple[object, int]]] = WeakKeyDictionary()


def read_file(
    notebooks: NotebookReader,
    context: ToolContext,
    path: str,
    first_line: int = 1,
    lines: int | None = None,
) -> str | Execution:
    file = paths.located(context, path)
    if contents.is_notebook(file):
        return read_notebook(notebooks, context, path)
    if file.suffix.lower() in _IMAGES:
        notebooks.require_open(file)
        image = base64.b64encode(contents.whole(file)).decode()
        return Execution([{"output_type": "display_data", "data": {"image/png": image}}])
    numbered = enumerate(contents.lines(file, notebooks), 1)
    page = "\n".join(_page(context.session, islice(numbered, int(first_line) - 1, None), lines))
    if not page and first_line > 1:
        raise CtxError(f"{path} has fewer than {first_line} lines.")
    if not context.replaying:  # Only what the model itself has read lets it change a file.
        note_read(context.session, file)
    return page or "(the file is empty)"


def read_notebook(
    notebooks: NotebookReader,
    context: ToolContext,
    path: str,
    first_cell: int = 1,
    last_cell: int | None = None,
) -> Execution:
    if not contents.is_notebook(file := paths.located(context, path)):
        raise CtxError(f"{path} is not a notebook. Use read_file.")
    cells = notebooks.read(file)
    numbers = range(int(first_cell), min(int(last_cell or len(cells)), len(cells)) + 1)
    if cells and not numbers:
        raise CtxError(f"The cells of {path} go from 1 to {len(cells)}.")
    return Execution(_cells(cells, numbers))


def note_read(session: Session, file: Path) -> None:
    _seen.setdefault(session, {})[file] = (_version(file), len(session.records))


def require_read(session: Session, file: Path) -> None:
    version, position = _seen.get(session, {}).get(file, (None, 0))
    if not version or position <= session.view.compacted_at:
        raise CtxError(f"Read {file.name} with read_file before you change it.")
    if version != _version(file):
        raise CtxError(f"{file.name} has changed since you read it. Read it again.")


def _version(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_mtime_ns, status.st_size


def _page(session: Session, numbered: Iterable[tuple[int, str]], most: int | None) -> Iterator[str]:
    """Yield as many numbered lines as can be sent whole, and then say how to read on."""
    room = session.sizes.inline_chars - _PAGE_MARGIN
    for count, (number, line) in enumerate(numbered):
        if len(line) == contents.LONGEST_LINE:
            line += " [the rest of this line is cut]"
        shown = f"{number}\t{line}"
        room -= len(shown) + 1
        if count == most or (count and room < 0):
            yield f"[the file goes on: read_file with first_line={number}]"
            return
        yield shown


def _cells(cells: list[Cell | None], numbers: range) -> Iterator[Output]:
    yield printed(f"{len(cells)} cells, as saved.\n")
    for number in numbers:
        if not (cell := cells[number - 1]):
            yield printed(f"\n## Cell {number} is private\n")
            continue
        source, outputs = cell.source, cell.outputs
        if cell.kind == "markdown":
            source, outputs = with_pictures_apart(source, outputs)
        yield printed(f"\n## Cell {number} ({cell.kind})\n{source}\n")
        if outputs:
            yield printed("### Output\n")
            yield from outputs


def _preview(context: ToolContext, path: str, **more: int) -> Preview:
    file = paths.located(context, path)
    contents.require_file(file)
    return Preview(paths.titled(context, file, **more), effect=paths.reading(context, file))


def tools(notebooks: NotebookReader) -> list[Tool]:
    return [
        Tool(
            "read_file",
            "Read a text file with line numbers, a page at a time, or look at an image file.",
            partial(read_file, notebooks),
            required={"path": TEXT},
            optional={"first_line": COUNT, "lines": COUNT},
            preview=_preview,
        ),
        Tool(
            "read_notebook",
            "Read another saved Jupyter notebook (.ipynb) cell by cell: code, Markdown, outputs "
            "and plots. Cells count from 1.",
            partial(read_notebook, notebooks),
            required={"path": TEXT},
            optional={"first_cell": COUNT, "last_cell": COUNT},
            preview=_preview,
        ),
    ]
