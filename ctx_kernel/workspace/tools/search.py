"""Find the tools that a query asks for."""

import re

from ctx_kernel.context.items import text_of
from ctx_kernel.context.request import plain_request
from ctx_kernel.errors import CtxError
from ctx_kernel.model.limits import MOST_SIDE_INPUT_TOKENS
from ctx_kernel.prompts import prompt
from ctx_kernel.workspace.tools.registry import Outcome, Tool, ToolContext
from memdir.search import best_matches
from memdir.text import shorten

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
    try:
        profile = connection.side_profile(session.view.profile)
        if profile.model == session.view.profile.model:  # The main model is too dear or slow.
            return []
        listing = "\n".join(f"{tool.name}: {shorten(tool.description, 200)}" for tool in tools)
        listing = session.meter.cut(
            session.view, listing, min(MOST_SIDE_INPUT_TOKENS, profile.window // 2)
        )
        text = f"<tools>\n{listing}\n</tools>\n<query>\n{query}\n</query>"
        body = plain_request(profile, prompt("tool_search"), text, 300)
        reply = connection.ask(session, body, "tools", attempts=1)
    except CtxError:
        return []
    known = {tool.name.lower() for tool in tools}
    return [name for name in _NAME.findall(text_of(reply.blocks).lower()) if name in known]


def _texts(tool: Tool) -> tuple[str, str, str]:
    inputs = (
        f"{key} {about.get('description', '')} {about.get('enum', '')}"
        for key, about in tool.schema.get("properties", {}).items()
        if isinstance(about, dict)
    )
    return _WORD_BREAK.sub(" ", tool.name), tool.description, _WORD_BREAK.sub(" ", " ".join(inputs))
