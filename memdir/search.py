"""Search by words. SQLite's FTS5 does the stemming and the BM25 ranking, in memory.

Whole files are ranked first. The best of them then add the score of their best passage, which
favours a file where the query's words stand together over one where they are scattered.
"""

import re
import sqlite3
import weakref
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import count, pairwise

from memdir.memory import Memory
from memdir.text import fold, words

_TOKENIZER = "tokenize = \"porter unicode61 remove_diacritics 2 categories 'L* M* N*'\""
_SCHEMA = f"""
    CREATE VIRTUAL TABLE files USING fts5(title, tags, body, content = '', {_TOKENIZER});
    CREATE VIRTUAL TABLE passages USING fts5(text, content = '', {_TOKENIZER});
    CREATE VIRTUAL TABLE passage_stems USING fts5vocab(passages, instance);
"""
_KEY = re.compile(r"\W*[0-9a-f]{6}\W*", re.I)
_SHORTLIST = 10
_PASSAGE_PARAGRAPHS = 3
_DUPLICATE_OVERLAP = 0.6

_HAN = "\u3400-\u9fff\U00020000-\U0002ffff"
# Also Thai, Lao, Myanmar, Khmer, kana, and Hangul, whose particles are joined to their words.
_UNSPACED = re.compile(
    f"[{_HAN}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\uac00-\ud7af]+"
)
_HAN_CHARACTER = re.compile(f"[{_HAN}]")
_FUNCTION_WORDS = """
    a about also am an and any are as at be been being but by can could d did do does doing for
    from had has have having he her hers him his how i if in into is it its just ll m me my of on
    or our please re s she should so some t than that the their them then there these they this
    those to too us ve very was we were what when where which while who whom whose why will with
    would you your
"""
_STOP_WORDS = frozenset(_FUNCTION_WORDS.split())


class SearchIndex:
    """Any thread may use it, but only one at a time."""

    def __init__(self) -> None:
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.executescript(_SCHEMA)
        weakref.finalize(self, self._db.close)
        self._indexed: Mapping[str, Memory] = {}
        self._rows: dict[int, Memory] = {}
        self._row_ids = count()

    def update(self, memories: Mapping[str, Memory]) -> None:
        """Index what is new in `memories`, and drop what is gone."""
        if memories is self._indexed:
            return
        kept = {row: m for row, m in self._rows.items() if memories.get(m.file) is m}
        gone = {row: m for row, m in self._rows.items() if row not in kept}
        new = {next(self._row_ids): m for f, m in memories.items() if self._indexed.get(f) is not m}
        with self._db:
            self._db.executemany(
                "INSERT INTO files(files, rowid, title, tags, body) VALUES ('delete', ?, ?, ?, ?)",
                ((row, *_columns(memory)) for row, memory in gone.items()),
            )
            self._db.executemany(
                "INSERT INTO files(rowid, title, tags, body) VALUES (?, ?, ?, ?)",
                ((row, *_columns(memory)) for row, memory in new.items()),
            )
        self._indexed, self._rows = memories, kept | new

    def rank(self, query: str, limit: int) -> list[tuple[Memory, float]]:
        """Return the memories that share a word with the query, best first, with their scores.

        A query that is a memory's key finds only that memory.
        """
        terms = terms_of(query)
        if not terms or limit <= 0:
            return []
        keyed = (
            [m for m in self._rows.values() if m.key == terms[0]] if _KEY.fullmatch(query) else []
        )
        if keyed:
            return [(memory, 1.0) for memory in keyed[:limit]]
        rows = self._db.execute(
            "SELECT rowid, -bm25(files, 2, 3, 1) AS score FROM files WHERE files MATCH ? "
            "ORDER BY score DESC LIMIT ?",
            (_any_of(terms), min(max(limit, _SHORTLIST), len(self._rows))),
        ).fetchall()
        phrases = [f"{first} {second}" for first, second in pairwise(terms)]
        bonus = self._best_passages([row for row, _ in rows[:_SHORTLIST]], terms + phrases)
        scored = [(self._rows[row], score + bonus[row]) for row, score in rows]
        return sorted(scored, key=lambda pair: (-pair[1], pair[0].file))[:limit]

    def similar(self, text: str) -> list[Memory]:
        """Return the memories whose body has mostly the same stems as `text`, closest first."""
        candidates = [memory for memory, _ in self.rank(text, _SHORTLIST)]
        texts = [text, *(memory.body for memory in candidates)]
        self._load_passages(" ".join(terms_of(each)) for each in texts)
        stems: defaultdict[int, set[str]] = defaultdict(set)
        for row, stem in self._db.execute("SELECT doc, term FROM passage_stems"):
            stems[row].add(stem)
        overlap = {
            memory: 2 * len(stems[0] & stems[row]) / (len(stems[0]) + len(stems[row]))
            for row, memory in enumerate(candidates, 1)
        }
        close = [memory for memory in candidates if overlap[memory] >= _DUPLICATE_OVERLAP]
        return sorted(close, key=lambda memory: -overlap[memory])

    def _best_passages(self, rows: list[int], terms: list[str]) -> Mapping[int, float]:
        passages = [(row, passage) for row in rows for passage in _passages(self._rows[row])]
        self._load_passages(passage for _, passage in passages)
        best: defaultdict[int, float] = defaultdict(float)
        for position, score in self._db.execute(
            "SELECT rowid, -bm25(passages) FROM passages WHERE passages MATCH ?", (_any_of(terms),)
        ):
            row = passages[position][0]
            best[row] = max(best[row], score)
        return best

    def _load_passages(self, passages: Iterable[str]) -> None:
        with self._db:
            self._db.execute("INSERT INTO passages(passages) VALUES ('delete-all')")
            self._db.executemany(
                "INSERT INTO passages(rowid, text) VALUES (?, ?)", enumerate(passages)
            )


