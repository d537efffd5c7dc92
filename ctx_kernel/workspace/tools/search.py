"""Find the tools that a query asks for."""

import re
from contextlib import suppress

from ctx_kernel.context.items import text_of
from ctx_kernel.model.side_jobs import Job, SideModel
from ctx_kernel.privacy.gate import Outdated
from ctx_kernel.workspace.tools.registry import Outcome, Tool, ToolContext
from memdir.search import best_matches
from memdir.text import shorten

_JOB = Job(
    "tools",
    "Finding tools by their meaning",
    "they are found by their words",
    reply_tokens=300,
    attempts=1,
    has_fallback=True,
)
_MOST_LOADED = 5
_FEW_TOOLS = 30  # Up to this many tools, a search by words is enough.
_NAME = re.compile(r"[\w-]+")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])")  # in camelCase


def tool_search(context: ToolContext, query: str) -> Outcome | str:
    tools = {tool.name.lower(): tool for tool in context.tools.on_demand()}
    words = list(dict.fromkeys(_NAME.findall(query.lower().removeprefix("select:"))))
    if all(word in tools for word in words):
        found = words
    else:
        # A name such as `plan` is also a plain word, but one such as `read_file` is meant.
        named = [word for word in words if "_" in word and word in tools]
        ranked = [tool.name.lower() for tool in by_words(query, list(tools.values()))]
        likeliest_first = [tools[name] for name in dict.fromkeys([*ranked, *tools])]
        picked = _by_meaning(context, query, likeliest_first)
        found = list(dict.fromkeys(named + picked + ranked))[: max(_MOST_LOADED, len(named))]
    if not found:
        names = "\n".join(tool.name for tool in tools.values())
        return f"Nothing was loaded. These can be, by name:\n{names}"
    return Outcome([{"type": "tool_reference", "tool_name": tools[name].name} for name in found])


def by_words(query: str, tools: list[Tool]) -> list[Tool]:
    return [tools[position] for position in best_matches(query, map(_texts, tools), len(tools))]


def _by_meaning(context: ToolContext, query: str, tools: list[Tool]) -> list[str]:
    """Words alone do not lead from "rainfall" to "precipitation", so the side model is asked."""
    session, connection = context.session, context.connection
    if not connection or len(tools) <= _FEW_TOOLS:
        return []
    side = SideModel(session, connection, session.view.profile)

    def ask() -> str:
        if side.profile.model == side.main.model:  # The main model is too dear or slow.
            return ""
        room = side.room(_JOB)
        asked = side.cut(query, room // 8)
        lines = [f"{tool.name}: {shorten(tool.description, 200)}" for tool in tools]
        listing = "\n".join(side.fitting(lines, room - side.size(asked)))
        material = f"<tools>\n{listing}\n</tools>\n<query>\n{asked}\n</query>"
        return text_of(side.ask(_JOB, material).blocks)

    names = ""
    with suppress(Outdated):
        names = _JOB.run(session, ask, context.user.tell) or ""
    known = {tool.name.lower() for tool in tools}
    return [name for name in _NAME.findall(names.lower()) if name in known]


def _texts(tool: Tool) -> tuple[str, str, str]:
    inputs = (
        f"{key} {about.get('description', '')} {about.get('enum', '')}"
        for key, about in tool.schema.get("properties", {}).items()
        if isinstance(about, dict)
    )
    return _WORD_BREAK.sub(" ", tool.name), tool.description, _WORD_BREAK.sub(" ", " ".join(inputs))
