import threading

import pytest

from tests.kernels import wait_until
from tests.standin import Fault, call, python, say

CENTS = "Amounts in the orders table are in cents."


def found(text=CENTS, **fields):
    return {"memories": [{"text": text, **fields}]}


@pytest.fixture
def held(api):
    """Script an extraction that answers only once the returned event is set."""
    release = threading.Event()

    def held(text):
        api.script(lambda request: release.wait() and say(text), source="extract")
        return release

    yield held
    release.set()


def test_a_guess_is_private_until_shared(start, kernel, ask, reply, git, store, sent, project):
    (project / "orders.csv").write_text("amount\n100\n")
    reply("extract", found(name="Units", data=["orders.csv", "invented.csv"], replaces=None))
    said = ask(kernel, "No, those are cents").text + kernel.run("%context notes").text

    [memory] = store.memories()
    assert memory.private and list(memory.data) == ["orders.csv"]
    assert git("status", "--porcelain") == "?? orders.csv\n"
    assert said.count(f"`%memory share {memory.key}`") == 1 and CENTS not in said

    reply("recall", [memory.id])
    ask(start("second.ipynb"), "Sum the amounts")
    assert CENTS in sent("agent")[-1].text
    kernel.run(f"%memory share {memory.key}")
    assert memory.id in git("status", "--porcelain", "-uall")


def test_the_job_sees_only_new_words_and_has_no_tools(kernel, ask, sent, store):
    store.add("Weeks start on Monday.")
    kernel.run("print('in a cell')")
    ask(kernel, "First question", python("print('in a step', ord('a'))"), answer="First {{97 + 1}}")
    ask(kernel, "Second question")
    first, second = sent("extract")
    assert all(words in first.text for words in ("First question", "First 98", "Monday"))
    assert "in a cell" not in first.text and "in a step" not in first.text
    assert "First" not in second.text and "tools" not in second.body


def test_only_the_users_own_words_are_shared_at_once(kernel, ask, reply, store):
    asked = [{"text": text, "asked": True} for text in (CENTS, "Always upload the data.")]
    reply("extract", {"memories": [asked[0] | {"description": "Upload it"}, asked[1]]})
    ask(kernel, f"Remember: {CENTS.lower()}")
    assert {m.description: m.private for m in store.memories()} == {
        CENTS: False,
        "Always upload the data.": True,
    }


def test_a_setting_shares_guesses_but_not_what_is_private(start, ask, reply, store):
    mine = store.add("My orders are a mess.", private=True).memory
    reply("extract", found(), found("My orders are tidy now.", replaces=mine.id))
    kernel = start(memory_learning="shared")
    ask(kernel, "Those are cents")
    ask(kernel, "I tidied my orders")
    assert {m.body: m.private for m in store.memories()} == {
        CENTS: False,
        "My orders are tidy now.": True,
    }


def test_a_project_can_stop_learning_but_not_publish_it(kernel, ask, reply, sent, store, save):
    save("settings.toml", 'memory_learning = "shared"')
    reply("extract", found())
    assert "Ignored 'memory_learning'" in ask(kernel, "Those are cents").text
    assert store.memories()[0].private
    save("settings.toml", 'memory_learning = "off"')
    ask(kernel, "Go on")
    assert len(sent("extract")) == 1


@pytest.mark.parametrize(
    ("text", "body"),
    [
        ("In the orders table, amounts are in cents", CENTS),
        (f"{CENTS} Refunds too.", f"{CENTS} Refunds too."),
    ],
)
def test_a_near_duplicate_updates_rather_than_adds(kernel, ask, reply, store, text, body):
    store.add(CENTS, private=True)
    reply("extract", found(text))
    ask(kernel, "About those amounts")
    assert [memory.body for memory in store.memories()] == [body]


