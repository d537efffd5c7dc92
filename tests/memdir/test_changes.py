import json

import pytest

from memdir import MemoryDir, MemoryDirError, proposal


@pytest.fixture
def merge(store):
    """A change that merges two of three memories."""
    for text in ["Amounts are cents", "Totals are cents", "Weeks start on Monday"]:
        store.add(text, name=text.split()[0])
    draft = store.draft()
    draft.update("amounts", "Amounts and totals are cents")
    draft.forget("totals")
    return draft.change("Merge the units")


def test_a_change_is_shown_as_a_diff_then_applied_then_undone_exactly(store, merge, contents):
    before = contents()
    assert "-Amounts are cents\n+Amounts and totals are cents\n" in merge.diff()
    applied = store.apply(merge)
    assert [memory.name for memory in store.memories()] == ["Amounts", "Weeks"]
    store.undo(applied)
    assert contents() == before


def test_a_proposal_and_its_undo_keep_what_was_added_in_between(store, merge):
    proposal.save(store, merge)
    store.add("Exclude test accounts", name="Accounts")
    applied = proposal.accept(MemoryDir(store.path, author="Ana"))
    store.add("Dates are UTC", name="Dates")
    store.undo(applied)
    titles = [line[3 : line.index("]")] for line in store.index().text.splitlines()]
    assert titles == ["Amounts", "Totals", "Weeks", "Accounts", "Dates"]
    assert proposal.load(store) is None


def test_a_proposal_is_refused_whole_once_one_of_its_files_has_changed(store, merge, contents):
    proposal.save(store, merge)
    store.update("totals", "Totals are euros")
    before = contents()
    with pytest.raises(MemoryDirError, match=r"totals-\w+\.md has changed"):
        proposal.accept(store)
    assert (contents(), proposal.load(store)) == (before, merge)


def test_an_index_line_reworded_meanwhile_is_not_overwritten(store, merge, save):
    save("MEMORY.md", store.index().text.replace("[Totals]", "[Sums]"))
    with pytest.raises(MemoryDirError, match=r"MEMORY\.md has changed"):
        store.apply(merge)


def test_undo_steps_back_through_a_forget_an_update_and_an_add(store, contents):
    added = store.add("Cents", name="Units").change
    updated, forgot = store.update("units", "Euros").change, store.forget("units").change
    other = store.add("Weeks start on Monday").change
    store.undo(forgot)
    assert store.get("units").body == "Euros"
    store.undo(updated)
    assert store.get("units").body == "Cents"
    store.undo(other)
    store.undo(added)
    assert contents() == {}


def test_an_undo_can_be_undone(store):
    store.undo(store.undo(store.add("Cents", name="Units").change))
    assert [change.id for change in store.history()] == [3, 2, 1]
    assert store.get("units").body == "Cents"


def test_undo_does_not_overwrite_a_later_edit_by_hand(store, save):
    path = save(store.add("Cents").memory.file, "My own words")
    with pytest.raises(MemoryDirError, match="has changed"):
        store.undo(next(store.history()))
    assert path.read_text() == "My own words"


def test_a_rewritten_index_neither_loses_entries_nor_gains_private_ones(store):
    kept, omitted = store.add("Cents").memory, store.add("Mondays").memory
    mine = store.add("Polars", private=True).memory
    draft = store.draft()
    draft.rewrite_index(f"# Units\n- [Money]({kept.file})\n- [Mine]({mine.file})\n")
    store.apply(draft.change("Tighten"))
    expected = f"# Units\n- [Money]({kept.file})\n- [Mondays]({omitted.file})\n"
    assert (store.path / "MEMORY.md").read_text() == expected


@pytest.mark.parametrize(("text", "cure"), [("{", "Delete it"), ('{"format": 2}', "Upgrade")])
def test_damaged_or_newer_state_is_a_clear_error(store, save, text, cure):
    save(".memdir/proposal.json", text)
    with pytest.raises(MemoryDirError, match=cure):
        proposal.load(store)


def test_a_merged_memory_keeps_the_others_author_tags_and_data(store, save):
    save("cents.md", "---\nauthor: Ana\ntags: [units]\n---\nCents.")
    save("totals.md", "---\nauthor: Bo\ntags: [money]\ndata:\n  a.csv: v1:00\n---\nTotals.")
    draft = store.draft()
    draft.absorb("cents", "totals")
    store.apply(draft.change("Merge"))
    [memory] = store.memories()
    assert (memory.editors, memory.tags) == (("Bo", "Ana"), ("units", "money"))
    assert memory.data == {"a.csv": "v1:00"}


def test_a_change_saved_without_its_kind_gets_it_back(store):
    added = store.add("Weeks start on Monday.")
    store.undo(store.forget(added.memory.id).change)
    kinds = [change.kind for change in store.history()]
    assert kinds[:3] == ["undo", "forget", "add"]
    for path in store.path.glob("**/history/*.json"):
        saved = json.loads(path.read_text())
        del saved["kind"]
        path.write_text(json.dumps(saved))
    assert [change.kind for change in store.history()] == kinds
