"""What an outside agent is offered: the workspace's own tools, and four that pace a turn.

Files, the shell, the web and sub-agents are left out, because such an agent has its own.
"""

from ctx_kernel.errors import CtxError
from ctx_kernel.journal.records import Block
from ctx_kernel.plugins.cells import tools as cells
from ctx_kernel.plugins.definitions import tools as definitions
from ctx_kernel.plugins.memory import tools as memory
from ctx_kernel.plugins.variables import inspecting, versions
from ctx_kernel.prompts import prompt
from ctx_kernel.workspace.tools import core
from ctx_kernel.workspace.tools.registry import TEXT

BEGIN, CONCLUDE, WAIT, CANCEL = "begin", "conclude", "wait", "cancel"
LEAVE = "leave"  # `ctx-kernel mcp` sends this by itself as it exits.

_OF_THE_WORKSPACE = [
    *(tool for tool in core.TOOLS if tool.name != "tool_search"),
    *cells.TOOLS,
    inspecting.TOOL,
    *versions.TOOLS,
    definitions.TOOL,
    *memory.READING,
    *memory.WRITING,
]
NAMES = {tool.name for tool in _OF_THE_WORKSPACE}
READERS = {tool.name for tool in _OF_THE_WORKSPACE if tool.effect == "reads"}
_NOTEBOOK = TEXT | {"description": "Its file name or path. Needed only if several are shared."}


def listing() -> list[Block]:
    """Describe the tools in MCP's words. A client asks for them before any kernel is shared."""
    answering = prompt("system").partition("\nAnswering: ")[2]
    return [
        _described(
            BEGIN,
            "Start here for each new request of the user's. `question` is their request, word for "
            "word, with any terms that they define. It adds a cell for your turn, and returns the "
            "notebook's outline, new outputs, variables, definitions, memory and earlier answers.",
            _taking("question"),
        ),
        *(
            _described(x.name, x.description, x.schema, only_reads=x.name in READERS)
            for x in _OF_THE_WORKSPACE
        ),
        _described(
            CONCLUDE,
            "End your turn. `answer` is Markdown, which stands in the notebook above your steps "
            f"and goes into reports. In it, {answering}",
            _taking("answer"),
        ),
        _described(WAIT, "Wait for the result of a call that is still at work.", _taking(), True),
        _described(CANCEL, "Interrupt the call that is still at work.", _taking()),
    ]


def text_in(given: Block, key: str) -> str:
    """Return the one input of `begin` or `conclude`."""
    if not (isinstance(text := given.get(key), str) and text.strip()):
        raise CtxError(f"Nothing was done. Call it again with `{key}`, as text.")
    return "\n".join(text.splitlines()).strip()


def _taking(*keys: str) -> Block:
    return {"type": "object", "properties": dict.fromkeys(keys, TEXT), "required": list(keys)}


def _described(name: str, description: str, schema: Block, only_reads: bool = False) -> Block:
    properties = schema["properties"] | ({} if name in (WAIT, CANCEL) else {"notebook": _NOTEBOOK})
    return {
        "name": name,
        "description": description,
        "inputSchema": schema | {"properties": properties},
        "annotations": {"readOnlyHint": only_reads},
    }
