"""Keep one proposed change set until the user accepts or discards it."""

from dataclasses import asdict

from memdir.changes import ChangeSet
from memdir.errors import MemoryDirError
from memdir.store import MemoryDir

_FILE = "proposal.json"


def save(store: MemoryDir, change: ChangeSet) -> None:
    """Keep `change` for later, in place of any earlier proposal."""
    if not change.edits:
        discard(store)
        return
    with store.folder.locked():
        store.folder.write_state(_FILE, asdict(change))


def load(store: MemoryDir) -> ChangeSet | None:
    return store.folder.read_state(_FILE, ChangeSet.restored)


def accept(store: MemoryDir) -> ChangeSet:
    """Apply the proposal. If its files have changed meanwhile, it is refused and kept."""
    change = load(store)
    if change is None:
        raise MemoryDirError("No change is proposed. Consolidate the memories to get one.")
    with store.folder.locked():
        applied = store.apply(change)
        discard(store)
    return applied


def discard(store: MemoryDir) -> None:
    if store.path.is_dir():
        with store.folder.locked():
            store.folder.write_state(_FILE, None)
