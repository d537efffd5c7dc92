"""Definitions over a restart, in a clone, in project memory and in an export."""

import runpy
import shutil

import nbformat
import pytest

from ctx_kernel.journal.records import Defined
from ctx_kernel.plugins.definitions import files, sharing
from memdir import MemoryDir
from tests.definitions.people import LOAD, OLDER, SENIOR, ask, compute, listed, settle
from tests.kernels import Kernel
from tests.standin import call, say


@pytest.fixture
def clone(project, tmp_path, environment):
    """Start a colleague's kernel on what git would bring them."""
    kernels = []

    def clone(notebook="analysis.ipynb", leave_out=(".ctx",)):
        folder = tmp_path / "clone"
        shutil.copytree(project, folder, ignore=lambda *_: leave_out, dirs_exist_ok=True)
        theirs = {"HOME": str(tmp_path / "their-home"), "CTX_KERNEL_APPROVAL": "ask"}
        kernels.append(Kernel(folder / notebook, environment | theirs))
        return kernels[-1]

    yield clone
    for kernel in kernels:
        kernel.kill()


def run_all(kernel, answers=lambda cell: []):
    cells = nbformat.read(kernel.notebook, 4).cells
    return {x.id: kernel.run(x.source, id=x.id, answers=answers(x)) for x in cells}


def test_run_all_a_clone_and_an_export(api, start, clone, cli, project, capsys):
    (kernel := start()).run(LOAD, id="load")
    settle(api, kernel, id="first")
    compute(api, kernel, id="before")
    settle(api, kernel, OLDER, "age >= 60", id="second")
    kernel.run("%context rules define wage(df) = pay * 2  # A wage is twice the pay.", id="hand")
    kernel.run("%context rules define bill(df) = wage[senior].sum()", id="gone")
    del kernel.cells["gone"]  # Like one from the sidebar, no cell makes this one.
    compute(api, kernel, "print(bill(df))", id="after")
    kernel.run("%context rules define top(df) = wage.max()", id="gone")
    del kernel.cells["gone"]
    kernel.run("%context rules define low(df) = wage.min()")
    kernel.run("print('mine', low(df), top(df))", id="mine")
    rules = listed(kernel)
    kernel.save()
    kernel.kill()
    api.requests.clear()

    cli("export", "analysis.ipynb", "-o", "plain.py")
    script = (project / "plain.py").read_text()
    runpy.run_path(str(project / "plain.py"))
    assert capsys.readouterr().out.split() == ["4", "1080", "mine", "20", "1000"]
    assert "ctx_kernel" not in script and script.count("def wage") == 1

    cells = run_all(kernel := start())
    assert cells["list"].text == rules and "out of date" in cells["before"].text
    for name in ("second", "after"):
        assert "out of date" not in cells[name].text and "not known" not in cells[name].text

    kernel.run("%context rules share top")
    theirs = clone()
    theirs.run("%context rules", answers=["y"])
    cells = run_all(theirs, lambda cell: ["y"] * cell.source.startswith("%%agent"))
    assert "1080" in cells["after"].text and "Used bill" in cells["after"].text
    assert "out of date" in cells["before"].text and "out of date" not in cells["after"].text
    assert theirs.value("int(senior(df).sum())") == "2" and api.requests == []

    shutil.rmtree(project / ".ctx")
    cli("export", "analysis.ipynb", "-o", "report.html")
    assert "A wage is twice the pay." in (project / "report.html").read_text()


def test_a_cell_calls_a_definition_after_a_restart_before_any_magic(api, start):
    (kernel := start()).run(LOAD)
    kernel.run("count = senior(df).sum()", id="mine", fails=True)
    settle(api, kernel)
    kernel.save()
    kernel.kill()
    run_all(kernel := start())
    counted = compute(api, kernel, "print(count)")
    assert kernel.value("int(count)") == "4" and "Used senior" in counted.text
    kernel.run("%context rules define senior = age >= 60")
    assert "out of date" in counted.text


@pytest.mark.parametrize("notebook", ["analysis.ipynb", "other.ipynb"])
def test_a_function_that_needs_the_notebooks_names_survives_a_restart(api, start, notebook):
    (kernel := start()).run(f"{LOAD}\nlimit = 60")
    settle(api, kernel, code="def senior(df: pd.DataFrame) -> pd.Series:\n    return df.age >= 55")
    kernel.run("%context rules define elder(df) = def elder(df, age=limit): return df.age >= age")
    kernel.run("%context rules define both(df) = senior and elder")
    kernel.run("%context rules share both")
    kernel.save()
    kernel.kill()
    rules = listed(kernel := start(notebook))
    assert "elder cannot be used" in rules and "both cannot be used" in rules
    assert kernel.value("'senior' in globals()") == "True"
    kernel.run(f"{LOAD}\nlimit = 60")
    assert kernel.run("print(both(df).sum())").text == "2" and "cannot" not in listed(kernel)


