"""A model that calls no tools, or a server that takes none, works through code blocks."""

import pytest

from ctx_kernel.context.calling import fences
from ctx_kernel.context.calling.code_blocks import CodeBlocks
from ctx_kernel.journal import records as r
from ctx_kernel.session import rules
from tests.conftest import quiet_side_jobs
from tests.standin import StandIn, python, say
from tests.standin.flavours import VLLM, Llama, Ollama


def block(code, after=""):
    return say(f"```python\n{code}\n```{after}")


def runs_of(desk):
    return [run.gist for run in desk.session.view.runs.values() if run.origin == "agent"]


@pytest.fixture
def api():
    with StandIn(32_000, Llama(parameters=3e9)) as api:
        quiet_side_jobs(api)
        yield api
    assert api.violations == []


def test_a_block_is_approved_run_and_replayed_like_any_step(api, start):
    kernel = start(approval="ask")
    kernel.run("price = 1200", id="setup")
    guess = "\nOutput: 9999.5"
    api.script(
        say("It is 88.\n```python\nprint(cost)\n```"),
        block("total = price * 3\nprint(total)", guess),
        say("3600."),
    )
    cell = kernel.run("%agent Three of them?", id="ask", answers=["y", "y", "y"])
    assert cell.questions[1].startswith("Run this?") and kernel.value("total") == "3600"
    assert cell.text.count("price * 3") == 1 and "9999.5" not in cell.text
    assert "It is 88" not in cell.text
    first, after_error, last = (x for x in api.requests if x.source == "agent")
    assert "tools" not in first.body and "price = 1200" in first.text and first.tokens < 300
    assert "failed:\nNameError: name 'cost'" in after_error.text
    assert last.text.startswith(first.text) and "9999.5" not in last.text
    assert {x["type"] for message in last.seen for x in message["content"]} == {"text"}

    kernel.save()
    kernel.kill()
    again = start(approval="ask")
    again.run("price = 1200", id="setup")
    assert "Replayed" in again.run("%agent Three of them?", id="ask").text
    assert again.value("total") == "3600" and len(api.requests) == 3


def test_a_column_that_was_missed_by_a_space_or_its_case_is_spelt_out(api, start):
    kernel = start()
    kernel.run("import pandas as pd\ndf = pd.DataFrame({' Wind ': [3], 'Rain': [0]})")
    api.script(block("df['wind'] + df['Rain']"), block("print(df[' Wind '][0])"), say("3."))
    kernel.run("%agent How windy was it?")
    before, after_error, _ = (x.text for x in api.requests if x.source == "agent")
    assert "df[' Wind ']" not in before and "df[' Wind ']" in after_error
    assert after_error.count("df['Rain']") == 1


def test_a_declined_or_planned_block_does_not_run(api, start):
    kernel = start(approval="ask")
    api.script(block("a = 1"), say("As you wish."), block("b = 2"), block("b = 2"))
    kernel.run("%agent Set a.", answers=["y", "n"])
    planned = kernel.run("%agent --plan Set b.")
    assert planned.reply["payload"][0]["text"] == "b = 2"
    assert kernel.value("{'a', 'b'} & set(globals())") == "set()"


def test_a_small_model_is_told_of_nothing_that_needs_a_tool(api, start, project):
    skill = project / ".agents/skills/audit/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("Audit the books.")
    (project / "AGENTS.md").write_text("Amounts are in cents.")
    kernel = start(web_search=True)
    kernel.run("%memory add Refunds are negative.")
    kernel.run("import ctx_kernel\n@ctx_kernel.tool\ndef double(n: int): return 2 * n")
    api.script(say("They are."))
    kernel.run("%agent Are refunds negative?")
    text = api.requests[-1].text
    assert "in cents" in text and "Refunds are negative" in text
    assert not [word for word in ("skill", "tool_search", "memory_read") if word in text]


@pytest.mark.parametrize(
    "flavour",
    [Llama(parameters=3e9), Llama(tools=False), Ollama(tools=False), VLLM(tools=False)],
    ids=["small", "template", "capabilities", "refusal"],
)
def test_the_server_shows_that_tools_will_not_do(seat, flavour):
    desk = seat(flavour)
    assert "tools" not in desk.ask("Sum?", block("print(1234)"), say("1234.")).body
    assert runs_of(desk) == ["1234"]


