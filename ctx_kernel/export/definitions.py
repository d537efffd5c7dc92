"""Write each definition as plain code, ahead of the first code that needs that version of it."""

from contextlib import suppress

from ctx_kernel.context import definitions
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Defined
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.plugins.definitions import sharing
from ctx_kernel.plugins.findings.saved import SavedNotebook
from ctx_kernel.python.dataflow import flow_of
from ctx_kernel.python.formulas import names_in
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
        self._shared = sharing.settled(saved.memory)
        self._variables: set[str] = set()

    def of_step(self, step: Step) -> str | None:
        if not (use := use_of(step)):
            return plain.as_python(step)
        return self._write([use.definition] if use.how in ("made", "used") else [])

    def in_code(self, code: str, cell: Cell) -> tuple[str, str]:
        """Return the definitions that the code needs, and the code with its own written out."""

        def replacement(magic: Magic) -> str | None:
            match magic.name, magic.line.split(maxsplit=2):
                case "context", [rules, verb, line] if (
                    rules.lower() == "rules" and not magic.indent
                ):
                    with suppress(CtxError):  # It failed in the notebook too.
                        if verb.lower() in ("define", "exclude") and not cell.is_private:
                            known = self._shared | self._written
                            draft = definitions.from_line(line, verb.lower() == "exclude", known)
                            return self._write([definitions.completed(draft, known)])
            return None

        flow, before = flow_of(code), self._written.copy()
        reads = flow.reads | (names_in(code, "sql") if cell.magics else set())  # as in `%%sql`
        code = replace_magics(code, replacement)
        own = {name for name, x in self._written.items() if x is not before.get(name)}
        known = self._shared | self._written | self._as_run(cell)
        needed = definitions.with_bases(sorted(reads - self._variables - own), known)
        for each in (x for x in needed if x is self._shared.get(x.name)):
            if not signing.is_approved(definitions.approvable(each), self._saved.project.root):
                raise CtxError(
                    f"You have not approved the code that project memory now has for {each.name}. "
                    "Run `%context rules` in the notebook to see it."
                )
        self._variables |= flow.binds
        return self._write(needed).strip(), code

    def _as_run(self, cell: Cell) -> dict[str, Defined]:
        """Return the versions that held when the cell last ran, if the journal is here to tell."""
        held, found = dict[str, Defined](), dict[str, Defined]()
        for trace in self._saved.view.traces:
            if trace.is_definition:
                held |= {x.name: x for x in self._saved.view.rules.bound_by(trace)}
            elif trace.cell == cell.key:
                found = held.copy()
        return found

    def _write(self, needed: list[Defined]) -> str:
        parts = []
        for each in needed:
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
        return "\n\n".join(parts)
