"""Code that never ran, and an answer that nothing supports, are sent back."""

import pytest

from ctx_kernel.answers import evidence
from tests.standin import call, python, say
from tests.standin.flavours import Anthropic, Llama

CODE = say("```python\nprint(df.fare.mean())\n```")


def test_an_invented_figure_is_sent_back_and_never_shown(api, kernel):
    kernel.run("fares = [30.1, 39.2]")
    guess, step = say("The mean is 41.25."), python("print(sum(fares) / 2)")
    api.script(guess, step, say("The mean is 34.65."))
    cell = kernel.run("%agent What is the mean?")
    assert "No current output supports 41.25" in api.requests[1].text
    assert "41.25" not in cell.text and "unchecked" not in cell.text
    assert "Sent an answer back" in cell.text and "The mean is 34.65." in cell.text


def test_after_two_returns_it_is_called_unchecked_in_every_replay_too(api, start):
    kernel = start()
    api.script(*[say("The mean is 41.25.")] * 3)
    cell = kernel.run("%agent What is the mean?", id="ask")
    assert len(api.requests) == 3 and cell.text.count("The mean is 41.25.") == 1
    assert "<strong>This answer is unchecked:</strong>" in cell.html
    kernel.save()
    copy = kernel.notebook.with_name("copy.ipynb")
    copy.write_bytes(kernel.notebook.read_bytes())
    replayed = start(copy.name).run("%agent What is the mean?", id="ask")
    assert "This answer is unchecked" in replayed.text and len(api.requests) == 3


def marked(desk, answer):
    return [x.figure.text for x in evidence.findings(desk.session, answer) if x.is_marked]


STATS = "print('       mean  median\\nJapan  30.5    31.6\\nUSA    20.1    18.5')"


@pytest.fixture
def desk(seat):
    desk = seat(Anthropic())
    desk.cell(STATS)
    desk.cell("print('accuracy', 0.9784, 'errors', 8)")
    desk.cell("cut, test_size = 30_000, 0.2; print('orders', 142)")
    return desk


@pytest.mark.parametrize(
    ("answer", "failures"),
    [
        ("Accuracy is 42% (run-2).", ["42%"]),
        ("Accuracy is 98% (run-2), with 8 errors.", []),
        ("There are 7 errors (run-2).", ["7"]),
        ("It is 9.9 times as much.", ["9.9"]),
        ("Japan has 30.5 (run-2).", []),
        ("There are 20 (run-2).", ["20"]),
        ("It has 30.5 and 98% (runs 1 and 2).", []),
        ("| | a | b |\n|-|-|-|\n| 1 | 30.5 | 20.7 |", ["20.7"]),
        ("It has 30.5 against 20.1, which is 10.4 more (run-1).", ["10.4"]),
        ("It has {{30.5 - 20.1}} or {{30.5 / 20.7 - 1:.0%}} more (run-1).", ["47%"]),
        ("It is {{100 * 12}} (run-1).", ["1200"]),
        (r"It is $a^2 = \frac{1}{2} b = 97.8\%$, or $0.42$ (run-2).", ["0.42"]),
        ("I held out 20% (run-3).", []),
        ("2 things stand out. You could try 50 bins.", []),
    ],
)
def test_a_figure_is_traced_or_marked(desk, answer, failures):
    assert marked(desk, answer) == failures


@pytest.mark.parametrize(
    ("answer", "returns"),
    [
        ("Japan has 30.5 (run-1), and Korea 77.7.", 0),
        ("It leads by {{30.5 - 20.1:.1f}}.", 0),
        ("That makes {{17 * 230}}.", 0),
        ("The data ends before 2031.", 0),
        ("Korea had 77.7 in 2012 (run-1).", 1),
        ("It leads by {{77.7 - 20.1:.1f}}.", 1),
        ("It sold $8 billion (run-2).", 1),
    ],
)
def test_an_answer_is_sent_back_only_if_nothing_supports_it(desk, answer, returns):
    desk.ask("Who leads, and what is 17 times 230?", say(answer), say("I cannot tell."))
    assert len(desk.told("Sent an answer back")) == returns


def test_a_figure_in_a_question_is_a_condition_at_most(desk):
    desk.ask("Are you sure about 987,654? And over 30,000?", say("Let me see."))
    assert marked(desk, "Yes, over 987,654.") == ["987,654"]
    desk.cell("print(5 == 987654)")
    desk.cell("print('%agent Are you sure about 987,' + '654? And over 30,000?')")
    for echo in ("Yes, 987,654.", "987,654 (run-4)", "987,654 (run-5)"):
        assert marked(desk, echo) == ["987,654"]
    assert marked(desk, "142 orders are above 30,000 (run-3).") == []


