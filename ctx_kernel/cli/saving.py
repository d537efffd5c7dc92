"""Write a file of the user's."""

import os
from pathlib import Path

import click

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.file import write_atomically


def check_writable(path: Path) -> None:
    """Refuse a read-only file. Saving replaces the file, so its permissions would not stop that."""
    if not path.parent.is_dir():
        raise CtxError(f"The folder {path.parent} does not exist. Make it first.")
    for each in filter(Path.exists, (path, path.parent)):
        if not (os.access(each, os.W_OK) and each.stat().st_mode & 0o222):  # root passes the first
            raise CtxError(
                f"{path.name} cannot be saved, because {each} is read-only. "
                "Allow writing, or work in another folder."
            )


def save(path: Path, text: str) -> None:
    write_atomically(path, f"{text}\n".encode(errors="replace"))
    click.echo(f"Saved {path}", err=True)
