"""%rewind, in real kernels."""

import re
import shutil

import nbformat

from tests.standin import call, python, say
from tests.state.conftest import TABLE, run_all

DEDUPLICATE = "df.drop_duplicates('age', inplace=True)"


def test_a_change_is_announced_named_and_taken_back(api, start, turn, sent):
    kernel = start(approval="ask")
    kernel.run(f"{TABLE}\nalias = df; CUT = 3")
    cell = turn(kernel, f"{DEDUPLICATE}; CUT = 4; n = 1; 1 / 0", answers=["y", "y"], id="dedupe")
    assert "looks set to change your `df`, `alias`, `CUT`." in cell.text
    assert "df: 4 → 3 rows · alias: 4 → 3 rows · CUT: 3 → 4 · new: n" in cell.text
    assert cell.text.endswith("new: n · changed: df, alias, CUT")
    assert "df: in place, 4 → 3 rows" in api.requests[-1].text

    assert "df: 3 → 4 rows" in kernel.run("%rewind").text
    assert kernel.value("len(alias), alias is df, CUT, 'n' in globals()") == "(4, True, 3, False)"
    assert "This turn was taken back" in cell.text
    text = sent(kernel).text
    assert "took back turn-1" in text and "alias = df" in text
    assert "Task dedupe" not in text and "drop_duplicates" not in text


def test_run_all_ends_as_the_screen_shows_here_and_in_a_clone(api, start, turn, project):
    kernel = start()
    kernel.run(TABLE)
    turn(kernel, "df['kept'] = 1", id="first")
    second = turn(kernel, DEDUPLICATE, id="second")
    as_first_shown = nbformat.from_dict({"outputs": second.outputs}).outputs
    turn(kernel, "df['gone'] = 1", id="third")
    kernel.run("%rewind turn-2")
    second.outputs = as_first_shown  # as after a reload, when the page ignores the redraw
    turn(kernel, "df['last'] = 1", id="fourth")
    state, paid = kernel.value("df.to_dict()"), len(api.requests)
    assert "kept" in state and "gone" not in state

    again = run_all(start, kernel)
    assert again.value("df.to_dict()") == state and "taken back" in again.cells["second"].text
    shutil.rmtree(project / ".ctx")
    clone = run_all(start, kernel)
    assert clone.value("df.to_dict()") == state and len(api.requests) == paid
    clone.run("%rewind")
    assert clone.value("list(df)") == "['age', 'pay', 'kept']"


def test_it_asks_before_it_overwrites_and_can_be_undone(start, turn, sent):
    kernel = start()
    kernel.run(TABLE)
    answer = turn(kernel, DEDUPLICATE, id="dedupe")
    kernel.run("df.loc[0, 'pay'] = 99")
    assert "add --yes" in kernel.run("%rewind", fails=True).error
    assert "You have changed df since" in kernel.run("%rewind", answers=["n"]).questions[0]
    assert kernel.value("len(df)") == "3"
    kernel.run("%rewind", answers=["y"])
    assert kernel.value("len(df), float(df.pay[0])") == "(4, 5.0)"

    kernel.run("%rewind --undo")
    assert kernel.value("len(df), float(df.pay[0])") == "(3, 99.0)"
    assert "taken back" not in answer.text and "Task dedupe" in sent(kernel).text
    assert "no rewind to undo" in kernel.run("%rewind --undo", fails=True).error
    assert "The last one is turn-2" in kernel.run("%rewind turn-9", fails=True).error
    assert "is not a turn" in kernel.run("%rewind soon", fails=True).error


def test_files_of_our_tools_come_back_and_the_rest_is_named(kernel, turn, project):
    (project / "notes.txt").write_bytes(b"\xef\xbb\xbfold\r\n")
    kernel.run(f"{TABLE}\nimport sqlite3\ncon = sqlite3.connect(':memory:')")
    turn(
        kernel,
        call("tool_search", {"query": "read_file edit_file write_file shell"}),
        call("read_file", {"path": "notes.txt"}),
        call("edit_file", {"path": "notes.txt", "old": "old", "new": "new"}),
        call("write_file", {"path": "made.txt", "content": "x"}),
        call("shell", {"command": "true"}),
        "df.to_csv('out.csv'); con.execute('select 1')",
    )
    text = kernel.run("%rewind").text
    assert (project / "notes.txt").read_bytes() == b"\xef\xbb\xbfold\r\n"
    assert not (project / "made.txt").exists()
    assert not (project / "out.csv").exists()
    assert re.findall(r"Not restored: (.*?),", text) == ["what `shell` did"]
    kernel.run("%rewind --undo")
    assert (project / "made.txt").read_text() == "x"


def test_a_turn_that_failed_is_taken_back_for_good(api, start):
    kernel = start(max_steps=1)
    kernel.run(TABLE)
    api.script(python(DEDUPLICATE))
    kernel.run("%agent Clean it.", fails=True)
    kernel.run("%rewind")
    assert run_all(start, kernel).value("len(df)") == "4" and len(api.requests) == 1


def test_a_summary_that_holds_the_turn_goes_with_it(api, kernel, turn, sent):
    turn(kernel, answer="The early finding. " * 300, id="early")
    turn(
        kernel, call("tool_search", {"query": "scratchpad"}), call("scratchpad", {"fact": "Late."})
    )
    api.defaults["compact"] = say("<summary>Late.</summary>")
    assert "Compacted" in kernel.run("%compact --full").text
    kernel.run("%rewind")
    text = sent(kernel).text
    assert "The early finding." in text and "Late." not in text


