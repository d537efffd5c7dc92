"""The newest answer wins, and only a new answer discards an old one."""

import pytest

from tests.standin import python, say
from tests.standin.script import invalid

ASK = "%%agent\nWhat is the total?"
TABLE = "import pandas as pd\npd.DataFrame({'total': [1]})"


@pytest.mark.parametrize("newer", ["theirs", "mine"])
def test_after_a_pull_run_all_replays_the_newer_answer(api, start, tmp_path, newer):
    (tmp_path / "clone").mkdir()
    kernels = {"mine": start(), "theirs": start(tmp_path / "clone/analysis.ipynb")}
    for who in sorted(kernels, key=lambda who: who == newer):
        api.script(python(f"by = {who!r}"), say(f"It is {who}."))
        kernels[who].run(ASK, id="a-unique-id")
        kernels[who].save()
        kernels[who].kill()
    kernels["mine"].notebook.write_bytes(kernels["theirs"].notebook.read_bytes())
    again = start()
    assert f"It is {newer}." in again.run(ASK, id="a-unique-id").text
    assert again.value("by") == repr(newer)


def test_a_failed_try_and_a_skip_keep_the_answer_and_its_table(api, start):
    kernel = start()
    api.script(python(TABLE), say("It is one (run-1)."), invalid("Down"))
    kernel.run(ASK, id="ask")
    for choice in ("skip", "anew"):
        cell = kernel.run(ASK, id="ask", answers=[choice], fails=choice == "anew")
        assert "It is one" in cell.text and "<th>total</th>" in cell.html
        assert "ctx_kernel_recording" in str(cell.outputs)
    paid = len(api.requests)
    kernel.save()
    kernel.kill()
    assert "Replayed" in start().run(ASK, id="ask").text and len(api.requests) == paid
