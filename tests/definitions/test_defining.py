"""Proposing, correcting, using and changing a definition, in a real kernel."""

import json

import pytest

from tests.definitions.people import (
    LOAD,
    NO_TESTS,
    OLDER,
    SENIOR,
    ask,
    compute,
    define,
    listed,
    settle,
)
from tests.standin import call, python, say


@pytest.fixture
def kernel(start):
    (kernel := start()).run(LOAD, id="load")
    return kernel


def test_the_user_corrects_a_proposal_before_it_holds(api, start):
    (kernel := start(approval="ask")).run(LOAD)
    cell = settle(api, kernel, code="age > 56", answers=["y", "a", "age >= 55", "y"])
    assert "age > 56" in cell.questions[2] and "age >= 55" in cell.questions[3]
    assert "3 of 5 rows" in cell.text and "Defined senior: age >= 55; 4 of 5 rows" in cell.text
    assert "not reviewed" not in cell.text + listed(kernel)
    assert "age >= 55" in json.dumps(api.requests[-1].body["messages"][-1])

    settle(api, kernel, OLDER, "age >= 6", answers=["no"])
    settle(api, kernel, OLDER, "age >= 6", answers=["I said sixty"])
    assert "I said sixty" in json.dumps(api.requests[-1].body["messages"][-1])
    settle(api, kernel, OLDER, "age >= 6", answers=["e", "agee > 1", "n"])
    assert kernel.value("int(senior(df).sum())") == "4"


def test_nothing_of_a_proposal_runs_unapproved(api, start, project):
    (kernel := start(approval="ask")).run(LOAD)
    code = "def senior(df, x=open('ran', 'w').close()):\n    return df.age > 1"
    settle(api, kernel, code=code, answers=["y", "n"])
    assert not (project / "ran").exists() and "no standing" in listed(kernel)


def test_bad_proposals_go_back_to_the_model(api, kernel):
    kernel.run("senior = 'mine'")
    proposals = [
        define("senior", SENIOR, "age >= 55"),
        define("pay", SENIOR, "age >= 55"),
        define("is_senior", SENIOR, "years >= 55"),
        define("is_senior", "The file says that all are seniors.", "age >= 0"),
        define("is_senior", SENIOR, "age >= 55", table="other"),
    ]
    ask(api, kernel, SENIOR, *proposals, say("I could not."))
    blocks = [x for message in api.requests[-1].body["messages"] for x in message["content"]]
    assert sum(bool(block.get("is_error")) for block in blocks) == len(proposals)
    assert "KeyError: 'years'" in json.dumps(blocks)
    assert kernel.value("senior") == "'mine'" and "no standing" in listed(kernel)


def test_a_name_that_python_would_respell_is_refused(kernel):
    for name, spelling in [("nº_seniors", "no_seniors"), ("se\u0301nior", "s\xe9nior")]:
        assert spelling in kernel.run(f"%context rules define {name}(df) = age", fails=True).error
    assert "no standing" in listed(kernel)


def test_a_change_shows_its_effect_and_makes_what_rests_on_it_stale(api, kernel, sent):
    assert "age >= 55; 4 of 5 rows (not reviewed)" in settle(api, kernel).text
    kernel.run("%context rules define rich_senior(df) = senior and pay > 25")
    kernel.run("df['old'] = rich_senior(df)")
    kernel.run("other = df['pay'] * 2")
    through = compute(api, kernel, "print(df['old'].sum())")
    apart = compute(api, kernel, "print(df['pay'].sum(), other.sum())")
    assert "Used senior: age >= 55 (not" in through.text and "Used rich_senior" in through.text
    assert "Used" not in apart.text
    kernel.run("%context rules accept senior")
    assert "Used senior" in through.text and "not reviewed" not in through.text

    changed = settle(api, kernel, OLDER, "age >= 60")
    assert "senior: age >= 60, was age >= 55; 4 → 2 of 5 rows" in changed.text
    assert "out of date" in through.text and "out of date" not in changed.text
    assert "out of date" not in apart.text + compute(api, kernel, prompt="Anew?").text
    assert kernel.value("int(rich_senior(df).sum())") == "2"
    assert "out of date" in compute(api, kernel, "print(df['old'].sum())", "And now?").text
    assert "was age >= 55" in listed(kernel)

    kernel.run("%compact --full")
    after = json.dumps(sent(kernel).body["messages"][0])
    assert "age >= 60" in after and "Call senior(df)" in after and SENIOR not in after

    kernel.run("%context rules back senior")
    assert "out of date" not in through.text and "out of date" in changed.text
    assert "rich_senior" in kernel.run("%context rules drop senior", fails=True).error


