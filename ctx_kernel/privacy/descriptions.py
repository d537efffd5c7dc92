"""Find what we have told the model about the variables that came from some runs.

A table that was read from a file is in neither the source nor the output of its cell. So its
profile, its columns and the values taken from it can only be found by its lineage.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

from ctx_kernel.journal import records as r
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.privacy.guesses import shown_in_file
from ctx_kernel.privacy.origins import Origins
from ctx_kernel.python.derivation import ANYTHING
from ctx_kernel.session.session import Session


@dataclass
class Descriptions:
    profiles: list[r.Ran] = field(default_factory=list)
    outputs: dict[str, list[str]] = field(default_factory=dict)  # what open cells showed, by run
    texts: list[str] = field(default_factory=list)  # lines about variables and their changes
    positions: set[int] = field(default_factory=set)  # of the records that hold `texts`

    def taken_from(self, records: list[r.Record]) -> list[r.Record]:
        return [_without(x) if at in self.positions else x for at, x in enumerate(records)]

    def unallowed(self, session: Session, notebook: Notebook) -> Iterator[r.Ran]:
        """Yield, marked as withheld, the runs that were stored before their data was private."""
        saved = shown_in_file(notebook)
        for run in session.view.runs.values():
            is_saved_cell = run.origin == "saved" and not run.part
            shows = saved.get(run.cell, []) if is_saved_cell else self.outputs.get(run.id, [])
            if set(shows) - set(run.shows) and run.length > run.output_start and not run.withheld:
                yield replace(run, shows=shows, withheld=True)


def of_hidden_variables(
    records: list[r.Record], origins_in: Callable[[str], Origins]
) -> Descriptions:
    """`origins_in` gives the rule for a kernel, as it stands before that kernel's first trace."""
    found, derived = Descriptions(), frozenset[str]()
    deriving: set[str] = set()  # the runs that wrote such a variable
    kernels: dict[str, Origins] = {}
    cells_run: r.Ran | None = None  # the latest run, if a cell's. Its trace comes next.
    for position, record in enumerate(records):
        if isinstance(record, r.Traced | r.Ran):
            if record.kernel_id not in kernels:
                kernels[record.kernel_id] = origins_in(record.kernel_id)
            origins = kernels[record.kernel_id]
            if isinstance(record, r.Ran):
                cells_run = record if record.origin == "user" else None
            else:
                if cells_run and cells_run.cell == record.cell:
                    found.outputs[cells_run.id], cells_run = origins.shown_by(record), None
                if origins.take(record):
                    deriving.add(record.run)
            derived = origins.hidden
        match record:
            case r.Ran() if record.inspects in derived and not record.erased:
                found.profiles.append(record)
            case r.Ran() if record.inspects == ANYTHING and not record.erased:
                if derived or record.origin == "saved":
                    found.profiles.append(record)
            case r.VariablesNotice() if names := derived & record.changes.keys():
                found.texts += [record.changes[name] or "" for name in names]
                found.positions.add(position)
            case r.StateNotice(topic="schemas") | r.Notice(topic="schemas") if derived:
                lines = record.text.splitlines()
                if own := [x for x in lines if x.partition(" › ")[0] in derived]:
                    found.texts += own
                    found.positions.add(position)
            case r.Answered() if record.changes and deriving.intersection(record.runs):
                found.texts.append(record.changes)
                found.positions.add(position)
    return found


def reading(session: Session, files: set[str]) -> Iterator[r.Ran]:
    """Yield the runs of the file tools that brought in lines of these files."""
    for run in session.view.runs.values() if files else ():
        if run.origin == "tool" and not run.erased:
            text = session.store.excerpt(run.id, run.output_start)
            tool, _, given = text.source.partition(" ")
            if (
                tool == "read_file"
                and any(f'{x}{name}"' in given for name in files for x in '"/\\')
            ) or (tool == "grep" and any(_is_hit(x, text.head + text.tail) for x in files)):
                yield run


def _is_hit(file: str, hits: str) -> bool:
    return bool(re.search(rf"(?m)(?:^|[/\\]){re.escape(file)}:\d", hits))


def _without(record: r.Record) -> r.Record:
    if isinstance(record, r.Answered):
        rest = [block for block in record.content if block.get("text") != record.changes]
        return replace(record, content=rest, changes="")
    return r.Erased("")
