"""Children in kernels of their own, while the user goes on."""

import psutil

from tests.kernels import PATIENCE, wait_until
from tests.standin import Fault, call, python, say
from tests.subagents.helpers import (
    Gate,
    all_end,
    by_task,
    delegate,
    last,
    one_step,
    requests,
    until_shown,
)

# It says that it has begun, then waits for the user's word.
MEET = """
import pathlib, time
pathlib.Path('{0}.here').touch()
while not pathlib.Path('go').exists():
    time.sleep(0.05)
print('noise from a child')
{0} = base + {1}
"""
# Its regular expression holds the interpreter's lock, so no thread in that kernel can end it.
STUCK = """
import pathlib, re, subprocess, sys
subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(500)'])
pathlib.Path('stuck').touch()
re.match('(a*)*b', 'a' * 60)
"""


def test_three_agents_finish_while_the_users_cells_keep_running(api, kernel, project):
    names = ["alpha", "beta", "gamma"]
    by_task(api, {n: [python(MEET.format(n, len(n))), say(f"{n} is ready.")] for n in names})
    kernel.run("base = 100")
    cells = [kernel.run(f"%%agent --background --bring-back {n}\n{n} from base") for n in names]

    def my_cell_runs():
        assert kernel.run("import time; base += 1; time.sleep(0.1); print('mine')").text == "mine"
        return all("failed" not in cell.text for cell in cells)

    wait_until(lambda: my_cell_runs() and len(list(project.glob("*.here"))) == 3)
    kernel.run("gamma = 'mine'; open('go', 'w').close()")
    wait_until(lambda: my_cell_runs() and all("is ready." in cell.text for cell in cells))

    assert kernel.value("'alpha' in globals()") == "False"  # never from another thread
    api.script(say("All three are in."))
    kernel.run("%%agent how did they do?")
    assert all(f"{name} is ready." in last(api, "agent").text for name in names)
    assert "noise" not in last(api, "agent").text
    assert kernel.value("alpha, beta, gamma, gamma_task_3") == "(105, 104, 'mine', 105)"
    assert "as gamma_task_3" in kernel.run("%context tasks wait").text


def test_a_child_at_work_hears_that_a_rule_was_dropped(api, kernel, project):
    by_task(api, {"alpha": [python(MEET.format("alpha", 1)), say("alpha is ready.")]})
    kernel.run("base = 1\n%context rules add Leave out Zanzibar.")
    kernel.run("%context rules add Count in dozens.")
    cell = kernel.run("%%agent --background\nalpha from base")
    wait_until((project / "alpha.here").exists)
    kernel.run("%context rules drop 1")
    (project / "go").touch()
    wait_until(lambda: kernel.run("pass") and "is ready." in cell.text)
    since = last(api, "subagent").text.partition("has withdrawn")[2]
    assert "dozens" in since and "Zanzibar" not in since


def test_the_main_agent_launches_one_and_gets_its_report_at_a_later_step(api, kernel):
    kernel.run(
        "import pandas\nsales = pandas.DataFrame({'n': range(1000)})\ntwice = lambda x: 2 * x"
    )
    order = {"task": "Sum.", "variables": ["sales", "twice"], "bring_back": ["doubled", "absent"]}
    api.script(
        call("tool_search", {"query": "wait for agents"}),
        call("agent", order | {"run_in_background": True}),
        call("wait_for_agents", {}),
        python("print(doubled.n.max())"),
        say("Done."),
    )
    one_step(api, "doubled = twice(sales)\nsales['n'] = 0\nexit()", report="Doubled.")
    cell = kernel.run("%%agent go")

    assert "1998" in cell.text and kernel.value("int(sales.n.max())") == "999"
    assert "Doubled." in requests(api, "agent")[3].text
    assert "absent did not come back" in last(api, "agent").text


def test_it_is_approved_once_and_what_is_private_stays_private(api, start, sent):
    kernel = start(approval="ask")
    kernel.run("# ctx: private\nimport pandas\npatients = pandas.DataFrame({'diagnosis': [1]})")
    quote = 'print("patients = pandas.DataFrame({\'diag" + "nosis\': [1]})", len(patients))'
    kernel.run("both = [patients]")
    look = call("inspect_variable", {"name": "both"})
    api.script(python(quote), look, say("Finished."), source="subagent")
    options = "--background --variables patients,both --bring-back patients"
    cell = kernel.run(f"%%agent {options}\ngo", answers=["y", "y"])
    kernel.run("# ctx: private\npatients = None")

    assert "unattended" in cell.text
    assert "as patients_task_1" in kernel.run("%context tasks wait").text
    assert "both is private" in last(api, "subagent").text
    assert "patients: private" in last(api, "subagent").text
    assert "[masked] 1" in last(api, "subagent").text
    assert "diagnosis" not in last(api, "subagent").text + sent(kernel).text


