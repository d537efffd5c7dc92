import pytest

from memdir import MemoryDirError
from memdir.check import check

conflict = "<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> branch\n".format


@pytest.mark.parametrize(
    ("first", "second", "disagree"),
    [
        ("VAT is 19 percent.", "The VAT is 21%", True),
        ("The fiscal year starts in February.", "The fiscal year starts in April.", True),
        ("Amounts are in cents.", "Amounts are in euros. Ask Finance.", True),
        ("Cancelled orders are included.", "Cancelled orders aren't included.", True),
        ("Always include refunds.", "Exclude refunds.", True),
        ("Use 250 days a year.", "Use 252 days a year.", True),
        ("Stornos sind enthalten.", "Stornos sind nicht enthalten.", True),
        ("增值税是19%。", "增值税是21%。", True),
        ("Amounts in orders are in cents.", "Amounts in refunds are in euros.", False),
        ("Store 12 is closed.", "Store 13 is closed.", False),
        ("Churn excludes trials.", "Churn excludes downgrades.", False),
        ("Refund rule 1.", "Refund rule 2.", False),
        ("VAT in 2019 was 19 percent.", "VAT in 2020 was 16 percent.", False),
        ("Refunds are not included.", "Refunds are excluded.", False),
    ],
)
def test_memories_that_disagree(store, first, second, disagree):
    store.add(first)
    store.add(second)
    assert [dispute.kind for dispute in store.disputes()] == ["disagreement"] * disagree


def test_a_dismissed_disagreement_returns_with_a_new_text(store):
    first, second = (store.add(f"Amounts are {x}.").memory.id for x in ("net", "rounded"))
    store.write("update", lambda draft: draft.reconcile(first, second))
    assert store.disputes() == []
    store.update(second, "Amounts are gross.")
    assert len(store.disputes()) == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_only_a_person_settles_a_conflict_over_the_text(store, save, newline):
    sides = (f"date: 2026-0{n}-01\n---\n\n{text}" for n, text in [(1, "Cents."), (2, "Euros.")])
    path = save("a.md", f"---\nauthor: Bo\n{conflict(*sides)}".replace("\n", newline))
    store.apply(check(store).repair)
    assert (store.get("a").versions, store.get("a").author) == (("Cents.", "Euros."), "Bo")
    assert [problem.kind for problem in check(store).problems] == ["unsettled"]
    with pytest.raises(MemoryDirError, match="merge conflict"):
        store.update("a", tags=["money"])
    store.update("a", "Euros.")
    assert store.disputes() == [] and "<<<" not in path.read_text()


def test_a_conflict_over_details_is_mended(store, save):
    save("a.md", f"---\n{conflict('date: 2026-01-01', 'date: 2026-02-01')}---\nCents.\n")
    assert store.disputes() == []
    store.apply(check(store).repair)
    assert store.get("a").source == "---\ndate: 2026-01-01\n---\nCents.\n"


def test_a_conflict_over_prose_is_marked_and_survives_a_write(store, save):
    index = save("MEMORY.md", conflict("Ask Finance.", "Ask Sales."))
    store.add("Amounts are in cents.")
    assert "Unsettled" in store.index().text and "<<<" not in store.index().text
    assert store.conflicted_indexes() == ["MEMORY.md"] and "<<<" in index.read_text()


@pytest.mark.parametrize("correction", [None, "VAT is 21 percent."])
def test_a_union_merge_brings_no_old_line_back(store, git, correction):
    def commit():
        git("add", "-A")
        git("commit", "-qm", "Work")

    old = store.add("VAT is 19 percent.").memory
    commit()
    git("switch", "-qc", "other")
    store.add("Weeks start on Monday.")
    commit()
    git("switch", "-q", "main")
    store.update(old.id, correction) if correction else store.forget(old.id)
    commit()
    git("merge", "-q", "--no-edit", "other")
    saved, loaded = store.path / "MEMORY.md", store.index().text
    assert "is 19" in saved.read_text() and "is 19" not in loaded
    assert ("is 21" in loaded) == bool(correction) and git("status", "--porcelain") == ""
    store.apply(check(store).repair)
    assert saved.read_text() == loaded


def test_git_does_not_merge_an_edit_of_a_forgotten_memory_into_a_new_one(store, git):
    source = {"notebook": "analysis.ipynb", "execution": "run-1"}
    old = store.add("VAT is 19%.", **source).memory
    git("add", "-A")
    git("commit", "-qm", "Add")
    store.forget(old.id)
    store.add("Use UTC.", **source)
    git("add", "-A")
    assert "R" not in {line[0] for line in git("status", "--porcelain").splitlines()}


def test_a_private_file_that_an_editor_saves_again_after_sharing_is_shown(store, save):
    memory = store.add("Amounts are in cents.", private=True).memory
    store.share(memory.id)
    save(memory.file, memory.source)
    assert [dispute.kind for dispute in store.disputes()] == ["copy"]
