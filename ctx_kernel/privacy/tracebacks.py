"""Mask saved tracebacks, which may quote a version of a private cell that we never saw."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ctx_kernel.journal.bundles import Output
from ctx_kernel.notebook.cells import Cell
from memdir.secrets import MASK
from memdir.text import one_line

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_FRAME_OF_A_CELL = re.compile(r"\s*(?:Cell In|Input In|<ipython-input|\S*ipykernel_\d+)")
_QUOTED = re.compile(r"^((?:-+>)? *\d+ )(.*\S.*)$", re.MULTILINE)


def with_only_open_lines(cell: Cell, open_sources: Iterable[str]) -> Cell:
    """Mask each line of a cell that these tracebacks quote, unless an open cell has that line."""
    if all(output["output_type"] != "error" for output in cell.outputs):
        return cell
    known = {one_line(line) for source in open_sources for line in source.splitlines()}

    def frame(text: str) -> str:
        if not _FRAME_OF_A_CELL.match(plain := _COLOUR.sub("", text)):
            return text
        return _QUOTED.sub(lambda x: x[0] if one_line(x[2]) in known else x[1] + MASK, plain)

    def screened(output: Output) -> Output:
        if output["output_type"] != "error":
            return output
        return {**output, "traceback": list(map(frame, output["traceback"]))}

    return replace(cell, outputs=list(map(screened, cell.outputs)))
