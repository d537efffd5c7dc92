"""Read a file's contents, leaving out private cells and credentials."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ctx_kernel.errors import CtxError
from ctx_kernel.notebook.cells import PRIVATE_TAG, Cell
from ctx_kernel.privacy.notebooks import NotebookReader
from memdir.secret_names import is_secret
from memdir.secret_shapes import KEY_OPENING
from memdir.secrets import MASK

LONGEST_LINE = 1 << 20
_LARGEST_MB = 20  # of a file that is held in memory
# A notebook may be exported to these kinds of file, or paired with one by Jupytext.
_EXPORTS = (".py", ".qmd", ".rmd", ".md", ".markdown", ".myst", ".mystnb", ".mnb", ".rst", ".html")
_KEY_OPENS = re.compile(rf"{KEY_OPENING}\s*$")
_KEY_LINE = re.compile(r"\s*(?:[A-Za-z0-9+/=]*|[\w-]+: .*)")


def is_notebook(path: Path) -> bool:
    """Whether the file is a notebook or a backup of one, such as sales.ipynb.bak."""
    return ".ipynb" in path.name.lower()


def require_file(path: Path) -> None:
    if path.is_dir():
        raise CtxError(f"{path} is a folder. List it with glob.")
    if not path.is_file():
        raise CtxError(f"There is no file {path}. Look for it with glob.")


def lines(path: Path, notebooks: NotebookReader) -> Iterator[str]:
    """Yield a text file's lines one at a time, since it may be larger than memory."""
    notebooks.require_open(path)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        if "\0" in file.read(8192):
            raise CtxError(f"{path.name} is not UTF-8 text. Load it with the python tool.")
        file.seek(0)
        if path.suffix.lower() in _EXPORTS:
            if any(PRIVATE_TAG in line.lower() or Cell(line).is_private for line in file):
                raise CtxError(f"{path.name} holds a private cell, so tools do not open it.")
            with suppress(CtxError):  # An export may lack the tags, so its notebook is read too.
                notebooks.read(path.with_suffix(".ipynb"))
        file.seek(0)
        is_dotenv = ".env" in path.name.lower()
        in_key = False  # The lines of a private key cannot be recognised one at a time.
        while piece := file.readline(LONGEST_LINE):
            line = piece.removesuffix("\n")
            while piece and not piece.endswith("\n"):
                piece = file.readline(LONGEST_LINE)
            in_key = in_key and bool(_KEY_LINE.fullmatch(line))
            yield MASK if in_key else _without_secret(line) if is_dotenv else line
            in_key = in_key or ("-----" in line and bool(_KEY_OPENS.search(line)))


def _without_secret(assignment: str) -> str:
    """Mask a .env line's value if it is a secret, as it may not be in the environment yet."""
    name, _, value = assignment.partition("=")
    return f"{name}={MASK}" if is_secret(name, value.strip()) else assignment


def whole(path: Path) -> bytes:
    if path.stat().st_size > _LARGEST_MB << 20:
        raise CtxError(f"{path.name} is over {_LARGEST_MB} MB. Work on it with the python tool.")
    return path.read_bytes()
