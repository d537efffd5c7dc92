"""Say in a notebook's outputs that a recording was taken back, so that a colleague skips it too."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from ctx_kernel import markup
from ctx_kernel.journal.bundles import Output
from ctx_kernel.journal.records import TakenBack

Metadata = dict[str, Any]  # of an output

_KEY = "ctx_kernel_taken_back"
_BANNER = "This turn was taken back, and Run All leaves it out."


def as_metadata(marks: Iterable[TakenBack]) -> Metadata:
    return {_KEY: written} if (written := list(map(asdict, marks))) else {}


def marks_in(outputs: list[Output]) -> Iterator[TakenBack]:
    for output in outputs:
        match output:
            case {"metadata": {"ctx_kernel_taken_back": list(written)}}:
                for each in written:
                    match each:
                        case {"recording": str(id), "at": float(at) | int(at), "undone": undone}:
                            yield TakenBack(id, at, bool(undone), str(each.get("outcome", "")))


def marked(
    answer: markup.Bundle, metadata: Metadata, mark: TakenBack | None
) -> tuple[markup.Bundle, Metadata]:
    if mark and not mark.undone:
        answer = markup.joined(markup.warning(f"{_BANNER} {mark.outcome}".strip()), answer)
    return answer, metadata | as_metadata([mark] if mark else [])
