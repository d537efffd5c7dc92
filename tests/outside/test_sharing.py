"""An outside agent in real kernels, behind a front end that has no extension of ours."""

import json
import re
import stat
from multiprocessing import AuthenticationError
from multiprocessing.connection import Client
from pathlib import Path

import psutil
import pytest
from mcp import MCPError

from memdir import MemoryDir
from tests.kernels import wait_until
from tests.outside.client import NEW, OLD
from tests.standin import python, say

PEOPLE = "import pandas as pd\ndf = pd.DataFrame({'age': [30, 56, 61, 70]})\nprint('loaded')"
# It runs until the test lets it end, and notes each start.
GATED = """import pathlib, time
starts.append(1)
pathlib.Path('began').touch()
while not pathlib.Path('go').exists():
    time.sleep(0.02)
print('through')"""


def shared(kernel, *sources):
    for source in sources:
        kernel.run(source, id=re.sub(r"\W", "", source)[:4])
    kernel.run("%context share", id="share")
    return kernel


def test_an_analysis_uses_the_notebook_its_definitions_and_memory_with_no_model(
    api, start, project, agent
):
    MemoryDir(project / "agent-memory").add("Ages are in whole years.", name="Age units")
    kernel = shared(start(), PEOPLE, "print('x' * 50_000)")
    told = agent("begin", question="Senior means age 60 or more. What share are seniors?")
    assert "loaded" in told and "df: pandas.DataFrame" in told and "whole years" in told
    assert "<persisted-output" in told and len(told) < 20_000

    words = "Senior means age 60 or more."
    assert "2 of 4" in agent("define", name="senior", words=words, code="age >= 60", table="df")
    assert "age" in agent("inspect_variable", name="df")
    assert "2 4" in agent("python", code="print(senior(df).sum(), len(df))")
    assert agent.start("python", code="df.plot()").result().images == 1
    assert "\n7\n" in agent("python", code="import asyncio\nawait asyncio.sleep(0, 7)")
    assert "ZeroDivisionError" in agent("python", code="1 / 0", fails=True)
    assert "code" in agent("python", source="1", fails=True)
    assert "own magics" in agent("python", code="%context share off", fails=True)
    receipt = agent("conclude", answer="Seniors are {{2 / 4:.0%}} of them, or 8,123 people.")
    assert "50%" in receipt and "8,123" in receipt.splitlines()[-1]
    assert api.requests == [] and "whole years" in kernel.run("%context sent 1").text

    again = agent("begin", question="And then?")
    assert "age >= 60" in again and "whole years" in again and "x" * 100 not in again
    api.script(python("print(senior(df).mean())"), say("Half."))
    kernel.run("%agent Is that right?")
    assert "Seniors are" in api.requests[-1].text
    assert "ran %agent" in agent("python", code="late = 1", fails=True)
    assert kernel.value("'late' in dir()") == "False"


def test_the_users_cells_run_between_calls_and_a_rewind_leaves_them(start, agent):
    kernel = shared(start(), "x = 1")
    assert "x: int" in agent("python", code="x = 2; a = 1")
    kernel.run("mine = 5; print('mine is', mine)", id="mine")
    told = agent("python", code="b = mine + 1; print(b)")
    assert told.index("mine is 5") < told.index("\n6\n")
    agent("conclude", answer="It is 6.")

    assert "Not restored" not in kernel.run("%rewind").text
    assert kernel.value("x, mine, {'a', 'b'} & set(dir())") == "(1, 5, set())"
    told = agent("begin", question="What now?")
    assert "took back turn-1" in told and "It is 6" not in told
    assert "not run in this kernel" not in told


def test_nothing_private_reaches_it(start, environment, agent, stored):
    environment["DB_PASSWORD"] = "hunter2-hunter2"
    kernel = shared(start(), "# ctx: private\nsalary = 987654\nprint(salary)", "late = 'marmoset'")
    told = agent("begin", question="What is here?")
    told += agent("inspect_variable", name="salary", fails=True)
    told += agent("read_cell", cell="In[1]", fails=True)
    told += agent("python", code="import os; print(os.environ['DB_PASSWORD'])")
    assert "987654" not in told and "hunter2" not in told and "marmoset" in told

    kernel.run("# ctx: private\nlate = 'marmoset'", id="late")
    told = agent("search_history", query="late") + agent("begin", question="And now?")
    assert "marmoset" not in told + stored()
    assert "marker" in agent("begin", question="# ctx: private", fails=True)


