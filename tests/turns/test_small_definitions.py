"""A small model proposes definitions, and the product applies them to its steps."""

import pandas as pd
import pytest

from ctx_kernel.context import term_reading
from ctx_kernel.context.calling import terms
from ctx_kernel.context.definitions import source
from ctx_kernel.context.view import View
from ctx_kernel.journal import records as r
from ctx_kernel.kernel.variables import describe
from tests.conftest import quiet_side_jobs
from tests.sidebar.page import Page
from tests.standin import StandIn, say
from tests.standin.flavours import Llama

SETUP = (
    "import pandas as pd\n"
    "df = pd.DataFrame({'age': [30, 56, 61, 70], 'unit price': [1, 20, 300, 4000], "
    "'plan': ['a', 'a', 'a', 'test']})"
)
TOTAL = "print(df[df['senior']]['unit price'].sum())"


def block(code):
    return say(f"```python\n{code}\n```")


@pytest.fixture
def api():
    with StandIn(32_000, Llama(parameters=3e9)) as api:
        quiet_side_jobs(api)
        yield api
    assert api.violations == []


def ask(api, kernel, prompt, reading, total, **options):
    """The answer is sent back unless the step really printed `total`."""
    api.script(*map(say, reading.split("; ")), source="rules")
    api.script(block(TOTAL), say(f"It is {total}."))
    cell = kernel.run(f"%agent {prompt}", **options)
    asked = next(x for x in reversed(api.requests) if x.source == "agent")
    assert f"<output>\n{total}\n" in asked.text
    return cell, asked.text


def test_terms_and_exclusions_are_set_changed_taken_back_and_replayed(api, start):
    kernel = start()
    kernel.run(SETUP, id="setup")
    first = "Seniors are 55 or more. Skip tests. Total?"
    ask(
        api,
        kernel,
        first,
        'definition: senior = age >= 55; leave out: plan == "test"',
        320,
        id="first",
    )
    kernel.save()
    kernel.kill()
    kernel, sent = start(), len(api.requests)
    kernel.run(SETUP, id="setup")
    assert "Replayed" in kernel.run(f"%agent {first}", id="first").text
    assert len(api.requests) == sent

    _, seen = ask(api, kernel, "Again?", "definition: senior = age >= 55", 320)
    assert seen.count(TOTAL) == 2 and "_df" not in seen and "define" not in seen
    _, seen = ask(api, kernel, "Make senior 60.", "definition: senior = age >= 60", 300)
    assert (
        "55" not in seen
        and "function" not in seen
        and "out of date" not in seen
        and seen.count(TOTAL) == 1
    )
    ask(api, kernel, "Tests count too.", 'include again: plan == "test"', 4300)
    ask(api, kernel, "Use the old senior.", "undo: senior", 4320)
    assert kernel.value("df.shape") == "(4, 3)"


def test_the_user_corrects_or_rejects_a_proposal_and_the_question_is_still_answered(api, start):
    kernel = start(approval="ask")
    kernel.run(SETUP)
    answers = ["y", "a", "age >= 60", "y"]
    ask(
        api,
        kernel,
        "Seniors are 60 up. Total?",
        "definition: senior = age < 60",
        4300,
        answers=answers,
    )
    ask(api, kernel, "Total for seniors?", "leave out: age > 65", 4300, answers=["n"])
    api.script(say("definition: senior = age >= 7"), source="rules")
    answers = ["no, I said seventy", "y"]
    ask(api, kernel, "Senior is seventy.", "definition: senior = age >= 70", 4000, answers=answers)


def view_of(**codes):
    """A view and a namespace, with the table and these definitions."""
    view, names = View(), {}
    exec(SETUP, names)
    view.variables = {"other": describe(pd.DataFrame({"x": [1]})), "df": describe(names["df"])}
    for number, (name, code) in enumerate(codes.items(), 1):
        bases = [x for x in codes if x in code]
        held = r.Defined(number, 0, text=name, name=name, code=code, table="df", builds_on=bases)
        held = r.Defined(**vars(held) | {"excludes": name.startswith("without")})
        view.rules = view.rules.after(held)
        exec(source(held), names)
    return view, names


