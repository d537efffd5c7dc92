"""Take every trace of a run or a turn out of the records, keeping their positions."""

from dataclasses import dataclass, replace

from ctx_kernel.journal import records as r

ERASED = "[erased by the user]"


@dataclass(frozen=True)
class Turn:
    id: str
    cell: str
    start: int
    end: int


def unerased_turns(records: list[r.Record]) -> list[Turn]:
    starts = [(at, x.cell) for at, x in enumerate(records) if isinstance(x, r.TurnStarted)]
    ends = [*(at for at, _ in starts), len(records)][1:]
    spans = enumerate(zip(starts, ends, strict=True), 1)
    turns = (Turn(f"turn-{number}", cell, start, end) for number, ((start, cell), end) in spans)
    erased = {record.run for record in records if isinstance(record, r.Erased)}
    return [turn for turn in turns if turn.id not in erased]


def without_turn(records: list[r.Record], turn: Turn) -> list[r.Record]:
    own = records[turn.start : turn.end]
    replies = (record for record in own if isinstance(record, r.Replied) and not record.staged)
    calls = {block.get("id") for reply in replies for block in reply.blocks}

    def scrubbed(position: int, record: r.Record) -> r.Record:
        later, inside = position >= turn.start, turn.start <= position < turn.end
        match record:
            case r.Prompted() if inside:
                return r.Prompted(ERASED)
            case r.Replied(staged=False) | r.Discarded() | r.StateNotice(known=True) if inside:
                return r.Erased(turn.id)
            case r.Answered() if record.call in calls:
                return r.Erased(turn.id)
            case r.Replied() if later:
                return replace(record, blocks=_without_thinking(record.blocks))
            case r.Recorded() if record.cell == turn.cell:
                return r.Recorded(record.cell, record.ask, record.id)
            case r.Noted() | r.ScratchpadEntry() | r.Compacted() if later:
                return r.Erased(turn.id)
        return record

    return [*map(scrubbed, range(len(records)), records), r.Erased(turn.id)]


def without_run(records: list[r.Record], run: str) -> list[r.Record]:
    """What the model wrote about the run in its own words stays."""
    start, ran = next(
        (position, record)
        for position, record in enumerate(records)
        if isinstance(record, r.Ran) and record.id == run
    )
    # The agent's code is also in the call that ran it, and in the recording of its turn.
    answers = (x for x in records[start:] if isinstance(x, r.Answered) and run in x.runs)
    recordings = {x.id for x in records if isinstance(x, r.Recorded) and run in _steps_of(x)}
    tasks = {x.id for x in records if isinstance(x, r.Delegated) and x.run == run}
    by_agent = ran.origin in ("agent", "tool") and not tasks  # a task may end long after its call
    call = next((answer.call for answer in answers), None) if by_agent else None

    def scrubbed(position: int, record: r.Record) -> r.Record:
        later = position >= start
        match record:
            case r.Replied():
                blocks = [
                    {**block, "input": {"code": ERASED}}
                    if call and block.get("id") == call
                    else block
                    for block in (_without_thinking(record.blocks) if later else record.blocks)
                ]
                return replace(record, blocks=blocks)
            case r.Answered() if run in record.runs:
                return r.Answered(record.call, [{"type": "text", "text": f"{run}: {ERASED}"}])
            case r.Notice() if run in record.runs:
                return r.Notice(record.topic, f"A notice about {run}: {ERASED}")
            case r.Recorded() if record.id in recordings:
                return r.Recorded(record.cell, record.ask, record.id)
            case r.Delegated() if record.id in tasks:
                return replace(record, text=ERASED, problem="")
            case r.StateNotice(topic="agents") if tasks:
                return replace(record, text="")
            case r.VariablesNotice() if later and record.changes.keys() & ran.binds:
                return r.Erased(run)
            case r.Ran(id=named) | r.Pinned(run=named) if named == run:
                return _tombstone(record, run)
            case r.Noted() | r.ScratchpadEntry() | r.Compacted() if later:
                return r.Erased(run)
        return record

    return [*map(scrubbed, range(len(records)), records), r.Erased(run)]


def tasks_touched_by(records: list[r.Record], run: r.Ran) -> set[str]:
    """Sub-agents whose journals hold the run itself, or describe a variable that it bound."""
    start = records.index(run)
    earlier = {record.id for record in records[:start] if isinstance(record, r.Delegated)}

    def saw_its_variables(task: r.Delegated) -> bool:
        copied = task.variables if task.background or task.isolation else run.binds
        return task.id not in earlier and not set(copied).isdisjoint(run.binds)

    tasks = (record for record in records[start:] if isinstance(record, r.Delegated))
    return {task.id for task in tasks if task.run == run.id or saw_its_variables(task)}


def _without_thinking(blocks: list[r.Block]) -> list[r.Block]:
    return [block for block in blocks if "thinking" not in block["type"]]


def _steps_of(record: r.Recorded) -> list[str | None]:
    return [record.runs.get(step["run"]) for step in record.recording.get("steps", [])]


def _tombstone(record: r.Record, run: str) -> r.Record:
    if not isinstance(record, r.Ran):
        return r.Erased(run)
    # The id stays taken, and the cell stays known so that its saved copy is not read back in.
    return replace(record, output_digest="", length=0, gist=ERASED, images=[], defines=[], error="")
