"""The definitions that each answer used, and the instructions and memories that it was given."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ctx_kernel.context import rewinding
from ctx_kernel.context.definitions import meaning
from ctx_kernel.context.items import text_of
from ctx_kernel.context.view import View
from ctx_kernel.export.definitions import words_of
from ctx_kernel.journal import records as r
from ctx_kernel.journal.turns import turns_in
from ctx_kernel.plugins.definitions import files, sharing
from ctx_kernel.plugins.findings.saved import SavedNotebook
from ctx_kernel.recordings.definitions import uses_in
from ctx_kernel.recordings.recording import Recording
from memdir import Memory, MemoryDir
from memdir.masking import mask
from memdir.text import one_line, shorten

_SURELY_GIVEN_CHARS = 300  # the model may have had only the start of a long memory


@dataclass(frozen=True)
class Definition:
    text: str
    origin: str
    warnings: tuple[str, ...] = ()

    @property
    def doubts(self) -> list[str]:
        """The warnings, as they stand beside an answer."""
        name = shorten(one_line(self.text.partition("\n\n")[0]), 60).rstrip(".")
        return [f"It was given the definition “{name}”. {warning}" for warning in self.warnings]


_FORGOTTEN = Definition(
    "A definition that can no longer be shown.",
    "Team memory",
    ("It has been forgotten, replaced or made private since.",),
)


def definitions(
    notebook: SavedNotebook, recordings: list[Recording]
) -> dict[Definition, list[str]]:
    """Map each instruction and memory to the ids of the recordings that were made under it."""
    store = notebook.memory
    shared = {memory.id: memory for memory in store.memories() if not memory.private}
    used = (x for x in notebook.records if isinstance(x, r.Remembered) and not x.private)
    forgotten = {record.memory for record in used} - shared.keys()
    applied: dict[Definition, list[str]] = {}
    team = sharing.settled(store)
    for each in recordings:
        for use in (x for x in uses_in(each) if x.how in ("made", "used")):
            applied.setdefault(_as_code(notebook, use.definition, team), []).append(each.id)
    unseen = {x.id: x for x in recordings}
    for recording, view, date in _views(notebook.records, list(unseen)):
        del unseen[recording]
        given = {name: text_of(part.content) for part in view.parts() for name in part.memories}
        names = [
            x for x in sorted(given.keys() & shared.keys()) if not files.written_in(shared[x].body)
        ]
        memories = [_remembered(store, shared[name], given[name], date) for name in names]
        if given.keys() & forgotten:
            memories.append(_FORGOTTEN)
        for definition in (*_instructions(notebook, view.turn), *memories):
            applied.setdefault(definition, []).append(recording)
    by_key = {memory.key: memory for memory in shared.values()}
    for each in unseen.values():  # A clone has no journal, so only the dates can be compared.
        for memory in map(by_key.get, each.memories):
            if memory and files.written_in(memory.body):
                continue
            found = memory and _remembered(store, memory, None, each.date)
            applied.setdefault(found or _FORGOTTEN, []).append(each.id)
    return applied


def _views(records: list[r.Record], recordings: list[str]) -> Iterator[tuple[str, View, str]]:
    """Yield each recording's id, view and date. The one view is reused, so read it at once."""
    view, waiting = View.of([]), set(recordings)
    for record in rewinding.in_effect(records):
        view.apply(record)
        if isinstance(record, r.Recorded) and record.id in waiting and record.recording:
            waiting.remove(record.id)
            if record.turn:
                yield record.id, view, record.recording["date"]


def _instructions(notebook: SavedNotebook, turn: int) -> Iterator[Definition]:
    """Use today's list, since a prompt is read for instructions only after its turn."""
    rules = notebook.view.rules
    # A change by hand comes after the turn that it names.
    earlier = tuple(x for x in rules.changes if x.turn + x.by_hand <= turn)
    cells = [each.cell for each in turns_in(notebook.records)]
    private = {cell.key for cell in notebook.cells if cell.is_private and cell.key}
    for rule in replace(rules, changes=earlier).in_force:
        is_private = (rule.cell if rule.by_hand else cells[rule.turn - 1]) in private
        if not (is_private or isinstance(rule, r.Defined)):
            yield Definition(rule.text, "Standing instruction")


def _as_code(notebook: SavedNotebook, used: r.Defined, team: dict[str, r.Defined]) -> Definition:
    same = [x for x in notebook.view.rules.versions(used.name) if x.version == used.version]
    now = team.get(used.name, used)
    is_shared = used.name in team and now.version == used.version
    is_reviewed = is_shared or any(each.reviewed for each in [used, *same])
    origin = "Team definition" if is_shared else "Definition"
    code = notebook.screen.models_code(used.code)
    text = files.as_markdown(replace(used, text=words_of(used, notebook), code=code))
    warnings = (
        ()
        if now.version == used.version
        else (f"The team's {used.name} is different: {meaning(now)}.",)
    )
    return Definition(text, origin + ", which nobody has reviewed" * (not is_reviewed), warnings)


def _remembered(
    store: MemoryDir, memory: Memory, given: str | None, answered_on: str
) -> Definition:
    warnings = [f"It may be out of date: {reason}" for reason in store.stale(memory)]
    text = mask(memory.body.strip())
    # An edit by hand leaves the date as it was.
    is_changed = given is not None and (
        text[:_SURELY_GIVEN_CHARS] not in given
        or (text in given and not re.search(rf"\n\s*{re.escape(text)}\s*</memory>", given))
    )
    if any(memory in each.memories for each in store.disputes()):
        warnings.append("It is unsettled: the team has more than one version of it.")
    if memory.versions:
        text, is_changed = "Either: " + "\n\nOr: ".join(map(mask, memory.versions)), False
    writer, date = store.credit(memory)
    if is_changed or str(memory.date or "") > answered_on:
        warnings.append("It has been changed since, and this is its new wording.")
    by = f", by {writer}" if writer else ""
    on = f", {date}" if date else ""
    return Definition(text, f"Team memory{by}{on}", tuple(warnings))