@pytest.mark.parametrize(
    ("step", "printed", "rows_left"),
    [
        ("print(len(df))", "3", 4),
        ("print(len(df.query('senior')))", "1", 4),
        ("print(len(df[~senior]))", "2", 4),
        ("print(senior(df).sum())", "1", 4),
        ("senior = df[df.senior]\nprint(f'{len(senior)} é')", "1 é", 4),
        ("df = df[df.senior]\nprint(len(df))", "1", 4),
        ("print(takings(df))", "321", 4),
        ("df = df.head(2)\nprint(len(df))", "2", 2),
    ],
)
def test_a_step_gets_the_definitions_however_it_is_written(step, printed, rows_left, capsys):
    codes = {"senior": "age >= 60", "takings": "`unit price`.sum()"}
    view, names = view_of(**codes, without_tests="plan == 'test'")
    exec(terms.applied(step, view.rules, view.variables), names)
    assert capsys.readouterr().out.strip() == printed
    assert len(names["df"]) == rows_left and callable(names["senior"])


@pytest.mark.parametrize(
    ("reply", "proposed"),
    [
        ("definition: rich = `unit price` > 100\n", ["`unit price` > 100"]),
        ("definition: rich = (age >= 60) and `unit price` > 9", ["senior and `unit price` > 9"]),
        ("undo: senior", ["withdraw"]),
        ("definition: senior = (age >= 60)", []),
        ("definition: unsaid = age > 1", []),
        ("definition: rich = age.mean()", []),
        ("definition: rich = age >", []),
        ("definition: rich = age * 2", []),
        ("definition: rich = senior * 2", ["senior * 2"]),
        ("definition: rich = senior / age", []),
        ("leave out: plan == 'null' or age > 99", []),
        ("definition: rich = 2 > 1", []),
        ("undo: rich", []),
        ("include again: age > 1", []),
        ("The answer is 4.", []),
        ("", []),
    ],
)
def test_what_is_proposed(reply, proposed):
    view, _ = view_of(senior="age >= 60")
    made = term_reading.proposal(view, "Rich ones pay over 100, as seniors do.", reply)
    made = [made] if made else []
    assert [x.get("code") or x["change"] for x in made] == proposed
    assert all(x["table"] == "df" and x["words"].startswith("Rich") for x in made if "code" in x)


def test_a_refresh_gives_a_small_model_the_new_output_in_one_request(api, kernel):
    kernel.run(SETUP, id="setup")
    ask(api, kernel, "Seniors are 55 or more.", "definition: senior = age >= 55", 4320, id="ask")
    kernel.run(SETUP.replace("4000", "5000"), id="setup")
    (page := Page(kernel)).request("refresh")
    api.requests.clear()
    api.script(say("It is 5320."))
    cell = kernel.run("%agent Seniors are 55 or more.", id="ask", answers=[])
    page.close()
    [request] = api.requests
    assert "5320" in request.text and "<mark>5320</mark>" in cell.html
    assert "out of date" not in cell.text


def test_a_question_on_a_term_begins_with_its_rows_and_an_answer_without_it_is_flagged(api, kernel):
    kernel.run(SETUP)
    ask(api, kernel, "Seniors are 60 or more. Total?", "definition: senior = age >= 60", 4300)
    assert "senior_rows" not in api.requests[-2].body["grammar"]

    step = "senior_rows = df[df['senior']]\nprint(len(senior_rows))"
    api.script(block(step), say("There are 2."))
    assert "unchecked" not in kernel.run("%agent How many seniors are there?").text
    assert "senior_rows = df[df['senior']]" in api.requests[-2].body["grammar"]
    assert step in api.requests[-1].text and kernel.value("'senior_rows' in dir()") == "False"

    api.script(block("print(len(df))"), say("There are 4."))
    assert "does not use senior" in kernel.run("%agent And the count of seniors?").text

    api.script(block(f"{step}\nolder = senior_rows.age\nspare = 1"), say("Done."))
    kernel.run("%agent Keep the ages of seniors as older.")
    assert kernel.value("{'older', 'spare'} & set(dir())") == "{'older'}"


@pytest.mark.parametrize(
    ("question", "ages"),
    [
        ("How many are not senior?", [[30, 56]]),
        ("And Seniors?", [[30, 56], [61, 70]]),
        ("All?", []),
    ],
)
def test_the_rows_with_which_a_step_may_begin(question, ages):
    view, names = view_of(senior="age >= 60")
    table = names["df"].assign(senior=names["senior"])
    lines = terms.selections(question, view.rules, view.variables)
    assert [list(eval(x.partition(" = ")[2], {"df": table}).age) for x in lines] == ages
