"""After a turn, have the side model note what is worth keeping.

It reads what the user and the agent said, and no code or outputs: those can be derived again, and
are where a stranger's text would come in. Nobody approves its writes, so they stay private unless
they are the user's own words.
"""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ctx_kernel.context import rewinding
from ctx_kernel.context.items import calls_in, text_of
from ctx_kernel.figures import worked
from ctx_kernel.journal import records as r
from ctx_kernel.journal.turns import turns_in
from ctx_kernel.model.side_jobs import Job, SideModel
from ctx_kernel.plugins.memory import writing
from ctx_kernel.plugins.memory.side import UnusableReply, ask_for_json
from ctx_kernel.plugins.memory.wording import MemoryText, entry, inert, labelled, unambiguous
from memdir import Memory, MemoryDir, MemoryDirError
from memdir.quoting import includes, tokens
from memdir.text import words

_MOST_WRITES = 5
_SHOWN_IN_FULL = 8
_QUERY_CHARS = 8000
_FIELDS = {"text": writing.WORDS, "replaces": writing.WORDS, "asked": {"type": "boolean"}}
_MEMORY = {
    "type": "object",
    "properties": {
        key: {"anyOf": [schema, {"enum": [None, ""]}]} if key != "text" else schema
        for key, schema in (writing.DETAILS | _FIELDS).items()
    },
    "required": ["text"],
}
_SCHEMA = {"type": "object", "properties": {"memories": {"type": "array", "items": _MEMORY}}}
EXTRACT = Job("extract", "Learning from your turns", "nothing is remembered unasked", 2000)


@dataclass
class _Exchange:
    """What was said in one turn."""

    turn: int
    end: int  # the position after its last record
    said: list[tuple[str, str]] = field(default_factory=list)  # Each is a speaker and a text.

    def by(self, speaker: str) -> list[str]:
        return [text for who, text in self.said if who == speaker]


