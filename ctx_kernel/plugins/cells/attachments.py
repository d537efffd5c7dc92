"""`@name` in a prompt attaches a variable, a cell or one of the project's files."""

import re
from contextlib import suppress
from dataclasses import replace

from ctx_kernel.context.items import notice, text_blocks, text_of
from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Notice
from ctx_kernel.plugins.cells.tools import CellTools
from ctx_kernel.plugins.files import paths, reading
from ctx_kernel.plugins.variables import inspecting
from ctx_kernel.plugins.variables.schemas import Schemas
from ctx_kernel.privacy.notebooks import NotebookReader
from ctx_kernel.workspace import opening
from ctx_kernel.workspace.tools import calls
from ctx_kernel.workspace.tools.registry import Outcome, ToolContext
from ctx_kernel.workspace.turn import Plugin, Turn

# This skips an @ in an address or in code, and `@mean[…]`, which some answer formats use.
_MENTION = re.compile(
    r"""`[^`]*`|(?<![\w@])@(?:((?:In)?\[\d+\]|cell-\w+)|"([^"\n]+)"|([\w./~-]++)(?!\[))"""
)
_MOST_ATTACHMENTS = 10


class Attachments(Plugin):
    joins_outside_agents = True

    def __init__(self, cells: CellTools, notebooks: NotebookReader, schemas: Schemas) -> None:
        self._schemas = schemas
        self._cells, self._read_file = cells, reading.tools(notebooks)[0]

    def before_prompt(self, turn: Turn, prompt: str) -> None:
        context, attached = turn.context, dict[str, Outcome]()
        mentions = dict.fromkeys(filter(any, _MENTION.findall(prompt)))
        for cell, quoted, bare in list(mentions)[:_MOST_ATTACHMENTS]:
            name = cell or quoted or bare.rstrip(".")
            try:
                outcome = self._cells.read(context, cell) if cell else self._named(context, name)
                if outcome and not outcome.runs:
                    raise CtxError(text_of(outcome.content))
            except CtxError as error:
                context.user.tell(f"@{name} was not attached. {error}")
                continue
            if outcome:
                content = text_blocks(f"@{name}") + outcome.content
                attached[outcome.runs[0]] = replace(outcome, content=content)
        if attached:
            context.session.record(Notice("new cells", notice("The next prompt has attachments.")))
            opening.stage(context.session, "attached", list(attached.values()), "I have read them.")

    def _named(self, context: ToolContext, name: str) -> Outcome | None:
        """Attach the file or variable of this name. Return None if there is none, as for @alice."""
        variables = context.kernel.variables()
        with suppress(OSError):  # The name may be too long for a file's.
            if name not in variables and (file := paths.located(context, name)).is_file():
                if not paths.is_inside(context, file):
                    raise CtxError("It is outside the project. Ask the agent to read it.")
                context.user.note(f"Attached {name}.")
                return calls.perform(context, self._read_file, {"path": name})
        if (variable := name.partition(".")[0]) in variables:
            context.user.note(f"Attached {variable}:")
            return inspecting.inspect_variable(self._schemas, context, variable)
        return None