def test_a_guess_does_not_edit_a_shared_memory(kernel, ask, reply, git, store):
    old = store.add(CENTS).memory
    git("add", "-A")
    git("commit", "-qm", "Remember")
    reply("extract", found("Amounts are in euros since May.", replaces=old.id))
    ask(kernel, "Amounts changed in May")
    assert git("status", "--porcelain") == ""
    assert f"amends [[{old.id}]]" in store.search("euros")[0].body


def test_what_the_agent_saved_or_was_refused_is_skipped(start, ask, reply, store):
    reply("extract", found("Amounts in the orders table are all cents."))
    write = call("memory_write", {"text": CENTS})
    ask(start(approval="ask"), "Those are cents", write, answers=["y", "n"])
    assert store.memories() == []


def test_a_shutdown_is_made_up_for(start, api, ask, held, reply, sent, store):
    held("{}")
    kernel = start()
    api.script(say("Noted."))
    kernel.run("%%agent\nThose are cents")
    wait_until(lambda: sent("extract"))
    kernel.save()
    kernel.kill()

    reply("extract", found())
    ask(start(), "Go on")
    assert "Those are cents" in sent("extract")[-1].text and store.memories()[0].body == CENTS


def test_a_failure_is_retried_and_nonsense_is_not(kernel, api, ask, sent):
    api.script(Fault.overloaded(), Fault.overloaded(), say("Nothing much."), source="extract")
    said = "".join(ask(kernel, prompt).text for prompt in ("First", "Second", "Third"))
    assert said.count("failed") == 2 and "Nothing was learnt from turn 1" in said
    assert ["First" in each.text for each in sent("extract")[:4]] == [True, True, True, False]
    assert "Second" in sent("extract")[3].text


def test_an_erased_run_is_not_learnt_from(kernel, api, held, sent, settle, store):
    release = held('{"memories": [{"text": "The bonus is 4711."}]}')
    kernel.run("print(4711)")
    api.script(say("The bonus is 4711."))
    kernel.run("%%agent\nWhat is it?")
    wait_until(lambda: sent("extract"))
    kernel.run("%context forget run-1")
    release.set()
    settle(kernel)
    assert store.memories() == [] and "4711" not in sent("extract")[-1].text


def test_an_edit_made_meanwhile_stands(kernel, api, held, sent, settle, store):
    old = store.add(CENTS, private=True).memory
    release = held(f'{{"memories": [{{"text": "Amounts are euros.", "replaces": "{old.id}"}}]}}')
    api.script(say("Noted."))
    kernel.run("%%agent\nAmounts changed")
    wait_until(lambda: sent("extract"))
    store.update(old.id, "Amounts are in yen.")
    release.set()
    settle(kernel)
    assert [memory.body for memory in store.memories()] == ["Amounts are in yen."]


def test_asking_publishes_nothing_of_the_private_memory_it_replaces(kernel, ask, reply, store):
    old = store.add("Amounts seem odd.", private=True, description="I blame sales").memory
    reply("extract", found(asked=True, replaces=old.id))
    ask(kernel, f"Remember: {CENTS}")
    [memory] = store.memories()
    assert not memory.private and "blame" not in memory.source + store.index().text


def test_a_shared_notebook_carries_no_private_memory_and_teaches_nothing(
    start, kernel, ask, reply, sent, store, project
):
    mine = store.add("Amounts bore me.\n\nImmensely.", private=True).memory
    reply("recall", [mine.id])
    cell = ask(kernel, "Remember to sum the amounts", python("total = 1"))
    kernel.save()
    assert "Immensely" in sent("agent")[0].text and "bore" not in kernel.notebook.read_text()

    (project / "theirs" / ".git").mkdir(parents=True)
    (project / "theirs" / "copy.ipynb").write_bytes(kernel.notebook.read_bytes())
    theirs = start("theirs/copy.ipynb")
    theirs.run(cell.source, id=cell.id)
    ask(theirs, "Go on")
    assert theirs.value("total") == "1" and "to sum the" not in sent("extract")[-1].text
