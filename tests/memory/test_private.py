"""No word of a private memory is shown in a cell, unless the user asked to see it."""

import json

import click
import pytest

from memdir import MemoryDirError
from tests.ladder.desk import Desk
from tests.memory.colleagues import team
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
        given = {"id": memory.id}
        desk.ask("On", call("memory_read", given), call("memory_forget", given), say("Done."))
        news = [desk.worker.news.get() for _ in range(desk.worker.news.qsize())]
        shown = "\n".join([*desk.user.lines, *news]).lower()
    assert f"remembered privately, as {memory.key}" in shown and "unsettled" in shown
    assert "tangerine" not in shown and me.texts() == ["Tangerine pay is in euros."]
