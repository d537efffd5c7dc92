"""`ctx-kernel export`: a report for a reader, or code that reaches the same state with no agent."""

import re
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell

from ctx_kernel.cli.saving import check_writable, save
from ctx_kernel.cli.terminal import TerminalUser
from ctx_kernel.errors import CtxError
from ctx_kernel.export.definitions import PlainDefinitions
from ctx_kernel.export.doubts import warnings_about, why_left_out
from ctx_kernel.export.script import script_of
from ctx_kernel.export.shown import SavedAnswer, answers_in
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.files import cells_of, read_notebook
from ctx_kernel.plugins.findings.saved import SavedNotebook, pieces_of
from ctx_kernel.plugins.findings.search import opened_for_export
from ctx_kernel.replay import plain

_USES_US = re.compile(r"^\s*(?:import|from) .*\bctx_kernel\b|\bctx_kernel\.\w", re.MULTILINE)
_KERNEL = {"name": "python3", "display_name": "Python 3", "language": "python"}
_tell = TerminalUser().tell


def export_notebook(path: Path, target: Path | None, cells: str, answers: list[int]) -> None:
    default = f"{path.stem}.html" if cells or answers else f"{path.stem}-plain.ipynb"
    target = (target or path.with_name(default)).resolve()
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
        chosen = {"cells": _numbers(cells, notebook.cells), "answers": answers}
        save(target, _report(notebook, path.resolve(), chosen))
    elif cells or answers:
        raise CtxError("--cells and --answer are for a report. End the output's name in .html.")
    else:
        _export_code(notebook, has_ids, path, target)


def _numbers(chosen: str, cells: list[Any]) -> list[int]:
    """Read a list of cells' numbers, ranges and ids, such as `1,4-6,totals`."""
    ids = {cell.get("id"): number for number, cell in enumerate(cells, 1)}
    numbers: list[int] = []
    for word in chosen.replace(",", " ").split():
        found = re.fullmatch(r"(\d+)(?:[-–](\d+))?", word)
        first, last = map(int, found.groups(found[1])) if found else (0, 0)
        if not 0 < first <= last <= len(cells):
            first = last = ids.get(word, 0)
        if not first:
            raise CtxError(
                f"There is no cell {word}. Give cells' ids, or numbers from 1 to {len(cells)}, "
                "as in --cells 1,4-6."
            )
        numbers += range(first, last + 1)
    return numbers


def _export_code(notebook: Any, has_ids: bool, path: Path, target: Path) -> None:
    saved = opened_for_export(path.resolve(), cells_of(notebook, has_ids))
    cells: list[Any] = []
    defined = PlainDefinitions(saved)
    for number, (written, cell) in enumerate(zip(notebook.cells, saved.cells, strict=True), 1):
        try:
            cells += _plain_cells(written, cell, saved, defined)
        except CtxError as error:
            raise CtxError(f"Cell {number} cannot be exported. {error}") from None
        if cell.is_private:
            _tell(f"Cell {number} is private, but stays in the export, since others may need it.")
        elif cell.calls_agent and cell in saved.screen.withheld:
            _tell(f"Cell {number}: {why_left_out(cell, saved)}")
    for cell in (x for x in cells if "source" in x):  # A kind from a later Jupyter may have none.
        if (masked := saved.screen.text(cell.source, "typed")) != cell.source:
            cell.source = masked
            _tell("A credential is masked. Have the code read it from the environment.")
    if any(cell.cell_type == "code" and _USES_US.search(cell.source) for cell in cells):
        _tell("Some code still imports or uses ctx_kernel. Edit it to run without it.")
    if target.suffix.lower() == ".py":
        save(target, script_of(cells, _tell))
    else:
        metadata = notebook.metadata | {"kernelspec": _KERNEL}
        metadata.pop("widgets", None)  # the state of outputs that are gone
        result = nbformat.v4.new_notebook(metadata=metadata)
        # A later version of the format may have kinds of cell that ours does not.
        result.nbformat_minor = max(result.nbformat_minor, notebook.nbformat_minor)
        result.cells = cells
        save(target, nbformat.writes(result))


def _report(notebook: Any, path: Path, chosen: dict[str, list[int]]) -> str:
    from ctx_kernel.export.report import CHOICE, ReportExporter

    notebook.metadata[CHOICE] = chosen
    about = {"metadata": {"name": path.stem, "path": str(path.parent)}}
    exporter = ReportExporter()  # type: ignore[no-untyped-call]
    html, _ = exporter.from_notebook_node(notebook, about)
    page = exporter.page
    for question in page.questions:
        for warning in question.warnings:
            _tell(f"Question {question.number}: {warning}")
    for number, why in page.left_out.items():
        _tell(f"Cell {number}: {why}")
    if page.undrawn:
        _tell("Some charts are only described in words. Install ctx-kernel's extra `charts`.")
    return html


def _plain_cells(
    written: Any, cell: Cell, saved: SavedNotebook, defined: PlainDefinitions
) -> Iterator[Any]:
    if cell.kind != "code":
        yield nbformat.from_dict({"id": uuid.uuid4().hex[:8], **written})  # old cells lack ids
        return
    for piece in pieces_of(cell):
        if isinstance(piece, str):
            needed, piece = defined.in_code(piece, cell)
            yield from [new_code_cell(needed)] if needed else []
            if code := plain.without_our_lines(piece):
                yield new_code_cell(code, metadata=written.metadata)
        elif piece.indent:
            raise CtxError("It has `%agent` inside a block. Give the prompt a cell of its own.")
        elif recording := saved.recording(cell, piece):
            if recording.id in saved.taken_back:
                continue
            shown = (x for x in answers_in(cell)[0] if x.recording.id == recording.id)
            answer = next(shown, SavedAnswer(recording, is_in_file=False))
            yield from _turn(piece.text, answer, cell, saved, defined)
        else:
            raise CtxError(
                "Its prompt has no recorded answer. Run it, save the notebook, and try again."
            )


def _turn(
    prompt: str, answer: SavedAnswer, cell: Cell, saved: SavedNotebook, defined: PlainDefinitions
) -> Iterator[Any]:
    """Later cells may need the code of an answer that is left out, so that stays if it can."""
    recording, screen = saved.redacted(answer.recording), saved.screen
    if cell.is_private or cell in screen.withheld:
        words = "This answer is left out, because it rests on something private."
    else:
        yield new_markdown_cell(plain.inert(re.sub(r"(?m)^", "> ", f"**Asked:** {prompt}")))
        parts = [f"> **Warning:** {warning}" for warning in warnings_about(answer, saved)]
        parts += [f"```python\n{recording.proposal}\n```"] if recording.proposal else []
        # It is masked before its sums are worked, or they would give their parts away.
        masked = replace(recording, answer=screen.models_words(recording.answer))
        words = "\n\n".join([*map(screen.models_words, parts), plain.with_sources_named(masked)])
    for step in recording.steps if screen.withheld.get(cell) != "code" else ():
        code = defined.of_step(step)
        if code is None:
            _tell(f"Left out a call to {step.tool}, which only ctx-kernel can make.")
        elif code := plain.without_our_lines(code):
            is_labelled = step.run and not code.startswith("%%")
            yield new_code_cell(f"# {step.run}\n{code}" if is_labelled else code)
    yield new_markdown_cell(plain.inert(words))
