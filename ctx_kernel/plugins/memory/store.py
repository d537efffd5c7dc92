"""The project's memory folder, set up as the settings and the window ask."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from ctx_kernel.context.sizes import Sizes
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.project import Project
from ctx_kernel.settings import CtxKernel
from memdir import Memory, MemoryDir, MemoryDirError, index


def store_for(project: Project, settings: CtxKernel, budget: int) -> MemoryDir:
    sizes = Sizes(min(budget, settings.budget_tokens))
    lines, size = sizes.scaled(index.MAX_LINES, floor=20), sizes.scaled(index.MAX_BYTES, floor=600)
    return _opened(project.memory, lines, size, settings.memory_index_only)


@lru_cache(maxsize=4)  # a store keeps its search index warm
def _opened(path: Path, lines: int, size: int, index_only: bool) -> MemoryDir:
    return MemoryDir(path, max_lines=lines, max_bytes=size, index_only=index_only)


@contextmanager
def explained() -> Iterator[None]:
    """Turn memdir's errors into `CtxError`, since they too are written for the user."""
    try:
        yield
    except MemoryDirError as error:
        raise CtxError(str(error)) from None


def readable(store: MemoryDir) -> list[Memory]:
    """A folder that cannot be read holds none. Recall tells the user what is wrong with it."""
    try:
        return store.memories()
    except MemoryDirError:
        return []
