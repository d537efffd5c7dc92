"""Rungs 3 and 4: keep the session notes, and compact from them with no model call."""

import re

from ctx_kernel.context import flat, restore
from ctx_kernel.context.items import AssistantMessage
from ctx_kernel.context.tokens import Meter
from ctx_kernel.context.view import View
from ctx_kernel.journal.records import Compacted, Noted, Record

_LOGS = ("Errors & Corrections", "Worklog")  # These sections lose their oldest lines when full.
SECTIONS = ("Current State", "Task specification", "Files and Functions", *_LOGS)
_HEADING = re.compile(rf"^#+ *({'|'.join(SECTIONS)})\b.*$", re.MULTILINE | re.IGNORECASE)
_FEWEST_TAIL_MESSAGES = 5
_RESULT_CHARS = 1000  # Notes hold findings. The outputs themselves stay on disk.


def are_due(view: View, meter: Meter, since: int, turn_ended: bool) -> bool:
    """`since` is the journal position at which notes were last asked for."""
    sizes = view.sizes
    if not since:
        return meter.size(view) >= sizes.scaled(10_000, floor=2500)
    new = view.since(since)
    calls = sum(len(item.results) for item in new if isinstance(item, AssistantMessage))
    return (turn_ended or calls >= 3) and meter.items(view, new) >= sizes.scaled(5000, floor=1000)


def backlog(view: View, meter: Meter, records: list[Record]) -> dict[int, str]:
    """Map the position of each record that is still to be noted to its text, oldest first.

    Only the newest budget's worth is kept. The latest summary stands in for the rest.
    """
    texts: dict[int, str] = {}
    room, result_chars = view.sizes.budget, min(_RESULT_CHARS, view.sizes.inline_chars)
    for position in reversed(range(view.notes.through, len(records))):
        if not (text := flat.record_as_text(records[position], result_chars)):
            continue
        if room < 0:
            summary = view.summary.text if view.summary.through > view.notes.through else ""
            texts[position] = f"[Older steps are left out. Say so in the Worklog.]\n{summary}\n"
            break
        texts[position], room = text, room - meter.text(view, text)
    return dict(reversed(texts.items()))


def section_tokens(view: View) -> int:
    return view.sizes.summary // len(SECTIONS)


def sections_of(text: str) -> dict[str, str]:
    """Split the note-taker's reply into sections, by title."""
    _, *parts = _HEADING.split(text)
    titles = {title.lower(): title for title in SECTIONS}
    return {
        titles[t.lower()]: body.strip() for t, body in zip(parts[::2], parts[1::2], strict=True)
    }


def updated(view: View, meter: Meter, changes: dict[str, str], through: int) -> Noted:
    """Return the notes with the changed sections replaced, and each cut to its limit."""
    sections = view.notes.sections | changes

    def capped(title: str) -> str:
        text = sections.get(title, "")
        room = section_tokens(view)
        newest = restore.newest(view, meter, text.splitlines(), room) if title in _LOGS else ""
        return newest or restore.shortened(view, meter, text, room)

    kept = {title: capped(title).strip() for title in SECTIONS}
    return Noted(as_text(kept), through, kept)


def as_text(sections: dict[str, str]) -> str:
    """Leave out the section of standing instructions in older notes, as the rules replace it."""
    titles = (title for title in SECTIONS if title in sections)
    return "\n\n".join(f"# {title}\n{sections[title]}".rstrip() for title in titles)


def compaction(
    view: View, meter: Meter, live: dict[str, str], early: bool = False
) -> Compacted | None:
    """Return None if the notes are missing, predate the last summary, or leave too long a tail.

    An `early` compaction is made at a new prompt, and its tail need only cover the turn before.
    """
    if not view.notes.text or view.notes.through < view.summary.through:
        return None
    sizes, items = view.sizes, view.swept().items
    start = sum(item.position < view.notes.through for item in items)
    unnoted = items[start:]
    if (tokens := meter.items(view, unnoted)) > sizes.longest_tail:
        return None

    shortest = sizes.shortest_tail
    if early:
        shortest = max(
            shortest // 4, meter.items(view, (x for x in items if x.turn >= view.turn - 1))
        )
        if shortest > sizes.longest_tail:
            return None

    def messages() -> int:
        rounds = [item for item in items[start:] if isinstance(item, AssistantMessage)]
        ends_with_answer = rounds and not rounds[-1].results
        return 2 * len(rounds) - 1 if ends_with_answer else 2 * len(rounds)

    while start and (tokens < shortest or messages() < _FEWEST_TAIL_MESSAGES):
        tokens += meter.items(view, [items[start - 1]])
        if tokens > sizes.longest_tail:
            break
        start -= 1
    body = f"Notes on the session so far:\n\n{view.notes.text}"
    compacted = restore.compacted(view, meter, "notes", body, items[start:], live, sizes.threshold)
    return None if unnoted and compacted.keep_from > unnoted[0].position else compacted
