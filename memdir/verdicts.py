"""Propose pairs of memories for a judge, and keep what the judge said of each.

Memories are paired because their words are alike, which says nothing of whether they disagree.
A verdict is filed under digests of both texts, so an edit voids it. Verdicts stay in this clone,
where git ignores them, because they also concern private memories.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, product

from memdir.errors import MemoryDirError
from memdir.folder import STATE, Folder
from memdir.memory import Memory
from memdir.text import digest

Pair = tuple[Memory, Memory]

CLOSEST = 10  # Each memory is paired with this many others.
LONGEST_CHARS = 8000  # A judge is never shown part of a text, so longer ones are not judged.
_FILE = "verdicts.json"
_MOST_KEPT = 100_000


@dataclass
class _Saved:
    disagree: dict[str, bool] = field(default_factory=dict)  # by pair of texts, oldest first
    # These texts have a verdict with each of their closest, so they need no search again.
    judged: list[str] = field(default_factory=list)


class Verdicts:
    """This holds the verdicts and the memories as they were when it was made."""

    def __init__(
        self,
        folder: Folder,
        memories: Collection[Memory],
        search: Callable[[str, int], list[Memory]],
    ) -> None:
        self._folder, self._memories, self._search = folder, memories, search
        self._saved = _read(folder)
        self._by_text: defaultdict[str, list[Memory]] = defaultdict(list)
        for memory in filter(_can_be_judged, memories):
            self._by_text[_key(memory.body)].append(memory)
        self._judged = self._by_text.keys() & self._saved.judged

    def disagreeing(self) -> Iterator[Pair]:
        for pair, disagree in self._saved.disagree.items():
            if disagree:
                first, _, second = pair.partition(" ")
                yield from product(self._by_text.get(first, ()), self._by_text.get(second, ()))

    def candidates(self) -> Iterator[Pair]:
        """Yield, once each, the pairs that wait for a verdict."""
        proposed = set()
        for text, (memory, *_) in self._by_text.items():
            waiting = [] if text in self._judged else self._waiting(memory)
            if not waiting:
                self._judged.add(text)
            for pair in waiting:
                if _pair_key(pair) not in proposed:
                    proposed.add(_pair_key(pair))
                    yield pair

    def not_judged(self) -> list[Memory]:
        """List the memories that may disagree with one of their closest, for all that is known."""
        begun = {text for pair in self._saved.disagree for text in pair.split()}

        def is_judged(memory: Memory) -> bool:
            text = _key(memory.body)
            return text in self._judged or (text in begun and not self._waiting(memory))

        has_pairs = len({memory.body for memory in self._memories}) > 1
        return [memory for memory in self._memories if has_pairs and not is_judged(memory)]

    def record(self, disagree: Mapping[Pair, bool]) -> None:
        """Save whether each pair disagrees, and which texts `candidates` found to be done with."""
        if not disagree and self._judged == set(self._saved.judged):
            return
        with self._folder.locked():
            new = {_pair_key(pair): verdict for pair, verdict in disagree.items()}
            every = _read(self._folder).disagree | new
            kept = dict(islice(every.items(), max(len(every) - _MOST_KEPT, 0), None))
            self._saved = _Saved(kept, sorted(self._judged))
            self._folder.write_state(_FILE, vars(self._saved))

    def _waiting(self, memory: Memory) -> list[Pair]:
        """Pair a memory with its closest. A small folder has room even for those unlike it."""
        is_small = len(self._by_text) <= CLOSEST + 1
        near = self._memories if is_small else self._search(memory.body, CLOSEST + 1)
        pairs = ((memory, x) for x in near if x.body != memory.body and _can_be_judged(x))
        return [pair for pair in pairs if _pair_key(pair) not in self._saved.disagree]


def stamp(folder: Folder) -> tuple[int, ...]:
    """Return a value that changes whenever the saved verdicts do."""
    try:
        stat = (folder.root / STATE / _FILE).stat()
    except OSError:
        return ()
    return stat.st_ino, stat.st_mtime_ns, stat.st_size


def _read(folder: Folder) -> _Saved:
    with suppress(MemoryDirError):  # If the file is damaged, the pairs are judged again.
        saved = folder.read_state(_FILE, _Saved)
        if saved and isinstance(saved.disagree, dict) and isinstance(saved.judged, list):
            return saved
    return _Saved()


def _can_be_judged(memory: Memory) -> bool:
    return not memory.versions and len(memory.body) <= LONGEST_CHARS


def _pair_key(pair: Pair) -> str:
    return " ".join(sorted(_key(memory.body) for memory in pair))


@lru_cache(maxsize=20_000)
def _key(text: str) -> str:
    return digest(text)[:12]
