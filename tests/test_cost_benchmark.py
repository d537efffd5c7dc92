"""The cost benchmark reaches into the product from a kernel, where no linter follows it."""

import sys

from benchmarks import cost_agents, workload
from benchmarks.cost_script import Analysis


def test_two_turns_are_billed_and_their_previews_are_read_again(monkeypatch):
    monkeypatch.setattr(cost_agents, "TURNS", 2)
    analysis = Analysis.of(workload.load(None, "heavy"), workload.load(None, "typical"))
    skimming, reading = (
        cost_agents.ctx_kernel(sys.executable, analysis, percent, "1 min", slides=False)
        for percent in (0, 100)
    )
    assert skimming.readings == 0 < reading.readings
    assert 0 < skimming.dollars < reading.dollars
