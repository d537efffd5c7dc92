"""Read from git, and set up how it merges the folder. Nothing here stages or commits."""

import datetime
import getpass
import io
import re
import subprocess
import time
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from memdir.folder import Folder, is_index
from memdir.frontmatter import as_date
from memdir.text import join_lines, split_lines, styled_like

_IGNORE_TOPICS = "*.md"
# A raw log has a commit's date and author, and then each file with its blobs before and after.
_LOGGED = re.compile(r"\x01([^\0]*)\0| (\w+) (\w+) [AM]\0([^\0]+\.md)\0", re.I)


class Revision(NamedTuple):
    """One commit's change to one file. `before` is empty if the commit added it."""

    author: str
    date: datetime.date | None
    before: str
    after: str


def user_name(directory: Path) -> str:
    """Return git's `user.name` as it applies in `directory`, or else the login name."""
    existing = next(path for path in (directory, *directory.parents) if path.is_dir())
    output = _run(existing, "config", "user.name")
    try:
        return output.decode(errors="replace").strip() or getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return "unknown"


def revisions(root: Path) -> Mapping[str, list[Revision]]:
    """Map each topic file that this branch has ever had to its revisions, oldest first."""
    return _revisions(root, stamp) if (stamp := _stamp(root, "logs/HEAD")) else {}


@lru_cache(maxsize=4)
def _revisions(root: Path, stamp: object) -> Mapping[str, list[Revision]]:
    options = ("--raw", "-z", "-m", "--no-abbrev", "--no-renames", "--relative", "--full-history")
    order = ("--root", "--topo-order", "--reverse", "--format=%x01%as %aN")
    log = _run(root, "log", *options, *order, "--", ".").decode(errors="replace")
    rows = [row for row in _LOGGED.findall(log) if not is_index(row[3])]
    blobs = list({blob for row in rows if row[3] for blob in row[1:3]})
    given = join_lines(blobs).encode()
    stream = io.BytesIO(_run(root, "cat-file", "--batch", given=given) if blobs else b"")
    texts: defaultdict[str, str] = defaultdict(str)
    for blob in blobs:
        if len(header := stream.readline().split()) == 3:  # a partial clone may lack the blob
            texts[blob] = stream.read(int(header[2]) + 1)[:-1].decode(errors="replace")
    found: dict[str, list[Revision]] = {}
    date = author = ""
    for commit, before, after, file in rows:
        if commit:
            date, _, author = commit.partition(" ")
        elif texts[after]:
            revision = Revision(author, as_date(date), texts[before], texts[after])
            found.setdefault(file, []).append(revision)
    return found


def has_committed(directory: Path, texts: list[str], files: str) -> bool:
    """Tell whether the last commit holds any of these texts, in files that match a pattern."""
    given = join_lines(texts).encode(errors="replace")
    return bool(_run(directory, "grep", "-lF", "-f", "-", "HEAD", "--", f":/{files}", given=given))


def half_deleted(root: Path) -> frozenset[str]:
    """Find the files that one side of an unfinished merge deleted and the other changed.

    Git puts no conflict markers in such a file, so only git's own index shows it.
    """
    return _half_deleted(root, stamp) if (stamp := _stamp(root, "index")) else frozenset()


def _stamp(root: Path, file: str) -> object:
    """Return a value that changes with one of git's own files, or None outside a repository."""
    repository = next((path / ".git" for path in root.parents if (path / ".git").exists()), None)
    if repository is None or not root.is_dir():
        return None
    try:
        if repository.is_file():  # In a linked worktree it names the real folder.
            named = repository.read_text(encoding="utf-8").removeprefix("gitdir:").strip()
            repository = repository.parent / named
        stat = (repository / file).stat()
    except (OSError, ValueError):
        return int(time.monotonic()) + 1  # The answer is then kept for a second at most.
    return stat.st_ctime_ns, stat.st_size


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
