import json
import os
import re

import pytest

from benchmarks import answers, answers_long
from benchmarks.answers_notebook import Attempt
from benchmarks.answers_report import ALONE, Report
from benchmarks.answers_score import format_free, strict
from tests.conftest import environment_for
from tests.standin import StandIn, python, say
from tests.standin.flavours import Llama

MEAN = [("mean", "34.65")]


@pytest.mark.parametrize(
    ("answer", "labels", "is_strict", "is_format_free"),
    [
        ("So: @mean[34.65].", MEAN, True, True),
        ("@mean[ 34.6504 ]", MEAN, True, True),
        ("@mean[34.65], again @mean[34.650]", MEAN, True, True),
        ("@mean[34.65] or @mean[35.10]", MEAN, False, True),
        ("It is 34.65.", MEAN, False, True),
        ("@mean_fare[34.65]", MEAN, False, True),
        ("@mean[about 34.65]", MEAN, False, True),
        ("@mean[34.66]", MEAN, False, False),
        ("@mean[134.65]", MEAN, False, False),
        ("@mean[-34.65]", MEAN, False, False),
        ("@mean[nan]", MEAN, False, False),
        ("```python\nprint('@mean[34.65]')\n```", MEAN, False, False),
        ("@mean[34.65]", [*MEAN, ("sd", "1.50")], False, False),
        ("@sd[1.5] @mean[34.65]", [*MEAN, ("sd", "1.50")], True, True),
        ("@sd[34.65] @mean[1.5]", [*MEAN, ("sd", "1.50")], False, True),
        ("In class9 there are 19, or 9,000.", [("n", "9")], False, False),
        ("@normal[ No ]", [("normal", "no")], True, None),
        ("@normal[not known]", [("normal", "no")], False, None),
        ("@test[not normal]", [("test", "normal")], False, None),
        ("", [("outliers", "")], False, None),
    ],
)
def test_scoring(answer, labels, is_strict, is_format_free):
    assert strict(answer, labels) is is_strict
    assert format_free(answer, labels) is is_format_free


def test_the_seed_decides_the_analysis():
    first, again, other = (answers_long.generate(seed, 0, 8)[1] for seed in (1, 1, 2))
    assert first == again != other


@pytest.mark.parametrize("number", range(len(answers_long.SUBJECTS)))
def test_outdated_definitions_give_other_numbers(number):
    _, turns = answers_long.generate(0, number, 20)
    assert {"change filter", "change measure", "combine", "lift", "undo"} < {x.event for x in turns}
    assert len({turn.truth for turn in turns}) == 20
    assert all(turn.stale and turn.truth not in turn.stale for turn in turns[3:])


def test_the_truth_follows_from_the_prompts_alone():
    """A second reference, which knows only the words. Missing any one change misleads it."""
    subject, turns = answers_long.generate(0, 0, 24)
    cars, truths = subject.load(), [turn.truth for turn in turns]

    def read(missed=None):
        limits, year, ratio, joined = {"heavy": [], "quick": []}, 0, None, None
        for number, turn in enumerate(turns):
            said = "" if number == missed else turn.prompt
            if found := re.search(r'"(heavy|quick)" cars are \D+([\d,]+)', said, re.IGNORECASE):
                limits[found[1].lower()].append(int(found[2].replace(",", "")))
            elif found := re.search(r'last change to "(\w+)"', said):
                limits[found[1]].pop()
            elif found := re.search(r"its (\w+) divided by (\w+)", said):
                ratio = cars[found[1]] / cars[found[2]]
            elif found := re.search(r"Year is (\d+) (out|count again)", said):
                year = int(found[1]) if found[2] == "out" else 0
            elif '"notable"' in said:
                joined = "all" if "both heavy and" in said else "any"
            table = cars.assign(
                heavy=cars.Weight_in_lbs > [0, *limits["heavy"]][-1],
                quick=cars.Acceleration < [0, *limits["quick"]][-1],
                punch=ratio,
            )
            table["notable"] = table[["heavy", "quick"]].agg(joined or "all", axis=1)
            negated, group = re.search(r"are (not )?(\w+)\?", turn.prompt).groups()
            rows = table[(table.Year != year) & (table[group] != bool(negated))]
            column = re.search(r"the mean (\w+)", turn.prompt)
            yield f"{rows[column[1]].mean():.2f}" if column else str(len(rows))

    assert list(read()) == truths
    for number, turn in enumerate(turns):
        if turn.event in ("change filter", "change measure", "exclude", "lift", "undo"):
            assert list(read(missed=number))[number] in turn.stale


