import subprocess
from hashlib import sha256

import pytest

from memdir import MemoryDir, MemoryDirError
from memdir.check import check

conflict = "<<<<<<< HEAD\n{}\n=======\n{}\n>>>>>>> branch\n".format


def judged(store, disagree):
    verdicts = store.verdicts()
    verdicts.record(dict.fromkeys(verdicts.candidates(), disagree))


def kinds(store):
    return [problem.kind for problem in check(store).problems]


@pytest.mark.parametrize("disagree", [True, False])
def test_a_pair_is_neither_fine_nor_disputed_until_it_is_judged(store, disagree):
    first = store.add("Prices are rounded.").memory
    store.add("Prices are confidential.")
    assert store.disputes() == [] and kinds(store) == ["not judged"] * 2
    judged(store, disagree)
    assert kinds(store) == ["unsettled"] * disagree
    store.update(first.id, tags=["money"])
    assert list(store.verdicts().candidates()) == []
    store.update(first.id, "Prices are public.")
    assert store.disputes() == [] and kinds(store) == ["not judged"] * 2


def test_a_large_folder_pairs_each_memory_with_its_closest_and_only_once(store, save):
    for number in range(40):
        save(f"{number}.md", f"Column c{number} of table t{number // 2} is sorted.")
    pairs = [frozenset(int(x.id) for x in pair) for pair in store.verdicts().candidates()]
    assert {frozenset([n, n + 1]) for n in range(0, 40, 2)} <= set(pairs)
    assert len(set(pairs)) == len(pairs) < 40 * 39 / 2
    for _ in range(2):
        judged(store, False)
    save("new.md", "Table t7 is shuffled.")
    new = {tuple(x.id for x in pair) for pair in store.verdicts().candidates()}
    assert {("new", "14"), ("new", "15")} <= new and {first for first, _ in new} == {"new"}


def test_a_memory_too_long_to_judge_and_damaged_verdicts_count_as_not_judged(store, save):
    for text in ("Cents.", "Euros.", "word " * 2000):
        store.add(text)
    judged(store, False)
    assert kinds(store) == ["not judged"]
    save(".memdir/verdicts.json", "{")
    assert kinds(store) == ["not judged"] * 3


def test_a_dismissed_disagreement_returns_with_a_new_text(store):
    first, second = (store.add(f"Amounts are {x}.").memory.id for x in ("net", "rounded"))
    judged(store, True)
    store.write("update", lambda draft: draft.reconcile(first, second))
    assert store.disputes() == []
    store.update(second, "Amounts are gross.")
    judged(store, True)
    assert len(store.disputes()) == 1


def test_a_pair_that_an_earlier_release_settled_stays_settled(store, save):
    note = sha256(b"Amounts are net.\nAmounts are rounded.").hexdigest()[:8]
    save("a.md", f"---\nagrees: ['{note}']\nformat: 1\n---\n\nAmounts are net.\n")
    save("b.md", "Amounts are rounded.")
    judged(store, True)
    assert store.disputes() == []


def test_no_trace_of_a_private_memory_reaches_git_with_a_verdict(store, git):
    pair = [store.add(f"Pay is {x}.", private=True).memory for x in ("net", "rounded")]
    judged(store, True)
    store.write("update", lambda draft: draft.reconcile(pair[0].id, pair[1].id))
    assert git("status", "--porcelain") == ""
    assert "agrees" not in store.share(pair[0].id).memory.source
    assert store.disputes() == []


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


def merged(store, git, ours, theirs):
    """Make a memory, change it on two branches, and merge them."""
    memory = store.add("Amounts are in cents.", name="Units", tags=["money"]).memory
    for branch, change in [("main", None), ("other", theirs), ("main", ours)]:
        git("switch", "-q", branch) if branch == "main" else git("switch", "-qc", branch)
        if change:
            change(memory)
        git("add", "-A")
        git("commit", "-qm", "Work")
    with pytest.raises(subprocess.CalledProcessError):
        git("merge", "-q", "other")
    return store.get(memory.id)


def test_check_joins_details_that_can_both_be_kept(store, git, tmp_path):
    def tie(name):
        (tmp_path / name).write_text(name)

        def change(memory):
            source = store.update(memory.id, tags=["money", name], data=[name]).memory.source
            memory.path.write_text(
                source.replace("format: 1", f"format: 1\n# on {name}\n{name}: 3")
            )

        return change

    memory = merged(store, git, tie("a"), tie("b"))
    assert [dispute.kind for dispute in store.disputes()] == ["details"]
    store.apply(check(store).repair)
    memory = store.get(memory.id)
    assert (memory.tags, set(memory.data)) == (("money", "a", "b"), {"a", "b"})
    assert all(line in memory.source for line in ("a: 3", "b: 3", "# on a", "# on b"))
    assert kinds(store) == [] and "<<<" not in memory.source


@pytest.mark.parametrize(
    ("key", "values"), [("name", ["Money", "Scale"]), ("type", ["feedback", "reference"])]
)
@pytest.mark.parametrize("side", [0, 1])
def test_only_a_person_settles_details_that_clash(store, git, key, values, side):
    changes = [lambda m, x=x: store.update(m.id, tags=[x], **{key: x}) for x in values]
    memory = merged(store, git, *changes)
    assert all(x in shown for x, shown in zip(values, memory.version_details, strict=True))
    store.apply(check(store).repair)
    for write in ({"text": "Amounts are in euros."}, {"tags": ["c"]}):
        with pytest.raises(MemoryDirError, match=f"merge conflict in its {key}"):
            store.update(memory.id, **write)
    assert store.get(memory.id).source == memory.source and kinds(store) == ["unsettled"]
    kept = store.keep(memory.id, side).memory
    assert getattr(kept, key) == values[side] and set(kept.tags) == set(values)
    assert store.disputes() == []


def test_a_chosen_version_is_credited_to_its_writer(store, git):
    def by(name):
        return lambda m: MemoryDir(store.path, author=name).update(m.id, f"As {name} says.")

    memory = merged(store, git, by("Bo"), by("Cy"))
    assert store.credit(store.update(memory.id, "As Cy says.").memory).writer == "Cy"


def test_a_correction_is_credited_to_whoever_made_it(store, git):
    memory = store.add("VAT is 1.").memory

    def commit(author="Bot"):
        git("add", "-A")
        git("commit", "-qm", "Work", f"--author={author} <a@example.com>")

    def writer():
        return store.credit(store.get(memory.id)).writer

    commit()
    for number, name in enumerate(["Bo", "Cy", "Bo", "Ana"], 2):
        MemoryDir(store.path, author=name).update(memory.id, f"VAT is {number}.")
        assert writer() == name
        commit()
        assert writer() == name
    memory.path.write_text(memory.path.read_text().replace("is 5", "is 6"))
    assert MemoryDir(store.path, author="Di").credit(store.get(memory.id)).writer == "Di"
    commit("Di")
    store.update(memory.id, tags=["tax"])
    commit()
    assert writer() == "Di" and store.get(memory.id).author == "Ana"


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
