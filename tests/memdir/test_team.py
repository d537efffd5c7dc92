import pytest

from memdir import MemoryDir, MemoryDirError, proposal
from memdir.check import check
from memdir.graph import graph
from memdir.ledger import Ledger
from memdir.who import who


def commit(git):
    git("add", "-A")
    git("commit", "-q", "-m", "Remember")


@pytest.mark.parametrize("earlier", [0, 1])
def test_two_branches_that_add_memories_merge_cleanly(store, git, earlier):
    if earlier:
        store.add("Weeks start on Monday")
        commit(git)
    git("branch", "other")
    for branch, text in [("other", "Totals are in cents"), ("main", "Weights are in grams")]:
        git("switch", "-q", branch)
        store.add(text, name="Units")
        commit(git)
    git("merge", "-q", "--no-edit", "other")
    assert len(store.memories()) == len(store.index().text.splitlines()) == 2 + earlier
    assert {problem.kind for problem in check(store).problems} == {"not judged"}


def test_private_memories_and_bookkeeping_leave_the_tree_clean(store, git):
    memory = store.add("Prefers polars", private=True).memory
    ledger = Ledger(store)
    ledger.record_session("one")
    ledger.record_recalls([memory])
    draft = store.draft()
    draft.share(memory.id)
    with ledger.consolidation_lock():
        proposal.save(store, draft.change("Share"))
        assert git("status", "--porcelain") == ""


def test_the_author_comes_from_git(store, git):
    assert MemoryDir(store.path).add("Cents").memory.author == "Zoë Müller"


def test_when_only_the_index_is_versioned_colleagues_entries_stay(store, git, tmp_path):
    MemoryDir(store.path, index_only=True).add("Amounts are in cents")
    commit(git)
    git("clone", "-q", ".", "clone")
    colleague = MemoryDir(tmp_path / "clone" / store.path.name, author="Bo")
    assert colleague.memories() == []
    assert check(colleague).problems == ()
    draft = colleague.draft()
    draft.rewrite_index("# Ours")
    colleague.apply(draft.change("Tighten"))
    assert "Amounts are in cents" in colleague.index().text


def test_write_rules_hold_for_shared_topics_only(store, save):
    save("acl.toml", '\ufeffformat = 1\r\n[write]\r\n"Finance*" = ["ana"]\r\n')
    memory = store.add("Revenue is net of tax", tags=["finance"]).memory
    bo = MemoryDir(store.path, author="Bo")
    mine = bo.add("Finance closes on Friday", private=True).memory
    bo.add("Weeks start on Monday")
    for write in [
        lambda: bo.update(memory.id, tags=[]),
        lambda: bo.forget(memory.id),
        lambda: bo.undo([*bo.history()][-1]),
        lambda: bo.share(mine.id),
    ]:
        with pytest.raises(MemoryDirError, match=r"Bo may not .* for ana"):
            write()


@pytest.mark.parametrize("rules", ["[write", "[writes]\na = 'Ana'", "[write]\na.b = 'Ana'"])
def test_mistaken_rules_are_not_ignored(store, save, rules):
    save("acl.toml", rules)
    with pytest.raises(MemoryDirError, match=r"acl\.toml.*lines like"):
        store.add("Anything")


def test_who_ranks_authors_by_what_they_shared(store):
    bo = MemoryDir(store.path, author="Bo")
    store.add("Churn is monthly")
    bo.add("Churn excludes trials")
    bo.add("Churn counts downgrades")
    MemoryDir(store.path, author="Cy").add("Churn worries me", private=True)
    assert [(e.name, len(e.memories)) for e in who(store, "churn")] == [("Bo", 2), ("Ana", 1)]


def test_the_graph_shows_what_shared_memories_name(store, save):
    save(
        "units.md", "---\nauthor: Bo\ntags: Money\n---\n`total` in data/orders.csv; [[Tax]] [[me]]"
    )
    save("tax.md", 'df["vat rate"] is a fraction; see [units](units.md).')
    save("private/me.md", "Mine")
    assert graph(store).splitlines() == [
        "tax",
        "├─ columns: vat rate",
        "└─ links: units",
        "units",
        "├─ authors: Bo",
        "├─ columns: total",
        "├─ datasets: data/orders.csv",
        "├─ tags: money",
        "└─ links: tax",
    ]
