"""Nothing is sent without consent, and nothing runs without approval."""

import pytest

from tests.standin import Reply, call, python, say


@pytest.fixture
def asking(start, api):
    """A kernel at the default approval, whose user has consented."""
    kernel = start(approval="")
    api.script(say("Hello."))
    kernel.run("%agent Hello.", answers=["y"])
    return kernel


def ran(kernel):
    return kernel.value("sorted({'a', 'b'} & set(globals()))")


def test_the_first_turn_says_what_goes_where_and_asks_once(start, api):
    kernel = start(approval="")
    refused = kernel.run("%agent Hello.", answers=["n"], fails=True)
    assert f"sends to {api.url}" in refused.text and "# ctx: private" in refused.text
    assert "nobody to ask" in kernel.run("%agent Hello.", fails=True).error
    assert api.requests == []
    api.script(say("Hello."), say("Hello again."))
    kernel.run("%agent Hello.", answers=["Y"])
    assert start("other.ipynb", approval="").run("%agent Hello.", answers=[]).questions == []


def test_a_step_is_shown_before_it_runs_and_no_means_no(asking, api):
    api.script(python("a = 1"), python("b = 2"), say("Done."))
    cell = asking.finish(asking.send("%agent Go.", stdin=True), until="Run this?")
    asking.finish(cell, until="a = 1")
    asking.client.input("yes")
    asking.finish(cell, answers=["", "No"])
    assert ran(asking) == "['a']"
    assert "the user declined" in api.requests[-1].text


def test_always_lasts_until_a_restart(asking, start, api):
    api.script(python("a = 1"), python("1"), say("Done."), python("b = 1"), say("Done."))
    asking.run("%agent Go.", answers=["a"])
    asking.run("%agent Go on.", answers=[])
    assert ran(asking) == "['a', 'b']"
    api.script(python("a = 1"), say("Done."))
    assert start(approval="").run("%agent Again.", answers=["y"]).questions


def test_a_typed_correction_goes_to_the_model_and_holds_back_the_other_calls(asking, api):
    api.script(Reply(python("a = 1").blocks + python("b = 1").blocks), say("I will."))
    asking.run("%agent Go.", answers=["use the median"])
    assert ran(asking) == "[]"
    assert api.requests[-1].seen[-1]["content"][-1]["text"] == "use the median"


def test_without_stdin_only_yes_lets_code_run(asking, api):
    api.script(python("a = 1"), python("b = 1"), say("Done."), python("a = 1"))
    assert "--yes" in asking.run("%agent Go.", fails=True).error
    asking.run("%agent --yes Go.")
    asking.run("%agent And once more.", fails=True)
    assert ran(asking) == "['b']"


@pytest.mark.parametrize(("setting", "flag"), [("plan", ""), ("auto", "--plan")])
def test_plan_proposes_a_cell_and_runs_nothing(start, api, setting, flag):
    kernel = start(approval=setting)
    api.script(python("a = 1"), python("b = 2"), say("That would do it."))
    cell = kernel.run(f"%agent {flag} Go.", answers=["y"] * (setting == "plan"))
    assert ran(kernel) == "[]"
    [payload] = cell.reply["payload"]
    assert (payload["source"], payload["text"]) == ("set_next_input", "a = 1\n\nb = 2")


def test_hidden_characters_in_code_are_shown(kernel, api):
    api.script(python("a = 1  # \u202e harmless"), say("Done."))
    assert "\\u202e" in kernel.run("%agent Go.").html


def test_a_yes_for_many_steps_covers_python_alone_and_can_be_revoked(asking, api):
    shell = [call("tool_search", {"query": "shell"}), call("shell", {"command": "true"})]
    api.script(python("1"), python("2"), *shell, python("!true"), python("3"), say("Done."))
    cell = asking.run("%agent Go.", answers=["a", "n", "n"])
    assert "You let Python steps run unasked" in cell.text
    asking.run('%config CtxKernel.approval = "ask"')
    api.script(python("a = 1"), python("b = 1"), say("Done."), python("1"), say("Done."))
    assert "unasked" not in asking.run("%agent Go on.", answers=["t"]).text
    assert ran(asking) == "['a', 'b']" and asking.run("%agent More.", answers=["y"]).questions


@pytest.mark.parametrize("answers", [["", "", ""], ["\x1b"], ["yes but only for 2024"]])
def test_a_dismissed_or_qualified_answer_runs_nothing_and_says_so(asking, api, answers):
    api.script(python("a = 1"), say("Done."))
    assert "Declined, and not run" in asking.run("%agent Go.", answers=answers).text
    assert ran(asking) == "[]"


def test_an_option_at_the_end_is_not_taken_for_a_word(kernel, api):
    assert "Options come before" in kernel.run("%agent Go. --yes", fails=True).error
    assert api.requests == []


def test_an_answer_to_a_prompt_that_ends_in_an_option_still_replays(start, api):
    api.script(say("It agrees to all."))
    first = start()
    first.run("%agent -- Explain --yes", id="ask")
    first.kill()
    assert "It agrees to all." in start().run("%agent Explain --yes", id="ask").text
