"""Find files by name, and lines by pattern."""

import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path

import regex

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.transcript import transcript
from ctx_kernel.plugins.files import contents, paths
from ctx_kernel.privacy.notebooks import NotebookReader
from ctx_kernel.workspace.tools.registry import TEXT, Preview, Tool, ToolContext

_MOST_FILES = 1000
_MOST_LINES, _MOST_LINES_PER_FILE = 500, 50
_LARGEST_MB = 100
_LINE_SECONDS = 1
_REACH = 150  # characters on each side of a match
_LEFT_OUT = (
    "This notebook, hidden folders, linked folders and environments are searched only if given "
    "as `path`."
)


def glob(context: ToolContext, pattern: str, path: str = ".") -> str:
    found = (_listed(context, file) for file in _matching(context, path, pattern))
    return _first(found, _MOST_FILES) or f"No file below {path} matches. {_LEFT_OUT}"


def grep(
    notebooks: NotebookReader,
    context: ToolContext,
    pattern: str,
    path: str = ".",
    files: str = "*",
    ignore_case: bool = False,
) -> str:
    try:
        wanted = regex.compile(pattern, regex.IGNORECASE if ignore_case else 0)
    except regex.error as error:
        raise CtxError(f"`pattern` is not a regular expression: {error}.") from None
    top = paths.located(context, path)
    if top.is_file():
        return _first(_hits(notebooks, context, top, wanted), _MOST_LINES) or "No line matches."

    hits = (
        hit
        for file in _matching(context, path, files)
        for hit in _capped_hits(notebooks, context, top, file, wanted)
    )
    return _first(hits, _MOST_LINES) or f"No line matches. {_LEFT_OUT}"


def _capped_hits(
    notebooks: NotebookReader,
    context: ToolContext,
    top: Path,
    link: Path,
    wanted: regex.Pattern[str],
) -> Iterator[str]:
    """Yield a limited number of one file's matches, so that it cannot crowd out other files."""
    with suppress(CtxError, OSError):  # Skip a file that is binary, private or unreadable.
        file = paths.located(context, str(link))
        if not (file.is_file() and (file.is_relative_to(top) or paths.is_inside(context, file))):
            return
        name, hits = paths.label(context, file), _hits(notebooks, context, file, wanted)
        if file.stat().st_size > _LARGEST_MB << 20:
            yield f"[{name} is over {_LARGEST_MB} MB, and was not searched: give it as `path`]"
            return
        yield from islice(hits, _MOST_LINES_PER_FILE)
        if next(hits, None):
            yield f"[{name} has more: give it as `path`]"


def _matching(context: ToolContext, path: str, pattern: str) -> Iterator[Path]:
    from wcmatch import glob

    top = paths.located(context, path)
    if not top.is_dir():
        raise CtxError(f"{top} does not exist, or is not a folder.")
    if Path(pattern).is_absolute() or pattern.startswith(("..", "~")):
        raise CtxError("Give the folder as `path`, and a pattern that starts from there.")
    flags = glob.GLOBSTAR | glob.BRACE | glob.MATCHBASE | glob.DOTGLOB | glob.IGNORECASE
    matcher = glob.compile(_composed(pattern.removeprefix("./")), flags=flags)
    own = paths.own_notebook(context)  # A search would find its own question, and its answer.
    for file in paths.walk(context, top):
        if file != own and matcher.match(_composed(file.relative_to(top).as_posix())):
            yield file


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS may keep an accent apart from its letter


def _listed(context: ToolContext, file: Path) -> str:
    about = "a link" if file.is_symlink() else f"{file.stat().st_size:,} bytes"
    return f"{paths.label(context, file)} ({about})"


def _hits(
    notebooks: NotebookReader, context: ToolContext, file: Path, wanted: regex.Pattern[str]
) -> Iterator[str]:
    session, name = context.session, paths.label(context, file)
    # `re` has no timeout: in a background agent, one long line would freeze the user's kernel.
    search = partial(wanted.search, timeout=_LINE_SECONDS, concurrent=False)
    try:
        for place, line in _lines(notebooks, file):
            # The line is masked and matched again before it is cut, so no part of a secret shows.
            if search(line) and (found := search(session.mask(line, "file"))):
                start = max(0, found.start() - _REACH)
                yield f"{name}:{place}: {found.string[start : start + 2 * _REACH]}"
    except TimeoutError:
        yield f"[{name} was not searched to its end: the pattern is too slow. Simplify it.]"


def _lines(notebooks: NotebookReader, file: Path) -> Iterator[tuple[object, str]]:
    if not contents.is_notebook(file):
        return enumerate(contents.lines(file, notebooks), 1)
    return (
        (f"cell {number}", line)
        for number, cell in enumerate(notebooks.read(file), 1)
        if cell
        for text in (cell.source, "".join(transcript(cell.outputs, lambda image: "[image]")))
        for line in text.splitlines()
    )


def _first(lines: Iterator[str], most: int) -> str:
    shown = list(islice(lines, most))
    more = [f"[Stopped at {most}. Narrow the search.]"] if next(lines, None) else []
    return "\n".join(shown + more)


def _preview(context: ToolContext, pattern: str, path: str = ".", **more: object) -> Preview:
    top = paths.located(context, path)
    where = paths.titled(context, top, **more)
    return Preview(f"{pattern} in {where}", effect=paths.reading(context, top))


def tools(notebooks: NotebookReader) -> list[Tool]:
    return [
        Tool(
            "glob",
            "Find files by name, or list a folder or directory, with sizes. The pattern starts at "
            "`path`; one without a slash, such as *.{csv,parquet}, matches at any depth.",
            glob,
            required={"pattern": TEXT},
            optional={"path": TEXT},
            preview=_preview,
        ),
        Tool(
            "grep",
            "Search the text inside files and notebooks for a regular expression. `path` is a "
            "file or folder; `files` is a glob pattern, such as *.sql.",
            partial(grep, notebooks),
            required={"pattern": TEXT},
            optional={"path": TEXT, "files": TEXT, "ignore_case": {"type": "boolean"}},
            preview=_preview,
        ),
    ]
