"""The tools with which the agent reads, edits and runs the notebook's cells."""

import difflib
import uuid
from dataclasses import replace

from ctx_kernel.context import persist
from ctx_kernel.context.items import notice, text_blocks
from ctx_kernel.errors import CtxError
from ctx_kernel.kernel.live import LiveKernel
from ctx_kernel.notebook.cells import Cell
from ctx_kernel.notebook.document import Notebook
from ctx_kernel.notebook.editing import Editor
from ctx_kernel.notebook.outline import Row
from ctx_kernel.plugins.cells.ordering import Ordering
from ctx_kernel.plugins.cells.outline import Outline
from ctx_kernel.user import User
from ctx_kernel.workspace.tools import calls
from ctx_kernel.workspace.tools.registry import TEXT, Outcome, Preview, Tool, ToolContext
from ctx_kernel.workspace.turn import Plugin, Turn
from memdir.secrets import MASK

_SOURCE = {"type": "string"}
_CELL = TEXT | {"description": "A label from the outline, or a count such as In[7]"}
_USERS_MAGICS = ("agent", "config", "context", "memory", "rewind")
_PROPOSED = (
    "Nothing was changed, because this front end cannot edit cells. The user has been shown what "
    "you propose. Tell them to make the change themselves, and do not run it for them."
)


class CellTools(Plugin):
    joins_outside_agents = True
    joins_rewording = True  # so that `written` never holds the cells of an earlier turn
    _previewed: Row  # the cell as the latest preview showed it

    def __init__(
        self, notebook: Notebook, outline: Outline, editor: Editor, kernel: LiveKernel
    ) -> None:
        self._notebook, self._outline, self._editor = notebook, outline, editor
        self._kernel = kernel
        self.written: list[str] = []  # in this turn, the sources of the cells it edited or ran
        self._labels: dict[str, str] = {}  # This maps each name used in this turn to a label.
        self._insert_after = ""  # the key of the cell that a new one follows by default
        self._just_ran: tuple[str, str, Outcome] | None = None  # "Accept and run" sets this.
        self._unedited: set[str] = set()  # the keys of cells whose edit in this reply was not made

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        self.written.clear()
        self._labels.clear()
        self._insert_after, self._just_ran = turn.cell, None

    def before_step(self, turn: Turn) -> None:
        self._unedited.clear()

    def after_answer(self, turn: Turn) -> None:
        if self.written or turn.context.session.view.profile.is_outside:
            Ordering(turn, self._notebook, self._editor).arrange(self.written)

    def tools(self, user: User) -> list[Tool]:
        return [replace(x.bound(self), core=x.core and self._editor.can_edit) for x in TOOLS]

    def read(self, context: ToolContext, cell: str) -> Outcome:
        session, row = context.session, self._open_cell(context, cell)
        run = self._outline.run_of(session, row)
        content = session.present(run, f"{row.label}: {persist.heading(run)}")
        return Outcome(content, runs=[run.id], extent=persist.extent(run, session.view.profile))

    def _preview_edit(self, context: ToolContext, cell: str, source: str | None = None) -> Preview:
        row = self._open_cell(context, cell)
        old = row.cell
        self._unedited.add(old.key)
        if old.source.strip() and not (
            old.source in self.written or self._outline.known_run(context.session, old)
        ):
            raise CtxError(f"You have not seen {cell} as it is now. Use read_cell first.")
        if source == old.source:
            self._unedited.discard(old.key)
            raise CtxError(f"{cell} has that source already.")
        self._previewed = row
        name = f"In[{row.count}]" if row.count else f"a {old.kind} cell"
        diff = _diff(
            old.source, _checked(source or ""), name if source is not None else f"delete {name}"
        )
        return self._as_edit(diff, old.key, old.kind == "code" and bool(source))

    def _edit(self, context: ToolContext, cell: str, source: str | None = None) -> Outcome:
        row = self._previewed  # Use the cell as it was approved, whatever has been typed since.
        if not self._editor.can_edit:
            if source is not None:
                context.user.show_code(
                    "Its new text, for you to paste", source, _language(row.cell.kind)
                )
            return Outcome(text_blocks(_PROPOSED))
        id = self._notebook.id_of(row.cell.key)
        self._editor.replace(context.session.view.turn, id, row.cell.source, source)
        self.written.append(source or "")
        self._unedited.discard(row.cell.key)
        if source is None:
            return Outcome(text_blocks(f"Deleted {row.label}."))
        return self._after_writing(context, row.label, f"Edited {row.label}.")

    def _preview_insert(
        self, context: ToolContext, source: str, after: str = "", kind: str = "code"
    ) -> Preview:
        diff = _diff("", _checked(source), f"a new {kind} cell")
        above = self._above(context, after) or self._notebook.as_shown()[0].key
        return self._as_edit(diff, above, kind == "code")

    def _insert(
        self, context: ToolContext, source: str, after: str = "", kind: str = "code"
    ) -> Outcome:
        if not self._editor.can_edit:
            context.user.show_code("A new cell, for you to paste", source, _language(kind))
            return Outcome(text_blocks(_PROPOSED))
        above = self._above(context, after)
        turn = context.session.view.turn
        id = self._editor.insert(turn, self._notebook.id_of(above), kind, source)
        self.written.append(source)
        context.gate.catch_up()
        key = self._notebook.key_of(id)
        self._insert_after = key if above == self._insert_after else self._insert_after
        [label] = (x.label for x in self._outline.rows(context.session) if x.cell.key == key)
        return self._after_writing(context, label, f"Inserted {label}.")

    def _preview_run(self, context: ToolContext, cell: str) -> Preview:
        self._previewed = row = self._open_cell(context, cell)
        if row.cell.kind != "code":
            raise CtxError(f"{cell} is not a code cell, so there is nothing to run.")
        if row.cell.key in self._unedited:
            raise CtxError(f"Not run, since the edit of {cell} was not made.")
        if self._has_just_run(context, row):
            return Preview(f"{cell} has run already", effect="reads")
        return Preview(row.cell.source, "python", cell=self._notebook.id_of(row.cell.key))

    def _run(self, context: ToolContext, cell: str) -> Outcome:
        if self._just_ran and self._has_just_run(context, self._previewed):
            told = f"Not run again. It ran with your edit, as {self._just_ran[2].runs[0]}."
            return Outcome(text_blocks(told), self._just_ran[2].is_error)
        return self._execute(context, self._previewed.cell)

    def _execute(self, context: ToolContext, cell: Cell) -> Outcome:
        id, request, count = self._notebook.id_of(cell.key), "", self._kernel.next_count
        if self._editor.can_edit:
            turn, request = context.session.view.turn, uuid.uuid4().hex
            self._editor.begin_run(turn, id, cell.source, request, count)
        self.written.append(cell.source)
        execution = self._kernel.run_cell(replace(cell, id=cell.id or id), request)
        outcome = calls.recorded(context, "user", cell.source, execution, cell.key)
        renumbered = text_blocks(notice(f"The cell is now In[{count}].")) if request else []
        return replace(outcome, content=outcome.content + renumbered)

    def _after_writing(self, context: ToolContext, label: str, done: str) -> Outcome:
        if not context.and_run:
            return Outcome(text_blocks(done))
        context.gate.catch_up()
        cell = replace(self._outline.find(context.session, label).cell, source=self.written[-1])
        outcome = self._execute(context, cell)
        self._just_ran = cell.key, cell.source, outcome
        told = text_blocks(f"{done} The user has run it, so do not run it again:")
        return replace(outcome, content=told + outcome.content)

    def _has_just_run(self, context: ToolContext, row: Row) -> bool:
        key, source, outcome = self._just_ran or ("", "", None)
        is_latest = outcome and outcome.runs == list(context.session.view.runs)[-1:]
        return bool(is_latest and (key, source) == (row.cell.key, row.cell.source))

    def _as_edit(self, diff: str, key: str, is_code: bool) -> Preview:
        if not self._editor.can_edit:
            return Preview(diff, "diff", effect="reads")
        return Preview(diff, "diff", cell=self._notebook.id_of(key), offers_run=is_code)

    def _above(self, context: ToolContext, after: str) -> str:
        """Return the key of the cell that a new cell will follow, or "" for the notebook's top."""
        if after.strip().lower() == "top":
            return ""
        return self._find(context, after).cell.key if after else self._insert_after

    def _find(self, context: ToolContext, name: str) -> Row:
        """Find a cell by a name that the model used, even if its count has since changed."""
        row = self._outline.find(context.session, self._labels.get(name, name))
        self._labels[name] = row.label
        return row

    def _open_cell(self, context: ToolContext, name: str) -> Row:
        self._editor.look()
        context.gate.catch_up()
        row = self._find(context, name)
        if row.hidden_as:
            raise CtxError(f"{name} is {row.hidden_as}, and is left to the user.")
        return row


