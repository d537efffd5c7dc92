"""The tools in a replay."""

import pytest

from ctx_kernel.workspace.tools.registry import Tool
from tests.standin import call, say


def test_a_replay_leaves_edits_that_are_made_and_asks_again_for_a_command(start, api, write):
    path = write("a.txt", "one\n")
    edits = [("one", "two"), ("two", "three"), ("three", "three, four")]
    api.script(
        call("read_file", {"path": "a.txt"}),
        *(call("edit_file", {"path": "a.txt", "old": old, "new": new}) for old, new in edits),
        call("shell", {"command": "echo ran >> log"}),
        say("Done."),
    )
    first = start()
    first.run("%agent Go.", id="a")
    first.save()
    first.kill()
    requests = len(api.requests)
    replayed = start(approval="ask").run("%agent Go.", id="a", answers=["n"])
    assert "echo ran" in replayed.text and len(api.requests) == requests
    assert path.read_text() == "three, four\n" and path.with_name("log").read_text() == "ran\n"


@pytest.mark.parametrize("name", ["snip_outliers", "memory_trim"])
def test_a_tools_name_does_not_keep_it_out_of_a_replay(start, api, name):
    define = f'''
import ctx_kernel
rows = [1, 2, 900]

@ctx_kernel.tool
def {name}():
    """Drop the last row."""
    rows.pop()
'''
    api.script(call(name, {}), say("Done."))
    first = start()
    first.run(define, id="define")
    first.run("%agent Go.", id="a")
    first.save()
    first.kill()
    requests, again = len(api.requests), start()
    again.run(define, id="define")
    again.run("%agent Go.", id="a")
    assert (again.value("rows"), len(api.requests)) == ("[1, 2]", requests)


def test_a_tool_that_leaves_state_must_say_how_it_replays():
    with pytest.raises(ValueError, match="how it replays"):
        Tool("new", "", print, {}, effect="acts outside")
