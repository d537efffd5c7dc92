import datetime

import pytest

from memdir import MemoryDir, MemoryDirError, proposal
from memdir.changes import ChangeSet, Edit
from memdir.check import check
from memdir.ledger import Ledger


def test_bare_text_becomes_a_topic_file_and_an_index_line(store):
    memory = store.add("Amounts are in cents. Divide by 100.", execution="run-4").memory
    assert MemoryDir(store.path).get("amounts are in cents") == memory
    assert (memory.name, memory.author) == ("Amounts are in cents", "Ana")
    assert (memory.date, memory.execution) == (datetime.date.today(), "run-4")
    assert store.index().text == f"- [{memory.name}]({memory.file}) — {memory.body}\n"


@pytest.mark.parametrize(
    "name", ["../../x", "C:\\con", "MEMORY", "a](b.md) [", "no", "金额" * 80, "???", "'a': #b\n---"]
)
def test_any_name_stays_text_and_inside_the_folder(store, name):
    memory = store.add("word " * 200, name=name, tags=["1.10", "a: b", "null"]).memory
    assert memory.path.parent == store.path
    assert (memory.name, memory.tags) == (" ".join(name.split()), ("1.10", "a: b", "null"))
    assert len(store.index().text.rstrip("\n")) < 150
    assert check(store).problems == ()


def test_only_a_successful_write_makes_the_folder(store):
    ledger = Ledger(store)
    ledger.record_session("one")
    ledger.record_consolidation()
    proposal.discard(store)
    with ledger.consolidation_lock() as held:
        assert not held
    assert (store.search("x"), store.index().text, list(store.history())) == ([], "", [])
    store.apply(check(store).repair)
    for text, details, cure in [
        (" \n", {}, "Say what"),
        ("x", {"type": "fact"}, "Choose from user"),
        ("x", {"colour": "red"}, "Choose from name"),
        ("x", {"data": ["gone.csv"]}, "Give its path"),
    ]:
        with pytest.raises(MemoryDirError, match=cure):
            store.add(text, **details)
    assert not store.path.exists()


def test_adding_the_same_text_again_changes_nothing(store):
    first, second = (store.add("Amounts are in cents", execution=f"run-{n}") for n in (1, 2))
    assert (second.memory, second.change.edits) == (first.memory, ())


def test_an_update_keeps_what_it_does_not_concern(store, save):
    front = "---\r\nname: Units\r\n# why\r\npinned: true\r\nauthor: Bo\r\n"
    path = save("units.md", f"\ufeff{front}description: Money\r\n---\r\nCents\r\n")
    index = save("memory.md", "# Ours\r\n\r\n- [Units](units.md) — in my words")
    memory = store.update("units", "Euros").memory
    assert path.read_bytes().decode().startswith(f"\ufeff{front}")
    assert (memory.body, memory.author, memory.editors) == ("Euros", "Bo", ("Ana",))
    assert "in my words" in store.index().text
    store.update("units", description="Currency")
    assert index.read_bytes().decode() == "# Ours\r\n\r\n- [Units](units.md) — Currency\r\n"


def test_a_derived_name_follows_the_text(store):
    memory = store.add("Amounts are in cents").memory
    store.update(memory.id, "Amounts are in euros")
    assert store.index().text == f"- [Amounts are in euros]({memory.file})\n"


def test_sharing_moves_a_memory_and_its_index_line(store):
    private = store.add("Exclude test accounts", private=True).memory
    assert not (store.path / "MEMORY.md").exists()
    shared = store.share(private.id).memory
    assert (shared.id, shared.private, private.path.exists()) == (private.id, False, False)
    assert store.index().text == f"- [Exclude test accounts]({shared.file})\n"


def test_user_memories_are_always_private(store):
    memory = store.add("Prefers polars", type="User").memory
    assert memory.file.startswith("private/")
    with pytest.raises(MemoryDirError, match="stay private"):
        store.share(memory.id)
    other = store.add("Likes short answers").memory
    assert store.update(other.id, type="user").memory.file == f"private/{other.file}"
    assert (store.path / "MEMORY.md").read_bytes() == b""


@pytest.mark.parametrize("limit", [{"max_lines": 2}, {"max_bytes": 70}])
def test_the_write_that_crosses_the_limit_says_so(store, limit):
    store = MemoryDir(store.path, author="Ana", **limit)
    warnings = [store.add(f"Fact {n}").change.warnings for n in range(3)]
    loaded = store.index()
    assert warnings == [(), (), (loaded.warning,)]
    assert "1 of its 3 lines" in loaded.warning
    assert loaded.text.count("\n") == 2
    assert "Fact 2" in loaded.omitted[0]


def test_writes_and_reads_do_not_follow_symbolic_links(store, save, tmp_path):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "notes.md").write_text("elsewhere")
    save("a.md", "here")
    try:
        (store.path / "private").symlink_to(outside, target_is_directory=True)
    except OSError:
        pytest.skip("this account may not make symbolic links")
    (store.path / "MEMORY.md").symlink_to(outside / "notes.md")
    with pytest.raises(MemoryDirError, match="symbolic link"):
        store.add("Mine", private=True)
    store.add("Ours")
    assert store.search("elsewhere") == []
    assert "elsewhere" not in store.index().text
    assert [path.read_text() for path in outside.iterdir()] == ["elsewhere"]


def test_a_change_cannot_name_a_file_outside(store, tmp_path):
    for file in ["../out.md", str(tmp_path / "out.md"), "acl.toml"]:
        with pytest.raises(MemoryDirError, match=r"leads out|only Markdown"):
            store.apply(ChangeSet("Stray", (Edit(file, None, "text"),)))
    assert not (tmp_path / "out.md").exists()


def test_a_file_in_the_place_of_the_folder_is_a_clear_error(store):
    store.path.write_text("not a folder")
    assert store.search("folder") == []
    with pytest.raises(MemoryDirError, match="Check the path"):
        store.add("Anything")


def test_a_change_keeps_the_key_that_saved_notebooks_name_it_by():
    change = ChangeSet("Add a", (Edit("a.md", None, "Amounts are in cents.\n"),), id=1)
    assert change.key == "e98eec"
