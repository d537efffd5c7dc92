import datetime
import subprocess
import sys

import pytest

from memdir import MemoryDirError
from memdir.check import check

CLEAN = """---
name: Café totals
description: Amounts are in cents
type: feedback
tags: [money, units]
date: 2026-03-01
---

Divide by 100.
"""


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN.replace("\n", "  \n\n"),
        CLEAN.replace("type: feedback", "Type: Feedback").replace("name:", "NAME :"),
        CLEAN.replace("type: feedback", "metadata:\n  node_type: memory\n  type: feedback"),
        CLEAN.replace("type: feedback", "metadata:\n\ttype: feedback"),
        CLEAN.replace("type: feedback", "type: feedback # for now\nbroken: [\n# a comment"),
        CLEAN.replace("[money, units]", "\n- money\n- units"),
        CLEAN.replace("[money, units]", "money, units"),
        CLEAN.replace("Amounts are in cents", ">\n  Amounts are\n  in cents"),
        CLEAN.replace("Amounts are in cents", '"Amounts are in cents"'),
        CLEAN.replace("2026-03-01", "2026-03-01T10:00:00Z").rstrip(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(store, save, text):
    save("totals.MD", text)
    memory = store.get("CAFE\u0301 TOTALS")
    assert (memory.name, memory.description) == ("Café totals", "Amounts are in cents")
    assert (memory.type, memory.tags) == ("feedback", ("money", "units"))
    assert (memory.date, memory.body) == (datetime.date(2026, 3, 1), "Divide by 100.")


@pytest.mark.parametrize(
    "description", ["Rule: use cents", "See ticket #12", "[draft] totals", "no", "1.10", '"a" or b']
)
def test_a_description_that_yaml_would_misread_stays_as_written(store, save, description):
    save("a.md", f"---\ndescription: {description}\ntype: reference\n---\nBody")
    assert (store.get("a").description, store.get("a").type) == (description, "reference")


def test_a_file_without_front_matter_is_a_memory(store, save):
    save("team/fiscal.md", "# Fiscal year\n\nIt starts in April.\n")
    save("rule.md", "---\nA line between rules\n---\n")
    assert store.get("fiscal").description == "Fiscal year"
    assert "between rules" in store.get("rule").body


@pytest.mark.parametrize(
    ("content", "cure"), [("café".encode("utf-16"), "UTF-8"), ("---\nformat: 2\n---\n", "Upgrade")]
)
def test_a_bad_file_is_named_and_skipped_until_it_is_put_right(store, save, content, cure):
    save("good.md", CLEAN)
    save("bad.md", content)
    assert [memory.id for memory in store.memories()] == ["good"]
    assert cure in store.skipped()["bad.md"]
    save("bad.md", "Fine now")
    assert store.skipped() == {}


def test_an_unreadable_index_is_named_and_left_alone(store, save):
    index = save("MEMORY.md", "# Café".encode("cp1252"))
    written = store.add("Amounts are in cents")
    assert "UTF-8" in written.change.warnings[0]
    assert "UTF-8" in store.index().text
    assert [problem.kind for problem in check(store).problems] == ["unreadable"]
    assert index.read_bytes() == "# Café".encode("cp1252")


def test_checkpoints_and_indexes_are_not_memories(store, save):
    for file in ["a.md", ".ipynb_checkpoints/a-checkpoint.md", "Memory.md", "private/MEMORY.md"]:
        save(file, "text")
    assert [memory.file for memory in store.memories()] == ["a.md"]


def test_a_reference_that_is_wrong_or_ambiguous_says_what_to_give(store, save):
    save("revenue-a.md", "---\nname: Revenue\n---\nOne")
    save("revenue-b.md", "---\nname: Revenue\n---\nTwo")
    with pytest.raises(MemoryDirError, match=r"revenue-a\.md, revenue-b\.md"):
        store.get("revenue")
    with pytest.raises(MemoryDirError, match="Did you mean revenue"):
        store.get("revenu-a")


def test_importing_the_secret_masks_loads_nothing_else():
    code = "import sys, memdir.secrets; print(*sorted(m for m in sys.modules if 'memdir.' in m))"
    loaded = subprocess.check_output([sys.executable, "-c", code]).split()
    assert loaded == [b"memdir.secret_mask", b"memdir.secrets"]
