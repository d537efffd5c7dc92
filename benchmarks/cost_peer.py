"""deepagents' side of cost.py, run by the peer's own interpreter.

The first line of stdin holds the outputs and the settings; each further line is a turn.
"""

import json
import re
import sys

from deepagents import create_deep_agent
from deepagents.backends import StateBackend
from deepagents.middleware import filesystem
from langchain_anthropic import ChatAnthropic
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver

setup = json.loads(input())


def shown(number: int, limit: int | None = None) -> str | list:
    if (text := setup["outputs"][number]) is not None:
        return text[:limit] or "(no output)"
    source = {"type": "base64", "media_type": "image/png", "data": setup["plot"]}
    return [{"type": "image", "source": source}]


def python(code: str) -> str | list:
    """Run code in the user's live IPython kernel. Returns its outputs."""
    return shown(int(re.findall(r"show\((\d+)\)", code)[0]))


def read_output(id: str, limit: int) -> str | list:
    """Read the outputs of an execution (run-7)."""
    return shown(int(id.removeprefix("run-")), limit)


def cells(numbers: list[int]) -> list:
    """As tool results, so that they can be cleared like ours."""
    calls = [{"name": "python", "id": f"cell_{n}", "args": {"code": f"show({n})"}} for n in numbers]
    return [
        HumanMessage("I ran some cells."),
        AIMessage("", tool_calls=calls),
        *(ToolMessage(shown(n), tool_call_id=f"cell_{n}") for n in numbers),
        AIMessage("I have read those cells."),
    ]


# Its own read_file would take several requests for what ours brings back in one.
filesystem.TOOLS_EXCLUDED_FROM_EVICTION += ("read_output",)
batch = {"type": "input_tokens", "value": setup["batch"]}
edit = {"type": "clear_tool_uses_20250919", "trigger": batch, "clear_at_least": batch}
clearing = {
    "context_management": {"edits": [edit | {"keep": {"type": "tool_uses", "value": 5}}]},
    "betas": ["context-management-2025-06-27"],
}
model = ChatAnthropic(
    model="claude-sonnet-5-6",
    base_url=setup["url"],
    api_key=setup["key"],
    max_tokens=4096,  # its default reserves so much that a small window has no room left
    **(clearing if setup["batch"] else {}),
)
model.profile = {**(model.profile or {}), "max_input_tokens": setup["window"]}
backend = StateBackend()
files = filesystem.FilesystemMiddleware(
    backend=backend, tool_token_limit_before_evict=setup["preview"]
)
agent = create_deep_agent(
    model, [python, read_output], middleware=[files], backend=backend, checkpointer=InMemorySaver()
)
for line in sys.stdin:
    turn = json.loads(line)
    messages = [*cells(turn["cells"]), HumanMessage(turn["prompt"])]
    agent.invoke({"messages": messages}, {"configurable": {"thread_id": "one"}}, durability="exit")
    print("answered", flush=True)
