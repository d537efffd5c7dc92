"""How memories are put to a model: masked, dated, and unable to pass for anything but notes."""

import datetime
import re
from collections import Counter
from collections.abc import Iterable
from typing import Self

from ctx_kernel.digest import digest
from ctx_kernel.session.session import Session
from memdir import Memory, MemoryDir
from memdir.disputes import Dispute
from memdir.masking import mask
from memdir.memory import RANDOM_SUFFIX
from memdir.text import shorten, slug

_OUR_TAGS = re.compile(
    r"<(?=\s*/?\s*(?:memory|finding|index|notebook|user|agent|saved)\b)", re.IGNORECASE
)
_MOST_CHARS_A_TOKEN = 8
UNSETTLED = "Unsettled: "


def inert(session: Session, text: str) -> str:
    """Mask secrets and escape our tags. People also write memories by hand, with no masking."""
    return _OUR_TAGS.sub("&lt;", mask(session.mask(text)))


def age(date: datetime.date | None) -> str:
    if date is None:
        return "undated"
    days = (datetime.date.today() - date).days
    return "today" if days < 1 else "yesterday" if days == 1 else f"{days} days ago"


def byline(store: MemoryDir, memory: Memory) -> str:
    writer, date = store.credit(memory)
    by = f"by {writer or 'an unknown author'}, {age(date)}"
    first = f", correcting {memory.author}" if memory.author not in ("", writer) else ""
    return f"{memory.type}, {'private' if memory.private else 'shared'}, {by}{first}"


def label(memory: Memory) -> str:
    """Return the memory's id, or its key if an id such as `vat-is-19-percent` no longer holds."""
    words = RANDOM_SUFFIX.sub("", memory.id)
    is_true = memory.foreign or slug(memory.name).startswith(words)
    return memory.id if is_true or slug(memory.body[:200]).startswith(words) else memory.key


def labelled(memories: Iterable[Memory]) -> dict[str, Memory]:
    """Map each name that a model may use, an id or a label, to its memory."""
    return {name: memory for memory in memories for name in (memory.id, label(memory))}


def disputes_over_texts(store: MemoryDir) -> list[Dispute]:
    """List the disputes that a model should know of. One over details leaves the text in force."""
    return [dispute for dispute in store.disputes() if dispute.kind != "details"]


def unsettled(dispute: Dispute) -> str:
    return f"{UNSETTLED}{dispute.worded(label)} Rely on no side, and ask the user which holds."


def entry(session: Session, memory: Memory) -> str:
    """Describe a memory in one line of a list."""
    about = shorten(inert(session, f"{memory.name}: {memory.description}"), 240)
    return f"- {inert(session, label(memory))} — {about}"


def unambiguous(memories: list[Memory]) -> list[Memory]:
    """Drop memories that share an id across subfolders, since models name memories by id."""
    counts = Counter(memory.id for memory in memories)
    return [memory for memory in memories if counts[memory.id] == 1]


class MemoryText:
    """A memory as a model reads it."""

    @classmethod
    def each(cls, session: Session, store: MemoryDir, memories: Iterable[Memory]) -> list[Self]:
        disputes = disputes_over_texts(store)  # This reads every file, so it is done once.
        return [cls(session, store, memory, disputes) for memory in memories]

    def __init__(
        self, session: Session, store: MemoryDir, memory: Memory, disputes: list[Dispute]
    ) -> None:
        self._session, self._store = session, store
        self.memory, self.stale = memory, store.stale(memory)
        # A shared memory's text must name no private memory, since it goes where those may not.
        self._unsettled = [
            unsettled(dispute)
            for dispute in disputes
            if memory in dispute.memories
            and (memory.private or not any(each.private for each in dispute.memories))
        ]
        self._whole = digest(f"{memory.source}{self.stale}{self._unsettled or ''}")[:6]
        self._words = digest(memory.body)[:6]
        self.version = f"{self._whole} {self._words}"

    def is_current(self, version: str) -> bool:
        """Whether that version had the same text, details and warnings as this one."""
        return self._whole in version.split()

    def has_same_words(self, version: str) -> bool:
        return self.is_current(version) or self._words in version.split()

    def text(self, tokens: int | None = None, offset: int = 0) -> str:
        session, memory = self._session, self.memory
        head = shorten(inert(session, f"{memory.name} ({byline(self._store, memory)})"), 300)
        warnings = [inert(session, f"May be out of date: {warning}") for warning in self.stale]
        warnings += [inert(session, line) for line in self._unsettled]
        versions = (f"Version {n}:\n{text}" for n, text in enumerate(memory.versions, 1))
        body = inert(session, "\n".join(versions) or memory.body)[offset:]
        if tokens is not None:
            kept = session.meter.cut(session.view, body[: tokens * _MOST_CHARS_A_TOKEN], tokens)
            if kept != body:
                body = f"{kept}\n[Cut. memory_read goes on from offset {offset + len(kept)}.]"
        opening = f'<memory id="{inert(session, label(memory))}" version="{self._whole}">'
        return "\n".join([opening, head, *warnings, body, "</memory>"])
