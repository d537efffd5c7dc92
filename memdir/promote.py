"""Copy a memory into the project's documentation."""

import os
from pathlib import Path

from memdir.errors import MemoryDirError
from memdir.folder import FORMAT, read_text, write_text
from memdir.ledger import Ledger
from memdir.masking import mask
from memdir.store import MemoryDir
from memdir.text import plain, styled_like


def promote(store: MemoryDir, reference: str, document: str | os.PathLike[str]) -> Path:
    """Add a section to a Markdown file of the project, or refresh the one added before."""
    memory = store.get(reference)
    if memory.private:
        raise MemoryDirError("That memory is private. Share it before you promote it.")
    if memory.versions:
        raise MemoryDirError(f"{memory.id} has a merge conflict. Settle it before you promote it.")
    project = store.path.parent.resolve()
    path = (project / document).resolve()
    inside = path.is_relative_to(project) and not path.is_relative_to(store.path.resolve())
    if not inside or path.suffix.lower() not in (".md", ".markdown", ".qmd"):
        raise MemoryDirError(
            f"Cannot promote into {document}. Name a Markdown file in {project}, "
            f"outside {store.path.name}."
        )
    opening, closing = f"<!-- memdir v{FORMAT}: {memory.id} -->", f"<!-- end: {memory.id} -->"
    content = mask(f"## {memory.name}\n\n{memory.body}")
    section = f"{opening}\n{content}\n{closing}"
    with store.folder.locked():
        original = read_text(path)
        text = plain(original or "")
        head, _, rest = text.rpartition(opening)
        _, closed, tail = rest.partition(closing)
        if opening in text and closed:
            text = head + section + tail
        else:
            text = f"{text.rstrip()}\n\n{section}\n" if text.strip() else f"{section}\n"
        write_text(path, styled_like(original, text), scratch=path.with_name(f".{path.name}.tmp"))
    Ledger(store).record_promotion(memory)
    return path
