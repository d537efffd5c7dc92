"""No word of a private memory is shown in a cell, unless the user asked to see it."""

import json
import shutil

import click
import pytest

from ctx_kernel.user import Choice
from memdir import MemoryDir, MemoryDirError
from tests.ladder.desk import Desk
from tests.memory.colleagues import git, team
from tests.memory.judge import judge
from tests.standin import call, say

SECRET = "Tangerine pay is in cents."


def test_commands(tmp_path):
    [me] = team(tmp_path, 1)
    (data := me.root / "pay.csv").write_text("1")
    key = me.store.add(SECRET, private=True, data=[data]).memory.key
    data.write_text("2")
    (me.store.path / "private/MEMORY.md").write_text("- [Tangerine](tangerine-gone.md)\n")
    (me.store.path / "private/tangerine.md").write_bytes(b"\xff")

    def shown(line):
        try:
            return me.run(line).lower()
        except (MemoryDirError, click.UsageError) as error:
            return str(error).lower()

    lines = ["", "show MEMORY.md", "search pay", "check", "graph", "who pay", "forget"]
    lines += ["add Pay is in cents.", "show angerine-pay-is-in-cents", f"promote {key}"]
    lines += [f"edit {key} --tags a", f"edit {key} Tangerine pay: ask a@example.com"]
    for line in [*lines, f"forget {key}"]:
        assert "tangerine" not in shown(line), line
    assert "tangerine" not in shown(f"forget --change {next(me.store.history()).key}")
    for line in ("--private", f"show {key}", "search pay --private", "show MEMORY.md --private"):
        assert "tangerine pay" in shown(line), line


@pytest.mark.parametrize("by", ["tool", "extraction"])
def test_a_turn(api, tmp_path, by):
    [me] = team(tmp_path, 1)
    with Desk(api, me.root) as desk:
        desk.user.show_code = lambda *parts: desk.user.lines.extend(parts)
        if by == "tool":
            desk.ask("Go", call("memory_write", {"text": SECRET}), say("Done."))
        else:
            api.script(say(json.dumps({"memories": [{"text": SECRET}]})), source="extract")
            desk.ask("Go", say("Done."))
        [memory] = me.store.memories()
        me.store.add("Tangerine pay is in euros.", private=True)
        api.defaults["judge"] = judge(me.texts())
        desk.ask("Wait", say("Done."))
        given = {"id": memory.id}
        desk.ask("On", call("memory_read", given), call("memory_forget", given), say("Done."))
        news = [desk.worker.news.get() for _ in range(desk.worker.news.qsize())]
        shown = "\n".join([*desk.user.lines, *news]).lower()
    assert f"remembered privately, as {memory.key}" in shown and "unsettled" in shown
    assert "tangerine" not in shown and me.texts() == ["Tangerine pay is in euros."]


def test_a_private_memory_is_found_by_its_key(tmp_path):
    [me] = team(tmp_path, 1)
    memory = me.store.add(SECRET, private=True).memory
    assert me.tab.search(memory.key.upper()) == [memory.file]
    assert memory.key in me.run(f"search {memory.key}")
    assert SECRET in me.run(f"search {memory.key} --private")


@pytest.mark.parametrize("answer", ["y", "n", "interrupt"])
def test_a_typed_approval_shows_the_words_and_leaves_them_in_no_output(start, api, store, answer):
    kernel = start(approval="ask", memory_learning="off")
    api.script(say("Hello."), call("memory_write", {"text": SECRET}), say("Done."))
    kernel.run("%%agent\nHello", answers=["y"])
    cell = kernel.finish(kernel.send("%%agent\nGo", stdin=True), until="Run this?")
    kernel.finish(cell, until=SECRET)
    kernel.interrupt() if answer == "interrupt" else kernel.client.input(answer)
    kernel.finish(cell)
    kernel.save()
    assert "Tangerine" not in kernel.notebook.read_text() + "".join(cell.questions)
    assert len(store.memories()) == (answer == "y")


def test_buttons_come_with_the_words(api, project):
    asked = []
    with Desk(api, project) as desk:
        desk.settings.approval, desk.user.can_answer = "ask", True
        desk.user.press = lambda question: asked.append(question.text) or Choice("yes")
        desk.user.show_code = lambda *parts: desk.user.lines.extend(parts)
        desk.ask("Go", call("memory_write", {"text": SECRET}), say("Done."))
    assert SECRET in asked[-1] and not desk.told("Tangerine")


@pytest.mark.parametrize("option", ["--private", "--type user", "--private --again"])
@pytest.mark.parametrize("by", ["mail", "git, with outputs stripped"])
def test_a_colleagues_run_all_does_not_adopt_a_private_memory(start, kernel, project, option, by):
    cell = kernel.run(f'%memory add {option} Tangerine "pay" is in €.')
    assert "Delete the cell" in cell.text
    kernel.save()
    (theirs := project / "theirs").mkdir()
    git(theirs, "init", "-q")
    copy = shutil.copy(kernel.notebook, theirs / "copy.ipynb")
    if by != "mail":
        notebook = json.loads(copy.read_text())
        for each in notebook["cells"]:
            each.update(outputs=[], execution_count=None)
        copy.write_text(json.dumps(notebook, indent=1))
        git(theirs, "add", "-A")
        git(theirs, "commit", "-m", "Work")
    colleague, store = start("theirs/copy.ipynb"), MemoryDir(theirs / "agent-memory")
    colleague.run(cell.source, id=cell.id)
    assert store.memories() == []
    colleague.run(f"%memory add {option} Tangerine")
    assert [memory.body for memory in store.memories()] == ["Tangerine"]