def test_it_has_no_more_rights_than_its_parent(api, start):
    kernel = start(approval="ask")
    assert "not started" in kernel.run("%%agent --background --plan\ngo").text
    assert "Not started" in kernel.run("%%agent --background\ngo", answers=["y", "n"]).text
    assert "nobody to ask" in kernel.run("%%agent --background\ngo", fails=True).error
    delegate(api, run_in_background=True)
    kernel.run("%%agent --plan go")

    assert "There are no tasks" in kernel.run("%context tasks").text
    assert not requests(api, "subagent")


def test_those_over_the_limit_wait_and_cancel_does_not_wait_for_the_model(api, start, project):
    kernel = start(max_agents=1)
    gate = Gate(python("open('late', 'w')"))
    api.script(gate, say("The second."), source="subagent")
    first, second, third = (kernel.run(f"%%agent --background\njob {n}") for n in range(3))
    assert gate.reached.wait(PATIENCE)
    listed = kernel.run("%context tasks").text
    assert "task-1 · running" in listed and "task-2 · waiting" in listed

    assert "task-1 to task-3" in kernel.run("%context tasks cancel 9", fails=True).error
    kernel.run("%context tasks cancel 3")
    kernel.run("%context tasks cancel TASK-1")
    gate.open()
    until_shown(kernel, second, "The second.")
    assert "cancelled" in first.text and "cancelled" in third.text
    [journal] = project.glob(".ctx/sessions/*/tasks/task-1/journal.jsonl")
    wait_until(lambda: "TurnEnded" in journal.read_text())
    assert '"Ran"' not in journal.read_text() and len(requests(api, "subagent")) == 2


def test_the_agents_of_one_turn_share_its_cost_cap(api, start):
    kernel = start(max_cost_usd=0.1, max_agents=1)
    launches = [call("agent", {"task": task, "run_in_background": True}) for task in "AB"]
    api.script(call("tool_search", {"query": "agent"}), *launches, say("Launched."))
    gate = Gate(say("word " * 20_000))
    api.script(gate, source="subagent")
    kernel.run("%%agent go")
    gate.open()

    listed = kernel.run("%context tasks wait").text
    assert "task-1 · done" in listed and "task-2 · failed" in listed and "max_cost_usd" in listed


def test_a_kernel_that_dies_fails_its_task(api, kernel, project):
    (project / "mes données").mkdir()
    one_step(api, "import os; open('here', 'w'); os._exit(1)")
    kernel.run('%%agent --background --cwd "mes données"\ngo')
    assert "The kernel died" in kernel.run("%context tasks wait").text
    assert (project / "mes données" / "here").exists()


def test_no_process_is_left(api, kernel, project):
    for end in ["%context tasks cancel", "%context new", "kill"]:
        api.script(python(STUCK), source="subagent")
        kernel.run(f"%%agent --background --variables ''\nwork until {end}")
        wait_until((project / "stuck").exists)
        processes = psutil.Process(kernel.process.pid).children(recursive=True)
        assert len(processes) == 3  # the supervisor, the kernel, and what that started

        kernel.process.kill() if end == "kill" else kernel.run(end)
        all_end(processes)
        (project / "stuck").unlink()


def test_after_a_restart_the_agent_hears_of_tasks_that_ended_or_were_lost(api, start):
    kernel = start()
    by_task(api, {"quick": [say("The quick one.")], "slow": [Fault.stall()]})
    until_shown(kernel, kernel.run("%%agent --background\nquick"), "The quick one.")
    kernel.run("%%agent --background\nslow")
    kernel.save()
    kernel.kill()

    api.script(say("I see."))
    start().run("%%agent what happened?")
    assert "The quick one." in last(api, "agent").text
    assert "task-2 ended: lost" in last(api, "agent").text


def test_bad_input_is_named_and_starts_nothing(api, kernel):
    kernel.run("import threading\nlock = threading.Lock()")
    for source, named in {
        "%%agent --isolation docker\ngo": "worktree or remote",
        "%%agent --isolation worktree\ngo": "needs a git repository",
        "%%agent --isolation remote\ngo": "remote_url",
        "%config CtxKernel.remote_url = 'http://['\n%agent --isolation remote go": "not an address",
        "%%agent --background --cwd ~no-such-user\ngo": "not a usable path",
        "%%agent --background --cwd nowhere\ngo": "no folder",
        "%%agent --background --variables 'lock, nothing'\ngo": "no variable nothing to",
        "%%agent --background --variables lock\ngo": "lock cannot be copied",
        "%%agent --background\nuse the lock": '--variables ""',
        "%%agent --background --bring-back a.b\ngo": "plain name",
        "%%agent --bring-back x\ngo": "Add --background",
        "%context tasks pause": "wait | cancel",
    }.items():
        assert named in kernel.run(source, fails=True).error
    assert "There are no tasks" in kernel.run("%context tasks").text
