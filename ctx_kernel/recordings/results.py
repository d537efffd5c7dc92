"""Compare a run's output with a recorded one, leaving out what differs on every run."""

import difflib
import hashlib
import platform
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

from ctx_kernel.digest import digest
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.records import OUTPUT_HEADING, Ran
from ctx_kernel.journal.store import OutputStore
from ctx_kernel.recordings import rows
from ctx_kernel.recordings.recording import RecordedResult
from ctx_kernel.session.session import Session

# With "other rows", a long table in a random order shows another part of itself.
Likeness = Literal["same", "different", "other rows"]

_EXCERPT_CHARS = 4000  # of each end
_LONGEST_LINE = 1 << 16
_LONGEST_REORDERED = 1 << 20  # characters; the rows of a longer output are compared in order
_MOST_DIFF_LINES = 40
_PLACE = re.compile(
    r"(?<= at )0x[0-9a-fA-F]{6,}|0x[0-9a-fA-F]{6,}(?=>)"
    r"|ipykernel_\d+[/\\]\d+\.py|^.{1,300}\.py:\d+(?=: \w*Warning)"
)
# These are the exact forms that timers print. Any other duration may be data, whatever its label.
_TIMER = re.compile(
    r"^CPU times: (?:user |total: )\d.*"  # %time
    r"|^.{0,60} per loop \(mean .{1,3} std\. dev\. of .*"  # %timeit
    r"|\[\d+:[\d:]+(?:<[\d:?]+)?, +[\d.?]+\w{0,12}/\w{1,12}"  # tqdm
    r"|\b\d+s(?: -)? \d+[mun]?s/step\b"  # Keras
)
_WALL_TIME = re.compile(r"^Wall time: .*")  # only under the line of %time
_SLOWEST_RUN = re.compile(r"The slowest run took [\d.]+ times longer than the fastest\. This could")
# statsmodels dates its summary of a model.
_FITTED_ON = re.compile(r"^[| ]*Date:[| ]+\w{3}, \d\d \w{3} \d{4}")
_FITTED_AT = re.compile(r"^[| ]*Time:[| ]+\d\d:\d\d:\d\d")
_FIRST_FRAME = re.compile(r"Cell In ?\[\d*\], line (\d+)|^-+> (\d+) ", re.MULTILINE)


def result_of(session: Session, run: Ran, with_excerpt: bool = False) -> RecordedResult:
    if run.erased or not session.store.has(run.id):
        return RecordedResult()
    images = "".join(session.store.image_base64(image["file"]) or "" for image in run.images)
    return RecordedResult(
        exact=run.output_digest,
        text=_text_digest(session, run),
        plots=images and digest(images),
        drawn_with=images and _drawing_software(),
        excerpt=excerpt_of(session, run) if with_excerpt else "",
    )


def likeness(session: Session, run: Ran, then: RecordedResult) -> Likeness:
    """Compare a run's text with the recorded one, but for timings and an order that is free."""
    if run.length - run.output_start > _LONGEST_REORDERED:
        is_same = then.text == steady_digest(_output_lines(session, run))
        return "same" if is_same else "different"
    now = text_digests(lines := list(_output_lines(session, run)))
    if then.text in now:
        return "same"
    if run.failed or (earlier := _whole_text(session, then)) is None:
        return "different"
    # An earlier release digested by other rules, so its text is digested anew where we have it.
    same, order = (
        set(text_digests(earlier.split("\n")[:-1])) & set(now),
        rows.order_of(session, run),
    )
    if now[0] in same or (same and order != "asked for"):
        return "same"
    is_open = order == "random" and rows.may_be_one_table(earlier, "".join(lines))
    return "other rows" if is_open else "different"


def _whole_text(session: Session, then: RecordedResult) -> str | None:
    """Find all of a recorded output, in the recording or in the journal."""
    if hashlib.sha256(then.excerpt.encode(errors="replace")).hexdigest()[:16] == then.exact:
        return then.excerpt
    for run in session.view.runs.values():
        if run.output_digest == then.exact and session.store.has(run.id):
            return session.store.read(run.id, run.output_start, _LONGEST_REORDERED)
    return None


