"""How memories are put to a model: masked, dated, and unable to pass for anything but notes."""

import datetime
import re
from collections import Counter

from ctx_kernel.agent.session import Session
from ctx_kernel.journal.digest import digest
from memdir import Memory, MemoryDir
from memdir.masking import mask
from memdir.text import shorten

_OUR_TAGS = re.compile(r"<(?=\s*/?\s*(?:memory|index|notebook|user|agent|saved)\b)", re.IGNORECASE)
_MOST_CHARS_A_TOKEN = 8


def inert(session: Session, text: str) -> str:
    """People write memories by hand too, so nothing on disk is known to be masked."""
    return _OUR_TAGS.sub("&lt;", mask(session.gate.mask(text)))


def age(memory: Memory) -> str:
    """By its own date, since a clone resets the file's."""
    if memory.date is None:
        return "undated"
    days = (datetime.date.today() - memory.date).days
    return "today" if days < 1 else "yesterday" if days == 1 else f"{days} days ago"


def byline(memory: Memory) -> str:
    authors = ", ".join(filter(None, (memory.author, *memory.editors))) or "an unknown author"
    reach = "private" if memory.private else "shared"
    return f"{memory.type}, {reach}, by {authors}, {age(memory)}"


def entry(session: Session, memory: Memory) -> str:
    """One line of a list."""
    about = shorten(inert(session, f"{memory.name}: {memory.description}"), 240)
    return f"- {inert(session, memory.id)} — {about}"


def unambiguous(memories: list[Memory]) -> list[Memory]:
    """Models name memories by id, which files in two subfolders may share."""
    counts = Counter(memory.id for memory in memories)
    return [memory for memory in memories if counts[memory.id] == 1]


class MemoryText:
    """A memory as a model reads it."""

    def __init__(self, session: Session, store: MemoryDir, memory: Memory) -> None:
        self._session, self.memory, self.stale = session, memory, store.stale(memory)
        self.version = digest(f"{memory.source}{self.stale}")[:6]  # it changes on going stale too

    def text(self, tokens: int | None = None, offset: int = 0) -> str:
        session, memory = self._session, self.memory
        head = shorten(inert(session, f"{memory.name} ({byline(memory)})"), 300)
        warnings = [inert(session, f"May be out of date: {warning}") for warning in self.stale]
        body = inert(session, memory.body)[offset:]
        if tokens is not None:
            kept = session.meter.cut(session.view, body[: tokens * _MOST_CHARS_A_TOKEN], tokens)
            if kept != body:
                body = f"{kept}\n[Cut. memory_read goes on from offset {offset + len(kept)}.]"
        opening = f'<memory id="{inert(session, memory.id)}" version="{self.version}">'
        return "\n".join([opening, head, *warnings, body, "</memory>"])
