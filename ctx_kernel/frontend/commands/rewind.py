"""`%rewind`: take back turns."""

from ctx_kernel.errors import CtxError
from ctx_kernel.python.options import split_options, turn_number
from ctx_kernel.workspace.rewinding import Rewind

OPTIONS = {"--undo": "", "--yes": ""}


def rewind_in(line: str) -> Rewind:
    words = sorted(line.partition("#")[0].split(), key=lambda word: not word.startswith("--"))
    options, turn = split_options("%rewind", " ".join(words), OPTIONS)
    if turn and "--undo" in options:
        raise CtxError("--undo takes no turn: it undoes the last rewind.")
    first = turn_number(turn, "%rewind turn-3") if turn else 0
    return Rewind(first, "--undo" in options, "--yes" in options)
