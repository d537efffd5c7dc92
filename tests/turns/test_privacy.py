"""Private cells and credentials are neither stored nor sent."""

import json
import stat

import nbformat
import pytest

from tests.standin import call, python, say

PRIVATE = "import pandas as pd\npay = pd.DataFrame({'salary_of_ceo': [987654]})\nprint(pay)"
TELLTALES = ("salary_of_ceo", "987654")


def leaks(api, stored):
    everything = stored() + json.dumps([request.body for request in api.requests])
    return [word for word in TELLTALES if word in everything]


@pytest.mark.parametrize(
    "marked",
    [
        {"source": f"# ctx: private\n{PRIVATE}"},
        {"source": f"{PRIVATE}\r\n  #CTX:Private\r\n"},
        {"source": PRIVATE, "tags": ["ctx-private"]},
    ],
)
def test_a_private_cell_leaves_only_its_names(kernel, api, sent, stored, marked):
    kernel.run(**marked)
    kernel.save()
    assert "pay: private" in sent(kernel).text
    assert leaks(api, stored) == []


def test_a_tag_known_only_from_the_saved_file_counts(kernel, api, sent, stored):
    kernel.run(PRIVATE).tags.append("ctx-private")
    kernel.save()
    assert "pay: private" in sent(kernel).text
    assert leaks(api, stored) == []


def test_private_saved_cells_stay_out(start, api, sent, stored):
    kernel = start(load=False)
    kernel.run(f"# ctx: private\n{PRIVATE}")
    kernel.save(nbformat.v4.new_markdown_cell("<!-- ctx: private -->\nIt is 987654."))
    kernel.run("%load_ext ctx_kernel")
    assert "pay: private" in sent(kernel).text
    assert leaks(api, stored) == []


def test_a_traceback_or_the_history_does_not_quote_a_private_cell(kernel, api, stored):
    kernel.run("# ctx: private\ndef fail():\n    salary_of_ceo = 987654\n    return 1 / 0")
    kernel.run("fail()", fails=True)
    api.script(python("print(In)"), say("I see."))
    kernel.run("%agent Why?")
    assert "ZeroDivisionError" in api.requests[0].text
    assert leaks(api, stored) == []


def test_a_cell_that_turns_private_is_erased(kernel, api, sent, stored):
    kernel.run(PRIVATE, id="a")
    sent(kernel)
    assert leaks(api, stored) == list(TELLTALES)
    api.requests.clear()
    kernel.run(f"# ctx: private\n{PRIVATE}", id="a")
    sent(kernel)
    assert leaks(api, stored) == []


def test_a_private_prompt_is_not_sent(kernel, api):
    assert "private" in kernel.run("%%agent\n# ctx: private\nHello", fails=True).error
    assert api.requests == []


def test_forget_erases_every_copy_and_it_stays_erased(start, api, sent, stored):
    kernel = start()
    kernel.run(PRIVATE)
    kernel.run("print('innocent')")
    api.script(
        call("read_output", {"id": "run-1"}), call("search_history", {"query": "pay"}), say("Seen.")
    )
    kernel.run("%agent Look.")
    kernel.run("%context pin run-1")
    kernel.run("%compact --full")
    kernel.save()
    assert "Erased run-1" in kernel.run("%context forget run-1").text
    api.requests.clear()
    assert "innocent" in sent(kernel).text
    kernel.kill()
    restarted = start()
    sent(restarted)
    assert leaks(api, stored) == []
    assert "erased" in restarted.run("%context show run-1", fails=True).error


def test_forget_also_erases_the_agents_code(kernel, api, sent, stored):
    api.script(python("salary_of_ceo = 987654; salary_of_ceo"), say("Done."))
    kernel.run("%agent Go.")
    kernel.run("del salary_of_ceo\n# ctx: private")
    kernel.run("%context forget run-1")
    api.requests.clear()
    sent(kernel)
    assert "987654" not in stored() + api.requests[0].text


def test_credentials_are_masked_wherever_they_appear(environment, start, api, stored):
    environment["WAREHOUSE_PASSWORD"] = "correct-horse"
    secrets = ["correct-horse", "hunter22", "AKIA" + "Q" * 16, "ghp_" + "a1" * 18]
    kernel = start()
    seen_by_user = kernel.run(
        f"import os; print(os.environ['WAREHOUSE_PASSWORD'])\n"
        f"url = 'postgresql://me:{secrets[1]}@db/sales'; print(url)\n"
        f"print('x ' * 10_000, {secrets[2]!r})"
    )
    api.script(python("print(os.environ['WAREHOUSE_PASSWORD'], url)"), say("Done."))
    kernel.run(f"%agent Use {secrets[3]}")
    everything = stored() + json.dumps([request.body for request in api.requests])
    assert [secret for secret in secrets if secret in everything] == []
    assert "postgresql://me:[masked]@db/sales" in everything
    assert "correct-horse" in seen_by_user.text


@pytest.mark.parametrize("restarts", [False, True])
def test_a_password_that_a_cell_spells_out_is_neither_sent_nor_stored(start, api, stored, restarts):
    kernel = start()
    kernel.run("def connect(**login):\n    raise OSError(login)")
    kernel.run("login = dict(user='ana', password='Marrowby7')")
    kernel.run("connect(user='ana', password='Quillon!4')", fails=True)
    kernel.run("print(*login.values())")
    if restarts:
        kernel.save()
        kernel.kill()
        kernel = start()
    api.script(python("print('Marrow' + 'by7')"), say("Done."))
    kernel.run("%agent Why was I refused? Try PWD=Falkirk99 too.")
    everything = stored() + json.dumps([request.body for request in api.requests])
    assert [x for x in ("Marrowby7", "Quillon!4", "Falkirk99") if x in everything] == []
    assert "ana [masked]" in everything


def test_the_state_folder_is_the_owners_and_ignores_itself(kernel, sent, project):
    sent(kernel)
    assert stat.S_IMODE((project / ".ctx").stat().st_mode) == 0o700
    assert (project / ".ctx/.gitignore").read_text() == "*\n"


def test_a_saved_forget_does_not_erase_another_run_in_a_run_all(start):
    kernel = start()
    kernel.run("print('first')")
    kernel.run("%context forget run-1", id="forget")
    kernel.save()
    kernel.kill()
    kernel = start()
    kernel.run("%context new")
    assert "Skipped" in kernel.run("%context forget run-1", id="forget").text
    assert "Erased run-1" in kernel.run("%context forget run-1", id="forget").text


def test_an_agent_cell_that_turns_private_is_erased(kernel, api, sent, stored):
    kernel.run("print('innocent')")
    api.script(
        python("print(divmod(987000 + 654, 1)[0])", "On salary_of_ceo."), say("It is 987654.")
    )
    asked = kernel.run("%%agent\nWhat is salary_of_ceo?")
    sent(kernel, "And the weather?")
    asked.tags.append("ctx-private")
    kernel.save()
    api.requests.clear()
    text = sent(kernel).text
    assert "innocent" in text and "And the weather?" in text
    assert leaks(api, stored) == []
    assert "Erased" not in kernel.run("%context").text
