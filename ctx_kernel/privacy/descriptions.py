"""Find what we have told the model about the variables that came from some runs.

A table that was read from a file is in neither the source nor the output of its cell. So its
profile, its columns and the values taken from it can only be found by its lineage.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ctx_kernel.journal import records as r
from ctx_kernel.privacy.origins import Origins
from ctx_kernel.python.derivation import ANYTHING


@dataclass
class Descriptions:
    profiles: list[r.Ran] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # lines about variables and their changes
    positions: set[int] = field(default_factory=set)  # of the records that hold `texts`

    def taken_from(self, records: list[r.Record]) -> list[r.Record]:
        return [_without(x) if at in self.positions else x for at, x in enumerate(records)]


def of_hidden_variables(
    records: list[r.Record], origins_in: Callable[[str], Origins]
) -> Descriptions:
    """`origins_in` gives the rule for a kernel, as it stands before that kernel's first trace."""
    found, derived = Descriptions(), frozenset[str]()
    deriving: set[str] = set()  # the runs that wrote such a variable
    kernels: dict[str, Origins] = {}
    for position, record in enumerate(records):
        if isinstance(record, r.Traced | r.Ran):
            if record.kernel_id not in kernels:
                kernels[record.kernel_id] = origins_in(record.kernel_id)
            origins = kernels[record.kernel_id]
            if isinstance(record, r.Traced) and origins.take(record):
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
            case r.Answered() if record.changes and deriving.intersection(record.runs):
                found.texts.append(record.changes)
                found.positions.add(position)
    return found


def _without(record: r.Record) -> r.Record:
    if isinstance(record, r.Answered):
        rest = [block for block in record.content if block.get("text") != record.changes]
        return replace(record, content=rest, changes="")
    return r.Erased("")
