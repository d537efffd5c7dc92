"""Find the notebook's file, also when the front end does not name it, as nbclient does not."""

import os
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.files import cells_of, read_json, version_of

_MOST_FOLDERS, _MOST_NOTEBOOKS = 500, 200


class _FileSummary(NamedTuple):
    fingerprints: frozenset[str] = frozenset()
    is_at_rest: bool = True  # papermill writes its output as it goes, beside its input


def named_path(setting: str, told: str, folder: Path) -> Path | None:
    """Return the path in the setting, or the one the front end `told`, from the start `folder`."""
    if setting:
        path = (folder / Path(setting).expanduser()).resolve()
        if not path.is_file():
            raise CtxError(
                f"The setting `notebook` names {path}, which does not exist. Correct it."
            )
        return path
    if (path := Path(told)).suffix.lower() != ".ipynb":
        return None
    # Older servers give a path from their own root, but start the kernel beside the notebook.
    return (path if path.is_absolute() else folder / path.name).resolve()


def holds(path: Path, cell: Cell) -> bool:
    return cell.fingerprint in _summary(path).fingerprints


def search(folder: Path, cell: Cell, earlier: list[Cell], descend: bool) -> Path | None:
    """Find the notebook that holds `cell` and the most of the cells that ran `earlier`."""
    ran = {each.fingerprint for each in earlier}
    best = _best(folder.glob("*.[iI][pP][yY][nN][bB]"), cell, ran)
    if len(best) > 1 and cell.calls_agent:
        raise CtxError(
            f"This cell is in {' and '.join(path.name for path in best)}, and nothing says which "
            "is running, so its recording cannot be looked up. Nothing was sent. Set "
            "CTX_KERNEL_NOTEBOOK to the notebook's path, or use `ctx-kernel run`."
        )
    if descend and not best:
        below = _best(islice(_notebooks_below(folder), _MOST_NOTEBOOKS), cell, ran)
        # papermill adds a cell of parameters, which the file lacks.
        best = [path for path in below if len(ran - _summary(path).fingerprints) <= len(ran) // 3]
    return best[0].resolve() if len(best) == 1 else None


def _best(paths: Iterable[Path], cell: Cell, ran: set[str]) -> list[Path]:
    scores = {
        path: (_summary(path).is_at_rest, len(ran & _summary(path).fingerprints))
        for path in sorted(paths)
        if holds(path, cell)
    }
    return [path for path, score in scores.items() if score == max(scores.values())]


def _notebooks_below(top: Path) -> Iterator[Path]:
    for folder, folders, files in islice(os.walk(top), _MOST_FOLDERS):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in folders
        folders[:] = [
            x for x in folders if x[0] != "." and x != "node_modules" and not is_environment
        ]
        yield from (Path(folder, name) for name in files if name.lower().endswith(".ipynb"))


def _summary(path: Path) -> _FileSummary:
    return _read_summary(path, version_of(path))


@lru_cache(maxsize=512)
def _read_summary(path: Path, version: object) -> _FileSummary:
    try:
        notebook, has_ids = read_json(path)
    except CtxError:  # another notebook's damage is not this one's concern
        return _FileSummary()
    papermill = notebook["metadata"].get("papermill") or {}
    is_being_written = papermill.get("start_time") and not papermill.get("end_time")
    fingerprints = frozenset(cell.fingerprint for cell in cells_of(notebook, has_ids))
    return _FileSummary(fingerprints, not is_being_written)
