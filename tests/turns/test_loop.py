"""One turn, from the prompt to the footer."""

import re

import nbformat
import pytest

from tests.standin import Reply, call, python, say


def result(request):
    return "\n".join(part.get("text", "") for part in request.results[0]["content"])


def test_the_agent_runs_code_mends_its_error_and_answers(kernel, api):
    kernel.run("sales = {'march': 12}; other = 1")
    api.script(
        python("sales['March']", "Let me look."),
        python("low = sales['march']; other = 2; low"),
        say("March sold **12**."),
    )
    cell = kernel.run("%%agent\nWhy is March so low?")
    assert api.requests[1].results[0]["is_error"]
    assert "KeyError: 'March'" in result(api.requests[1])
    assert "12" in result(api.requests[2])
    assert kernel.value("low") == "12"
    shown = ["March sold", "Let me look.", "sales['March']", "KeyError", "low = sales", "turn 1"]
    assert sorted(shown, key=cell.text.index) == shown
    assert re.search(
        r"2 steps · [\d,]+ tokens in, \d+ out · [1-9]\d% cached · \$0\.\d+ · new: low · "
        r"changed: other$",
        cell.text,
    )
    assert re.search("<strong><span [^>]*>12</span></strong>", cell.html)
    kernel.save()
    nbformat.validate(nbformat.read(kernel.notebook, 4))
    assert {output.output_type for output in cell.outputs} <= {"display_data", "stream"}


def test_text_shows_while_it_streams(kernel, api):
    api.script(say("First words. " + "And more. " * 400, delay=0.05))
    cell = kernel.finish(kernel.send("%agent Talk."), until="First")
    assert "steps" not in cell.text and cell.text.count("And more.") < 400
    kernel.interrupt()
    kernel.finish(cell)


def test_steps_behave_like_cells_but_leave_the_history_alone(kernel, api):
    kernel.run("'mine'")
    steps = {
        "import asyncio\nawait asyncio.sleep(0, 'awa' + 'ited')": "awaited",
        "!echo $((40 + 2))": "42",
        "%who_ls module": "asyncio",
        "7 * 11;": "(no output)",
        "exit()": "SystemExit",
        "def broken(": "SyntaxError",
        "import matplotlib.pyplot as plt; plt.plot([1, 2]);": "[image 1]",
        "%agent again": "cannot use the agent's own magics",
    }
    api.script(*map(python, steps), say("Done."))
    kernel.run("%agent Try things.")
    for expected, request in zip(steps.values(), api.requests[1:], strict=True):
        assert expected in result(request)
    assert kernel.value("_, len(Out)") == "('mine', 1)"


def test_variables_are_told_once_and_then_by_their_changes(kernel, sent):
    kernel.run("import pandas as pd; table = pd.DataFrame({'city': ['a'], 'n': [1]}); gone = 1")
    assert "table: pandas.DataFrame (1, 2) with columns 'city'" in sent(kernel).text
    kernel.run("del gone; fresh = [1, 2]")
    news = sent(kernel).seen[-1]["content"][0]["text"]
    assert "fresh: list of length 2" in news and "Gone: gone" in news
    assert "table" not in news


def test_describing_variables_computes_nothing(kernel, sent):
    kernel.run(
        "import dask.dataframe as dd, pandas as pd, polars as pl\n"
        "touched = []\n"
        "def touch(part): touched.append(1); return part\n"
        "class Trap:\n"
        "    __repr__ = __len__ = __getattr__ = lambda *_: touch(0)\n"
        "small = pd.DataFrame({'amount': [1]})\n"
        "lazy = dd.from_pandas(small, 1).map_partitions(touch, meta=small)\n"
        "plan = pl.LazyFrame({'a': [1]}).map_batches(touch)\n"
        "trap = Trap(); touched.clear()"
    )
    text = sent(kernel).text
    assert "lazy: dask.DataFrame (lazy) with columns 'amount' int64" in text
    assert "plan: polars.LazyFrame (lazy)" in text and "trap: Trap" in text
    assert kernel.value("touched") == "[]"


