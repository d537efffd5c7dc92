"""Erase memories that were learnt from something that has since been erased."""

from collections.abc import Iterator

from ctx_kernel.privacy.quotations import Redaction
from memdir import MemoryDir, MemoryDirError
from memdir.history import ChangeHistory


def erase(store: MemoryDir, written: set[str], redaction: Redaction) -> Iterator[str]:
    """Erase the private memories in `written` that quote erased text. Yield lines for the user."""
    try:
        for memory in store.memories():
            if memory.id not in written or not redaction.quotes(f"{memory.name}\n{memory.body}"):
                continue
            if memory.private:
                store.forget(memory.file)
                ChangeHistory(store.folder).erase(memory.file)
                yield "Erased a private memory that quoted it."
            else:  # Colleagues and git may have copies, so the user must decide.
                yield (
                    f"The shared memory {memory.id} quotes it, and is still sent. "
                    f"`%memory forget {memory.id}` deletes it."
                )
    except MemoryDirError as error:
        yield f"Project memory may still quote it. {error}"
