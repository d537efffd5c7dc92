"""Show a run to the model: whole if it is small, and otherwise as a preview of what is on disk."""

import re

from ctx_kernel.context.calling import style_of
from ctx_kernel.context.items import text_blocks
from ctx_kernel.context.sizes import Sizes
from ctx_kernel.context.wording import counted
from ctx_kernel.journal.records import OUTPUT_HEADING, Block, Extent, Profile, Ran

MOST_IMAGES = 6
_OWN_OUTPUT_CHARS = 4000  # The model chose what to print, and can print the part that it needs.
_GIST_CHARS = 80
_TABLE_ROW = re.compile(r".+(?:,|\t|\||;| {2,}).+")
_ORIGINS = {
    "user": "a cell that the user ran",
    "agent": "your code",
    "tool": "the result of a tool",
    "saved": "from the saved notebook: it may be out of date, and may not have run in this kernel",
    "markdown": "a Markdown cell",
    "draft": "a cell as it is typed now, which has not run",
}


def heading(run: Ran) -> str:
    return f"{run.id} ({_ORIGINS[run.origin]})"


def present(
    run: Ran, title: str, source: str, head: str, tail: str, limit: int, drawings: list[Block]
) -> list[Block]:
    """Pass an empty `source` if the model has just written the code itself."""
    parts = [title]
    if _is_cut(len(source), limit):
        shown = _first_lines(source, limit // 2)
        source = f"{shown}\n[the source goes on: read_output at offset {len(shown)}]"
    if source:
        parts.append(f"<source>\n{source}\n</source>")
    limit = _output_limit(run, limit)
    if run.length - run.output_start > limit:
        parts.append(_preview(run, head, tail, min(max(500, limit * 3 // 8), 2400)))
    elif head.strip():
        parts.append(f"<output>\n{head.rstrip()}\n</output>")
    elif run.origin not in ("markdown", "draft"):
        parts.append("(no output)")
    if len(run.images) > MOST_IMAGES:
        offset = run.output_start + run.images[MOST_IMAGES]["offset"]
        parts.append(
            f"The first {MOST_IMAGES} of {len(run.images)} images follow. "
            f'read_output(id="{run.id}", offset={offset}) shows the next ones.'
        )
    drawings = drawings[: max(0, MOST_IMAGES - len(run.images))]
    if 0 < len(drawings) < run.charts:
        parts.append(f"There are pictures of only {len(drawings)} of its {run.charts} charts.")
    return text_blocks("\n".join(parts)) + run.images[:MOST_IMAGES] + drawings


def left_out(run: Ran, extent: Extent, pictures: int) -> str:
    """Tell the user what the model lacks of a run, given how much of it was sent."""
    lacks, total = [], len(run.images) + run.charts
    if extent != "whole":
        size, source = run.length - run.output_start, _source_chars(run)
        what = f"{size:,} characters"
        if _is_cut(source, Sizes(0).inline_chars):
            what = f"{source + size:,} characters{' of code and output' if size else ''}"
        lacks.append(f"only a part of its {what}")
    if pictures < total:
        described = ", and a description of each chart" if run.charts else ""
        lacks.append(f"{pictures} of {counted(total, 'picture')}{described}")
    if run.unseen:
        lacks.append(f"no view of {counted(run.unseen, 'output')} that only you can see")
    return f"The model has {'; '.join(lacks)}." if lacks else ""


def extent(run: Ran, profile: Profile, pinned: bool = False) -> Extent:
    """Say whether this model is shown the whole run, or a preview of its source or output."""
    limit = Sizes(profile.budget).inline_chars
    has_source = run.origin in ("agent", "tool") and not pinned  # It is in the model's own call.
    is_part = (
        run.length - run.output_start > _output_limit(run, limit)
        or (not has_source and _is_cut(_source_chars(run), limit))
        or (run.failed and run.origin == "agent" and style_of(profile).error_chars)
    )
    return "preview" if is_part else "whole"


def last_words(title: str, tail: str, limit: int) -> list[Block]:
    """Show a failed run as only the message at the end of its traceback."""
    error = tail.strip().rpartition("\n\n")[2]
    return text_blocks(f"{title} failed:\n{error[-limit:]}")


def gist(source: str, head: str, error: str, size: int, images: int) -> str:
    """Describe a run in one line."""
    lines = (line.strip() for line in (error or head or source).splitlines())
    first = " ".join(next(filter(None, lines), "empty").split())
    if len(first) > _GIST_CHARS:
        first = first[: _GIST_CHARS - 1] + "…"
    if images:
        return f"{first} ({counted(images, 'image')})"
    return f"{first} ({size:,} characters)" if size > _GIST_CHARS else first


def _source_chars(run: Ran) -> int:
    return run.output_start - len(OUTPUT_HEADING)


def _is_cut(source_chars: int, limit: int) -> bool:
    return source_chars > limit // 2


def _output_limit(run: Ran, limit: int) -> int:
    return min(limit, _OWN_OUTPUT_CHARS) if run.origin == "agent" else limit


def _preview(run: Ran, head: str, tail: str, room: int) -> str:
    # A traceback tells its story at the end; a table needs its header and first rows.
    is_table = sum(bool(_TABLE_ROW.fullmatch(line[:400])) for line in head.splitlines()[:10]) > 5
    head_room = room // 5 if run.failed else room * 2 // 3 if is_table else room // 2
    start = _first_lines(head, head_room)
    end = _first_lines(tail.rstrip()[::-1], room - head_room)[::-1]
    size = run.length - run.output_start
    return (
        f'<persisted-output id="{run.id}" characters="{size}">\n{start}\n'
        f"[… {size - len(start) - len(end):,} characters are not shown. Do not guess at them: "
        f'read_output(id="{run.id}", offset={run.output_start + len(start)}) reads on, and '
        f"search_history finds text in them …]\n{end}\n</persisted-output>"
    )


def _first_lines(text: str, limit: int) -> str:
    """Cut the text to `limit` at the end of a line, unless that would waste most of the room."""
    end = text.rfind("\n", 0, limit + 1)
    return text[: end if end > limit // 2 else limit]