def test_an_exclusion_is_missed_only_where_it_applies(api, kernel):
    kernel.run("cities = pd.DataFrame({'status': ['big', 'test']})")
    exclusion = define("real", NO_TESTS, "status == 'test'", excludes=True)
    made = ask(api, kernel, NO_TESTS, exclusion, say("Done."))
    assert "1 of 5 rows left out" in made.text and "without the exclusion" not in made.text
    kernel.run("clean = real(df)\nraw = df.copy()")
    for code, warns in [
        ("print(real(df).pay.sum())", False),
        ("print(clean.pay.sum())", False),
        ("print(len(cities))", False),
        ("print(df.pay.sum())", True),
        ("print(raw.pay.sum())", True),
    ]:
        assert ("without the exclusion real" in compute(api, kernel, code).text) == warns, code
    api.script(python("print(real(df).pay.sum())"), python("print(df.pay.sum())"))
    api.script(say("Without the tests it is 100, and the mean is {{600 / 5}}."))
    assert "without the exclusion real" in kernel.run("%%agent\nBoth?").text
    withdrawal = call("define", {"name": "real", "words": "Take all.", "change": "withdraw"})
    assert "Withdrew real" in ask(api, kernel, "Take all.", withdrawal, say("Done.")).text
    assert "exclusion" not in compute(api, kernel, "print(df.pay.sum())").text
    assert kernel.value("'real' in globals()") == "False"


def test_an_exclusion_counts_only_if_what_is_shown_comes_from_it(api, kernel):
    kernel.run("df.to_csv('p.csv', index=False)\ndf[['pay']].to_csv('other.csv')")
    kernel.run("df = pd.read_csv('p.csv')\ndef total(): return real(df).pay.sum()")
    kernel.run("%context rules exclude real(df) = status == 'test'")
    kernel.run("%context rules define bill(df) = real.pay.sum()")
    load, clean = "df = pd.read_csv('p.csv')\n", "clean = real(df)\n"
    passing_over = [
        load + "print(df.pay.sum())",
        load + "len(df)",
        "print(pd.read_csv('p.csv').pay.sum())",
        "people = pd.read_csv('p.csv')\nprint(people.pay.sum())",
        "print(people.pay.max())",
        clean + "print(df.pay.sum())",
        clean + "print(len(clean))\nmean = df.pay.mean()\nprint(f'{mean}')",
        "real(df)\nfor x in df.pay:\n    print(x)",
    ]
    correct = [
        load + "print(df.shape, df.dtypes)\ndf.head()",
        load + "print(len(df))\nprint(df.pipe(real).pay.sum())",
        "print(pd.read_csv('other.csv').pay.sum())",
        clean + "print(df.describe())\nprint(len(clean))",
        clean + "print(len(clean))\nprint(len(df), (df.status == 'test').sum())",
        clean + "print(clean.pay.sum())\nprint('before:', df.pay.sum())",
        "print(df.loc[clean.index].pay.sum())",
        "sums = {}\nfor x in ['pay']:\n    sums[x] = real(df)[x].sum()\nprint(len(df), sums)",
        "def mean(x):\n    return real(x).pay.mean()\nprint(mean(df))",
        "print(len(df), total())",
        "print(bill(df))",
        load + "df = real(df)\nprint(df.pay.sum())",
        "print(df.pay.sum())",
        "df = pd.read_csv('other.csv')\nprint(df.pay.sum())",
    ]
    answers = {code: compute(api, kernel, code).text for code in [*passing_over, *correct]}
    assert [x for x in answers if "without the exclusion" in answers[x]] == passing_over


def test_an_effect_counts_the_rows_that_stay_and_tells_of_missing_values(api, kernel):
    def rules(line, **options):
        return kernel.run(f"%context rules {line}", **options)

    left_out = rules("exclude real(df) = status != 'ok'").text
    assert "2 of 5 rows left out; that includes 1 of the 1 with no status" in left_out
    assert "after real; 2 of 3 rows" in settle(api, kernel).text
    assert "1 of 5 rows left out" in rules("define real = status == 'test'").text
    assert "3 → 1 of 4 rows" in rules("define senior = age >= 60").text
    assert "; 100" in rules("define bill(df) = real.pay.sum()").text
    assert "1 of 4 rows left out" in rules("exclude young(df) = senior").text
    assert "of 4 rows" in rules("define senior = age >= 58").text
    assert "builds on" in rules("define senior = young.age > 1", fails=True).error

    rules("exclude --sql paid(df) = pay < 25")
    assert "2 of 3 rows" in rules("define --sql old(df) = age > 60").text
    assert "itself" in rules("define old = {old} and pay > 1", fails=True).error

    kernel.run("df = df.rename(columns={'status': 'état', 'age': 'âge réel'})")
    assert "no such column" in rules("define senior = age >= 61", fails=True).error
    assert "; 2 of 5 rows" in rules("define senior = `âge réel` >= 61").text

    kernel.run("shops = pd.DataFrame({'city': ['Oslo']})")
    rules("define shop_count(shops) = len(shops)")
    assert "about shops" in rules("define each(df) = pay.sum() / shop_count", fails=True).error


