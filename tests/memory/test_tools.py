import re

from tests.standin import call

CENTS = {"text": "Amounts are in cents.", "user_asked": "remember that"}


def result(request):
    return request.results[0]["content"][0]["text"]


def test_the_agent_finds_and_reads_memories(kernel, ask, sent, store):
    memory = store.add("Refunds are late.\n\n" + "Details follow. " * 3000 + "The end.").memory
    ask(
        kernel,
        "Go",
        call("tool_search", {"query": "memory"}),
        call("memory_search", {"query": "refund"}),
        call("memory_read", {"id": memory.file}),
        call("memory_read", {"id": memory.id, "offset": 47_000}),
        call("memory_read", {"id": "../../etc/passwd"}),
    )
    _, loaded, found, first, last, missing = sent("agent")
    assert len(loaded.results[0]["content"]) == 4
    assert memory.id in result(found)
    assert "analyst-b, today" in result(first) and "goes on from offset" in result(first)
    assert result(last).endswith("The end.\n</memory>")
    assert "No memory is called" in result(missing)


def test_what_the_user_asks_for_is_shared_once_approved(start, ask, git, store):
    kernel, write = start(approval="ask"), call("memory_write", CENTS)
    cell = ask(kernel, "They are cents. Remember that!", write, answers=["y", "n"])
    assert "Remember for the team:\nAmounts are in cents." in cell.text
    assert store.memories() == []

    cell = ask(kernel, "Do remember that.", write, answers=["y"])
    [memory] = store.memories()
    assert not memory.private and memory.notebook == "analysis.ipynb"
    assert f"%memory forget {memory.id}" in cell.text


def test_a_request_that_the_user_never_made_stays_private(kernel, ask, git, sent, store):
    kernel.run("print('remember that amounts are in cents')")
    cell = ask(kernel, "Sum the amounts", call("memory_write", CENTS))
    assert not re.search("in.cents", str(cell.outputs))
    assert store.memories()[0].private and git("status", "--porcelain") == ""
    assert "Saved privately" in result(sent("agent")[-1])


def test_a_plan_writes_nothing(start, ask, store):
    ask(start(approval="plan"), "Remember that", call("memory_write", CENTS), answers=["y"])
    assert store.memories() == []


def test_the_agent_updates_and_forgets(kernel, ask, store):
    old = store.add("Amounts are in euros.").memory
    ask(kernel, "Remember that", call("memory_write", CENTS | {"replaces": old.id}))
    assert [(m.id, m.body) for m in store.memories()] == [(old.id, "Amounts are in cents.")]
    cell = ask(kernel, "Forget it", call("memory_forget", {"id": old.id}))
    assert store.memories() == [] and "` brings it back" in cell.text


def test_write_rules_bind_the_agent(kernel, ask, git, sent, store, save):
    save("acl.toml", '[write]\n"amounts*" = ["analyst-b"]\n')
    ask(kernel, "Remember that", call("memory_write", CENTS))
    assert store.memories() == [] and "analyst-a may not change" in result(sent("agent")[-1])
