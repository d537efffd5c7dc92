from memdir.check import check

INDEX = """# Our notes

Start with [the old guide](gone.md), or [the web](https://example.com/a.md).

<<<<<<< HEAD
- [A](./A.md#top) — ours
||||||| base
- [A](a.md) — old
=======
* **[B](b%20c.md)**: theirs
>>>>>>> branch
- [Gone](gone.md) — deleted
- [A](a.md) — again
- [Readme](../README.md) and [[wiki]]

Heading
=======
"""

MENDED = """# Our notes

Start with the old guide, or [the web](https://example.com/a.md).

- [A](./A.md#top) — ours
* **[B](b%20c.md)**: theirs
- [Readme](../README.md) and [[wiki]]

Heading
=======
- [new (1)](new%20%281%29.md) — Text
"""


def test_mending_an_index_keeps_what_people_wrote(store, save):
    for file in ["a.md", "b c.md", "wiki.md", "new (1).md"]:
        save(file, "Text")
    index = save("MEMORY.md", INDEX.replace("\n", "\r\n"))
    report = check(store)
    assert [p.kind for p in report.problems] == ["conflict", "dead link", "duplicate", "unlisted"]
    store.apply(report.repair)
    assert index.read_bytes().decode() == MENDED.replace("\n", "\r\n")
    assert check(store).problems == ()


def test_a_user_memory_among_the_shared_ones_is_moved(store, save):
    save("me.md", "---\nmetadata:\n  type: user\n---\nPrefers polars")
    index = save("MEMORY.md", "- [Me](me.md)\n")
    store.apply(check(store).repair)
    assert (store.get("me").file, index.read_text()) == ("private/me.md", "")
    assert check(store).problems == ()
