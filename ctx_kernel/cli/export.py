"""`ctx-kernel export`: a report for a reader, or code that reaches the same state with no agent."""

import re
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell

from ctx_kernel.cli.saving import check_writable, save
from ctx_kernel.cli.terminal import TerminalUser
from ctx_kernel.errors import CtxError
from ctx_kernel.export.doubts import warnings_about
from ctx_kernel.export.saved import SavedNotebook, pieces_of
from ctx_kernel.export.script import script_of
from ctx_kernel.export.shown import SavedAnswer, answers_in
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.files import cells_of, read_notebook
from ctx_kernel.recordings.recording import Recording
from ctx_kernel.replay import plain

_USES_US = re.compile(r"^\s*(?:import|from) .*\bctx_kernel\b|\bctx_kernel\.\w", re.MULTILINE)
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_tell = TerminalUser().tell


def export_notebook(path: Path, target: Path | None) -> None:
    target = (target or path.with_name(f"{path.stem}-plain.ipynb")).resolve()
    if (kind := target.suffix.lower()) not in (".html", ".htm", ".ipynb", ".py"):
        raise CtxError(
            f"{target.name} is neither a report, a notebook nor a script. End it in .html, .ipynb "
            "or .py. For a PDF, print the report from a browser."
        )
    if target.exists() and target.samefile(path):
        raise CtxError("That would overwrite the notebook and its recordings. Choose another name.")
    check_writable(target)
    notebook, has_ids = read_notebook(path)
    if kind in (".html", ".htm"):
        save(target, _report(notebook, path.resolve()))
        return
    saved = SavedNotebook(path.resolve(), cells_of(notebook, has_ids))
    cells: list[Any] = []
    for number, (written, cell) in enumerate(zip(notebook.cells, saved.cells, strict=True), 1):
        try:
            cells += _plain_cells(written, cell, saved)
        except CtxError as error:
            raise CtxError(f"Cell {number} cannot be exported. {error}") from None
    if any(cell.cell_type == "code" and _USES_US.search(cell.source) for cell in cells):
        _tell("Some code still imports or uses ctx_kernel. Edit it to run without it.")
    if kind == ".py":
        save(target, script_of(cells, _tell))
    else:
        metadata = notebook.metadata | {"kernelspec": _KERNEL}
        metadata.pop("widgets", None)  # the state of outputs that are gone
        result = nbformat.v4.new_notebook(metadata=metadata)
        # A later version of the format may have kinds of cell that ours does not.
        result.nbformat_minor = max(result.nbformat_minor, notebook.nbformat_minor)
        result.cells = cells
        save(target, nbformat.writes(result))


def _report(notebook: Any, path: Path) -> str:
    from ctx_kernel.export.report import ReportExporter

    about = {"metadata": {"name": path.stem, "path": str(path.parent)}}
    exporter = ReportExporter()  # type: ignore[no-untyped-call]
    html, _ = exporter.from_notebook_node(notebook, about)
    page = exporter.page
    for number, question in enumerate(page.questions, 1):
        for warning in question.warnings:
            _tell(f"Question {number}: {warning}")
    for number in page.showing_private:
        _tell(f"Cell {number} uses private data, and its output is in the report.")
    if page.undrawn:
        _tell("Some charts are only described in words. Install ctx-kernel's extra `charts`.")
    return html


def _plain_cells(written: Any, cell: Cell, saved: SavedNotebook) -> Iterator[Any]:
    if cell.kind != "code":
        yield nbformat.from_dict({"id": uuid.uuid4().hex[:8], **written})  # old cells lack ids
        return
    for piece in pieces_of(cell):
        if isinstance(piece, str):
            if code := plain.without_our_lines(piece):
                yield new_code_cell(code, metadata=written.metadata)
        elif piece.indent:
            raise CtxError("It has `%agent` inside a block. Give the prompt a cell of its own.")
        elif recording := saved.recording(cell, piece):
            if recording.id in saved.taken_back:
                continue
            shown = (x for x in answers_in(cell)[0] if x.recording.id == recording.id)
            answer = next(shown, SavedAnswer(recording, is_in_file=False))
            yield from _turn(piece.text, recording, warnings_about(answer, saved))
        else:
            raise CtxError(
                "Its prompt has no recorded answer. Run it, save the notebook, and try again."
            )


def _turn(prompt: str, recording: Recording, warnings: list[str]) -> Iterator[Any]:
    yield new_markdown_cell(plain.inert(re.sub(r"(?m)^", "> ", f"**Asked:** {prompt}")))
    for step in recording.steps:
        code = plain.as_python(step)
        if code is None:
            _tell(f"Left out a call to {step.tool}, which only ctx-kernel can make.")
        elif code := plain.without_our_lines(code):
            is_labelled = step.run and not code.startswith("%%")
            yield new_code_cell(f"# {step.run}\n{code}" if is_labelled else code)
    parts = [f"> **Warning:** {warning}" for warning in warnings]
    parts += [f"```python\n{recording.proposal}\n```"] if recording.proposal else []
    yield new_markdown_cell(plain.inert("\n\n".join([*parts, plain.with_sources_named(recording)])))