def of_outputs(outputs: Iterable[Output], mask: Callable[[str], str]) -> list[RecordedResult]:
    """Return each result that a recording may hold for these outputs, which no session has."""
    with TemporaryDirectory() as folder:
        store = OutputStore(Path(folder), _raise)
        written = store.write("run", "", outputs, mask, draws=False)
        text = "".join(store.chunks("run")).removeprefix(OUTPUT_HEADING)
    lines = [written.error_name] if written.error else text.split("\n")[:-1]
    return [RecordedResult(written.digest, each) for each in text_digests(lines)]


def difference(then: str, now: str) -> str:
    """Return a diff of two excerpts. It is empty if only the parts left out of them differ."""
    old, new = (list(steady(text.splitlines())) for text in (then, now))
    lines = list(difflib.unified_diff(old, new, "recorded", "now", n=1, lineterm=""))
    if (more := len(lines) - _MOST_DIFF_LINES) > 0:
        lines[_MOST_DIFF_LINES:] = [f"[{more} more lines]"]
    return "\n".join(lines)


def text_digests(lines: list[str]) -> list[str]:
    """Digest the lines as they stand and, if they hold a table, with its rows in any order."""
    reordered = rows.in_standard_order(list(steady(lines)))
    return [steady_digest(lines), *([digest(repr(reordered))] if reordered else [])]


def steady_digest(lines: Iterable[str]) -> str:
    text = hashlib.sha256()
    for line in steady(lines):
        text.update(f"{line}\n".encode())
    return text.hexdigest()[:16]


def steady(lines: Iterable[str]) -> Iterator[str]:
    """Put a fixed word in the place of each memory address, and of what a timer printed."""
    above, in_summary = "", False
    for line in map(str.rstrip, lines):
        in_summary = in_summary or line.lstrip("| ").startswith("Dep. Variable:")
        text = _TIMER.sub("[timing]", _PLACE.sub("[address]", line))
        if above.startswith("CPU times: "):
            text = _WALL_TIME.sub("[timing]", text)
        elif in_summary:
            text = (_FITTED_AT if _FITTED_ON.match(above) else _FITTED_ON).sub("[timing]", text)
        if not _SLOWEST_RUN.match(line):  # %timeit says this on some runs only.
            yield text
        above = line


def excerpt_of(session: Session, run: Ran) -> str:
    if run.failed:
        return run.gist  # a traceback names this machine's folders
    ends = session.store.excerpt(run.id, run.output_start)
    is_whole = len(ends.head) == run.length - run.output_start
    return shortened(ends.head if is_whole else ends.head + ends.tail)


def shortened(text: str) -> str:
    if len(text) <= 2 * _EXCERPT_CHARS:
        return text
    return f"{text[:_EXCERPT_CHARS]}\n[…]\n{text[-_EXCERPT_CHARS:]}"


def error_line_of(session: Session, run: Ran) -> int:
    """Return the line of the run's own code at which it failed, or 0."""
    tail = session.store.excerpt(run.id, run.output_start).tail if run.failed else ""
    found = _FIRST_FRAME.search(tail.rpartition("Traceback (most recent call last)")[2])
    return int(found[1] or found[2]) if found else 0


def _text_digest(session: Session, run: Ran) -> str:
    if run.length - run.output_start > _LONGEST_REORDERED:
        return steady_digest(_output_lines(session, run))
    in_order, *in_any_order = text_digests(list(_output_lines(session, run)))
    is_free = in_any_order and rows.order_of(session, run) != "asked for"
    return in_any_order[0] if is_free else in_order


def _output_lines(session: Session, run: Ran) -> Iterator[str]:
    if run.failed:
        yield run.error  # the wording varies with the library's version
        return
    with session.store.path(run.id).open(encoding="utf-8", newline="") as file:
        file.read(run.output_start)
        yield from iter(lambda: file.readline(_LONGEST_LINE), "")


def _drawing_software() -> str:
    versions = (getattr(sys.modules.get(name), "__version__", "") for name in ("matplotlib", "PIL"))
    return digest(" ".join([sys.platform, platform.machine(), *versions]))


def _raise(error: OSError) -> None:
    raise error
