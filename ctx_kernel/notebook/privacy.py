"""Keep private cells out of the session, by every route that we know."""

import json
import re

from ctx_kernel.agent.source import bound_names
from ctx_kernel.journal.digest import digest
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.saved import SavedCell

_GIVES_NOTHING_AWAY = re.compile(r".{0,7}|(?:import|from) .*|# *ctx *: *private")


class Privacy:
    def __init__(self, recorder: Recorder, saved: list[SavedCell]) -> None:
        self._known_ids = {each.cell.id for each in saved}
        self._cells = [cell for cell, _ in recorder.private.values()]
        self._cells += [each.cell for each in saved if each.cell.is_private]
        self._keys = {cell.key for cell in self._cells}
        self._digests = {digest(cell.source) for cell in self._cells}
        self.names = {name for _, names in recorder.private.values() for name in names}
        self.names.update(*(bound_names(cell.source) for cell in self._cells))

    def covers(self, key: str, source_digest: str) -> bool:
        """Without an id that the saved notebook knows, a cell can be told only by its source."""
        key = key.removesuffix(" continued")
        return key in self._keys or (key not in self._known_ids and source_digest in self._digests)

    def covers_cell(self, cell: Cell) -> bool:
        return self.covers(cell.key, digest(cell.source))

    def lines(self) -> set[str]:
        """To mask in other outputs: a traceback, `%history` or the file itself may quote them."""
        lines = {line.strip() for cell in self._cells for line in cell.source.splitlines()}
        lines = {line for line in lines if not _GIVES_NOTHING_AWAY.fullmatch(line)}
        escaped = {json.dumps(line, ensure_ascii=False)[1:-1] for line in lines}
        return lines | escaped | {repr(line)[1:-1] for line in lines}
