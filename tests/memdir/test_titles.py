"""Names, descriptions and index lines follow the text."""

import pytest

from memdir.check import check
from memdir.text import digest

FIRST_RELEASE = "---\nname: {}\ndescription: {}\ntype: project\nformat: 1\n---\n\n{}\n"
CLAUDE_CODE = "---\nname: {}\ndescription: {}\nmetadata:\n  type: project\n---\n\n{}\n"
FEBRUARY = "The fiscal year starts in February."


def said(store):
    [memory] = store.memories()
    return f"{memory.name} {memory.description} {store.index().text}".replace(memory.file, "")


@pytest.mark.parametrize(
    "details", [{}, {"name": "February"}, {"description": "Count quarters from February on"}]
)
@pytest.mark.parametrize("text", ["The fiscal year starts in April.", "We go by the calendar."])
@pytest.mark.parametrize("by_hand", [False, True])
def test_a_correction_leaves_no_old_word(store, details, text, by_hand):
    memory = store.add(FEBRUARY, **details).memory
    assert details.items() <= vars(memory).items()
    if by_hand:
        memory.path.write_text(memory.source.replace(FEBRUARY, text))
    else:
        store.update(memory.id, text)
    assert "February" not in said(store) and text[:-1] in said(store)
    store.apply(check(store).repair)
    assert all("February" not in path.read_text() for path in store.path.glob("*.md"))
    assert check(store).problems == ()


def test_a_name_that_is_still_true_stays(store):
    memory = store.add(FEBRUARY, name="Fiscal year").memory
    memory.path.write_text(memory.source.replace("February", "April"))
    assert store.get(memory.id).name == "Fiscal year"


@pytest.mark.parametrize("text", ["Refunds are not included.", "Never: refunds are included."])
def test_a_name_lapses_when_the_text_gains_a_word_beside_it(store, text):
    memory = store.add("Refunds are included. Always.", name="refunds are included").memory
    memory.path.write_text(memory.source.replace(memory.body, text))
    assert store.get(memory.id).name == text[:-1]


def test_a_seal_of_an_earlier_release_holds_until_the_text_loses_a_word(store, save):
    seal = f"{digest('Amounts in cents')[:4]}-7"
    front = f"---\nname: Amounts in cents\nseals: [{seal}]\nformat: 1\n---\n"
    save("a.md", f"{front}Amounts are in cents.")
    assert store.get("a").name == "Amounts in cents"
    save("a.md", f"{front}We use euros.")
    assert store.get("a").name == "We use euros"


def test_what_the_first_release_copied_follows_any_text(store, save):
    save("a.md", FIRST_RELEASE.format(FEBRUARY[:-1], FEBRUARY, "We go by the calendar."))
    save("MEMORY.md", f"- [{FEBRUARY[:-1]}](a.md)\n")
    assert "February" not in said(store)
    assert store.get(FEBRUARY).id == "a"


@pytest.mark.parametrize(
    ("summary", "text", "holds"),
    [
        ("Fiscal year starts in February", "The fiscal year starts in April.", False),
        ("VAT is 19 percent", "VAT is 21%.", False),
        ("Amounts in cents", "Amounts are in euros.", False),
        ("Cancelled orders are included", "Cancelled orders are not included.", False),
        ("Cancelled orders are included", "Cancelled orders are excluded.", False),
        ("财年从二月开始", "财年从四月开始。", False),
        ("Das Geschäftsjahr beginnt im Februar", "Das Geschäftsjahr beginnt im April.", False),
        ("Revenue definition", "Revenue is net of tax and refunds.", True),
        ("Cancelled orders", "Cancelled orders are not included.", True),
        ("why tests need a real database", "Never mock the database in tests.", True),
    ],
)
def test_what_others_wrote_stands_until_it_misquotes(store, save, summary, text, holds):
    save("a.md", CLAUDE_CODE.format(summary, summary, text))
    save("MEMORY.md", index := f"# Ours\n\n- [A](a.md) — {summary}\n\nAsk in the channel.\n")
    assert (summary in said(store), store.index().text == index) == (holds, holds)
    assert store.index().text.startswith("# Ours\n\n- [") and "channel" in store.index().text


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Use approx. 250 days", "Use approx. 250 days"),
        ("Prices are incl. VAT. Always.", "Prices are incl. VAT"),
        ("Drop tests, e.g. ACME. They skew.", "Drop tests, e.g. ACME"),
        ("金额以分计。除以一百。", "金额以分计"),
    ],
)
def test_a_name_is_the_first_sentence(store, text, name):
    assert store.add(text).memory.name == name


def test_a_forgotten_memory_leaves_jupyters_checkpoints(store, save):
    memory = store.add(FEBRUARY).memory
    save(f".ipynb_checkpoints/{memory.id}-checkpoint.md", memory.source)
    save(".ipynb_checkpoints/MEMORY-checkpoint.md", store.index().text)
    store.forget(memory.id)
    assert list(store.path.glob(".ipynb_checkpoints/*")) == []