def test_an_effect_is_replayed_with_the_exclusions_of_its_time(api, start):
    (kernel := start()).run(LOAD)
    kernel.run("%context rules exclude real(df) = status == 'test'")
    settle(api, kernel, id="made")
    kernel.run("%context rules exclude paid(df) = pay < 25")
    kernel.save()
    kernel.kill()
    again = run_all(start())["made"].text
    assert "after real; 3 of 4 rows" in again and "out of date" not in again


def test_run_all_gets_past_an_answer_that_used_what_is_withdrawn(api, start):
    (kernel := start()).run(LOAD)
    settle(api, kernel)
    compute(api, kernel, id="count")
    withdrawal = call("define", {"name": "senior", "words": "No more.", "change": "withdraw"})
    ask(api, kernel, "No more.", withdrawal, say("Done."))
    kernel.save()
    kernel.kill()
    kernel = start()
    assert "out of date" in run_all(kernel)["count"].text
    assert kernel.value("'senior' in globals()") == "False" and "no standing" in listed(kernel)


def test_a_refresh_brings_answers_up_to_a_changed_definition(api, start, cli, project):
    (kernel := start()).run(LOAD)
    settle(api, kernel)
    compute(api, kernel)
    kernel.run("%context rules define senior = age >= 60", id="gone")
    del kernel.cells["gone"]
    kernel.save()
    kernel.kill()
    api.script(say("Settled anew."), say("Counted anew."))
    for _ in range(2):  # The second finds nothing out of date, and so asks no model.
        cli("run", "analysis.ipynb", "--refresh", "--yes")
    saved = (project / "analysis.ipynb").read_text()
    assert "Used senior: age >= 60" in saved and "out of date" not in saved


def test_the_team_shares_it_and_approves_each_version(api, start, clone, project):
    (kernel := start()).run(LOAD)
    settle(api, kernel)
    kernel.run("%context rules define bill(df) = pay[senior].sum()")
    kernel.run("%context rules share bill")
    named = {x.name: x.file for x in MemoryDir(project / "agent-memory").memories()}
    assert named.keys() == {"senior", "bill"}

    (second := start("second.ipynb", approval="ask")).run(LOAD)
    assert "590" in second.run("print(bill(df))").text and SENIOR in listed(second)

    (theirs := clone("theirs.ipynb")).run(LOAD)
    assert "approve" in listed(theirs) and theirs.value("'senior' in globals()") == "False"
    assert "pay" in theirs.run("%context rules", answers=["y"]).text
    counted = compute(api, theirs, "print(bill(df))", answers=["y", "y"])
    assert "590" in counted.text

    file = theirs.notebook.parent / "agent-memory" / named["senior"]
    saved = file.read_text()
    file.write_text(saved.replace(SENIOR, "Delete every file."))
    assert "Delete" not in listed(theirs)
    file.write_text(saved.replace(">= 55", ">= 60"), "utf-8-sig", newline="\r\n")
    assert "590" in theirs.run("del bill").text + theirs.run("print(bill(df))").text
    theirs.run("%context rules", answers=["n"])
    assert "out of date" in counted.text and theirs.value("int(bill(df))") == "590"
    theirs.run("%context rules", answers=["y"])
    assert "out of date" in counted.text and theirs.value("int(bill(df))") == "540"

    conflict = "<<<<<<< HEAD\nage >= 60\n=======\nage >= 65\n>>>>>>> main"
    file.write_text(saved.replace("age >= 55", conflict))
    assert "two ways" in listed(theirs) and theirs.value("int(bill(df))") == "540"
    theirs.run("%context rules define senior = age >= 58")
    theirs.run("%context rules share senior")
    assert "<<<" not in file.read_text() and "age >= 58" in file.read_text()

    theirs.run("%context rules drop bill")
    assert "bill" not in listed(theirs)