def test_figures_from_the_kernel_the_prompt_rules_and_memory_need_no_run(api, kernel):
    kernel.run("rows = [0] * (1300 + 38)")
    kernel.run("%memory add The rate on rows is 19.25 percent.")
    kernel.run("%context rules add A batch has 2,750 rows.")
    api.script(say("Its 1,338 rows pass 1,001, at a rate of 19.25%. A batch would be 2,750."))
    cell = kernel.run("%agent Are there over 1001 rows, and at what rate?")
    assert "Sent an answer back" not in cell.text and "Not traced" not in cell.text


@pytest.mark.parametrize("guess", ["There are 42.", "`@count[4242]`", "```\n4242\n```"])
def test_a_small_model_that_ran_nothing_may_not_even_guess_briefly(seat, guess):
    desk = seat(Llama(parameters=3e9))
    last = desk.ask("How many?", say(guess), say("```python\nprint(7)\n```"), say("There are 7."))
    assert len(desk.told("Sent an answer back")) == 1 and "42" not in last.text


@pytest.mark.parametrize(
    ("answer", "returns"),
    [
        *[(wrong, 1) for wrong in ("-0.31", "0.32", "100")],
        *[(right, 0) for right in ("0.31, to 2 places", "-1.25", "0.3-1.25", "0.31, over 0.05")],
    ],
)
def test_a_small_model_must_copy_its_output_rightly(seat, answer, returns):
    desk = seat(Llama(parameters=3e9))
    step = say("```python\nprint(0.3141, -1.2468, 11 * 11)\n```")
    desk.ask("What are they?", step, say(f"They are {answer}."), say("I cannot tell."))
    assert len(desk.told("Sent an answer back")) == returns


def test_a_small_model_may_not_repeat_an_old_result_for_a_new_question(seat):
    desk = seat(Llama(parameters=3e9))
    desk.ask("How many orders?", say("```python\nprint(4 * 29)\n```"), say("There are 116."))
    step = say("```python\nprint(2 * 29)\n```")
    desk.ask("How many of them are late?", say("There are 116."), step, say("There are 58."))
    assert len(desk.told("no run for this question showed")) == 1


def test_a_small_model_may_quote_a_cell_from_before_an_earlier_turn(seat):
    desk = seat(Llama(parameters=3e9))
    desk.cell("print('orders', 4 * 29)")
    desk.ask("Is that all?", say("Yes."))
    desk.ask("How many orders?", say("There are 116."))
    assert not desk.told("Sent an answer back")


@pytest.mark.parametrize(
    ("prompt", "script", "returns"),
    [
        ("What is the mean fare?", [CODE, python("print('none')"), say("There is none.")], 1),
        ("Show me the code for the mean fare.", [CODE], 0),
        ("Montre-moi la ligne à écrire.", [CODE, CODE], 1),
        ("Why did it fail?", [say("Write\n```python\ndf.fare\n```\nin lower case.")], 0),
    ],
)
def test_a_capable_model_shows_code_only_when_it_means_to(seat, prompt, script, returns):
    desk = seat(Anthropic())
    last = desk.ask(prompt, *script)
    assert len(desk.sent("agent")) == len(script) and "tools" in last.body
    assert len(desk.told("its code never ran")) == returns
    assert "unchecked" not in str(desk.session.request())


def test_a_figure_from_a_memory_that_the_agent_read_passes(api, kernel, project):
    (project / "agent-memory").mkdir()
    (project / "agent-memory/target.md").write_text(
        "---\nname: Target\ndescription: The yearly target\ntype: project\n---\n\n"
        "The board set a target.\n\nIt is 412,500 euros.\n"
    )
    api.script(call("memory_read", {"id": "target"}))
    api.defaults["agent"] = say("The target is 412,500.")
    cell = kernel.run("%%agent\nWhat are we aiming for?")
    assert "412,500 euros" in api.requests[-1].text
    assert "unchecked" not in cell.text and "Sent an answer back" not in cell.text


def test_arithmetic_on_the_question_s_own_numbers_is_not_sent_back(api, kernel):
    api.script(python("print(17*23)"), say("It is 391."))
    assert "Not traced" not in kernel.run("%agent Compute 17*23.").text
    api.script(python("print(17*23, 'or 4711')"), *[say("It is 4711.")] * 3)
    assert "Sent an answer back" in kernel.run("%agent And 17*23 once more?").text
