"""Read from git, and set up how it merges the folder. Nothing here stages or commits."""

import getpass
import io
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from memdir.folder import Folder
from memdir.text import join_lines, split_lines, styled_like

_IGNORE_TOPICS = "*.md"
_WRITTEN = re.compile(r" (\w+) [AM]\0([^\0]+\.md)\0", re.I)  # a blob and its file, in a raw log


def user_name(directory: Path) -> str:
    """Return git's `user.name` as it applies in `directory`, or else the login name."""
    existing = next(path for path in (directory, *directory.parents) if path.is_dir())
    output = _run(existing, "config", "user.name")
    try:
        return output.decode(errors="replace").strip() or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def committed_versions(root: Path) -> Iterator[tuple[str, str]]:
    """Yield the name and text of each Markdown file, in every version on this branch."""
    options = ("--format=", "--raw", "-z", "-m", "--no-abbrev", "--no-renames", "--relative")
    log = _run(root, "log", *options, "--full-history", "--root", "--", ".")
    files = dict(_WRITTEN.findall(log.decode(errors="replace")))
    if not files:
        return
    blobs = io.BytesIO(_run(root, "cat-file", "--batch", given=join_lines(list(files)).encode()))
    for file in files.values():
        if len(header := blobs.readline().split()) == 3:  # a partial clone may lack the blob
            yield file, blobs.read(int(header[2]) + 1)[:-1].decode(errors="replace")


def half_deleted(root: Path) -> frozenset[str]:
    """Find the files that one side of an unfinished merge deleted and the other changed.

    Git puts no conflict markers in such a file, so only git's own index shows it.
    """
    repository = next((path / ".git" for path in root.parents if (path / ".git").exists()), None)
    if repository is None:
        return frozenset()
    index = repository / "index"  # a linked worktree has none here, so its answer is never cached
    return _half_deleted(root, index.stat().st_ctime_ns if index.is_file() else time.monotonic())


@lru_cache(maxsize=8)
def _half_deleted(root: Path, stamp: object) -> frozenset[str]:
    rows = _run(root, "ls-files", "--unmerged", "-z").decode(errors="replace").split("\0")
    stages: defaultdict[str, str] = defaultdict(str)
    for about, _, file in (row.partition("\t") for row in rows if row):
        stages[file] += about[-1]
    return frozenset(file for file, held in stages.items() if held in ("12", "13"))


def merge_by_union(folder: Folder, file: str) -> None:
    """Have git keep both sides' lines when two branches add to the file."""
    directory, slash, name = file.rpartition("/")
    _ensure_lines(folder, f"{directory}{slash}.gitattributes", [f"{name} merge=union"])


def version_index_only(folder: Folder, index_file: str) -> None:
    _ensure_lines(folder, ".gitignore", [_IGNORE_TOPICS, f"!/{index_file}"])


def versions_index_only(folder: Folder) -> bool:
    """Read the choice from `.gitignore`, so that it also holds in colleagues' clones."""
    return _IGNORE_TOPICS in split_lines(folder.read(".gitignore"))


def _run(directory: Path, *arguments: str, given: bytes = b"") -> bytes:
    """Run git and return its output, which is empty outside a repository."""
    try:
        done = subprocess.run(["git", *arguments], cwd=directory, input=given, capture_output=True)
    except OSError:  # git is not installed, or the folder is not there yet
        return b""
    return done.stdout


def _ensure_lines(folder: Folder, file: str, wanted: list[str]) -> None:
    text = folder.read(file)
    lines = split_lines(text)
    if missing := [line for line in wanted if line not in lines]:
        folder.write(file, styled_like(text, join_lines(lines + missing)))
