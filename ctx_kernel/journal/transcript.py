"""Turn a stream of outputs into the plain text that they leave on screen, a piece at a time."""

import re
from collections.abc import Callable, Iterable, Iterator

from ctx_kernel.journal.bundles import Output
from ctx_kernel.outputs.charts import describe
from ctx_kernel.outputs.parts import Chart, Part, Picture, Unseen, only_for_user
from ctx_kernel.outputs.reading import parts_of

_PIECE_CHARS = 1 << 20
_LONGEST_SECRET = 8192
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|[(-+].)?")
_NESTED_BAR = re.compile(r"\n([^\n]*?)\x1b\[1?A")  # A nested bar draws a line, then moves back up.
_RUBBED_OUT = re.compile(r"[^\n\x08]\x08")


def transcript(
    outputs: Iterable[Output],
    keep_image: Callable[[str], str],
    note: Callable[[Chart | Unseen], None] = lambda part: None,
) -> Iterator[str]:
    """Yield the text in pieces of up to about a megabyte.

    `keep_image` takes base64 and returns the image's caption. All the text before the image has
    been yielded by then, so the caller knows where the caption stands. `note` is called for each
    chart, and for each output that only the user can see.
    """
    held: list[str] = []
    size = 0
    for text in _texts(outputs, note):
        if isinstance(text, Picture):
            yield "".join(held)
            held, size, text = [], 0, keep_image(text.base64) + "\n"
        held.append(text)
        size += len(text)
        if size > _PIECE_CHARS:
            piece = "".join(held)
            cut = _safe_cut(piece)
            yield piece[:cut]
            held, size = [piece[cut:]], len(piece) - cut
    yield "".join(held)


def _safe_cut(piece: str) -> int:
    """Pieces are masked one by one, so a credential must not straddle two."""
    near_end = len(piece) - _LONGEST_SECRET
    cuts = (piece.rfind(boundary, near_end) for boundary in ("-----BEGIN", "\n", " "))
    return next((cut for cut in cuts if cut > 0), len(piece))


def _texts(
    outputs: Iterable[Output], note: Callable[[Chart | Unseen], None]
) -> Iterator[str | Picture]:
    open_lines: dict[str, str] = {}  # each stream's last line, which may still be redrawn
    for output in outputs:
        if output["output_type"] != "stream":
            yield from _close(open_lines)
            for part in _parts(output):
                yield part if isinstance(part, Picture) else _in_words(part, note)
            continue
        text = open_lines.pop(output["name"], "") + output["text"]
        # tqdm writes a nested bar's newline, text and cursor move apart: hold one line more.
        cut = text.rfind("\n", 0, max(text.rfind("\n"), 0) if "\r" in text else None) + 1
        if len(text) - cut > _PIECE_CHARS:
            cut = max(text.rfind("\r"), 0) or len(text)
        yield _on_screen(text[:cut])
        open_lines[output["name"]] = text[cut:]
    yield from _close(open_lines)


def _close(open_lines: dict[str, str]) -> Iterator[str]:
    for text in map(_on_screen, open_lines.values()):
        if text:
            yield text.removesuffix("\n") + "\n"
    open_lines.clear()


def _parts(output: Output) -> list[Part]:
    if output["output_type"] == "error":
        return ["\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}"]
    return parts_of(output["data"])


def _in_words(part: str | Chart | Unseen, note: Callable[[Chart | Unseen], None]) -> str:
    if isinstance(part, str):
        return _on_screen(part).rstrip("\n") + "\n"
    if isinstance(part, Chart) and (text := describe(part)):
        note(part)
        return _in_words(text, note)
    unseen = part if isinstance(part, Unseen) else only_for_user(f"a {part.format} output")
    note(unseen)
    return unseen.text and _in_words(unseen.text, note)


def _on_screen(text: str) -> str:
    if "\x1b" in text:
        text = _ESCAPE.sub("", _NESTED_BAR.sub("\r\\1", text))
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    while "\x08" in text:
        text, rubbed = _RUBBED_OUT.subn("", text)
        if not rubbed:
            text = text.replace("\x08", "")
    return text
