"""Read a notebook's file."""

import json
import re
import warnings
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.cells import Cell, tags_of, with_private_parameters

LARGEST_MB = 200
_UNREADABLE = (OSError, ValueError, AttributeError, KeyError, TypeError)
_JSON_TYPE = re.compile(r"application/(.*\+)?json")
# A later version of the format may add kinds of cell and of output.
_OUTPUT_TYPES = ("stream", "display_data", "execute_result", "error")


def read_notebook(path: Path) -> tuple[Any, bool]:
    """Like `read_json`, but return the notebook in nbformat's classes."""
    import nbformat

    notebook, has_ids = read_json(path)
    return nbformat.v4.to_notebook_json(notebook), has_ids


def read_json(path: Path) -> tuple[dict[str, Any], bool]:
    """Return the notebook in format 4, and whether the file itself gives its cells ids."""
    try:
        return _parsed(path.read_bytes())
    except _UNREADABLE as error:
        raise CtxError(
            f"{path} cannot be read as a notebook ({error}). Save it again from Jupyter."
        ) from None


def saved_cells(path: Path) -> list[Cell]:
    """Read a file's cells. The same list is returned for as long as the file is unchanged."""
    if not path.is_file():
        return []
    status = path.stat()
    if status.st_size > LARGEST_MB << 20:
        raise CtxError(f"{path} is over {LARGEST_MB} MB. Clear its largest outputs, and save it.")
    return _cached_cells(path, status.st_mtime_ns, status.st_size)


def version_of(path: Path) -> tuple[float, int]:
    """Return the time at which a file was saved, and its size."""
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_mtime, status.st_size


def cells_in(data: bytes) -> list[Cell]:
    """Read the cells in a file's bytes. There are none if the file is not a notebook."""
    with suppress(*_UNREADABLE):
        return cells_of(*_parsed(data))
    return []


def cells_of(notebook: Any, has_ids: bool) -> list[Cell]:
    def cell_of(cell: Any) -> Cell:
        metadata, outputs = cell.get("metadata") or {}, cell.get("outputs") or []
        attached = (cell.get("attachments") or {}).values()
        pictures = [{"output_type": "display_data", "data": data} for data in attached]
        return Cell(
            source=str(cell.get("source", "")),
            id=str(cell["id"] if has_ids else metadata.get("id", "")),  # where Colab keeps it
            tags=tags_of(metadata.get("tags")),
            kind=cell.get("cell_type", ""),
            has_run=bool(cell.get("execution_count") or outputs),
            count=count if isinstance(count := cell.get("execution_count"), int) else 0,
            outputs=[output for output in outputs if output.get("output_type") in _OUTPUT_TYPES]
            + pictures,
        )

    return with_private_parameters(list(map(cell_of, notebook["cells"])))


@lru_cache(maxsize=1)
def _cached_cells(path: Path, *version: int) -> list[Cell]:
    return cells_of(*read_json(path))


def _parsed(data: bytes) -> tuple[dict[str, Any], bool]:
    """Parse without nbformat if possible, since importing it adds seconds to the first prompt."""
    notebook = json.loads(text := data.decode("utf-8-sig"))
    if notebook.get("nbformat") != 4:
        return _upgraded(text), False
    notebook["metadata"] = dict(notebook["metadata"])
    for cell in notebook["cells"]:
        cell["metadata"] = dict(cell["metadata"])
        _join_lines(cell, ["source"])
        bundles = list(cell.get("attachments", {}).values())
        for output in cell.get("outputs") or []:
            _join_lines(output, ["text"])
            bundles.append(output.get("data", {}))
        for bundle in bundles:
            _join_lines(bundle, [kind for kind in bundle if not _JSON_TYPE.fullmatch(kind)])
    return notebook, all("id" in cell for cell in notebook["cells"])


def _join_lines(holder: dict[str, Any], keys: list[str]) -> None:
    for key in keys:
        if isinstance(lines := holder.get(key), list) and all(isinstance(x, str) for x in lines):
            holder[key] = "".join(lines)


def _upgraded(text: str) -> Any:
    import nbformat

    try:
        with warnings.catch_warnings(action="ignore"):
            return nbformat.convert(nbformat.reader.reads(text), 4)
    except nbformat.ValidationError as error:
        raise ValueError(error.message) from None
