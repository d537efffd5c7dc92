"""Read and search everything that a session has held, in view or not."""

import heapq
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

from ctx_kernel.context.items import text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.figures import worked
from ctx_kernel.journal import records as r
from ctx_kernel.journal.turns import turns_in
from ctx_kernel.session.session import Session

_REACH = 150  # characters on each side of a hit
_HITS_PER_TERM = 20
_PASSAGES_PER_TEXT = 3


@dataclass(frozen=True)
class Passage:
    id: str
    offset: int
    text: str
    length: int = 0  # the length of the whole run or turn
    score: int = 0


def read(session: Session, name: str, offset: int, limit: int) -> Passage:
    if name.lower().startswith("turn"):
        turns = _turn_texts(session)
        if (name := name.lower()) not in turns:
            raise CtxError(f"There is no {name!r}. Turns go from turn-1 to turn-{len(turns)}.")
        page = Passage(name, offset, turns[name][offset : offset + limit], len(turns[name]))
    else:
        run = session.run_named(name)
        if not session.store.has(run.id):
            raise CtxError(f"{run.id} is not on disk: it was cleaned away, or the disk was full.")
        page = Passage(run.id, offset, session.store.read(run.id, offset, limit), run.length)
    if offset and offset >= page.length:
        raise CtxError(f"{page.id} has only {page.length} characters. Give a smaller offset.")
    return page


def search(session: Session, query: str, limit: int) -> list[Passage]:
    """Rank passages by the whole phrase, then by its words close together, then by recency."""
    phrase = _lowercased(query).strip().strip("\"'")
    words = re.findall(r"\w(?:[\w.,-]*\w)?", phrase)[:10]
    terms = list(dict.fromkeys(filter(None, [phrase, *words])))
    texts: list[tuple[str, Iterable[str]]] = [
        *((turn, [text]) for turn, text in reversed(_turn_texts(session).items())),
        *(
            (run, session.store.chunks(run))
            for run in reversed(session.view.runs)
            if session.store.has(run)
        ),
    ]
    found = (passage for name, chunks in texts for passage in _best_in(name, chunks, terms))
    return heapq.nlargest(limit, found, key=lambda passage: passage.score)


def _best_in(name: str, chunks: Iterable[str], terms: list[str]) -> list[Passage]:
    best: list[Passage] = []
    for passage in sorted(_hits(name, chunks, terms), key=lambda hit: -hit.score):
        if all(abs(passage.offset - other.offset) > 2 * _REACH for other in best):
            best.append(passage)
        if len(best) == _PASSAGES_PER_TEXT:
            break
    return best


def _hits(name: str, chunks: Iterable[str], terms: list[str]) -> Iterator[Passage]:
    base, text = 0, ""
    for chunk in chunks:
        overlap = text[-2 * _REACH :]  # The overlap lets a phrase be found across two chunks.
        base, text = base + len(text) - len(overlap), overlap + chunk
        folded = _lowercased(text)
        for term in terms:
            if term not in folded:
                continue
            for hit in islice(re.finditer(re.escape(term), folded), _HITS_PER_TERM):
                start, end = max(0, hit.start() - _REACH), hit.end() + _REACH
                score = sum(len(other) for other in terms if other in folded[start:end])
                yield Passage(name, base + start, text[start:end], score=score)


def _lowercased(text: str) -> str:
    return text.replace("İ", "i").lower()  # Only this letter's lower case would shift offsets.


def _turn_texts(session: Session) -> dict[str, str]:
    """A withdrawn rule is marked, so that a model that finds it does not take it up again."""
    records, rules = session.records, session.view.rules
    return {
        turn.id: rules.struck_from(
            "\n\n".join(_dialogue(turn.of(records))), turn.number, "{} [withdrawn later]"
        )
        for turn in turns_in(records)
    }


def _dialogue(records: Iterable[r.Record]) -> Iterator[str]:
    for record in records:
        match record:
            case r.Prompted():
                yield f"User: {record.text}"
            case r.Replied(staged=False) if text := text_of(record.blocks):
                yield f"Agent: {worked(text)}"
            case r.Discarded() if text := text_of(record.blocks):
                yield f"Agent, in a draft that was discarded ({record.reason}): {worked(text)}"
