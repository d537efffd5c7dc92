"""Take every trace of a run or a turn out of the records, keeping their positions."""

from dataclasses import replace

from ctx_kernel.journal import records as r
from ctx_kernel.journal.records import ERASED
from ctx_kernel.journal.texts import without_thinking
from ctx_kernel.journal.turns import TurnSpan, turns_in

_ON_SOURCES = ("stale", "out of date", "changed sources", "remote sources", "database writes")


def unerased_turns(records: list[r.Record]) -> list[TurnSpan]:
    """Return the turns that have content. A turn that was erased as it ran may have gone on."""
    return [turn for turn in turns_in(records) if any(map(_is_content, turn.of(records)))]


def without_turn(records: list[r.Record], turn: TurnSpan) -> list[r.Record]:
    own = turn.of(records)
    replies = (record for record in own if isinstance(record, r.Replied) and not record.staged)
    calls = {block.get("id") for reply in replies for block in reply.blocks}

    def scrubbed(position: int, record: r.Record) -> r.Record:
        inside = turn.start <= position < turn.end
        match record:
            case r.Prompted() if inside:
                return r.Prompted(ERASED)
            case r.RuleAdded(by_hand=False) if record.turn == turn.number:
                return _without_words(record)
            case r.Defined() if record.said_in == turn.number:
                return _without_words(record)
            case r.Replied(staged=False) | r.Discarded() | r.StateNotice(known=True) if inside:
                return r.Erased(turn.id)
            case r.ScratchpadEntry() | r.Notice(topic="nudge" | "sent back") if inside:
                return r.Erased(turn.id)
            case r.Answered() if record.call in calls:
                return r.Erased(turn.id)
            case r.Recorded() if record.cell == turn.cell:
                return r.Recorded(record.cell, record.ask, record.id)
        return record

    return list(map(scrubbed, range(len(records)), records))


def without_rules(records: list[r.Record], rules: list[r.RuleAdded]) -> list[r.Record]:
    """Erase the rules' text, and keep their numbers taken."""
    return [_without_words(x) if isinstance(x, r.RuleAdded) and x in rules else x for x in records]


def _without_words(rule: r.RuleAdded) -> r.RuleAdded:
    return type(rule)(rule.number, rule.turn, rule.by_hand, ERASED, rule.cell)


def without_tasks(records: list[r.Record], tasks: list[r.Delegated]) -> list[r.Record]:
    ids, cells = {task.id for task in tasks}, {task.cell for task in tasks}

    def scrubbed(record: r.Record) -> r.Record:
        match record:
            case r.Delegated() if record.id in ids:
                return replace(record, text=ERASED, problem="")
            case r.StateNotice(topic="agents") if ids:
                return replace(record, text="")
            case r.Recorded() if record.cell in cells:
                return r.Recorded(record.cell, record.ask, record.id)
        return record

    return list(map(scrubbed, records))


def without_run(records: list[r.Record], ran: r.Ran) -> list[r.Record]:
    """Erase a run. Where the model's words quote it, they stay for a `Redaction` to find."""
    run = ran.id
    start = next(at for at, x in enumerate(records) if isinstance(x, r.Ran) and x.id == run)
    # The agent's code is also in the call that ran it, and in the recording of its turn.
    answers = (x for x in records[start:] if isinstance(x, r.Answered) and run in x.runs)
    recordings = {x.id for x in records if isinstance(x, r.Recorded) and run in x.step_runs}
    tasks = [replace(x, cell="") for x in records if isinstance(x, r.Delegated) and x.run == run]
    by_agent = ran.origin in ("agent", "tool") and not tasks  # a task may end long after its call
    call = next((answer.call for answer in answers), None) if by_agent else None
    names_files = any(isinstance(x, r.Traced) and x.run == run and x.accesses for x in records)

    def scrubbed(position: int, record: r.Record) -> r.Record:
        match record:
            case r.Replied() if call:
                erased = {"input": {"code": ERASED}}
                blocks = [x | erased if x.get("id") == call else x for x in record.blocks]
                return replace(record, blocks=blocks)
            case r.Answered() if run in record.runs:
                return r.Answered(record.call, [{"type": "text", "text": f"{run}: {ERASED}"}])
            case r.Notice() if run in record.runs:
                return r.Notice(record.topic, f"A notice about {run}: {ERASED}")
            case r.Recorded() if record.id in recordings:
                return r.Recorded(record.cell, record.ask, record.id)
            case r.VariablesNotice() if position >= start and record.changes.keys() & ran.binds:
                return r.Erased(run)
            case r.Traced() if record.run == run:
                accesses = [x.unnamed() for x in record.accesses]
                return replace(record, statements={}, lacks=[], accesses=accesses)
            case r.StateNotice() if (
                record.topic in _ON_SOURCES and names_files and position >= start
            ):
                return r.Erased(run)
            case r.Pinned() if record.run == run:
                return r.Erased(run)
            case r.Ran() if record.id == run:
                # The id stays taken, and the cell stays known, so its saved copy is not read back.
                return replace(
                    record, output_digest="", length=0, gist=ERASED, images=[], defines=[], error=""
                )
        return record

    return without_tasks(list(map(scrubbed, range(len(records)), records)), tasks)


def without_later_thinking(records: list[r.Record], since: int) -> list[r.Record]:
    """Drop thinking from `since` on. It is encrypted, so there is no telling what it quotes."""
    later = (
        replace(x, blocks=without_thinking(x.blocks))
        if isinstance(x, r.Replied | r.Discarded)
        else x
        for x in records[since:]
    )
    return [*records[:since], *later]


def tasks_touched_by(records: list[r.Record], run: r.Ran) -> set[str]:
    """Return the sub-agents whose journals hold the run, or describe a variable that it bound."""
    start = records.index(run)
    earlier = {record.id for record in records[:start] if isinstance(record, r.Delegated)}

    def saw_its_variables(task: r.Delegated) -> bool:
        copied = task.variables if task.background or task.isolation else run.binds
        return task.id not in earlier and not set(copied).isdisjoint(run.binds)

    tasks = (record for record in records[start:] if isinstance(record, r.Delegated))
    return {task.id for task in tasks if task.run == run.id or saw_its_variables(task)}


def _is_content(record: r.Record) -> bool:
    match record:
        case r.Prompted():
            return record.text != ERASED
        case r.Ran():
            return not (record.cell or record.erased)
    return isinstance(record, r.Discarded) or (isinstance(record, r.Replied) and not record.staged)
