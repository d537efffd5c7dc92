"""Tab after `@` in a prompt offers variables, cells and files."""

import re
from pathlib import Path
from types import ModuleType
from typing import Any

from IPython.core.getipython import get_ipython

from ctx_kernel.python.magics import magics_in

_MENTION = re.compile(r"(?<![\w@])@([\w./\[-]*)\Z")
_MOST = 50


def complete_mention(context: Any) -> Any:
    """A matcher for IPython's completer."""
    if isinstance(context, str):  # IPython before 8.6, which does not tell the cell's text
        return []
    lines = context.full_text.split("\n")[: context.cursor_line]
    before = "\n".join([*lines, context.text_until_cursor])
    if not ((typed := _MENTION.search(before)) and _ends_in_a_prompt(before)):
        return {"completions": []}
    from IPython.core.completer import SimpleCompletion

    completions = [
        SimpleCompletion(name, type=kind)
        for kind, names in _names(typed[1]).items()
        for name in names
        if name.startswith(typed[1])
    ][:_MOST]
    return {"completions": completions, "matched_fragment": typed[1], "suppress": True}


vars(complete_mention).update(matcher_api_version=2, matcher_priority=100)


def _ends_in_a_prompt(source: str) -> bool:
    return any(x.name == "agent" and source.count("\n") in x.rows for x in magics_in(source))


def _names(start: str) -> dict[str, list[str]]:
    from ctx_kernel.kernel.variables import visible

    shell: Any = get_ipython()
    variables = [name for name, value in visible(shell).items() if type(value) is not ModuleType]
    counts = range(len(shell.history_manager.input_hist_raw) - 1, 0, -1)
    folder = start[: start.rfind("/") + 1]
    found = (path for path in sorted(Path(folder).glob("*")) if path.name[0] != ".")
    files = [folder + path.name + ("/" if path.is_dir() else "") for path in found]
    return {"variable": variables, "file": files, "cell": [f"In[{count}]" for count in counts]}