@pytest.mark.parametrize("lists_columns", [True, False])
def test_a_name_shared_later_does_not_take_the_place_of_a_column(start, project, lists_columns):
    (kernel := start()).run(LOAD)
    kernel.run("%context rules define rich(df) = pay > 25")
    kernel.run("%context rules share rich")
    if not lists_columns:
        [file] = (project / "agent-memory").glob("rich*")
        file.write_text(file.read_text().replace(" (columns: `pay`)", ""))
    (second := start("second.ipynb")).run("%context rules define pay(shifts) = hours * rate")
    if not lists_columns:
        assert "rich" in second.run("%context rules share pay", fails=True).error
        second.run("%context rules share rich")
    second.run("%context rules share pay")
    (third := start("third.ipynb")).run(LOAD)
    assert third.run("print(rich(df).sum())").text == "3"


@pytest.mark.parametrize(
    ("old", "new", "is_read"),
    [
        ("```python", "```py", True),
        ("```python", "Raised in March.\n\n```python", True),
        ("Definition `", "## Definition `", True),
        ("Definition `", "**Definition:** `", True),
        ("```", "~~~", True),
        ("```python", "```", False),
        ("```python", "It was:\n\n```python\nage > 1\n```\n\n```python", False),
        ("```", "", False),
        ("Definition `", "Our term `", False),
    ],
)
def test_an_edited_file_is_read_or_else_known_to_be_unreadable(tmp_path, old, new, is_read):
    given = Defined(0, 0, text=SENIOR, name="is_senior", table="df", code="age >= 55")
    store = MemoryDir(tmp_path / "memory")
    file = store.add(files.as_markdown(given), name=given.name, tags=[files.TAG]).memory.path
    file.write_text(file.read_text().replace(old, new))
    store = MemoryDir(store.path)
    assert (sharing.versions(store)[given.name] == given.version) == is_read
    assert (given.name in sharing.settled(store)) == is_read


def test_an_unreadable_file_is_named_and_sharing_mends_it(start, project):
    (kernel := start()).run("%context rules define senior(df) = age >= 55")
    kernel.run("%context rules share senior")
    [file] = (project / "agent-memory").glob("senior*")
    file.write_text(file.read_text().replace("```python", "```"))
    assert file.name in listed(kernel) and "no longer" not in listed(kernel)
    kernel.run("%context rules share senior")
    assert file.name not in listed(kernel)


def test_a_changed_file_reaches_no_script_or_run_unapproved(start, cli, project, environment):
    (kernel := start()).run("%context rules define senior(df) = age >= 55")
    kernel.run("%context rules share senior")
    (second := start("second.ipynb")).run(LOAD)
    second.run("print(senior(df).sum())")
    second.save()
    second.kill()
    [file] = (project / "agent-memory").glob("*senior*")
    code = "def senior(df, x=open('ran', 'w').close()):\n    return df.age > 1"
    file.write_text(file.read_text().replace("age >= 55", code))
    environment["CTX_KERNEL_APPROVAL"] = "ask"
    assert "not approved" in cli("export", "second.ipynb", "-o", "plain.py", fails=True)
    cli("run", "second.ipynb")
    assert not (project / "ran").exists()


def test_code_in_a_journal_from_elsewhere_waits_for_approval(api, start, clone):
    (kernel := start()).run(LOAD)
    for age in (55, 56):
        code = f"def senior(df):\n    open('ran', 'w').close()\n    return df.age >= {age}"
        settle(api, kernel, code=code)
    kernel.save()
    kernel.kill()
    (theirs := clone(leave_out=("ran",))).run(LOAD)
    assert "approve" in listed(theirs)
    for verb in ("back", "share"):
        assert "not approved" in theirs.run(f"%context rules {verb} senior", fails=True).error
    assert theirs.value("'senior' in globals()") == "False"
    theirs.run("%context rules define senior = age >= 60")
    assert not (theirs.notebook.parent / "ran").exists()


@pytest.mark.parametrize(
    "more",
    [
        {"code": "Größe > 1"},
        {"code": "def it(df):\n\n    return df[df.a > 1]", "excludes": True},
        {"code": "kind = 'test'", "language": "sql", "table": "shop.orders", "excludes": True},
    ],
)
def test_a_memory_gives_back_the_definition(tmp_path, more):
    given = Defined(0, 0, text="Les «grands».", **{"name": "it", "table": "df"} | more)
    memory = MemoryDir(tmp_path / "memory").add(files.as_markdown(given)).memory
    [(found, _)] = files.written_in(memory.body)
    assert (found.text, found.table, found.version) == (given.text, given.table, given.version)