@dataclass
class Extraction:
    side: SideModel
    store: MemoryDir
    cwd: Path
    shares_guesses: bool

    def run(self, end: int) -> Iterator[str]:
        """Read the turns before `end` that are still unread. Yields what to tell the user."""
        session = self.side.session
        while unread := _unread(records := session.records, end):
            room = self.side.room(EXTRACT) // 2
            texts = self.side.portion(
                EXTRACT, [self._text(each, room - 1) for each in unread], room
            )
            read = unread[: len(texts)]
            with self.store.looking_once():
                related = self.store.search(" ".join(texts)[:_QUERY_CHARS], _SHOWN_IN_FULL)
                known, shown = self._known(related, room)
            try:
                answer = ask_for_json(self.side, EXTRACT, "\n".join([known, *texts]), _SCHEMA)
            except UnusableReply as error:  # the same turns would only get the same reply
                session.record(r.Extracted(read[-1].end))
                raise UnusableReply(
                    f"Nothing was learnt from turn {read[-1].turn}. {error}"
                ) from None
            found = answer.get("memories", [])[:_MOST_WRITES]
            try:
                # Memory's lock can take a minute to get, so the session's is not held meanwhile,
                # and erasures are looked for after the wait.
                with self.store.writing() if found else nullcontext():
                    self.side.connection.gate.confirm()
                    if session.records is not records:  # the user erased something that it read
                        continue
                    news = [self._keep(given, read, shown) for given in found]
            except MemoryDirError as error:
                news = [f"Something from turn {read[-1].turn} was not remembered. {error}"]
            session.record(r.Extracted(read[-1].end))
            yield from filter(None, news)

    def _text(self, exchange: _Exchange, room: int) -> str:
        parts = (
            f"<{who}>\n{self.side.cut(inert(self.side.session, text), room // 3)}\n</{who}>"
            for who, text in exchange.said
        )
        return self.side.cut("\n".join(parts), room)

    def _known(self, related: list[Memory], room: int) -> tuple[str, dict[str, Memory]]:
        """Return the text that lists known memories, and by id those shown whole for rewriting."""
        side, session = self.side, self.side.session
        settled = (memory for memory in unambiguous(related) if not memory.version_details)
        texts = {x.memory: x.text() for x in MemoryText.each(session, self.store, settled)}
        short = [memory for memory, text in texts.items() if side.size(text) < room // 4]
        whole = side.fitting([texts[memory] for memory in short], room // 2)
        shown = short[: len(whole)]
        others = [m for m in dict.fromkeys(related + self.store.memories()) if m not in shown]
        entries = [entry(session, memory) for memory in others[: self.store.max_lines]]
        index = ["<index>", *side.fitting(entries, room // 2), "</index>"]
        return "\n".join(index + whole), labelled(shown)

    def _keep(self, given: dict[str, Any], read: list[_Exchange], shown: dict[str, Memory]) -> str:
        if any(_alike(given["text"], saved) for each in read for saved in each.by("saved")):
            return ""
        try:
            request = self._request(given, read, shown)
            if not request or request.is_retired(self.store):
                return ""
            written = request.apply(self.side.session, self.store, read[-1].turn)
        except MemoryDirError as error:
            return f"Something from turn {read[-1].turn} was not remembered. {error}"
        return writing.announcement(written) if written.change.edits else ""

    def _request(
        self, given: dict[str, Any], read: list[_Exchange], shown: dict[str, Memory]
    ) -> writing.WriteRequest | None:
        text, prompts = given["text"], (prompt for each in read for prompt in each.by("user"))
        asked = bool(given.get("asked")) and writing.quotes(text, prompts)
        # Where the user's words are published unapproved, none of the model's go with them.
        wanted = {key: given.get(key) for key in ("type", "data")} if asked else given
        details = writing.details_of(wanted, self.store, self.cwd)
        if "data" in details:
            details["data"] = [file for file in details["data"] if Path(file).exists()]
        request = writing.WriteRequest(text, details, asked, self.shares_guesses)
        if old := shown.get(given.get("replaces") or ""):
            if self.store.get(old.file).source != old.source:
                raise MemoryDirError(
                    f"The memory {old.mention} was edited meanwhile, and that stands."
                )
            is_same = tokens(text) == tokens(old.body)
            return None if is_same else replace(request, replaces=old)
        return _without_duplicate(request, self.store)


def _without_duplicate(
    request: writing.WriteRequest, store: MemoryDir
) -> writing.WriteRequest | None:
    """Drop a request that is already known, or have it replace a memory that it repeats whole.

    One that only resembles a memory is kept apart, since it may contradict that memory.
    """
    similar = [old for old in store.similar(request.text) if not old.version_details]
    if any(includes(x.body, request.text) and not (x.private and request.asked) for x in similar):
        return None
    repeated = (old for old in similar if includes(request.text, old.body))
    return replace(request, replaces=next(repeated, None))


def _alike(first: str, second: str) -> bool:
    return SequenceMatcher(None, words(first), words(second)).ratio() >= 0.6


def _unread(records: list[r.Record], end: int) -> list[_Exchange]:
    marks = (each.through for each in reversed(records) if isinstance(each, r.Extracted))
    through = next(marks, 0)
    turns = turns_in(records[:end])
    # A reply from before an erasure may quote what was erased.
    erasures = (at for at in range(through, len(records)) if isinstance(records[at], r.Erased))
    erased_at = max(erasures, default=0)
    unread, records = [], list(rewinding.in_effect(records))
    for turn in turns:
        if turn.start >= through and _reached_a_model(turn.of(records)):
            said = (pair for record in turn.of(records) for pair in _said(record))
            kept = [(who, text) for who, text in said if who != "agent" or turn.start > erased_at]
            unread.append(_Exchange(turn.number, turn.next_start, kept))
    return unread


def _reached_a_model(turn: Sequence[r.Record]) -> bool:
    """Whether a model took the turn. A replayed turn's prompt may be a stranger's."""
    return any(isinstance(record, r.Sent) and record.source == "agent" for record in turn)


def _said(record: r.Record) -> Iterator[tuple[str, str]]:
    match record:
        case r.Prompted():
            yield "user", record.text
        case r.Replied(staged=False):
            calls = calls_in(record.blocks)
            if not calls and (text := text_of(record.blocks)):
                yield "agent", worked(text)
            for call in calls:  # The user has ruled on these writes, so none is made again.
                if call["name"] == "memory_write":
                    yield "saved", str(call["input"].get("text", ""))
