"""What is unsettled: merge conflicts, and memories that disagree. People settle them, never we."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from memdir.folder import PRIVATE
from memdir.memory import Memory
from memdir.text import digest

Kind = Literal[
    "conflict",  # a merge left two versions in one file
    "details",  # the two versions differ only in their front matter
    "half forgotten",  # one side of an unfinished merge forgot it, and the other changed it
    "disagreement",
    "copy",  # an editor saved the private file again after it was shared
]
_WORDING: dict[Kind, str] = {
    "conflict": "A merge left two versions of {}.",
    "details": "A merge left two versions of the details of {}.",
    "half forgotten": "One side of a merge forgot {}, and the other changed it.",
    "disagreement": "{} and {} seem to disagree.",
    "copy": "There are two copies of one memory: {} and {}.",
}


@dataclass(frozen=True)
class Dispute:
    kind: Kind
    memories: tuple[Memory, ...]

    def __str__(self) -> str:
        """It has no word of a private memory."""
        return self.worded(lambda m: f"your private memory {m.key}" if m.private else m.id)

    def worded(self, name: Callable[[Memory], str]) -> str:
        names = map(name, self.memories)
        sentence = _WORDING[self.kind].format(*names)
        return sentence.replace("your", "Your", 1) if sentence.startswith("your ") else sentence

    def others(self, memory: Memory) -> list[Memory]:
        return [each for each in self.memories if each.file != memory.file]


def among(
    memories: Collection[Memory], disagreeing: Iterable[tuple[Memory, Memory]]
) -> list[Dispute]:
    """`disagreeing` are the pairs that were judged to disagree. Those dismissed are left out."""
    by_file = {memory.file: memory for memory in memories}
    copies = [(m, by_file[PRIVATE + m.file]) for m in memories if PRIVATE + m.file in by_file]
    pairs = [(a, b) for a, b in disagreeing if agreement(a, b) not in a.agrees + b.agrees]
    merged = (memory for memory in memories if memory.version_details)
    return [
        *(Dispute("conflict" if each.versions else "details", (each,)) for each in merged),
        *(Dispute("copy", pair) for pair in copies),
        *(Dispute("disagreement", pair) for pair in pairs if {*pair} not in map(set, copies)),
    ]


def agreement(first: Memory, second: Memory) -> str:
    """What either memory stores once somebody says that both hold. It lapses with their texts."""
    return digest("\n".join(sorted([first.body, second.body])))[:8]
