"""Extraction while another writer holds memory's lock."""

import json
import threading

import pytest

from ctx_kernel.workspace.workspace import TurnRequest
from memdir import MemoryDir
from memdir.folder import Folder
from tests.kernels import PATIENCE
from tests.ladder.desk import Desk, erase_run
from tests.standin import say

BONUS = "The bonus is 4711."


@pytest.mark.parametrize("erases", [False, True])
def test_the_session_is_free_while_extraction_waits(api, tmp_path, monkeypatch, erases):
    store = MemoryDir(tmp_path / "agent-memory", author="analyst-b")
    store.add("Weeks start on Monday.")
    asked, held, waiting = threading.Event(), threading.Event(), threading.Event()

    def extract(request):
        asked.set()
        held.wait(PATIENCE)
        return say(json.dumps({"memories": [{"text": BONUS}]}))

    def locked(folder, locked=Folder.locked):
        if held.is_set():
            waiting.set()
        return locked(folder)

    monkeypatch.setattr(Folder, "locked", locked)
    api.script(extract, source="extract")
    api.script(say(BONUS))
    with Desk(api, tmp_path) as desk:
        session, run = desk.session, desk.cell("print(4711)")
        desk.agent.begin(desk.user, TurnRequest("What is it?")).run()
        assert asked.wait(PATIENCE)
        with store.writing():
            held.set()
            assert waiting.wait(PATIENCE)
            assert session.lock.acquire(timeout=5)
            session.lock.release()
            if erases:
                erase_run(session, run)
    assert (BONUS in [memory.body for memory in store.memories()]) != erases
