import re
import subprocess
import sys

import pytest

from ctx_kernel.frontend.memory.line import arguments_of
from tests.kernels import PATIENCE
from tests.memory.colleagues import team


def test_add_is_shared_at_once_with_no_model(start, environment, git, store, api):
    del environment["ANTHROPIC_API_KEY"]
    kernel = start()
    kernel.run("x = 1")
    text = 'Amounts are in cents, so {x} isn\'t "$x"; why?'
    said = kernel.run(f"%memory add {text} --tags money,units").text

    [memory] = store.memories()
    assert (memory.body, memory.tags, memory.author) == (text, ("money", "units"), "analyst-a")
    assert (memory.notebook, memory.execution) == ("analysis.ipynb", "run-1")
    assert "for the team" in said and f"%memory forget {memory.id}" in said
    assert memory.file in git("status", "--porcelain", "-uall")
    assert api.requests == []


def test_add_does_not_wait_for_the_sdk(project, environment):
    command = [sys.executable, "-X", "importtime", "-m", "ctx_kernel.cli", "memory", "add", "Cents"]
    done = subprocess.run(command, cwd=project, env=environment, capture_output=True, check=True)
    assert b"memdir.draft" in done.stderr and b"anthropic" not in done.stderr


def test_private_memories_leave_git_clean(kernel, git, store):
    for line in [
        "add --private I like bars",
        "add I like bars --private",
        "ADD --type user 'I like bars'",
    ]:
        kernel.run(f"%memory {line}")
        [memory] = store.memories()
        assert memory.private and memory.body == "I like bars"
        assert "bars" not in kernel.run("%memory graph").text
        assert git("status", "--porcelain") == ""
        store.forget(memory.id)


@pytest.mark.parametrize(
    ("line", "arguments"),
    [
        ('add --data "my data.csv" It is big', ["add", "--data", "my data.csv", "--", "It is big"]),
        ("add --tags=a,b Use --force here", ["add", "--tags", "a,b", "--", "Use --force here"]),
        ("add -- --force is safe", ["add", "--", "--force is safe"]),
        ("add -1 means  unknown", ["add", "--", "-1 means  unknown"]),
        ('edit "A name" --type user Text', ["edit", "--type", "user", "--", "A name", "Text"]),
        ("", []),
    ],
)
def test_a_line_is_options_around_prose(line, arguments):
    assert arguments_of(line) == arguments


def test_running_add_again_changes_nothing(kernel, git, store):
    kernel.run("%memory add Amounts are in cents.")
    git("add", "-A")
    git("commit", "-qm", "Remember")
    kernel.run("x = 1")
    assert "Already remembered" in kernel.run("%memory add Amounts are in cents.").text
    assert "Already remembered" in kernel.run("%memory add --private Amounts are in cents.").text
    assert git("status", "--porcelain") == ""

    kernel.run("%memory edit amounts-are-in-cents Amounts are in euros.")
    assert "revised since" in kernel.run("%memory add Amounts are in cents.").text
    assert [memory.body for memory in store.memories()] == ["Amounts are in euros."]


def test_running_add_again_does_not_vouch_for_changed_data(kernel, store, project):
    (data := project / "orders.csv").write_text("amount\n100\n")
    kernel.run(add := "%memory add Amounts are in cents. --data orders.csv")
    data.write_text("amount\n1.00\n")
    kernel.run(add)
    assert store.stale(store.memories()[0]) == ["orders.csv has changed since this was written."]
    data.unlink()
    assert "Already remembered" in kernel.run(add).text


def test_what_was_forgotten_can_be_added_again(kernel, store):
    for line in ("add Weeks start on Monday", "forget weeks-start-on-monday"):
        kernel.run(f"%memory {line}")
    assert store.memories() == []
    kernel.run("%memory add Weeks start on Monday")
    assert len(store.memories()) == 1


def test_forget_takes_back_a_write(kernel, store):
    kernel.run("%memory add Amounts are in cents.")
    edited = kernel.run("%memory edit amounts-are-in-cents Amounts are in euros.").text
    assert "-Amounts are in cents.\n+Amounts are in euros." in edited
    undo = re.search("`(%memory forget --change .*)`", edited)[1]
    kernel.run(undo)
    assert "already" in kernel.run(undo).text
    assert store.memories()[0].body == "Amounts are in cents."
    kernel.run("%memory forget amounts-are-in-cents")
    assert "already" in kernel.run("%memory forget amounts-are-in-cents").text
    assert store.memories() == []


def test_edit_offers_the_text_in_a_new_cell(kernel, store):
    memory = store.add("Amounts are in cents.").memory
    cell = kernel.run("%memory edit amounts-are-in-cents")
    assert str(memory.path) in cell.text
    assert cell.reply["payload"][0]["text"] == f"%memory edit {memory.id} Amounts are in cents."


def test_mistakes_get_a_plain_error(kernel, store):
    store.add("Amounts are in cents.")
    store.add("I like bars.", type="user")
    for line, expected in {
        "remember this": "No such command",
        "add": "Missing argument",
        "add --privat my note": "--private",
        "add --type fact Some words": "'user', 'feedback'",
        "add --data nowhere.csv Some words": "nowhere.csv",
        "show amounts-are-in-cent": "Did you mean",
        "share i-like-bars": "stay private",
        "forget": "The latest write is --change",
        "forget --change 1": "No change 1",
        "dream --accept": "No change is proposed",
        "dream --undo": "no consolidation",
        "promote amounts-are-in-cents --to ../outside.md": "Cannot promote",
    }.items():
        error = kernel.run(f"%memory {line}", fails=True)
        assert expected in error.text and "Traceback" not in error.text, line
    assert len(store.memories()) == 2
    assert "--private" in kernel.run("%memory add --help").text


