"""Work out which memory a person, a model or a link refers to."""

import difflib
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import cached_property

from memdir.errors import MemoryDirError
from memdir.memory import RANDOM_SUFFIX, Memory
from memdir.text import fold, slug


def loosely(reference: str) -> str:
    """Normalise a reference by dropping its letter case, punctuation and `.md`."""
    return slug(fold(reference.strip()).removesuffix(".md"))


def loose_names(memory: Memory) -> set[str]:
    """Return every name that refers to the memory, normalised as by `loosely`."""
    return {loosely(memory.file), slug(memory.id), memory.key, slug(memory.name)} | _former(memory)


def _former(memory: Memory) -> set[str]:
    return set(map(slug, [RANDOM_SUFFIX.sub("", memory.id), *memory.aliases])) - {""}


class Names:
    def __init__(self, memories: Iterable[Memory]) -> None:
        self._memories = list(memories)

    def find(self, reference: str) -> Memory:
        """Return the one memory that matches. The errors reveal no word of a private memory."""
        found = self.matching(reference)
        if len(found) == 1:
            return found[0]
        if found:
            files = ", ".join(f"private/{m.key}" if m.private else m.file for m in found)
            raise MemoryDirError(f"{reference!r} could be any of {files}. Give one of those.")
        shared = [memory.id for memory in self._memories if not memory.private]
        near = difflib.get_close_matches(slug(reference), shared)
        cure = f"Did you mean {' or '.join(near)}?" if near else "Search for it to find its name."
        raise MemoryDirError(f"No memory is called {reference!r}. {cure}")

    def matching(self, reference: str) -> list[Memory]:
        """Return the memories that match by file, or else by id or key, or else by name."""
        loose = fold(reference.strip()).replace("\\", "/").removesuffix(".md")
        return self._by_file[reference] or self._by_id[loose] or self._by_name[slug(loose)]

    @cached_property
    def _by_file(self) -> dict[str, list[Memory]]:
        return self._table(lambda m: {m.file, f"private/{m.key}"} if m.private else {m.file})

    @cached_property
    def _by_id(self) -> dict[str, list[Memory]]:
        return self._table(lambda m: {fold(m.id), fold(m.file).removesuffix(".md"), m.key})

    @cached_property
    def _by_name(self) -> dict[str, list[Memory]]:
        return self._table(lambda m: {slug(m.name), *_former(m)} - {""})

    def _table(self, keys: Callable[[Memory], set[str]]) -> dict[str, list[Memory]]:
        table = defaultdict(list)
        for memory in self._memories:
            for key in keys(memory):
                table[key].append(memory)
        return table
