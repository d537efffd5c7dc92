"""`%context rules` in a notebook: Run All, a restart and privacy."""

import json

from tests.kernels import wait_until
from tests.ladder.note_taker import knowing
from tests.ladder.work import talk
from tests.notebook.front_ends import JupyterLab


def test_a_run_all_neither_doubles_a_rule_nor_revives_one(new_notebook, ask):
    notebook = new_notebook(
        "%context rules add Report revenue in euros.",
        "%context Rules ADD Beträge  stehen in {Cent}, $HOME --yes",
        "%context rules drop 1",
        "%context rules",
    )
    for _ in range(2):
        notebook.open(JupyterLab)
        for _ in range(2):
            listed = notebook.run_all()[-1].text.strip()
            assert listed == "2. Beträge  stehen in {Cent}, $HOME --yes  (added by hand)"
    assert "Follow it: Beträge  stehen in {Cent}" in ask(notebook)
    for line, cure in [("add", "needs words"), ("drop 9", "no rule 9"), ("drop -", "drop N")]:
        assert cure in notebook.enter(f"%context rules {line}", fails=True).error


def test_rules_go_with_the_cells_that_are_made_private(new_notebook, api, ask, stored):
    api.defaults["rules"] = knowing(["Always skip Quillon.", "Always show totals."])
    api.script(talk(10), talk(11_000))
    notebook = new_notebook(
        "%context rules add Never name Zanzibar.",
        "%%agent\nAlways skip Quillon.",
        "%%agent\nAlways show totals.",
    ).open(JupyterLab)
    notebook.run_all()
    wait_until(lambda: "Under way" in stored())
    assert "Quillon" in notebook.kernel.run("%context rules").text
    notebook.kernel.run("%compact --full")

    notebook.hide_by_tag(notebook.cells[0])
    notebook.hide_by_tag(notebook.cells[1])
    api.requests.clear()
    shown = notebook.enter("%context rules").text
    assert "Erased rule 1" in shown and "3. Always show totals.  (turn 2)" in shown
    assert "private" in notebook.run(notebook.cells[0], fails=True).error
    ask(notebook)
    everything = shown + stored() + json.dumps([request.body for request in api.requests])
    assert "Quillon" not in everything and "Zanzibar" not in everything
