import pytest

from memdir.masking import mask


@pytest.mark.parametrize(
    ("context", "identifier"),
    [
        ("Ask {}.", "zoë.o'neil+x@mail.example.com"),
        ("mailto:{}", "ana@example.com"),
        ("owner == '{}'", "ana@example.com"),
        ("请联系{}谢谢", "ana@example.com"),
        ("Paid with {}.", "4111 1111 1111 1111"),
        ("Card number: {}", "4111111111111111"),
        ("Pay {} today", "DE89 3704 0044 0532 0130 00"),
        ("Pay {}", "GB82WEST12345698765432"),
        ("Pay {}", "NO93 8601 1117 947"),
        ("Amex {}", "3782 822463 10005"),
        ("Hers is {}.", "123-45-6789"),
        ("SSN {}", "123456789"),
        ("Ring {}.", "+44 20 7946 0958"),
        ("Ring {}.", "+1 (415) 555-0132"),
        ("Ring {}", "(415) 555-0132"),
        ("Ring {}", "415-555-0132"),
        ("Phone: {}", "4155550132"),
        ("call her on {}", "020 7946 0958"),
    ],
)
def test_identifiers_are_masked(context, identifier):
    assert mask(context.format(identifier)) == context.format("[masked]")


@pytest.mark.parametrize(
    "text",
    [
        "Revenue was 1,234,567,890.12, or 1 234 567 890, up +12 345 678 901",
        "Order 4111111111111111 at 1735689600000; ratio 0.4111111111111111",
        "From 2024-01-15 10:30:00 to 2024-12-31; years 2019 2020 2021 2022",
        "Bins 1000 2000 3000 4000, splits 100-200-3000, deltas +1.5 -2.25 +10 20 30",
        "mobile 1234567890 sessions; phone 2024-01-15 12 sales",
        "Host 192.168.100.200, pandas@2.1.0, logo@2x.png, X@model.coef_",
        "git@github.com:acme/shop.git and postgres://first.last@db.example.com/shop",
        "Exclude addresses at @example.com; id 550e8400-e29b-41d4-a716-446655440000",
        "Wrong checksums: 4111 1111 1111 1112, DE88 3704 0044 0532 0130 00",
        "Right checksums, but no such country or length: AB72 0000 0000 0000, DE36 0000 0000 0000",
        "SKU AB12 3456 7890 1234, ISBN 978-3-16-148410-0",
    ],
)
def test_what_analysts_write_down_is_left_alone(text):
    assert mask(text) == text


def test_nothing_masked_reaches_the_disk(store, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", "hunter2hunter2")
    written = store.add("hunter2hunter2 is the password", tags=["ana@example.com"])
    store.update(written.memory.id, description="Ask ana@example.com")
    files = [path for path in store.path.rglob("*") if path.is_file()]
    everything = "".join(path.name + path.read_text(encoding="utf-8") for path in files)
    assert "hunter2" not in everything
    assert "ana@" not in everything
    assert "masked" in written.change.warnings[0]


def test_sharing_masks_what_was_written_by_hand(store, save):
    save("private/owner.md", "---\ndescription: Ask bo@example.com\n---\nOr 415-555-0132")
    shared = store.share("owner").memory
    assert (shared.description, shared.body) == ("Ask [masked]", "Or [masked]")
    assert "bo@" not in store.index().text
