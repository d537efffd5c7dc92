"""Who on the team knows about a topic."""

from collections import defaultdict
from dataclasses import dataclass

from memdir.memory import Memory
from memdir.store import MemoryDir

_MEMORIES_CONSIDERED = 100


@dataclass(frozen=True)
class Expert:
    name: str
    memories: tuple[Memory, ...]  # the evidence, most relevant first


def who(store: MemoryDir, topic: str) -> list[Expert]:
    """Authors and editors of shared memories, by the summed relevance of what they wrote."""
    scores: defaultdict[str, float] = defaultdict(float)
    evidence: defaultdict[str, list[Memory]] = defaultdict(list)
    for memory, score in store.scores(topic, _MEMORIES_CONSIDERED):
        if not memory.private:
            for person in filter(
                None, {memory.author, *memory.editors, store.credit(memory).writer}
            ):
                scores[person] += score
                evidence[person].append(memory)
    ranked = sorted(scores, key=lambda person: (-scores[person], person))
    return [Expert(person, tuple(evidence[person])) for person in ranked]
