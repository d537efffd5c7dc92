"""Set a notebook's parameters as papermill does, so that either tool can follow the other."""

import ast
import keyword
from contextlib import suppress
from typing import Any

from nbformat.v4 import new_code_cell

from ctx_kernel.errors import CtxError


def inject(notebook: Any, parameters: dict[str, str]) -> None:
    """Assign the values in a cell of their own, below the one that has the defaults."""
    for name in parameters:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise CtxError(f"{name!r} cannot be a variable's name. Write -p NAME VALUE.")
    lines = (f"{name} = {_value(text)!r}\n" for name, text in parameters.items())
    source = "# Parameters\n" + "".join(lines)
    if injected := _tagged(notebook, "injected-parameters"):
        injected.source = source
    elif defaults := _tagged(notebook, "parameters"):
        cell = new_code_cell(source, metadata={"tags": ["injected-parameters"]})
        if "id" not in defaults:  # Formats before 4.5 allow none.
            del cell["id"]
        notebook.cells.insert(notebook.cells.index(defaults) + 1, cell)
    else:
        raise CtxError("No cell has the tag `parameters`. Add it to the cell with the defaults.")


def _tagged(notebook: Any, tag: str) -> Any:
    return next((x for x in notebook.cells if tag in (x.metadata.get("tags") or ())), None)


def _value(text: str) -> object:
    """Read a number, True, False or None. Anything else stays text."""
    with suppress(SyntaxError, ValueError):
        if isinstance(value := ast.literal_eval(text), int | float | None):
            return value
    return text
