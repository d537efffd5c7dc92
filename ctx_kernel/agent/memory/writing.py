"""Turn a request to remember something, from the agent or a side job, into a write."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ctx_kernel.agent.session import Session
from ctx_kernel.journal import records as r
from memdir import Memory, MemoryDir
from memdir.fields import Details
from memdir.memory import TYPES
from memdir.store import Written
from memdir.text import shorten, slug

WORDS = {"type": "string", "minLength": 1}
DETAILS: dict[str, r.Block] = {
    "name": WORDS,
    "description": WORDS,
    "type": {"enum": list(TYPES)},
    "tags": {"type": "array", "items": WORDS},
    "data": {"type": "array", "items": WORDS},
}


@dataclass(frozen=True)
class WriteRequest:
    text: str
    details: Details
    asked: bool  # the user wants it remembered
    shares_guesses: bool
    replaces: Memory | None = None

    @property
    def shared(self) -> bool:
        """No setting publishes a memory that is private already."""
        was_private = self.replaces is not None and self.replaces.private
        wanted = self.asked or (self.shares_guesses and not was_private)
        kind = self.details.get("type", self.replaces.type if self.replaces else "")
        return wanted and kind != "user"

    def apply(self, session: Session, store: MemoryDir, turn: int) -> Written:
        old, details = self.replaces, self.details | source_of(session)
        if old is None:
            written = store.add(self.text, private=not self.shared, **details)
        elif self.shared and old.private:  # a new file, so that nothing of the old is published
            draft = store.draft()
            draft.forget(old.file)
            memory = draft.add(self.text, **details)
            written = Written(memory, store.apply(draft.change(f"Replace {old.id}")))
        elif self.shared or old.private:
            written = store.update(old.file, self.text, **details)
        else:  # a guess must not edit the team's file
            written = store.add(
                f"{self.text}\n\nThis amends [[{old.id}]].", private=True, **details
            )
        if written.change.edits:
            session.record(r.Remembered("wrote", written.memory.id, written.memory.private, turn))
        return written


def announcement(written: Written) -> str:
    """What was written, and the commands that take it further or back."""
    memory, change = written.memory, written.change
    if not change.edits:
        return f"Already remembered, as {memory.id}."
    is_new = change.kind == "add"
    where = "privately" if memory.private else "for the team"
    parts = [f"{'Remembered' if is_new else 'Updated'} {where}: “{shorten(memory.body, 200)}”"]
    if memory.private and memory.type != "user":
        parts.append(f"`%memory share {memory.id}` shares it.")
    parts.append(f"`%memory forget {memory.id if is_new else f'--change {change.key}'}` undoes it.")
    return " ".join([*parts, *change.warnings])


def source_of(session: Session) -> Details:
    """Where something is being learnt."""
    notebook, run = session.folder.identity.notebook, next(reversed(session.view.runs), "")
    return Details(notebook=notebook, execution=run)


def details_of(given: dict[str, Any], store: MemoryDir, cwd: Path) -> Details:
    details = {key: given[key] for key in DETAILS if given.get(key)}
    if "data" in details:
        details["data"] = [_located(file, store, cwd) for file in details["data"]]
    return cast(Details, details)


def quotes(words: str, prompts: Iterable[str]) -> bool:
    """Whether the user wrote these words, in any letter case and punctuation."""
    return bool(slug(words)) and any(f"-{slug(words)}-" in f"-{slug(p)}-" for p in prompts)


def _located(file: str, store: MemoryDir, cwd: Path) -> Path:
    """People and code name a file from where they are, and memdir from the project's root."""
    path = Path(file).expanduser()
    return cwd / path if (cwd / path).exists() else store.path.parent / path
