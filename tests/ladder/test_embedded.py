"""An overflow of the real embedded server."""

from contextlib import suppress
from types import SimpleNamespace

import pytest

from ctx_kernel.agent.window import SUMMARY
from ctx_kernel.errors import CtxError
from ctx_kernel.journal import records as r
from tests import tiny_model
from tests.ladder.desk import Desk


@pytest.mark.slow
def test_it_overflows_a_small_window_and_carries_on(tmp_path):
    unused = SimpleNamespace(url="http://127.0.0.1:9", key="unused", requests=[])
    model = tiny_model.cached()
    brief = {"max_output": 16, "calls_tools": True}  # it is slow, and has little to say
    with Desk(
        unused,
        tmp_path,
        model="local",
        local_model=str(model),
        local_window=4096,
        model_profiles={"local": brief | {"window": 60_000}},
        max_steps=1,
        memory_learning="off",
    ) as desk:
        while not desk.agent.summaries_have_stopped:  # it cannot summarise, and is slow to show it
            SUMMARY.run(desk.session, lambda: 1 / 0, desk.user.tell)
        for number in range(3):
            desk.cell(f"print(table(130, {number}))")
        # Whether it finishes within one step is up to the model.
        with suppress(CtxError), tiny_model.on_one_core():
            desk.ask("Say hello.")

    assert desk.told("turns out to be 4,096 tokens")
    records = desk.session.records
    compacted = next(n for n, record in enumerate(records) if isinstance(record, r.Compacted))
    [accepted] = [record for record in records[compacted:] if isinstance(record, r.Measured)]
    assert 500 < accepted.tokens < 4096
    assert "Say hello." in str(desk.session.request())
