"""Cells as one Python file in the percent format, which editors and Jupytext read as cells."""

import ast
import re
import warnings
from collections.abc import Callable
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager

from ctx_kernel.python.magics import Magic, replace_magics

_CODING = "# coding: utf-8"  # else a title such as "Label encoding: a study" would be taken for it
_NEEDS = {
    "from IPython.display import display": re.compile(r"(?<![\w.])display\("),
    (
        "from IPython.core.interactiveshell import InteractiveShell\n\n"
        "get_ipython = InteractiveShell.instance(user_ns=globals()).get_ipython  # for the magics"
    ): re.compile(r"get_ipython\("),
}
_UNCOMPILABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def script_of(cells: list[Any], tell: Callable[[str], None]) -> str:
    parts, code = [], []
    futures: list[str] = []
    for cell in cells:
        source = cell.get("source", "")
        if cell.cell_type == "code":
            code.append(_as_python(source, futures, tell))
            parts.append(f"# %%\n{code[-1]}")
        else:
            comment = (f"# {line}".rstrip() for line in source.replace("\0", "").splitlines())
            kind = re.sub(r"\W", "_", cell.cell_type)
            parts.append("\n".join([f"# %% [{kind}]", *comment]))
    imports = [line for line, use in _NEEDS.items() if any(map(use.search, code))]
    return "\n\n".join([_CODING, *dict.fromkeys(futures), *imports, *parts])


def _as_python(source: str, futures: list[str], tell: Callable[[str], None]) -> str:
    """Return code that compiles anywhere in a file. `__future__` imports move to `futures`."""
    source = replace_magics(source, _without_matplotlib)
    try:
        with warnings.catch_warnings(action="ignore"):
            code, moved = _without_futures(TransformerManager().transform_cell(source))
            futures += moved
            compile(code, "cell", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    except _UNCOMPILABLE as error:
        tell(f"A cell is not valid Python ({error}). The script stops there, as Run All would.")
        return _through_ipython(source)
    return code.rstrip() if _fits_in_a_file(code) else _through_ipython(source)


def _without_matplotlib(magic: Magic) -> str | None:
    """Outside a notebook, `%matplotlib` raises an error."""
    words = ["pass  # %matplotlib", *magic.line.split()]
    return " ".join(words) if magic.name == "matplotlib" else None


def _without_futures(code: str) -> tuple[str, list[str]]:
    futures = []
    lines = code.encode().splitlines(keepends=True)  # columns count bytes
    for node in reversed(ast.parse(code).body):
        if isinstance(node, ast.ImportFrom) and node.module == "__future__":
            futures.append(ast.unparse(node))
            compile(futures[-1], "cell", "exec")
            first, last = node.lineno - 1, (node.end_lineno or node.lineno) - 1
            before, after = lines[first][: node.col_offset], lines[last][node.end_col_offset :]
            shares_line = before or after.lstrip().startswith(b";")
            lines[first : last + 1] = [before + b"pass" + after] if shares_line else []
    return b"".join(lines).decode(), futures[::-1]


def _fits_in_a_file(code: str) -> bool:
    """Code does not fit if it awaits, or declares global a name that earlier cells may use."""
    try:
        with warnings.catch_warnings(action="ignore"):
            declared = (x for x in ast.walk(ast.parse(code)) if isinstance(x, ast.Global))
            used = "".join(f"{name}\n" for each in declared for name in each.names)
            compile(used + code, "cell", "exec", dont_inherit=True)
    except SyntaxError:
        return False
    return True


def _through_ipython(source: str) -> str:
    lines = "".join(f"    {line!r}\n" for line in source.splitlines(keepends=True))
    return f"get_ipython().run_cell(\n{lines}).raise_error()"