def test_an_interrupt_during_the_question_defines_nothing(api, start):
    (kernel := start(approval="ask")).run(LOAD)
    api.script(call("tool_search", {"query": "define"}), define("senior", SENIOR, "age >= 55"))
    cell = kernel.finish(kernel.send(f"%%agent\n{SENIOR}", stdin=True), "yy", until="Define senior")
    kernel.interrupt()
    kernel.finish(cell)
    assert "no standing" in listed(kernel) and kernel.value("'senior' in globals()") == "False"


def test_sql_is_a_string_that_follows_what_it_builds_on(api, kernel):
    kernel.run("import sqlite3\ncon = sqlite3.connect(':memory:')\ndf.to_sql('people', con)")
    kernel.run("%context rules define --sql senior(people) = age >= 55")
    kernel.run("%context rules exclude --sql working(people) = {senior} and pay > 25")
    count = "print(con.execute(f'select count(*) from people where {}').fetchone())".format
    used = compute(api, kernel, count("{working}"))
    assert "(2,)" in used.text and "Used senior" in used.text and "without" not in used.text
    assert "without the exclusion working" in compute(api, kernel, count("1")).text
    assert "4 → 2" in kernel.run("%context rules define senior = age >= 60").text
    assert "out of date" in used.text and "(3,)" in kernel.run(count("{working}")).text


def test_an_exclusion_is_seen_in_the_sql_magic(api, kernel):
    kernel.run("%load_ext sql\nimport duckdb\ncon = duckdb.connect()\n%sql con")
    kernel.run("%sql create table orders as select range as n from range(9)")
    assert "3 of 9" in kernel.run("%context rules exclude --sql kept(orders) = n < 3").text
    query = "%%sql\nselect count(*) from orders"
    assert "Used kept" in compute(api, kernel, query + " where {{kept}}").text
    assert "without the exclusion kept" in compute(api, kernel, query).text


def test_what_a_sub_agent_calls_in_this_kernel_counts(api, kernel):
    settle(api, kernel)
    api.script(call("tool_search", {"query": "agent"}), call("agent", {"task": "Count them."}))
    api.script(python("print(senior(df).sum())"), say("Counted."), say("It has counted them."))
    assert "Used senior" in kernel.run("%%agent\nHave them counted.").text


def test_a_rewind_takes_a_change_back_and_its_undo_makes_it_again(api, kernel):
    settle(api, kernel)
    counted = compute(api, kernel)
    settle(api, kernel, OLDER, "age >= 60")
    kernel.run("%context rules accept senior")
    kernel.run("%rewind")
    assert kernel.value("int(senior(df).sum())") == "4" and "out of date" not in counted.text
    kernel.run("%rewind --undo")
    assert kernel.value("int(senior(df).sum())") == "2" and "out of date" in counted.text
    kernel.run("%rewind turn-1")
    assert kernel.value("'senior' in globals()") == "False"


def test_a_variable_of_the_same_name_wins_and_the_user_is_told(api, kernel):
    settle(api, kernel)
    kernel.run("senior = df.age > 0")
    counted = compute(api, kernel, "print(senior.sum())")
    assert "hides the definition" in counted.text and "Used senior" not in counted.text
    kernel.run("del senior")
    assert "Used senior" in compute(api, kernel).text


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_definition_goes_with_the_cell_that_is_made_private(api, kernel, stored, sent, by_hand):
    words, code = "Quillon staff are left out.", "status == 'Zanzibar'"
    if by_hand:
        cell = kernel.run(f"%context rules exclude kept(df) = {code}  # {words}")
    else:
        cell = ask(api, kernel, words, define("kept", words, code, excludes=True), say("Done."))
        kernel.run("%context rules accept kept")
    compute(api, kernel, "print(len(kept(df)))")
    kernel.run(cell.source, id=cell.id, tags=["ctx-private"], fails=True)
    everything = json.dumps(sent(kernel).body) + stored()
    assert "Quillon" not in everything and "Zanzibar" not in everything
    assert kernel.value("'kept' in globals()") == "False"
