"""Write or edit a file. The user approves the diff."""

import difflib
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block
from ctx_kernel.plugins.files import contents, paths, reading
from ctx_kernel.workspace.tools.registry import TEXT, Preview, Tool, ToolContext
from memdir.secrets import MASK
from memdir.text import plain, split_lines, styled_like


@dataclass(frozen=True)
class FileChange:
    file: Path
    before: str
    after: str

    def __post_init__(self) -> None:
        if self.after.count(MASK) > self.before.count(MASK):
            raise CtxError(f"{MASK} would be saved in place of a secret. Edit around that text.")

    @property
    def _changes_nothing(self) -> bool:
        return self.before == self.after and self.file.exists()

    def preview(self, context: ToolContext) -> Preview:
        name = paths.titled(context, self.file)
        if self._changes_nothing:
            return Preview(f"{name} is left as it is", effect=paths.reading(context, self.file))
        was = name if self.file.exists() else "(a new file)"
        before, after = split_lines(self.before), split_lines(self.after)
        diff = "\n".join(difflib.unified_diff(before, after, was, name, lineterm=""))
        return Preview(diff or f"{name}: an empty file, or other line ends", "diff")

    def save(self, context: ToolContext) -> str:
        """Replace the file in one step, so that a full disk cannot leave half of it."""
        if self._changes_nothing:
            return "Nothing changed."
        self.file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=self.file.parent) as folder:
            draft = Path(folder, self.file.name)
            draft.write_bytes(self.after.encode(errors="replace"))
            if self.file.exists():
                shutil.copymode(self.file, draft)
            with context.kernel.changing_file(self.file):
                draft.replace(self.file)
        reading.note_read(context.session, self.file)
        return f"Saved {paths.label(context, self.file)}."


def write(context: ToolContext, path: str, content: str) -> FileChange:
    file = paths.located(context, path)
    _refuse_notebook(file)
    if not file.exists():
        return FileChange(file, "", content)
    before = _text(context, file)
    return FileChange(file, before, styled_like(before, plain(content)))


def edit(
    context: ToolContext, path: str, old: str, new: str, everywhere: bool = False
) -> FileChange:
    file = paths.located(context, path)
    before, finds_old = _text(context, file), _finder(old)
    count = len(finds_old.findall(before))
    # A replay skips an edit that is already made: `old` is gone, or `new` holds it and is there.
    if context.replaying and (not count or (old in new and _finder(new).search(before))):
        return FileChange(file, before, before)
    if not count:
        raise CtxError(f"`old` is not in {path}. Copy it exactly, without the line numbers.")
    if count > 1 and not everywhere:
        raise CtxError(f"`old` is in {path} {count} times. Give more of it, or set `everywhere`.")
    new = plain(new).replace("\n", "\r\n" if "\r\n" in before else "\n")
    return FileChange(file, before, finds_old.sub(lambda _: new, before))


def _finder(text: str) -> re.Pattern[str]:
    return re.compile(r"\r?\n".join(map(re.escape, text.replace("\r\n", "\n").split("\n"))))


def _refuse_notebook(file: Path) -> None:
    if contents.is_notebook(file):
        raise CtxError(
            "File tools do not change notebooks. For the open one, use edit_cell and insert_cell."
        )


def _text(context: ToolContext, file: Path) -> str:
    contents.require_file(file)
    _refuse_notebook(file)
    if not os.access(file, os.W_OK):
        raise CtxError(f"{file.name} is read-only. Save under another name, or ask the user.")
    if not context.replaying:
        reading.require_read(context.session, file)
    try:
        return contents.whole(file).decode()
    except UnicodeDecodeError:
        raise CtxError(f"{file.name} is not UTF-8. Change it with the python tool.") from None


def _tool(
    name: str, about: str, change: Callable[..., FileChange], required: Block, **optional: Block
) -> Tool:
    def preview(context: ToolContext, **given: Any) -> Preview:
        return change(context, **given).preview(context)

    def run(context: ToolContext, **given: Any) -> str:
        # The change is worked out again, since the file may have changed while the user decided.
        return change(context, **given).save(context)

    return Tool(
        name,
        about,
        run,
        required,
        optional,
        "acts outside",
        preview=preview,
        rewinds=True,
        replay="repeat",
    )


TOOLS = [
    _tool(
        "write_file",
        "Create and save a text file, such as a script or report, or overwrite one you have read.",
        write,
        {"path": TEXT, "content": {"type": "string"}},
    ),
    _tool(
        "edit_file",
        "Modify a text file that you have read, to fix or change it: replace the exact text `old` "
        "with `new`. `old` must occur once, unless `everywhere` is true.",
        edit,
        {"path": TEXT, "old": TEXT, "new": {"type": "string"}},
        everywhere={"type": "boolean"},
    ),
]
