"""Finding and loading tools."""

import json

from ctx_kernel.workspace.tools.registry import Tool
from ctx_kernel.workspace.tools.search import by_words
from tests.standin import Fault, say

WANTED = {
    "open a text file": "read_file",
    "save a report to disk": "write_file",
    "modify a script": "edit_file",
    "list the directory": "glob",
    "search inside files": "grep",
    "run a git command": "shell",
    "look at another notebook": "read_notebook",
    "profile a dataframe": "inspect_variable",
    "get a url": "fetch",
    "todo list": "plan",
}


def loaded(request):
    return {tool["name"] for tool in request.body["tools"] if not tool.get("defer_loading")}


def test_only_the_core_is_loaded_and_the_rest_is_found(kernel, use, api):
    results = use(kernel, *(("tool_search", {"query": query}) for query in WANTED))
    assert loaded(api.requests[0]) == {"python", "read_output", "search_history", "tool_search"}
    for result, name in zip(results, WANTED.values(), strict=True):
        assert name in result.split()


def test_a_server_without_deferred_tools_gets_only_what_is_loaded(start, use, api):
    kernel = start(model_profiles={"claude-sonnet-5-6": {"defers_tools": False}})
    assert use(kernel, ("tool_search", {"query": "glob, Grep"})) == "Loaded: glob, grep"
    first, second = api.requests
    assert len(first.body["tools"]) == 4 and loaded(second) - loaded(first) == {"glob", "grep"}
    assert "defer_loading" not in json.dumps(second.body)


def test_among_many_tools_the_side_model_picks_and_words_stand_in_for_it(kernel, use, api):
    kernel.run(
        "import ctx_kernel\n"
        "for n in range(40): exec(f'@ctx_kernel.tool\\ndef t{n}(): \"Report number {n}\"')"
    )
    search = "tool_search", {"query": "number 7"}
    api.defaults["tools"] = say("Try these:\n- t30\n- invented")
    assert use(kernel, search).split()[:2] == ["t30", "t7"]
    [request] = [request for request in api.requests if request.source == "tools"]
    assert "haiku" in request.body["model"] and "t39: Report number 39" in request.text
    api.defaults["tools"] = Fault.overloaded()
    by_word, by_name, listed = use(
        kernel, search, ("tool_search", {"query": "t1 t2"}), ("tool_search", {"query": "*"})
    )
    assert by_word.split()[0] == "t7" and by_name == "t1\nt2" and "\nt38\nt39" in listed
    assert sum(request.source == "tools" for request in api.requests) == 2


def test_a_query_is_only_words():
    tools = [Tool("getUser", "Finds people", print, {}), Tool("a", "查询销售数据", print, {})]
    assert by_words('users" OR NEAR(*', tools) == tools[:1]
    assert by_words("销售", tools) == tools[1:] and by_words("?!", tools) == []