def _checked(source: str) -> str:
    cell = Cell(source)
    if MASK in source:
        raise CtxError(f"{MASK} would take the place of a secret. Ask the user to make the change.")
    if cell.is_private or any(x.is_ours and x.name in _USERS_MAGICS for x in cell.magics):
        raise CtxError("Only the user writes prompts, settings and private cells.")
    return source


def _diff(old: str, new: str, name: str) -> str:
    """Return a diff with every line, since a cell is short and the user must judge all of it."""
    before, after = old.splitlines(), new.splitlines()
    lines = difflib.unified_diff(before, after, n=len(before), lineterm="")
    return "\n".join([f"@@ {name} @@", *list(lines)[3:]])


def _language(kind: str) -> str:
    return "python" if kind == "code" else "markdown"


# Where cells can be edited, fixing one is too common to spend a request on tool_search.
TOOLS = [
    Tool(
        "read_cell",
        "Read a cell of this notebook as it is on screen, run or not, with its output.",
        CellTools.read,
        required={"cell": _CELL},
        core=True,
    ),
    Tool(
        "edit_cell",
        "Fix or rewrite a code or Markdown cell of this notebook in place. `source` is "
        "its whole new text. To run it, call run_cell in the same reply.",
        CellTools._edit,
        required={"cell": _CELL, "source": _SOURCE},
        effect="changes notebook",
        replay="skip",
        preview=CellTools._preview_edit,
        core=True,
    ),
    Tool(
        "insert_cell",
        "Add a code or Markdown cell to this notebook, `after` a cell or at the `top`. "
        "By default it goes below the prompt and any cells that you added there.",
        CellTools._insert,
        required={"source": TEXT},
        optional={"after": _CELL, "kind": {"enum": ["code", "markdown"]}},
        effect="changes notebook",
        replay="skip",
        preview=CellTools._preview_insert,
    ),
    Tool(
        "delete_cell",
        "Remove a cell from this notebook.",
        CellTools._edit,
        required={"cell": _CELL},
        effect="changes notebook",
        replay="skip",
        preview=CellTools._preview_edit,
    ),
    Tool(
        "run_cell",
        "Execute a code cell of this notebook, which gets the output and a new count.",
        CellTools._run,
        required={"cell": _CELL},
        effect="changes kernel",
        replay="skip",
        preview=CellTools._preview_run,
        core=True,
    ),
]