@pytest.mark.parametrize("first", [[], [say("It is 77.7.")]], ids=["a fence", "a guess"])
def test_a_model_that_ignores_its_tools_is_found_out(seat, first):
    desk = seat(VLLM())
    desk.ask("Sum?", *first, block("print(1234)", "\nSo it is 55.5."), say("1234."))
    assert "tools" in desk.sent("agent")[0].body and runs_of(desk) == ["1234"]
    assert "tools" not in desk.ask("Again?", say("Yes.")).body
    assert len(desk.told("works through code blocks")) == 1


def test_a_model_that_has_called_a_tool_keeps_them(seat):
    desk = seat(VLLM())
    desk.ask("Sum?", python("print(1234)"), say("1234."))
    last = desk.ask("Mean?", block("print(617)"), python("print(617)"), say("617."))
    assert "tools" in last.body and runs_of(desk) == ["1234", "617"]


@pytest.mark.parametrize("calls_tools", [True, False])
def test_a_profile_decides(seat, calls_tools):
    flavour = Llama(parameters=3e9) if calls_tools else Llama()
    desk = seat(flavour, model_profiles={"local-model": {"calls_tools": calls_tools}})
    assert ("tools" in desk.ask("Hello.", say("Hello.")).body) == calls_tools


def test_failed_code_is_in_view_only_during_its_turn(seat):
    desk = seat(Llama(parameters=3e9))
    during = desk.ask("Sum?", block("print(misspelt)"), block("print(40 + 2)"), say("It is 42."))
    after = desk.ask("Sure?", say("Yes."))
    assert "misspelt" in during.text and "misspelt" not in after.text
    assert "print(40 + 2)" in after.text
    assert "misspelt" in desk.ask("Why?", block('read_output("run-1")'), say("A slip.")).text


def test_an_unchecked_answer_is_left_out_of_later_turns(seat):
    desk = seat(Llama(parameters=3e9))
    desk.ask("Mean?", *[say("It is 77.7.")] * 3)
    assert "77.7" not in desk.ask("Sure?", say("No.")).text


def test_a_block_that_only_assigns_shows_its_result(seat):
    desk = seat(Llama(parameters=3e9))
    assert "4242" in desk.ask("Sum?", block("total = 4200 + 42"), say("It is 4242.")).text


def test_a_long_session_needs_no_summary_and_its_history_can_be_read(seat):
    desk = seat(Llama(parameters=3e9), window=4096, memory_learning="off")
    rules.add(desk.session, "Report in euros.")
    for number in range(14):
        desk.cell(f"print('cell {number}.')")
        desk.ask(f"Table {number}.", block(f"print(table(12, {number}))"), say("Done. " * 120))
    assert {request.source for request in desk.api.requests} == {"agent"}
    assert not any(isinstance(x, r.Rewrite) for x in desk.session.records)
    last = desk.sent("agent")[-1].text
    assert "Table 12." in last and "cell 13." in last and "in euros" in last
    assert "Table 11." not in last and "cell 12." not in last
    assert "Nothing to compact" in desk.compact("--full")
    assert "0-11,store 4" in desk.ask("First?", block('read_output("run-2")'), say("There.")).text


def test_a_turn_that_fills_the_window_drops_its_oldest_steps(seat):
    desk = seat(Llama(parameters=3e9), window=4096, memory_learning="off")
    desk.cell("price = 3")
    steps = [block(f"print({number})  # {'a long remark ' * 150}") for number in range(9)]
    assert "Count up." in desk.ask("Count up.", *steps, say("Done.")).text
    assert {x.method for x in desk.session.records if isinstance(x, r.Compacted)} == {"fallback"}
    assert {request.source for request in desk.api.requests} == {"agent"}
    assert desk.ask("Sure?", say("Yes.")).text.count("price: int") == 1


def test_the_variables_are_listed_once_and_ahead_of_what_changes(seat):
    desk = seat(Llama(parameters=3e9))
    desk.cell("price = 3; gone = 1")
    desk.ask("First.", say("Yes."))
    desk.cell("del gone; added = 'x'")
    second, third = desk.ask("Second added.", say("Yes.")), desk.ask("Third.", say("Yes."))
    state = third.text.partition("Second")[0]
    assert "price: int" in state and "added: str" in state and "gone" not in third.text
    assert second.text.startswith(state)


