"""Turn a request to remember something, from the agent or a side job, into a write."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ctx_kernel.journal import records as r
from ctx_kernel.session.session import Session
from memdir import Memory, MemoryDir
from memdir.changes import ChangeSet
from memdir.draft import Draft
from memdir.fields import Details, clean, tying_more
from memdir.memory import TYPES
from memdir.store import WriteResult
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
        """Whether the team gets this memory. Only the user's request publishes a private one."""
        was_private = self.replaces is not None and self.replaces.private
        wanted = self.asked or (self.shares_guesses and not was_private)
        kind = self.details.get("type", self.replaces.type if self.replaces else "")
        return wanted and kind != "user"

    def is_retired(self, store: MemoryDir) -> bool:
        """Whether this text was corrected or forgotten. A notebook run afresh may ask again."""
        return store.past().is_retired(clean(self.text))

    def apply(self, session: Session, store: MemoryDir, turn: int) -> WriteResult:
        old, details = self.replaces, self.details | source_of(session)
        if old is None:
            written = store.add(self.text, private=not self.shared, **details)
        elif self.shared and old.private:  # a new file, so that nothing of the old is published
            draft = store.draft()
            draft.forget(old.file)
            memory = draft.add(self.text, **details)
            written = WriteResult(memory, store.apply(draft.change(f"Replace {old.mention}")))
        elif self.shared or old.private:
            revise = store.correct if self.asked else store.update
            written = revise(old.file, self.text, **tying_more(old, details))
        else:  # a guess must not edit the team's file
            written = store.add(
                f"{self.text}\n\nThis amends [[{old.id}]].", private=True, **details
            )
        if written.change.edits:
            session.record(r.Remembered("wrote", written.memory.id, written.memory.private, turn))
        return written


def announcement(written: WriteResult) -> str:
    """Tell the user what was written, and which commands share it or undo it.

    The line is saved with the notebook, so it never quotes a private memory.
    """
    memory, change, name = written.memory, written.change, written.memory.mention
    if not change.edits:
        return f"Already remembered, as {name}."
    is_new = change.kind == "add"
    verb = "Remembered" if is_new else "Updated"
    if memory.private:
        parts = [
            f"{verb} privately, as {name}. Read it in the Memory tab, or `%memory show {name}`."
        ]
        parts += [f"`%memory share {name}` shares it."] if memory.type != "user" else []
    else:
        parts = [f"{verb} for the team: “{shorten(memory.body, 200)}”"]
    parts.append(f"`%memory forget {name if is_new else f'--change {change.key}'}` undoes it.")
    return " ".join([*parts, *change.warnings])


def confirm(store: MemoryDir, file: str, rivals: bool) -> ChangeSet:
    """Confirm a memory for its current data, and with `rivals`, despite those that disagree."""

    def stage(draft: Draft) -> Memory:
        memory = draft.get(file)
        for dispute in store.disputes() if rivals else ():
            if dispute.kind == "disagreement" and memory in dispute.memories:
                draft.reconcile(file, dispute.others(memory)[0].file)
        return draft.confirm(file)

    return store.write("update", stage).change


def source_of(session: Session) -> Details:
    """Return the notebook and the run in which something is being learnt."""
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
    """Find a data file from the working folder, as people do, or else from the project's root."""
    path = Path(file).expanduser()
    return cwd / path if (cwd / path).exists() else store.path.parent / path
