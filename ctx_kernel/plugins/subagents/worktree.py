"""A git worktree for one task, and the changes made in it."""

import os
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ctx_kernel.errors import CtxError

# Whatever the user's git config says, the diff must be one that `git apply` takes.
_DIFF = (
    "diff", "--cached", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative",
    "--unified=3", "--src-prefix=a/", "--dst-prefix=b/",
)  # fmt: skip
_NO_CACHES = (".", ":(exclude,glob)**/__pycache__/**")  # importing a module is no change to it


def repository_of(folder: Path) -> Path:
    try:
        return Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")).strip()).resolve()
    except CtxError as error:
        raise CtxError(
            f"A worktree needs a git repository, and {folder} is not in one ({error}). Run "
            "`git init` and commit, or leave the isolation out."
        ) from None


def head_of(folder: Path) -> str:
    repository = repository_of(folder)
    try:
        return _git(repository, "rev-parse", "--verify", "HEAD").decode().strip()
    except CtxError:
        raise CtxError(f"A worktree starts from a commit, and {repository} has none yet.") from None


@dataclass(frozen=True)
class Worktree:
    project: Path
    path: Path
    commit: str = ""

    @property
    def exists(self) -> bool:
        """Without its `.git` file, git would take the folder for part of the user's checkout."""
        return (self.path / ".git").is_file()

    def create(self) -> None:
        _git(self.project, "worktree", "add", "--detach", "--", str(self.path), self.commit)

    def counterpart(self, folder: Path) -> Path:
        """Return the worktree's copy of a folder, and create it if git has left it out."""
        inside = self.path / folder.relative_to(repository_of(self.project))
        inside.mkdir(parents=True, exist_ok=True)
        return inside

    def diff(self) -> str:
        """Return a list of the changed files and then their patch, or "" if nothing changed."""
        return self._changes("--stat=100", "--patch").decode(errors="replace")

    def patch(self) -> bytes:
        return self._changes("--binary")

    def apply(self, patch: bytes) -> None:
        """Apply all the changes to the user's files, or none. Nothing is staged or committed."""
        try:
            _apply(repository_of(self.project), patch)
        except CtxError as error:
            raise CtxError(
                f"Nothing was applied, because your files have changed since:\n{error}\nUndo or "
                f"stash those changes and try again, or copy what you want from {self.path}."
            ) from None

    def restore(self, patch: bytes, was_applied: bool) -> None:
        """Make the worktree anew with its changes, and take those out of the user's files."""
        self.create()
        try:
            _apply(self.path, patch)
            if was_applied:
                _apply(repository_of(self.project), patch, "--reverse")
        except CtxError as error:
            self.remove()
            raise CtxError(f"Nothing was undone, as the files have changed:\n{error}") from None

    def remove(self) -> None:
        """Remove the worktree, even if it was deleted by hand or the project has been moved."""
        if self.exists or self.commit:
            with suppress(CtxError):
                _git(self.project, "worktree", "remove", "--force", "--", str(self.path))
        shutil.rmtree(self.path, ignore_errors=True)

    def _changes(self, *form: str) -> bytes:
        if not self.exists:
            raise CtxError(
                f"The worktree is no longer at {self.path}, so it can only be discarded."
            )
        _git(self.path, "add", "--all", "--", *_NO_CACHES)
        return _git(self.path, *_DIFF, *form, "--end-of-options", self.commit, "--")


def _apply(folder: Path, patch: bytes, *options: str) -> None:
    if patch:
        _git(folder, "apply", "--whitespace=nowarn", *options, given=patch)


def _git(folder: Path, *arguments: str, given: bytes = b"") -> bytes:
    command = ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.quotePath=false"]
    try:
        done = subprocess.run(
            [*command, *arguments],
            cwd=folder,
            input=given,
            capture_output=True,
            start_new_session=os.name == "posix",  # Interrupting a cell must not stop git.
        )
    except OSError as error:
        raise CtxError(f"git could not be run: {error}") from None
    if done.returncode:
        raise CtxError(done.stderr.decode(errors="replace").strip())
    return done.stdout
