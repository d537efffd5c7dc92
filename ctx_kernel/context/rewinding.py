"""Apply undos and rewinds to a journal's records, before they are folded into a view."""

from collections.abc import Iterator, Sequence

from ctx_kernel.journal import records as r
from ctx_kernel.journal.turns import turns_in

# A rewind keeps the records of the notebook, the model's settings, and the count of turns.
# A change to the rules is recorded after its turn, so `Rules` leaves it out by its turn instead.
_OUTLAST_A_REWIND = (
    r.Profile
    | r.SystemPrompt
    | r.TurnStarted
    | r.Ran
    | r.Traced
    | r.CellsDeleted
    | r.Pinned
    | r.Unpinned
    | r.RuleChange
    | r.PromptsRead
    | r.Rewound
)


def in_effect(records: Sequence[r.Record]) -> Iterator[r.Record]:
    """Yield the records, with a placeholder for each cancelled one so that positions stay."""
    undone = {record.rewrite for record in records if isinstance(record, r.Undone)}
    turns = turns_in(records)
    rewound, rewound_runs = set[int](), set[str]()
    for position, record in enumerate(records):
        if isinstance(record, r.Rewound) and position not in undone:
            rewound.update(range(turns[record.first_turn - 1].start, position))
            rewound_runs.update(record.runs)
    for position, record in enumerate(records):
        # Notes may have been under way, and be recorded after the rewind.
        covers = record.through - 1 if isinstance(record, r.Noted) else position
        if position in undone:
            yield r.ThinkingDropped()
        elif covers in rewound and not _outlasts(record, rewound_runs):
            yield r.Record()
        else:
            yield record


def _outlasts(record: r.Record, rewound_runs: set[str]) -> bool:
    match record:
        case r.Notice(topic="restart"):
            return True
        case r.Notice(topic="task"):  # Keep the report of a task that an earlier cell launched.
            return rewound_runs.isdisjoint(record.runs)
    return isinstance(record, _OUTLAST_A_REWIND)
