"""Project memory as a folder of Markdown files that a team shares through git.

Each memory is one topic file with front matter, and MEMORY.md is their index. `MemoryDir` sees the
folder as it is at each call. A write is staged in a `Draft`, which masks secrets and updates the
index, and becomes a `ChangeSet`. That is applied whole or not at all under a file lock, and is kept
so that it can be undone. Private memories are in a subfolder that git ignores.
"""

# Nothing is imported until it is asked for, so that `import memdir.secrets` stays cheap.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from memdir.errors import MemoryDirError
    from memdir.memory import Memory
    from memdir.store import MemoryDir
else:

    def __getattr__(name):
        from importlib import import_module

        homes = {"Memory": "memory", "MemoryDir": "store", "MemoryDirError": "errors"}
        if name not in homes:
            raise AttributeError(f"module 'memdir' has no attribute {name!r}")
        return getattr(import_module(f"memdir.{homes[name]}"), name)


__all__ = ["Memory", "MemoryDir", "MemoryDirError"]