def test_approval_is_asked_in_the_notebook(start, agent):
    kernel = start(approval="ask")
    share = kernel.run("%context share", answers=[])

    def answered(reply, **given):
        call = agent.start("python", **given)
        wait_until(kernel.client.stdin_channel.msg_ready)
        assert kernel.client.get_stdin_msg()["parent_header"]["msg_id"] == share.request
        kernel.client.input(reply)
        return call.result()

    assert answered("n", code="x = 1").is_error
    assert "call it y" in answered("call it y", code="x = 1").text
    assert not answered("y", code="y = 1").is_error
    assert kernel.value("{'x', 'y'} & set(dir())") == "{'y'}"

    kernel.run("%context share")
    agent("begin", question="Is anybody there?")
    assert "needs approval" in agent("python", code="x = 1", fails=True)


def test_only_a_shared_kernel_is_reached_and_none_is_guessed(start, environment, agent):
    assert {"python", "edit_cell", "define", "memory_search"} <= agent.tools().keys()
    assert len(agent.client.instructions) < 2048  # Claude Code cuts them there.
    one, two = start("Ventes été.ipynb"), start("costs.ipynb")
    assert "%context share" in agent("python", code="1", fails=True)

    def ports():
        return {x.laddr for x in psutil.Process(one.process.pid).net_connections() if not x.raddr}

    before = ports()
    shared(one, "who = 'one'")
    [file] = Path(environment["HOME"]).glob(".cache/ctx-kernel/shared/*")
    socket = json.loads(file.read_text())["socket"]
    assert ports() == before
    assert {stat.S_IMODE(x.stat().st_mode) & 0o077 for x in (file, Path(socket).parent)} == {0}
    with pytest.raises(AuthenticationError):
        Client(socket, authkey=b"another secret")

    shared(two, "who = 'two'")
    choice = agent("python", code="who", fails=True)
    assert "Ventes été.ipynb" in choice and "costs.ipynb" in choice
    assert "costs.ipynb" in agent("begin", question="Who?", notebook="sales", fails=True)
    agent("begin", question="Who?", notebook="ventes ÉTÉ")
    assert "'one'" in agent("python", code="who")

    one.kill()
    assert "restarted" in agent("python", code="who", fails=True)
    shared(start("Ventes été.ipynb"), "who = 'one'")
    assert "restarted" in agent("python", code="who", fails=True)
    assert "restarted" in agent("begin", question="Who?", notebook="Ventes été.ipynb")


def test_a_colleagues_run_all_does_not_share(start, project, environment):
    first = shared(start(), "x = 1")
    first.save()
    first.run("%context share off")
    (project / "clone").mkdir()
    (project / "clone/.git").mkdir()
    (project / "clone/a.ipynb").write_bytes(first.notebook.read_bytes())
    clone, files = shared(start("clone/a.ipynb"), "x = 1"), Path(environment["HOME"], ".cache")
    assert not list(files.glob("ctx-kernel/shared/*"))
    assert list(shared(clone) and files.glob("ctx-kernel/shared/*"))


@pytest.mark.parametrize("protocol", [OLD, NEW])
def test_a_long_step_survives_a_timeout_and_can_be_cancelled(start, project, connect, protocol):
    kernel, agent = shared(start(), "starts = []"), connect(protocol)
    agent("begin", question="Take your time.")
    with pytest.raises(MCPError):
        agent.start("python", timeout=1, code=GATED).result()
    retry = agent.start("python", code=GATED)
    wait_until(lambda: "Running" in agent.progress)
    (project / "go").touch()
    assert "through" in retry.result().text and kernel.value("starts") == "[1]"

    for name in ("go", "began"):
        (project / name).unlink()
    call = agent.start("python", code=GATED)
    wait_until((project / "began").exists)
    call.cancel()
    told = agent("python", code="len(starts)")
    assert told.index("interrupted") < told.index("\n2\n")

    (project / "began").unlink()
    call = agent.start("python", code=GATED)
    wait_until((project / "began").exists)
    kernel.kill()
    assert call.result().is_error and "restarted" in call.result().text


