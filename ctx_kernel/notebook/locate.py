"""Find the notebook's file when the front end does not name it, as nbclient does not."""

from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.digest import digest
from ctx_kernel.kernel.recorder import Recorder
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.saved import notebook_path, read_notebook


class _Outline(NamedTuple):
    sources: frozenset[str] = frozenset()  # as digests
    is_at_rest: bool = True  # papermill writes its output as it goes, beside its input


def locate(
    setting: str, namespace: dict[str, Any], recorder: Recorder, known: Path | None
) -> Path | None:
    told = notebook_path(setting, namespace, recorder.first_folder)
    cell = recorder.current
    # A kernel that sends no ids may have inherited its path from the kernel that started it.
    if told and (setting or cell.id or digest(cell.source) in _outline(told).sources):
        return told
    if not cell.source:  # none has run yet
        return told
    return known or _matching(recorder.first_folder, cell, recorder.waiting) or told


def _matching(folder: Path, cell: Cell, earlier: list[Cell]) -> Path | None:
    """The notebook that holds this cell, and the most of those that ran before it."""
    ran = {digest(each.source) for each in earlier}
    scores = {
        path: (outline.is_at_rest, len(ran & outline.sources))
        for path in sorted(folder.glob("*.[iI][pP][yY][nN][bB]"))
        if digest(cell.source) in (outline := _outline(path)).sources
    }
    best = [path for path, score in scores.items() if score == max(scores.values())]
    if len(best) > 1 and cell.calls_agent:
        raise CtxError(
            f"This cell is in {' and '.join(path.name for path in best)}, and nothing says which "
            "is running, so its recording cannot be looked up. Nothing was sent. Set "
            "CTX_KERNEL_NOTEBOOK to the notebook's path, or use `ctx-kernel run`."
        )
    return best[0].resolve() if len(best) == 1 else None


def _outline(path: Path) -> _Outline:
    try:
        return _read_outline(path, path.stat().st_mtime_ns)
    except OSError:
        return _Outline()


@lru_cache(maxsize=512)
def _read_outline(path: Path, version: int) -> _Outline:
    try:
        notebook, _ = read_notebook(path)
    except CtxError:  # another notebook's damage is not this one's concern
        return _Outline()
    papermill = notebook.metadata.get("papermill") or {}
    is_being_written = papermill.get("start_time") and not papermill.get("end_time")
    return _Outline(frozenset(digest(x.source) for x in notebook.cells), not is_being_written)
