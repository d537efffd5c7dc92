"""`%compact`: clear, snip or summarise the conversation now."""

from typing import cast

from ctx_kernel.agent.compaction import Compaction, Rung
from ctx_kernel.errors import CtxError
from ctx_kernel.python.options import split_options, turn_number

OPTIONS = {"--micro": "", "--notes": "", "--full": "", "--snip": "A B", "--undo": ""}


def compaction_in(line: str) -> Compaction:
    options, focus = split_options("%compact", line, OPTIONS)
    if len(options) > 1:
        raise CtxError(f"Choose one of {' and '.join(options)}.")
    if focus and options and "--full" not in options:
        raise CtxError(f"Only a summary can be told what to keep. Write `%compact {focus}`.")
    if "--snip" in options:
        first, last = (turn_number(word, "--snip 2 4") for word in options["--snip"])
        return Compaction("snip", turns=(first, last))
    rung = next(iter(options), "full" if focus else "best").removeprefix("--")
    return Compaction(cast(Rung, rung), focus)
