"""Compare a run's output with a recorded one, leaving out what differs on every run."""

import difflib
import hashlib
import platform
import re
import sys
from collections.abc import Iterable, Iterator

from ctx_kernel.digest import digest
from ctx_kernel.journal.records import Ran
from ctx_kernel.recordings.recording import RecordedResult
from ctx_kernel.session.session import Session

_EXCERPT_CHARS = 4000  # of each end
_LONGEST_LINE = 1 << 16
_MOST_DIFF_LINES = 40
_PLACE = re.compile(
    r"0x[0-9a-fA-F]{6,}|ipykernel_\d+[/\\]\d+\.py|^.{1,300}\.py:\d+(?=: \w*Warning)"
)
_TIMER = re.compile(
    r"^(?:CPU times|Wall time):.*|^.{0,60} per loop \(.*"  # %time and %timeit
    r"|\[\d+:[\d:]+(?:<[\d:?]+)?, +[\d.?]+\w{0,12}/\w{1,12}"  # tqdm
    r"|^Date: +\w{3}, \d\d \w{3} \d{4}|^Time: +\d\d:\d\d:\d\d"  # statsmodels
    r"|\b(?i:elapsed)(?: time)?\W{1,3}\d[\d.:e-]*"
)
_DURATION = re.compile(r"(?<![\d.])\d[\d.]*(?:e-\d+)? ?(?:[nµμum]?s|secs?|(?:milli)?seconds?)\b")
# A duration alone may be data, as in "median wait 12.5 s".
_TELLS_OF_TIMING = re.compile(
    r"\b(?:took|in|time|timing|runtime|done|finished)\b|^[\d.]+ ?\w+$", re.I
)
_FIRST_FRAME = re.compile(r"Cell In ?\[\d*\], line (\d+)|^-+> (\d+) ", re.MULTILINE)


def result_of(session: Session, run: Ran, with_excerpt: bool = False) -> RecordedResult:
    if run.erased or not session.store.has(run.id):
        return RecordedResult()
    images = "".join(session.store.image_base64(image["file"]) or "" for image in run.images)
    return RecordedResult(
        exact=run.output_digest,
        text=steady_digest(_output_lines(session, run)),
        plots=images and digest(images),
        drawn_with=images and _drawing_software(),
        excerpt=excerpt_of(session, run) if with_excerpt else "",
    )


def difference(then: str, now: str) -> str:
    """Return a diff of two excerpts. It is empty if only the parts left out of them differ."""
    old, new = ([steady(line) for line in text.splitlines()] for text in (then, now))
    lines = list(difflib.unified_diff(old, new, "recorded", "now", n=1, lineterm=""))
    if (more := len(lines) - _MOST_DIFF_LINES) > 0:
        lines[_MOST_DIFF_LINES:] = [f"[{more} more lines]"]
    return "\n".join(lines)


def steady_digest(lines: Iterable[str]) -> str:
    text = hashlib.sha256()
    for line in lines:
        text.update(f"{steady(line)}\n".encode())
    return text.hexdigest()[:16]


def steady(line: str) -> str:
    line = _TIMER.sub("[timing]", _PLACE.sub("[address]", line.rstrip()))
    if _DURATION.search(line) and _TELLS_OF_TIMING.search(line):
        line = _DURATION.sub("[timing]", line)
    return line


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
