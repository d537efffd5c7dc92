"""Set a notebook's parameters as papermill does, so that either tool can follow the other."""

import keyword
import math
from contextlib import suppress
from typing import Any

import click
from nbformat.v4 import new_code_cell

from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.cells import (
    DEFAULTS_TAG,
    INJECTED_HEADING,
    INJECTED_TAG,
    PRIVATE_TAG,
    Cell,
)
from ctx_kernel.python.dataflow import flow_of

_CONSTANTS = {"True": True, "False": False, "None": None}


def value_of(text: str) -> object:
    """Read a number, True, False or None. Anything else stays text."""
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _CONSTANTS.get(text, text)


def inject(notebook: Any, parameters: dict[str, object]) -> None:
    """Assign the values in a cell of their own, below the one that has the defaults."""
    defaults, injected = _tagged(notebook, DEFAULTS_TAG), _tagged(notebook, INJECTED_TAG)
    if not (cells := [*defaults, *injected]):
        raise CtxError("No cell has the tag `parameters`. Add it to the cell with the defaults.")
    _check_names(
        parameters, {name for x in defaults or injected for name in flow_of(x.source).binds}
    )
    cell = injected[0] if injected else _added_below(notebook, defaults[0])
    is_private = any(Cell(x.source, tags=x.metadata.tags).is_marked for x in cells)
    if is_private and PRIVATE_TAG not in cell.metadata.tags:
        cell.metadata.tags.append(PRIVATE_TAG)
    lines = (f"{name} = {_as_code(value)}\n" for name, value in parameters.items())
    cell.source = INJECTED_HEADING + "".join(lines)


def _check_names(parameters: dict[str, object], known: set[str]) -> None:
    """An unknown name is only warned of, as in papermill, since a later cell may still read it."""
    for name in parameters:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise CtxError(f"{name!r} cannot be a variable's name. Write -p NAME VALUE.")
        if name not in known:
            click.echo(
                f"Warning: {name} is not a parameter of this notebook, so it may have no effect. "
                f"Its parameters: {', '.join(sorted(known)) or 'none'}.",
                err=True,
            )


def _added_below(notebook: Any, defaults: Any) -> Any:
    cell = new_code_cell(metadata={"tags": [INJECTED_TAG]})
    if "id" not in defaults:  # Formats before 4.5 allow none.
        del cell["id"]
    notebook.cells.insert(notebook.cells.index(defaults) + 1, cell)
    return cell


def _tagged(notebook: Any, tag: str) -> list[Any]:
    return [cell for cell in notebook.cells if tag in (cell.metadata.get("tags") or ())]


def _as_code(value: object) -> str:
    has_no_literal = isinstance(value, float) and not math.isfinite(value)
    return f"float('{value}')" if has_no_literal else repr(value)
