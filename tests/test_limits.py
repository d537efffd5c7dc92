"""Beyond a stated limit: a quick, clear refusal, and the rest goes on."""

import pytest

from ctx_kernel.errors import CtxError
from ctx_kernel.recordings import recording
from memdir import MemoryDir, MemoryDirError
from tests.standin import say


def test_a_notebook(kernel, api):
    with kernel.notebook.open("wb") as file:
        file.truncate(201 << 20)
    api.script(say("Still here."))
    shown = kernel.run("%agent Hello.").text
    assert "over 200 MB" in shown and "Still here." in shown


def test_a_memory(tmp_path):
    store = MemoryDir(tmp_path, author="tester")
    with pytest.raises(MemoryDirError, match="500 KB"):
        store.add("otter " * 100_000)
    store.add("Otters swim.")
    (tmp_path / "huge.md").write_text("otter " * 200_000)
    assert [memory.body.strip() for memory in store.search("otter")] == ["Otters swim."]
    assert "over 1 MB" in store.skipped()["huge.md"]


def test_a_recording():
    with pytest.raises(CtxError, match=r"over 10 MB.*--fresh"):
        recording.parse({"version": 1, "answer": "x" * (11 << 20)})
