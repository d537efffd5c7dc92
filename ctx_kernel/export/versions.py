"""Work out which version of each definition held at each cell of a saved notebook."""

from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from ctx_kernel.context import definitions
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Defined, Traced
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.plugins.definitions import sharing
from ctx_kernel.plugins.findings.saved import SavedNotebook
from ctx_kernel.python.magics import Magic
from ctx_kernel.recordings.definitions import DefinitionUse


class HeldVersions:
    """Follows the notebook's own magics and answers, which is all that a clone has to go by."""

    def __init__(self, saved: SavedNotebook) -> None:
        self._saved, self.shared = saved, sharing.settled(saved.memory)
        self._own: dict[str, Defined] = {}
        self._history: list[Defined] = []

    @property
    def held(self) -> dict[str, Defined]:
        return self.shared | self._own

    def follow_use(self, use: DefinitionUse) -> None:
        if use.how == "withdrawn":
            self._own.pop(use.definition.name, None)
        else:
            self._hold(use.definition)

    def follow_magic(self, magic: Magic, cell: Cell) -> Defined | None:
        """Return the version that it puts in force, if any. Raise if that cannot be known."""
        words = magic.line.split(maxsplit=2)
        if magic.name != "context" or magic.indent or len(words) < 3 or words[0].lower() != "rules":
            return None
        verb, rest, rules = words[1].lower(), words[2].strip(), self._saved.view.rules
        numbered = {str(x.number): x.name for x in rules.added if isinstance(x, Defined)}
        name = numbered.get(rest.removeprefix("#"), rest)
        if verb in ("define", "exclude") and not cell.is_private:
            with suppress(CtxError):  # It failed in the notebook too.
                return self._hold(self._completed(rest, verb == "exclude"))
        elif verb == "drop":
            self._own.pop(name, None)
        elif verb == "back" and (cell.succeeded or not cell.has_run):
            had = [x for x in [self.shared.get(name), *self._history] if x and x.name == name]
            if earlier := [x for x in had if x.version != had[-1].version]:
                return self._hold(earlier[-1])
            if not rules.versions(name):
                raise CtxError(
                    f"The notebook lacks the version that `%context rules back {rest}` went back "
                    "to. Write it out with `%context rules define`."
                )
        return None

    def as_run(self, cell: Cell) -> dict[str, Defined]:
        """Return the versions that held when the cell last ran, if the journal has that run."""
        traces = self._saved.view.traces
        runs = (at for at, trace in enumerate(traces) if cell.key and trace.cell == cell.key)
        return self._bound_by(traces[: max(runs, default=0)])

    @cached_property
    def last_bound(self) -> dict[str, Defined]:
        """The journal hears of a run only at the next magic, so one that it lacks had these."""
        return self._bound_by(self._saved.view.traces)

    def _bound_by(self, traces: list[Traced]) -> dict[str, Defined]:
        return {x.name: x for trace in traces for x in self._saved.view.rules.bound_by(trace)}

    def _completed(self, line: str, excludes: bool) -> Defined:
        """A name that was a column when this was defined stays one, whatever is shared since."""
        draft = definitions.from_line(line, excludes, self.held)
        known = [*self._saved.view.rules.versions(draft.name), self.shared.get(draft.name)]
        if same := next((x for x in known if x and x.version == draft.version), None):
            return replace(draft, builds_on=same.builds_on)
        return definitions.completed(draft, self.held)

    def _hold(self, definition: Defined) -> Defined:
        self._own[definition.name] = definition
        self._history.append(definition)
        return definition