def test_a_model_that_takes_over_gets_the_whole_history(seat):
    desk = seat(Llama(parameters=3e9), memory_learning="off")
    for prompt in ("One.", "Two.", "Three."):
        small = desk.ask(prompt, say("Yes."))
    desk.settings.model_profiles = {"local-model": {"calls_tools": True}}
    assert "One." not in small.text and "One." in desk.ask("Four.", say("Yes.")).text
    sent = [n for n, x in enumerate(desk.session.records) if isinstance(x, r.Sent)]
    assert "One." not in str(desk.session.request_at(sent[-2]))
    assert len(desk.told("last exchange")) == 1


def test_a_guess_or_an_error_must_be_followed_by_code(seat):
    desk = seat(Llama(parameters=3e9))
    desk.ask("Sum?", say("It is 77.7."), block("print(x)"), block("print(42)"), say("It is 42."))
    roots = [x.body.get("grammar", "").partition("\n")[0] for x in desk.sent("agent")]
    assert "prose" in roots[0] and roots[1:] == ["root ::= block", "root ::= block", ""]


def test_a_server_that_refuses_the_grammar_is_asked_without(seat):
    desk = seat(Llama(parameters=3e9))
    desk.api.takes_grammars = False
    desk.ask("Sum?", block("print(1234)"), say("1234."))
    assert runs_of(desk) == ["1234"] and "grammar" not in desk.session.request()
    assert not desk.session.view.profile.takes_grammar


@pytest.mark.parametrize(
    ("reply", "code"),
    [
        ("Sure:\r\n```Python\r\nx = 1\r\n```\r\n", "x = 1"),
        ("1. Run:\n   ```py\n   if x:\n       y()\n   ```", "if x:\n    y()"),
        ("```\nprint(df.age.mean())\n```", "print(df.age.mean())"),
        ("```python\nprint(1)", "print(1)"),
        ("````python\nprint('''\n```\n''')\n````", "print('''\n```\n''')"),
        ("```text\nprint(1)\n```\n~~~python3\nb()\n~~~", "b()"),
        ('<tool_call>{"name": "python", "arguments": {"code": "f()"}}</tool_call>', "f()"),
        ("```\n@mean[34.65]\n```", None),
        ("```\n34.65\n```", None),
        ("```sql\nSELECT max(a) FROM b\n```", None),
        ("Use `print(1)`.", None),
        ("df['age'].median()\n", "df['age'].median()"),
        ("`print(n)`", "print(n)"),
        ("Done. See (run-1)", None),
    ],
)
def test_what_counts_as_a_step(reply, code):
    found = fences.first_in(reply)
    assert (found and found.code) == code


@pytest.mark.parametrize("prompt", ["Sum?", "Sum by zip code, for example?"])
def test_words_after_a_block_do_not_hide_that_tools_are_ignored(seat, prompt):
    desk = seat(VLLM())
    desk.ask(prompt, block("print(1234)", "\nThis prints the sum."), say("1234."))
    assert runs_of(desk) == ["1234"]


def test_showing_code_on_request_does_not_cost_a_model_its_tools(seat):
    desk = seat(VLLM())
    desk.ask("Show me the code for the sum.", block("print(1234)"))
    assert "tools" in desk.ask("Thanks.", say("Gladly.")).body and runs_of(desk) == []


@pytest.mark.parametrize("quoted", ["```python\nprint(1234)\n```", "```\nmean(1234)\n```"])
def test_an_answer_may_quote_without_running_again(seat, quoted):
    desk = seat(Llama(parameters=3e9))
    desk.ask("Sum?", block("print(1234)"), say(f"I ran\n{quoted}\nand got 1234."))
    assert runs_of(desk) == ["1234"] and "and got 1234" in str(desk.session.request())


def test_a_declined_block_is_not_offered_again(api, start):
    api.script(block("a = len('x')"), say("You could run\n```python\na = len('xy')\n```"))
    cell = start(approval="ask").run("%agent Set a.", answers=["y", "n"])
    assert len(cell.questions) == 2 and "You could run" in cell.text


def test_a_call_that_the_server_left_unparsed_keeps_its_tool():
    call = '<tool_call>{"name": "read_output", "arguments": {"id": "run-1"}}</tool_call>'
    [made] = CodeBlocks().step_of(fences.first_in(call), "id", will_run=True)
    assert (made["name"], made["input"]) == ("read_output", {"id": "run-1"})