def test_damaged_bookkeeping_is_named(kernel, save):
    save("cents.md", "Amounts are in cents.")
    for file, line in {"proposal": "", "ledger": "promote cents"}.items():
        save(f".memdir/{file}.json", '{"format": 1, "unknown": 1}')
        assert f"{file}.json is damaged" in kernel.run(f"%memory {line}", fails=True).error


def test_a_private_cell_adds_nothing(kernel, store):
    error = kernel.run("# ctx: private\n%memory add The merger is in May.", fails=True).error
    assert "private" in error and not store.path.exists()


def test_the_write_that_fills_the_index_warns(start, store):
    kernel = start(budget_tokens=8000)
    said = [kernel.run(f"%memory add Rule {n}: {'word ' * 30}").text for n in range(8)]
    first = next(n for n, text in enumerate(said) if "over its limit" in text)
    assert first > 0 and "1,000 bytes" in said[first]


def test_commands_and_names_complete(kernel, store):
    memory = store.add("Amounts are in cents.").memory

    def matches(code):
        return kernel.client.complete(code, reply=True, timeout=PATIENCE)["content"]["matches"]

    assert {"share", "show"} <= set(matches("%memory sh"))
    assert memory.id in matches("x = 1\n%memory show amounts-a")
    assert memory.id in matches("%memory forget ")
    assert "--private" in matches("%memory add --p")
    kernel.run("%unload_ext ctx_kernel")
    assert memory.id not in matches("%memory forget ")


def test_memory_text_stays_text(kernel, cli, save):
    save("odd.md", "---\nname: <b>odd</b>\n---\n<script>alert(1)</script> \x1b[2J")
    cell = kernel.run("%memory show odd")
    assert "<script>" in cell.text and not cell.html.strip()
    assert "\x1b" not in cell.text + cli("memory") + cli("memory", "show", "odd")


def test_the_terminal_has_the_same_commands(cli, kernel, git, store, project):
    (project / "orders.csv").write_text("amount\n1\n")
    said = cli("memory", "add", "`amount` is in cents.", "--data", "orders.csv", "--tags", "money")
    assert "`ctx-kernel memory forget amount-is-in-cents-" in said
    store.add("Money is reported net of tax.")
    (project / "orders.csv").write_text("amount\n2\n")

    for line, expected in {
        "": "[stale] `amount` is in cents.",
        "search cent": "analyst-a  today",
        "show amount-is-in-cents": "orders.csv has changed",
        "show MEMORY.md": "- [Money is reported net of tax]",
        "who tax": "analyst-b",
        "graph": "columns: amount",
    }.items():
        shown = kernel.run(f"%memory {line}").text
        assert expected in shown
        assert cli("memory", *line.split()).strip() == shown.replace("%memory", "ctx-kernel memory")

    cli("memory", "edit", "amount-is-in-cents", "--confirm")
    assert "[stale]" not in cli("memory")
    cli("memory", "promote", "amount-is-in-cents")
    assert "`amount` is in cents." in (project / "docs" / "knowledge.md").read_text()
    assert "No memory is called" in cli("memory", "show", "nothing", fails=True)
    assert "promote" in cli("memory", "--help")


def test_lists_fit_beside_a_sidebar_with_every_word_whole(tmp_path):
    [me] = team(tmp_path, 1)
    text = "Reconciliation differences between warehouses are attributable to unrecorded transfers."
    memory = me.store.add(text).memory
    me.store.add("Inventories are counted quarterly.", private=True)
    for line in ("", "search warehouses", "check", "who warehouses"):
        assert memory.id in (shown := me.run(line)) and max(map(len, shown.splitlines())) <= 70
    assert text in " ".join(me.run("").split())


def test_the_terminal_opens_an_editor(cli, environment, store, tmp_path):
    store.add("Amounts are in cents.")
    editor = tmp_path / "editor.py"
    editor.write_text("import sys; open(sys.argv[1], 'a').write('Except refunds.')")
    environment["EDITOR"] = f"{sys.executable} {editor}"
    cli("memory", "edit", "amounts-are-in-cents")
    assert store.memories()[0].body.endswith("Except refunds.")


def test_check_mends_and_keeps_prose(kernel, store, save):
    save("MEMORY.md", "# Ours\nRead this first.\n- [Gone](gone.md)\n")
    save("units.md", "<<<<<<< HEAD\nCents.\n=======\nEuros.\n>>>>>>> other\n")
    save("bad.md", b"\xff\xfe")
    save("weeks.md", "Mondays.")
    report = kernel.run("%memory check").text
    assert all(kind in report for kind in ("dead link", "unlisted", "unsettled", "unreadable"))
    assert store.index().text.startswith("# Ours\nRead this first.\n- [units](units.md)")
    assert store.get("units").versions == ("Cents.", "Euros.")


def test_two_branches_merge_without_conflict(cli, git, store):
    for branch, text in {"main": "Base rule.", "a": "Rule. From a.", "b": "Rule. From b."}.items():
        git("checkout", "-qB", branch, "main")
        cli("memory", "add", text)
        git("add", "-A")
        git("commit", "-qm", text)
    git("merge", "-q", "a", "-m", "Merge")
    assert "not judged" in cli("memory", "check")
    assert len(store.memories()) == 3 and "in order" in cli("memory", "check", "--judge")


def test_a_project_may_version_only_the_index(cli, git, save):
    save("settings.toml", "memory_index_only = true\n")
    cli("memory", "add", "Amounts are in cents.")
    untracked = git("status", "--porcelain", "-uall")
    assert "MEMORY.md" in untracked and "amounts" not in untracked
