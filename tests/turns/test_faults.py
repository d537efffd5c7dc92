"""Whatever goes wrong in a turn, the next prompt works."""

import pytest

from tests.kernels import wait_until
from tests.standin import Fault, Reply, python, say


@pytest.mark.parametrize(
    "fault",
    [
        Fault.overloaded(),
        Fault.status(429, "rate_limit_error", "Slow down", {"retry-after": "0"}),
        Fault.midstream("half a thought"),
        Fault.cut("half a thought"),
        Fault.unfinished("half a thought"),
        Fault.empty(),
        say("half a thought", stop_reason="server_timeout"),
    ],
    ids=lambda fault: getattr(fault, "kind", "unknown stop"),
)
def test_a_passing_fault_is_retried(kernel, api, fault):
    api.script(fault, say("The answer."))
    shown = kernel.run("%agent Go.").text
    assert "Trying again" in shown and "The answer." in shown
    assert "half a thought" not in shown
    assert api.requests[0].body == api.requests[1].body


@pytest.mark.parametrize(
    ("replies", "message"),
    [
        ([Fault.overloaded()] * 5, "Overloaded"),
        ([Fault.status(400, "invalid_request_error", "Credit is too low")], "Credit is too low"),
        (
            [Fault.status(429, "rate_limit_error", "No", None, "enforced_spend_limit_reached")],
            "spend",
        ),
        ([python("ran = 1", stop_reason="refusal", stop_details={"category": "cyber"})], "cyber"),
        ([Reply([])] * 4, "empty"),
    ],
    ids=["overload", "400", "spend limit", "refusal", "empty"],
)
def test_a_final_failure_is_one_plain_message(kernel, api, sent, replies, message):
    api.script(*replies)
    cell = kernel.run("%agent Go.", fails=True)
    assert message in cell.error
    assert cell.reply["traceback"] == [cell.error]
    assert len(api.requests) == len(replies)
    assert kernel.value("'ran' in globals()") == "False"
    assert sent(kernel).status == 200


def test_a_web_page_is_not_printed_and_a_reason_is_not_repeated(kernel, api):
    api.script(*[Fault.web_page(503)] * 5)
    cell = kernel.run("%agent Go.", fails=True)
    assert "<" not in cell.text and "503 Service Unavailable" in cell.error
    assert cell.text.count("503 Service Unavailable") == 2  # at the first retry, and at the end


@pytest.mark.parametrize(
    "reply",
    [
        python("ran = 1; more = 2", "Starting.", cut_input=True),
        python("ran = 1", stop_reason="schema_enforcement_failed"),
        python("ran = 1", stop_reason="model_context_window_exceeded"),
        Reply([], stop_reason="max_tokens"),
        Reply([]),
        say("One moment.", stop_reason="pause_turn"),
    ],
    ids=lambda reply: reply.stop,
)
def test_after_an_unfinished_reply_nothing_runs_and_the_model_goes_on(kernel, api, reply):
    api.script(python("print('filler ' * 1000)"), reply, say("The answer."))
    assert "The answer." in kernel.run("%agent Go.").text
    assert kernel.value("'ran' in globals()") == "False"


def test_an_interrupt_ends_a_stalled_stream(kernel, api, sent):
    api.script(Fault.stall("Hmm"))
    cell = kernel.finish(kernel.send("%agent Go."), until="H")
    kernel.interrupt()
    assert kernel.finish(cell).reply["ename"] == "KeyboardInterrupt"
    assert "ended early" in sent(kernel).text


@pytest.mark.parametrize(
    "waiting",
    ["time.sleep(999)", "!echo $((5 * 111)); sleep 999", "await asyncio.sleep(999)"],
)
def test_an_interrupt_ends_running_code_and_keeps_its_output(kernel, api, sent, waiting):
    first = "" if "echo" in waiting else "print(5 * 111, flush=True)"
    api.script(python(f"import asyncio, time\n{first}\n{waiting}\nafter = 1"))
    cell = kernel.finish(kernel.send("%agent Go."), until="555")
    kernel.interrupt()
    assert kernel.finish(cell).reply["ename"] == "KeyboardInterrupt"
    assert kernel.value("'after' in globals()") == "False"
    assert "run-1: interrupted by the user\n<output>\n555" in sent(kernel).text


def test_an_interrupt_at_the_approval_prompt_runs_nothing(start, api, sent):
    kernel = start(approval="ask")
    api.script(python("ran = 1"))
    cell = kernel.finish(kernel.send("%agent Go.", stdin=True), ["y"], until="Run this?")
    kernel.interrupt()
    assert kernel.finish(cell).reply["ename"] == "KeyboardInterrupt"
    assert "No result" in sent(kernel).text


def test_a_full_disk_warns_once_and_loses_no_record(start, api, sent):
    kernel = start()
    sent(kernel, "Before.")
    limit = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({}, -1))".format
    kernel.run(limit(100))
    api.script(say("One."), say("Two."))
    cells = ["print('big ' * 50_000, 'the', 'end')", "%agent During.", "1 + 1", "%agent Still."]
    shown = "\n".join(kernel.run(cell).text for cell in cells)
    assert shown.count("cannot write to disk") == 1
    assert "the end" in api.requests[-1].text
    kernel.run(limit(-1))
    sent(kernel, "After.")
    kernel.save()
    kernel.kill()
    assert "During." in sent(start()).text


def test_a_project_that_cannot_be_written_warns_once(kernel, api, project):
    (project / ".ctx").write_text("in the way")  # permissions would not stop root
    api.script(python("1 + 1"), say("One."), say("Two."))
    shown = kernel.run("%agent Go.").text + kernel.run("%agent Go on.").text
    assert shown.count("cannot write to disk") == 1 and "Two." in shown


def test_a_kill_mid_step_is_closed_and_never_rerun(start, api, sent, project):
    kernel = start()
    kernel.run("table = [1]")
    api.script(python("open('marks', 'a').write('x')\nimport time; time.sleep(999)"))
    kernel.send("%agent Go.")
    kernel.save()
    wait_until(lambda: (project / "marks").exists() and (project / "marks").read_text())
    kernel.kill()
    [journal] = project.glob(".ctx/sessions/*/journal.jsonl")
    with journal.open("a") as file:
        file.write('{"kind": "Prom')
    text = sent(start()).text
    assert "No result" in text and "The kernel was restarted" in text
    assert (project / "marks").read_text() == "x"
