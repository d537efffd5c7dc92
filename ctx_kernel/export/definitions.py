"""Write each definition as plain code, ahead of the first code that needs that version of it."""

from ctx_kernel.context import definitions
from ctx_kernel.errors import CtxError
from ctx_kernel.export.versions import HeldVersions
from ctx_kernel.journal.records import Defined
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.plugins.findings.saved import SavedNotebook
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.python.formulas import has_annotations, names_in
from ctx_kernel.python.magics import Magic, replace_magics
from ctx_kernel.recordings import signing
from ctx_kernel.recordings.definitions import use_of
from ctx_kernel.recordings.recording import Step
from ctx_kernel.replay import plain
from memdir.text import one_line


def words_of(definition: Defined, saved: SavedNotebook) -> str:
    """Other answers still hold the user's words after the cell that has them is made private."""
    private = (one_line(cell.source) for cell in saved.cells if cell.is_private)
    return (
        definition.name if any(one_line(definition.text) in x for x in private) else definition.text
    )


class PlainDefinitions:
    def __init__(self, saved: SavedNotebook) -> None:
        self._saved, self._written = saved, dict[str, Defined]()
        self._versions = HeldVersions(saved)
        self._variables: set[str] = set()

    def of_step(self, step: Step) -> str | None:
        if not (use := use_of(step)):
            return plain.as_python(step)
        self._versions.follow_use(use)
        return self._write([use.definition] if use.how in ("made", "used") else [])

    def in_code(self, code: str, cell: Cell) -> tuple[str, str]:
        """Return the definitions that the code needs, and the code with its own written out."""

        def replacement(magic: Magic) -> str | None:
            if not (made := versions.follow_magic(magic, cell)):
                return None
            own.add(made.name)
            return self._write([made])

        versions, own, before = self._versions, set[str](), self._versions.held
        flow = flow_of(code)
        reads = flow.reads | (names_in(code, "sql") if cell.magics else set())  # as in `%%sql`
        code = replace_magics(code, replacement)
        last = {name: x for name, x in versions.last_bound.items() if cell.has_run and not x.shared}
        known = before | versions.held | (versions.as_run(cell) or last)
        needed = definitions.with_bases(sorted(reads - self._variables - own), known)
        self._variables |= flow.binds
        return self._write(needed).strip(), code

    def _check_approved(self, definition: Defined) -> None:
        is_the_teams = definition is self._versions.shared.get(definition.name)
        root = self._saved.project.root
        if is_the_teams and not signing.is_approved(definitions.approvable(definition), root):
            raise CtxError(
                f"You have not approved the code that project memory now has for "
                f"{definition.name}. Run `%context rules` in the notebook to see it."
            )

    def _write(self, needed: list[Defined]) -> str:
        parts, futures = [], []
        for each in needed:
            self._check_approved(each)
            had = self._written.get(each.name)
            # A string of SQL holds a copy of those that it builds on, so it is always made anew.
            if (
                not had
                or had.version != each.version
                or (each.language == "sql" and each.builds_on)
            ):
                parts.append(
                    f"# {one_line(words_of(each, self._saved))}\n{definitions.source(each)}\n"
                )
                self._written[each.name] = each
                if each.language != "sql" and has_annotations(each.code):
                    futures = ["from __future__ import annotations"]  # It may precede the imports.
        return "\n\n".join([*futures, *parts])