def best_matches(query: str, texts: Iterable[tuple[str, str, str]], limit: int) -> list[int]:
    """Rank any (title, summary, details) texts for a query, and return the best ones' positions."""
    if not (terms := terms_of(query)):
        return []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(f"CREATE VIRTUAL TABLE texts USING fts5(title, summary, details, {_TOKENIZER})")
        db.executemany(
            "INSERT INTO texts(rowid, title, summary, details) VALUES (?, ?, ?, ?)",
            ((position, *map(_spaced, text)) for position, text in enumerate(texts)),
        )
        rows = db.execute(
            "SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY bm25(texts, 3, 1, 0.5) LIMIT ?",
            (_any_of(terms), limit),
        )
        return [position for (position,) in rows]


def _columns(memory: Memory) -> tuple[str, str, str]:
    title = f"{memory.name}\n{memory.description}"
    return _spaced(title), _spaced(" ".join([*memory.tags, *memory.data])), _spaced(memory.body)


def _passages(memory: Memory) -> list[str]:
    title, tags, body = _columns(memory)
    paragraphs = [f"{title}\n{tags}", *re.split(r"\n\s*\n", body)]
    starts = range(0, len(paragraphs), _PASSAGE_PARAGRAPHS)
    return ["\n".join(paragraphs[start : start + _PASSAGE_PARAGRAPHS]) for start in starts]


def _spaced(text: str) -> str:
    """Cut scripts that have no spaces into overlapping pairs, which needs no dictionary."""

    def cut(run: re.Match[str]) -> str:
        pairs = [first + second for first, second in pairwise(run[0])]
        # One Han character can be a whole word.
        return f" {' '.join(pairs + _HAN_CHARACTER.findall(run[0])) or run[0]} "

    # This goes line by line, because ASCII needs no work, and most lines are pure ASCII.
    lines = text.split("\n")
    return "\n".join(line if line.isascii() else _UNSPACED.sub(cut, fold(line)) for line in lines)


def terms_of(query: str) -> list[str]:
    every = words(_spaced(query))
    return [word for word in every if word not in _STOP_WORDS] or every


def _any_of(terms: list[str]) -> str:
    """Terms hold only letters and digits, so in quotes none can be read as an operator."""
    return " OR ".join(f'"{term}"' for term in dict.fromkeys(terms))