def test_a_private_table_is_restored_but_not_described(api, kernel, turn):
    kernel.run(f"{TABLE}  # ctx: private")
    shown = turn(kernel, "df.pop(df.columns[1]); other = df").text + kernel.run("%rewind").text
    assert "df: changed (private)" in shown and kernel.value("list(df)") == "['age', 'pay']"
    assert "pay" not in shown + api.requests[-1].text


def test_the_model_loads_an_earlier_version_also_in_a_replay(api, start, turn):
    kernel = start()
    kernel.run(TABLE)
    turn(kernel, DEDUPLICATE, id="dedupe")
    load = {"name": "df", "new_name": "before"}
    search = call("tool_search", {"query": "earlier version"})
    turn(kernel, search, call("load_version", load | {"back": 2}), call("load_version", load))
    assert "have changed df 1 times" in api.requests[-1].text
    assert run_all(start, kernel).value("len(before), len(df)") == "(4, 3)"


def not_restored(text):
    return set(re.findall(r"Not restored: .*?, because [^.]*", text))


def test_the_banner_says_what_the_command_says_also_to_a_colleague(start, turn, project):
    kernel = start()
    kernel.run(TABLE)
    saved = turn(kernel, "import os; os.system('true'); df.pop('pay')", id="saved")
    read = turn(kernel, "print(df.describe())", id="read")
    assert not not_restored(kernel.run("%rewind").text) and "were undone" in read.text
    said = not_restored(kernel.run("%rewind", id="second").text)
    assert said and not_restored(saved.text) == said and "were undone" not in saved.text
    shutil.rmtree(project / ".ctx")
    banner = run_all(start, kernel).cells["saved"].text
    assert not_restored(banner) == said and "were undone" not in banner


def test_the_banner_claims_nothing_after_a_restart(start, turn):
    kernel = start()
    turn(kernel, "open('log.txt', 'w').write('x')", id="wrote")
    kernel.save()
    kernel.kill()
    again = start()
    said = not_restored(again.run("%rewind").text)
    banner = again.run(kernel.cells["wrote"].source, id="wrote").text
    assert said and not_restored(banner) == said and "were undone" not in banner


def test_an_interrupt_during_our_comparison_loses_nothing(api, kernel):
    kernel.run(
        f"{TABLE}\nimport signal\nrows = [{{'n': n}} for n in range(99)]\n"
        "class Tripwire(pd.DataFrame):\n"
        "    @property\n"
        "    def flags(self):\n"
        "        if 'done' in globals() and not globals().pop('done'): signal.raise_signal(2)\n"
        "        return super().flags\n"
        "trap = Tripwire({'a': [1]})"
    )
    api.script(python(f"trap; {DEDUPLICATE}\nfor row in rows: row['n'] = 0\ndone = False"))
    cell = kernel.run("%%agent\nClean it.", fails=None)
    assert "df: 4 → 3 rows" in cell.text and "1 step" in cell.text and len(api.requests) == 1
    assert not not_restored(kernel.run("%rewind --yes").text)
    assert kernel.value("len(df), rows[98]") == "(4, {'n': 98})"


def test_a_full_disk_leaves_the_file_whole(kernel, turn, project):
    old = "old line\n" + "x" * 900_000
    (project / "notes.txt").write_text(old)
    turn(
        kernel,
        call("tool_search", {"query": "read_file edit_file"}),
        call("read_file", {"path": "notes.txt"}),
        call("edit_file", {"path": "notes.txt", "old": "old line", "new": "new line"}),
    )
    kernel.run("import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (800_000, r.RLIM_INFINITY))")
    assert "Not restored: notes.txt" in kernel.run("%rewind").text
    assert (project / "notes.txt").read_text() == old.replace("old", "new")
    assert not list(project.glob(".notes*"))


def test_a_replaced_connection_leaves_the_database_unlocked(kernel, turn):
    write = "con = sqlite3.connect('db', timeout=0); con.execute('begin immediate')"
    kernel.run(f"import gc, sqlite3, numpy as np\narr = np.arange(2)\n{write};")
    # A connection is in a cycle with its own cache, so in a cell too it takes the collector.
    turn(kernel, f"con = None; gc.collect(); {write}; arr.resize(4); worked = True")
    assert kernel.value("worked") == "True"
    assert "Not restored: con" in kernel.run("%rewind").text
    assert kernel.value("arr.tolist()") == "[0, 1]"


def test_a_change_through_a_cells_result_comes_back(kernel, turn):
    kernel.run(f"{TABLE}\ndf")
    assert "df: added column a" in turn(kernel, "_['a'] = 1", "Out[1]['b'] = 1").text
    kernel.run("%rewind")
    assert kernel.value("list(df)") == "['age', 'pay']"


def test_a_query_that_writes_is_named_and_one_that_reads_is_not(kernel, turn):
    kernel.run("import duckdb\n%load_ext sql\n%sql sqlite://\n%sql create table t as select 1 a")
    turn(
        kernel,
        "%%sql\nselect a as created from t",
        "# create a table of it\nduckdb.sql('from range(1)')",
    )
    assert "Not restored" not in kernel.run("%rewind").text
    turn(kernel, "%%sql\ndelete from t", "duckdb.sql('CREATE TABLE u (a int)')", id="writes")
    text = kernel.run("%rewind").text
    assert "t: 1 row deleted" in text and "u: created" in text


def test_reading_a_querys_result_names_no_other_variable(kernel, turn):
    kernel.run("%load_ext sql\n%sql sqlite://\nrows = %sql select 1\nother = (n for n in [1])")
    turn(kernel, "rows.DataFrame()")
    assert re.findall(r"Not restored: (\w+)", kernel.run("%rewind").text) == ["rows"]