@pytest.mark.parametrize(
    ("cell", "prompt"),
    [
        ("%agent what is {x} and $x in df?", "what is {x} and $x in df?"),
        ("%%agent why is March so low?", "why is March so low?"),
        ("%%agent --yes it's {1+1}\n>>> x?\n!ls", "it's {1+1}\n>>> x?\n!ls"),
        ("# a comment\n\n%%agent\r\nÉté 数据 --plan", "Été 数据 --plan"),
    ],
)
def test_prompts_are_literal(kernel, api, cell, prompt):
    kernel.run("x = 5")
    api.script(say("Yes."))
    kernel.run(cell)
    assert api.requests[0].seen[-1]["content"][-1]["text"] == prompt


def test_misuse_gets_a_plain_error_and_sends_nothing(kernel, api):
    for cell, message in {
        "%%agent": "The prompt is empty",
        "%agent --plna do it": "has no option --plna",
        "%agent --model": "--model M",
        "%agent " + "long " * 60_000: "the limit is",
        "%context bogus": "has no 'bogus'",
        "%context show run-9": "No execution has the id",
        "compact": "name 'compact' is not defined",
    }.items():
        assert message in kernel.run(cell, fails=True).error
    assert [request for request in api.requests if request.source == "agent"] == []


def test_model_text_stays_text(kernel, api):
    hostile = (
        "<script>alert(1)</script><img src=x onerror=alert(1)> ![](http://127.0.0.1:9/p.png) "
        "[go](javascript:alert(1))\n\n| a |\n|---|\n| `x|<img src=y>` |"
    )
    api.script(python(f"# {hostile!r}", hostile), call("<img src=z>", {}), say(hostile))
    cell = kernel.run("%agent Show.")
    assert not re.search(r"<script|<img|href=.javascript", cell.html)
    assert not any("text/markdown" in output.get("data", {}) for output in cell.outputs)


@pytest.mark.parametrize(
    ("bad", "advice"),
    [
        (call("python", {"source": "1"}), "'code' is a required property"),
        (call("read_output", {"id": "run-1", "offset": "ten"}), "offset: 'ten' is not of type"),
        (call("read_output", {"id": "run-7"}), "No execution has the id"),
        (call("bash", {}), "There is no tool 'bash'"),
    ],
)
def test_a_bad_call_gets_an_error_to_act_on(kernel, api, bad, advice):
    api.script(bad, say("Sorry."))
    kernel.run("%agent Go.")
    assert api.requests[1].results[0]["is_error"]
    assert advice in result(api.requests[1])


def test_parallel_calls_are_all_answered(kernel, api):
    api.script(Reply(python("a = 1").blocks + python("a + 1").blocks), say("Two."))
    kernel.run("%agent Go.")
    assert len(api.requests[1].results) == 2


def test_max_steps_stops_a_turn_and_the_next_one_works(start, api, sent):
    kernel = start(max_steps=3)
    api.script(*(python(f"{n}") for n in range(3)))
    assert "max_steps" in kernel.run("%agent Go.", fails=True).error
    assert "ended early" in sent(kernel).text


def test_max_cost_stops_a_turn(kernel, api):
    kernel.run("%config CtxKernel.max_cost_usd = 0.001")
    api.script(python("1"), python("2"))
    assert "max_cost_usd" in kernel.run("%agent Go.", fails=True).error
    assert len(api.requests) == 1


def test_going_in_circles_is_warned_of_and_then_stopped(kernel, api):
    api.defaults["agent"] = python("1 + 1")
    assert "same call 5 times" in kernel.run("%agent Go.", fails=True).error
    warned = ["Change course" in result(request) for request in api.requests[1:]]
    assert warned == [False, False, True, True]


def test_the_same_call_with_new_results_is_no_circle(kernel, api):
    kernel.run("n = 0")
    api.script(*[python("n += 1; n")] * 6, say("Six."))
    kernel.run("%agent Count.")
    assert "Change course" not in api.requests[-1].text