def test_early_and_late_turns_are_reported_apart(capsys):
    report, labels = Report(None), [("answer", "5")]
    report.add("0.1.1", ALONE, "", labels, Attempt("@answer[5]", seconds=2))
    report.add("0.1.2", ALONE, "", labels, Attempt("@answer[6]", seconds=10), ["6"], True)
    report.add("1.1.1", ALONE, "", labels, Attempt("@answer[5]", seconds=3))
    report.sum_up_long()
    printed = capsys.readouterr().out
    assert re.search(r"first half +\| 2 of 2", printed)
    assert re.search(r"second half +\| 0 of 1", printed)
    assert "outdated definition: 1" in printed and "the median: 0.1.2 (10 s)\n" in printed


def test_the_scripted_user_puts_right_a_model_that_misreads(tmp_path, monkeypatch, capsys):
    """The model writes good steps. It misreads one change, misses two, and invents one."""
    _, turns = answers_long.generate(0, 0, 5)
    first, _, third, exclusion = turns[3].meant.items()

    def step(request):
        asked = re.findall(r"(?:mean (\w+) of cars that|many cars) are (not )?(\w+)", request.text)
        column, negated, term = asked[-1]
        rows = f"df[{'~' * bool(negated)}df['{term}']]"
        value = f"round({rows}['{column}'].mean(), 2)" if column else f"len({rows})"
        return say(f"```python\nprint({value})\n```")

    def reply(request):
        output = re.search(r"<output>\\n([\d.]+)\\n", str(request.seen[-1]))
        if "failed" in str(request.seen[-1]):
            return say("I cannot tell.")
        return say(f"@answer[{output[1]}]") if output else step(request)

    readings = {
        turns[0].prompt.split(". ")[1]: f"definition: {first[0]} = Cylinders > 4",
        turns[2].prompt.split(". ")[0]: f"definition: {third[0]} = {third[1]}",
        turns[3].prompt.split(". ")[0]: f"leave out: {exclusion[1]}",
        turns[2].prompt.split(". ")[1].partition("?")[0]: "leave out: Cylinders == 8",
    }

    def reading(request):
        return say(next((readings[x] for x in readings if x in request.text), "request"))

    with StandIn(32_000, Llama(parameters=3e9)) as api:
        api.defaults |= {"agent": reply, "rules": reading}
        environment = environment_for(api, tmp_path / "home")
        monkeypatch.setattr(os, "environ", environment | {"CTX_KERNEL_MEMORY_LEARNING": "off"})
        answers.main(["long", "--analyses=1", "--turns=5", "--user=scripted"])
    printed = capsys.readouterr().out
    assert re.search(r"all turns +\| 5 of 5", printed), printed
    assert re.findall(r"\[(corrected|by hand|rejected)", printed) == [
        "corrected", "by hand", "rejected", "by hand"
    ]  # fmt: skip
    assert "needed correcting: 4 of 5" in printed and "asked again: 2" in printed


def test_a_run_with_a_right_and_a_wrong_answer(api, environment, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(os, "environ", environment | {"CTX_KERNEL_APPROVAL": "ask"})
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "fares.csv").write_text("fare\n1\n2\n6\n")
    common = {"constraints": "None.", "format": "@x[n]", "file_name": "fares.csv", "level": "easy"}
    questions = [
        {"id": 1, "question": "Sum?", "answers": [["x", "9"]]},
        {"id": 2, "question": "Median?", "answers": [["x", "2"]]},
        {"id": 3, "question": "Normal?", "answers": [["x", "no"]]},
    ]
    (tmp_path / "questions.jsonl").write_text("\n".join(json.dumps(x | common) for x in questions))

    def repeat_output(request):
        return say(re.findall(r"@x\[\d+\]", request.text)[-1])

    total, median = "leftover = df.fare.sum()", "print(f'@x[{df.fare.median():.0f}]')"
    api.script(python(f"{total}\nprint(f'@x[{{leftover}}]')"), repeat_output)
    api.script(say("@x[8]"))
    # The right value is in the code's output, which is not the answer.
    api.script(python(f"{median}\nprint(3)"), say("@x[3]"))
    api.script(say(f"```python\n{median}"), repeat_output)
    answers.main(["dabench", str(tmp_path), "--bare", "--log", str(log := tmp_path / "log")])

    results = [json.loads(line) for line in log.read_text().splitlines()]
    assert [(x["id"], x["by"], x["strict"]) for x in results] == [
        ("1", "%%agent", True),
        ("1", "bare loop", False),
        ("2", "%%agent", False),
        ("2", "bare loop", True),
    ]
    assert "@x[2]" in results[2]["attempt"]["shown"]
    assert not any("leftover" in x.text for x in api.requests if "Median?" in x.text)
    printed = capsys.readouterr().out
    assert re.search(r"%%agent +\| 1 of 2 \(50%\)", printed)
    assert "Total time, %%agent over bare loop" in printed
