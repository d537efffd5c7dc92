"""Tell an outside agent what our own model would have in view.

We cannot see what is in its context, and its user may have cleared that. So each turn begins with
the whole state, as after a compaction. Only the outputs of cells are not sent twice.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from ctx_kernel.context import persist, restore
from ctx_kernel.context.items import AssistantMessage, Item, UserMessage, notice, text_blocks
from ctx_kernel.journal.records import Block
from ctx_kernel.session.session import Session

_OPENING = "This is how the notebook stands. search_history and read_output reach the rest."
_EVENTS = ("restart", "rewind", "rule withdrawn")  # The state does not show that these happened.
_FOR_OUR_MODEL = ("agents", "functions", "mcp", "skills", "web search")  # tools that it lacks
_MOST_LISTED = 40


@dataclass(eq=False)
class Visitor:
    """One outside agent, and what it has been told of one session."""

    name: str
    position: int = 0  # It has heard of what was recorded before this position.
    runs: set[str] = field(default_factory=set)  # the runs of cells that it has been shown
    ended_by: str = ""  # what ended its turn, until it has been told


def at_start(session: Session, visitor: Visitor, start: int, live: dict[str, str]) -> list[Block]:
    """`start` is the position at which the turn began, and `live` describes the variables."""
    view = session.view
    limit = view.profile.budget
    state = view.after(
        restore.compacted(view, session.meter, "fallback", "", [], live, limit, _OPENING)
    )
    events = [x for x in view.since(visitor.position or start) if _topic(x) in _EVENTS]
    own = [x for x in view.since(start) if _topic(x) == "turn" or _is_attachment(x)]
    items = [*events, *(x for x in state.items if _topic(x) not in _FOR_OUR_MODEL)]
    return [
        *_contents([*items, *_memories(session)]),
        *_new_cells(session, visitor),
        *_contents(own),
    ]


def news(session: Session, visitor: Visitor, before: int) -> list[Block]:
    """Tell what has happened since the agent's last result, up to the position `before`."""
    items = [x for x in session.view.since(visitor.position) if x.position < before]
    return [*_new_cells(session, visitor), *_contents(items)]


def result(session: Session, call: int) -> list[Block]:
    """Read a call's result from the view, which has been masked and follows erasures."""
    # The agent needs no news of a definition that its own call has made.
    return list(_contents([x for x in session.view.since(call) if _topic(x) != "rule added"]))


def record_sent(session: Session, visitor: Visitor, content: list[Block]) -> int:
    """Keep what leaves, so that `%context sent` shows it. Return the record's position."""
    body = {"model": visitor.name, "messages": [{"role": "user", "content": content}]}
    return session.record_sent("outside", body, time.time())


def _new_cells(session: Session, visitor: Visitor) -> list[Block]:
    """Present the newest of the cells that the agent has not seen, and list the others."""
    view, room = session.view, session.sizes.backlog
    latest = set(view.latest_run.values()) - view.outdated.keys() - visitor.runs
    unseen = [run for run in view.runs.values() if run.id in latest and not run.erased]
    visitor.runs |= latest
    shown: list[Block] = []
    while unseen:
        content = session.present(unseen[-1], persist.heading(unseen[-1]))
        if (room := room - session.meter.content(view, content)) < 0 and shown:
            break
        shown = content + shown
        unseen.pop()
    lines = ["The user's cells that are new to you follow, with their outputs."]
    if unseen:
        lines += [f"{run.id}: {run.gist}" for run in unseen[-_MOST_LISTED:]]
        lines.append("There is no room for those listed here or older ones. read_output has them.")
    return shown and text_blocks(notice("\n".join(lines))) + shown


def _memories(session: Session) -> list[Item]:
    """Recall passes over what is in our view already, so earlier recalls are sent too."""
    view, room, recalled = session.view, session.sizes.backlog // 2, list[Item]()
    for item in reversed(view.items):
        if isinstance(item, UserMessage) and item.memories:
            room -= session.meter.content(view, item.content)
            if room < 0 and item.turn < view.turn:
                break
            recalled.insert(0, item)
    return recalled


def _contents(items: list[Item]) -> Iterator[Block]:
    for item in items:
        if isinstance(item, AssistantMessage):
            yield from (block for result in item.results for block in result.content)
        elif item.topic == "prompt":
            yield from text_blocks(notice("The user says:")) + item.content
        else:
            yield from item.content


def _topic(item: Item) -> str:
    return item.topic if isinstance(item, UserMessage) else ""


def _is_attachment(item: Item) -> bool:
    results = item.results if isinstance(item, AssistantMessage) else []
    return any(result.call.startswith("attached_") for result in results)
