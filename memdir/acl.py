"""Rules on who may write which shared topics. They catch mistakes, and stop no attacker."""

import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase

from memdir.changes import ChangeSet
from memdir.errors import MemoryDirError
from memdir.folder import FORMAT, Folder, is_private
from memdir.memory import Memory
from memdir.text import fold, plain

_FILE = "acl.toml"
_SHAPE = f'Write `format = {FORMAT}`, then `[write]`, then lines like `"finance*" = ["analyst-a"]`.'


def enforce(folder: Folder, change: ChangeSet, author: str) -> None:
    """Refuse the change unless every rule that matches a memory in it names the author."""
    rules = _rules(folder) if change.touches_shared else {}
    for memory in change.versions(folder.root):
        if pattern := _reserved(rules, memory, author):
            raise MemoryDirError(
                f"{author} may not change {memory.name!r}: {_FILE} reserves {pattern!r} for "
                f"{', '.join(rules[pattern]) or 'nobody'}. Keep your memory private, or ask for "
                "the rule to be changed."
            )


def writable(folder: Folder, memories: Iterable[Memory], author: str) -> list[Memory]:
    rules = _rules(folder)
    return [memory for memory in memories if not _reserved(rules, memory, author)]


def _reserved(rules: dict[str, list[str]], memory: Memory, author: str) -> str | None:
    """Return the pattern of a rule that forbids the author to change this memory, if any."""
    topics = [] if is_private(memory.file) else [memory.file, memory.id, memory.name, *memory.tags]
    for pattern, writers in rules.items():
        applies = any(_fits(topic, pattern) for topic in topics)
        if applies and not any(_fits(author, writer) for writer in writers):
            return pattern
    return None


def _fits(text: str, pattern: str) -> bool:
    return fnmatchcase(fold(text), fold(pattern))


def _rules(folder: Folder) -> dict[str, list[str]]:
    try:
        settings = tomllib.loads(plain(folder.read(_FILE) or ""))
    except tomllib.TOMLDecodeError as error:
        raise MemoryDirError(f"{_FILE} is not valid TOML: {error}. {_SHAPE}") from error
    version, table = settings.pop("format", FORMAT), settings.pop("write", {})
    if str(version) != str(FORMAT):
        raise MemoryDirError(f"{_FILE} is in format {version!r}. Upgrade memdir to read it.")
    if settings or not isinstance(table, dict):
        raise MemoryDirError(f"{_FILE} holds something other than write rules. {_SHAPE}")
    rules = {topic: names if isinstance(names, list) else [names] for topic, names in table.items()}
    for topic, names in rules.items():
        if not all(isinstance(name, str) for name in names):
            raise MemoryDirError(f"In {_FILE}, {topic!r} is not given a list of names. {_SHAPE}")
    return rules
