"""Run All repeats every `%memory` line. That must not fail, double a memory or undo a revision."""

from memdir import MemoryDir
from memdir.changes import ChangeSet
from memdir.fields import clean
from memdir.names import Names

_DELETIONS = ("forget", "undo")  # after these, adding the text again is a new request


def known_already(store: MemoryDir, text: str, private: bool) -> str:
    """What to say in place of adding the text, if anything.

    Its details stay too: new fingerprints would hide that its data has changed.
    """
    body = clean(text)
    same = [memory for memory in store.memories() if memory.body == body]
    if held := next((memory for memory in same if memory.private == private), None):
        return f"Already remembered, as {held.id}. `%memory edit` changes its details."
    if same:
        hint = "" if private else f" `%memory share {same[0].id}` shares it."
        where = "for the team" if private else "privately"
        return f"Already remembered {where}, as {same[0].id}.{hint}"
    latest = next((change for change in store.history() if _holds(store, change, body)), None)
    if latest is None or latest.kind in _DELETIONS or not _replaced(latest, body):
        return ""
    return (
        f"This was remembered, and has been revised since ({latest.summary}). "
        f"`%memory forget --change {latest.key}` goes back to it."
    )


def forgotten_already(store: MemoryDir, name: str) -> bool:
    deletions = (change for change in store.history() if change.kind == "forget")
    return not Names(store.memories()).matching(name) and any(
        Names(change.versions(store.path)).matching(name) for change in deletions
    )


def _holds(store: MemoryDir, change: ChangeSet, body: str) -> bool:
    return any(memory.body == body for memory in change.versions(store.path))


def _replaced(change: ChangeSet, body: str) -> bool:
    return not any(f"\n\n{body}\n" in (edit.after or "") for edit in change.edits)
