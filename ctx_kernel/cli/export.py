"""`ctx-kernel export`: a notebook or script that reaches the same state with no agent."""

import ast
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import nbformat
from IPython.core.inputtransformer2 import TransformerManager
from nbformat.v4 import new_code_cell, new_markdown_cell

from ctx_kernel.cli.saving import check_writable, save
from ctx_kernel.errors import CtxError
from ctx_kernel.frontend.arguments import split_options
from ctx_kernel.frontend.commands.agent import OPTIONS
from ctx_kernel.frontend.literal import keep_prompts_literal
from ctx_kernel.journal import records as r
from ctx_kernel.journal.file import Journal
from ctx_kernel.journal.project import Project
from ctx_kernel.notebook.ancestry import ancestor_of
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.files import cells_of, read_notebook
from ctx_kernel.replay import plain
from ctx_kernel.replay.recording import Recording, ask_of, parse, recordings_in

_ASKS = re.compile(r"(\s*)get_ipython\(\)\.run_(?:cell|line)_magic\('agent', (.*)\)\n")
_USES_US = re.compile(r"^\s*(?:import|from) .*\bctx_kernel\b", re.MULTILINE)
_CODING = "# coding: utf-8"  # else a title such as "Label encoding: a study" would be taken for it
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_SHELL = (
    "from IPython.core.interactiveshell import InteractiveShell\n\n"
    "get_ipython = InteractiveShell.instance(user_ns=globals()).get_ipython  # for the magics"
)


def export_notebook(path: Path, target: Path | None) -> None:
    target = (target or path.with_name(f"{path.stem}-plain.ipynb")).resolve()
    if target.suffix.lower() not in (".ipynb", ".py"):
        raise CtxError(
            f"{target.name} is neither a notebook nor a script. End it in .ipynb or .py."
        )
    if target.exists() and target.samefile(path):
        raise CtxError("That would overwrite the notebook and its recordings. Choose another name.")
    check_writable(target)
    notebook, has_ids = read_notebook(path)
    saved_cells, journalled = _with_journal(path.resolve(), cells_of(notebook, has_ids))
    cells: list[Any] = []
    pairs = zip(notebook.cells, saved_cells, strict=True)
    for number, (cell, saved) in enumerate(pairs, 1):
        try:
            cells += _plain_cells(cell, saved, journalled)
        except CtxError as error:
            raise CtxError(f"Cell {number} cannot be exported. {error}") from None
    if any(cell.cell_type == "code" and _USES_US.search(cell.source) for cell in cells):
        click.echo("Some code still imports ctx_kernel. Edit it to run without it.", err=True)
    if target.suffix.lower() == ".py":
        save(target, _script(cells))
    else:
        metadata = notebook.metadata | {"kernelspec": _KERNEL}
        metadata.pop("widgets", None)  # the state of outputs that are gone
        result = nbformat.v4.new_notebook(metadata=metadata)
        # A later version of the format may have kinds of cell that ours does not.
        result.cells, result.nbformat_minor = (
            cells,
            max(result.nbformat_minor, notebook.nbformat_minor),
        )
        save(target, nbformat.writes(result))


def _plain_cells(cell: Any, saved: Cell, journalled: list[r.Recorded]) -> Iterator[Any]:
    def own(lines: list[str]) -> list[Any]:
        code = plain.without_our_lines("".join(lines))
        return [new_code_cell(code, metadata=cell.metadata)] if code else []

    if saved.kind != "code":
        yield nbformat.from_dict({"id": uuid.uuid4().hex[:8], **cell})  # old notebooks have none
        return
    lines, held = cell.source.splitlines(keepends=True), []
    asked: Counter[str] = Counter()
    for line, literal in zip(lines, keep_prompts_literal(lines), strict=False):
        if not (found := _ASKS.fullmatch(literal)):
            held.append(line)
            continue
        if found[1]:
            raise CtxError("It has `%agent` inside a block. Give the prompt a cell of its own.")
        first, *body = ast.literal_eval(f"[{found[2]}]")
        options, start = split_options("%%agent", first, OPTIONS)
        prompt = "\n".join([start, *body]).strip()
        recording = _recording(saved, ask_of(prompt, options, asked[prompt]), journalled)
        asked[prompt] += 1
        yield from own(held)
        yield from _turn(prompt, recording)
        held = []
    yield from own(held)


def _turn(prompt: str, recording: Recording) -> Iterator[Any]:
    yield new_markdown_cell(plain.inert(re.sub(r"(?m)^", "> ", f"**Asked:** {prompt}")))
    for step in recording.steps:
        code = plain.as_python(step)
        if code is None:
            click.echo(f"Left out a call to {step.tool}, which only ctx-kernel can make.", err=True)
        elif code := plain.without_our_lines(code):
            is_labelled = step.run and not code.startswith("%%")
            yield new_code_cell(f"# {step.run}\n{code}" if is_labelled else code)
    proposal = f"```python\n{recording.proposal}\n```\n\n" if recording.proposal else ""
    yield new_markdown_cell(plain.inert(proposal + plain.with_sources_named(recording)))


def _recording(saved: Cell, ask: str, journalled: list[r.Recorded]) -> Recording:
    """The file's own comes first here: it is the answer that the reader has seen."""
    latest = {x.ask: x.recording for x in journalled if x.cell == saved.key}
    for written in filter(None, [*recordings_in(saved.outputs), latest.get(ask)]):
        if (recording := parse(written)).ask == ask:
            return recording
    raise CtxError("Its prompt has no recorded answer. Run it, save the notebook, and try again.")


def _with_journal(path: Path, cells: list[Cell]) -> tuple[list[Cell], list[r.Recorded]]:
    """The cells with their keys, and the recordings that the notebook's session has for them."""
    if not (ancestor := ancestor_of(Project.around(path.parent), path, cells)):
        return cells, []
    records = Journal(ancestor.folder.journal, on_disk_error=lambda error: None).records
    keyed = Notebook(ancestor.folder.cells(records)).keyed(cells)
    return keyed, [record for record in records if isinstance(record, r.Recorded)]


def _script(cells: list[Any]) -> str:
    """In the percent format, which editors and Jupytext read as cells."""
    parts = []
    for cell in cells:
        if cell.cell_type == "code":
            source = re.sub(r"(?m)^%matplotlib\b", r"# \g<0>", cell.source)
            parts.append(f"# %%\n{TransformerManager().transform_cell(source).rstrip()}")
        else:
            comment = (f"# {line}".rstrip() for line in cell.get("source", "").splitlines())
            parts.append("\n".join([f"# %% [{cell.cell_type}]", *comment]))
    code = "\n".join(part for part in parts if part.startswith("# %%\n"))
    needs = {
        "from IPython.display import display": r"(?<![\w.])display\(",
        _SHELL: r"get_ipython\(",
    }
    imports = [line for line, use in needs.items() if re.search(use, code)]
    return "\n\n".join([_CODING, *imports, *parts])
