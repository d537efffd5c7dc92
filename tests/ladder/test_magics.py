"""What the user sees of the ladder, in a real kernel."""

import json
import re

import pytest

from tests.kernels import wait_until
from tests.ladder.work import DONE, before_and_after, talk
from tests.standin import python, say

TABLE = "print(*(f'{n},store {n % 7},{n * 37}' for n in range({0}, {0} + 60)), sep='\\n')"


def printing(number):
    return [python(TABLE.replace("{0}", str(1000 * n))) for n in range(number)]


@pytest.fixture
def kernel(start):
    return start(budget_tokens=40_000)


def test_every_rung_announces_itself_in_the_cell_with_its_sizes(api, kernel):
    api.defaults["agent"] = lambda request: talk(3000)
    api.script(*printing(22), DONE)
    lines = [kernel.run("%agent Go through the stores.").text, kernel.run("%compact --micro").text]
    for _ in range(4):
        kernel.run("%agent Go on.")
    wait_until(lambda: "Under way" in kernel.run("%context notes").text)
    lines += [
        kernel.run(f"%compact {option}").text for option in ("--snip 2 2", "--notes", "--full")
    ]
    openings = ["The server cleared", "Cleared", "Snipped turn 2", "Compacted from", "Compacted to"]
    for opening, text in zip(openings, lines, strict=True):
        line = next(line for line in text.splitlines() if line.startswith(opening))
        before, after = before_and_after(line)
        assert before > after

    assert "The work so far." in kernel.run("%context notes").text
    assert before_and_after(kernel.run("%compact --undo").text) == pytest.approx(
        [after, before], rel=0.1
    )


def test_live_variables_come_back_after_an_automatic_compaction(api, kernel):
    kernel.run("import pandas as pd\nsales = pd.DataFrame({'store': [1], 'amount': [2.5]})")
    api.script(talk(17_000), talk(19_000), DONE)
    kernel.run("%agent Describe the table.")
    assert "Compacted" in kernel.run("%agent Amounts are in cents.").text
    kernel.run("%agent Go on.")
    text = [request for request in api.requests if request.source == "agent"][-1].text
    assert re.search(r"sales: .*amount.*\(run-1: sales = pd.DataFrame", text)
    assert "import pandas as pd" in text and "Amounts are in cents." in text


def test_context_draws_the_window_and_splits_the_bill(api, kernel):
    assert "Stored in" in kernel.run("%context").text
    api.script(*printing(3), talk(9000), DONE)
    kernel.run("%agent Go.")
    wait_until(lambda: "Under way" in kernel.run("%context notes").text)
    kernel.run("%compact --full")
    kernel.run("%agent Go on.")
    text = kernel.run("%context").text

    size = re.search(r"([\d,]+) of 40,000 tokens in view; compacts at 33,400", text)[1]
    kinds = dict(re.findall(r"^  ([a-z ]+?) +([\d,]+)(?:  [█▏]+)?$", text, re.MULTILINE))
    assert list(kinds) == ["system and tools", "memory", "conversation", "outputs", "plots", "free"]
    counts = [int(count.replace(",", "")) for count in kinds.values()]
    assert sum(counts[:-1]) == pytest.approx(int(size.replace(",", "")), abs=10)
    assert re.search(r"Largest\n +[\d,]+  \w", text) and re.search(r"\n  [▁-█]{5}\n {6}C\n", text)
    for source in ("agent", "notes", "compact"):
        cost = float(re.search(rf"  {source} +\$([\d.]+) .*% cached", text)[1])
        assert cost == pytest.approx(
            sum(x.cost for x in api.requests if x.source == source), abs=0.005
        )


def test_context_sent_shows_every_request_as_it_left(api, kernel):
    api.script(*printing(1), talk(9000), say("Später."))
    kernel.run("%agent Go.")
    wait_until(lambda: "Under way" in kernel.run("%context notes").text)
    kernel.run("%compact --full")
    kernel.run("%agent Go on.")
    kernel.run("%compact --undo")
    listed = re.findall(
        r"^ +\d+  \w+ \d+ [\d:]+  (\w+)", kernel.run("%context sent").text, re.MULTILINE
    )
    assert listed == ["agent", "agent", "rules", "notes", "compact", "agent"]
    for number, request in enumerate(api.requests, 1):
        shown = json.loads(kernel.run(f"%context sent {number}").text)
        assert shown | {"stream": True} == request.body
    assert "lists all 6" in kernel.run("%context sent 7", fails=True).error
