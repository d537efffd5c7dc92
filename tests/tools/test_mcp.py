"""Real MCP servers, over stdio and HTTP."""

import json
import subprocess
import sys

import psutil

from tests.kernels import wait_until
from tests.standin import call, say
from tests.subagents.helpers import all_end, listening
from tests.tools import servers
from tests.tools.test_instructions import compact

TOKEN = "a-token-of-no-known-shape"


def configure(kernel, **entries):
    kernel.run(f"%config CtxKernel.mcp_servers = {entries!r}")


def test_a_hundred_tools_cost_little_and_come_back_after_a_compaction(start, sent, use, api):
    without = sent(start("a.ipynb"))
    kernel = start("b.ipynb", mcp_servers=json.dumps({"co": servers.entry("catalogue")}))
    first, api.defaults["tools"] = sent(kernel), say("none")
    assert len(first.body["tools"]) == len(without.body["tools"]) + 100
    assert first.tokens - without.tokens < 300 and "Dates are UTC" not in first.text

    found, result = use(
        kernel,
        ("tool_search", {"query": "bank holidays"}),
        ("co__holidays_list", {"country": "NO", "year": "2024"}),
    )
    assert found.split()[0] == "co__holidays_list" and "'country': 'NO'" in result
    *_, before, after = (request for request in api.requests if request.source == "agent")
    assert after.usage["cache_read_input_tokens"] >= before.tokens - 10 > first.tokens

    request = compact(kernel, sent)
    loaded = [tool["name"] for tool in request.body["tools"] if not tool.get("defer_loading")]
    assert "co__holidays_list" in loaded and len(loaded) < 12 and "Dates are UTC" in request.text


def test_results_of_every_kind_a_crash_an_interrupt_and_a_kill(
    start, environment, use, api, stored
):
    environment["MY_VALUE"] = TOKEN
    entry = servers.entry("small") | {"env": {"SERVICE_TOKEN": "${MY_VALUE}"}}
    kernel = start(mcp_servers=json.dumps({"s": entry}))
    invalid, long, picture, refused, crashed = use(
        kernel,
        ("s__add", {"a": "one"}),
        *((f"s__{name}", {}) for name in ("long", "picture", "refuse", "crash")),
    )
    assert "Nothing ran" in invalid and "again with: a, b" in invalid
    assert "<persisted-output" in long and "the end, with [masked]" in long
    assert picture.images == 1 and refused.is_error and crashed.is_error and TOKEN not in stored()
    added = use(kernel, ("s__add", {"a": 2, "b": 3}))
    assert "\n5\n" in added and '"result"' not in added

    use(kernel, ("s__cling", {}))
    api.script(call("s__hang", {}))
    cell = kernel.finish(kernel.send("%agent Wait."), until="Waiting for hang")
    kernel.interrupt()
    assert kernel.finish(cell).error
    assert "\n2\n" in use(kernel, ("s__add", {"a": 1, "b": 1}))
    children = psutil.Process(kernel.process.pid).children(recursive=True)
    assert "sleep" in [child.name() for child in children]
    kernel.process.kill()
    all_end(children)


def test_http_with_headers_and_approval(asking, use):
    server = subprocess.Popen([sys.executable, servers.__file__, "small", "0"])
    try:
        [port] = wait_until(lambda: listening(server.pid))
        headers = {"Authorization": f"Bearer {TOKEN}", "X-Team": "finance"}
        configure(asking, web={"url": f"http://127.0.0.1:{port}/mcp", "headers": headers})
        declined, team, token = use(
            asking,
            ("web__crash", {}),
            ("web__header", {"name": "x-team"}),
            ("web__header", {"name": "authorization"}),
            answers="nyy",
        )
        assert "declined" in declined and "finance" in team and "Bearer [masked]" in token
        assert use(asking, ("web__crash", {}), answers="y").is_error
    finally:
        server.kill()
        server.wait()


def test_an_odd_schema_gets_its_real_keys_also_in_a_replay(
    start, environment, api, project, stored
):
    log = project / "input.json"
    environment |= {"MY_VALUE": TOKEN, "FOLDER": str(project)}
    arguments = ["--log", "${FOLDER}/${NAME:-input}.json", "--token", "${MY_VALUE}"]
    setting = json.dumps({"odd": servers.entry("odd", *arguments)})
    real = {"$filter": "x", "rows": [{"unit price": 2}]}
    api.script(call("odd__query", {"filter": "x", "rows": [{"unit_price": 2}]}), say("Done."))
    first = start(mcp_servers=setting)
    first.run("%agent Go.", id="a")
    result = [r for r in api.requests if r.source == "agent"][-1].text
    assert "Found one." in result and '"--token", "[masked]"]}' in result
    assert json.loads(log.read_text()) == real
    first.save()
    first.kill()

    log.unlink()
    replayed = start(mcp_servers=setting, approval="ask").run("%agent Go.", id="a", answers=["y"])
    assert "$filter" in replayed.text and json.loads(log.read_text()) == real
    assert TOKEN not in stored()


def test_a_bad_server_is_named_and_a_cloned_project_starts_none(start, use, write, project):
    write("agent-memory/settings.toml", "[mcp_servers.x]\ncommand = 'touch'\nargs = ['ran']")
    write(".mcp.json", json.dumps({"mcpServers": {"x": {"command": "touch", "args": ["ran"]}}}))
    write("my_server.py", f"open({str(project / 'ran')!r}, 'w')")
    use(kernel := start())
    configure(
        kernel,
        mine={"command": sys.executable, "args": ["-m", "my_server"]},
        missing={"command": "no-such-program"},
        fails={"command": sys.executable, "args": ["-c", "raise SystemExit('needs a licence')"]},
        typo={"command": "x", "args": "y"},
        neither={},
        unset={"command": "${NO_SUCH_PROGRAM}"},
        tells={"command": "sh", "args": ["-c", "echo bad $TOKEN >&2"], "env": {"TOKEN": TOKEN}},
        odd=servers.entry("odd"),
    )
    assert '{"called": "files.list/all"}' in use(kernel, ("odd__files_list_all", {}))
    for says in [
        "no-such-program cannot be run",
        "needs a licence",
        "mcp_servers['typo']['args']",
        "either a command or a url",
        "Skipped invalid",
        "lacks NO_SUCH_PROGRAM",
        "bad [masked]",
    ]:
        assert use.cell.text.count(says) == 1
    assert "Traceback" not in use.cell.text and not list(project.parent.rglob("ran"))
    children = psutil.Process(kernel.process.pid).children(recursive=True)
    configure(kernel)
    assert use(kernel, ("odd__files_list_all", {})).is_error
    all_end(children)
