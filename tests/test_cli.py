import json
import os
import re
import shutil
import sys

import nbformat
import pytest

from tests.conftest import REPOSITORY, quiet_side_jobs
from tests.standin import StandIn, call, python, say
from tests.standin.flavours import Gateway, Ollama


@pytest.fixture
def example(project):
    return project / shutil.copy(REPOSITORY / "examples/first-question.ipynb", project)


def last_cell(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    return json.dumps(notebook.cells[-1].outputs, ensure_ascii=False)


def test_run_answers_the_example_and_saves_it(cli, api, example):
    sectors = "jobs[['construction', 'manufacturing']].diff().loc['2009-03-01']"
    api.script(python(sectors), say("Construction and manufacturing both fell."))
    assert "[5/5] %%agent why is March so low?" in cli("run", example.name)
    assert "-802" in api.requests[0].text and '"image"' in json.dumps(api.requests[0].seen)
    assert "both fell" in last_cell(example)


def test_a_failed_run_leaves_the_file_as_it_was(cli, environment, example):
    del environment["CTX_KERNEL_APPROVAL"]
    before = example.read_bytes()
    said = cli("run", example.name, fails=True)
    assert "cell 5 failed" in said and "nobody to ask" in said and "Traceback" not in said
    assert example.read_bytes() == before


def test_run_names_a_file_that_is_no_notebook(cli, project):
    (project / "notes.ipynb").write_text("hello")
    assert "cannot be read as a notebook" in cli("run", "notes.ipynb", fails=True)


def test_install_writes_a_kernel_for_this_interpreter(cli, tmp_path):
    cli("install")
    [spec] = tmp_path.glob("home/**/kernels/ctx/kernel.json")
    argv = json.loads(spec.read_text())["argv"]
    assert argv[0] == sys.executable and "--ext=ctx_kernel" in argv


def test_doctor_says_what_is_missing_and_how_to_mend_it(cli, environment, api):
    assert f"claude-sonnet-5-6 at {api.url}" in cli("doctor")
    del environment["ANTHROPIC_API_KEY"]
    assert "Set ANTHROPIC_API_KEY" in cli("doctor", fails=True)
    assert api.requests == []


@pytest.mark.parametrize(
    ("flavour", "findings"),
    [
        (
            Gateway({"team-opus": "claude-opus-5-6"}),
            ["team-opus is not recognised", "price of team-opus", "also takes notes"],
        ),
        (Ollama(tools=False), ["only 4,096 tokens", "OLLAMA_CONTEXT_LENGTH", "cannot call tools"]),
    ],
    ids=["gateway", "ollama"],
)
def test_doctor_names_what_a_server_lacks(cli, environment, flavour, findings):
    with StandIn(4096, flavour) as server:
        environment["ANTHROPIC_BASE_URL"] = server.url
        report = cli("doctor")
    assert [finding for finding in findings if finding not in report] == []
    assert server.requests == []


def test_clean_asks_and_spares_a_session_in_use(cli, start, sent, project):
    def outputs():
        return len(list(project.glob(".ctx/sessions/*/tool-results/*")))

    for name in ("old.ipynb", "open.ipynb"):
        kernel = start(name)
        kernel.run("print(1)")
        sent(kernel)
        if name == "old.ipynb":
            kernel.kill()
    assert "in use, so kept" in cli("clean", typed="n\n")
    cli("clean", "--yes", "--older-than", 1)
    assert outputs() == 2
    cli("clean", "--outputs-only", typed="y\n")
    assert (outputs(), len(list(project.glob(".ctx/sessions/*/journal.jsonl")))) == (1, 2)
    cli("clean", "--yes")
    assert len(list(project.glob(".ctx/sessions/*"))) == 1


def obliging_model(request):
    """Does what the live check asks, from what is in the request alone."""
    last = request.seen[-1]["content"][-1]
    word = re.search(r"word is (\w{8})", request.text)
    if "search_history" in last.get("text", ""):
        return call("search_history", {"query": "code word"})
    if "colour" in last.get("text", "") and '"image"' in json.dumps(request.seen):
        return say("Green.")
    if "tool_search" in last.get("text", ""):
        return call("tool_search", {"query": "scratchpad"})
    if "tool_reference" in json.dumps(last):
        return call("scratchpad", {"fact": word[0]})
    return say(word[0])


def verdicts(report):
    return dict(reversed(found) for found in re.findall(r"^(\w+) +([\w ]+):", report, re.M))


def test_doctor_live_passes_or_fails_each_ability(cli, api):
    abilities = [
        "Tools",
        "Image",
        "Prompt cache",
        "Deferred tools",
        "Server clearing",
        "Compaction",
    ]
    api.defaults["agent"], api.defaults["warm"] = obliging_model, say("OK")
    found = verdicts(cli("doctor", "--live"))
    assert [found[name] for name in abilities] == ["ok"] * 6
    assert api.cost() < 0.25
    api.defaults["agent"] = say("I cannot tell.")
    found = verdicts(cli("doctor", "--live", fails=True))
    assert [found[name] for name in abilities] == ["FAIL", "FAIL", "ok", "FAIL", "ok", "FAIL"]


def test_doctor_live_does_not_fail_a_model_for_having_no_tools(cli, environment):
    with StandIn(32_768, Ollama(tools=False)) as server:
        quiet_side_jobs(server)
        server.defaults["agent"] = lambda asked: say(re.search(r"word is \w{8}", asked.text)[0])
        environment["ANTHROPIC_BASE_URL"] = server.url
        found = verdicts(cli("doctor", "--live"))
    assert [found[name] for name in ("Tools", "Deferred tools", "Compaction")] == [
        "note",
        "note",
        "note",
    ]


def test_run_reports_a_kernel_that_cannot_start(cli, environment, example, tmp_path):
    (tmp_path / "ipykernel_launcher.py").write_text("raise SystemExit(1)")
    environment["PYTHONPATH"] += f"{os.pathsep}{tmp_path}"
    said = cli("run", example.name, fails=True)
    assert "The kernel died at the start" in said and "Traceback" not in said