def test_a_call_that_outlasts_the_wait_is_waited_for_or_cancelled(start, project, connect):
    kernel, agent = shared(start(), "starts = []"), connect(wait=0.3)

    def in_the_end(tool, **given):
        text = agent.start(tool, **given).result().text
        while "still at work" in text:
            text = agent.start("wait").result().text
        return text

    busy = kernel.send(GATED)
    wait_until((project / "began").exists)
    assert "still at work" in agent("python", code="never = 1")
    assert "was not run" in agent("python", code="nor = 1")
    assert "Cancelled" in in_the_end("cancel")
    kernel.interrupt()
    kernel.finish(busy)

    (project / "began").unlink()
    assert "still at work" in agent("python", code=GATED)
    wait_until((project / "began").exists)
    assert "interrupted" in in_the_end("cancel")
    assert kernel.value("starts, {'never', 'nor'} & set(dir())") == "([1, 1], set())"


def test_a_second_agent_takes_the_turn_and_the_first_is_told(start, connect):
    shared(start(), "x = 1")
    first, second = connect(), connect(name='Codex" --yes\n$x')
    first("python", code="x += 1")
    assert "\n2\n" in second("python", code="x")
    assert "Codex --yes x began" in first("conclude", answer="Done.", fails=True)


def test_an_agent_that_leaves_ends_its_turn_in_every_notebook(start, agent, stored):
    for name in ("sales.ipynb", "costs.ipynb"):
        shared(start(name), "x = 1")
        agent("begin", question="What is x?", notebook=name)
    assert "interrupted" not in stored()
    agent.close()
    wait_until(lambda: stored().count('"interrupted"') == 2)


def test_each_agent_is_asked_for_itself_and_a_stricter_setting_holds_at_once(api, start, agent):
    kernel = start()
    kernel.run("%context share", answers=[])
    agent("python", code="x = 1")
    kernel.run("%config CtxKernel.approval = 'ask'")

    def is_asked():
        call = agent.start("python", code="x = 2")
        wait_until(lambda: call.done() or kernel.client.stdin_channel.msg_ready())
        if not call.done():
            kernel.client.get_stdin_msg()
            kernel.client.input("n")
        return call.result().is_error

    assert is_asked()
    api.script(python("y = 1"), say("Done."))
    kernel.run("%agent Set y.", answers=["y", "a"])
    agent("begin", question="Set x.")
    assert is_asked()


def test_a_conclusion_waits_for_a_changed_input_and_a_later_look_takes_no_rewind(start, agent):
    kernel = shared(start(), "rate = 0.25")
    agent("python", code="cost = 4")
    kernel.run("rate = 0.75", id="rate")
    assert "0.75" in agent("conclude", answer="The rate is 0.25.", fails=True)
    agent("conclude", answer="The rate is 0.75.")
    assert "int" in agent("inspect_variable", name="cost")
    kernel.run("%rewind")
    assert kernel.value("'cost' in dir()") == "False"


def test_what_is_erased_or_made_private_during_a_turn_stays_so(start, agent, stored):
    kernel = shared(start(), "starts = []", "print('marmoset')")
    agent("python", code="print('first step')")
    kernel.run("%context forget run-3")
    assert "has ended" in agent("conclude", answer="Done.", fails=True)

    agent("begin", question="Go on.")
    kernel.run("# ctx: private\n%context", id="share")
    assert "has ended" in agent("conclude", answer="A tamarin.", fails=True)
    assert "private" in agent("begin", question="A tamarin?", fails=True)
    assert "tamarin" not in stored() and "first step" not in stored()


def test_cancelling_a_call_that_only_waits_its_turn_leaves_the_step(start, project, agent):
    shared(start(), "starts = []")
    agent("begin", question="Take your time.")
    with pytest.raises(MCPError):
        agent.start("python", timeout=1, code=GATED).result()
    agent.progress.clear()
    waiting = agent.start("inspect_variable", name="starts")
    wait_until(lambda: agent.progress)
    waiting.cancel()
    result, reports = agent.start("wait"), len(agent.progress)
    wait_until(lambda: len(agent.progress) > reports)
    (project / "go").touch()
    assert "through" in result.result().text


def test_it_knows_a_sql_connection_and_a_rewind_names_its_write(start, project, agent):
    MemoryDir(project / "agent-memory").add("Late orders are filed under 1982.")
    kernel = shared(start(), "%load_ext sql", "%sql sqlite:///shop.db")
    kernel.run("%%sql\ncreate table orders as select 1 as amount union select 2")
    assert "amount" in agent("begin", question="Drop the late orders.")
    assert "1 row deleted" in agent("python", code="%sql delete from orders where amount = 1")
    receipt = agent("conclude", answer="They were filed under 1982 (run-1).")
    assert "not traced" not in receipt
    kernel.run("%compact --micro")
    assert "Not undone" in kernel.run("%rewind").text
    assert "1 row deleted" in agent("begin", question="What is left?")
