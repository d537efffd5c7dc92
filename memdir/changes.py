"""A change set: edits to several files that happen together or not at all."""

from collections import defaultdict
from dataclasses import dataclass, replace
from difflib import SequenceMatcher, unified_diff
from pathlib import Path
from typing import Any, Literal, Self

from memdir.errors import MemoryDirError
from memdir.folder import is_index, is_private
from memdir.memory import Memory, parse
from memdir.text import digest, join_lines, split_lines, styled_like

Kind = Literal["add", "update", "share", "forget", "undo", "consolidate", "other"]
# Older stored changes have no `kind`, so it is read from the first word of their summary.
_KIND_OF_VERB = {
    "Add": "add",
    "Update": "update",
    "Share": "share",
    "Forget": "forget",
    "Undo:": "undo",
    "Consolidate": "consolidate",
}


@dataclass(frozen=True)
class Edit:
    """One file's exact text before and after. None means that there is no file."""

    file: str
    before: str | None
    after: str | None

    def __post_init__(self) -> None:
        # Saved edits get replayed, and one that came with a clone must not reach other files.
        if not self.file.lower().endswith(".md"):
            raise MemoryDirError(f"Cannot change {self.file}: a change set edits only Markdown.")

    @property
    def is_private(self) -> bool:
        """A memory of type `user` counts as private even if it lies among the shared files."""
        sources = [] if is_index(self.file) else filter(None, (self.before, self.after))
        return is_private(self.file) or any(parse(Path(), self.file, x).private for x in sources)

    def onto(self, current: str | None) -> Self:
        """Adapt this edit to the file's current text, or raise if it would overwrite work."""
        if current == self.before:
            return self
        # Every write touches an index, so there only changes to the same lines conflict.
        if is_index(self.file):
            merged = _merge(split_lines(self.before), split_lines(self.after), split_lines(current))
            if merged is not None:
                return replace(self, before=current, after=styled_like(current, join_lines(merged)))
        named = "A private memory" if is_private(self.file) else self.file
        raise MemoryDirError(
            f"{named} has changed in the meantime, so nothing was written. "
            "Make the change again from the file as it is now."
        )

    def diff(self) -> str:
        old = "/dev/null" if self.before is None else f"a/{self.file}"
        new = "/dev/null" if self.after is None else f"b/{self.file}"
        before, after = split_lines(self.before), split_lines(self.after)
        return join_lines(list(unified_diff(before, after, old, new, n=2, lineterm="")))


@dataclass(frozen=True)
class ChangeSet:
    summary: str
    edits: tuple[Edit, ...]
    warnings: tuple[str, ...] = ()  # for the user, such as that something was masked
    id: int | None = None  # its number in the history, once applied
    undoes: int | None = None
    reasons: tuple[str, ...] = ()  # shown with the diff; each starts with a memory's id
    kind: Kind = "other"

    @property
    def key(self) -> str:
        """Name the change for people to type. Unlike `id`, it fits no other clone's change."""
        # Keys are saved in notebooks and hash the repr of `Edit`, so its names must not change.
        return digest(ascii((self.id, self.edits)))[:6]

    @property
    def touches_shared(self) -> bool:
        return any(not is_private(edit.file) for edit in self.edits)

    def shared_part(self) -> Self:
        """Leave out all that concerns private memories, so that colleagues may see the rest."""
        edits = tuple(edit for edit in self.edits if not edit.is_private)
        if edits == self.edits:
            return self
        ids = tuple(f"{Path(edit.file).stem}: " for edit in edits)
        reasons = tuple(reason for reason in self.reasons if reason.startswith(ids))
        return replace(self, summary="A change to private memories", edits=edits, reasons=reasons)

    def versions(self, root: Path) -> list[Memory]:
        """Parse each memory that the change touches, both before and after its edit."""
        return [
            parse(root, edit.file, source)
            for edit in self.edits
            for source in (edit.before, edit.after)
            if source is not None and not is_index(edit.file)
        ]

    def diff(self) -> str:
        return "".join(edit.diff() for edit in self.edits)

    @classmethod
    def restored(cls, edits: list[dict[str, Any]], **saved: Any) -> Self:
        """Rebuild a change set from its saved JSON, which has lists in place of tuples."""
        saved |= {key: tuple(value) for key, value in saved.items() if isinstance(value, list)}
        saved.setdefault("kind", _KIND_OF_VERB.get(str(saved["summary"]).split(" ")[0], "other"))
        return cls(edits=tuple(Edit(**edit) for edit in edits), **saved)


def _merge(before: list[str], after: list[str], current: list[str]) -> list[str] | None:
    """Make the `before`-to-`after` edit in `current`. Return None if a line to edit is gone."""
    now_at = {
        old + offset: new + offset
        for old, new, size in SequenceMatcher(None, before, current).get_matching_blocks()
        for offset in range(size)
    }
    dropped: set[int] = set()
    inserted: defaultdict[int, list[str]] = defaultdict(list)
    for kind, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        if kind == "equal":
            continue
        if any(line not in now_at for line in range(start, end)):
            return None
        dropped.update(now_at[line] for line in range(start, end))
        following = (now_at[line] for line in range(start, len(before)) if line in now_at)
        inserted[next(following, len(current))] += after[new_start:new_end]
    merged = []
    for position, line in enumerate(current):
        merged += inserted[position] if position in dropped else [*inserted[position], line]
    return merged + inserted[len(current)]
