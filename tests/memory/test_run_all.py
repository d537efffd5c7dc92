import shutil

import pytest

from ctx_kernel.errors import CtxError
from memdir import MemoryDirError
from tests.conftest import REPOSITORY
from tests.memory.colleagues import Colleague, team

ADD = "add VAT is 19 percent."


@pytest.fixture
def pair(tmp_path):
    return team(tmp_path, 2)


def by_hand(colleague):
    [memory] = colleague.store.memories()
    memory.path.write_text(memory.source.replace("19", "21"))


@pytest.mark.parametrize(
    ("overtake", "left"),
    [
        (lambda a: a.run("edit VAT is 19 percent VAT is 21 percent."), ["VAT is 21 percent."]),
        (by_hand, ["VAT is 21 percent."]),
        (lambda a: a.run("forget VAT is 19 percent"), []),
        (lambda a: a.store.memories()[0].path.unlink(), []),
    ],
)
def test_no_clone_revives_what_was_never_even_committed(pair, tmp_path, overtake, left):
    author = pair[0]
    author.run(ADD, "add")
    overtake(author)
    author.push()
    for colleague in (author, Colleague(tmp_path, "shallow", "--depth=1")):
        for line in (ADD, "add vat is 19%", "add --private VAT is 19 percent."):
            assert "--again" in colleague.run(line, "add")
        colleague.run("show VAT is 19 percent")
        assert colleague.texts() == left
    author.run(f"{ADD} --again", "add")
    author.store.forget(next(m.file for m in author.store.memories() if "19" in m.body))
    assert "counts once" in author.run(f"{ADD} --again", "add")
    assert author.texts() == left


def test_what_the_first_release_wrote_is_known_from_git(pair):
    author, colleague = pair
    shutil.copytree(REPOSITORY / "tests/formats/1/agent-memory", author.store.path)
    author.commit()
    author.store.memories()[0].path.unlink()
    author.push()
    colleague.pull()
    assert "forgotten since" in colleague.run("add Amounts are in cents.")
    assert "forgotten already" in colleague.run("forget amounts-are-in-cents")
    assert colleague.texts() == []


def test_a_notebook_that_adds_edits_and_forgets_changes_nothing_the_second_time(pair):
    author, colleague = pair
    lines = [
        "add --name VAT It is 16 percent.",
        "forget VAT",
        "add --name VAT It is 19 percent.",
        "edit VAT It is 20 percent.",
        "edit VAT It is 19 percent.",
    ]
    for number, line in enumerate(lines):
        author.run(line, str(number))
    assert author.texts() == ["It is 19 percent."]
    lines.append(f"forget --change {author.store.update('vat', 'It is 21 percent.').change.key}")
    lines.append(f"share {author.store.add('Mine.', private=True).memory.key}")
    author.push()
    colleague.pull()
    for number, line in [*enumerate(lines)] * 2:
        colleague.run(line, str(number))
    assert colleague.texts() == ["It is 21 percent."]
    assert list(colleague.store.history()) == []
    with pytest.raises(MemoryDirError, match="No memory is called"):
        colleague.run("forget something else")


def test_what_was_brought_back_is_not_forgotten_by_the_old_cell(pair):
    author = pair[0]
    author.run(ADD)
    author.run("forget VAT is 19 percent", "forget")
    author.tab.restore(next(author.store.history()).key)
    assert "--again" in author.run("forget VAT is 19 percent", "forget")
    assert author.texts() == ["VAT is 19 percent."]


@pytest.mark.parametrize(
    "line",
    [
        "add My note --privat",
        "add My note --personal",
        "add My note -p",
        "add My note —private",
        "add –private My note",
        "add My note --private.",
        "add My note --privat --tags a",
        "add My note --tag money",
        "add My --private note",
    ],
)
def test_a_mistyped_option_saves_nothing(pair, line):
    with pytest.raises(CtxError, match="looks like an option"):
        pair[0].run(line)
    assert pair[0].texts() == []
    pair[0].run(f'add "{line}"')
    assert pair[0].texts() == [line]


def test_a_correction_or_a_confirmation_ends_staleness(pair):
    author = pair[0]
    (data := author.root / "orders.csv").write_text("1")
    author.store.add("Amounts are in cents.", data=[data])
    for number, line in enumerate(["Amounts are in euros.", "--confirm"]):
        data.write_text(f"1{number}")
        assert "[stale]" in author.run("")
        author.run(f"edit Amounts are in cents {line}")
        assert "[stale]" not in author.run("")
    assert "euros" in author.run("search eur")


def test_an_old_cell_clears_no_new_warning(pair):
    author, colleague = pair
    (data := author.root / "orders.csv").write_text("1")
    (other := author.root / "refunds.csv").write_text("1")
    author.store.add("Amounts are in cents.", name="Units", data=[data])
    cells = {}
    for line in ("--confirm", "--confirm", "--confirm --again"):
        data.write_text(f"1{len(cells)}")
        cells[str(len(cells))] = f"edit Units {line}"
        author.run(f"edit Units {line}", list(cells)[-1])
        assert "[stale]" not in author.run("")
    data.write_text("2")
    cells |= {"same": "edit Units --data orders.csv", "second": f"edit Units --data {other}"}

    def run_all(analyst):
        for cell, line in cells.items():
            analyst.run(line.replace(str(author.root), str(analyst.root)), cell)
            assert "[stale]" in analyst.run("")

    run_all(author)
    author.restart()
    run_all(author)
    author.push()
    colleague.pull()
    run_all(colleague)
    assert set(colleague.store.get("Units").data) == {"orders.csv", "refunds.csv"}
    colleague.run("edit Units --confirm")
    author.run("edit Units --untie orders.csv")
    assert "[stale]" not in colleague.run("") + author.run("")


def test_a_conflict_over_details_is_shown_and_an_old_choice_settles_no_new_one(pair):
    author, colleague = pair
    key = author.store.add("Amounts are in cents.").memory.key
    for names, cell in [(("Units", "Money"), "first"), (("Scale", "Coins"), "second")]:
        colleague.pull()
        author.push()
        colleague.pull()
        for analyst, name in zip(pair, names, strict=True):
            analyst.store.update(key, name=name)
        author.push()
        assert colleague.pull() and "[unsettled]" in colleague.run("")
        if cell == "second":
            colleague.run(f"edit {key} --keep 2", "first")
        assert all(f"name: {name}" in colleague.run(f"show {key}") for name in names)
        colleague.run(f"edit {key} --keep 2", cell)
        assert colleague.store.get(key).name == names[0] and not colleague.store.disputes()
        colleague.push()
