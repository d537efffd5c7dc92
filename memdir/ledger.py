"""Count sessions and recalls on this machine, to tell when to consolidate and what to promote.

Nothing is recorded until the memory folder exists.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, dataclass, field

from memdir.folder import STATE
from memdir.memory import Memory
from memdir.store import MemoryDir

_FILE = "ledger.json"
_DUE_AFTER_SECONDS = 24 * 60 * 60
_DUE_AFTER_SESSIONS = 5
_OFTEN = 5  # recalls


@dataclass
class _Counts:
    since: float  # the time of the last consolidation, or else of the first record
    sessions: list[str] = field(default_factory=list)
    recalls: dict[str, int] = field(default_factory=dict)  # by memory id
    promoted: list[str] = field(default_factory=list)


class Ledger:
    def __init__(self, store: MemoryDir, clock: Callable[[], float] = time.time) -> None:
        self._store, self._folder, self._clock = store, store.folder, clock

    def record_session(self, session_id: str) -> None:
        """A session counts once, however often it is recorded."""
        counts = self._read()
        if session_id not in counts.sessions and len(counts.sessions) < _DUE_AFTER_SESSIONS:
            with self._editing() as counts:
                counts.sessions = sorted({*counts.sessions, session_id})

    def consolidation_due(self) -> bool:
        counts = self._read()
        waited = self._clock() - counts.since
        return waited >= _DUE_AFTER_SECONDS and len(counts.sessions) >= _DUE_AFTER_SESSIONS

    @contextmanager
    def consolidation_lock(self) -> Iterator[bool]:
        """Yield whether the lock was won. It never waits, and does not hold up ordinary writes."""
        from filelock import FileLock, Timeout

        with ExitStack() as stack:
            held = False
            if self._store.path.is_dir():
                with self._folder.locked(), suppress(Timeout):
                    lock = FileLock(self._folder.path(f"{STATE}consolidation.lock"), timeout=0)
                    held = stack.enter_context(lock).is_locked
            yield held

    def record_consolidation(self) -> None:
        with self._editing() as counts:
            counts.since, counts.sessions = self._clock(), []

    def record_recalls(self, memories: Iterable[Memory]) -> None:
        if ids := {memory.id for memory in memories}:
            with self._editing() as counts:
                counts.recalls |= {each: counts.recalls.get(each, 0) + 1 for each in ids}

    def record_promotion(self, memory: Memory) -> None:
        with self._editing() as counts:
            counts.promoted = sorted({*counts.promoted, memory.id})

    def promotion_candidates(self) -> list[tuple[Memory, int]]:
        """List often-recalled shared memories that are not yet promoted, with their counts."""
        counts = self._read()
        candidates = [
            (memory, recalls)
            for memory in self._store.memories()
            if (recalls := counts.recalls.get(memory.id, 0)) >= _OFTEN
            and not memory.private
            and memory.id not in counts.promoted
        ]
        return sorted(candidates, key=lambda pair: -pair[1])

    def _read(self) -> _Counts:
        return self._folder.read_state(_FILE, _Counts) or _Counts(since=self._clock())

    @contextmanager
    def _editing(self) -> Iterator[_Counts]:
        if not self._store.path.is_dir():
            yield self._read()
            return
        with self._folder.locked():
            counts = self._read()
            yield counts
            self._folder.write_state(_FILE, asdict(counts))
