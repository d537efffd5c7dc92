"""Staleness, consolidation's timetable, and promotion."""

import os

import pytest

from memdir import MemoryDirError
from memdir.fingerprints import fingerprint
from memdir.ledger import Ledger
from memdir.promote import promote

DAY = 24 * 60 * 60


def test_a_memory_is_stale_when_its_data_changes_and_not_when_it_is_cloned(store, tmp_path):
    orders = tmp_path / "orders.csv"
    orders.write_bytes(b"total\n100\n")
    memory = store.add("Totals are cents", data=[orders]).memory
    orders.write_bytes(b"total\r\n100\r\n")
    os.utime(orders, (0, 0))
    assert store.stale(memory) == []
    orders.write_bytes(b"total\n1.0\n")
    reworded = store.update(memory.id, "Totals are in cents").memory
    assert store.stale(reworded) == ["orders.csv has changed since this was written."]
    confirmed = store.confirm(memory.id).memory
    assert store.stale(confirmed) == []
    orders.unlink()
    assert "missing" in store.stale(confirmed)[0]


@pytest.mark.parametrize("how", ["update", "correct", "add", "absorb"])
def test_tying_another_file_clears_no_warning(store, tmp_path, how):
    for name in "ab":
        (tmp_path / name).write_text("1")
    memory = store.add("Totals are cents", data=["a"]).memory
    (tmp_path / "a").write_text("2")
    if how == "add":
        store.add(memory.body, data=["b"])
    elif how == "absorb":
        fresh = store.add("Sums are cents", data=["a", "b"]).memory
        store.write("update", lambda draft: draft.absorb(fresh.id, memory.id))
    else:
        getattr(store, how)(memory.id, memory.body, data=[tmp_path / "a", "b"])
    [memory] = store.memories()
    assert set(memory.data) == {"a", "b"} and len(store.stale(memory)) == 1


def test_the_ends_and_size_of_a_large_file_in_a_data_set_count(tmp_path):
    seen = set()
    with (tmp_path / "part-0.parquet").open("wb", buffering=0) as stream:
        stream.truncate(20_000_000)
        for offset in [0, 1, 19_999_999, 20_000_000]:
            stream.seek(offset)
            stream.write(b"x")
            seen.add(fingerprint(tmp_path))
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("sessions", "elapsed", "due"),
    [("abcde", DAY, True), ("abcde", DAY - 1, False), ("abcdd", 9 * DAY, False)],
)
def test_consolidation_needs_a_day_and_five_sessions(store, sessions, elapsed, due):
    store.add("Cents")
    for session in sessions:
        Ledger(store, clock=lambda: 0).record_session(session)
    later = Ledger(store, clock=lambda: elapsed)
    assert later.consolidation_due() == due
    later.record_consolidation()
    assert not later.consolidation_due()


def test_an_often_recalled_memory_is_suggested_until_it_is_promoted(store, tmp_path):
    often, seldom = store.add("Cents", name="Units").memory, store.add("Mondays").memory
    mine = store.add("Polars", private=True).memory
    ledger = Ledger(store)
    for recalled in [[often, mine]] * 5 + [[seldom]]:
        ledger.record_recalls(recalled)
    assert ledger.promotion_candidates() == [(often, 5)]

    document = tmp_path / "README.md"
    document.write_bytes(b"# Shop\r\n")
    promote(store, "units", "README.md")
    store.update("units", "Euros")
    promote(store, "units", "README.md")
    text = document.read_bytes().decode()
    assert text.startswith("# Shop\r\n")
    assert "## Units\r\n\r\nEuros" in text
    assert "Cents" not in text
    assert ledger.promotion_candidates() == []


@pytest.mark.parametrize(
    ("name", "document", "cure"),
    [
        ("polars", "README.md", "Share it"),
        ("cents", "../README.md", "Name a Markdown file"),
        ("cents", "analysis.ipynb", "Name a Markdown file"),
    ],
)
def test_promotion_is_refused(store, name, document, cure):
    store.add("Cents")
    store.add("Polars", private=True)
    with pytest.raises(MemoryDirError, match=cure):
        promote(store, name, document)
